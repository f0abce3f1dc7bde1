"""A graph's params as arguments of Triton, which knows only plain numbers."""

from __future__ import annotations

from typing import Any

from .._native import Param


class Varying:
    param: Param


class VaryingInt(int, Varying):
    pass


class VaryingFloat(float, Varying):
    pass


def argument(value: Any) -> Any:
    """A graph's param as a number for `kernel[grid](...)`. Any other value stays as it is.

    Name an integer in the kernel's `do_not_specialize`, or Triton may compile its value in. Arithmetic
    on the result gives plain numbers, which `Graph.set` does not change: use `GraphBuilder.map`.
    """
    if not isinstance(value, Param):
        return value
    number = (VaryingInt if hasattr(value.value, "__index__") else VaryingFloat)(value.value)
    number.param = value
    return number
