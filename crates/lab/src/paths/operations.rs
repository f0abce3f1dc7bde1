//! Our side of the scenarios `operations` and `step`.

use std::hint::black_box;

use anyhow::Result;
use hsa_dispatch::{Arg, Buffer, BufferPool, Gpu, Graph, Grid, Kernel, Param, Prepared, Stream};

use super::library::{build, load, repeat, stream_options, wait_until_read};
use super::step::{self, BLOCK_BYTES, MARK, Operation, Piece, TOKEN_BYTES, Transfer, Value};
use super::{Config, Launcher, Pattern, Workload};
use crate::Path;

/// A stream and the case's kernel.
struct Rig {
    stream: Stream,
    kernel: Kernel,
    grid: Grid,
}

pub(super) fn launcher(
    gpu: Gpu,
    path: Path,
    config: &Config,
    workload: &Workload,
) -> Result<Box<dyn Launcher>> {
    let stream = stream_options(config).create(gpu)?;
    let rig = Rig { stream, kernel: load(gpu, workload)?, grid: workload.grid };
    Ok(match config.pattern {
        Pattern::Operation(Operation::Transfer(transfer)) => {
            Box::new(Transfers::new(rig, transfer, config.nodes)?)
        }
        Pattern::Operation(operation) => Box::new(Launches::new(rig, operation)?),
        _ => Box::new(Steps::new(rig, config.launches(), path)?),
    })
}

struct Transfers {
    rig: Rig,
    transfer: Transfer,
    total: Buffer<u64>,
    slots: Buffer<u32>,
    source: Buffer<u32>,
    /// The slots that have been written since the last sweep.
    used: usize,
}

impl Transfers {
    fn new(rig: Rig, transfer: Transfer, batch: u32) -> Result<Self> {
        let (gpu, words) = (rig.stream.gpu(), transfer.words());
        let slots = match transfer {
            Transfer::ToHost => gpu.alloc_host(batch as usize * words)?,
            _ => gpu.alloc(batch as usize * words)?,
        };
        let source = gpu.upload(&vec![MARK; words.min(BLOCK_BYTES / 4)])?;
        let total = gpu.alloc(1)?;
        let mut this = Self { rig, transfer, total, slots, source, used: batch as usize };
        // Fresh memory may hold the marks of an earlier case.
        this.sweep()?;
        this.total.write(&[0])?;
        Ok(this)
    }

    fn sweep(&mut self) -> Result<()> {
        let Rig { stream, kernel, grid } = &mut self.rig;
        let (count, words) = (std::mem::take(&mut self.used) as u32, self.transfer.words() as u32);
        let args = (&mut self.total, &mut self.slots, count, words, MARK);
        // SAFETY: `sweep` stays within that many slots of that many words.
        Ok(unsafe { stream.launch(kernel, *grid, args) }?)
    }
}

impl Launcher for Transfers {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let Self { rig: Rig { stream, .. }, transfer, slots, source, used, .. } = self;
        let (words, mut start) = (transfer.words(), *used * transfer.words());
        *used += count as usize;
        let mut next = move || {
            start += words;
            start - words..start
        };
        match transfer {
            Transfer::Upload => {
                let values = black_box([MARK; TOKEN_BYTES / 4]);
                repeat(count, move || stream.upload(slots.slice_mut(next())?, &values))
            }
            Transfer::ToHost | Transfer::Copy => {
                repeat(count, move || stream.copy(slots.slice_mut(next())?, &*source))
            }
            Transfer::Fill => repeat(count, move || stream.fill(slots.slice_mut(next())?, MARK)),
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.sweep()?;
        Ok(self.rig.stream.synchronize()?)
    }

    fn settle(&mut self) -> Result<()> {
        self.sweep()?;
        wait_until_read(self.rig.stream.queue())
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(vec![self.total.to_vec()?[0].to_le_bytes().into()])
    }
}

struct Launches {
    rig: Rig,
    operation: Operation,
    total: Buffer<u64>,
    input: Buffer<u32>,
    prepared: Prepared,
    pool: BufferPool,
}

impl Launches {
    fn new(rig: Rig, operation: Operation) -> Result<Self> {
        let gpu = rig.stream.gpu();
        let (mut total, input) = (gpu.upload(&[0])?, gpu.upload(&[0])?);
        // No patch sets this number, so a count shows if it stays.
        let prepared = rig.stream.prepare(&rig.kernel, rig.grid, (&mut total, &input, 9u32))?;
        Ok(Self { rig, operation, total, input, prepared, pool: gpu.buffer_pool()? })
    }
}

