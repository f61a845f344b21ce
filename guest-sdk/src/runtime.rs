//! What generated bindings need of wit-bindgen's runtime. Only the host's build of the SDK, which has
//! no cargo and so no other crates, includes this file.

use std::alloc::{self, Layout};

pub fn maybe_link_cabi_realloc() {}

/// Memory that a call borrows, freed when the call returns.
pub struct Cleanup(*mut u8, Layout);

impl Cleanup {
    pub fn new(layout: Layout) -> (*mut u8, Option<Self>) {
        if layout.size() == 0 {
            return (std::ptr::without_provenance_mut(layout.align()), None);
        }
        // SAFETY: the size is not zero.
        let memory = unsafe { alloc::alloc(layout) };
        if memory.is_null() {
            alloc::handle_alloc_error(layout);
        }
        (memory, Some(Self(memory, layout)))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.0, self.1) }
    }
}

macro_rules! bitflags {
    ($(#[$about:meta])* pub struct $name:ident: $bits:ty { $($(#[$doc:meta])* const $flag:ident = $value:expr;)* }) => {
        $(#[$about])*
        pub struct $name($bits);

        impl $name {
            $($(#[$doc])* pub const $flag: Self = Self($value);)*
            pub const fn empty() -> Self { Self(0) }
            pub const fn all() -> Self { Self(0 $(| $value)*) }
            pub const fn bits(&self) -> $bits { self.0 }
            pub const fn from_bits_retain(bits: $bits) -> Self { Self(bits) }
            pub const fn is_empty(&self) -> bool { self.0 == 0 }
            pub const fn contains(&self, other: Self) -> bool { self.0 & other.0 == other.0 }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            fn bitor(self, other: Self) -> Self { Self(self.0 | other.0) }
        }
    };
}
pub(crate) use bitflags;
