"""The virtual GPU, which executes real machine code under the real runtime, and its checker.

A process has either virtual GPUs or real ones, for its whole life.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass

from . import _gpu, _native
from ._errors import InvalidInputError

__all__ = ["Counters", "Finding", "counters", "held", "options", "start", "take_findings"]

_VARIABLE = "HSA_DISPATCH_VIRTUAL"


@dataclass(frozen=True)
class Finding:
    """One mistake of the program's."""

    kind: str
    """Such as `OutOfBounds`, `Race` or `MissingFence`."""
    text: str
    kernel: str | None
    address: int | None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Counters:
    """The work that all virtual GPUs have completed, without the runtime's own."""

    packets: int
    dispatches: int
    instructions: int
    """Counted once for each wave."""
    global_loads: int
    """Counted once for each lane, as the stores are."""
    global_stores: int


def start(*targets: str, check: bool = True, options: str = "") -> list[_gpu.Gpu]:
    """Starts the runtime on one virtual GPU of each target, or on a gfx90a, and returns them.

    `check` turns the checker on. `options`, such as `"harsh=7,vram=512"`, are added to those of
    `HSA_DISPATCH_VIRTUAL`. A target that the runtime is too old for gives no GPU.
    """
    if _native.is_running():
        raise InvalidInputError("the runtime already runs; start the virtual GPU before any other")
    inherited = os.environ.get(_VARIABLE)
    chosen = "target=" + "+".join(targets) if targets else ""
    os.environ[_VARIABLE] = ",".join(filter(None, [inherited, options, chosen, "check" * check]))
    try:
        _gpu.runtime(device="virtual")
    finally:
        if inherited is None:
            del os.environ[_VARIABLE]
        else:
            os.environ[_VARIABLE] = inherited
    return _gpu.gpus()


def options() -> str:
    """The options that it runs with, as `HSA_DISPATCH_VIRTUAL` would spell them."""
    return _device().options()


def take_findings() -> list[Finding]:
    """Takes what the checker has found since the last call, in the work that has completed.

    A process that ends with findings that nobody took prints them and exits with status 1.
    """
    return [Finding(*fields) for fields in _device().take_findings()]


def counters() -> Counters:
    """The work completed so far."""
    return Counters(**_device().counters())


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Stalls every queue meanwhile. Loading code and copying device memory then wait as well."""
    _device().hold()
    try:
        yield
    finally:
        _device().release()


@functools.cache
def _device() -> _native.VirtualDevice:
    return _native.VirtualDevice()
