//! The one end-to-end test binary: the real `host`, git, rustc and jails, against fakes on loopback.

mod anchors;
mod awkward;
mod delivery;
mod fake;
mod hostile;
mod reading;
mod review;
mod scene;
mod support;
mod tokens;
mod wires;
