//! How many groups of a kernel a GPU holds at once.

use std::borrow::Borrow;

use super::grid::Grid;
use super::kernel::Kernel;
use crate::error::{Result, error};

/// How much of a GPU one kernel can keep busy, from [`Kernel::occupancy`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The groups that the whole GPU holds at once, if it has no other work and no CU mask.
    pub groups: u32,
    /// The waves on each SIMD, or on the fullest if they differ.
    ///
    /// The compiler reports this figure too, but does not round it down to whole groups.
    pub waves_per_simd: u32,
    /// The waves that a SIMD has slots for.
    pub max_waves_per_simd: u32,
    /// What there would have to be more of for another group to fit.
    pub limit: OccupancyLimit,
}

/// The resource that bounds an [`Occupancy`]. Of several, it is the first here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OccupancyLimit {
    /// The slots for waves, so the kernel's own needs cost nothing.
    Waves,
    /// Vector registers, with the accumulators.
    VectorRegisters,
    /// Scalar registers.
    ScalarRegisters,
    /// LDS, fixed and dynamic together.
    Lds,
    /// Barriers, of which each group of more than one wave takes one.
    Barriers,
}

impl Kernel {
    /// Its occupancy with the group size and the dynamic LDS of `grid`, whose extent does not count.
    /// Add the memory of OpenCL `local` pointers to that LDS.
    ///
    /// It fails for a group that a launch would refuse, and on a GPU whose sizes are not known here.
    #[doc(alias = "hipOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn occupancy(&self, grid: impl Borrow<Grid>) -> Result<Occupancy> {
        let (plan, grid, gpu) = (self.plan(), grid.borrow(), self.gpu());
        let one_group = grid.group.map_or(*grid, |size| Grid::groups(1).group_size(size));
        let (lds, _) = plan
            .segment_sizes(&one_group.lds(grid.lds_bytes), 0)
            .map_err(|cause| cause.during(format_args!("{} has no occupancy", self.name())))?;
        let ([rsrc1, _], lanes) = (plan.symbol.descriptor.resources, plan.metadata.wavefront_size);
        let (family, properties) = (gpu.family(), gpu.properties());
        let unit = family.group_home(rsrc1, lanes).ok_or_else(|| {
            error!(Unsupported, "this library does not know the registers of {gpu}")
        })?;

        let waves = one_group.shape.flat_group.div_ceil(lanes);
        let by_waves = |per_simd: u32| per_simd * unit.simds / waves;
        let scalars = family.waves_by_scalar_registers(rsrc1, plan.metadata.sgpr_count);
        let lds = lds.next_multiple_of(family.lds_granule());
        let bounds = [
            (OccupancyLimit::VectorRegisters, Some(by_waves(unit.waves_by_registers))),
            (OccupancyLimit::ScalarRegisters, scalars.map(by_waves)),
            (OccupancyLimit::Lds, (properties.lds_bytes * unit.compute_units).checked_div(lds)),
            (OccupancyLimit::Barriers, (waves > 1).then_some(16 * unit.compute_units)),
        ];
        let mut tightest = (OccupancyLimit::Waves, by_waves(unit.wave_slots));
        for (limit, groups) in bounds {
            tightest = groups.filter(|&it| it < tightest.1).map_or(tightest, |it| (limit, it));
        }
        let (limit, groups) = tightest;
        Ok(Occupancy {
            groups: groups * (properties.compute_units / unit.compute_units),
            waves_per_simd: (groups * waves).div_ceil(unit.simds),
            max_waves_per_simd: unit.wave_slots,
            limit,
        })
    }
}
