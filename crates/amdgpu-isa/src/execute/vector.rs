//! Vector ALU instructions: stage the sources as rows, compute every lane, write the active ones.

use super::cross_lane::{CrossLane, Permutation, Selectors};
use super::modifiers::{Modifiers, Placement, Select, SourceModifiers, Unused};
use super::program::Op;
use super::special::{Convert, Special};
use super::wave::{Input, Mode, Output, Wave};
use crate::decode::vector::{Action, Form, Vector};
use crate::decode::{Operand, Place, register};
use crate::rows::{Row, RowFile};
use crate::semantics::{Operation, Parameter, Results, Role, Type};
use crate::target::Traits;

/// An instruction that computes each lane from the same lane of its sources.
pub(super) struct Lanewise {
    operation: Operation,
    /// The first row of each parameter.
    rows: [u16; 4],
    stages: Box<[Stage]>,
    dst: Option<u16>,
    is_wide: bool,
    /// Where the flags go: a register, and EXEC for `v_cmpx`.
    flags: Option<[Output; 2]>,
    /// The bits of MODE that matter. While they are usual, and `is_plain`, modifiers are skipped.
    mode_bits: u32,
    is_plain: bool,
    modifiers: Box<Modifiers>,
}

/// Spreads a scalar over a staging row.
struct Stage {
    row: u16,
    input: Input,
    /// Each lane gets its own bit, not the whole value.
    is_mask: bool,
}

/// Where computed results are to be written.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub(super) lanes: u64,
    pub(super) dst: Option<u16>,
    is_plain: bool,
}

impl Lanewise {
    /// # Safety
    ///
    /// `SIMD` is set only if [`crate::rows::has_simd`].
    #[inline(always)]
    pub(super) unsafe fn compute<const SIMD: bool>(
        &self,
        wave: &mut Wave,
        results: &mut Results,
    ) -> Pending {
        for stage in &self.stages {
            let value = wave.scalars.read(stage.input);
            if stage.is_mask {
                wave.rows[stage.row].expand(value);
            } else {
                wave.rows[stage.row] = Row([value as u32; 64]);
            }
        }
        let is_plain = self.is_plain && (wave.mode.0 ^ Mode::USUAL) & self.mode_bits == 0;
        let mut pending = Pending { lanes: wave.exec(), dst: self.dst, is_plain };
        let (mut rows, modified) = (&self.rows, &mut [0; 4]);
        if !is_plain {
            *modified = self.rows;
            self.modifiers.before(&self.operation, wave, modified, &mut pending);
            rows = modified;
        }
        // SAFETY: the caller's condition is the same.
        unsafe { self.operation.vector::<SIMD>(&wave.rows, rows, pending.lanes, results) };
        if !is_plain {
            self.modifiers.after(&self.operation, wave, rows, pending.lanes, results);
        }
        pending
    }

    #[inline(always)]
    pub(super) fn commit(&self, wave: &mut Wave, results: &Results, pending: Pending) {
        if let Some(dst) = pending.dst {
            if !pending.is_plain
                && let Some(placement) = self.modifiers.placement
            {
                placement.write(&mut wave.rows[dst], &results.low, pending.lanes);
            } else {
                wave.rows[dst].blend(&results.low, pending.lanes);
            }
            if self.is_wide {
                wave.rows[dst + 1].blend(&results.high, pending.lanes);
            }
        }
        if let Some([register, exec]) = self.flags {
            let mask = results.flag.signs() & pending.lanes;
            wave.scalars.write(register, mask);
            wave.scalars.write(exec, mask);
        }
    }
}

/// Runs the two parts of a packed or dual instruction. Both read their sources before either writes.
///
/// # Safety
///
/// `SIMD` is set only if [`crate::rows::has_simd`].
#[inline(always)]
pub(super) unsafe fn packed<const SIMD: bool>(
    halves: &[Lanewise; 2],
    wave: &mut Wave,
    results: &mut [Results; 2],
) {
    let mut pending = [None; 2];
    for half in 0..2 {
        // SAFETY: the caller's condition is the same.
        pending[half] = Some(unsafe { halves[half].compute::<SIMD>(wave, &mut results[half]) });
    }
    for (half, pending) in pending.into_iter().flatten().enumerate() {
        halves[half].commit(wave, &results[half], pending);
    }
}

