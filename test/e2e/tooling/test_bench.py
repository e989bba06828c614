"""The rules and the machinery of ./dev bench, with only engines that the toolchain has."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import drawing
from bench import compare, machine, startup
from bench.engines import open_engine
from bench.engines.base import relative_error
from bench.files import ModelFiles, cached_folder
from bench.options import parse_options
from bench.programs import BenchError, run_program
from bench.report import compile_table, describe_lead, run_table
from bench.results import CompileTime, EngineResult, ModelResult, Turn
from dev.paths import ROOT


def measured(*engines):
    return ModelResult("resnet18", 46_800_000, {result.engine: result for result in engines})


def last_row(table):
    return [cell.strip() for cell in table.splitlines()[-1].strip("|").split("|")]


def test_ratio_is_to_the_fastest_correct_vulkan_peer():
    result = measured(
        EngineResult("modelc", 0.1, 1e-6),
        EngineResult("ncnn", 0.01, 0.5),
        EngineResult("ort-webgpu", 0.25, 1e-3),
        EngineResult("iree", failure="crashed (SIGSEGV)"),
        EngineResult("ort-cpu", 0.012),
    )
    assert last_row(run_table([result])) == [
        "ResNet-18",
        "100 (1e-06)",
        "wrong result (5e-01)",
        "250 (1e-03)",
        "failed: crashed (SIGSEGV)",
        "12.0 (0)",
        "2.50x (ORT WebGPU)",
    ]


def test_the_mean_is_geometric_and_leaves_out_models_without_a_ratio():
    results = [
        measured(EngineResult("modelc", 1), EngineResult("ncnn", seconds, error))
        for seconds, error in [(2, 0), (8, 0), (100, 1)]
    ]
    assert describe_lead(results) == "Of 2 ratios, the geometric mean is 4.00 and the least 2.00."


def test_litert_is_a_peer_in_the_tflite_rows_only(capsys):
    with_litert = measured(EngineResult("modelc", 0.1), EngineResult("litert", 0.3))
    without = measured(EngineResult("modelc", 0.1))
    assert last_row(run_table([without, with_litert]))[2:] == ["300 (0)", "3.00x (LiteRT GPU)"]
    assert last_row(run_table([with_litert, without]))[2:] == ["-", "-"]
    with pytest.raises(SystemExit):
        parse_options(["--engines=litert", "--models=resnet18"])
    assert "litert reads none of these models" in capsys.readouterr().err


def test_the_baseline_and_the_cuda_graph_have_ratios_but_are_no_vulkan_peers():
    times = {"modelc": 0.2, "baseline": 0.5, "torch-graph": 0.1}
    table = run_table([measured(*(EngineResult(name, each) for name, each in times.items()))])
    assert table.splitlines()[0].endswith("| Baseline / modelc | modelc / CUDA graph |")
    assert last_row(table)[4:] == ["-", "2.50x", "2.00x"]


def test_the_current_modelc_never_stands_in_for_the_baseline(files, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(BenchError, match="got another modelc"):
        open_engine("baseline", files, replace(parse_options([]), baseline=files.folder))


def test_modelc_is_held_to_a_tighter_error_than_peers():
    result = measured(EngineResult("modelc", 0.1, 1e-3), EngineResult("ncnn", 0.2, 1e-3))
    assert last_row(run_table([result]))[1:] == ["wrong result (1e-03)", "200 (1e-03)", "-"]


def test_compile_table_marks_a_time_from_an_earlier_run():
    result = measured(
        EngineResult("modelc", compile_time=CompileTime(1.5, 250_000_000)),
        EngineResult("iree", compile_time=CompileTime(4.7, from_earlier_run=True)),
    )
    assert last_row(compile_table([result]))[1:] == ["46.8", "1.50", "250.0", "4.70 (earlier run)"]


def test_result_keeps_the_best_time_and_the_worst_error():
    result = EngineResult("ncnn")
    for turn in (Turn(2, 1e-6), Turn(1, 1e-3), Turn(3, 1e-5)):
        result.add(turn)
    assert (result.seconds, result.error) == (1, 1e-3)


def test_only_peers_far_behind_the_best_peer_lose_their_turns():
    times = {"modelc": 0.01, "ncnn": 0.1, "ort-webgpu": 0.4, "iree": 0.6, "ort-cpu": 0.001}
    result = measured(*(EngineResult(name, seconds) for name, seconds in times.items()))
    assert [name for name in times if not result.deserves_another_turn(name)] == ["iree"]


def test_error_is_relative_and_never_hides_nan_or_a_wrong_shape():
    expected = np.array([[1.0, -4.0]])
    assert relative_error(np.array([2.0, -4.0]), expected) == 0.25
    assert relative_error(np.array([np.nan, -4.0]), expected) == np.inf
    assert relative_error(np.array([1.0]), expected) == np.inf


def test_a_real_gpu_is_chosen_over_a_software_device():
    summary = "".join(
        f"GPU{index}:\n\tdriverVersion = 1\n\tvendorID = 0x{index}\n\tdeviceID = 0x0\n"
        f"\tdeviceType = PHYSICAL_DEVICE_TYPE_{kind}\n\tdeviceName = {kind.lower()}\n"
        for index, kind in enumerate(["CPU", "DISCRETE_GPU", "INTEGRATED_GPU"])
    )
    device = machine.best_device(summary)
    assert (device.name, device.vendor_id) == ("discrete_gpu", "0x1")


def test_a_failed_conversion_is_not_cached(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise BenchError("no")

    with pytest.raises(BenchError):
        cached_folder(tmp_path / "model", fail)
    cached_folder(tmp_path / "model", lambda folder: (folder / "whole").touch())
    assert [file.name for file in cached_folder(tmp_path / "model", fail).iterdir()] == ["whole"]


def test_programs_report_peak_memory_and_crashes():
    assert run_program([sys.executable, "-c", "b'x' * 300_000_000"]).peak_bytes > 300e6
    with pytest.raises(BenchError, match=r"crashed \(SIGKILL\)"):
        run_program(["sh", "-c", "kill -KILL $$"])


@pytest.fixture
def files(tmp_path):
    files = ModelFiles(tmp_path)
    shutil.copy(Path(drawing.__file__).with_name("digits.onnx"), files.onnx)
    inputs = {"pictures": drawing.draw(1, np.random.default_rng(0))[0]}
    np.savez(files.inputs, **inputs)
    np.save(files.expected, onnxruntime.InferenceSession(files.onnx).run(None, inputs)[0])
    return files


def test_startup_is_timed_in_fresh_processes(files, monkeypatch):
    monkeypatch.setattr(startup, "exported", lambda model: files)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tools"), prepend=os.pathsep)
    result = startup.compare_startup("resnet50", parse_options(["--startup", "--rounds=1"]))
    for times in (result.warm, result.cold):
        assert times.engines["modelc"].counts
        assert 0.01 < times.engines["modelc"].seconds < 60
        assert times.engines["ncnn"].failure


def test_a_failed_engine_is_listed_and_the_others_go_on(files, monkeypatch):
    monkeypatch.setattr(compare, "exported", lambda model: files)
    # There is no TorchScript file for ncnn to convert.
    result = compare.compare("product", parse_options(["--engines=ncnn,ort-cpu", "--rounds=2"]))
    assert result.engines["ncnn"].failure
    assert result.engines["ort-cpu"].counts


def test_a_translated_model_is_checked_against_the_originals_result(files, tmp_path):
    translated = tmp_path / "translated"
    translated.mkdir()
    files.onnx.rename(translated / "model")
    files.inputs.rename(translated / "inputs.npz")
    engine = open_engine("modelc", ModelFiles(files.folder, translated), parse_options([]))
    assert relative_error(engine.run(), engine.read_expected()) < 1e-4
