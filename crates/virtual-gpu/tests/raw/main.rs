//! The device and its checker, driven through the raw HSA API of the real runtime.

mod checker;
mod code_objects;
mod constructors;
mod failures;
mod harsh;
mod hsa;
mod late_handler;
mod memory;
mod packets;
mod pm4;
mod queue;
mod sharing;
mod targets;
mod torn_slots;
