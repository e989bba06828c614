"""A few small cases of every TFLite operator that needs no subgraph."""

import itertools
import struct

import numpy as np
from flatbuffers import flexbuffers

from formats.tflite import SAME, VALID, Quantized
from harness import floats
from litert import Fed, Stored, Variable, case

F32, I32, I64 = np.float32, np.int32, np.int64
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


def x(*shape, seed=0):
    return Fed(floats(*shape, seed=seed))


def positive(*shape):
    return Fed(np.abs(floats(*shape)) + F32(0.1))


def integers(low, high, *shape, dtype=I32, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def bools(*shape, seed=0):
    return Fed(floats(*shape, seed=seed) > 0)


def codes(kind, *shape, seed=0):
    limits = np.iinfo(kind.dtype)
    return Fed(integers(limits.min, limits.max + 1, *shape, dtype=kind.dtype, seed=seed), kind)


def elementwise():
    for code in [
        "ABS",
        "CEIL",
        "COS",
        "ELU",
        "EXP",
        "FLOOR",
        "HARD_SWISH",
        "LOGISTIC",
        "NEG",
        "RELU",
        "RELU6",
    ]:
        yield case(code, Fed(floats(3, 7) * 3))
    for code in [
        "RELU_0_TO_1",
        "RELU_N1_TO_1",
        "ROUND",
        "SIGN",
        "SIN",
        "SQUARE",
        "TANH",
        "ZEROS_LIKE",
    ]:
        yield case(code, Fed(floats(3, 7) * 3))
    for code in ("LOG", "SQRT", "RSQRT"):
        yield case(code, positive(3, 7))
    for code, activation in (("ADD", RELU), ("SUB", RELU6), ("MUL", RELU_N1_TO_1), ("DIV", 0)):
        yield case(code, x(3, 1, 7), x(5, 1), fusedActivationFunction=activation)
    for code in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        yield case(code, x(3, 7), x(7))
    for code in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "DIV"):
        yield case(code, Fed(integers(-20, 20, 3, 4)), Fed(I32([3, -3, 7, -1])))
    for code in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        yield case(code, Fed(integers(0, 3, 3, 7)), Fed(integers(0, 3, 7, seed=1)), kind=bool)
    yield case("LOGICAL_AND", bools(3, 7), bools(7))
    yield case("LOGICAL_OR", bools(3, 7), bools(7))
    yield case("LOGICAL_NOT", bools(3, 7))
    yield case("RIGHT_SHIFT", Fed(integers(-900, 900, 3, 4)), Fed(I32([0, 1, 5, 31])))
    yield case("POW", positive(3, 7), x(7))
    yield case("POW", Fed(integers(-4, 5, 3, 4)), Fed(I32([0, 1, 2, 5])))
    yield case(
        "ATAN2", Fed(F32([0, 0, 1, -1, 2, -2, 3, -3])), Fed(F32([1, -1, 0, 0, 1, 1, -1, -1]))
    )
    yield case("ADD_N", x(3, 7), x(3, 7, seed=1), x(3, 7, seed=2))
    yield case("PRELU", x(1, 3, 5, 7), floats(1, 1, 7))
    yield case("LEAKY_RELU", x(3, 7), alpha=0.3)
    yield case("GELU", x(3, 7), approximate=False)
    yield case("GELU", x(3, 7), approximate=True)
    yield case("SELECT", bools(3), x(3, 7), x(3, 7, seed=1), kind=F32)
    yield case("SELECT_V2", bools(7), x(3, 7), x(3, 1), kind=F32)
    yield case("CAST", Fed(floats(3, 7) * 9), kind=I32)
    yield case("CAST", bools(3, 7), kind=F32)
    yield case("BITCAST", x(3, 7), kind=I32)
    yield case("DEQUANTIZE", Fed(floats(3, 7).astype(np.float16)), kind=F32)
    yield case("FAKE_QUANT", x(3, 7), min=-0.9, max=1.3, numBits=5)
    yield case("BUCKETIZE", x(3, 7), kind=I32, boundaries=[-1, 0, 0.5])


