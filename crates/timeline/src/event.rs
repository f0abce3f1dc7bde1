//! What happened in a traced process. Times are nanoseconds of `CLOCK_BOOTTIME`.

use std::fmt;

use crate::format::{Function, Queue, Shape};
use crate::{Packet, printable, text};

/// One thing that happened. A thread's events come in its own order, and so do a queue's
/// executions. Nothing else is ordered.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Event<'a> {
    /// A thread is seen for the first time, or under a new name.
    Thread { id: u32, name: &'a str },
    /// A queue was created.
    Queue(&'a Queue),
    /// A call begins.
    Enter(Call<'a>),
    /// A call ends.
    Exit(Call<'a>, Outcome),
    /// The thread's last call, a load, was made `count` more times with the same result.
    Repeat { thread: u32, function: &'a Function, count: u64, start: u64, end: u64 },
    /// A thread hands a packet to a queue. `timed` says whether its execution is to follow.
    Packet { thread: u32, depth: usize, timed: bool, submission: Submission<'a> },
    /// The GPU has finished a packet.
    Execution(Execution<'a>),
    /// Something that the user has to know.
    Note { time: u64, text: &'a str },
    /// This many events were not recorded. It comes last.
    Lost(u64),
}

/// A call of a function.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call<'a> {
    /// What was called.
    pub(crate) function: &'a Function,
    /// The id of the calling thread.
    pub(crate) thread: u32,
    /// When it began.
    pub(crate) start: u64,
    /// How many recorded calls it lies inside.
    pub(crate) depth: usize,
    pub(crate) words: &'a [u64],
}

/// How a call ended.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Outcome {
    /// When it ended, or else when its process was last seen.
    pub(crate) end: u64,
    /// Whether the records show its end.
    pub(crate) finished: bool,
    /// What it returned.
    pub(crate) result: Option<Value<'static>>,
    /// Whether that is a status other than success.
    pub(crate) failed: bool,
    /// The handle or address that it stored through its output parameter.
    pub(crate) output: Option<u64>,
}

/// A kernel.
#[derive(Debug, Clone)]
pub(crate) struct Kernel {
    /// Its name as the source has it.
    pub(crate) name: String,
}

/// A packet in a queue.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Submission<'a> {
    /// The queue's id.
    pub(crate) queue: u32,
    /// The packet's index in that queue.
    pub(crate) index: u64,
    /// The packet.
    pub(crate) packet: Packet,
    /// The kernel, if it is a dispatch.
    pub(crate) kernel: Option<&'a Kernel>,
    /// When the tracer passed it on to the GPU.
    pub(crate) time: u64,
}

/// A packet that the GPU has finished.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Execution<'a> {
    /// The packet.
    pub(crate) submission: Submission<'a>,
    /// The outermost recorded call that submitted it.
    pub(crate) cause: Option<&'a Function>,
    /// When that call began.
    pub(crate) launched: u64,
    /// When the GPU began it.
    pub(crate) start: u64,
    /// When the GPU finished it.
    pub(crate) end: u64,
    /// What was added to both times, because the GPU's clock put the start before the submission.
    pub(crate) correction: u64,
    /// For a dispatch, how long its queue had run no kernel, since the end of an earlier one.
    pub(crate) idle_before: u64,
}

/// An argument, a result or a packet's field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    /// A count, size or enumeration.
    Unsigned(u64),
    /// A signed number.
    Signed(i64),
    /// A pointer, handle or mask.
    Address(u64),
    /// A bit.
    Flag(bool),
    /// Sizes in x, y and z.
    Dim3([u32; 3]),
    /// One of a few fixed words.
    Name(&'static str),
    /// Text from the program.
    Text(&'a str),
}

impl Value<'_> {
    pub(crate) fn of_word(shape: Shape, word: u64) -> Self {
        match shape {
            Shape::Unsigned | Shape::Status | Shape::Dim3 => Self::Unsigned(word),
            Shape::Int => Self::Signed((word as i32).into()),
            Shape::Long => Self::Signed(word as i64),
            Shape::Address | Shape::Output | Shape::Text => Self::Address(word),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Signed(number) => write!(f, "{number}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Dim3([x, y, z]) => write!(f, "{x}x{y}x{z}"),
            Self::Name(name) => f.write_str(name),
            Self::Text(text) => write!(f, "\"{}\"", printable(text)),
        }
    }
}

impl Call<'_> {
    /// Shows `visit` each argument.
    pub(crate) fn arguments(&self, mut visit: impl FnMut(&str, Value<'_>)) {
        let parameters = &self.function.parameters;
        let wide = parameters.iter().filter(|parameter| parameter.shape == Shape::Dim3).count();
        let text = self.words.get(parameters.len() + wide..).unwrap_or_default();
        let mut words = self.words.iter().copied();
        for parameter in parameters {
            let Some(word) = words.next() else { return };
            match parameter.shape {
                Shape::Dim3 => {
                    let z = words.next().unwrap_or(0) as u32;
                    visit(&parameter.name, Value::Dim3([word as u32, (word >> 32) as u32, z]));
                }
                Shape::Text if word != 0 => {
                    visit(&parameter.name, Value::Text(&text::from_words(text)));
                }
                shape => visit(&parameter.name, Value::of_word(shape, word)),
            }
        }
    }
}

impl<'a> Submission<'a> {
    /// The kernel's name, or else the packet's type.
    pub(crate) fn name(&self) -> &'a str {
        self.kernel.map_or(self.packet.kind(), |kernel| &kernel.name)
    }
}
