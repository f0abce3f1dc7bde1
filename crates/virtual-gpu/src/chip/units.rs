//! The compute units that a queue may use, and which of them a workgroup runs on.

use amdgpu_isa::Location;

/// Few, because the runtime's save areas, scratch and copy grids all grow with their number.
pub(crate) const FEWEST_UNITS: u32 = 8;
const FEWEST_PER_DIE: u32 = 4;

/// A set of a GPU's compute units. Bit `i` is unit `i / dies` of die `i % dies`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Units {
    pub(crate) mask: u32,
    dies: u32,
}

impl Units {
    pub(crate) fn all(dies: u32) -> Self {
        let count = FEWEST_UNITS.max(FEWEST_PER_DIE * dies);
        Self { mask: u32::MAX >> (32 - count), dies }
    }

    /// The units of the same GPU that `mask` names.
    pub(crate) fn with_mask(self, mask: u32) -> Self {
        Self { mask: mask & Self::all(self.dies).mask, ..self }
    }

    pub(crate) fn count(self) -> u32 {
        self.mask.count_ones()
    }

    fn on_die(self, die: u32) -> impl Iterator<Item = u32> + Clone {
        (0..32 / self.dies).filter(move |unit| self.mask >> (unit * self.dies + die) & 1 != 0)
    }

    /// Every die takes part in every dispatch, so one without a unit keeps it from running.
    pub(super) fn cover_every_die(self) -> bool {
        (0..self.dies).all(|die| self.on_die(die).next().is_some())
    }

    /// Workgroups go to the dies in turn, and each die's to its units in turn.
    pub(super) fn locate(self, workgroup: u64) -> Location {
        let (turn, die) = (workgroup / u64::from(self.dies), workgroup % u64::from(self.dies));
        let mut units = self.on_die(die as u32);
        let unit = units.nth((turn % units.clone().count().max(1) as u64) as usize);
        let mut location = Location::default();
        (location.die, location.compute_unit) = (die as u8, unit.unwrap_or(0) as u8);
        location
    }
}
