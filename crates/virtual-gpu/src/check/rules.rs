//! What can be said about one packet, or one doorbell value, by itself.

use amdgpu_isa::KernelInfo;

use super::FindingKind;
use crate::chip::{Body, DispatchPacket, RawPacket};

/// A doorbell value that is taken literally, and the state of its ring.
#[derive(Clone, Copy)]
pub(crate) struct Rung {
    pub(crate) value: u64,
    /// The highest earlier value, if values must not fall.
    pub(crate) previous: Option<u64>,
    pub(crate) first_unwritten: u64,
    /// The first index whose slot is not free.
    pub(crate) ring_end: u64,
}

/// The mistake in a doorbell value, and the index of the packet that it concerns.
pub(super) fn doorbell(rung: Rung) -> Option<(FindingKind, u64, String)> {
    let Rung { value, previous, first_unwritten, ring_end } = rung;
    if value >= ring_end {
        let detail = format!("packet {value} was rung while only those below {ring_end} had room");
        Some((FindingKind::RingOverrun, value, detail))
    } else if value >= first_unwritten {
        let detail = format!("packet {value} was rung before packet {first_unwritten} was written");
        Some((FindingKind::BadDoorbell, first_unwritten, detail))
    } else {
        let previous = previous.filter(|&previous| value < previous)?;
        let detail =
            format!("the doorbell of a single-producer queue fell from {previous} to {value}");
        Some((FindingKind::BadDoorbell, value, detail))
    }
}

/// What the specification forbids although a packet processor lets it pass.
pub(super) fn malformation(packet: &RawPacket) -> Option<String> {
    let [first, second, .., reserved, signal] = packet.0;
    let body = packet.body();
    if matches!(body, Body::BareCommands | Body::Unknown(_)) {
        return None;
    }
    if first >> 9 & 3 == 3 || first >> 11 & 3 == 3 || first >> 13 & 7 != 0 {
        return Some(format!("its header {:#06x} has a reserved scope or bit", first as u16));
    }
    if !signal.is_multiple_of(64) {
        return Some(format!("its completion signal {signal:#x} is not a signal's handle"));
    }
    match body {
        // Profilers put an id in the last reserved word of a dispatch, so that one is free.
        Body::Dispatch(dispatch) if dispatch.setup > 3 || second >> 16 & 0xffff != 0 => {
            Some("a reserved field of the dispatch is not zero".into())
        }
        Body::Dispatch(dispatch) => malformed_dispatch(&dispatch),
        Body::BarrierAnd(_) | Body::BarrierOr(_) if first >> 16 != 0 || reserved != 0 => {
            Some("a reserved field of the barrier is not zero".into())
        }
        // After the jump comes the number of words that are left in the packet.
        Body::Commands if packet.0[2] >> 32 != 10 || packet.0[3..7] != [0; 4] => {
            Some("the words after its jump to the commands are not 10 and zeros".into())
        }
        Body::BarrierOr([0, 0, 0, 0, 0]) => {
            Some("a barrier-OR of no signals never completes".into())
        }
        Body::BarrierValue { signal: 1.., condition: condition @ 4.., .. } => {
            Some(format!("there is no condition {condition}"))
        }
        _ => None,
    }
}

fn malformed_dispatch(dispatch: &DispatchPacket) -> Option<String> {
    let DispatchPacket { group, grid, kernargs, kernel_object, .. } = *dispatch;
    let used = dispatch.dimensions();
    if used > 0 && (used..3).any(|axis| group[axis] != 1 || grid[axis] != 1) {
        Some(format!(
            "a {used}-dimensional grid of {grid:?} in groups of {group:?}: the rest must be 1"
        ))
    } else if grid[..used].contains(&0) {
        Some(format!("an empty grid of {grid:?}"))
    } else if !kernargs.is_multiple_of(16) {
        Some(format!("its kernargs at {kernargs:#x} are not aligned to 16 bytes"))
    } else if !kernel_object.is_multiple_of(64) {
        Some(format!("its kernel object {kernel_object:#x} is not aligned to 64 bytes"))
    } else {
        None
    }
}

/// A segment that is smaller than the descriptor asks for. `kernarg_room` is what its buffer has.
pub(super) fn short_segment(
    dispatch: &DispatchPacket,
    kernel: &KernelInfo,
    kernarg_room: u64,
) -> Option<String> {
    let segments = [
        ("group", dispatch.group_bytes.into(), kernel.group_segment_size),
        ("private", dispatch.private_bytes.into(), kernel.private_segment_size),
        ("kernarg", kernarg_room, kernel.kernarg_size),
    ];
    let (name, has, needs) = segments.into_iter().find(|&(_, has, needs)| has < needs.into())?;
    Some(format!("its {name} segment has {has} bytes, and the kernel needs {needs}"))
}
