//! The bindings for a cargo build. The host generates this one file itself, extensions included.

wit_bindgen::generate!({ path: "wit/review.wit", additional_derives: [PartialEq] });

/// The operator's extensions, in programs that the host compiles.
pub mod ext {}
