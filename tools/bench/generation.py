"""Prints how fast SmolLM2-135M reads a prompt and decodes, in modelc and in its Vulkan peers.

modelc and ONNX Runtime take the same export from onnxruntime-genai. llama.cpp takes seeded weights
of the same sizes and bits. The exit status is 1 if modelc fails or chooses another first token.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import modelc
from dev.paths import cache_dir
from dev.process import say

from . import machine
from .debian import LLAMA
from .decoder import HEAD_SIZE, KV_HEADS, Decoder
from .files import cached_folder
from .gguf_file import write_gguf
from .options import Options, parse_options
from .programs import BenchError, run_program
from .report import markdown

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_EXPORTERS = ("onnxruntime-genai==0.18.*", "gguf==0.19.*")
_GGUF_TYPES = {"fp32": "F32", "fp16": "F16", "int4": "Q4_0"}
# "The lighthouse keeper lived on a small island with her cat."
_PROMPT = ([504, 41675, 36657, 4161, 335, 253, 1165, 5432, 351, 874, 2644, 30] * 6)[:64]
_NEW_TOKENS = 8

#: Tokens in a second, of the prompt and of the answer.
Rates = tuple[float, float]


def _install_exporters() -> Path:
    def install(folder: Path) -> None:
        pip = [sys.executable, "-m", "pip", "install", "--no-deps", f"--target={folder}"]
        run_program([*pip, *_EXPORTERS])

    return cached_folder(
        cache_dir() / "bench-models" / "-".join(_EXPORTERS).replace("*", ""), install
    )


def _export(bits: str, folder: Path) -> None:
    say(f"exporting {_MODEL} in {bits} (needed once)")
    exporters = _install_exporters()
    builder = exporters / "onnxruntime_genai" / "models" / "builder.py"
    flags = ["-m", _MODEL, "-p", bits, "-e", "webgpu", "--extra_options", "hf_token=false"]
    run_program([sys.executable, builder, "-o", folder, *flags], cwd=folder)
    sys.path.append(str(exporters))
    write_gguf(Decoder(30, 49152, 256), folder / "model.gguf", _GGUF_TYPES[bits])


def _decode_in_onnxruntime(session: onnxruntime.InferenceSession) -> Iterator[int]:
    """The caches stay on the device, as they do in onnxruntime-genai."""
    pasts = [each for each in session.get_inputs() if each.name.startswith("past")]
    dtype = np.float16 if "16" in pasts[0].type else np.float32
    empty = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros((1, KV_HEADS, 0, HEAD_SIZE), dtype))
    caches, ids, length = [empty] * len(pasts), _PROMPT, 0
    while True:
        length += len(ids)
        binding = session.io_binding()
        binding.bind_cpu_input("input_ids", np.array([ids]))
        binding.bind_cpu_input("attention_mask", np.ones((1, length), np.int64))
        binding.bind_output("logits")
        for past, cache in zip(pasts, caches):
            binding.bind_ortvalue_input(past.name, cache)
            binding.bind_output(past.name.replace("past_key_values", "present"), "webgpu")
        session.run_with_iobinding(binding)
        logits, *caches = binding.get_outputs()
        ids = [int(logits.numpy()[0, -1].argmax())]
        yield ids[0]


def _time(start: Callable[[], Iterator[int]], rounds: int) -> tuple[Rates, int]:
    """The best rates after a first turn, in which drivers compile, and the first token."""
    rates = []
    for turn in range(rounds + 1):
        began = time.perf_counter()
        tokens = start()
        first = next(tokens)
        prompted = time.perf_counter()
        count = len(list(zip(range(_NEW_TOKENS if turn else 1), tokens)))
        rates.append((len(_PROMPT) / (prompted - began), count / (time.perf_counter() - prompted)))
    return (max(each[0] for each in rates[1:]), max(each[1] for each in rates[1:])), first


def _time_llama(model: Path, device: machine.Device, rounds: int) -> Rates:
    root = LLAMA.ensure()
    libraries = root / "usr/lib/x86_64-linux-gnu"
    path = f"{os.environ['LD_LIBRARY_PATH']}:{libraries}:{libraries}/llama"
    loader: list[str | Path] = [libraries / "ld-linux-x86-64.so.2", "--library-path", path]
    sizes = ["-p", str(len(_PROMPT)), "-n", str(_NEW_TOKENS), "-r", str(rounds), "-t", "1"]
    printed = run_program(
        [*loader, root / "usr/bin/llama-bench", "-m", model, "-ngl", "99", *sizes, "-o", "jsonl"],
        # ggml looks for its backends in the current folder.
        cwd=next(libraries.rglob("libggml-vulkan.so")).parent,
        env={**os.environ, "GGML_VK_VISIBLE_DEVICES": "0"},
    ).output
    prompt, answer = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    if prompt["gpu_info"] != device.name:
        raise BenchError(f"ran on '{prompt['gpu_info'] or 'the CPU'}'")
    return max(prompt["samples_ts"]), max(answer["samples_ts"])


def _compare(bits: str, device: machine.Device, options: Options) -> list[list[str]]:
    folder = cached_folder(
        cache_dir() / "bench-models" / f"smollm2-genai-{bits}", partial(_export, bits)
    )
    say(f"timing {bits}")
    session = modelc.Session(modelc.compile(folder, context=2048, target=options.target))
    own, first = _time(partial(session.generate, _PROMPT, _NEW_TOKENS + 1), options.rounds)
    peer = onnxruntime.InferenceSession(
        folder / "model.onnx", providers=["WebGpuExecutionProvider"]
    )
    if peer.get_providers()[0] != "WebGpuExecutionProvider":
        raise BenchError("ONNX Runtime fell back to the CPU")
    webgpu, expected = _time(partial(_decode_in_onnxruntime, peer), options.rounds)
    if first != expected:
        raise BenchError(
            f"in {bits}, modelc's first token is {first}, and ONNX Runtime's {expected}"
        )
    llama = _time_llama(folder / "model.gguf", device, options.rounds)
    return [
        [bits, stage, *(f"{rate:.1f}" for rate in rates), f"{rates[0] / max(rates[1:]):.1f}x"]
        for stage, *rates in zip(("prompt", "decode"), own, llama, webgpu)
    ]


def main(options: Options) -> None:
    device = machine.select_device()
    rows = [row for bits in options.generation for row in _compare(bits, device, options)]
    print(f"Tokens in a second, for a prompt of {len(_PROMPT)} and {_NEW_TOKENS} more.\n")
    header = ["Weights", "Stage", "modelc", "llama.cpp Vulkan", "ONNX Runtime WebGPU", "Lead"]
    facts = [*machine.describe_hardware(device), f"Version: modelc {machine.revision()}"]
    print(markdown(header, rows), "", *(f"- {fact}" for fact in facts), sep="\n")


if __name__ == "__main__":
    try:
        main(parse_options(sys.argv[1:]))
    except (BenchError, modelc.Error) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
