//! Package managers: what each may download, and how its packages get into a jail with no network.
//!
//! A download never sees a repository's own files. The host reads each manifest and writes a new one that holds only
//! what names packages, so no setting, script or quirk of syntax gets through.

pub mod archive;
mod cargo;
mod cmake;
mod credentials;
mod go;
mod grant;
pub mod lock_entries;
pub mod locked;
mod manager;
mod node;
mod operator;
mod python;

pub use credentials::without_credentials;
pub use grant::{Grant, Permit};
pub use manager::{Manifests, PACKAGES, PackageFolders, PackageManager, Toolchain};
pub use operator::{OperatorSetup, hide_system_settings};

use super::git::Files;
use super::runners::{Project, Runner};
use crate::config::RunnerOptions;
use anyhow::Result;

/// `target` holds the target branch's files. An error says which toolchain is missing.
pub fn manager_for(
    project: &Project,
    target: Files,
    options: &RunnerOptions,
    operator: &OperatorSetup,
    grant: Grant,
) -> Result<Box<dyn PackageManager>> {
    Ok(match project.runner {
        Runner::Pytest => Box::new(python::Pip::new(
            &project.folder,
            target,
            &options.packages,
            operator,
            grant,
        )?),
        Runner::Cargo => Box::new(cargo::Cargo::new(&project.folder, target, operator, grant)?),
        Runner::Go => Box::new(go::Go::new(&project.folder, operator, grant)?),
        Runner::Vitest | Runner::Jest => {
            Box::new(node::Node::new(&project.folder, target, operator, grant)?)
        }
        Runner::Ctest => Box::new(cmake::Cmake::new(operator)?),
    })
}
