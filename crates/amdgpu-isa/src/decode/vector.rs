//! The vector ALU encodings: VOP1, VOP2 and VOPC with their SDWA and DPP forms, VOP3 and VOP3P.

use super::opcodes::Encoding::{self, Vop1, Vop3, Vop3p, Vopc};
use super::{Decoded, Operand, Place, Problem, Reader, Word, register};
use crate::Target;
use crate::rows::RowFile;
use crate::semantics::{self, Operation, Parameter, Role, Signature, Type};

pub(crate) struct Vector {
    pub(crate) action: Action,
    pub(crate) form: Form,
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
    /// It affects only timing or exception flags.
    Nothing,
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Swap,
    /// `v_permlane16`, or across the two rows of 16 lanes, `v_permlanex16`.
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
    /// Bit 3 of `op_sel` belongs to the result.
    Long {
        op_sel: u8,
    },
    Packed {
        op_sel: u8,
        op_sel_hi: u8,
        neg_hi: u8,
    },
    /// `v_fma_mix`: a source is an `f32`, or a half that `op_sel` picks.
    Mixed {
        op_sel: u8,
        is_half: u8,
    },
    Sdwa(Sdwa),
    Dpp(Dpp),
    /// Each lane reads the lane of its eight that three bits of `lanes` name.
    Dpp8 {
        lanes: u32,
        fetch_inactive: bool,
    },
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
    pub(crate) control: u16,
    pub(crate) row_mask: u8,
    pub(crate) bank_mask: u8,
    /// A lane without a valid source reads zero instead of being skipped.
    pub(crate) zero_fill: bool,
    pub(crate) fetch_inactive: bool,
}

/// An instruction's fields, before its operation says which of them mean something.
struct Fields {
    form: Form,
    dst: u32,
    flag: u32,
    /// 9-bit operand codes.
    sources: [u32; 3],
    abs: u32,
    neg: u32,
    clamp: bool,
    omod: u32,
}

const VGPR: u32 = 256;
const LITERAL: u32 = 255;
const VCC: u32 = register::VCC as u32;

/// `home` is the operation's shortest encoding.
pub(super) fn decode(
    reader: &mut Reader,
    encoding: Encoding,
    home: Encoding,
    name: &str,
    word: Word,
) -> Decoded<Vector> {
    let mut fields = match encoding {
        Vop3 => long_fields(word, reader.word()?),
        Vop3p => packed_fields(name, word, reader.word()?),
        _ => short_fields(reader, encoding, name, word)?,
    };
    let (action, signature) = action(reader.target, name, fields.clamp)?;
    if encoding == Vop3 && home == Vopc {
        fields.flag = fields.dst;
    } else if encoding == Vop3 && signature.flag {
        // VOP3B keeps the carry's register where the others have `abs` and `op_sel`.
        (fields.flag, fields.abs, fields.form) = (word.field(8, 7), 0, Form::Long { op_sel: 0 });
    }
    let is_lanewise = matches!(action, Action::Lanewise(_));
    let is_wide = signature.result.is_some_and(Type::is_wide)
        || signature.parameters.iter().any(|parameter| parameter.ty.is_wide());
    match fields.form {
        Form::Sdwa(_) if is_wide || !is_lanewise => return Err(Problem::With("SDWA")),
        Form::Dpp(_) | Form::Dpp8 { .. } if !is_lanewise => return Err(Problem::With("DPP")),
        _ => {}
    }
    let dst = match (&action, signature.result) {
        (Action::ReadFirstLane | Action::ReadLane, _) => {
            Some(reader.register(fields.dst, Type::B32)?)
        }
        (_, result) => result.map(|ty| Operand::vector(fields.dst, ty)),
    };
    let has_flag = signature.flag && !(name.starts_with("cmpx") && reader.target.is_rdna());
    let mut vector = Vector {
        action,
        form: fields.form,
        dst,
        flag: has_flag.then(|| reader.register(fields.flag, reader.mask_type())).transpose()?,
        inputs: inputs(reader, &fields, signature)?,
        clamp: fields.clamp,
        omod: fields.omod as u8,
        preserves_half: preserves_half(reader.target, home, name),
    };
    place_operands(name, &mut vector)?;
    Ok(vector)
}

