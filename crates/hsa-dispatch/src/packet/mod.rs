//! AQL packets, field for field as the packet processor reads them.

mod header;

use std::fmt;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use hsa_sys::{
    HSA_AMD_PACKET_TYPE_BARRIER_VALUE, hsa_amd_barrier_value_packet_t, hsa_barrier_and_packet_t,
    hsa_kernel_dispatch_packet_t,
};

pub use header::{Header, PacketKind, Scope};

use crate::runtime::registry;
use crate::signal::{Condition, Signal};

/// Any packet. Fill one by hand to submit a vendor packet.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Packet {
    /// The kind, the barrier bit and the fences.
    pub header: Header,
    /// A dispatch's dimensions, or a vendor packet's format. It is published with the header.
    pub setup: u16,
    /// Bytes 4 to 63.
    pub body: [u32; 15],
}

/// Runs a kernel.
#[doc(alias = "hsa_kernel_dispatch_packet_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct DispatchPacket {
    /// The kind, the barrier bit and the fences.
    pub header: Header,
    /// The number of dimensions, 1 to 3.
    pub setup: u16,
    /// Work-items in a group; 1 in unused dimensions.
    pub group_size: [u16; 3],
    /// Must be 0.
    pub reserved0: u16,
    /// Work-items, not groups, in the grid; 1 in unused dimensions.
    pub grid_size: [u32; 3],
    /// Scratch bytes for each work-item.
    pub private_segment_size: u32,
    /// LDS bytes for each group, fixed and dynamic together.
    pub group_segment_size: u32,
    /// The address of the kernel's descriptor.
    pub kernel_object: u64,
    /// The address of the arguments, which the kernel reads in place while it runs.
    pub kernarg_address: u64,
    /// Must be 0.
    pub reserved1: u64,
    /// The handle of the signal to decrement at the end, or 0.
    pub completion_signal: u64,
}

/// Holds its queue until all, or one, of up to five signals are 0.
#[doc(alias = "hsa_barrier_and_packet_t", alias = "hsa_barrier_or_packet_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct BarrierPacket {
    /// The kind, the barrier bit and the fences.
    pub header: Header,
    /// Must be 0.
    pub reserved0: [u16; 3],
    /// The handles of the signals to wait for; 0 where unused.
    pub dependencies: [u64; 5],
    /// Must be 0.
    pub reserved1: u64,
    /// The handle of the signal to decrement at the end, or 0.
    pub completion_signal: u64,
}

/// Holds its queue until a signal meets a condition. HIP uses it only on gfx90a and gfx94x.
#[doc(alias = "hsa_amd_barrier_value_packet_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct BarrierValuePacket {
    /// The vendor kind, the barrier bit and the fences.
    pub header: Header,
    /// AMD's number for this packet, 2.
    pub format: u16,
    /// Must be 0.
    pub reserved0: u32,
    /// The handle of the signal to watch.
    pub signal: u64,
    /// What to compare with.
    pub value: i64,
    /// The bits of the signal that count.
    pub mask: i64,
    /// The comparison, as an `hsa_signal_condition_t`.
    pub condition: u32,
    /// Must be 0.
    pub reserved1: [u32; 5],
    /// The handle of the signal to decrement at the end, or 0.
    pub completion_signal: u64,
}

macro_rules! same_offsets {
    ($ours:ty, $theirs:ty: $($field:ident = $c_field:ident),*) => {
        const _: () = {
            assert!(size_of::<$ours>() == size_of::<$theirs>());
            $(assert!(offset_of!($ours, $field) == offset_of!($theirs, $c_field));)*
        };

        impl From<$ours> for Packet {
            #[inline(always)]
            fn from(packet: $ours) -> Self {
                bytemuck::cast(packet)
            }
        }
    };
}

same_offsets!(DispatchPacket, hsa_kernel_dispatch_packet_t:
    group_size = workgroup_size_x, grid_size = grid_size_x,
    private_segment_size = private_segment_size, group_segment_size = group_segment_size,
    kernel_object = kernel_object, kernarg_address = kernarg_address,
    completion_signal = completion_signal);
same_offsets!(BarrierPacket, hsa_barrier_and_packet_t:
    dependencies = dep_signal, completion_signal = completion_signal);
same_offsets!(BarrierValuePacket, hsa_amd_barrier_value_packet_t:
    signal = signal, value = value, mask = mask, condition = cond,
    completion_signal = completion_signal);

impl Default for DispatchPacket {
    /// One work-item in one dimension, with the safest header and no kernel.
    #[inline]
    fn default() -> Self {
        let header = Header::new(PacketKind::DISPATCH);
        Self { header, setup: 1, group_size: [1; 3], grid_size: [1; 3], ..Zeroable::zeroed() }
    }
}

