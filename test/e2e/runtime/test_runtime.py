"""Runs test/runtime/CompiledBundleTest.cpp on whole models."""

import os
import subprocess

import pytest

import architectures
import modelc
from harness import RUN_ALL, floats, parse, pretrained


def check_bundle(test, model, tmp_path, *, target, dims=None, **variables):
    path = tmp_path / "model.mcb"
    modelc.compile(model, target=target, dims=dims).save(path)
    # Poisoning would add a pass over all memory to the first slice.
    variables |= {"MODELC_TEST_BUNDLE": str(path), "MODELC_POISON_ARENAS": "0"}
    result = subprocess.run(
        ["modelc-bundle-tests", f"--gtest_filter=*.{test}"],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    path.unlink()
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    assert "[  PASSED  ] 1 test" in result.stdout


@pytest.mark.parametrize("staging", ["0", "1"], ids=["mapped", "staged"])
def test_warm_runs_only_submit_and_wait(staging, tmp_path):
    check_bundle(
        "OnlySubmitsAndWaitsAfterWarmUp",
        pretrained("onnx/ultraface_rfb.onnx"),
        tmp_path,
        target="native",
        MODELC_FORCE_STAGING=staging,
        MODELC_TEST_RUNS="10000" if RUN_ALL and staging == "0" else "20",
    )


@pytest.mark.parametrize("first", ["native", "portable"])
def test_a_guest_packs_weights_and_grows(first, tmp_path):
    model = parse(
        "(float[n, 300] x) => (y) { a = MatMul(x, up) b = Tanh(a) y = MatMul(b, down) }",
        up=floats(300, 1000),
        down=floats(1000, 70),
    )
    options = {"target": [first, "nvidia"], "dims": {"n": (1, 5000)}}
    check_bundle("GivesTheSameAsAGuestThatGrows", model, tmp_path, **options)
    options["dims"] = {"n": (1, 8)}
    check_bundle("GivesTheSameWhenLoadedStepByStep", model, tmp_path, **options)


@pytest.mark.skipif(not RUN_ALL, reason="takes a dozen runs of ResNet-50")
def test_resnet50_runs_in_twenty_even_slices(tmp_path):
    check_bundle("RunsInTwentyEvenSlices", architectures.resnet50(), tmp_path, target="native")
