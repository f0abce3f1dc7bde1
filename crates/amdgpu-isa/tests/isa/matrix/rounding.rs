//! Sums that tell the units' ways of rounding apart. Each result is worked out by hand from the
//! published description of that unit, which `src/matrix/arithmetic` names.

use amdgpu_isa::Target::{self, Gfx90a, Gfx942, Gfx950, Gfx1100, Gfx1201};

use super::model::{Format, model};
use super::wave::{ADDEND, Program, RESULT, Registers};

const INFINITY: f64 = f64::INFINITY;

fn two(power: i32) -> f64 {
    2f64.powi(power)
}

/// The factors of the first products, C, and D. All other products are zero.
type Case<'a> = (&'a [(f64, f64)], f64, f64);

/// `instruction` is a mnemonic and any modifiers. It runs after `prelude`.
#[track_caller]
fn check_after(prelude: &str, target: Target, instruction: &str, cases: &[Case]) {
    let (mnemonic, modifiers) = instruction.split_once(' ').unwrap_or((instruction, ""));
    let model = model(target, mnemonic);
    let program = Program::new(target, &format!("{prelude}; {} {modifiers}", model.text));
    for &(products, c, d) in cases {
        let mut registers = Registers::zero();
        model.set_factor(&mut registers, 0, |_, _, k| products.get(k).map_or(0.0, |pair| pair.0));
        model.set_factor(&mut registers, 1, |_, _, k| products.get(k).map_or(0.0, |pair| pair.1));
        model.set_sum(&mut registers, ADDEND, |_, _, _| c);
        let found = program.run(64, &registers).get(RESULT, 0, 0, model.sum.bits());
        let is_right = match model.sum {
            Format::Float(8, 23, _) if d.is_nan() => f32::from_bits(found as u32).is_nan(),
            format => found == format.encode(d),
        };
        assert!(
            is_right,
            "{instruction} on {target}: {products:?} + {c:e} is {found:#x}, not {d:e}"
        );
    }
}

#[track_caller]
fn check(target: Target, instruction: &str, cases: &[Case]) {
    check_after("s_nop 0", target, instruction, cases);
}

#[test]
#[rustfmt::skip]
fn wide_floats_are_fused_multiply_adds_in_order() {
    let (near_one, half_place) = (1.0 + two(-12), (two(-12), two(-12)));
    let denormal = [(two(-140), two(20))];
    check(Gfx90a, "v_mfma_f32_16x16x4f32", &[
        (&[(near_one, near_one)], -1.0 - two(-11), two(-24)),
        (&[half_place, half_place], 1.0, 1.0),
        (&[half_place, half_place, (1.0, 1.0)], 0.0, 1.0 + two(-23)),
        (&denormal, 0.0, two(-120)),
    ]);
    let flush = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0";
    check_after(flush, Gfx942, "v_mfma_f32_16x16x4_f32", &[(&denormal, two(-140), two(-140))]);
    let near_one = 1.0 + two(-30);
    check(Gfx942, "v_mfma_f64_16x16x4_f64", &[(&[(near_one, near_one)], -1.0 - two(-29), two(-60))]);
}

#[test]
#[rustfmt::skip]
fn gfx90a_adds_products_in_pairs_and_flushes_denormals() {
    let (half_place, none) = ((two(-12), two(-12)), (0.0, 0.0));
    let in_two_pairs = [half_place, none, half_place];
    check(Gfx90a, "v_mfma_f32_16x16x16f16", &[
        (&in_two_pairs, 1.0, 1.0 + two(-23)),
        (&[half_place, none, none, none, half_place], 1.0, 1.0),
        (&[(1.0, 1.0), half_place, (-1.0, 1.0)], 0.0, 0.0),
        (&[(two(-15), 1.0)], 0.0, 0.0),
        (&[], two(-130), 0.0),
    ]);
    check(Gfx90a, "v_mfma_f32_16x16x16bf16_1k", &[
        (&in_two_pairs, 1.0, 1.0 + two(-23)),
        (&[(two(-64), two(-64))], 0.0, 0.0),
    ]);
    check(Gfx90a, "v_mfma_f32_16x16x8bf16", &[(&in_two_pairs, 1.0, 1.0)]);
}

#[test]
#[rustfmt::skip]
fn gfx942_truncates_products_and_rounds_c_down() {
    let (plus, minus) = ((1.0, 1.0), (-1.0, 1.0));
    check(Gfx942, "v_mfma_f32_16x16x16_f16", &[
        (&[plus, minus, (two(-12), two(-12))], 0.0, two(-24)),
        (&[plus, minus, (-two(-12), two(-13))], 0.0, 0.0),
        (&[plus, minus], -two(-30), -two(-24)),
        // The products keep enough bits beside a larger C to break a tie.
        (&[(two(-12), two(-12)), (two(-14), two(-14))], 1.0, 1.0 + two(-23)),
        (&[(two(-24), 1.0)], 0.0, two(-24)),
        (&[], two(-140), two(-140)),
    ]);
    check(Gfx942, "v_mfma_f32_16x16x8_xf32", &[(&[(1.0 + 3.0 * two(-11), 1.0)], 0.0, 1.0 + two(-10))]);
    let (plus, minus, small) = ((128.0, 128.0), (-128.0, 128.0), (-two(-6), two(-6)));
    for target in [Gfx942, Gfx950] {
        check(target, "v_mfma_f32_16x16x32_fp8_fp8", &[
            (&[plus, (0.0, 0.0), minus, (0.0, 0.0), small], 0.0, 0.0),
            (&[plus, small, minus], 0.0, -two(-10)),
            (&[plus, minus], -two(-11), -two(-10)),
            (&[plus, minus], -two(-12), 0.0),
        ]);
    }
}

