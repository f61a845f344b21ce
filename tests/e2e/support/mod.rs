mod desk;
mod repo;

pub use desk::{Desk, Run};
pub use repo::Repo;
