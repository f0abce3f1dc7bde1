//! Single instructions that compilers rarely emit, against values worked out from the ISA documents.
//!
//! A case starts with the work-item's number in `v0`, 0xdeadbeef in `v1` and the address of 256 bytes of
//! memory in `s[0:1]`. It leaves its result in `v1`.

mod meanings;
mod newer;

use amdgpu_isa::Target::{self, Gfx90a, Gfx803, Gfx906, Gfx942, Gfx1030};

use crate::gpu::Gpu;
use crate::llvm;

const OLD: u32 = 0xdead_beef;
const ONE: u32 = 0x3f80_0000;
const STORE_RESULT: &str = "s_mov_b64 exec, -1; v_lshlrev_b32 v250, 2, v0; v_or_b32 v250, s0, v250;
    v_mov_b32 v251, s1; flat_store_dword v[250:251], v1; s_endpgm";

/// Runs each case, and compares every lane.
#[track_caller]
fn check(target: Target, cases: &[(impl AsRef<str>, impl Fn(u32) -> u32)]) {
    check_waves(target, 64, cases);
}

/// As [`check`], with one wave of 64 or two of 32.
#[track_caller]
fn check_waves(target: Target, wave_size: u32, cases: &[(impl AsRef<str>, impl Fn(u32) -> u32)]) {
    let wrap = |text: &str| format!("v_mov_b32 v1, {OLD}; {text}; {STORE_RESULT}");
    let texts: Vec<_> = cases.iter().map(|(text, _)| wrap(text.as_ref())).collect();
    let mut wrong = Vec::new();
    for (code, (text, expected)) in llvm::programs(target, &texts).iter().zip(cases) {
        let mut gpu = Gpu::with_code(target, code);
        let mut dispatch = gpu.linear("main", 64, 64, &[]);
        gpu.write(dispatch.kernel_object + 57, &[u8::from(wave_size == 32) << 2]);
        dispatch.kernarg_address = gpu.upload(&(100..164).collect::<Vec<u32>>());
        (dispatch.group_segment_size, dispatch.private_segment_size) = (1024, 32);
        gpu.run(&dispatch).unwrap_or_else(|fault| panic!("{}: {fault}", text.as_ref()));
        let found = gpu.read::<u32>(dispatch.kernarg_address, 64);
        if let Some(lane) = (0..64).find(|&lane| found[lane as usize] != expected(lane)) {
            let (found, expected) = (found[lane as usize], expected(lane));
            wrong.push(format!("{}: lane {lane} has {found:#x}, not {expected:#x}", text.as_ref()));
        }
    }
    assert!(wrong.is_empty(), "on {target}:\n{}", wrong.join("\n"));
}

type Lanes = fn(u32) -> u32;

#[track_caller]
fn check_lanes(target: Target, cases: &[(&str, Lanes)]) {
    check(target, cases);
}

/// Cases with the same result in every lane, from sources in `v2` onwards.
#[track_caller]
fn check_values(target: Target, cases: &[(&str, &[u32], u32)]) {
    let case = |&(text, sources, expected): &(&str, &[u32], u32)| {
        let moves =
            (2..).zip(sources).map(|(register, value)| format!("v_mov_b32 v{register}, {value};"));
        (moves.collect::<String>() + text, move |_| expected)
    };
    check(target, &cases.iter().map(case).collect::<Vec<_>>());
}

