//! What sets the targets apart: their topology, limits, dies and clocks.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::time::{Duration, Instant};

use hsa_sys::*;
use virtual_gpu::{FindingKind, Target};

use crate::failures::stops_only_its_own_queue;
use crate::hsa::{Buffer, Hsa, call, get, on, settle, where_known};
use crate::memory::{access, copies_a_rectangle};
use crate::packets::exercise;
use crate::queue::{Packet, Queue};

const NONE: Buffer = Buffer::NONE;

/// What AMD's documents say of a target.
struct Facts {
    wave_size: u32,
    lds_kib: u32,
    /// The most vector registers that a wave can have in a workgroup of 1,024.
    registers: u32,
}

fn agent_info(hsa: &Hsa, attribute: u32) -> u32 {
    get!(hsa_agent_get_info(hsa.gpus[0], attribute) -> u32)
}

fn describes_itself(hsa: &Hsa, facts: &Facts) {
    let name = get!(hsa_agent_get_info(hsa.gpus[0], HSA_AGENT_INFO_NAME) -> [u8; 64]);
    let name = CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap();
    assert_eq!(name, hsa.device.config().targets()[0].name());
    assert_eq!(agent_info(hsa, HSA_AGENT_INFO_WAVEFRONT_SIZE), facts.wave_size);
}

fn has_its_lds(hsa: &Hsa, facts: &Facts) {
    let kernel = hsa.build(
        "kernel void test(global uint *to, global uint *from, uint n) {
            volatile local uint shared[1];
            shared[n] = n;
            to[0] = shared[n];
        }",
        "",
    );
    let (queue, result, bytes) = (hsa.queue(), hsa.host(1), facts.lds_kib << 10);
    let packet = Packet::dispatch(kernel, 1, hsa.kernargs(result, NONE, bytes / 4 - 1));
    queue.run(packet.with(|packet| packet.group_segment_size = bytes));
    assert_eq!(result.read(), [bytes / 4 - 1]);
    queue.submit(packet.with(|packet| packet.group_segment_size = bytes + 4));
    assert_eq!(queue.error(), HSA_STATUS_ERROR_INVALID_ALLOCATION);
    assert_eq!(hsa.findings(), [FindingKind::MalformedPacket]);
}

fn has_its_registers(hsa: &Hsa, facts: &Facts) {
    let in_full_group = |registers: u32| {
        let last = registers - 1;
        let source = format!("kernel void test() {{ __asm__ volatile(\"\" ::: \"v{last}\"); }}");
        let kernel = hsa.build(&source, "-mcumode");
        Packet::dispatch(kernel, 1024, hsa.host(80)).with(|p| p.workgroup_size_x = 1024)
    };
    let queue = hsa.queue();
    queue.run(in_full_group(facts.registers));
    queue.submit(in_full_group(facts.registers + 1));
    // ROCr 5.2 has a status for it, but gives this one, as later ones do for the driver's exception.
    assert_eq!(queue.error(), HSA_STATUS_ERROR_INVALID_ISA);
    assert_eq!(hsa.findings(), [FindingKind::MalformedPacket]);
}

/// Each size is just above what the queue has, and the last is good for one dispatch only.
fn grows_its_scratch(hsa: &Hsa) {
    let (queue, sums) = (hsa.queue(), hsa.host(64));
    let mut earlier = 0;
    for (n, bytes) in [(3, 512), (4, 1024), (5, 2048), (6, 32 << 10), (7, 32 << 10)] {
        let packet = hsa.dispatch("use_scratch", 64, sums, NONE, n);
        queue.run(packet.with(|packet| packet.private_segment_size = bytes));
        assert_eq!(sums.read()[2], n * (n - 1));
        // SAFETY: the queue is the start of an `amd_queue_t`, with `compute_tmpring_size` there.
        let per_wave = unsafe { queue.raw.byte_add(140).cast::<u32>().read_volatile() } >> 12;
        assert!(bytes > 2048 || per_wave > earlier, "the runtime was not asked for {bytes} bytes");
        earlier = per_wave;
    }
}

