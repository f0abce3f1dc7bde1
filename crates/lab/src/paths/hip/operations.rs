//! HIP's side of the scenarios `operations` and `step`, at its best: pinned sources, the typed copy
//! calls, and a graph whose nodes are patched in place.
//!
//! A temporary costs HIP nothing here, as if a caching allocator were free. Its own pool waits for
//! the device when a block is used again, and that of HIP 5.2 can hang.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use anyhow::Result;

use super::api::{Handle, Hip, KernelNode, call};
use super::{DEVICE_TO_HOST, HOST_TO_DEVICE, Owned, create, download, load, new_stream, upload};
use crate::Path;
use crate::paths::step::{self, BLOCK_BYTES, MARK, Operation, Piece, TOKEN_BYTES, Transfer, Value};
use crate::paths::workload::ITEMS;
use crate::paths::{Config, Launcher, Pattern, Unavailable, Workload};

const DEVICE_TO_DEVICE: c_int = 3;

/// A stream and the case's kernel.
struct Rig {
    hip: &'static Hip,
    stream: Owned,
    /// The module does not own it, but it lives as long.
    function: Handle,
    _module: Owned,
}

// SAFETY: HIP's objects may be used from any thread.
unsafe impl Send for Rig {}

impl Rig {
    /// # Safety
    /// `parameters` point to the kernel's arguments.
    #[inline(always)]
    unsafe fn launch(&self, parameters: &mut [Handle]) -> Result<()> {
        let (stream, list) = (self.stream.0, parameters.as_mut_ptr());
        // SAFETY: the function and the stream are live, and the caller vouches for the arguments.
        unsafe {
            call!(
                self.hip,
                hipModuleLaunchKernel(
                    self.function,
                    1,
                    1,
                    1,
                    ITEMS,
                    1,
                    1,
                    0,
                    stream,
                    list,
                    null_mut()
                )
            )
        }
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.hip, hipStreamSynchronize(self.stream.0)) }
    }

    /// Pinned memory with `word` all through it.
    fn pinned(&self, words: usize, word: u32) -> Result<Owned> {
        // SAFETY: the allocation has that many words, and the host can write it.
        unsafe {
            let memory = create!(self.hip, hipHostMalloc(4 * words, 0), hipHostFree)?;
            std::slice::from_raw_parts_mut(memory.0.cast(), words).fill(word);
            Ok(memory)
        }
    }
}

/// The address of a kernel's argument, which HIP only reads.
fn argument<T>(value: &T) -> Handle {
    std::ptr::from_ref(value).cast_mut().cast()
}

pub(in crate::paths) fn launcher(
    hip: &'static Hip,
    path: Path,
    config: &Config,
    workload: &Workload,
) -> Result<Box<dyn Launcher>> {
    let (module, function) = load(hip, workload)?;
    let rig = Rig { hip, stream: new_stream(hip)?, function, _module: module };
    Ok(match config.pattern {
        Pattern::Operation(Operation::Transfer(transfer)) => {
            // One more for the operation that primes a batch.
            Box::new(Transfers::new(rig, transfer, config.nodes as usize + 1)?)
        }
        Pattern::Operation(operation) => Box::new(Launches::new(rig, operation)?),
        _ => Box::new(Steps::new(rig, config.launches(), path == Path::HipGraph)?),
    })
}

struct Transfers {
    rig: Rig,
    transfer: Transfer,
    total: Owned,
    slots: Owned,
    source: Owned,
    /// The slots that have been written since the last sweep.
    used: usize,
}

impl Transfers {
    fn new(rig: Rig, transfer: Transfer, count: usize) -> Result<Self> {
        let (hip, words) = (rig.hip, transfer.words());
        let slots = match transfer {
            Transfer::ToHost => rig.pinned(count * words, 0)?,
            // SAFETY: the call only takes a size.
            _ => unsafe { create!(hip, hipMalloc(count * words * 4), hipFree) }?,
        };
        let source = match transfer {
            Transfer::Upload => rig.pinned(words, MARK)?,
            _ => upload(hip, &MARK.to_le_bytes().repeat(BLOCK_BYTES / 4))?,
        };
        let total = upload(hip, &[0; 8])?;
        let mut this = Self { rig, transfer, total, slots, source, used: count };
        // Fresh memory may hold the marks of an earlier case.
        this.finish()?;
        this.total = upload(hip, &[0; 8])?;
        Ok(this)
    }
}

