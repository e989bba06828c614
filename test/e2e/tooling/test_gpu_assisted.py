"""`./dev test --gpu-assisted` finds the accesses out of bounds that lavapipe forgives."""

import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import modelc
from bundle_bytes import seal
from dev.vulkan import GPU_ASSISTED
from harness import parse

INNER_TEST = """
import modelc, numpy, pytest

@pytest.mark.parametrize("name", ["sound", "faulty"])
def test_run(name):
    modelc.Session(modelc.load(f"{name}.mcb")).run({"x": numpy.zeros(6, "f4")})
"""


def spread_arrays(data):
    """Doubles the stride of each array, so that the kernel reaches past its bindings."""
    decorate, array_stride = struct.pack("<I", 4 << 16 | 71), struct.pack("<I", 6)
    pattern = b"(?s)(" + re.escape(decorate) + b".{4}" + re.escape(array_stride) + b")(.)"
    return seal(re.sub(pattern, lambda found: found[1] + bytes([found[2][0] * 2]), data))


def test_an_access_out_of_bounds_fails_its_test(tmp_path):
    # The layers report the store and let it happen, so it must stay in the allocation's padding.
    bundle = modelc.compile(parse("(float[6] x) => (y) { y = Neg(x) }"))
    if not modelc.Session(bundle).device.startswith("llvmpipe"):
        pytest.skip("only lavapipe is known to survive the fault")
    bundle.save(tmp_path / "sound.mcb")
    (tmp_path / "faulty.mcb").write_bytes(spread_arrays((tmp_path / "sound.mcb").read_bytes()))
    (tmp_path / "test_inner.py").write_text(INNER_TEST)
    path = os.pathsep.join([str(Path(__file__).parents[1] / "support"), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "validation", "-rA"],
        env={**os.environ, **GPU_ASSISTED, "PYTHONPATH": path},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "PASSED test_inner.py::test_run[sound]" in done.stdout
    assert "FAILED test_inner.py::test_run[faulty]" in done.stdout
    assert "out of bounds" in done.stdout


def test_an_unrolled_kernel_gets_a_bounded_number_of_checks(tmp_path):
    """The limit is a debug setting of the layers, which a new release could ignore."""
    model = parse("(float[64, 64] x, float[64, 64] w) => (y) { y = MatMul(x, w) }")
    bundle = modelc.compile(model, target="native")
    if not modelc.Session(bundle).device.startswith("llvmpipe"):
        pytest.skip("only lavapipe's kernels are unrolled so far")
    bundle.save(tmp_path / "model.mcb")
    report = {"VK_KHRONOS_VALIDATION_GPUAV_DEBUG_PRINT_INSTRUMENTATION_INFO": "true"}
    output = subprocess.check_output(
        [sys.executable, "-c", "import modelc; modelc.Session(modelc.load('model.mcb'))"],
        env={**os.environ, **GPU_ASSISTED, **report},
        cwd=tmp_path,
        text=True,
    )
    assert 0 < max(map(int, re.findall(r"instrumentation count: (\d+)", output))) <= 128
