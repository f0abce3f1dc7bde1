"""One class of exception for each kind of error. Most are also the built-in one that fits."""

from collections.abc import Sequence


class Error(Exception):
    """The base of all errors of this package. Its text has the cause and the fix."""

    fix: str | None = None
    """What to do about it, if that is known."""
    status: int | None = None
    """The HSA runtime's own code, if the error came from there."""
    kernels: Sequence[str] = ()
    """The kernels that were in flight at a queue's failure, a memory fault or a timeout."""


class NoRuntimeError(Error):
    """The HSA runtime's library, `libhsa-runtime64`, could not be loaded."""


class NoGpuError(Error):
    """There is no such GPU, or none at all."""


class AccessError(Error, PermissionError):
    """The driver's device node refused this user."""


class FileError(Error, OSError):
    """A file could not be read."""


class CodeObjectError(Error, ValueError):
    """The file is not a code object that this GPU and runtime can load."""


class NotFoundError(Error, LookupError):
    """No kernel or variable has that name, or several have."""


class ArgumentError(Error, TypeError, ValueError):
    """The arguments do not match the kernel's parameters."""


class GridError(Error, ValueError):
    """The grid, or its LDS or stack, does not fit the kernel or the GPU."""


class InvalidInputError(Error, ValueError):
    """Another value that the caller passed is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """The GPU, the runtime or this package lacks the feature."""


class OutOfResourcesError(Error, MemoryError):
    """Memory, queues or signals ran out."""


class WaitTimeoutError(Error, TimeoutError):
    """A wait ran out of time. The work may still complete."""


class QueueFailedError(Error):
    """The stream stopped: a trap, a failed assertion, an abort, or a failure that it waited on."""


class MemoryFaultError(Error):
    """A GPU touched memory that it may not. The process cannot use any GPU again."""

    address: int | None = None
    """The address of the fault."""


class ForkedError(Error):
    """The process is a forked child of the one that started the runtime."""


class HsaError(Error):
    """The HSA runtime refused a call; see `status`."""


# By the names of the library's `ErrorKind`.
CLASSES: dict[str, type[Error]] = {
    "NoRuntime": NoRuntimeError,
    "NoGpu": NoGpuError,
    "Permission": AccessError,
    "Io": FileError,
    "CodeObject": CodeObjectError,
    "NotFound": NotFoundError,
    "Arguments": ArgumentError,
    "Grid": GridError,
    "InvalidInput": InvalidInputError,
    "Unsupported": UnsupportedError,
    "OutOfResources": OutOfResourcesError,
    "Timeout": WaitTimeoutError,
    "QueueFailed": QueueFailedError,
    "MemoryFault": MemoryFaultError,
    "Forked": ForkedError,
    "Runtime": HsaError,
}


def make(
    kind: str,
    text: str,
    fix: str | None,
    status: int | None,
    address: int | None,
    kernels: list[str],
) -> Error:
    """The exception for an error of the library."""
    if kind == "Forked":
        text += ', as multiprocessing\'s start method "spawn" does'
    error = CLASSES.get(kind, Error)(text)
    error.fix, error.status, error.kernels = fix, status, tuple(kernels)
    if isinstance(error, MemoryFaultError):
        error.address = address
    return error
