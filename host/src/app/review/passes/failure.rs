//! Why a pass did not finish.

use crate::app::meter::Stop;

#[derive(Clone, Debug)]
pub(crate) enum PassFailure {
    Stopped(Stop),
    /// Another model may serve.
    Exhausted(String),
    /// The model declined, and another may not.
    Refused(String),
    /// A pass with less to read may fit the model's context.
    TooLong(String),
    /// The provider failed; a later run goes on from here.
    Unanswered(String),
    Incomplete(String),
}

impl std::fmt::Display for PassFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stopped(stop) => stop.fmt(out),
            Self::Exhausted(reason)
            | Self::Refused(reason)
            | Self::TooLong(reason)
            | Self::Unanswered(reason)
            | Self::Incomplete(reason) => reason.fmt(out),
        }
    }
}
