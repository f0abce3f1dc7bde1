//! Living with HIP in one process.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::{env, fs, ptr, thread};

use hsa_dispatch::{Buffer, ErrorKind, Gpu, HipStream, Result, Stream};
use libloading::Library;
use test_support::Compile;

use crate::fences::{WITH_AGENT_ACQUIRES, headers};
use crate::soak::length;
use crate::support::*;

type Handle = *mut c_void;

/// Calls a function of HIP that has these parameters, and gives its status.
macro_rules! status {
    ($hip:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let (library, name) = (&$hip.library, stringify!($name).as_bytes());
        // SAFETY: each use spells out HIP's signature, and passes what that function needs.
        unsafe { library.get::<unsafe extern "C" fn($($type),*) -> i32>(name).unwrap()($($argument),*) }
    }};
}

macro_rules! call {
    ($($call:tt)*) => { assert_eq!(status!($($call)*), 0, stringify!($($call)*)) };
}

/// The HIP that belongs to the runtime under test, with the kernels of `kernels.hip`.
struct Hip {
    library: Library,
    module: usize,
}

static HIP: OnceLock<Hip> = OnceLock::new();

impl Hip {
    fn load(gpu: Gpu) -> Option<&'static Self> {
        let beside = |name| gpu.runtime().path().with_file_name(name);
        let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
        let Some(path) = names.map(beside).into_iter().find(|path| path.exists()) else {
            test_support::skip("HIP is not installed beside the runtime");
            return None;
        };
        // SAFETY: it is HIP, and stays loaded.
        let mut hip = Self { library: unsafe { Library::new(path) }.unwrap(), module: 0 };
        // HIP 5.2 knows no later version.
        let code = Compile::bare_hip(include_str!("kernels.hip"), &gpu.properties().name);
        let code = fs::read(code.flags("-mcode-object-version=4").build()).unwrap().leak();
        call!(hip, hipModuleLoadData(&mut hip.module => *mut usize, code.as_ptr() => *const u8));
        Some(HIP.get_or_init(|| hip))
    }

    fn stream(&self) -> HipStream {
        const NON_BLOCKING: u32 = 1;
        let mut handle = ptr::null_mut();
        call!(self, hipStreamCreateWithFlags(&mut handle => *mut Handle, NON_BLOCKING => u32));
        // SAFETY: the stream is never destroyed.
        unsafe { HipStream::from_raw(handle) }.unwrap()
    }

    /// Launches a kernel that takes a pointer, and perhaps a number, with one work-item.
    fn launch(&self, stream: HipStream, kernel: &CStr, mut address: u64, mut value: u32) {
        let mut function = ptr::null_mut();
        call!(self, hipModuleGetFunction(
            &mut function => *mut Handle, self.module => usize, kernel.as_ptr() => *const c_char));
        let mut args: [Handle; 2] = [(&raw mut address).cast(), (&raw mut value).cast()];
        call!(self, hipModuleLaunchKernel(
            function => Handle, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 0 => u32,
            stream.as_raw() => Handle, args.as_mut_ptr() => *mut Handle, ptr::null_mut() => Handle));
    }

    fn fold(&self, stream: HipStream, state: &Buffer<u32>, value: u32) {
        self.launch(stream, c"fold", state.address(), value);
    }

    /// Blocks `stream` until the flag is raised.
    fn block(&self, stream: HipStream, gpu: Gpu) -> Buffer<u32> {
        let flag = gpu.alloc_host(1).unwrap();
        self.launch(stream, c"await", flag.address(), 0);
        flag
    }

    fn is_idle(&self, stream: HipStream) -> bool {
        status!(self, hipStreamQuery(stream.as_raw() => Handle)) == 0
    }

    fn synchronize(&self, stream: HipStream) {
        call!(self, hipStreamSynchronize(stream.as_raw() => Handle));
    }

    fn malloc(&self, gpu: Gpu, values: &[u32]) -> Buffer<u32> {
        const TO_DEVICE: i32 = 1;
        let (mut memory, bytes) = (ptr::null_mut(), size_of_val(values));
        call!(self, hipMalloc(&mut memory => *mut Handle, bytes => usize));
        call!(self, hipMemcpy(memory => Handle, values.as_ptr() => *const u32, bytes => usize, TO_DEVICE => i32));
        // SAFETY: it has that length, is never freed, and each test orders HIP's uses.
        unsafe { Buffer::from_raw(gpu, memory.cast(), values.len()) }
    }

    fn read<const N: usize>(&self, buffer: &Buffer<u32>) -> [u32; N] {
        const TO_HOST: i32 = 2;
        let mut values = [0; N];
        call!(self, hipMemcpy(values.as_mut_ptr() => *mut u32, buffer.address() => u64, 4 * N => usize, TO_HOST => i32));
        values
    }
}

