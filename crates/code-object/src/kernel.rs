//! What a launcher must know about one kernel.

use crate::error::{Error, Result, within_limit};
use crate::{Arg, ArgKind, Hidden, demangle, limits};

/// When a kernel runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelKind {
    /// When the user launches it.
    #[default]
    Normal,
    /// Once after loading, with one work-item: it calls the device constructors.
    Init,
    /// Once before unloading, with one work-item: it calls the device destructors.
    Fini,
}

/// A kernel, from its metadata and its descriptor together.
///
/// What the fields promise holds for those that [`CodeObject::parse`](crate::CodeObject::parse) gives.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name, mangled if it is a C++ function.
    pub name: String,
    /// The symbol to ask the runtime for: `name.kd`, or the bare name in code object v2.
    pub symbol: String,
    /// When it runs.
    pub kind: KernelKind,
    /// Its explicit and hidden arguments, or `None` if no metadata lists them.
    ///
    /// Each lies inside `kernarg_size`, and each known hidden one has the size that the ABI gives.
    pub args: Option<Vec<Arg>>,
    /// The bytes of its kernarg segment. Without metadata, 0 can also mean "not stated".
    pub kernarg_size: u32,
    /// The alignment that the compiler assumes of that segment: a power of two.
    pub kernarg_align: u32,
    /// The fixed bytes of LDS per group.
    #[doc(alias = "lds")]
    pub group_segment_size: u32,
    /// The fixed bytes of scratch per work-item.
    #[doc(alias = "scratch")]
    pub private_segment_size: u32,
    /// Whether it needs scratch beyond the fixed size, as recursion does.
    pub uses_dynamic_stack: bool,
    /// The most work-items in a group.
    pub max_group_size: Option<u32>,
    /// The only group shape that it was compiled for.
    pub required_group_size: Option<[u32; 3]>,
    /// Whether each dimension of the grid must be a multiple of the group's.
    pub uniform_groups: bool,
    /// The lanes in a wave: 32 or 64.
    pub wavefront_size: u32,
    /// Scalar registers per wave.
    pub sgpr_count: Option<u32>,
    /// Vector registers per work-item.
    pub vgpr_count: Option<u32>,
    /// Accumulator registers per work-item.
    pub agpr_count: Option<u32>,
    /// Scalar registers that the compiler spilled.
    pub sgpr_spill_count: Option<u32>,
    /// Vector registers that the compiler spilled.
    pub vgpr_spill_count: Option<u32>,
}

impl Kernel {
    /// The name as the source has it, such as `void fill<float>(float*, float)` or `vadd`.
    pub fn demangled_name(&self) -> String {
        demangle(&self.name).unwrap_or_else(|| self.name.clone())
    }

    /// The name with its parameters: their types where those are known, else their kinds and sizes.
    pub fn signature(&self) -> String {
        if let Some(demangled) = demangle(&self.name) {
            return demangled;
        }
        if self.args.is_none() {
            return format!("{}(?)", self.name);
        }
        let parameters: Vec<_> = self.explicit_args().map(describe).collect();
        format!("{}({})", self.name, parameters.join(", "))
    }

    /// The arguments that the caller supplies, in order.
    pub fn explicit_args(&self) -> impl Iterator<Item = &Arg> {
        self.args.iter().flatten().filter(|arg| !arg.is_hidden())
    }

    /// Whether it has a slot for this hidden argument. It may still never read it.
    pub fn declares(&self, hidden: &Hidden) -> bool {
        let mut args = self.args.iter().flatten();
        args.any(|arg| matches!(&arg.kind, ArgKind::Hidden(kind) if kind == hidden))
    }

    /// Establishes what the fields' documentation promises. What the metadata understates is raised.
    pub(crate) fn settle(&mut self) -> Result<()> {
        let alignment = |stated: u32| {
            let align = u64::from(stated).next_power_of_two();
            within_limit("an alignment", align, limits::KERNARG_SIZE.into()).map(|()| align as u32)
        };
        self.kernarg_align = alignment(self.kernarg_align)?;
        let mut segment = u64::from(self.kernarg_size);
        for Arg { kind, offset, size, pointee_align, .. } in self.args.iter_mut().flatten() {
            *pointee_align =
                pointee_align.filter(|&align| align != 0).map(alignment).transpose()?;
            segment = segment.max(u64::from(*offset) + u64::from(*size));
            // The rest of a larger slot stays zero, which is the same little-endian number.
            let fixed = kind.fixed_size().unwrap_or(*size);
            if *size < fixed {
                let fault =
                    format!("in kernel `{}`, {kind} has {size} bytes, not {fixed}", self.name);
                return Err(Error::Metadata(fault));
            }
            *size = fixed;
        }
        within_limit("a kernarg segment's size", segment, limits::KERNARG_SIZE.into())?;
        self.kernarg_size = segment as u32;
        // Assembly often states the size of the segment, and not what is in it.
        self.args.take_if(|args| args.is_empty() && segment != 0);
        if let Some(required) = self.required_group_size {
            let items = required.into_iter().fold(1, u32::saturating_mul);
            self.max_group_size = self.max_group_size.map(|most| most.max(items));
        }
        Ok(())
    }
}

fn describe(arg: &Arg) -> String {
    let type_name = match (&arg.type_name, &arg.kind) {
        (Some(name), ArgKind::DynamicSharedPointer) => format!("local {name}"),
        (Some(name), _) => name.clone(),
        (None, ArgKind::ByValue) if arg.size == 1 => "1 byte".into(),
        (None, ArgKind::ByValue) => format!("{} bytes", arg.size),
        (None, ArgKind::GlobalBuffer) => "pointer".into(),
        (None, ArgKind::DynamicSharedPointer) => "local pointer".into(),
        (None, kind) => kind.to_string(),
    };
    match &arg.name {
        Some(name) => format!("{type_name} {name}"),
        None => type_name,
    }
}
