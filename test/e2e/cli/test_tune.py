"""modelc tune, modelc-run trials and compile --tuning.

No test depends on which tiling is faster here: where that matters, the test writes the times.
"""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

import modelc
from bundle_bytes import seal
from harness import check, command, floats, parse

PROGRAM = Path(modelc.__file__).parent / "bin" / "modelc"
SMALL = ["--target", "portable", "--candidates", "2"]
SCALE = np.float32(1234.5)
FEED = {"x": floats(5, 32)}


def layers(seed=0):
    """Two equal layers, which are one distinct dispatch."""
    return parse(
        """(float[n, 32] x) => (y) {
          a = MatMul(x, v) b = Relu(a) c = Min(b, k)
          d = MatMul(c, w) e = Relu(d) y = Min(e, k) }""",
        v=floats(32, 32, seed=seed),
        w=floats(32, 32, seed=seed + 1),
        k=SCALE,
    )


def succeed(*arguments):
    result = command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def tilings_of(bundle, tmp_path):
    bundle.save(tmp_path / "inspected.mcb")
    return re.findall(r"contraction \d.*threads", succeed("inspect", tmp_path / "inspected.mcb"))


class Export:
    def __init__(self, tmp_path, model=None, *flags):
        self.model, self.file = tmp_path / "m.onnx", tmp_path / "m.tuning"
        self.folder = tmp_path / "trials"
        self.flags = flags or SMALL
        onnx.save(model or layers(), self.model)
        assert "modelc-run trials" in self.step()

    def step(self):
        return succeed("tune", self.model, "-o", self.file, "--export", self.folder, *self.flags)

    def trials(self):
        lines = map(str.split, (self.folder / "plan.txt").read_text().splitlines())
        return [words[1:] for words in lines if words[0] == "trial"]

    def pretend(self, *results):
        """Each is the candidate's time over the reference's, and its wins in 20 rounds."""
        with (self.folder / "results.txt").open("a") as file:
            for trial, (ratio, wins) in zip(self.trials(), results):
                file.write(f'\nresult {trial[0]} 1 {ratio} 20 {wins} "" end')

    def failures(self):
        lines = (self.folder / "results.txt").read_text().splitlines()
        return [shlex.split(line)[-2] for line in lines if line.startswith("result")]

    def written(self):
        return json.loads(self.file.read_text())


def test_a_confirmed_winner_is_written_and_compiled_in(tmp_path, capsys):
    export = Export(tmp_path)
    assert len(export.trials()) == 2
    export.pretend((0.9, 20), (0.5, 20))
    assert "whole model with 1 faster" in export.step()
    assert not export.file.exists()
    export.pretend((0.8, 19))
    assert "gain: 1.25 times as fast" in export.step()
    written = export.written()
    assert (written["format"], written["version"], written["speedup"]) == ("modelc-tuning", 1, 1.25)
    assert [entry["speedup"] for entry in written["dispatches"].values()] == [2]

    # Other weights do not change a key.
    tuned = check(layers(seed=7), FEED, tuning=export.file)
    before, after = tilings_of(modelc.compile(layers()), tmp_path), tilings_of(tuned, tmp_path)
    assert after[0] == after[1] != before[0]
    assert "tiling" not in capsys.readouterr().err

    check(layers(), FEED, tuning=export.file, target="native")
    assert "1 of the 1 tuned tilings fit no dispatch" in capsys.readouterr().err
    for entry in written["dispatches"].values():
        entry.update(tiling="contraction, workgroup = 4096, rows = 999", later="ignored")
    export.file.write_text(json.dumps(written))
    assert tilings_of(modelc.compile(layers(), tuning=[export.file]), tmp_path) == before
    assert "fit no dispatch" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("is_earlier", "changed", "fits"), [(True, 1, True), (True, 2, False), (False, 1, False)]
)
def test_an_earlier_file_finds_a_changed_dispatch_by_its_node(
    is_earlier, changed, fits, tmp_path, capsys
):
    text = "(float[n, 32] x) => (y) { a = MatMul(x, v) b = Tanh(a) y = MatMul(b, w) }"
    model = parse(text, v=floats(32, 64), w=floats(64, 48))
    export = Export(tmp_path, model)
    export.pretend(*[(0.5, 20)] * 4)
    export.step()
    export.pretend((0.8, 19))
    export.step()
    written = export.written()
    tuned = tilings_of(modelc.compile(model, tuning=export.file), tmp_path)
    assert len(written["dispatches"]) == 2
    for key in list(written["dispatches"])[:changed]:
        written["dispatches"][key[::-1]] = written["dispatches"].pop(key)
    if is_earlier:
        del written["key_revision"]
    export.file.write_text(json.dumps(written))
    capsys.readouterr()
    assert (tilings_of(check(model, FEED, tuning=export.file), tmp_path) == tuned) == fits
    notes = capsys.readouterr().err
    assert ("keep their tilings" in notes, "fit no dispatch" in notes) == (fits, not fits)


