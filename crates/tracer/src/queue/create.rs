//! Creates and destroys intercepted queues, in place of the program's plain ones.

use std::ffi::{CStr, c_void};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_dispatch_timeline::format::{self, Definition};
use hsa_sys::*;

use super::mirror::Mirror;
use super::submit::{self, Handler};
use super::{ErrorCallback, HEADROOM, Queue, collector};
use crate::hsa::real;

/// Slots left for barriers that trail finished packets, and for a read index that lags.
const SLACK: u64 = 8;

type Create = unsafe extern "C" fn(
    hsa_agent_t,
    u32,
    hsa_queue_type32_t,
    Option<ErrorCallback>,
    *mut c_void,
    u32,
    u32,
    *mut *mut hsa_queue_t,
) -> hsa_status_t;
type Register = unsafe extern "C" fn(*mut hsa_queue_t, Handler, *mut c_void) -> hsa_status_t;

/// The two functions that only tools get.
#[derive(Clone, Copy)]
pub(crate) struct Interception {
    create: Create,
    register: Register,
    /// Whether a handler may pass packets on in several calls, which ROCr 5.2 does not allow.
    may_write_often: bool,
}

impl Interception {
    /// # Safety
    /// These are `hsa_amd_queue_intercept_create` and `hsa_amd_queue_intercept_register`.
    pub(crate) unsafe fn from_addresses(
        create: usize,
        register: usize,
        may_write_often: bool,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let create = mem::transmute::<usize, Create>(create);
            Self { create, register: mem::transmute::<usize, Register>(register), may_write_often }
        }
    }
}

/// Stands in for `hsa_queue_create`.
///
/// # Safety
/// As for that function.
pub(crate) unsafe extern "C" fn create(
    agent: hsa_agent_t,
    size: u32,
    kind: hsa_queue_type32_t,
    callback: Option<ErrorCallback>,
    data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    out: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    let request = Request { agent, size, kind, callback, data, private_bytes, group_bytes };
    // SAFETY: these are the caller's own arguments, and `out` is writable unless it is null.
    unsafe {
        match (!out.is_null()).then(|| intercepted(request)).flatten() {
            Some(Ok(queue)) => {
                out.write(queue);
                return HSA_STATUS_SUCCESS;
            }
            Some(Err(status)) => return status,
            None => {}
        }
        let status = real::hsa_queue_create(
            agent,
            size,
            kind,
            callback,
            data,
            private_bytes,
            group_bytes,
            out,
        );
        if let (HSA_STATUS_SUCCESS, Some((session, _))) = (status, collector::interception()) {
            session.note("a cooperative queue was created, whose packets are not traced".into());
        }
        status
    }
}

/// The arguments of `hsa_queue_create`.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) agent: hsa_agent_t,
    pub(super) size: u32,
    pub(super) kind: hsa_queue_type32_t,
    pub(super) callback: Option<ErrorCallback>,
    pub(super) data: *mut c_void,
    pub(super) private_bytes: u32,
    pub(super) group_bytes: u32,
}

