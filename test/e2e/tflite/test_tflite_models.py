"""Whole TFLite models: real files, subgraphs, variables, signatures and refusals."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import modelc
from formats.tflite import Model, Quantized, Subgraph
from harness import assert_close, command, count_waits, floats, pretrained
from litert import OpResolverType, Reference, check, compile_model
from tflite_graphs import branch_model, loop_model, sparse_model, variable_model

F32, I32 = np.float32, np.int32
XNNPACK = OpResolverType.BUILTIN


def random_feed(reference, seed=0):
    rng, feed = np.random.default_rng(seed), {}
    for port in reference.interpreter.get_input_details():
        is_float = port["dtype"] == F32
        values = rng.random(port["shape"]) if is_float else rng.integers(-128, 128, port["shape"])
        feed[port["name"]] = values.astype(port["dtype"])
    return feed


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("cifar_resnet", "portable"),
        ("face_detection", "native"),
        ("hand_landmark", "native"),
        ("selfie_segmentation", "native"),
    ],
)
def test_float_file(name, target):
    path = pretrained(f"tflite/{name}.tflite")
    check(path, random_feed(Reference(path)), kernels=XNNPACK, target=target)


@pytest.mark.parametrize(
    ("name", "target"), [("keywords_int8", "portable"), ("wake_words_int8", "native")]
)
def test_int8_file_has_the_reference_logits(name, target):
    path = pretrained(f"tflite/{name}.tflite")
    reference = Reference(path, experimental_preserve_all_tensors=True)
    graph = schema.ModelT.InitFromPackedBuf(path.read_bytes()).subgraphs[0]
    logits, output = graph.operators[-1].inputs[0], graph.outputs[0]
    names = [graph.tensors[number].name.decode() for number in (logits, output)]
    session = modelc.Session(modelc.compile(path, keep=names, target=target))
    for seed in range(8):
        feed = random_feed(reference, seed)
        expected, outputs = reference.run(feed)[names[1]], session.run(feed)
        assert_close(outputs[names[0]], reference.interpreter.get_tensor(logits))
        assert np.abs(outputs[names[1]].astype(int) - expected).max() <= 1


def test_ports_keep_their_scales(tmp_path):
    model = Model()
    x = model.main.input("x", Quantized(np.uint8, 0.5, 128), [1, 2, 2, 3])
    model.main.output(model.main.apply("QUANTIZE", x, kind=Quantized(np.int8, 0.25, -3)), "y")
    bundle = compile_model(model)
    ports = [(p.name, p.scale, p.zero_point) for p in [*bundle.inputs, *bundle.outputs]]
    assert ports == [("x", 0.5, 128), ("y", 0.25, -3)]
    bundle.save(tmp_path / "model.mcb")
    assert "scale 0.25, zero point -3" in command("inspect", tmp_path / "model.mcb").stdout


def test_symbolic_sizes():
    model = Model()
    graph = model.main
    x = graph.input("x", F32, [-1, -1, 6, 3])
    y = graph.apply("CONV_2D", x, floats(4, 3, 3, 3), floats(4), strideH=2, strideW=2)
    shape = graph.apply("SHAPE", y, kind=I32, outType=2)
    batch = graph.apply("STRIDED_SLICE", shape, [0], [1], [1], shrinkAxisMask=1)
    flat = graph.apply("PACK", batch, -1, valuesCount=2, shape=[2])
    graph.output(graph.apply("RESHAPE", y, flat), "y")
    feeds = [{"x": floats(*shape, 6, 3)} for shape in ((1, 5), (3, 8))]
    check(model, *feeds, dims={"x.1": (1, 9)})
    check(model, {"x": floats(2, 4, 9, 3)}, dims={"x.0": 2, "x.1": 4, "x.2": (5, 9)})
    check(model, {"x": floats(2, 4, 9, 3)}, shapes={"x": (2, 4, 9, 3)})


@pytest.mark.parametrize("block", [(1, 1), (3, 2)])
def test_sparse_weights(block):
    model, dense = sparse_model(block)
    outputs = modelc.Session(check(model, {"x": floats(3, 8)})).run({"x": floats(3, 8)})
    assert_close(outputs["y"], floats(3, 8) @ dense.T)


def test_a_branch():
    check(branch_model(), *({"c": np.array([c]), "x": floats(5)} for c in (True, False)))


@pytest.mark.parametrize("writes_list", [False, True])
def test_a_counted_loop_never_waits(writes_list):
    bundle = check(loop_model(11, writes_list=writes_list), {"x": floats(12, 3)})
    assert count_waits(bundle) == 0


def test_a_loop_on_data():
    check(loop_model(None), *({"n": np.array(n, I32), "x": floats(12, 3)} for n in (0, 1, 7)))


@pytest.mark.parametrize("first", [np.zeros(5, F32), floats(5, seed=9)], ids=["zero", "other"])
def test_variables_are_state(first):
    feeds = [{"c": np.array([c]), "x": floats(5, seed=n)} for n, c in enumerate([True, False] * 2)]
    session = modelc.Session(check(variable_model(first), *feeds))
    for _ in range(2):
        assert_close(session.run(feeds[0])["y"], first + feeds[0]["x"])
        assert_close(session.read_state("total"), first + feeds[0]["x"])
        session.reset_state()


def test_a_composite_is_built_from_its_subgraph():
    model = Model()
    inner, graph = Subgraph(model), model.main
    inner.output(inner.apply("TANH", inner.input("x", F32, [5])))
    y = graph.tensor(F32, [5], "y")
    operator = graph.add("STABLEHLO_COMPOSITE", [graph.input("x", F32, [5])], [y])
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("squash", inner.number)
    graph.output(y)
    outputs = modelc.Session(compile_model(model)).run({"x": floats(5)})
    assert_close(outputs["y"], np.tanh(floats(5)))


def test_signatures(capfd):
    model = Model()
    for key, code, graph in (("first", "NEG", model.main), ("second", "ABS", Subgraph(model))):
        x = graph.input(f"{key}_x:0", F32, [5])
        y = graph.apply(code, x)
        graph.output(y, f"{key}_call:0")
        model.add_signature(key, graph, {"x": x}, {"y": y})
    check(model, {"first_x:0": floats(5)})
    assert "--signature picks another" in capfd.readouterr().err
    session = modelc.Session(compile_model(model, signature="second"))
    assert_close(session.run({"x": floats(5)})["y"], np.abs(floats(5)))
    with pytest.raises(modelc.CompileError, match=r"(?s)'third'.*'first', 'second'"):
        compile_model(model, signature="third")


def test_every_missing_operator_is_named_and_keep_cuts_before_them():
    model = Model()
    graph = model.main
    x = graph.apply("NEG", graph.input("x", F32, [5]))
    x.tensor.name = "negated"
    for name, code in (("a", "FlexErf"), ("b", "Mine"), ("c", "HASHTABLE_SIZE")):
        graph.output(graph.apply(code, x), name)
    with pytest.raises(modelc.CompileError) as refusal:
        compile_model(model)
    for text in (
        "node 'a' (FlexErf): this is a Flex operator",
        "node 'b' (Mine): this custom operator is not known",
        "node 'c' (HASHTABLE_SIZE): the operator is not supported",
    ):
        assert text in str(refusal.value)
    outputs = modelc.Session(compile_model(model, keep="negated")).run({"x": floats(5)})
    assert_close(outputs["negated"], -floats(5))


def test_a_truncated_file_is_refused(tmp_path):
    content = sparse_model((3, 2))[0].serialize()
    for length in (8, 40, len(content) // 2, len(content) - 30):
        (tmp_path / "model").write_bytes(content[:length])
        with pytest.raises(modelc.CompileError, match="TFLite model is truncated or damaged"):
            modelc.compile(tmp_path / "model")


def test_a_subgraph_that_calls_itself_is_refused():
    model = Model()
    x = model.main.input("x", F32, [5])
    options = {"thenSubgraphIndex": 0, "elseSubgraphIndex": 0}
    model.main.output(model.main.apply("IF", True, x, kind=F32, **options))
    with pytest.raises(modelc.CompileError, match=r"nested more than|steps"):
        compile_model(model)
