"""Turns a model into step graphs, in which the operators of one kind and level are one node."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from nengo.builder import Model, Operator, Signal
from numpy.typing import NDArray

from .._graph import StepGraph
from ._fetch import Fetcher
from ._host import Columns, Exchange, HostOp, lower_host_op
from ._learning import Factoring, find_factorings
from ._linear import Indices, Linear
from ._lowering import drop_unread, find_lowering, get_written, sort_operators
from ._packed_lif import Packing, can_pack, lower_packed
from ._trace import Batch, Task, Trace
from ._transforms import multiply_dense, multiply_sparse

TAPE, RECORD = "inputs", "probes"

_EMPTY = Linear.of_numbers(np.zeros(0))
_MAX_SHAPES = 4
_MAX_SMALL_WEIGHTS = 1 << 14
"""Where a level has more shapes of matrix, the batches up to this size become one sparse one."""
_MIN_SKIPPED_SAMPLES = 1 << 15
"""Recording fewer numbers than this in vain costs less than another submission."""


@dataclass
class Bank:
    """A state of the graph, which holds signals from one step to the next."""

    name: str
    following: Linear
    starts: dict[Signal, int] = field(default_factory=dict)
    shape: tuple[int, ...] = ()
    """Of the matrices that it holds, if it is a batch of those."""

    def get_shape(self) -> tuple[int, ...]:
        return self.following.size // math.prod(self.shape), *self.shape

    def gather(self, signals: Any) -> NDArray[Any]:
        values = np.zeros(self.following.size, np.float32)
        for base, start in self.starts.items():
            values[start : start + base.size] = signals[base].ravel()
        return values

    def scatter(self, values: NDArray[Any], signals: Any) -> None:
        for base, start in self.starts.items():
            signals[base] = values.ravel()[start : start + base.size].reshape(base.shape)


class Program:
    def __init__(self, model: Model, *, keep_all: bool) -> None:
        """With `keep_all`, every signal is in a bank, where the host can read it."""
        self.order = sort_operators(model.operators)
        written = {signal.base for op in self.order for signal in get_written(op)}
        probed = {probe: model.sig[probe]["in"] for probe in model.probes}
        ops = self.order if keep_all else drop_unread(self.order, probed.values())
        self._trace = trace = Trace(model.dt, written)
        self.tape, self.record = Columns(), Columns()
        hosts: list[HostOp] = []
        users = Counter(base for op in ops for base in {signal.base for signal in op.all_signals})
        private = _find_private(model, ops, users, probed.values())
        on_host = private | {model.time, model.step}
        factorings = [] if keep_all else find_factorings(ops, users)
        factored = {op: each for each in factorings for op in (each.rule, each.addition)}
        private.update(each.rule.delta for each in factorings)
        self.packings: list[Packing | Factoring] = [*factorings]
        """Each keeps some signals on the device in another form."""
        for op in ops:
            if op in factored:
                factored[op].lower(trace, op)
            elif not keep_all and can_pack(op) and all(users[s] == 1 for s in op.state.values()):
                self.packings.append(lower_packed(trace, op))
                private.update(op.state.values())
            elif lower := find_lowering(op):
                lower(trace, op)
            else:
                hosts.append(lower_host_op(trace, op, private, on_host, self.tape))
        self.private_signals = [signal for packing in self.packings for signal in packing.private]
        self.noises = [
            (self.tape.append(Linear.of_block(block, trace.blocks[block].size)), draw)
            for block, draw in trace.noises
        ]
        self.rare_probes = {p: s for p, s in probed.items() if _is_rare(p, s, model.dt)}
        """These are not recorded. A submission ends at their steps, and the host reads a bank."""
        self.probes = {
            p: self.record.append(trace.read(s))
            for p, s in probed.items()
            if p not in self.rare_probes
        }
        self.watchers = [
            (host.op, [(signal, self.record.append(x)) for signal, x in host.inputs])
            for host in hosts
            if host.only_watches
        ]
        self.host_ops = [host for host in hosts if not host.only_watches]
        self.exchange = Exchange(trace, self.host_ops, self.tape)
        self.is_closed_loop = any(elements.size for elements in self.exchange.received)
        self.left_over = self._group_by_base(self.exchange.received[0])
        """The elements that the host needs from one step for the next."""
        following = [trace.values[base].take(offsets) for base, offsets in self.left_over]
        self.left_over_columns = self.record.append(Linear.join([_EMPTY, *following]))
        _choose_phases(trace, self.exchange.received[1:])
        self._batches = _form_batches(trace.tasks, model.operators)
        self.banks = self._form_banks(list(trace.values) if keep_all else self._find_carried())
        self.lost = written - private - {base for bank in self.banks for base in bank.starts}
        """The bases whose values do not outlast a step."""

    def _group_by_base(self, elements: Linear) -> list[tuple[Signal, Indices]]:
        blocks, offsets = elements.blocks, elements.offsets
        used = set(blocks.tolist())
        return [(s, offsets[blocks == b]) for s, b in self._trace.old.items() if b in used]

    def _find_carried(self) -> list[Signal]:
        trace = self._trace
        base_of = {block: base for base, block in trace.old.items()}
        sampled = [s.base for s in self.rare_probes.values() if s.base in trace.values]
        unseen = [*self.record.parts, *(x for task in trace.tasks for x in task.operands)]
        unseen += [self.exchange.received[0], *(trace.values[base] for base in sampled)]
        while unseen:
            for block in np.unique(unseen.pop().blocks).tolist():
                if block in base_of:
                    unseen.append(trace.values[base_of.pop(block)])
        carried = [base for base, block in trace.old.items() if block not in base_of]
        return list(dict.fromkeys(carried + sampled))

    def _lay_out(self, blocks: Iterable[int]) -> dict[int, int]:
        starts, end = {}, 0
        for block in blocks:
            starts[block], end = end, end + self._trace.blocks[block].size
        return starts

    def _form_banks(self, carried: list[Signal]) -> list[Bank]:
        """A signal that a task writes lies in its bank as in that task's batch, and never moves."""
        trace = self._trace
        homes = {}
        shapes = {task.results[0]: task.shape for task in trace.tasks}
        for tasks in self._batches:
            for blocks in zip(*(task.results for task in tasks)):
                homes.update({b: (blocks, start) for b, start in self._lay_out(blocks).items()})
        shared: dict[Hashable, Bank] = {}
        owners: dict[int, Signal] = {}
        others = []
        for base in filter(lambda base: base.size > 0, carried):
            block = trace.values[base].as_block()
            first = owners.setdefault(block, base).initial_value if block in homes else None
            if block is None or first is None or not _are_equal(first, base.initial_value):
                others.append(base)
                continue
            blocks, start = homes[block]
            if blocks[0] not in shared:
                whole = Linear.join([Linear.of_block(b, trace.blocks[b].size) for b in blocks])
                shared[blocks[0]] = Bank(f"bank{len(shared)}", whole, {}, shapes.get(blocks[0], ()))
            shared[blocks[0]].starts[base] = start
        banks = list(shared.values())
        if others:
            starts = np.cumsum([0, *(base.size for base in others)]).tolist()
            following = Linear.join([trace.values[base] for base in others])
            banks.append(Bank(f"bank{len(banks)}", following, dict(zip(others, starts))))
        return banks

    def count_most_steps(self) -> int | None:
        """Of one submission, if the host must act after so many."""
        periods = (math.ceil(get_period(probe, self._trace.dt)) for probe in self.rare_probes)
        return 1 if self.is_closed_loop else min(periods, default=None)

    def emit_phases(self) -> list[StepGraph]:
        """Each records what the host waits for, and the last one completes the step."""
        records = [*self.exchange.received[1:], self.record.join()]
        return [self._emit(phase, record) for phase, record in enumerate(records)]

    def emit_for_saving(self) -> tuple[StepGraph, dict[Any, slice]]:
        """A step that records every probe, and the probes' columns."""
        record = Columns(list(self.record.parts), self.record.width)
        rare = {p: record.append(self._trace.read(s)) for p, s in self.rare_probes.items()}
        return self._emit(0, record.join()), self.probes | rare

    def _emit(self, phase: int, record: Linear) -> StepGraph:
        trace, graph = self._trace, StepGraph()
        fetcher = Fetcher(graph, len(trace.blocks))
        taped = [int(part.blocks[0]) for part in self.tape.parts if part.size]
        fetcher.place(graph.tape(TAPE, (max(self.tape.width, 1),)), self._lay_out(taped))
        for bank in self.banks:
            starts = {trace.old[b]: start for b, start in bank.starts.items() if b in trace.old}
            fetcher.place(graph.state(bank.name, bank.get_shape()).reshape(-1), starts)
        is_last = phase == len(self.exchange.phases) - 1
        for tasks in self._batches:
            columns = list(zip(*(task.results for task in tasks)))
            # A state takes a result from its phase to the later ones.
            names = [f"result{blocks[0]}" for blocks in columns]
            shapes = [(sum(trace.blocks[b].size for b in blocks),) for blocks in columns]
            if tasks[0].phase < phase:
                results = list(map(graph.state, names, shapes))
            elif tasks[0].phase == phase:
                sizes = [trace.blocks[block].size for block in columns[0]]
                operands = [Linear.join(parts) for parts in zip(*(task.operands for task in tasks))]
                batch = Batch([task.op for task in tasks], trace.dt, sizes)
                results = [
                    x.reshape(-1) for x in tasks[0].kernel(batch, *map(fetcher.fetch, operands))
                ]
                for name, result in zip(() if is_last else names, results):
                    graph.state(name, result.shape)
                    graph.update(name, result)
            else:
                break
            for result, blocks in zip(results, columns):
                fetcher.place(result, self._lay_out(blocks))
        for bank in self.banks if is_last else ():
            graph.update(bank.name, fetcher.fetch(bank.following).reshape(*bank.get_shape()))
        graph.record(RECORD, fetcher.fetch(record))
        return graph


