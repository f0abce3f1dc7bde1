"""Timing launches by the GPU's own timestamps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._errors import UnsupportedError
from .._module import Kernel
from .._native import Event, Grid
from .._stream import Stream
from ._current import current_gpu, launcher_on, use

FEWEST_RUNS, MOST_RUNS = 3, 1000


class Stopwatch:
    """A launcher that keeps an event for each of its kernels."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.gpu = stream, stream.gpu
        self.events: list[Event] = []

    def launch(self, kernel: Kernel, grid: Grid, /, *args: Any) -> None:
        self.events.append(self.stream.launch_recorded(kernel, grid, *args))

    def milliseconds(self, call: Callable[[], object], runs: int) -> list[float]:
        """The runs are queued one behind the other, which keeps the GPU's clock up."""
        batches = []
        with use(self):
            for _ in range(runs):
                self.events = []
                call()
                batches.append(self.events)
        self.stream.synchronize()
        timings = [[event.timing() for event in batch] for batch in batches]
        return [sum(end - start for start, end in batch) / 1e6 for batch in timings]


def current_stream() -> Stream:
    launcher = launcher_on(current_gpu())
    if isinstance(launcher, Stopwatch):
        return launcher.stream
    if not isinstance(launcher, Stream):
        raise UnsupportedError(
            "a kernel cannot be timed while a graph is recorded; launch it once before, "
            "so that autotune has made its choice"
        )
    return launcher


def do_bench(
    call: Callable[[], object], *, quantiles: Sequence[float] = (0.5,), rep: float = 50
) -> list[float]:
    """These quantiles of the milliseconds that the kernels of `call` take. `autotune` uses it.

    Only the kernels count, and not the host's time between them. After one run to warm up, it
    repeats `call` for about `rep` milliseconds of the GPU's time. A virtual GPU gets three runs.
    """
    stopwatch = Stopwatch(current_stream())
    [first] = stopwatch.milliseconds(call, 1)
    wanted = 0 if stopwatch.gpu.is_virtual or not first else int(rep / first)
    times = stopwatch.milliseconds(call, min(max(wanted, FEWEST_RUNS), MOST_RUNS))
    return np.quantile(times, quantiles).tolist()


class DeviceInterface:
    """What `triton.testing.do_bench` asks of `torch.cuda`."""

    class Event:
        def __init__(self, enable_timing: bool = True) -> None:
            """Every event has its time."""

        def record(self) -> None:
            self.event = current_stream().record()

        def elapsed_time(self, end: DeviceInterface.Event) -> float:
            return end.event.elapsed_since(self.event) * 1e3

    def synchronize(self) -> None:
        current_stream().synchronize()

    def current_device(self) -> int:
        return current_gpu().index
