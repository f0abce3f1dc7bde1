//! A wrapper for each of the runtime's functions, made from the bindings' list of them.
//!
//! The addresses here are stored during `hsa_init`, which every caller comes after. So Relaxed
//! loads see them.

#![allow(clippy::too_many_arguments, reason = "the signatures are the runtime's")]

use std::ffi::c_void;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hsa_sys::*;

use crate::catalog::{FIRST_HIP, Signature};

type Addresses = [AtomicUsize; FIRST_HIP as usize];

/// What the table held before us.
pub(super) static REAL: Addresses = [const { AtomicUsize::new(0) }; FIRST_HIP as usize];
/// What a wrapper calls: the same, or our override of it.
pub(super) static NEXT: Addresses = [const { AtomicUsize::new(0) }; FIRST_HIP as usize];

macro_rules! wrap {
    ($($need:ident fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        #[allow(nonstandard_style, clippy::enum_variant_names)]
        pub(super) enum Id { $($name),* }

        pub(crate) const SIGNATURES: &[Signature] =
            &[$(signature!($name($($argument: $type),*) $($result)?)),*];

        /// The wrappers' addresses, by [`Id`].
        pub(super) fn wrappers() -> Vec<usize> {
            vec![$($name as *const () as usize),*]
        }

        $(unsafe extern "C-unwind" fn $name($($argument: $type),*) $(-> $result)? {
            type Function = unsafe extern "C-unwind" fn($($type),*) $(-> $result)?;
            // SAFETY: this wrapper is in the table only once `NEXT` holds a function of this type,
            // which gets its caller's own arguments.
            unsafe {
                let next = mem::transmute::<usize, Function>(NEXT[Id::$name as usize].load(Relaxed));
                recorded!(Id::$name as u16, ($($argument: $type),*), next($($argument),*))
            }
        })*

        /// The runtime's functions, for our own calls, which are not recorded. Each requires that
        /// the tracer has been loaded and that the table has it, besides what HSA requires.
        #[allow(dead_code, reason = "the list has every function")]
        pub(crate) mod real {
            use super::*;

            $(
                #[inline]
                pub(crate) unsafe fn $name($($argument: $type),*) $(-> $result)? {
                    type Function = unsafe extern "C-unwind" fn($($type),*) $(-> $result)?;
                    let address = REAL[Id::$name as usize].load(Relaxed);
                    // SAFETY: the caller's promise.
                    unsafe { mem::transmute::<usize, Function>(address)($($argument),*) }
                }
            )*
        }
    };
}

/// Adds the functions that are newer than the bindings' headers.
macro_rules! wrap_with_later {
    ($($known:tt)*) => {
        wrap! {
            $($known)*
            optional fn hsa_amd_signal_wait_all(
                signal_count: u32,
                signals: *mut c_void,
                conds: *mut c_void,
                values: *mut c_void,
                timeout_hint: u64,
                wait_hint: hsa_wait_state_t,
                satisfying_values: *mut c_void,
            ) -> u32;
            optional fn hsa_amd_memory_get_preferred_copy_engine(
                dst_agent: hsa_agent_t,
                src_agent: hsa_agent_t,
                recommended_ids_mask: *mut u32,
            ) -> hsa_status_t;
            optional fn hsa_amd_portable_export_dmabuf_v2(
                ptr: *const c_void,
                size: usize,
                dmabuf: *mut i32,
                offset: *mut u64,
                flags: u64,
            ) -> hsa_status_t;
            optional fn hsa_amd_queue_create(
                agent: hsa_agent_t,
                descriptions: *mut c_void,
                count: u32,
            ) -> hsa_status_t;
        }
    };
}

entry_points!(wrap_with_later);
