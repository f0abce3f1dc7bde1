//! What a program can ask about its kernels and errors: occupancy, ticks and sources.

use std::error::Error as _;
use std::{fs, io};

use hsa_dispatch::{Error, ErrorKind, Gpu, Grid, Module, OccupancyLimit, code_object};
use test_support::Compile;

use crate::support::*;

const PRELUDE: &str = "#define KERNEL extern \"C\" __attribute__((global)) void\n";

fn load(gpu: Gpu, source: &Compile) -> Module {
    // SAFETY: the kernels have no constructors.
    unsafe { gpu.load(source.build()) }.unwrap()
}

/// The group size, the highest vector and scalar register, and the KiB of LDS of each kernel.
fn shapes() -> Vec<[u32; 4]> {
    let vectors = [3, 23, 24, 47, 63, 64, 71, 84, 95, 96, 127, 128, 168, 191, 192, 255];
    // For registers the compiler counts waves and not whole groups, so these groups are small.
    let by_vectors = vectors.map(|register| [64, register, 9, 0]);
    let by_scalars = [70, 80, 90, 99].map(|register| [256, 3, register, 0]);
    let by_lds = [5, 10, 20, 30, 40, 60].map(|kib| [256, 3, 9, kib]);
    let by_group =
        [[64, 3, 9, 0], [128, 3, 9, 0], [1024, 3, 9, 0], [64, 3, 9, 10], [512, 3, 9, 40]];
    [&by_vectors[..], &by_scalars, &by_lds, &by_group].concat()
}

