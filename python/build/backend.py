"""The build backend: maturin, with the program and the libraries of `trace` and `virtual` added.

maturin builds one crate, and copies a folder named after the module into the wheel as its data.
The program then lands in the environment's `bin`, and looks for its libraries in `../lib`.
"""

import contextlib
import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

PACKAGES = ("hsa-dispatch-cli", "hsa-dispatch-tracer", "virtual-gpu-preload")
# With the module among them, the dependencies get its features, and maturin need not build them again.
MODULE = "hsa-dispatch-python"
DATA = Path("hsa_dispatch._native.data")


def products() -> Iterator[tuple[Path, str]]:
    """Builds the packages, and yields each file with its folder in the data."""
    if not shutil.which("cargo"):
        raise SystemExit("building hsa-dispatch needs Rust; see https://rustup.rs")
    command = ["cargo", "build", "--release", "--locked"]
    command += ["--message-format=json-render-diagnostics"]
    command += [f"--package={package}" for package in (*PACKAGES, MODULE)]
    messages = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    for message in map(json.loads, messages):
        kinds = message.get("target", {}).get("kind", ())
        for file in map(Path, message.get("filenames", ())):
            if "bin" in kinds:
                yield file, "scripts"
            elif "cdylib" in kinds and file.suffix == ".so" and MODULE not in message["package_id"]:
                yield file, "data/lib/hsa-dispatch"
    yield Path("crates/hsa-dispatch/include/hsad_resident.h"), "data/include"


@contextlib.contextmanager
def data() -> Iterator[None]:
    try:
        for file, folder in products():
            (DATA / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, DATA / folder)
        yield
    finally:
        shutil.rmtree(DATA, ignore_errors=True)


def build_wheel(*args: Any, **kwargs: Any) -> str:
    with data():
        return maturin.build_wheel(*args, **kwargs)


def build_editable(*args: Any, **kwargs: Any) -> str:
    with data():
        return maturin.build_editable(*args, **kwargs)
