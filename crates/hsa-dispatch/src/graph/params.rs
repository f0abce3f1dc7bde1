//! Where a graph uses each of its params.

use std::any::Any;
use std::fmt;

use bytemuck::Pod;

use super::body::Body;
use crate::error::{Error, Result, error};
use crate::launch::{Binding, Held, ParamValue, Value, Window};

#[derive(Default)]
pub(super) struct Params {
    entries: Vec<Entry>,
    /// The last value of each, to go back to if the next is refused. One that is mapped has none.
    values: Vec<Option<Box<dyn Any + Send + Sync>>>,
}

#[derive(Default)]
struct Entry {
    /// The offsets in a frame at which its bytes stand. They are hot.
    copies: Vec<usize>,
    /// The uses that can refuse a value.
    sites: Vec<Site>,
    /// It has no `sites` and is not mapped, so that setting it is only copying.
    is_plain: bool,
}

enum Site {
    /// The hot pointer at this offset in a frame is to a slice that starts at the param.
    Start(usize, Window),
    Local {
        node: usize,
        index: usize,
    },
    Grid {
        node: usize,
    },
    /// Computes another param from this one's bytes, and applies it.
    Map(Box<Mapping>),
}

type Mapping = dyn Fn(&[u8], &[Entry], &mut Body) -> Result<()> + Send + Sync;

impl Params {
    /// Returns its index.
    pub(super) fn add(&mut self, value: impl ParamValue) -> usize {
        self.entries.push(Entry { is_plain: true, ..Entry::default() });
        self.values.push(Some(Box::new(value)));
        self.entries.len() - 1
    }

    /// Adds one that is `map` of the one at `source`, and returns its index.
    pub(super) fn add_mapped<T: Pod, U: ParamValue>(
        &mut self,
        source: usize,
        map: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> usize {
        let index = self.entries.len();
        self.entries.push(Entry::default());
        self.values.push(None);
        let mapping = move |bytes: &[u8], entries: &[Entry], body: &mut Body| {
            apply(entries, index, map(bytemuck::pod_read_unaligned(bytes)).held(), body)
        };
        self.add_site(source, Site::Map(Box::new(mapping)));
        index
    }

    /// Notes that an argument, which has its value already, comes from a param.
    pub(super) fn bind_arg(
        &mut self,
        body: &mut Body,
        node: usize,
        index: usize,
        binding: &Binding,
    ) {
        let entry = &mut body.nodes.list[node];
        entry.bound.push(index);
        entry.quick.clear();
        let Some(offset) = entry.offsets[index].map(|offset| entry.offset() + offset) else {
            return self.add_site(binding.index, Site::Local { node, index });
        };
        body.nodes.frames.heat(offset..offset + entry.args.0[index].value().size());
        match binding.window {
            Some(window) => self.add_site(binding.index, Site::Start(offset, window)),
            None => self.entries[binding.index].copies.push(offset),
        }
    }

    pub(super) fn bind_grid(&mut self, body: &mut Body, node: usize, binding: &Binding) {
        body.nodes.list[node].is_grid_bound = true;
        self.add_site(binding.index, Site::Grid { node });
    }

    fn add_site(&mut self, index: usize, site: Site) {
        self.entries[index].sites.push(site);
        self.entries[index].is_plain = false;
    }

    /// The param at `index` was made with a `T`.
    #[inline(always)]
    pub(super) fn set<T: ParamValue>(
        &mut self,
        body: &mut Body,
        index: usize,
        value: T,
    ) -> Result<()> {
        let entry = &self.entries[index];
        if !entry.is_plain {
            return self.set_with_sites(body, index, value);
        }
        body.open()?;
        entry.copy(value.held(), body);
        body.nodes.frames.publish();
        Ok(())
    }

    #[inline(never)]
    fn set_with_sites<T: ParamValue>(
        &mut self,
        body: &mut Body,
        index: usize,
        value: T,
    ) -> Result<()> {
        let last = self.values[index].as_mut().and_then(|last| last.downcast_mut::<T>());
        let last = last.ok_or_else(|| {
            error!(InvalidInput, "the param is mapped from another").with_fix("set that one")
        })?;
        body.open()?;
        let result = apply(&self.entries, index, value.held(), body);
        match result {
            Ok(()) => *last = value,
            Err(_) => restore(&self.entries, index, last.held(), body),
        }
        body.nodes.frames.publish();
        result
    }
}

impl Entry {
    /// The frame is open, and `value` has the param's type.
    #[inline(always)]
    fn copy(&self, value: Held<'_>, body: &mut Body) {
        let Held::Bytes(bytes) = value else { return };
        // SAFETY: binding a value of this type has heated that many bytes, and the frame is open.
        let mut copy = |&offset: &usize| unsafe {
            body.nodes
                .frames
                .patch(offset, |to| to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()));
        };
        match &self.copies[..] {
            // The unrolled loop takes longer to set up than this.
            [only] => copy(only),
            all => all.iter().for_each(copy),
        }
    }
}

/// Gives `value` to each use of the param at `index`, up to the first that refuses it.
#[inline(always)]
fn apply(entries: &[Entry], index: usize, value: Held<'_>, body: &mut Body) -> Result<()> {
    entries[index].copy(value, body);
    for site in &entries[index].sites {
        match (site, value) {
            (Site::Map(mapping), Held::Bytes(bytes)) => mapping(bytes, entries, body)?,
            (&Site::Start(offset, window), Held::Bytes(bytes))
                if bytes.len() == size_of::<usize>() =>
            {
                let start: usize = bytemuck::pod_read_unaligned(bytes);
                if start > window.last_start {
                    return Err(beyond(start, window));
                }
                let address = window.base + start as u64 * window.step;
                // SAFETY: the pointer is hot, and the frame is open.
                unsafe {
                    body.nodes.frames.patch(offset, |to| to.cast::<u64>().write_unaligned(address))
                };
            }
            (&Site::Local { node, index }, Held::Local(bytes)) => {
                body.patch(node, |nodes| nodes.replace_arg(node, index, Value::Local(bytes)))?;
            }
            (&Site::Grid { node }, Held::Grid(grid)) => {
                body.patch(node, |nodes| nodes.set_grid(node, grid))?
            }
            // A param's type allows it no other use.
            _ => {}
        }
    }
    Ok(())
}

#[cold]
fn restore(entries: &[Entry], index: usize, value: Held<'_>, body: &mut Body) {
    let _each_took_it_before = apply(entries, index, value, body);
}

#[cold]
fn beyond(start: usize, window: Window) -> Error {
    error!(InvalidInput, "a slice that starts at {start} ends beyond its buffer")
        .with_fix(format_args!("start it at no more than {}", window.last_start))
}

impl fmt::Debug for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} params", self.entries.len())
    }
}
