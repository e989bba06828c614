"""Models as ONNX Runtime's quantiser and optimiser write them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

from downloads import minilm, sentences
from harness import RUN_ALL, check, floats, parse, reference_session, run


def distance(actual, exact):
    return np.sqrt(np.mean((actual - exact) ** 2))


def assert_as_accurate(quantized, original, feed, **options):
    (exact,) = reference_session(original).run(None, feed)
    (theirs,) = reference_session(quantized).run(None, feed)
    (ours,) = run(quantized, feed, **options)
    assert distance(ours, exact) <= 1.5 * distance(theirs, exact)


@pytest.fixture
def network(tmp_path):
    model = parse(
        """(float[2, 4, 12, 12] x) => (float[2, 10] y) {
            a = Conv<pads=[1, 1, 1, 1]>(x, w1, b1)
            b = Relu(a)
            c = Conv<pads=[1, 1, 1, 1], group=8>(b, w2)
            gate = Sigmoid(c)
            d = Mul(c, gate)
            e = Add(d, b)
            f = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(e)
            g = AveragePool<kernel_shape=[2, 2], strides=[2, 2]>(e)
            h = Concat<axis=1>(f, g)
            i = LeakyRelu(h)
            j = GlobalAveragePool(i)
            k = Flatten(j)
            l = Gemm<transB=1>(k, w3, b3)
            m = Relu(l)
            n = MatMul(m, w4)
            y = Softmax(n)
        }""",
        w1=floats(8, 4, 3, 3) / 6,
        b1=floats(8),
        w2=floats(8, 1, 3, 3) / 3,
        w3=floats(32, 16) / 4,
        b3=floats(32),
        w4=floats(32, 10) / 6,
    )
    onnx.save(model, tmp_path / "network.onnx")
    return tmp_path / "network.onnx"


FEED = {"x": floats(2, 4, 12, 12)}


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([FEED])

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
def test_static_quantization(network, form, target):
    path = network.with_name("quantized.onnx")
    form = quantization.QuantFormat[form]
    types = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
    quantization.quantize_static(network, path, Samples(), form, per_channel=True, **types)
    assert_as_accurate(path, network, FEED, target=target)


def test_dynamic_quantization(network):
    path = network.with_name("quantized.onnx")
    quantization.quantize_dynamic(network, path, weight_type=quantization.QuantType.QUInt8)
    assert_as_accurate(path, network, FEED)


def test_optimized_graph(network):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(network.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    model = onnx.load(options.optimized_model_filepath)
    assert {"FusedConv", "FusedGemm", "QuickGelu"} <= {node.op_type for node in model.graph.node}
    check(model, FEED)


@pytest.mark.skipif(not RUN_ALL, reason="slow; set MODELC_TEST_ALL=1")
def test_quantized_minilm():
    assert_as_accurate(minilm("model_quantized"), minilm(), sentences(2, 12))
