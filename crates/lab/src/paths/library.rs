//! The paths `launch`, `prepared`, `graph` and `pm4`, through the library's public interface.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use hsa_dispatch::raw::{Packet, QueueHandle};
use hsa_dispatch::{
    Arg, Buffer, ErrorKind, Event, Gpu, Graph, GraphBuilder, Kernel, NodeId, Prepared,
    QueueOptions, Stream, StreamOptions, Wait,
};

use super::workload::ITEMS;
use super::{Config, Launcher, Pattern, Program, Trip, Unavailable, Workload};
use crate::{KernelArgument, Path};

/// As in a stream with default options.
const KERNARG_RING_BYTES: u32 = 1 << 20;

/// A loaded kernel and its buffers.
pub(super) struct Operands {
    workload: Workload,
    pub(super) kernel: Kernel,
    pub(super) inputs: Vec<Buffer<u8>>,
    pub(super) outputs: Vec<Buffer<u8>>,
}

/// Runs `$body` with `$args!()` standing for the arguments: a typed tuple for a built-in kernel, as
/// a program would write it, and a list for the user's.
macro_rules! with_args {
    ($operands:expr, |$kernel:ident, $grid:ident, $args:ident| $body:expr) => {{
        let Operands { workload, kernel, inputs, outputs } = $operands;
        let ($kernel, $grid) = (&*kernel, &workload.grid);
        macro_rules! padded {
            ($words:literal) => {{
                let (total, words) = (&mut outputs[0], black_box([1u32; $words]));
                macro_rules! $args {
                    () => {
                        (&mut *total, words)
                    };
                }
                $body
            }};
        }
        match workload.program {
            Program::Tally | Program::Link => {
                let (total, input, step) = (&mut outputs[0], &inputs[0], black_box(1u32));
                macro_rules! $args {
                    () => {
                        (&mut *total, input, step)
                    };
                }
                $body
            }
            Program::Saxpy | Program::OldSaxpy => {
                let (x, y, (n, a)) = (&inputs[0], &mut outputs[0], black_box((ITEMS, 1f32)));
                macro_rules! $args {
                    () => {
                        (n, a, x, &mut *y)
                    };
                }
                $body
            }
            Program::Padded(64) => padded!(14),
            Program::Padded(256) => padded!(62),
            Program::Padded(1024) => padded!(254),
            Program::Padded(_) => padded!(1022),
            Program::User | Program::Sweep | Program::Mix(_) => {
                let list = argument_list(&workload.arguments, inputs, outputs);
                macro_rules! $args {
                    () => {
                        &list
                    };
                }
                $body
            }
        }
    }};
}

fn argument_list<'a>(
    arguments: &'a [KernelArgument],
    inputs: &'a [Buffer<u8>],
    outputs: &'a mut [Buffer<u8>],
) -> Vec<Arg<'a>> {
    let (mut inputs, mut outputs) = (inputs.iter(), outputs.iter_mut());
    let convert = |argument: &'a KernelArgument| match argument {
        KernelArgument::Number(bytes) => Some(Arg::number(bytes)),
        KernelArgument::Bytes(bytes) => Some(Arg::bytes(bytes)),
        KernelArgument::Input(_) => inputs.next().map(Arg::from),
        KernelArgument::Output(_) => outputs.next().map(Arg::from),
        KernelArgument::Local(bytes) => Some(Arg::local(*bytes)),
        KernelArgument::Null => Some(Arg::pointer(0)),
    };
    arguments.iter().filter_map(convert).collect()
}

impl Operands {
    pub(super) fn new(gpu: Gpu, workload: &Workload) -> Result<Self> {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for argument in &workload.arguments {
            match argument {
                KernelArgument::Input(contents) => inputs.push(gpu.upload(contents)?),
                KernelArgument::Output(contents) => outputs.push(gpu.upload(contents)?),
                _ => {}
            }
        }
        Ok(Self { kernel: load(gpu, workload)?, workload: workload.clone(), inputs, outputs })
    }

