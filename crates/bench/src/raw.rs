//! The types of `include/hsad_bench.h`, which explains them.

use std::ffi::{c_char, c_void};

/// `hsad_bench_work`.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
#[expect(missing_docs, reason = "the header explains each field")]
pub struct Work {
    pub struct_size: usize,
    pub runtime_path: *const c_char,
    pub agent: u64,
    pub kernarg_pool: u64,
    pub packet: [u32; 16],
    pub kernarg_bytes: usize,
    pub code: *const c_void,
    pub code_bytes: usize,
    pub kernel_name: *const c_char,
    pub queue_size: u32,
    pub spin_ns: u64,
}

/// What `hsad_bench_open` makes.
pub type State = *mut c_void;
/// Null, or why a function failed.
pub type Message = *const c_char;
/// `hsad_bench_open`.
pub type Open = unsafe extern "C" fn(*const Work, *mut State) -> Message;
/// `hsad_bench_enqueue` and `hsad_bench_run`.
pub type Launch = unsafe extern "C" fn(State, u32) -> Message;
/// `hsad_bench_finish`.
pub type Finish = unsafe extern "C" fn(State) -> Message;
/// `hsad_bench_follows`.
pub type Follows = unsafe extern "C" fn(*const c_char) -> bool;
/// `hsad_bench_close`.
pub type Close = unsafe extern "C" fn(State);

/// The bodies of the functions that `export!` makes. Each must be called as the header says.
#[doc(hidden)]
pub mod glue {
    use std::cell::RefCell;
    use std::ffi::{CStr, CString, c_char};
    use std::panic::{self, AssertUnwindSafe};
    use std::ptr;

    use super::{Message, State, Work};
    use crate::{Dispatcher, Result};

    #[inline]
    fn report(call: impl FnOnce() -> Result) -> Message {
        thread_local!(static LAST: RefCell<CString> = RefCell::default());
        let text = match panic::catch_unwind(AssertUnwindSafe(call)) {
            Ok(Ok(())) => return ptr::null(),
            Ok(Err(cause)) => cause.to_string(),
            Err(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let text = text.or(payload.downcast_ref::<&str>().copied());
                format!("it panicked: {}", text.unwrap_or_default())
            }
        };
        LAST.set(CString::new(text.replace('\0', " ")).unwrap_or_default());
        LAST.with_borrow(|last| last.as_ptr())
    }

    pub unsafe fn open<D: Dispatcher>(work: *const Work, state: *mut State) -> Message {
        report(|| {
            // SAFETY: the work is as the header describes it, and the state is there to be set.
            unsafe {
                let dispatcher = D::open(&crate::Work::from_raw(&*work))?;
                *state = Box::into_raw(Box::new(dispatcher)).cast();
            }
            Ok(())
        })
    }

    pub unsafe fn enqueue<D: Dispatcher>(state: State, count: u32) -> Message {
        // SAFETY: the state is the box that `open` made, and calls do not overlap.
        report(|| unsafe { &mut *state.cast::<D>() }.enqueue(count))
    }

    pub unsafe fn finish<D: Dispatcher>(state: State) -> Message {
        // SAFETY: the state is the box that `open` made, and calls do not overlap.
        report(|| unsafe { &mut *state.cast::<D>() }.finish())
    }

    pub unsafe fn run<D: Dispatcher>(state: State, count: u32) -> Message {
        // SAFETY: the state is the box that `open` made, and calls do not overlap.
        report(|| unsafe { &mut *state.cast::<D>() }.run(count))
    }

    pub unsafe fn follows<D: Dispatcher>(factor: *const c_char) -> bool {
        // SAFETY: the factor is a C string.
        unsafe { CStr::from_ptr(factor) }.to_str().is_ok_and(D::follows)
    }

    pub unsafe fn close<D: Dispatcher>(state: State) {
        // SAFETY: the state is the box that `open` made, and is not used again.
        drop(unsafe { Box::from_raw(state.cast::<D>()) });
    }
}