#[test]
fn occupancy_is_what_the_compiler_reports() {
    let (gpu, mut source) = (gpu(), PRELUDE.to_owned());
    for (index, [group, vector, scalar, kib]) in shapes().into_iter().enumerate() {
        let lds = format!(
            "__attribute__((shared)) volatile char lds[{kib} << 10]; lds[__builtin_amdgcn_workitem_id_x()] = 1;"
        );
        source += &format!(
            "KERNEL __attribute__((amdgpu_flat_work_group_size({group}, {group}))) k{index}() {{
                asm volatile(\"\" ::: \"v{vector}\", \"s{scalar}\"); {} }}\n",
            if kib == 0 { "" } else { &lds }
        );
    }
    let target = &gpu.properties().name;
    let is_rdna = target.len() > "gfx90a".len();
    for flags in ["", "-mcumode", "-mwavefrontsize64"].into_iter().take(if is_rdna { 3 } else { 1 })
    {
        let source = Compile::bare_hip(&source, target).flags(flags);
        let (module, listing) = (load(gpu, &source), source.flags("-S").build());
        let listing = fs::read_to_string(listing).unwrap();
        let reported = listing.lines().filter_map(|line| line.strip_prefix("; Occupancy: "));
        let reported: Vec<u32> = reported.map(|waves| waves.parse().unwrap()).collect();
        let ours = shapes().into_iter().enumerate().map(|(index, [group, ..])| {
            let kernel = module.kernel(&format!("k{index}")).unwrap();
            kernel.occupancy(lanes(group)).unwrap().waves_per_simd
        });
        assert_eq!(ours.collect::<Vec<_>>(), reported, "{target} {flags}");
    }
}

#[test]
fn occupancy_counts_groups_and_names_its_limit() {
    on_virtual("target=gfx90a", |gpu, _| {
        let source = format!(
            "{PRELUDE}KERNEL light() {{}}
            KERNEL __attribute__((amdgpu_flat_work_group_size(1, 256))) heavy() {{ asm volatile(\"\" ::: \"v199\"); }}"
        );
        let module = load(gpu, &Compile::bare_hip(&source, "gfx90a"));
        let [light, heavy] = ["light", "heavy"].map(|name| module.kernel(name).unwrap());
        // A compute unit has 4 SIMDs with 8 slots and 512 registers each, and 64 KiB of LDS.
        for (kernel, grid, groups, limit) in [
            (&light, lanes(256), 8, OccupancyLimit::Waves),
            (&light, Grid::items(3).group_size([16, 12]), 10, OccupancyLimit::Waves),
            (&light, lanes(64).lds(20_000), 3, OccupancyLimit::Lds),
            (&heavy, lanes(128), 4, OccupancyLimit::VectorRegisters),
        ] {
            let occupancy = kernel.occupancy(grid).unwrap();
            let expected = (groups * gpu.properties().compute_units, limit, 8);
            assert_eq!((occupancy.groups, occupancy.limit, occupancy.max_waves_per_simd), expected);
        }
        refused(heavy.occupancy(lanes(512)), ErrorKind::Grid, &["heavy", "limit of 256"]);
        refused(light.occupancy(lanes(64).lds(1 << 20)), ErrorKind::Grid, &["LDS"]);
        refused(light.occupancy(Grid::items(64)), ErrorKind::Grid, &["no group size"]);
        refused(light.occupancy(lanes(0)), ErrorKind::Grid, &["empty"]);
    });
}

#[test]
fn a_kernels_ticks_lie_within_its_event() {
    let gpu = gpu();
    let source = format!(
        "{PRELUDE}KERNEL stamp(unsigned long *ticks, unsigned *flags) {{
            ticks[0] = __builtin_readsteadycounter();
            __atomic_store_n(flags + 1, 1, __ATOMIC_SEQ_CST);
            while (!__atomic_load_n(flags, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
            ticks[1] = __builtin_readsteadycounter();
        }}"
    );
    let stamp =
        load(gpu, &Compile::bare_hip(&source, &gpu.properties().name)).kernel("stamp").unwrap();
    let (mut ticks, flags) = (gpu.alloc::<u64>(2).unwrap(), gpu.alloc_host::<u32>(2).unwrap());
    let mut stream = gpu.stream().unwrap();
    // SAFETY: the kernel writes two ticks, and uses the flags with atomics.
    let event = unsafe { stream.launch_recorded(&stamp, lanes(1), (&mut ticks, &flags)) }.unwrap();
    // SAFETY: the second flag is mapped, and only the kernel writes it.
    eventually(|| unsafe { flags.host_pointer().unwrap().add(1).read_volatile() } != 0);
    std::thread::sleep(A_WHILE);
    raise(&flags);
    let [start, end] = ticks.to_vec().unwrap()[..] else { unreachable!() };
    let (inner, outer) = (gpu.timing_of_ticks(start, end).unwrap(), event.timing().unwrap());
    // The runtime's comparison of the two clocks is only so exact.
    let slack = A_WHILE.as_nanos() as u64 / 3;
    assert!(inner.duration() >= A_WHILE * 9 / 10, "{inner:?}");
    assert!(outer.start_ns <= inner.start_ns + slack, "{inner:?} {outer:?}");
    assert!(inner.end_ns <= outer.end_ns + slack, "{inner:?} {outer:?}");
    assert!(gpu.timing_of_ticks(end, start).unwrap().duration().is_zero());
}

#[test]
fn an_error_gives_the_one_that_it_came_from() {
    fn source<T: std::error::Error + 'static>(error: &Error) -> &T {
        error.source().unwrap().downcast_ref().unwrap()
    }
    let gpu = gpu();
    // SAFETY: neither is a code object.
    let [missing, garbage] =
        unsafe { [gpu.load("no-such-file"), gpu.load_bytes(b"garbage")] }.map(Result::unwrap_err);
    assert_eq!(source::<io::Error>(&missing.clone()).kind(), io::ErrorKind::NotFound);
    assert!(garbage.to_string().contains(&source::<code_object::Error>(&garbage).to_string()));
    let miss = module(gpu).kernel("no_such_kernel").unwrap_err();
    assert!(source::<code_object::LookupError>(&miss).to_string().contains("no_such_kernel"));
    assert!(runtime().gpu(99).unwrap_err().source().is_none());
}

/// The third launch finds everything as the second left it, and so takes the fast path.
#[test]
fn every_launch_of_a_debug_build_gets_its_services_and_its_own_queue() {
    on_virtual("", |gpu, device| {
        let source = format!("{PRELUDE}KERNEL idle(unsigned value) {{}}");
        let source = Compile::bare_hip(&source, &gpu.properties().name).flags("-O0");
        let idle = load(gpu, &source).kernel("idle").unwrap();
        let offset = |kind| {
            let (mut args, kind) =
                (idle.metadata().args.iter().flatten(), code_object::ArgKind::Hidden(kind));
            args.find(|arg| arg.kind == kind).unwrap().offset as usize
        };
        let [hostcall, queue] =
            [code_object::Hidden::HostcallBuffer, code_object::Hidden::QueuePtr].map(offset);
        for mut stream in [gpu.stream().unwrap(), gpu.stream().unwrap()] {
            let log = device.record();
            (0..3).for_each(|_| launch(&mut stream, &idle, lanes(5), (7u32,)).unwrap());
            stream.synchronize().unwrap();
            let launches = log.packets().into_iter().filter(|packet| packet.kernel.is_some());
            let segments: Vec<_> = launches.map(|packet| packet.kernargs).collect();
            assert_eq!(segments[1..], [segments[0].clone(), segments[0].clone()]);
            let word = |at: usize| bytemuck::pod_read_unaligned::<u64>(&segments[2][at..at + 8]);
            assert!(word(hostcall) != 0 && word(queue) == stream.queue().as_raw() as u64);
        }
    });
}
