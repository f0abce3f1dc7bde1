//! Just enough of a client for the HSA runtime: agents, memory, signals and one code object.

use std::ffi::{CStr, CString, c_void};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, ptr, thread};

use hsa_sys::*;
use test_support::{Compile, Finished};
use virtual_gpu::{Config, Device, FindingKind, Target};

/// Calls a function of the runtime and returns its result.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::hsa::api().$function;
        #[allow(unused_unsafe)]
        // SAFETY: the tests pass live handles, and pointers of the documented types.
        let result = unsafe { function($($argument),*) };
        result
    }};
}

/// Calls a function of the runtime that must succeed.
macro_rules! ok {
    ($function:ident($($argument:expr),* $(,)?)) => {
        assert_eq!($crate::hsa::call!($function($($argument),*)), 0, stringify!($function))
    };
}

/// Calls a function of the runtime whose last parameter receives a value, and returns that.
macro_rules! get {
    ($function:ident($($argument:expr),*) -> $type:ty) => {{
        // SAFETY: all that the tests ask for is plain data, valid as zeros.
        let mut value: $type = unsafe { std::mem::zeroed() };
        $crate::hsa::ok!($function($($argument,)* (&raw mut value).cast()));
        value
    }};
}

pub(crate) use {call, get, ok};

static LIBRARY: OnceLock<Library> = OnceLock::new();

pub(crate) fn library() -> &'static Library {
    LIBRARY.get_or_init(|| {
        let named = env::var_os("HSA_DISPATCH_RUNTIME").map(std::path::PathBuf::from);
        Library::open(named.as_deref()).unwrap()
    })
}

pub(crate) fn api() -> &'static Api {
    library().api()
}

/// Runs the calling test in a process of its own, on a device with `options`.
#[track_caller]
pub(crate) fn on(options: &str, test: impl FnOnce(&Hsa)) -> Option<Finished> {
    test_support::isolated_with(&[], || test(&Hsa::start(options)))
}

/// Like [`on`], if the runtime knows the GPUs of `options`. If not, it must find none.
#[track_caller]
pub(crate) fn where_known(options: &str, test: impl FnOnce(&Hsa)) {
    test_support::isolated(|| {
        let config: Config = options.parse().unwrap();
        let first_to_know = |target: &Target| match target {
            Target::Gfx950 => 7,
            Target::Gfx942 | Target::Gfx1100 | Target::Gfx1151 | Target::Gfx1201 => 6,
            _ => 5,
        };
        let is_legacy = options.contains("legacy-doorbell") || options.contains("gfx803");
        if is_legacy && rocm() >= 7 {
            // SAFETY: the handle is the runtime's, and this process has one test.
            unsafe { virtual_gpu::attach(library().handle(), &config) }.unwrap();
            assert_ne!(call!(hsa_init()), 0, "ROCr 7 has dropped the legacy doorbell");
        } else if config.targets().iter().all(|target| first_to_know(target) <= rocm()) {
            test(&Hsa::start(options));
        } else {
            assert_eq!(Hsa::start(options).gpus.len(), 0);
        }
    });
}

/// A function of the runtime that the bindings may lack, or null.
pub(crate) fn function(name: &CStr) -> *mut c_void {
    // SAFETY: the handle is live, and the name is a C string.
    unsafe { libc::dlsym(library().handle(), name.as_ptr()) }
}

/// The runtime's major version of ROCm, as far as the functions that it has can tell.
pub(crate) fn rocm() -> u32 {
    let came_with = [c"hsa_amd_vmem_map", c"hsa_amd_portable_export_dmabuf_v2"];
    5 + came_with.into_iter().filter(|name| !function(name).is_null()).count() as u32
}

