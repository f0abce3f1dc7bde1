"""The pytest fixture, as another project's tests would use it."""

import os
import subprocess
import sys

from support import PATIENCE, environment

TESTS = """
import pytest
from support import ONE, kernels_of

def store(gpu, index):
    gpu.default_stream.launch(kernels_of(gpu).store_at, ONE, gpu.zeros(4, "u4"), index)

def test_outside(virtual_gpu):
    store(virtual_gpu, 4)

@pytest.mark.virtual_gpu("gfx90a", "gfx1030")
def test_inside(virtual_gpu, request):
    assert virtual_gpu.target == request.node.callspec.id
    store(virtual_gpu, 3)

def test_unmarked(virtual_gpu):
    assert virtual_gpu.target == "gfx906"
"""


def test_it_gives_the_chosen_target_and_fails_a_test_on_a_finding(tmp_path):
    (tmp_path / "test_theirs.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-v", "--virtual-gpu", "gfx906", tmp_path]
    variables = environment(HSA_DISPATCH_DEVICE="", HSA_DISPATCH_VIRTUAL="")
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, "cwd": tmp_path}
    report = subprocess.run(command, env=variables, check=False, **options).stdout
    assert "test_outside[gfx906] FAILED" in report, report
    assert "access outside a buffer" in report and "store_at" in report
    assert "1 failed, 3 passed in" in report.split(os.linesep)[-2], report