pub(super) fn lower(mut vector: Vector, mnemonic: &str, wave32: bool, traits: &Traits) -> Op {
    let action = std::mem::replace(&mut vector.action, Action::Nothing);
    let lowering = |half| Lowering { vector: &vector, mnemonic, wave32, half, traits };
    let operand = |index: usize| vector.inputs[index].operand;
    let row = |operand: Option<Operand>| operand.and_then(row_of).unwrap_or(0);
    let (dst, source) = (row(vector.dst), row(vector.inputs.first().map(|input| input.operand)));
    Op::CrossLane(match action {
        Action::Nothing => return Op::Nothing,
        Action::Lanewise(operation) => return Op::Vector(lowering(None).lanewise(operation)),
        Action::Packed(operations) => {
            let [low, high] = *operations;
            let halves = [lowering(Some(0)).lanewise(low), lowering(Some(1)).lanewise(high)];
            return Op::Packed(Box::new(halves));
        }
        Action::Uniform(operation) => {
            let lanewise = Box::new(lowering(None).lanewise(operation));
            return Op::Special(Special::Uniform(lanewise, Output::of(vector.dst)));
        }
        Action::Convert(conversion) => {
            let convert = Convert::new(conversion, &vector, dst, traits);
            return Op::Special(Special::Convert(Box::new(convert)));
        }
        Action::ReadFirstLane | Action::ReadLane => CrossLane::Read {
            dst: Output::of(vector.dst),
            source,
            lane: vector.inputs.get(1).map(|input| Input::of(input.operand)),
        },
        Action::WriteLane => {
            CrossLane::Write { dst, value: Input::of(operand(0)), lane: Input::of(operand(1)) }
        }
        Action::Swap if operand(0).ty.bits() == 16 => CrossLane::SwapHalves([
            (dst, 16 * (vector.op_sel >> 3)),
            (source, 16 * (vector.op_sel & 1)),
        ]),
        Action::Swap => CrossLane::Swap(dst, source),
        Action::SwapRows(lanes) => CrossLane::SwapRows { dst, source, lanes },
        Action::ExchangeHalves => CrossLane::ExchangeHalves { dst, source },
        Action::PermuteRows { across } => CrossLane::PermuteRows {
            dst,
            source,
            selectors: match row_of(operand(1)) {
                Some(row) => Selectors::Row(row),
                None => Selectors::Scalars([1, 2].map(|index| Input::of(operand(index)))),
            },
            across,
            flags: vector.op_sel,
        },
    })
}

pub(super) fn lower_dual([x, y]: [Vector; 2], mnemonics: [&str; 2], traits: &Traits) -> Op {
    match (lower(x, mnemonics[0], true, traits), lower(y, mnemonics[1], true, traits)) {
        (Op::Vector(x), Op::Vector(y)) => Op::Packed(Box::new([x, y])),
        _ => unreachable!("every opcode of VOPD computes lane by lane"),
    }
}

fn row_of(operand: Operand) -> Option<u16> {
    match operand.place {
        Place::Vector(row) => Some(row),
        _ => None,
    }
}

/// Builds the [`Lanewise`] of an instruction, or of one half of a packed one.
struct Lowering<'a> {
    vector: &'a Vector,
    mnemonic: &'a str,
    wave32: bool,
    half: Option<u8>,
    traits: &'a Traits,
}

