//! What to record.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{Group, VERSION, check_version};
use crate::Error;

const FILE: &str = "settings.json";

/// What every process of a run records.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    version: u64,
    /// Groups whose calls are not recorded.
    pub skipped: Vec<Group>,
    /// The calls to record, by name.
    pub calls: Filter,
    /// Whether queues are intercepted.
    pub packets: bool,
    /// Whether packets are timed on the GPU.
    pub times: bool,
    /// The size at which a process stops recording and starts counting what it loses.
    pub max_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            skipped: Vec::new(),
            calls: Filter::default(),
            packets: true,
            times: true,
            max_bytes: u64::MAX,
        }
    }
}

impl Settings {
    /// Makes `folder` a folder of records.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(FILE), serde_json::to_vec(self)?)
    }

    /// The settings of a folder of records.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let json = fs::read(&path).map_err(Error::io(&path))?;
        check_version(&path, &json)?;
        serde_json::from_slice(&json).map_err(|error| Error::damaged(&path, error))
    }
}

/// Patterns with `*` and `?` that choose names. One that starts with `!` excludes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Filter(pub Vec<String>);

impl Filter {
    /// Whether a thing with these alternative `names` passes.
    pub fn admits(&self, names: &[&str]) -> bool {
        let matches = |pattern: &str| {
            let pattern = WildMatch::new(pattern);
            names.iter().any(|name| pattern.matches(name))
        };
        let mut wanted = self.0.iter().filter(|pattern| !pattern.starts_with('!')).peekable();
        let mut unwanted = self.0.iter().filter_map(|pattern| pattern.strip_prefix('!'));
        (wanted.peek().is_none() || wanted.any(|pattern| matches(pattern)))
            && !unwanted.any(matches)
    }
}
