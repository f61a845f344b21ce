//! The one end-to-end test binary: the real `host`, git, rustc and jails, against fakes on loopback.

mod fake;
mod support;
mod wires;
