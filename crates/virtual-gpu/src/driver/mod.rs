//! The kernel driver, as the runtime's thunk sees it.

pub(crate) mod abi;
mod backing;
mod block;
mod events;
#[cfg(target_arch = "x86_64")]
pub(crate) mod flush;
mod memory;
mod model;
mod page_table;
mod sharing;
pub(crate) mod topology;

use std::ffi::c_void;
use std::{mem, slice};

use amdgpu_isa::Target;

pub(crate) use backing::has_room_to_start;
pub(crate) use events::Events;
pub(crate) use memory::Memory;
pub(crate) use model::Model;
pub(crate) use page_table::{Allocation, MemoryFault, PageTable, View};
pub(crate) use sharing::Metadata;

use crate::Device;
use crate::chip::clock;

/// Why a call failed, as a value of `errno`.
pub(crate) type Errno = i32;

/// The flat addresses that mean LDS and scratch start here, and span 4 GiB each.
pub(crate) const LDS_APERTURE: u64 = 1 << 48;
pub(crate) const SCRATCH_APERTURE: u64 = 2 << 48;
/// Addresses from here on are outside the page table's reach.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 47;

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOC_MEMORY: u8 = 0x16;
const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const GET_DMA_BUF_INFO: u8 = 0x1c;
const IMPORT_DMA_BUF: u8 = 0x1d;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMA_BUF: u8 = 0x24;
const RUNTIME_ENABLE: u8 = 0x25;
const IPC_IMPORT: u8 = 0x80;
const IPC_EXPORT: u8 = 0x81;

/// The driver says that it dumps core itself, so that the runtime writes no file at a trap.
const MAKES_CORE_DUMPS: u32 = 1 << 31;

/// Only x86-64 can watch the flush register, and the option is refused elsewhere.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) mod flush {
    pub(super) fn watch(_gpu: usize, _address: u64) {}

    pub(crate) fn reads_and_writes() -> (u64, u64) {
        (0, 0)
    }
}

