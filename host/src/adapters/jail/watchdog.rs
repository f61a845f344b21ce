//! Adds up what a jail's processes use, since an rlimit binds each alone, and root hardly at all.

use super::child::Job;
use super::tools::Tools;
use crate::config::Profile;
use procfs::process::{Process, Stat, all_processes};
use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// The folder is measured at least this often, and at once when the file system fills.
const MEASURE_EVERY: Duration = Duration::from_secs(20);

/// Under a jail's folder, for the kernel's own use. Nobody else may read it.
pub(crate) const OVERLAY_WORK: &str = "overlay";

pub(crate) struct Watchdog<'a> {
    tools: &'a Tools,
    profile: &'a Profile,
    /// Holds all that the jail can write.
    folder: &'a Path,
    free_bytes: u64,
    /// What the folder held when it was measured, and all that the file system took since.
    disk_at_most: u64,
    measured: Instant,
}

impl<'a> Watchdog<'a> {
    pub(crate) fn new(tools: &'a Tools, profile: &'a Profile, folder: &'a Path) -> Self {
        Self {
            tools,
            profile,
            folder,
            free_bytes: free_bytes(folder),
            disk_at_most: 0,
            measured: Instant::now(),
        }
    }

    /// The limit that the processes below `root` are over, if any.
    pub(crate) fn breach(&mut self, root: u32) -> Option<String> {
        let profile = self.profile;
        let family = descendants(root as i32);
        if family
            .iter()
            .map(|process| process.num_threads.unsigned_abs())
            .sum::<u64>()
            > profile.processes.into()
        {
            return Some(format!("{} processes", profile.processes));
        }

        let (nameless_in_memory, nameless_on_disk) = nameless_bytes(&family);
        let is_over = |of: &dyn Fn(&Stat) -> u64| {
            family.iter().map(of).sum::<u64>() + nameless_in_memory
                > u64::from(profile.memory_megabytes) << 20
        };
        let resident = |process: &Stat| process.rss * procfs::page_size();
        // The cheap figure counts a shared page once for each process.
        if is_over(&resident)
            && is_over(&|process| own_share(process.pid).unwrap_or(resident(process)))
        {
            return Some(format!("{} MB of memory", profile.memory_megabytes));
        }
        let free = free_bytes(self.folder);
        self.disk_at_most += std::mem::replace(&mut self.free_bytes, free).saturating_sub(free);
        if self.over_disk(nameless_on_disk).is_some() || self.measured.elapsed() > MEASURE_EVERY {
            return self
                .measure_disk()
                .or_else(|| self.over_disk(nameless_on_disk));
        }
        None
    }

    pub(crate) fn measure_disk(&mut self) -> Option<String> {
        let mut du = self.tools.command("du");
        let mut written = crate::util::files::entries(self.folder);
        written.retain(|entry| !entry.ends_with(OVERLAY_WORK));
        let exit = Job::new(
            du.arg("-skc").args(written).env("LC_ALL", "C"),
            Duration::from_secs(120),
        )
        .run()
        .ok();
        // A folder that cannot be read could hide any amount.
        let readable = exit
            .filter(|exit| !String::from_utf8_lossy(&exit.stderr).contains("Permission denied"));
        let kilobytes = readable.and_then(|exit| {
            String::from_utf8_lossy(&exit.stdout)
                .lines()
                .last()?
                .split('\t')
                .next()?
                .parse::<u64>()
                .ok()
        });
        (self.disk_at_most, self.measured) = (kilobytes.unwrap_or(1 << 50) << 10, Instant::now());
        self.over_disk(0)
    }

    fn over_disk(&self, more: u64) -> Option<String> {
        let limit = self.profile.disk_megabytes;
        if self.disk_at_most + more > u64::from(limit) << 20 {
            Some(format!("{limit} MB of disk"))
        } else {
            None
        }
    }
}

/// The bytes of memory that a process holds, with each shared page divided among its users.
fn own_share(pid: i32) -> Option<u64> {
    let rollup = Process::new(pid).ok()?.smaps_rollup().ok()?;
    rollup
        .memory_map_rollup
        .iter()
        .next()?
        .extension
        .map
        .get("Pss")
        .copied()
}

fn free_bytes(folder: &Path) -> u64 {
    crate::util::files::free_bytes(folder).unwrap_or_default()
}

/// Open files that no folder lists: those in memory, and deleted ones.
fn nameless_bytes(family: &[Stat]) -> (u64, u64) {
    let mut files = HashMap::new();
    for open in family
        .iter()
        .flat_map(|process| fs::read_dir(format!("/proc/{}/fd", process.pid)))
        .flatten()
        .flatten()
    {
        if let Some(file) = fs::metadata(open.path())
            .ok()
            .filter(|file| file.nlink() == 0)
        {
            let in_memory = fs::read_link(open.path())
                .is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:"));
            files.insert((file.dev(), file.ino()), (in_memory, file.blocks() * 512));
        }
    }
    let sum = |wanted| {
        files
            .values()
            .filter(|(in_memory, _)| *in_memory == wanted)
            .map(|(_, bytes)| bytes)
            .sum()
    };
    (sum(true), sum(false))
}

/// A process that ends while it is read is left out.
fn processes() -> impl Iterator<Item = Stat> {
    all_processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.ok()?.stat().ok())
}

/// In a process namespace an orphan goes to the first process, so none leaves the family.
fn descendants(root: i32) -> Vec<Stat> {
    let mut by_parent: HashMap<i32, Vec<Stat>> = HashMap::new();
    for process in processes() {
        by_parent.entry(process.ppid).or_default().push(process);
    }
    let mut family = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for child in by_parent.remove(&parent).unwrap_or_default() {
            parents.push(child.pid);
            family.push(child);
        }
    }
    family
}

/// The namespace's first process is in bubblewrap's group, and the kernel ends it last.
pub(crate) fn wait_until_gone(group: u32) {
    let started = Instant::now();
    while processes().any(|process| process.pgrp == group as i32 && process.state != 'Z')
        && started.elapsed() < Duration::from_secs(60)
    {
        std::thread::sleep(Duration::from_millis(2));
    }
}
