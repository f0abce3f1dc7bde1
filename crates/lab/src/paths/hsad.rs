//! The path `hsad`: our C library, loaded beside this program's own copy of the Rust one.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::thread;

use anyhow::{Context, Result, anyhow};
use hsa_dispatch::{Gpu, Runtime};
use libloading::os::unix::Library;

use super::workload::ITEMS;
use super::{Launcher, Unavailable, Workload};
use crate::Settings;

type Handle = *mut c_void;

/// The start of `hsad_grid`. The rest is zeros.
#[repr(C)]
struct Grid {
    struct_size: usize,
    dimensions: usize,
    groups: [usize; 3],
    items: [usize; 3],
    group_size: [usize; 3],
    rest: [usize; 5],
}

/// Calls the function `$name` of `$library`, whose parameters have the types of these arguments.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = stringify!($name).as_bytes();
        let function = $library.get::<unsafe extern "C" fn($($type),*) -> i32>(name)?;
        check(&$library, function($($argument),*))
    }};
}

#[inline]
fn check(library: &Library, status: i32) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: this is the function's signature, and it never returns null.
    unsafe {
        let last_error =
            library.get::<unsafe extern "C" fn() -> *const c_char>(b"hsad_last_error")?;
        Err(anyhow!("{}", CStr::from_ptr(last_error()).to_string_lossy()))
    }
}

struct Hsad {
    library: Library,
    runtime: Runtime,
    launch: unsafe extern "C" fn(Handle, Handle, *const Grid, *const Handle, usize, Handle) -> i32,
    stream: Handle,
    queue: Handle,
    module: Handle,
    kernel: Handle,
    /// The total and the input of `tally`.
    buffers: [Handle; 2],
}

// SAFETY: the library's objects may move between threads.
unsafe impl Send for Hsad {}

pub(super) fn launcher(
    gpu: Gpu,
    settings: &Settings,
    workload: &Workload,
) -> Result<Box<dyn Launcher>> {
    let absent = "libhsad.so is not beside the program, or in HSA_DISPATCH_LIB_DIR";
    let file = settings.c_library.as_ref().ok_or_else(|| Unavailable(absent.into()))?;
    let runtime = gpu.runtime();
    // On the virtual GPU it joins the device that is attached, whose options it has to repeat.
    let device = match virtual_gpu::attached() {
        Some(device) => {
            let targets = device.config().targets().iter().map(|target| target.name());
            format!("virtual:{}", Vec::from_iter(targets).join("+"))
        }
        None => "hardware".into(),
    };
    let device = CString::new(device)?;
    let path = CString::new(runtime.path().as_os_str().as_bytes())?;
    let (name, code) = (CString::new(&*workload.name)?, &workload.code);
    let [mut its_gpu, mut stream, mut queue, mut module, mut kernel] = [null_mut(); 5];
    let mut buffers = [null_mut(); 2];
    // SAFETY: the library is ours, and the calls are as `hsad.h` declares them.
    unsafe {
        let library = Library::open(Some(file), libc::RTLD_NOW | libc::RTLD_NODELETE)?;
        call!(library, hsad_init(device.as_ptr() => *const c_char, path.as_ptr() => *const c_char))
            .map_err(|cause| Unavailable(format!("{} does not start: {cause}", file.display())))?;
        call!(library, hsad_gpu_get(gpu.index() => usize, &mut its_gpu => &mut Handle))?;
        call!(library, hsad_module_load_bytes(
            its_gpu => Handle, code.as_ptr() => *const u8, code.len() => usize, &mut module => &mut Handle
        ))?;
        call!(library, hsad_module_kernel(
            module => Handle, name.as_ptr() => *const c_char, &mut kernel => &mut Handle
        ))?;
        call!(library, hsad_stream_create(
            its_gpu => Handle, null() => *const c_void, &mut stream => &mut Handle
        ))?;
        call!(library, hsad_stream_hsa_queue(stream => Handle, &mut queue => &mut Handle))?;
        for buffer in &mut buffers {
            call!(library, hsad_alloc(its_gpu => Handle, 8 => usize, buffer => &mut Handle))?;
            call!(library, hsad_upload(stream => Handle, *buffer => Handle, &0 => &u64, 8 => usize))?;
        }
        let launch = *library.get(b"hsad_launch").context("hsad_launch")?;
        Ok(Box::new(Hsad { library, runtime, launch, stream, queue, module, kernel, buffers }))
    }
}

impl Launcher for Hsad {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let grid = Grid {
            struct_size: size_of::<Grid>(),
            dimensions: 1,
            groups: [1, 0, 0],
            items: [0; 3],
            group_size: [ITEMS as usize, 0, 0],
            rest: [0; 5],
        };
        let (mut one, [total, input]) = (1u32, &mut self.buffers);
        let args: [Handle; 3] =
            [(&raw mut *total).cast(), (&raw mut *input).cast(), (&raw mut one).cast()];
        let (launch, stream, kernel) = (self.launch, self.stream, self.kernel);
        // SAFETY: the handles are live, and these are the arguments of `tally`.
        let once =
            |_| unsafe { launch(stream, kernel, &grid, args.as_ptr(), args.len(), null_mut()) };
        check(&self.library, (0..count).map(once).find(|&status| status != 0).unwrap_or(0))
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.library, hsad_stream_synchronize(self.stream => Handle)) }
    }

    /// As for our other paths, it waits behind the stream's back, which so reclaims nothing.
    fn settle(&mut self) -> Result<()> {
        let (api, queue, start) =
            (self.runtime.api(), self.queue.cast(), std::time::Instant::now());
        // SAFETY: the queue lives as long as the stream.
        while unsafe {
            (api.hsa_queue_load_read_index_scacquire)(queue)
                < (api.hsa_queue_load_write_index_scacquire)(queue)
        } {
            // Only the stream can tell whether its queue has failed.
            if start.elapsed().as_secs() >= 5 {
                return self.finish();
            }
            thread::yield_now();
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        let (mut total, from) = (0u64, self.buffers[0]);
        // SAFETY: both sides of the copy have eight bytes.
        unsafe {
            call!(self.library, hsad_download(
                self.stream => Handle, &mut total => &mut u64, from => Handle, 8 => usize
            ))
        }?;
        Ok(vec![total.to_le_bytes().into()])
    }
}

impl Drop for Hsad {
    fn drop(&mut self) {
        let [total, input] = self.buffers;
        for (name, object) in [
            ("hsad_stream_destroy", self.stream),
            ("hsad_kernel_destroy", self.kernel),
            ("hsad_module_destroy", self.module),
            ("hsad_free", total),
            ("hsad_free", input),
        ] {
            // SAFETY: each function takes that object, which is not used again.
            unsafe {
                let destroy =
                    self.library.get::<unsafe extern "C" fn(Handle) -> i32>(name.as_bytes());
                destroy.into_iter().for_each(|destroy| _ = destroy(object));
            }
        }
    }
}
