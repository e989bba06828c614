"""Arrays in memory that the device reaches, on each kind of device memory."""

import gc
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import modelc
from harness import command, floats, parse
from rough_device import on_rough_device

WIDTH = 1 << 16
ROWS = 8
BYTES = ROWS * WIDTH * 4


def with_bar(size, **variables):
    return on_rough_device("memory,nvidia", MODELC_ROUGH_BAR_BYTES=str(size), **variables)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("transfers") / "model.mcb"
    model = parse(f"(float[n, {WIDTH}] x) => (y) {{ y = Neg(x) }}")
    modelc.compile(model, dims={"n": (0, ROWS)}).save(path)
    return path


@pytest.fixture
def session(path):
    return modelc.Session(modelc.load(path))


def negate(session, value, rows=ROWS):
    return session.run({"x": np.full((rows, WIDTH), value, np.float32)})["y"]


def test_a_loop_takes_turns_with_two_buffers(session):
    addresses = set()
    y = negate(session, 0)
    for value in range(1, 7):
        y = negate(session, value)
        assert (y == -value).all()
        if y.flags.owndata:
            pytest.skip("the device has no cached memory")
        addresses.add(y.ctypes.data)
    assert len(addresses) == 2


def test_results_and_their_views_never_change(path):
    session = modelc.Session(modelc.load(path))
    rng, kept = np.random.default_rng(0), {}
    for value in range(60):
        rows = int(rng.choice([0, 1, 2, 3, ROWS, ROWS]))
        y = negate(session, value, rows)
        assert y.shape == (rows, WIDTH)
        assert y.flags.writeable
        kept[value] = [y, y[::2, 5:], memoryview(y)][value % 3]
        del y
        if rng.random() < 0.85:
            del kept[rng.choice(list(kept))]
        assert all((np.asarray(view) == -value).all() for value, view in kept.items())
    del session
    gc.collect()
    assert all((np.asarray(view) == -value).all() for value, view in kept.items())


def test_a_result_can_be_changed_fed_back_and_pickled(session):
    x = floats(ROWS, WIDTH)
    expected = x.copy()
    for _ in range(5):
        x = session.run({"x": x})["y"]
        x += 1
        expected = 1 - expected
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(x)), expected)


def test_a_mapped_input_is_an_ordinary_array(path):
    session = modelc.Session(modelc.load(path))
    x, tape = session.map_input("x", (3, WIDTH)), session.map_input("x", [2, 1, WIDTH])
    assert (x.dtype, x.shape, x.any()) == (np.float32, (3, WIDTH), False)
    for seed in range(3):
        x[...] = floats(3, WIDTH, seed=seed)
        np.testing.assert_array_equal(session.run({"x": x})["y"], -x)
        np.testing.assert_array_equal(session.run({"x": x[1:]})["y"], -x[1:])
        np.testing.assert_array_equal(session.run({"x": x[::2]})["y"], -x[::2])
    tape[...] = floats(*tape.shape)
    np.testing.assert_array_equal(session.run_steps({"x": tape}, 2)["y"], -tape)
    assert session.run({"x": session.map_input("x", (0, WIDTH))})["y"].size == 0
    negate(session, 1)
    del session
    gc.collect()
    np.testing.assert_array_equal(x, floats(3, WIDTH, seed=2))


def test_a_mapped_input_has_the_models_fixed_shape():
    session = modelc.Session(modelc.compile(parse("(int64[2, 3] x) => (y) { y = Neg(x) }")))
    x = session.map_input("x")
    x += np.arange(3)
    assert session.run({"x": x})["y"].tolist() == [[0, -1, -2]] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["z"], "no input 'z'"),
        (["x"], "needs a shape"),
        (["x", 3], "a sequence"),
        (["x", (-1, 2)], "whole number"),
        (["x", (2**30, 2**30, 2**30)], "too large"),
        (["x", (2**30, 2**20)], "cannot allocate"),
    ],
)
def test_a_bad_mapping_is_refused(session, arguments, message):
    with pytest.raises(modelc.Error, match=message):
        session.map_input(*arguments)


FORK = f"""
import os, sys, modelc, numpy as np
session = modelc.Session(modelc.load(sys.argv[1]))
x = session.map_input("x", ({ROWS}, {WIDTH}))
for value in range(4):
    x[...] = value
    y = session.run({{"x": x}})["y"]
    assert (y == -value).all()
    y += 10
assert not y.flags.owndata
reading, writing = os.pipe()
if (child := os.fork()) == 0:
    os.close(writing)
    os.read(reading, 1)
    is_intact = (x == 3).all() and (y == 7).all()
    x[...] = y[...] = 99
    os._exit(0 if is_intact else 1)
x[...] = 5
for _ in range(2):
    y = session.run({{"x": x}})["y"]
os.close(writing)
assert os.waitpid(child, 0)[1] == 0
assert (x == 5).all() and (y == -5).all()
"""


@pytest.mark.parametrize("memory", ["own", "staging", "discrete"])
def test_a_forked_child_has_arrays_of_its_own(path, memory):
    env = with_bar(8 << 30) if memory == "discrete" else {}
    env = {**os.environ, **env, "MODELC_FORCE_STAGING": str(int(memory == "staging"))}
    subprocess.run([sys.executable, "-c", FORK, path], env=env, check=True, timeout=120)


@pytest.mark.parametrize(
    ("bar", "variables", "staged"),
    [
        (8 << 30, {}, 0),
        (256 << 20, {}, BYTES),
        (0, {}, BYTES),
        (8 << 30, {"MODELC_FORCE_STAGING": "1"}, BYTES),
        (8 << 30, {"MODELC_ROUGH_VIDEO_BYTES": str(1 << 20)}, BYTES),
    ],
    ids=["resizable BAR", "small BAR", "no BAR", "forced staging", "full"],
)
def test_the_profile_shows_what_is_copied(path, bar, variables, staged):
    env = with_bar(bar, **{"MODELC_FORCE_STAGING": "0", **variables})
    done = command("bench", path, "--runs=2", "--warmup=0", "--profile", "--json", env=env)
    report = json.loads(done.stdout)
    copy_in, copy_out = report["copy_in"], report["copy_out"]
    assert (copy_in["host_bytes"], copy_in["device_bytes"]) == (BYTES, staged)
    assert (copy_out["host_bytes"], copy_out["device_bytes"]) == (0, BYTES)
    assert copy_in["ms"] == pytest.approx(copy_in["host_ms"] + copy_in["device_ms"])
    assert staged or copy_in["device_ms"] == 0
    assert report["compute_ms"] == pytest.approx(sum(each["ms"] for each in report["dispatches"]))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_and_the_callers_arrays():
    model = parse("(float[2, 3] x) => (y, z) { y = Neg(x) z = Abs(x) }")
    own, x = modelc.Session(modelc.compile(model)), floats(2, 3)
    y, z = np.zeros((2, 3), "f4"), np.zeros((3, 2), "f4").T
    assert own.run({"x": OnlyDlpack(x)}, outputs={"y": OnlyDlpack(y), "z": z})["z"] is z
    np.testing.assert_array_equal([y, z], [-x, abs(x)])
    for wrong, cause in [(z.T, "shape"), (y.astype("f8"), "float32"), ([0], "needs an array")]:
        with pytest.raises(modelc.Error, match=f"'z'.*{cause}"):
            own.run({"x": x + 1}, outputs={"y": y, "z": wrong})
    np.testing.assert_array_equal(y, -x)
