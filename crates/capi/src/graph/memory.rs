//! What a graph knows of memory: its copies and fills, pointers that move, and declared access.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_void;
use std::sync::Arc;

use hsa_dispatch::{Arg, Buffer, GraphBuilder, NodeId, Param, Result, Rows};

use super::params::{AnyParam, not_a_value, with_value};
use super::{GraphState, already_built};
use crate::boundary::{Versioned, array, invalid};
use crate::handle::exclusive;
use crate::memory::{Block, check_on_host, strided};
use crate::{guard, hsad_graph, hsad_status};

/// An address in a graph, which may move with a param: `pointer` plus the param times `step`. What a
/// node uses there has to stay within the allocation of `pointer`.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_place {
    /// The struct's sizeof.
    pub struct_size: usize,
    /// A place in an allocation.
    pub pointer: *const c_void,
    /// A param that holds an unsigned integer, or 0 if the place stays where it is.
    pub param: usize,
    /// The bytes that it moves for each unit of the param.
    pub step: usize,
}

// SAFETY: it begins with its size, and holds only integers and a pointer, with no gaps.
unsafe impl Versioned for hsad_place {
    const FIRST_SIZE: usize = 32;
}

/// One buffer for each allocation that the graph knows, by address, so that edges can be derived.
#[derive(Debug, Default)]
pub(super) struct Known(BTreeMap<u64, (Buffer<u8>, Arc<Block>)>);

impl Known {
    /// Returns the allocation's key.
    fn add(&mut self, pointer: *const c_void, name: &str) -> Result<u64> {
        let block = Block::of(pointer, name)?;
        let key = block.buffer().address();
        if let Entry::Vacant(entry) = self.0.entry(key) {
            // SAFETY: a caller in C orders the uses of its memory.
            entry.insert((unsafe { block.buffer().alias(..) }?, block));
        }
        Ok(key)
    }

    fn buffer(&mut self, key: u64) -> &mut Buffer<u8> {
        &mut self.0.get_mut(&key).expect("`add` gave the key").0
    }
}

/// A [`hsad_place`] as an offset in a known allocation.
#[derive(Clone, Copy)]
struct Place {
    key: u64,
    start: Param<usize>,
    /// Its address, unless it moves.
    fixed: Option<usize>,
}

impl GraphState {
    /// # Safety
    /// `place` is null or has the size that it states.
    unsafe fn place(&mut self, place: *const hsad_place, name: &str) -> Result<Place> {
        // SAFETY: the caller vouches for it.
        let hsad_place { pointer, param, step, .. } = unsafe { Versioned::read(place, name) }?;
        let builder = self.builder.as_mut().ok_or_else(already_built)?;
        let key = self.known.add(pointer, name)?;
        let start = pointer.addr() - key as usize;
        Ok(match param {
            0 => Place { key, start: start.into(), fixed: Some(pointer.addr()) },
            _ => Place {
                key,
                start: self.params.get(param)?.offset(builder, start, step)?,
                fixed: None,
            },
        })
    }

    /// Adds a copy or a fill to the allocation of `to`. It uses nothing but what it is given.
    fn add_blit(
        &mut self,
        to: Place,
        node: Option<&mut usize>,
        add: impl FnOnce(&mut GraphBuilder, &mut Buffer<u8>) -> Result<NodeId>,
    ) -> Result<NodeId> {
        let builder = self.builder.as_mut().ok_or_else(already_built)?;
        let id = add(builder, self.known.buffer(to.key))?;
        self.nodes.push((id, None));
        node.into_iter().for_each(|node| *node = id.index());
        builder.declare(id, &[]).map(|()| id)
    }

    fn add_copy(
        &mut self,
        [to, from]: [Place; 2],
        (rows, [to_bytes, from_bytes]): (Rows, [usize; 2]),
        node: Option<&mut usize>,
    ) -> Result<()> {
        // The target may be the same buffer. The node's read is then declared on the one that is known.
        // SAFETY: a caller in C keeps the two places apart, and orders the uses of its memory.
        let source = unsafe { self.known.buffer(from.key).alias(..) }?;
        let id = self.add_blit(to, node, |builder, target| {
            builder.copy_2d(
                target.slice_mut_at(to.start, to_bytes)?,
                source.slice_at(from.start, from_bytes)?,
                rows,
            )
        })?;
        self.declare(id, from.key, false)
    }

    fn add_fill(
        &mut self,
        to: Place,
        count: usize,
        value: AnyParam,
        node: Option<&mut usize>,
    ) -> Result<()> {
        fn fill<const N: usize>(
            builder: &mut GraphBuilder,
            (target, start, count): (&mut Buffer<u8>, Param<usize>, usize),
            value: Param<[u8; N]>,
        ) -> Result<NodeId> {
            builder.fill(
                target.slice_mut_at(start, count.saturating_mul(N))?.cast::<[u8; N]>()?,
                value,
            )
        }
        self.add_blit(to, node, |builder, target| {
            with_value!(value, value => fill(builder, (target, to.start, count), value),
                _ => Err(not_a_value()),
            )
        })
        .map(drop)
    }

    fn declare(&mut self, node: NodeId, key: u64, writes: bool) -> Result<()> {
        let (builder, buffer) =
            (self.builder.as_mut().ok_or_else(already_built)?, self.known.buffer(key));
        builder.declare(node, &[if writes { Arg::from(buffer) } else { Arg::from(&*buffer) }])
    }
}

