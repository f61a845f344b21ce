//! `show`, and the types that it takes.

use crate::prelude::*;
use std::fmt::{Debug, Display};

/// What [`show`] can print.
pub trait Show {
    fn shown(&self) -> String;
}

impl<T: Show, E: Display> Show for std::result::Result<T, E> {
    fn shown(&self) -> String {
        self.as_ref()
            .map_or_else(|error| format!("error: {error}"), Show::shown)
    }
}

impl<T: Show> Show for Vec<T> {
    fn shown(&self) -> String {
        self[..].shown()
    }
}

impl<T: Show + ?Sized> Show for &T {
    fn shown(&self) -> String {
        (**self).shown()
    }
}

impl<T: Show> Show for [T] {
    fn shown(&self) -> String {
        self.iter().map(Show::shown).collect::<Vec<_>>().join("\n")
    }
}

impl<T: Show, const N: usize> Show for [T; N] {
    fn shown(&self) -> String {
        self[..].shown()
    }
}

impl<T: Show> Show for Option<T> {
    fn shown(&self) -> String {
        self.as_ref().map_or("none".into(), Show::shown)
    }
}

macro_rules! shown_as_debugged {
    ($(<$($parameter:ident),+> $type:ty;)*) => {$(
        impl<$($parameter: Debug),+> Show for $type {
            fn shown(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}
shown_as_debugged! {
    <A, B> (A, B);
    <A, B, C> (A, B, C);
    <A, B, C, D> (A, B, C, D);
    <T> BTreeSet<T>;
    <T> HashSet<T>;
    <K, V> BTreeMap<K, V>;
    <K, V> HashMap<K, V>;
}

impl Show for () {
    fn shown(&self) -> String {
        "done".into()
    }
}

macro_rules! shown_as_displayed {
    ($($type:ty)*) => {$(
        impl Show for $type {
            fn shown(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
shown_as_displayed!(Hit Hits Lookup Finding Draft Judgement Sitl LineRange ReadError DraftError SitlError);
shown_as_displayed!(Revision Change FileKind MatchKind SitlOutcome Severity Ruling);
shown_as_displayed!(bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
shown_as_displayed!(str String Symbol Definition Mention SitlRun PullRequest ChangedFile Commit Comment Check OpenFinding DiffLine);

/// Prints a call's value or its error, and goes on either way.
pub fn show(value: impl Show) {
    match value.shown().trim_end() {
        "" => println!("(nothing)\n--"),
        text => println!("{text}\n--"),
    }
}
