//! Shares blocks by dma-buf and by IPC handle, inside a process or between two.
//!
//! A shared block gets a *label*: a page of its owner's backing file that says where the block
//! lies. A dma-buf is that file opened anew, positioned at the label, with a read lock on it. The
//! kernel keeps such a lock for as long as any process has the descriptor, so the owner keeps the
//! block until it can take the write lock. An IPC handle says how to open the file through `/proc`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::{array, mem, process};

use super::backing::{self, Extent, FILE_LIMIT, errno};
use super::block::{self, Block, Storage};
use super::memory::PAGE;
use super::{Errno, Memory, abi, topology};

const MAGIC: u64 = u64::from_le_bytes(*b"vgpu-buf");
// After its fixed words, a label has two fields that any holder may write.
const THUNK_FLAGS_AT: u64 = 64;
const METADATA_AT: u64 = 72;

/// libdrm's `amdgpu_bo_metadata`, which the driver only keeps.
pub(crate) type Metadata = [u8; 280];

/// The blocks of this process that have been shared, by the offsets of their labels.
#[derive(Default)]
pub(super) struct Exports {
    live: BTreeMap<u64, (Arc<Block>, Extent)>,
    count: u32,
}

struct Label {
    /// Tells it from an earlier label in the same place.
    serial: u32,
    gpu: usize,
    flags: u32,
    offset: u64,
    size: u64,
}

impl Label {
    fn write(&self, file: &File, at: u64) -> Result<(), Errno> {
        let Self { serial, gpu, flags, offset, size } = *self;
        let words = [MAGIC, serial.into(), gpu as u64, flags.into(), offset, size];
        file.write_all_at(words.map(u64::to_le_bytes).as_flattened(), at).map_err(errno)
    }

    fn read(file: &File, at: u64) -> Result<Self, Errno> {
        let bytes: [u8; 48] = read_at(file, at)?;
        let [magic, serial, gpu, flags, offset, size] =
            array::from_fn(|word| u64::from_le_bytes(array::from_fn(|i| bytes[8 * word + i])));
        let label = Self { serial: serial as _, gpu: gpu as _, flags: flags as _, offset, size };
        (magic == MAGIC).then_some(label).ok_or(libc::EINVAL)
    }
}

fn read_at<const N: usize>(file: &File, at: u64) -> Result<[u8; N], Errno> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, at).map(|()| bytes).map_err(|_| libc::EINVAL)
}

/// Takes or gives up the lock of the label `at`, for every duplicate of `file`. It never waits.
fn lock(file: &File, at: u64, kind: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `flock`.
    let mut range: libc::flock = unsafe { mem::zeroed() };
    (range.l_type, range.l_start, range.l_len) = (kind as _, at as _, 1);
    // SAFETY: this command takes a `flock`.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &range) == 0 }
}

/// Opens `descriptor` of `process` anew, as a dma-buf of the label `at`.
fn open_dma_buf(process: &str, descriptor: RawFd, at: u64) -> Result<File, Errno> {
    let path = format!("/proc/{process}/fd/{descriptor}");
    // A handle outlives its process, and by then its numbers may name any file at all.
    let target = std::fs::read_link(&path).map_err(|_| libc::EINVAL)?;
    if !target.to_string_lossy().contains("memfd:virtual-gpu") {
        return Err(libc::EINVAL);
    }
    let mut file = File::options().read(true).write(true).open(path).map_err(errno)?;
    file.seek(SeekFrom::Start(at)).map_err(errno)?;
    lock(&file, at, libc::F_RDLCK).then_some(file).ok_or(libc::EINVAL)
}

fn duplicate(descriptor: RawFd) -> Result<File, Errno> {
    if descriptor < 0 {
        return Err(libc::EBADF);
    }
    // SAFETY: it is only duplicated, which fails if it is not open.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    borrowed.try_clone_to_owned().map(File::from).map_err(errno)
}

impl Memory {
    /// Calls `work` with the file and the offset of a block's label, which it makes if need be.
    fn with_label<T>(
        &self,
        block: &Arc<Block>,
        work: impl FnOnce(&File, u64) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let (backing, mut exports) = (self.backing()?, self.exports.lock());
        match (&block.storage, block.label.get()) {
            (Storage::Foreign { file, .. }, Some(&at)) => work(file, at),
            (Storage::Own { .. }, Some(&at)) => work(&backing.file, at),
            (Storage::Own { extent, .. }, None) => {
                let page = backing.take(PAGE)?;
                exports.count = exports.count.wrapping_add(1);
                let (Block { gpu, flags, size, .. }, at) = (&**block, page.offset);
                let (serial, offset) = (exports.count, extent.offset);
                let label = Label { serial, gpu: *gpu, flags: *flags, offset, size: *size };
                label.write(&backing.file, at)?;
                block.label.get_or_init(|| at);
                exports.live.insert(at, (block.clone(), page));
                work(&backing.file, at)
            }
            _ => Err(libc::EPERM),
        }
    }

    /// Frees the shared blocks that no handle, mapping or process holds any more.
    pub(crate) fn collect_exports(&self) {
        let Ok(backing) = self.backing() else { return };
        let live = &mut self.exports.lock().live;
        let unused = live.iter().filter(|(_, (block, _))| Arc::strong_count(block) == 1);
        for at in Vec::from_iter(unused.map(|(&at, _)| at)) {
            if lock(&backing.file, at, libc::F_WRLCK) {
                live.remove(&at);
                lock(&backing.file, at, libc::F_UNLCK);
            }
        }
    }

