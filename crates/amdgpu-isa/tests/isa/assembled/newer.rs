//! What gfx950, gfx11 and gfx12 added.

use amdgpu_isa::Target::{Gfx90a, Gfx950, Gfx1100, Gfx1151, Gfx1201};

use super::{Lanes, OLD, ONE, check_lanes, check_values, check_waves};

#[test]
#[rustfmt::skip]
fn halves_of_registers_are_operands() {
    check_values(Gfx1100, &[
        ("v_add_f16_e32 v1.h, v2.l, v2.h", &[0x4000_3c00], 0x4200_beef),
        ("v_mov_b16_e32 v1.l, v1.h", &[], 0xdead_dead),
        ("v_mov_b32 v1, v3; v_fmac_f16_e32 v1.h, v2.l, v2.l", &[0x4000, 0x3c00_0007], 0x4500_0007),
        ("v_mov_b32 v200, v2; v_sub_nc_u16 v1.h, v200.h, v200.l", &[0x9_0002], 0x7_beef),
        ("v_cvt_f32_f16_e32 v1, v2.h", &[0x3c00_0000], ONE),
        ("v_cvt_i32_i16_e32 v1, v1.h", &[], 0xffff_dead),
        ("v_swap_b16 v1.l, v1.h", &[], 0xbeef_dead),
        ("v_swap_b16 v2.h, v1.l; v_xor_b32 v1, v1, v2", &[0x1_0002], (0xdead ^ 0xbeef) << 16 | 3),
        ("s_mov_b64 vcc, -1; v_cndmask_b16 v1.l, 0, -v2.h, vcc_lo", &[0x3c00_0000], 0xdead_bc00),
        ("v_cmp_class_f16_e32 vcc_lo, v2.h, v3.h; v_mov_b32 v1, vcc_hi", &[0x7c00_0000, 0x200_0000], u32::MAX),
        ("v_alignbit_b32 v1, 0, v2, v2.h", &[0x4_0020], 0x4002),
        ("v_mov_b32 v1, 0; v_mov_b32 v200, v2; v_pk_fmac_f16 v1, v2, v200", &[0x4000_4200], 0x4400_4880),
    ]);
}

#[test]
#[rustfmt::skip]
fn dual_operations_read_before_either_writes() {
    let cases: [(&str, Lanes); 3] = [
        ("v_mov_b32 v2, v0; v_dual_mov_b32 v2, v1 :: v_dual_add_nc_u32 v1, 7, v2", |l| l + 7),
        ("v_mov_b32 v3, 1.0; v_dual_fmamk_f32 v1, 2.0, 0x40400000, v3 :: v_dual_fmaak_f32 v2, v3, v0, 0x40400000", |_| 7f32.to_bits()),
        ("s_mov_b32 vcc_lo, 5; v_dual_mov_b32 v2, 0 :: v_dual_cndmask_b32 v1, v1, v0", |l| if matches!(l % 32, 0 | 2) { l } else { OLD }),
    ];
    check_waves(Gfx1100, 32, &cases);
}