impl Launcher for Launches {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let Self { rig: Rig { stream, kernel, grid }, total, input, prepared, pool, .. } = self;
        let (kernel, grid, one, mut launch) = (&*kernel, &*grid, black_box(1u32), 0);
        // SAFETY: `tally` adds to the total, and reads at most one word of its input.
        unsafe {
            match self.operation {
                Operation::Temporary => repeat(count, move || {
                    let mut temporary = stream.alloc::<u32>(pool, BLOCK_BYTES / 4)?;
                    stream.launch(kernel, grid, (&mut *total, &mut temporary, one))
                }),
                Operation::Patch => repeat(count, move || {
                    launch += 1;
                    prepared.set_arg(2, step::patched(launch))?;
                    stream.submit(prepared)
                }),
                _ => {
                    // As HIP's array of pointers is, the list is built once.
                    let list = [Arg::from(total), Arg::from(&*input), Arg::new(&one)];
                    let list = black_box(&list[..]);
                    repeat(count, move || stream.launch(kernel, grid, list))
                }
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.rig.stream.synchronize()?)
    }

    fn settle(&mut self) -> Result<()> {
        wait_until_read(self.rig.stream.queue())
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(vec![self.total.to_vec()?[0].to_le_bytes().into()])
    }
}

/// What a step works on.
struct Tensors {
    pinned: Buffer<u64>,
    token: Buffer<u64>,
    block: Buffer<u64>,
    copy: Buffer<u64>,
}

impl Tensors {
    /// Gives one piece to a stream or to a graph in the making.
    #[inline(always)]
    fn issue<On: hsa_dispatch::Launcher>(
        &mut self,
        on: &mut On,
        (kernel, grid): (&Kernel, &Grid),
        piece: Piece,
        value: impl FnOnce(&mut On, Value) -> Param<u32>,
    ) -> hsa_dispatch::Result<()> {
        let Self { pinned, token, block, copy } = self;
        match piece {
            Piece::TokenIn => on.copy(token, &*pinned),
            Piece::Mix { reads_token, value: which } => {
                let (input, value) = (if reads_token { &*token } else { &*copy }, value(on, which));
                // SAFETY: `mix` uses the first word of each buffer.
                unsafe { on.launch(kernel, grid, (block, input, value)) }
            }
            Piece::Copy => on.copy(copy, &*block),
            Piece::TokenOut => on.copy(pinned, block.slice(..TOKEN_BYTES / 8)?),
        }
    }
}

struct Steps {
    rig: Rig,
    pieces: Vec<Piece>,
    tensors: Tensors,
    /// With a parameter for each changing value.
    graph: Option<(Graph, Vec<Param<u32>>)>,
    step: u32,
}

impl Steps {
    fn new(rig: Rig, launches: u32, path: Path) -> Result<Self> {
        let gpu = rig.stream.gpu();
        let tensors = Tensors {
            pinned: gpu.alloc_host(TOKEN_BYTES / 8)?,
            token: gpu.zeroed(TOKEN_BYTES / 8)?,
            block: gpu.zeroed(BLOCK_BYTES / 8)?,
            copy: gpu.zeroed(BLOCK_BYTES / 8)?,
        };
        let mut this = Self { rig, pieces: step::pieces(launches), tensors, graph: None, step: 0 };
        if matches!(path, Path::Graph | Path::Pm4) {
            this.graph = Some(this.record(path)?);
        }
        Ok(this)
    }

    fn record(&mut self, path: Path) -> Result<(Graph, Vec<Param<u32>>)> {
        let Rig { stream, kernel, grid } = &self.rig;
        let (mut builder, mut parameters) = (stream.graph(), Vec::new());
        for &piece in &self.pieces {
            self.tensors.issue(
                &mut builder,
                (kernel, grid),
                piece,
                |builder, value| match value {
                    Value::Fixed(value) => value.into(),
                    Value::Changing(_) => {
                        parameters.push(builder.param(0));
                        parameters[parameters.len() - 1]
                    }
                },
            )?;
        }
        Ok((build(builder, path)?, parameters))
    }
}

impl Launcher for Steps {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let Self { rig: Rig { stream, kernel, grid }, pieces, tensors, graph, step } = self;
        let mut next = move || std::mem::replace(step, *step + 1);
        match graph {
            Some((graph, parameters)) => repeat(count, move || {
                let step = next();
                for (index, parameter) in (0..).zip(&*parameters) {
                    graph.set(*parameter, Value::Changing(index).in_step(step))?;
                }
                // SAFETY: `mix` uses the first word of each buffer.
                unsafe { stream.replay(graph) }
            }),
            None => repeat(count, move || {
                let step = next();
                pieces.iter().try_for_each(|&piece| {
                    tensors
                        .issue(stream, (kernel, grid), piece, |_, value| value.in_step(step).into())
                })
            }),
        }
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.rig.stream.synchronize()?)
    }

    fn settle(&mut self) -> Result<()> {
        wait_until_read(self.rig.stream.queue())
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(vec![self.tensors.pinned.to_vec()?[0].to_le_bytes().into()])
    }
}
