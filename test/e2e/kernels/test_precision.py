"""--precision and --weights."""

import json
import re

import numpy as np
import pytest

import modelc
from dev.paths import cache_dir
from harness import (
    RUN_ALL,
    assert_close,
    check,
    command,
    describe_program,
    emit,
    floats,
    on_grid,
    parse,
    reference_session,
    run,
)


@pytest.fixture(params=["portable", "cpu", "native", "portable@native"])
def storage(request):
    """Packed words, and 16-bit storage through addresses with and without lanes."""
    if request.param == "cpu" and describe_device()["subgroup_size"] != 8:
        pytest.skip("the cpu family's default profile has subgroups of 8")
    if request.param == "cpu" and describe_device()["family"] != "cpu":
        pytest.skip("a GPU passes over the cpu program, and takes the portable one")
    return request.param


def describe_device():
    return json.loads(command("devices", "--profile").stdout)


def half(x):
    return x.astype("f2").astype("f4")


def measure(bundle, folder):
    bundle.save(folder / "model.mcb")
    return (folder / "model.mcb").stat().st_size


def chain(first, second):
    return parse(
        f"(float[n, {len(first)}] x) => (y) {{ h = MatMul(x, a)  y = MatMul(h, b) }}",
        a=first,
        b=second,
    )


@pytest.mark.parametrize("width", [40, 37])
def test_what_is_stored_is_rounded_to_nearest(storage, width):
    a, b, x = floats(33, width), floats(width, 21), floats(5, 33)
    bundle = modelc.compile(chain(a, b), precision="fp16", target=storage)
    if any("packed fp16" in each["tiling"] for each in describe_program(bundle)["dispatches"]):
        pytest.skip("sums in fp16 hide how a store rounds")
    y = modelc.Session(bundle).run({"x": x})["y"]
    # Cooperative matrices round their operands too.
    first, second = (
        "matrix unit" in each["tiling"]
        for each in describe_program(bundle)["dispatches"]
        if not each["tiling"].startswith("contraction 1x")
    )
    hidden = ((half(x) if first else x).astype("f8") @ half(a)).astype("f4")
    # With no 16-bit stores, threads cannot share the words of an odd row.
    stores_halves = storage.endswith("native") and "storage16" in describe_device()["features"]
    is_packed = stores_halves or (storage != "cpu" and width % 4 == 0)
    # A sum that is all but a tie may round the other way.
    expected = (half(hidden) if is_packed or second else hidden) @ half(b)
    assert y.dtype == "f4"
    assert np.median(np.abs(y - expected)) < 1e-6 * np.abs(expected).max()
    assert_close(y, expected, tolerance=3e-4)


def test_convolutions_in_fp16(storage):
    model = parse(
        """(float[n, 3, 9, w] x) => (y) {
            a = Conv<pads=[1, 1, 1, 1]>(x, w1, b1)
            b = Relu(a)
            c = Conv<pads=[1, 1, 1, 1], group=32>(b, w2)
            d = Conv<pads=[1, 0, 1, 2], strides=[2, 1]>(c, w3)
            e = MaxPool<kernel_shape=[2, 2], pads=[1, 1, 0, 0]>(d)
            y = GlobalAveragePool(e)
        }""",
        w1=floats(32, 3, 3, 3),
        b1=floats(32),
        w2=floats(32, 1, 3, 3),
        w3=floats(12, 32, 3, 3),
    )
    feeds = {"x": floats(1, 3, 9, 7)}, {"x": floats(2, 3, 9, 12)}
    dims = {"n": (1, 2), "w": (3, 12)}
    check(model, *feeds, dims=dims, precision="fp16", target=storage, tolerance=2e-3)


def test_portable_fp16_needs_no_feature_and_half_the_bytes(tmp_path):
    model = chain(floats(256, 512), floats(512, 256))
    spirv = emit(model, "spirv", "--precision=fp16")
    assert "PackHalf2x16" in spirv
    assert set(re.findall(r"OpCapability (\w+)", spirv)) == {"Shader"}
    sizes = [measure(modelc.compile(model, precision=p), tmp_path) for p in ("fp16", "fp32")]
    assert sizes[0] < 0.55 * sizes[1]


