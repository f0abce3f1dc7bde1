//! What a kernel learns from the device around it, and what the device hears of tolerated faults.

use amdgpu_isa::Target::{self, Gfx90a, Gfx942, Gfx950, Gfx1030, Gfx1100, Gfx1201};
use test_support::Compile;

use crate::gpu::{CYCLES_PER_TICK, Gpu, location};

/// What each of `groups` workgroups gets from `expression`.
fn values(target: Target, groups: u32, expression: &str) -> Vec<u64> {
    let source = format!(
        "#define REGISTER(id, at, bits) __builtin_amdgcn_s_getreg(id | at << 6 | bits - 1 << 11)
        extern \"C\" __attribute__((global)) void ask(unsigned long *out) {{ out[__builtin_amdgcn_workgroup_id_x()] = {expression}; }}"
    );
    let mut gpu = Gpu::new(target, &Compile::bare_hip(&source, target.name()).flags("-w").build());
    let out = gpu.upload(&vec![0u64; groups as usize]);
    gpu.call("ask", groups, 1, &[out]);
    gpu.read(out, groups as usize)
}

/// The fields are those that HIP's `__smid` reads.
#[test]
fn a_workgroup_finds_its_compute_unit() {
    let gcn = "REGISTER(4, 8, 4) | REGISTER(4, 12, 1) << 8 | REGISTER(4, 13, 3) << 16";
    let dies = format!("{gcn} | REGISTER(20, 0, 4) << 24");
    let rdna = "2 * REGISTER(23, 10, 4) + REGISTER(23, 8, 1) | REGISTER(23, 16, 1) << 8 | REGISTER(23, 18, 3) << 16";
    for (target, expression) in [(Gfx90a, gcn), (Gfx942, &dies), (Gfx1030, rdna), (Gfx1201, rdna)] {
        let expected = (0..300).map(location).map(|at| {
            let die = if target == Gfx942 { at.die } else { 0 };
            u64::from(u32::from_le_bytes([at.compute_unit, at.array, at.engine, die]))
        });
        assert_eq!(values(target, 300, expression), expected.collect::<Vec<_>>(), "{target}");
    }
}

#[test]
fn the_two_clocks_run_at_their_own_rates() {
    for target in [Gfx90a, Gfx1030, Gfx1100, Gfx1201] {
        let step = |clock: &str| format!("({{ auto start = {clock}; {clock} - start; }})");
        let both = format!(
            "{} << 32 | {}",
            step("__builtin_readsteadycounter()"),
            step("__builtin_readcyclecounter()")
        );
        let both = values(target, 1, &both)[0];
        // gfx12 reads its cycles in three steps, each of which takes time on this device.
        let reads = if target == Gfx1201 { 3 } else { 1 };
        assert_eq!(
            (both >> 32, both & 0xffff_ffff),
            (100, 100 * reads * CYCLES_PER_TICK),
            "{target}"
        );
    }
}

#[test]
fn an_access_beyond_the_lds_runs_as_on_hardware_and_is_reported_once() {
    // Each lane keeps 64 bytes from the last, so that some are in the allocation and some past it.
    let text =
        "v_lshlrev_b32 v1, 6, v0; v_add_u32 v2, 1, v0; ds_write_b32 v1, v2; ds_read_b32 v2, v1;
        v_lshlrev_b32 v1, 2, v0; global_store_dword v1, v2, s[0:1]; s_endpgm";
    for (target, allocated) in [(Gfx90a, 512), (Gfx950, 1280)] {
        for observe in [false, true] {
            let mut gpu = Gpu::assembled(target, text);
            let mut dispatch = gpu.linear("main", 128, 64, &[]);
            dispatch.kernarg_address = gpu.upload(&[9u32; 64]);
            (dispatch.group_segment_size, dispatch.observe) = (252, observe);
            gpu.run(&dispatch).unwrap();
            let expected = (0..64).map(|lane| if 64 * lane < allocated { lane + 1 } else { 0 });
            assert_eq!(gpu.read::<u32>(dispatch.kernarg_address, 64), expected.collect::<Vec<_>>());

            let message = "LDS access at byte 256, but the group segment has 252 bytes";
            let reports = gpu
                .tolerated
                .iter()
                .map(|fault| (fault.kind.to_string(), fault.pc - dispatch.kernel_object - 256));
            let expected = [8, 16].map(|pc| (message.to_string(), pc));
            assert_eq!(reports.collect::<Vec<_>>(), expected[..2 * usize::from(observe)]);
        }
    }
}

#[test]
fn gfx950_has_more_lds() {
    let text = "v_mov_b32 v1, 163836; v_mov_b32 v2, 5; ds_write_b32 v1, v2; ds_read_b32 v2, v1;
        global_store_dword v0, v2, s[0:1]; s_endpgm";
    for (target, outcome) in [(Gfx950, Some(5)), (Gfx1100, None)] {
        let mut gpu = Gpu::assembled(target, text);
        let mut dispatch = gpu.linear("main", 1, 1, &[]);
        dispatch.group_segment_size = 160 << 10;
        let result = gpu.run(&dispatch).map(|_| gpu.read::<u32>(dispatch.kernarg_address, 1)[0]);
        assert_eq!(result.ok(), outcome);
    }
}