/// HIP folds the even numbers below `2 * rounds` into `state`, and `stream` the odd ones.
fn take_turns(
    hip: &Hip,
    theirs: HipStream,
    stream: &mut Stream,
    state: &mut Buffer<u32>,
    rounds: u32,
) {
    let [fold] = kernels(stream.gpu(), ["fold"]);
    for round in 0..rounds {
        hip.fold(theirs, state, 2 * round);
        stream.wait_for_hip(theirs, (&mut *state,)).unwrap();
        launch(stream, &fold, lanes(1), (&mut *state, 2 * round + 1)).unwrap();
        stream.hand_to_hip(theirs, (&mut *state,)).unwrap();
    }
}

// Starting HIP takes most of a test's time, so one process has all of these.
#[test]
fn hip_and_our_streams_work_together() {
    // HIP's threads share queues, and may ring in any order there. The checker still takes the
    // doorbells of our streams literally, as those queues have a single producer.
    let inherited = env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_default();
    let options = Vec::from_iter(inherited.split(',').filter(|&it| it != "strict-doorbells"));
    test_support::isolated_with(&[("HSA_DISPATCH_VIRTUAL", &options.join(","))], || {
        let gpu = gpu();
        // SAFETY: no stream is used.
        refused(
            unsafe { HipStream::from_raw(ptr::null_mut()) },
            ErrorKind::Unsupported,
            &["not loaded HIP"],
        );
        let Some(hip) = Hip::load(gpu) else { return };
        our_packet_runs_on_memory_from_hip_malloc(gpu, hip);
        neither_direction_waits_on_the_host(gpu, hip);
        a_buffer_goes_back_and_forth(gpu, hip);
        threads_cross_with_more_streams_than_hip_has_queues(gpu, hip);
        the_default_stream_is_ordered_too(gpu, hip);
        hip_follows_our_other_streams_and_they_follow_hip(gpu, hip);
        hip_goes_on_when_our_stream_fails(gpu, hip);
        an_aborted_stream_keeps_the_buffers_that_hip_still_uses(gpu, hip);
        a_capturing_stream_is_refused(gpu, hip);
        the_manuals_example_runs(gpu, hip);
    });
}

fn our_packet_runs_on_memory_from_hip_malloc(gpu: Gpu, hip: &Hip) {
    let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
    let mut tracked = hip.malloc(gpu, &[1, 2, 3, 4]);
    launch(&mut stream, &fold, lanes(4), (tracked.address() as *mut u32, 5u32)).unwrap();
    launch(&mut stream, &fold, lanes(4), (&mut tracked, 6u32)).unwrap();
    stream.synchronize().unwrap();
    assert_eq!(hip.read(&tracked), [1, 2, 3, 4].map(|value| folded([value, 5, 6])));
}

fn neither_direction_waits_on_the_host(gpu: Gpu, hip: &Hip) {
    let (theirs, mut stream) = (hip.stream(), gpu.stream().unwrap());
    let (mut state, flag) = (hip.malloc(gpu, &[0]), hip.block(theirs, gpu));
    take_turns(hip, theirs, &mut stream, &mut state, 20);
    thread::sleep(A_WHILE);
    assert!(!stream.query().unwrap() && !hip.is_idle(theirs));
    raise(&flag);
    hip.synchronize(theirs);
    assert_eq!(hip.read(&state), [folded(0..40)]);
}

