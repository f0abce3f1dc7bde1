//! Params, whose types C gives at run time.

use std::ffi::c_void;
use std::sync::Arc;

use hsa_dispatch::{Arg, Error, Graph, GraphBuilder, Grid, Local, Param, Result, bytemuck};
use parking_lot::Mutex;

use super::not_built;
use crate::boundary::{array, invalid, required};
use crate::handle::exclusive;
use crate::{guard, hsad_graph, hsad_grid, hsad_status, read_grid};

/// A kind of param: a number, vector or struct of 1, 2, 4, 8 or 16 bytes.
pub const HSAD_PARAM_VALUE: u32 = 0;
/// A kind of param: a hsad_grid, with its dynamic LDS. Its `bytes` are ignored.
pub const HSAD_PARAM_GRID: u32 = 1;
/// A kind of param: the size of an OpenCL local pointer, as a uint32_t.
pub const HSAD_PARAM_LOCAL: u32 = 2;

/// Computes a param from the `value` of another. Both have the alignment of a uint64_t. `result` is
/// zeroed, except that a grid has its struct_size. It must not call this library.
pub type hsad_param_map =
    Option<unsafe extern "C" fn(value: *const c_void, result: *mut c_void, user: *mut c_void)>;

/// Room for any value, aligned for C.
type Widest = [u64; 2];

#[derive(Debug, Clone, Copy)]
pub(super) enum AnyParam {
    Bytes1(Param<[u8; 1]>),
    Bytes2(Param<[u8; 2]>),
    Bytes4(Param<[u8; 4]>),
    Bytes8(Param<[u8; 8]>),
    Bytes16(Param<[u8; 16]>),
    Local(Param<Local>),
    Grid(Param<Grid>),
}

/// Evaluates `$body` with the typed param if `$any` is a value, and otherwise matches the arms.
macro_rules! with_value {
    ($any:expr, $param:ident => $body:expr, $($arms:tt)*) => {
        match $any {
            AnyParam::Bytes1($param) => $body,
            AnyParam::Bytes2($param) => $body,
            AnyParam::Bytes4($param) => $body,
            AnyParam::Bytes8($param) => $body,
            AnyParam::Bytes16($param) => $body,
            $($arms)*
        }
    };
}
pub(super) use with_value;

/// The param that `$make` gives for a value of `$bytes`.
macro_rules! of_size {
    ($bytes:expr, $make:expr) => {
        match $bytes {
            1 => AnyParam::Bytes1($make),
            2 => AnyParam::Bytes2($make),
            4 => AnyParam::Bytes4($make),
            8 => AnyParam::Bytes8($make),
            16 => AnyParam::Bytes16($make),
            size => {
                return Err(invalid(format_args!("a value has {size} bytes, not 1, 2, 4, 8 or 16")))
            }
        }
    };
}

#[derive(Debug, Default)]
pub(super) struct Params {
    list: Vec<AnyParam>,
    /// Why a map's grid could not be read. A map cannot fail, so it gives a grid that is refused.
    bad_grid: Arc<Mutex<Option<Error>>>,
}

impl Params {
    #[inline]
    pub(super) fn get(&self, param: usize) -> Result<&AnyParam> {
        self.list.get(param.wrapping_sub(1)).ok_or_else(|| {
            invalid(format_args!("there is no param {param} among 1 to {}", self.list.len()))
        })
    }

    fn add(&mut self, param: AnyParam) -> usize {
        self.list.push(param);
        self.list.len()
    }

    /// Gives the cause of a refusal, if that was a map's grid.
    #[cold]
    fn explain(&self, refusal: Error) -> Error {
        self.bad_grid.lock().take().unwrap_or(refusal)
    }
}

