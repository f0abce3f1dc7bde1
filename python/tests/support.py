"""What the tests share: compiled kernels, a way to hold a stream, and other processes."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import hsa_dispatch as hsa
import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILDS = ROOT / "target/test-builds"
ON_HARDWARE = os.environ.get("HSA_DISPATCH_DEVICE") == "hardware"
IS_FULL_SOAK = os.environ.get("HSA_DISPATCH_SOAK") == "full"
# Long enough for work that is wrongly let through to show.
A_WHILE = 0.05
# Only a hang reaches it.
PATIENCE = 120
ONE = hsa.Grid(items=1, group_size=1)
WAVE = hsa.Grid(items=64, group_size=64)

FLAGS = {
    ".hip": "--cuda-device-only --no-gpu-bundle-output -nogpuinc --offload-arch={} -mcode-object-version=4",
    ".cl": "-cl-std=CL2.0 -cl-kernel-arg-info --target=amdgcn-amd-amdhsa -mcpu={}",
}


def code(name, target, prelude=""):
    """The path of `kernels/NAME`, compiled after `prelude`."""
    source = HERE / "kernels" / name
    flags = [*FLAGS[source.suffix].format(target).split(), "-nogpulib", "-O2"]
    text = prelude + source.read_text()
    key = hashlib.sha256((text + " ".join(flags)).encode()).hexdigest()
    output = BUILDS / f"python-{key[:16]}"
    if not output.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        # Another pass may build the same file, so it appears in one rename.
        partial = output.with_suffix(f".{os.getpid()}")
        clang = "clang-22" if target in ("gfx950", "gfx1153") else "clang-19"
        command = [clang, "-x", source.suffix[1:], "-", *flags, "-o", partial]
        subprocess.run(command, input=text, text=True, check=True)
        partial.rename(output)
    return output


class Kernels:
    """The kernels of a file, as attributes."""

    def __init__(self, gpu, name="kernels.hip"):
        self.module = gpu.load(code(name, gpu.target))

    def __getattr__(self, name):
        return self.module.kernel(name)


kernels_of = functools.cache(Kernels)


class Blocker:
    """A kernel that holds a stream until `open`, and then writes `written`."""

    def __init__(self, gpu):
        self.kernel = kernels_of(gpu).module.kernel("await")
        self.flag, self.written = gpu.zeros(1, "u4", host=True), gpu.zeros(1, "u4")

    def block(self, stream):
        stream.launch(self.kernel, ONE, self.flag, self.written)

    def open(self):
        ctypes.c_uint32.from_address(self.flag.address).value = 1


def folded(values):
    """What the kernel `fold` makes of these values."""
    return functools.reduce(lambda state, value: (state * 31 + value) % 2**32, values, 0)


def refused(error, *parts):
    """Expects an error whose text has these parts, in order."""
    return pytest.raises(error, match=".*".join(map(re.escape, parts)))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came to hold"
        time.sleep(0.002)


PRELUDE = """
import os, sys, time
import numpy as np, hsa_dispatch as hsa
from support import *
"""
START = """
gpu = hsa.gpu()
kernels, stream = kernels_of(gpu), gpu.stream()
"""


def environment(**variables):
    path = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    inherited = {"HSA_DISPATCH_DEVICE": "virtual", "HSA_DISPATCH_VIRTUAL": "check", **os.environ}
    return {**inherited, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1", **variables}


def python(script, start=START):
    return [sys.executable, "-c", PRELUDE + start + textwrap.dedent(script)]


def run(script, start=START, status=0, **variables):
    """Runs a script in a process of its own, where it finds `gpu`, `kernels` and `stream`."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    done = subprocess.run(
        python(script, start), env=environment(**variables), check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done
