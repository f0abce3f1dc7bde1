"""A small framework on HIP through ctypes, which knows nothing of the package.

Its tensors come from `hipMalloc`, and it speaks DLPack as the specification's header has it.
"""

import ctypes
import math
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import hsa_dispatch as hsa
import numpy as np
from support import code

DELETER = ctypes.CFUNCTYPE(None, c_void_p)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Managed(ctypes.Structure):
    _fields_ = (("tensor", DLTensor), ("context", c_void_p), ("deleter", DELETER))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", DELETER),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


def python_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
rename_capsule = python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, c_char_p)


class Lent:
    """uint32 values at an address. `loans` counts the capsules whose deleter has not been called."""

    def __init__(self, address, shape, strides=None, flags=None, device=(10, 0), **fields):
        self.address, self.shape, self.strides = address, shape, strides
        self.flags, self.device, self.fields = flags, device, fields
        self.loans, self.kept = 0, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **options):
        if options and self.flags is None:
            raise TypeError("this producer is older than DLPack 1")
        lists = [it and (c_int64 * len(it))(*it) for it in (self.shape, self.strides)]
        tensor = DLTensor(self.address, self.device, len(self.shape), 1, 32, 1, *lists)
        for name, value in self.fields.items():
            setattr(tensor, name, value)
        deleter = DELETER(self.delete)
        if options:
            managed = Versioned((1, 0), None, deleter, self.flags, tensor)
        else:
            managed = Managed(tensor, None, deleter)
        self.kept.append((managed, lists))
        self.loans += 1
        name = b"dltensor_versioned" if options else b"dltensor"
        return new_capsule(ctypes.addressof(managed), name, None)

    def delete(self, _):
        self.loans -= 1


def take(capsule):
    """The tensor of a legacy capsule, whose deleter is now the caller's to call."""
    managed = Managed.from_address(capsule_pointer(capsule, b"dltensor"))
    rename_capsule(capsule, b"used_dltensor")
    return managed


class Hip:
    """One stream that does not block the default one, as PyTorch's are."""

    def __init__(self, gpu):
        beside = sorted(Path(hsa.runtime().path).parent.glob("libamdhip64.so.?"))
        self.library = ctypes.CDLL(beside[-1] if beside else "libamdhip64.so")
        self.stream, self.module = c_void_p(), c_void_p()
        self.call("hipStreamCreateWithFlags", byref(self.stream), 1)
        self.call("hipModuleLoad", byref(self.module), bytes(code("kernels.hip", gpu.target)))

    def call(self, name, *arguments):
        assert getattr(self.library, name)(*arguments) == 0, name

    def launch(self, name, *values):
        function = c_void_p()
        self.call("hipModuleGetFunction", byref(function), self.module, name.encode())
        pointers = (c_void_p * len(values))(*(ctypes.addressof(value) for value in values))
        sizes = (1, 1, 1, 64, 1, 1, 0)
        self.call("hipModuleLaunchKernel", function, *sizes, self.stream, pointers, None)

    def add(self, out, values, amount):
        self.launch("plain_add", c_void_p(out), c_void_p(values), ctypes.c_uint32(amount))

    def block(self, blocker):
        """Holds the stream until the blocker opens."""
        written = Tensor(self, [0])
        self.launch(blocker.kernel.name, c_void_p(blocker.flag.address), c_void_p(written.address))

    def read(self, address, count=64):
        values = np.empty(count, "u4")
        self.call("hipStreamSynchronize", self.stream)
        ends = c_void_p(values.ctypes.data), c_void_p(address)
        self.call("hipMemcpyDtoH", *ends, c_size_t(values.nbytes))
        return values.tolist()


class Tensor(Lent):
    def __init__(self, hip, values):
        values, address = np.array(values, "u4"), c_void_p()
        size = c_size_t(math.prod(values.shape) * 4)
        hip.call("hipMalloc", byref(address), size)
        hip.call("hipMemcpyHtoD", address, c_void_p(values.ctypes.data), size)
        super().__init__(address.value, values.shape)
        self.hip = hip

    def __dlpack__(self, stream=None):
        """The consumer's stream waits for the framework's, as the protocol says."""
        event = c_void_p()
        self.hip.call("hipEventCreate", byref(event))
        self.hip.call("hipEventRecord", event, self.hip.stream)
        self.hip.call("hipStreamWaitEvent", c_void_p(stream), event, 0)
        return super().__dlpack__(stream)
