//! Regions: the HSA standard's description of the memory that an agent can use.

use hsa_sys::*;

use super::query::attribute;
use super::{Agent, MemoryProperties, Segment};
use crate::error::{Result, call};

/// Memory that an agent can use, its own or the host's.
#[doc(alias = "hsa_region_t")]
#[derive(Debug, Clone)]
pub struct Region {
    user: Agent,
    handle: hsa_region_t,
    properties: MemoryProperties,
}

impl Region {
    pub(crate) fn query(user: Agent, handle: hsa_region_t) -> Result<Self> {
        // SAFETY: each attribute below is read as the type that the headers give it.
        let get = |which, value| unsafe {
            call!(user.runtime().api(), hsa_region_get_info(handle, which, value))
        };
        let segment = match attribute::<u32>(|value| get(HSA_REGION_INFO_SEGMENT, value))? {
            HSA_REGION_SEGMENT_GLOBAL => Segment::Global,
            HSA_REGION_SEGMENT_GROUP => Segment::Group,
            _ => Segment::Other,
        };
        let flags = attribute(|value| get(HSA_REGION_INFO_GLOBAL_FLAGS, value))?;
        let bytes = attribute(|value| get(HSA_REGION_INFO_SIZE, value))?;
        let most = attribute(|value| get(HSA_REGION_INFO_ALLOC_MAX_SIZE, value))?;
        let allocatable: u8 = attribute(|value| get(HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED, value))?;
        Ok(Self {
            user,
            handle,
            properties: MemoryProperties::new(segment, flags, [bytes, most], allocatable != 0),
        })
    }

    /// Its kind and size.
    pub fn properties(&self) -> &MemoryProperties {
        &self.properties
    }

    /// The agent that listed it.
    pub fn agent(&self) -> Agent {
        self.user
    }

    /// Its HSA handle.
    pub fn as_raw(&self) -> hsa_region_t {
        self.handle
    }

    /// The region of `agent` with this HSA handle.
    pub fn from_raw(agent: Agent, handle: hsa_region_t) -> Result<Option<Self>> {
        Ok(agent.regions()?.into_iter().find(|region| region.handle == handle))
    }
}
