//! Instructions whose meaning depends on the target.

use amdgpu_isa::Target::{self, Gfx90a, Gfx906, Gfx942, Gfx950, Gfx1030, Gfx1100, Gfx1201};

use super::{ONE, check_lanes, check_values};

/// AMD's `f16` matrix kernels join two such loads with an `or`.
#[test]
#[rustfmt::skip]
fn a_d16_load_clears_the_other_half_with_sram_ecc() {
    for &target in &Target::ALL[1..] {
        let is_cleared = matches!(target, Gfx90a | Gfx942 | Gfx950);
        let (low, high) = if is_cleared { (0, 0) } else { (0xbeef, 0xdead_0000) };
        let buffer = "s_mov_b64 s[4:5], s[0:1]; s_mov_b32 s6, 4; s_mov_b32 s7, 0x31027000; s_mov_b32 s8, 0";
        check_values(target, &[
            ("global_load_short_d16 v1, v2, s[0:1]", &[0], high | 100),
            ("global_load_short_d16_hi v1, v2, s[0:1]", &[0], 100 << 16 | low),
            ("ds_write_b32 v2, v3; ds_read_i8_d16 v1, v2", &[0, 0x80], high | 0xff80),
            ("ds_write_b32 v2, v3; ds_read_u16_d16_hi v1, v2", &[0, 7], 7 << 16 | low),
            (&format!("{buffer}; buffer_load_ubyte_d16_hi v1, v2, s[4:7], s8 offen"), &[0], 100 << 16 | low),
            (&format!("{buffer}; buffer_load_short_d16 v1, v2, s[4:7], s8 offen"), &[4], high),
        ]);
    }
}

#[test]
fn atomic_sums_flush_denormals_on_gfx90a() {
    let text = "global_atomic_add_f32 v2, v3, s[0:1]; global_load_dword v1, v2, s[0:1]";
    for (target, sum) in [(Gfx90a, 0), (Gfx942, 164), (Gfx1100, 164)] {
        check_values(target, &[(text, &[0, 1], sum)]);
    }
}

#[test]
fn the_crossbar_spans_half_a_wave_on_gfx10_and_gfx11() {
    let text = "v_mov_b32 v2, 0x84; ds_bpermute_b32 v1, v2, v0";
    check_lanes(Gfx1100, &[(text, |l| l / 32 * 32 + 1)]);
    check_lanes(Gfx1201, &[(text, |_| 33)]);
}

#[test]
fn compare_and_swap_in_lds_changes_its_operands_order() {
    let text = |name| format!("ds_write_b32 v2, v3; {name} v2, v3, v4; ds_read_b32 v1, v2");
    check_values(Gfx1030, &[(&text("ds_cmpst_b32"), &[0, 5, 9], 9)]);
    check_values(Gfx1100, &[(&text("ds_cmpstore_b32"), &[0, 5, 9], 5)]);
}

#[test]
#[rustfmt::skip]
fn eight_bit_floats_have_two_sets_of_formats() {
    let bits = f32::to_bits;
    let saturate = "s_setreg_imm32_b32 hwreg(1, 23, 1), 1";
    let big = [bits(-1000.0), bits(1e6)];
    for (target, one, unsaturated, saturated) in [(Gfx942, 0x40, 0x8080, 0x7fff), (Gfx950, 0x38, 0x7fff, 0x7efe)] {
        check_values(target, &[
            ("v_cvt_f32_fp8 v1, v2", &[one], ONE),
            ("v_cvt_f32_fp8_sdwa v1, v2 src0_sel:BYTE_2", &[one << 16], ONE),
            ("v_cvt_pk_f32_fp8_sdwa v[2:3], v2 src0_sel:WORD_1; v_sub_f32 v1, v3, v2", &[one << 24], ONE),
            ("v_cvt_pk_fp8_f32 v1, 1.0, -v2 op_sel:[0,0,1]", &[ONE], (0x80 | one) << 24 | one << 16 | 0xbeef),
            ("v_cvt_pk_fp8_f32 v1, v2, v3", &big, 0xdead_0000 | unsaturated),
            (&format!("{saturate}; v_cvt_pk_fp8_f32 v1, v2, v3"), &big, 0xdead_0000 | saturated),
            // A quarter of the last place above one rounds up for a quarter of the random numbers.
            ("v_cvt_sr_fp8_f32 v1, v2, v3 op_sel:[0,0,1,0]", &[bits(1.03125), 0xbfff_ffff], 0xdead_00ef | one << 8),
            ("v_cvt_sr_fp8_f32 v1, v2, v3", &[bits(1.03125), 0xc000_0000], 0xdead_be01 | one),
        ]);
    }
    check_values(Gfx1201, &[
        ("v_cvt_f32_bf8_e64 v1, v2 byte_sel:1", &[0x3c00], ONE),
        ("v_cvt_pk_f32_fp8 v[2:3], v2.h; v_mov_b32 v1, v2", &[0x0038_0000], ONE),
        ("v_cvt_pk_bf8_f32 v1.h, 1.0, 2.0", &[], 0x403c_beef),
        ("v_cvt_sr_bf8_f32 v1, 1.0, 0 byte_sel:3", &[], 0x3cad_beef),
        ("v_dot4_f32_fp8_bf8 v1, v2, v3, -1.0 neg_hi:[0,0,1]", &[0x4000_0038, 0x4000_003c], bits(6.0)),
    ]);
}

#[test]
#[rustfmt::skip]
fn gfx12_has_no_ieee_mode() {
    const SIGNALLING: u32 = 0x7f80_0001;
    check_values(Gfx1100, &[
        ("v_add_f32 v1, v2, v2 mul:2", &[ONE], 2f32.to_bits()),
        ("v_min_f32 v1, 1.0, v2", &[SIGNALLING], 0x7fc0_0001),
    ]);
    check_values(Gfx1201, &[
        ("v_add_f32 v1, v2, v2 mul:2", &[ONE], 4f32.to_bits()),
        ("v_add_f32 v1, v2, v2 clamp", &[0x7fc0_0000], 0),
        ("v_min_num_f32 v1, 1.0, v2", &[SIGNALLING], ONE),
        ("v_maximum_f32 v1, 1.0, v2", &[0x7fc0_0005], 0x7fc0_0005),
        ("v_minimummaximum_f32 v1, 4.0, 1.0, 0.5", &[], ONE),
        ("v_maxmin_num_f32 v1, 4.0, v2, 1.0", &[SIGNALLING], ONE),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_overflow_mode_saturates_what_is_finite() {
    let case = |text: &str| format!("s_setreg_imm32_b32 hwreg(1, 23, 1), 1; {text}");
    check_values(Gfx906, &[
        ("v_add_f16 v1, v2, v2", &[0x7bff], 0x7c00),
        (&case("v_add_f16 v1, v2, v2"), &[0xfbff], 0xfbff),
        (&case("v_add_f16 v1, v2, v2"), &[0x7c00], 0x7c00),
        (&case("v_cvt_f16_f32 v1, v2"), &[0x7f00_0000], 0x7bff),
        (&case("v_rcp_f16 v1, 0"), &[], 0x7c00),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_buffers_range_check_counts_the_scalar_offset() {
    let text = "s_mov_b64 s[4:5], s[0:1]; s_mov_b32 s6, 40; s_mov_b32 s7, 0x31027000; s_mov_b32 s8, 8;
        v_lshlrev_b32 v2, 2, v0; buffer_load_dword v1, v2, s[4:7], s8 offen";
    for &target in Target::ALL {
        check_lanes(target, &[(text, |l| if l < 8 { 102 + l } else { 0 })]);
    }
}
