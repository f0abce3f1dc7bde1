//! The user's own dispatcher: a shared library with the functions of `hsad_bench.h`.
//!
//! We own the kernel and its buffers, and read the counter ourselves, so its word counts for nothing.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{path, ptr};

use anyhow::{Context, Result, bail, ensure};
use hsa_dispatch::{Gpu, KernargPlace, Prepared, Wait, bytemuck};
use hsa_dispatch_bench::raw::{self, Work};
use libloading::os::unix;

use super::hip::mapped;
use super::library::Operands;
use super::{Config, Launcher, Program, Unavailable, Workload};
use crate::{Factor, Settings};

/// The lengths of the trial's runs. Odd ones catch a dispatcher that rounds or thins them out.
const TRIAL: [u32; 6] = [1, 2, 7, 64, 1, 301];

/// The functions of a library that stays loaded.
#[derive(Clone, Copy)]
pub(super) struct Library {
    open: raw::Open,
    enqueue: raw::Launch,
    finish: raw::Finish,
    run: Option<raw::Launch>,
    follows: Option<raw::Follows>,
    close: raw::Close,
}

impl Library {
    /// Loads the dispatcher at `index`, and fails unless it passes its trial.
    pub(super) fn load(gpu: Gpu, index: usize, settings: &Settings) -> Result<Self> {
        // A bare file name would be looked for on the loader's path.
        let file = path::absolute(&settings.dispatchers[index].file)?;
        // SAFETY: the user asked for this library to be run, and the types are the header's.
        let functions = unsafe {
            let library = unix::Library::open(Some(&file), libc::RTLD_NOW | libc::RTLD_NODELETE)?;
            Self {
                open: *library.get(b"hsad_bench_open")?,
                enqueue: *library.get(b"hsad_bench_enqueue")?,
                finish: *library.get(b"hsad_bench_finish")?,
                run: library.get(b"hsad_bench_run").ok().map(|run| *run),
                follows: library.get(b"hsad_bench_follows").ok().map(|follows| *follows),
                close: *library.get(b"hsad_bench_close")?,
            }
        };
        let runtimes = mapped("/libhsa-runtime64");
        ensure!(runtimes.len() <= 1, "it brings another HSA runtime: {runtimes:?}");
        functions.try_out(gpu, settings)?;
        Ok(functions)
    }

    /// The count at the end of a row cannot show a wait that returns early, and the user's kernel
    /// has no count. So this counts in host memory, and looks the moment that each wait returns.
    fn try_out(self, gpu: Gpu, settings: &Settings) -> Result<()> {
        let workload = Workload::new(gpu, Program::Link, settings)?;
        let mut operands = Operands::new(gpu, &workload)?;
        operands.outputs[0] = gpu.alloc_host(8)?;
        let counter = operands.outputs[0].host_pointer().context("no host memory")?.cast::<u64>();
        let mut opened = self.open(gpu, &Config::default(), &workload, operands)?;
        let mut asked = 0;
        for (count, as_one) in TRIAL.into_iter().flat_map(|count| [(count, false), (count, true)]) {
            match as_one {
                true => opened.run(count)?,
                false => opened.enqueue(count).and_then(|()| opened.finish())?,
            }
            asked += u64::from(count);
            // SAFETY: `opened` owns these eight aligned bytes.
            let counted = unsafe { counter.read_volatile() };
            if counted != asked {
                // Its kernels may still be running.
                std::mem::forget(opened);
                bail!("when its wait returned, the GPU had counted {counted} of {asked} launches");
            }
        }
        Ok(())
    }

    pub(super) fn launcher(
        self,
        gpu: Gpu,
        config: &Config,
        workload: &Workload,
    ) -> Result<Box<dyn Launcher>> {
        let usual = Config::default();
        for (factor, is_set) in [
            (Factor::FenceScope, config.fences.is_some()),
            (Factor::BarrierBit, !config.barrier),
            (Factor::WaitMode, config.wait != usual.wait),
            (Factor::KernargPlace, config.kernarg_place != KernargPlace::Host),
            (Factor::QueueSize, config.queue_size != usual.queue_size),
        ] {
            let name = CString::new(factor.name())?;
            // SAFETY: the function takes a C string.
            let follows = self.follows.is_some_and(|follows| unsafe { follows(name.as_ptr()) });
            let reason = format!("it does not say that it follows {factor}");
            ensure!(follows || !is_set, Unavailable(reason));
        }
        Ok(Box::new(self.open(gpu, config, workload, Operands::new(gpu, workload)?)?))
    }

    fn open(
        self,
        gpu: Gpu,
        config: &Config,
        workload: &Workload,
        mut operands: Operands,
    ) -> Result<Opened> {
        let (prepared, packet) = operands.lay_out(config)?;
        let runtime = CString::new(gpu.runtime().path().as_os_str().as_bytes())?;
        let name = CString::new(&*workload.name)?;
        let work = Box::new(Work {
            struct_size: size_of::<Work>(),
            runtime_path: runtime.as_ptr(),
            agent: gpu.agent().as_raw().handle,
            kernarg_pool: gpu.kernarg_pool()?.as_raw().handle,
            packet: bytemuck::cast(packet),
            kernarg_bytes: prepared.kernel().metadata().kernarg_size as usize,
            code: workload.code.as_ptr().cast(),
            code_bytes: workload.code.len(),
            kernel_name: name.as_ptr(),
            queue_size: config.queue_size,
            spin_ns: match config.wait {
                Wait::SPIN => u64::MAX,
                Wait::BLOCK => 0,
                _ => 100_000,
            },
        });
        let mut state = ptr::null_mut();
        // SAFETY: all that `work` names lives until the state is closed.
        check("open", unsafe { (self.open)(&*work, &mut state) })?;
        let _named_by_state = (work, prepared, [runtime, name]);
        Ok(Opened { library: self, state, operands, _named_by_state })
    }
}

#[inline]
fn check(function: &str, message: *const c_char) -> Result<()> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the header asks for a C string that lives until the next call.
    bail!("hsad_bench_{function}: {}", unsafe { CStr::from_ptr(message) }.to_string_lossy())
}

struct Opened {
    library: Library,
    state: *mut c_void,
    operands: Operands,
    _named_by_state: (Box<Work>, Prepared, [CString; 2]),
}

// SAFETY: no scenario with a dispatcher has threads, so it stays on the one that opened it.
unsafe impl Send for Opened {}

impl Launcher for Opened {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        // SAFETY: the state is open.
        check("enqueue", unsafe { (self.library.enqueue)(self.state, count) })
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: the state is open.
        check("finish", unsafe { (self.library.finish)(self.state) })
    }

    fn run(&mut self, count: u32) -> Result<()> {
        match self.library.run {
            // SAFETY: the state is open.
            Some(run) => check("run", unsafe { run(self.state, count) }),
            None => self.enqueue(count).and_then(|()| self.finish()),
        }
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        self.operands.outputs()
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: the state is open, and is not used again.
        unsafe { (self.library.close)(self.state) };
    }
}
