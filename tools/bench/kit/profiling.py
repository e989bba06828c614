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
        choices = product(stage.models, stage.precisions, stage.versions)
        bundles = {choice: pool.submit(stage.compile, *choice) for choice in choices}
    passed = True
    with (stage.out / "profile.txt").open("w") as report:
        for (model, precision, version), bundle in bundles.items():
            sizes = [[f"--dim=count={count}"] for count in (1, PROMPT_TOKENS)]
            for flags in sizes if model == DECODER else [[]]:
                title = " ".join([model, precision, version, *flags])
                try:
                    runs = f"--runs={1 if stage.is_software else 20}"
                    text = stage.call(
                        [
                            stage.program_of(version),
                            "bench",
                            bundle.result(),
                            "--profile",
                            runs,
                            *flags,
                        ]
                    )
                except BenchError as error:
                    text = f"failed: {error}"
                    passed &= version != "modelc"
                print(f"== {title}\n{text}", file=report, flush=True)
                say(f"{title}: {text if text.startswith('failed') else 'profiled'}")
    return passed
