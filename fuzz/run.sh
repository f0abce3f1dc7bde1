#!/bin/bash
# Usage: fuzz/run.sh container|names|npy SECONDS
# Needs cargo-fuzz and a nightly Rust; npy's seeds need NumPy. A finding lands in fuzz/artifacts.
set -euo pipefail
cd "$(dirname "$0")"
target=$1 seconds=$2 seeds=corpus/$1
mkdir -p "$seeds"
case $target in
  container)
    cp ../tests/corpus/files/* "$seeds"
    (cd "$seeds" && ar rcs archive.a host22-default.o asm.co)
    length=50000 ;;
  names)
    printf 'fill<float>\n_Z4fillIfEvPT_S0_\n_ZL9same_namePi\n' > "$seeds/kernels"
    printf 'amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-\ngfx90a:xnack+\ngfx11-generic\n' > "$seeds/targets"
    length=512 ;;
  npy)
    python3 ../crates/cli/src/npy/cases.py write "$seeds"
    length=1024 ;;
esac
# The parsers have no unsafe code, so overflow checks find more than a sanitizer would.
exec cargo +nightly fuzz run --sanitizer none --debug-assertions --release "$target" -- \
  -max_total_time="$seconds" -max_len="$length" -timeout=20 -rss_limit_mb=1024 -print_final_stats=1
