"""Compiles two kernels with Triton 3.9. Run with TRITON_DISABLE_LINE_INFO=1; needs no GPU."""

from pathlib import Path

import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from triton.backends.compiler import GPUTarget  # type: ignore[import-not-found]
from triton.compiler import ASTSource  # type: ignore[import-not-found]

SIGNATURE = {"x": "*fp32", "y": "*fp32", "o": "*fp32", "n": "i32", "B": "constexpr"}


@triton.jit
def add(x: tl.tensor, y: tl.tensor, o: tl.tensor, n: tl.tensor, B: tl.constexpr) -> None:
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(o + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@triton.jit
def total(x: tl.tensor, y: tl.tensor, o: tl.tensor, n: tl.tensor, B: tl.constexpr) -> None:
    i = tl.arange(0, B)
    tl.store(o + tl.num_programs(0), tl.sum(tl.load(x + i, mask=i < n, other=0.0)))


for function in (add, total):
    for arch, wave in (("gfx90a", 64), ("gfx942", 64), ("gfx1100", 32)):
        source = ASTSource(function, SIGNATURE, {"B": 1024})
        kernel = triton.compile(source, target=GPUTarget("hip", arch, wave))
        Path(f"triton-{function.__name__}-{arch}.hsaco").write_bytes(kernel.asm["hsaco"])
        print(function.__name__, arch, "shared", kernel.metadata.shared)
