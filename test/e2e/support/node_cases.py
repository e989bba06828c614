"""The node cases that come with the onnx package, and the list of those that are refused.

`./dev run python test/e2e/support/node_cases.py [--listed] [PATTERN]` brings the list up to date.
It only imports each model, so it needs no device.
"""

import argparse
import contextlib
import io
import os
import re
from pathlib import Path
from unittest import mock

import onnx
from onnx import numpy_helper

import modelc
import modelc.backend

# The GPU kit brings the toolchain's cases, for which the list of refusals holds.
FOLDER = Path(
    os.environ.get("MODELC_TEST_NODE_CASES")
    or Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
)
NAMES = sorted(path.name.removeprefix("test_") for path in FOLDER.iterdir())
REFUSALS = Path(__file__).parents[1] / "node_refusals.txt"
HEADER = "# The node cases that modelc refuses, and why. node_cases.py writes this file.\n"

_READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def load(name):
    """The case's model, its inputs and its expected outputs."""
    folder = FOLDER / f"test_{name}"
    model = onnx.load(folder / "model.onnx")

    def read(kind, values):
        for index, value in enumerate(values):
            proto, convert = _READERS[value.type.WhichOneof("value")]
            yield convert(
                proto.FromString((folder / "test_data_set_0" / f"{kind}_{index}.pb").read_bytes())
            )

    return model, list(read("input", model.graph.input)), list(read("output", model.graph.output))


def summarize(error):
    """The first problem, without the names of the file and the node."""
    line = str(error).splitlines()[0].removeprefix("model.onnx: ")
    return line[line.index("' (") + 2 :] if line.startswith("node '") else line


def read_refusals():
    lines = REFUSALS.read_text().removeprefix(HEADER).splitlines()
    return dict(line.split(": ", 1) for line in lines)


def find_refusal(name):
    model, inputs, _ = load(name)
    # With --emit there is no bundle to open.
    with mock.patch("modelc._compile.Bundle"), contextlib.redirect_stderr(io.StringIO()):
        try:
            modelc.backend.prepare(model, _flags=["--emit=graph"]).compile(inputs)
        except modelc.CompileError as error:
            return summarize(error)
    return None


def main():
    parser = argparse.ArgumentParser(description="Updates the list of refused node cases.")
    parser.add_argument("pattern", nargs="?", default="", help="try only the cases that match")
    parser.add_argument("--listed", action="store_true", help="try only the cases in the list")
    arguments = parser.parse_args()
    reasons = read_refusals()
    for name in NAMES:
        if re.search(arguments.pattern, name) and (name in reasons or not arguments.listed):
            reasons[name] = find_refusal(name)
    lines = [f"{name}: {reasons[name]}\n" for name in NAMES if reasons.get(name)]
    REFUSALS.write_text(HEADER + "".join(lines))
    print(f"{len(lines)} of {len(NAMES)} cases are refused")


if __name__ == "__main__":
    main()