/// Waits for something that the device or the runtime does in its own time.
#[track_caller]
pub(crate) fn eventually(mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !happened() {
        assert!(Instant::now() < deadline, "it did not happen within a minute");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Gives the device ample time to do what it must not do.
pub(crate) fn settle() {
    thread::sleep(Duration::from_millis(50));
}

pub(crate) fn kernels(target: &str) -> Vec<u8> {
    compile(include_str!("kernels.cl"), target, "")
}

pub(crate) fn compile(source: &str, target: &str, flags: &str) -> Vec<u8> {
    let compile = Compile::opencl(source, target).flags(flags);
    fs::read(compile.flags("-mcode-object-version=4").build()).unwrap()
}

pub(crate) struct Hsa {
    pub(crate) device: &'static Device,
    pub(crate) cpus: Vec<hsa_agent_t>,
    pub(crate) gpus: Vec<hsa_agent_t>,
    /// The test kernels, loaded on each GPU.
    pub(crate) executables: Vec<hsa_executable_t>,
}

unsafe extern "C" fn collect<T>(item: T, list: *mut c_void) -> hsa_status_t {
    // SAFETY: every caller passes a vector of the items' type.
    unsafe { (*list.cast::<Vec<T>>()).push(item) };
    0
}

impl Hsa {
    pub(crate) fn start(options: &str) -> Self {
        let config: Config = options.parse().unwrap();
        // SAFETY: the handle is the runtime's, and this process has one test.
        let device = unsafe { virtual_gpu::attach(library().handle(), &config) }.unwrap();
        ok!(hsa_init());
        let mut agents = Vec::<hsa_agent_t>::new();
        ok!(hsa_iterate_agents(Some(collect), (&raw mut agents).cast()));
        let (gpus, cpus) = agents.into_iter().partition(|&agent| {
            get!(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE) -> u32) == HSA_DEVICE_TYPE_GPU
        });
        let mut hsa = Self { device, cpus, gpus, executables: Vec::new() };
        hsa.executables = (0..hsa.gpus.len()).map(|gpu| hsa.load(gpu)).collect();
        hsa
    }

    pub(crate) fn load(&self, gpu: usize) -> hsa_executable_t {
        self.load_code(gpu, kernels(self.device.config().targets()[gpu].name()).leak())
    }

    /// The kernel `test` of an OpenCL `source`, on the first GPU.
    pub(crate) fn build(&self, source: &str, flags: &str) -> Kernel {
        let code = compile(source, self.device.config().targets()[0].name(), flags);
        self.kernel_in(self.load_code(0, code.leak()), 0, "test")
    }

    pub(crate) fn load_code(&self, gpu: usize, code: &'static [u8]) -> hsa_executable_t {
        let reader = get!(hsa_code_object_reader_create_from_memory(code.as_ptr().cast(), code.len())
            -> hsa_code_object_reader_t);
        let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        let executable = get!(hsa_executable_create_alt(HSA_PROFILE_BASE, rounding, ptr::null()) -> hsa_executable_t);
        let (agent, options) = (self.gpus[gpu], ptr::null());
        ok!(hsa_executable_load_agent_code_object(
            executable,
            agent,
            reader,
            options,
            ptr::null_mut()
        ));
        ok!(hsa_executable_freeze(executable, options));
        executable
    }

    pub(crate) fn kernel(&self, name: &str) -> Kernel {
        self.kernel_in(self.executables[0], 0, name)
    }

    pub(crate) fn kernel_in(&self, executable: hsa_executable_t, gpu: usize, name: &str) -> Kernel {
        self.symbol(executable, gpu, &format!("{name}.kd"))
    }

    pub(crate) fn symbol(&self, executable: hsa_executable_t, gpu: usize, name: &str) -> Kernel {
        let name = CString::new(name).unwrap();
        let symbol = get!(hsa_executable_get_symbol_by_name(executable, name.as_ptr(), &self.gpus[gpu])
            -> hsa_executable_symbol_t);
        let info = |attribute| get!(hsa_executable_symbol_get_info(symbol, attribute) -> u64);
        Kernel {
            object: info(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
            group_bytes: info(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE) as u32,
            private_bytes: info(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE) as u32,
        }
    }

    pub(crate) fn pool(&self, agent: hsa_agent_t, flag: u32) -> hsa_amd_memory_pool_t {
        let mut pools = Vec::<hsa_amd_memory_pool_t>::new();
        ok!(hsa_amd_agent_iterate_memory_pools(agent, Some(collect), (&raw mut pools).cast()));
        let info = |pool, attribute| get!(hsa_amd_memory_pool_get_info(pool, attribute) -> u32);
        let fits = |&pool: &hsa_amd_memory_pool_t| {
            info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL
                && info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & flag != 0
        };
        pools.into_iter().find(fits).unwrap()
    }

    fn allocate(&self, agent: hsa_agent_t, flag: u32, length: usize) -> Buffer {
        let pool = self.pool(agent, flag);
        Buffer {
            start: get!(hsa_amd_memory_pool_allocate(pool, 4 * length, 0) -> *mut u32),
            length,
        }
    }

    /// Lets every GPU reach `buffer`.
    pub(crate) fn share(&self, buffer: Buffer) -> Buffer {
        let (count, gpus) = (self.gpus.len() as u32, self.gpus.as_ptr());
        ok!(hsa_amd_agents_allow_access(count, gpus, ptr::null(), buffer.pointer()));
        buffer
    }

    /// Fine-grained host memory, which can hold kernargs.
    pub(crate) fn host(&self, length: usize) -> Buffer {
        self.share(self.allocate(
            self.cpus[0],
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT,
            length,
        ))
    }

    /// Like `host`, and executable. ROCr 5.2 refuses the flag.
    pub(crate) fn executable_host(&self, length: usize) -> Buffer {
        let pool = self.pool(self.cpus[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
        let flags = HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG;
        let start = get!(hsa_amd_memory_pool_allocate(pool, 4 * length, flags) -> *mut u32);
        self.share(Buffer { start, length })
    }

    pub(crate) fn coarse_host(&self, length: usize) -> Buffer {
        self.share(self.allocate(
            self.cpus[0],
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
            length,
        ))
    }

    pub(crate) fn vram(&self, gpu: usize, length: usize) -> Buffer {
        self.allocate(self.gpus[gpu], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, length)
    }

    /// Starts a copy between the host and the first GPU, after `dependencies`.
    pub(crate) fn copy(&self, to: Buffer, from: Buffer, dependencies: &[Signal]) -> Signal {
        let (done, cpu, gpu) = (Signal::new(1), self.cpus[0], self.gpus[0]);
        let (count, list) = (dependencies.len() as u32, dependencies.as_ptr().cast());
        let list = if count == 0 { ptr::null() } else { list };
        let (to, from, bytes) = (to.pointer(), from.pointer(), 4 * from.length);
        ok!(hsa_amd_memory_async_copy(to, gpu, from, cpu, bytes, count, list, done.0));
        done
    }

    /// The kinds of the findings since the last call.
    pub(crate) fn findings(&self) -> Vec<FindingKind> {
        let findings = self.device.take_findings();
        findings.iter().for_each(|finding| println!("{finding}"));
        findings.iter().map(|finding| finding.kind).collect()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) object: u64,
    pub(crate) group_bytes: u32,
    pub(crate) private_bytes: u32,
}

/// An array of `u32`, or a part of one. Nothing frees it but [`Buffer::free`].
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) start: *mut u32,
    pub(crate) length: usize,
}

impl Buffer {
    pub(crate) const NONE: Self = Self { start: ptr::null_mut(), length: 0 };

    /// The two halves of the value of `signal`.
    pub(crate) fn value_of(signal: Signal) -> Self {
        Self { start: (signal.0.handle + 8) as *mut u32, length: 2 }
    }

    pub(crate) fn pointer(self) -> *mut c_void {
        self.start.cast()
    }

    pub(crate) fn address(self) -> u64 {
        self.start as u64
    }

    pub(crate) fn skip(self, count: usize) -> Self {
        Self { start: self.start.wrapping_add(count), length: self.length - count }
    }

    /// Writes from the CPU, which must be able to reach the memory.
    pub(crate) fn write(self, values: impl IntoIterator<Item = u32>) -> Self {
        for (index, value) in values.into_iter().take(self.length).enumerate() {
            // SAFETY: the index is inside the allocation.
            unsafe { self.start.add(index).write_volatile(value) };
        }
        self
    }

    /// Reads by the runtime's synchronous copy, which is a kernel for device memory.
    pub(crate) fn read(self) -> Vec<u32> {
        let mut values = vec![0_u32; self.length];
        ok!(hsa_memory_copy(values.as_mut_ptr().cast(), self.pointer(), 4 * self.length));
        values
    }

    pub(crate) fn free(self) {
        ok!(hsa_amd_memory_pool_free(self.pointer()));
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Signal(pub(crate) hsa_signal_t);

impl Signal {
    pub(crate) fn new(value: i64) -> Self {
        Self(get!(hsa_signal_create(value, 0, ptr::null()) -> hsa_signal_t))
    }

    pub(crate) fn value(self) -> i64 {
        call!(hsa_signal_load_scacquire(self.0))
    }

    pub(crate) fn set(self, value: i64) {
        call!(hsa_signal_store_screlease(self.0, value));
    }

    /// Sleeps until it is 0. Only an interrupt ends the sleep before the test has timed out.
    #[track_caller]
    pub(crate) fn wait(self) {
        let (start, forever) = (Instant::now(), 100_000_000_000);
        let equal = HSA_SIGNAL_CONDITION_EQ;
        while call!(hsa_signal_wait_scacquire(self.0, equal, 0, forever, HSA_WAIT_STATE_BLOCKED))
            != 0
        {
            assert!(start.elapsed().as_secs() < 90, "the signal did not complete");
        }
        assert!(start.elapsed().as_secs() < 90, "no interrupt came");
    }

    pub(crate) fn destroy(self) {
        ok!(hsa_signal_destroy(self.0));
    }
}
