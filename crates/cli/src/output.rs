//! Files that are written whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{Builder, TempPath};

/// A file in the making. What is at its path stays as it was until [`OutputFile::commit`].
#[derive(Debug)]
pub(crate) struct OutputFile {
    path: PathBuf,
    file: File,
    /// `None` for a device or pipe, such as `/dev/stdout`, which is written in place.
    draft: Option<TempPath>,
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Self::open(path).with_context(|| cannot_write(path))
    }

    fn open(path: &Path) -> io::Result<Self> {
        // The rename needs no right to the old file, but a read-only file should stay protected.
        let old = match OpenOptions::new().write(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() => {
                return Ok(Self { path: path.into(), file, draft: None });
            }
            Ok(file) => Some(file.metadata()?.permissions()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // Replace what a symbolic link points to, not the link.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder does not exist"))?;
        let (file, draft) = Builder::new()
            .prefix(".hsa-dispatch-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?
            .into_parts();
        if let Some(permissions) = old {
            file.set_permissions(permissions)?;
        }
        Ok(Self { path, file, draft: Some(draft) })
    }

    /// Appends what `contents` writes.
    pub(crate) fn write(
        &mut self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let mut writer = BufWriter::new(&self.file);
        contents(&mut writer)
            .and_then(|()| writer.flush())
            .with_context(|| cannot_write(&self.path))
    }

    /// Puts the file in its place.
    pub(crate) fn commit(self) -> Result<()> {
        let Some(draft) = self.draft else { return Ok(()) };
        draft.persist(&self.path).with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
