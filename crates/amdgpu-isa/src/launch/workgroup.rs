//! One workgroup: its waves take turns on one thread and meet at barriers.

use std::collections::VecDeque;

use super::Launch;
use super::barrier::Barrier;
use super::descriptor::InitialRegisters;
use crate::Fault;
use crate::decode::register;
use crate::execute::{self, Bus, Context, Fallible, Program, Simd, Stop, Wave};
use crate::rows::Row;
use crate::semantics::Results;

/// What `s_sleep` costs of a time slice, in instructions.
const SLEEP_COST: i64 = 256;
/// Waves kept for reuse: those of the largest workgroup.
const SPARE_WAVES: usize = 32;
/// What new LDS holds. Afterwards, as on hardware, it holds what the last workgroup left.
const GARBAGE: u64 = 0xcdcd_cdcd_cdcd_cdcd;

/// What a thread lends to the workgroup that it runs.
pub(super) struct Workspace {
    /// For waves of 32 lanes, then of 64.
    pub(super) programs: [Program; 2],
    /// Where the entry of the last kernel lies in its program.
    pub(super) entry: usize,
    #[expect(clippy::vec_box, reason = "waves move between queues, and are large")]
    pub(super) spare_waves: Vec<Box<Wave>>,
    pub(super) results: [Results; 2],
    pub(super) simd: Simd,
}

#[derive(Default)]
pub(super) struct Workgroup {
    pub(super) number: u64,
    /// It spent most of its last time slice in `s_sleep`.
    pub(super) is_sleeping: bool,
    id: [u32; 3],
    /// Smaller than the dispatch's at the edges of the grid.
    size: [u32; 3],
    items: u32,
    /// Waves start one by one, so without barriers they all reuse one set of registers.
    started_items: u32,
    /// Boxed once and refilled, so that a workgroup is quick to move.
    registers: Option<Box<InitialRegisters>>,
    ready: VecDeque<Box<Wave>>,
    at_barrier: VecDeque<Box<Wave>>,
    barrier: Barrier,
    lds: Vec<u64>,
}

impl Workgroup {
    /// Makes this the workgroup `number` of `launch`, not yet started.
    pub(super) fn reset(&mut self, launch: &Launch, number: u64) {
        let (dispatch, id) = (&launch.dispatch, launch.group_id(number));
        self.size = [0, 1, 2].map(|axis| {
            let full = u32::from(dispatch.group[axis]);
            full.min(dispatch.grid[axis] - id[axis] * full)
        });
        (self.number, self.id, self.started_items) = (number, id, 0);
        self.items = self.size.iter().product();
        self.barrier = Barrier::new(self.items.div_ceil(launch.kernel().wave_size));
        // Waves are left only by a fault.
        if !(self.ready.is_empty() && self.at_barrier.is_empty()) {
            self.ready.clear();
            self.at_barrier.clear();
        }
        if self.lds.len() < launch.lds_words {
            self.lds.resize(launch.lds_words, GARBAGE);
        }
    }

    /// Runs until all waves have ended, which gives `true`, or until `fuel` is spent.
    pub(super) fn run(
        &mut self,
        launch: &Launch,
        workspace: &mut Workspace,
        bus: &mut Bus,
        fuel: &mut i64,
    ) -> Result<bool, Fault> {
        let (wave_size, workgroup) = (launch.kernel().wave_size, self.id);
        let program = usize::from(wave_size == 64);
        let (slice, mut slept) = (*fuel, 0);
        loop {
            let next = self.next_wave(launch, workspace, bus);
            let next =
                next.map_err(|kind| Fault { kind: *kind, pc: launch.kernel().entry, workgroup })?;
            let Some(mut wave) = next else { return Ok(true) };
            let mut context = Context {
                target: launch.target,
                dispatch: &launch.dispatch,
                workgroup: (self.number, self.id),
                bus,
                lds: &mut self.lds[..launch.lds_words],
                results: &mut workspace.results,
                wave_size,
                fuel: *fuel,
                simd: workspace.simd,
            };
            let stop = execute::run(&mut workspace.programs[program], &mut wave, &mut context);
            let spent = *fuel - context.fuel;
            bus.counters.instructions += spent as u64;
            *fuel -= spent;
            let stop = stop.map_err(|kind| Fault { kind: *kind, pc: wave.pc, workgroup })?;
            self.queue(wave, stop, workspace);
            if stop == Stop::Sleep {
                *fuel -= SLEEP_COST;
                slept += SLEEP_COST;
            }
            if *fuel <= 0 && stop != Stop::Ended {
                self.is_sleeping = slept > slice / 2;
                return Ok(false);
            }
        }
    }