@pytest.mark.parametrize(("band", "fits"), [(3, True), (0, False), (1 << 40, False)])
def test_a_file_may_name_a_band_that_is_no_candidate(band, fits, tmp_path, capsys):
    export = Export(tmp_path, None, *SMALL, "--dim", "n=1..64")
    export.pretend((0.9, 20), (0.5, 20))
    export.step()
    export.pretend((0.8, 19))
    export.step()
    written = export.written()
    tiling = (
        f"contraction, workgroup = 64, lanes = 8, rows = 4, vector = 4, unroll = 4, band = {band}"
    )
    for entry in written["dispatches"].values():
        entry["tiling"] = tiling
    export.file.write_text(json.dumps(written))
    check(layers(), {"x": floats(61, 32)}, dims={"n": (1, 64)}, tuning=export.file)
    assert ("fit no dispatch" not in capsys.readouterr().err) == fits


@pytest.mark.parametrize(
    "candidates, whole",
    [([(0.98, 20), (0.5, 13)], None), ([(0.5, 20)], (1.02, 3)), ([(0.5, 20)], (0.9, 12))],
    ids=["no clear winner", "slower as a whole", "faster by chance"],
)
def test_nothing_is_kept_without_a_clear_win(candidates, whole, tmp_path):
    export = Export(tmp_path)
    export.pretend(*candidates)
    if whole:
        export.step()
        export.pretend(whole)
    assert "gain: none" in export.step()
    assert export.written()["dispatches"] == {}


def test_the_whole_model_runs_on_the_given_inputs(tmp_path):
    np.save(tmp_path / "x.npy", FEED["x"])
    export = Export(tmp_path, None, *SMALL, "--input", f"x={tmp_path / 'x.npy'}")
    assert 'size "n" 5' in (export.folder / "plan.txt").read_text()
    export.pretend((0.5, 20))
    export.step()
    # As after a trip through Windows.
    for path in export.folder.glob("*.txt"):
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert "timed 1 of 1" in succeed("trials", export.folder)
    assert "whole model: " in export.step()


def test_every_kind_of_dispatch_runs_alone(target, tmp_path):
    model = parse(
        """(int64[b, s] ids, bool[b, s] mask, uint8[b, s, 24] p, float[b, s, 24] q,
            float[b, s, 24] r, float[24] h) => (y, next) {
          e = Gather(table, ids) m = Unsqueeze(mask, last) f = Cast<to=1>(p)
          t = Sum(e, f, q, r, h) u = Where(m, t, q) y = Softmax(u) next = Add(h, h) }""",
        table=floats(10, 24),
        last=[-1],
    )
    flags = ["--target", target, "--candidates", "1", "--at", "s=9", "--state", "h=next"]
    export = Export(tmp_path, model, *flags)
    succeed("trials", export.folder)
    assert export.failures() == [""] * len(export.trials())


def test_a_wrong_result_disqualifies_a_candidate(tmp_path):
    export = Export(tmp_path)
    # Programs lie in the file from last to first, so this changes the last one's constant.
    bundle = export.folder / export.trials()[0][1]
    bundle.write_bytes(seal(bundle.read_bytes().replace(SCALE.tobytes(), (-SCALE).tobytes(), 1)))
    succeed("trials", export.folder)
    assert export.failures() == ["", "gave a different result"]


