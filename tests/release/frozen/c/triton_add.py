"""Adds two NumPy arrays with a Triton-compiled kernel, through ctypes.

    HSA_DISPATCH_DEVICE=auto python3 triton_add.py [add.hsaco]

Without a file, Triton compiles the kernel for the GPU, which needs no torch.
"""

import ctypes
import subprocess
import sys
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np

BLOCK = 1024
WARPS = 4


class Grid(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("dimensions", c_size_t),
        ("groups", c_size_t * 3),
        ("items", c_size_t * 3),
        ("group_size", c_size_t * 3),
        ("lds_bytes", c_size_t),
        ("stack_bytes", c_size_t),
        ("offset", c_size_t * 3),
    )


class GpuInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("target", c_char_p),
        ("product", c_char_p),
        ("uuid", c_char_p),
        ("pci_address", c_char_p),
        ("memory_bytes", c_size_t),
        ("lds_bytes", c_size_t),
        ("max_group_size", c_size_t),
        ("compute_units", c_uint32),
        ("wavefront_size", c_uint32),
        ("max_clock_mhz", c_uint32),
        ("is_virtual", c_uint32),
    )


class Library:
    """libhsad, with exceptions for errors. Every int is passed as a size_t."""

    def __init__(self) -> None:
        command = ["pkg-config", "--variable=libdir", "hsa-dispatch"]
        folder = subprocess.check_output(command, text=True).strip()
        self.functions = ctypes.CDLL(f"{folder}/libhsad.so")
        self.functions.hsad_last_error.restype = c_char_p

    def call(self, name: str, *args: object) -> None:
        values = [c_size_t(arg) if isinstance(arg, int) else arg for arg in args]
        if getattr(self.functions, f"hsad_{name}")(*values) != 0:
            raise RuntimeError(self.functions.hsad_last_error().decode())

    def create(self, name: str, *args: object) -> c_void_p:
        result = c_void_p()
        self.call(name, *args, byref(result))
        return result


def compile_with_triton(gpu: GpuInfo) -> bytes:
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    @triton.jit
    def add(x: tl.tensor, y: tl.tensor, o: tl.tensor, n: tl.tensor, B: tl.constexpr) -> None:
        i = tl.program_id(0) * B + tl.arange(0, B)
        total = tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n)
        tl.store(o + i, total, mask=i < n)

    types = {"x": "*fp32", "y": "*fp32", "o": "*fp32", "n": "i32", "B": "constexpr"}
    source = ASTSource(add, types, {"B": BLOCK})
    target = GPUTarget("hip", gpu.target.decode(), gpu.wavefront_size)
    return triton.compile(source, target, {"num_warps": WARPS}).asm["hsaco"]


def main() -> None:
    hsad = Library()
    gpu = hsad.create("gpu_get", 0)
    info = GpuInfo(ctypes.sizeof(GpuInfo))
    hsad.call("gpu_get_info", gpu, byref(info))

    code = Path(sys.argv[1]).read_bytes() if sys.argv[1:] else compile_with_triton(info)
    module = hsad.create("module_load_bytes", gpu, code, len(code))
    kernel = hsad.create("module_kernel", module, b"add")
    stream = hsad.create("stream_create", gpu, None)

    n = 5000
    x, y = np.random.default_rng(0).random((2, n), dtype=np.float32)
    total = np.empty_like(x)
    gpu_x, gpu_y, gpu_total = (hsad.create("alloc", gpu, x.nbytes) for _ in range(3))
    hsad.call("upload", stream, gpu_x, x.ctypes, x.nbytes)
    hsad.call("upload", stream, gpu_y, y.ctypes, y.nbytes)

    # Triton appends two pointers to scratch memory, which this kernel does not use.
    values = (gpu_x, gpu_y, gpu_total, c_int32(n), c_void_p(), c_void_p())
    args = (c_void_p * len(values))(*map(ctypes.addressof, values))
    grid = Grid(ctypes.sizeof(Grid), dimensions=1)
    grid.groups[0] = -(-n // BLOCK)
    grid.group_size[0] = WARPS * info.wavefront_size
    hsad.call("launch", stream, kernel, byref(grid), args, len(args), None)
    hsad.call("download", stream, total.ctypes, gpu_total, total.nbytes)

    np.testing.assert_array_equal(total, x + y)
    label = "virtual " if info.is_virtual else ""
    print(f"{n} sums are right on a {label}{info.target.decode()}")

    for memory in (gpu_x, gpu_y, gpu_total):
        hsad.call("free", memory)
    hsad.call("stream_destroy", stream)
    hsad.call("kernel_destroy", kernel)
    hsad.call("module_destroy", module)


if __name__ == "__main__":
    main()
