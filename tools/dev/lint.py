"""Checks format, style and types. A failed check does not stop the others."""

from __future__ import annotations

import subprocess

from . import sources
from .build import build
from .conda import ensure_environment
from .paths import ACTIONLINT_ENVIRONMENT, ROOT, cache_dir
from .process import DevError, say
from .tidy import tidy
from .toolchain import Toolchain


def lint(
    toolchain: Toolchain, *, everything: bool, fix: bool, base: str | None, tidy_minutes: float
) -> None:
    changed = sources.changed_files(None if everything else base or sources.default_base())
    files = sorted(sources.all_files())
    cpp = [name for name in files if name.endswith((".c", ".cpp", ".h", ".hpp"))]
    python = [name for name in files if name == "dev" or name.endswith(".py")]
    typed = [name for name in python if not name.startswith("test/")]
    failed = []

    def check(
        program: str, options: list[str], names: list[str], source: Toolchain = toolchain
    ) -> None:
        title = f"ruff {options[0]}" if program == "ruff" else program
        say(f"{title}: {len(names)} files")
        command = [source.program(program), *options, *names]
        if names and subprocess.run(command, cwd=ROOT).returncode != 0:
            failed.append(title)

    check("clang-format", ["-i"] if fix else ["--dry-run", "--Werror"], cpp)
    if fix:
        check("ruff", ["check", "--no-cache", "--quiet", "--fix-only"], python)
    check("ruff", ["format", "--no-cache", "--quiet", *([] if fix else ["--diff"])], python)
    check("ruff", ["check", "--no-cache", "--quiet"], python)
    check("mypy", ["--strict", f"--cache-dir={cache_dir() / 'mypy'}"], typed)
    # No test runs the package on Windows, so this finds what Python lacks there.
    package = [name for name in typed if name.startswith("tools/python/")]
    check("mypy", ["--platform=win32", f"--cache-dir={cache_dir() / 'mypy-windows'}"], package)
    linters = Toolchain(ensure_environment(ACTIONLINT_ENVIRONMENT))
    workflows = [name for name in files if name.startswith(".github/workflows/")]
    check("actionlint", [f"-shellcheck={linters.program('shellcheck')}"], workflows, linters)

    if ".clang-tidy" in changed:
        changed.update(cpp)
    if changed_cpp := {ROOT / name for name in cpp if name in changed}:
        # The build makes the generated and precompiled headers, and the lists of includes.
        build(toolchain)
        if not tidy(toolchain, changed_cpp, tidy_minutes):
            failed.append("clang-tidy")
    else:
        say("clang-tidy: no C or C++ file has changed")

    if failed:
        note = "" if fix else "\n  note: ./dev lint --fix corrects the format"
        raise DevError(f"lint failed: {', '.join(failed)}{note}")
    say("lint passed")
