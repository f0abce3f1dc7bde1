//! What kernels do that no metadata tells, read from their machine code.
//!
//! Every word is taken for the start of an instruction. That misses none, whatever the lengths of
//! the others and whatever data lies between them. An operand that looks like one only makes an
//! answer more cautious.

mod encoding;
mod grid_sync;

use std::collections::HashMap;
use std::ops::Range;

pub use grid_sync::functions_with_grid_sync;

use crate::elf::{Elf, Identity, Image};
use crate::error::Result;
use crate::{Kernel, for_loader};
use encoding::{Action, Generation};
use grid_sync::Barrier;

/// What one kernel may do. Each `may_` field is false only if its code shows that it does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// It or a function that it calls has an atomic read-modify-write outside LDS.
    pub may_use_atomics: bool,
    /// It reads or writes one of its code object's writable variables.
    pub may_use_variables: bool,
    /// It or a function that it calls has the hardware barrier of a grid sync.
    pub may_use_grid_sync: bool,
    /// Its own code certainly has that barrier.
    pub has_grid_sync: bool,
}

/// The [`Effects`] of the kernels of one code object.
///
/// A kernel's own code is what its symbol's size covers, or else all of the object's. It is taken
/// to leave that code only by a call or a computed jump, and only for code of the same object.
#[derive(Debug, Clone)]
pub struct Scan(HashMap<String, Effects>);

impl Scan {
    /// Reads a bare code object's machine code, once.
    pub fn new(code_object: &[u8]) -> Result<Self> {
        let bytes = for_loader(code_object)?;
        let file = Elf::parse(&bytes)?;
        let (target, image) = (Identity::of(file)?.target, Image::check(file)?);
        let (generation, barrier) = (Generation::of(target.processor()), Barrier::of(&target));
        let [mut atomics, mut pc_reads, mut exits, mut barriers] =
            [const { Places(Vec::new()) }; 4];
        for (start, words) in image.code()? {
            for (index, &word) in words.iter().enumerate() {
                let places = match generation.and_then(|it| it.action(u32::from_le_bytes(word))) {
                    Some(Action::Atomic) => &mut atomics,
                    Some(Action::ReadsPc) => &mut pc_reads,
                    Some(Action::Leaves) => &mut exits,
                    None if barrier.starts(&words[index..]) => &mut barriers,
                    None => continue,
                };
                places.0.push(start + 4 * index as u64);
            }
        }

        let kernels = image.kernel_extents()?;
        let mut extents: Vec<_> = kernels.iter().filter_map(|(_, code)| code.clone()).collect();
        extents.sort_by_key(|extent| extent.start);
        let [callable_atomic, callable_barrier] =
            [&atomics, &barriers].map(|it| it.any_outside(&extents));
        let is_unknown = generation.is_none();
        let has_variables = image.has_writable_data()? || !image.undefined.is_empty();
        let effects = |extent: &Option<Range<u64>>| {
            let own = extent.clone().unwrap_or(0..u64::MAX);
            let calls = is_unknown || exits.any_in(&own);
            let finds_addresses = calls || pc_reads.any_in(&own) || image.relocates_code;
            Effects {
                may_use_atomics: is_unknown || atomics.any_in(&own) || calls && callable_atomic,
                may_use_variables: has_variables && finds_addresses,
                may_use_grid_sync: barriers.any_in(&own) || calls && callable_barrier,
                has_grid_sync: extent.is_some() && barriers.any_in(&own),
            }
        };
        Ok(Self(kernels.iter().map(|(symbol, code)| (symbol.to_string(), effects(code))).collect()))
    }

    /// A kernel that is not in this code object may do anything.
    pub fn of(&self, kernel: &Kernel) -> Effects {
        self.0.get(&kernel.symbol).copied().unwrap_or(Effects {
            may_use_atomics: true,
            may_use_variables: true,
            may_use_grid_sync: true,
            has_grid_sync: false,
        })
    }
}

/// The addresses of one kind of instruction, in order.
struct Places(Vec<u64>);

impl Places {
    fn any_in(&self, range: &Range<u64>) -> bool {
        let first = self.0.partition_point(|&place| place < range.start);
        self.0.get(first).is_some_and(|&place| place < range.end)
    }

    /// `extents` are in the order of their starts.
    fn any_outside(&self, extents: &[Range<u64>]) -> bool {
        let mut covered = 0;
        for extent in extents {
            if self.any_in(&(covered..extent.start)) {
                return true;
            }
            covered = covered.max(extent.end);
        }
        self.any_in(&(covered..u64::MAX))
    }
}