def windows():
    image = x(2, 9, 8, 6)
    for padding, (h, w) in itertools.product((SAME, VALID), ((1, 1), (2, 3))):
        step = {"padding": padding, "strideH": h, "strideW": w}
        yield case("CONV_2D", image, floats(5, 3, 2, 6), floats(5), **step)
        yield case("DEPTHWISE_CONV_2D", image, floats(1, 2, 3, 12), floats(12), **step)
        for code in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            yield case(code, image, filterHeight=3, filterWidth=4, **step)
        size = [2, 9 * h - (h > 1), 8 * w, 5] if padding == SAME else [2, 8 * h + 3, 7 * w + 4, 5]
        yield case("TRANSPOSE_CONV", size, floats(5, 3, 4, 6), image, floats(5), **step)
        yield case("CONV_3D", x(1, 4, 5, 7, 3), floats(2, 3, 2, 3, 5), floats(5), strideD=2, **step)
    unit = {"strideH": 1, "strideW": 1}
    wide = {"dilationHFactor": 2, "dilationWFactor": 3, "fusedActivationFunction": RELU6, **unit}
    yield case("CONV_2D", image, floats(5, 3, 2, 6), floats(5), **wide)
    yield case("CONV_2D", image, floats(4, 3, 3, 3), floats(4), **unit)
    yield case("DEPTHWISE_CONV_2D", image, floats(1, 3, 2, 6), floats(6), **wide)
    for padding, size in ((SAME, [1, 6, 5, 7, 2]), (VALID, [1, 6, 7, 8, 2])):
        operands = size, floats(2, 3, 2, 2, 3), x(1, 3, 5, 7, 3), floats(2)
        yield case("CONV_3D_TRANSPOSE", *operands, padding=padding, strideD=2, **unit)
    yield case("FULLY_CONNECTED", x(2, 3, 7), floats(5, 7), floats(5), fusedActivationFunction=RELU)
    yield case("FULLY_CONNECTED", x(2, 3, 7), floats(5, 7), None, keepNumDims=True)
    yield case("FULLY_CONNECTED", x(2, 3, 7), floats(5, 21), None, keepNumDims=False)
    yield case("BATCH_MATMUL", x(2, 1, 3, 7), x(4, 7, 5), adjX=False)
    yield case("BATCH_MATMUL", x(2, 7, 3), x(2, 5, 7), adjX=True, adjY=True)
    flags = {"alignCorners": False}, {"alignCorners": True}, {"halfPixelCenters": True}
    for code, flag in itertools.product(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), flags):
        yield case(code, x(2, 5, 7, 3), [13, 4], **flag)
        yield case(code, x(1, 3, 4, 3), [6, 1], **flag)


def reductions():
    for code in ["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"]:
        yield case(code, x(3, 5, 7), [0, -1, 2], keepDims=False)
        yield case(code, x(2, 3, 5, 7), [1, 2], keepDims=True)
    yield case("REDUCE_ANY", bools(9, 2), [1], keepDims=False)
    yield case("REDUCE_ALL", bools(9, 2), 1, keepDims=True)
    yield case("ARG_MAX", x(3, 5, 7), 1, kind=I64, outputType=4)
    yield case("ARG_MIN", Fed(integers(0, 3, 5, 7)), -1, kind=I32, outputType=2)
    yield case("CUMSUM", x(3, 21), 1, exclusive=True, reverse=True)
    yield case("CUMSUM", x(3, 21), 0, exclusive=False)
    yield case("TOPK_V2", x(3, 21), 4, kind=[F32, I32])
    yield case("SOFTMAX", x(3, 21), beta=0.7)
    yield case("LOG_SOFTMAX", x(3, 21))
    yield case("L2_NORMALIZATION", x(3, 21), fusedActivationFunction=0)
    yield case(
        "LOCAL_RESPONSE_NORMALIZATION", x(1, 3, 2, 9), radius=2, bias=1.5, alpha=0.3, beta=0.6
    )