impl Launcher for Transfers {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let (hip, stream, source) = (self.rig.hip, self.rig.stream.0, self.source.0);
        let (words, bytes, first) = (self.transfer.words(), self.transfer.words() * 4, self.used);
        self.used += count as usize;
        let mut slots = (first..self.used).map(|slot| self.slots.0.wrapping_byte_add(slot * bytes));
        // SAFETY: a batch fits the slots, and the source has a slot's bytes.
        unsafe {
            match self.transfer {
                Transfer::Upload => slots
                    .try_for_each(|to| call!(hip, hipMemcpyHtoDAsync(to, source, bytes, stream))),
                Transfer::ToHost => slots
                    .try_for_each(|to| call!(hip, hipMemcpyDtoHAsync(to, source, bytes, stream))),
                Transfer::Copy => slots
                    .try_for_each(|to| call!(hip, hipMemcpyDtoDAsync(to, source, bytes, stream))),
                Transfer::Fill => {
                    slots.try_for_each(|to| call!(hip, hipMemsetD32Async(to, MARK, words, stream)))
                }
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        let (count, words) = (std::mem::take(&mut self.used) as u32, self.transfer.words() as u32);
        let (total, slots) = (argument(&self.total.0), argument(&self.slots.0));
        let mut parameters = [total, slots, argument(&count), argument(&words), argument(&MARK)];
        // SAFETY: these are the arguments of `sweep`.
        unsafe { self.rig.launch(&mut parameters) }?;
        self.rig.synchronize()
    }

    fn prime(&mut self) -> Result<()> {
        self.enqueue(1)
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(vec![download(self.rig.hip, &self.total, 8)?])
    }
}

struct Launches {
    rig: Rig,
    operation: Operation,
    total: Owned,
    input: Owned,
}

impl Launches {
    fn new(rig: Rig, operation: Operation) -> Result<Self> {
        let hip = rig.hip;
        Ok(Self { rig, operation, total: upload(hip, &[0; 8])?, input: upload(hip, &[0; 4])? })
    }
}

impl Launcher for Launches {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let (rig, mut value) = (&self.rig, 1u32);
        let value = &raw mut value;
        let mut parameters = [argument(&self.total.0), argument(&self.input.0), value.cast()];
        // SAFETY: these are the arguments of `tally`, and the pointer is to the local above.
        unsafe {
            match self.operation {
                Operation::Patch => (0..count).try_for_each(|launch| {
                    *value = step::patched(launch);
                    rig.launch(&mut parameters)
                }),
                _ => (0..count).try_for_each(|_| rig.launch(&mut parameters)),
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.rig.synchronize()
    }

    fn prime(&mut self) -> Result<()> {
        let mut parameters = [argument(&self.total.0), argument(&self.input.0), argument(&1u32)];
        // SAFETY: these are the arguments of `tally`.
        unsafe { self.rig.launch(&mut parameters) }
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(vec![download(self.rig.hip, &self.total, 8)?])
    }
}

/// A kernel node whose value changes with each step.
struct Patched {
    node: Handle,
    input: Handle,
    value: Value,
}

struct Steps {
    /// The executable graph, and the graph that it was made from.
    graph: Option<[Owned; 2]>,
    patched: Vec<Patched>,
    rig: Rig,
    pieces: Vec<Piece>,
    pinned: Owned,
    token: Owned,
    block: Owned,
    copy: Owned,
    step: u32,
}

// SAFETY: the pointers are to HIP's objects, which the launcher owns.
unsafe impl Send for Steps {}

impl Steps {
    fn new(rig: Rig, launches: u32, as_graph: bool) -> Result<Self> {
        let zeros = |bytes| upload(rig.hip, &vec![0; bytes]);
        let mut this = Self {
            graph: None,
            patched: Vec::new(),
            pieces: step::pieces(launches),
            pinned: rig.pinned(TOKEN_BYTES / 4, 0)?,
            token: zeros(TOKEN_BYTES)?,
            block: zeros(BLOCK_BYTES)?,
            copy: zeros(BLOCK_BYTES)?,
            rig,
            step: 0,
        };
        if as_graph {
            this.graph = Some(this.record()?);
            let cannot = |cause| Unavailable(format!("this HIP cannot patch the graph: {cause}"));
            this.patch(0).map_err(cannot)?;
        }
        Ok(this)
    }

    fn input(&self, reads_token: bool) -> Handle {
        if reads_token { self.token.0 } else { self.copy.0 }
    }

