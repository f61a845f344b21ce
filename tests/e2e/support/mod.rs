mod desk;
mod repo;

pub use desk::{Desk, Finished, Run};
pub use repo::Repo;