def shapes():
    cube, pads = x(3, 5, 7), [[0, 1], [2, 0], [3, 4]]
    yield case("RESHAPE", cube, [7, -1])
    yield case("RESHAPE", cube, newShape=[-1, 5])
    yield case("SQUEEZE", x(1, 5, 1), squeezeDims=[-1])
    yield case("SQUEEZE", x(1, 5, 1), squeezeDims=[])
    yield case("EXPAND_DIMS", cube, -2)
    yield case("TRANSPOSE", cube, [2, 0, 1])
    yield case("CONCATENATION", cube, x(3, 2, 7), floats(3, 1, 7), axis=-2)
    yield case("PACK", cube, x(3, 5, 7, seed=1), valuesCount=2, axis=-1)
    yield case("UNPACK", cube, kind=[F32] * 3, num=3, axis=0)
    yield case("SPLIT", 1, x(3, 6), kind=[F32] * 3, numSplits=3)
    yield case("SPLIT_V", cube, [2, -1, 1], 2, kind=[F32] * 3, numSplits=3)
    yield case("PAD", cube, pads)
    yield case("PADV2", cube, pads, 1.5)
    yield case("MIRROR_PAD", cube, pads, mode=0)
    yield case("MIRROR_PAD", cube, pads, mode=1)
    yield case("TILE", cube, [2, 1, 3])
    yield case("REVERSE_V2", cube, [1])
    yield case("BROADCAST_TO", x(5, 1), [3, 5, 7])
    yield case("BROADCAST_ARGS", [3, 1, 7], [5, 1], kind=I32)
    yield case("SHAPE", cube, kind=I32, outType=2)
    yield case("RANK", cube, kind=I32)
    yield case("FILL", [3, 5], x())
    yield case("RANGE", 9, -4, -3, kind=I32)
    yield case("RANGE", 0.5, 3.0, 0.75, kind=F32)
    yield case("DEPTH_TO_SPACE", x(2, 3, 5, 18), blockSize=3)
    yield case("SPACE_TO_DEPTH", x(2, 6, 9, 5), blockSize=3)
    yield case("SPACE_TO_BATCH_ND", x(2, 5, 7, 3), [2, 3], [[1, 0], [1, 1]])
    yield case("SPACE_TO_BATCH_ND", cube, [3], [[0, 1]])
    yield case("BATCH_TO_SPACE_ND", x(12, 3, 3, 5), [2, 3], [[1, 0], [1, 1]])


def indexing():
    cube = x(3, 5, 7)
    yield case("SLICE", cube, [1, 0, 2], [-1, 3, 4])
    yield case("SLICE", cube, Fed(I32([1, 2, 3])), [2, 3, 1])
    yield case("STRIDED_SLICE", cube, [0, -1, 1], [2, 0, 99], [1, -2, 3], beginMask=0)
    yield case("STRIDED_SLICE", cube, [1, 1, 1], [2, 2, 2], [1, -1, 1], beginMask=6, endMask=3)
    yield case("STRIDED_SLICE", cube, [-1, 1], [0, 4], [1, 1], shrinkAxisMask=1)
    yield case("STRIDED_SLICE", cube, Fed(I32([2])), [3], [1], shrinkAxisMask=1, offset=False)
    yield case(
        "STRIDED_SLICE", cube, [0, 0, 1], [0, 0, 5], [1, 1, 2], ellipsisMask=1, newAxisMask=2
    )
    yield case("STRIDED_SLICE", cube, [1, 2, 3], [2, 2, 2], [1, 1, 1], offset=True)
    yield case("GATHER", cube, Fed(integers(0, 5, 2, 3)), axis=1)
    yield case("GATHER", cube, Fed(integers(0, 7, 3, 4)), axis=2, batchDims=1)
    yield case("GATHER_ND", cube, Fed(integers(0, 3, 4, 2)))
    yield case("EMBEDDING_LOOKUP", Fed(integers(0, 9, 5)), floats(9, 7), kind=F32)
    yield case("ONE_HOT", Fed(integers(-1, 6, 3, 2)), 5, 2.0, -1.0, kind=F32, axis=1)
    yield case("SCATTER_ND", Fed(integers(0, 3, 7, 2)), x(7, 5), [3, 4, 5], kind=F32)
    yield case("SPARSE_TO_DENSE", Fed(I32([[0, 1], [2, 4]])), [3, 5], x(2), 9.0, kind=F32)
    yield case("DYNAMIC_UPDATE_SLICE", cube, x(3, 2, 3), Fed(I32([0, 1, 6])))
    yield case("MATRIX_DIAG", x(3, 5))
    yield case("MATRIX_SET_DIAG", cube, x(3, 5))
    yield case("REVERSE_SEQUENCE", cube, Fed(I32([7, 1, 4])), seqDim=2, batchDim=0)
    yield case("WHERE", bools(3, 5), kind=I64)
    for kind in ("SUM", "PROD", "MAX", "MIN"):
        yield case(f"UNSORTED_SEGMENT_{kind}", x(5, 3), Fed(I32([2, 0, 2, -1, 1])), 3)
    # Enough updates to be sorted. Some are dropped, and some segments get none.
    yield case("UNSORTED_SEGMENT_MAX", x(2000, 3), Fed(integers(-9, 800, 2000)), 900)