    /// Puts a wave where it goes on from, and frees those that it was the last to hold up.
    #[inline(always)]
    fn queue(&mut self, mut wave: Box<Wave>, stop: Stop, workspace: &mut Workspace) {
        match stop {
            Stop::Ended => {
                self.barrier.leave(wave.round);
                if workspace.spare_waves.len() < SPARE_WAVES {
                    workspace.spare_waves.push(wave);
                }
            }
            Stop::Barrier => {
                wave.round = self.barrier.signal().0;
                self.at_barrier.push_back(wave);
            }
            Stop::Signal { tells_first } => {
                let is_first;
                (wave.round, is_first) = self.barrier.signal();
                if tells_first {
                    wave.scalars.set(register::SCC, is_first.into());
                }
                self.ready.push_front(wave);
            }
            Stop::AwaitSignals if self.barrier.has_passed(wave.round) => {
                self.ready.push_front(wave)
            }
            Stop::AwaitSignals => self.at_barrier.push_back(wave),
            Stop::Sleep | Stop::OutOfFuel => self.ready.push_back(wave),
        }
        if self.barrier.opens() {
            self.ready.append(&mut self.at_barrier);
        }
    }

    fn next_wave(
        &mut self,
        launch: &Launch,
        workspace: &mut Workspace,
        bus: &mut Bus,
    ) -> Fallible<Option<Box<Wave>>> {
        if self.started_items < self.items {
            return self.start_wave(launch, workspace, bus).map(Some);
        }
        Ok(self.ready.pop_front())
    }

    fn start_wave(
        &mut self,
        launch: &Launch,
        workspace: &mut Workspace,
        bus: &mut Bus,
    ) -> Fallible<Box<Wave>> {
        let (dispatch, descriptor, kernel) =
            (&launch.dispatch, &launch.descriptor, launch.kernel());
        let (first, items) = (self.started_items, self.items);
        let registers = self.registers.get_or_insert_with(|| Box::new(InitialRegisters::EMPTY));
        if first == 0 {
            descriptor.fill(registers, dispatch, self.id, items.div_ceil(kernel.wave_size), bus)?;
        }
        let program = &mut workspace.programs[usize::from(kernel.wave_size == 64)];
        workspace.entry = program.resume(kernel.entry, workspace.entry, bus)?;

        let mut wave = workspace.spare_waves.pop().unwrap_or_else(Wave::new);
        (wave.pc, wave.position, wave.mode) = (kernel.entry, workspace.entry, descriptor.mode());
        wave.scalars.0[..registers.values.len()].copy_from_slice(&registers.values);
        if let Some(register) = registers.group_info.filter(|_| first == 0) {
            wave.scalars.0[register] |= 1 << 31;
        }
        if let Some([high_ids, low_id]) = registers.temporaries {
            let values = [high_ids, (first / kernel.wave_size) << 25, low_id];
            wave.scalars.0[usize::from(register::TTMP0 + 7)..][..3].copy_from_slice(&values);
        }
        wave.round = 0;
        wave.scalars.set(register::SHARED_BASE, (dispatch.lds_aperture >> 32) as u32);
        wave.scalars.set(register::PRIVATE_BASE, (dispatch.scratch_aperture >> 32) as u32);
        wave.enable((items - first).min(kernel.wave_size), kernel.wave_size == 32);
        let scratch = execute::scratch_words(dispatch, kernel.wave_size);
        if wave.scratch.len() < scratch {
            wave.scratch = vec![0; scratch];
        }
        self.number_items(
            &mut wave,
            descriptor.item_id_dimensions(),
            launch.target.traits().packs_item_ids,
        );
        self.started_items += kernel.wave_size;
        Ok(wave)
    }

    /// Puts each work-item's id in v0 to v2 or, if `packed`, in three 10-bit fields of v0.
    fn number_items(&self, wave: &mut Wave, dimensions: usize, packed: bool) {
        let (first, [width, height, depth]) = (self.started_items, self.size);
        let rows = wave.rows.range::<3>(0);
        if height == 1 && depth == 1 {
            rows[0] = Row::from_fn(|lane| first + lane as u32);
            if !packed {
                rows[1..dimensions].fill(Row::ZERO);
            }
            return;
        }
        let [mut x, mut y, mut z] = [first % width, first / width % height, first / width / height];
        let wanted = u32::MAX >> (32 - 10 * dimensions);
        let [first_ids, second_ids, third_ids] = rows;
        for lane in 0..64 {
            first_ids[lane] = if packed { (x | y << 10 | z << 20) & wanted } else { x };
            (second_ids[lane], third_ids[lane]) = (y, z);
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
            }
            if y == height {
                (y, z) = (0, z + 1);
            }
        }
    }
}
