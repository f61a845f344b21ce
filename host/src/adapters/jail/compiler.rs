//! The jail for rustc, Cranelift and tree-sitter.
//! For a compiler, reading is the leak: `include_str!` and `env!`
//! would put the host's secrets into the program.

use super::child;
use crate::util::error::Hint;
use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, path_beneath_rules,
};
use seccompiler::BpfProgram;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const MAX_MEMORY: u64 = 2 << 30;
const MAX_FILE: u64 = 256 << 20;
const SYSTEM_LIBRARIES: [&str; 6] = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/etc/ld.so.cache",
    "/nix/store",
];
const REMEDY: &str = "Draftbox needs Linux 5.13 or later with Landlock on: add `landlock` to the kernel's `lsm=` \
                      list, or allow the landlock_* calls in the container's seccomp profile";

/// A command that has an empty environment, can read `readable`, and can write only in `scratch`.
pub(crate) fn command(
    program: &Path,
    readable: &[PathBuf],
    scratch: &Path,
    cpu_time: Duration,
) -> Result<Command> {
    let files = file_rules(readable, scratch)
        .context("the compiler jail cannot be enforced")
        .hint(REMEDY)?;
    confined(program, Some(files), scratch, cpu_time)
}

/// Puts this process in the jail, with no file of its own. It must have one thread, and have read nothing untrusted.
///
/// A child that does this itself starts without a fork, which is slow once the host holds a repository's text.
pub(crate) fn confine_this_process(max_memory: u64, cpu_time: Duration) -> Result<()> {
    child::set_limits(&[
        (libc::RLIMIT_DATA, max_memory),
        (libc::RLIMIT_CORE, 0),
        (libc::RLIMIT_CPU, cpu_time.as_secs()),
    ])?;
    let status = file_rules(&[], Path::new("/dev/null"))?.restrict_self()?;
    ensure!(
        status.ruleset != RulesetStatus::NotEnforced,
        "the jail cannot be enforced"
    );
    Ok(seccompiler::apply_filter(&call_filter()?)?)
}

/// As [`command`], for the host's own SDK and the operator's WIT alone. To make a library, rustc renames
/// files between folders, which Landlock's first version (Linux 5.13 to 5.18) always refuses. There the
/// build keeps every guard but the rules on files.
pub(crate) fn command_for_sdk(
    program: &Path,
    readable: &[PathBuf],
    scratch: &Path,
    cpu_time: Duration,
) -> Result<Command> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if strict.handle_access(AccessFs::Refer).is_ok() {
        return command(program, readable, scratch, cpu_time);
    }
    check()?;
    confined(program, None, scratch, cpu_time)
}

fn confined(
    program: &Path,
    mut files: Option<RulesetCreated>,
    scratch: &Path,
    cpu_time: Duration,
) -> Result<Command> {
    let calls = call_filter()?;
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("TMPDIR", scratch)
        .current_dir(scratch);
    child::limit(
        &mut command,
        vec![
            (libc::RLIMIT_DATA, MAX_MEMORY),
            (libc::RLIMIT_FSIZE, MAX_FILE),
            (libc::RLIMIT_CORE, 0),
            // Ends a linker that outlives a killed host.
            (libc::RLIMIT_CPU, cpu_time.as_secs() * 4),
        ],
    );
    // SAFETY: both rule sets are built already; applying them takes only system calls.
    unsafe {
        command.pre_exec(move || {
            if let Some(files) = files.take() {
                let is_enforced = files
                    .restrict_self()
                    .is_ok_and(|status| status.ruleset != RulesetStatus::NotEnforced);
                if !is_enforced {
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
            }
            seccompiler::apply_filter(&calls).map_err(|_| io::ErrorKind::PermissionDenied.into())
        });
    }
    Ok(command)
}

/// Fails where the kernel could not enforce the jail.
pub(crate) fn check() -> Result<()> {
    command(
        Path::new("rustc"),
        &[],
        Path::new("/dev/null"),
        Duration::ZERO,
    )
    .map(drop)
}

fn file_rules(readable: &[PathBuf], scratch: &Path) -> Result<RulesetCreated> {
    let (read, all) = (AccessFs::from_read(ABI::V5), AccessFs::from_all(ABI::V5));
    Ok(Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(all)?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM_LIBRARIES, read))?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(path_beneath_rules(
            [scratch, Path::new("/dev/null")],
            all & !AccessFs::Execute,
        ))?)
}

/// What Landlock leaves open on some kernel: the network, other processes, and files' metadata.
fn call_filter() -> Result<BpfProgram> {
    #[rustfmt::skip]
    let denied = [
        libc::SYS_socket, libc::SYS_connect, libc::SYS_ptrace, libc::SYS_kill, libc::SYS_truncate,
        libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd,
        libc::SYS_unshare, libc::SYS_setns,
    ];
    child::refusing(denied.into_iter().map(|call| (call, vec![])).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_confines_itself_can_read_and_write_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let secret = folder.path().join("secret");
        std::fs::write(&secret, "token").unwrap();
        // The rules bind one thread. The limits would bind every test, so they are left open.
        let errors = std::thread::spawn(move || {
            confine_this_process(u64::MAX, Duration::MAX).unwrap();
            [
                std::fs::read(&secret).err(),
                std::fs::write(&secret, "").err(),
            ]
            .map(|error| error.map(|error| error.kind()))
        });
        assert_eq!(
            errors.join().unwrap(),
            [Some(io::ErrorKind::PermissionDenied); 2]
        );
    }

    #[test]
    fn the_filter_refuses_the_network_and_other_processes() {
        #[rustfmt::skip]
        let calls = [
            libc::SYS_socket, libc::SYS_connect, libc::SYS_ptrace, libc::SYS_kill, libc::SYS_truncate,
            libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd, libc::SYS_unshare,
            libc::SYS_setns, libc::SYS_keyctl, libc::SYS_io_uring_setup,
        ];
        // A filter binds the thread that applies it, and no other.
        let errors = std::thread::spawn(move || {
            seccompiler::apply_filter(&call_filter().unwrap()).unwrap();
            calls.map(|call| {
                // SAFETY: no call takes these arguments, so without the filter each fails in another way.
                unsafe {
                    libc::syscall(
                        call,
                        i32::MAX as i64,
                        i32::MAX as i64,
                        -1i64,
                        -1i64,
                        -1i64,
                        -1i64,
                    )
                };
                io::Error::last_os_error().raw_os_error()
            })
        });
        assert_eq!(errors.join().unwrap(), [Some(libc::EPERM); 12]);
    }
}
