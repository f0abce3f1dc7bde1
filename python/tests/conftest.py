"""Tests run on the virtual GPU with its checker, unless HSA_DISPATCH_DEVICE is `hardware`."""

import os

import hsa_dispatch as hsa
import pytest
from support import ON_HARDWARE, ROOT, Blocker, kernels_of

os.environ["TRITON_CACHE_DIR"] = str(ROOT / "target/triton-cache")
# Triton 3.9 warns if this is left to its default.
os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"

if ON_HARDWARE:

    @pytest.fixture
    def gpu():
        return hsa.gpu()

else:

    @pytest.fixture
    def gpu(virtual_gpu):
        return virtual_gpu


@pytest.fixture
def kernels(gpu):
    return kernels_of(gpu)


@pytest.fixture
def stream(gpu):
    return gpu.stream()


@pytest.fixture
def blocker(gpu, stream):
    """It comes after the stream, so that it opens before the stream is dropped."""
    blocker = Blocker(gpu)
    yield blocker
    blocker.open()


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if "CI" in os.environ and not ON_HARDWARE and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
