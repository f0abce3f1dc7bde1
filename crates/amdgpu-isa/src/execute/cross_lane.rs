//! Instructions that move values between lanes.

use super::Context;
use super::modifiers::{Placement, Unused};
use super::wave::{Input, Output, Wave};
use crate::decode::memory::{Shuffle, ShuffleKind};
use crate::decode::vector::{Dpp, Pattern};
use crate::rows::{Row, first_lane, lanes_of, lanes_where};

pub(super) enum CrossLane {
    /// Without a lane, reads the first active one.
    Read {
        dst: Output,
        source: u16,
        lane: Option<Input>,
    },
    Write {
        dst: u16,
        value: Input,
        lane: Input,
    },
    Swap(u16, u16),
    /// Each register with the shift of its half.
    SwapHalves([(u16, u8); 2]),
    /// Swaps each odd row of `lanes` lanes in `dst` with the row below it in `source`.
    SwapRows {
        dst: u16,
        source: u16,
        lanes: u8,
    },
    ExchangeHalves {
        dst: u16,
        source: u16,
    },
    /// Bit 0 of `flags` fetches from inactive lanes, and bit 1 fills with zero.
    PermuteRows {
        dst: u16,
        source: u16,
        selectors: Selectors,
        across: bool,
        flags: u8,
    },
    Shuffle(Shuffle),
}

/// The lane of a row that each lane reads.
#[derive(Clone, Copy)]
pub(super) enum Selectors {
    /// Four bits for each lane of a row.
    Scalars([Input; 2]),
    Row(u16),
}

impl CrossLane {
    #[inline(never)]
    pub(super) fn execute(&self, wave: &mut Wave, context: &Context) {
        let exec = wave.exec();
        let lane_at =
            |input: Input| (wave.scalars.read(input) as u32 & (context.wave_size - 1)) as usize;
        match *self {
            Self::Read { dst, source, lane } => {
                let value = wave.rows[source][lane.map_or(first_lane(exec), lane_at)];
                wave.scalars.write(dst, value.into());
            }
            Self::Write { dst, value, lane } => {
                wave.rows[dst][lane_at(lane)] = wave.scalars.read(value) as u32;
            }
            Self::Swap(a, b) => {
                let (first, second) = (wave.rows[a], wave.rows[b]);
                wave.rows[a].blend(&second, exec);
                wave.rows[b].blend(&first, exec);
            }
            Self::SwapHalves(halves) => {
                let values =
                    halves.map(|(row, shift)| Row::from_fn(|lane| wave.rows[row][lane] >> shift));
                for ((row, shift), values) in halves.into_iter().zip(values.iter().rev()) {
                    let placement = Placement { shift, bits: 16, unused: Unused::Keep };
                    placement.write(&mut wave.rows[row], values, exec);
                }
            }
            Self::SwapRows { dst, source, lanes } => {
                let step = usize::from(lanes);
                let crossed = |row: u16| Row::from_fn(|lane| wave.rows[row][lane ^ step]);
                let (from_dst, from_source) = (crossed(dst), crossed(source));
                let odd = lanes_where(|lane| lane & step != 0);
                wave.rows[dst].blend(&from_source, exec & odd);
                wave.rows[source].blend(&from_dst, exec & !odd);
            }
            Self::ExchangeHalves { .. } if context.wave_size == 32 => {}
            Self::ExchangeHalves { dst, source } => {
                let values = Row::from_fn(|lane| wave.rows[source][lane ^ 32]);
                wave.rows[dst].blend(&values, exec);
            }
            Self::PermuteRows { dst, source, selectors, across, flags } => {
                let selector = |lane: usize| match selectors {
                    Selectors::Scalars(both) => {
                        wave.scalars.read(both[lane / 8 % 2]) as u32 >> (4 * (lane % 8))
                    }
                    Selectors::Row(row) => wave.rows[row][lane],
                };
                let permutation = Permutation {
                    fetch_inactive: flags & 1 != 0,
                    zero_fill: flags & 2 != 0,
                    ..Permutation::new(&|lane| {
                        let row = lane & !15 ^ if across { 16 } else { 0 };
                        Some(row | selector(lane) as usize & 15)
                    })
                };
                let mut lanes = exec;
                let values = permutation.apply(&wave.rows[source], exec, &mut lanes);
                wave.rows[dst].blend(&values, lanes);
            }
            Self::Shuffle(shuffle) => {
                let span = context.target.traits().crossbar_lanes.min(context.wave_size) as usize;
                let values = shuffled(shuffle, wave, span);
                wave.rows[shuffle.dst].blend(&values, exec);
            }
        }
    }
}

