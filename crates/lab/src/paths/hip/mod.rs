//! The baselines `hip` and `hip-graph`, set up for speed: non-blocking streams, spinning waits,
//! events without timing, a function handle that is looked up once, and an instantiated graph.

mod api;
pub(super) mod operations;

use std::ffi::{CString, c_int};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

pub(crate) use api::Hip;
pub(super) use api::mapped;
use api::{Handle, KernelNode, call};

use super::{Config, Launcher, Pattern, Program, Unavailable, Workload};
use crate::{KernelArgument, Path};

const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const ANY_ORDER: u32 = 1;
/// HIP takes seconds to build a longer chain, in every process.
const LONGEST_GRAPH: u32 = 1000;

/// One of HIP's objects, with the function that destroys it.
struct Owned(Handle, unsafe extern "C" fn(Handle) -> c_int);

// SAFETY: HIP's objects may be used from any thread.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and HIP waits for or outlives the work that uses it.
        unsafe { (self.1)(self.0) };
    }
}

/// Calls a function whose first parameter receives a new object.
macro_rules! create {
    ($hip:expr, $create:ident($($argument:expr),*), $destroy:ident) => {{
        let mut handle = null_mut();
        call!($hip, $create(&mut handle, $($argument),*)).map(|()| Owned(handle, $hip.$destroy))
    }};
}

use create;

struct HipLauncher {
    hip: &'static Hip,
    config: Config,
    workload: Workload,
    /// The executable graph, and the graph that it was made from.
    graph: Option<[Owned; 2]>,
    event: Option<Owned>,
    streams: Vec<Arc<Owned>>,
    function: Handle,
    module: Owned,
    groups: [u32; 3],
    group: [u32; 3],
    parameters: Vec<Handle>,
    outputs: Vec<(Owned, usize)>,
    _named_by_parameters: (Vec<Vec<u8>>, Vec<Owned>),
}

// SAFETY: the pointers are to HIP's objects and to memory that the launcher owns.
unsafe impl Send for HipLauncher {}

pub(super) fn launchers(
    hip: &'static Hip,
    path: Path,
    config: &Config,
    workload: &Workload,
    count: u32,
) -> Result<Vec<Box<dyn Launcher>>> {
    let new_stream = || new_stream(hip).map(Arc::new);
    let shared = config.shared.then(new_stream).transpose()?;
    let launcher = |_| -> Result<Box<dyn Launcher>> {
        let stream = shared.clone().map_or_else(new_stream, Ok)?;
        let mut launcher = HipLauncher::new(hip, config, workload, stream)?;
        if config.pattern != Pattern::Launches {
            launcher.streams.push(new_stream()?);
            // SAFETY: the call only takes flags.
            let event =
                unsafe { create!(hip, hipEventCreateWithFlags(DISABLE_TIMING), hipEventDestroy) };
            launcher.event = Some(event?);
        }
        if path == Path::HipGraph {
            launcher.graph = Some(launcher.build_graph()?);
        }
        Ok(Box::new(launcher))
    };
    (0..count).map(launcher).collect()
}

fn new_stream(hip: &Hip) -> Result<Owned> {
    // SAFETY: the call only takes flags.
    unsafe { create!(hip, hipStreamCreateWithFlags(NON_BLOCKING), hipStreamDestroy) }
}

fn load(hip: &Hip, workload: &Workload) -> Result<(Owned, Handle)> {
    let (name, mut function) = (CString::new(&*workload.name)?, null_mut());
    // SAFETY: the code is a whole code object, which the workload keeps alive.
    unsafe {
        let code = workload.code.as_ptr().cast();
        let module = create!(hip, hipModuleLoadData(code), hipModuleUnload)?;
        call!(hip, hipModuleGetFunction(&mut function, module.0, name.as_ptr()))?;
        Ok((module, function))
    }
}

fn upload(hip: &Hip, contents: &[u8]) -> Result<Owned> {
    // SAFETY: both sides of the copy have that many bytes.
    unsafe {
        let memory = create!(hip, hipMalloc(contents.len().max(1)), hipFree)?;
        call!(hip, hipMemcpy(memory.0, contents.as_ptr().cast(), contents.len(), HOST_TO_DEVICE))?;
        Ok(memory)
    }
}

fn download(hip: &Hip, memory: &Owned, bytes: usize) -> Result<Vec<u8>> {
    let mut contents = vec![0u8; bytes];
    // SAFETY: both sides of the copy have that many bytes.
    unsafe {
        call!(hip, hipMemcpy(contents.as_mut_ptr().cast(), memory.0, bytes, DEVICE_TO_HOST))
    }?;
    Ok(contents)
}

