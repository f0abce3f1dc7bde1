//! Scalar instructions: arithmetic, program flow and the wave's hardware registers.

use super::program::{Branch, Op};
use super::wave::{Input, Mode, Output, Scalars, Wave};
use super::{Context, Fallible, Stop, modifiers};
use crate::FaultKind;
use crate::decode::memory::Clock;
use crate::decode::scalar::{Action, Condition, Control, Scalar};
use crate::decode::{Operand, Place, register};
use crate::semantics::softfloat::Rounding;
use crate::semantics::{Operation, Role, Type};
use crate::target::HardwareRegister;

/// The runtime's trap handler returns from `llvm.debugtrap` when no debugger is attached.
const DEBUG_TRAP: u8 = 3;
/// The message that asks for the real-time clock.
const GET_REALTIME: u16 = 131;

pub(super) struct Compute {
    operation: Operation,
    inputs: [Input; 3],
    dst: Output,
    flag: Output,
    /// Takes the second input for `saveexec`, and the result for `wrexec`.
    copy: Output,
    copies_result: bool,
}

impl Compute {
    fn new(
        operation: Operation,
        dst: Option<Operand>,
        sources: &[Operand],
        mnemonic: &str,
    ) -> Self {
        let signature = operation.signature;
        let (mut inputs, mut sources) = ([Input::ZERO; 3], sources.iter().copied());
        let (mut output, mut copy) = (Output::of(dst), Output::NONE);
        for (input, parameter) in inputs.iter_mut().zip(signature.parameters) {
            *input = match parameter.role {
                Role::Flag => Input::SCC,
                Role::Old => dst.map_or(Input::ZERO, Input::of),
                Role::Exec => {
                    let exec = Operand::scalar(register::EXEC, parameter.ty);
                    (copy, output) = (output, Output::of(Some(exec)));
                    Input::of(exec)
                }
                Role::Source | Role::Lane => sources.next().map_or(Input::ZERO, Input::of),
            };
        }
        let flag = if signature.flag { Output::SCC } else { Output::NONE };
        Self {
            operation,
            inputs,
            dst: output,
            flag,
            copy,
            copies_result: mnemonic.contains("wrexec"),
        }
    }

    /// As [`Self::execute`], under the modes for floats.
    fn execute_float(&self, wave: &mut Wave) {
        let (operation, mode) = (&self.operation, wave.mode);
        let mut sources = self.inputs.map(|input| wave.scalars.read(input));
        for (source, parameter) in sources.iter_mut().zip(operation.signature.parameters) {
            if let Some(format) =
                parameter.ty.format().filter(|_| mode.flushes_sources(parameter.ty))
            {
                *source = format.flush(*source);
            }
        }
        let (mut value, flag) = operation.scalar(sources[0], sources[1], sources[2]);
        if let Some(ty) = operation.signature.result
            && let Some(format) = ty.format()
        {
            let (rounding, source) = (mode.rounding(ty), |slot: usize| sources[slot]);
            if let Some(formula) = operation.formula.filter(|_| rounding != Rounding::Nearest) {
                value =
                    formula.round(modifiers::terms(operation, formula, source), format, rounding);
            }
            if ty == Type::F16 && mode.0 & Mode::FP16_OVERFLOW != 0 {
                value = modifiers::saturate(operation, value, source);
            }
            if mode.flushes_results(ty) {
                value = format.flush(value);
            }
        }
        wave.scalars.write(self.dst, value);
        wave.scalars.write(self.flag, flag.into());
    }

    #[inline(always)]
    pub(super) fn execute(&self, scalars: &mut Scalars) {
        let [a, b, c] = self.inputs;
        let second = scalars.read(b);
        let (value, flag) = self.operation.scalar(scalars.read(a), second, scalars.read(c));
        if !self.copy.is_none() {
            scalars.write(self.copy, if self.copies_result { value } else { second });
        }
        scalars.write(self.dst, value);
        scalars.write(self.flag, flag.into());
    }
}

/// The rare scalar instructions.
pub(super) enum System {
    Set(Output, u64),
    Float(Box<Compute>),
    Trap(u8),
    /// What decodes, as it is in compilers' code after a trap, and cannot run.
    Unsupported(Box<str>),
    RealTime(Output),
    Interrupt,
    GetRegister(Field, Output),
    SetRegister(Field, Input),
    /// Puts an index, or the operands that it applies to, in M0.
    Indexing {
        index: Option<Input>,
        operands: Option<u16>,
    },
    /// Copies registers, with M0 added to the number of the source or else of the destination.
    MoveIndexed {
        dst: u8,
        source: Operand,
        from_indexed: bool,
    },
}

