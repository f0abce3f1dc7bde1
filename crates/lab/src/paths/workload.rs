//! The kernel that a case launches, and the proof that it ran.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hsa_dispatch::code_object::{CodeObject, Container, TargetId};
use hsa_dispatch::{Gpu, Grid, bytemuck};
use parking_lot::Mutex;

use super::step;
use crate::KernelArgument::{self, Bytes, Input, Number, Output};
use crate::{KERNELS, Proof, Settings, UserKernel};

/// Work-items in the one group of a built-in kernel.
pub(super) const ITEMS: u32 = 64;

/// A kernel of `kernels/`, or the user's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Program {
    Tally,
    Link,
    Saxpy,
    /// The same source as code object version 4.
    OldSaxpy,
    /// With a segment of this many bytes.
    Padded(u32),
    /// It counts what a batch of copies or fills has written.
    Sweep,
    /// The kernel of a step with this many launches.
    Mix(u32),
    User,
}

#[derive(Debug, Clone)]
pub(crate) struct Workload {
    pub(super) program: Program,
    /// A bare code object for the GPU, so that every path loads the same bytes.
    pub(super) code: Arc<[u8]>,
    pub(super) name: String,
    pub(super) grid: Grid,
    pub(super) arguments: Vec<KernelArgument>,
}

impl Workload {
    pub(crate) fn new(gpu: Gpu, program: Program, settings: &Settings) -> Result<Self> {
        let number = |bytes: [u8; 4]| Number(bytes.into());
        let counting = || vec![Output(vec![0; 8]), Input(vec![0; 4]), number(1u32.to_le_bytes())];
        let floats = |value: f32| bytemuck::cast_slice(&[value; ITEMS as usize]).to_vec();
        let (name, arguments) = match program {
            Program::Tally => ("tally".into(), counting()),
            Program::Link => ("link".into(), counting()),
            Program::Saxpy | Program::OldSaxpy => {
                let (n, a) = (number(ITEMS.to_le_bytes()), number(1f32.to_le_bytes()));
                ("saxpy".into(), vec![n, a, Input(floats(1.0)), Output(floats(0.0))])
            }
            Program::Padded(bytes) => {
                let words = 1u32.to_le_bytes().repeat((bytes as usize - 8) / 4);
                (format!("padded_{bytes}"), vec![Output(vec![0; 8]), Bytes(words)])
            }
            // Their launchers have the buffers.
            Program::Sweep => ("sweep".into(), Vec::new()),
            Program::Mix(_) => ("mix".into(), Vec::new()),
            Program::User => {
                return Self::user(gpu, settings.kernel.as_ref().context("no kernel")?);
            }
        };
        let grid = Grid::items(ITEMS).group_size(ITEMS);
        let code = match program {
            Program::Saxpy => code_with(gpu, include_bytes!("../../kernels/v5.hsaco"), &name)?,
            Program::Sweep | Program::Mix(_) => step_code(gpu)?,
            _ => built_in_code(gpu)?,
        };
        Ok(Self { program, code, name, grid, arguments })
    }

    fn user(gpu: Gpu, kernel: &UserKernel) -> Result<Self> {
        let UserKernel { file, name, grid, arguments } = kernel.clone();
        // SAFETY: the user asked for this file to be run.
        let name = unsafe { gpu.load(&file) }?.kernel(&name)?.name().to_owned();
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let code = code_with(gpu, &bytes, &name)?;
        Ok(Self { program: Program::User, code, name, grid, arguments })
    }

    /// Checks a launcher's `outputs` against the number of launches that it was asked for.
    pub(crate) fn prove(&self, outputs: &[Vec<u8>], launches: u64) -> Result<Proof> {
        let first = outputs.first().map_or(&[][..], Vec::as_slice);
        let counted = match self.program {
            Program::User => {
                let before = self.arguments.iter().filter_map(|argument| match argument {
                    Output(contents) => Some(contents),
                    _ => None,
                });
                return Ok(if before.eq(outputs) { Proof::Completion } else { Proof::Outputs });
            }
            Program::Mix(size) => {
                let expected = step::expected_token(size, launches.try_into()?);
                let is_right = first == expected.to_le_bytes();
                ensure!(is_right, "after {launches} steps the GPU's hash is not the host's");
                return Ok(Proof::Counter);
            }
            Program::Saxpy | Program::OldSaxpy => {
                f32::from_le_bytes(*first.last_chunk().context("no output")?) as u64
            }
            _ => u64::from_le_bytes(*first.first_chunk().context("no output")?),
        };
        ensure!(counted == launches, "the GPU counted {counted} of {launches} launches");
        Ok(Proof::Counter)
    }
}

type Unpacked = Mutex<Option<Arc<[u8]>>>;

fn built_in_code(gpu: Gpu) -> Result<Arc<[u8]>> {
    static CODE: Unpacked = Mutex::new(None);
    unpack_once(&CODE, gpu, KERNELS, "tally")
}

fn step_code(gpu: Gpu) -> Result<Arc<[u8]>> {
    static CODE: Unpacked = Mutex::new(None);
    unpack_once(&CODE, gpu, include_bytes!("../../kernels/step.hsaco"), "mix")
}

/// A process measures one GPU, so it unpacks each bundle once.
fn unpack_once(code: &Unpacked, gpu: Gpu, bundle: &[u8], name: &str) -> Result<Arc<[u8]>> {
    match &mut *code.lock() {
        Some(code) => Ok(Arc::clone(code)),
        empty => Ok(Arc::clone(empty.insert(code_with(gpu, bundle, name)?))),
    }
}

/// The code object in `file` that runs on `gpu` and has the kernel `name`.
fn code_with(gpu: Gpu, file: &[u8], name: &str) -> Result<Arc<[u8]>> {
    let targets: Vec<TargetId> =
        gpu.properties().isas.iter().filter_map(|isa| isa.parse().ok()).collect();
    for object in Container::parse(file)?.select(&targets) {
        let object = object?;
        if CodeObject::parse(object.bytes())?.kernels.iter().any(|kernel| kernel.name == name) {
            return Ok(object.bytes().into());
        }
    }
    bail!("no code object for {gpu} has the kernel {name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(program: Program, arguments: Vec<KernelArgument>) -> Workload {
        let grid = Grid::items(1).group_size(1);
        Workload { program, code: Arc::new([]), name: String::new(), grid, arguments }
    }

    #[test]
    fn one_lost_launch_fails_the_proof() {
        let (tally, counter) = (workload(Program::Tally, vec![]), [511u64.to_le_bytes().to_vec()]);
        assert_eq!(tally.prove(&counter, 511).unwrap(), Proof::Counter);
        let refusal = tally.prove(&counter, 512).unwrap_err();
        assert_eq!(refusal.to_string(), "the GPU counted 511 of 512 launches");
    }

    #[test]
    fn a_users_kernel_is_proved_by_what_it_changed() {
        let user = workload(Program::User, vec![Input(vec![7]), Output(vec![0, 0])]);
        assert_eq!(user.prove(&[vec![0, 1]], 9).unwrap(), Proof::Outputs);
        assert_eq!(user.prove(&[vec![0, 0]], 9).unwrap(), Proof::Completion);
    }
}
