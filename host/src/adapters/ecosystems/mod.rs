//! Package managers: what each may download, and how its packages get into a jail with no network.
//!
//! A download never sees a repository's own files. The host reads each manifest and writes a new one that holds only
//! what names packages, so no setting, script or quirk of syntax gets through.

pub(crate) mod archive;
mod cargo;
mod credentials;
mod go;
mod grant;
pub(crate) mod lock_entries;
pub(crate) mod locked;
mod manager;
mod node;
mod operator;
mod own_tools;
mod python;

pub(crate) use credentials::without_credentials;
pub(crate) use grant::{Grant, Permit};
pub(crate) use manager::{Manifests, PACKAGES, PackageFolders, PackageManager, Toolchain};
pub(crate) use operator::{OperatorSetup, hide_system_settings};

use super::git::Files;
use crate::config::RunnerOptions;
use anyhow::Result;

/// The toolchain and package manager that a runner needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tooling {
    Python,
    Cargo,
    Go,
    Node,
    Cmake,
    /// Whatever the operator's profile shows in the jail.
    Operators,
}

/// `target` holds the target branch's files. An error says which toolchain is missing.
pub(crate) fn manager_for(
    tooling: Tooling,
    folder: &str,
    target: Files,
    options: &RunnerOptions,
    operator: &OperatorSetup,
    grant: Grant,
) -> Result<Box<dyn PackageManager>> {
    Ok(match tooling {
        Tooling::Python => Box::new(python::Pip::new(
            folder,
            target,
            &options.packages,
            operator,
            grant,
        )?),
        Tooling::Cargo => Box::new(cargo::Cargo::new(folder, target, operator, grant)?),
        Tooling::Go => Box::new(go::Go::new(folder, operator, grant)?),
        Tooling::Node => Box::new(node::Node::new(folder, target, operator, grant)?),
        Tooling::Cmake => Box::new(own_tools::OwnTools::cmake(operator)?),
        Tooling::Operators => Box::new(own_tools::OwnTools::of_a_profile()),
    })
}
