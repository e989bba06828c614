"""Runs `python -m modelc.dsstne` on files that are written here."""

import os
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
from scipy.special import expit, softmax

import modelc
from bench.workloads import dsstne as benchmark

WIDTH, FEATURES = 5120, 5000
ACTIVATIONS = {
    0: expit,
    1: np.tanh,
    2: lambda x: np.maximum(x, 0),
    3: lambda x: x,
    7: lambda x: softmax(x, axis=-1),
    10: lambda x: np.where(x > 0, x, 0.7 * np.expm1(x)),
    11: lambda x: np.where(x > 0, x, 0.2 * x),
    12: lambda x: 1.1 * np.where(x > 0, x, 0.7 * np.expm1(x)),
}


def write_network(path, activation=0, **changes):
    """Input, A, B with a skip from A, and an output that shares the first weights, transposed."""
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 0.2, (WIDTH, 16)), rng.normal(0, 0.3, (16, 16))
    biases = [rng.normal(0, 0.3, size) for size in (16, 16, WIDTH)]
    layers = [("Output", 2, WIDTH), ("Input", 0, WIDTH), ("A", 1, 16), ("B", 1, 16)]
    facts = {"layers": 4, "weights": 3, "layer3_skip0": "A"}
    for i, (name, kind, width) in enumerate(layers):
        own = {"name": name, "kind": kind, "type": 0, "Nx": width, "Ny": 1, "Nz": 1, "Nw": 1}
        own.update(activation=activation if kind == 1 else 3, attributes=int(kind == 0))
        own.update(skips=int(name == "B"), RELUSlope=0.2, ELUAlpha=0.7, SELULambda=1.1)
        facts.update({f"layer{i}_{key}": value for key, value in own.items()})
    for i, ends in enumerate([("Input", "A"), ("A", "B"), ("B", "Output")]):
        own = {"inputLayer": ends[0], "outputLayer": ends[1], "bShared": int(i == 2)}
        facts.update({f"weight{i}_{key}": value for key, value in own.items()})
    facts.update(
        weight2_bTransposed=1, weight2_sourceInputLayer="Input", weight2_sourceOutputLayer="A"
    )
    arrays = {f"weight{i}_bias": bias for i, bias in enumerate(biases)}
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({**facts, **changes})
        for name, array in {**arrays, "weight0_weights": first, "weight1_weights": second}.items():
            file.createDimension(f"{name}Dim", array.size)
            file.createVariable(name, "f4", f"{name}Dim")[:] = array.ravel()

    def score(x):
        a = ACTIVATIONS[activation](x @ first + biases[0])
        return ACTIVATIONS[activation](a @ second + biases[1] + a) @ first.T + biases[2]

    return score


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "index").write_text("".join(f"f{i}\t{i}\n" for i in range(FEATURES)))
    return write_network("network.nc")


def get_command(*flags):
    files = ["-n", "network.nc", "-i", "index", "-o", "index", "-r", "samples", "-s", "out"]
    return [sys.executable, "-m", "modelc.dsstne", "predict", "-d", "gl", *files, *flags]


def predict(samples, *flags):
    with open("samples", "wb") as file:
        file.write(samples.encode())
    return subprocess.run(get_command(*flags), capture_output=True, text=True, check=False)


def read_output():
    with open("out") as file:
        rows = [line.rstrip("\n").split("\t") for line in file]
    return [(name, [entry.split(",") for entry in text.split(":")[:-1]]) for name, text in rows]


def check_row(entries, score, features, hidden, k):
    x = np.zeros(WIDTH)
    x[list(features)] = list(features.values())
    scores = score(x)[:FEATURES]
    left = np.sort(np.delete(scores, list(hidden)))[::-1][:k]
    labels = [int(name[1:]) for name, _ in entries]
    assert len(set(labels) - set(hidden)) == len(left)
    np.testing.assert_allclose([float(value) for _, value in entries], left, atol=1e-4)
    np.testing.assert_allclose(scores[labels], left, atol=1e-4)


def test_large_k_and_many_features(score):
    samples = [{3: 1, 70: 2.5}, dict.fromkeys(range(4900), 0.01), {}, {4999: -1}, {8: 1}]
    lines = (":".join(f"f{i},{x}" for i, x in sample.items()) for sample in samples)
    text = "".join(f"u{i}\t{x}\n" for i, x in enumerate(lines))
    result = predict(text, "-k", "300", "-b", "2", "-t", "analog")
    assert result.returncode == 0, result.stderr
    assert [name for name, _ in read_output()] == [f"u{i}" for i in range(5)]
    for (_, entries), sample in zip(read_output(), samples):
        check_row(entries, score, sample, sample, 300)


