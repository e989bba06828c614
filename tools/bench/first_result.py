"""The process that `startup` times: it loads one engine and model, and runs them once.

It imports what an app would need, and as little else as it can.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import numpy as np

from .engines import load_engine
from .engines.base import relative_error
from .files import ModelFiles


def main(engine: str, folder: str, bundle: str, report: str) -> None:
    files = ModelFiles(Path(folder))
    output = load_engine(engine, files, Path(bundle)).run()
    finished = time.monotonic()
    Path(report).write_text(f"{finished} {relative_error(output, np.load(files.expected))}")
    os._exit(0)  # Some engines crash or hang in an orderly exit.


if __name__ == "__main__":
    main(*sys.argv[1:])
