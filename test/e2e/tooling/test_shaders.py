"""./dev shaders: its reading of each driver's assembly, and what it does when a driver crashes.

`.ci/run` runs the tool itself on the real drivers.
"""

import sys

import pytest

from bench.shaders import goals, listings, report
from bench.shaders.figures import read_figures
from bench.shaders.loops import find_main_loop
from bench.shaders.mesa import Launcher
from bench.shaders.options import parse_options
from bench.shaders.pipelines import Refused, build_kernels

# Each has a multiply-add before and after its loop, and in it two of them, an addition and a load.
LOOPS = {
    listings.read_amd: """BB0:
\tv_fmac_f32_e32 v0, v1, v2    ; 0
BB1:
\tv_dual_fmac_f32 v0, v1, v2 :: v_dual_fmac_f32 v3, v4, v5    ; 0
\tv_add_nc_u32_e32 v7, 1, v7    ; 0
\tds_load_b64 v[1:2], v7    ; 0
\ts_cbranch_scc0 BB1    ; 0
BB2:
\tv_fmac_f32_e32 v0, v1, v2    ; 0
""",
    # The loop's last block comes after the kernel's end.
    listings.read_nvidia: """block.u 0 L0 [] -> {
 r0 = ffma.ftz r1 r2 r0 // delay=1
} -> [1]
block 1 L1 [0, 3] -> {
 r0 = ffma.ftz r1 r2 r0 // delay=1
 r1..3 = ld.shared.b64 [r7] // delay=1
@!p0      bra pT L3 // delay=1
} -> [2, 3]
block 2 L2 [1] -> {
 r0 = ffma.ftz r1 r2 r0 // delay=1
          exit // delay=1
} -> []
block 3 L3 [1] -> {
@p1 r3 = ffma.ftz r1 r2 r3 // delay=1
 r7 = iadd3 r7 0x1 rZ // delay=1
          bra pT L1 // delay=1
} -> [1]
""",
    listings.read_intel: """        mad (8)  r0:f  r0:f  r1:f  r2:f
L0:
        mad (8)  r0:f  r0:f  r1:f  r2:f
(W)     mad (8)  r3:f  r3:f  r1:f  r2:f
        mad (8)  r7:d  r7:d  r8:d  4:w
        send.hdc1 (8)  r1  r7  null
L1:
        while (8)  L0
        mad (8)  r0:f  r0:f  r1:f  r2:f
""",
    listings.read_adreno: """Native code for a shader:
mad.f32 r0.x, r1.x, r2.x, r0.x
l1:
(sy)(rpt1)mad.f32 r0.x, r1.x, (r)r2.x, (r)r0.x
add.u r7.x, r7.x, 1
isam.v.base0 (u32)(xyzw)r1.x, r7.x, s#0, t#1
br p0.x, #l1
mad.f32 r0.x, r1.x, r2.x, r0.x
""",
    listings.read_mali: """   FMA.f32 r0, r1, r2, r0^
   FMA.f32 r0, r1, r2, r0^
   FMA.f32.wait0 r3, r1, r2, r3^
   IADD_IMM.i32 r7, r7^, #0x1
   LOAD.i64.slot0 @r1:r2, r7
   BRANCHZ.eq.reconverge r8, offset:-5

   FMA.f32 r0, r1, r2, r0^
""",
    listings.read_apple: """   0: 00  ffma  r0, r1, r2, r0
   8: 00  ffma  r0, r1, r2, r0
  10: 00  ffma  r3, r1, r2, r3
  18: 00  iadd  r7, r7, 1
  20: 00  local_load  r1, r7
  28: 00  jmp_any  -32
  30: 00  ffma  r0, r1, r2, r0
   0: 00  mov  r0, 0
   8: 00  stop
""",
    listings.read_videocore: """nop ; fmul rf3, rf1, rf2
add rf7, rf7, 1 ; fmul rf3, rf1, rf2
add tmuau, rf7, rf8 ; fmul rf4, rf1, rf2
bu.anyap  -48, r:unif
nop ; fmul rf3, rf1, rf2
""",
    listings.read_powervr: """shader ir after passes:
block B0:
    0000: { s0 = r1 p0: fmad ft0, s0, s1, s2; w0 = r0 }
block B1:
    0001: { s0 = r1 p0: fmad ft0, s0, s1, s2; w0 = r0 }
    0002: { s0 = r2 p0: fmad ft0, s0, s1, s2; w0 = r3 }
    0003: { s0 = r7 p0: imadd32 ft0, s0, s1, s2, _; w0 = r7 }
    0004: { s0 = r7..8 backend: ld s3, drc0, 4u, s0; }
    0005: if(p0) { ctrl: br B1; }
block B2:
    0006: { s0 = r1 p0: fmad ft0, s0, s1, s2; w0 = r0 }
""",
}


@pytest.mark.parametrize("read", LOOPS, ids=lambda read: read.__name__)
def test_the_main_loop_is_counted_by_kind(read):
    loop = find_main_loop(list(read(LOOPS[read])))
    assert (loop["multiply_add"], loop["arithmetic"], loop["memory"]) == (2, 1, 1)
    assert report.shares_of(loop)["arithmetic"] == 2 / 3


