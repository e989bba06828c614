"""Makes it cheap to repeat tests on further drivers, as `./dev test` does."""

import contextlib
import hashlib
import io
import os
import pickle
import sys
from pathlib import Path

import modelc

# Those whose results can depend on the driver, and one in how many of their tests make a sample.
SUITES = {
    "test_node_suite.py": 16,
    "test_ordinary_faults.py": 16,
    "test_element_types.py": 32,
    "test_math_accuracy.py": 16,
    "test_float64.py": 32,
    "test_random_graphs.py": 32,
    "test_long_loops.py": 4,
    "test_processes.py": 6,
}
# These take the place of SUITES on a device, by its name in tools/dev/testing.py.
_ROUGH = {name: 2 * step for name, step in SUITES.items()}
_OWN_SUITES = {
    "the-rough-device": {**_ROUGH, "test_edge_values.py": 1},
    "the-rough-device-as-NVIDIA": {**_ROUGH, "test_precision.py": 16, "test_attention.py": 16},
    "the-GPU-assisted-layers": {"test_random_graphs.py": 16},
}


def choose(items, device, rotation, everything):
    """A sample of each suite. It differs from device to device, and from commit to commit."""

    def rank(item):
        return hashlib.sha256(f"{rotation} {device} {item.nodeid}".encode()).digest()

    chosen = set()
    for name, step in _OWN_SUITES.get(device, SUITES).items():
        suite = sorted((item for item in items if item.path.name == name), key=rank)
        chosen.update(suite if everything else suite[::step])
    return [item for item in items if item in chosen]


def share_compiles(cache, compile_now):
    """A replacement for `run_program` that keeps in `cache` what no device can change."""

    def record(arguments, folder, bundle):
        with contextlib.redirect_stderr(io.StringIO()) as notes:
            try:
                compile_now(arguments, folder)
            except modelc.CompileError as error:
                return error
        return notes.getvalue(), bundle.read_bytes()

    def run_compiler(arguments, folder, **options):
        flags = " ".join(map(str, arguments)).replace(folder, "")
        if "native" in flags or "--emit" in flags or not str(arguments[-1]).startswith(folder):
            return compile_now(arguments, folder, **options)
        files = [file.read_bytes() for file in sorted(Path(folder).iterdir())]
        entry = cache / hashlib.sha256(pickle.dumps([flags, files])).hexdigest()
        bundle = Path(arguments[arguments.index("-o") + 1])
        if not entry.exists():
            # Another worker may be reading it.
            own = entry.with_suffix(f".{os.getpid()}")
            own.write_bytes(pickle.dumps(record(arguments, folder, bundle)))
            own.replace(entry)
        result = pickle.loads(entry.read_bytes())
        if isinstance(result, Exception):
            raise result
        print(result[0], end="", file=sys.stderr)
        bundle.write_bytes(result[1])

    return run_compiler