    pub(super) fn prepare(&mut self, stream: &Stream) -> Result<Prepared> {
        Ok(with_args!(self, |kernel, grid, args| stream.prepare(kernel, *grid, args!()))?)
    }

    pub(super) fn graph(&mut self, stream: &Stream, config: &Config) -> Result<Graph> {
        Ok(self.record(stream, config)?.0.build())
    }

    fn record(&mut self, stream: &Stream, config: &Config) -> Result<(GraphBuilder, Vec<NodeId>)> {
        let (mut builder, mut nodes) = (stream.graph(), Vec::new());
        for _ in 0..config.nodes {
            nodes.push(with_args!(&mut *self, |kernel, grid, args| match config.barrier {
                true => builder.launch(kernel, *grid, args!()),
                false => builder.launch_after(&[], kernel, *grid, args!()),
            })?);
        }
        Ok((builder, nodes))
    }

    /// For a path with a queue of its own: the packet that a stream would write amid other
    /// launches, and the owner of the arguments that it names.
    pub(super) fn lay_out(&mut self, config: &Config) -> Result<(Prepared, Packet)> {
        let gpu = self.kernel.gpu();
        let queue = QueueOptions::new().size(gpu.properties().min_queue_size);
        let options = StreamOptions::new().kernarg_bytes(4096).queue(queue);
        let stream = options.kernarg_place(config.kernarg_place).create(gpu);
        let stream = stream.map_err(unavailable_if_unsupported)?;
        let prepared = self.prepare(&stream)?;
        // The fences between launches depend on the chip, and the middle of a chain has them.
        let chain = self.graph(&stream, &Config { nodes: 3, ..Config::default() })?;
        let header = chain.packets()[1].header.with_barrier(config.barrier);
        let header = config.fences.map_or(header, |scope| header.with_fences(scope, scope));
        let packet = Packet { header, ..*prepared.packet() };
        Ok((prepared, packet))
    }

    pub(super) fn outputs(&self) -> Result<Vec<Vec<u8>>> {
        self.outputs.iter().map(|buffer| Ok(buffer.to_vec()?)).collect()
    }
}

pub(super) fn load(gpu: Gpu, workload: &Workload) -> Result<Kernel> {
    // SAFETY: the code is ours, or the user asked for it to be run.
    Ok(unsafe { gpu.load_bytes(&workload.code) }?.kernel(&workload.name)?)
}

pub(super) fn stream_options(config: &Config) -> StreamOptions {
    let options = StreamOptions::new().queue(QueueOptions::new().size(config.queue_size));
    let options = options.wait(config.wait).kernarg_place(config.kernarg_place);
    options.kernarg_bytes(KERNARG_RING_BYTES as usize)
}

fn unavailable_if_unsupported(cause: hsa_dispatch::Error) -> anyhow::Error {
    match cause.kind() {
        ErrorKind::Unsupported => anyhow!(Unavailable(cause.to_string())),
        _ => cause.into(),
    }
}

/// A graph that has stayed with AQL is not measured as `pm4`.
pub(super) fn build(builder: GraphBuilder, path: Path) -> Result<Graph> {
    if path != Path::Pm4 {
        return Ok(builder.build());
    }
    // SAFETY: the user has asked for this path by name.
    let graph = unsafe { builder.build_pm4() };
    graph.pm4().map_err(unavailable_if_unsupported)?;
    Ok(graph)
}

