"""The fixture `virtual_gpu`, which pytest finds once this package is installed.

    @pytest.mark.virtual_gpu("gfx942", "gfx1201")  # without the mark: --virtual-gpu, or gfx90a
    def test_my_kernel(virtual_gpu):
        ...

A process attaches its virtual GPUs once, so the first test gets one for each target of the session.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Generator, Iterator

import pytest

from . import _native, virtual
from ._errors import Error, MemoryFaultError
from ._gpu import Gpu, gpus, runtime

NAME = "virtual_gpu"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("hsa-dispatch").addoption(
        "--virtual-gpu",
        action="append",
        metavar="TARGET",
        help="the target of the virtual_gpu fixture, for tests that name none; may be repeated",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{NAME}(*targets): run on a virtual GPU of each target")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker(NAME)
    targets = mark.args if mark else metafunc.config.getoption(NAME)
    if targets and NAME in metafunc.fixturenames:
        metafunc.parametrize(NAME, targets, indirect=True)


@pytest.fixture
def virtual_gpu(request: pytest.FixtureRequest) -> Iterator[Gpu]:
    """A virtual GPU with the checker on. The test fails if the checker finds a mistake."""
    if os.environ.get("HSA_DISPATCH_DEVICE") == "hardware":
        pytest.skip("HSA_DISPATCH_DEVICE=hardware, and a process has one kind of GPU")
    target = getattr(request, "param", None) or _default_target()
    if not _native.is_running():
        users = [item for item in request.session.items if _uses_fixture(item)]
        virtual.start(*dict.fromkeys([*map(_target_of, users), target]))
    gpu = _checked_gpu(target)
    if findings := _findings():
        pytest.fail(f"before this test, {findings}", pytrace=False)
    yield gpu
    # Other fixtures may have done work as they ended.
    if findings := _findings():
        pytest.fail(findings, pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """Makes a finding the test's own failure, and not an error of the fixture."""
    if not _uses_fixture(item):
        return (yield)
    try:
        yield
    except Exception as failure:
        # The test's own failure may be a timeout, so its work is not waited for.
        for finding in virtual.take_findings():
            failure.add_note(f"virtual GPU: {finding}")
        raise
    if findings := _findings():
        pytest.fail(findings, pytrace=False)


def _uses_fixture(item: pytest.Item) -> bool:
    return NAME in getattr(item, "fixturenames", ())


def _default_target() -> str:
    chosen = re.findall(r"(?:^|,)target=(\w+)", os.environ.get("HSA_DISPATCH_VIRTUAL", ""))
    chosen += re.findall(r"^virtual:(\w+)", os.environ.get("HSA_DISPATCH_DEVICE", ""))
    return chosen[-1] if chosen else "gfx90a"


def _target_of(item: pytest.Item) -> str:
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return parameters.get(NAME) or _default_target()


def _checked_gpu(target: str) -> Gpu:
    if not runtime().is_virtual or not {"check", "strict-fences"} & {*virtual.options().split(",")}:
        pytest.fail("a GPU was used before the virtual_gpu fixture could start its own", False)
    found = [gpu for gpu in gpus() if gpu.target == target]
    if not found:
        pytest.fail(
            f"there is no virtual {target}: {runtime().path} may be too old for it, "
            "and HSA_DISPATCH_RUNTIME chooses another",
            pytrace=False,
        )
    return found[0]


def _findings() -> str:
    """Waits for the work that is queued, as the checker has not seen that yet."""
    fault = []
    for gpu in gpus():
        # The failure of a stream is for the test to expect or not.
        with contextlib.suppress(Error):
            try:
                gpu.synchronize()
            except MemoryFaultError as error:
                fault = [f"no test can use a GPU after this fault: {error}"]
    lines = [*map(str, virtual.take_findings()), *fault]
    return "\n".join(["the virtual GPU found:", *lines]) if lines else ""