fn inputs(reader: &mut Reader, fields: &Fields, signature: Signature) -> Decoded<Vec<Input>> {
    let mut inputs = Vec::new();
    for (index, parameter) in signature.parameters.iter().enumerate() {
        let code = fields.sources.get(index).copied().unwrap_or(VCC);
        let has = |mask: u32| parameter.role == Role::Source && mask >> index & 1 != 0;
        let operand = match (parameter.role, fields.form) {
            (Role::Flag, _) if code >= VGPR => return Err(Problem::With("a mask in a VGPR")),
            (Role::Flag, _) => reader.source(code, reader.mask_type())?,
            (Role::Source, Form::Mixed { is_half, .. }) if has(is_half.into()) => {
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
        Action::WriteLane => &[false, false],
        _ => &[true, false, false],
    };
    let is_vgpr = |input: &Input| matches!(input.operand.place, Place::Vector(_));
    if vector.inputs.iter().zip(in_vgprs).any(|(input, &wanted)| is_vgpr(input) != wanted) {
        return Err(Problem::With("an operand in the wrong register file"));
    }
    Ok(())
}

fn action(target: Target, name: &str, clamp: bool) -> Decoded<(Action, Signature)> {
    const DWORDS: [Parameter; 3] = [Parameter { ty: Type::B32, role: Role::Source }; 3];
    let cross_lane = |action: Action, sources: usize| {
        let parameters = &DWORDS[..sources];
        Ok((action, Signature { parameters, result: Some(Type::B32), flag: false }))
    };
    let operation = |name: &str| match semantics::vector(name).ok_or(Problem::Operation)? {
        operation if clamp => {
            semantics::clamped(name, operation).ok_or(Problem::With("the clamp bit"))
        }
        operation => Ok(operation),
    };
    let signed = |operation: Operation| {
        let signature = operation.signature;
        Ok((Action::Lanewise(operation), signature))
    };
    match name {
        "readfirstlane_b32" => cross_lane(Action::ReadFirstLane, 1),
        "readlane_b32" => cross_lane(Action::ReadLane, 2),
        "writelane_b32" => cross_lane(Action::WriteLane, 2),
        "swap_b32" => cross_lane(Action::Swap, 1),
        "permlane16_b32" => cross_lane(Action::PermuteRows { across: false }, 3),
        "permlanex16_b32" => cross_lane(Action::PermuteRows { across: true }, 3),
        "nop" | "pipeflush" | "clrexcp" => {
            let signature = Signature { parameters: &[], result: None, flag: false };
            Ok((Action::Nothing, signature))
        }
        "pk_mov_b32" => {
            let halves = Box::new([operation("mov_b32")?, operation("mov_b32")?]);
            cross_lane(Action::Packed(halves), 2)
        }
        _ => match name.strip_prefix("pk_") {
            Some(name) => {
                let halves = Box::new([operation(name)?, operation(name)?]);
                let signature = halves[0].signature;
                Ok((Action::Packed(halves), signature))
            }
            None => signed(operation(&gfx9_name(target, name))?),
        },
    }
}

/// The name that gfx9 has for the same computation.
fn gfx9_name(target: Target, name: &str) -> String {
    match name {
        "add_u32" | "sub_u32" | "subrev_u32" | "addc_u32" | "subb_u32" | "subbrev_u32"
            if target == Target::Gfx803 =>
        {
            name.replace("_u32", "_co_u32")
        }
        "add_co_ci_u32" => "addc_co_u32".into(),
        "sub_co_ci_u32" => "subb_co_u32".into(),
        "subrev_co_ci_u32" => "subbrev_co_u32".into(),
        "movrels_b32" | "movreld_b32" | "movrelsd_b32" => "mov_b32".into(),
        _ if name.starts_with("accvgpr_") => "mov_b32".into(),
        _ if name.ends_with("16") && name.contains("_legacy") => name.replace("_legacy", ""),
        _ => name.replace("_nc_", "_"),
    }
}

/// gfx8 clears the other half and gfx10 never does. gfx9 keeps it only in its newer instructions.
fn preserves_half(target: Target, home: Encoding, name: &str) -> bool {
    match target {
        Target::Gfx803 => false,
        Target::Gfx1030 => true,
        _ if matches!(home, Vop3 | Vop3p) => !name.contains("_legacy"),
        _ => matches!(name, "mac_f16" | "madak_f16" | "madmk_f16"),
    }
}

fn long_fields(first: Word, second: Word) -> Fields {
    Fields {
        form: Form::Long { op_sel: first.field(11, 4) as u8 },
        dst: first.field(0, 8),
        flag: VCC,
        sources: [0, 9, 18].map(|at| second.field(at, 9)),
        abs: first.field(8, 3),
        neg: second.field(29, 3),
        clamp: first.bit(15),
        omod: second.field(27, 2),
    }
}

fn packed_fields(name: &str, first: Word, second: Word) -> Fields {
    let fields = Fields { omod: 0, ..long_fields(first, second) };
    let op_sel = first.field(11, 3) as u8;
    let op_sel_hi = (second.field(27, 2) | first.field(14, 1) << 2) as u8;
    if name.starts_with("fma_mix") {
        return Fields { form: Form::Mixed { op_sel, is_half: op_sel_hi }, ..fields };
    }
    Fields { form: Form::Packed { op_sel, op_sel_hi, neg_hi: fields.abs as u8 }, abs: 0, ..fields }
}

fn short_fields(
    reader: &mut Reader,
    encoding: Encoding,
    name: &str,
    word: Word,
) -> Decoded<Fields> {
    let (first, second) = (word.field(0, 9), if encoding == Vop1 { 0 } else { word.field(9, 8) });
    let sources = match name.split_once('_') {
        Some(("madmk" | "fmamk", _)) => [first, LITERAL, VGPR + second],
        Some(("madak" | "fmaak", _)) => [first, VGPR + second, LITERAL],
        _ => [first, VGPR + second, VCC],
    };
    let (form, dst) = (Form::Short, word.field(17, 8));
    let mut fields =
        Fields { form, dst, flag: VCC, sources, abs: 0, neg: 0, clamp: false, omod: 0 };
    match first {
        249 => read_sdwa(reader.target, encoding, reader.word()?, &mut fields)?,
        250 => read_dpp(reader.target, reader.word()?, &mut fields)?,
        233 | 234 if reader.target.is_rdna() => {
            let extra = reader.word()?;
            fields.sources[0] = VGPR + extra.field(0, 8);
            fields.form = Form::Dpp8 { lanes: extra.field(8, 24), fetch_inactive: first == 234 };
        }
        _ => {}
    }
    Ok(fields)
}

fn read_sdwa(target: Target, encoding: Encoding, word: Word, fields: &mut Fields) -> Decoded<()> {
    let has_scalars = target != Target::Gfx803;
    let mut sdwa = Sdwa {
        selectors: [16, 24].map(|at| word.field(at, 3) as u8),
        sign_extend: [19, 27].map(|at| word.bit(at)),
        dst_selector: 6,
        dst_unused: 0,
    };
    fields.sources[0] = VGPR + word.field(0, 8);
    for (source, at) in fields.sources.iter_mut().zip([23, 31]) {
        *source -= if has_scalars && word.bit(at) { VGPR } else { 0 };
    }
    fields.neg = word.field(20, 1) | word.field(28, 1) << 1;
    fields.abs = word.field(21, 1) | word.field(29, 1) << 1;
    if encoding != Vopc {
        (sdwa.dst_selector, sdwa.dst_unused) = (word.field(8, 3) as u8, word.field(11, 2) as u8);
        fields.clamp = word.bit(13);
        fields.omod = if has_scalars { word.field(14, 2) } else { 0 };
    } else if has_scalars && word.bit(15) {
        fields.flag = word.field(8, 7);
    } else if !has_scalars {
        fields.clamp = word.bit(13);
    }
    if sdwa.selectors.contains(&7) || sdwa.dst_selector == 7 || sdwa.dst_unused == 3 {
        return Err(Problem::With("a reserved SDWA selector"));
    }
    fields.form = Form::Sdwa(sdwa);
    Ok(())
}

fn read_dpp(target: Target, word: Word, fields: &mut Fields) -> Decoded<()> {
    let control = word.field(8, 9) as u16;
    let exists = match control {
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !target.is_rdna(),
        0x150..=0x15f => target.is_rdna() || target.is_cdna(),
        0x160..=0x16f => target.is_rdna(),
        _ => false,
    };
    if !exists {
        return Err(Problem::With("a reserved DPP control"));
    }
    fields.sources[0] = VGPR + word.field(0, 8);
    fields.neg = word.field(20, 1) | word.field(22, 1) << 1;
    fields.abs = word.field(21, 1) | word.field(23, 1) << 1;
    fields.form = Form::Dpp(Dpp {
        control,
        row_mask: word.field(28, 4) as u8,
        bank_mask: word.field(24, 4) as u8,
        zero_fill: word.bit(19),
        fetch_inactive: target.is_rdna() && word.bit(18),
    });
    Ok(())
}
