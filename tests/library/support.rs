//! What the tests share: a GPU, the kernels of `kernels.hip`, and ways to hold work back.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fmt};

use hsa_dispatch::{
    Buffer, Device, ErrorKind, Gpu, Grid, Kernel, Module, QueueOptions, Result, Runtime,
    RuntimeOptions, Stream, StreamOptions, Wait,
};
use test_support::{Compile, Finished, isolated_with};

/// Long enough for work that is wrongly let through to show.
pub(crate) const A_WHILE: Duration = Duration::from_millis(30);
pub(crate) const BRIEFLY: Wait = Wait::BLOCK.timeout(A_WHILE);
/// Only a hang reaches it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const PATIENTLY: Wait =
    Wait::spin_then_block(Duration::from_micros(100)).timeout(PATIENCE);

pub(crate) fn runtime() -> Runtime {
    match env::var_os("HSA_DISPATCH_DEVICE") {
        Some(_) => Runtime::open(),
        None => RuntimeOptions::new().device(Device::Virtual(None)).open(),
    }
    .unwrap()
}

/// Whether the runtime under test is ROCr 7 or later, the first to know gfx950.
pub(crate) fn is_rocr_7() -> bool {
    runtime_knows("gfx950")
}

pub(crate) fn runtime_knows(target: &str) -> bool {
    let library = hsa_dispatch::raw::sys::Library::open(
        env::var_os("HSA_DISPATCH_RUNTIME").as_deref().map(AsRef::as_ref),
    );
    test_support::runtime_knows(library.unwrap().path(), target)
}

pub(crate) fn gpu() -> Gpu {
    runtime().gpu(0).unwrap()
}

/// Runs `body` in a process of its own, on a virtual GPU with these further options.
#[track_caller]
pub(crate) fn on_virtual(options: &str, body: impl FnOnce(Gpu, &'static virtual_gpu::Device)) {
    with_virtual_options(options, &[], || body(gpu(), virtual_gpu::attached().unwrap()));
}

/// Like [`on_virtual`], with more variables, and without starting the runtime.
#[track_caller]
pub(crate) fn with_virtual_options(
    options: &str,
    variables: &[(&str, &str)],
    body: impl FnOnce(),
) -> Option<Finished> {
    let inherited = env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_default();
    let options = [&inherited, options]
        .iter()
        .filter(|part| !part.is_empty())
        .copied()
        .collect::<Vec<_>>()
        .join(",");
    isolated_with(
        &[&[("HSA_DISPATCH_DEVICE", "virtual"), ("HSA_DISPATCH_VIRTUAL", &options)], variables]
            .concat(),
        body,
    )
}

pub(crate) fn code(gpu: Gpu) -> std::path::PathBuf {
    Compile::bare_hip(include_str!("kernels.hip"), &gpu.properties().name).build()
}

pub(crate) fn module(gpu: Gpu) -> Module {
    // SAFETY: the kernels have no constructors.
    unsafe { gpu.load(code(gpu)) }.unwrap()
}

pub(crate) fn kernels<const N: usize>(gpu: Gpu, names: [&str; N]) -> [Kernel; N] {
    let module = module(gpu);
    names.map(|name| module.kernel(name).unwrap())
}

/// One group.
pub(crate) fn lanes(count: u32) -> Grid {
    Grid::items(count).group_size(count)
}

/// With a ring of 64 packets.
pub(crate) fn small_stream(gpu: Gpu, wait: Wait) -> Stream {
    StreamOptions::new().queue(QueueOptions::new().size(64)).wait(wait).create(gpu).unwrap()
}

/// An engine does each of its copies to or from the host.
pub(crate) fn stream_with_engines(gpu: Gpu) -> Stream {
    StreamOptions::new().host_copy_limit(0).create(gpu).unwrap()
}

/// What the kernel `fold` makes of these values.
pub(crate) fn folded(values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(0, |state: u32, value| state.wrapping_mul(31).wrapping_add(value))
}

/// Asserts the kind of an error, and that its text has each of `parts`.
#[track_caller]
pub(crate) fn refused<T: fmt::Debug>(
    result: Result<T>,
    kind: ErrorKind,
    parts: &[&str],
) -> hsa_dispatch::Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
    error
}

/// Waits until `condition` holds.
#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Ends the kernel `await`.
pub(crate) fn raise(flag: &Buffer<u32>) {
    // SAFETY: the flag is host memory that is only used with atomics.
    unsafe { AtomicU32::from_ptr(flag.host_pointer().unwrap()) }.store(1, Ordering::Release);
}

/// A kernel that blocks a stream until this is opened or dropped.
pub(crate) struct Blocker {
    kernel: Kernel,
    flag: Buffer<u32>,
}

impl Blocker {
    pub(crate) fn new(gpu: Gpu) -> Self {
        let [kernel] = kernels(gpu, ["await"]);
        Self { kernel, flag: gpu.alloc_host(1).unwrap() }
    }

    pub(crate) fn block(&self, stream: &mut Stream) {
        // SAFETY: the kernel reads the flag with atomics.
        unsafe { stream.launch(&self.kernel, lanes(1), (&self.flag,)) }.unwrap();
    }

    pub(crate) fn open(&self) {
        raise(&self.flag);
    }

    /// Opens a while after `body` has started, which must not return before that.
    pub(crate) fn open_during<R>(&self, body: impl FnOnce() -> R) -> R {
        let opened = std::sync::atomic::AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(A_WHILE);
                opened.store(true, Ordering::SeqCst);
                self.open();
            });
            let result = body();
            assert!(opened.load(Ordering::SeqCst), "it did not wait for the blocked stream");
            result
        })
    }
}

impl Drop for Blocker {
    fn drop(&mut self) {
        self.open();
    }
}

/// Launches a kernel of `kernels.hip`, each of which stays within one value for each work-item.
pub(crate) fn launch(
    stream: &mut Stream,
    kernel: &Kernel,
    grid: Grid,
    args: impl hsa_dispatch::Args,
) -> Result<()> {
    // SAFETY: each test passes buffers that are as long as its grid.
    unsafe { stream.launch(kernel, grid, args) }
}

pub(crate) fn submit(stream: &mut Stream, prepared: &hsa_dispatch::Prepared) -> Result<()> {
    // SAFETY: as for `launch`.
    unsafe { stream.submit(prepared) }
}

pub(crate) fn replay(stream: &mut Stream, graph: &hsa_dispatch::Graph) -> Result<()> {
    // SAFETY: as for `launch`.
    unsafe { stream.replay(graph) }
}
