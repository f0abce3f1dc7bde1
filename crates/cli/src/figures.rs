//! The folder of `--svg`.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hsa_dispatch_lab::Figure;

use crate::output::OutputFile;

pub(crate) struct FigureFolder(PathBuf);

impl FigureFolder {
    /// Fails at once if `path` cannot become a folder that takes files. It makes nothing yet.
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let check = || {
            let path = path::absolute(path)?;
            let existing = path.ancestors().find(|one| one.exists()).unwrap_or(&path);
            ensure!(existing.is_dir(), "{} is not a folder", existing.display());
            tempfile::tempfile_in(existing)?;
            Ok(Self(path))
        };
        check().with_context(|| cannot_write(path))
    }

    /// Writes each figure as `NAME.svg`, and its data as `NAME.csv`. Other files stay.
    pub(crate) fn write(&self, figures: &[Figure]) -> Result<()> {
        fs::create_dir_all(&self.0).with_context(|| cannot_write(&self.0))?;
        for figure in figures {
            for (extension, text) in [("svg", figure.svg()?), ("csv", figure.csv()?)] {
                let mut file =
                    OutputFile::create(&self.0.join(figure.name()).with_extension(extension))?;
                file.write(|out| out.write_all(text.as_bytes()))?;
                file.commit()?;
            }
        }
        Ok(())
    }
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write figures to {}", folder.display())
}
