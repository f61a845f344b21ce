//! Runs a child process within limits on time and output, and leaves nothing of it behind.

use crate::util::text;
use anyhow::{Context, Result, bail};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Job<'a> {
    pub command: &'a mut Command,
    pub input: &'a [u8],
    pub timeout: Duration,
    pub max_output: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Killed {
    Timeout,
    TooMuchOutput,
    Watched(String),
}

pub(crate) struct Exit {
    pub id: u32,
    pub status: ExitStatus,
    pub killed: Option<Killed>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(command: &'a mut Command, timeout: Duration) -> Self {
        Self {
            command,
            input: &[],
            timeout,
            max_output: 64 << 20,
        }
    }

    pub(crate) fn run(self) -> Result<Exit> {
        self.run_watched(&mut |_, _| None)
    }

    /// `watch` gets the child's id and its output so far, ten times a second, and may end it with a reason.
    pub(crate) fn run_watched(
        self,
        watch: &mut dyn FnMut(u32, &[u8]) -> Option<String>,
    ) -> Result<Exit> {
        let mut group = Group(spawn(self.command, self.input)?);
        let id = group.0.id();
        // SAFETY: the call takes plain integers, and a descriptor that it returns is ours alone.
        let exited = unsafe {
            OwnedFd::from_raw_fd(checked(libc::syscall(libc::SYS_pidfd_open, id, 0) as i32)?)
        };
        let pipes = [
            group.0.stdout.take().map(OwnedFd::from),
            group.0.stderr.take().map(OwnedFd::from),
        ];
        let mut pipes = pipes.map(|pipe| pipe.map(File::from));
        let mut output = [Vec::new(), Vec::new()];
        let (started, mut watched) = (Instant::now(), Instant::now());
        let mut chunk = vec![0; 1 << 16];

        let killed = loop {
            let raw = |pipe: &Option<File>| pipe.as_ref().map_or(-1, File::as_raw_fd);
            let ready = wait_for([raw(&pipes[0]), raw(&pipes[1]), exited.as_raw_fd()]);
            for index in (0..2).filter(|&index| ready[index]) {
                match pipes[index]
                    .as_mut()
                    .map_or(Ok(0), |pipe| pipe.read(&mut chunk))?
                {
                    0 => pipes[index] = None,
                    length => output[index].extend(&chunk[..length]),
                }
            }
            if output[0].len() + output[1].len() > self.max_output {
                break Some(Killed::TooMuchOutput);
            }
            if ready == [false, false, true] {
                break None;
            }
            if started.elapsed() > self.timeout {
                break Some(Killed::Timeout);
            }
            if watched.elapsed() >= TICK {
                if let Some(reason) = watch(id, &output[0]) {
                    break Some(Killed::Watched(reason));
                }
                watched = Instant::now();
            }
        };
        let [stdout, stderr] = output;
        let status = group.end()?;
        // Not its arguments: the operator's own commands may hold a secret there.
        tracing::debug!(program = ?self.command.get_program(), %status, ?killed, elapsed = ?started.elapsed(), "child process");
        Ok(Exit {
            id,
            status,
            killed,
            stdout,
            stderr,
        })
    }
}

impl Exit {
    pub(crate) fn succeeded(&self) -> bool {
        self.killed.is_none() && self.status.success()
    }

    /// Its standard output, or an error that says how it failed.
    pub(crate) fn into_text(self) -> Result<String> {
        let complaint = String::from_utf8_lossy(&self.stderr);
        match self.killed {
            Some(Killed::Timeout) => bail!("it ran out of time"),
            Some(Killed::TooMuchOutput) => bail!("it printed more than its limit"),
            Some(Killed::Watched(reason)) => bail!(reason),
            None if self.status.success() => Ok(String::from_utf8_lossy(&self.stdout).into_owned()),
            None => bail!("{}: {}", self.status, text::end_of(complaint.trim(), 2000)),
        }
    }
}

fn spawn(command: &mut Command, input: &[u8]) -> Result<Child> {
    start(
        command
            .stdin(file_in_memory(input)?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    )
}

/// A file that has no name, and ends with its last descriptor.
pub(crate) fn file_in_memory(content: &[u8]) -> Result<File> {
    // SAFETY: the name ends in NUL, and the descriptor is new.
    let mut file = unsafe {
        File::from_raw_fd(checked(libc::memfd_create(
            c"input".as_ptr(),
            libc::MFD_CLOEXEC,
        ))?)
    };
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

fn start(command: &mut Command) -> Result<Child> {
    let host = std::process::id() as i32;
    // SAFETY: the closure makes system calls and nothing else.
    unsafe {
        command.pre_exec(move || {
            // With a session of its own the child has no terminal, so it cannot answer a gate.
            checked(libc::setsid())?;
            checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
            if libc::getppid() == host {
                Ok(())
            } else {
                Err(io::ErrorKind::Interrupted.into())
            }
        });
    }
    command
        .spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))
}

fn wait_for(descriptors: [i32; 3]) -> [bool; 3] {
    let mut polled = descriptors.map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the array has the stated length. A signal merely ends the wait early.
    unsafe { libc::poll(polled.as_mut_ptr(), 3, TICK.as_millis() as i32) };
    polled.map(|entry| entry.revents != 0)
}

/// A child and its process group, killed on every way out.
pub(crate) struct Group(pub Child);

impl Group {
    /// For a child that the host talks to. It ends with the thread that calls this.
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        start(command).map(Self)
    }

    fn end(self) -> io::Result<ExitStatus> {
        std::mem::ManuallyDrop::new(self).kill()
    }

    fn kill(&mut self) -> io::Result<ExitStatus> {
        // SAFETY: the child is not reaped yet, so its id is not another's.
        unsafe { libc::kill(-(self.0.id() as i32), libc::SIGKILL) };
        self.0.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

pub(crate) fn checked(result: i32) -> io::Result<i32> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// Sets hard resource limits in the child.
pub(crate) fn limit(command: &mut Command, limits: Vec<(libc::__rlimit_resource_t, u64)>) {
    // SAFETY: the closure makes system calls and nothing else.
    unsafe {
        command.pre_exec(move || set_limits(&limits));
    }
}

/// Lowers this process's hard limits. It makes system calls and nothing else.
pub(crate) fn set_limits(limits: &[(libc::__rlimit_resource_t, u64)]) -> io::Result<()> {
    for &(resource, wanted) in limits {
        let mut now = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: both calls get a pointer to a whole structure.
        unsafe {
            checked(libc::getrlimit(resource, &mut now))?;
            let value = wanted.min(now.rlim_max);
            checked(libc::setrlimit(
                resource,
                &libc::rlimit {
                    rlim_cur: value,
                    rlim_max: value,
                },
            ))?;
        }
    }
    Ok(())
}

/// Refused in every jail: no namespace separates the keyrings, and the rest is where kernels have had flaws.
#[rustfmt::skip]
const RISKY_CALLS: [i64; 7] = [
    libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_bpf, libc::SYS_perf_event_open,
    libc::SYS_io_uring_setup, libc::SYS_userfaultfd,
];

/// A seccomp filter under which those and these calls fail.
pub(crate) fn refusing(mut calls: BTreeMap<i64, Vec<SeccompRule>>) -> Result<BpfProgram> {
    calls.extend(RISKY_CALLS.map(|call| (call, vec![])));
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    Ok(SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?)
}
