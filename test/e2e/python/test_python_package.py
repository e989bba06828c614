"""The Python package's own behaviour, on the smallest of models."""

from __future__ import annotations

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import modelc


def add_model(shape: list[str], operator: str = "Add") -> onnx.ModelProto:
    x, y, total = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("x", "y", "sum")
    )
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "y"], ["sum"])], "g", [x, y], [total]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


@pytest.fixture(scope="module")
def bundle() -> modelc.Bundle:
    return modelc.compile(add_model(["n"]), dims={"n": (0, 64)})


@pytest.fixture(scope="module")
def session(bundle: modelc.Bundle) -> modelc.Session:
    return modelc.Session(bundle)


def floats(count: int) -> Any:
    return np.arange(count, dtype=np.float32)


def test_a_bundle_describes_itself(bundle: modelc.Bundle) -> None:
    assert [tensor.name for tensor in bundle.inputs] == ["x", "y"]
    assert bundle.outputs == (modelc.TensorInfo("sum", "float32", ("n",)),)
    assert bundle.dims == {"n": (0, 64)}


@pytest.mark.parametrize(
    "x",
    [floats(0), floats(8)[::2], floats(4)[::-1], floats(4).astype(">f4"), [1, 2], [0.5]],
    ids=["empty", "strided", "reversed", "swapped", "integers", "list"],
)
def test_any_layout_is_taken(session: modelc.Session, x: Any) -> None:
    y = floats(len(x))
    result = session.run({"y": y, "x": x})["sum"]
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, y + x)


def test_scalars() -> None:
    session = modelc.Session(modelc.compile(add_model([])))
    for x in (1.5, np.float32(1.5), np.array(1.5, ">f4")):
        result = session.run({"x": x, "y": 2})["sum"]
        assert (result.shape, result.item()) == ((), 3.5)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": floats(1)}, "its inputs are 'x', 'y'"),
        ({"x": floats(1)}, "'y' of the bundle is missing"),
        ({"x": np.zeros(1), "y": floats(1)}, "has type float64, but the bundle takes float32"),
        ({"x": np.zeros(1, complex), "y": floats(1)}, "has type complex128"),
        ({"x": None, "y": floats(1)}, "has type object"),
        ({"x": [[1], [1, 2]], "y": floats(1)}, "input 'x'"),
        ({"x": floats(2)[None], "y": floats(2)}, r"has shape \[1, 2\], but the bundle takes \[n\]"),
        ({"x": floats(65), "y": floats(65)}, "--dim n=0..65"),
        ([floats(1)], "takes a dict"),
    ],
)
def test_wrong_inputs(session: modelc.Session, inputs: Any, message: str) -> None:
    with pytest.raises(modelc.Error, match=message):
        session.run(inputs)


def test_results_own_their_memory(bundle: modelc.Bundle) -> None:
    session = modelc.Session(bundle)
    first = session.run({"x": floats(3), "y": floats(3)})["sum"]
    session.run({"x": floats(3), "y": -floats(3)})
    del session
    gc.collect()
    assert first.flags.owndata
    assert first.tolist() == [0, 2, 4]


def test_threads_share_a_session(session: modelc.Session) -> None:
    def is_right(index: int) -> bool:
        x = floats(index % 64) + index
        return np.array_equal(session.run({"x": x, "y": x})["sum"], 2 * x)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(200)))


def test_a_bundle_can_be_saved_over_its_own_file(bundle: modelc.Bundle, tmp_path: Path) -> None:
    path = tmp_path / "model.mcb"
    bundle.save(path)
    loaded = modelc.load(path)
    loaded.save(path)
    assert list(tmp_path.iterdir()) == [path]
    for each in (loaded, modelc.load(str(path))):
        assert modelc.Session(each).run({"x": [1], "y": [2]})["sum"].tolist() == [3]


def test_file_errors(bundle: modelc.Bundle, tmp_path: Path) -> None:
    path = tmp_path / "model.mcb"
    with pytest.raises(modelc.Error, match=r"model\.mcb: cannot read"):
        modelc.load(path)
    with pytest.raises(modelc.Error, match="cannot write"):
        bundle.save(tmp_path / "absent" / "model.mcb")
    bundle.save(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(modelc.Error, match="truncated"):
        modelc.load(path)


def test_devices_are_chosen_by_index_or_name(bundle: modelc.Bundle) -> None:
    name = modelc.Session(bundle, device=0).device
    assert modelc.Session(bundle, device=name).device == name
    with pytest.raises(modelc.Error, match="no Vulkan device was found"):
        modelc.Session(bundle, device="abacus")


def test_a_refused_model_raises_compile_error() -> None:
    with pytest.raises(modelc.CompileError, match="Frobnicate"):
        modelc.compile(add_model([], "Frobnicate"))
