"""What Triton asks of a driver. Only this module imports Triton when it is loaded."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from .. import _gpu, _hip
from .._array import Array
from .._errors import ArgumentError, UnsupportedError
from .._graph import GraphBuilder
from .._module import Kernel, Module
from ._compiled import Compiled, parameter_types
from ._current import Launcher, current_gpu, launcher_on
from ._params import Varying
from ._timing import DeviceInterface, current_stream, do_bench
from ._versions import fitting, misfit

# The grid, the stream, the function, two kinds of metadata and two hooks come before the arguments.
LEADING = 9
# Larger than the last cache of any GPU so far.
CACHE_BYTES = 256 << 20


class Interface:
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(misfit(f"it asks its driver for `{name}`"))


class Utils(Interface):
    def get_device_properties(self, device: int) -> dict[str, Any]:
        properties = _gpu.gpu_at(device).properties
        return {
            "arch": properties.name,
            "max_shared_mem": properties.lds_bytes,
            "max_threads_per_sm": properties.max_waves_per_compute_unit * properties.wavefront_size,
            "multiprocessor_count": properties.compute_units,
            "sm_clock_rate": properties.max_clock_mhz * 1000,
            "warpSize": properties.wavefront_size,
            "cooperativeLaunch": False,
        }

    def load_binary(
        self, name: str, code: bytes, shared: int, device: int
    ) -> tuple[Module, Kernel, int, int, int]:
        gpu = _gpu.gpu_at(device)
        module = gpu.load(code)
        kernel = module.kernel(name)
        needs = kernel.resources
        largest_group = needs.max_group_size or gpu.properties.max_group_size
        return module, kernel, needs.vgpr_count or 0, needs.private_segment_size // 4, largest_group

    def unload_module(self, module: Module) -> None:
        """It is unloaded once its last reference and its last launch are gone."""

    def set_printf_fifo_size(self, size: int) -> None:
        """Kernels wait for the host as they print, so nothing is ever dropped."""


class KernelLauncher:
    """Triton makes one for each compiled kernel, and calls it for each launch."""

    def __init__(self, source: Any, metadata: Any) -> None:
        with fitting():
            self.signature = tuple(source.signature.values())
            self.source = source
            self.types, self.metadata = parameter_types(self.signature), metadata._asdict()
        if self.metadata.get("tensordesc_meta"):
            raise UnsupportedError("tensor descriptors in hardware are not supported")
        places = [place for place, kind in enumerate(self.signature) if kind != "constexpr"]
        is_flat = [self.signature[place] for place in places] == self.types
        self.places = [LEADING + place for place in places] if is_flat else None
        self.compiled: Compiled | None = None

    def __call__(self, *given: Any) -> None:
        if len(given) != LEADING + len(self.signature):
            raise UnsupportedError(
                misfit(f"{len(self.signature)} arguments came as {len(given) - LEADING}")
            )
        launcher, kernel, _, facts, before, after = given[3:LEADING]
        if self.compiled is None:
            if not isinstance(kernel, Kernel):
                raise UnsupportedError(misfit("the launcher is not given the loaded kernel"))
            with fitting():
                self.compiled = Compiled(kernel, self.metadata, self.types)
        if isinstance(launcher, GraphBuilder):
            given = (
                *(it.param if isinstance(it, Varying) else it for it in given[:LEADING]),
                *self._with_params(given[LEADING:], ()),
            )
        if self.places is None:
            args = list(_flattened(self.signature, given[LEADING:]))
        else:
            args = [given[place] for place in self.places]
        if before is not None:
            before(facts)
        self.compiled.launch(launcher, given[:3], *args)
        if after is not None:
            after(facts)

    def _with_params(self, values: Iterable[Any], above: tuple[int, ...]) -> Iterator[Any]:
        """The params behind `argument`'s numbers, unless the code relies on their values."""
        for place, value in enumerate(values):
            path = (*above, place)
            if isinstance(value, tuple):
                yield tuple(self._with_params(value, path))
            elif not isinstance(value, Varying):
                yield value
            elif path in self.source.constants or self.source.attrs.get(path):
                raise ArgumentError(
                    f"Triton has specialised {self.source.name} on the value of the param in "
                    f"`{self.source.fn.arg_names[path[0]]}`; name that in `do_not_specialize`"
                )
            else:
                yield value.param


def _flattened(signature: Iterable[Any], values: Iterable[Any]) -> Iterator[Any]:
    for kind, value in zip(signature, values):
        if isinstance(kind, tuple):
            yield from _flattened(kind, value)
        elif kind.startswith("tensordesc"):
            with fitting():
                parts = triton.backends.driver.decompose_descriptor(value)
            yield from parts
        elif kind != "constexpr":
            yield value


class Driver(Interface, DriverBase):
    """Not a `GPUDriver`, which imports PyTorch."""

    def __init__(self) -> None:
        self.utils, self.launcher_cls = Utils(), KernelLauncher

    @classmethod
    def is_active(cls) -> bool:
        return True

    def get_current_device(self) -> int:
        return current_gpu().index

    def get_current_stream(self, device: int) -> Launcher:
        return launcher_on(_gpu.gpu_at(device))

    def get_current_target(self) -> GPUTarget:
        """`hip` selects Triton's compiler for AMD, which does not use HIP."""
        properties = current_gpu().properties
        return GPUTarget("hip", properties.name, properties.wavefront_size)

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return do_bench

    def get_device_interface(self) -> DeviceInterface:
        return DeviceInterface()

    def get_empty_cache_for_benchmark(self) -> Array:
        gpu = current_gpu()
        return gpu.empty(0 if gpu.is_virtual else CACHE_BYTES // 4)

    def clear_cache(self, cache: Array) -> None:
        current_stream().fill(cache, 0)

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cuda", _hip.ordinal(current_gpu()))

    def map_python_to_cpp_type(self, ty: str) -> str:
        return importlib.import_module("triton.backends.amd.driver").ty_to_cpp(ty)


def install() -> None:
    if "amd" not in triton.backends.backends:
        raise UnsupportedError(misfit("it was built without its compiler for AMD"))
    triton.runtime.driver.set_active(Driver())