    fn node(&self, parameters: &mut [Handle; 3]) -> KernelNode {
        KernelNode {
            group: [ITEMS, 1, 1],
            extra: null_mut(),
            function: self.rig.function,
            groups: [1; 3],
            parameters: parameters.as_mut_ptr(),
            lds: 0,
        }
    }

    fn record(&mut self) -> Result<[Owned; 2]> {
        let (hip, mut last) = (self.rig.hip, null_mut());
        // SAFETY: each node names live memory of its size, or a value for each parameter of `mix`.
        unsafe {
            let graph = create!(hip, hipGraphCreate(0), hipGraphDestroy)?;
            for &piece in &self.pieces {
                let before: Handle = last;
                let (after, count) =
                    if before.is_null() { (null(), 0) } else { (&raw const before, 1) };
                let (to, from, bytes, kind) = match piece {
                    Piece::Mix { reads_token, value } => {
                        let (input, first) = (self.input(reads_token), value.in_step(0));
                        let mut list =
                            [argument(&self.block.0), argument(&input), argument(&first)];
                        let node = self.node(&mut list);
                        call!(hip, hipGraphAddKernelNode(&mut last, graph.0, after, count, &node))?;
                        if matches!(value, Value::Changing(_)) {
                            self.patched.push(Patched { node: last, input, value });
                        }
                        continue;
                    }
                    Piece::TokenIn => (self.token.0, self.pinned.0, TOKEN_BYTES, HOST_TO_DEVICE),
                    Piece::Copy => (self.copy.0, self.block.0, BLOCK_BYTES, DEVICE_TO_DEVICE),
                    Piece::TokenOut => (self.pinned.0, self.block.0, TOKEN_BYTES, DEVICE_TO_HOST),
                };
                call!(
                    hip,
                    hipGraphAddMemcpyNode1D(
                        &mut last, graph.0, after, count, to, from, bytes, kind
                    )
                )?;
            }
            let executable = create!(
                hip,
                hipGraphInstantiate(graph.0, null_mut(), null_mut(), 0),
                hipGraphExecDestroy
            )?;
            Ok([executable, graph])
        }
    }

    fn patch(&self, step: u32) -> Result<()> {
        let Some([graph, _]) = &self.graph else { return Ok(()) };
        self.patched.iter().try_for_each(|Patched { node, input, value }| {
            let value = value.in_step(step);
            let mut list = [argument(&self.block.0), argument(input), argument(&value)];
            let new = self.node(&mut list);
            // SAFETY: the node is one of this graph's, and gets a value for each parameter.
            unsafe { call!(self.rig.hip, hipGraphExecKernelNodeSetParams(graph.0, *node, &new)) }
        })
    }

    fn issue(&self, piece: Piece, step: u32) -> Result<()> {
        let (hip, stream) = (self.rig.hip, self.rig.stream.0);
        let (pinned, block) = (self.pinned.0, self.block.0);
        // SAFETY: both sides of each copy have its bytes, and the arguments are those of `mix`.
        unsafe {
            match piece {
                Piece::Mix { reads_token, value } => {
                    let (input, value) = (self.input(reads_token), value.in_step(step));
                    self.rig.launch(&mut [argument(&block), argument(&input), argument(&value)])
                }
                Piece::TokenIn => {
                    call!(hip, hipMemcpyHtoDAsync(self.token.0, pinned, TOKEN_BYTES, stream))
                }
                Piece::Copy => {
                    call!(hip, hipMemcpyDtoDAsync(self.copy.0, block, BLOCK_BYTES, stream))
                }
                Piece::TokenOut => {
                    call!(hip, hipMemcpyDtoHAsync(pinned, block, TOKEN_BYTES, stream))
                }
            }
        }
    }
}

impl Launcher for Steps {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let first = self.step;
        self.step += count;
        (first..self.step).try_for_each(|step| match &self.graph {
            Some([graph, _]) => {
                self.patch(step)?;
                // SAFETY: the graph and the stream are live.
                unsafe { call!(self.rig.hip, hipGraphLaunch(graph.0, self.rig.stream.0)) }
            }
            None => self.pieces.iter().try_for_each(|&piece| self.issue(piece, step)),
        })
    }

    fn finish(&mut self) -> Result<()> {
        self.rig.synchronize()
    }

    fn prime(&mut self) -> Result<()> {
        self.enqueue(1)
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        // SAFETY: the token has these bytes, and all work on it has finished.
        Ok(vec![unsafe { self.pinned.0.cast::<[u8; 8]>().read() }.into()])
    }
}
