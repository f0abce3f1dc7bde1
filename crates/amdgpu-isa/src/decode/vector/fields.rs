//! The vector ALU encodings: VOP1, VOP2, VOPC, VOP3, VOP3P and VOPD, and the SDWA and DPP words.

use super::{Dpp, Form, Pattern, Sdwa, Shape};
use crate::decode::{Decoded, LITERAL, Problem, Reader, Word, register};
use crate::semantics::Role;
use crate::target::encodings::{Encoding, SdwaKind};

pub(super) const VGPR: u32 = 256;
pub(super) const VCC: u32 = register::VCC as u32;

// Codes of the first source which say that another word follows, and holds that source.
const DPP8: u32 = 233;
const DPP8_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP: u32 = 250;

/// An instruction's fields, before its operation says which of them mean something.
pub(super) struct Fields {
    pub(super) form: Form,
    pub(super) dpp: Option<Dpp>,
    pub(super) dst: u32,
    pub(super) flag: u32,
    /// 9-bit operand codes.
    pub(super) sources: [u32; 3],
    pub(super) op_sel: u32,
    pub(super) abs: u32,
    pub(super) neg: u32,
    pub(super) clamp: bool,
    pub(super) omod: u32,
}

impl Fields {
    /// The fields of an encoding without modifiers, whose second source is a VGPR.
    fn plain(form: Form, name: &str, dst: u32, first: u32, second: u32) -> Self {
        let sources = match name.split_once('_') {
            Some(("madmk" | "fmamk", _)) => [first, LITERAL, VGPR + second],
            Some(("madak" | "fmaak", _)) => [first, VGPR + second, LITERAL],
            _ => [first, VGPR + second, VCC],
        };
        Self {
            form,
            dpp: None,
            dst,
            flag: VCC,
            sources,
            op_sel: 0,
            abs: 0,
            neg: 0,
            clamp: false,
            omod: 0,
        }
    }

    pub(super) fn short(
        reader: &mut Reader,
        encoding: Encoding,
        name: &str,
        word: Word,
    ) -> Decoded<Self> {
        let first = word.field(0, 9);
        let second = if encoding == Encoding::Vop1 { 0 } else { word.field(9, 8) };
        let mut fields = Self::plain(Form::Short, name, word.field(17, 8), first, second);
        let sdwa = reader.encodings.vector.sdwa;
        if first == SDWA && sdwa != SdwaKind::None {
            fields.read_sdwa(sdwa == SdwaKind::Full, encoding, reader.word()?)?;
        } else if let Some(extra) = fields.read_dpp(reader)?.filter(|_| first == DPP) {
            fields.neg = extra.field(20, 1) | extra.field(22, 1) << 1;
            fields.abs = extra.field(21, 1) | extra.field(23, 1) << 1;
        }
        Ok(fields)
    }

    pub(super) fn long(
        reader: &mut Reader,
        encoding: Encoding,
        name: &str,
        first: Word,
    ) -> Decoded<Self> {
        let word = reader.words(first, 2)?;
        let mut fields = Self {
            form: Form::Long,
            dpp: None,
            dst: word.field(0, 8),
            flag: VCC,
            sources: [32, 41, 50].map(|at| word.field(at, 9)),
            op_sel: word.field(11, 4),
            abs: word.field(8, 3),
            neg: word.field(61, 3),
            clamp: word.bit(15),
            omod: word.field(59, 2),
        };
        let take = std::mem::take::<u32>;
        if encoding == Encoding::Vop3p {
            let op_sel_hi = (take(&mut fields.omod) | fields.op_sel >> 3 << 2) as u8;
            fields.op_sel &= 7;
            fields.form = match name.starts_with("fma_mix") {
                true => Form::Mixed { is_half: op_sel_hi },
                false => Form::Packed { op_sel_hi, neg_hi: take(&mut fields.abs) as u8 },
            };
        } else if name.starts_with("bitop3") {
            let table =
                take(&mut fields.omod) << 6 | take(&mut fields.abs) << 3 | take(&mut fields.neg);
            fields.form = Form::Table(table as u8);
        }
        if reader.encodings.vector.has_long_dpp {
            fields.read_dpp(reader)?;
        }
        Ok(fields)
    }

