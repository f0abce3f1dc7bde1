//! What records refer to by number, and the rare events that need words.

use serde::{Deserialize, Serialize};

/// One line of the definitions file. The first is the process.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Definition {
    /// The traced process.
    Process(Process),
    /// A function whose calls are recorded.
    Function(Function),
    /// An intercepted queue.
    Queue(Queue),
    /// A kernel, at its first dispatch.
    Kernel {
        /// Its number in packet records.
        id: u32,
        /// Its symbol without `.kd`.
        name: String,
    },
    /// Something that the user has to know, such as a fault or a part that is not traced.
    Note {
        /// When it happened.
        time: u64,
        /// What happened.
        text: String,
    },
}

/// A traced process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    /// The format's [`VERSION`](super::VERSION).
    pub version: u64,
    /// Its process id.
    pub pid: u32,
    /// Its command line.
    pub command: Vec<String>,
    /// When its recording began.
    pub start: u64,
}

/// An intercepted queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Queue {
    /// Its number in packet records. Queues are numbered as they are created.
    pub id: u32,
    /// The address of its `hsa_queue_t`.
    pub address: u64,
    /// Its size in packets.
    pub size: u32,
    /// The GPU's target and product name.
    pub gpu: String,
}

/// A function of HSA or HIP.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Function {
    /// Its number in records.
    pub id: u16,
    /// Its name in C.
    pub name: String,
    /// The group that it is filtered with.
    pub group: Group,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// What it returns.
    pub result: Option<Shape>,
}

/// A parameter of a [`Function`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// How to read it.
    pub shape: Shape,
}

/// How to read an argument or result. All but `Dim3` take one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// An unsigned number or an enumeration.
    Unsigned,
    /// A signed number of 32 bits.
    Int,
    /// A signed number of 64 bits.
    Long,
    /// A pointer or a handle.
    Address,
    /// A pointer through which a call that succeeds returns a handle. The exit record has that.
    Output,
    /// A pointer to a string, whose start follows the arguments.
    Text,
    /// Three numbers of 32 bits, in two words.
    Dim3,
    /// An `hsa_status_t` or a `hipError_t`, where zero is success.
    Status,
}

/// The kinds of calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// HIP's functions.
    Hip,
    /// HSA's functions, except the two busy groups below.
    Hsa,
    /// Loads, stores, atomics and waits on signals, and so doorbells too.
    Signals,
    /// Loads, stores and atomics on a queue's indices.
    Indices,
}

impl Group {
    /// Its name on the command line, and its category in a trace.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hip => "hip",
            Self::Hsa => "hsa",
            Self::Signals => "signals",
            Self::Indices => "indices",
        }
    }
}
