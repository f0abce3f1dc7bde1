//! The library's behaviour, through the real HSA runtime.
//!
//! Tests run on the device that `HSA_DISPATCH_DEVICE` names, or else on the virtual GPU. Those that
//! steer the virtual GPU get it in a process of their own.

mod api;
mod arenas;
mod arg_lists;
mod blits;
mod code_objects;
mod copies;
mod destruction;
mod edges;
mod events;
mod examples;
mod failures;
mod fences;
mod foreign;
mod graphs;
mod hip;
mod interpreters;
mod introspection;
mod launches;
mod lifetimes;
mod machines;
mod manual;
mod params;
mod patches;
mod pools;
mod process;
mod publication;
mod raw;
mod resident;
mod rings;
mod several_gpus;
mod soak;
mod spoiled;
mod stopping;
mod support;
mod triton;
mod waits;
mod workload;