fn shuffled(shuffle: Shuffle, wave: &Wave, span: usize) -> Row {
    let (exec, data, addresses) =
        (wave.exec(), &wave.rows[shuffle.data], &wave.rows[shuffle.address]);
    let addressed = |lane: usize| {
        let address = addresses[lane].wrapping_add(shuffle.offset.into());
        lane & !(span - 1) | (address as usize / 4) & (span - 1)
    };
    let read = |lane: usize| if exec >> lane & 1 != 0 { data[lane] } else { 0 };
    let mut values = Row::ZERO;
    for lane in lanes_of(exec) {
        match shuffle.kind {
            ShuffleKind::Push => values[addressed(lane)] = data[lane],
            ShuffleKind::Pull => values[lane] = read(addressed(lane)),
            ShuffleKind::PullAny => values[lane] = data[addressed(lane)],
            ShuffleKind::Swizzle => values[lane] = read(swizzled(shuffle.offset.into(), lane)),
        }
    }
    values
}

/// The lane that `lane` reads under a `ds_swizzle` pattern.
fn swizzled(pattern: usize, lane: usize) -> usize {
    let (mask, within) = (pattern & 31, lane & 31);
    let source = match pattern {
        0xe000.. => {
            let reversed = usize::from((within as u8).reverse_bits() >> 3);
            reversed >> mask.count_ones() | within & mask
        }
        0xc000.. => {
            let by = pattern >> 5 & 31;
            let rotated = if pattern & 0x400 == 0 { within + by } else { within + 32 - by };
            within & mask | rotated & !mask
        }
        0x8000.. => within & !3 | pattern >> (2 * (lane % 4)) & 3,
        _ => (within & mask | pattern >> 5 & 31) ^ pattern >> 10,
    };
    lane & 32 | source & 31
}

/// The lane that each lane reads.
pub(super) struct Permutation {
    sources: [u8; 64],
    /// The lanes that have a source.
    valid: u64,
    /// The lanes that may be written.
    enabled: u64,
    zero_fill: bool,
    fetch_inactive: bool,
}

impl Permutation {
    fn new(source: &dyn Fn(usize) -> Option<usize>) -> Self {
        let (mut sources, mut valid) = ([0; 64], 0);
        for (lane, slot) in sources.iter_mut().enumerate() {
            if let Some(source) = source(lane) {
                *slot = source as u8;
                valid |= 1 << lane;
            }
        }
        Self { sources, valid, enabled: u64::MAX, zero_fill: false, fetch_inactive: false }
    }

    /// The permutation of a DPP instruction.
    pub(super) fn of(Dpp { pattern, fetch_inactive }: Dpp) -> Self {
        match pattern {
            Pattern::Control { control, row_mask, bank_mask, zero_fill } => {
                let is_enabled =
                    |lane: &u32| row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1 != 0;
                let enabled = (0..64).filter(is_enabled).map(|lane| 1 << lane).sum();
                let permutation = Self::new(&|lane| dpp_source(control.into(), lane));
                Self { enabled, zero_fill, fetch_inactive, ..permutation }
            }
            Pattern::Eight(lanes) => {
                let source =
                    |lane: usize| Some(lane & !7 | (lanes >> (3 * (lane % 8))) as usize & 7);
                Self { zero_fill: true, fetch_inactive, ..Self::new(&source) }
            }
        }
    }

    /// The permuted row. Lanes that are not to be written are removed from `lanes`.
    #[inline(never)]
    pub(super) fn apply(&self, row: &Row, exec: u64, lanes: &mut u64) -> Row {
        let readable = if self.fetch_inactive { u64::MAX } else { exec };
        let (mut values, mut found) = (Row::ZERO, 0);
        for lane in lanes_of(self.valid & exec) {
            let source = usize::from(self.sources[lane] % 64);
            if readable >> source & 1 != 0 {
                values[lane] = row[source];
                found |= 1 << lane;
            }
        }
        *lanes &= self.enabled & if self.zero_fill { u64::MAX } else { found };
        values
    }
}

fn dpp_source(control: usize, lane: usize) -> Option<usize> {
    let (row, column, count) = (lane & !15, lane & 15, control & 15);
    match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane % 4)) & 3),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row | column),
        0x121..=0x12f => Some(row | (column + 16 - count) & 15),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | count),
        0x160..=0x16f => Some(lane ^ count),
        _ => None,
    }
}
