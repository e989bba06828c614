"""Finds a kernel's main loop among its machine instructions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

#: Multiply-adds on cooperative matrices, on packed (or twice as fast) numbers, and on others.
MULTIPLY_ADDS = ("matrix", "packed", "multiply_add")
#: `other` has branches, waits, and arithmetic that is done once for a subgroup.
KINDS = (*MULTIPLY_ADDS, "arithmetic", "memory", "other")


@dataclass(frozen=True)
class Instruction:
    """A line of a listing. A label is one with no kinds."""

    #: One for each operation that the line issues.
    kinds: Sequence[str] = ()
    #: A label or an address, by which a jump names this line.
    place: Hashable = None
    target: Hashable = None
    falls_through: bool = True


def count_multiply_adds(loop: Mapping[str, int]) -> int:
    return sum(loop[kind] for kind in MULTIPLY_ADDS)


def find_main_loop(code: Sequence[Instruction]) -> dict[str, int] | None:
    """Counts by kind in the loop with the most multiply-adds, less the loops inside it."""
    places = {line.place: index for index, line in enumerate(code) if line.place is not None}
    after: defaultdict[int, list[int]] = defaultdict(list)
    before: defaultdict[int, list[int]] = defaultdict(list)
    last_jump_back = {}
    for index, line in enumerate(code):
        targets = [places[line.target]] if line.target in places else []
        if targets and targets[0] <= index:
            last_jump_back[targets[0]] = index
        for target in targets + [index + 1] * line.falls_through:
            after[index].append(target)
            before[target].append(index)
    # Some compilers put the code that follows a loop before its last block.
    bodies = [
        _reach(after, first, range(first, last + 1)) & _reach(before, first, range(first, last + 1))
        for first, last in last_jump_back.items()
    ]
    loops = []
    for body in bodies:
        own = body.difference(*(inner for inner in bodies if inner < body))
        counts = Counter(kind for index in own for kind in code[index].kinds)
        loops.append({kind: counts[kind] for kind in KINDS})
    return max(filter(count_multiply_adds, loops), key=count_multiply_adds, default=None)


def _reach(edges: Mapping[int, list[int]], start: int, within: range) -> set[int]:
    reached: set[int] = set()
    pending = [start]
    while pending:
        new = {index for index in edges[pending.pop()] if index in within} - reached
        reached |= new
        pending += new
    return reached
