//! Matrix instructions: their layouts and modifiers here, and their last bits in `rounding`.
//!
//! The numbers here are small and whole, so that every order of adding them gives the same sum.

mod model;
mod rounding;
mod wave;

use amdgpu_isa::Target::{self, Gfx90a, Gfx942, Gfx950, Gfx1100, Gfx1151, Gfx1201};
use amdgpu_isa::disassemble;
use model::{Format, Model, model, models};
use wave::{ADDEND, FACTORS, Program, RESULT, Registers, programs};

use crate::llvm;

/// An element of A (0), B (1) or C (2). gfx11 adds numbers of mixed signs inexactly.
fn number(model: &Model, matrix: u64, indices: [usize; 3]) -> f64 {
    let seed = indices.iter().fold(matrix, |seed, &index| seed << 8 | index as u64);
    let least = if model.is_gfx11() && !matches!(model.sum, Format::Integer(_)) { 0 } else { -3 };
    fastrand::Rng::with_seed(seed).i32(least..=3).into()
}

/// The sources, with noise wherever the instruction has no element.
fn sources(model: &Model) -> Registers {
    let (mut registers, mut random) = (Registers::zero(), fastrand::Rng::with_seed(1));
    registers.0.as_flattened_mut().fill_with(|| random.u32(..));
    for factor in 0..2 {
        model.set_factor(&mut registers, factor, |b, i, k| number(model, factor as u64, [b, i, k]));
    }
    model.set_sum(&mut registers, ADDEND, |b, i, j| number(model, 2, [b, i, j]));
    registers
}

/// Checks D, with each product weighted by row, column and depth, and that nothing else changes.
#[track_caller]
fn check(model: &Model, program: &Program, before: &Registers, weight: impl Fn([usize; 3]) -> f64) {
    let mut expected = before.clone();
    model.set_sum(&mut expected, RESULT, |b, i, j| {
        let product =
            |k| number(model, 0, [b, i, k]) * number(model, 1, [b, j, k]) * weight([i, j, k]);
        (0..model.depth).map(product).sum::<f64>() + number(model, 2, [b, i, j])
    });
    assert!(program.run(model.lanes, before) == expected, "{model:?}");
}

#[test]
fn every_instruction_has_the_layouts_of_the_manuals() {
    let counts =
        [(Gfx90a, 27), (Gfx942, 32), (Gfx950, 38), (Gfx1100, 6), (Gfx1151, 6), (Gfx1201, 11)];
    for (target, count) in counts {
        let models = models(target);
        assert_eq!(models.len(), count, "{target}");
        let signed = |model: &Model| match model.text.contains("_iu") {
            true => format!("{} neg_lo:[1,1,0]", model.text),
            false => model.text.clone(),
        };
        let programs = programs(target, &models.iter().map(signed).collect::<Vec<_>>());
        for (mut model, program) in models.into_iter().zip(programs) {
            for lanes in [64, 32].into_iter().take(1 + usize::from(target.has_wave32())) {
                model.lanes = lanes;
                check(&model, &program, &sources(&model), |_| 1.0);
            }
        }
    }
}

