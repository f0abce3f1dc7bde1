//! Errors that give the operation, the values and, when it is known, the fix.

mod status;

use std::fmt::{self, Display};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use status::Status;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. People read the [`Error`] itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The HSA runtime's library could not be loaded.
    NoRuntime,
    /// There is no such GPU, or none at all.
    NoGpu,
    /// The driver's device node refused this user.
    Permission,
    /// A file could not be read.
    Io,
    /// The file is not a code object that this GPU and runtime can load.
    CodeObject,
    /// No kernel or variable has that name, or several have.
    NotFound,
    /// The arguments do not match the kernel's.
    Arguments,
    /// The grid, or a segment size, does not fit the kernel, the packet or the device.
    Grid,
    /// Another value that the caller passed is wrong.
    InvalidInput,
    /// The device, the runtime or this library lacks the feature.
    Unsupported,
    /// Memory, queues or signals ran out.
    OutOfResources,
    /// A wait ran out of time. The work may still complete.
    Timeout,
    /// The queue stopped: a trap, a bad packet, an abort, or a failure that it waited on.
    QueueFailed,
    /// A GPU touched memory that it may not. The process cannot use any GPU again.
    MemoryFault,
    /// The process is a forked child of the one that started the runtime.
    Forked,
    /// The HSA runtime refused a call; see [`Error::status`].
    Runtime,
}

/// An error with its cause and, when one is known, its fix. It is one pointer, and cheap to clone.
///
/// If it comes from another error, such as an [`io::Error`](std::io::Error) or a
/// [`code_object::Error`], [`source`](std::error::Error::source) gives that one to downcast. The text
/// quotes it already.
#[derive(Clone)]
pub struct Error(Arc<Detail>);

type Source = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
struct Detail {
    kind: ErrorKind,
    cause: String,
    fix: Option<String>,
    /// It is only ever read, so a panic cannot leave it half changed.
    source: Option<Arc<AssertUnwindSafe<Source>>>,
    status: Option<Status>,
    address: Option<u64>,
    kernels: Vec<String>,
    /// For each queue failure that led to this one, and last for this one: whether the program knows.
    // ORDERING: Relaxed throughout. A program that acts on an error is ordered after getting it.
    known: Vec<Arc<AtomicBool>>,
}

impl Error {
    /// An error for code that builds on this crate and shares its `Result`.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        let cause = cause.to_string();
        Self(Arc::new(Detail {
            kind,
            cause,
            fix: None,
            source: None,
            status: None,
            address: None,
            kernels: vec![],
            known: vec![],
        }))
    }

    /// Adds what to do about the error.
    #[must_use]
    pub fn with_fix(self, fix: impl Display) -> Self {
        self.edit(|detail| detail.fix = Some(fix.to_string()))
    }

    /// Adds the error that led to this one, for [`source`](std::error::Error::source). The text stays.
    #[must_use]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.edit(|detail| detail.source = Some(Arc::new(AssertUnwindSafe(Box::new(source)))))
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What to do about it. The error's text ends with this.
    pub fn fix(&self) -> Option<&str> {
        self.0.fix.as_deref()
    }

    /// The HSA runtime's own code, if the error came from there.
    pub fn status(&self) -> Option<Status> {
        self.0.status
    }

    /// The address of a memory fault.
    pub fn fault_address(&self) -> Option<u64> {
        self.0.address
    }

    /// The kernels that were in flight at a queue failure, a memory fault or a timeout.
    pub fn kernels(&self) -> &[String] {
        &self.0.kernels
    }

    /// An error with the text of `source`.
    #[cold]
    pub(crate) fn from_source(
        kind: ErrorKind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::new(kind, &source).with_source(source)
    }

    /// The failure of the runtime's function `call`.
    #[cold]
    pub(crate) fn from_call(call: &str, status: Status) -> Self {
        let kind = match status.0 {
            hsa_sys::HSA_STATUS_ERROR_OUT_OF_RESOURCES => ErrorKind::OutOfResources,
            _ => ErrorKind::Runtime,
        };
        Self::new(kind, format_args!("{call}: {status}")).with_status(status)
    }

    /// Says what was being done, in front of the cause.
    pub(crate) fn during(self, action: impl Display) -> Self {
        self.edit(|detail| detail.cause = format!("{action}: {}", detail.cause))
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        self.edit(|detail| detail.kind = kind)
    }

    pub(crate) fn with_status(self, status: Status) -> Self {
        self.edit(|detail| detail.status = Some(status))
    }

    pub(crate) fn with_address(self, address: u64) -> Self {
        self.edit(|detail| detail.address = Some(address))
    }

    pub(crate) fn with_kernels(self, kernels: Vec<String>) -> Self {
        self.edit(|detail| detail.kernels = kernels)
    }

    /// Makes it the failure of a queue, of which the program does not know yet.
    pub(crate) fn unannounced(self) -> Self {
        self.edit(|detail| detail.known.push(Arc::default()))
    }

    /// Notes that the program is being given this error, and with it those that led to it.
    #[cold]
    pub(crate) fn announce(self) -> Self {
        self.0.known.iter().for_each(|known| known.store(true, Ordering::Relaxed));
        self
    }

    /// Whether the program has been given this failure of a queue, in any wording.
    pub(crate) fn is_announced(&self) -> bool {
        self.0.known.last().is_some_and(|known| known.load(Ordering::Relaxed))
    }

    fn edit(mut self, change: impl FnOnce(&mut Detail)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 8;
        f.write_str(&self.0.cause)?;
        match self.kernels() {
            [] => {}
            [kernel] => write!(f, " (kernel in flight: {kernel})")?,
            kernels => {
                let (named, others) = kernels.split_at(kernels.len().min(MOST_NAMED));
                write!(f, " (kernels in flight: {}", named.join(", "))?;
                if !others.is_empty() {
                    write!(f, " and {} more", others.len())?;
                }
                f.write_str(")")?;
            }
        }
        self.fix().map_or(Ok(()), |fix| write!(f, "; {fix}"))
    }
}

// `unwrap` and `main` print this form, so it is the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| &*source.0 as _)
    }
}

/// Runs the program's `callback` on a thread of the library, which has others to serve after it.
pub(crate) fn outlast_panic(callback: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(callback)) {
        // Dropping the payload is the program's code too.
        std::mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
    }
}

/// An [`Error`] of the named kind with a formatted cause.
macro_rules! error {
    ($kind:ident, $($cause:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($cause)*))
    };
}
pub(crate) use error;

/// Turns the status that the runtime's function `call` returned into a result.
#[inline]
pub(crate) fn check(call: &str, status: hsa_sys::hsa_status_t) -> Result<()> {
    match status {
        hsa_sys::HSA_STATUS_SUCCESS => Ok(()),
        _ => Err(Error::from_call(call, Status(status))),
    }
}

/// Calls a function of the runtime's table, and names it if it fails.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::error::check(stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(crate) use call;
