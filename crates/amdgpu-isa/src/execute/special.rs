//! Vector instructions that do not compute each lane of a register or two from the same lane.

use super::Context;
use super::vector::Lanewise;
use super::wave::{Input, Mode, Output, Wave};
use crate::decode::vector::{self, Form, Vector};
use crate::decode::{Place, register};
use crate::matrix::Matrix;
use crate::rows::lanes_of;
use crate::semantics::Type;
use crate::semantics::minifloat::{Conversion, Terms};
use crate::target::Traits;

pub(super) enum Special {
    Matrix(Box<Matrix>),
    /// It runs in one lane, and the result goes to a scalar register.
    Uniform(Box<Lanewise>, Output),
    Convert(Box<Convert>),
}

impl Special {
    #[inline(never)]
    pub(super) fn execute(&self, wave: &mut Wave, context: &mut Context) {
        match self {
            Self::Matrix(matrix) => {
                let flushes = wave.mode.flushes_sources(Type::F32);
                // SAFETY: only `Simd::detect` turns it on.
                unsafe { matrix.execute(&mut wave.rows, flushes, context.simd.0) }
            }
            Self::Uniform(lanewise, dst) => {
                let (exec, results) = (wave.scalars.pair(register::EXEC), &mut context.results[0]);
                wave.scalars.set_pair(register::EXEC, 1);
                // SAFETY: without `SIMD` there is no condition.
                unsafe { lanewise.compute::<false>(wave, results) };
                wave.scalars.set_pair(register::EXEC, exec);
                wave.scalars.write(*dst, results.low[0].into());
            }
            Self::Convert(convert) => convert.execute(wave),
        }
    }
}

/// The registers of the largest operand, and one to spare.
type Registers = [u32; 33];

pub(super) struct Convert {
    conversion: Conversion,
    inputs: Vec<vector::Input>,
    dst: u16,
    /// As in [`Terms`].
    parts: [u32; 2],
}

impl Convert {
    pub(super) fn new(conversion: Conversion, vector: &Vector, dst: u16, traits: &Traits) -> Self {
        let op_sel = u32::from(vector.op_sel);
        let [source_bits, result_bits] = conversion.widths();
        let source = match (vector.form, source_bits) {
            (Form::Sdwa(sdwa), 8) if sdwa.selectors[0] < 4 => sdwa.selectors[0].into(),
            (Form::Sdwa(sdwa), 16) => u32::from(sdwa.selectors[0] == 5),
            (_, 8) if traits.encodings.vector.swaps_byte_select => {
                op_sel >> 1 & 1 | op_sel << 1 & 2
            }
            (_, 8) => op_sel & 3,
            (_, 16) => op_sel & 1,
            _ => 0,
        };
        let result = match result_bits {
            8 => op_sel >> 2,
            16 => op_sel >> 3,
            _ => 0,
        };
        Self { conversion, inputs: vector.inputs.clone(), dst, parts: [source, result] }
    }

    fn execute(&self, wave: &mut Wave) {
        let conversion = &self.conversion;
        let (mut sources, mut result): ([Registers; 3], Registers) = ([[0; 33]; 3], [0; 33]);
        let rows = self.dst..self.dst + conversion.result().dwords();
        for lane in lanes_of(wave.exec()) {
            for (registers, input) in sources.iter_mut().zip(&self.inputs) {
                read(input, wave, lane, registers);
            }
            let terms = Terms {
                values: [&sources[0], &sources[1]],
                random: sources[conversion.operands][0],
                scale: sources[self.inputs.len() - 1][0],
                parts: self.parts,
                saturate: wave.mode.0 & Mode::FP16_OVERFLOW != 0,
            };
            result[0] = wave.rows[self.dst][lane];
            conversion.apply(terms, &mut result);
            rows.clone().zip(result).for_each(|(row, value)| wave.rows[row][lane] = value);
        }
    }
}

fn read(input: &vector::Input, wave: &Wave, lane: usize, registers: &mut Registers) {
    let (operand, ty) = (input.operand, input.operand.ty);
    if let Place::Vector(first) = operand.place {
        let rows = first..first + ty.dwords();
        rows.zip(&mut *registers).for_each(|(row, register)| *register = wave.rows[row][lane]);
    } else {
        let value = wave.scalars.read(Input::of(operand));
        registers[..2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
    }
    // Either half of the register may be the value.
    let signs = if ty.bits() == 16 { 0x8000_8000 } else { ty.signs() };
    let [clear, flip] = [input.abs, input.neg].map(|is_set| if is_set { signs } else { 0 });
    registers[0] = registers[0] & !clear ^ flip;
}