    pub(super) fn dual(names: [&str; 2], word: Word) -> [Self; 2] {
        // One destination is even and the other odd, so the second lacks its lowest bit.
        let first_dst = word.field(56, 8);
        let dsts = [first_dst, word.field(49, 7) << 1 | !first_dst & 1];
        [0, 1].map(|half| {
            let at = 32 * half as u32;
            Self::plain(
                Form::Dual,
                names[half],
                dsts[half],
                word.field(at, 9),
                word.field(at + 9, 8),
            )
        })
    }

    /// VOP3B keeps the carry's register where the others have `abs` and `op_sel`.
    pub(super) fn take_carry(&mut self) {
        (self.flag, self.abs, self.op_sel) = (self.op_sel << 3 | self.abs, 0, 0);
    }

    /// Moves the top bit of each 16-bit operand's VGPR to `op_sel`.
    pub(super) fn take_halves(&mut self, shape: &Shape) {
        const HIGH: u32 = 128;
        for (index, (code, parameter)) in self.sources.iter_mut().zip(&shape.parameters).enumerate()
        {
            if parameter.role == Role::Source && parameter.ty.bits() == 16 && *code >= VGPR + HIGH {
                *code -= HIGH;
                self.op_sel |= 1 << index;
            }
        }
        if shape.result.is_some_and(|ty| ty.bits() == 16) && self.dst >= HIGH {
            self.dst -= HIGH;
            self.op_sel |= 8;
        }
    }

    fn read_sdwa(&mut self, has_scalars: bool, encoding: Encoding, word: Word) -> Decoded<()> {
        let mut sdwa = Sdwa {
            selectors: [16, 24].map(|at| word.field(at, 3) as u8),
            sign_extend: [19, 27].map(|at| word.bit(at)),
            dst_selector: 6,
            dst_unused: 0,
        };
        self.sources[0] = VGPR + word.field(0, 8);
        for (source, at) in self.sources.iter_mut().zip([23, 31]) {
            *source &= if has_scalars && word.bit(at) { !VGPR } else { u32::MAX };
        }
        self.neg = word.field(20, 1) | word.field(28, 1) << 1;
        self.abs = word.field(21, 1) | word.field(29, 1) << 1;
        if encoding != Encoding::Vopc {
            (sdwa.dst_selector, sdwa.dst_unused) =
                (word.field(8, 3) as u8, word.field(11, 2) as u8);
            self.clamp = word.bit(13);
            self.omod = if has_scalars { word.field(14, 2) } else { 0 };
        } else if has_scalars && word.bit(15) {
            self.flag = word.field(8, 7);
        } else if !has_scalars {
            self.clamp = word.bit(13);
        }
        if sdwa.selectors.contains(&7) || sdwa.dst_selector == 7 || sdwa.dst_unused == 3 {
            return Err(Problem::With("a reserved SDWA selector"));
        }
        self.form = Form::Sdwa(sdwa);
        Ok(())
    }

    /// Reads and returns the DPP word, if the first source says that one follows.
    fn read_dpp(&mut self, reader: &mut Reader) -> Decoded<Option<Word>> {
        let (layout, code) = (&reader.encodings.vector, self.sources[0]);
        if code != DPP && !(layout.has_dpp8 && matches!(code, DPP8 | DPP8_INACTIVE)) {
            return Ok(None);
        }
        let word = reader.word()?;
        self.sources[0] = VGPR + word.field(0, 8);
        if code != DPP {
            let pattern = Pattern::Eight(word.field(8, 24));
            self.dpp = Some(Dpp { pattern, fetch_inactive: code == DPP8_INACTIVE });
            return Ok(Some(word));
        }
        let control = word.field(8, 9);
        let is_common = matches!(control, 0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141);
        if !is_common && !layout.dpp_controls.iter().any(|range| range.contains(&control)) {
            return Err(Problem::With("a reserved DPP control"));
        }
        let pattern = Pattern::Control {
            control: control as u16,
            row_mask: word.field(28, 4) as u8,
            bank_mask: word.field(24, 4) as u8,
            zero_fill: word.bit(19),
        };
        self.dpp = Some(Dpp { pattern, fetch_inactive: layout.has_dpp8 && word.bit(18) });
        Ok(Some(word))
    }
}
