//! The one end-to-end test binary: the real `host`, git, rustc and jails, against fakes on loopback.

mod anchors;
mod awkward;
mod cases;
mod delivery;
mod eval;
mod extensions;
mod fake;
mod follow_ups;
mod hostile;
mod machines;
mod operating;
mod panel;
mod reading;
mod recordings;
mod replay;
mod report;
mod resume;
mod review;
mod scene;
mod sitl;
mod support;
mod sweep;
mod symbols;
mod tokens;
mod wires;