#[test]
fn each_factor_of_f8f6f4_has_a_format_and_a_scale_for_each_32_elements() {
    const NAMES: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];
    for name in ["f32_16x16x128_f8f6f4", "f32_32x32x64_f8f6f4"] {
        let mut model = model(Gfx950, &format!("v_mfma_{name}"));
        for (a, b) in [(0, 4), (1, 2), (2, 0), (3, 1), (4, 3)] {
            model.factors = [a, b].map(|choice| Format::named(NAMES[choice], Gfx950));
            let [a_end, b_end] = [0, 1].map(|n| FACTORS[n] + model.factors[n].bits() - 1);
            let last = model.side * model.side / 64 - 1;
            let operands =
                format!("v[64:{}], v[0:{a_end}], v[8:{b_end}], v[32:{}]", 64 + last, 32 + last);
            let bytes = [a % 4, b % 4];
            let [low, high] = [0, 1].map(|n| bytes.map(|byte| byte >> n & 1));
            let texts = [
                format!("v_mfma_{name} {operands} cbsz:{a} blgp:{b}"),
                format!(
                    "v_mfma_scale_{name} {operands}, v16, v17 op_sel:[{},{},0] op_sel_hi:[{},{},0] \
                     cbsz:{a} blgp:{b}",
                    low[0], low[1], high[0], high[1]
                ),
            ];
            let power = |factor: usize, lane: usize| (lane * (factor + 2) % 7 % 4) as i32 - 2;
            let mut registers = sources(&model);
            for (factor, lane) in (0..128).map(|n| (n / 64, n % 64)) {
                registers.set(
                    16 + factor,
                    lane,
                    bytes[factor],
                    8,
                    (127 + power(factor, lane)) as u64,
                );
            }
            let programs = programs(Gfx950, &texts);
            check(&model, &programs[0], &registers, |_| 1.0);
            check(&model, &programs[1], &registers, |[i, j, k]| {
                2f64.powi(power(0, k / 32 * model.side + i) + power(1, k / 32 * model.side + j))
            });
        }
    }
}

/// Checks that `modifiers` give the D that the plain instruction gives from changed sources.
#[track_caller]
fn check_modifiers(model: &Model, modifiers: &str, change: impl Fn(&mut Registers)) {
    let programs =
        programs(model.target, &[format!("{} {modifiers}", model.text), model.text.clone()]);
    let (before, mut changed) = (sources(model), sources(model));
    change(&mut changed);
    let result =
        |program: usize, registers| programs[program].run(64, registers).0.split_off(RESULT);
    assert!(result(0, &before) == result(1, &changed), "{} {modifiers}", model.text);
    assert!(result(0, &before) != result(1, &before), "{modifiers} changes nothing");
}

/// Makes each lane of a factor's first two registers a copy of another.
fn move_lanes(registers: &mut Registers, factor: usize, source: impl Fn(usize) -> usize) {
    for register in &mut registers.0[FACTORS[factor]..][..2] {
        *register = std::array::from_fn(|lane| register[source(lane)]);
    }
}

#[test]
fn cbsz_and_abid_share_a_block_of_a() {
    for (name, cbsz, abid) in [("32x32x1f32", 1, 1), ("16x16x4f16", 1, 0), ("4x4x4f16", 3, 5)] {
        let model = model(Gfx90a, &format!("v_mfma_f32_{name}"));
        let (side, sharing) = (model.side, model.side << cbsz);
        check_modifiers(&model, &format!("cbsz:{cbsz} abid:{abid}"), |registers| {
            move_lanes(registers, 0, |lane| lane - lane % sharing + abid * side + lane % side);
        });
    }
}

#[test]
fn blgp_reads_b_from_other_quarters_of_the_wave() {
    let model = model(Gfx942, "v_mfma_f32_32x32x4_2b_f16");
    let patterns = [[0, 1, 0, 1], [2, 3, 2, 3], [1, 2, 3, 0], [0; 4], [1; 4], [2; 4], [3; 4]];
    for (blgp, quarters) in (1..).zip(patterns) {
        check_modifiers(&model, &format!("blgp:{blgp}"), |registers| {
            move_lanes(registers, 1, |lane| quarters[lane / 16] * 16 + lane % 16);
        });
    }
}

#[test]
fn neg_changes_signs() {
    let flip = |registers: &mut Registers, first: usize, step: usize, bits: u32| {
        for register in registers.0[first..first + 8].iter_mut().step_by(step) {
            *register = register.map(|word| word ^ bits);
        }
    };
    let double = model(Gfx942, "v_mfma_f64_16x16x4_f64");
    for (mask, first) in [("1,0,0", FACTORS[0]), ("0,1,0", FACTORS[1]), ("0,0,1", ADDEND)] {
        check_modifiers(&double, &format!("neg:[{mask}]"), |r| flip(r, first + 1, 2, 1 << 31));
    }
    for target in [Gfx1100, Gfx1201] {
        let half = model(target, "v_wmma_f32_16x16x16_f16");
        check_modifiers(&half, "neg_lo:[1,0,0]", |r| flip(r, FACTORS[0], 1, 1 << 15));
        check_modifiers(&half, "neg_hi:[0,1,0]", |r| flip(r, FACTORS[1], 1, 1 << 31));
        check_modifiers(&half, "neg_lo:[0,0,1] neg_hi:[0,0,1]", |registers| {
            registers.0[ADDEND..RESULT].as_flattened_mut().iter_mut().for_each(|c| *c |= 1 << 31);
        });
    }
}

