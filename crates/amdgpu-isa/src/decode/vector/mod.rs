//! Decoded vector ALU instructions: what their fields mean for their operation.

mod fields;

use fields::{Fields, VCC, VGPR};

use super::{Body, Decoded, Operand, Place, Problem, Reader, Word, names, opcodes};
use crate::rows::RowFile;
use crate::semantics::minifloat::Conversion;
use crate::semantics::{self, Operation, Parameter, Role, Signature, Type};
use crate::target::OtherHalf;
use crate::target::encodings::Encoding::{self, Vop3, Vop3p, Vopc, Vopd};

pub(crate) struct Vector {
    pub(crate) action: Action,
    pub(crate) form: Form,
    pub(crate) dpp: Option<Dpp>,
    /// Bit `n` picks the high half of a 16-bit source `n`, and bit 3 that of the result. In a packed
    /// instruction it holds for the low halves' operation. A few operations give it other meanings.
    pub(crate) op_sel: u8,
    pub(crate) dst: Option<Operand>,
    /// Where a comparison or a carry goes.
    pub(crate) flag: Option<Operand>,
    /// One for each parameter whose role is a source or a flag.
    pub(crate) inputs: Vec<Input>,
    pub(crate) clamp: bool,
    /// The output modifier: 1 doubles, 2 quadruples and 3 halves.
    pub(crate) omod: u8,
    /// Whether a 16-bit result leaves the other half of its register alone.
    pub(crate) preserves_half: bool,
}

