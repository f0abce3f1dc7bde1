"""The arguments of each launch of `kernels.py`, and what NumPy computes from them.

cases.py write TARGET FOLDER    saves the arrays, and prints a line for each launch
cases.py check TARGET FOLDER    compares each launch's output, which is its first array
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201")


@dataclass
class Array:
    """Bits for the kernel, the Triton type that it reads them as, and what they are worth."""

    type: str
    bits: NDArray
    values: NDArray


@dataclass
class Case:
    kernel: str
    groups: int
    arguments: list[Array | int]
    constants: dict[str, int]
    expected: NDArray
    # The largest error allowed, as a share of the largest expected value.
    tolerance: float


def minifloats(exponent: int, fraction: int, bias: int) -> NDArray:
    """The value of each bit pattern of a format, as if all were finite."""
    bits = np.arange(2 << (exponent + fraction))
    field, places = (bits >> fraction) % (1 << exponent), bits % (1 << fraction) / (1 << fraction)
    magnitudes = np.where(field == 0, places, 1 + places) * 2.0 ** (np.maximum(field, 1) - bias)
    return np.where(bits >> (exponent + fraction), -magnitudes, magnitudes)


NUMPY_TYPES = {"fp64": "f8", "fp32": "f4", "fp16": "f2", "i32": "i4"}
MINIFLOATS = {
    "fp8e4nv": minifloats(4, 3, 7),
    "fp8e5": minifloats(5, 2, 15),
    "fp8e4b8": minifloats(4, 3, 8),
    "fp8e5b16": minifloats(5, 2, 16),
}
random = np.random.default_rng(1)


def filled(type: str, *shape: int) -> Array:
    if type in MINIFLOATS:
        values = MINIFLOATS[type]
        bits = random.choice(np.flatnonzero((abs(values) < 8) & (values != 0)), shape)
        return Array(type, bits.astype("u1"), values[bits])
    if type == "i8":
        bits = random.integers(-128, 128, shape)
        return Array(type, bits.astype("i1"), bits)
    if type == "bf16":
        words = random.standard_normal(shape).astype("f4").view("u4") >> 16
        return Array(type, words.astype("u2"), (words << 16).view("f4").astype("f8"))
    numbers = random.standard_normal(shape).astype(NUMPY_TYPES[type])
    return Array(type, numbers, numbers.astype("f8"))


def softmax_of(x: NDArray) -> NDArray:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def add() -> Case:
    n = 5000
    out, x, y = (filled("fp32", n) for _ in range(3))
    return Case("add", 5, [out, x, y, n], {"BLOCK": 1024}, x.bits + y.bits, 0)


def softmax() -> Case:
    rows, n = 9, 781
    out, x = filled("fp32", rows, n), filled("fp32", rows, n)
    return Case("softmax", rows, [out, x, n], {"BLOCK": 1024}, softmax_of(x.values), 1e-6)


def layer_norm() -> Case:
    rows, n = 7, 1200
    out, x = filled("fp16", rows, n), filled("fp16", rows, n)
    weight, bias = filled("fp16", n), filled("fp16", n)
    centred = x.values - x.values.mean(axis=1, keepdims=True)
    normal = centred / np.sqrt(x.values.var(axis=1, keepdims=True) + 1e-5)
    expected = normal * weight.values + bias.values
    return Case("layer_norm", rows, [out, x, weight, bias, n], {"BLOCK": 512}, expected, 5e-4)


def product(a_type: str, b_type: str, out_type: str, tolerance: float, block: int = 32) -> Case:
    """No size is a multiple of its block, so that every mask matters."""
    m, n, k = 112, 80, 208
    out, a, b = filled(out_type, m, n), filled(a_type, m, k), filled(b_type, k, n)
    groups = -(-m // block) * -(-n // block)
    constants = {"BLOCK": block, "DEPTH": 64 if "8" in a_type else 32}
    return Case("product", groups, [out, a, b, m, n, k], constants, a.values @ b.values, tolerance)


def scaled_product(along_depth: bool) -> Case:
    """Bytes of E4M3 by pairs of E2M1, with a power of two for each 32 along the depth."""
    side, k = 64, 256
    out, a = filled("fp32", side, side), filled("fp8e4nv", side, k)
    nibbles = random.integers(0, 16, (k, side))
    low, high = (
        (nibbles[::2], nibbles[1::2]) if along_depth else (nibbles[:, ::2], nibbles[:, 1::2])
    )
    b = Array("u8", (low | high << 4).astype("u1"), minifloats(2, 1, 1)[nibbles])
    powers = random.integers(-3, 4, (2, side, k // 32))
    scales = [Array("u8", (p + 127).astype("u1"), np.repeat(2.0**p, 32, axis=1)) for p in powers]
    expected = (a.values * scales[0].values) @ (b.values * scales[1].values.T)
    constants = {"SIDE": side, "K": k, "ALONG_DEPTH": along_depth}
    return Case("scaled_product", 1, [out, a, b, *scales], constants, expected, 1e-6)


def round_trip(type: str) -> Case:
    """Each number becomes the nearest one that an 8-bit float has."""
    out, x, narrow = filled("fp32", 1024), filled("fp32", 1024), filled(type, 1024)
    nearest = abs(x.values[:, None] - MINIFLOATS[type]).argmin(axis=1)
    return Case("round_trip", 1, [out, x, narrow], {"BLOCK": 1024}, MINIFLOATS[type][nearest], 0)


def attention() -> Case:
    heads, n, width, block = 2, 160, 64, 64
    out, q, k, v = (filled("fp16", heads, n, width) for _ in range(4))
    scores = q.values @ k.values.transpose(0, 2, 1) / np.sqrt(width)
    expected = softmax_of(np.where(np.tri(n, dtype=bool), scores, -np.inf)) @ v.values
    constants = {"WIDTH": width, "QUERIES": block, "KEYS": 32}
    return Case("attention", heads * -(-n // block), [out, q, k, v, n], constants, expected, 1e-3)


def cases(target: str) -> dict[str, Case]:
    """Five common kernels, and some for the other types that the target's matrix unit has."""
    found = {
        "add": add(),
        "softmax": softmax(),
        "layer_norm": layer_norm(),
        "product_f16": product("fp16", "fp16", "fp16", 5e-4, block=64),
        "attention": attention(),
    }
    if target != "gfx1151":
        found["product_bf16"] = product("bf16", "bf16", "fp32", 2e-6)
        found["product_i8"] = product("i8", "i8", "i32", 0)
    if target == "gfx90a":
        found["product_f32"] = product("fp32", "fp32", "fp32", 2e-6)
    if target == "gfx942":
        found["product_f64"] = product("fp64", "fp64", "fp64", 1e-14)
        found["product_f8"] = product("fp8e4b8", "fp8e5b16", "fp32", 1e-6)
        found["round_trip"] = round_trip("fp8e4b8")
    if target in ("gfx950", "gfx1201"):
        found["product_f8"] = product("fp8e4nv", "fp8e5", "fp32", 1e-6)
        found["round_trip"] = round_trip("fp8e4nv")
    if target == "gfx950":
        found["scaled_product"] = scaled_product(along_depth=True)
        found["scaled_product_across"] = scaled_product(along_depth=False)
    return found


def write(target: str, folder: Path) -> None:
    for name, case in cases(target).items():
        words = []
        for index, argument in enumerate(case.arguments):
            if isinstance(argument, Array):
                argument.bits.tofile(folder / f"{name}.{index}")
            words.append(f"{name}.{index}" if isinstance(argument, Array) else argument)
        print(name, case.kernel, case.groups, *words)


def check(target: str, folder: Path) -> None:
    for name, case in cases(target).items():
        out = case.arguments[0]
        assert isinstance(out, Array)
        found = np.fromfile(folder / f"{name}.0", out.bits.dtype).reshape(case.expected.shape)
        error = abs(found - case.expected).max() / abs(case.expected).max()
        print(name, "matches" if error <= case.tolerance else f"is off by {error:.2g}")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