#[test]
fn op_sel_puts_the_sums_of_gfx11_in_the_high_halves() {
    let model = Model { lanes: 32, ..model(Gfx1100, "v_wmma_f16_16x16x16_f16") };
    let programs =
        programs(Gfx1100, &[format!("{} op_sel:[0,0,1]", model.text), model.text.clone()]);
    let swapped = |mut registers: Registers| {
        registers.0[ADDEND..].as_flattened_mut().iter_mut().for_each(|c| *c = c.rotate_left(16));
        registers
    };
    let high = programs[0].run(32, &swapped(sources(&model)));
    assert!(high == swapped(programs[1].run(32, &sources(&model))));
}

#[test]
fn a_constant_is_every_element_of_c() {
    for (target, mnemonic, constant) in [
        (Gfx90a, "v_mfma_f32_16x16x4f32", "-4.0"),
        (Gfx90a, "v_mfma_f64_4x4x4f64", "0.5"),
        (Gfx942, "v_mfma_i32_32x32x16_i8", "-7"),
        (Gfx1100, "v_wmma_bf16_16x16x16_bf16", "2.0"),
        (Gfx1201, "v_wmma_f16_16x16x16_f16", "-1.0"),
    ] {
        let model = model(target, mnemonic);
        let text = format!("{}, {constant}", model.text.rsplit_once(',').unwrap().0);
        let (programs, mut registers) =
            (programs(target, &[text, model.text.clone()]), sources(&model));
        let found = programs[0].run(64, &registers);
        model.set_sum(&mut registers, ADDEND, |_, _, _| constant.parse().unwrap());
        assert!(found.0[RESULT..] == programs[1].run(64, &registers).0[RESULT..], "{mnemonic}");
    }
}

#[test]
fn operands_may_be_accumulation_registers_and_overlap_and_exec_is_ignored() {
    let model = model(Gfx90a, "v_mfma_f32_16x16x4f32");
    let text = "v_accvgpr_write_b32 a2, v0; v_accvgpr_write_b32 a3, v8;
        v_accvgpr_write_b32 a4, v32; v_accvgpr_write_b32 a5, v33;
        v_accvgpr_write_b32 a6, v34; v_accvgpr_write_b32 a7, v35;
        s_mov_b64 exec, 1; v_mfma_f32_16x16x4f32 a[2:5], a2, a3, a[4:7]; s_mov_b64 exec, -1;
        v_accvgpr_read_b32 v64, a2; v_accvgpr_read_b32 v65, a3;
        v_accvgpr_read_b32 v66, a4; v_accvgpr_read_b32 v67, a5";
    check(&model, &Program::new(Gfx90a, text), &sources(&model), |_| 1.0);
}

#[test]
fn what_is_undefined_is_refused_by_name() {
    let code = |target: Target, text: &str| llvm::programs(target, &[text.into()]).remove(0);
    let single = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0";
    let mut past_the_end = code(Gfx942, single);
    past_the_end[0] = 254;
    let scaled = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[8:15], v[8:15], 0, v4, v5";
    for (code, reason) in [
        (code(Gfx942, &format!("{single} cbsz:1")), "16x16x16_f16 with an undefined broadcast"),
        (code(Gfx942, &format!("{single} blgp:1")), "16x16x16_f16 with an undefined broadcast"),
        (past_the_end, "16x16x16_f16 with a reserved or unsupported operand"),
        (code(Gfx950, "v_mfma_ld_scale_b32 v1, v2; s_nop 0; s_nop 0"), "v_mfma_ld_scale_b32"),
        (code(Gfx950, scaled)[..12].into(), "the code ends inside an instruction"),
    ] {
        let error = disassemble(Gfx950, 64, &code).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