impl BarrierPacket {
    /// A barrier-AND on up to five signals. With none, it only fences and completes.
    #[inline]
    pub fn all<const N: usize>(signals: [&Signal; N]) -> Self {
        Self::new(PacketKind::BARRIER_AND, signals)
    }

    /// A barrier-OR on one to five signals.
    pub fn any<const N: usize>(signals: [&Signal; N]) -> Self {
        const { assert!(N > 0, "a barrier-OR without signals never completes") };
        Self::new(PacketKind::BARRIER_OR, signals)
    }

    #[inline]
    fn new<const N: usize>(kind: PacketKind, signals: [&Signal; N]) -> Self {
        const { assert!(N <= 5, "a barrier packet holds five signals") };
        let mut packet = Self { header: Header::new(kind), ..Zeroable::zeroed() };
        packet.dependencies[..N].copy_from_slice(&signals.map(|signal| signal.as_raw().handle));
        packet
    }
}

impl BarrierValuePacket {
    /// Waits until the whole value of `signal` meets `condition`.
    pub fn new(signal: &Signal, condition: Condition) -> Self {
        let (condition, value) = condition.to_raw();
        Self {
            header: Header::new(PacketKind::VENDOR),
            format: HSA_AMD_PACKET_TYPE_BARRIER_VALUE as u16,
            signal: signal.as_raw().handle,
            value,
            mask: -1,
            condition,
            ..Zeroable::zeroed()
        }
    }
}

impl Packet {
    /// A packet that waits for nothing and does nothing.
    pub const NOTHING: Self =
        Self { header: Header(PacketKind::BARRIER_AND.0 as u16), setup: 0, body: [0; 15] };

    /// The packet as a dispatch, if it is one.
    pub fn to_dispatch(self) -> Option<DispatchPacket> {
        (self.header.kind() == PacketKind::DISPATCH).then(|| bytemuck::cast(self))
    }

    /// The packet as a barrier-AND or a barrier-OR, if it is one.
    pub fn to_barrier(self) -> Option<BarrierPacket> {
        let kind = self.header.kind();
        (kind == PacketKind::BARRIER_AND || kind == PacketKind::BARRIER_OR)
            .then(|| bytemuck::cast(self))
    }

    /// Sets the last eight bytes, where the standard packets keep their completion signal.
    #[inline]
    #[must_use]
    pub fn with_completion(self, signal: &Signal) -> Self {
        let mut words: [u64; 8] = bytemuck::cast(self);
        words[7] = signal.as_raw().handle;
        bytemuck::cast(words)
    }

    /// Whether it is known to have a place for a completion signal, and that place is free.
    pub(crate) fn can_take_completion(self) -> bool {
        let is_standard = self.to_dispatch().is_some() || self.to_barrier().is_some();
        is_standard && bytemuck::cast::<_, [u64; 8]>(self)[7] == 0
    }

    /// The kernarg address of a dispatch.
    #[inline(always)]
    pub(crate) fn kernargs(&mut self) -> &mut u64 {
        &mut bytemuck::cast_mut::<_, DispatchPacket>(self).kernarg_address
    }

    /// The header to publish and the setup, which are stored together.
    #[inline(always)]
    pub(crate) fn first_word_with(&self, header: Header) -> u32 {
        bytemuck::cast([header.0, self.setup])
    }
}

/// One line that decodes the packet, with the kernel's name if this library loaded it.
impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.header)?;
        if let Some(packet) = self.to_dispatch() {
            let DispatchPacket { kernel_object, grid_size, group_size, kernarg_address, .. } =
                packet;
            let kernel =
                registry::kernel_name(kernel_object).unwrap_or(format!("{kernel_object:#x}"));
            let (lds, scratch) = (packet.group_segment_size, packet.private_segment_size);
            write!(f, " kernel={kernel} items={grid_size:?} group={group_size:?}")?;
            write!(f, " lds={lds} scratch={scratch} kernargs={kernarg_address:#x}")?;
        } else if let Some(packet) = self.to_barrier() {
            let mut signals = packet.dependencies.iter().filter(|&&signal| signal != 0);
            signals.try_for_each(|signal| write!(f, " after={signal:#x}"))?;
        } else {
            return write!(f, " setup={:#x} body={:x?}", self.setup, self.body);
        }
        match bytemuck::cast::<_, [u64; 8]>(*self)[7] {
            0 => Ok(()),
            signal => write!(f, " signal={signal:#x}"),
        }
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Packet({self})")
    }
}