pub(super) fn launchers(
    gpu: Gpu,
    path: Path,
    config: &Config,
    workload: &Workload,
    count: u32,
) -> Result<Vec<Box<dyn Launcher>>> {
    if path == Path::Launch {
        config.check_fresh_arguments()?;
    }
    if config.in_turn && workload.program == Program::User {
        bail!(Unavailable("it would need thousands of copies of your kernel's buffers".into()));
    }
    let queue = QueueOptions::new().size(config.queue_size);
    let shared = config.shared.then(|| queue.create_shared(gpu)).transpose()?;
    let options = stream_options(config);
    let new_stream = || {
        let stream = match &shared {
            Some(shared) => options.create_on(shared.producer()),
            None => options.create(gpu),
        };
        stream.map_err(unavailable_if_unsupported)
    };
    let launcher = |_| -> Result<Box<dyn Launcher>> {
        let (mut operands, stream) = (Operands::new(gpu, workload)?, new_stream()?);
        if config.pattern != Pattern::Launches {
            let streams = [stream, new_stream()?];
            return Ok(Box::new(TwoStreams { streams, operands, pattern: config.pattern }));
        }
        for _ in 1..config.buffers {
            operands.inputs.push(gpu.alloc(4)?);
        }
        let mut nodes = Vec::new();
        let form = match path {
            Path::Prepared => Form::Prepared(Box::new(operands.prepare(&stream)?)),
            Path::Graph | Path::Pm4 => {
                let builder;
                (builder, nodes) = operands.record(&stream, config)?;
                Form::Graph(Box::new(build(builder, path)?))
            }
            _ if config.in_turn => Form::EachInTurn { next: 0 },
            _ => Form::Checked,
        };
        Ok(Box::new(OneStream { stream, operands, form, config: *config, unordered: Some(nodes) }))
    };
    (0..count).map(launcher).collect()
}

enum Form {
    Checked,
    /// Checked launches of `tally`, each with the next input buffer.
    EachInTurn {
        next: usize,
    },
    Prepared(Box<Prepared>),
    Graph(Box<Graph>),
}

struct OneStream {
    stream: Stream,
    operands: Operands,
    form: Form,
    config: Config,
    /// The graph's nodes, if any, until the case's ordering has been set.
    unordered: Option<Vec<NodeId>>,
}

/// Makes a loop body start from memory, as a launch amid other code does. Without it the compiler
/// could check the kernel and the grid once for the whole loop.
#[inline(always)]
fn forget_registers() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// A loop in a function of its own, so that one path's code cannot cost another its registers.
#[inline(never)]
pub(super) fn repeat(
    count: u32,
    mut operation: impl FnMut() -> hsa_dispatch::Result<()>,
) -> Result<()> {
    for _ in 0..count {
        operation()?;
        forget_registers();
    }
    Ok(())
}

impl OneStream {
    #[inline(always)]
    fn launch_recorded(&mut self) -> Result<Event> {
        let Self { stream, operands, form, .. } = self;
        // SAFETY: see `enqueue`.
        Ok(unsafe {
            match form {
                Form::Prepared(prepared) => stream.submit_recorded(prepared),
                Form::Graph(_) => bail!("a graph has no event of its own"),
                _ => with_args!(operands, |kernel, grid, args| {
                    stream.launch_recorded(kernel, grid, args!())
                }),
            }
        }?)
    }
}