@pytest.mark.parametrize("mask", ["computed", "input"])
def test_masks_beyond_the_range_of_fp16(mask, target):
    """In fp32 a row that is masked throughout attends to everything alike."""
    source = "Mul(hidden, lowest)" if mask == "computed" else "Mul(hidden, one)"
    model = parse(
        f"""(float[8, 32] x, float[8, 8] hidden) => (y, z) {{
            mask = {source}
            q = MatMul(x, w)
            k = Transpose(q)
            scores = MatMul(q, k)
            masked = Add(scores, mask)
            z = Softmax<axis=0>(masked)
            p = Softmax(masked)
            y = MatMul(p, q)
        }}""",
        w=floats(32, 32) / 16,
        lowest=np.finfo("f4").min,
        one=np.float32(0.5),
    )
    hidden = np.triu(np.ones((8, 8), "f4"))
    feed = {"x": floats(8, 32), "hidden": hidden * (1 if mask == "computed" else np.float32(-3e38))}
    check(model, feed, precision="fp16", target=target, tolerance=5e-3)


ANGLES = {
    "outer product": "u = Unsqueeze(f, last)  a = MatMul(u, row)",
    "einsum": 'a = Einsum<equation = "i,kj->ij">(f, row)',
    "deep product": "u = Unsqueeze(f, last)  t = Tile(u, repeats)  a = MatMul(t, rows)",
    "table": "a = Gather(table, positions)",
}


@pytest.mark.parametrize("spelling", ANGLES)
@pytest.mark.parametrize("device", ["portable", "nvidia@native"])
def test_rotary_angles_stay_in_fp32(spelling, device):
    row = np.float32(1e4 ** -np.linspace(0, 1, 32))[None]
    model = parse(
        f"""(int64[s] positions) => (y, z) {{
            f = Cast<to = 1>(positions)  {ANGLES[spelling]}
            both = Concat<axis = 1>(a, a)  y = Cos(both)  z = Sin(both) }}""",
        last=np.int64([1]),
        repeats=np.int64([1, 8]),
        row=row,
        rows=row.repeat(8, 0) / 8,
        table=np.arange(2048, dtype="f4")[:, None] * row,
    )
    options = {"dims": {"s": (1, 2048)}, "precision": "fp16", "target": device}
    check(model, {"positions": np.arange(2048)}, tolerance=1e-3, **options)


def test_a_transform_of_coordinates_stays_in_fp32(target):
    model = parse(
        "(float[64, 4] x) => (y, z) { p = MatMul(x, m)  y = Sub(p, x)  z = ReduceSum(p) }",
        m=np.eye(4, dtype="f4") + floats(4, 4) / 100,
    )
    check(model, {"x": floats(64, 4) * 2000}, precision="fp16", target=target)


@pytest.mark.parametrize("scale", [1e6, 1e-3, 1e-7])
def test_weights_outside_the_range_of_fp16_stay_as_they_are(scale):
    model = parse("(float[4, 32] x) => (y) { y = MatMul(x, w) }", w=floats(32, 32) * scale)
    check(model, {"x": floats(4, 32)}, precision="fp16")


@pytest.mark.skipif(not RUN_ALL, reason="slow; set MODELC_TEST_ALL=1")
def test_large_fp16_tensors_are_bound_in_pieces():
    model, rows = chain(floats(4, 64), floats(64, 4)), 600_000
    kernels = emit(model, "kernel", "--precision=fp16", f"--dim=n={rows}")
    assert re.search(r"windows.*xf16>", kernels)
    check(model, {"x": floats(rows, 4)}, precision="fp16", dims={"n": rows}, tolerance=2e-3)


def test_fp16_weights_stay_fp16_and_exact(storage, tmp_path):
    weights = (floats(301, 129) * np.logspace(-7, 2, 129)).astype("f2")
    model = parse(
        """(float[3, 301] x) => (y) {
            wide = Cast<to=1>(w)
            product = MatMul(x, wide)
            y = Mul(product, scale)
        }""",
        w=weights,
        scale=np.logspace(7, -2, 129, dtype="f4"),
    )
    bundle = check(model, {"x": floats(3, 301)}, target=storage, tolerance=1e-5)
    assert measure(bundle, tmp_path) < 1.7 * weights.nbytes


