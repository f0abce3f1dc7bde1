//! An in-process AMD GPU and driver for the unmodified HSA runtime.
