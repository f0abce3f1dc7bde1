//! Files that are written whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use tempfile::{Builder, TempPath};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A file in the making. What is at its path stays as it was until [`OutputFile::commit`].
#[derive(Debug)]
pub(crate) struct OutputFile {
    path: PathBuf,
    /// Opened at the first write, so that a program that is killed before leaves no draft behind.
    sink: Option<Sink>,
}

#[derive(Debug)]
struct Sink {
    file: File,
    /// `None` for a device or pipe, such as `/dev/stdout`, which is written in place.
    draft: Option<TempPath>,
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let open = || {
            if let Some(file) = standard_stream(path) {
                return Ok(Self { path: path.into(), sink: Some(Sink { file, draft: None }) });
            }
            let path = resolve(path)?;
            let sink = Some(Sink::open(&path)?).filter(|sink| sink.draft.is_none());
            io::Result::Ok(Self { path, sink })
        };
        open().with_context(|| cannot_write(path))
    }

    /// The file that will be replaced. Two names for one file give the same path.
    pub(crate) fn replaces(&self) -> Option<&Path> {
        self.sink.as_ref().is_none_or(|sink| sink.draft.is_some()).then_some(&self.path)
    }

    /// Appends what `contents` writes.
    pub(crate) fn write(
        &mut self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let write = || {
            let sink = self.sink.take().map_or_else(|| Sink::open(&self.path), Ok)?;
            let mut writer = BufWriter::new(&self.sink.insert(sink).file);
            contents(&mut writer)?;
            writer.flush()
        };
        write().with_context(|| cannot_write(&self.path))
    }

    pub(crate) fn write_json(&mut self, value: &impl Serialize) -> Result<()> {
        self.write(|out| write_json(out, value))
    }

    /// Puts the file in its place.
    pub(crate) fn commit(mut self) -> Result<()> {
        self.write(|_| Ok(()))?;
        let Some(draft) = self.sink.and_then(|sink| sink.draft) else { return Ok(()) };
        draft.persist(&self.path).with_context(|| cannot_write(&self.path))
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        // The rename needs no right to the old file, but a read-only file should stay protected.
        let old = match OpenOptions::new().write(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() => return Ok(Self { file, draft: None }),
            Ok(file) => Some(file.metadata()?.permissions()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let (file, draft) = Builder::new()
            .prefix(".hsa-dispatch-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))
            // The name of the draft would only confuse.
            .map_err(|error| {
                io::Error::other(format!("its folder takes no new file: {}", error.kind()))
            })?
            .into_parts();
        if let Some(permissions) = old {
            file.set_permissions(permissions)?;
        }
        Ok(Self { file, draft: Some(draft) })
    }
}

/// Standard output or error, if `path` leads to it. Replacing or reopening the file behind
/// `/dev/stdout` would lose what `>>` was to keep.
pub(crate) fn standard_stream(path: &Path) -> Option<File> {
    let identity = |facts: fs::Metadata| (facts.dev(), facts.ino());
    let wanted = fs::metadata(path).map(identity).ok()?;
    [io::stdout().as_fd(), io::stderr().as_fd()]
        .into_iter()
        .filter_map(|stream| stream.try_clone_to_owned().map(File::from).ok())
        .find(|stream| stream.metadata().map(identity).is_ok_and(|found| found == wanted))
}

/// Follows symbolic links, so that the file they point to is replaced or created, and they stay.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if let Ok(real) = path.canonicalize() {
            return Ok(real);
        }
        if path.as_os_str().as_bytes().ends_with(b"/") {
            return Err(io::Error::other("it is the name of a folder"));
        }
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let Some((folder, name)) = folder.zip(path.file_name()) else {
            return Err(io::Error::other("its folder does not exist"));
        };
        match fs::read_link(&path) {
            Ok(target) if !path.exists() => path = folder.join(target),
            // A new file, or a link to something without a path, such as a pipe in /dev/fd.
            _ => return Ok(folder.join(name)),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

/// Writes `value` as indented JSON and a newline.
pub(crate) fn write_json(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