impl AnyParam {
    /// # Safety
    /// `value` is null, or has `bytes`, or for a grid the size that it states.
    pub(super) unsafe fn read(
        kind: u32,
        value: *const c_void,
        bytes: usize,
        mut on: Option<&mut GraphBuilder>,
    ) -> Result<Self> {
        fn param<T: hsa_dispatch::ParamValue>(
            on: &mut Option<&mut GraphBuilder>,
            value: T,
        ) -> Param<T> {
            on.as_mut().map_or(value.into(), |builder| builder.param(value))
        }
        // SAFETY: the caller vouches for the value.
        unsafe {
            Ok(match kind {
                HSAD_PARAM_VALUE => of_size!(bytes, param(&mut on, read_bytes(value, bytes)?)),
                HSAD_PARAM_GRID => Self::Grid(param(&mut on, read_grid(value.cast())?)),
                HSAD_PARAM_LOCAL => Self::Local(param(&mut on, read_local(value, bytes)?)),
                _ => return Err(unknown_kind(kind)),
            })
        }
    }

    /// # Safety
    /// As for [`AnyParam::read`].
    #[inline]
    unsafe fn set(&self, graph: &mut Graph, value: *const c_void, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the value.
        unsafe {
            with_value!(self, param => graph.set(*param, read_bytes(value, bytes)?),
                Self::Local(param) => graph.set(*param, read_local(value, bytes)?),
                Self::Grid(param) => graph.set(*param, read_grid(value.cast())?),
            )
        }
    }

    /// A param that is `start + value * step`, for an unsigned value. A sum that is too large saturates.
    pub(super) fn offset(
        &self,
        builder: &mut GraphBuilder,
        start: usize,
        step: usize,
    ) -> Result<Param<usize>> {
        let offset = move |bytes: &[u8]| match widen(bytes) {
            [value, 0] => (value as usize).saturating_mul(step).saturating_add(start),
            _ => usize::MAX,
        };
        with_value!(*self, param => Ok(builder.map(param, move |value| offset(&value))),
            _ => Err(not_a_value()),
        )
    }
}

#[inline(always)]
fn widen(bytes: &[u8]) -> Widest {
    let mut wide = Widest::default();
    bytemuck::bytes_of_mut(&mut wide)[..bytes.len()].copy_from_slice(bytes);
    wide
}

/// # Safety
/// `value` is null or has `bytes`.
#[inline(always)]
unsafe fn read_bytes<const N: usize>(value: *const c_void, bytes: usize) -> Result<[u8; N]> {
    // SAFETY: the caller vouches for it.
    let value = unsafe { array(value.cast::<u8>(), bytes, "value") }?;
    value.try_into().map_err(|_| wrong_size(bytes, N))
}

/// # Safety
/// As for [`read_bytes`].
unsafe fn read_local(value: *const c_void, bytes: usize) -> Result<Local> {
    // SAFETY: the caller vouches for it.
    unsafe { read_bytes(value, bytes) }.map(|size| Local(u32::from_ne_bytes(size)))
}

#[cold]
fn wrong_size(given: usize, wanted: usize) -> Error {
    invalid(format_args!("the value has {given} bytes, but the param has {wanted}"))
}

fn unknown_kind(kind: u32) -> Error {
    invalid(format_args!("{kind} is not a HSAD_PARAM_ value"))
}

pub(super) fn not_a_value() -> Error {
    invalid("the param is not of the kind HSAD_PARAM_VALUE")
}

/// Adds a param: a value that hsad_graph_set changes in all the nodes that use it. `kind` is one of
/// the `HSAD_PARAM_` values, and `value` its first value. Params count from 1.
///
/// One thread per graph, before it is built.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_param(
    graph: Option<&mut hsad_graph>,
    kind: u32,
    value: *const c_void,
    bytes: usize,
    param: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let (state, param) = (exclusive(graph)?, required(param, "param")?);
        // SAFETY: the caller has a value of that kind at `value`.
        let new = unsafe { AnyParam::read(kind, value, bytes, Some(state.builder()?)) }?;
        *param = state.params.add(new);
        Ok(())
    })
}