def get_period(probe: Any, dt: float) -> float:
    """In steps."""
    return 1.0 if probe.sample_every is None else float(probe.sample_every / dt)


def _is_rare(probe: Any, signal: Signal, dt: float) -> bool:
    return bool(signal.size * (get_period(probe, dt) - 1) >= _MIN_SKIPPED_SAMPLES)


def _choose_phases(trace: Trace, awaited: list[Linear]) -> None:
    """Each task runs as late as it can, so that few results have to outlast their submission."""
    due = np.full(len(trace.blocks), len(awaited))
    for phase, elements in reversed(list(enumerate(awaited))):
        due[elements.blocks] = phase
    for task in reversed(trace.tasks if awaited else []):
        task.phase = int(due[task.results].min())
        for operand in task.operands:
            due[operand.blocks] = np.minimum(due[operand.blocks], task.phase)


def _are_equal(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return np.array_equal(a.ravel(), b.ravel())


def _find_private(
    model: Model, ops: list[Operator], users: Counter[Signal], probed: Iterable[Signal]
) -> set[Signal]:
    """The bases that one Python operator keeps to itself, and the clock."""
    private = {s.base for op in ops if not find_lowering(op) for s in op.sets + op.updates}
    private = {base for base in private if users[base] == 1} | {model.time, model.step}
    # Synapses are given the time, but none that runs on the device reads it.
    on_device = (op for op in ops if find_lowering(op) and not hasattr(op, "process"))
    return private - {s.base for s in [*probed, *(s for op in on_device for s in op.reads)]}


def _form_batches(tasks: list[Task], ops: list[Operator]) -> list[list[Task]]:
    """Members stand in the order of building, which neighbouring batches then share."""
    numbers = {op: number for number, op in enumerate(ops)}
    batches: dict[Hashable, list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: (task.level, numbers[task.op])):
        batches[task.phase, task.level, task.kernel, task.kind].append(task)
    shapes = Counter(some[0].level for some in batches.values() if some[0].kernel is multiply_dense)
    for key, some in list(batches.items()):
        first = some[0]
        is_crowded = first.kernel is multiply_dense and shapes[first.level] > _MAX_SHAPES
        if is_crowded and len(some) * first.op.A.size <= _MAX_SMALL_WEIGHTS:
            for task in batches.pop(key):
                task.kernel = multiply_sparse
                batches[first.phase, first.level, multiply_sparse, None].append(task)
    return sorted(batches.values(), key=lambda some: (some[0].phase, some[0].level))