def test_filters_are_found_by_name(score, tmp_path):
    (tmp_path / "seen").write_text(
        "a\tf1\nc\t" + ":".join(f"f{i}" for i in range(2, 4000)) + ":other"
    )
    assert predict("a\tf5\nb\tf6\nc\tf7\n", "-f", "seen").returncode == 0
    for (_, entries), own, hidden in zip(read_output(), (5, 6, 7), ([1], [], range(2, 4000))):
        check_row(entries, score, {own: 1}, hidden, 100)


@pytest.mark.parametrize(
    ("flags", "features"),
    [([], {1: 1, 2: 1, 3: 1, 4: 1}), (["-t", "analog"], {1: 4.5, 2: 20, 3: -0.1, 4: 0})],
)
def test_values_count_only_in_analog_data(score, flags, features):
    assert predict("a\tf1,4.5,1112486027:f2,20-05-10:f3,-1e-1:f4\n", *flags).returncode == 0
    check_row(read_output()[0][1], score, features, features, 100)


def test_filter_values_multiply_scores(score, tmp_path):
    scores = score(np.eye(1, WIDTH, 5)[0])[:FEATURES]
    order = np.argsort(-scores)
    given = dict(zip(order[[0, 1, 2, 3, 4, 300, -1]], (1, 0.9, 0, 1112486027, "x", 10, -3)))
    entries = ":".join(f"f{label},{value}" for label, value in given.items())
    (tmp_path / "seen").write_text(f"b\tf1\na\tf2\nb\t{entries}\n")
    assert predict("a\tf5\nb\tf5\nc\tf5\n", "-f", "seen", "-b", "1").returncode == 0
    factors = np.ones(WIDTH)
    factors[order[[1, 300, -1]]] = 0.9, 10, -3
    a, b, c = (entries for _, entries in read_output())
    check_row(a, score, {5: 1}, [2], 100)
    check_row(b, lambda x: score(x) * factors, {5: 1}, order[2:5], 100)
    check_row(c, score, {5: 1}, [], 100)


@pytest.mark.parametrize("is_piped", [False, True])
def test_repeated_names_and_lines_without_a_tab(score, is_piped):
    text = "exported at 12:30\na\tf1\nb\tf2\nc\na\tf3\n"
    if is_piped:
        command = get_command("-r", "/dev/stdin")
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    else:
        result = predict(text)
    assert [f":{n}: the line has no tab" in result.stderr for n in (1, 2, 4)] == [True, False, True]
    assert [name for name, _ in read_output()] == ["a", "b"]
    check_row(read_output()[0][1], score, {3: 1}, [3], 100)


def test_score_format(score):
    assert predict("a\tf1\n", "-p", "4.3f", "-k", "1").returncode == 0
    best = np.delete(score(np.eye(1, WIDTH, 1)[0])[:FEATURES], 1).max()
    assert read_output()[0][1][0][1] == f"{best:.3f}"
    result = predict("a\tf1\n", "-p", "s")
    assert (result.returncode, "no printf format" in result.stderr) == (2, True)


def test_old_slope_and_the_layer_named_output(tmp_path):
    path = tmp_path / "network.nc"
    write_network(path, 11, layer0_kind=1, layer3_kind=2)
    with netCDF4.Dataset(path, "a") as file:
        file.renameAttribute("layer2_RELUSlope", "layer2_slope")
    network = modelc.dsstne.read_network(path)
    assert network.output.name == "Output"
    assert network.layers["A"].activation == ("LeakyRelu", {"alpha": 0.2})
    with netCDF4.Dataset(path, "a") as file:
        file.delncattr("layer2_slope")
    with pytest.raises(modelc.CompileError, match="'layer2_RELUSlope' is missing"):
        modelc.dsstne.read_network(path)


