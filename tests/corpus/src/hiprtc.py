"""Compiles a kernel with hiprtc. Usage: hiprtc.py LIBRARY ARCH OUTPUT."""

import ctypes
import sys
from pathlib import Path

SOURCE = b"""
extern "C" __global__ void saxpy(float *y, const float *x, float a, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
"""


def main(library: str, arch: str, output: str) -> None:
    hiprtc = ctypes.CDLL(library)
    program = ctypes.c_void_p()
    size = ctypes.c_size_t()
    hiprtc.hiprtcCreateProgram(ctypes.byref(program), SOURCE, b"k.hip", 0, None, None)
    options = (ctypes.c_char_p * 1)(f"--offload-arch={arch}".encode())
    if hiprtc.hiprtcCompileProgram(program, 1, options):
        hiprtc.hiprtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value + 1)
        hiprtc.hiprtcGetProgramLog(program, log)
        sys.exit(log.value.decode())
    hiprtc.hiprtcGetCodeSize(program, ctypes.byref(size))
    code = ctypes.create_string_buffer(size.value)
    hiprtc.hiprtcGetCode(program, code)
    Path(output).write_bytes(code.raw)


if __name__ == "__main__":
    main(*sys.argv[1:])
