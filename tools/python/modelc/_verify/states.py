"""What --state does around a model: the reference's outputs are fed back as its inputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._bundle import Bundle
from .._errors import Error
from .._session import Session
from .references import Arrays

RUNS = 3
"""The first starts from zeros, the second from a written state, the third from a rewritten one."""


def pair_states(bundle: Bundle, flags: Sequence[str]) -> dict[str, str]:
    """The output that replaces each input. The compiler has accepted the flags."""
    pairs: dict[str, str] = {}
    for flag in flags:
        # A name may hold "=", so the first split that matches is the one meant.
        for at in (at for at, letter in enumerate(flag) if letter == "="):
            if found := dict(_translate(bundle, flag[:at], flag[at + 1 :])):
                pairs.update(found)
                break
    return pairs


def _translate(bundle: Bundle, old: str, new: str) -> Iterator[tuple[str, str]]:
    pattern = "(.*)".join(map(re.escape, old.split("*")))
    for state in bundle.states:
        if state.name == old:
            yield old, new
        elif old.count("*") == new.count("*") and (match := re.fullmatch(pattern, state.name)):
            yield state.name, "".join(a + b for a, b in zip(new.split("*"), (*match.groups(), "")))


def _measure(bundle: Bundle, inputs: Arrays) -> dict[str, int]:
    axes = (axis for info in bundle.inputs for axis in zip(info.shape, inputs[info.name].shape))
    return {size: extent for size, extent in axes if isinstance(size, str)}


def make_first_states(session: Session, inputs: Arrays) -> dict[str, NDArray[Any]]:
    """Zeros, in the sizes that the inputs give. The session must not have run."""
    sizes: Mapping[Any, int] = _measure(session.bundle, inputs)
    zeros = {}
    for info in session.bundle.states:
        own = session.read_state(info.name)
        zeros[info.name] = np.zeros(list(map(sizes.get, info.shape, own.shape)), own.dtype)
    return zeros


def plan_runs(
    session: Session, first: Arrays, resize: Callable[[dict[str, int]], Arrays]
) -> tuple[list[Arrays], str]:
    """The inputs of each run, and the reason if there are fewer than `RUNS`.

    Each run repeats the inputs, unless one of them has to grow with the state, as a decoder's mask
    does. `resize` makes them again in other sizes.
    """
    runs, sizes = [first], _measure(session.bundle, first)
    while len(runs) < RUNS:
        grown = ({**sizes, size: extent * (len(runs) + 1)} for size, extent in sizes.items())
        refusals = []
        for inputs in (runs[-1], *map(resize, grown)):
            try:
                session.reset_state()
                for each in (*runs, inputs):
                    session.run(each)
            except Error as error:
                refusals.append(str(error))
            else:
                runs.append(inputs)
                break
        else:
            return runs, refusals[0]
    return runs, ""
