//! A program with its own copy of the virtual GPU, after the preloaded one has attached.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicU16, Ordering::Release};
use std::time::Duration;
use std::{env, mem, ptr, thread};

use test_support::{isolated_with, runtime_library};
use virtual_gpu::{Config, Error, attach, attach_or_join, attached, why_stopped};

/// Calls a function of `runtime` whose arguments are all words.
fn call(runtime: *mut c_void, name: &CStr, arguments: &[usize]) -> u32 {
    type Function =
        unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> u32;
    let [a, b, c, d, e, f, g, h] = std::array::from_fn(|i| arguments.get(i).copied().unwrap_or(0));
    // SAFETY: the callers pass what the function needs, and it ignores the rest.
    unsafe {
        let function: Function = mem::transmute(libc::dlsym(runtime, name.as_ptr()));
        function(a, b, c, d, e, f, g, h)
    }
}

/// Makes a queue on the GPU, which is the last agent, and gives it a packet of no known type.
fn failing_queue(runtime: *mut c_void) -> u64 {
    extern "C" fn keep(agent: usize, last: &mut usize) -> u32 {
        *last = agent;
        0
    }
    extern "C" fn ignore() {}
    let (mut gpu, mut queue) = (0_usize, ptr::null_mut::<usize>());
    call(runtime, c"hsa_iterate_agents", &[keep as *const () as _, &raw mut gpu as _]);
    let arguments = [gpu, 64, 0, ignore as *const () as _, 0, 0, 0, &raw mut queue as _];
    assert_eq!(call(runtime, c"hsa_queue_create", &arguments), 0);
    call(runtime, c"hsa_queue_add_write_index_relaxed", &[queue as _, 1]);
    // SAFETY: an `hsa_queue_t` has its ring in the second word, and its doorbell in the third.
    unsafe {
        AtomicU16::from_ptr(*queue.add(1) as *mut u16).store(9, Release);
        call(runtime, c"hsa_signal_store_screlease", &[*queue.add(2), 0]);
    }
    queue as u64
}

#[test]
fn it_joins_the_device_that_is_there_and_learns_why_a_queue_stopped() {
    let preload = env::current_exe().unwrap().with_file_name("libvirtual_gpu_preload.so");
    let variables =
        [("LD_PRELOAD", preload.to_str().unwrap()), (Config::VARIABLE, "target=gfx906")];
    isolated_with(&variables, || {
        let path = CString::new(runtime_library().into_os_string().into_vec()).unwrap();
        // SAFETY: the path is a C string.
        let runtime = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        assert_eq!(call(runtime, c"hsa_init", &[]), 0);

        let config = Config::from_env().unwrap();
        // SAFETY: the handle is the runtime's, and a device is attached to it already.
        unsafe {
            assert!(attach(runtime, &config).is_err());
            let other = attach_or_join(runtime, &Config::default());
            assert!(matches!(&other, Err(Error::AlreadyAttached { .. })), "{other:?}");
            attach_or_join(runtime, &config).unwrap();
        }
        assert!(attached().is_none());

        let queue = failing_queue(runtime);
        let reason = (0..60_000).find_map(|_| {
            thread::sleep(Duration::from_millis(1));
            why_stopped(queue)
        });
        assert!(reason.unwrap().contains("no such packet"));
    });
}
