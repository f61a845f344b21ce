//! Writes that a crash, a full disk or a second process cannot leave half done.

use super::error::{Hint, refusal};
use super::text;
use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const MAX_JSON_BYTES: u64 = 512 << 20;
/// Starts the name of what is still being written, or removed. Only a kill leaves one behind.
pub(crate) const UNFINISHED_PREFIX: &str = ".fresh-";

/// Replaces the file in one step, and is on disk when it returns.
pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, bytes.as_ref(), 0o666)
}

/// As [`write`], and only the file's owner can read it.
pub(crate) fn write_private(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, bytes.as_ref(), 0o600)
}

fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let replace = || -> Result<()> {
        let mut fresh = fresh(mode).tempfile_in(parent(path)?)?;
        fresh.write_all(bytes)?;
        fresh.as_file().sync_data()?;
        Ok(fresh.into_temp_path().persist(path)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// Reads a JSON object whose `format` is at most `newest`.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let read = || -> Result<T> {
        let value: Value =
            serde_json::from_slice(&text::read_limited(File::open(path)?, MAX_JSON_BYTES)?)?;
        check_format(
            value["format"].as_u64().context("it states no format")?,
            newest,
        )?;
        Ok(serde_json::from_value(value)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn check_format(found: u64, newest: u32) -> Result<()> {
    if found > newest.into() {
        let problem = format!(
            "its format {found} is newer than format {newest}, the newest that this host reads"
        );
        return Err(NewerFormat(problem)).hint("upgrade Draftbox");
    }
    Ok(())
}

#[derive(Debug)]
struct NewerFormat(String);

impl std::error::Error for NewerFormat {}

impl std::fmt::Display for NewerFormat {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// Whether a failed read means that the file is damaged or lost. A later release's file is not, nor a locked one.
pub(crate) fn is_damage(error: &anyhow::Error) -> bool {
    let is_the_systems = error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|io| io.kind() != std::io::ErrorKind::NotFound);
    !error.is::<NewerFormat>() && !is_the_systems
}

pub(crate) fn is_unfinished(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(UNFINISHED_PREFIX))
}

/// Moves a folder to a name that nothing reads, so that a removal which is cut short leaves nothing that looks whole.
pub(crate) fn retire(folder: &Path) -> Result<PathBuf> {
    let retired = folder.with_file_name(format!("{UNFINISHED_PREFIX}{:x}", fastrand::u64(..)));
    fs::rename(folder, &retired).with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(retired)
}

/// The bytes that this user may still write on the disk that holds `folder`.
pub(crate) fn free_bytes(folder: &Path) -> Result<u64> {
    let folder = File::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
    // SAFETY: the structure holds only integers, and the call fills it for an open descriptor.
    let (result, disk) = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        (
            libc::fstatvfs(std::os::fd::AsRawFd::as_raw_fd(&folder), &mut disk),
            disk,
        )
    };
    anyhow::ensure!(result == 0, std::io::Error::last_os_error());
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Waits for a kernel lock, which ends with the returned file or with its holder.
pub(crate) fn lock(path: &Path) -> Result<File> {
    let file = open_lock(path)?;
    file.lock()
        .with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

pub(crate) fn lock_shared(path: &Path) -> Result<File> {
    let file = open_lock(path)?;
    file.lock_shared()
        .with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

/// None while someone else holds the lock.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
    }
}

/// Whether a living process holds the lock. It makes no file.
pub(crate) fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

fn open_lock(path: &Path) -> Result<File> {
    parent(path)?;
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}

/// Has `build` fill a fresh folder, which then becomes `folder`. One process builds; the rest wait.
pub(crate) fn build_once(folder: &Path, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if folder.exists() {
        return Ok(());
    }
    let _only_builder = lock(&folder.with_added_extension("lock"))?;
    if folder.exists() {
        return Ok(());
    }
    make_whole(folder, build)
}

/// Makes a folder that is new or empty. It appears whole, or not at all.
pub(crate) fn make_whole(folder: &Path, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(refusal(
            format!("{} is not empty", folder.display()),
            "name a new folder",
        ));
    }
    let fresh = fresh(0o777).tempdir_in(parent(folder)?)?;
    build(fresh.path())?;
    fs::rename(fresh.path(), folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// The umask narrows `mode`, as for any other file.
fn fresh(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(UNFINISHED_PREFIX)
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    builder
}

pub(crate) fn make_folder(folder: &Path) -> Result<&Path> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

fn parent(path: &Path) -> Result<&Path> {
    make_folder(
        path.parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new(".")),
    )
}

/// Opens a plain file under an untrusted folder. No link leads out of it, and no pipe can block.
pub(crate) fn open_within(folder: &cap_std::fs::Dir, path: impl AsRef<Path>) -> Result<File> {
    use cap_std::fs::{OpenOptions, OpenOptionsExt};
    let path = path.as_ref();
    let opened = folder.open_with(
        path,
        OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK),
    );
    let file = opened
        .with_context(|| format!("cannot open {}", path.display()))?
        .into_std();
    anyhow::ensure!(
        file.metadata()?.is_file(),
        "{} is not a plain file",
        path.display()
    );
    Ok(file)
}

/// The paths in a folder. One that cannot be read has none.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return vec![];
    };
    entries.flatten().map(|entry| entry.path()).collect()
}
