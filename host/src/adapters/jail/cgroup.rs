//! Limits on memory and processes that the kernel keeps, where the operator has a cgroup to give.

use crate::config::Profile;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

pub(crate) struct Cgroups<'a> {
    folders: Vec<PathBuf>,
    profile: &'a Profile,
}

impl<'a> Cgroups<'a> {
    pub(crate) fn make(parents: &[PathBuf], profile: &'a Profile) -> Result<Self> {
        let mut made = Self {
            folders: vec![],
            profile,
        };
        for parent in parents {
            let folder = parent.join(format!("draftbox-{:016x}", fastrand::u64(..)));
            fs::create_dir(&folder)
                .with_context(|| format!("cannot make a cgroup in {}", parent.display()))?;
            made.folders.push(folder);
        }
        let bytes = u64::from(profile.memory_megabytes) << 20;
        let has_memory =
            made.set("memory.max", bytes)? | made.set("memory.limit_in_bytes", bytes)?;
        let has_processes = made.set("pids.max", profile.processes.into())?;
        made.set("memory.swap.max", 0)?;
        ensure!(
            parents.is_empty() || (has_memory && has_processes),
            "`cgroups` lacks the memory or the pids controller"
        );
        Ok(made)
    }

    fn files(&self, name: &str) -> Vec<PathBuf> {
        self.folders
            .iter()
            .map(|folder| folder.join(name))
            .filter(|file| file.exists())
            .collect()
    }

    fn set(&self, name: &str, value: u64) -> Result<bool> {
        let files = self.files(name);
        files
            .iter()
            .try_for_each(|file| fs::write(file, value.to_string()))
            .with_context(|| format!("cannot set {name}"))?;
        Ok(!files.is_empty())
    }

    pub(crate) fn hold(&self, command: &mut Command) -> Result<()> {
        let lists = self
            .files("cgroup.procs")
            .into_iter()
            .map(|file| File::options().write(true).open(file));
        let lists = lists.collect::<Result<Vec<_>, _>>()?;
        // SAFETY: the closure writes to files that are open already.
        unsafe {
            command.pre_exec(move || lists.iter().try_for_each(|mut list| list.write_all(b"0")))
        };
        Ok(())
    }

    pub(crate) fn breach(&self) -> Option<String> {
        let has_counted = |name: &str, event: &str| {
            let mut texts = self.files(name).into_iter().flat_map(fs::read_to_string);
            texts.any(|text| {
                text.lines()
                    .any(|line| line.strip_prefix(event).is_some_and(|count| count != "0"))
            })
        };
        if has_counted("memory.events", "oom_kill ")
            || has_counted("memory.oom_control", "oom_kill ")
        {
            return Some(format!("{} MB of memory", self.profile.memory_megabytes));
        }
        if has_counted("pids.events", "max ") {
            return Some(format!("{} processes", self.profile.processes));
        }
        None
    }
}

impl Drop for Cgroups<'_> {
    fn drop(&mut self) {
        self.folders
            .iter()
            .for_each(|folder| _ = fs::remove_dir(folder));
    }
}
