"""Answers a prompt with the language model that export.py wrote to a folder."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

import transformers

import modelc
from decoding import TOKENS_PER_RUN, Model, generate, measure_perplexity


def answer(
    model: Model, options: argparse.Namespace, tokenizer: transformers.PreTrainedTokenizerBase
) -> None:
    text = options.prompt
    if tokenizer.chat_template:
        message = {"role": "user", "content": text}
        text = tokenizer.apply_chat_template([message], add_generation_prompt=True, tokenize=False)
    prompt = tokenizer.encode(text)
    session = model.open("token", 1, len(prompt) + options.tokens)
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


def score(
    model: Model, options: argparse.Namespace, tokenizer: transformers.PreTrainedTokenizerBase
) -> None:
    text = tokenizer.encode(options.perplexity.read_text())
    length = min(len(text) - 1, options.tokens) // TOKENS_PER_RUN * TOKENS_PER_RUN
    if length <= 0:
        sys.exit(f"error: perplexity needs more than {TOKENS_PER_RUN} tokens")
    session = model.open("log_probabilities", TOKENS_PER_RUN, length)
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
    model = Model(options.folder / "model.onnx", options.target, options.weights)
    if not model.path.is_file():
        parser.error(f"{options.folder} has no model.onnx; export.py writes one")
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.folder)
    try:
        (score if options.perplexity else answer)(model, options, tokenizer)
    except (modelc.Error, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
