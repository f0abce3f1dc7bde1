//! The folder of records, as the tracer writes it and the reader finds it.
//!
//! | File | Holds |
//! |---|---|
//! | `settings.json` | the [`Settings`], written before the program starts |
//! | `PID-N.definitions` | one [`Definition`] a line, each written before any record that uses it |
//! | `PID-N.events` | a header and chunks of records: see [`events`] |
//!
//! `N` counts the programs that ran under one process id. A process holds a lock on its events
//! file for as long as it can write to it. Times are nanoseconds of `CLOCK_BOOTTIME`.

mod definitions;
pub mod events;
mod settings;

pub use definitions::{Definition, Function, Group, Parameter, Process, Queue, Shape};
pub use settings::{Filter, Settings};

/// Every file of the folder states this. It changes whenever an older reader would go wrong.
pub const VERSION: u64 = 1;

/// The environment variable that tells the tracer where the folder is.
pub const FOLDER_VARIABLE: &str = "HSA_DISPATCH_TRACE";

/// The extension of a process's definitions. This file appears last.
pub const DEFINITIONS: &str = "definitions";

/// The extension of a process's events.
pub const EVENTS: &str = "events";

/// Checks the `version` member of a JSON object, whatever else that version keeps in it.
pub(crate) fn check_version(path: &std::path::Path, json: &[u8]) -> Result<(), crate::Error> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u64,
    }
    match serde_json::from_slice(json).map_err(|error| crate::Error::damaged(path, error))? {
        Versioned { version: VERSION } => Ok(()),
        Versioned { version } => Err(crate::Error::Version { path: path.into(), found: version }),
    }
}