/// A new intercepted queue, or the runtime's refusal. `None` if such a queue cannot be intercepted.
///
/// # Safety
/// As for `hsa_queue_create`.
pub(super) unsafe fn intercepted(
    request: Request,
) -> Option<Result<*mut hsa_queue_t, hsa_status_t>> {
    /// Relaxed: it only has to give each queue its own number.
    static NEXT_ID: AtomicU32 = AtomicU32::new(0);

    let Request { agent, size, kind, callback, data, private_bytes, group_bytes } = request;
    let (session, interception) = collector::interception()?;
    // SAFETY: both attributes are 32-bit numbers.
    let [least, most] = [HSA_AGENT_INFO_QUEUE_MIN_SIZE, HSA_AGENT_INFO_QUEUE_MAX_SIZE]
        .map(|attribute| unsafe { agent_info(agent, attribute, 0u32) });
    // The runtime shares one cooperative queue among all who ask, and a proxy would delete it.
    // Whatever else is unusual is a mistake, which should get the runtime's own answer.
    let is_ordinary = matches!(kind, HSA_QUEUE_TYPE_MULTI | HSA_QUEUE_TYPE_SINGLE);
    if !is_ordinary || !size.is_power_of_two() || size > most {
        return None;
    }

    let size = size.max(least);
    let enlarged = size.saturating_mul(HEADROOM).min(most);
    let mirror = (enlarged > size).then(|| Mirror::new(size, enlarged)).flatten();
    let real_size = if mirror.is_some() { enlarged } else { size };
    let (consumed, stopped, abandoned, inbox) = Default::default();
    let queue = Arc::new(Queue {
        session,
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        agent,
        on_error: (callback, data.expose_provenance()),
        may_write_often: interception.may_write_often,
        capacity: u64::from(real_size / 2).saturating_sub(SLACK).max(1),
        consumed,
        stopped,
        abandoned,
        inbox,
    });
    let context = Arc::as_ptr(&queue).cast_mut().cast();
    // Without a callback the runtime aborts on an error, and so it should with us.
    let on_error = callback.map(|_| on_error as ErrorCallback);
    let mut raw = std::ptr::null_mut();
    // SAFETY: the collector keeps `context` alive until the queue has been destroyed. No one else
    // knows the queue yet, so its fields are ours to change.
    unsafe {
        let Interception { create, register, .. } = interception;
        let status =
            create(agent, real_size, kind, on_error, context, private_bytes, group_bytes, &mut raw);
        if status != HSA_STATUS_SUCCESS {
            return Some(Err(status));
        }
        let status = register(raw, submit::handle, context);
        if status != HSA_STATUS_SUCCESS {
            real::hsa_queue_destroy(raw);
            return Some(Err(status));
        }
        if let Some(mirror) = &mirror {
            ((*raw).base_address, (*raw).size) = (mirror.start(), size);
        }
        if queue.is_timed() {
            real::hsa_amd_profiling_set_profiler_enabled(raw, 1);
        }
        let (id, address, gpu) = (queue.id, raw.addr() as u64, describe(agent));
        session.define(Definition::Queue(format::Queue { id, address, size, gpu }));
        collector::watch(raw, queue, mirror);
    }
    Some(Ok(raw))
}

/// Stands in for `hsa_queue_destroy`.
///
/// # Safety
/// As for that function.
pub(crate) unsafe extern "C" fn destroy(raw: *mut hsa_queue_t) -> hsa_status_t {
    // First, since another thread's new queue may have this address as soon as it is free.
    let watched = collector::unwatch(raw);
    // SAFETY: the caller's own argument.
    let status = unsafe { real::hsa_queue_destroy(raw) };
    if let Some(watched) = watched {
        // SAFETY: the queue is gone, and with it every packet that refers to our signals.
        unsafe { watched.destroy_signals() };
    }
    status
}

unsafe extern "C" fn on_error(status: hsa_status_t, raw: *mut hsa_queue_t, context: *mut c_void) {
    // SAFETY: the context is the queue, which outlives the runtime's queue.
    let queue = unsafe { &*context.cast::<Queue>() };
    queue.mark_stopped();
    let mut text = c"".as_ptr();
    // SAFETY: the runtime leaves `text` alone or points it to a string that lasts.
    let text = unsafe {
        real::hsa_status_string(status, &mut text);
        CStr::from_ptr(text).to_string_lossy()
    };
    queue.session.note(format!("queue {} failed with status {status:#x}: {text}", queue.id));
    // The program's callback may well abort.
    collector::collect_all();
    if let (Some(callback), data) = queue.on_error {
        // SAFETY: the program gave us this callback and its data for this queue.
        unsafe { callback(status, raw, std::ptr::with_exposed_provenance_mut(data)) };
    }
}

/// The attribute's value, or `value` if the agent does not have it.
///
/// # Safety
/// `T` is the attribute's type.
unsafe fn agent_info<T>(agent: hsa_agent_t, attribute: u32, mut value: T) -> T {
    // SAFETY: the caller's promise.
    unsafe { real::hsa_agent_get_info(agent, attribute, (&raw mut value).cast()) };
    value
}

fn describe(agent: hsa_agent_t) -> String {
    let [target, product] =
        [HSA_AGENT_INFO_NAME, HSA_AMD_AGENT_INFO_PRODUCT_NAME].map(|attribute| {
            // SAFETY: both attributes are 64 characters.
            let name = unsafe { agent_info(agent, attribute, [0u8; 64]) };
            String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(&name))
                .into_owned()
        });
    format!("{target} ({product})")
}
