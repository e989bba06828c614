"""Answers a prompt with the language model that export.py wrote to a folder.

The KV cache and the last token are states, so the device reads the prompt, chooses each token and
feeds it back by itself. The host only looks for the end of the answer now and then.
"""

from __future__ import annotations

import argparse
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import transformers

import modelc

# In place of a token, this makes a step read the one that the last step chose.
_LAST_CHOICE = -1
_STEPS_PER_CALL = 8
_TOKENS_PER_RUN = 64


def open_session(
    options: argparse.Namespace, output: str, count: int, length: int
) -> modelc.Session:
    """A run takes `count` tokens, and the cache holds `length`."""
    bundle = modelc.compile(
        options.folder / "model.onnx",
        target=options.target,
        dims={"count": count, "length": (0, length)},
        state={"past.*": "present.*"},
        keep=output,
        weights=options.weights,
    )
    return modelc.Session(bundle)


def generate(session: modelc.Session, prompt: list[int], count: int) -> Iterator[int]:
    """The likeliest next token, `count` times."""
    tape = np.reshape(prompt, (-1, 1, 1))
    yield session.run_steps({"tokens": tape}, len(prompt), last=1)["token"].item()
    for done in range(1, count, _STEPS_PER_CALL):
        steps = min(_STEPS_PER_CALL, count - done)
        yield from session.run_steps({"tokens": [[_LAST_CHOICE]]}, steps)["token"].ravel().tolist()


def measure_perplexity(session: modelc.Session, text: list[int]) -> float:
    """`text` has whole runs of tokens, and one more."""
    total = 0.0
    for start in range(0, len(text) - 1, _TOKENS_PER_RUN):
        part = text[start : start + _TOKENS_PER_RUN + 1]
        predicted = session.run({"tokens": [part[:-1]]})["log_probabilities"][0]
        total += predicted[range(_TOKENS_PER_RUN), part[1:]].sum()
    return math.exp(-total / (len(text) - 1))


def answer(options: argparse.Namespace, tokenizer: transformers.PreTrainedTokenizerBase) -> None:
    text = options.prompt
    if tokenizer.chat_template:
        message = {"role": "user", "content": text}
        text = tokenizer.apply_chat_template([message], add_generation_prompt=True, tokenize=False)
    prompt = tokenizer.encode(text)
    session = open_session(options, "token", 1, len(prompt) + options.tokens)
    tokens: list[int] = []
    times: list[float] = []
    shown = ""
    for token in generate(session, prompt, options.tokens):
        tokens.append(token)
        times.append(time.perf_counter())
        # One character may take several tokens.
        whole = tokenizer.decode(tokens, skip_special_tokens=True).rstrip(
            "\N{REPLACEMENT CHARACTER}"
        )
        print(whole[len(shown) :], end="", flush=True)
        shown = whole
        if token == tokenizer.eos_token_id:
            break
    print(f"\n\nbundle: {session.bundle.size / 1e6:.1f} MB on {session.device}", file=sys.stderr)
    # The first token took the whole prompt, and the device may have gone past the last.
    if steps := session.state_length("past.0.key") - len(prompt):
        print(f"{steps / (times[-1] - times[0]):.1f} tokens per second", file=sys.stderr)


def score(options: argparse.Namespace, tokenizer: transformers.PreTrainedTokenizerBase) -> None:
    text = tokenizer.encode(options.perplexity.read_text())
    length = min(len(text) - 1, options.tokens) // _TOKENS_PER_RUN * _TOKENS_PER_RUN
    if length <= 0:
        sys.exit(f"error: perplexity needs more than {_TOKENS_PER_RUN} tokens")
    session = open_session(options, "log_probabilities", _TOKENS_PER_RUN, length)
    print(f"perplexity {measure_perplexity(session, text[: length + 1]):.3f} over {length} tokens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate, or to score")
    parser.add_argument("--target", default="native")
    parser.add_argument("--weights", choices=["int8", "int4"])
    parser.add_argument("--perplexity", type=Path, metavar="FILE", help="score this text instead")
    options = parser.parse_args()
    if options.tokens < 1 or not options.prompt:
        parser.error("there must be a prompt, and at least one token")
    if not (options.folder / "model.onnx").is_file():
        parser.error(f"{options.folder} has no model.onnx; export.py writes one")
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.folder)
    try:
        (score if options.perplexity else answer)(options, tokenizer)
    except (modelc.Error, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