#[test]
#[rustfmt::skip]
fn dpp_reads_other_lanes_and_skips_those_without_a_source() {
    check_lanes(Gfx906, &[
        ("v_mov_b32 v1, v0 quad_perm:[3,0,0,1]", |l| l / 4 * 4 + [3, 0, 0, 1][l as usize % 4]),
        ("v_mov_b32 v1, v0 row_shl:3", |l| if l % 16 < 13 { l + 3 } else { OLD }),
        ("v_mov_b32 v1, v0 row_shr:2", |l| if l % 16 >= 2 { l - 2 } else { OLD }),
        ("v_mov_b32 v1, v0 row_shr:2 bound_ctrl:1", |l| if l % 16 >= 2 { l - 2 } else { 0 }),
        ("v_mov_b32 v1, v0 row_ror:1", |l| if l % 16 == 0 { l + 15 } else { l - 1 }),
        ("v_mov_b32 v1, v0 wave_shl:1", |l| if l < 63 { l + 1 } else { OLD }),
        ("v_mov_b32 v1, v0 wave_shr:1", |l| if l > 0 { l - 1 } else { OLD }),
        ("v_mov_b32 v1, v0 wave_rol:1", |l| (l + 1) % 64),
        ("v_mov_b32 v1, v0 wave_ror:1", |l| (l + 63) % 64),
        ("v_mov_b32 v1, v0 row_mirror", |l| l / 16 * 16 + 15 - l % 16),
        ("v_mov_b32 v1, v0 row_half_mirror", |l| l / 8 * 8 + 7 - l % 8),
        ("v_mov_b32 v1, v0 row_bcast:15 row_mask:0xa", |l| [OLD, 15, OLD, 47][l as usize / 16]),
        ("v_mov_b32 v1, v0 row_bcast:31 row_mask:0xc", |l| if l < 32 { OLD } else { 31 }),
        ("v_add_u32 v1, v0, v0 quad_perm:[0,0,0,0] bank_mask:2", |l| if l % 16 / 4 == 1 { l + l / 4 * 4 } else { OLD }),
        ("s_mov_b64 exec, 6; v_mov_b32 v1, v0 row_shr:1", |l| if l == 2 { 1 } else { OLD }),
    ]);
    check_lanes(Gfx90a, &[("v_mov_b32 v1, v0 row_newbcast:5", |l| l / 16 * 16 + 5)]);
    check_lanes(Gfx1030, &[
        ("v_mov_b32 v1, v0 row_xmask:9", |l| l ^ 9),
        ("v_mov_b32 v1, v0 dpp8:[7,6,5,4,3,2,1,0]", |l| l ^ 7),
        ("s_mov_b64 exec, 2; v_mov_b32 v1, v0 row_share:4 fi:1", |l| if l == 1 { 4 } else { OLD }),
        ("s_mov_b32 s4, 0x33333333; v_permlane16_b32 v1, v0, s4, 0", |l| l / 16 * 16 + if l % 16 < 8 { 3 } else { 0 }),
        ("v_permlanex16_b32 v1, v0, -1, -1", |l| [31, 15, 63, 47][l as usize / 16]),
    ]);
}

/// The scan that LLVM emits to merge a wave's atomics.
#[test]
fn atomics_merged_by_a_wave_scan_return_what_each_lane_would_have_seen() {
    let source = "kernel void scan(global uint *total, global uint *seen) {
        uint id = __builtin_amdgcn_workitem_id_x();
        if (id % 3) seen[id] = __atomic_fetch_add(total, id, __ATOMIC_RELAXED);
    }";
    for &target in Target::ALL {
        let mut gpu = Gpu::opencl(target, source, "-mllvm -amdgpu-atomic-optimizer-strategy=DPP");
        let (total, seen) = (gpu.upload(&[0u32]), gpu.upload(&[0u32; 64]));
        gpu.call("scan", 64, 64, &[total, seen]);
        let before = |end: u32| (0..end).filter(|id| id % 3 != 0).sum::<u32>();
        let expected: Vec<_> = (0..64).map(|id| if id % 3 == 0 { 0 } else { before(id) }).collect();
        assert_eq!(
            (gpu.read::<u32>(total, 1)[0], gpu.read(seen, 64)),
            (before(64), expected),
            "{target}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn lanes_are_read_written_and_shuffled() {
    check_lanes(Gfx906, &[
        ("s_mov_b64 exec, 0; v_writelane_b32 v1, 9, 40", |l| if l == 40 { 9 } else { OLD }),
        ("s_movk_i32 s5, 0x47; v_readlane_b32 s4, v0, s5; v_mov_b32 v1, s4", |_| 7),
        ("s_mov_b64 exec, 48; v_readfirstlane_b32 s4, v0; s_mov_b64 exec, -1; v_mov_b32 v1, s4", |_| 4),
        ("v_mov_b32 v2, v0; s_mov_b64 exec, 12; v_swap_b32 v1, v2", |l| if l / 2 == 1 { l } else { OLD }),
        ("v_mbcnt_lo_u32_b32 v1, 6, 0; v_mbcnt_hi_u32_b32 v1, 1, v1", |l| (l > 1) as u32 + (l > 2) as u32 + (l > 32) as u32),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,3)", |l| l / 8 * 8 + 3),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(REVERSE,32)", |l| l ^ 31),
        ("v_lshlrev_b32 v2, 2, v0; ds_bpermute_b32 v1, v2, v0 offset:20", |l| (l + 5) % 64),
        ("v_lshlrev_b32 v2, 2, v0; ds_permute_b32 v1, v2, v0 offset:20", |l| (l + 59) % 64),
        ("v_mov_b32 v2, 8; s_mov_b64 exec, 3; ds_bpermute_b32 v1, v2, v0", |l| if l < 2 { 0 } else { OLD }),
        ("v_cmpx_gt_u32 vcc, 5, v0; v_mov_b32 v1, vcc_lo", |l| if l < 5 { 31 } else { OLD }),
        ("s_mov_b64 vcc, -1; s_mov_b64 exec, 3; v_cmp_eq_u32 vcc, v0, v0; v_mov_b32 v1, vcc_lo", |l| if l < 2 { 3 } else { OLD }),
    ]);
    check_lanes(Gfx1030, &[("v_mov_b32 v2, 0x84; ds_bpermute_b32 v1, v2, v0", |l| l / 32 * 32 + 1)]);
}

