//! The events file: 64-bit little-endian words.
//!
//! The header's words are [`MAGIC`], the version and the count of lost events. Chunks follow from
//! [`HEADER_BYTES`] on. A chunk's first word counts its finished words, itself included, and gains
//! [`SEALED`] once no more will come. Records follow, each starting with a [`Head`].
//!
//! A chunk has one writer at a time, and a writer takes chunks in rising order.

/// The file's first word.
pub const MAGIC: u64 = u64::from_le_bytes(*b"HSATRACE");
/// The header word that counts lost events.
pub const LOST_WORD: usize = 2;
/// Where the first chunk starts. It is a multiple of every page size.
pub const HEADER_BYTES: usize = 64 << 10;
/// The size of a chunk.
pub const CHUNK_BYTES: usize = 256 << 10;
/// Set in a chunk's first word when it is final.
pub const SEALED: u64 = 1 << 63;

/// Starts a writer's run of records: thread id, absolute time, and two words of thread name.
pub const THREAD: u8 = 1;
/// A call of the function `tag` begins: its arguments, then its text argument padded with zeros.
pub const ENTER: u8 = 2;
/// The innermost open call ends: its result and its output, as far as it has them.
pub const EXIT: u8 = 3;
/// The call that ended last was made again with the same result: how many more times.
pub const REPEAT: u8 = 4;
/// A packet is submitted: `queue | kernel << 32`, its index, and its eight words. `tag` is 1 if an
/// execution record is to follow.
pub const PACKET: u8 = 5;
/// A packet has run: the ten words of its packet record, then the times of launch, submission,
/// start and end. `tag` is the outermost function that was running at its submission.
pub const EXECUTION: u8 = 6;

/// Stands for no function in a `tag`.
pub const NO_FUNCTION: u16 = u16::MAX;
/// Stands for no kernel in a packet record.
pub const NO_KERNEL: u32 = u32::MAX;

/// The first word of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Head {
    /// One of this module's kinds.
    pub kind: u8,
    /// How many words follow.
    pub words: u8,
    /// Its meaning depends on the kind.
    pub tag: u16,
    /// Nanoseconds since the previous record of the chunk.
    pub delta: u32,
}

impl From<Head> for u64 {
    #[inline(always)]
    fn from(Head { kind, words, tag, delta }: Head) -> Self {
        u64::from(kind) | u64::from(words) << 8 | u64::from(tag) << 16 | u64::from(delta) << 32
    }
}

impl From<u64> for Head {
    fn from(word: u64) -> Self {
        let (kind, words) = (word as u8, (word >> 8) as u8);
        Self { kind, words, tag: (word >> 16) as u16, delta: (word >> 32) as u32 }
    }
}