def lstm_weights(width, units, *, coupled=False, peepholes=False, projected=0, seed=0):
    seeds = itertools.count(seed)

    def gates(count, *shape):
        weights = [floats(*shape, seed=next(seeds)) * F32(0.5) for _ in range(count)]
        return [None, *weights[1:]] if coupled else weights

    return [
        *gates(4, units, width),
        *gates(4, units, projected or units),
        *(gates(3, units) if peepholes else [None] * 3),
        *gates(4, units),
        *([floats(projected, units), floats(projected)] if projected else [None] * 2),
    ]


def recurrent():
    lstm, tanh = "UNIDIRECTIONAL_SEQUENCE_LSTM", {"fusedActivationFunction": TANH}
    state = Variable((2, 5))
    yield case(lstm, x(2, 11, 3), *lstm_weights(3, 5), state, state, *[None] * 4, **tanh)
    full = *lstm_weights(3, 5, peepholes=True, projected=4), Variable((2, 4)), state
    norms = [floats(5, seed=seed) for seed in range(20, 24)]
    yield case(lstm, x(3, 2, 3), *full, *norms, timeMajor=True, cellClip=0.9, projClip=0.8, **tanh)
    yield case("LSTM", x(2, 3), *lstm_weights(3, 5, coupled=True), state, state, **tanh)
    both = *lstm_weights(3, 5), *lstm_weights(3, 5, seed=50), *[state] * 4, *[None] * 9
    yield case("BIDIRECTIONAL_SEQUENCE_LSTM", x(4, 2, 3), *both, mergeOutputs=True, **tanh)
    cell = floats(5, 3), floats(5, 5), floats(5), state
    yield case("RNN", x(2, 3), *cell, **tanh)
    yield case("UNIDIRECTIONAL_SEQUENCE_RNN", x(2, 4, 3), *cell, **tanh)
    yield case("SVDF", x(2, 3), floats(6, 3), floats(6, 5), floats(3), Variable((2, 30)), rank=2)


