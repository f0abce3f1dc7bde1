//! Events as lines of text, while the program runs.

use std::fmt::Write as _;
use std::io::Write;

use crate::format::Process;
use crate::text::Span;
use crate::{Call, Event, Outcome, Submission, printable};

/// The most lines that are held back to be sorted.
const BATCH: usize = 4096;

/// Prints one process's events. Each batch of lines is sorted by time.
#[derive(Debug)]
pub(crate) struct Live<W: Write> {
    out: W,
    pid: u32,
    origin: u64,
    lines: Vec<(u64, String)>,
}

impl<W: Write> Live<W> {
    /// Times will count from the start of `process`'s recording.
    pub(crate) fn new(out: W, process: &Process) -> Self {
        Self { out, pid: process.pid, origin: process.start, lines: Vec::new() }
    }

    /// Adds an event. A call gets its line when it ends.
    pub(crate) fn add(&mut self, event: Event<'_>) {
        let thread = |id: u32| format!("thread {id}");
        let (time, track, depth, text) = match event {
            Event::Thread { .. } | Event::Queue(_) | Event::Enter(_) | Event::Lost(_) => return,
            Event::Exit(call, outcome) => {
                (call.start, thread(call.thread), call.depth, describe_call(call, outcome))
            }
            Event::Repeat { thread: id, function, count, start, end } => {
                let (name, span) = (printable(&function.name), Span(end.saturating_sub(start)));
                (start, thread(id), 0, format!("{name} {count} more times <{span}>"))
            }
            Event::Packet { thread: id, depth, submission, .. } => {
                (submission.time, thread(id), depth, describe_packet(&submission))
            }
            Event::Execution(execution) => {
                let Submission { queue, index, .. } = execution.submission;
                let name = printable(execution.submission.name());
                let span = Span(execution.end - execution.start);
                let delay = Span(execution.start.saturating_sub(execution.launched));
                let text = format!("ran packet {index}: {name} <{span}>, {delay} after its launch");
                (execution.start, format!("queue {queue}"), 0, text)
            }
            Event::Note { time, text } => (time, "note".into(), 0, printable(text)),
        };
        let seconds = time.saturating_sub(self.origin) as f64 / 1e9;
        let (pid, indent) = (self.pid, "  ".repeat(depth));
        self.lines.push((time, format!("{seconds:11.6} {pid} {track:<14} {indent}{text}\n")));
        if self.lines.len() >= BATCH {
            self.flush();
        }
    }

    /// Prints the lines that are held back.
    pub(crate) fn flush(&mut self) {
        self.lines.sort_by_key(|&(time, _)| time);
        let text: String = self.lines.drain(..).map(|(_, line)| line).collect();
        // A reader that has gone away is no reason to give up the trace.
        let _ = self.out.write_all(text.as_bytes());
    }
}

fn describe_call(call: Call<'_>, outcome: Outcome) -> String {
    let mut arguments = Vec::new();
    call.arguments(|name, value| arguments.push(format!("{}={value}", printable(name))));
    let mut text = format!("{}({})", printable(&call.function.name), arguments.join(", "));
    if let Some(result) = outcome.result {
        let _ = write!(text, " = {result}");
    }
    if let Some(output) = outcome.output {
        let _ = write!(text, " -> {output:#x}");
    }
    match outcome.finished {
        true => format!("{text} <{}>", Span(outcome.end.saturating_sub(call.start))),
        false => text + " <unfinished>",
    }
}

fn describe_packet(submission: &Submission<'_>) -> String {
    let Submission { queue, index, packet, .. } = submission;
    let mut text = format!("packet {index} of queue {queue}: {}", printable(submission.name()));
    packet.fields(|name, value| {
        let _ = write!(text, " {name}={value}");
    });
    text
}
