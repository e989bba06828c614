"""Chooses the rough device of test/rough, which docs/internals/rough-device.md describes."""

from __future__ import annotations

from collections.abc import Sequence

from .paths import build_dir
from .process import DevError

LIBERTIES = (
    *("div", "fma", "sqrt", "exp", "finite", "half", "trunc", "cvt"),
    *("reverse", "groups", "shared", "nocontrols", "memory"),
)
MODES = (*LIBERTIES, "nvidia")


def variables(modes: str = "all") -> dict[str, str]:
    """The environment for a list such as "div,fma" or "all,-exp,nvidia"."""
    chosen: set[str] = set()
    for item in modes.split(","):
        name = item.removeprefix("-")
        if name not in ("all", *MODES):
            known = ", ".join(("all", *MODES))
            raise DevError(f"./dev has no rough mode '{name}': choose from {known}", status=2)
        named = set(LIBERTIES if name == "all" else [name])
        chosen = chosen | named if name == item else chosen - named
    return {
        "VK_DRIVER_FILES": str(build_dir() / "lib" / "modelc-rough.json"),
        "MODELC_ROUGH": ",".join(mode for mode in MODES if mode in chosen),
    }


def read_flag(argument: str) -> dict[str, str]:
    """The environment that `--rough[=MODES]` asks for, and an empty one for any other argument.

    argparse would take the word after a bare `--rough` for its value.
    """
    flag, equals, modes = argument.partition("=")
    return variables(modes if equals else "all") if flag == "--rough" else {}


def take_flag(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """That environment, and the other arguments."""
    chosen = {name: value for each in arguments for name, value in read_flag(each).items()}
    return chosen, [each for each in arguments if not read_flag(each)]
