//! The scalar ALU and program-flow encodings: SOP1, SOP2, SOPK, SOPC and SOPP.

use super::{Decoded, LITERAL, Operand, Place, Problem, Reader, Word, names};
use crate::semantics::{self, Operation, Role, Type};
use crate::target::encodings::Encoding::{self, Sop1, Sop2, Sopc, Sopk};

pub(crate) struct Scalar {
    pub(crate) action: Action,
    pub(crate) dst: Option<Operand>,
    pub(crate) sources: Vec<Operand>,
    /// The 16-bit field, for a [`Control`] that has one.
    pub(crate) immediate: Option<u16>,
}

pub(crate) enum Action {
    Compute(Operation),
    Control(Control),
}

/// The scalar instructions that do more than compute a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    /// It affects only timing, or only a debugger.
    Hint,
    /// Waits for memory operations, which here are complete at once.
    Wait,
    End,
    Barrier,
    /// The first half of a barrier. It can set SCC in the first wave to arrive.
    Signal {
        tells_first: bool,
    },
    /// The second half.
    AwaitSignals,
    Halt,
    Sleep,
    Trap,
    Interrupt,
    /// A message with an answer, which the immediate names.
    Ask,
    Branch(Condition),
    Call,
    GetPc,
    /// Jumps to the source, and saves the return address if there is a destination.
    Jump,
    GetRegister,
    SetRegister,
    SetRounding,
    SetDenormals,
    IndexingOn,
    IndexingOff,
    SetIndex,
    SetIndexed,
    MoveFromIndexed,
    MoveToIndexed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Always,
    Scc(bool),
    /// Whether any bit is set.
    Vcc(bool),
    Exec(bool),
}

pub(super) fn decode(
    reader: &mut Reader,
    encoding: Encoding,
    name: &str,
    word: Word,
) -> Decoded<Scalar> {
    if let Some(control) = control(name) {
        return decode_control(reader, encoding, name, control, word);
    }
    let operation = semantics::scalar::operation(&names::scalar(name)).ok_or(Problem::Operation)?;
    let signature = operation.signature;
    let dst = signature.result.map(|ty| reader.register(word.field(16, 7), ty)).transpose()?;
    let (first, second) = (word.field(0, 8), word.field(8, 8));
    let codes =
        if name == "fmamk_f32" { [first, LITERAL, second] } else { [first, second, LITERAL] };
    let mut sources = Vec::new();
    for parameter in signature.parameters.iter().filter(|parameter| parameter.role == Role::Source)
    {
        sources.push(match encoding {
            Sopk if dst.is_none() && sources.is_empty() => {
                reader.register(word.field(16, 7), parameter.ty)?
            }
            Sopk => {
                let unsigned = name.ends_with("u32");
                let value = if unsigned { word.field(0, 16) } else { word.signed(0, 16) as u32 };
                Operand { place: Place::Literal(value), ty: Type::B16 }
            }
            _ => reader.source(codes[sources.len()], parameter.ty)?,
        });
    }
    Ok(Scalar { action: Action::Compute(operation), dst, sources, immediate: None })
}

fn control(name: &str) -> Option<Control> {
    Some(match name {
        "nop"
        | "setprio"
        | "clause"
        | "inst_prefetch"
        | "version"
        | "wakeup"
        | "incperflevel"
        | "decperflevel"
        | "ttracedata"
        | "ttracedata_imm"
        | "waitcnt_depctr"
        | "wait_alu"
        | "delay_alu"
        | "set_inst_prefetch_distance" => Control::Hint,
        _ if name.starts_with("cbranch_cdbg") => Control::Hint,
        _ if name.starts_with("wait") => Control::Wait,
        "endpgm" => Control::End,
        "barrier" => Control::Barrier,
        "barrier_signal" => Control::Signal { tells_first: false },
        "barrier_signal_isfirst" => Control::Signal { tells_first: true },
        "barrier_wait" => Control::AwaitSignals,
        "sethalt" => Control::Halt,
        "sleep" | "sleep_var" => Control::Sleep,
        "trap" => Control::Trap,
        "sendmsg" => Control::Interrupt,
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => Control::Ask,
        "branch" => Control::Branch(Condition::Always),
        "cbranch_scc0" => Control::Branch(Condition::Scc(false)),
        "cbranch_scc1" => Control::Branch(Condition::Scc(true)),
        "cbranch_vccz" => Control::Branch(Condition::Vcc(false)),
        "cbranch_vccnz" => Control::Branch(Condition::Vcc(true)),
        "cbranch_execz" => Control::Branch(Condition::Exec(false)),
        "cbranch_execnz" => Control::Branch(Condition::Exec(true)),
        "call_b64" => Control::Call,
        "getpc_b64" => Control::GetPc,
        "setpc_b64" | "swappc_b64" => Control::Jump,
        "getreg_b32" => Control::GetRegister,
        "setreg_b32" | "setreg_imm32_b32" => Control::SetRegister,
        "round_mode" => Control::SetRounding,
        "denorm_mode" => Control::SetDenormals,
        "set_gpr_idx_on" => Control::IndexingOn,
        "set_gpr_idx_off" => Control::IndexingOff,
        "set_gpr_idx_idx" => Control::SetIndex,
        "set_gpr_idx_mode" => Control::SetIndexed,
        "movrels_b32" | "movrels_b64" => Control::MoveFromIndexed,
        "movreld_b32" | "movreld_b64" => Control::MoveToIndexed,
        _ => return None,
    })
}

fn decode_control(
    reader: &mut Reader,
    encoding: Encoding,
    name: &str,
    control: Control,
    word: Word,
) -> Decoded<Scalar> {
    use Control::*;
    let ty = if name.ends_with("b64") { Type::U64 } else { Type::B32 };
    let has_dst = name == "swappc_b64"
        || matches!(control, Ask | Call | GetPc | GetRegister | MoveFromIndexed | MoveToIndexed);
    let dst = has_dst.then(|| reader.register(word.field(16, 7), ty)).transpose()?;
    let source = match (encoding, control) {
        (Sop1, GetPc | Ask) => None,
        (Sop1 | Sopc, _) => Some(reader.source(word.field(0, 8), ty)?),
        _ if name == "setreg_imm32_b32" => Some(reader.source(LITERAL, ty)?),
        (Sopk, SetRegister | Wait) => Some(reader.register(word.field(16, 7), ty)?),
        _ => None,
    };
    let immediate = match encoding {
        Sop1 if control == Ask => Some(word.field(0, 8) as u16),
        Sop1 | Sop2 => None,
        Sopc => Some(word.field(8, 4) as u16),
        _ => Some(word.0 as u16),
    };
    let is_register = |source: Operand| matches!(source.place, Place::Scalar(0..128));
    let message = word.get(reader.encodings.message);
    // The workgroup's own barrier has the number -1.
    let names_other_barrier = match control {
        Signal { .. } => source.is_some_and(|source| source.place != Place::Integer(-1)),
        AwaitSignals => immediate != Some(u16::MAX),
        _ => false,
    };
    let control = match control {
        Interrupt if Some(message) == reader.encodings.release_message => Hint,
        Interrupt if message != 1 => {
            return Err(Problem::With("a message other than an interrupt"));
        }
        MoveFromIndexed if !source.is_some_and(is_register) => {
            return Err(Problem::With("a constant"));
        }
        _ if names_other_barrier => {
            return Err(Problem::With("a barrier other than the workgroup's"));
        }
        control => control,
    };
    let sources = source.into_iter().collect();
    Ok(Scalar { action: Action::Control(control), dst, sources, immediate })
}