#[test]
#[rustfmt::skip]
fn lanes_move_in_new_ways() {
    check_lanes(Gfx1201, &[
        ("v_add3_u32_e64_dpp v1, v0, v0, 1 row_shr:1", |l| if l % 16 == 0 { OLD } else { 2 * l }),
        ("v_lshl_or_b32_e64_dpp v1, v0, 8, v0 dpp8:[1,0,3,2,5,4,7,6]", |l| (l ^ 1) << 8 | l),
        ("v_permlane64_b32 v1, v0", |l| l ^ 32),
        ("v_not_b32 v2, v0; v_permlane16_var_b32 v1, v0, v2", |l| l ^ 15),
        ("v_permlanex16_var_b32 v1, v0, v0", |l| l ^ 16),
        ("v_mov_b32 v2, 20; s_mov_b64 exec, 1; ds_bpermute_fi_b32 v1, v2, v0", |l| if l == 0 { 5 } else { OLD }),
    ]);
    check_lanes(Gfx950, &[
        ("v_mov_b32 v2, v0; v_permlane32_swap_b32 v1, v2", |l| if l < 32 { OLD } else { l - 32 }),
        ("v_mov_b32 v2, v0; v_permlane16_swap_b32 v2, v1", |l| if l & 16 == 0 { l + 16 } else { OLD }),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_scalar_unit_has_floats_and_narrow_loads() {
    let shown = |text: &str| format!("{text}; s_mov_b64 exec, -1; v_mov_b32 v1, s4");
    let bits = f32::to_bits;
    check_values(Gfx1151, &[
        (&shown("s_fmamk_f32 s4, 2.0, 0x40400000, 1.0"), &[], bits(7.0)),
        (&shown("s_fmaak_f32 s4, 2.0, 1.0, 0x40400000"), &[], bits(5.0)),
        (&shown("s_mov_b32 s4, 0xffff3c00; s_fmac_f16 s4, 2.0, 2.0"), &[], 0x4500),
        (&shown("s_cvt_hi_f32_f16 s4, 0x3c000000"), &[], ONE),
        (&shown("s_cmp_nlt_f32 0x7fc00000, 1.0; s_cselect_b32 s4, 3, 4"), &[], 3),
        (&shown("s_round_mode 1; s_add_f32 s4, 1.0, 0x30000000"), &[], ONE + 1),
        (&shown("s_denorm_mode 12; s_add_f32 s4, 1, 1"), &[], 0),
        (&shown("s_mov_b32 m0, 9; s_mov_b32 null, 1; s_add_u32 s4, m0, null"), &[], 9),
        (&shown("s_and_not0_saveexec_b64 s[6:7], 5; s_mov_b32 s4, exec_lo"), &[], !5),
        (&shown("s_max_u32 s4, 3, 3; s_cselect_b32 s4, 1, 0"), &[], 1),
    ]);
    check_values(Gfx1201, &[
        (&shown("s_load_i8 s4, s[0:1], 0x80"), &[], 132u8 as i8 as u32),
        (&shown("s_prefetch_data s[0:1], 0, null, 3; s_load_u16 s4, s[0:1], 4"), &[], 101),
        (&shown("s_load_b96 s[4:6], s[0:1], 4; s_mov_b32 s4, s6"), &[], 103),
        (&shown("s_mov_b32 s6, -1; s_mov_b32 s7, 1; s_mul_u64 s[6:7], s[6:7], 3; s_mov_b32 s4, s7"), &[], 5),
        (&shown("s_mov_b64 exec, 0; v_s_rcp_f32 s4, -4.0"), &[], bits(-0.25)),
        (&shown("s_mov_b32 s4, -1; v_s_sqrt_f16 s4, 4.0"), &[], 0x4000),
    ]);
}

#[test]
#[rustfmt::skip]
fn dot_products_take_signs_and_bfloat16() {
    let factors = [0x0000_02ff, 0x0000_03fe];
    check_values(Gfx1100, &[
        ("v_dot4_i32_iu8 v1, v2, v3, 1", &factors, 255 * 254 + 7),
        ("v_dot4_i32_iu8 v1, v2, v3, 1 neg_lo:[1,0,0]", &factors, (7 - 254) as u32),
        ("v_dot4_i32_iu8 v1, v2, v3, 1 neg_lo:[0,1,0]", &factors, (7 - 510) as u32),
        ("v_dot8_i32_iu4 v1, v2, v3, 0 neg_lo:[1,1,0] clamp", &factors, 2 + 1 + 6),
        ("v_dot2_f32_bf16 v1, v2, v2, 1.0", &[0x4000_4040], 14f32.to_bits()),
        ("v_dot2_bf16_bf16 v1.h, v2, v2, 1.0", &[0x4000_4040], 0x4160_beef),
        ("v_dot2_f16_f16 v1.l, v2, v2, v2.h", &[0x4000_4200], 0xdead_4b80),
        ("v_maxmin_i32 v1, -5, 7, 3", &[], 3),
        ("v_cvt_pk_i16_f32 v1, -2.0, v2", &[1e6f32.to_bits()], 0x7fff_fffe),
    ]);
}

#[test]
#[rustfmt::skip]
fn gfx950_converts_with_a_scale_and_has_any_logic() {
    let bits = f32::to_bits;
    check_values(Gfx950, &[
        ("v_bitop3_b32 v1, v2, v3, v4 bitop3:0x5c", &[0xf0, 0xcc, 0xaa], 0x5c),
        ("v_bitop3_b16 v1, v2, v3, v4 bitop3:0xca op_sel:[1,0,0,1]", &[0xff_0000, 0x1234, 0x5678], 0x5634_beef),
        ("v_cvt_pk_bf16_f32 v1, v2, v3", &[0x3f80_8000, 0x3f81_8000], 0x3f82_3f80),
        ("v_cvt_pk_f16_f32 v1, 1.0, v2", &[0x3f80_3fff], 0x3c02_3c00),
        ("v_cvt_sr_bf16_f32 v1, v2, v3 op_sel:[0,0,1]", &[0x3f80_4000, 0xc000_0000], 0x3f81_beef),
        ("v_ashr_pk_i8_i32 v1, v2, -16, 2", &[4000], 0xdead_fc7f),
        ("v_prng_b32 v1, v2", &[0x8000_0001], 197 ^ 2),
        // Only a scale's exponent counts.
        ("v_cvt_scalef32_f32_fp8 v1, v2, v3 op_sel:[1,0,0]", &[0x3800, bits(5.0)], bits(4.0)),
        ("v_cvt_scalef32_pk_fp8_f32 v1, 4.0, 2.0, 2.0", &[], 0xdead_3840),
        ("v_cvt_scalef32_pk_f16_fp4 v1, v2, 2.0 op_sel:[0,1,0]", &[0xa7_0000], 0xc000_4a00),
        ("v_cvt_scalef32_pk_fp4_bf16 v1, v2, 1.0 op_sel:[0,0,1,0]", &[0xc040_4700], 0xdead_d7ef),
        // The sixth element lies across two registers. 0x08 is 1 as `fp6`.
        ("v_cvt_scalef32_pk32_f32_fp6 v[8:39], v[2:7], 4.0; v_mov_b32 v1, v13", &[0, 2], bits(4.0)),
        ("v_cvt_scalef32_2xpk16_fp6_f32 v[40:45], v[2:17], v[4:19], 1.0; v_and_b32 v1, 0xffffff, v40",
            &[ONE, bits(2.0), bits(-1.0), 0], 0x10 << 12 | 0x28 << 6 | 0x08),
    ]);
}

#[test]
#[rustfmt::skip]
fn loads_go_straight_to_lds() {
    let start = "s_mov_b32 m0, 16; v_lshlrev_b32 v2, 2, v0; v_xor_b32 v3, 4, v2; ds_write_b32 v2, v1 offset:20";
    let buffer = "s_mov_b64 s[4:5], s[0:1]; s_mov_b32 s6, 44; s_mov_b32 s7, 0x27000";
    check_lanes(Gfx90a, &[
        (&format!("{start}; global_load_dword v3, s[0:1] lds; ds_read_b32 v1, v2 offset:16"), |l| 100 + (l ^ 1)),
        (&format!("{start}; {buffer}; buffer_load_ubyte v2, s[4:7], 0 offen offset:4 lds; ds_read_b32 v1, v2 offset:20"),
            |l| if l < 10 { 101 + l } else { 0 }),
    ]);
    let wide = |name: &str| format!("s_mov_b32 m0, 0; v_lshlrev_b32 v2, 4, v0; v_and_b32 v3, 0x70, v2;
        global_load_lds_{name} v3, s[0:1]; ds_read_b32 v1, v2 offset:8");
    check_lanes(Gfx950, &[(&wide("dwordx4"), |l| 102 + l % 8 * 4), (&wide("dwordx3"), |l| 102 + l % 8 * 4)]);
}

#[test]
#[rustfmt::skip]
fn loads_transpose_matrices() {
    // Each lane writes its number to the high bits of its elements, and their places to the low.
    let read = |name: &str, unit: u32, places: [u32; 2]| format!("v_lshlrev_b32 v2, 3, v0; v_and_b32 v3, 15, v0;
        s_mov_b32 s4, {unit}; v_mul_lo_u32 v3, v3, s4; v_or_b32 v4, {}, v3; v_or_b32 v5, {}, v3;
        ds_write_b64 v2, v[4:5]; ds_read_b64_tr_{name} v[6:7], v2; v_mov_b32 v1, v7", places[0], places[1]);
    check_lanes(Gfx950, &[
        (&read("b16", 0x0010_0010, [0x1_0000, 0x3_0002]), |l| (l % 16 / 4 * 16 + l % 4) * 0x1_0001 + 0x00c0_0080),
        (&read("b8", 0x1010_1010, [0x0302_0100, 0x0706_0504]), |l| (l % 16 / 8 * 16 + l % 8) * 0x0101_0101 + 0xe0c0_a080),
    ]);
    let text = "v_and_b32 v2, 7, v0; v_lshlrev_b32 v2, 4, v2; global_load_tr_b128 v[4:7], v2, s[0:1] offset:128; v_mov_b32 v1, v5";
    // The second register gets a half of what lanes 2 and 3 of each eight loaded.
    let expected: Lanes = |l| if l % 2 == 0 { (140 + l % 8 / 2) * 0x1_0001 + 0x4_0000 } else { 0 };
    check_waves(Gfx1201, 32, &[(text, expected)]);
}

#[test]
#[rustfmt::skip]
fn gfx12_subtracts_atomically_with_a_floor() {
    let text = |name: &str| format!("v_mov_b32 v2, 0; v_mov_b32 v3, 30; global_atomic_{name}_u32 v1, v2, v3, s[0:1] th:TH_ATOMIC_RETURN");
    check_lanes(Gfx1201, &[
        (&text("cond_sub"), |l| 100 - 30 * l.min(3)),
        (&text("sub_clamp"), |l| 100u32.saturating_sub(30 * l)),
    ]);
}

/// A wave that has signalled holds nobody up, even if it has not come to its wait.
#[test]
fn a_barrier_comes_in_two_halves() {
    // The first wave polls for the second's store, which that makes after its wait.
    let text = "v_mov_b32 v2, 0; v_mov_b32 v3, 7; ds_store_b32 v2, v2; s_barrier_signal_isfirst -1;
        s_cselect_b32 s4, 1, 0; s_cbranch_scc1 3; s_barrier_wait -1; ds_store_b32 v2, v3;
        ds_load_b32 v1, v2; v_cmp_eq_u32 vcc_lo, 7, v1; s_cbranch_vccz -4; v_add_nc_u32 v1, s4, v1";
    let expected: Lanes = |l| if l < 32 { 8 } else { 7 };
    check_waves(Gfx1201, 32, &[(text, expected)]);
    let number: Lanes = |l| l / 32;
    check_waves(Gfx1201, 32, &[("v_bfe_u32 v1, ttmp8, 25, 5", number)]);
}
