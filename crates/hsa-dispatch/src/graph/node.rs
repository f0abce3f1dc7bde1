//! One recorded launch, which owns its arguments so that it can be built again after a patch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::arena::{Block, RetiredBlocks};
use crate::launch::{Pack, Plan, Value};
use crate::lifetime::{Access, Resource, Use};
use crate::raw::Packet;
use crate::{Grid, Kernel, Result};

#[derive(Debug)]
pub(super) struct Node {
    pub(super) kernel: Kernel,
    pub(super) grid: Grid,
    pub(super) args: OwnedArgs,
    pub(super) packet: Packet,
    pub(super) is_opaque: bool,
    pub(super) block: Block,
    /// The recording's generation when the block was written.
    pub(super) generation: u64,
    pub(super) retired: RetiredBlocks,
}

/// A [`Value`] that borrows nothing.
#[derive(Debug)]
pub(super) enum OwnedValue {
    Bytes { bytes: SmallVec<[u8; 16]>, align: usize, is_number: bool },
    Untyped(SmallVec<[u8; 16]>),
    Pointer { address: u64, used: Option<(Arc<Resource>, Access)> },
    Local(u32),
}

impl OwnedValue {
    pub(super) fn new(value: Value<'_>) -> Self {
        match value {
            Value::Bytes { bytes, align, is_number } => {
                Self::Bytes { bytes: bytes.into(), align, is_number }
            }
            Value::Untyped(bytes) => Self::Untyped(bytes.into()),
            Value::Pointer { address, used } => Self::Pointer {
                address,
                used: used.map(|used| (Arc::clone(used.resource), used.access)),
            },
            Value::Local(bytes) => Self::Local(bytes),
        }
    }

    pub(super) fn value(&self) -> Value<'_> {
        match *self {
            Self::Bytes { ref bytes, align, is_number } => Value::Bytes { bytes, align, is_number },
            Self::Untyped(ref bytes) => Value::Untyped(bytes),
            Self::Pointer { address, ref used } => Value::Pointer {
                address,
                used: used.as_ref().map(|(resource, access)| Use { resource, access: *access }),
            },
            Self::Local(bytes) => Value::Local(bytes),
        }
    }
}

#[derive(Debug)]
pub(super) struct OwnedArgs(pub(super) Vec<OwnedValue>);

impl OwnedArgs {
    pub(super) fn new(plan: &Plan, args: &dyn Pack) -> Result<Self> {
        let mut values = Vec::new();
        args.visit(plan, &mut |value| {
            values.push(OwnedValue::new(value));
            Ok(())
        })?;
        Ok(Self(values))
    }
}

impl Pack for OwnedArgs {
    fn visit(&self, _: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|value| each(value.value()))
    }
}
