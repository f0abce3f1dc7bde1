//! Matrix instructions, MFMA on CDNA and WMMA on RDNA: D = A × B + C, over a whole wave's registers.
//!
//! `table` gives each mnemonic's shape, `decode` its operands and `layout` the register and lane
//! of each element. From these, `plan` lists once what to read and write, and `arithmetic` computes.

mod arithmetic;
mod decode;
mod layout;
mod minifloat;
mod plan;
mod table;
mod text;

use std::fmt;

use decode::Instruction;
pub(crate) use minifloat::Minifloat;
use plan::Plan;

use crate::rows::RowFile;
use crate::{DecodeError, Target};

/// Whether [`Matrix::decode`] is the decoder for this mnemonic.
pub(crate) fn owns(mnemonic: &str) -> bool {
    mnemonic.starts_with("v_mfma_") || mnemonic.starts_with("v_wmma_")
}

/// A decoded matrix instruction. It is displayed in LLVM's syntax.
pub(crate) struct Matrix {
    instruction: Instruction,
    plan: Plan,
}

impl Matrix {
    /// Decodes the instruction at the start of `code`, whose opcode has this mnemonic.
    pub(crate) fn decode(
        target: Target,
        wave32: bool,
        mnemonic: &'static str,
        code: &[u8],
    ) -> Result<Self, DecodeError> {
        let instruction = Instruction::decode(target, wave32, mnemonic, code)?;
        Ok(Self { plan: Plan::new(&instruction), instruction })
    }

    /// For a scaled instruction, the mnemonic of both its parts together.
    pub(crate) fn mnemonic(&self) -> &'static str {
        self.instruction.mnemonic
    }

    /// In bytes.
    pub(crate) fn size(&self) -> usize {
        if self.instruction.modifiers.scales.is_some() { 16 } else { 8 }
    }

    /// Runs on all lanes, whatever EXEC is. Of the MODE register, only whether it flushes `f32`
    /// sources matters.
    ///
    /// # Safety
    ///
    /// `simd` is set only if [`crate::rows::has_simd`].
    #[inline(never)]
    pub(crate) unsafe fn execute(&self, rows: &mut RowFile, flushes_f32: bool, simd: bool) {
        if simd {
            // SAFETY: the caller checked the processor's features.
            unsafe { self.execute_vectorised(rows, flushes_f32) }
        } else {
            self.plan.run(rows, flushes_f32);
        }
    }

    /// # Safety
    ///
    /// [`crate::rows::has_simd`] holds.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt"))]
    unsafe fn execute_vectorised(&self, rows: &mut RowFile, flushes_f32: bool) {
        self.plan.run(rows, flushes_f32);
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instruction.fmt(f)
    }
}
