"""The PEP 517 back end, through which pip builds the same wheel as `./dev wheel`."""

from __future__ import annotations

import os
from pathlib import Path

from .toolchain import Toolchain
from .wheel import make_wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's isolation is for this Python. It would empty the path of the toolchain's too.
    os.environ.pop("PYTHONPATH", None)
    return make_wheel(Toolchain.ensure(), Path(wheel_directory).absolute()).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise RuntimeError("modelc has no source distribution: install it from its git URL")