def test_untidy_text_gives_the_clean_result(score, tmp_path):
    assert predict("a\tf1:f2:f2,2\nb\tf9\n").returncode == 0
    clean, index = read_output(), tmp_path / "index"
    index.write_bytes(b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    result = predict("\ufeffa\tf1:f2,3:f2:\r\n\r\n \t\n\nb\tf9,::\t")
    assert (result.returncode, result.stderr, read_output()) == (0, "", clean)
    index.write_text(index.read_text("utf-8-sig"), "utf-16")
    result = predict("a\tf1:f2,3:f2\n\nb\tf9:nothing\n")
    assert "samples:3: the feature 'nothing' is not in the index" in result.stderr
    assert read_output() == clean


@pytest.mark.parametrize(
    ("samples", "flags", "message"),
    [
        ("a\tf1\nb\tf2,many\n", ["-b", "1"], "samples:2: 'many' is not a number"),
        ("a\tf1\n", ["-n", "index"], "index: cannot read the network"),
        ("a\tf1\n", ["-i", "samples"], "samples:1: expected a name, a tab and a number"),
        ("a\t9999\n", ["-i", "samples"], "9999 is too high for a layer of 5120"),
        ("a\tf1\n", ["-s", "./samples"], "is a file that the command reads"),
        ("a\tf1\n", ["-f", "absent"], "absent: there is no such file"),
    ],
)
def test_errors_leave_the_output_whole(score, tmp_path, samples, flags, message):
    (tmp_path / "out").write_text("earlier")
    result = predict(samples, *flags)
    assert result.returncode == 1
    assert message in result.stderr
    assert (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layer2_type": 1}, "'A' is not fully connected"),
        ({"layer2_attributes": 4}, "'A' has batch normalisation"),
        ({"layer2_activation": 5}, "'A' has the activation 5"),
        ({"layer2_Nx": 17}, "'weight0_weights' has 81920 numbers"),
        ({"layer3_skip0": "B"}, "'B' depends on itself"),
        ({"layers": 5}, "'layer4_name' is missing"),
    ],
)
def test_refused_networks(tmp_path, changes, message):
    write_network(tmp_path / "network.nc", **changes)
    with pytest.raises(modelc.CompileError, match=message):
        modelc.dsstne.read_network(tmp_path / "network.nc").to_onnx(1)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(tmp_path, activation):
    score = write_network(tmp_path / "network.nc", activation)
    bundle = modelc.dsstne.read_network(tmp_path / "network.nc").compile(0, 1, entries=9)
    scores = modelc.Session(bundle).run({"offsets": [0, 2], "indices": [4, 1], "values": [1, 3]})
    np.testing.assert_allclose(
        scores["scores"][0], score(np.bincount([4, 1], [1, 3], WIDTH)), atol=1e-4
    )


def test_convert(score):
    flags = ["convert", "-n", "network.nc", "-o", "index", "-k", "7", "-b", "4", "-s", "app.mcb"]
    subprocess.run([sys.executable, "-m", "modelc.dsstne", *flags], check=True)
    sample = {"offsets": [0, 1], "indices": [4], "values": [1]}
    best = modelc.Session(modelc.load("app.mcb")).run(
        {**sample, "filter_offsets": [0, 0], "filter_indices": []}
    )
    check_row(
        [(f"f{i}", x) for i, x in zip(best["labels"][0], best["scores"][0])], score, {4: 1}, [], 7
    )


def test_memory_is_flat(score, tmp_path):
    def measure(count):
        line = ":".join(f"f{i}" for i in range(0, 3000, 50))
        (tmp_path / "samples").write_text("".join(f"u{i}\t{line}\n" for i in range(count)))
        # The peak of this process alone, without the compiler's.
        script = "import sys, runpy; runpy.run_module('modelc.dsstne', run_name='__main__')\n"
        script += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        flags = get_command("-f", "samples", "-b", "256", "-k", "20")[3:]
        return int(subprocess.check_output([sys.executable, "-c", script, *flags]))

    small, large = measure(3000), measure(30_000)
    assert os.path.getsize("out") > 30_000 * 20 * 10
    assert large < small + 4096


def test_benchmark_shape_matches_scipy():
    network = benchmark.make_network()
    bundle = network.compile(benchmark.BEST, benchmark.BATCH, entries=1 << 16, target="native")
    session = modelc.Session(bundle)
    for samples in map(benchmark.draw_samples, (0.001, 0.004)):
        best = session.run(benchmark.to_feed(samples, filters=True))
        assert benchmark.measure_error(network, samples, best) < 1e-5