def test_an_outer_loop_does_not_count_the_one_inside_it():
    lines = [
        "BB0:",
        "\tv_fma_f32",
        "\tv_mov_b32",
        "BB1:",
        "\tv_pk_fma_f16",
        "\tv_wmma_f32_16x16x16",
    ]
    lines += ["\ts_cbranch_scc0 BB1", "\ts_cbranch_scc0 BB0"]
    loop = find_main_loop(list(listings.read_amd("\n".join(lines))))
    assert {kind: count for kind, count in loop.items() if count} == {
        "matrix": 1,
        "packed": 1,
        "other": 1,
    }
    assert find_main_loop(list(listings.read_amd("\n".join(lines[:-2])))) is None


# Stands in for modelc-pipelines, on a driver that aborts on kernel 1 and spills in kernel 2.
DRIVER = r"""
import os, pathlib, sys
if sys.argv[1].endswith("refused.mcb"):
    sys.exit("the device lacks storage16")
for kernel, folder in (request.split("=", 1) for request in sys.argv[3:]):
    with open(sys.argv[1], "a") as calls:
        calls.write(kernel)
    pathlib.Path(folder, "log").write_text("  FATAL: no register\n" * (kernel == "1"))
    if kernel == "1":
        os.abort()
    pathlib.Path(folder, "Assembly.txt").write_text("   NOP.end\n")
    figures = {"Registers used": 32, "Spills": 7 * (kernel == "2"), "Threads": 2}
    figures |= {"Instructions": 1, "Subgroup size": 16}
    lines = [f"{name}\t{value}\n" for name, value in figures.items()]
    pathlib.Path(folder, "statistics.tsv").write_text("".join(lines))
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELC_CACHE_DIR", str(tmp_path))
    launcher = Launcher([sys.executable, "-c", DRIVER], {}, "26", "identity")

    def build(bundle, hashes):
        program = {"requirements": [], "kernels": [{"hash": each} for each in hashes]}
        folders = build_kernels(launcher, tmp_path / bundle, program, seconds=60)
        return [read_figures("PanVK", folder) for folder in folders]

    return build


def test_a_crash_is_one_kernels_result_and_nothing_is_built_twice(build, tmp_path):
    first, crashed, last = build("calls", "abc")
    assert crashed == {"failure": "crashed (SIGABRT): FATAL: no register"}
    assert [goals.spills(kernel) for kernel in (first, crashed, last)] == [False, False, True]
    assert build("calls", "cabd")[:3] == [last, first, crashed]
    assert (tmp_path / "calls").read_text() == "0123"


def test_a_refusal_gives_the_runtimes_reason(build):
    with pytest.raises(Refused, match="lacks storage16"):
        build("refused.mcb", "a")


def test_amds_single_halves_are_not_packed():
    lines = [
        "BB0:",
        "\tv_fmac_f16_e32",
        "\tv_fma_mix_f32",
        "\tv_pk_fma_f16",
        "\ts_cbranch_scc0 BB0",
    ]
    loop = find_main_loop(list(listings.read_amd("\n".join(lines))))
    assert (loop["packed"], loop["multiply_add"]) == (1, 2)


def kernel(name, operations=100, spills=0, **loop):
    counts = {"matrix": 0, "packed": 0, "multiply_add": 0, "arithmetic": 0, **loop}
    figures = {"operations": operations, "spills": spills, "main_loop": counts if loop else None}
    return {"name": name, "tiling": "t", "failure": None, "scratch_bytes": None, **figures}


@pytest.mark.parametrize(
    ("requirements", "is_fp16", "faulty"),
    [
        ("built", False, []),
        ("no-spills", False, ["map_0"]),
        ("multiply-adds", False, ["contraction_2", "contraction_4"]),
        ("multiply-adds", True, ["contraction_1", "contraction_2", "contraction_4"]),
        ("no-spills,multiply-adds", False, ["map_0", "contraction_2", "contraction_4"]),
    ],
)
def test_each_requirement_finds_its_faults(requirements, is_fp16, faulty):
    kernels = [
        kernel("map_0", spills=3, multiply_add=1, arithmetic=9),
        kernel("contraction_1", multiply_add=70, arithmetic=30),
        kernel("contraction_2", multiply_add=69, arithmetic=31),
        kernel("attention_3", matrix=4, packed=3, multiply_add=1, arithmetic=2),
        kernel("contraction_4"),
        kernel("contraction_5", operations=1, multiply_add=1, arithmetic=9),
        {**kernel("row_6"), "failure": "crashed"},
    ]
    required = parse_options(["--require", requirements]).require
    faults = goals.find_faults(kernels, required, is_fp16=is_fp16)
    assert [fault.split()[0] for fault in faults] == [*faulty, "row_6"]


def test_the_goals_differ_by_gpu():
    def summarise(gpu):
        checks = goals.list_goals(gpu, [])
        return [" ".join([*each.targets, *each.flags, *each.requirements]) for each in checks]

    assert summarise("ada") == [
        "family profile --precision=fp32 no-spills multiply-adds",
        "family profile --precision=fp16 no-spills multiply-adds",
        "portable no-spills",
    ]
    assert summarise("m1")[1] == "family profile --precision=fp16 no-spills"
    assert (summarise("powervr"), summarise("pi5")) == (["portable no-spills"], ["portable built"])
