"""The instructions of a launch from Python, with the interpreter's share, beside HIP's from C.

Run it with the package and Triton installed. It needs valgrind, cc, clang-19 and the HIP of the
runtime, and fails if a ratio misses its target. All is counted in one process on the virtual GPU,
for the calling thread alone, while the device is held so that nothing waits.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from ctypes import byref, c_void_p
from pathlib import Path
from typing import Any

import hsa_dispatch as hsa
import hsa_dispatch.triton
import triton
import triton.language as tl

HERE = Path(__file__).resolve().parent
# The three-argument kernel of `hsa-dispatch bench`. Its total proves that every launch ran.
KERNELS = HERE.parents[1] / "crates/capi/benches/launch/kernels.hip"
# Enough batches to take the ring round, first to warm it up and then to count.
BATCH, BATCHES = 256, 17
RECORDED = 100
HIP, TRITON = "hipModuleLaunchKernel from C", f"{RECORDED} launches through Triton"
# Each row, the row that it is compared with, and the fraction of that which it may take.
TARGETS = [
    ("stream.launch", HIP, 2),
    ("stream.submit", HIP, 5),
    ("stream.replay of those", TRITON, 50),
]


@triton.jit
def triton_tally(total: tl.tensor, values: tl.tensor, step: tl.tensor) -> None:
    tl.store(total, tl.load(total) + tl.load(values) * step)


class Counter:
    def __init__(self, folder: Path) -> None:
        self.native = ctypes.PyDLL(str(folder / "count.so"))
        self.gpu = hsa.virtual.start("gfx90a", check=False)[0]
        self.stream, self.code = self.gpu.stream(), folder / "kernels.hsaco"
        self.total, self.one = self.gpu.zeros(1, "u8"), self.gpu.array([1], "u4")
        self.runtime = ctypes.CDLL(str(hsa.runtime().path))

    def settle(self) -> None:
        """Synchronizing would reclaim what the counted launches should have to."""
        queue, runtime = c_void_p(self.stream.handle), self.runtime
        written = runtime.hsa_queue_load_write_index_scacquire(queue)
        while runtime.hsa_queue_load_read_index_scacquire(queue) < written:
            time.sleep(0.005)

    def count(
        self,
        label: str,
        batch: Callable[[], object],
        units: int = BATCH,
        batches: int = BATCHES,
        settle: Callable[[], object] | None = None,
    ) -> None:
        """`batch` toggles the counting around its `units` of work."""
        for index in range(2 * batches):
            if index == batches:
                self.native.start()
            with hsa.virtual.held():
                batch()
            (settle or self.settle)()
        self.native.finish(f"{units * batches} {label}".encode())

    def expect(self, launches: int) -> None:
        if (total := self.total.item()) != launches:
            raise SystemExit(f"{total} of {launches} launches ran")
        self.total.write(0)

    def ours(self) -> None:
        stream, total, one, toggle = self.stream, self.total, self.one, self.native.toggle
        kernel = self.gpu.load(self.code).kernel("tally")
        grid = hsa.Grid(items=64, group_size=64)
        prepared, builder = stream.prepare(kernel, grid, total, one, 1), stream.graph()
        step = builder.param(1)
        builder.launch(kernel, grid, total, one, step)
        graph = builder.build()

        def launch() -> None:
            toggle()
            for _ in range(BATCH):
                stream.launch(kernel, grid, total, one, 1)
            toggle()

        def submit() -> None:
            toggle()
            for _ in range(BATCH):
                stream.submit(prepared)
            toggle()

        def set_param() -> None:
            toggle()
            for _ in range(BATCH):
                graph.set(step, 1)
            toggle()

        self.count("stream.launch", launch)
        self.count("stream.submit", submit)
        self.count("graph.set", set_param, batches=2)
        self.expect(4 * BATCHES * BATCH)

    def hip(self) -> None:
        beside = sorted(hsa.runtime().path.parent.glob("libamdhip64.so.?"))
        hip = ctypes.CDLL(str(beside[-1]) if beside else "libamdhip64.so")
        stream, module, function = c_void_p(), c_void_p(), c_void_p()
        check(hip.hipStreamCreateWithFlags(byref(stream), 1))
        check(hip.hipModuleLoad(byref(module), bytes(self.code)))
        check(hip.hipModuleGetFunction(byref(function), module, b"tally"))
        arrays = [c_void_p(array.address) for array in (self.total, self.one)]

        def launch(count: int = BATCH) -> None:
            entry = hip.hipModuleLaunchKernel
            check(self.native.launch_in_hip(entry, function, stream, *arrays, count))

        # Its first launch needs the device.
        launch(1)
        self.count(HIP, launch, settle=lambda: check(hip.hipStreamSynchronize(stream)))
        self.expect(1 + 2 * BATCHES * BATCH)

    def triton(self) -> None:
        stream, total, one, toggle = self.stream, self.total, self.one, self.native.toggle

        def launches() -> None:
            for _ in range(RECORDED):
                triton_tally[(1,)](total, one, 2, num_warps=1)

        def counted(work: Callable[..., object], *args: Any) -> Callable[[], object]:
            return lambda: (toggle(), work(*args), toggle())

        hsa_dispatch.triton.activate(self.gpu)
        with hsa_dispatch.triton.use(stream.graph()) as builder:
            launches()
        with hsa_dispatch.triton.use(stream):
            self.count(TRITON, counted(launches), units=1, batches=5)
        self.count("stream.replay of those", counted(stream.replay, builder.build()), 1, 10)
        self.expect(2 * RECORDED * 2 * (5 + 10))


def check(status: int) -> None:
    if status:
        raise SystemExit(f"HIP failed with status {status}")


def measure(folder: Path) -> dict[str, float]:
    flags = "--cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc --offload-arch=gfx90a"
    for command in (
        ["cc", "-shared", "-fPIC", str(HERE / "count.c"), "-o", "count.so"],
        ["clang-19", *flags.split(), str(KERNELS), "-o", "kernels.hsaco"],
    ):
        subprocess.run([*command, "-O2"], cwd=folder, check=True)
    os.environ.pop("HSA_DISPATCH_VIRTUAL", None)
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
    # Triton compiles outside valgrind, into its cache.
    subprocess.run([sys.executable, __file__, "--compile", str(folder)], check=True)
    options = "--quiet --tool=callgrind --instr-atstart=no --collect-atstart=no --fair-sched=yes"
    command = ["valgrind", *options.split(), f"--callgrind-out-file={folder}/profile"]
    subprocess.run([*command, sys.executable, __file__, "--count", str(folder)], check=True)
    counts = {}
    for profile in sorted(folder.glob("profile.*")):
        text = profile.read_text(errors="replace")
        [(units, label)] = re.findall(r"Client Request: (\d+) (.*)", text)
        counts[label] = int(re.findall(r"^totals: (\d+)", text, re.MULTILINE)[0]) / int(units)
    return counts


def main() -> None:
    if sys.argv[1:]:
        counter = Counter(Path(sys.argv[2]))
        if sys.argv[1] == "--count":
            print(
                f"Instructions, with Python {sys.version.split()[0]} on {hsa.runtime().path.name}"
            )
            counter.ours()
            counter.hip()
        return counter.triton()
    with tempfile.TemporaryDirectory() as folder:
        counts = measure(Path(folder))
    ratios = {label: counts[baseline] / counts[label] for label, baseline, _ in TARGETS}
    for label, count in counts.items():
        print(f"{label:30} {count:10.0f}", f"  1/{ratios[label]:.1f}" if label in ratios else "")
    if missed := [
        f"{label} above 1/{least}" for label, _, least in TARGETS if ratios[label] < least
    ]:
        raise SystemExit("missed: " + ", ".join(missed))


if __name__ == "__main__":
    main()
