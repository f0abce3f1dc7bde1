"""Triton's driver interface is not stable, so a misfit has to say what it is."""

import contextlib
import sys
from collections.abc import Iterator

from .._errors import Error, UnsupportedError

TRIED = "3.9"


def misfit(cause: object) -> str:
    version = getattr(sys.modules.get("triton"), "__version__", None)
    found = f"Triton {version} does not fit" if version else "Triton cannot be imported"
    return (
        f"{found}: {cause}; hsa-dispatch has been tried with Triton {TRIED}, "
        f"which `pip install 'triton~={TRIED}.0'` installs"
    )


@contextlib.contextmanager
def fitting() -> Iterator[None]:
    """Around code that relies on Triton's internals."""
    try:
        yield
    except Error:
        raise
    except (AttributeError, ImportError, KeyError, TypeError) as cause:
        raise UnsupportedError(misfit(cause)) from cause
