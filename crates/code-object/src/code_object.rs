//! One code object: checked, and described.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::elf::{Elf, Export, Identity, Image, apply_descriptor, with_symbol_table};
use crate::error::{Result, ensure};
use crate::metadata::Metadata;
use crate::{Kernel, KernelKind, TargetId};

/// What a linked ELF file for an AMD GPU holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeObject {
    /// What it runs on.
    pub target: TargetId,
    /// The code object version: 2 to 6 so far.
    pub version: u8,
    /// Its kernels: those in the metadata, in that order, and then any that only have a symbol.
    pub kernels: Vec<Kernel>,
    /// Its exported variables.
    pub variables: Vec<Variable>,
    /// The records of buffered `printf`, each `ID:COUNT:SIZE:...:FORMAT` as the metadata has it.
    pub printf_formats: Vec<String>,
    /// Symbols that it uses and does not define. It loads only where something else defines them.
    pub undefined_symbols: Vec<String>,
    /// Whether its hostcalls use the phase protocol of newer device libraries, and not the stack
    /// protocol. Only a local symbol tells, so this is false once the file is stripped.
    pub has_phase_hostcalls: bool,
}

/// A global variable in device memory.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Its symbol, mangled if it is in a C++ namespace.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
}

impl CodeObject {
    /// Reads a bare code object, and checks all structure that the runtime's loader trusts.
    ///
    /// Give the loader only bytes from [`Container::select`](crate::Container::select) or
    /// [`for_loader`], which mend stripped objects.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let bytes = for_loader(bytes)?;
        let file = Elf::parse(&bytes)?;
        let Identity { version, target } = Identity::of(file)?;
        let image = Image::check(file)?;
        let metadata = Metadata::read(&file.notes()?)?;
        let variables = (image.exports.iter())
            .filter(|export| export.descriptor.is_none() && !export.is_hip_marker())
            .map(|export| Variable { name: export.name.into(), size: export.size });
        Ok(Self {
            target,
            version,
            kernels: kernels(metadata.kernels, &image, version)?,
            variables: variables.collect(),
            printf_formats: metadata.printf_formats,
            undefined_symbols: image.undefined.iter().map(|&name| name.into()).collect(),
            has_phase_hostcalls: image.has_local_variable("last_signal_time")?,
        })
    }
}

/// A bare code object as the runtime's loader needs it: if it is stripped, with its symbol table
/// and section headers rebuilt. Otherwise the loader finds no kernels in it, or crashes.
pub fn for_loader(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let file = Elf::parse(bytes)?;
    Identity::of(file)?;
    Ok(with_symbol_table(file)?.map_or(Cow::Borrowed(bytes), Cow::Owned))
}

/// Joins the kernels that the metadata declares with the descriptors that the file exports.
fn kernels(declared: Vec<Kernel>, image: &Image<'_>, version: u8) -> Result<Vec<Kernel>> {
    let descriptors = || image.exports.iter().filter(|export| export.descriptor.is_some());
    let mut unclaimed: HashMap<&str, Option<&Export<'_>>> = HashMap::new();
    for export in descriptors() {
        let earlier = unclaimed.insert(export.name, Some(export));
        ensure!(earlier.is_none(), "it defines `{}` twice", export.name);
    }
    let undeclared = descriptors().map(|export| without_metadata(export.name));
    let mut kernels = Vec::with_capacity(unclaimed.len());
    for mut kernel in declared.into_iter().chain(undeclared) {
        let by_name = || format!("{}{}", kernel.name, if version == 2 { "" } else { ".kd" });
        if !unclaimed.contains_key(kernel.symbol.as_str()) {
            kernel.symbol = by_name();
        }
        // The linker may have dropped a listed kernel, or kept one of two that both notes list.
        if let Some(export) = unclaimed.get_mut(kernel.symbol.as_str()).and_then(Option::take) {
            apply_descriptor(&mut kernel, export, image)?;
            kernel.settle()?;
            kernels.push(kernel);
        }
    }
    Ok(kernels)
}

fn without_metadata(symbol: &str) -> Kernel {
    let name = symbol.strip_suffix(".kd").unwrap_or(symbol);
    let kind = match name {
        "amdgcn.device.init" => KernelKind::Init,
        "amdgcn.device.fini" => KernelKind::Fini,
        _ => KernelKind::Normal,
    };
    Kernel { name: name.into(), symbol: symbol.into(), kind, ..Kernel::default() }
}
