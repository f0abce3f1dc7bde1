"""NumPy's side of the .npy tests. Usage: cases.py write|compare FOLDER.

`write` saves good-NAME.npy with its plain bytes as good-NAME.raw, and bad-WORD.npy, whose error
must mention WORD. `compare` checks that each good-NAME.ours loads as the same array.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
SHAPES = [(), (0,), (1,), (7,), (3, 5), (2, 0, 4), (2, 3, 4), (3, 1, 2, 5), (1,) * 32]


def filled(dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    values = np.random.default_rng(1).integers(0, 100, size=(2, *shape))
    both = values[0] + 1j * values[1] if "c" in dtype else values[0]
    return np.asarray(both).astype(dtype)


def good() -> Iterator[tuple[NDArray[Any], tuple[int, int]]]:
    for dtype in TYPES.split():
        for order in "<>":
            yield filled(order + dtype, (2, 3)), (1, 0)
            yield np.asfortranarray(filled(order + dtype, (2, 3))), (1, 0)
    for shape in SHAPES:
        for major in (1, 2, 3):
            yield filled("<f4", shape), (major, 0)
            yield filled(">i2", shape).T, (major, 0)


def write(folder: Path) -> None:
    for number, (array, version) in enumerate(good()):
        with (folder / f"good-{number}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=version)
        plain = array.astype(array.dtype.newbyteorder("<"))
        (folder / f"good-{number}.raw").write_bytes(plain.tobytes(order="C"))
    np.save(folder / "bad-objects.npy", np.array([{}, None]))
    np.save(folder / "bad-strings.npy", np.array(["a", "bc"]))
    np.save(folder / "bad-fields.npy", np.zeros(2, dtype=[("x", "f4"), ("y", "i4")]))
    np.save(folder / "bad-dates.npy", np.array(["2020-01-01"], dtype="datetime64[D]"))
    np.save(folder / "bad-extended.npy", np.zeros(2, dtype=np.longdouble))
    np.savetxt(folder / "bad-numpy.save.npy", np.zeros(2))
    with (folder / "bad-npz.npy").open("wb") as file:
        np.savez(file, a=np.zeros(2))


def compare(folder: Path) -> None:
    for path in folder.glob("good-*.npy"):
        theirs, ours = np.load(path), np.load(path.with_suffix(".ours"))
        if ours.dtype != theirs.dtype.newbyteorder("<") or not np.array_equal(ours, theirs):
            sys.exit(f"{path.name}: {ours!r} differs from {theirs!r}")


if __name__ == "__main__":
    {"write": write, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
