//! The library's hot paths, one by one, for whoever changes them. `times.rs` gives them to criterion
//! and `instructions.rs` to callgrind. For the comparison with HIP and C, see `hsa-dispatch bench`.

use std::hint::black_box;
use std::sync::atomic::{Ordering, compiler_fence};
use std::{env, thread};

use anyhow::{Result, ensure};
use hsa_dispatch::raw::{Packet, Queue};
use hsa_dispatch::{
    Arg, ArgList, ArgPointers, Buffer, BufferPool, Device, Graph, Grid, Kernel, Packed, Param,
    Prepared, RuntimeOptions, Stream, StreamOptions, bytemuck,
};
use test_support::Compile;

const DEBUG_SOURCE: &str = r#"
    extern "C" __attribute__((global)) void tally(unsigned long *total, const unsigned *, unsigned step) {
      if (__builtin_amdgcn_workitem_id_x() == 0) __atomic_fetch_add(total, step, __ATOMIC_RELAXED);
    }"#;

/// The operations in one call of a hot path.
pub const BATCH: u32 = 128;

/// A name, the kernels that one operation launches, and a function that does a batch of them.
pub type HotPath = (&'static str, u32, fn(&mut Rig) -> hsa_dispatch::Result<()>);

/// Every hot path.
// SAFETY: `tally` only adds its third argument to its first buffer, with an atomic.
#[expect(clippy::needless_borrows_for_generic_args, reason = "a grid by value would be copied")]
pub const HOT_PATHS: &[HotPath] = unsafe {
    &[
        ("launch/tuple", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            batch(|| stream.launch(kernel, &*grid, (&mut *total, &*input, 1u32)))
        }),
        ("launch/new-grid", 1, |Rig { stream, kernel, total, input, .. }| {
            batch(|| {
                let grid = Grid::items(black_box(64)).group_size(64);
                stream.launch(kernel, grid, (&mut *total, &*input, 1u32))
            })
        }),
        ("launch/list", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            batch(|| {
                stream.launch(
                    kernel,
                    &*grid,
                    &[Arg::from(&mut *total), Arg::from(&*input), Arg::new(&1u32)],
                )
            })
        }),
        ("launch/run-time-list", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            let list = vec![Arg::from(&mut *total), Arg::from(&*input), Arg::new(&1u32)];
            batch(|| stream.launch(kernel, &*grid, &list))
        }),
        ("launch/owned-list", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            let list = ArgList::from_iter([total.into(), Arg::from(&*input), Arg::new(&1u32)]);
            batch(|| stream.launch(kernel, &*grid, &list))
        }),
        ("launch/debug-build", 1, |Rig { stream, debug_kernel, grid, total, input, .. }| {
            batch(|| stream.launch(debug_kernel, &*grid, (&mut *total, &*input, 1u32)))
        }),
        ("launch/pointers", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            let values = [total.address(), input.address(), 1];
            let pointers = values.each_ref().map(|value| std::ptr::from_ref(value).cast());
            batch(|| stream.launch(kernel, &*grid, ArgPointers::new(black_box(&pointers[..]))))
        }),
        ("launch/packed", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            let values = [total.address(), input.address(), 1];
            batch(|| stream.launch(kernel, &*grid, Packed(bytemuck::bytes_of(&values))))
        }),
        ("launch/recorded", 1, |Rig { stream, kernel, grid, total, input, .. }| {
            batch(|| stream.launch_recorded(kernel, &*grid, (&mut *total, &*input, 1u32)).map(drop))
        }),
        ("launch/shared-queue", 1, |Rig { other, kernel, grid, total, input, .. }| {
            batch(|| other.launch(kernel, &*grid, (&mut *total, &*input, 1u32)))
        }),
        ("prepared/submit", 1, |Rig { stream, prepared, .. }| batch(|| stream.submit(prepared))),
        ("prepared/recorded", 1, |Rig { stream, prepared, .. }| {
            batch(|| stream.submit_recorded(prepared).map(drop))
        }),
        ("prepared/patch-and-submit", 1, |Rig { stream, prepared, .. }| {
            batch(|| prepared.set_arg(2, 1u32).and_then(|()| stream.submit(prepared)))
        }),
        ("prepared/patch-buffer", 1, |Rig { stream, prepared, input, spare, .. }| {
            batch(|| {
                std::mem::swap(input, spare);
                prepared.set_arg(1, &*input).and_then(|()| stream.submit(prepared))
            })
        }),
        ("prepared/patch-grid", 1, |Rig { stream, prepared, grid, .. }| {
            batch(|| prepared.set_grid(&*grid).and_then(|()| stream.submit(prepared)))
        }),
        ("graph/patch-each-packet", 1, |Rig { stream, graph, .. }| {
            graph.nodes().try_for_each(|node| graph.set_arg(node, 2, 1u32))?;
            stream.replay(graph)
        }),
        ("graph/packet", 1, |Rig { stream, graph, .. }| stream.replay(graph)),
        ("graph/set-each-param", 1, |Rig { stream, with_params: (graph, params), .. }| {
            params.iter().try_for_each(|&param| graph.set(param, 1))?;
            stream.replay(graph)
        }),
        ("blit/upload", 0, |Rig { stream, bytes: [to, ..], .. }| {
            batch(|| stream.upload(to.slice_mut(..64)?, black_box(&[7; 64][..])))
        }),
        ("blit/staged-upload", 0, |Rig { stream, bytes: [to, ..], .. }| {
            batch(|| stream.upload(to.slice_mut(..512)?, black_box(&[7; 512][..])))
        }),
        ("blit/copy", 0, |Rig { stream, bytes: [to, from], .. }| {
            batch(|| stream.copy(&mut *to, &*from))
        }),
        ("blit/fill", 0, |Rig { stream, bytes: [to, ..], .. }| batch(|| stream.fill(&mut *to, 7))),
        ("pool/buffer-and-launch", 1, |Rig { stream, kernel, grid, total, pool, .. }| {
            batch(|| {
                let temporary = stream.alloc::<u32>(pool, black_box(1))?;
                stream.launch(kernel, &*grid, (&mut *total, &temporary, 1u32))
            })
        }),
        ("event/record-and-wait", 0, |Rig { stream, other, .. }| {
            batch(|| other.wait(&stream.record()?))
        }),
        ("raw/empty-packet", 0, |Rig { queue, .. }| {
            batch(|| queue.submit(Packet::NOTHING).map(drop))
        }),
    ]
};