#[test]
#[rustfmt::skip]
fn results_and_sources_are_fields_of_registers() {
    check_values(Gfx906, &[
        ("v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PAD src0_sel:BYTE_3", &[0x8765_4321], 0x8700),
        ("v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3", &[0x8765_4321], 0xffff_8700),
        ("v_mov_b32_sdwa v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0", &[0x8765_4321], 0x0021_beef),
        ("v_mov_b32_sdwa v1, sext(v2) dst_sel:DWORD src0_sel:WORD_1", &[0x8765_4321], 0xffff_8765),
        ("v_add_u16 v1, v2, v3", &[0x1_ffff, 3], 2),
        ("v_mad_u16 v1, v2, v3, 1", &[2, 3], 0xdead_0007),
        ("v_mad_legacy_u16 v1, v2, v3, 1", &[2, 3], 7),
        ("v_mad_u16 v1, v2, v3, 1 op_sel:[1,0,0,1]", &[0x5_0002, 3], 0x0010_beef),
        ("v_pk_sub_i16 v1, v2, v3 op_sel:[1,0] op_sel_hi:[0,0] clamp", &[0x8000_0009, 1], 0x0008_8000),
        ("v_pk_add_f16 v1, v2, 1.0 op_sel_hi:[1,0] neg_hi:[1,0]", &[0x4200_4000], 0xc000_4200),
        ("v_fma_mixhi_f16 v1, v2, v3, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0]", &[0x4200_0000, 0x4000_0000], 0x4700_beef),
        ("v_perm_b32 v1, v2, v3, v4", &[0x8877_6655, 0x4433_2211, 0x0c0b_0700], 0x00ff_8811),
    ]);
    check_values(Gfx803, &[("v_mad_u16 v1, v2, v3, 1", &[2, 3], 7)]);
    check_values(Gfx1030, &[("v_add_f16 v1, v2, v2", &[0x3c00], 0xdead_4000)]);
    check_values(Gfx90a, &[
        ("v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]; v_sub_u32 v1, v2, v3", &[3, 10], 7),
        ("v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a2, a1; v_accvgpr_read_b32 v1, a2", &[5], 5),
    ]);
}