impl Launcher for OneStream {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let Self { stream, operands, form, .. } = self;
        // SAFETY: the built-in kernels stay within their buffers, and only those that use atomics
        // run out of order. The user vouches for their own.
        unsafe {
            match form {
                Form::Checked => with_args!(operands, |kernel, grid, args| {
                    repeat(count, move || stream.launch(kernel, grid, args!()))
                }),
                Form::EachInTurn { next } => {
                    let (kernel, grid) = (&operands.kernel, &operands.workload.grid);
                    let (total, inputs) = (&mut operands.outputs[0], &operands.inputs[..]);
                    repeat(count, move || {
                        *next = if *next + 1 < inputs.len() { *next + 1 } else { 0 };
                        stream.launch(kernel, grid, (&mut *total, &inputs[*next], 1u32))
                    })
                }
                Form::Prepared(prepared) => {
                    let prepared = &**prepared;
                    repeat(count, move || stream.submit(prepared))
                }
                Form::Graph(graph) => repeat(count / graph.len() as u32, || stream.replay(graph)),
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.stream.synchronize()?;
        let Some(nodes) = self.unordered.take() else { return Ok(()) };
        let ordering = self.config.ordering();
        match &mut self.form {
            Form::Graph(graph) if self.config.fences.is_some() => {
                nodes.into_iter().try_for_each(|node| graph.set_ordering(node, ordering))?
            }
            // SAFETY: the first launches have acquired the uploads and resident arguments. Later
            // ones only use atomics, or are the user's, who has asked for this ordering.
            _ if ordering.is_some() => unsafe { self.stream.set_ordering(ordering) }?,
            _ => {}
        }
        Ok(())
    }

    fn run(&mut self, count: u32) -> Result<()> {
        if matches!(self.form, Form::Graph(_)) {
            self.enqueue(count)?;
            return self.finish();
        }
        if count > 1 {
            self.enqueue(count - 1)?;
        }
        Ok(self.launch_recorded()?.wait(self.config.wait)?)
    }

    fn settle(&mut self) -> Result<()> {
        wait_until_read(self.stream.queue())
    }

    fn lap(&self) -> u32 {
        let segment = self.operands.kernel.metadata().kernarg_size.max(64);
        match &self.form {
            Form::Graph(graph) if graph.pm4().is_ok() => {
                self.config.queue_size.saturating_mul(self.config.nodes)
            }
            Form::Prepared(_) | Form::Graph(_) => self.config.queue_size,
            _ => self.config.queue_size.max(KERNARG_RING_BYTES / segment),
        }
    }

    fn timed_trip(&mut self) -> Result<Trip> {
        let called = Instant::now();
        let event = self.launch_recorded()?;
        let submitted = Instant::now();
        event.wait(Wait::SPIN)?;
        let woken = Instant::now();
        Ok(Trip { called, submitted, gpu: event.timing()?, woken })
    }

    fn reload(&mut self) -> Result<Duration> {
        let start = Instant::now();
        let kernel = load(self.stream.gpu(), &self.operands.workload)?;
        let time = start.elapsed();
        self.operands.kernel = kernel;
        Ok(time)
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        self.operands.outputs()
    }
}

/// Waits for the read index. A stream knows nothing of that, and so reclaims nothing.
pub(super) fn wait_until_read(queue: &QueueHandle) -> Result<()> {
    while queue.read_index()? < queue.write_index()? {
        queue.check()?;
        thread::yield_now();
    }
    Ok(())
}

struct TwoStreams {
    streams: [Stream; 2],
    operands: Operands,
    pattern: Pattern,
}

impl Operands {
    fn launch_on(&mut self, stream: &mut Stream) -> hsa_dispatch::Result<()> {
        if self.workload.program == Program::User {
            let list = argument_list(&self.workload.arguments, &self.inputs, &mut self.outputs);
            // SAFETY: the user vouches for their kernel.
            return unsafe { stream.launch(&self.kernel, self.workload.grid, &list) };
        }
        // The total is passed as shared, so that only the events order the two streams.
        let args = (&self.outputs[0], &self.inputs[0], 1u32);
        // SAFETY: `tally` updates the total with an atomic, and it is read after a synchronize.
        unsafe { stream.launch(&self.kernel, self.workload.grid, args) }
    }
}

impl Launcher for TwoStreams {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let [first, second] = &mut self.streams;
        if self.pattern == Pattern::Events {
            return repeat(count, move || second.wait(&first.record()?));
        }
        let (mut this, mut other) = (first, second);
        repeat(count, || {
            self.operands.launch_on(this)?;
            other.wait(&this.record()?)?;
            std::mem::swap(&mut this, &mut other);
            Ok(())
        })
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.streams.iter_mut().try_for_each(Stream::synchronize)?)
    }

    fn settle(&mut self) -> Result<()> {
        self.streams.iter().map(Stream::queue).try_for_each(wait_until_read)
    }

    fn prime(&mut self) -> Result<()> {
        Ok(self.operands.launch_on(&mut self.streams[0])?)
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        self.operands.outputs()
    }
}
