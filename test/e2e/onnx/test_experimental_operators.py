"""The experimental operators of ONNX's first opsets, against ONNX Runtime."""

import pytest

import modelc
from harness import check, floats, parse, single


@pytest.mark.parametrize("crop", ["border=[1,0,2,3]", "border=[2,1,0,0], scale=[3,2]"])
def test_a_scaled_and_cropped_image(crop):
    text = f"""(float[1,3,h,w] x) => (y) {{
        s = ImageScaler<scale=0.5, bias=[-1.0,2.0,3.0]>(x)
        c = Conv(s, k)  y = Crop<{crop}>(c) }}"""
    model = parse(text, opset=7, k=floats(4, 3, 3, 3))
    feeds = {"x": floats(1, 3, 8, 9)}, {"x": floats(1, 3, 6, 12)}
    session = modelc.Session(check(model, *feeds, dims={"h": (3, 8), "w": (3, 12)}))
    with pytest.raises(modelc.Error, match="the crop reaches outside the image"):
        session.run({"x": floats(1, 3, 4, 9)})


@pytest.mark.parametrize("operator", ["Affine", "ParametricSoftplus", "ScaledTanh"])
def test_activations(operator):
    check(*single(operator, floats(3, 7) * 50, opset=7, alpha=1.5, beta=-0.7))
