"""Takes a program's steps: calls the Python operators, submits, and keeps the probes' samples."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from nengo.builder import Model
from nengo.builder.signal import SignalDict
from nengo.exceptions import SimulationError
from numpy.typing import NDArray

from .._graph import Stepper
from ._host import HostOp
from ._isolation import are_isolated
from ._program import RECORD, TAPE, Program, get_period

_MIN_DEFERRED_STEPS = 8
"""For fewer, it does not pay to find out whether watchers can wait."""


class Runner:
    """One simulation, from a reset on."""

    def __init__(
        self, model: Model, program: Program, stepper: Stepper, signals: SignalDict, rng: Any
    ) -> None:
        self.steps = 0
        """Those that are complete on the host, although some may still wait to be submitted."""
        self._model, self._program, self._stepper, self._signals = model, program, stepper, signals
        self._known = program.exchange.make_row()
        ops = [host.op for host in program.host_ops] + [op for op, _ in program.watchers]
        calls = {op: op.make_step(signals, model.dt, rng) for op in ops}
        self._phases = [
            [self._connect(host, calls[host.op]) for host in hosts]
            for hosts in program.exchange.phases
        ]
        self._watchers = [
            (calls[op], [(signals[signal], columns) for signal, columns in inputs])
            for op, inputs in program.watchers
        ]
        self._clock = signals[model.time] if model.time in signals else np.zeros(())
        self._rows: list[NDArray[Any]] = []
        self._times: list[float] = []
        self._is_on_device = False
        """Whether the device's state is newer than the host's signals."""
        self._has_overrun = False

    def count_batch(self, steps: int) -> int:
        """The most steps that may share a submission, in a run of so many."""
        watchers = [op for op, _ in self._program.watchers]
        others = [host.op for host in self._program.host_ops]
        if watchers and (steps < _MIN_DEFERRED_STEPS or not are_isolated(watchers, others)):
            return 1
        return self._stepper.most_steps

    def advance(self, steps: int) -> int:
        """Takes the steps, or fewer if a rare probe is due before their end."""
        self._check_not_overrun()
        for probe in self._program.rare_probes:
            is_due = self._find_due(probe, self.steps, steps)
            steps = int(is_due.argmax()) + 1 if is_due.any() else steps
        with np.errstate(invalid="raise", divide="ignore"):
            try:
                for _ in range(steps):
                    self._prepare_step()
            finally:
                # The steps before a node that raised still count.
                self.flush()
        return steps

    def flush(self) -> None:
        """Submits the steps that wait."""
        if not self._rows:
            return
        rows, times, program = self._rows, self._times, self._program
        self._rows, self._times = [], []
        self.steps -= len(rows)
        first = self.steps
        record = self._submit(len(self._phases) - 1, np.array(rows))
        self._known[program.exchange.columns[0]] = record[-1, program.left_over_columns]
        try:
            self._call_watchers(record, times)
        finally:
            self._has_overrun = self.steps + 1 < first + len(rows)
            self._keep_samples(first, record[: self.steps - first])

    def download(self) -> None:
        """Brings the host's signals up to date. The next step takes over changes to them."""
        self.flush()
        self._check_not_overrun()
        if self._is_on_device:
            self._read_banks(self._program.banks)
            for packing in self._program.packings:
                packing.unpack(self._signals)
            self._is_on_device = False

    def upload(self) -> None:
        if self._is_on_device:
            return
        program, signals = self._program, self._signals
        for packing in program.packings:
            packing.pack(signals)
        for bank in program.banks:
            self._stepper.write(bank.name, bank.gather(signals))
        left = [signals[base].ravel()[offsets] for base, offsets in program.left_over]
        self._known[program.exchange.columns[0]] = np.concatenate([[], *left])
        self._is_on_device = True

    def _check_not_overrun(self) -> None:
        if self._has_overrun:
            raise SimulationError(
                "A node raised an exception after the device had run further. The probes' data is "
                "valid, but the simulator needs a reset. With step(), it never runs ahead."
            )

    def _connect(self, host: HostOp, call: Callable[[], None]) -> Callable[[], None]:
        signals, known, locate = self._signals, self._known, self._program.exchange.locate
        inputs = [(signals[signal], x, locate(x)) for signal, x in host.inputs]
        increments = [signals[signal] for signal in host.op.incs]
        outputs = [(signals[signal], columns) for signal, columns in host.outputs]

        def step() -> None:
            for array, x, places in inputs:
                array.flat = np.bincount(x.rows, known[places] * x.weights, x.size)
            for array in increments:
                array[...] = 0
            call()
            for array, columns in outputs:
                known[columns] = array.ravel()

        return step if inputs or increments or outputs else call

    def _prepare_step(self) -> None:
        known, exchange = self._known, self._program.exchange
        self.upload()
        for columns, draw in self._program.noises:
            known[columns] = draw()
        for phase, calls in enumerate(self._phases):
            if phase:
                row = known[None, exchange.tape_columns].astype(np.float32)
                known[exchange.columns[phase]] = self._submit(phase - 1, row)[0]
            for call in calls:
                call()
        self._rows.append(known[exchange.tape_columns].astype(np.float32))
        self._times.append(self._clock.item())
        self.steps += 1

    def _submit(self, phase: int, tape: NDArray[Any]) -> NDArray[Any]:
        self.upload()
        return self._stepper.run({TAPE: tape}, phase)[RECORD]

    def _call_watchers(self, record: NDArray[Any], times: list[float]) -> None:
        if not self._watchers:
            self.steps += len(record)
            return
        for row, time in zip(record, times):
            self._clock[...] = time
            for call, inputs in self._watchers:
                for array, columns in inputs:
                    array.flat = row[columns]
                call()
            self.steps += 1

    def _find_due(self, probe: Any, first: int, count: int) -> NDArray[np.bool_]:
        return np.arange(first + 1, first + 1 + count) % get_period(probe, self._model.dt) < 1

    def _read_banks(self, banks: list[Any]) -> None:
        # In the middle of a step, the host's clock is ahead.
        clock = {
            s: self._signals[s].copy()
            for s in (self._model.time, self._model.step)
            if s in self._signals
        }
        for bank in banks:
            bank.scatter(self._stepper.read(bank.name), self._signals)
        for signal, value in clock.items():
            self._signals[signal] = value

    def _keep_samples(self, first: int, record: NDArray[Any]) -> None:
        model, program = self._model, self._program
        for probe, columns in program.probes.items():
            signal, samples = model.sig[probe]["in"], record[:, columns]
            if probe.sample_every is not None:
                samples = samples[self._find_due(probe, first, len(record))]
            samples = samples.astype(signal.dtype).reshape(len(samples), *signal.shape)
            model.params[probe].extend(samples)
        for probe, signal in program.rare_probes.items():
            if self._find_due(probe, first, len(record)).any():
                if self._is_on_device:
                    self._read_banks([bank for bank in program.banks if signal.base in bank.starts])
                model.params[probe].append(self._signals[signal].copy())
