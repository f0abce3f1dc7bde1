"""Resident kernels, which stay on the GPU and take calls through memory."""

from __future__ import annotations

from typing import Any, Self

from . import _module, _native


class Ticket:
    """A call that has been posted. It may be dropped without waiting."""

    __slots__ = ("_function", "_words")

    def __init__(self, function: Function, words: list[int]) -> None:
        self._function = function
        self._words = words

    def result(self, timeout: float | None = None) -> Any:
        """Waits for the call, or for `timeout` seconds, and returns what it returned.

        That is kept until `capacity` later calls have been posted.
        """
        return self._function._resident.result(self._function._kernel, self._words, timeout)

    def query(self) -> bool:
        """Whether the call is done. It raises an error if it never will be."""
        return self._function._resident.query(self._words)

    def __repr__(self) -> str:
        return f"<Ticket for {self._function.name}>"


class Function:
    """A function of a resident kernel. It takes arguments as a kernel does.

    Its result is `None`, a `bool`, an `int` or a `float`, or for a struct its `bytes`.
    """

    __slots__ = ("_kernel", "_resident", "crew", "name", "parameters")

    def __init__(self, resident: _native.Resident, name: str) -> None:
        kernel, crew = resident.function(name)
        self._resident = resident
        self._kernel = _module.Kernel(kernel, [])
        self.name = kernel.name
        self.crew = crew
        """Who calls it: `"wave"`, `"group"` or `"grid"`."""
        self.parameters = self._kernel.parameters or ()

    def __call__(self, *args: Any) -> Any:
        """Runs it after the calls that were posted, and waits for its result."""
        return self._resident.call(self._kernel, args)

    def post(self, *args: Any) -> Ticket:
        """Queues a call, and waits only for room."""
        return Ticket(self, self._resident.post(self._kernel, args))

    def __repr__(self) -> str:
        return f"<Function {self._kernel.signature}>"


class Resident:
    """A kernel that stays on the GPU. `Module.resident` makes one, and threads may share it.

    It starts with the first call and ends by itself when idle. Leaving a `with` block stops it.
    """

    def __init__(self, module: _module.Module, name: str, options: dict[str, Any]) -> None:
        self._native = _native.Resident(module._native, name, options)
        self.gpu = module.gpu
        self.name = name
        self.groups = self._native.groups

    @property
    def function_names(self) -> list[str]:
        """The names in the list of `HSAD_RESIDENT`."""
        return self._native.function_names()

    @property
    def is_running(self) -> bool:
        """Whether the kernel is on the GPU, or on its way there."""
        return self._native.status()[0]

    @property
    def launches(self) -> int:
        """How often the kernel has been launched. If that keeps growing, `idle` is too short."""
        return self._native.status()[1]

    def function(self, name: str) -> Function:
        """The function with this name."""
        return Function(self._native, name)

    def record(self) -> _native.Event:
        """An event for all the calls so far. It has no timing."""
        return self._native.record()

    def wait(self, event: _native.Event) -> None:
        """Makes later calls wait for `event`. The host does not wait."""
        self._native.wait(event)

    def synchronize(self) -> None:
        """Waits until all calls are done. The kernel stays."""
        self._native.synchronize()

    def stop(self) -> None:
        """Waits for all calls and for the kernel's end. The next call starts it again."""
        self._native.stop()

    def abort(self) -> None:
        """Takes the kernel off the GPU, with any call that is running. Its waiters get an error."""
        self._native.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After an exception a call may be waiting for what the program will now never do.
        if kind is None:
            self.stop()
        else:
            self.abort()

    def __repr__(self) -> str:
        return f"<Resident {self.name} on GPU {self.gpu.index}>"