#[inline(always)]
fn batch(mut operation: impl FnMut() -> hsa_dispatch::Result<()>) -> hsa_dispatch::Result<()> {
    for _ in 0..BATCH {
        operation()?;
        // Or the compiler would check the kernel and the grid once for the whole loop.
        compiler_fence(Ordering::SeqCst);
    }
    Ok(())
}

/// What the hot paths work on.
#[derive(Debug)]
pub struct Rig {
    stream: Stream,
    /// On a shared queue.
    other: Stream,
    queue: Queue,
    kernel: Kernel,
    /// It declares every hidden argument, with the hostcall buffer and the queue.
    debug_kernel: Kernel,
    grid: Grid,
    total: Buffer<u64>,
    input: Buffer<u32>,
    spare: Buffer<u32>,
    prepared: Prepared,
    graph: Graph,
    with_params: (Graph, Vec<Param<u32>>),
    bytes: [Buffer<u8>; 2],
    pool: BufferPool,
    launches: u64,
}

impl Rig {
    /// Opens the GPU, or the virtual one on a machine that has none.
    pub fn new() -> Result<Self> {
        let device =
            env::var("HSA_DISPATCH_DEVICE").map_or(Ok(Device::Auto), |name| name.parse())?;
        let gpu = RuntimeOptions::new().device(device).open()?.gpu(0)?;
        // SAFETY: the kernels are ours, and have no constructors.
        let kernel = unsafe { gpu.load_bytes(hsa_dispatch_lab::KERNELS) }?.kernel("tally")?;
        let debug_build = Compile::bare_hip(DEBUG_SOURCE, &gpu.properties().name).flags("-O0");
        // SAFETY: it has no constructors either.
        let debug_kernel = unsafe { gpu.load(debug_build.build()) }?.kernel("tally")?;
        let (mut total, input) = (gpu.upload(&[0u64])?, gpu.upload(&[0u32])?);
        let (stream, grid) = (gpu.stream()?, Grid::items(64).group_size(64));
        let prepared = stream.prepare(&kernel, grid, (&mut total, &input, 1u32))?;
        let mut graph = stream.graph();
        batch(|| graph.launch(&kernel, grid, (&mut total, &input, 1u32)).map(drop))?;
        let mut with_params = stream.graph();
        let params: Vec<_> = (0..BATCH).map(|_| with_params.param(1u32)).collect();
        for &amount in &params {
            with_params.launch(&kernel, grid, (&mut total, &input, amount))?;
        }
        let other = StreamOptions::new().create_on(gpu.shared_queue()?.producer())?;
        let (queue, graph, spare) = (gpu.queue()?, graph.build(), gpu.upload(&[0u32])?);
        Ok(Self {
            stream,
            other,
            queue,
            kernel,
            debug_kernel,
            grid,
            total,
            input,
            spare,
            prepared,
            graph,
            with_params: (with_params.build(), params),
            bytes: [gpu.zeroed(1024)?, gpu.zeroed(1024)?],
            pool: gpu.buffer_pool()?,
            launches: 0,
        })
    }

    /// `virtual` or `hardware`.
    pub fn device(&self) -> &'static str {
        if self.stream.gpu().runtime().is_virtual() { "virtual" } else { "hardware" }
    }

    /// Lets `measure` run one batch with the virtual GPU held, and then empties the rings behind the
    /// streams' backs, so that reclaiming is left to the next batch.
    pub fn sample<T>(
        &mut self,
        &(_, launches, run): &HotPath,
        measure: impl FnOnce(&mut dyn FnMut() -> hsa_dispatch::Result<()>) -> hsa_dispatch::Result<T>,
    ) -> Result<T> {
        let hold = virtual_gpu::attached().map(virtual_gpu::Device::hold);
        let measured = measure(&mut || run(self));
        drop(hold);
        self.launches += u64::from(launches * BATCH);
        for queue in [self.stream.queue(), self.other.queue(), &self.queue] {
            while queue.read_index()? < queue.write_index()? {
                queue.check()?;
                thread::yield_now();
            }
        }
        Ok(measured?)
    }

    /// Fails unless the GPU has counted every launch.
    pub fn check(mut self) -> Result<()> {
        self.stream.synchronize().and_then(|()| self.other.synchronize())?;
        let counted = self.total.to_vec()?[0];
        ensure!(
            counted == self.launches,
            "the GPU counted {counted} of {} launches",
            self.launches
        );
        Ok(())
    }
}
