"""Kernels that read and write a guest's image views, under synchronisation validation."""

import json
import os
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import RUN_ALL, build, describe_program, floats, parse, reference_session
from validation import SETTINGS, assert_clean

# VkFormat and VkImageLayout.
RGBA8, RGBA8_UINT, RGBA8_SRGB, BGRA8, BGRA8_SRGB, RGB10A2 = 37, 41, 43, 44, 50, 64
RG16F, RGBA16F, R32F, R11G11B10F, D16, D32 = 83, 97, 100, 122, 124, 126
GENERAL, DEPTH_READ_ONLY, READ_ONLY, TRANSFER_SOURCE = 1, 4, 5, 6

COPIES = {"vkCmdCopyImageToBuffer", "vkCmdCopyBufferToImage", "vkCmdCopyBuffer"}
SMALL = {"h": (1, 16), "w": (1, 16)}


@dataclass
class Image:
    """`texels` are those of one level and layer. A run replaces those of an output."""

    texels: np.ndarray
    format: int
    has_view: bool = True
    layout: int = GENERAL
    rectangle: tuple = ()
    level: int = 0
    layer: int = 0


def run_as_guest(bundle, runs, folder, *, enables_needs=True):
    """Each run is a dictionary of images and arrays. Gives the client's report of each."""
    bundle.save(folder / "model.mcb")
    outputs, job, written = {port.name for port in bundle.outputs}, [], []
    for number, run in enumerate(runs):
        job.append([])
        for name, given in run.items():
            image = given if isinstance(given, Image) else Image(given, 0, rectangle=(0,) * 4)
            np.save(file := folder / f"{number}-{name}.npy", image.texels)
            written += [(image, file)] * (name in outputs)
            job[-1].append(
                {
                    "name": name,
                    "file": str(file),
                    "isOutput": name in outputs,
                    "hasView": image.has_view,
                    "rectangle": image.rectangle or (0, 0, *image.texels.shape[1::-1]),
                    **{key: getattr(image, key) for key in ("format", "layout", "level", "layer")},
                }
            )
    (folder / "job.json").write_text(json.dumps({"runs": job, "enablesNeeds": enables_needs}))
    done = subprocess.run(
        ["modelc-image-client", folder / "model.mcb", folder / "job.json"],
        env={**os.environ, **SETTINGS},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert_clean(done.stdout)
    for image, file in written:
        image.texels = np.load(file)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def network(widths, side):
    nodes, weights = [], {}
    for layer, (before, after) in enumerate(zip(widths, widths[1:])):
        weights[f"w{layer}"] = floats(after, before, side, side, seed=layer) / before**0.5 / side
        inputs = [f"r{layer - 1}" if layer else "x", f"w{layer}"]
        nodes.append(helper.make_node("Conv", inputs, [f"c{layer}"], pads=[side // 2] * 4))
        nodes.append(helper.make_node("Relu", [f"c{layer}"], [f"r{layer}"]))
    nodes[-1] = helper.make_node("Sigmoid", nodes[-1].input, ["y"])
    return build(nodes, {"x": (np.float32, (1, 3, "h", "w"))}, ["y"], weights)


def assert_is_result(model, source, result):
    """Both are BGRA."""
    x = source[..., 2::-1].transpose(2, 0, 1)[None] / np.float32(255)
    expected = reference_session(model).run(None, {"x": x})[0][0, ::-1].transpose(1, 2, 0) * 255
    # Vulkan lets a store round either way near a tie.
    assert abs(result[..., :3] - expected).max() < 0.61
    assert (result[..., 3] == 255).all()


BETWEEN_BGRA = {"x": "bgra8,resize=none,scale=1/255", "y": "bgra8,scale=1/255"}


def test_a_full_screen_network_needs_no_copy_and_little_memory(target, tmp_path):
    model = network([3, 16, 16, 3], side=3)
    dims = {"h": (1, 1080), "w": (1, 1920)}
    bundle = modelc.compile(model, images=BETWEEN_BGRA, dims=dims, target=target)
    # The emulated GPU kernels take half a minute at the full size.
    largest = (1080, 1920) if RUN_ALL or target == "native" else (1080, 64)
    runs = [
        {
            "x": Image(noise(*size, 4), BGRA8, layout=READ_ONLY),
            "y": Image(np.zeros((*size, 4), np.uint8), BGRA8),
        }
        for size in [largest, (270, 480), (131, 77), (1, 1), (270, 480)]
    ]
    reports = run_as_guest(bundle, runs, tmp_path)
    for run, report in zip(runs, reports):
        assert_is_result(model, run["x"].texels, run["y"].texels)
        assert not COPIES & report["calls"].keys()
        assert report["scratch"] < 16e6
    assert not {"calloc", "vkAllocateMemory", "vkCreateBuffer"} & reports[-1]["calls"].keys()
    assert len(describe_program(bundle)["kernels"]) == 3


def test_one_kernel_takes_any_mix_of_views_copies_and_srgb(target, tmp_path):
    model = network([3, 32, 32, 3], side=1)
    bundle = modelc.compile(model, images=BETWEEN_BGRA, target=target)
    program = describe_program(bundle)
    assert (len(program["dispatches"]), program["activation_bytes"]) == (1, 0)
    source = np.arange(13 * 21 * 4).reshape(13, 21, 4).astype(np.uint8) ^ noise(13, 1, 4)
    runs = [
        {"x": Image(source, kind, reads), "y": Image(np.zeros_like(source), BGRA8, writes)}
        for kind in (BGRA8, BGRA8_SRGB)
        for reads in (True, False)
        for writes in (False, True)
    ]
    for run, report in zip(runs, run_as_guest(bundle, runs, tmp_path)):
        assert_is_result(model, source, run["y"].texels)
        assert ("vkCmdCopyImageToBuffer" in report["calls"]) != run["x"].has_view
        assert ("vkCmdCopyBufferToImage" in report["calls"]) != run["y"].has_view


def identity(channels):
    return parse(f"(float[1, {channels}, h, w] x) => (y) {{ y = Identity(x) }}")


def test_every_srgb_byte_arrives_as_it_is(tmp_path):
    images = {"x": "rgba8,resize=none", "y": "rgba8"}
    bundle = modelc.compile(identity(4), images=images, dims=SMALL)
    source = np.arange(256, dtype=np.uint8).reshape(16, 16, 1) + np.uint8([0, 1, 2, 3])
    run = {"x": Image(source, RGBA8_SRGB), "y": Image(np.zeros_like(source), RGBA8)}
    run_as_guest(bundle, [run], tmp_path)
    np.testing.assert_array_equal(run["y"].texels, source)


def random_texels(name):
    rng = np.random.default_rng(0)
    if name in ("rgb10a2", "r11g11b10f"):
        # No small float has the highest exponent.
        mask = 0xFFFFFFFF if name == "rgb10a2" else 0xF7DFBFBF
        return rng.integers(0, 2**32, (5, 7, 1), np.uint32) & np.uint32(mask)
    channels, dtype = {"rg16f": (2, "f2"), "rgba16f": (4, "f2"), "r32f": (1, "f4")}[name]
    return (rng.normal(size=(5, 7, channels)) * 30).astype(dtype)


@pytest.mark.parametrize(
    ("name", "kind", "channels"),
    [
        ("rgb10a2", RGB10A2, 4),
        ("r11g11b10f", R11G11B10F, 3),
        ("rg16f", RG16F, 2),
        ("rgba16f", RGBA16F, 4),
        ("r32f", R32F, 1),
    ],
)
def test_the_driver_and_the_copy_agree_on_a_format(name, kind, channels, tmp_path):
    """With a view on one side only, the driver's own conversion is the reference."""
    images = {"x": f"{name},resize=none", "y": name}
    bundle = modelc.compile(identity(channels), images=images, dims=SMALL)
    source = random_texels(name)
    runs = [
        {"x": Image(source, kind, reads), "y": Image(np.zeros_like(source), kind, writes)}
        for reads in (False, True)
        for writes in (False, True)
    ]
    assert all("error" not in report for report in run_as_guest(bundle, runs, tmp_path))
    for run in runs:
        np.testing.assert_array_equal(run["y"].texels, source)


def test_several_inputs_with_depth_at_offsets_levels_and_layers(target, tmp_path):
    model = parse(
        """(float[1, 3, h, w] colour, float[1, 2, h, w] motion, float[1, 1, h, w] depth) => (y) {
          all = Concat<axis = 1>(colour, motion, depth)
          y = Conv<pads = [1, 1, 1, 1]>(all, weights)
        }""",
        weights=floats(2, 6, 3, 3),
    )
    images = {
        "colour": "rgba8,resize=none,mean=1:2:3,scale=1/255",
        "motion": "rg16f,resize=none",
        "depth": "r32f,resize=none",
        "y": "rg32f",
    }
    bundle = modelc.compile(model, images=images, dims=SMALL, target=target)
    colour, motion = noise(9, 12, 4), floats(5, 6, 2).astype(np.float16)
    depth = noise(7, 6, 1).astype(np.uint16) * np.uint16(257)
    run = {
        "colour": Image(colour, RGBA8, layout=READ_ONLY, rectangle=(4, 3, 6, 5), level=1, layer=2),
        "motion": Image(motion, RG16F),
        "depth": Image(depth, D16, layout=DEPTH_READ_ONLY, rectangle=(0, 2, 6, 5)),
        "y": Image(np.full((8, 8, 2), 7, np.float32), 103, rectangle=(1, 2, 6, 5), layer=1),
    }
    [report] = run_as_guest(bundle, [run], tmp_path)
    assert not COPIES & report["calls"].keys()
    feed = {
        "colour": (colour[3:8, 4:10, :3] - [1.0, 2, 3]) / 255,
        "motion": motion,
        "depth": depth[2:] / 65535,
    }
    feed = {name: x.transpose(2, 0, 1)[None].astype(np.float32) for name, x in feed.items()}
    expected = np.full((8, 8, 2), 7, np.float32)
    expected[2:7, 1:7] = reference_session(model).run(None, feed)[0][0].transpose(1, 2, 0)
    np.testing.assert_allclose(run["y"].texels, expected, atol=1e-4)


def test_a_resized_input_is_sampled_in_place(target, tmp_path):
    model = parse("(float[1, 3, 6, 8] x) => (y) { y = Identity(x) }")
    bundle = modelc.compile(model, images={"x": "rgba8", "y": "rgba16f"}, target=target)
    feed = {"x": noise(23, 31, 4), "x.region": np.float32([3, 2, 20, 11, 31, 1, 0])}
    run = {**feed, "x": Image(feed["x"], RGBA8), "y": Image(np.zeros((6, 8, 4), "f2"), RGBA16F)}
    [report] = run_as_guest(bundle, [run], tmp_path)
    assert "vkCmdCopyImageToBuffer" not in report["calls"]
    np.testing.assert_allclose(run["y"].texels, modelc.Session(bundle).run(feed)["y"], atol=1e-3)


def test_a_view_that_cannot_be_used_is_refused(tmp_path):
    model = parse(
        "(float[1, 3, 4, 4] a, float[1, 3, 4, 4] b, uint8[4, 4, 4] raw) => (y, z) {"
        "y = Add(a, b) z = Identity(raw) }"
    )
    images = {"a": "rgba8,resize=none", "b": "rgba16f,resize=none", "y": "rgba8"}
    bundle, texels = modelc.compile(model, images=images), noise(4, 4, 4)
    fine = {"a": Image(texels, RGBA8), "b": Image(texels, RGBA8), "raw": texels}
    faults = {
        "not compiled with --image": {"raw": Image(texels, RGBA8)},
        "format of integers": {"a": Image(texels, RGBA8_UINT)},
        "too few channels": {"a": Image(texels, D32)},
        "can have an sRGB view": {"b": Image(texels, RGBA8_SRGB)},
        "layout does not allow kernels": {"a": Image(texels, RGBA8, layout=TRANSFER_SOURCE)},
        "negative offset": {"a": Image(texels, RGBA8, rectangle=(-1, 0, 4, 4))},
        "all or none of them must have views": {"a": texels},
        "needs MODELC_FEATURE_IMAGE_WRITES": {"y": Image(texels, RGBA8)},
    }
    runs = [fine | fault for fault in faults.values()] + [fine]
    *refusals, last = run_as_guest(bundle, runs, tmp_path, enables_needs=False)
    for message, report in zip(faults, refusals):
        assert message in report["error"]
    assert "error" not in last
