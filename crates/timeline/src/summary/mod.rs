//! The tables that `trace` prints when a process has ended.

mod spans;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use self::spans::{Histogram, Spans};
use crate::format::Function;
use crate::text::Span;
use crate::{Event, Execution, printable};

/// Totals of one process's calls, kernels and queues.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    calls: BTreeMap<u16, Calls>,
    kernels: BTreeMap<String, Kernel>,
    queues: BTreeMap<u32, Queue>,
    notes: Vec<String>,
}

#[derive(Debug, Default)]
struct Calls {
    name: String,
    spans: Spans,
    failed: u64,
}

#[derive(Debug, Default)]
struct Kernel {
    dispatches: u64,
    spans: Spans,
    launch_to_start: Histogram,
}

#[derive(Debug, Default)]
struct Queue {
    gpu: String,
    packets: u64,
    timed: u64,
    finished: u64,
    kernels: Spans,
    gaps: Spans,
}

impl Summary {
    /// Counts an event.
    pub(crate) fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Thread { .. } | Event::Enter(_) => {}
            Event::Queue(queue) => self.queue(queue.id).gpu = printable(&queue.gpu),
            Event::Exit(call, outcome) => {
                let calls = self.calls(call.function);
                calls.spans.add(outcome.end.saturating_sub(call.start));
                calls.failed += u64::from(outcome.failed);
                if !outcome.finished && call.depth == 0 {
                    let (thread, name) = (call.thread, printable(&call.function.name));
                    self.notes.push(format!("the records of thread {thread} end inside {name}"));
                }
            }
            Event::Repeat { function, count, start, end, .. } => {
                self.calls(function).spans.add_many(count, end.saturating_sub(start));
            }
            Event::Packet { timed, submission, .. } => {
                let queue = self.queue(submission.queue);
                queue.packets += 1;
                queue.timed += u64::from(timed);
                if let Some(kernel) = submission.kernel {
                    self.update_kernel(&kernel.name, |kernel| kernel.dispatches += 1);
                }
            }
            Event::Execution(execution) => self.execution(&execution),
            Event::Note { text, .. } => self.notes.push(printable(text)),
            Event::Lost(count) => self.notes.push(format!("{count} events were lost")),
        }
    }

    fn calls(&mut self, function: &Function) -> &mut Calls {
        let new = || Calls { name: printable(&function.name), ..Calls::default() };
        self.calls.entry(function.id).or_insert_with(new)
    }

    fn queue(&mut self, id: u32) -> &mut Queue {
        self.queues.entry(id).or_default()
    }

    fn update_kernel(&mut self, name: &str, update: impl FnOnce(&mut Kernel)) {
        match self.kernels.get_mut(name) {
            Some(kernel) => update(kernel),
            None => update(self.kernels.entry(name.into()).or_default()),
        }
    }

    fn execution(&mut self, execution: &Execution<'_>) {
        let queue = self.queue(execution.submission.queue);
        queue.finished += 1;
        let Some(kernel) = execution.submission.kernel else { return };
        let span = execution.end - execution.start;
        queue.kernels.add(span);
        if execution.idle_before != 0 {
            queue.gaps.add(execution.idle_before);
        }
        self.update_kernel(&kernel.name, |kernel| {
            kernel.spans.add(span);
            kernel.launch_to_start.add(execution.start.saturating_sub(execution.launched));
        });
    }

    /// What went wrong or is missing from the trace, one line each.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let stuck = self.queues.iter().filter(|(_, queue)| queue.timed > queue.finished);
        let stuck = stuck.map(|(id, queue)| {
            let (count, all) = (queue.timed - queue.finished, queue.packets);
            format!("queue {id}: {count} of its {all} packets were not seen to finish")
        });
        self.notes.iter().cloned().chain(stuck).collect()
    }

    /// The tables, with the `rows` dearest calls and kernels.
    pub(crate) fn tables(&self, rows: usize) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = self.call_table(&mut text, rows);
        let _ = self.kernel_table(&mut text, rows);
        let _ = self.queue_table(&mut text);
        text
    }

    fn call_table(&self, out: &mut String, rows: usize) -> fmt::Result {
        let mut calls: Vec<_> = self.calls.values().collect();
        calls.sort_by_key(|calls| Reverse(calls.spans.total));
        if !calls.is_empty() {
            writeln!(out, "\n    calls      total       mean    longest  not ok  function")?;
        }
        for Calls { name, spans, failed } in calls.iter().take(rows) {
            writeln!(out, "{:>9}{}{failed:>8}  {name}", spans.count, Columns(spans))?;
        }
        left_out(out, calls.len(), rows)
    }

    fn kernel_table(&self, out: &mut String, rows: usize) -> fmt::Result {
        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|(_, kernel)| Reverse((kernel.spans.total, kernel.dispatches)));
        if !kernels.is_empty() {
            writeln!(out, "\n{:>64}", "launch to start")?;
            writeln!(
                out,
                " launches      total       mean    longest     median        99%  kernel"
            )?;
        }
        for (name, Kernel { dispatches, spans, launch_to_start }) in kernels.iter().take(rows) {
            write!(out, "{dispatches:>9}{}", Columns(spans))?;
            for percent in [50, 99] {
                cell(out, spans, launch_to_start.percentile(percent))?;
            }
            writeln!(out, "  {}", printable(name))?;
        }
        left_out(out, kernels.len(), rows)
    }

    fn queue_table(&self, out: &mut String) -> fmt::Result {
        let used = || self.queues.iter().filter(|(_, queue)| queue.packets != 0);
        if used().next().is_some() {
            writeln!(
                out,
                "\n  packets in kernels  idle gaps      total       mean    longest  queue"
            )?;
        }
        for (id, Queue { gpu, packets, kernels, gaps, .. }) in used() {
            write!(out, "{packets:>9}")?;
            cell(out, kernels, kernels.total)?;
            writeln!(out, "{:>11}{}  {id} on {gpu}", gaps.count, Columns(gaps))?;
        }
        if used().any(|(_, queue)| queue.gpu.to_lowercase().contains("virtual")) {
            writeln!(out, "\nThese times are virtual: they say nothing about a real GPU's speed.")?;
        }
        Ok(())
    }
}

