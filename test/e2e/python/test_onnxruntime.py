"""Each test with `ort` runs on ONNX Runtime and on `modelc.onnxruntime`, and must pass on both."""

import queue
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import modelc.onnxruntime
from harness import assert_close, floats, parse

WEIGHT, BIAS, X = floats(3, 4), floats(4), floats(5, 3)
Y = X @ WEIGHT + BIAS
CPU = ["CPUExecutionProvider"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("bundles"))


@pytest.fixture(autouse=True)
def model_file(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODELC_BUNDLE_CACHE", cache)
    model = parse(
        """(float[n, 3] x, float[4] bias) => (float[n, 4] y, int64[2] size) {
            a = MatMul(x, w) y = Add(a, bias) size = Shape(y)
        }""",
        w=WEIGHT,
        bias=BIAS,
    )
    model.producer_name, model.doc_string = "maker", "what it does"
    onnx.helper.set_model_props(model, {"character": "a\nb"})
    onnx.save(model, "m.onnx")


@pytest.fixture(params=[onnxruntime, modelc.onnxruntime], ids=["theirs", "ours"])
def ort(request):
    return request.param


def describe(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def open_text(ort, text, **constants):
    return ort.InferenceSession(parse(text, **constants).SerializeToString(), providers=CPU)


def test_ports_and_metadata(ort):
    session = ort.InferenceSession("m.onnx", providers=CPU)
    assert describe(session.get_inputs()) == [("x", "tensor(float)", ["n", 3])]
    assert describe(session.get_overridable_initializers()) == [("bias", "tensor(float)", [4])]
    assert describe(session.get_outputs()) == [
        ("y", "tensor(float)", ["n", 4]),
        ("size", "tensor(int64)", [2]),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.description) == ("maker", "what it does")
    assert (meta.graph_name, meta.version) == ("test", 2**63 - 1)
    assert meta.custom_metadata_map == {"character": "a\nb"}
    assert (session.get_providers(), session.get_provider_options()) == (CPU, {CPU[0]: {}})


def test_options(ort):
    options = ort.SessionOptions()
    assert options.graph_optimization_level == ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode, options.intra_op_num_threads = ort.ExecutionMode.ORT_PARALLEL, 1
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_free_dimension_override_by_name("n", 5)
    session = ort.InferenceSession("m.onnx", options, CPU)
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.disable_prepacking") == "1"
    assert session.get_inputs()[0].shape == [5, 3]
    run_options = ort.RunOptions()
    assert_close(session.run(["y"], {"x": X}, run_options)[0], Y)
    run_options.terminate = True
    with pytest.raises(Exception, match="terminate"):
        session.run(["y"], {"x": X}, run_options)


def test_an_unknown_provider_is_a_warning(ort):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession("m.onnx", providers=[("CUDAExecutionProvider", {}), *CPU])
    assert session.get_providers() == CPU


def test_lists_values_and_an_overridden_initializer(ort):
    session = ort.InferenceSession("m.onnx")
    assert_close(session.run(None, {"x": X.tolist()})[0], Y)
    assert_close(session.run(["y"], {"x": X, "bias": 0 * BIAS})[0], X @ WEIGHT)
    value = ort.OrtValue.ortvalue_from_numpy(X)
    assert (value.shape(), value.data_type()) == ([5, 3], "tensor(float)")
    assert (value.data_ptr(), value.device_name()) == (X.ctypes.data, "cpu")
    assert_close(session.run(["y"], {"x": value})[0], Y)
    assert_close(session.run_with_ort_values(["size"], {"x": value})[0].numpy(), [5, 4])


def test_binding(ort):
    session = ort.InferenceSession("m.onnx")
    binding, x, y = session.io_binding(), X.copy(), np.zeros_like(Y)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("size")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert_close(y, Y)
    assert_close(binding.copy_outputs_to_cpu()[0], [5, 4])

    x *= 0
    value = ort.OrtValue.ortvalue_from_shape_and_type([5, 4], np.float32)
    binding.clear_binding_outputs()
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    assert_close(value.numpy(), np.tile(BIAS, (5, 1)))
    assert binding.get_outputs()[0].data_ptr() == value.data_ptr()


def test_a_run_in_the_background(ort):
    options, results = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession("m.onnx", options)
    session.run_async(["y"], {"x": X}, lambda *arguments: results.put(arguments), "mine")
    [y], data, failure = results.get(timeout=120)
    assert (data, failure) == ("mine", "")
    assert_close(y, Y)


@pytest.mark.parametrize(
    ("outputs", "feed", "kind"),
    [
        (None, {}, "ValueError"),
        (["z"], {"x": X}, "InvalidArgument"),
        (None, {"x": X, "z": X}, "InvalidArgument"),
        (None, {"x": X.astype("f8")}, "InvalidArgument"),
        (None, {"x": X.T}, "InvalidArgument"),
    ],
)
def test_a_wrong_run(ort, outputs, feed, kind):
    session = ort.InferenceSession("m.onnx")
    with pytest.raises(Exception, match=r"x|z|float") as caught:
        session.run(outputs, feed)
    assert caught.typename == kind


@pytest.mark.parametrize(("name", "kind"), [("none", "NoSuchFile"), ("text", "InvalidProtobuf")])
def test_a_wrong_file(ort, name, kind, tmp_path):
    (tmp_path / "text").write_text("no model at all")
    with pytest.raises(Exception, match=name) as caught:
        ort.InferenceSession(name)
    assert caught.typename == kind


def test_an_input_decides_a_shape(ort):
    session = open_text(
        ort, "(float[n, 3] x, int64[2] to) => (float[a, b] y) { y = Reshape(x, to) }"
    )
    for shape in [(3, 5), (15, 1), (3, 5)]:
        assert_close(session.run(None, {"x": X, "to": np.array(shape)})[0], X.reshape(shape))


@pytest.mark.filterwarnings("error")
def test_equal_names_are_only_a_hint(ort):
    text = "(float[n, 3] a, float[n, 3] b) => (float[m, 3] y) { y = Concat<axis = 0>(a, b) }"
    session = open_text(ort, text)
    for rows in [5, 2, 20]:
        b = floats(rows, 3)
        assert_close(session.run(None, {"a": X, "b": b})[0], np.concatenate([X, b]))


@pytest.mark.filterwarnings("ignore:modelc compiles this model for each new shape")
def test_an_input_of_any_rank(ort):
    session = open_text(ort, "(float[] x) => (float[] y) { y = Neg(x) }")
    for x in [X, BIAS]:
        assert_close(session.run(None, {"x": x})[0], -x)


def test_an_unsupported_operator_is_refused_at_once():
    with pytest.raises(modelc.Error, match="Unheard"):
        open_text(modelc.onnxruntime, "(float[n] x) => (float[n] y) { y = Unheard(x) }")


def test_the_provider_takes_a_precision():
    own = ("ModelcExecutionProvider", {"precision": "fp16", "device": 0})
    [y, _] = modelc.onnxruntime.InferenceSession("m.onnx", providers=[own]).run(None, {"x": X})
    assert_close(y, Y, tolerance=1e-2)
    with pytest.raises(modelc.Error, match="speed"):
        modelc.onnxruntime.InferenceSession("m.onnx", providers=[(own[0], {"speed": 1})])


@pytest.mark.parametrize("first", ["", "import onnxruntime"])
def test_install(first):
    script = f"""
{first}
import importlib.util, modelc.onnxruntime
modelc.onnxruntime.install()
modelc.onnxruntime.install()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.datasets import get_example
assert onnxruntime is modelc.onnxruntime and importlib.util.find_spec("onnxruntime")
try:
    InferenceSession("m.onnx").run(["z"], {{"x": [[1, 2, 3]]}})
except InvalidArgument as error:
    print(isinstance(error, modelc.Error))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
