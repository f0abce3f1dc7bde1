//! The library's lock-free protocols under loom, which tries interleavings and stale reads
//! exhaustively. Each model compiles the real source file again, on loom's atomics.

mod gate;
mod resident;
mod sequencer;
