"""Where `kernel[grid](...)` goes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from .. import _gpu
from .._module import Kernel
from .._native import Grid


class Launcher(Protocol):
    """A stream, or the builder of a graph."""

    @property
    def gpu(self) -> _gpu.Gpu: ...

    def launch(self, kernel: Kernel, grid: Grid, /, *args: Any) -> Any: ...


L = TypeVar("L", bound=Launcher)

_chosen: ContextVar[Launcher | None] = ContextVar("launcher", default=None)
_default_gpu: _gpu.Gpu | None = None


@contextlib.contextmanager
def use(launcher: L) -> Iterator[L]:
    """Sends this thread's or task's launches to a `Stream`, or records them with a `GraphBuilder`."""
    if not (hasattr(launcher, "launch") and hasattr(launcher, "gpu")):
        raise TypeError(f"expected a Stream or a GraphBuilder, not {type(launcher).__name__}")
    token = _chosen.set(launcher)
    try:
        yield launcher
    finally:
        _chosen.reset(token)


def choose_default(gpu: _gpu.Gpu) -> None:
    global _default_gpu
    _default_gpu = gpu


def current_gpu() -> _gpu.Gpu:
    launcher = _chosen.get()
    return launcher.gpu if launcher else _default_gpu or _gpu.gpu()


def launcher_on(gpu: _gpu.Gpu) -> Launcher:
    return _chosen.get() or gpu.default_stream
