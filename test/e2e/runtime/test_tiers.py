"""A family's name gives tiers, a group gives families, and a device takes its own best program."""

import json
import re

import pytest

import modelc
from harness import check, command, floats, parse, sample
from random_graphs import generate
from rough_device import on_rough_device

MODEL = parse(
    "(float[256, 256] x) => (y) { a = MatMul(x, w) b = Relu(a) c = MatMul(b, w) y = Softmax(c) }",
    w=floats(256, 256) / 16,
)
SUBGROUPS = {"subgroup_basic", "subgroup_arithmetic"}
HALVES = {"float16", "storage16"}
# As Mesa's drivers report them: the family, the features of these, and the bytes of shared memory.
DEVICES = {
    "GeForce RTX 4090": ("nvidia", SUBGROUPS | HALVES | {"cooperative_matrix"}, 49152),
    "GeForce GTX 1060": ("nvidia", SUBGROUPS | {"storage16"}, 49152),
    "Radeon RX 6800": ("amd", SUBGROUPS | HALVES, 65536),
    "Radeon RX 580": ("amd", SUBGROUPS | {"storage16"}, 65536),
    "Iris Xe": ("intel", SUBGROUPS | HALVES, 49152),
    "Apple M1": ("apple", SUBGROUPS | HALVES, 32768),
    "Adreno 618": ("adreno", SUBGROUPS | {"float16"}, 32768),
    "Mali-G610": ("mali", SUBGROUPS | HALVES, 32768),
    "PowerVR BXS-4-64": ("powervr", SUBGROUPS, 16384),
    "Raspberry Pi 4": ("videocore", {"subgroup_basic", "storage16"}, 32768),
}


def list_programs(path):
    """The family, the features and the limits of each."""
    programs = json.loads(command("inspect", path, "--json").stdout)["programs"]
    return [
        (
            program["target"],
            {need for need in program["requirements"] if "=" not in need},
            {k: int(v) for k, v in re.findall(r"(\w+)=(\d+)", " ".join(program["requirements"]))},
        )
        for program in programs
    ]


@pytest.fixture(scope="module")
def for_all(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiers") / "all.mcb"
    modelc.compile(MODEL, target="all", precision="fp16").save(path)
    return path


@pytest.mark.parametrize("device", DEVICES)
def test_each_device_has_a_tier_that_uses_what_it_offers(device, for_all):
    family, features, shared = DEVICES[device]
    best = next(
        needs
        for target, needs, limits in list_programs(for_all)
        if target == family and needs <= features and limits.get("shared_memory_bytes", 0) <= shared
    )
    assert best >= features & {"float16", "cooperative_matrix"}


@pytest.mark.parametrize("target", ["nvidia", "intel", "adreno", "cpu", "android", "desktop"])
def test_the_last_tier_runs_on_any_device(target, tmp_path):
    modelc.compile(MODEL, target=target, precision="fp16").save(tmp_path / "m.mcb")
    _, features, limits = list_programs(tmp_path / "m.mcb")[-1]
    least = {
        "workgroup_size": 128,
        "shared_memory_bytes": 16384,
        "storage_buffers": 4,
        "binding_bytes": 128 << 20,
    }
    assert not features
    assert all(value <= least[name] for name, value in limits.items())


def test_fp16_weights_ask_for_no_fp16_feature(tmp_path):
    model = parse(
        "(float16[64, 256] x) => (y) { y = MatMul(x, w) }", w=floats(256, 256).astype("f2")
    )
    modelc.compile(model, target="nvidia").save(tmp_path / "m.mcb")
    assert not list_programs(tmp_path / "m.mcb")[0][1] & {*HALVES, "cooperative_matrix"}


@pytest.mark.parametrize(
    ("vendor", "family"),
    [(0x13B5, "mali"), (0x5143, "adreno"), (0x1010, "powervr"), (0x7777, "portable")],
)
def test_a_device_passes_over_other_makers_programs(vendor, family, for_all):
    env = on_rough_device("", MODELC_ROUGH_IDENTITY=f"{vendor},1,0,1")
    assert re.search(
        rf"program \d+ \({family}\) runs",
        command("inspect", for_all, "--device", 0, env=env).stdout,
    )


def test_another_makers_program_runs_if_there_is_no_other():
    bundle = check(MODEL, {"x": floats(256, 256)}, target="mali")
    assert modelc.Session(bundle).target == "mali"


def test_a_group_is_no_device():
    with pytest.raises(modelc.CompileError, match="'android' is a group"):
        modelc.compile(MODEL, target="mali@android")


@pytest.mark.parametrize("seed", sample(range(60), 3))
@pytest.mark.parametrize("family", ["xclipse", "powervr", "videocore"])
def test_a_random_graph_on_a_small_family(family, seed):
    model, feeds, dims = generate(seed)
    check(model, *feeds, dims=dims, target=family)
