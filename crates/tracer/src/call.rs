//! Records one call of a wrapped function.

use std::ffi::{CStr, c_char};
use std::{mem, ptr};

use crate::catalog::Plan;
use crate::queue;
use crate::record::{Session, Thread};

/// A text argument is cut to this length.
const TEXT_WORDS: usize = 128;

/// The [`Signature`](crate::catalog::Signature) of a declaration.
macro_rules! signature {
    ($name:ident($($argument:ident: $type:ty),*) $($result:ty)?) => {
        $crate::catalog::Signature {
            name: stringify!($name),
            parameters: &[$((stringify!($argument), stringify!($type))),*],
            result: concat!($(stringify!($result))?),
        }
    };
}

/// Evaluates `$forward`, and records it as a call of the function `$id` with these arguments.
/// It has the requirements of [`record`].
macro_rules! recorded {
    ($id:expr, ($($argument:ident: $type:ty),*), $forward:expr) => {{
        let words = [0; 0 $(+ size_of::<$type>().div_ceil(8))*];
        #[allow(unused_mut)]
        let mut arguments = $crate::call::Arguments { words, filled: 0 };
        $(arguments.push($argument);)*
        $crate::call::record($id, &arguments.words, || $forward)
    }};
}

/// Arguments, each padded with zeros to whole words.
pub(crate) struct Arguments<const N: usize> {
    pub(crate) words: [u64; N],
    pub(crate) filled: usize,
}

impl<const N: usize> Arguments<N> {
    /// # Safety
    /// `T` has no padding, as holds for a number, pointer, handle or `Dim3`.
    #[inline(always)]
    pub(crate) unsafe fn push<T: Copy>(&mut self, value: T) {
        let room = &mut self.words[self.filled..][..size_of::<T>().div_ceil(8)];
        // SAFETY: `room` is at least as large as `T`, and all of its bytes are initialised.
        unsafe { room.as_mut_ptr().cast::<T>().write_unaligned(value) };
        self.filled += room.len();
    }
}

/// # Safety
/// As for [`Arguments::push`].
#[inline(always)]
unsafe fn word_of<T: Copy>(value: T) -> u64 {
    let mut result = Arguments { words: [0], filled: 0 };
    // SAFETY: the caller's promise.
    unsafe { result.push(value) };
    result.words[0]
}

/// Ends the call's record if an exception from the program's callback unwinds through it.
struct EndOnUnwind(&'static Thread);

impl Drop for EndOnUnwind {
    fn drop(&mut self) {
        self.0.exit(&[]);
    }
}

/// Runs `forward` between the two records of its call.
///
/// # Safety
/// `arguments` are those of a call of the function `id`, and meet that function's requirements.
/// `R` is its result's type.
#[inline(always)]
pub(crate) unsafe fn record<R: Copy>(id: u16, arguments: &[u64], forward: impl FnOnce() -> R) -> R {
    let Some(plan) = Session::get().and_then(|session| session.plan(id)) else { return forward() };
    let thread = Thread::current();
    if let (true, &[subject]) = (plan.is_load, arguments) {
        // SAFETY: no function's result has padding.
        return record_load(thread, id, subject, forward, |result| unsafe { word_of(result) });
    }
    match plan.text {
        None => thread.enter(id, arguments),
        // SAFETY: the plan names a parameter that is a string.
        Some(word) => unsafe { enter_with_text(thread, id, arguments, word) },
    }
    let guard = EndOnUnwind(thread);
    let result = forward();
    mem::forget(guard);
    if size_of::<R>() == 0 {
        thread.exit(&[]);
    } else {
        // SAFETY: the caller's promise.
        unsafe { exit(thread, plan, arguments, word_of(result)) };
    }
    result
}

/// A program that polls would fill any disk, so a load that repeats the last one is only counted.
#[inline(always)]
fn record_load<R: Copy>(
    thread: &Thread,
    id: u16,
    subject: u64,
    load: impl FnOnce() -> R,
    word_of: impl Fn(R) -> u64,
) -> R {
    let Some(previous) = thread.last_load(id, subject) else {
        thread.enter(id, &[subject]);
        let result = load();
        thread.exit_load(id, subject, word_of(result));
        return result;
    };
    let result = load();
    if word_of(result) == previous {
        thread.repeat();
    } else {
        thread.enter(id, &[subject]);
        thread.exit_load(id, subject, word_of(result));
    }
    result
}

/// # Safety
/// `arguments[word]` is null or points to a C string.
#[cold]
unsafe fn enter_with_text(thread: &Thread, id: u16, arguments: &[u64], word: u8) {
    let mut words = arguments.to_vec();
    let text: *const c_char = ptr::with_exposed_provenance(arguments[usize::from(word)] as usize);
    if !text.is_null() {
        // SAFETY: the caller's promise.
        for piece in unsafe { CStr::from_ptr(text) }.to_bytes().chunks(8).take(TEXT_WORDS) {
            let mut bytes = [0; 8];
            bytes[..piece.len()].copy_from_slice(piece);
            words.push(u64::from_le_bytes(bytes));
        }
    }
    thread.enter(id, &words);
}

/// # Safety
/// If `result` is success, the plan's output argument is null or points to a word.
#[inline(always)]
unsafe fn exit(thread: &Thread, plan: Plan, arguments: &[u64], result: u64) {
    match plan.output.and_then(|word| arguments.get(usize::from(word))) {
        Some(&address) if result == 0 && address != 0 => {
            let output: *const u64 = ptr::with_exposed_provenance(address as usize);
            // SAFETY: the caller's promise.
            thread.exit(&[result, unsafe { output.read_unaligned() }]);
        }
        _ => thread.exit(&[result]),
    }
    // What the program has waited for is then on record, even if it crashes at once.
    if plan.is_wait && thread.is_outside_calls() {
        queue::collect_all();
    }
}