#[test]
#[rustfmt::skip]
fn dot_products_and_byte_operations() {
    check_values(Gfx906, &[
        ("v_dot4_i32_i8 v1, v2, v3, 5", &[0xff02_0380, 0x0102_0302], (-1 + 4 + 9 - 256 + 5) as u32),
        ("v_dot8_u32_u4 v1, v2, v2, 0", &[0xf000_0021], 225 + 4 + 1),
        ("v_dot2_u32_u16 v1, v2, v2, 0 clamp", &[u32::MAX], u32::MAX),
        ("v_dot2_f32_f16 v1, v2, v3, 1.0 neg_hi:[1,0,0]", &[0x4000_4200, 0x3c00_4000], 5f32.to_bits()),
        ("v_sad_u8 v1, v2, v3, 1", &[0x0a00_ff01, 0x0005_0003], 10 + 5 + 255 + 2 + 1),
        ("v_msad_u8 v1, v2, v3, 1", &[0x0a00_ff01, 0x0005_0003], 5 + 2 + 1),
        ("v_lerp_u8 v1, v2, v3, 1", &[0x00ff_0101, 0x00ff_0202], 0x00ff_0102),
        ("v_alignbyte_b32 v1, v2, v3, 1", &[0x8877_6655, 0x4433_2211], 0x5544_3322),
        ("v_cvt_pk_i16_i32 v1, v2, v3", &[70_000, -70_000i32 as u32], 0x8000_7fff),
        ("v_cvt_pknorm_u16_f32 v1, 2.0, v2", &[0x3e80_0000], 0x4000_ffff),
        ("v_cvt_pkrtz_f16_f32 v1, v2, v3", &[0x3f80_3fff, 0x4f00_0000], 0x7bff_3c01),
    ]);
    check_values(Gfx942, &[("v_mov_b32 v1, 7; v_dot4c_i32_i8 v1, v2, v2", &[0xfe03], 7 + 4 + 9)]);
}

#[test]
#[rustfmt::skip]
fn the_mode_register_sets_denormals_rounding_and_modifiers() {
    const TINY: u32 = 0x3000_0000;
    const NAN: u32 = 0x7fc0_0000;
    check_values(Gfx1030, &[
        ("v_add_f32 v1, v2, v2", &[0x0060_0000], 0x00c0_0000),
        ("s_denorm_mode 14; v_add_f32 v1, v2, v2", &[0x0060_0000], 0),
        ("s_denorm_mode 13; v_add_f32 v1, v2, v2", &[0x0060_0000], 0x00c0_0000),
        ("s_denorm_mode 13; v_mul_f32 v1, 0.5, v2", &[0x8080_0000], 0x8000_0000),
        ("s_denorm_mode 12; v_mov_b32 v1, v2", &[1], 1),
        ("s_denorm_mode 3; v_add_f16 v1, v2, v2", &[1], 0xdead_0000),
        ("s_denorm_mode 3; v_add_f64 v[1:2], v[2:3], v[2:3]", &[1, 0], 0),
        ("s_round_mode 0; v_add_f32 v1, 1.0, v2", &[TINY], ONE),
        ("s_round_mode 1; v_add_f32 v1, 1.0, v2", &[TINY], ONE + 1),
        ("s_round_mode 2; v_sub_f32 v1, -1.0, v2", &[TINY], 0xbf80_0001),
        ("s_round_mode 3; v_sub_f32 v1, 1.0, v2", &[TINY], ONE - 1),
        ("s_round_mode 2; v_sub_f32 v1, v2, v2", &[ONE], 0x8000_0000),
        ("s_round_mode 3; v_mul_f32 v1, v2, v2", &[0x7f00_0000], 0x7f7f_ffff),
        ("s_round_mode 1; v_mul_f32 v1, v2, v2", &[1], 1),
        ("s_round_mode 3; v_cvt_f32_u32 v1, -1", &[], 0x4f7f_ffff),
        ("s_round_mode 2; v_cvt_f32_i32 v1, v2", &[-0x100_0001i32 as u32], 0xcb80_0001),
        ("s_round_mode 4; v_cvt_f16_f32 v1, v2", &[ONE + 1], 0xdead_3c01),
        ("s_round_mode 4; v_fma_f64 v[1:2], v[2:3], v[2:3], 1.0", &[0, 0x2000_0000], 1),
    ]);
    let plain = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0";
    check_values(Gfx803, &[
        ("s_getreg_b32 s4, hwreg(HW_REG_MODE, 4, 6); v_mov_b32 v1, s4", &[], 0x3f),
        ("v_mad_f32 v1, v2, 1.0, 0", &[1], 0),
        ("v_mul_legacy_f32 v1, 0, v2", &[NAN], 0),
        ("v_add_f32 v1, -|v2|, 4.0 clamp", &[ONE], ONE),
        ("v_add_f32 v1, v2, v2 clamp", &[NAN], 0),
        ("v_add_f32 v1, v2, v2 mul:4", &[ONE], 2f32.to_bits()),
        (&format!("{plain}; v_add_f32 v1, v2, v2 mul:4"), &[ONE], 8f32.to_bits()),
        (&format!("{plain}; v_add_f32 v1, v2, v2 clamp"), &[NAN], NAN),
        ("v_min_f32 v1, 0, v2", &[0x8000_0000], 0x8000_0000),
        ("v_max_f32 v1, 1.0, v2", &[0x7f80_0001], NAN + 1),
        ("v_div_scale_f32 v1, vcc, 1.0, 0, 1.0; v_mov_b32 v1, vcc_lo", &[], u32::MAX),
        ("v_div_scale_f32 v1, vcc, v2, 1.0, v2; v_and_b32 v1, vcc_lo, v1", &[0x0080_0000], 0x2080_0000),
        ("v_fract_f32 v1, v2", &[0xb000_0000], ONE - 1),
        ("v_sin_f32 v1, v2", &[2.75f32.to_bits()], (-1f32).to_bits()),
        ("v_cvt_u32_f32 v1, -1.0", &[], 0),
        ("v_cvt_i32_f32 v1, v2", &[0x7f80_0000], i32::MAX as u32),
    ]);
}

