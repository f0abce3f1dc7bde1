//! The observer hears of exactly the bytes that a kernel touches.

use std::collections::BTreeSet;

use amdgpu_isa::{Access, AccessKind, Target};

use crate::gpu::Gpu;

const SOURCE: &str =
    "kernel void gather(global uint *out, global const uint *index, global ushort *in) {
    uint id = __builtin_amdgcn_workgroup_id_x() * 100 + __builtin_amdgcn_workitem_id_x();
    uint at = index[id];
    if (at % 5) out[id] = in[at];
    else __atomic_fetch_or(&out[id], 1, __ATOMIC_RELAXED);
}";

/// Runs `gather`, and returns the addresses of `out` and `in` with the vector accesses.
fn gather(target: Target, indices: &[u32], observe: bool) -> (u64, u64, Vec<Access>) {
    let mut gpu = Gpu::opencl(target, SOURCE, "");
    let (out, index, input) = (gpu.upload(indices), gpu.upload(indices), gpu.upload(&[0u16; 1000]));
    let mut dispatch = gpu.linear("gather", indices.len() as u32, 100, &[out, index, input]);
    dispatch.observe = observe;
    let counters = gpu.run(&dispatch).unwrap();
    let gathered = indices.iter().filter(|&at| at % 5 != 0).count();
    assert_eq!(counters.global_loads, (indices.len() + gathered) as u64);
    assert_eq!(counters.global_stores, indices.len() as u64);
    let (scalar, vector): (Vec<Access>, _) =
        gpu.accesses.lock().unwrap().iter().partition(|access| access.scalar);
    assert_eq!(scalar.iter().any(|access| access.address == dispatch.kernarg_address), observe);
    (out, input, vector)
}

#[test]
fn scattered_accesses_are_reported_byte_for_byte() {
    let random = &mut fastrand::Rng::with_seed(3);
    // Runs, repeats, steps back and jumps.
    let mut at = 0;
    let indices = Vec::from_iter((0..700).map(|_| {
        at = (at + [1, 1, 1, 0, 999, 2, 417][random.usize(..7)]) % 1000;
        at
    }));
    for &target in Target::ALL {
        let (out, input, accesses) = gather(target, &indices, true);
        let reported = |kind: AccessKind, from: u64| -> BTreeSet<u64> {
            let chosen =
                accesses.iter().filter(|access| access.kind == kind && access.address >= from);
            chosen.flat_map(|access| access.address..access.address + access.size).collect()
        };
        let (mut read, mut written, mut updated) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for (id, at) in (0..).zip(indices.iter().map(|&at| u64::from(at))) {
            if at % 5 == 0 {
                updated.extend(out + 4 * id..out + 4 * id + 4);
            } else {
                written.extend(out + 4 * id..out + 4 * id + 4);
                read.extend(input + 2 * at..input + 2 * at + 2);
            }
        }
        assert_eq!(reported(AccessKind::Read, input), read);
        assert_eq!(reported(AccessKind::Write, 0), written);
        assert_eq!(reported(AccessKind::Atomic, 0), updated);
    }
}

#[test]
fn a_linear_sweep_is_one_range_for_each_instruction() {
    let (out, _, accesses) = gather(Target::Gfx90a, &[1; 5000], true);
    let mut sizes: Vec<_> = accesses.iter().map(|access| access.size).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [2, 20_000, 20_000]);
    assert!(
        accesses.iter().any(|access| (access.address, access.kind) == (out, AccessKind::Write))
    );
}

#[test]
fn nothing_is_reported_unless_asked() {
    assert_eq!(gather(Target::Gfx90a, &[1; 200], false).2, []);
}