def quantized():
    for dtype, zero in ((np.int8, -7), (np.uint8, 121)):
        a, b = Quantized(dtype, 0.05, zero), Quantized(dtype, 0.031, zero + 20)
        out, image = Quantized(dtype, 0.23, zero - 9), codes(a, 1, 9, 7, 8)

        def weights(axis, *shape, dtype=dtype, zero=zero):
            if dtype == np.uint8:
                kind = Quantized(dtype, 0.004, zero)
            else:
                kind = Quantized(dtype, np.linspace(0.002, 0.005, shape[axis], dtype=F32), 0, axis)
            bias = Quantized(I32, F32(0.05) * np.asarray(kind.scale, F32))
            values = integers(-127, 128, *shape, seed=3) + (128 if dtype == np.uint8 else 0)
            return Stored(values.astype(dtype), kind), Stored(
                integers(-9000, 9000, shape[axis]), bias
            )

        for padding in (SAME, VALID):
            step = {"padding": padding, "strideH": 2, "strideW": 1}
            yield case("CONV_2D", image, *weights(0, 5, 3, 2, 8), kind=out, **step)
            filters = weights(3, 1, 3, 3, 8)
            yield case("DEPTHWISE_CONV_2D", image, *filters, fusedActivationFunction=RELU6, **step)
            yield case("AVERAGE_POOL_2D", image, filterHeight=2, filterWidth=3, **step)
            yield case("MAX_POOL_2D", image, filterHeight=2, filterWidth=3, **step)
        filters, bias = weights(0, 5, 3, 2, 8)
        yield case(
            "TRANSPOSE_CONV", [1, 18, 7, 5], filters, image, bias, kind=out, strideH=2, strideW=1
        )
        for side in (16, 9):  # By phases, and by an overlap-add.
            large = weights(0, 5, side, side, 8)
            shape, step = [1, 72, 56, 5], {"strideH": 8, "strideW": 8}
            yield case("TRANSPOSE_CONV", shape, large[0], image, large[1], kind=out, **step)
        yield case("FULLY_CONNECTED", image, *weights(0, 50, 56), kind=out, keepNumDims=False)
        for code in ("ADD", "SUB", "MUL"):
            yield case(code, image, codes(b, 7, 8, seed=1), kind=out, fusedActivationFunction=0)
        yield case("QUANTIZE", Fed(floats(5, 33) * 3), kind=a)
        yield case("QUANTIZE", image, kind=Quantized(np.int8, 0.07, 3))
        yield case("DEQUANTIZE", image, kind=F32)
        yield case("PAD", image, [[0, 0], [1, 2], [2, 0], [0, 0]])
        yield case("MEAN", image, [1, 2], kind=b, steps=1, keepDims=True)
        yield case("RESIZE_BILINEAR", image, [5, 11], steps=1, halfPixelCenters=True)
        unit = Quantized(dtype, 1 / 256, np.iinfo(dtype).min)
        yield case("SOFTMAX", image, kind=unit, steps=1, beta=1.0)
        yield case("LOGISTIC", image, kind=unit, steps=1)
        for code in ("HARD_SWISH", "RELU", "RELU6"):
            yield case(code, image, kind=b, steps=1)
        yield case("ARG_MAX", image, 3, kind=I32, outputType=2)
    yield case("CONCATENATION", image, codes(b, 1, 9, 7, 3), kind=out, steps=1, axis=3)
    signed = Quantized(np.int8, 0.05, -7)
    yield case(
        "BATCH_MATMUL",
        codes(signed, 2, 3, 7),
        codes(signed, 7, 5),
        kind=Quantized(np.int8, 0.6, 4),
        steps=1,
        adjX=False,
    )
    wide = Quantized(np.int16, 1e-4)
    yield case(
        "ADD",
        codes(wide, 3, 7),
        codes(wide, 7),
        kind=Quantized(np.int16, 3e-4),
        steps=1,
        potScaleInt16=False,
    )
    # LiteRT quantises the input as well, and modelc does not.
    narrow = Stored(integers(-127, 128, 5, 3, 3, 8, dtype=np.int8), Quantized(np.int8, 0.01))
    yield case("CONV_2D", x(1, 9, 7, 8), narrow, floats(5), tolerance=2e-2, strideH=1, strideW=1)


def post_process(count=40, classes=3, **options):
    options = {
        "max_detections": 9,
        "max_classes_per_detection": 1,
        "num_classes": classes,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.3,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
        **options,
    }
    anchors = np.random.default_rng(0).uniform(0.2, 0.6, (count, 4)).astype(F32)
    scores = Fed(np.random.default_rng(1).random((1, count, classes + 1), F32))
    custom = bytes(flexbuffers.Dumps(options))
    code = "TFLite_Detection_PostProcess"
    return case(code, x(1, count, 4), scores, anchors, kind=[F32] * 4, custom=custom)


def detection():
    boxes = Fed(np.random.default_rng(0).random((30, 4), F32))
    yield case("NON_MAX_SUPPRESSION_V4", boxes, x(30), 5, 0.2, -0.5, kind=[I32, I32])
    yield case("NON_MAX_SUPPRESSION_V5", boxes, x(30), 40, 0.2, 0.0, 0.0, kind=[I32, F32, I32])
    yield post_process(max_detections=4)
    yield post_process(use_regular_nms=True, detections_per_class=4)
    yield post_process(use_regular_nms=True, nms_score_threshold=0.97)


def mediapipe():
    for padding, kernel in itertools.product((1, 2), (2, 3)):
        operands = x(1, 5, 7, 3), floats(4, kernel, kernel, 3), floats(4)
        yield case("Convolution2DTransposeBias", *operands, custom=struct.pack("3i", padding, 2, 2))


FAMILIES = [elementwise, windows, reductions, shapes, indexing, recurrent, quantized, detection]
