//! A code object's version and target, which its header or, in v2, its notes give.

use object::LittleEndian as LE;
use object::elf;

use super::Elf;
use crate::TargetId;
use crate::bytes::Cursor;
use crate::error::{Content, Error, Result, ensure};
use crate::metadata::Metadata;

const OS_ABI_HSA: u8 = 64;
const OS_ABI_PAL: u8 = 65;
const OS_ABI_MESA: u8 = 66;
const VERSION_NOTE: u32 = 1;
const HSAIL_NOTE: u32 = 2;
const ISA_NOTE: u32 = 3;
const EM_CUDA: u16 = 190;

pub(crate) struct Identity {
    pub(crate) version: u8,
    pub(crate) target: TargetId,
}

impl Identity {
    /// Fails for any ELF file that is not a linked code object.
    pub(crate) fn of(file: Elf<'_>) -> Result<Self> {
        let header = file.header;
        let refuse = |content| Err(Error::NotLoadable(content));
        match file.machine() {
            elf::EM_AMDGPU => {}
            EM_CUDA => return refuse(Content::Cuda),
            elf::EM_NONE if header.e_ident.os_abi == OS_ABI_HSA => return Err(too_old()),
            _ => return refuse(Content::HostOnly),
        }
        let version = header.e_ident.abi_version.saturating_add(2);
        // The header alone does not tell v1 from an unlinked file, or an early v2 from other code.
        let noted = if version == 2 { noted_version(file) } else { None };
        match (header.e_ident.os_abi, header.e_type.get(LE), noted) {
            (OS_ABI_PAL | OS_ABI_MESA, ..) => return refuse(Content::Graphics),
            (.., Some(0 | 1)) => return Err(too_old()),
            (os_abi, _, None) if os_abi != OS_ABI_HSA => return refuse(Content::NotForHsa),
            (_, elf::ET_REL, _) => return refuse(Content::Unlinked),
            (_, elf::ET_EXEC, _) => return refuse(Content::NotShared),
            (_, kind, _) => {
                ensure!(
                    kind == elf::ET_DYN,
                    "its ELF type is {kind}, and a code object is a shared object"
                );
            }
        }
        let flags = header.e_flags.get(LE);
        if version == 2 {
            return Ok(Self { version, target: target_in_notes(file, flags)? });
        }
        let named = || Metadata::read(&file.notes().ok()?).ok()?.target?.parse().ok();
        Ok(Self { version, target: TargetId::from_flags(flags, version, named) })
    }
}

fn noted_version(file: Elf<'_>) -> Option<u32> {
    let notes = file.notes().ok()?;
    let note = notes.iter().find(|note| note.owner == b"AMD" && note.kind == VERSION_NOTE)?;
    Cursor::new(note.body, "the version note", 0).u32().ok()
}

fn target_in_notes(file: Elf<'_>, flags: u32) -> Result<TargetId> {
    let notes = file.notes()?;
    let all = |kind| notes.iter().filter(move |note| note.owner == b"AMD" && note.kind == kind);
    let (Some(major), Some(isa)) = (noted_version(file), all(ISA_NOTE).next()) else {
        return Err(Error::Corrupt("a v2 code object lacks its version or ISA note".into()));
    };
    ensure!(major == 2, "a v2 header has a v{major} note");
    // The runtime follows the lengths of the two names without a check.
    for note in all(ISA_NOTE) {
        let mut cursor = Cursor::new(note.body, "the ISA note", 0);
        let (vendor, architecture) = (cursor.u16()?, cursor.u16()?);
        let vendor = cursor.at(16).take(vendor.into())?;
        ensure!(vendor.ends_with(&[0]), "the ISA note's vendor has no end");
        // Some compilers count the last NUL, but leave it to the padding.
        cursor.take(architecture.saturating_sub(1).into())?;
    }
    let mut cursor = Cursor::new(isa.body, "the ISA note", 4);
    let xnack_flag = all(HSAIL_NOTE).next().map(|_| flags & 1 != 0);
    Ok(TargetId::from_isa_note([cursor.u32()?, cursor.u32()?, cursor.u32()?], xnack_flag))
}

fn too_old() -> Error {
    let advice = "this code object is older than v2; compile its source with a current compiler";
    Error::Unsupported(advice.into())
}
