"""Triton's kernels through hsa-dispatch, with no PyTorch and no HIP.

    import hsa_dispatch.triton

    hsa_dispatch.triton.activate()
    add[(triton.cdiv(n, 1024),)](a, b, c, n, BLOCK=1024)  # with arrays of `gpu.array`

Only `activate` needs Triton itself. `load` runs what it has compiled ahead of time.
"""

from .. import _gpu
from ._compiled import Compiled, load
from ._current import choose_default, use
from ._params import argument
from ._timing import do_bench
from ._versions import fitting

__all__ = ["Compiled", "activate", "argument", "do_bench", "load", "use"]


def activate(gpu: _gpu.Gpu | None = None) -> None:
    """Makes this Triton's driver. Launches go to the default stream of `gpu`, or of the first GPU.

    Call it before a kernel's first launch, as Triton keeps the handles of the driver that loaded it.
    """
    with fitting():
        from ._driver import install

        install()
    choose_default(gpu or _gpu.gpu())
