"""Index formulas whose parts pass 32 bits, though every tensor is small."""

import numpy as np
import pytest

from harness import assert_close, check, floats, parse, run


def test_a_transposed_convolution_with_a_long_stride(target):
    text = "(float[1, 1, n] x) => (y) { y = ConvTranspose<strides = [1024]>(x, w) }"
    model = parse(text, w=floats(1, 1, 1024))
    check(model, {"x": floats(1, 1, 260)}, dims={"n": (1, 16384)}, target=target)


@pytest.mark.parametrize("rows", ["n", 70_001])
def test_a_slice_of_a_view_with_billions_of_elements(rows, target):
    model = parse(
        f"""(float[{rows}, 1] x) => (y) {{
            wide = Expand(x, shape)  flat = Reshape(wide, all)
            y = Slice(flat, zero, end, zero, step)
        }}""",
        shape=np.int64([1, 100_003]),
        all=np.int64([-1]),
        zero=np.int64([0]),
        end=np.int64([2**62]),
        step=np.int64([7_000_001]),
    )
    x = floats(70_001, 1)
    (y,) = run(model, {"x": x}, dims={"n": (1, 80_000)} if rows == "n" else {}, target=target)
    assert_close(y, x[np.arange(0, x.size * 100_003, 7_000_001) // 100_003, 0], tolerance=0)
