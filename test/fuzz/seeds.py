"""Writes a fuzzer's first inputs: `seeds.py NAME FOLDER` fills FOLDER/seeds."""

import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

TESTS = Path(__file__).resolve().parents[1] / "e2e"
sys.path[:0] = [str(TESTS / "support"), str(TESTS.parents[1] / "tools")]

import caffe_cases  # noqa: E402
import modelc  # noqa: E402
import node_cases  # noqa: E402
import tflite_cases  # noqa: E402
import tflite_graphs  # noqa: E402
from harness import floats, parse, with_constant_inputs  # noqa: E402
from litert import Fed, Stored  # noqa: E402

MAX_BYTES = 6000
# Between them they have what the node cases lack: other domains, functions and symbolic sizes.
MODEL_TESTS = [
    "onnx/test_control_flow",
    "onnx/test_float_sizes",
    "onnx/test_microsoft_operators",
    "onnx/test_quantized",
    "kernels/test_random_graphs",
    "onnx/test_random_operators",
    "cli/test_refusals",
    "onnx/test_selection",
    "onnx/test_sequences",
    "onnx/test_standard_operators",
]


def node_models():
    """Each case with constants for its small operands, which are the ones that decide shapes."""
    for name in node_cases.NAMES:
        # They are long, and hold only operators that other cases have.
        if "_expanded" in name:
            continue
        model, inputs, _ = node_cases.load(name)
        small = {
            value.name: array
            for value, array in list(zip(model.graph.input, inputs))[1:]
            if isinstance(array, np.ndarray) and array.ndim <= 1 and array.size <= 8
        }
        yield with_constant_inputs(model, small)


def models_of_tests():
    """The first model that each test would compile."""
    models = []

    def keep(model, *_, **__):
        if isinstance(model, onnx.ModelProto):
            models.append(model)
        pytest.skip()

    with mock.patch.object(modelc, "compile", keep):
        pytest.main(["-qq", "-rN", "--tb=no", *(f"{TESTS}/{t}.py" for t in MODEL_TESTS)])
    return models


def model_with_external_data(folder):
    model = parse("(float[4] x) => (y) { y = Add(x, w) }", w=floats(4))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, size_threshold=0)
    return onnx.load(folder / "model.onnx", load_external_data=False)


def onnx_seeds(folder):
    for model in [
        *node_models(),
        *models_of_tests(),
        model_with_external_data(folder / "external"),
    ]:
        # A large weight becomes an input.
        for tensor in [t for t in model.graph.initializer if t.ByteSize() > MAX_BYTES / 4]:
            model.graph.initializer.remove(tensor)
            model.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
        if model.ByteSize() <= MAX_BYTES:
            yield model.SerializeToString()


def bundle_seeds(folder):
    loop = """(float[2] x, int64 n) => (y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] a) => (bool d, float[2] z) {
            z = Neg(a)  s = ReduceSum<keepdims = 0>(z)  d = Less(s, zero) }> }"""
    branch = """(float[2] x, bool c) => (y) { y = If(c) <
        then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Abs(x) }> }"""
    gather = parse("(int32[n] i) => (y) { y = Gather(w, i) }", w=floats(5))
    state = {"state": {"h": "g"}}
    cases = [
        (parse("(float[n, 4] x, float[m, 4] h) => (y) { y = Add(x, h) }"), {}),
        (parse("(float[4] x, float[4] h) => (y, g) { y = Neg(h)  g = Abs(x) }"), state),
        (parse("(float[1] x, float[n] h) => (g) { g = Concat<axis = 0>(h, x) }"), state),
        (parse("(float[4] x) => (y) { y = Neg(x) }"), {"target": "cpu", "self_check": True}),
        (parse(loop, zero=np.float32(0)), {}),
        (parse(loop.replace("Less(s, zero)", "Identity(c)")), {}),
        (parse(branch), {}),
        (parse("(int32[4] x) => (y) { y = NonZero(x) }"), {}),
        (gather, {}),
        (gather, {"target": ["cpu", "portable"]}),
    ]
    for model, options in cases:
        modelc.compile(model, **options).save(folder / "seed.mcb")
        yield (folder / "seed.mcb").read_bytes()


def tflite_seeds(_):
    for family in [*tflite_cases.FAMILIES, tflite_cases.mediapipe]:
        for case in family():
            yield case.build()[0].serialize()
            # With constants alone, the Builder folds the operator.
            yield with_constant_operands(case).build()[0].serialize()
    for model in tflite_graphs.all_models():
        yield model.serialize()


def with_constant_operands(case):
    def fix(operand):
        if not isinstance(operand, Fed):
            return operand
        return Stored(operand.values, operand.kind) if operand.kind else operand.values

    fed = [each.kind or each.values.dtype for each in case.operands if isinstance(each, Fed)]
    return replace(case, operands=tuple(map(fix, case.operands)), kinds=case.kinds or fed[:1])


def caffe_seeds(_):
    """Each is a prototxt, a zero byte and a caffemodel."""
    for net in [
        *(net for net, _ in caffe_cases.CASES),
        caffe_cases.detector(2),
        caffe_cases.small_net(),
    ]:
        for old in (False, True):
            yield net.prototxt(old=old).encode() + b"\0" + net.caffemodel(old=old)


def main(name, folder):
    makers = {
        "onnx": onnx_seeds,
        "tflite": tflite_seeds,
        "caffe": caffe_seeds,
        "bundle": bundle_seeds,
    }
    seeds = set(makers[name](folder))
    (folder / "seeds").mkdir()
    for number, seed in enumerate(sorted(seeds)):
        (folder / "seeds" / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