def wait_for_child(parent, seen):
    """A new child of `parent` that has become a trial."""
    while parent.poll() is None:
        with suppress(OSError):
            for child in Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split():
                if child not in seen and b"--one" in Path(f"/proc/{child}/cmdline").read_bytes():
                    seen.add(child)
                    return int(child)
        time.sleep(0.002)
    raise AssertionError("no trial was started")


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([PROGRAM, *map(str, arguments)], **{**pipes, **options})


def test_a_crash_or_a_hang_costs_one_candidate(tmp_path):
    export, seen = Export(tmp_path, None, "--target", "portable", "--candidates", "3"), set()
    with start("trials", export.folder, "--timeout", 5) as runner:
        os.kill(wait_for_child(runner, seen), signal.SIGSEGV)
        os.kill(wait_for_child(runner, seen), signal.SIGSTOP)
        assert "timed 3 of 3" in runner.communicate()[0]
    assert export.failures() == ["crashed (Segmentation fault)", "did not finish in 5 s", ""]


def test_it_resumes_after_an_interruption_and_shows_progress(tmp_path):
    model, file, seen = tmp_path / "m.onnx", tmp_path / "m.tuning", set()
    onnx.save(layers(), model)
    file.write_text("earlier")
    with start("tune", model, "-o", file, *SMALL, start_new_session=True) as first:
        wait_for_child(first, seen)
        wait_for_child(first, seen)
        os.killpg(first.pid, signal.SIGKILL)
        assert "\r" not in first.communicate()[0]
    assert file.read_text() == "earlier"

    terminal, device = pty.openpty()
    with start("tune", model, "-o", file, *SMALL, stderr=device) as second:
        report = second.communicate()[0]
    shown = os.read(terminal, 1 << 16).decode()
    os.close(terminal)
    os.close(device)
    assert "2 for 1 distinct dispatches; 2 timed, 0 failed" in report
    assert "resuming" in shown
    assert re.search(r"\r\[[#.]{30}\] 0/1 candidates", shown)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["m.onnx", "m.tuning"]
    check(layers(), FEED, tuning=file)


def test_the_budget_ends_the_search(tmp_path):
    onnx.save(layers(), tmp_path / "m.onnx")
    flags = ["--target", "portable", "--budget", "1", "--candidates", "99"]
    report = succeed("tune", tmp_path / "m.onnx", "-o", tmp_path / "m.tuning", *flags)
    assert int(re.search(r"(\d+) beyond the budget", report)[1]) > 0


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "not a tuning file"),
        ("[" * 100_000, "not a tuning file"),
        ('{"format": "modelc-tuning", "version": 2}', "has version 2, but this compiler reads"),
        ('{"format": "modelc-tuning", "version": 1, "dispatches": {"a": 1}}', 'no "tiling"'),
    ],
    ids=["empty", "deep", "newer", "damaged"],
)
def test_a_bad_tuning_file_is_refused(text, message, tmp_path):
    (tmp_path / "bad.tuning").write_text(text)
    with pytest.raises(modelc.CompileError, match=rf"bad\.tuning: .*{message}"):
        modelc.compile(layers(), tuning=tmp_path / "bad.tuning")


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--at", "m=1"], 1, "its sizes are n"),
        (["--at", "n=99"], 1, "--at asks for n=99"),
        (["--budget", "0"], 2, "--budget takes a number"),
        (["--export", "d", "--budget", "1"], 2, "to `modelc-run trials`"),
        (["--device", "none such"], 1, "no Vulkan device was found"),
    ],
)
def test_refusals_leave_nothing_behind(flags, status, message, tmp_path):
    onnx.save(layers(), tmp_path / "m.onnx")
    result = command("tune", "m.onnx", "-o", "m.tuning", *SMALL, *flags, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["m.onnx"]


def test_equal_layers_share_a_kernel(tmp_path):
    modelc.compile(layers()).save(tmp_path / "m.mcb")
    assert re.search(r"dispatches: 2\s+kernels: 1\n", succeed("inspect", tmp_path / "m.mcb"))
