"""Ordinary Triton kernels. Running this file compiles them into `files`, without a GPU.

It needs NumPy and Triton 3.9.0. `files/launches.txt` gets each one's group size and bytes of LDS.
"""

import os
from pathlib import Path

import triton
import triton.language as tl
from cases import TARGETS, Array, Case, cases
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel


@triton.jit
def add(out: tl.tensor, x: tl.tensor, y: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@triton.jit
def softmax(out: tl.tensor, x: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    row, i = tl.program_id(0) * n, tl.arange(0, BLOCK)
    values = tl.load(x + row + i, mask=i < n, other=-float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(out + row + i, powers / tl.sum(powers), mask=i < n)


@triton.jit
def layer_norm(
    out: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    n: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0) * n
    sums, squares = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for first in range(0, n, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + row + i, mask=i < n, other=0.0).to(tl.float32)
        sums += values
        squares += values * values
    mean = tl.sum(sums) / n
    scale = 1 / tl.sqrt(tl.sum(squares) / n - mean * mean + 1e-5)
    for first in range(0, n, BLOCK):
        i = first + tl.arange(0, BLOCK)
        normal = (tl.load(x + row + i, mask=i < n).to(tl.float32) - mean) * scale
        result = normal * tl.load(weight + i, mask=i < n) + tl.load(bias + i, mask=i < n)
        tl.store(out + row + i, result, mask=i < n)


@triton.jit
def product(
    out: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BLOCK: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    across = tl.cdiv(n, BLOCK)
    rows = (tl.program_id(0) // across * BLOCK + tl.arange(0, BLOCK))[:, None]
    columns = (tl.program_id(0) % across * BLOCK + tl.arange(0, BLOCK))[None, :]
    kind: tl.constexpr = tl.float32 if out.dtype.element_ty == tl.float16 else out.dtype.element_ty
    total = tl.zeros([BLOCK, BLOCK], kind)
    for first in range(0, k, DEPTH):
        i = first + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + i[None, :], mask=(rows < m) & (i[None, :] < k), other=0.0)
        inside = (i[:, None] < k) & (columns < n)
        right = tl.load(b + i[:, None] * n + columns, mask=inside, other=0.0)
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=kind)
    tl.store(out + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def scaled_product(
    out: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    SIDE: tl.constexpr,
    K: tl.constexpr,
    ALONG_DEPTH: tl.constexpr,
) -> None:
    i = tl.arange(0, SIDE)
    left = tl.load(a + i[:, None] * K + tl.arange(0, K)[None, :])
    width: tl.constexpr = SIDE if ALONG_DEPTH else SIDE // 2
    height: tl.constexpr = K // 2 if ALONG_DEPTH else K
    right = tl.load(b + tl.arange(0, height)[:, None] * width + tl.arange(0, width)[None, :])
    scales = i[:, None] * (K // 32) + tl.arange(0, K // 32)[None, :]
    left_scales, right_scales = tl.load(a_scales + scales), tl.load(b_scales + scales)
    total = tl.dot_scaled(
        left, left_scales, "e4m3", right, right_scales, "e2m1", rhs_k_pack=ALONG_DEPTH
    )
    tl.store(out + i[:, None] * SIDE + i[None, :], total)


@triton.jit
def round_trip(out: tl.tensor, x: tl.tensor, narrow: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.arange(0, BLOCK)
    tl.store(narrow + i, tl.load(x + i).to(narrow.dtype.element_ty))
    tl.store(out + i, tl.load(narrow + i).to(tl.float32))


@triton.jit
def attention(
    out: tl.tensor,
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    n: tl.tensor,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    """Causal flash attention: the softmax is rescaled as each block of keys comes in."""
    blocks = tl.cdiv(n, QUERIES)
    first_query = tl.program_id(0) % blocks * QUERIES
    rows = (first_query + tl.arange(0, QUERIES))[:, None]
    head = tl.program_id(0) // blocks * n * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + head + rows * WIDTH, mask=rows < n, other=0.0)
    highest = tl.full([QUERIES], -float("inf"), tl.float32)
    sums, total = tl.zeros([QUERIES], tl.float32), tl.zeros([QUERIES, WIDTH], tl.float32)
    for first in range(0, tl.minimum(first_query + QUERIES, n), KEYS):
        i = first + tl.arange(0, KEYS)
        keys = tl.load(k + head + i[:, None] * WIDTH, mask=i[:, None] < n, other=0.0)
        values = tl.load(v + head + i[:, None] * WIDTH, mask=i[:, None] < n, other=0.0)
        scores = tl.dot(queries, tl.trans(keys)) * WIDTH**-0.5
        scores = tl.where(i[None, :] <= rows, scores, -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        powers, decay = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        total = tl.dot(powers.to(tl.float16), values, total * decay[:, None])
        highest, sums = higher, sums * decay + tl.sum(powers, 1)
    tl.store(out + head + rows * WIDTH, total / sums[:, None], mask=rows < n)


def compiled(case: Case, target: str) -> CompiledKernel:
    """With what Triton's launcher would find out about these arguments, as that shapes the code."""
    function = globals()[case.kernel]
    types, facts = [], {}
    for index, argument in enumerate(case.arguments):
        types.append(f"*{argument.type}" if isinstance(argument, Array) else "i32")
        if isinstance(argument, Array):
            facts[index,] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
        elif argument % 16 == 0:
            facts[index,] = [["tt.divisibility", 16]]
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(case.constants)))
    gpu = GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32)
    return triton.compile(ASTSource(function, signature, case.constants, facts), target=gpu)


def main() -> None:
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    folder = Path(__file__).parent / "files"
    with open(folder / "launches.txt", "w") as launches:
        for target in TARGETS:
            for name, case in cases(target).items():
                kernel = compiled(case, target)
                (folder / f"{name}-{target}.hsaco").write_bytes(kernel.asm["hsaco"])
                size = kernel.metadata.num_warps * kernel.metadata.warp_size
                print(f"{name}-{target}", size, kernel.metadata.shared, file=launches)


if __name__ == "__main__":
    main()
