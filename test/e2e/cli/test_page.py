"""The reports for browsers and for programs, of a model with hostile names."""

import itertools
import json

import pytest
from onnx import helper

import modelc
from browser import open_browser
from harness import build, command, floats

NODE = '</script><script>console.error("run")</script><img src="a.png"><!-- \\ \u2028 \x1b[2J'
INPUT = "<b>&amp;'é😀"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    names = [INPUT, "a", "b", "c", "y"]
    nodes = [helper.make_node("MatMul", [x, "w"], [y], y) for x, y in itertools.pairwise(names)]
    nodes[1].name = NODE
    model = build(nodes, {INPUT: ("float32", ["n", 32])}, ["y"], {"w": floats(32, 32)})
    path = tmp_path_factory.mktemp("page") / "<i>.mcb"
    modelc.compile(model, dims={"n": (1, 9)}).save(path)
    return path


def ask(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("has_profile", [False, True])
def test_the_page_in_a_browser(bundle, has_profile, tmp_path):
    times = ask("bench", bundle, "--profile", "--runs=2")
    (tmp_path / "times.json").write_text(json.dumps(times, indent=1))
    flags = ["--profile", tmp_path / "times.json"] * has_profile
    assert command("inspect", bundle, "--html", tmp_path / "page.html", *flags).returncode == 0
    with open_browser() as page:
        page.open(tmp_path / "page.html")
        read = "[...document.querySelectorAll('tbody tr')]"
        read += ".map(row => [...row.cells].map(cell => cell.textContent))"
        rows = page.evaluate(read)
        assert rows[0] == ["input", INPUT, "float32", "[n, 32]"]
        assert [row[1] for row in rows[2:]] == ["a", NODE, "c", "y"]
        if has_profile:
            measured = [d["ms"] for d in sorted(times["dispatches"], key=lambda d: d["index"])]
            assert [float(row[-1]) for row in rows[2:]] == pytest.approx(measured, abs=1e-3)
        sizes = (
            "[...document.querySelectorAll('rect')].map(r => r.getBoundingClientRect().height > 0)"
        )
        assert page.evaluate(sizes) == [True] * 3
        assert page.evaluate("document.querySelectorAll('img, b, i').length") == 0
        assert page.evaluate(f"document.querySelector('th.number').click(); {read}")[2][1] == "y"
        problems = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
        assert [event for event in page.events if event[0] in problems] == []
        requests = [p["request"]["url"] for m, p in page.events if m == "Network.requestWillBeSent"]
        assert requests == [(tmp_path / "page.html").as_uri()]


def test_a_foreign_profile_is_refused(bundle, tmp_path):
    (tmp_path / "times.json").write_text('{"dispatches": []}')
    done = command(
        "inspect", bundle, "--html", tmp_path / "p", "--profile", tmp_path / "times.json"
    )
    assert done.returncode == 1
    assert "times.json: not a profile of this bundle" in done.stderr


def test_json_keeps_names_and_a_safe_plan(bundle):
    report = ask("inspect", bundle)
    assert report["inputs"] == [{"name": INPUT, "type": "float32", "shape": ["n", 32]}]
    [program] = report["programs"]
    assert program["dispatches"][1]["nodes"] == [NODE]
    assert [(x["first"], x["last"]) for x in program["activations"]] == [(0, 1), (1, 2), (2, 3)]
    for a, b in itertools.pairwise(program["activations"]):
        assert abs(a["offset"] - b["offset"]) >= a["bytes"] >= 9 * 32 * 4
    assert sum(device["default"] for device in ask("devices")["devices"]) == 1
    assert ask("bench", bundle, "--runs=3")["runs"] == 3


def test_text_spells_out_control_characters(bundle):
    assert "\\x1b[2J" in command("inspect", bundle).stdout


def test_trace(bundle, tmp_path):
    ask("bench", bundle, "--runs=1", "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"][1:]
    assert [(event["ph"], event["name"]) for event in events] == [
        ("X", n) for n in ("a", NODE, "c", "y")
    ]
    assert all(a["ts"] < a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(events))
