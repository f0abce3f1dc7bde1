//! Writes events as a trace in Perfetto's own format.
//!
//! A trace is a plain list of packets, which Perfetto sorts by time. So events go out as they come,
//! a file that was cut short still opens, and two files joined end to end are one trace.

mod sequence;
mod wire;

use std::collections::BTreeMap;
use std::io::{self, Write};

use self::sequence::Sequence;
use self::wire::{event, track};
use crate::format::{Process, Shape};
use crate::{Call, Event, Execution, Outcome, Submission, Value};

/// The label of every process, which dates our choice of tracks, names and arguments.
const FORMAT_LABEL: &str = "hsa-dispatch trace format 1";
const FLUSH_BYTES: usize = 256 << 10;
/// The low bits of a track's id: a thread id, or else this and a count. Linux has 22-bit ids.
const FIRST_LANE: u64 = 1 << 23;

/// A Perfetto trace of one process, in the making.
#[derive(Debug)]
pub(crate) struct Perfetto<W: Write> {
    out: W,
    /// The first failure to write, after which nothing more is written.
    failure: Option<io::Error>,
    sequence: Sequence,
    pid: u32,
    /// The process's own track. The ids of its other tracks count up from it.
    root: u64,
    queues: BTreeMap<u32, QueueTracks>,
    lanes: u64,
    latest: u64,
}

/// Slices of one track may not overlap, so a queue has as many lanes as it runs packets at once.
/// Perfetto shows tracks of one name as one.
#[derive(Debug)]
struct QueueTracks {
    name: String,
    lanes: Vec<Lane>,
}

#[derive(Debug)]
struct Lane {
    track: u64,
    busy_until: u64,
}

impl<W: Write> Perfetto<W> {
    /// Starts the trace of `process`. `ordinal` tells apart the programs of one process id.
    pub(crate) fn new(out: W, process: &Process, ordinal: u8) -> Self {
        let id = process.pid & 0xff_ffff | u32::from(ordinal) << 24;
        let (mut sequence, root) = (Sequence::new(id), u64::from(id) << 32);
        sequence.describe_track(|fields| {
            fields.number(track::UUID, root);
            fields.nested(track::PROCESS, |fields| {
                fields.number(track::PID, process.pid.into());
                process.command.iter().for_each(|word| fields.bytes(track::COMMAND_LINE, word));
                fields.bytes(track::PROCESS_NAME, process.command.first().map_or("", |name| name));
                fields.bytes(track::PROCESS_LABELS, FORMAT_LABEL);
            });
        });
        let (pid, latest, queues) = (process.pid, process.start, BTreeMap::new());
        Self { out, failure: None, sequence, pid, root, queues, lanes: 0, latest }
    }

