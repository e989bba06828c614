"""--image against a NumPy reference that follows docs/guide/images.md."""

import re

import cv2
import numpy as np
import pytest
from onnx import helper

import modelc
from harness import (
    RUN_ALL,
    assert_close,
    build,
    command,
    floats,
    parse,
    pretrained,
    reference_session,
)
from validation import run_validated

HEIGHT, WIDTH = 12, 16
WHOLE = [0, 0, 0, 0, 0, 0, 0]
# x, y, width, height, degrees, mirror, letterbox. No edge falls on a pixel's centre.
REGIONS = [
    WHOLE,
    [3, 2, 20, 11, 0, 0, 0],
    [0, 0, 0, 0, 90, 0, 1],
    [0, 0, 0, 0, 180, 1, 1],
    [5, 1, 9, 17, -90, 1, 0],
    [8.3, 4.1, 14, 14, 31, 0, 0],
    [-6.1, 10.2, 50, 23, 118, 1, 1],
]
LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def identity(shape, dtype=np.float32):
    return build([helper.make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])


def open_session(image, shape=(1, 3, HEIGHT, WIDTH), dtype=np.float32, **options):
    return modelc.Session(modelc.compile(identity(shape, dtype), images={"x": image}, **options))


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def locate(region, height, width, size=(HEIGHT, WIDTH)):
    """Where each pixel of the result lies in the picture, and whether it shows the picture."""
    left, top, across, down, degrees, mirror, letterbox = region
    if across <= 0 or down <= 0:
        left, top, across, down = 0, 0, width, height
    seen = np.array([down, across] if round(degrees / 90) % 2 else [across, down], float)
    step = seen / size[::-1]
    step = np.full(2, step.max()) if letterbox else step
    v, u = np.mgrid[: size[0], : size[1]] + 0.5
    point = (u - size[1] / 2) * step[0] * (-1 if mirror else 1) + 1j * (v - size[0] / 2) * step[1]
    inside = (abs(point.real) <= seen[0] / 2) & (abs(point.imag) <= seen[1] / 2)
    point = point * np.exp(-1j * np.radians(degrees)) + complex(left + across / 2, top + down / 2)
    x, y = point.real, point.imag
    return x, y, inside & (x >= 0) & (x <= width) & (y >= 0) & (y <= height)


def bilinear(plane, x, y):
    def weights(position, extent):
        centred = np.clip(position - 0.5, 0, extent - 1)
        return np.maximum(1 - abs(centred[..., None] - np.arange(extent)), 0)

    rows, columns = weights(y, plane.shape[0]), weights(x, plane.shape[1])
    return np.einsum("hwj,hwj->hw", rows @ plane.astype(float), columns)


def sample_rgb(picture, region, fill=0, size=(HEIGHT, WIDTH)):
    x, y, inside = locate(region, *picture.shape[:2], size)
    return np.stack([np.where(inside, bilinear(picture[..., c], x, y), fill) for c in range(3)])


def sample_yuv(planes, region, matrix="bt601", limited=False, fill=0):
    x, y, inside = locate(region, *planes[0].shape)
    luma = bilinear(planes[0], x, y)
    cb, cr = (bilinear(plane, x / 2, y / 2) - 128 for plane in planes[1:])
    if limited:
        luma, cb, cr = (luma - 16) * 255 / 219, cb * 255 / 224, cr * 255 / 224
    kr, kb = LUMA[matrix]
    red, blue = luma + 2 * (1 - kr) * cr, luma + 2 * (1 - kb) * cb
    green = (luma - kr * red - kb * blue) / (1 - kr - kb)
    return np.where(inside, np.clip([red, green, blue], 0, 255), fill)


