//! The jail for the pull request's own code: bubblewrap, with the limits that it lacks.

use super::access::Access;
use super::cgroup::Cgroups;
use super::child::{self, Job, Killed};
use super::doorway::DOORWAY_COMMAND;
use super::job::{End, JailJob, JailResult, NOT_PREPARED, TREE};
use super::tools::Tools;
use super::watchdog::{self, OVERLAY_WORK, Watchdog};
use crate::config::Profile;
use crate::util::error::{Hint, refusal};
use crate::util::files;
use anyhow::{Context, Result};
use seccompiler::{BpfProgram, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

/// Where a build writes, inside the jail.
pub(crate) const BUILD: &str = "/build";
/// The host's side of [`BUILD`], under a jail's folder.
pub(crate) const OUTPUT: &str = "build";
/// Where a package manager keeps what does not lie in the work tree.
pub(crate) const PACKAGES: &str = "/packages";
/// The host's side of [`PACKAGES`].
pub(crate) const INSTALLED: &str = "packages";
const OWN_BINARY: &str = "/draftbox";
#[rustfmt::skip]
const SYSTEM: [&str; 11] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols", "/etc/services",
];
const REMEDY: &str = "bubblewrap needs user namespaces. Ubuntu 23.10 and later give them only to programs with an \
                      AppArmor profile: load bwrap-userns-restrict from the package apparmor-profiles, or set \
                      kernel.apparmor_restrict_unprivileged_userns=0. For containers, see docs/projects.md";

pub(crate) struct Jail<'a> {
    pub tools: &'a Tools,
    pub profile: &'a Profile,
    pub cgroups: &'a [PathBuf],
    /// Files of keys and tokens. They look empty, whichever mount they lie in.
    pub secret_files: &'a [PathBuf],
    /// Holds all that can be written.
    pub folder: &'a Path,
    pub access: Access,
}