/// The total, mean and longest.
struct Columns<'a>(&'a Spans);

impl fmt::Display for Columns<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(spans) = self;
        [spans.total, spans.mean(), spans.longest].iter().try_for_each(|&span| cell(f, spans, span))
    }
}

/// A figure of `spans`, or a dash if there are none.
fn cell(out: &mut impl Write, spans: &Spans, figure: u64) -> fmt::Result {
    if spans.count == 0 { write!(out, "{:>11}", "-") } else { write!(out, "{:>11}", Span(figure)) }
}

fn left_out(out: &mut String, all: usize, rows: usize) -> fmt::Result {
    if all > rows { writeln!(out, "{:>9}  and {} more", "...", all - rows) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Packet, Submission};

    #[test]
    fn the_tables_add_up() {
        let kernel = crate::Kernel { name: "step".into() };
        let mut summary = Summary::default();
        // Launch n of 100 waits n microseconds and runs for 2. Every tenth follows a gap of 5.
        for n in 1..=100 {
            let (packet, kernel, start) = (Packet([2; 8]), Some(&kernel), 1_000_000 * n);
            let submission = Submission { queue: 0, index: n, packet, kernel, time: start - 1 };
            summary.add(Event::Packet { thread: 1, depth: 0, timed: true, submission });
            summary.add(Event::Execution(Execution {
                submission,
                cause: None,
                launched: start - 1000 * n,
                start,
                end: start + 2000,
                correction: 0,
                idle_before: if n % 10 == 0 { 5000 } else { 0 },
            }));
        }
        let tables = summary.tables(10).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(tables.contains("100 200.0 us 2.0 us 2.0 us 49.9 us 98.8 us step"), "{tables}");
        assert!(tables.contains("100 200.0 us 10 50.0 us 5.0 us 5.0 us 0 on"), "{tables}");
        assert!(summary.warnings().is_empty());
    }
}