@pytest.mark.parametrize("target", ["portable", "native"])
@pytest.mark.parametrize("bits", [8, 4])
def test_quantized_weights_are_unpacked_exactly(bits, target):
    def in_blocks(weights):
        """Each 32 weights of `int4` have a scale of their own."""
        return weights * np.float32(2 ** (np.arange(75) // 32) if bits == 4 else 1)

    model = parse(
        """(int64[n] ids, float[1, 40, 5, 6] image) => (y, z) {
            rows = Gather(table, ids)
            y = MatMul(rows, w)
            z = Conv<pads=[0, 0, 1, 1]>(image, filters)
        }""",
        table=in_blocks(on_grid(bits, 50, 75)),
        w=in_blocks(on_grid(bits, 43, 75)).T,
        filters=on_grid(bits, 12, 40, 2, 2),
    )
    feeds = [{"ids": np.arange(n) * 7 % 50, "image": floats(1, 40, 5, 6)} for n in (1, 7)]
    check(model, *feeds, weights=f"int{bits}", target=target, tolerance=1e-5)


@pytest.mark.parametrize(
    ("weights", "share", "error"), [("int8", 0.28, 0.01), ("int4", 0.17, 0.09)]
)
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_size_and_error_of_quantized_weights(weights, share, error, precision, tmp_path):
    w, x = floats(1024, 512) / 30, floats(4, 1024)
    model = parse("(float[4, 1024] x) => (y) { y = MatMul(x, w) }", w=w)
    bundle = modelc.compile(model, weights=weights, precision=precision)
    y = modelc.Session(bundle).run({"x": x})["y"]
    assert np.linalg.norm(y - x @ w) < error * np.linalg.norm(x @ w)
    assert measure(bundle, tmp_path) < share * w.nbytes


GAPS = np.arange(64)[:, None] - np.arange(64)
TABLES = {
    "mask": (np.where(GAPS >= 0, -0.25 * GAPS, -1e9), "y = Add(x, rows)"),
    "bias of a softmax": (-0.7 * np.abs(GAPS), "z = Add(x, rows)  y = Softmax(z)"),
    "angles": (floats(64, 64) * 100, "y = Sin(rows)"),
    "cosines": (np.cos(floats(64, 64) * 9), "both = Transpose(rows)  y = Mul(x, both)"),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("weights", ["int8", "int4"])
def test_only_embeddings_are_quantized(table, weights):
    values, use = TABLES[table]
    model = parse(
        f"(float[64, 64] x, int64[64] at) => (y) {{ rows = Gather(table, at)  {use} }}",
        table=np.float32(values),
    )
    feed = {"x": floats(64, 64), "at": np.arange(64)}
    (expected,) = reference_session(model).run(None, feed)
    np.testing.assert_allclose(run(model, feed, weights=weights)[0], expected, 1e-5, 1e-5)


def test_an_embedding_is_quantized_through_its_mask_and_norm(tmp_path):
    model = parse(
        """(int64[9] ids, float[9, 1] mask) => (y) {
            rows = Gather(table, ids)  kept = Mul(rows, mask)
            normal = LayerNormalization(kept, gain)  logits = MatMul(normal, w)  y = Softmax(logits)
        }""",
        table=floats(4000, 64),
        gain=floats(64),
        w=floats(64, 4),
    )
    assert measure(modelc.compile(model, weights="int8"), tmp_path) < 0.35 * 4000 * 64 * 4


def test_weights_that_no_code_can_hold_are_left_alone():
    w = floats(64, 32)
    w[3, 5] = np.inf
    model = parse("(float[2, 64] x) => (y) { y = MatMul(x, w) }", w=w)
    check(model, {"x": floats(2, 64)}, weights="int4")


def layers(*steps, **constants):
    """A chain of products, each followed by its step."""
    lines = [
        f"[layer{i}] p{i} = MatMul(h{i}, w{i})  h{i + 1} = {step.replace('_', f'p{i}')}"
        for i, step in enumerate(steps)
    ]
    weights = {f"w{i}": floats(32, 32, seed=i) / 6 for i in range(len(steps))}
    text = f"(float[6, 32] h0) => (h{len(steps)}) {{ {' '.join(lines)} }}"
    return parse(text, **{**weights, **constants})


def kept_layers(capsys):
    return re.findall(r"fp32: '(.*)'", capsys.readouterr().err)


def test_auto_repairs_an_overflow(target, capsys):
    big, small = np.float32(300), np.float32(1 / 300)
    model = layers("Mul(_, big)", "Mul(_, big)", "Mul(_, small)", "Relu(_)", big=big, small=small)
    feed = {"h0": floats(6, 32)}
    assert not np.isfinite(run(model, feed, precision="fp16", target=target)[0]).all()
    check(model, feed, precision="auto", samples=feed, target=target, tolerance=1e-2)
    assert kept_layers(capsys) == ["layer1"]


@pytest.mark.parametrize("device", ["nvidia@native", "nvidia", ["portable", "amd"]], ids=str)
@pytest.mark.parametrize("fault", ["overflow", "lost digits"])
def test_auto_measures_what_cooperative_matrices_round(fault, device, capsys):
    """They also round a product's input. That holds whether this device can run them or not."""
    x = np.abs(floats(256, 64)) * 5e4 if fault == "overflow" else floats(256, 64) + 3000
    signs = np.float32([1, -1] * 32)[:, None] * np.float32(2 ** -(np.arange(64) % 8 + 4.0))
    model = parse("(float[256, 64] x) => (y) { [layer] y = MatMul(x, w) }", w=signs)
    if device == "nvidia@native" and "cooperative_matrix" not in describe_device()["features"]:
        pytest.skip("the device has no cooperative matrices")
    check(model, {"x": x}, precision="auto", samples={"x": x}, target=device, tolerance=1e-2)
    assert kept_layers(capsys) == ["layer"]


def test_auto_finds_the_layer_that_loses_digits(capsys):
    """An offset that the next layer takes off again leaves fp16 few digits for the rest."""
    model = layers(
        *["Tanh(_)", "Tanh(_)", "Add(_, offset)", "Sub(_, offset)", "Tanh(_)"],
        offset=np.float32(1000),
        w3=np.eye(32, dtype="f4"),
    )
    feeds = [{"h0": floats(6, 32, seed=seed)} for seed in range(2)]
    (expected,) = reference_session(model).run(None, feeds[0])
    assert np.abs(run(model, feeds[0], precision="fp16")[0] - expected).max() > 0.05
    check(model, *feeds, precision="auto", samples=feeds, tolerance=1e-2)
    assert kept_layers(capsys) == ["layer2"]


def test_auto_follows_the_tolerance(capsys):
    model, feed = layers("Relu(_)", "Relu(_)"), {"h0": floats(6, 32)}
    modelc.compile(model, precision="auto", samples=feed)
    assert "keeps 0 of 2 layers" in capsys.readouterr().err
    strict = modelc.compile(model, precision="auto", samples=feed, tolerance=1e-6)
    assert kept_layers(capsys) == ["layer0", "layer1"]
    assert_close(modelc.Session(strict).run(feed)["h2"], run(model, feed)[0], tolerance=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "bf16"}, "takes fp32, fp16 or auto"),
        ({"weights": "int3"}, "takes int8 or int4"),
        ({"precision": "auto"}, "needs typical inputs"),
        ({"samples": {"h0": floats(6, 32)}}, "only with --precision auto"),
        ({"precision": "auto", "samples": {"x": floats(6, 32)}}, "h0"),
        ({"precision": "auto", "samples": {"h0": floats(6, 32)}, "tolerance": -1}, "positive"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(layers("Relu(_)"), **options)


@pytest.mark.skipif(not RUN_ALL, reason="slow; set MODELC_TEST_ALL=1")
@pytest.mark.parametrize(
    "name", ["resnet18", "resnet50", "minilm", "dinov2", "whisper", "distilgpt2"]
)
@pytest.mark.sampled(4)
def test_pretrained_models_in_fp16(name, target, tmp_path):
    folders = sorted((cache_dir() / "bench-models").glob(f"{name}-????????????"))
    if not folders:
        pytest.skip("`./dev bench --models all` exports the models")
    path = folders[0] / "model.onnx"
    bundle = modelc.compile(path, precision="fp16", target=target)
    (actual,) = modelc.Session(bundle).run(dict(np.load(folders[0] / "inputs.npz"))).values()
    assert_close(actual, np.load(folders[0] / "expected.npy"), tolerance=1e-2)
    assert measure(bundle, tmp_path) <= 0.55 * measure(
        modelc.compile(path, target=target), tmp_path
    )
