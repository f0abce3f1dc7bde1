//! Runs one wave on decoded code.
//!
//! Every instruction completes before the next begins, so wait counts and hazards have no effect.

mod bus;
mod cross_lane;
mod memory;
mod modifiers;
mod observer;
mod program;
mod scalar;
mod special;
mod transfer;
mod transpose;
mod vector;
mod wave;

use std::sync::atomic::{Ordering, fence};

pub(crate) use bus::Bus;
pub(crate) use observer::Observer;
pub(crate) use program::Program;
use program::{Op, Step};
pub(crate) use wave::{Mode, Wave};

use crate::semantics::Results;
use crate::{Dispatch, FaultKind, Target};

/// Boxed, so that the usual result is one register.
pub(crate) type Fallible<T> = Result<T, Box<FaultKind>>;

/// Everything that a wave reaches beyond its own registers.
pub(crate) struct Context<'a, 'device> {
    pub(crate) target: Target,
    pub(crate) dispatch: &'a Dispatch,
    /// The workgroup's number and its id.
    pub(crate) workgroup: (u64, [u32; 3]),
    pub(crate) bus: &'a mut Bus<'device>,
    /// What hardware allocates: [`lds_words`].
    pub(crate) lds: &'a mut [u64],
    pub(crate) results: &'a mut [Results; 2],
    pub(crate) wave_size: u32,
    /// Instructions left in this time slice. It is checked at jumps only.
    pub(crate) fuel: i64,
    /// Whether [`crate::rows::has_simd`] holds and may be used.
    pub(crate) simd: Simd,
}

pub(crate) use memory::{lds_words, scratch_words};

/// Whether to use the vectorised code. It can be on only if the processor has the features.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Simd(bool);

impl Simd {
    pub(crate) const OFF: Self = Self(false);

    pub(crate) fn detect() -> Self {
        Self(crate::rows::has_simd())
    }
}

/// Why a wave stopped running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Ended,
    /// It signals, and waits for the others.
    Barrier,
    /// It signals and goes on, perhaps with SCC telling whether it was the first.
    Signal {
        tells_first: bool,
    },
    AwaitSignals,
    Sleep,
    OutOfFuel,
}

/// Why the inner loop stopped. It leaves the wave's `pc` at what comes next, or at the fault.
enum Exit {
    Stop(Stop),
    /// A jump to a computed address, or to code that is not linked yet.
    Jump,
    Fault(Box<FaultKind>),
}

/// Runs `wave` until it stops. After a fault its `pc` is the instruction's.
pub(crate) fn run(program: &mut Program, wave: &mut Wave, context: &mut Context) -> Fallible<Stop> {
    let mut position = program.resume(wave.pc, wave.position, context.bus)?;
    loop {
        let steps = program.steps();
        let exit = match context.simd {
            // SAFETY: only `Simd::detect` turns it on.
            Simd(true) => unsafe { run_vectorised(steps, &mut position, wave, context) },
            // SAFETY: without `SIMD` there is no condition.
            Simd(false) => unsafe { run_steps::<false>(steps, &mut position, wave, context) },
        };
        match exit {
            Exit::Stop(stop) => return Ok(stop),
            Exit::Fault(fault) => return Err(fault),
            Exit::Jump if context.fuel <= 0 => return Ok(Stop::OutOfFuel),
            Exit::Jump => position = program.follow(position, wave.pc, context.bus)?,
        }
    }
}

/// # Safety
///
/// [`crate::rows::has_simd`] holds.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt"))]
unsafe fn run_vectorised(
    steps: &[Step],
    position: &mut usize,
    wave: &mut Wave,
    context: &mut Context,
) -> Exit {
    // SAFETY: the caller's condition is the same.
    unsafe { run_steps::<true>(steps, position, wave, context) }
}

/// Runs from `position`, and leaves it at the last step executed.
///
/// # Safety
///
/// `SIMD` is set only if [`crate::rows::has_simd`].
#[inline(always)]
unsafe fn run_steps<const SIMD: bool>(
    steps: &[Step],
    position: &mut usize,
    wave: &mut Wave,
    context: &mut Context,
) -> Exit {
    let (mut at, mut fuel) = (*position, context.fuel);
    let (exit, pc) = loop {
        let step = &steps[at];
        fuel -= 1;
        let mut outcome = Ok(());
        match &step.op {
            Op::Nothing => {}
            // ORDERING: compilers order a wave's accesses with a wait. This pairs with the same
            // fence on the thread of another wave, or with the host's acquire or release.
            Op::Wait => fence(Ordering::AcqRel),
            Op::Scalar(compute) => compute.execute(&mut wave.scalars),
            // SAFETY: the caller's condition on `SIMD` is the same.
            Op::Vector(lanewise) => unsafe {
                let pending = lanewise.compute::<SIMD>(wave, &mut context.results[0]);
                lanewise.commit(wave, &context.results[0], pending);
            },
            // SAFETY: as above.
            Op::Packed(halves) => unsafe { vector::packed::<SIMD>(halves, wave, context.results) },
            Op::CrossLane(operation) => operation.execute(wave, context),
            Op::Special(special) => special.execute(wave, context),
            Op::Memory(access) => outcome = memory::execute(access, step.pc, wave, context),
            Op::System(system) => outcome = system.execute(wave, context),
            Op::Branch(branch) => {
                fuel += i64::from(branch.is_link);
                if (wave.scalars.read(branch.condition) != 0) == branch.if_set {
                    match branch.position {
                        Some(next) if fuel > 0 => at = next as usize,
                        _ => break (Exit::Jump, branch.target),
                    }
                    continue;
                }
            }
            Op::Jump { target, link } => {
                let target = wave.scalars.read(*target);
                wave.scalars.write(*link, step.pc.wrapping_add(step.size.into()));
                break (Exit::Jump, target);
            }
            Op::Stop(stop) => {
                wave.position = at + 1;
                break (Exit::Stop(*stop), step.pc.wrapping_add(step.size.into()));
            }
        }
        if let Err(fault) = outcome {
            break (Exit::Fault(fault), step.pc);
        }
        at += 1;
    };
    (*position, context.fuel, wave.pc) = (at, fuel, pc);
    exit
}