/// Adds a param of this `kind` and size that is always `map` of the value `source`, such as the grid
/// for a position. `map` runs now, and in each hsad_graph_set of the source, and gets `user`.
///
/// One thread per graph, before it is built. `user` may be NULL, and must last as long as the graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_map(
    graph: Option<&mut hsad_graph>,
    source: usize,
    kind: u32,
    bytes: usize,
    map: hsad_param_map,
    user: *mut c_void,
    param: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let (state, map, param) =
            (exclusive(graph)?, required(map, "map")?, required(param, "param")?);
        let (source, bad_grid) = (*state.params.get(source)?, Arc::clone(&state.params.bad_grid));
        let (builder, user) = (state.builder()?, user.expose_provenance());
        let source = with_value!(source, source => builder.map(source, |value| widen(&value)),
            _ => return Err(not_a_value()),
        );
        let call = move |value: Widest, result: *mut c_void| {
            let user = std::ptr::with_exposed_provenance_mut(user);
            // SAFETY: the caller's function takes these, and each result has room for its kind.
            unsafe { map(value.as_ptr().cast(), result, user) }
        };
        let to_value = move |value| {
            let mut result = Widest::default();
            call(value, result.as_mut_ptr().cast());
            result
        };
        let to_grid = move |value| {
            let mut grid = hsad_grid { struct_size: size_of::<hsad_grid>(), ..Default::default() };
            call(value, (&raw mut grid).cast());
            // A caller with a later header may have stated more than there is.
            grid.struct_size = size_of::<hsad_grid>();
            // SAFETY: it has the size that it states.
            let read = unsafe { read_grid(&grid) };
            read.unwrap_or_else(|cause| (*bad_grid.lock() = Some(cause), Grid::items(0)).1)
        };
        let new = match kind {
            HSAD_PARAM_VALUE => {
                of_size!(bytes, builder.map(source, move |value| narrow(to_value(value))))
            }
            HSAD_PARAM_GRID => AnyParam::Grid(builder.map(source, to_grid)),
            HSAD_PARAM_LOCAL => AnyParam::Local(
                builder
                    .map(source, move |value| Local(u32::from_ne_bytes(narrow(to_value(value))))),
            ),
            _ => return Err(unknown_kind(kind)),
        };
        state.params.bad_grid.lock().take().map_or(Ok(()), Err)?;
        *param = state.params.add(new);
        Ok(())
    })
}

fn narrow<const N: usize>(wide: Widest) -> [u8; N] {
    std::array::from_fn(|at| bytemuck::bytes_of(&wide)[at])
}

/// Has the argument at `index` of a recorded launch come from a param: a value of its size, or a
/// local pointer's size. For a pointer, see hsad_graph_bind_place.
///
/// One thread per graph, before it is built.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_graph_bind_arg(
    graph: Option<&mut hsad_graph>,
    node: usize,
    index: usize,
    param: usize,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        let (id, param) = (state.id(node)?, *state.params.get(param)?);
        let argument = with_value!(&param, param => Arg::new(param),
            AnyParam::Local(param) => Arg::new(param),
            AnyParam::Grid(_) => return Err(invalid("a grid is no argument").with_fix("use hsad_graph_bind_grid")),
        );
        state.builder()?.set_arg(id, index, argument)
    })
}

/// Has the grid of a recorded launch come from a param of the kind HSAD_PARAM_GRID.
///
/// One thread per graph, before it is built.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_graph_bind_grid(
    graph: Option<&mut hsad_graph>,
    node: usize,
    param: usize,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        let (id, &AnyParam::Grid(grid)) = (state.id(node)?, state.params.get(param)?) else {
            return Err(invalid("the param is not of the kind HSAD_PARAM_GRID"));
        };
        state.builder()?.set_grid(id, grid)
    })
}

/// Gives a param a new value in every node that uses it or a param mapped from it, from the next
/// replay on. If one refuses the value, nothing changes.
///
/// One thread per graph. Replays in flight keep the old value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_set(
    graph: Option<&mut hsad_graph>,
    param: usize,
    value: *const c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        let (param, graph) =
            (state.params.get(param)?, state.graph.as_mut().ok_or_else(not_built)?);
        // SAFETY: the caller has a value of the param's kind at `value`.
        unsafe { param.set(graph, value, bytes) }.map_err(|refusal| state.params.explain(refusal))
    })
}
