//! Bounds on what a file may claim, each well above what real libraries need.

/// The most bytes that one compressed bundle may expand to.
pub(crate) const DECOMPRESSED_SIZE: u64 = 16 << 30;

/// A compressed bundle may always expand to this many bytes. Beyond it, [`COMPRESSION_RATIO`] holds.
pub(crate) const DECOMPRESSED_SIZE_AT_ANY_RATIO: u64 = 256 << 20;

/// How many times its own size a large compressed bundle may expand to.
pub(crate) const COMPRESSION_RATIO: u64 = 1024;

/// How deeply lists and maps may nest in metadata. Compilers write five levels.
pub(crate) const METADATA_DEPTH: usize = 32;

/// The largest kernarg segment, and the largest alignment of anything in it, in bytes.
pub(crate) const KERNARG_SIZE: u32 = 1 << 20;

/// The most bytes of GPU address space that one code object may span.
pub(crate) const LOADED_SIZE: u64 = 1 << 40;

/// The longest demangled name, in bytes. A name that would be longer stays mangled.
pub(crate) const DEMANGLED_SIZE: usize = 1 << 16;

/// The most bytes that are read from a pipe or a device.
pub(crate) const UNMAPPED_SIZE: u64 = 4 << 30;