/// Bits of a hardware register.
#[derive(Clone, Copy)]
pub(super) struct Field {
    register: u16,
    shift: u16,
    bits: u16,
}

impl Field {
    const MODE: u16 = 1;

    fn of(immediate: u16) -> Self {
        Self { register: immediate & 63, shift: immediate >> 6 & 31, bits: (immediate >> 11) + 1 }
    }

    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.shift
    }

    fn unsupported(self, mnemonic: &str) -> Box<FaultKind> {
        let description = format!("{mnemonic} with hardware register {}", self.register);
        Box::new(FaultKind::IllegalInstruction { description })
    }
}

/// `next` is the address of the following instruction.
pub(super) fn lower(scalar: Scalar, mnemonic: &str, next: u64, wave32: bool) -> Op {
    let control = match scalar.action {
        Action::Control(control) => control,
        Action::Compute(operation) => {
            let compute = Compute::new(operation, scalar.dst, &scalar.sources, mnemonic);
            let is_float = mnemonic.contains("_f16") || mnemonic.contains("_f32");
            return if is_float {
                Op::System(System::Float(Box::new(compute)))
            } else {
                Op::Scalar(compute)
            };
        }
    };
    let (immediate, output) = (scalar.immediate.unwrap_or(0), Output::of(scalar.dst));
    let input = scalar.sources.first().copied().map_or(Input::ZERO, Input::of);
    let target = next.wrapping_add_signed(4 * i64::from(immediate as i16));
    let set_mode = |shift, bits, value: u16| {
        let field = Field { register: Field::MODE, shift, bits };
        System::SetRegister(field, Input::constant(value.into()))
    };
    Op::System(match control {
        Control::Hint => return Op::Nothing,
        Control::Trap if immediate as u8 == DEBUG_TRAP => return Op::Nothing,
        Control::Wait => return Op::Wait,
        Control::End => return Op::Stop(Stop::Ended),
        Control::Barrier => return Op::Stop(Stop::Barrier),
        Control::Signal { tells_first } => return Op::Stop(Stop::Signal { tells_first }),
        Control::AwaitSignals => return Op::Stop(Stop::AwaitSignals),
        Control::Halt if immediate == 0 => return Op::Nothing,
        Control::Sleep => return Op::Stop(Stop::Sleep),
        Control::Jump => return Op::Jump { target: input, link: output },
        Control::Call => return Op::Jump { target: Input::constant(target), link: output },
        Control::Branch(condition) => {
            let (condition, if_set) = match condition {
                Condition::Always => (Input::ZERO, false),
                Condition::Scc(set) => (Input::SCC, set),
                Condition::Vcc(set) => (Input::mask(register::VCC, wave32), set),
                Condition::Exec(set) => (Input::mask(register::EXEC, wave32), set),
            };
            return Op::Branch(Branch { condition, if_set, ..Branch::always(target) });
        }
        Control::Trap => System::Trap(immediate as u8),
        Control::Interrupt => System::Interrupt,
        Control::Ask if immediate == GET_REALTIME => System::RealTime(output),
        Control::Ask | Control::Halt => {
            System::Unsupported(format!("{mnemonic} {immediate}").into())
        }
        Control::GetPc => System::Set(output, next),
        Control::GetRegister => System::GetRegister(Field::of(immediate), output),
        Control::SetRegister => System::SetRegister(Field::of(immediate), input),
        Control::SetRounding => set_mode(0, 4, immediate),
        Control::SetDenormals => set_mode(4, 4, immediate),
        Control::IndexingOff => set_mode(Mode::INDEXING.ilog2() as u16, 1, 0),
        Control::IndexingOn => System::Indexing { index: Some(input), operands: Some(immediate) },
        Control::SetIndex => System::Indexing { index: Some(input), operands: None },
        Control::SetIndexed => System::Indexing { index: None, operands: Some(immediate) },
        Control::MoveFromIndexed | Control::MoveToIndexed => {
            let dst = scalar.dst.map_or(register::NULL, code_of);
            let from_indexed = control == Control::MoveFromIndexed;
            System::MoveIndexed { dst, source: scalar.sources[0], from_indexed }
        }
    })
}

