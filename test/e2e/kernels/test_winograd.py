"""Large 3x3 convolutions, which run as three contractions."""

import pytest

from harness import check, describe_program, floats, parse


@pytest.mark.parametrize(("pads", "target"), [([1, 1, 1, 1], "native"), ([0, 2, 0, 1], "portable")])
def test_images_of_any_size(pads, target):
    model = parse(
        f"""(float[n, 128, h, w] x) => (y) {{
            sums = Conv<pads = {pads}>(x, weights, bias)
            y = Relu(sums)
        }}""",
        weights=floats(132, 128, 3, 3),
        bias=floats(132),
    )
    feeds = ({"x": floats(*shape)} for shape in [(1, 128, 3, 3), (2, 128, 13, 22)])
    dims = {"n": (1, 2), "h": (3, 60), "w": (3, 60)}
    bundle = check(model, *feeds, dims=dims, target=target, tolerance=1e-5)
    # A 3x3 filter becomes 6x6, and nothing else makes weights grow.
    assert describe_program(bundle)["weight_bytes"] >= 132 * 128 * 36 * 4


@pytest.mark.parametrize(("outputs", "is_rewritten"), [(8, True), (1024, False)])
def test_a_small_layer_is_rewritten_only_if_it_is_most_of_the_work(outputs, is_rewritten):
    model = parse(
        """(float[1, 64, 48, 48] x) => (y) {
            sums = Conv<pads = [1, 1, 1, 1]>(x, weights)
            y = Conv(sums, mixing)
        }""",
        weights=floats(64, 64, 3, 3),
        mixing=floats(outputs, 64, 1, 1),
    )
    bundle = check(model, {"x": floats(1, 64, 48, 48)}, target="native", tolerance=1e-5)
    assert (describe_program(bundle)["weight_bytes"] >= 64 * 64 * 36 * 4) == is_rewritten
