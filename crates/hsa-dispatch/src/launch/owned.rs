//! Arguments that borrow nothing.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Pack, Plan, Value};
use crate::error::Result;
use crate::lifetime::{Access, Resource, Use};

/// A [`Value`] that borrows nothing.
#[derive(Debug, Clone)]
pub(crate) enum OwnedValue {
    Bytes { bytes: SmallVec<[u8; 16]>, align: usize, is_number: bool },
    Untyped(SmallVec<[u8; 16]>),
    Pointer { address: u64, used: Option<(Arc<Resource>, Access)> },
    Local(u32),
}

impl OwnedValue {
    #[inline]
    pub(crate) fn new(value: Value<'_>) -> Self {
        match value {
            Value::Bytes { bytes, align, is_number } => {
                Self::Bytes { bytes: SmallVec::from_slice(bytes), align, is_number }
            }
            Value::Untyped(bytes) => Self::Untyped(SmallVec::from_slice(bytes)),
            Value::Pointer { address, used } => Self::Pointer {
                address,
                used: used.map(|used| (Arc::clone(used.resource), used.access)),
            },
            Value::Local(bytes) => Self::Local(bytes),
        }
    }

    #[inline(always)]
    pub(crate) fn value(&self) -> Value<'_> {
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

#[derive(Debug, Clone, Default)]
pub(crate) struct OwnedArgs(pub(crate) Vec<OwnedValue>);

impl OwnedArgs {
    pub(crate) fn new(plan: &Plan, args: &dyn Pack) -> Result<Self> {
        let mut values = Vec::new();
        args.visit(plan, &mut |value| {
            values.push(OwnedValue::new(value));
            Ok(())
        })?;
        Ok(Self(values))
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = Use<'_>> {
        self.0.iter().filter_map(|value| value.value().used())
    }
}

impl Pack for OwnedArgs {
    fn visit(&self, _: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|value| each(value.value()))
    }
}