pub(crate) enum Action {
    Lanewise(Operation),
    /// The same operation on the low and on the high halves.
    Packed(Box<[Operation; 2]>),
    Convert(Conversion),
    /// Computed once, whatever EXEC holds, from and to scalar registers.
    Uniform(Operation),
    /// It affects only timing or exception flags.
    Nothing,
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Swap,
    /// Swaps each odd row of so many lanes in the destination with the row below it in the source.
    SwapRows(u8),
    /// `v_permlane64`: each half of a wave of 64 reads the other.
    ExchangeHalves,
    /// `v_permlane16`, or across the two rows of 16 lanes, `v_permlanex16`. Their selectors are in
    /// two scalars, or else in a VGPR.
    PermuteRows {
        across: bool,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Input {
    pub(crate) operand: Operand,
    pub(crate) abs: bool,
    pub(crate) neg: bool,
}

/// An encoding, with the fields that it alone has. Bit `n` of a mask belongs to source `n`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Form {
    Short,
    /// One of the two operations of VOPD.
    Dual,
    Long,
    /// `v_bitop3`, which has a truth table in place of its modifiers.
    Table(u8),
    Packed {
        op_sel_hi: u8,
        neg_hi: u8,
    },
    /// `v_fma_mix`: a source is an `f32`, or a half that `op_sel` picks.
    Mixed {
        is_half: u8,
    },
    Sdwa(Sdwa),
}

/// Sub-dword addressing. A selector is byte 0 to 3, word 0 or 1 (4, 5), or the whole dword (6).
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sdwa {
    pub(crate) selectors: [u8; 2],
    pub(crate) sign_extend: [bool; 2],
    pub(crate) dst_selector: u8,
    /// What fills the rest of the result: zeros (0), its sign (1) or the old bits (2).
    pub(crate) dst_unused: u8,
}

/// Data-parallel primitives: the first source comes from another lane.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dpp {
    pub(crate) pattern: Pattern,
    pub(crate) fetch_inactive: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Pattern {
    Control {
        control: u16,
        row_mask: u8,
        bank_mask: u8,
        /// A lane without a valid source reads zero instead of being skipped.
        zero_fill: bool,
    },
    /// Each lane reads the lane of its eight that three of these bits name.
    Eight(u32),
}

/// The operands of an instruction: a [`Signature`] that need not be a function's.
struct Shape {
    parameters: Vec<Parameter>,
    result: Option<Type>,
    flag: bool,
}

/// `home` is the operation's shortest encoding.
pub(super) fn decode(
    reader: &mut Reader,
    encoding: Encoding,
    home: Encoding,
    name: &str,
    word: Word,
) -> Decoded<Vector> {
    let fields = match encoding {
        Vop3 | Vop3p => Fields::long(reader, encoding, name, word)?,
        _ => Fields::short(reader, encoding, name, word)?,
    };
    interpret(reader, home, name, fields)
}

/// `mnemonic` is that of the first operation.
pub(super) fn decode_dual(reader: &mut Reader, mnemonic: &str, first: Word) -> Decoded<Body> {
    if !reader.wave32 {
        return Err(Problem::With("a wave of 64"));
    }
    let word = reader.words(first, 2)?;
    let second = opcodes::mnemonic(reader.target, Vopd, word.field(17, 5));
    let second = second.ok_or(Problem::With("a reserved second operation"))?;
    let names = [mnemonic, second].map(|mnemonic| mnemonic.trim_start_matches("v_dual_"));
    let [x, y] = Fields::dual(names, word);
    let both = [interpret(reader, Vopd, names[0], x)?, interpret(reader, Vopd, names[1], y)?];
    Ok(Body::Dual(Box::new(both), second))
}

fn interpret(
    reader: &mut Reader,
    home: Encoding,
    name: &str,
    mut fields: Fields,
) -> Decoded<Vector> {
    let layout = &reader.encodings.vector;
    let (action, shape) = match Conversion::named(name, reader.target.traits().float8) {
        Some(_) if fields.clamp || fields.omod != 0 => {
            return Err(Problem::With("an output modifier on a small float"));
        }
        Some(conversion) => {
            let parameters =
                conversion.sources().into_iter().map(|ty| Parameter { ty, role: Role::Source });
            let result = Some(conversion.result());
            (
                Action::Convert(conversion),
                Shape { parameters: parameters.collect(), result, flag: false },
            )
        }
        None => {
            let (action, Signature { parameters, result, flag }) =
                action(&names::vector(name, layout.adds_carry), &fields)?;
            (action, Shape { parameters: parameters.into(), result, flag })
        }
    };
    match fields.form {
        Form::Long if home == Vopc => fields.flag = fields.dst,
        Form::Long if shape.flag => fields.take_carry(),
        Form::Short if layout.has_true16 && !matches!(action, Action::Packed(_)) => {
            fields.take_halves(&shape)
        }
        _ => {}
    }
    let is_lanewise = matches!(action, Action::Lanewise(_));
    let is_wide = shape.result.is_some_and(Type::is_wide)
        || shape.parameters.iter().any(|parameter| parameter.ty.is_wide());
    if matches!(fields.form, Form::Sdwa(_))
        && (is_wide || !is_lanewise)
        && !matches!(action, Action::Convert(_))
    {
        return Err(Problem::With("SDWA"));
    }
    if fields.dpp.is_some() && !is_lanewise && name != "pk_fmac_f16" {
        return Err(Problem::With("DPP"));
    }
    let dst = match (&action, shape.result) {
        (Action::ReadFirstLane | Action::ReadLane | Action::Uniform(_), _) => {
            Some(reader.register(fields.dst, Type::B32)?)
        }
        (_, result) => result.map(|ty| Operand::vector(fields.dst, ty)),
    };
    let has_flag = shape.flag && (layout.cmpx_has_dst || !name.starts_with("cmpx"));
    let mut vector = Vector {
        action,
        form: fields.form,
        dpp: fields.dpp,
        op_sel: fields.op_sel as u8,
        dst,
        flag: has_flag.then(|| reader.register(fields.flag, reader.mask_type())).transpose()?,
        inputs: inputs(reader, &fields, &shape)?,
        clamp: fields.clamp,
        omod: fields.omod as u8,
        preserves_half: match reader.target.traits().other_half {
            OtherHalf::Cleared => false,
            OtherHalf::Kept => true,
            OtherHalf::KeptByNewer if matches!(home, Vop3 | Vop3p) => !name.contains("_legacy"),
            OtherHalf::KeptByNewer => matches!(name, "mac_f16" | "madak_f16" | "madmk_f16"),
        },
    };
    place_operands(name, &mut vector)?;
    Ok(vector)
}

fn inputs(reader: &mut Reader, fields: &Fields, shape: &Shape) -> Decoded<Vec<Input>> {
    let mut inputs = Vec::new();
    for (index, parameter) in shape.parameters.iter().enumerate() {
        let code = fields.sources.get(index).copied().unwrap_or(VCC);
        let has = |mask: u32| parameter.role == Role::Source && mask >> index & 1 != 0;
        let operand = match (parameter.role, fields.form) {
            (Role::Flag, _) if code >= VGPR => return Err(Problem::With("a mask in a VGPR")),
            (Role::Flag, _) => reader.source(code, reader.mask_type())?,
            (Role::Source, Form::Mixed { is_half }) if has(is_half.into()) => {
                reader.source(code, Type::F16)?
            }
            (Role::Source, _) => reader.source(code, parameter.ty)?,
            _ => continue,
        };
        inputs.push(Input { operand, abs: has(fields.abs), neg: has(fields.neg) });
    }
    Ok(inputs)
}

/// Moves operands to the accumulation registers, and checks those that must be registers.
fn place_operands(name: &str, vector: &mut Vector) -> Decoded<()> {
    let accumulator = |operand: Option<&mut Operand>| match operand {
        Some(Operand { place: Place::Vector(row), .. }) => {
            *row += RowFile::ACCUMULATORS;
            Ok(())
        }
        _ => Err(Problem::With("a scalar source")),
    };
    if matches!(name, "accvgpr_read_b32" | "accvgpr_mov_b32") {
        accumulator(vector.inputs.first_mut().map(|input| &mut input.operand))?;
    }
    if matches!(name, "accvgpr_write_b32" | "accvgpr_mov_b32") {
        accumulator(vector.dst.as_mut())?;
    }
    let in_vgprs: &[bool] = match vector.action {
        Action::Lanewise(_) | Action::Packed(_) => &[],
        Action::Convert(conversion) if conversion.widths()[0] > 64 => {
            &[true; 2][..conversion.operands]
        }
        Action::Convert(_) => &[],
        Action::WriteLane | Action::Uniform(_) => &[false, false],
        Action::PermuteRows { .. } if vector.inputs.len() == 2 => &[true, true],
        _ => &[true, false, false],
    };
    let is_vgpr = |input: &Input| matches!(input.operand.place, Place::Vector(_));
    if vector.inputs.iter().zip(in_vgprs).any(|(input, &wanted)| is_vgpr(input) != wanted) {
        return Err(Problem::With("an operand in the wrong register file"));
    }
    Ok(())
}

/// `name` is the one that `semantics` knows.
fn action(name: &str, fields: &Fields) -> Decoded<(Action, Signature)> {
    const DWORDS: [Parameter; 3] = [Parameter { ty: Type::B32, role: Role::Source }; 3];
    let cross_lane = |action: Action, sources: usize| {
        let parameters = &DWORDS[..sources];
        Ok((action, Signature { parameters, result: Some(Type::B32), flag: false }))
    };
    let operation = |name: &str| match semantics::vector(name).ok_or(Problem::Operation)? {
        operation if fields.clamp => {
            semantics::clamped(name, operation).ok_or(Problem::With("the clamp bit"))
        }
        operation => Ok(operation),
    };
    let signed = |action: fn(Operation) -> Action, operation: Operation| {
        let signature = operation.signature;
        Ok((action(operation), signature))
    };
    if let Form::Table(table) = fields.form {
        return signed(Action::Lanewise, semantics::by_table(table, name.ends_with("16")));
    }
    match name {
        "readfirstlane_b32" => cross_lane(Action::ReadFirstLane, 1),
        "readlane_b32" => cross_lane(Action::ReadLane, 2),
        "writelane_b32" => cross_lane(Action::WriteLane, 2),
        "swap_b32" => cross_lane(Action::Swap, 1),
        "swap_b16" => Ok((Action::Swap, operation("mov_b16")?.signature)),
        "permlane16_swap_b32" => cross_lane(Action::SwapRows(16), 1),
        "permlane32_swap_b32" => cross_lane(Action::SwapRows(32), 1),
        "permlane64_b32" => cross_lane(Action::ExchangeHalves, 1),
        "permlane16_b32" => cross_lane(Action::PermuteRows { across: false }, 3),
        "permlanex16_b32" => cross_lane(Action::PermuteRows { across: true }, 3),
        "permlane16_var_b32" => cross_lane(Action::PermuteRows { across: false }, 2),
        "permlanex16_var_b32" => cross_lane(Action::PermuteRows { across: true }, 2),
        "nop" | "pipeflush" | "clrexcp" => {
            let signature = Signature { parameters: &[], result: None, flag: false };
            Ok((Action::Nothing, signature))
        }
        "pk_mov_b32" => {
            let halves = Box::new([operation("mov_b32")?, operation("mov_b32")?]);
            cross_lane(Action::Packed(halves), 2)
        }
        // The `neg` bits say which of the two factors are signed.
        "dot4_i32_iu8" | "dot8_i32_iu4" => {
            let signs = ["uu", "iu", "ui", "i"][fields.neg as usize & 3];
            signed(Action::Lanewise, operation(&name.replace("iu", signs))?)
        }
        _ => match name.split_once('_') {
            Some(("pk", name)) => {
                let halves = Box::new([operation(name)?, operation(name)?]);
                let signature = halves[0].signature;
                Ok((Action::Packed(halves), signature))
            }
            Some(("s", name)) => signed(Action::Uniform, operation(name)?),
            _ => signed(Action::Lanewise, operation(name)?),
        },
    }
}
