"""Wraps a plain bundle as a zlib-compressed one. Usage: rewrap.py BUNDLE VERSION OUTPUT."""

import hashlib
import struct
import sys
import zlib
from pathlib import Path


def main(bundle: str, version: str, output: str) -> None:
    plain = Path(bundle).read_bytes()
    packed = zlib.compress(plain)
    sizes = {
        "1": struct.pack("<I", len(plain)),
        "2": struct.pack("<II", 24 + len(packed), len(plain)),
        "3": struct.pack("<QQ", 32 + len(packed), len(plain)),
    }[version]
    header = b"CCOB" + struct.pack("<HH", int(version), 0) + sizes
    Path(output).write_bytes(header + hashlib.md5(plain).digest()[:8] + packed)


if __name__ == "__main__":
    main(*sys.argv[1:])
