"""Whole models against ONNX Runtime, on both targets, with the validation layers silent."""

import re

import onnx
import pytest

import architectures
from downloads import minilm, sentences
from harness import assert_close, check, command, floats, pretrained, reference_session
from validation import run_validated

IMAGE = {"image": floats(1, 3, 224, 224)}


def compile_file(model, bundle, *flags):
    result = command("compile", model, "-o", bundle, *flags)
    assert result.returncode == 0, result.stderr
    return bundle


def compare(model, bundle, feeds, staging=False, floor=0):
    reference = reference_session(model)
    for feed, outputs in zip(feeds, run_validated(bundle, feeds, staging=staging)):
        assert list(outputs) == [output.name for output in reference.get_outputs()]
        for (name, actual), expected in zip(outputs.items(), reference.run(None, feed)):
            assert_close(actual, expected, floor=floor, name=name)


@pytest.fixture
def bundle(tmp_path):
    """A path that is cleared afterwards, since pytest keeps its folders and these are large."""
    yield tmp_path / "model.mcb"
    for file in tmp_path.iterdir():
        file.unlink()


def save(architecture, bundle):
    path = bundle.with_suffix(".onnx")
    onnx.save(getattr(architectures, architecture)(), path)
    return path


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenetv2"])
def test_classifier(name, target, bundle):
    model = save(name, bundle)
    compare(model, compile_file(model, bundle, "--target", target), [IMAGE])


def test_resnet50_is_fused_and_reuses_its_memory(target, bundle):
    report = command("inspect", compile_file(save("resnet50", bundle), bundle, "--target", target))
    assert int(re.search(r"dispatches: (\d+)", report.stdout)[1]) <= 60
    assert int(re.search(r"activation memory: .*\((\d+) bytes", report.stdout)[1]) <= 9_100_000


@pytest.mark.parametrize("staging", [False, True], ids=["mapped", "staged"])
def test_mnist(target, staging, bundle):
    model = pretrained("onnx/mnist.onnx")
    feeds = [{"Input3": floats(1, 1, 28, 28, seed=seed)} for seed in range(2)]
    compare(model, compile_file(model, bundle, "--target", target), feeds, staging)


@pytest.mark.parametrize("flag", ["--no-fusion", "--no-buffer-reuse"])
def test_mnist_without_an_optimisation(flag, target):
    feed = {"Input3": floats(1, 1, 28, 28)}
    check(pretrained("onnx/mnist.onnx"), feed, target=target, _flags=[flag])


def test_ultraface(target, bundle):
    model = pretrained("onnx/ultraface_rfb.onnx")
    feeds = [{"input": floats(1, 3, 240, 320)}]
    compare(model, compile_file(model, bundle, "--target", target), feeds)


def test_yunet_with_no_ranges_given(target, bundle):
    model = pretrained("onnx/yunet_dynamic.onnx")
    shapes = [(1, 3, 160, 96), (1, 3, 32, 32), (2, 3, 64, 224)]
    feeds = [{"input": floats(*shape) * 50 + 128} for shape in shapes]
    compile_file(model, bundle, "--target", target)
    # Some outputs are all near zero, where ONNX Runtime's own Sigmoid is off by this much.
    compare(model, bundle, feeds, staging=True, floor=2**-23)


def test_one_minilm_bundle_serves_every_size(target, bundle):
    feeds = [sentences(*shape) for shape in [(1, 1), (1, 7), (3, 33), (2, 256)]]
    compare(minilm(), compile_file(minilm(), bundle, "--target", target), feeds)


@pytest.mark.parametrize("name", ["mobilenetv2", "minilm"])
def test_two_compiles_give_the_same_bytes(name, bundle):
    model = minilm() if name == "minilm" else save(name, bundle)
    flags = ["--target", "native", "--target", "portable"]
    first = compile_file(model, bundle, *flags).read_bytes()
    same = compile_file(model, bundle.with_name("again.mcb"), *flags).read_bytes() == first
    assert same