impl HipLauncher {
    fn new(
        hip: &'static Hip,
        config: &Config,
        workload: &Workload,
        stream: Arc<Owned>,
    ) -> Result<Self> {
        let items = workload.grid.item_counts();
        let group = workload.grid.group_sizes().context("the grid has no group size")?;
        let whole = (0..3).all(|axis| items[axis].is_multiple_of(group[axis]));
        ensure!(whole, Unavailable("HIP only launches whole groups".into()));
        ensure!(workload.grid.offsets() == [0; 3], Unavailable("HIP has no grid offset".into()));

        let (mut values, mut inputs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for argument in &workload.arguments {
            values.push(match argument {
                KernelArgument::Number(bytes) | KernelArgument::Bytes(bytes) => bytes.clone(),
                KernelArgument::Input(contents) | KernelArgument::Output(contents) => {
                    let memory = upload(hip, contents)?;
                    let address = (memory.0 as u64).to_le_bytes().to_vec();
                    match argument {
                        KernelArgument::Input(_) => inputs.push(memory),
                        _ => outputs.push((memory, contents.len())),
                    }
                    address
                }
                KernelArgument::Null => vec![0; 8],
                KernelArgument::Local(_) => bail!(Unavailable("HIP has no local pointers".into())),
            });
        }
        let (module, function) = load(hip, workload).map_err(|cause| match workload.program {
            // Such as code object version 5 on HIP 5.2.
            Program::Saxpy | Program::User => {
                Unavailable(format!("HIP cannot load it: {cause}")).into()
            }
            _ => cause,
        })?;
        Ok(Self {
            hip,
            config: *config,
            workload: workload.clone(),
            graph: None,
            event: None,
            streams: vec![stream],
            function,
            module,
            groups: std::array::from_fn(|axis| (items[axis] / group[axis]) as u32),
            group: group.map(|size| size as u32),
            parameters: values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect(),
            outputs,
            _named_by_parameters: (values, inputs),
        })
    }

    /// A chain of explicit nodes. HIP 5.2 captures nothing from a module launch, and says nothing.
    fn build_graph(&mut self) -> Result<[Owned; 2]> {
        let reason = format!("HIP's graphs are only measured up to {LONGEST_GRAPH} nodes");
        ensure!(self.config.nodes <= LONGEST_GRAPH, Unavailable(reason));
        let node = KernelNode {
            group: self.group,
            extra: null_mut(),
            function: self.function,
            groups: self.groups,
            parameters: self.parameters.as_mut_ptr(),
            lds: self.workload.grid.lds_bytes(),
        };
        // SAFETY: the node names a live function and a value for each of its parameters.
        unsafe {
            let graph = create!(self.hip, hipGraphCreate(0), hipGraphDestroy)?;
            let mut last = null_mut();
            for index in 0..self.config.nodes {
                let before = last;
                let (after, count) = if index == 0 { (null(), 0) } else { (&raw const before, 1) };
                call!(self.hip, hipGraphAddKernelNode(&mut last, graph.0, after, count, &node))?;
            }
            let executable = create!(
                self.hip,
                hipGraphInstantiate(graph.0, null_mut(), null_mut(), 0),
                hipGraphExecDestroy
            )?;
            Ok([executable, graph])
        }
    }

    fn launch(&mut self, stream: Handle, count: u32) -> Result<()> {
        let (hip, function, lds) = (self.hip, self.function, self.workload.grid.lds_bytes());
        let ([x, y, z], [gx, gy, gz]) = (self.groups, self.group);
        let (parameters, none) = (self.parameters.as_mut_ptr(), null_mut());
        // SAFETY: the function and the stream are live, and there is a value for each parameter.
        unsafe {
            if self.config.barrier {
                return (0..count).try_for_each(|_| {
                    call!(
                        hip,
                        hipModuleLaunchKernel(
                            function, x, y, z, gx, gy, gz, lds, stream, parameters, none
                        )
                    )
                });
            }
            let ([x, y, z], lds, no_event) = ([x * gx, y * gy, z * gz], lds as usize, null_mut());
            (0..count).try_for_each(|_| {
                call!(
                    hip,
                    hipExtModuleLaunchKernel(
                        function, x, y, z, gx, gy, gz, lds, stream, parameters, none, no_event,
                        no_event, ANY_ORDER
                    )
                )
            })
        }
    }
}

impl Launcher for HipLauncher {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let (hip, mut this) = (self.hip, self.streams[0].0);
        if let Some([graph, _]) = &self.graph {
            // SAFETY: the graph and the stream are live.
            let replay = |_| unsafe { call!(hip, hipGraphLaunch(graph.0, this)) };
            return (0..count / self.config.nodes).try_for_each(replay);
        }
        let Some(event) = self.event.as_ref().map(|event| event.0) else {
            return self.launch(this, count);
        };
        let (mut other, ping_pong) = (self.streams[1].0, self.config.pattern == Pattern::PingPong);
        for _ in 0..count {
            if ping_pong {
                self.launch(this, 1)?;
            }
            // SAFETY: the event and the streams are live.
            unsafe {
                call!(hip, hipEventRecord(event, this))?;
                call!(hip, hipStreamWaitEvent(other, event, 0))?;
            }
            if ping_pong {
                (this, other) = (other, this);
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: the streams are live.
        let wait = |stream: &Arc<Owned>| unsafe { call!(self.hip, hipStreamSynchronize(stream.0)) };
        self.streams.iter().try_for_each(wait)
    }

    fn prime(&mut self) -> Result<()> {
        self.launch(self.streams[0].0, 1)
    }

    fn reload(&mut self) -> Result<Duration> {
        let start = Instant::now();
        let loaded = load(self.hip, &self.workload)?;
        let time = start.elapsed();
        (self.module, self.function) = loaded;
        Ok(time)
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        self.outputs.iter().map(|(memory, bytes)| download(self.hip, memory, *bytes)).collect()
    }
}
