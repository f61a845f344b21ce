//! Reads one file of the work tree. It follows no symlink.

use crate::domain::change::path::FileMode;
use crate::util::files;
use anyhow::Result;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use sha2::Digest;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Whatever lies at a path of the work tree.
pub(super) struct DiskFile<'a> {
    root: &'a Dir,
    path: &'a Path,
    pub metadata: Metadata,
}

impl<'a> DiskFile<'a> {
    /// None where nothing is there, or it lies behind a symlink.
    pub(crate) fn at(root: &'a Dir, path: &'a [u8]) -> io::Result<Option<Self>> {
        let path = Path::new(OsStr::from_bytes(path));
        let is_link = |above: &Path| {
            root.symlink_metadata(above)
                .is_ok_and(|found| found.is_symlink())
        };
        if path.ancestors().skip(1).any(is_link) {
            return Ok(None);
        }
        match root.symlink_metadata(path) {
            Ok(metadata) => Ok(Some(Self {
                root,
                path,
                metadata,
            })),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// None for what git does not store, such as a folder or a pipe.
    pub(crate) fn mode(&self) -> Option<FileMode> {
        if self.metadata.is_symlink() {
            Some(FileMode::Symlink)
        } else if !self.metadata.is_file() {
            None
        } else if self.metadata.mode() & 0o100 == 0 {
            Some(FileMode::File)
        } else {
            Some(FileMode::Executable)
        }
    }

    /// When it was last written, in the form `SECONDS:NANOSECONDS`.
    pub(crate) fn time(&self) -> String {
        format!("{}:{}", self.metadata.mtime(), self.metadata.mtime_nsec())
    }

    /// A file's first bytes, or a symlink's target.
    pub(crate) fn start(&self, most: u64) -> Result<Vec<u8>> {
        if self.metadata.is_symlink() {
            return Ok(self
                .root
                .read_link_contents(self.path)?
                .as_os_str()
                .as_bytes()
                .into());
        }
        let mut bytes = Vec::with_capacity(self.metadata.len().min(most) as usize);
        files::open_within(self.root, self.path)?
            .take(most)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The id that git would give its bytes.
    pub(crate) fn blob_id(&self) -> Result<String> {
        self.hash(sha1::Sha1::new_with_prefix(format!(
            "blob {}\0",
            self.metadata.len()
        )))
    }

    /// The hash by which Git LFS knows it.
    pub(crate) fn lfs_id(&self) -> Result<String> {
        self.hash(sha2::Sha256::new())
    }

    /// Piece by piece, since the file may be of any size.
    fn hash(&self, mut hasher: impl Digest) -> Result<String> {
        let mut file = files::open_within(self.root, self.path)?;
        let mut piece = vec![0; 1 << 16];
        loop {
            match file.read(&mut piece)? {
                0 => return Ok(hex::encode(hasher.finalize())),
                length => hasher.update(&piece[..length]),
            }
        }
    }
}