#[test]
#[rustfmt::skip]
fn scalar_instructions_set_their_results_and_scc() {
    let cases = [
        ("s_bfe_i32 s4, 0xf0, s5", 0x4_0004, u32::MAX, true),
        ("s_bfe_u32 s4, -1, s5", 0x1c, 0, false),
        ("s_bfm_b32 s4, 3, s5", 36, 0x70, false),
        ("s_absdiff_i32 s4, 2, s5", 9, 7, true),
        ("s_add_i32 s4, 1, s5", 0x7fff_ffff, 0x8000_0000, true),
        ("s_sub_u32 s4, 1, s5", 2, u32::MAX, true),
        ("s_lshl4_add_u32 s4, s5, 1", 0x1000_0001, 17, true),
        ("s_wqm_b32 s4, s5", 0x0410, 0x0ff0, true),
        ("s_quadmask_b32 s4, s5", 0x0410, 6, true),
        ("s_ff0_i32_b32 s4, s5", u32::MAX, u32::MAX, false),
        ("s_flbit_i32 s4, s5", 0xffff_0000, 16, false),
        ("s_bcnt0_i32_b32 s4, s5", 7, 29, true),
        ("s_bitreplicate_b64_b32 s[4:5], s5", 5, 0x33, false),
        ("s_mov_b32 s4, s5; s_bitset0_b32 s4, 33", 7, 5, false),
        ("s_mov_b32 s4, s5; s_mulk_i32 s4, 0xfffe", 3, -6i32 as u32, false),
        ("s_mov_b32 s4, s5; s_cmpk_lt_u32 s5, 0x8000", 0x9000, 0x9000, false),
        ("s_pack_hh_b32_b16 s4, s5, -1", 0x1234_5678, 0xffff_1234, false),
        ("s_mov_b32 m0, 2; s_movrels_b32 s4, s3", 77, 77, false),
        ("s_mov_b32 m0, 1; s_movreld_b32 s3, s5", 77, 77, false),
        ("s_mov_b64 exec, 12; s_andn1_saveexec_b64 s[6:7], 4; s_lshl4_add_u32 s4, s6, exec_lo", 0, 0xc8, false),
        ("s_mov_b64 exec, 12; s_andn2_wrexec_b64 s[4:5], 6", 0, 2, true),
        ("s_call_b64 s[6:7], 1; s_branch 2; s_mov_b32 s4, s5; s_setpc_b64 s[6:7]", 8, 8, false),
        ("s_trap 3; s_mov_b64 s[6:7], src_private_base; s_mov_b32 s4, s7", 0, 0x2_0000, false),
    ];
    let cases = cases.map(|(text, source, value, scc): (&str, u32, u32, bool)| {
        let show = "s_mov_b64 exec, -1; v_mov_b32 v1, s4; v_writelane_b32 v1, src_scc, 0";
        let text = format!("s_cmp_eq_u32 0, 1; s_mov_b32 s5, {source}; {text}; {show}");
        (text, move |lane| if lane == 0 { scc.into() } else { value })
    });
    check(Gfx906, &cases);
}

