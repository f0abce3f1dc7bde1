//! The few functions of HIP that order its streams, from the copy that the program has loaded.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::Library;

use crate::error::{Error, Result, error};

/// A `hipStream_t`, or an address that HIP knows.
type Pointer = *mut c_void;

#[derive(Debug)]
pub(crate) struct Hip {
    error_name: unsafe extern "C" fn(c_int) -> *const c_char,
    allocate: unsafe extern "C" fn(*mut Pointer, usize, c_uint) -> c_int,
    is_capturing: unsafe extern "C" fn(Pointer, *mut c_int) -> c_int,
    wait_value: unsafe extern "C" fn(Pointer, Pointer, u64, c_uint, u64) -> c_int,
    write_value: unsafe extern "C" fn(Pointer, Pointer, u64, c_uint) -> c_int,
}

impl Hip {
    /// It never loads HIP: whoever has one of its streams has done that.
    pub(crate) fn find() -> Result<&'static Self> {
        static FOUND: OnceLock<Hip> = OnceLock::new();
        if let Some(hip) = FOUND.get() {
            return Ok(hip);
        }
        let hip = match &loaded_copies()[..] {
            [path] => Self::resolve(path).map_err(|cause| {
                error!(Unsupported, "cannot use {}: {cause}", path.display())
                    .with_fix("use HIP 5.2 or later")
                    .with_source(cause)
            }),
            [] => Err(error!(Unsupported, "this process has not loaded HIP (libamdhip64)")
                .with_fix("pass a stream that HIP has created in this process")),
            several => Err(error!(Unsupported, "this process has several HIPs: {several:?}")
                .with_fix("load only one")),
        }?;
        Ok(FOUND.get_or_init(|| hip))
    }

    fn resolve(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: nothing is loaded, the library is pinned, and these are its signatures from HIP 5 on.
        unsafe {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            let library = Library::open(Some(path), flags)?;
            Ok(Self {
                error_name: *library.get(b"hipGetErrorName")?,
                allocate: *library.get(b"hipExtMallocWithFlags")?,
                is_capturing: *library.get(b"hipStreamIsCapturing")?,
                wait_value: *library.get(b"hipStreamWaitValue64")?,
                write_value: *library.get(b"hipStreamWriteValue64")?,
            })
        }
    }

    /// Eight bytes that HIP's streams can wait on and write. It is the value of an HSA signal.
    pub(crate) fn allocate_signal_memory(&self) -> Result<Pointer> {
        const SIGNAL_MEMORY: c_uint = 2;
        let mut word = std::ptr::null_mut();
        // SAFETY: HIP writes one pointer.
        let status = unsafe { (self.allocate)(&mut word, size_of::<u64>(), SIGNAL_MEMORY) };
        self.check("hipExtMallocWithFlags", status).map(|()| word)
    }

    /// Fails if `stream` records a graph: HIP would run a wait or a write at once all the same.
    ///
    /// # Safety
    /// `stream` is one of HIP's.
    pub(crate) unsafe fn check_not_capturing(&self, stream: Pointer) -> Result<()> {
        let mut capture = 0;
        // SAFETY: the caller vouches for the stream, and HIP writes one `int`.
        self.check("hipStreamIsCapturing", unsafe { (self.is_capturing)(stream, &mut capture) })?;
        if capture != 0 {
            return Err(error!(Unsupported, "the HIP stream is capturing a graph")
                .with_fix("order the streams before or after the capture"));
        }
        Ok(())
    }

    /// Has `stream` wait until `word` is 0.
    ///
    /// # Safety
    /// `stream` is one of HIP's, and `word` is signal memory.
    pub(crate) unsafe fn wait_for_zero(&self, stream: Pointer, word: Pointer) -> Result<()> {
        const EQUAL: c_uint = 1;
        // SAFETY: the caller vouches for both.
        let status = unsafe { (self.wait_value)(stream, word, 0, EQUAL, u64::MAX) };
        self.check("hipStreamWaitValue64", status)
    }

    /// Has `stream` release its work so far at system scope, and then store `value`.
    ///
    /// # Safety
    /// As for [`Hip::wait_for_zero`].
    pub(crate) unsafe fn write(&self, stream: Pointer, word: Pointer, value: i64) -> Result<()> {
        // SAFETY: the caller vouches for both.
        let status = unsafe { (self.write_value)(stream, word, value as u64, 0) };
        self.check("hipStreamWriteValue64", status)
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.failure(call, status)) }
    }

    #[cold]
    fn failure(&self, call: &str, status: c_int) -> Error {
        const OUT_OF_MEMORY: c_int = 2;
        // SAFETY: HIP returns a static string for any status.
        let name = unsafe { CStr::from_ptr((self.error_name)(status)) }.to_string_lossy();
        match status {
            OUT_OF_MEMORY => error!(OutOfResources, "{call}: {name}"),
            _ => error!(Runtime, "{call}: {name}"),
        }
    }
}

/// By file, as Python loads HIP privately and its wheels rename it.
fn loaded_copies() -> Vec<PathBuf> {
    unsafe extern "C" fn each(object: *mut libc::dl_phdr_info, _: usize, found: Pointer) -> c_int {
        // SAFETY: the loader gives each object a name, and `found` is the list below.
        let (name, found) =
            unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *found.cast::<Vec<PathBuf>>()) };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        if path.file_name().is_some_and(|file| file.as_bytes().starts_with(b"libamdhip64")) {
            found.push(path.into());
        }
        0
    }
    let mut found = Vec::<PathBuf>::new();
    // SAFETY: the callback takes that list.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut found).cast()) };
    found
}
