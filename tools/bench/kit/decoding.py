"""Times the language model in modelc and in llama.cpp, each turn in a new process.

As `python -m bench.kit.decoding BUNDLE EXPECTED RUNS`, it is modelc's turn. Both engines read a
prompt into an empty KV cache, and apart from that take single tokens from an empty cache on.
"""

from __future__ import annotations

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import modelc

from ..compare import record_failure
from ..engines.base import Array, relative_error
from ..programs import BenchError
from ..results import EngineResult, ModelResult, Turn
from .stage import DECODER, GENERATED_TOKENS, PROMPT_TOKENS, Stage

TITLE = "A decoder of SmolLM2-135M's sizes"
LLAMA = "llama.cpp"
_ROWS = (f"a prompt of {PROMPT_TOKENS} tokens", f"one token, as the mean of {GENERATED_TOKENS}")
_TOKENS = np.arange(1000, 1000 + PROMPT_TOKENS, dtype=np.int64)[None]


def compare(stage: Stage, rounds: int, *, peers: bool) -> list[ModelResult]:
    """A row for the prompt and one for a token."""
    choices = [(name, precision) for precision in stage.precisions for name in stage.versions]
    columns = {", ".join(choice): choice for choice in choices}
    if peers:
        columns[f"{LLAMA}, fp16"] = (LLAMA, "fp16")
    rows = [
        ModelResult(row, engines={k: EngineResult(e, precision=p) for k, (e, p) in columns.items()})
        for row in _ROWS
    ]
    with ThreadPoolExecutor() as pool:
        bundles = {(name, p): pool.submit(stage.compile, DECODER, p, name) for name, p in choices}
        expected = _write_expected(stage.folder_of(DECODER))
    runs = "1" if stage.is_software else "5"
    for _ in range(rounds):
        for column, (engine, precision) in columns.items():
            results = [row.engines[column] for row in rows]
            if results[0].failure:
                continue
            try:
                if engine == LLAMA:
                    turns = _time_llama(stage, runs)
                else:
                    bundle = bundles[engine, precision].result()
                    path = os.pathsep.join([str(stage.versions[engine]), os.environ["PYTHONPATH"]])
                    printed = stage.call(
                        [sys.executable, "-m", __name__, bundle, expected, runs],
                        env={**os.environ, "PYTHONPATH": path},
                    )
                    turns = [Turn(*pair) for pair in json.loads(printed)]
            except BenchError as error:
                record_failure(DECODER, results[0], error)
                results[1].failure = results[0].failure
                continue
            for result, turn in zip(results, turns):
                result.add(turn)
    return rows


def _write_expected(folder: Path) -> Path:
    """ONNX Runtime's logits after the prompt, and after as many tokens as are generated."""
    import onnxruntime

    path = folder / "expected.npy"
    if not path.exists():
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        session = onnxruntime.InferenceSession(
            folder / "model.onnx", settings, providers=["CPUExecutionProvider"]
        )
        empty = {
            cache.name: np.zeros([0 if n == "length" else n for n in cache.shape], np.float32)
            for cache in session.get_inputs()[1:]
        }
        feeds = [{"tokens": _TOKENS[:, :n], **empty} for n in (PROMPT_TOKENS, GENERATED_TOKENS)]
        np.save(path, [session.run(["logits"], feed)[0] for feed in feeds])
    return path


def _time_llama(stage: Stage, runs: str) -> list[Turn]:
    # ggml looks for its backends in the current folder.
    folder = stage.work / "llama"
    libraries = f"{folder}:{os.environ['LD_LIBRARY_PATH']}"
    command = ["./ld-linux-x86-64.so.2", "--library-path", libraries, "./llama-bench"]
    sizes = ["-p", str(PROMPT_TOKENS), "-n", str(GENERATED_TOKENS), "-r", runs]
    model = ["-m", str(stage.folder_of(DECODER) / "model.gguf"), "-ngl", "99", "-t", "1"]
    env = {**os.environ, "GGML_VK_VISIBLE_DEVICES": str(stage.device["index"])}
    prompt, tokens = json.loads(
        stage.call([*command, *model, *sizes, "-o", "json"], cwd=folder, env=env)
    )
    if prompt["gpu_info"] != stage.device["name"]:
        raise BenchError(f"ran on '{prompt['gpu_info'] or 'the CPU'}'")
    return [
        Turn(min(prompt["samples_ns"]) / 1e9, 0),
        Turn(min(tokens["samples_ns"]) / 1e9 / GENERATED_TOKENS, 0),
    ]


def _time_modelc(bundle: str, expected: Array, runs: int) -> list[tuple[float, float]]:
    session = modelc.Session(modelc.load(bundle))
    singles = np.split(_TOKENS[:, :GENERATED_TOKENS], GENERATED_TOKENS, axis=1)
    results = []
    for steps, logits in zip([[_TOKENS], singles], expected):
        session.reset_state()
        session.run({"tokens": steps[0]})
        times = []
        for _ in range(runs):
            session.reset_state()
            start = time.perf_counter()
            for tokens in steps:
                output = session.run({"tokens": tokens})["logits"]
            times.append((time.perf_counter() - start) / len(steps))
        results.append((min(times), relative_error(output, logits)))
    return results


if __name__ == "__main__":
    print(json.dumps(_time_modelc(sys.argv[1], np.load(sys.argv[2]), int(sys.argv[3]))))
