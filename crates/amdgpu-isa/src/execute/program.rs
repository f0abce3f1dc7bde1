//! Decoded code: runs of instructions, each decoded when it is first reached, and linked by index.

use std::collections::HashMap;

use super::cross_lane::CrossLane;
use super::scalar::{self, Compute, System};
use super::special::Special;
use super::vector::{self, Lanewise};
use super::wave::{Input, Output};
use super::{Bus, Fallible, Stop};
use crate::decode::memory::Memory;
use crate::decode::{self, Body, DecodeError};
use crate::{AccessKind, FaultKind, Target};

/// Bounds the work spent on code that may never run.
const LONGEST_RUN: usize = 256;

pub(super) struct Step {
    pub(super) op: Op,
    pub(super) pc: u64,
    pub(super) size: u8,
}

/// An instruction in the form that is quickest to execute.
#[repr(u8)]
pub(super) enum Op {
    Nothing,
    Wait,
    Scalar(Compute),
    Vector(Lanewise),
    /// The halves of a packed instruction, or the operations of a dual one.
    Packed(Box<[Lanewise; 2]>),
    CrossLane(CrossLane),
    Special(Special),
    Memory(Memory),
    System(System),
    Branch(Branch),
    Jump {
        target: Input,
        link: Output,
    },
    Stop(Stop),
}

pub(super) struct Branch {
    pub(super) condition: Input,
    /// Taken if the condition has a bit set, or else if it has none.
    pub(super) if_set: bool,
    pub(super) target: u64,
    /// The target's step, once the branch has been taken.
    pub(super) position: Option<u32>,
    /// Not an instruction: it joins one run to the next.
    pub(super) is_link: bool,
}

impl Branch {
    pub(super) fn always(target: u64) -> Self {
        Self { condition: Input::ZERO, if_set: false, target, position: None, is_link: false }
    }
}

/// All code decoded for one wave size.
pub(crate) struct Program {
    target: Target,
    wave32: bool,
    /// Every run ends in a link, so execution cannot fall off the end.
    steps: Vec<Step>,
    positions: HashMap<u64, u32>,
}

impl Program {
    pub(crate) fn new(target: Target, wave32: bool) -> Self {
        Self { target, wave32, steps: Vec::new(), positions: HashMap::new() }
    }

    pub(crate) fn clear(&mut self) {
        self.steps.clear();
        self.positions.clear();
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The position of `pc`, which is `guess` unless the wave comes from another program.
    #[inline]
    pub(crate) fn resume(&mut self, pc: u64, guess: usize, bus: &mut Bus) -> Fallible<usize> {
        match self.steps.get(guess) {
            Some(step) if step.pc == pc => Ok(guess),
            _ => self.locate(pc, bus),
        }
    }

    /// The position of `pc`, to which the step at `from` jumps. A branch remembers it.
    pub(super) fn follow(&mut self, from: usize, pc: u64, bus: &mut Bus) -> Fallible<usize> {
        let position = self.locate(pc, bus)?;
        if let Op::Branch(branch) = &mut self.steps[from].op {
            branch.position = Some(position as u32);
        }
        Ok(position)
    }

    fn locate(&mut self, start: u64, bus: &mut Bus) -> Fallible<usize> {
        if let Some(&position) = self.positions.get(&start) {
            return Ok(position as usize);
        }
        let (position, mut pc) = (self.steps.len(), start);
        let mut step = self.decode(pc, bus)?;
        loop {
            let ends_run = matches!(step.op, Op::Jump { .. } | Op::Stop(Stop::Ended));
            self.positions.insert(pc, self.steps.len() as u32);
            pc = pc.wrapping_add(step.size.into());
            self.steps.push(step);
            if ends_run
                || self.steps.len() - position == LONGEST_RUN
                || self.positions.contains_key(&pc)
            {
                break;
            }
            // What cannot be decoded is a fault only if it is reached, through the link.
            let Ok(next) = self.decode(pc, bus) else { break };
            step = next;
        }
        let link = Branch { is_link: true, ..Branch::always(pc) };
        self.steps.push(Step { op: Op::Branch(link), pc, size: 0 });
        Ok(position)
    }

    fn decode(&self, pc: u64, bus: &mut Bus) -> Fallible<Step> {
        let illegal = |description| Box::new(FaultKind::IllegalInstruction { description });
        if !pc.is_multiple_of(4) {
            return Err(illegal("the pc is not a multiple of 4".into()));
        }
        // Fetch no further than the instruction goes: the next page may not be mapped.
        let (mut code, mut length) = ([0; 16], 0);
        let instruction = loop {
            let word = &mut code[length..length + 4];
            bus.read(pc.wrapping_add(length as u64), word, AccessKind::Execute)?;
            length += 4;
            match decode::decode(self.target, self.wave32, &code[..length]) {
                Err(DecodeError::Truncated) if length < code.len() => {}
                decoded => break decoded.map_err(|error| illegal(error.to_string()))?,
            }
        };
        let (mnemonic, next) = (instruction.mnemonic, pc.wrapping_add(instruction.size as u64));
        let traits = self.target.traits();
        let op = match instruction.body {
            Body::Scalar(scalar) => scalar::lower(scalar, mnemonic, next, self.wave32),
            Body::Vector(vector) => vector::lower(vector, mnemonic, self.wave32, traits),
            Body::Dual(both, second) => vector::lower_dual(*both, [mnemonic, second], traits),
            Body::Matrix(matrix) => Op::Special(Special::Matrix(matrix)),
            Body::Memory(Memory::Prefetch(_)) => Op::Nothing,
            Body::Memory(Memory::Shuffle(shuffle)) => Op::CrossLane(CrossLane::Shuffle(shuffle)),
            Body::Memory(memory) => Op::Memory(memory),
        };
        Ok(Step { op, pc, size: instruction.size as u8 })
    }
}
