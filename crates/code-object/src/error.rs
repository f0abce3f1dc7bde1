//! Why a file cannot be used, and what to do about it.

use std::fmt;

use crate::Mismatch;
use crate::container::is_container;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file, or one code object in it, cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is something other than loadable GPU code.
    #[error("{0}")]
    NotLoadable(Content),
    /// A part of the file lies past its end.
    #[error(
        "the file is truncated or corrupt: {what} needs {size} bytes at offset {offset}, \
         but the data ends at {available}; copy or build it again"
    )]
    #[non_exhaustive]
    Truncated {
        /// The part.
        what: &'static str,
        /// Where it starts, within the object or bundle that holds it.
        offset: u64,
        /// Its size in bytes.
        size: u64,
        /// The size of the object or bundle that holds it.
        available: u64,
    },
    /// The file contradicts itself or its format.
    #[error("the file is corrupt: {0}; copy or build it again")]
    Corrupt(String),
    /// The metadata cannot be read, or does not describe the code beside it.
    #[error("the kernel metadata is invalid: {0}; mend it, or build the file again")]
    Metadata(String),
    /// The file claims a size or depth far above what real libraries need.
    #[error("{what} is {claimed}, above the limit of {limit}; the file is probably corrupt")]
    #[non_exhaustive]
    Limit {
        /// The quantity.
        what: &'static str,
        /// What the file claims.
        claimed: u64,
        /// The most that is accepted.
        limit: u64,
    },
    /// There is no memory for this many bytes of a decompressed bundle.
    #[error("out of memory: a compressed bundle expands to {0} bytes")]
    OutOfMemory(u64),
    /// The file uses a form that this crate or the HSA runtime does not read.
    #[error("{0}")]
    Unsupported(String),
    /// No code object in the file runs on the GPU.
    #[error(transparent)]
    Mismatch(Mismatch),
    /// This text is not a target ID.
    #[error("`{0}` is not a target ID, such as gfx90a or gfx90a:sramecc+:xnack-")]
    TargetId(String),
}

/// Returns [`Error::Corrupt`] with a formatted reason unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Corrupt(format!($($reason)+)));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn within_limit(what: &'static str, claimed: u64, limit: u64) -> Result<()> {
    if claimed > limit { Err(Error::Limit { what, claimed, limit }) } else { Ok(()) }
}

/// What a file holds in place of loadable GPU code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// No bytes at all.
    Empty,
    /// Source code, assembly or other text.
    Text,
    /// LLVM bitcode.
    Bitcode,
    /// SPIR-V.
    SpirV,
    /// GPU machine code that has not been linked.
    Unlinked,
    /// A program, library or object for the CPU alone.
    HostOnly,
    /// A host file whose section of GPU code has been emptied.
    DeviceCodeRemoved,
    /// A bundle or archive with nothing for an AMD GPU.
    NoDeviceCode,
    /// Code for an NVIDIA GPU.
    Cuda,
    /// AMD GPU code for a graphics driver (PAL or Mesa).
    Graphics,
    /// A file packed with gzip, xz, zstd or zip.
    Packed,
    /// A bundle, where a bare code object is needed.
    Bundle,
    /// Nothing that this crate recognises.
    Unknown,
    /// AMD GPU code that was compiled for no runtime in particular.
    NotForHsa,
    /// GPU machine code that was linked as a program, and not as a shared object.
    NotShared,
    /// HSAIL in its binary form, BRIG.
    Hsail,
    /// One of ROCm's `.kpack` archives.
    Kpack,
}

impl Content {
    /// Names bytes that are neither ELF nor a container.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        match bytes {
            [] => Self::Empty,
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            [0x03, 0x02, 0x23, 0x07, ..] => Self::SpirV,
            [0x50, 0xed, 0x55, 0xba, ..] => Self::Cuda,
            [0x1f, 0x8b, ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [b'P', b'K', 3, 4, ..] => Self::Packed,
            _ if bytes.starts_with(b"HSA BRIG") => Self::Hsail,
            [b'K', b'P', b'A', b'K', ..] => Self::Kpack,
            _ if is_container(bytes) => Self::Bundle,
            _ if starts_as_text(bytes) => Self::Text,
            _ => Self::Unknown,
        }
    }
}

fn starts_as_text(bytes: &[u8]) -> bool {
    bytes.iter().take(1024).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "the file is empty; check that the compiler succeeded",
            Self::Text => {
                "this is text, probably source code or assembly; compile it first, for example \
                 with `hipcc --genco --offload-arch=TARGET FILE -o FILE.hsaco`"
            }
            Self::Bitcode => {
                "the GPU code is LLVM bitcode, not machine code; link it into a program or \
                 library first, or compile without -fgpu-rdc, -flto and -emit-llvm"
            }
            Self::SpirV => {
                "the GPU code is SPIR-V, not machine code; compile for the GPU itself with \
                 --offload-arch=TARGET"
            }
            Self::Unlinked => {
                "this is an unlinked GPU object, as `clang -c` and llvm-mc write; link it with \
                 `ld.lld -shared FILE -o FILE.co`"
            }
            Self::HostOnly => {
                "this is a host program or library with no GPU code (no .hip_fatbin or \
                 .llvm.offloading section); name the library or .hsaco file that holds the kernels"
            }
            Self::DeviceCodeRemoved => {
                "this host file's GPU code has been taken out, as in a debug-info file; name the \
                 file that holds the code"
            }
            Self::NoDeviceCode => {
                "this bundle or archive holds no code for an AMD GPU; compile with \
                 --offload-arch=TARGET"
            }
            Self::Cuda => {
                "this is code for an NVIDIA GPU; compile the source with \
                 `hipcc --genco --offload-arch=TARGET`"
            }
            Self::Graphics => {
                "this is AMD GPU code for a graphics driver, not for the HSA runtime; compile \
                 with --target=amdgcn-amd-amdhsa"
            }
            Self::NotForHsa => {
                "this AMD GPU code was not compiled for the HSA runtime; compile with \
                 --target=amdgcn-amd-amdhsa"
            }
            Self::NotShared => {
                "this GPU code is linked as a program, not as a shared object; link it with \
                 `ld.lld -shared`"
            }
            Self::Hsail => {
                "this is HSAIL (BRIG), not machine code; compile its source with a current compiler"
            }
            Self::Kpack => {
                "this is a .kpack archive of ROCm, which cannot be read yet; extract a code object \
                 with ROCm's kpack tools"
            }
            Self::Packed => "this file is packed with gzip, xz, zstd or zip; unpack it first",
            Self::Bundle => {
                "this is an offload bundle, where a bare code object is needed; load it as a \
                 module, or unpack it with `hsa-dispatch inspect --extract`"
            }
            Self::Unknown => {
                "this is not a code object, an offload bundle or a host file that holds one; \
                 make one with `hipcc --genco --offload-arch=TARGET`"
            }
        })
    }
}
