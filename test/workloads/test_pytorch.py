"""Exported programs and `torch.compile`, against PyTorch itself."""

import subprocess
import sys

import pytest
import torch
from torch import nn

import modelc
from harness import assert_close


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELC_BUNDLE_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def make_network():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.GELU(), nn.AdaptiveAvgPool2d(1)]
    layers[1].running_mean.normal_()
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8, 5)).eval()


def assert_same(actual, expected, tolerance=1e-4):
    assert actual.dtype == expected.dtype
    assert_close(actual.float().numpy(), expected.float().numpy(), tolerance=tolerance)


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_program_keeps_its_ranges(is_saved, tmp_path):
    network = make_network()
    sizes = {0: torch.export.Dim("batch", max=20), 3: torch.export.Dim("width", min=4)}
    program = torch.export.export(network, (torch.rand(2, 3, 6, 600),), dynamic_shapes=(sizes,))
    torch.export.save(program, tmp_path / "NETWORK.PT2")
    bundle = modelc.compile(tmp_path / "NETWORK.PT2" if is_saved else program)
    [port] = bundle.inputs
    assert bundle.dims[port.shape[0]] == (1, 20)
    assert bundle.dims[port.shape[3]][0] == 4
    session = modelc.Session(bundle)
    for x in [torch.rand(1, 3, 6, 4), torch.rand(20, 3, 6, 300)]:
        y = torch.empty(len(x), 5)
        session.run({port.name: x}, outputs={bundle.outputs[0].name: y})
        assert_same(y, network(x))


@pytest.mark.filterwarnings("error:modelc compiles")
def test_one_bundle_serves_the_shapes_that_dynamo_allows(tmp_path):
    network = make_network()
    compiled = torch.compile(network, backend="modelc", dynamic=True)
    counts = set()
    for shape in [(2, 3, 8, 9), (5, 3, 20, 7), (4, 3, 11, 30)]:
        x = torch.rand(shape)
        assert_same(compiled(x), network(x))
        counts.add(len(list(tmp_path.glob("cache/*.mcb"))))
    assert len(counts) == 1


def test_new_weights_are_noticed():
    first, second, x = make_network(), make_network(), torch.rand(2, 3, 8, 8)
    compiled = torch.compile(first, backend="modelc")
    assert_same(compiled(x), first(x))
    assert_same(torch.compile(second, backend="modelc")(x), second(x))
    first.load_state_dict(second.state_dict())
    assert_same(compiled(x), second(x))


def test_a_graph_break_numbers_and_bfloat16():
    def function(x, scale):
        y = torch.softmax(x * scale, -1)
        return (y + 1 if y.sum().item() > 0 else y), y.argmax(-1), x.shape[0] * 2

    compiled = torch.compile(function, backend="modelc")
    for rows, scale in [(3, 2), (4, 3), (5, 4)]:
        x = torch.randn(rows, 7, dtype=torch.bfloat16)
        actual, expected = compiled(x, scale), function(x, scale)
        assert_same(actual[0], expected[0], 2e-2)
        assert (actual[1].tolist(), actual[2]) == (expected[1].tolist(), expected[2])


@pytest.mark.parametrize(
    "function", [lambda x: x.add_(1) * 2, nn.BatchNorm1d(3).train()], ids=["input", "buffer"]
)
def test_a_change_in_place_is_refused(function):
    with pytest.raises(modelc.CompileError, match="in place"):
        torch.compile(lambda x: function(x), backend="modelc")(torch.rand(2, 3))


def test_gradients_are_not_dropped_silently():
    with torch.enable_grad(), pytest.warns(UserWarning, match="no gradients"):
        torch.compile(nn.Linear(3, 2), backend="modelc")(torch.rand(2, 3))


@pytest.mark.parametrize("imports", ["modelc, torch._dynamo", "torch._dynamo, modelc"])
def test_importing_registers_the_backend(imports):
    script = f"import {imports}; assert 'modelc' in torch.compiler.list_backends()"
    subprocess.run([sys.executable, "-c", script], check=True)
