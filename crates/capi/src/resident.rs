//! Resident kernels.

use std::ffi::{c_char, c_void};
use std::mem;
use std::time::Duration;

use hsa_dispatch::{
    ArgPointers, Function, KernargPlace, Resident, ResidentOptions, Result, Wait, bytemuck,
};

use crate::boundary::{Versioned, array, array_mut, invalid, required, text};
use crate::handle::{create, destroy, exclusive, shared};
use crate::{
    EventState, guard, hsad_event, hsad_module, hsad_resident, hsad_status, hsad_stream_options,
};

/// A resident kernel's flag: keep requests in the GPU's memory, which needs a large BAR.
pub const HSAD_RESIDENT_DEVICE_REQUESTS: u64 = 1;

/// What a `hsad_resident` holds.
#[derive(Debug)]
pub struct ResidentState {
    resident: Resident,
    functions: Vec<Function>,
    wait: Wait,
}

/// How to create a resident kernel. A field that is 0 takes its default.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_resident_options {
    /// The struct's sizeof.
    pub struct_size: usize,
    /// Any of the `HSAD_RESIDENT_` flags.
    pub flags: u64,
    /// Its groups, by default 1.
    pub groups: u32,
    /// The work-items in each group: whole waves, by default one.
    pub group_size: u32,
    /// Dynamic LDS for each group, beyond what the kernel declares.
    pub lds_bytes: u32,
    /// Further scratch memory for each work-item, if a function recurses. The default is 1 KiB.
    pub stack_bytes: u32,
    /// How many calls can be posted without waiting, and keep their results: by default 1000.
    pub capacity: usize,
    /// How long the kernel polls for a call before it ends, by default 10 ms.
    pub idle_ns: u64,
    /// -1 for low, 0 for normal and 1 for high.
    pub priority: i32,
    /// One of the `HSAD_WAIT_` values, for its calls and its events.
    pub wait: u32,
    /// The limit of each such wait, also for room. By default there is none.
    pub timeout_ns: u64,
    /// The compute units that it runs on, by default all.
    pub compute_units: *const u32,
    /// The length of that array.
    pub compute_unit_count: usize,
}

// SAFETY: it begins with its size, and holds only integers and a pointer, with no gaps.
unsafe impl Versioned for hsad_resident_options {
    const FIRST_SIZE: usize = 80;
}

/// A call that has been posted. It may be copied, and needs no release.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct hsad_ticket {
    /// Only the library gives it meaning.
    pub opaque: [u64; 2],
}

/// # Safety
/// `name` is null or a string, and `given` is null or has its size and valid pointers.
unsafe fn read_options(
    module: Option<&hsad_module>,
    name: *const c_char,
    given: *const hsad_resident_options,
) -> Result<(ResidentOptions, Wait)> {
    // SAFETY: the caller vouches for the string.
    let mut options = shared(module)?.module.resident(unsafe { text(name, "name") }?)?;
    if given.is_null() {
        return Ok((options, Wait::default()));
    }
    // SAFETY: the caller vouches for the struct, and zeros are a stream's default options.
    let (given, plain) = unsafe { (Versioned::read(given, "options")?, mem::zeroed()) };
    let hsad_resident_options {
        priority, wait, timeout_ns, compute_units, compute_unit_count, ..
    } = given;
    let of_stream = hsad_stream_options {
        priority,
        wait,
        timeout_ns,
        compute_units,
        compute_unit_count,
        ..plain
    };
    // SAFETY: the caller vouches for the array.
    let (wait, queue) = (of_stream.wait()?, unsafe { of_stream.queue_options() }?);
    options = options.wait(wait).queue(queue).groups(given.groups.max(1)).lds(given.lds_bytes);
    if given.group_size != 0 {
        options = options.group_size(given.group_size);
    }
    if given.stack_bytes != 0 {
        options = options.stack(given.stack_bytes);
    }
    if given.capacity != 0 {
        options = options.capacity(given.capacity);
    }
    if given.idle_ns != 0 {
        options = options.idle(Duration::from_nanos(given.idle_ns));
    }
    match given.flags {
        0 => Ok((options, wait)),
        HSAD_RESIDENT_DEVICE_REQUESTS => Ok((options.request_place(KernargPlace::Device), wait)),
        flags => Err(invalid(format_args!("the flags {flags:#x} are unknown"))),
    }
}