fn a_buffer_goes_back_and_forth(gpu: Gpu, hip: &Hip) {
    let (theirs, mut stream, rounds) =
        (hip.stream(), gpu.stream().unwrap(), length(500, 10_000) as u32);
    let mut state = hip.malloc(gpu, &[0]);
    take_turns(hip, theirs, &mut stream, &mut state, rounds);
    hip.synchronize(theirs);
    assert_eq!(hip.read(&state), [folded(0..2 * rounds)]);
    assert_eq!(stream.queue().write_index().unwrap(), 4 * u64::from(rounds));
}

fn threads_cross_with_more_streams_than_hip_has_queues(gpu: Gpu, hip: &Hip) {
    thread::scope(|scope| {
        for _ in 0..5 {
            let (theirs, mut stream) = (hip.stream(), small_stream(gpu, PATIENTLY));
            let mut state = gpu.zeroed::<u32>(1).unwrap();
            scope.spawn(move || {
                take_turns(hip, theirs, &mut stream, &mut state, 20);
                assert_eq!(state.to_vec().unwrap(), [folded(0..40)]);
                hip.synchronize(theirs);
            });
        }
    });
}

fn the_default_stream_is_ordered_too(gpu: Gpu, hip: &Hip) {
    // SAFETY: null is HIP's default stream.
    let theirs = unsafe { HipStream::from_raw(ptr::null_mut()) }.unwrap();
    let (mut stream, mut state) = (gpu.stream().unwrap(), hip.malloc(gpu, &[0]));
    let blocker = Blocker::new(gpu);
    blocker.block(&mut stream);
    take_turns(hip, theirs, &mut stream, &mut state, 2);
    assert_eq!(blocker.open_during(|| hip.read(&state)), [folded(0..4)]);
}

fn hip_follows_our_other_streams_and_they_follow_hip(gpu: Gpu, hip: &Hip) {
    let ([fold], blocker, theirs) = (kernels(gpu, ["fold"]), Blocker::new(gpu), hip.stream());
    let [mut first, mut border, mut last] = [(); 3].map(|()| gpu.stream().unwrap());
    let mut state = gpu.zeroed::<u32>(1).unwrap();
    blocker.block(&mut first);
    launch(&mut first, &fold, lanes(1), (&mut state, 1u32)).unwrap();
    border.hand_to_hip(theirs, (&mut state,)).unwrap();
    hip.fold(theirs, &state, 2);
    border.wait_for_hip(theirs, (&mut state,)).unwrap();
    launch(&mut last, &fold, lanes(1), (&mut state, 3u32)).unwrap();
    assert_eq!(blocker.open_during(|| state.to_vec()).unwrap(), [folded(1..4)]);
}

fn hip_goes_on_when_our_stream_fails(gpu: Gpu, hip: &Hip) {
    let ([trap], theirs) = (kernels(gpu, ["trap"]), hip.stream());
    for traps in [true, false] {
        let (mut stream, blocker) = (gpu.stream().unwrap(), Blocker::new(gpu));
        let state = hip.malloc(gpu, &[1]);
        blocker.block(&mut stream);
        launch(&mut stream, &trap, lanes(1), ()).unwrap();
        let handed = stream.hand_to_hip(theirs, ()).unwrap();
        hip.fold(theirs, &state, 2);
        thread::sleep(A_WHILE);
        assert!(!hip.is_idle(theirs));
        if traps {
            blocker.open()
        } else {
            stream.abort()
        }
        hip.synchronize(theirs);
        assert_eq!(hip.read(&state), [folded([1, 2])]);
        refused(
            handed.query(),
            ErrorKind::QueueFailed,
            &[if traps { "trapped" } else { "aborted" }],
        );
        refused(stream.hand_to_hip(theirs, ()), ErrorKind::QueueFailed, &[]);
        refused(stream.wait_for_hip(theirs, ()), ErrorKind::QueueFailed, &[]);
        assert!(hip.is_idle(theirs));
    }
}

fn an_aborted_stream_keeps_the_buffers_that_hip_still_uses(gpu: Gpu, hip: &Hip) {
    let (theirs, mut stream) = (hip.stream(), gpu.stream().unwrap());
    let (mut state, flag) = (gpu.zeroed::<u32>(1).unwrap(), hip.block(theirs, gpu));
    hip.fold(theirs, &state, 2);
    stream.wait_for_hip(theirs, (&mut state,)).unwrap();
    stream.abort();
    drop(stream);
    thread::scope(|scope| {
        let rewrite = scope.spawn(|| state.write(&[7]));
        thread::sleep(A_WHILE);
        assert!(!rewrite.is_finished());
        raise(&flag);
    });
    hip.synchronize(theirs);
    assert_eq!(state.to_vec().unwrap(), [7]);
}

