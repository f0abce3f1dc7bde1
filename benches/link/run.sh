#!/bin/sh
# benches/link/run.sh [CALLS]: needs rustc, CUDA 12.8 or later, and an NVIDIA GPU from Hopper on.
set -eu
cd "$(dirname "$0")/../.."
mkdir -p target/link
nvcc -O2 -arch=native -shared -Xcompiler -fPIC -I crates/hsa-dispatch/include benches/link/device.cu -o target/link/device.so
rustc --edition 2024 -O benches/link/main.rs -o target/link/host
exec target/link/host target/link/device.so "${1:-100000000}"