#[inline]
fn function_at(functions: &[Function], index: usize) -> Result<&Function> {
    let missing =
        || invalid(format_args!("there is no function {index} among {}", functions.len()));
    functions.get(index).ok_or_else(missing)
}

/// Sets up the kernel that HSAD_RESIDENT of hsad_resident.h has made under `name`, on a queue of its
/// own. It starts with the first call, and ends by itself when idle. `options` may be NULL.
///
/// Any thread. Release it with hsad_resident_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_create(
    module: Option<&hsad_module>,
    name: *const c_char,
    options: *const hsad_resident_options,
    resident: Option<&mut *mut hsad_resident>,
) -> hsad_status {
    guard(|| {
        create(resident, || {
            // SAFETY: the caller passes a string, and a struct of the size that it states.
            let (options, wait) = unsafe { read_options(module, name, options) }?;
            let resident = options.start()?;
            Ok(ResidentState { functions: resident.functions().into(), resident, wait })
        })
    })
}

/// The most groups that hsad_resident_create accepts now with these options, which may be NULL.
///
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_max_groups(
    module: Option<&hsad_module>,
    name: *const c_char,
    options: *const hsad_resident_options,
    groups: Option<&mut u32>,
) -> hsad_status {
    guard(|| {
        let groups = required(groups, "groups")?;
        // SAFETY: the caller passes a string, and a struct of the size that it states.
        unsafe { read_options(module, name, options) }?.0.max_groups().map(|most| *groups = most)
    })
}

/// The position of a function in the list of HSAD_RESIDENT, by which calls name it. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_function(
    resident: Option<&hsad_resident>,
    name: *const c_char,
    function: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let (state, index) = (shared(resident)?, required(function, "function")?);
        // SAFETY: the caller passes a string.
        let found = state.resident.function(unsafe { text(name, "name") }?)?;
        *index = state.functions.iter().take_while(|other| other.name() != found.name()).count();
        Ok(())
    })
}

/// Calls a function after those that were posted, and waits for it.
///
/// `args` has the address of each argument's value. `result_bytes` is the size of what the function
/// returns, or 0. A call with a pointer or a struct fences at system scope on both sides, so the host
/// may use its memory before and after. One thread per kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_call(
    resident: Option<&mut hsad_resident>,
    function: usize,
    args: *const *mut c_void,
    arg_count: usize,
    result: *mut c_void,
    result_bytes: usize,
) -> hsad_status {
    // SAFETY: the caller vouches for the function, its arguments and the room for the result.
    guard(|| unsafe {
        let ResidentState { resident, functions, .. } = exclusive(resident)?;
        let args = ArgPointers::new(array(args.cast(), arg_count, "args")?);
        let result = array_mut(result.cast(), result_bytes, "result")?;
        resident.call_into(function_at(functions, function)?, args, result)
    })
}

/// Like hsad_resident_call, but it waits only for room. The values are copied. `ticket` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_post(
    resident: Option<&mut hsad_resident>,
    function: usize,
    args: *const *mut c_void,
    arg_count: usize,
    ticket: Option<&mut hsad_ticket>,
) -> hsad_status {
    // SAFETY: the caller vouches for the function and its arguments.
    guard(|| unsafe {
        let ResidentState { resident, functions, .. } = exclusive(resident)?;
        let args = ArgPointers::new(array(args.cast(), arg_count, "args")?);
        let posted = resident.post(function_at(functions, function)?, args)?;
        ticket.into_iter().for_each(|ticket| ticket.opaque = bytemuck::cast(posted));
        Ok(())
    })
}