impl Lowering<'_> {
    fn lanewise(&self, operation: Operation) -> Lanewise {
        let (vector, signature) = (self.vector, operation.signature);
        let (mut rows, mut stages) = ([RowFile::ZERO; 4], Vec::new());
        let mut sources = [SourceModifiers::NONE; 4];
        let mut mode_bits = Mode::INDEXING | signature.result.map_or(0, Mode::result_bits);
        for (slot, parameter) in signature.parameters.iter().enumerate() {
            let staging = RowFile::STAGING + 2 * slot as u16;
            let mut stage = |row, input, is_mask| stages.push(Stage { row, input, is_mask });
            rows[slot] = match parameter.role {
                Role::Lane | Role::Exec => RowFile::LANE,
                Role::Old => vector.dst.and_then(row_of).unwrap_or(RowFile::ZERO),
                Role::Flag => {
                    stage(staging, Input::of(vector.inputs[slot].operand), true);
                    staging
                }
                Role::Source => {
                    let operand = self.operand(slot);
                    row_of(operand).unwrap_or_else(|| {
                        stage(staging, Input::of(operand), false);
                        if operand.ty.is_wide() {
                            stage(staging + 1, Input::of(operand).high(), false);
                        }
                        staging
                    })
                }
            };
            sources[slot] = self.source_modifiers(slot, *parameter);
            mode_bits |= Mode::source_bits(parameter.ty);
        }
        let is_float = signature.result.is_some_and(|ty| ty.format().is_some());
        let modifiers = Modifiers {
            sources,
            permutation: vector.dpp.map(|dpp| Box::new(Permutation::of(dpp))),
            indexed: match self.mnemonic {
                "v_movrels_b32" => 1,
                "v_movreld_b32" => 8,
                "v_movrelsd_b32" => 9,
                _ => 0,
            },
            clamp: vector.clamp && is_float,
            omod: if is_float { vector.omod } else { 0 },
            has_ieee_mode: self.traits.has_ieee_mode,
            placement: signature.result.and_then(|ty| self.placement(ty)),
        };
        let mask_type = if self.wave32 { Type::B32 } else { Type::U64 };
        let exec =
            self.mnemonic.starts_with("v_cmpx").then(|| Operand::scalar(register::EXEC, mask_type));
        let is_second_register = self.half == Some(1) && self.packs_registers();
        Lanewise {
            operation,
            rows,
            stages: stages.into(),
            dst: vector.dst.and_then(row_of).map(|row| row + u16::from(is_second_register)),
            is_wide: signature.result.is_some_and(Type::is_wide),
            flags: signature.flag.then(|| [Output::of(vector.flag), Output::of(exec)]),
            mode_bits,
            is_plain: modifiers.are_plain(),
            modifiers: Box::new(modifiers),
        }
    }

    /// Whether the halves of a packed instruction are whole registers.
    fn packs_registers(&self) -> bool {
        self.half.is_some() && self.mnemonic.ends_with("32")
    }

    /// Whether this half of a packed instruction reads the high half of a source.
    fn reads_high(&self, slot: usize) -> bool {
        match (self.vector.form, self.half) {
            (Form::Packed { op_sel_hi, .. }, Some(1)) => op_sel_hi >> slot & 1 != 0,
            (Form::Packed { .. }, _) => self.vector.op_sel >> slot & 1 != 0,
            (_, half) => half == Some(1),
        }
    }

    fn operand(&self, slot: usize) -> Operand {
        // `v_pk_mov_b32` takes its second half from its second source.
        let (slot, high) = match (self.mnemonic, self.vector.form, self.half) {
            ("v_pk_mov_b32", Form::Packed { .. }, Some(half)) => {
                (half.into(), self.vector.op_sel >> half & 1 != 0)
            }
            _ => (slot, self.reads_high(slot)),
        };
        let operand = self.vector.inputs[slot].operand;
        let place = match operand.place {
            place if !(high && self.packs_registers()) => place,
            Place::Vector(row) => Place::Vector(row + 1),
            Place::Scalar(code @ 0..127) => Place::Scalar(code + 1),
            Place::Integer(value) => Place::Integer(value >> 7),
            _ => Place::Integer(0),
        };
        Operand { place, ..operand }
    }

    fn source_modifiers(&self, slot: usize, Parameter { ty, role }: Parameter) -> SourceModifiers {
        let (input, op_sel) = (self.vector.inputs.get(slot), self.vector.op_sel);
        let (mut abs, mut neg) = input.map_or((false, false), |input| (input.abs, input.neg));
        let has = |mask: u8| mask >> slot & 1 != 0;
        let (is_half, mut flip) = (ty.bits() == 16, 0);
        let half = |is_high: bool| match is_high {
            true => Select::Field { shift: 16, bits: 16, signed: false },
            false => Select::Whole,
        };
        let select = match self.vector.form {
            Form::Sdwa(sdwa) if slot < 2 && sdwa.selectors[slot] != 6 => {
                let (shift, bits) = field_of(sdwa.selectors[slot]);
                Select::Field { shift, bits, signed: sdwa.sign_extend[slot] }
            }
            Form::Mixed { is_half } if has(is_half) => Select::Widen { high: has(op_sel) },
            Form::Packed { op_sel_hi, neg_hi }
                if self.mnemonic.starts_with("v_dot2_") && slot < 2 =>
            {
                flip = u32::from(std::mem::take(&mut neg)) << 15 | u32::from(has(neg_hi)) << 31;
                Select::Halves { high: [has(op_sel), has(op_sel_hi)] }
            }
            _ if self.half.is_some() => half(is_half && self.reads_high(slot)),
            _ if role == Role::Old => half(is_half && op_sel & 8 != 0),
            _ => half(is_half && has(op_sel)),
        };
        match (self.vector.form, self.half) {
            (Form::Packed { neg_hi, .. }, Some(1)) => neg = has(neg_hi),
            // These bits chose the operation.
            _ if self.mnemonic.contains("_iu") => neg = false,
            (Form::Packed { neg_hi, .. }, _) if self.mnemonic.starts_with("v_dot4_f32") => {
                abs = has(neg_hi)
            }
            _ => {}
        }
        SourceModifiers {
            select,
            clear: if abs { ty.signs() } else { 0 },
            flip: if neg { ty.signs() } else { flip },
        }
    }

    fn placement(&self, ty: Type) -> Option<Placement> {
        let high = match self.vector.form {
            Form::Sdwa(sdwa) => {
                let (shift, bits) = field_of(sdwa.dst_selector);
                let unused =
                    [Unused::Zero, Unused::Sign, Unused::Keep][usize::from(sdwa.dst_unused)];
                return (bits != 32).then_some(Placement { shift, bits, unused });
            }
            _ if ty.bits() != 16 => return None,
            _ if self.half.is_some() => self.half == Some(1),
            _ if !self.vector.preserves_half => return None,
            _ => self.vector.op_sel & 8 != 0 || self.mnemonic == "v_fma_mixhi_f16",
        };
        Some(Placement { shift: if high { 16 } else { 0 }, bits: 16, unused: Unused::Keep })
    }
}

/// The shift and width of an SDWA selector.
fn field_of(selector: u8) -> (u8, u8) {
    match selector {
        0..4 => (8 * selector, 8),
        4 | 5 => (16 * (selector - 4), 16),
        _ => (0, 32),
    }
}