fn a_capturing_stream_is_refused(gpu: Gpu, hip: &Hip) {
    const RELAXED: i32 = 2;
    let (theirs, mut stream, mut graph) = (hip.stream(), gpu.stream().unwrap(), ptr::null_mut());
    call!(hip, hipStreamBeginCapture(theirs.as_raw() => Handle, RELAXED => i32));
    refused(stream.hand_to_hip(theirs, ()), ErrorKind::Unsupported, &["capturing"]);
    refused(stream.wait_for_hip(theirs, ()), ErrorKind::Unsupported, &["capturing"]);
    call!(hip, hipStreamEndCapture(theirs.as_raw() => Handle, &mut graph => *mut Handle));
    assert_eq!(stream.queue().write_index().unwrap(), 0);
}

fn launch_in_hip(stream: Handle, address: u64) {
    // SAFETY: it is one of HIP's streams.
    HIP.wait().launch(unsafe { HipStream::from_raw(stream) }.unwrap(), c"fold", address, 2);
}

fn through_hip(stream: &mut Stream, hip: HipStream, values: &mut Buffer<u32>) -> Result<Vec<u32>> {
    stream.fill(&mut *values, 1)?;
    stream.hand_to_hip(hip, (&mut *values,))?;
    launch_in_hip(hip.as_raw(), values.address());
    stream.wait_for_hip(hip, (&mut *values,))?;
    values.to_vec() // the only wait on the host
}

fn the_manuals_example_runs(gpu: Gpu, hip: &Hip) {
    let (mut stream, mut values) = (gpu.stream().unwrap(), gpu.alloc(2).unwrap());
    assert_eq!(through_hip(&mut stream, hip.stream(), &mut values).unwrap(), [folded([1, 2]), 1]);
    let page = include_str!("../../docs/interop.md");
    let example = page.split("```").find_map(|block| block.strip_prefix("rust\n")).unwrap();
    assert!(include_str!("hip.rs").contains(example));
}

#[test]
fn a_stream_of_hip_on_another_gpu_is_ordered() {
    on_virtual("target=gfx90a+gfx90a", |first, _| {
        let Some(hip) = Hip::load(first) else { return };
        let (mut state, theirs) = (first.alloc_host::<u32>(1).unwrap(), hip.stream());
        let mut stream = runtime().gpu(1).unwrap().stream().unwrap();
        take_turns(hip, theirs, &mut stream, &mut state, 5);
        assert_eq!(state.to_vec().unwrap(), [folded(0..10)]);
        hip.synchronize(theirs);
    });
}

#[test]
fn crossings_have_system_fences_and_reuse_their_signals() {
    on_virtual(&format!("{WITH_AGENT_ACQUIRES},check"), |gpu, device| {
        let Some(hip) = Hip::load(gpu) else { return };
        let (theirs, mut stream, log) = (hip.stream(), gpu.stream().unwrap(), device.record());
        let mut state = gpu.zeroed::<u32>(1).unwrap();
        for _ in 0..20 {
            take_turns(hip, theirs, &mut stream, &mut state, 1);
            hip.synchronize(theirs);
            stream.synchronize().unwrap();
        }
        let round = [
            "barrier system/none",
            "fold system/agent",
            "barrier system/system",
            "barrier none/system",
        ];
        assert_eq!(headers(&log, &mut stream), round.repeat(20));
        let ours = stream.queue().as_raw() as u64;
        let waits = log.packets().into_iter().filter(|it| it.queue == ours && it.index % 4 == 0);
        let awaited: std::collections::HashSet<_> =
            waits.map(|it| it.bytes[8..16].to_vec()).collect();
        assert!(awaited.len() <= 2, "{awaited:?}");
        assert_eq!(state.to_vec().unwrap(), [folded([0, 1].repeat(20))]);
    });
}
