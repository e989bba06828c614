"""The stage `profile`: the time of each dispatch of each model."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from dev.process import say

from ..programs import BenchError
from .stage import DECODER, PROMPT_TOKENS, Stage


def run_profile(stage: Stage) -> bool:
    stage.restore_models()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pairs = product(stage.models, stage.precisions)
        bundles = {pair: pool.submit(stage.compile, *pair) for pair in pairs}
    passed = True
    with (stage.out / "profile.txt").open("w") as report:
        for (model, precision), bundle in bundles.items():
            sizes = [[f"--dim=count={count}"] for count in (1, PROMPT_TOKENS)]
            for flags in sizes if model == DECODER else [[]]:
                title = " ".join([model, precision, *flags])
                try:
                    runs = f"--runs={1 if stage.is_software else 20}"
                    text = stage.call(
                        ["modelc", "bench", bundle.result(), "--profile", runs, *flags]
                    )
                except BenchError as error:
                    text, passed = f"failed: {error}", False
                print(f"== {title}\n{text}", file=report, flush=True)
                say(f"{title}: {text if text.startswith('failed') else 'profiled'}")
    return passed
