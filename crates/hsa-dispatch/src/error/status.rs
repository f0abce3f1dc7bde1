//! Status codes of the HSA runtime.

use std::fmt;

/// What a function of the HSA runtime returned. A newer runtime may return codes without a name.
#[doc(alias = "hsa_status_t")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Status(pub u32);

macro_rules! names {
    ($code:expr; $($name:ident)*) => {
        match $code {
            $(hsa_sys::$name => Some(stringify!($name)),)*
            // These are newer than the headers that the bindings come from.
            47 => Some("HSA_STATUS_ERROR_NOT_SUPPORTED"),
            48 => Some("HSA_STATUS_ERROR_XNACK_DISABLED"),
            Status::INVALID_DISPATCH_PARAMETERS => Some("HSA_STATUS_ERROR_INVALID_DISPATCH_PARAMETERS"),
            50 => Some("HSA_STATUS_ERROR_RESOURCE_NOT_READY"),
            _ => None,
        }
    };
}

impl Status {
    pub(crate) const INVALID_DISPATCH_PARAMETERS: u32 = 49;

    /// The code's name in the HSA headers.
    pub fn name(self) -> Option<&'static str> {
        names!(self.0;
            HSA_STATUS_SUCCESS
            HSA_STATUS_INFO_BREAK
            HSA_STATUS_ERROR
            HSA_STATUS_ERROR_INVALID_ARGUMENT
            HSA_STATUS_ERROR_INVALID_QUEUE_CREATION
            HSA_STATUS_ERROR_INVALID_ALLOCATION
            HSA_STATUS_ERROR_INVALID_AGENT
            HSA_STATUS_ERROR_INVALID_REGION
            HSA_STATUS_ERROR_INVALID_SIGNAL
            HSA_STATUS_ERROR_INVALID_QUEUE
            HSA_STATUS_ERROR_OUT_OF_RESOURCES
            HSA_STATUS_ERROR_INVALID_PACKET_FORMAT
            HSA_STATUS_ERROR_RESOURCE_FREE
            HSA_STATUS_ERROR_NOT_INITIALIZED
            HSA_STATUS_ERROR_REFCOUNT_OVERFLOW
            HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
            HSA_STATUS_ERROR_INVALID_INDEX
            HSA_STATUS_ERROR_INVALID_ISA
            HSA_STATUS_ERROR_INVALID_ISA_NAME
            HSA_STATUS_ERROR_INVALID_CODE_OBJECT
            HSA_STATUS_ERROR_INVALID_EXECUTABLE
            HSA_STATUS_ERROR_FROZEN_EXECUTABLE
            HSA_STATUS_ERROR_INVALID_SYMBOL_NAME
            HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED
            HSA_STATUS_ERROR_VARIABLE_UNDEFINED
            HSA_STATUS_ERROR_EXCEPTION
            HSA_STATUS_ERROR_INVALID_CODE_SYMBOL
            HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL
            HSA_STATUS_ERROR_INVALID_FILE
            HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER
            HSA_STATUS_ERROR_INVALID_RUNTIME_STATE
            HSA_STATUS_ERROR_FATAL
            HSA_STATUS_ERROR_INVALID_MEMORY_POOL
            HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION
            HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION
            HSA_STATUS_ERROR_MEMORY_FAULT
            HSA_STATUS_CU_MASK_REDUCED
            HSA_STATUS_ERROR_OUT_OF_REGISTERS
            HSA_STATUS_ERROR_RESOURCE_BUSY
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "HSA status {:#x}", self.0),
        }
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