    fn block_behind(&self, mut dma_buf: File) -> Result<Arc<Block>, Errno> {
        let at = dma_buf.stream_position().map_err(|_| libc::EINVAL)?;
        let Label { gpu, flags, offset, size, .. } = Label::read(&dma_buf, at)?;
        let identity = |file: &File| file.metadata().map(|of| (of.dev(), of.ino())).map_err(errno);
        if identity(&dma_buf)? == identity(&self.backing()?.file)? {
            return Ok(self.exports.lock().live.get(&at).ok_or(libc::EINVAL)?.0.clone());
        }
        if gpu >= self.gpus() {
            return Err(libc::EINVAL);
        }
        let mapping = backing::map(&dma_buf, offset, size)?;
        let storage = Storage::Foreign { file: dma_buf, offset, mapping };
        Ok(Arc::new(Block { size, flags, gpu, storage, label: at.into() }))
    }

    /// A new dma-buf, which the caller owns.
    pub(crate) fn export_dma_buf(&self, handle: u64) -> Result<RawFd, Errno> {
        let open = |file: &File, at| open_dma_buf("self", file.as_raw_fd(), at);
        self.with_label(&self.handle(handle)?.block, open).map(File::into_raw_fd)
    }

    /// A new handle. Unless `address` is 0, the block lies there.
    pub(crate) fn import_dma_buf(
        &self,
        descriptor: RawFd,
        gpu: usize,
        address: u64,
    ) -> Result<u64, Errno> {
        self.add_handle(self.block_behind(duplicate(descriptor)?)?, gpu, address)
    }

    /// Returns the part of the block's metadata that its user has set.
    pub(super) fn describe_dma_buf(&self, info: &mut abi::DmaBufInfo) -> Result<Vec<u8>, Errno> {
        let block = self.block_behind(duplicate(info.descriptor)?)?;
        (info.size, info.gpu_id) = (block.size, topology::gpu_id(block.gpu));
        info.flags = block.flags & (block::VRAM | block::GTT | block::PUBLIC);
        let metadata: Metadata =
            self.with_label(&block, |file, at| read_at(file, at + METADATA_AT))?;
        let length = u32::from_le_bytes(array::from_fn(|i| metadata[16 + i])).min(256);
        Ok(metadata[20..][..length as usize].to_vec())
    }

    pub(super) fn export_ipc(&self, request: &mut abi::IpcExport) -> Result<(), Errno> {
        self.with_label(&self.handle(request.handle)?.block, |file, at| {
            file.write_all_at(&request.flags.to_le_bytes(), at + THUNK_FLAGS_AT).map_err(errno)?;
            let page = u32::try_from(at / PAGE).map_err(|_| libc::ENOMEM)?;
            let serial = Label::read(file, at)?.serial;
            request.share = [process::id(), file.as_raw_fd() as u32, page, serial];
            Ok(())
        })
    }

    pub(super) fn import_ipc(&self, gpu: usize, request: &mut abi::IpcImport) -> Result<(), Errno> {
        let [process, descriptor, page, serial] = request.share;
        let at = u64::from(page) * PAGE;
        let dma_buf = open_dma_buf(&process.to_string(), descriptor as RawFd, at)?;
        if Label::read(&dma_buf, at)?.serial != serial {
            return Err(libc::EINVAL);
        }
        request.flags = u32::from_le_bytes(read_at(&dma_buf, at + THUNK_FLAGS_AT)?);
        let block = self.block_behind(dma_buf)?;
        let is_host_visible = self.is_host_visible(&block);
        request.handle = self.add_handle(block, gpu, request.address)?;
        request.offset = if is_host_visible { self.mmap_offset(request.handle)? } else { 0 };
        Ok(())
    }

    pub(crate) fn metadata(&self, handle: u64) -> Result<Metadata, Errno> {
        self.with_label(&self.handle(handle)?.block, |file, at| read_at(file, at + METADATA_AT))
    }

    pub(crate) fn set_metadata(&self, handle: u64, metadata: &Metadata) -> Result<(), Errno> {
        let write = |file: &File, at| file.write_all_at(metadata, at + METADATA_AT).map_err(errno);
        self.with_label(&self.handle(handle)?.block, write)
    }

    /// A block's size, and where the CPU can reach it while the handle lives.
    pub(crate) fn size_and_host(&self, handle: u64) -> Result<(u64, usize), Errno> {
        self.handle(handle).map(|handle| (handle.block.size, handle.block.host()))
    }

    /// Where to `mmap` a device node to get a block. Another process's lie past the file's end.
    pub(crate) fn mmap_offset(&self, handle: u64) -> Result<u64, Errno> {
        match &self.handle(handle)?.block.storage {
            Storage::Own { extent, .. } => Ok(extent.offset),
            Storage::Foreign { .. } => Ok(FILE_LIMIT + handle * PAGE),
            Storage::Borrowed(_) => Err(libc::EPERM),
        }
    }

    /// The file and the offset that `offset` stands for, if it is that of another process's block.
    pub(crate) fn foreign_file(&self, offset: u64) -> Option<(File, u64)> {
        match &self.handle(offset.checked_sub(FILE_LIMIT)? / PAGE).ok()?.block.storage {
            Storage::Foreign { file, offset, .. } => Some((file.try_clone().ok()?, *offset)),
            _ => None,
        }
    }
}