/// The die and the compute unit of each of 64 workgroups.
fn places(hsa: &Hsa, queue: &Queue) -> Vec<(u32, u32)> {
    // The immediate of `s_getreg` has the register's number, and the field's offset and width.
    let source = "
        #define FIELD(id, offset, bits) __builtin_amdgcn_s_getreg(id | offset << 6 | (bits - 1) << 11)
        kernel void test(global uint *to) {
            uint die = 0;
        #if __GFX8__ || __GFX9__
            uint unit = FIELD(4, 8, 4);
        #else
            uint unit = 2 * FIELD(23, 10, 4) + FIELD(23, 8, 1);
        #endif
        #if __gfx942__ || __gfx950__
            die = FIELD(20, 0, 4);
        #endif
            to[__builtin_amdgcn_workgroup_id_x()] = die << 16 | unit;
        }";
    let found = hsa.host(64);
    queue.run(Packet::dispatch(hsa.build(source, ""), 64 * 64, hsa.kernargs(found, NONE, 0)));
    found.read().into_iter().map(|place| (place >> 16, place & 0xffff)).collect()
}

fn set_mask(queue: &Queue, mask: u32) {
    _ = call!(hsa_amd_queue_cu_set_mask(queue.raw, 32, &mask));
}

fn keeps_to_its_mask(hsa: &Hsa) {
    let queue = hsa.queue();
    let count = agent_info(hsa, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
    assert_eq!(BTreeSet::from_iter(places(hsa, &queue)), (0..count).map(|n| (0, n)).collect());
    set_mask(&queue, 0b1100_1100);
    assert_eq!(BTreeSet::from_iter(places(hsa, &queue)), [2, 3, 6, 7].map(|n| (0, n)).into());
}

macro_rules! targets {
    ($($target:ident: $wave_size:literal, $lds_kib:literal, $registers:literal;)*) => {
        $(mod $target {
            use super::*;

            const OPTIONS: &str = concat!("harsh=1,check,target=", stringify!($target));

            #[test]
            fn computes_and_copies() {
                where_known(OPTIONS, |hsa| {
                    exercise(hsa);
                    copies_a_rectangle(hsa);
                    grows_its_scratch(hsa);
                    keeps_to_its_mask(hsa);
                });
            }

            #[test]
            fn has_its_limits_and_reports_errors() {
                where_known(OPTIONS, |hsa| {
                    stops_only_its_own_queue(hsa);
                    assert!(hsa.findings().iter().all(|&kind| kind == FindingKind::MalformedPacket));
                    let facts = Facts { wave_size: $wave_size, lds_kib: $lds_kib, registers: $registers };
                    describes_itself(hsa, &facts);
                    has_its_lds(hsa, &facts);
                    has_its_registers(hsa, &facts);
                });
            }
        })*

        /// gfx803 has no copy engine for rectangles, and `packets` covers it.
        #[test]
        fn no_target_is_left_out() {
            let names = Vec::from_iter(Target::ALL.iter().map(|target| target.name()));
            let tested = ["gfx803", $(stringify!($target)),*];
            assert_eq!(BTreeSet::from_iter(names), tested.into());
        }
    };
}

targets! {
    gfx906: 64, 64, 64;
    gfx90a: 64, 64, 128;
    gfx942: 64, 64, 128;
    gfx950: 64, 160, 128;
    gfx1030: 32, 64, 64;
    gfx1100: 32, 64, 96;
    gfx1151: 32, 64, 96;
    gfx1201: 32, 64, 96;
}

fn spreads_over_its_dies(hsa: &Hsa) {
    let (queue, dies) = (hsa.queue(), agent_info(hsa, HSA_AMD_AGENT_INFO_NUM_XCC));
    assert_eq!(agent_info(hsa, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT), 4 * dies);
    exercise(hsa);
    grows_its_scratch(hsa);
    assert_eq!(BTreeSet::from_iter(places(hsa, &queue)).len() as u32, 4 * dies);

    let bits = Vec::from_iter((dies..2 * dies).chain([1, 3 * dies]));
    set_mask(&queue, bits.iter().map(|bit| 1 << bit).sum());
    let found = places(hsa, &queue);
    assert!(found.iter().zip(0..).all(|(place, group)| place.0 == group % dies));
    let named = bits.iter().map(|bit| (bit % dies, bit / dies));
    assert_eq!(BTreeSet::from_iter(found), named.collect());

    set_mask(&queue, 0b111);
    let done = queue.start(hsa.dispatch("nothing", 1, NONE, NONE, 0));
    settle();
    assert_eq!(done.value(), 1, "a die has no unit");
    set_mask(&queue, u32::MAX);
    done.wait();
}

#[test]
fn gfx942_can_have_several_dies() {
    where_known("target=gfx942,dies=4,harsh=1,check", spreads_over_its_dies);
}

#[test]
fn gfx950_can_have_several_dies() {
    where_known("target=gfx950,dies=8,harsh=1,check", spreads_over_its_dies);
}

#[test]
fn gfx1151_is_integrated() {
    where_known("target=gfx1151+gfx1100,check", |hsa| {
        let is_apu = |gpu: usize| {
            let attribute = HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES;
            let flags = get!(hsa_agent_get_info(hsa.gpus[gpu], attribute) -> [u8; 8]);
            flags[0] >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU & 1 != 0
        };
        assert_eq!([0, 1].map(is_apu), [true, false]);
        let reachable =
            |gpu| access(hsa, hsa.cpus[gpu], gpu) != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
        assert_eq!([0, 1].map(reachable), [true, false]);
        let (input, output) = (hsa.vram(0, 64).write(0..), hsa.host(64));
        hsa.queue().run(hsa.dispatch("add", 64, output, input, 5));
        assert_eq!(output.read(), Vec::from_iter(5..69));
    });
}

#[test]
fn the_shader_clock_runs_at_the_rate_that_the_agent_reports() {
    on("", |hsa| {
        let source = "kernel void test(global ulong *to, global uint *from, uint n) {
            to[0] = __builtin_amdgcn_s_memrealtime();
            ulong start = __builtin_amdgcn_s_memtime();
            to[1] = __builtin_amdgcn_s_memrealtime();
            while (__builtin_amdgcn_s_memtime() - start < n) __builtin_amdgcn_s_sleep(1);
            to[2] = __builtin_amdgcn_s_memrealtime();
            to[4] = __builtin_amdgcn_s_memtime() - start;
            to[3] = __builtin_amdgcn_s_memrealtime();
        }";
        let megahertz = agent_info(hsa, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY);
        let (kernel, queue, times) = (hsa.build(source, ""), hsa.queue(), hsa.host(10));
        let start = Instant::now();
        queue.run(Packet::dispatch(kernel, 1, hsa.kernargs(times, NONE, megahertz * 20_000)));
        assert!(start.elapsed() >= Duration::from_millis(20));
        // The real-time clock runs at 100 MHz, and brackets each reading of the other.
        let low = Vec::from_iter(times.read().into_iter().step_by(2));
        let [least, most] = [low[2].wrapping_sub(low[1]), low[3].wrapping_sub(low[0])];
        let ticks = (u64::from(low[4]) * 100 / u64::from(megahertz)) as u32;
        assert!((least - 2..most + 2).contains(&ticks), "{least} {ticks} {most}");
    });
}

#[test]
fn a_trap_leaves_no_core_dump() {
    on("", |hsa| {
        let queue = hsa.queue();
        queue.submit(hsa.dispatch("trap", 1, NONE, NONE, 0));
        assert_eq!(queue.error(), HSA_STATUS_ERROR_EXCEPTION);
    })
    .inspect(|child| assert!(!child.stderr.contains("core dump"), "{}", child.stderr));
}
