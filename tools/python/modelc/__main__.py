"""The `modelc` and `modelc-run` commands of an installed package."""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from ._system import PACKAGE, become, find_program


def _become(name: str) -> NoReturn:
    # `modelc verify` comes back to this Python for the reference engines.
    os.environ.setdefault("MODELC_PYTHON", sys.executable)
    program = find_program(name)
    try:
        become(program, sys.argv[1:])
    except OSError as error:
        sys.exit(f"error: cannot run {program}: {error.strerror}")


def main() -> None:
    if sys.argv[1:] == ["--prefix"]:
        print(PACKAGE)
    else:
        _become("modelc")


def main_run() -> None:
    _become("modelc-run")


if __name__ == "__main__":
    main()
