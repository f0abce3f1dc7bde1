"""Launches kernels on AMD GPUs through the HSA runtime, without HIP.

    import numpy as np, hsa_dispatch as hsa

    gpu = hsa.gpu(0)
    vadd = gpu.load("vadd.hsaco").kernel("vadd")
    a, c = gpu.array(np.arange(1024, dtype="f4")), gpu.empty(1024, "f4")
    gpu.stream().launch(vadd, hsa.Grid(items=1024, group_size=256), a, a, c, 1024)
    print(c.numpy())

`ops` has the operators, `virtual` the virtual GPU, and `hsa_dispatch.triton` the Triton driver.
"""

from . import ops, virtual
from ._array import Array
from ._dlpack import from_dlpack
from ._errors import (
    AccessError,
    ArgumentError,
    CodeObjectError,
    Error,
    FileError,
    ForkedError,
    GridError,
    HsaError,
    InvalidInputError,
    MemoryFaultError,
    NoGpuError,
    NoRuntimeError,
    NotFoundError,
    OutOfResourcesError,
    QueueFailedError,
    UnsupportedError,
    WaitTimeoutError,
)
from ._gpu import Gpu, Properties, Runtime, gpu, gpus, runtime
from ._graph import GraphBuilder
from ._module import Kernel, Module, Occupancy, Parameter, Resources, Variable
from ._native import (
    RESIDENT_HEADER,
    Event,
    Graph,
    Grid,
    Node,
    Param,
    Pointer,
    Prepared,
    __version__,
)
from ._pool import Arena, Pool
from ._resident import Function, Resident, Ticket
from ._stream import Stream

__all__ = [
    "RESIDENT_HEADER",
    "AccessError",
    "Arena",
    "ArgumentError",
    "Array",
    "CodeObjectError",
    "Error",
    "Event",
    "FileError",
    "ForkedError",
    "Function",
    "Gpu",
    "Graph",
    "GraphBuilder",
    "Grid",
    "GridError",
    "HsaError",
    "InvalidInputError",
    "Kernel",
    "MemoryFaultError",
    "Module",
    "NoGpuError",
    "NoRuntimeError",
    "Node",
    "NotFoundError",
    "Occupancy",
    "OutOfResourcesError",
    "Param",
    "Parameter",
    "Pointer",
    "Pool",
    "Prepared",
    "Properties",
    "QueueFailedError",
    "Resident",
    "Resources",
    "Runtime",
    "Stream",
    "Ticket",
    "UnsupportedError",
    "Variable",
    "WaitTimeoutError",
    "__version__",
    "from_dlpack",
    "gpu",
    "gpus",
    "ops",
    "runtime",
    "virtual",
]

# Tracebacks and `help` show where a class is imported from, and not the private module.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
