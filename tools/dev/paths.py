"""Where the checkout, the build and the caches are."""

from __future__ import annotations

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAIN_ENVIRONMENT = ROOT / "environment.yml"
ACTIONLINT_ENVIRONMENT = ROOT / "tools" / "dev" / "actionlint.yml"
BENCH_ENVIRONMENT = ROOT / "tools" / "bench" / "environment.yml"
NEWEST_ENVIRONMENT = ROOT / "test" / "newest" / "environment.yml"
WORKLOADS_ENVIRONMENT = ROOT / "test" / "workloads" / "environment.yml"


def build_dir() -> Path:
    return Path(os.environ.get("MODELC_BUILD_DIR") or ROOT / "build").resolve()


def cache_dir() -> Path:
    """Shared by every checkout of one user. All of it can be deleted and comes back on demand."""
    if chosen := os.environ.get("MODELC_CACHE_DIR"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "modelc-dev"
