//! Files that hold code objects.
//!
//! A file has *regions* of GPU code: the whole of it, or sections of a host file (`host`). A region
//! holds *bundles* in a row (`region`), and a bundle holds the same code for several targets.

mod bundle;
mod compressed;
mod host;
mod offload_binary;
mod region;
mod select;

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use crate::elf::{Elf, Identity, with_symbol_table};
use crate::error::{Content, Error, Result};
use crate::{TargetId, limits};
use region::Bundles;
pub(crate) use region::is_container;

/// A file that holds code objects, recognised by its content.
///
/// It may be a bare code object, offload bundles (plain or compressed), LLVM offload binaries, or a
/// host program, library, object or archive with any of those inside.
#[derive(Clone)]
pub struct Container<'a> {
    regions: Vec<&'a [u8]>,
}

/// Reads a file for [`Container::parse`] that may have no end, such as a pipe or a device.
///
/// It stops after the first 4 KiB if those already show that the file holds no GPU code, and fails
/// beyond 4 GiB.
pub fn read_unmapped(mut source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.by_ref().take(4096).read_to_end(&mut bytes)?;
    let is_elf = bytes.starts_with(&object::elf::ELFMAG);
    if is_elf || is_container(&bytes) || bytes.starts_with(&object::archive::MAGIC) {
        source.take(limits::UNMAPPED_SIZE).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > limits::UNMAPPED_SIZE {
        return Err(io::Error::other("it goes on beyond 4 GiB"));
    }
    Ok(bytes)
}

/// The entries of one bundle that are meant for AMD GPUs.
type Bundle<'a> = Vec<Result<Object<'a>>>;

impl<'a> Container<'a> {
    /// Finds where the GPU code is, reading only headers. Fails if there is none.
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let regions = if region::is_container(file) { vec![file] } else { host::regions(file)? };
        Ok(Self { regions })
    }

    /// Every code object, in the file's order, exactly as it is stored.
    ///
    /// One bundle is read at a time. What cannot be loaded, such as bitcode, is an error in its
    /// place, and the iterator goes on. It yields at least one item.
    pub fn objects(&self) -> impl Iterator<Item = Result<Object<'a>>> + use<'a> {
        let mut objects = self.bundles().flatten().peekable();
        let nothing = objects.peek().is_none().then_some(Error::NotLoadable(Content::NoDeviceCode));
        objects.chain(nothing.map(Err))
    }

    /// The best object of each bundle for an agent that reports `agent_isas`, ready for its loader.
    ///
    /// A stripped object gets its symbol table back, without which the loader finds no kernels.
    /// Bundles with nothing for the agent are passed over. If all are, the one item is an error that
    /// says why, usually [`Error::Mismatch`]. Damage to the file is an error in its place.
    pub fn select(
        &self,
        agent_isas: &[TargetId],
    ) -> impl Iterator<Item = Result<Object<'a>>> + use<'a> {
        select::Selection::new(self.bundles(), agent_isas)
    }

    fn bundles(&self) -> impl Iterator<Item = Bundle<'a>> + use<'a> {
        self.regions.clone().into_iter().flat_map(Bundles::new)
    }
}

impl fmt::Debug for Container<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Container").field("regions", &self.regions.len()).finish()
    }
}

/// One code object of a [`Container`]. Only its header has been read.
#[derive(Clone)]
pub struct Object<'a> {
    storage: Storage<'a>,
    range: Range<usize>,
    target: TargetId,
    version: u8,
}

#[derive(Clone)]
enum Storage<'a> {
    File(&'a [u8]),
    /// The objects of a compressed bundle share its plain form.
    Heap(Arc<Vec<u8>>),
}

impl Storage<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::File(bytes) => bytes,
            Self::Heap(bytes) => bytes,
        }
    }
}

impl<'a> Object<'a> {
    /// The caller has checked that `range` lies in `storage`.
    fn new(storage: Storage<'a>, range: Range<usize>) -> Result<Self> {
        let Identity { version, target } =
            Identity::of(Elf::parse(&storage.bytes()[range.clone()])?)?;
        Ok(Self { storage, range, target, version })
    }

    /// The ELF file, for [`CodeObject::parse`](crate::CodeObject::parse). It has no alignment.
    pub fn bytes(&self) -> &[u8] {
        &self.storage.bytes()[self.range.clone()]
    }

    /// What it runs on, by its own header: that is what the loader goes by, not the bundle's label.
    pub fn target(&self) -> &TargetId {
        &self.target
    }

    /// The code object version.
    pub fn version(&self) -> u8 {
        self.version
    }

    fn for_loader(self) -> Result<Self> {
        Ok(match with_symbol_table(Elf::parse(self.bytes())?)? {
            Some(bytes) => {
                Self { range: 0..bytes.len(), storage: Storage::Heap(bytes.into()), ..self }
            }
            None => self,
        })
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({}, v{}, {} bytes)", self.target, self.version, self.range.len())
    }
}