def yuv_planes(height, width):
    chroma = noise(2, (height + 1) // 2, (width + 1) // 2)
    return noise(height, width), chroma[0], chroma[1]


def lay_out(planes, layout, padding):
    """The bytes of a frame and its `planes` input, with gaps after each row and plane."""
    luma, u, v = planes
    pairs = np.stack([u, v] if layout == "nv12" else [v, u], -1).reshape(len(u), -1)
    parts = [luma, u, v] if layout == "i420" else [luma, pairs]
    rows = [np.pad(part, [(0, 0), (0, padding)], constant_values=77) for part in parts]
    chunks = [np.pad(part.ravel(), (0, padding)) for part in rows]
    offsets = np.cumsum([len(chunk) for chunk in chunks])
    fields = [rows[0].shape[1], rows[1].shape[1], offsets[0], offsets[1]]
    # As on Android, nothing follows the last row.
    data = np.concatenate(chunks)[: offsets[-1] - 2 * padding]
    return data, np.array([*luma.shape[::-1], *(fields if padding else [0] * 4)], np.int32)


def assert_matches(outputs, expected):
    assert_close(outputs["y"], expected.astype(np.float32).reshape(outputs["y"].shape))


@pytest.mark.parametrize("layout", ["rgba8", "bgra8", "rgba16f"])
def test_rgba(layout, target):
    session = open_session(f"{layout},fill=114", target=target)
    for size in [(21, 30), (7, 5), (1, 1)]:
        picture = noise(*size, 4)
        given = {
            "rgba8": picture,
            "bgra8": picture[..., [2, 1, 0, 3]],
            "rgba16f": (picture / 200 - 0.1).astype(np.float16),
        }[layout]
        pixels = given.astype(float) * 255 if layout == "rgba16f" else picture
        for region in REGIONS:
            outputs = session.run({"x": given, "x.region": region})
            assert_matches(outputs, sample_rgb(pixels, region, fill=114))


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_a_pixel_that_is_not_finite_stays_in_its_place(value, target):
    picture = (noise(HEIGHT, WIDTH, 4) / 200).astype(np.float16)
    picture[5, 7, 1] = picture[0, 0, 0] = picture[-1, -1, 2] = picture[2, 2, 3] = value
    outputs = open_session("rgba16f", target=target).run({"x": picture, "x.region": WHOLE})
    assert_matches(outputs, picture[..., :3].transpose(2, 0, 1).astype(float) * 255)


def test_quarter_turns_and_mirrors_only_move_pixels():
    session = open_session("rgba8", (1, HEIGHT, WIDTH, 3), np.uint8)
    for turns in range(-1, 5):
        upright = noise(HEIGHT, WIDTH, 4)
        picture = np.rot90(upright, turns)
        for mirror in (0, 1):
            outputs = session.run({"x": picture, "x.region": [0, 0, 0, 0, 90 * turns, mirror, 0]})
            assert_close(outputs["y"][0], upright[:, :: -1 if mirror else 1, :3])
    outputs = session.run({"x": noise(40, 50, 4), "x.region": [7, 9, WIDTH, HEIGHT, 0, 0, 0]})
    assert_close(outputs["y"][0], noise(40, 50, 4)[9 : 9 + HEIGHT, 7 : 7 + WIDTH, :3])


def test_a_letterbox_keeps_the_shape_and_is_centred():
    session = open_session("rgba8,fill=9")
    outputs = session.run({"x": np.full((30, 20, 4), 200, np.uint8), "x.region": [0] * 6 + [1]})
    assert_matches(outputs, np.broadcast_to([9] * 4 + [200] * 8 + [9] * 4, (3, HEIGHT, WIDTH)))


@pytest.mark.parametrize(
    ("layout", "matrix", "limited", "target"),
    [
        ("nv12", "bt601", False, "portable"),
        ("nv21", "bt709", True, "native"),
        ("i420", "bt2020", True, "portable"),
        ("i420", "bt601", False, "native"),
    ],
)
def test_yuv(layout, matrix, limited, target):
    settings = f",matrix={matrix},range=limited" if limited else ""
    session = open_session(f"{layout},fill=50{settings}", target=target)
    for size, padding in [((22, 30), 0), ((22, 30), 6), ((7, 5), 0), ((7, 5), 3), ((1, 1), 0)]:
        planes = yuv_planes(*size)
        data, fields = lay_out(planes, layout, padding)
        for region in REGIONS:
            outputs = session.run({"x": data, "x.region": region, "x.planes": fields})
            assert_matches(outputs, sample_yuv(planes, region, matrix, limited, fill=50))


def test_the_standard_code_for_red_is_red():
    session = open_session("nv12,matrix=bt709,range=limited,order=bgr", (3, 2, 2), np.uint8)
    frame = {"x": [63, 63, 63, 63, 102, 240], "x.region": WHOLE, "x.planes": [2, 2, 0, 0, 0, 0]}
    np.testing.assert_allclose(session.run(frame)["y"][:, 0, 0], [0, 0, 255], atol=1)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_order_mean_and_scale(layout):
    shape = ("n", 3, HEIGHT, WIDTH) if layout == "nchw" else ("n", HEIGHT, WIDTH, 3)
    session = open_session("rgba8,order=bgr,mean=104:117:123,scale=1/57:0.5:2", shape)
    picture = noise(20, 25, 4)
    expected = (sample_rgb(picture, WHOLE)[::-1].T - [104, 117, 123]) * [1 / 57, 0.5, 2]
    outputs = session.run({"x": picture, "x.region": WHOLE})
    assert_matches(outputs, expected.T if layout == "nchw" else expected.transpose(1, 0, 2))


def test_a_model_with_one_channel_gets_grey():
    picture = noise(20, 25, 4)
    session = open_session("rgba8,mean=128", (1, 1, HEIGHT, WIDTH), np.int8)
    expected = np.tensordot([0.299, 0.587, 0.114], sample_rgb(picture, WHOLE), 1) - 128
    actual = session.run({"x": picture, "x.region": WHOLE})["y"]
    assert actual.dtype == np.int8
    np.testing.assert_allclose(actual[0, 0], expected, atol=0.501)


def test_any_region_shows_only_the_picture_or_the_fill(target):
    session = open_session("rgba8,fill=1", target=target, dims={"x.height": (1, 64)})
    session.run({"x": np.full((64, 64, 4), 200, np.uint8), "x.region": WHOLE})
    values = [0, 1, -5, 7.5, 1e-30, 3e38, -3e38, 2.0**31, np.inf, -np.inf, np.nan]
    for region in np.random.default_rng(0).choice(values, (200, 7)).astype(np.float32):
        outputs = session.run({"x": np.full((5, 6, 4), 7, np.uint8), "x.region": region})
        assert set(np.unique(outputs["y"])) <= {1, 7}, region


def test_planes_outside_the_bytes_fail_the_run(target):
    session = open_session("i420", target=target)
    good, big = [8, 4, 8, 4, 32, 40], 2**31 - 1
    frame = {"x": noise(48), "x.region": [0, 0, 1, 1, 0, 0, 0]}
    expected = session.run({**frame, "x.planes": good})["y"]
    changes = [(0, 0), (0, 9), (1, 0), (1, 5), (2, 7), (2, 2**30), (3, 5), (4, 41), (5, 41)]
    for field, value in changes + [(f, v) for f in range(6) for v in (-1, big, -big - 1)]:
        with pytest.raises(modelc.Error, match=r"'x' .*planes must lie within its bytes"):
            session.run({**frame, "x.planes": [*good[:field], value, *good[field + 1 :]]})
    assert_close(session.run({**frame, "x.planes": good})["y"], expected)


@pytest.mark.parametrize(
    ("image", "shape", "channels"),
    [
        ("rgba8", (1, 3, "h", "w"), [0, 1, 2]),
        ("bgra8", (1, "h", "w", 3), [2, 1, 0]),
        ("rgba16f,order=bgr", (3, "h", "w"), [2, 1, 0]),
        ("rgba8", ("h", "w"), [0, 0, 0]),
    ],
)
def test_an_output_picture(image, shape, channels, target):
    bundle = modelc.compile(
        identity(shape),
        images={"y": f"{image},mean=128,scale=1/100"},
        target=target,
        dims={"h": (1, 16), "w": (1, 16)},
    )
    assert bundle.outputs[0].shape == ("h", "w", 4)
    x = floats(*[{"h": 5, "w": 7}.get(extent, extent) for extent in shape])
    pixels = x.reshape(5, 7, -1) if shape[-1] != "w" else x.reshape(-1, 5, 7).transpose(1, 2, 0)
    expected = np.dstack([pixels[..., channels] * 100 + 128, np.full((5, 7), 255)])
    actual = modelc.Session(bundle).run({"x": x})["y"]
    if "16f" in image:
        assert_close(actual, (expected / 255).astype(np.float16), tolerance=1e-3)
    else:
        assert_close(actual, np.clip(np.round(expected), 0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("image", "shape"),
    [
        ("rgba8", ("n", 3, "h", "w")),
        ("bgra8", ("h", "w", 3)),
        ("bgra8,order=bgr", (1, 3, 5, 7)),
        ("rgba16f", (1, 3, "h", "w")),
        ("rgba16f", (1, 1, "h", 7)),
    ],
)
def test_a_picture_at_its_own_size(image, shape, target):
    session = open_session(f"{image},resize=none,mean=100,scale=1/50", shape, target=target)
    sides = shape[:2] if shape[-1] == 3 else shape[2:]
    assert [(x.name, x.shape) for x in session.bundle.inputs] == [("x", (*sides, 4))]
    for sizes in [{"h": 1, "w": 1}, {"h": 3, "w": 3}, {"h": 21, "w": 130}]:
        given = noise(*[sizes.get(side, side) for side in sides], 4)
        pixels = given.astype(float)
        if "16f" in image:
            given = (given / 200 - 0.1).astype(np.float16)
            given[0, 0, 3] = np.nan
            pixels = given.astype(float) * 255
        pixels = pixels[..., [2, 1, 0] if image == "bgra8" else [0, 1, 2]]
        if shape[1] == 1:
            pixels = pixels @ [[0.299], [0.587], [0.114]]
        expected = (pixels - 100) / 50
        outputs = session.run({"x": given})
        assert_matches(outputs, expected if shape[-1] == 3 else expected.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("image", "channels", "value", "texel"),
    [
        ("rgb10a2", 3, [255, 0.2, np.nan], 3 << 30 | 1 << 10 | 1023),
        ("bgr10a2", 4, [255, -1, 0, 90], 1 << 30 | 1023 << 20),
        # 1, the largest number, and a tie between two neighbours of 1.
        ("r11g11b10f", 3, [255, np.inf, 255 * (1 + 3 / 64)], 482 << 22 | 1983 << 11 | 960),
        ("r11g11b10f", 3, [255 * 2**-20, -5, np.nan], 1),
    ],
)
def test_packed_formats_round_and_clamp(image, channels, value, texel):
    bundle = modelc.compile(identity((channels, 5, 5)), images={"y": image})
    x = np.broadcast_to(np.float32(value)[:, None, None], (channels, 5, 5))
    assert_close(modelc.Session(bundle).run({"x": x})["y"], np.full((5, 5, 1), texel, np.uint32))


@pytest.mark.parametrize(
    ("source", "result", "channels"),
    [
        ("bgr10a2,order=bgr", "r11g11b10f,mean=1:2:3", 3),
        ("rgba32f,mean=1:2:3:4", "bgra8,order=bgr", 4),
        ("r11g11b10f", "rgb10a2", 1),
        ("rg16f,scale=2:3", "rg32f", 2),
        ("rg32f,resize=none", "r32f", 1),
    ],
)
def test_verify_knows_each_format(source, result, channels, tmp_path):
    (tmp_path / "model.onnx").write_bytes(identity((1, channels, 6, 9)).SerializeToString())
    done = command("verify", tmp_path / "model.onnx", f"--image=x={source}", f"--image=y={result}")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("image", ["rgba8", "bgra8"])
def test_an_image_file_keeps_its_colours(image, tmp_path):
    picture = noise(5, 7, 3)
    cv2.imwrite(str(tmp_path / "x.png"), picture[..., ::-1])
    open_session(f"{image},resize=none", (5, 7, 3)).bundle.save(tmp_path / "m.mcb")
    done = command("run", "m.mcb", "--input", "x.png", "--output-dir", ".", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_close(np.load(tmp_path / "y.npy"), np.float32(picture))


def test_an_image_beyond_a_binding_is_a_plain_tensor():
    sides = {"x.height": (1, 8192), "x.width": (1, 8192)}
    session = open_session("bgra8", dims=sides, target="native")
    picture = noise(20, 30, 4)
    outputs = session.run({"x": picture, "x.region": np.float32(WHOLE)})
    assert_matches(outputs, sample_rgb(picture[..., 2::-1], WHOLE))


def test_a_network_between_two_pictures_follows_the_resolution(target, tmp_path):
    weights = {"a": floats(8, 3, 3, 3) / 5, "b": floats(3, 8, 3, 3) / 8}
    nodes = [
        helper.make_node("Conv", ["x", "a"], ["wide"], pads=[1] * 4),
        helper.make_node("Relu", ["wide"], ["positive"]),
        helper.make_node("Conv", ["positive", "b"], ["y"], pads=[1] * 4),
    ]
    model = build(nodes, {"x": (np.float32, (1, 3, "h", "w"))}, ["y"], weights)
    images = {"x": "bgra8,resize=none,scale=1/255", "y": "bgra8,resize=none,scale=1/255"}
    bundle = modelc.compile(model, images=images, dims={"h": (1, 72), "w": (1, 128)}, target=target)
    session, reference = modelc.Session(bundle), reference_session(model)
    for size in [(72, 128), (36, 64), (27, 47), (1, 1)]:
        picture = noise(*size, 4)
        x = picture[..., 2::-1].transpose(2, 0, 1)[None] / np.float32(255)
        expected = reference.run(None, {"x": x})[0][0, ::-1].transpose(1, 2, 0) * 255
        actual = session.run({"x": picture})["y"]
        assert abs(actual[..., :3] - expected.clip(0, 255)).max() < 0.501
        assert (actual[..., 3] == 255).all()

    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    flags = [f"--image={name}={text}" for name, text in images.items()]
    result = command("verify", tmp_path / "model.onnx", *flags, "--dim=h=1..9", "--dim=w=1..14")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.skipif(not RUN_ALL, reason="MODELC_TEST_ALL=1 runs it")
def test_a_detector_from_a_camera_frame(target, tmp_path):
    model, path = pretrained("onnx/ultraface_rfb.onnx"), tmp_path / "model.mcb"
    modelc.compile(model, images={"input": "rgba8,mean=127,scale=1/128"}, target=target).save(path)
    picture, region = noise(90, 61, 4), np.array([0, 0, 0, 0, 270, 0, 1], np.float32)
    [outputs] = run_validated(path, [{"input": picture, "input.region": region}])
    pixels = (sample_rgb(picture, region.tolist(), size=(240, 320))[None] - 127) / 128
    expected = reference_session(model).run(None, {"input": pixels.astype(np.float32)})
    for actual, wanted in zip(outputs.values(), expected):
        assert_close(actual, wanted, tolerance=1e-3)


@pytest.mark.parametrize(("image", "most"), [("rgba8,mean=127", 2), ("nv12,mean=127", 5)])
def test_a_picture_takes_few_dispatches(image, most, tmp_path):
    open_session(image).bundle.save(tmp_path / "model.mcb")
    report = command("inspect", tmp_path / "model.mcb").stdout
    assert int(re.search(r"dispatches: (\d+)", report)[1]) <= most, report


@pytest.mark.parametrize(
    ("images", "shape", "message"),
    [
        ({"x": "rgb"}, (1, 3, 4, 4), "the format must be one of rgba8, .*not 'rgb'"),
        ({"x": "rgba8,mean=1:2"}, (1, 3, 4, 4), "with 3 channels, but mean or scale has 2 values"),
        ({"x": "rgba8,scale=1/0"}, (1, 3, 4, 4), "scale takes numbers such as"),
        ({"x": "rgba8,range=full"}, (1, 3, 4, 4), "only for the YUV formats"),
        ({"x": "rgba8,crop=1"}, (1, 3, 4, 4), "'crop' is none of"),
        ({"z": "rgba8"}, (1, 3, 4, 4), "'z', which is neither an input nor an output"),
        ({"x": "rgba8"}, (1, 3, "h", 4), "(?s)resized to a fixed size.*--shape"),
        ({"x": "rgba8"}, (2, 3, 4, 4), "not one picture"),
        ({"x": "rgba8"}, (1, 5, 6, 6), "the format has 1 to 4 channels"),
        ({"x": "nv12"}, (1, 4, 6, 6), "1 or 3 channels"),
        ({"x": "rg16f"}, (1, 3, 6, 6), "the format has 1 to 2 channels"),
        ({"x": "rg16f,order=bgr"}, (1, 2, 6, 6), "only for formats with colours"),
        ({"x": "rgba32f,resize=none"}, (1, 3, 4000, 4000), "more than 128 MiB"),
        ({"x": "rgba8"}, (1, 3, 4, 3), "layout=nchw or layout=nhwc"),
        ({"x": "rgba8,mean=1:2:3"}, (1, 1, 4, 4), "with 1 channel, but"),
        ({"x": "nv12,resize=none"}, (1, 3, 4, 4), "not for the YUV formats"),
        ({"x": "rgba8,resize=none,fill=1"}, (1, 3, 4, 4), "fill has no effect"),
        ({"x": "rgba8,resize=none"}, (1, "c", "h", "w"), "1 to 4 channels"),
        ({"y": "nv12"}, (1, 3, 4, 4), "cannot be YUV"),
    ],
)
def test_refusals(images, shape, message):
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(identity(shape), images=images)


def test_a_parameter_cannot_take_the_name_of_an_input():
    model = parse('(float[3, 4, 4] x, float "x.region") => (y) { y = Add(x, "x.region") }')
    with pytest.raises(modelc.CompileError, match=r"would add an input 'x\.region'"):
        modelc.compile(model, images={"x": "rgba8"})