/// Records a copy between places that do not overlap, as one packet at any size. It runs after all
/// nodes so far, unless edges are derived. `node` gets its number, and may be NULL.
///
/// One thread per graph. The graph keeps both allocations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add_copy(
    graph: Option<&mut hsad_graph>,
    to: *const hsad_place,
    from: *const hsad_place,
    bytes: usize,
    node: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller passes structs of the sizes that they state.
        let (to, from) = unsafe { (state.place(to, "to")?, state.place(from, "from")?) };
        if to.fixed.zip(from.fixed).is_some_and(|(to, from)| to.abs_diff(from) < bytes)
            && to.key == from.key
        {
            return Err(invalid("`to` and `from` overlap"));
        }
        state.add_copy([to, from], (Rows::new(1, bytes), [bytes; 2]), node)
    })
}

/// Like hsad_graph_add_copy, with the rows of hsad_copy_2d. One thread per graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add_copy_2d(
    graph: Option<&mut hsad_graph>,
    to: *const hsad_place,
    to_pitch: usize,
    from: *const hsad_place,
    from_pitch: usize,
    width: usize,
    rows: usize,
    node: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller passes structs of the sizes that they state.
        let places = unsafe { [state.place(to, "to")?, state.place(from, "from")?] };
        state.add_copy(places, strided([to_pitch, from_pitch], width, rows), node)
    })
}

/// Like hsad_graph_add_copy, from any host memory. It takes the bytes now, and writes them at every
/// replay. For values that change, fill with a param or copy from pinned memory. One thread per graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add_upload(
    graph: Option<&mut hsad_graph>,
    to: *const hsad_place,
    from: *const c_void,
    bytes: usize,
    node: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller has `bytes` at `from`, and passes a struct of the size that it states.
        let (from, to) =
            unsafe { (array(from.cast::<u8>(), bytes, "from")?, state.place(to, "to")?) };
        check_on_host(from, "from")?;
        let upload = |builder: &mut GraphBuilder, target: &mut Buffer<u8>| {
            builder.upload(target.slice_mut_at(to.start, bytes)?, from)
        };
        state.add_blit(to, node, upload).map(drop)
    })
}

/// Records a fill as hsad_fill queues one, placed as by hsad_graph_add_copy. One thread per graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add_fill(
    graph: Option<&mut hsad_graph>,
    to: *const hsad_place,
    count: usize,
    value: *const c_void,
    value_bytes: usize,
    node: Option<&mut usize>,
) -> hsad_status {
    // SAFETY: the caller has `value_bytes` at `value`, and passes a struct of the size that it states.
    guard(|| unsafe {
        let state = exclusive(graph)?;
        let (value, to) = (array(value.cast(), value_bytes, "value")?, state.place(to, "to")?);
        let fill = |builder: &mut GraphBuilder, target: &mut Buffer<u8>| {
            builder.fill_bytes(
                target.slice_mut_at(to.start, count.saturating_mul(value_bytes))?,
                value,
            )
        };
        state.add_blit(to, node, fill).map(drop)
    })
}

/// Like hsad_graph_add_fill, with the value of a param. One thread per graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add_fill_param(
    graph: Option<&mut hsad_graph>,
    to: *const hsad_place,
    count: usize,
    param: usize,
    node: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller passes a struct of the size that it states.
        let to = unsafe { state.place(to, "to") }?;
        state.add_fill(to, count, *state.params.get(param)?, node)
    })
}

/// Has the pointer at `index` of a recorded launch be `place`. A value of its param is refused unless
/// `bytes` from there lie within the allocation.
///
/// One thread per graph, before it is built. The graph keeps the allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_bind_place(
    graph: Option<&mut hsad_graph>,
    node: usize,
    index: usize,
    place: *const hsad_place,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller passes a struct of the size that it states.
        let (place, id) = (unsafe { state.place(place, "place") }?, state.id(node)?);
        let builder = state.builder.as_mut().ok_or_else(already_built)?;
        builder.set_arg(id, index, state.known.buffer(place.key).slice_at(place.start, bytes)?)
    })
}

/// Has each node wait only for the earlier ones that write an allocation that it uses, or read one
/// that it writes, and for those that it names. That holds for all nodes, also those recorded so far.
///
/// A launch that may use memory comes after all earlier nodes and before all later ones, unless it has
/// had hsad_graph_declare. One thread per graph, before it is built.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_graph_derive_edges(graph: Option<&mut hsad_graph>) -> hsad_status {
    guard(|| exclusive(graph)?.builder().map(|builder| _ = builder.derive_edges()))
}

/// States all that a launch reads and writes, by a pointer into each allocation. An update with atomics
/// is a write. It adds to any earlier declaration, and must also cover what later patches point to.
///
/// One thread per graph, before it is built. The graph keeps the allocations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_declare(
    graph: Option<&mut hsad_graph>,
    node: usize,
    reads: *const *const c_void,
    read_count: usize,
    writes: *const *const c_void,
    write_count: usize,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller has that many pointers in each.
        let (reads, writes) =
            unsafe { (array(reads, read_count, "reads")?, array(writes, write_count, "writes")?) };
        let (id, _) = (state.id(node)?, state.builder()?);
        // All are looked up first, as half a declaration would let the node race.
        let mut uses = Vec::new();
        for (pointers, name, is_write) in [(reads, "reads", false), (writes, "writes", true)] {
            for (at, &pointer) in pointers.iter().enumerate() {
                uses.push((state.known.add(pointer, &format!("{name}[{at}]"))?, is_write));
            }
        }
        state.builder()?.declare(id, &[])?;
        uses.into_iter().try_for_each(|(key, writes)| state.declare(id, key, writes))
    })
}
