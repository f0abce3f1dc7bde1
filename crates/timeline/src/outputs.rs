//! All that is made of one process's events.

use std::io::{self, Write};

use crate::Event;
use crate::format::Process;
use crate::live::Live;
use crate::perfetto::Perfetto;
use crate::summary::Summary;

/// One process's Perfetto trace, summary and live text, which a [`Reader`](crate::Reader) fills.
#[derive(Debug)]
pub struct Outputs<Trace: Write, Text: Write> {
    trace: Perfetto<Trace>,
    summary: Summary,
    live: Option<Live<Text>>,
}

impl<Trace: Write, Text: Write> Outputs<Trace, Text> {
    /// Starts those of `process`. `ordinal` tells apart the programs of one process id.
    pub fn new(process: &Process, ordinal: u8, trace: Trace, live: Option<Text>) -> Self {
        Self {
            trace: Perfetto::new(trace, process, ordinal),
            summary: Summary::default(),
            live: live.map(|out| Live::new(out, process)),
        }
    }

    pub(crate) fn add(&mut self, event: Event<'_>) {
        self.trace.add(event);
        self.summary.add(event);
        if let Some(live) = &mut self.live {
            live.add(event);
        }
    }

    /// Writes out all that has been added, or says why the trace is incomplete.
    pub fn flush(&mut self) -> Result<(), &io::Error> {
        // The trace goes first, so that it has whatever the live text shows.
        let written = self.trace.flush();
        if let Some(live) = &mut self.live {
            live.flush();
        }
        written
    }

    /// The summary's tables, with the `rows` dearest calls and kernels.
    pub fn tables(&self, rows: usize) -> String {
        self.summary.tables(rows)
    }

    /// What went wrong or is missing from the trace, one line each.
    pub fn warnings(&self) -> Vec<String> {
        self.summary.warnings()
    }
}
