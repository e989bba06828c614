"""Shows pictures side by side in a terminal, two rows of pixels to a line of text."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from drawing import SIZE, Floats

_PICTURES_A_ROW = 4
_BLACK, _WHITE = 232, 255  # The ends of the grey ramp in the 256-colour palette.


def show(pictures: Floats, captions: Sequence[str]) -> None:
    for start in range(0, len(pictures), _PICTURES_A_ROW):
        row = slice(start, start + _PICTURES_A_ROW)
        panels = [
            [*_lines(picture[0]), caption.center(SIZE)]
            for picture, caption in zip(pictures[row], captions[row])
        ]
        for line in zip(*panels):
            print("  ", "   ".join(line))
        print()


def _lines(picture: Floats) -> list[str]:
    return [
        "".join(map(_character, upper, lower)) for upper, lower in zip(picture[::2], picture[1::2])
    ]


def _character(upper: float, lower: float) -> str:
    unicode = sys.stdout.encoding.lower().startswith("utf")
    if unicode and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        top, bottom = (round(_BLACK + value * (_WHITE - _BLACK)) for value in (upper, lower))
        return f"\033[38;5;{top};48;5;{bottom}m▀\033[0m"
    return (" ▄▀█" if unicode else " ,'#")[2 * (upper > 0.45) + (lower > 0.45)]
