"""A kernel that Triton compiled, with what its code object does not say."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _gpu
from .._errors import ArgumentError, FileError, GridError, InvalidInputError, UnsupportedError
from .._module import Kernel
from .._native import Grid, Param
from ._current import Launcher, current_gpu, launcher_on
from ._versions import fitting, misfit

# Triton appends the addresses of its global scratch memory and of its profiler's.
SCRATCH_SIZES = ("global_scratch_size", "profile_scratch_size")
DTYPES = {
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "i1": "bool",
    "u1": "bool",
    "bf16": "bfloat16",
}


class Compiled:
    """A Triton kernel with its group size, its LDS and its hidden pointers. `load` makes one.

    `compiled[groups](*args)` launches it where `use` says, or on its GPU's default stream. The
    arguments are those that were not `constexpr`, or an integer that was specialised to 1.
    """

    def __init__(
        self, kernel: Kernel, metadata: Mapping[str, Any], types: Sequence[str] | None = None
    ) -> None:
        if metadata.get("launch_cooperative_grid") or metadata.get("num_ctas", 1) != 1:
            raise UnsupportedError(f"{kernel.name} needs a cooperative launch or clusters")
        self.group_size: int = metadata["num_warps"] * metadata["warp_size"]
        self.lds: int = metadata["shared"]
        """The bytes of LDS that each group needs."""
        self._scratch = [metadata[name] or 0 for name in SCRATCH_SIZES if name in metadata]
        self._count = len(kernel.parameters or ()) - len(self._scratch)
        if types is not None and len(types) != self._count:
            counts = f"{self._count} parameters beside the hidden ones, and not {len(types)}"
            raise UnsupportedError(misfit(f"the code of {kernel.name} has {counts}"))
        self.kernel = kernel.typed(*map(_declaration, types or ()))
        """The plain kernel, whose last parameters are the hidden pointers."""
        self._nulls = None if any(self._scratch) else [None] * len(self._scratch)
        self._last_grid: tuple[object, Grid | None] = None, None

    def grid(self, groups: int | Sequence[int]) -> Grid:
        """The grid of this many programs on each axis."""
        return Grid(groups=groups, group_size=self.group_size, lds=self.lds)

    def launch(self, on: Launcher, groups: int | Sequence[int], *args: Any) -> Any:
        """Launches it on a stream, or records it. As in Triton, an empty grid does nothing."""
        if len(args) != self._count:
            raise ArgumentError(
                f"cannot launch {self.kernel.name}: it takes {self._count} arguments, but got "
                f"{len(args)}; leave out those that were constants when it was compiled"
            )
        groups = tuple(groups) if isinstance(groups, Iterable) else (groups,)
        known, grid = self._last_grid
        if grid is None or groups != known:
            if 0 in groups:
                return None
            if any(isinstance(size, Param) for size in groups):
                return self._launch_with_param(on, groups, args)
            grid = self.grid(groups)
            self._last_grid = groups, grid
        hidden = self._nulls
        if hidden is None:
            count = math.prod(groups)
            hidden = [on.gpu.zeros(size * count, "u1") if size else None for size in self._scratch]  # type: ignore[misc]
        return on.launch(self.kernel, grid, *args, *hidden)

    def _launch_with_param(
        self, builder: Any, groups: tuple[Any, ...], args: tuple[Any, ...]
    ) -> Any:
        [param, *others] = {size for size in groups if isinstance(size, Param)}
        if others or self._nulls is None:
            raise GridError(
                "a grid can have one param, and none if the kernel needs scratch memory"
            )
        grid = builder.map(
            param, lambda new: self.grid([new if it is param else it for it in groups])
        )
        return builder.launch(self.kernel, grid, *args, *self._nulls)

    def __getitem__(self, groups: int | Sequence[int]) -> Callable[..., Any]:
        if callable(groups):
            raise GridError("a compiled kernel takes its grid as numbers, and not as a function")
        return functools.partial(self.launch, launcher_on(self.kernel.gpu), groups)

    def __repr__(self) -> str:
        return (
            f"<Compiled {self.kernel.name}: groups of {self.group_size}, {self.lds} bytes of LDS>"
        )


def load(source: Any, gpu: _gpu.Gpu | None = None) -> Compiled:
    """Loads the result of `triton.compile`, or a `NAME.hsaco` with Triton's `NAME.json` beside it.

    Triton's cache has those two files for each kernel. Loading them does not need Triton.
    """
    gpu = gpu or current_gpu()
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "asm"):
            raise TypeError(f"expected a path or a CompiledKernel, not {type(source).__name__}")
        with fitting():
            metadata, code = source.metadata._asdict(), source.asm["hsaco"]
            types = parameter_types(source.src.signature.values())
            return Compiled(gpu.load(code).kernel(metadata["name"]), metadata, types)
    module, path = gpu.load(source), Path(source).with_suffix(".json")
    try:
        metadata = json.loads(path.read_bytes())
        return Compiled(module.kernel(metadata["name"]), metadata)
    except OSError as cause:
        raise FileError(f"cannot read the LDS size from {path}: {cause.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as cause:
        raise InvalidInputError(f"{path} is not Triton's metadata: {cause!r}") from None


def parameter_types(signature: Iterable[Any]) -> list[str]:
    """Triton's name for the type of each parameter of the code, with tuples flattened."""
    kinds = [kind for kind in _flattened(signature) if kind != "constexpr"]
    if any(kind.startswith("tensordesc") for kind in kinds):
        from triton.backends.driver import expand_signature

        return expand_signature(kinds, None, "tensordesc")
    return kinds


def _flattened(signature: Iterable[Any]) -> Iterator[str]:
    for kind in signature:
        yield from _flattened(kind) if isinstance(kind, tuple) else [kind]


def _declaration(kind: str) -> str | None:
    if kind.startswith("*"):
        return "const void*" if kind.startswith("*k") else None
    return DTYPES.get(kind)
