//! A stream's ring of kernel arguments.
//!
//! Space comes back when a completion signal covers its launch, never by the read index: a kernel
//! reads its arguments in place for as long as it runs. Positions count bytes from the ring's
//! creation, and so tell the laps apart.

use crate::memory::KernargLayout;

#[derive(Debug)]
pub(super) struct KernargRing {
    /// The address of the next free byte.
    head: u64,
    /// Up to this address a launch needs no further look.
    limit: u64,
    base: u64,
    capacity: u64,
    /// The position of `base` in the current lap.
    lap: u64,
    /// Everything before this position is free again.
    freed: u64,
    /// The position that the latest completion signal covers.
    marked: u64,
}

impl KernargRing {
    pub(super) fn new(base: u64, capacity: u64) -> Self {
        Self { head: base, limit: base, base, capacity, lap: 0, freed: 0, marked: 0 }
    }

    /// Whether an empty ring has room for `layout` wherever its head is.
    pub(super) fn can_hold(&self, layout: KernargLayout) -> bool {
        layout.bytes + layout.align_mask <= self.capacity / 2
    }

    /// Whether a segment can be taken at the head: there is room, and no signal is due.
    #[inline(always)]
    pub(super) fn has_room(&self, layout: KernargLayout) -> bool {
        self.head + layout.bytes <= self.limit
    }

    /// The next free byte, which always has a granule's alignment.
    #[inline(always)]
    pub(super) fn head(&self) -> u64 {
        self.head
    }

    /// The address for `layout`, on the next lap if need be, unless that space is still in use.
    pub(super) fn find(&mut self, layout: KernargLayout) -> Option<u64> {
        let (mut lap, mut address) = (self.lap, layout.align_up(self.head));
        if address + layout.bytes > self.base + self.capacity {
            (lap, address) = (lap + self.capacity, layout.align_up(self.base));
        }
        if lap + (address - self.base) + layout.bytes > self.freed + self.capacity {
            return None;
        }
        (self.lap, self.head, self.limit) = (lap, address, address);
        Some(address)
    }

    /// Takes the segment at the address that `find` or `head` gave.
    #[inline(always)]
    pub(super) fn take(&mut self, address: u64, layout: KernargLayout) {
        self.head = address + layout.bytes;
    }

    /// Whether `layout` should carry a completion signal, so that the ring never has to drain.
    pub(super) fn wants_mark(&self, layout: KernargLayout) -> bool {
        self.position() + layout.bytes > self.marked + self.capacity / 4
    }

    /// Returns the position that a completion signal issued now covers.
    #[inline]
    pub(super) fn mark(&mut self) -> u64 {
        self.marked = self.position();
        self.marked
    }

    #[inline]
    pub(super) fn free_until(&mut self, position: u64) {
        self.freed = position;
    }

    /// Lets `has_room` see the latest marks and the space that they freed.
    pub(super) fn refresh(&mut self) {
        let end = (self.lap + self.capacity)
            .min(self.freed + self.capacity)
            .min(self.marked + self.capacity / 4);
        self.limit = self.base + end.saturating_sub(self.lap);
    }

    #[inline]
    fn position(&self) -> u64 {
        self.lap + (self.head - self.base)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn segments_in_flight_never_overlap(launches in prop::collection::vec((1..24u64, 6..9u32, any::<bool>()), 1..200)) {
            const BASE: u64 = 0x10_000;
            const CAPACITY: u64 = 4096;
            let mut ring = KernargRing::new(BASE, CAPACITY);
            let mut in_flight = VecDeque::new();
            for (lines, align, complete_one) in launches {
                let layout = KernargLayout { bytes: lines * 64, align_mask: (1 << align) - 1 };
                prop_assert!(ring.can_hold(layout));
                let address = loop {
                    if align == 6 && ring.has_room(layout) {
                        break ring.head();
                    }
                    if let Some(address) = ring.find(layout) {
                        break address;
                    }
                    let (_, position) = in_flight.pop_front().expect("an empty ring has room");
                    ring.free_until(position);
                };
                let taken = address..address + layout.bytes;
                prop_assert!(address & layout.align_mask == 0 && taken.start >= BASE && taken.end <= BASE + CAPACITY);
                let apart = |other: &std::ops::Range<u64>| other.end <= taken.start || taken.end <= other.start;
                prop_assert!(in_flight.iter().all(|(other, _)| apart(other)));
                ring.take(address, layout);
                in_flight.push_back((taken, ring.mark()));
                if complete_one {
                    ring.free_until(in_flight.pop_front().unwrap().1);
                }
                ring.refresh();
            }
        }
    }
}