#[test]
#[rustfmt::skip]
fn gfx11_takes_away_a_last_place_too_many() {
    check(Gfx1100, "v_wmma_f32_16x16x16_f16", &[
        (&[(1.0, 1.0), (-1.0, 1.0)], 0.0, -two(-24)),
        (&[(2.0, 2.0), (-1.0, 1.0)], 0.0, 3.0 - two(-22)),
        (&[(two(-24), 1.0)], 0.0, two(-24)),
        (&[], two(-130), 0.0),
    ]);
    check(Gfx1100, "v_wmma_f32_16x16x16_bf16", &[
        (&[(two(-130), two(20))], 0.0, 0.0),
        (&[(two(100), two(100))], 0.0, INFINITY),
    ]);
}

#[test]
#[rustfmt::skip]
fn gfx12_rounds_products_down_and_drops_a_tiny_c() {
    let (plus, minus) = ((1.0, 1.0), (-1.0, 1.0));
    check(Gfx1201, "v_wmma_f32_16x16x16_f16", &[
        (&[plus, minus, (two(-12), two(-13))], 0.0, 0.0),
        (&[plus, minus, (-two(-12), two(-13))], 0.0, -two(-24)),
        (&[plus, minus], -two(-30), 0.0),
        (&[plus, minus], -1.5 * two(-24), -two(-23)),
        (&[], two(-140), two(-140)),
    ]);
}

#[test]
#[rustfmt::skip]
fn short_sums_are_rounded_after_each_step() {
    let (one, none) = ((1.0, 1.0), (0.0, 0.0));
    for (target, across_pairs) in [(Gfx1100, 2048.0), (Gfx1201, 2050.0)] {
        check(target, "v_wmma_f16_16x16x16_f16", &[
            (&[one, one], 2048.0, 2050.0),
            (&[one, none, one], 2048.0, across_pairs),
            (&[one, none, none, none, one], 2048.0, 2048.0),
            (&[(15.0, 1.0)], 65504.0, 65504.0),
            (&[(16.0, 1.0)], 65504.0, INFINITY),
            (&[(two(-12), 1.5 * two(-12))], 0.0, two(-23)),
        ]);
        check(target, "v_wmma_bf16_16x16x16_bf16", &[(&[(3.5, 1.0)], 256.0, 258.0)]);
    }
}

#[test]
#[rustfmt::skip]
fn infinities_and_nans_are_as_in_ieee() {
    for (target, instruction) in [
        (Gfx90a, "v_mfma_f32_32x32x8f16"),
        (Gfx942, "v_mfma_f32_32x32x8_bf16"),
        (Gfx950, "v_mfma_f32_16x16x32_bf8_bf8"),
        (Gfx1100, "v_wmma_f32_16x16x16_f16"),
        (Gfx1201, "v_wmma_f32_16x16x16_bf16"),
    ] {
        check(target, instruction, &[
            (&[(1.0, 1.0), (INFINITY, -2.0)], 1.0, -INFINITY),
            (&[(-4096.0, 4096.0)], INFINITY, INFINITY),
            (&[(0.0, INFINITY)], 1.0, f64::NAN),
            (&[(INFINITY, 1.0), (INFINITY, -1.0)], 0.0, f64::NAN),
            (&[(INFINITY, 1.0)], -INFINITY, f64::NAN),
        ]);
    }
    let overflowing = [(two(100), two(28)), (-two(100), two(28))];
    check(Gfx942, "v_mfma_f32_32x32x8_bf16", &[(&overflowing, 0.0, f64::NAN)]);
    // These have the bits of each target's NaN.
    check(Gfx942, "v_mfma_f32_16x16x32_fp8_fp8", &[(&[(256.0, 0.0)], 0.0, f64::NAN)]);
    check(Gfx1201, "v_wmma_f32_16x16x16_fp8_fp8", &[(&[(480.0, 0.0)], 0.0, f64::NAN)]);
}

#[test]
#[rustfmt::skip]
fn integers_wrap_unless_clamp_makes_each_step_saturate() {
    let (top, bottom) = (f64::from(i32::MAX), f64::from(i32::MIN));
    check(Gfx942, "v_mfma_i32_16x16x32_i8", &[(&[(-1.0, -1.0)], top, bottom)]);
    let up_then_down = [(5.0, 1.0), (0.0, 0.0), (-3.0, 1.0)];
    for (target, saturated) in [(Gfx1100, top - 3.0), (Gfx1201, top)] {
        let name = "v_wmma_i32_16x16x16_iu8";
        check(target, name, &[(&[(255.0, 200.0)], 0.0, 51000.0)]);
        check(target, &format!("{name} neg_lo:[1,0,0]"), &[(&[(-1.0, 200.0)], bottom, top - 199.0)]);
        check(target, &format!("{name} neg_lo:[1,1,0] clamp"), &[(&up_then_down, top, saturated)]);
    }
}