impl Jail<'_> {
    /// Fails, with the remedy, where the jail cannot be had. `private` must stay out of its sight.
    pub(crate) fn check(&self, private: &[&Path]) -> Result<()> {
        let of_toolchain = self.access.read_only.iter().filter(|path| path.exists());
        for shared in self.profile.read_only.iter().chain(of_toolchain) {
            let real = shared
                .canonicalize()
                .with_context(|| format!("`read-only` names {}", shared.display()))?;
            if private
                .iter()
                .flat_map(|path| path.canonicalize())
                .any(|path| path.starts_with(&real))
            {
                return Err(refusal(
                    format!("{} holds Draftbox's own folders", shared.display()),
                    "give `read-only` only what the build needs",
                ));
            }
        }
        let ended = self.try_out(&["true"])?;
        match ended.end {
            End::Exited(0) => Ok(()),
            End::OverLimit(limit) => Err(refusal(
                format!("an empty jail is over its limit of {limit}"),
                "raise it",
            )),
            _ => Err(refusal(
                format!("the jail does not start: {}", ended.log.trim()),
                REMEDY,
            )),
        }
    }

    /// Runs a quick command of the host's own.
    pub(crate) fn try_out(&self, command: &[&str]) -> Result<JailResult> {
        let command: Vec<_> = command.iter().map(|word| word.to_string()).collect();
        let job = JailJob {
            command: &command,
            before: &[],
            timeout: Duration::from_secs(30),
            report: None,
        };
        self.run(&job, &mut |_| true)
    }

    /// `go_on` gets the log so far, ten times a second. When this returns, no process of the jail is left.
    pub(crate) fn run(
        &self,
        job: &JailJob,
        go_on: &mut dyn FnMut(&[u8]) -> bool,
    ) -> Result<JailResult> {
        if let Some(report) = job.report {
            report.clear(self.folder);
        }
        let cgroups = Cgroups::make(self.cgroups, self.profile)
            .hint("docs/projects.md says how to delegate a cgroup")?;
        let status_file = child::file_in_memory(b"")?;
        let mut command = self.command(&job.words()?, status_file.try_clone()?)?;
        cgroups.hold(&mut command)?;
        let mut watchdog = Watchdog::new(self.tools, self.profile, self.folder);
        let mut is_stopped = false;
        let child = Job {
            max_output: (self.profile.log_megabytes as usize) << 20,
            ..Job::new(&mut command, job.timeout)
        };
        let exit = child.run_watched(&mut |id, log| {
            is_stopped = !go_on(log);
            if is_stopped {
                Some(String::new())
            } else {
                watchdog.breach(id)
            }
        });
        let exit = exit.hint("install bubblewrap")?;
        watchdog::wait_until_gone(exit.id);
        let end = match exit.killed {
            _ if is_stopped => End::Stopped,
            Some(Killed::Timeout) => End::TimedOut,
            Some(Killed::TooMuchOutput) => {
                End::OverLimit(format!("{} MB of log", self.profile.log_megabytes))
            }
            Some(Killed::Watched(limit)) => End::OverLimit(limit),
            None => match cgroups.breach().or_else(|| watchdog.measure_disk()) {
                Some(limit) => End::OverLimit(limit),
                None if exit.status.code() == Some(1) && !has_run(status_file)? => End::NotStarted,
                None if !job.before.is_empty()
                    && exit.stdout.ends_with(NOT_PREPARED.as_bytes()) =>
                {
                    End::NotPrepared
                }
                None => End::Exited(exit.status.code().unwrap_or(137)),
            },
        };
        let reports = job.report.map(|report| report.collect(self.folder));
        Ok(JailResult {
            reports: reports.unwrap_or_default(),
            end,
            log: String::from_utf8_lossy(&exit.stdout).into_owned(),
        })
    }

    /// A nested user namespace opens much of the kernel to attack. Bubblewrap can forbid one from 0.8 on.
    fn can_disable_user_namespaces(&self) -> bool {
        static HAS_FLAG: OnceLock<bool> = OnceLock::new();
        *HAS_FLAG.get_or_init(|| {
            let help = Job::new(
                self.tools.command("bwrap").arg("--help"),
                Duration::from_secs(30),
            )
            .run();
            help.and_then(|exit| exit.into_text())
                .is_ok_and(|help| help.contains("--disable-userns"))
        })
    }

    /// Bubblewrap follows a link on the way to a mount point while it can still reach the host's files.
    fn refuse_links_to(&self, mount_point: &Path) -> Result<()> {
        let Ok(relative) = mount_point.strip_prefix("/work") else {
            return Ok(());
        };
        for place in relative.ancestors() {
            let mut folders = self
                .access
                .layers
                .iter()
                .map(PathBuf::as_path)
                .chain([self.folder]);
            anyhow::ensure!(
                !folders.any(|folder| folder.join(TREE).join(place).is_symlink()),
                "{} is a link, where packages belong",
                place.display()
            );
        }
        Ok(())
    }

    fn command(&self, arguments: &[String], status_file: File) -> Result<Command> {
        let profile = self.profile;
        let mut bwrap = self.tools.command("bwrap");
        // The jail's first process is bubblewrap itself, and its environment can be read from inside.
        bwrap.env_clear().env("PATH", self.tools.path());
        bwrap.args("--unshare-all --unshare-user --die-with-parent --cap-drop ALL --uid 1000 --gid 1000 --hostname sitl".split(' '));
        let access = &self.access;
        bwrap
            .args("--proc /proc --dev /dev --chdir".split(' '))
            .arg(Path::new("/work").join(&access.folder));
        for (name, inside) in [(TREE, "/work"), (OUTPUT, BUILD), (INSTALLED, PACKAGES)] {
            let own = self.folder.join(name);
            files::make_folder(&own)?;
            if access.layers.is_empty() {
                bwrap.arg("--bind").arg(own).arg(inside);
                continue;
            }
            for layer in &access.layers {
                bwrap.arg("--overlay-src").arg(layer.join(name));
            }
            let work = self.folder.join(OVERLAY_WORK).join(name);
            bwrap
                .arg("--overlay")
                .arg(own)
                .arg(files::make_folder(&work)?)
                .arg(inside);
        }
        for (name, inside) in [("tmp", "/tmp"), ("shm", "/dev/shm")] {
            bwrap
                .arg("--bind")
                .arg(files::make_folder(&self.folder.join(name))?)
                .arg(inside);
        }
        if self.can_disable_user_namespaces() {
            bwrap.arg("--disable-userns");
        }
        let mut mounts: Vec<&Path> = SYSTEM
            .iter()
            .map(Path::new)
            .chain(profile.read_only.iter().map(PathBuf::as_path))
            .collect();
        for path in &access.read_only {
            // Nothing can be mounted on a link within another mount.
            if !mounts.iter().any(|mount| path.starts_with(mount)) {
                mounts.push(path);
            }
        }
        for path in &mounts {
            bwrap.arg("--ro-bind-try").args([path, path]);
        }
        for mount in &access.mounts {
            self.refuse_links_to(&mount.to)?;
            bwrap
                .arg(if mount.is_writable {
                    "--bind"
                } else {
                    "--ro-bind"
                })
                .args([&mount.from, &mount.to]);
        }
        let empty = self.folder.join("empty");
        std::fs::write(&empty, "")?;
        // A `.env` may be a folder, such as a virtual environment that the profile mounts.
        let secret_files = self.secret_files.iter().filter(|file| file.is_file());
        for (place, is_folder) in places_inside(secret_files.chain(&access.hidden), &mounts) {
            if is_folder {
                bwrap
                    .arg("--tmpfs")
                    .arg(&place)
                    .arg("--remount-ro")
                    .arg(&place);
            } else {
                bwrap.arg("--ro-bind").arg(&empty).arg(place);
            }
        }
        bwrap
            .arg("--json-status-fd")
            .arg(status_file.as_raw_fd().to_string());
        let mut inherited = vec![status_file];
        let names = access.host_names.join(" ");
        let hosts = format!("127.0.0.1 localhost sitl {names}\n::1 localhost\n");
        let usual_files = [
            ("/etc/hosts", hosts.as_str()),
            (
                "/etc/passwd",
                "root:x:0:0::/root:/bin/sh\nsitl:x:1000:1000::/tmp:/bin/sh\n",
            ),
            ("/etc/group", "root:x:0:\nsitl:x:1000:\n"),
        ];
        let usual_files = usual_files.map(|(path, text)| (Path::new(path), text));
        let own_files = access.files.iter();
        let own_files = own_files.map(|(path, text)| (path.as_path(), text.as_str()));
        for (path, text) in own_files.chain(usual_files) {
            let file = child::file_in_memory(text.as_bytes())?;
            bwrap
                .arg("--ro-bind-data")
                .arg(file.as_raw_fd().to_string())
                .arg(path);
            inherited.push(file);
        }
        let mut doorway = Vec::new();
        if let Some(proxy) = &access.proxy {
            let socket = File::from(proxy.try_clone()?);
            bwrap.arg("--ro-bind").arg(std::env::current_exe()?);
            bwrap.arg(OWN_BINARY);
            doorway.extend([OWN_BINARY, DOORWAY_COMMAND].map(String::from));
            doorway.push(socket.as_raw_fd().to_string());
            inherited.push(socket);
        }
        bwrap.args("--remount-ro /proc --remount-ro /dev --remount-ro /".split(' '));

        let own = profile.read_only.iter().map(|path| path.join("bin"));
        let folders = access.programs.iter().cloned().chain(own);
        let path = folders
            .map(|folder| format!("{}:", folder.display()))
            .collect::<String>()
            + "/usr/local/bin:/usr/bin:/bin";
        let usual = [
            ("PATH", path.as_str()),
            ("HOME", "/tmp"),
            ("USER", "sitl"),
            ("LANG", "C.UTF-8"),
            ("BUILDLOGS", "/tmp/buildlogs"),
        ];
        let own_env = access.env.iter().map(|(name, value)| (name, value));
        let further = own_env.chain(&profile.env);
        let further = further.map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in usual.into_iter().chain(further) {
            bwrap.args(["--setenv", name, value]);
        }
        // Set inside, where it counts this jail alone, and high enough for the watchdog to name the cause.
        let processes = format!("--nproc={}", 2 * u64::from(profile.processes));
        bwrap.arg("--").args(doorway);
        bwrap.args(["/usr/bin/prlimit", &processes, "--"]);
        let project_env = access.env_of_the_command(&profile.env);
        if !project_env.is_empty() {
            bwrap.args(["/usr/bin/env", "--"]);
            bwrap.args(
                project_env
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
            );
        }
        bwrap.args(arguments);

        let mut limits = vec![
            (libc::RLIMIT_CORE, 0),
            (libc::RLIMIT_FSIZE, u64::from(profile.disk_megabytes) << 20),
        ];
        if self.cgroups.is_empty() {
            limits.push((libc::RLIMIT_DATA, u64::from(profile.memory_megabytes) << 20));
        }
        child::limit(&mut bwrap, limits);
        let calls = call_filter(self.cgroups.is_empty())?;
        // SAFETY: the closure makes system calls and nothing else.
        unsafe {
            bwrap.pre_exec(move || {
                child::checked(libc::dup2(1, 2))?;
                for file in &inherited {
                    child::checked(libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0))?;
                }
                seccompiler::apply_filter(&calls)
                    .map_err(|_| std::io::ErrorKind::PermissionDenied.into())
            });
        }
        Ok(bwrap)
    }
}