/// # Safety
/// `result` is null or has `bytes`.
unsafe fn wait_within(
    resident: Option<&mut hsad_resident>,
    ticket: Option<&hsad_ticket>,
    (result, bytes): (*mut c_void, usize),
    timeout: Option<Duration>,
) -> Result<()> {
    let (state, ticket) = (exclusive(resident)?, required(ticket, "ticket")?);
    let wait = timeout.map_or(state.wait, |timeout| state.wait.timeout(timeout));
    // SAFETY: the caller vouches for the room.
    let result = unsafe { array_mut(result.cast(), bytes, "result") }?;
    state.resident.wait_into(bytemuck::cast(ticket.opaque), wait, result)
}

/// Waits for a call. Its result is kept until `capacity` later calls are posted. One thread per kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_wait(
    resident: Option<&mut hsad_resident>,
    ticket: Option<&hsad_ticket>,
    result: *mut c_void,
    result_bytes: usize,
) -> hsad_status {
    // SAFETY: the caller has that much room.
    guard(|| unsafe { wait_within(resident, ticket, (result, result_bytes), None) })
}

/// Like hsad_resident_wait, for at most this long. One thread per kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_wait_for(
    resident: Option<&mut hsad_resident>,
    ticket: Option<&hsad_ticket>,
    result: *mut c_void,
    result_bytes: usize,
    timeout_ns: u64,
) -> hsad_status {
    let timeout = Some(Duration::from_nanos(timeout_ns));
    // SAFETY: the caller has that much room.
    guard(|| unsafe { wait_within(resident, ticket, (result, result_bytes), timeout) })
}

/// Whether a call is done. It never waits, and fails if the call never will be. One thread per kernel.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_resident_query(
    resident: Option<&mut hsad_resident>,
    ticket: Option<&hsad_ticket>,
    done: Option<&mut bool>,
) -> hsad_status {
    guard(|| {
        let (ticket, done) = (required(ticket, "ticket")?, required(done, "done")?);
        exclusive(resident)?.resident.query(bytemuck::cast(ticket.opaque)).map(|is| *done = is)
    })
}

/// A new event for all its calls so far, which has no timing.
///
/// One thread per kernel. Release the event with hsad_event_destroy.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_resident_record(
    resident: Option<&mut hsad_resident>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    guard(|| {
        create(event, || {
            let ResidentState { resident, wait, .. } = exclusive(resident)?;
            Ok(EventState::new(resident.record()?, *wait))
        })
    })
}

/// Makes its later calls wait for an event of any GPU. The host does not wait. One thread per kernel.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_resident_wait_event(
    resident: Option<&mut hsad_resident>,
    event: Option<&hsad_event>,
) -> hsad_status {
    guard(|| exclusive(resident)?.resident.wait_for_event(&shared(event)?.event))
}

/// Waits until its calls are done and the host can read what they wrote. One thread per kernel.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_resident_synchronize(resident: Option<&mut hsad_resident>) -> hsad_status {
    guard(|| exclusive(resident)?.resident.synchronize())
}

/// Waits for its calls and for the kernel to end. The next call starts it again. One thread per kernel.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_resident_stop(resident: Option<&mut hsad_resident>) -> hsad_status {
    guard(|| exclusive(resident)?.resident.stop())
}

/// Takes the kernel off the GPU, with any call that is running. It then only fails, and so does
/// whatever waits for it. One thread per kernel; it must still be destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_resident_abort(resident: Option<&mut hsad_resident>) -> hsad_status {
    guard(|| exclusive(resident).map(|state| state.resident.abort()))
}

/// Waits for the calls of a kernel that no other thread is using, stops it and destroys it.
///
/// If that wait times out, or the last wait for a call did, the call is aborted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_resident_destroy(resident: *mut hsad_resident) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(resident) })
}
