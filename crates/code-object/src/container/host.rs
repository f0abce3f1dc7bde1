//! Where the GPU code is in an ELF file or an archive of them.

use object::LittleEndian as LE;
use object::read::archive::ArchiveFile;
use object::{archive, elf};

use super::{bundle, region};
use crate::elf::{Elf, Identity};
use crate::error::{Content, Error, Result};
use crate::metadata;

/// The regions of GPU code in `file`: at least one.
pub(super) fn regions(file: &[u8]) -> Result<Vec<&[u8]>> {
    if file.starts_with(&archive::MAGIC) {
        return in_archive(file);
    }
    if file.starts_with(&archive::THIN_MAGIC) {
        let advice = "this thin archive only lists other files; name one of those";
        return Err(Error::Unsupported(advice.into()));
    }
    let parsed = Elf::parse(file)?;
    match Identity::of(parsed) {
        Ok(_) => Ok(vec![file]),
        Err(Error::NotLoadable(Content::HostOnly)) => in_sections(parsed),
        Err(error) => Err(error),
    }
}

fn in_sections(file: Elf<'_>) -> Result<Vec<&[u8]>> {
    let sections = file.sections()?;
    let names = if sections.is_empty() { &[] } else { file.section_names(sections)? };
    let mut regions = Vec::new();
    let mut otherwise = Content::HostOnly;
    for section in sections {
        let name = names.get(section.sh_name.get(LE) as usize..).unwrap_or_default();
        // -fgpu-rdc gives each target a section, named after the bundle's magic and the label.
        let is_entry = name.strip_prefix(bundle::MAGIC).is_some_and(|id| !id.starts_with(b"host-"));
        if is_entry || name.starts_with(b".hip_fatbin\0") || name.starts_with(b".llvm.offloading\0")
        {
            match file.contents(section)? {
                [] => otherwise = Content::DeviceCodeRemoved,
                contents => regions.push(contents),
            }
        } else if name.starts_with(b".rocm_kpack_ref\0") {
            // What is left of `.hip_fatbin` is empty or zeros.
            return Err(moved_to_kpack(file.contents(section)?));
        } else if name.starts_with(b".nv_fatbin\0") {
            otherwise = Content::Cuda;
        }
    }
    if regions.is_empty() { Err(Error::NotLoadable(otherwise)) } else { Ok(regions) }
}

fn moved_to_kpack(reference: &[u8]) -> Error {
    let paths = metadata::kpack_paths(reference).unwrap_or_default();
    let place = match paths.first() {
        Some(path) => format!("the .kpack archive {}", path.escape_debug()),
        None => "a .kpack archive".into(),
    };
    Error::Unsupported(format!(
        "this library's GPU code has been moved to {place}, which cannot be read yet; extract a \
         code object from there with ROCm's kpack tools"
    ))
}

fn in_archive(file: &[u8]) -> Result<Vec<&[u8]>> {
    let damaged = |error| Error::Corrupt(format!("the archive is damaged or cut short ({error})"));
    let mut found = Vec::new();
    let mut otherwise = Content::NoDeviceCode;
    for member in ArchiveFile::parse(file).map_err(damaged)?.members() {
        let member = member.and_then(|member| member.data(file)).map_err(damaged)?;
        if region::is_container(member) {
            found.push(member);
        } else if member.starts_with(&elf::ELFMAG) {
            match regions(member) {
                Ok(regions) => found.extend(regions),
                Err(Error::NotLoadable(Content::HostOnly)) => {}
                Err(Error::NotLoadable(content)) => otherwise = content,
                Err(error) => return Err(error),
            }
        } else if Content::of(member) == Content::Bitcode {
            otherwise = Content::Bitcode;
        }
    }
    if found.is_empty() { Err(Error::NotLoadable(otherwise)) } else { Ok(found) }
}
