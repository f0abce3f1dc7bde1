//! A kernel that goes wrong ends in a fault that says how and where, and harms nothing else.

use amdgpu_isa::Target::{self, Gfx90a};
use amdgpu_isa::{AccessKind, CodeCache, Dispatch, Executor, FaultKind, Launch, Progress};

use crate::decoding::random_instructions;
use crate::gpu::{BUDGET, Gpu};

/// The message of a one-wave kernel's fault, and the offset of its pc from the entry.
fn fault_of(text: &str, adjust: impl FnOnce(&mut Gpu, &mut Dispatch)) -> (String, u64) {
    let mut gpu = Gpu::assembled(Gfx90a, text);
    let mut dispatch = gpu.linear("main", 64, 64, &[]);
    dispatch.kernarg_address = gpu.upload_at(0x1000, &[0u32; 62]);
    (dispatch.group_segment_size, dispatch.private_segment_size) = (252, 16);
    adjust(&mut gpu, &mut dispatch);
    let fault = gpu.run(&dispatch).expect_err(text);
    (fault.kind.to_string(), fault.pc.wrapping_sub(dispatch.kernel_object + 256))
}

#[test]
#[rustfmt::skip]
fn each_fault_names_its_cause_and_its_instruction() {
    let illegal = "illegal or unsupported instruction";
    for (text, message) in [
        ("global_load_dword v1, v0, s[0:1]", "read of unmapped address 0x10f8"),
        ("global_store_dword v0, v0, s[0:1] offset:-4", "write of unmapped address 0xffc"),
        ("global_load_dwordx4 v[4:7], v0, s[0:1]", "read of unmapped address 0x10f8"),
        ("s_load_dwordx16 s[4:19], s[0:1], 200", "read of unmapped address 0x10f8"),
        ("global_atomic_add v0, v0, s[0:1] offset:2", "atomic on misaligned address 0x1002"),
        ("scratch_store_dword v0, v0, off", "scratch access at byte 16, but the private segment has 16 bytes"),
        ("s_trap 2", "trap 2"),
        ("v_cubeid_f32 v1, v0, v0, v0", &format!("{illegal}: v_cubeid_f32 [0xd1c40001]")),
        ("s_sethalt 1", &format!("{illegal}: s_sethalt 1")),
        ("s_getreg_b32 s4, hwreg(7)", &format!("{illegal}: s_getreg_b32 with hardware register 7")),
    ] {
        let text = format!("v_lshlrev_b32 v0, 2, v0; {text}; s_endpgm");
        assert_eq!(fault_of(&text, |_, _| ()), (message.into(), 4), "{text}");
    }
}

#[test]
fn permissions_are_enforced() {
    let read_only =
        |gpu: &mut Gpu, _: &mut Dispatch| gpu.regions.last_mut().unwrap().writable = false;
    let store = "global_load_ubyte v1, v0, s[0:1]; global_store_byte v0, v0, s[0:1]; s_endpgm";
    assert_eq!(fault_of(store, read_only), ("write of protected address 0x1000".into(), 8));
    let jump = fault_of("s_setpc_b64 s[0:1]", |_, _| ());
    assert_eq!(jump.0, "instruction fetch of protected address 0x1000");
}

#[test]
fn code_faults_only_when_it_is_reached() {
    Gpu::assembled(Gfx90a, "s_branch 1; s_setkill 1; s_endpgm").call("main", 1, 1, &[]);
    let (message, pc) = fault_of("s_nop 0; s_nop 0", |_, _| ());
    assert!(message.starts_with("instruction fetch of unmapped address") && pc == 8, "{message}");
}

#[test]
fn inactive_lanes_touch_nothing() {
    let text = "s_mov_b64 exec, 1; v_lshlrev_b32 v1, 20, v0; s_mov_b64 exec, -2; v_mov_b32 v1, -1;
        s_mov_b64 exec, 1; global_store_dword v1, v1, s[0:1]; s_mov_b64 exec, 0; ds_write_b32 v1, v1; s_endpgm";
    assert_eq!(Gpu::assembled(Gfx90a, text).call("main", 64, 64, &[]).global_stores, 1);
}

#[test]
fn an_access_may_span_two_mappings_and_a_4_gib_boundary() {
    let text =
        "v_mul_u32_u24 v0, 12, v0; global_load_dwordx3 v[2:4], v0, s[0:1]; v_swap_b32 v2, v4;
        v_mov_b32 v1, s1; v_add_co_u32 v0, vcc, s0, v0; v_addc_co_u32 v1, vcc, 0, v1, vcc;
        global_store_dwordx3 v[0:1], v[2:4], off; s_endpgm";
    let (mut gpu, values) = (Gpu::assembled(Gfx90a, text), (0..192).collect::<Vec<u32>>());
    let mut dispatch = gpu.linear("main", 64, 64, &[]);
    dispatch.kernarg_address = gpu.upload_at((1 << 32) - 200, &values[..100]);
    let second = gpu.upload_at((1 << 32) + 200, &values[100..]);
    gpu.run(&dispatch).unwrap();
    let found = [gpu.read::<u32>(dispatch.kernarg_address, 100), gpu.read(second, 92)].concat();
    assert_eq!(
        found,
        values.chunks(3).flat_map(|three| three.iter().rev().copied()).collect::<Vec<_>>()
    );
}

