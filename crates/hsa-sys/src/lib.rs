//! Bindings to libhsa-runtime64, loaded at run time.