/// Bubblewrap's own failure exits 1, as a failing test does. It reports an exit code only for a command that it started.
fn has_run(mut status_file: File) -> Result<bool> {
    status_file.rewind()?;
    Ok(std::io::read_to_string(status_file)?.contains("\"exit-code\""))
}

/// Each place at which one of `paths` shows in a jail that has these mounts, and whether it is a folder.
fn places_inside<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
    mounts: &[&Path],
) -> BTreeMap<PathBuf, bool> {
    let mut places = BTreeMap::new();
    for file in paths.flat_map(|path| path.canonicalize()) {
        for mount in mounts {
            if let Ok(source) = mount.canonicalize()
                && let Ok(within) = file.strip_prefix(source)
            {
                places.insert(
                    mount.components().chain(within.components()).collect(),
                    file.is_dir(),
                );
            }
        }
    }
    places
}

/// A virtual machine's host is in no network namespace.
fn call_filter(has_no_cgroup: bool) -> Result<BpfProgram> {
    let is_vsock = SeccompCondition::new(
        0,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Eq,
        libc::AF_VSOCK as u64,
    )?;
    let vsock = (libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?]);
    // System V memory belongs to no process, so the watchdog cannot count it.
    let mut refused = BTreeMap::from([vsock]);
    if has_no_cgroup {
        // PostgreSQL needs a few bytes of it. The kernel allows 4,096 segments, so pages add up to little.
        let is_over_a_page =
            SeccompCondition::new(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Gt, 4096)?;
        refused.insert(
            libc::SYS_shmget,
            vec![SeccompRule::new(vec![is_over_a_page])?],
        );
        refused.insert(libc::SYS_msgget, vec![]);
    }
    child::refusing(refused)
}