#[test]
fn impossible_dispatches_are_refused() {
    let refusal =
        |adjust: fn(&mut Dispatch)| fault_of("s_endpgm", |_, dispatch| adjust(dispatch)).0;
    assert!(refusal(|dispatch| dispatch.group = [64, 0, 1]).contains("1 to 1024 work-items"));
    assert!(refusal(|dispatch| dispatch.group = [u16::MAX; 3]).contains("1 to 1024 work-items"));
    assert!(refusal(|dispatch| dispatch.grid = [u32::MAX; 3]).contains("over 2^64 workgroups"));
    assert!(refusal(|dispatch| dispatch.group_segment_size = 65_537).contains("bytes of LDS"));
    assert!(
        refusal(|dispatch| dispatch.private_segment_size = u32::MAX).contains("bytes of scratch")
    );
    assert_eq!(refusal(|dispatch| dispatch.kernel_object = 0), "read of unmapped address 0x0");

    let mut gpu = Gpu::assembled(Gfx90a, "s_endpgm");
    let dispatch = gpu.linear("main", 1, 1, &[]);
    let fault =
        gpu.run_on(&mut Executor::new(&CodeCache::new(Target::Gfx803)), &dispatch).unwrap_err();
    assert!(fault.to_string().contains("the launch is for gfx90a, the executor for gfx803"));
    assert!(
        "gfx700".parse::<Target>().unwrap_err().to_string().contains("gfx90a, gfx942, gfx1030")
    );
}

#[test]
fn a_fault_is_returned_once_and_the_executor_stays_usable() {
    let text = "s_barrier; s_cmp_eq_u32 s2, 5; s_cbranch_scc0 2; s_load_dword s4, s[0:1], 0x1000; s_endpgm";
    let mut gpu = Gpu::assembled(Gfx90a, text);
    let (dispatch, mut executor) = (gpu.linear("main", 1280, 128, &[]), Executor::new(&gpu.code));
    let launch = gpu.launch(&dispatch);
    let fault = executor.run(&launch, &mut gpu, BUDGET).unwrap_err();
    let FaultKind::Memory { address, access, mapped, .. } = fault.kind else { panic!("{fault}") };
    assert_eq!(
        (address, access, mapped),
        (dispatch.kernarg_address + 0x1000, AccessKind::Read, false)
    );
    assert_eq!(fault.workgroup, [5, 0, 0]);
    assert_eq!(executor.run(&launch, &mut gpu, BUDGET), Ok(Progress::Cancelled));
    let smaller = gpu.linear("main", 640, 128, &[]);
    assert_eq!(gpu.run_on(&mut executor, &smaller).unwrap().instructions, 10 * 4);
}

/// Every supported instruction runs here, on whatever the earlier ones left in the registers.
#[test]
fn arbitrary_code_and_descriptors_never_panic() {
    let random = &mut fastrand::Rng::with_seed(2);
    let targets = if crate::is_long() {
        Target::ALL
    } else {
        &[Target::Gfx950, Target::Gfx1030, Target::Gfx1201]
    };
    for &target in targets {
        let mut pool: Vec<_> =
            random_instructions(target, 2, 1).into_iter().map(|found| found.bytes).collect();
        pool.extend((0..200).map(|_| random.u64(..).to_le_bytes().to_vec()));
        let mut gpu = Gpu::with_code(target, &[0; 512]);
        let mut dispatch = gpu.linear("main", 200, 100, &[]);
        (dispatch.group_segment_size, dispatch.private_segment_size, dispatch.observe) =
            (65_536, 8192, true);
        gpu.upload_at(0, &vec![0u8; 1 << 16]);
        let (mut executor, mut executed) = (Executor::new(&gpu.code), 0);
        for _ in 0..if crate::is_long() { 300_000 } else { 10_000 } {
            let code: Vec<u8> =
                (0..16).flat_map(|_| pool[random.usize(..pool.len())].clone()).collect();
            gpu.write(dispatch.kernel_object, &[0u32, 0, 0, 0, 256, 0]);
            gpu.write(
                dispatch.kernel_object + 48,
                &[random.u32(..), random.u32(..), random.u32(..0x4_0000)],
            );
            gpu.write(dispatch.kernel_object + 256, &code);
            gpu.write(dispatch.kernel_object + 512, &code);
            gpu.code.invalidate();
            let launch = Launch::new(&gpu.code.clone(), &dispatch, &mut gpu).unwrap();
            // Any outcome will do.
            let _ = executor.run(&launch, &mut gpu, 100);
            executed += launch.counters().instructions;
            gpu.accesses.lock().unwrap().clear();
        }
        assert!(executed > 20_000, "only {executed} instructions ran");
    }
}
