"""Calls every function of the header with each pointer null, and each handle wrong.

The other arguments are valid, so the error must be about the one that is not.
"""

import ctypes
import os
import re
from ctypes import byref, c_char_p, c_float, c_size_t, c_void_p
from pathlib import Path

INVALID_INPUT = 1
HANDLES = (
    "gpu",
    "module",
    "kernel",
    "stream",
    "event",
    "prepared",
    "graph",
    "arena",
    "buffer_pool",
    "resident",
)
BEFORE_BUILD = ("graph_add_", "graph_bind", "graph_declare", "graph_map", "graph_param")
MAY_BE_NULL = {
    "init": {"device", "runtime_path"},
    "free": {"pointer"},
    "stream_create": {"options"},
    "resident_create": {"options"},
    "resident_max_groups": {"options"},
    "resident_post": {"ticket"},
    "launch": {"event"},
    "launch_packed": {"event"},
    "submit": {"event"},
    "graph_add": {"node"},
    "graph_add_packed": {"node"},
    "conv2d_find": {"time_ns"},
    "graph_add_copy": {"node"},
    "graph_add_copy_2d": {"node"},
    "graph_add_upload": {"node"},
    "graph_add_fill": {"node"},
    "graph_add_fill_param": {"node"},
    "graph_map": {"user"},
    "stream_free": {"pointer"},
    "stream_wait_for_hip": {"hip_stream"},
    "stream_hand_to_hip": {"hip_stream", "event"},
    "stream_set_signal": {"event"},
}

hsad = ctypes.CDLL("lib/libhsad.so")
hsad.hsad_last_error.restype = c_char_p


def call(function: str, *args: object) -> int:
    values = [c_size_t(arg) if isinstance(arg, int) else arg for arg in args]
    return getattr(hsad, f"hsad_{function}")(*values)


def create(function: str, *args: object) -> c_void_p:
    result = c_void_p()
    assert call(function, *args, byref(result)) == 0, hsad.hsad_last_error()
    return result


def sizes(*values: int) -> object:
    return (c_size_t * len(values))(*values)


def valid_values() -> dict[str, object]:
    gpu = create("gpu_get", 0)
    path = os.environ["KERNELS"].encode()
    module = create("module_load", gpu, path)
    kernel = create("module_kernel", module, b"nothing")
    functions = create("module_load", gpu, os.environ["RESIDENT"].encode())
    stream = create("stream_create", gpu, None)
    grid = sizes(128, 1, 1, 0, 0, 0, 0, 0, 1, *[0] * 7)
    graph, recording = create("graph_create", stream), create("graph_create", stream)
    for each in (graph, recording):
        assert call("graph_add", each, kernel, grid, None, 0, None, 0, None) == 0
        create("graph_param", each, 0, sizes(0), 4)
    assert call("graph_build", graph) == 0
    memory = ("to", "from", "a", "b", "c", "sum", "input", "filter", "output", "workspace")
    return {
        "gpu": gpu,
        "module": module,
        "kernel": kernel,
        "stream": stream,
        "event": create("stream_record", stream),
        "prepared": create("prepare", stream, kernel, grid, None, 0),
        "graph": graph,
        "recording": recording,
        "arena": create("arena_create", gpu, 4096),
        "buffer_pool": create("buffer_pool_create", gpu),
        "place": sizes(32, create("alloc_host", gpu, 64).value or 0, 0, 0),
        "map": ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)(lambda *_: None),
        "kind": 0,
        "resident": create("resident_create", functions, b"worker", None),
        "grid": grid,
        "shape": sizes(120, *[1] * 8, 0, 0, 1, 1, 1, 1),
        "trans_a": ord("N"),
        "trans_b": ord("N"),
        "alpha": c_float(1),
        "beta": c_float(0),
        "node": 0,
        "bytes": 4,
        "workspace_bytes": 4,
        **{name: create("alloc_host", gpu, 64) for name in (*memory, "pointer")},
    }


def valid_value(known: dict[str, object], kind: str, name: str) -> object:
    if kind == "const char *":
        return b"counter"
    if kind == "const struct hsad_place *":
        return known["place"]
    is_output = "**" in kind or kind == "size_t *"
    if name in known and not is_output:
        return known[name]
    return sizes(*[0] * 16) if "*" in kind else 1


def main() -> None:
    header = re.sub(r"//.*", "", Path("include/hsad.h").read_text())
    known, calls = valid_values(), 0
    functions = re.findall(r"hsad_status hsad_(\w+)\(([^)]*)\)", header)
    for function, text in functions:
        parameters = [re.findall(r"(.*?)(\w+)$", p.strip())[0] for p in text.split(",")]
        for index, (kind, name) in enumerate(parameters):
            wrong: list[tuple[object, str]] = []
            if ("*" in kind or name == "map") and name not in MAY_BE_NULL.get(function, ()):
                wrong.append((None, f"`{name}` is NULL"))
            for handle in HANDLES:
                if kind.endswith(f"hsad_{handle} *"):
                    others = (known[other] for other in HANDLES if other != handle)
                    wrong += [(other, f"not a live hsad_{handle}") for other in others]
            for value, words in wrong:
                args = [valid_value(known, *parameter) for parameter in parameters]
                if function.startswith(BEFORE_BUILD):
                    args[0] = known["recording"]
                args[index] = value
                status = call(function, *args)
                message = hsad.hsad_last_error().decode()
                failure = f"{function}, {name}: {status}, {message}"
                assert status == INVALID_INPUT and words in message, failure
                calls += 1
    assert len(functions) >= 60 and calls >= 500, (len(functions), calls)


if __name__ == "__main__":
    main()