    /// Adds an event. A failure to write is kept for [`Perfetto::flush`].
    pub(crate) fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Thread { id, name } => self.thread(id, name),
            Event::Queue(queue) => {
                let name = format!("queue {} on {}", queue.id, queue.gpu);
                self.queues.insert(queue.id, QueueTracks { name, lanes: Vec::new() });
            }
            Event::Enter(call) => self.enter(call),
            Event::Exit(call, outcome) => self.exit(call, outcome),
            Event::Repeat { thread, function, count, start, end } => {
                self.sequence.name(function.group.name(), &function.name);
                self.sequence.annotate("repeats", Value::Unsigned(count));
                self.sequence.emit(event::BEGIN, self.thread_track(thread), start);
                self.sequence.emit(event::END, self.thread_track(thread), end);
            }
            Event::Packet { thread, timed, submission, .. } => {
                self.describe("packet", &submission);
                if timed {
                    self.sequence.flow(event::FLOW, self.flow_id(&submission));
                }
                self.sequence.emit(event::INSTANT, self.thread_track(thread), submission.time);
            }
            Event::Execution(execution) => self.execution(&execution),
            Event::Note { time, text } => {
                self.sequence.name("note", text);
                self.sequence.emit(event::INSTANT, self.root, time);
            }
            Event::Lost(count) => {
                self.sequence.name("note", "lost events");
                self.sequence.annotate("count", Value::Unsigned(count));
                self.sequence.emit(event::INSTANT, self.root, self.latest);
            }
        }
        if self.sequence.output.0.len() >= FLUSH_BYTES {
            self.write();
        }
    }

    /// Writes out all that has been added, or says why the trace is incomplete.
    pub(crate) fn flush(&mut self) -> Result<(), &io::Error> {
        self.write();
        self.failure.as_ref().map_or(Ok(()), Err)
    }

    fn write(&mut self) {
        if self.failure.is_none() {
            self.failure = self.out.write_all(&self.sequence.output.0).err();
        }
        self.sequence.output.0.clear();
    }

    fn thread_track(&self, thread: u32) -> u64 {
        self.root | u64::from(thread)
    }

    fn thread(&mut self, id: u32, name: &str) {
        let uuid = self.thread_track(id);
        self.sequence.describe_track(|fields| {
            fields.number(track::UUID, uuid);
            fields.nested(track::THREAD, |fields| {
                fields.number(track::PID, self.pid.into());
                fields.number(track::TID, id.into());
                fields.bytes(track::THREAD_NAME, name);
            });
        });
    }

    fn enter(&mut self, call: Call<'_>) {
        self.sequence.name(call.function.group.name(), &call.function.name);
        call.arguments(|name, value| self.sequence.annotate(name, value));
        self.sequence.emit(event::BEGIN, self.thread_track(call.thread), call.start);
    }

    fn exit(&mut self, call: Call<'_>, outcome: Outcome) {
        if let Some(result) = outcome.result {
            let is_status = call.function.result == Some(Shape::Status);
            self.sequence.annotate(if is_status { "status" } else { "result" }, result);
        }
        if let Some(output) = outcome.output {
            self.sequence.annotate("output", Value::Address(output));
        }
        if !outcome.finished {
            self.sequence.annotate("unfinished", Value::Flag(true));
        }
        self.sequence.emit(event::END, self.thread_track(call.thread), outcome.end);
        self.latest = self.latest.max(outcome.end);
    }

    fn describe(&mut self, category: &str, submission: &Submission<'_>) {
        let sequence = &mut self.sequence;
        sequence.name(category, submission.name());
        sequence.annotate("type", Value::Name(submission.packet.kind()));
        sequence.annotate("queue", Value::Unsigned(submission.queue.into()));
        sequence.annotate("index", Value::Unsigned(submission.index));
        submission.packet.fields(|name, value| sequence.annotate(name, value));
    }

    /// The same at both ends of an arrow. Each queue's ids count up from a scattered start, so
    /// that they stay apart in traces that are joined.
    fn flow_id(&self, submission: &Submission<'_>) -> u64 {
        let mut start = self.root | u64::from(submission.queue);
        for _ in 0..2 {
            start = (start ^ start >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        start.wrapping_add(submission.index)
    }

    fn execution(&mut self, execution: &Execution<'_>) {
        let Execution { submission, start, end, .. } = *execution;
        let track = self.lane(submission.queue, start, end);
        self.describe("gpu", &submission);
        if let Some(cause) = execution.cause {
            self.sequence.annotate("launched_by", Value::Text(&cause.name));
        }
        let delay = start.saturating_sub(execution.launched);
        self.sequence.annotate("launch_to_start_ns", Value::Unsigned(delay));
        for (name, span) in
            [("idle_before_ns", execution.idle_before), ("correction_ns", execution.correction)]
        {
            if span != 0 {
                self.sequence.annotate(name, Value::Unsigned(span));
            }
        }
        self.sequence.flow(event::TERMINATING_FLOW, self.flow_id(&submission));
        self.sequence.emit(event::BEGIN, track, start);
        self.sequence.emit(event::END, track, end);
    }

    /// A track of the queue that is free from `start` on, and is now taken until `end`.
    fn lane(&mut self, queue: u32, start: u64, end: u64) -> u64 {
        let QueueTracks { name, lanes } = (self.queues.entry(queue))
            .or_insert_with(|| QueueTracks { name: format!("queue {queue}"), lanes: Vec::new() });
        if let Some(lane) = lanes.iter_mut().find(|lane| lane.busy_until <= start) {
            lane.busy_until = end;
            return lane.track;
        }
        let uuid = self.root | (FIRST_LANE + self.lanes);
        self.lanes += 1;
        lanes.push(Lane { track: uuid, busy_until: end });
        self.sequence.describe_track(|fields| {
            fields.number(track::UUID, uuid);
            fields.number(track::PARENT, self.root);
            fields.bytes(track::NAME, name);
        });
        uuid
    }
}
