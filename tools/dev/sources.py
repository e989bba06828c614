"""Asks git which files belong to the project, and which have changed."""

from __future__ import annotations

import subprocess

from .paths import ROOT
from .process import DevError


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        raise DevError(f"git {' '.join(arguments)} failed: {done.stderr.strip()}")
    return done.stdout


def _existing_files(*arguments: str) -> set[str]:
    return {name for name in _git(*arguments).split("\0") if (ROOT / name).is_file()}


def all_files() -> set[str]:
    """Paths from the root, with files that are new but not ignored."""
    return _existing_files("ls-files", "-z", "--cached", "--others", "--exclude-standard")


def default_base() -> str | None:
    """Where this branch left origin/main, or else the parent commit. None if there is neither."""
    for query in (("merge-base", "HEAD", "origin/main"), ("rev-parse", "--verify", "HEAD~1")):
        try:
            if (base := _git(*query)) != _git("rev-parse", "HEAD"):
                return base.strip()
        except DevError:
            continue
    return None


def changed_files(base: str | None) -> set[str]:
    """Files that differ from the commit `base`, committed or not. Without one, every file."""
    if base is None:
        return all_files()
    untracked = _existing_files("ls-files", "-z", "--others", "--exclude-standard")
    return untracked | _existing_files("diff", "-z", "--name-only", base, "--")