#[test]
#[rustfmt::skip]
fn buffers_drop_what_is_out_of_range() {
    for target in [Gfx803, Gfx942, Gfx1030] {
        // Memory holds 100, 101, and so on.
        let raw = "s_mov_b64 s[4:5], s[0:1]; s_mov_b32 s6, 40; s_mov_b32 s7, 0x31027000; v_lshlrev_b32 v2, 2, v0";
        let records = format!("{raw}; s_bitset1_b32 s5, 19; s_mov_b32 s6, 5; s_mov_b32 s7, 0x11027000");
        check_lanes(target, &[
            (&format!("{raw}; buffer_load_dword v1, v2, s[4:7], 0 offen offset:4"), |l| if l < 9 { 101 + l } else { 0 }),
            (&format!("{raw}; buffer_load_dwordx2 v[2:3], v2, s[4:7], 0 offen; v_xor_b32 v1, v2, v3"),
                |l| match l { 0..9 => (100 + l) ^ (101 + l), 9 => 109, _ => 0 }),
            (&format!("{raw}; buffer_store_dword v0, v2, s[4:7], 0 offen; s_mov_b32 s6, 256;
                buffer_load_dword v1, v2, s[4:7], 0 offen"), |l| if l < 10 { l } else { 100 + l }),
            (&format!("{raw}; v_mov_b32 v1, 1; buffer_atomic_add v1, off, s[4:7], 8 {}",
                if target == Gfx942 { "sc0" } else { "glc" }), |l| 102 + l),
            (&format!("{records}; buffer_load_dword v1, v0, s[4:7], 0 idxen offset:4"), |l| if l < 5 { 101 + 2 * l } else { 0 }),
            (&format!("{raw}; s_buffer_load_dwordx2 s[8:9], s[4:7], 36; s_add_u32 s8, s8, s9; v_mov_b32 v1, s8"), |_| 109),
        ]);
    }
}

#[test]
#[rustfmt::skip]
fn narrow_paired_and_misaligned_accesses() {
    check_lanes(Gfx906, &[
        ("v_mov_b32 v2, 0; global_load_dword v1, v2, s[0:1] offset:3", |_| 101 << 8),
        ("v_lshlrev_b32 v2, 2, v0; global_load_sbyte_d16_hi v1, v2, s[0:1]", |l| ((100 + l) as i8 as u32) << 16 | 0xbeef),
        ("v_lshlrev_b32 v2, 2, v0; ds_write_b8_d16_hi v2, v1; ds_read_u8_d16 v1, v2", |_| 0xdead_00ad),
        ("v_lshlrev_b32 v2, 2, v0; ds_write2st64_b32 v2, v1, v0 offset0:1 offset1:3; ds_read_b32 v1, v2 offset:768", |l| l),
        ("s_mov_b32 m0, 8; ds_write_addtid_b32 v0 offset:4; v_mov_b32 v2, 20; ds_read_b32 v1, v2", |_| 2),
        ("v_mov_b32 v2, 0; v_mov_b32 v3, 2; ds_write_b32 v2, v2; ds_inc_rtn_u32 v1, v2, v3", |l| l % 3),
        ("v_mov_b32 v2, 0; v_mov_b32 v3, 2; ds_write_b32 v2, v2; ds_dec_rtn_u32 v1, v2, v3", |l| [0, 2, 1][l as usize % 3]),
        ("v_mov_b32 v2, 4; s_mov_b32 s4, 7; scratch_store_dword v2, v0, off offset:3; scratch_load_dword v1, off, s4", |l| l),
    ]);
    check_lanes(Gfx942, &[(
        "v_mov_b32 v2, 0; v_mov_b32 v3, 0x3f804000; ds_write_b32 v2, v2; ds_pk_add_bf16 v2, v3; ds_read_b32 v1, v2",
        |_| 0x4280_4300,
    )]);
}

#[test]
#[rustfmt::skip]
fn instructions_that_only_intrinsics_reach() {
    let bits = f32::to_bits;
    check_values(Gfx90a, &[
        ("v_bfm_b32 v1, 3, 4", &[], 0x70),
        ("v_cvt_f32_ubyte3 v1, v2", &[0x0700_0000], bits(7.0)),
        ("v_cvt_flr_i32_f32 v1, -0.5", &[], u32::MAX),
        ("v_cvt_rpi_i32_f32 v1, v2", &[bits(-2.5)], -2i32 as u32),
        ("v_cvt_off_f32_i4 v1, 9", &[], bits(-0.4375)),
        ("v_cvt_norm_i16_f16 v1, -2.0", &[], 0x8001),
        ("v_cvt_pk_u8_f32 v1, v2, 1, v1", &[bits(300.0)], 0xdead_ffef),
        ("v_cvt_pk_u16_u32 v1, v2, 3", &[0x1_0000], 0x3_ffff),
        ("v_sat_pk_u8_i16 v1, v2", &[0x0100_8000], 0xff00),
        ("v_sad_hi_u8 v1, 3, 5, 1", &[], 0x2_0001),
        ("v_sad_u16 v1, v2, v3, 1", &[0x0300_0001, 0x0001_0003], 0x2ff + 2 + 1),
        ("v_mad_i32_i16 v1, v2, v2, 1 op_sel:[1,0,0,0]", &[0xfffe_7000], -0xdfffi32 as u32),
        ("v_pk_mad_i16 v1, v2, v2, v2 clamp", &[0xfffd_4000], 0x0006_7fff),
        ("v_dot2_i32_i16 v1, v2, v3, 1", &[0xffff_0002, 0x0005_0003], 2),
        ("v_dot8_i32_i4 v1, v2, v3, 0", &[0x8000_000f, 0x2000_0003], -19i32 as u32),
        ("v_mov_b32 v1, 1.0; v_dot2c_f32_f16 v1, v2, v2", &[0x4000_4200], bits(14.0)),
        ("v_mov_b32 v1, v3; v_pk_fmac_f16 v1, v2, v2", &[0x4000_4200, 0x3c00_4000], 0x4500_4980),
        ("v_sin_f16 v1, v2", &[0x3400], 0x3c00),
        ("v_cos_f16 v1, 0.5", &[], 0xbc00),
        ("v_exp_f16 v1, -2.0", &[], 0x3400),
        ("v_fract_f16 v1, v2", &[0xbd00], 0x3a00),
        ("v_div_fixup_f16 v1, 2.0, -0.5, 1.0", &[], 0xdead_c000),
        ("v_mad_legacy_f32 v1, 0, v2, 2.0", &[0x7f80_0000], bits(2.0)),
        ("v_madmk_f32 v1, v2, 0x40400000, v3", &[bits(2.0), ONE], bits(7.0)),
        ("v_madak_f32 v1, v2, v3, 0x40400000", &[bits(2.0), ONE], bits(5.0)),
        ("v_sqrt_f64 v[2:3], 0x40220000; v_mov_b32 v1, v3", &[], 0x4008_0000),
        ("v_pk_add_f32 v[2:3], v[2:3], 2.0 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[0,1]; v_mul_f32 v1, v2, v3",
            &[bits(7.0), ONE], bits(15.0)),
    ]);
    check_values(Gfx803, &[
        ("s_mov_b32 m0, 1; v_movrels_b32 v1, v2", &[5, 6], 6),
        ("s_mov_b32 m0, 1; v_movrelsd_b32 v2, v3; v_mov_b32 v1, v3", &[5, 6, 7], 7),
    ]);
    check_values(Gfx906, &[(
        "s_set_gpr_idx_on 0, gpr_idx(SRC1); s_set_gpr_idx_idx 1; v_sub_u32 v1, v2, v2; s_set_gpr_idx_off",
        &[9, 4],
        5,
    )]);
}
