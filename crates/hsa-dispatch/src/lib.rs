//! Launches kernels on AMD GPUs through the HSA runtime, without HIP.