/// Answers one ioctl on `/dev/kfd`. Those that are not listed fail, as on an older driver.
///
/// # Safety
///
/// `arguments` points to the structure of ioctl `number`, and so do the pointers in it.
pub(crate) unsafe fn ioctl(
    device: &'static Device,
    number: u8,
    arguments: *mut c_void,
) -> Result<(), Errno> {
    macro_rules! arguments {
        ($type:ty) => {
            // SAFETY: each use names the structure of its ioctl, which the caller passed.
            unsafe { &mut *arguments.cast::<$type>() }
        };
    }
    let Device { config, memory, events, chip, .. } = device;
    let gpu = |id| topology::gpu_with_id(config, id).ok_or(libc::EINVAL);

    match number {
        // From 1.14 on events have an age, which lets several threads sleep on one signal.
        // The virtual-memory API needs 1.15, and contiguous memory 1.16.
        GET_VERSION => {
            let minor = if config.lost_wakeups { 13 } else { 16 };
            *arguments!(abi::Version) = abi::Version { major: 1, minor };
        }
        SET_MEMORY_POLICY | SET_SCRATCH_BACKING_VA | SET_TRAP_HANDLER | ACQUIRE_VM => {}
        RUNTIME_ENABLE => arguments!(abi::RuntimeEnable).capabilities = MAKES_CORE_DUMPS,
        SET_XNACK_MODE => match arguments!(i32) {
            1.. => return Err(libc::EPERM),
            enabled => *enabled = 0,
        },
        GET_TILE_CONFIG => {
            let tiles = arguments!(abi::TileConfig);
            // SAFETY: each table has room for its count.
            unsafe { describe_tiling(config.targets[gpu(tiles.gpu_id)?], tiles) };
        }
        GET_CLOCK_COUNTERS => *arguments!(abi::Clocks) = clock::counters(),
        GET_PROCESS_APERTURES => {
            let list = arguments!(abi::ProcessApertures);
            for gpu in 0..config.targets.len().min(list.count as usize) {
                // SAFETY: the list has room for `count` entries.
                unsafe { list.entries.add(gpu).write(apertures(gpu)) };
            }
            list.count = config.targets.len() as u32;
        }

        ALLOC_MEMORY if device.injections.refuses_allocation() => return Err(libc::ENOMEM),
        ALLOC_MEMORY => {
            let request = arguments!(abi::Allocate);
            if config.no_flush_register && request.flags & block::FLUSH_REGISTER != 0 {
                return Err(libc::ENOMEM);
            }
            memory.allocate(gpu(request.gpu_id)?, request)?;
        }
        FREE_MEMORY => device.forget(memory.free(*arguments!(u64))?),
        MAP_MEMORY | UNMAP_MEMORY => {
            let request = arguments!(abi::Map);
            // SAFETY: the array has `count` entries.
            for &id in unsafe { array(request.gpu_ids, request.count) } {
                memory.set_mapped(request.handle, gpu(id)?, number == MAP_MEMORY)?;
            }
            // The thunk has just mapped it for the CPU, or is about to unmap it.
            if let Some((gpu, page)) = memory.flush_register(request.handle)
                && config.watch_flushes
            {
                flush::watch(gpu, if number == MAP_MEMORY { page } else { 0 });
            }
            request.done = request.count;
        }
        AVAILABLE_MEMORY => {
            let request = arguments!(abi::AvailableMemory);
            request.bytes = memory.available(gpu(request.gpu_id)?);
        }

        EXPORT_DMA_BUF => {
            let request = arguments!(abi::ExportDmaBuf);
            request.descriptor = memory.export_dma_buf(request.handle)?;
        }
        GET_DMA_BUF_INFO => {
            let info = arguments!(abi::DmaBufInfo);
            let metadata = memory.describe_dma_buf(info)?;
            let room = mem::replace(&mut info.metadata_bytes, metadata.len() as u32);
            if !info.metadata.is_null() {
                if metadata.len() > room as usize {
                    return Err(libc::EINVAL);
                }
                // SAFETY: the caller's buffer has room for it.
                unsafe { info.metadata.copy_from(metadata.as_ptr(), metadata.len()) };
            }
        }
        IMPORT_DMA_BUF => {
            let request = arguments!(abi::ImportDmaBuf);
            let gpu = gpu(request.gpu_id)?;
            request.handle = memory.import_dma_buf(request.descriptor, gpu, request.address)?;
        }
        IPC_EXPORT => memory.export_ipc(arguments!(abi::IpcExport))?,
        IPC_IMPORT => {
            let request = arguments!(abi::IpcImport);
            memory.import_ipc(gpu(request.gpu_id)?, request)?;
        }

        CREATE_QUEUE if device.injections.refuses_queue() => return Err(libc::ENOMEM),
        CREATE_QUEUE => {
            let request = arguments!(abi::CreateQueue);
            chip.create_queue(device, gpu(request.gpu_id)?, request)?;
        }
        DESTROY_QUEUE => chip.destroy_queue(memory, *arguments!(u32))?,
        UPDATE_QUEUE => {
            let request = arguments!(abi::UpdateQueue);
            if let Some(delay) = config.late_handler.filter(|_| request.percentage == 0) {
                chip.delay_suspension(device, request.queue_id, delay);
            }
            chip.configure_queue(request.queue_id, |settings| {
                settings.suspended = request.percentage == 0;
                settings.priority = request.priority;
            })?;
        }
        SET_CU_MASK => {
            let request = arguments!(abi::CuMask);
            // SAFETY: the array has `bits` bits.
            let words = unsafe { array(request.words, request.bits / 32) };
            let mask = *words.first().ok_or(libc::EINVAL)?;
            chip.configure_queue(request.queue_id, |settings| {
                settings.units = settings.units.with_mask(mask);
            })?;
        }

        CREATE_EVENT => events.create(arguments!(abi::CreateEvent))?,
        DESTROY_EVENT => events.destroy(*arguments!(u32))?,
        SET_EVENT => {
            events.set(*arguments!(u32));
            // A barrier packet may be waiting for the same signal.
            chip.wake();
        }
        RESET_EVENT => events.reset(*arguments!(u32)),
        WAIT_EVENTS => {
            let request = arguments!(abi::WaitEvents);
            if request.entries.is_null() {
                return Err(libc::EINVAL);
            }
            // SAFETY: the array has `count` entries.
            let entries = unsafe { slice::from_raw_parts_mut(request.entries, request.count as _) };
            // A thread that goes to sleep has probably just submitted work.
            chip.wake();
            let fired = events.wait(entries, request.wait_for_all != 0, request.timeout_ms)?;
            request.result = u32::from(!fired);
        }
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

/// # Safety
///
/// `first` points to `count` values, or `count` is 0.
unsafe fn array<'a>(first: *const u32, count: u32) -> &'a [u32] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count as usize) } }
}

/// There are no images here, but HIP starts the runtime's image library, which checks these.
///
/// # Safety
///
/// Each table of `tiles` has room for its count.
unsafe fn describe_tiling(target: Target, tiles: &mut abi::TileConfig) {
    const LINEAR_ALIGNED: u32 = 1 << 2;
    let (modes, macro_modes) = if target == Target::Gfx803 { (32, 16) } else { (0, 0) };
    (tiles.address_config, tiles.banks, tiles.ranks) = (Model::of(target).address_config, 2, 0);
    tiles.mode_count = tiles.mode_count.min(modes);
    tiles.macro_mode_count = tiles.macro_mode_count.min(macro_modes);
    // SAFETY: the caller's promise.
    unsafe {
        (0..tiles.mode_count as usize).for_each(|i| tiles.modes.add(i).write(LINEAR_ALIGNED));
        (0..tiles.macro_mode_count as usize).for_each(|i| tiles.macro_modes.add(i).write(0));
    }
}

fn apertures(gpu: usize) -> abi::Apertures {
    let four_gib = |base: u64| [base, base + u64::from(u32::MAX)];
    abi::Apertures {
        lds: four_gib(LDS_APERTURE),
        scratch: four_gib(SCRATCH_APERTURE),
        gpuvm: [0x1_0000, ADDRESS_LIMIT - 1],
        gpu_id: topology::gpu_id(gpu),
    }
}