fn code_of(operand: Operand) -> u8 {
    match operand.place {
        Place::Scalar(code) => code,
        _ => register::NULL,
    }
}

impl System {
    #[inline(never)]
    pub(super) fn execute(&self, wave: &mut Wave, context: &mut Context) -> Fallible<()> {
        let m0 = wave.m0();
        match *self {
            Self::Set(output, value) => wave.scalars.write(output, value),
            Self::Trap(id) => return Err(Box::new(FaultKind::Trap { id })),
            Self::Float(ref compute) => compute.execute_float(wave),
            Self::Unsupported(ref what) => {
                return Err(Box::new(FaultKind::IllegalInstruction {
                    description: what.to_string(),
                }));
            }
            Self::RealTime(output) => {
                wave.scalars.write(output, context.bus.clock(Clock::RealTime))
            }
            Self::Interrupt => context.bus.interrupt(m0),
            Self::GetRegister(field, output) => {
                let value = read_register(field, wave, context)? & field.mask();
                wave.scalars.write(output, (value >> field.shift).into());
            }
            Self::SetRegister(field, input) => {
                let value = (wave.scalars.read(input) as u32) << field.shift & field.mask();
                match context.target.traits().hardware_register(field.register) {
                    Some(HardwareRegister::Mode) => {
                        wave.mode.0 = wave.mode.0 & !field.mask() | value
                    }
                    Some(HardwareRegister::Idle) => {}
                    _ => return Err(field.unsupported("s_setreg_b32")),
                }
            }
            Self::Indexing { index, operands } => {
                let low = index.map_or(m0, |index| wave.scalars.read(index) as u32) & 0xff;
                let high = operands.map_or(m0, |operands| u32::from(operands) << 12) & 0xf000;
                wave.scalars.set(register::M0, m0 & !0xf0ff | high | low);
                if index.is_some() && operands.is_some() {
                    wave.mode.0 |= Mode::INDEXING;
                }
            }
            Self::MoveIndexed { dst, source, from_indexed } => {
                let indexed = |code: u8| {
                    let code = u32::from(code).saturating_add(m0);
                    (code < register::VCC.into()).then(|| Operand::scalar(code as u8, source.ty))
                };
                // Out of range, a source reads register 0 and a destination is dropped.
                let (dst, source) = if from_indexed {
                    let source = indexed(code_of(source)).unwrap_or(Operand::scalar(0, source.ty));
                    (Some(Operand::scalar(dst, source.ty)), source)
                } else {
                    (indexed(dst), source)
                };
                wave.scalars.write(Output::of(dst), wave.scalars.read(Input::of(source)));
            }
        }
        Ok(())
    }
}

fn read_register(field: Field, wave: &Wave, context: &mut Context) -> Fallible<u32> {
    let (dispatch, exec) = (context.dispatch, wave.exec());
    let register = context.target.traits().hardware_register(field.register);
    let bits = |value: u8, width: u32, at: u32| (u32::from(value) & ((1 << width) - 1)) << at;
    Ok(match register.ok_or_else(|| field.unsupported("s_getreg_b32"))? {
        HardwareRegister::Mode => wave.mode.0,
        // SCC, EXECZ and VALID.
        HardwareRegister::Status => {
            wave.scalars.get(register::SCC) | u32::from(exec == 0) << 9 | 1 << 16
        }
        HardwareRegister::Idle => 0,
        HardwareRegister::ComputeUnit => {
            let at = context.bus.location(context.workgroup.0);
            bits(at.compute_unit, 4, 8) | bits(at.array, 1, 12) | bits(at.engine, 3, 13)
        }
        // The low bit of the SIMD's number tells the processor's two compute units apart.
        HardwareRegister::WorkgroupProcessor => {
            let at = context.bus.location(context.workgroup.0);
            let unit = bits(at.compute_unit, 1, 8) | bits(at.compute_unit / 2, 4, 10);
            unit | bits(at.array, 1, 16) | bits(at.engine, 3, 18)
        }
        HardwareRegister::Die => bits(context.bus.location(context.workgroup.0).die, 4, 0),
        HardwareRegister::Apertures => {
            (dispatch.lds_aperture >> 48 << 16 | dispatch.scratch_aperture >> 48) as u32
        }
        HardwareRegister::Cycles { shift, bits } => {
            (context.bus.clock(Clock::Shader) >> shift & ((1 << bits) - 1)) as u32
        }
    })
}
