"""Nengo's Simulator interface over a step graph."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Collection
from typing import Any

import nengo
import numpy as np
from nengo.builder import Model, Operator, Signal
from nengo.builder.signal import SignalDict
from nengo.cache import get_default_decoder_cache
from nengo.exceptions import SimulationError, SimulatorClosed
from nengo.simulator import SimulationData
from nengo.utils.progress import Progress, ProgressTracker
from numpy.typing import NDArray

from .._errors import Error
from .._graph import Stepper
from ._host import HostOp
from ._program import COMMIT, RECORD, TAPE, Program


class _Signals(SignalDict):  # type: ignore[misc]
    """The host's copy of the signals, as users see it."""

    def __init__(self, signals: SignalDict, lost: Collection[Signal]) -> None:
        super().__init__(signals)
        self._lost = lost

    def __getitem__(self, signal: Signal) -> Any:
        if isinstance(signal, Signal) and signal.base in self._lost:
            raise SimulationError(
                f"{signal} is not kept between steps. Probe it, or pass optimize=False."
            )
        return super().__getitem__(signal)


class Simulator(nengo.Simulator):  # type: ignore[misc]
    """Simulates a network on one Vulkan device, in 32-bit floats.

    The parameters are those of `nengo.Simulator`. With `optimize=False`, every signal stays
    readable in `signals`. `device` is an index or part of a name; the default prefers a real GPU.
    """

    _is_on_device: bool
    """Whether the device's state is newer than the host's signals."""
    _n_steps: int

    def __init__(
        self,
        network: nengo.Network | None,
        dt: float = 0.001,
        seed: int | None = None,
        model: Model | None = None,
        progress_bar: Any = True,
        optimize: bool = True,
        *,
        device: int | str | None = None,
    ) -> None:
        self.closed = True
        self.progress_bar, self.optimize, self._device = progress_bar, optimize, device
        self.model = model or Model(
            dt=float(dt), label=f"{network}, dt={dt:f}", decoder_cache=get_default_decoder_cache()
        )
        with ProgressTracker(progress_bar, Progress("Building", "Build")) as tracker:
            if network is not None:
                self.model.build(network, progress=tracker.next_stage("Building", "Build"))
            with tracker.next_stage("Building (compiling kernels)", "Compilation"):
                # A model without probes can be watched only through its signals.
                program = Program(self.model, keep_all=not (optimize and self.model.probes))
                self._stepper = Stepper(program.graph, device, 1 if program.phases else None)
        self._program, self._step_order = program, program.order
        self._signals = SignalDict()
        for op in self.model.operators:
            op.init_signals(self._signals)
        for packing in program.packings:
            self._signals.init(packing.packed)
        self._sim_data = self.model.params
        self.data = SimulationData(self._sim_data)
        if waiting := [host.op for host in program.host_ops if host.phase]:
            warnings.warn(_describe_host_work(waiting), stacklevel=2)
        if seed is None:
            given = getattr(network, "seed", None)
            seed = np.random.randint(2**31 - 1) if given is None else given + 1
        self.closed = False
        self.reset(seed)

    @property
    def device(self) -> str:
        """The name of the device."""
        return self._stepper.session.device

    @property
    def signals(self) -> SignalDict | None:
        """The signals' values now. The next step takes over what is changed in them."""
        if self.closed:
            return None
        if self._is_on_device:
            for bank in self._program.banks:
                bank.scatter(self._stepper.read(bank.name), self._signals)
            for packing in self._program.packings:
                packing.unpack(self._signals)
            self._is_on_device = False
        return _Signals(self._signals, self._program.lost if self._n_steps else ())

    def reset(self, seed: int | None = None) -> None:
        if self.closed:
            raise SimulatorClosed("Cannot reset closed Simulator.")
        if seed is not None:
            self.seed = seed
        for signal in self._signals:
            self._signals.reset(signal)
        self.rng = np.random.RandomState(self.seed)
        self._host_steps: dict[Operator, Callable[[], None]] = {
            host.op: host.op.make_step(self._signals, self.dt, self.rng)
            for host in self._program.host_ops
        }
        self._is_on_device = False
        self._n_steps, self._time = 0, 0.0
        self.clear_probes()

    def close(self) -> None:
        self.closed = True
        if hasattr(self, "_stepper"):
            del self._stepper

    def step(self) -> None:
        self._advance(1)

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        shown = self.progress_bar if progress_bar is None else progress_bar
        with ProgressTracker(shown, Progress("Simulating", "Simulation", steps)) as tracker:
            while steps > 0:
                taken = self._advance(steps)
                tracker.total_progress.step(taken)
                steps -= taken

    def save_bundle(self, path: str | os.PathLike[str], **options: Any) -> dict[Any, slice]:
        """Writes a bundle that goes on from the present state, with the `options` of `compile`.

        It takes "inputs" and gives "probes", with a row for each step. Returns the columns of each
        probe, and of each node or other operator whose output is to be fed.
        """
        if self._program.phases:
            raise Error("a model that runs Python code between its steps cannot be saved")
        self._upload()
        start = {bank.name: self._stepper.read(bank.name) for bank in self._program.banks}
        self._stepper.save(path, start, **options)
        fed = dict(output for host in self._program.host_ops for output in host.outputs)
        owners = {s.get("out"): o for o, s in self.model.sig.items() if isinstance(o, nengo.Node)}
        return {owners.get(signal, signal): fed[signal] for signal in fed} | self._program.probes

    def __getstate__(self) -> dict[str, Any]:
        own = {packing.packed for packing in self._program.packings}
        kept = {s: x for s, x in dict.items(self.signals or {}) if not s.readonly and s not in own}
        return {
            "arguments": (None, self.dt, self.seed, self.model, self.progress_bar, self.optimize),
            "device": self._device,
            "signals": kept,
            "probes": {probe: self._sim_data[probe] for probe in self.model.probes},
            "steps": self._n_steps,
            "closed": self.closed,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Simulator.__init__(self, *state["arguments"], device=state["device"])
        for signal, value in state["signals"].items():
            self._signals[signal] = value
        self._sim_data.update(state["probes"])
        self._n_steps, self._time = state["steps"], state["steps"] * self.dt
        if state["closed"]:
            self.close()

    def _upload(self) -> None:
        if self.closed:
            raise SimulatorClosed("Simulator cannot run because it is closed.")
        if not self._is_on_device:
            for packing in self._program.packings:
                packing.pack(self._signals)
            for bank in self._program.banks:
                self._stepper.write(bank.name, bank.gather(self._signals))
            self._is_on_device = True

    def _advance(self, steps: int) -> int:
        """Takes as many of the steps as fit one submission."""
        self._upload()
        program = self._program
        shape = min(steps, self._stepper.most_steps), max(program.tape.width, 1)
        tape, filled = np.zeros(shape, np.float32), 0
        try:
            with np.errstate(invalid="raise", divide="ignore"):
                for row in tape:
                    self._fill(row)
                    filled += 1
        finally:
            # The steps before a node that raised still count.
            if filled:
                self._keep_samples(self._run(tape[:filled], commit=True))
        return filled

    def _run(self, tape: NDArray[Any], *, commit: bool) -> NDArray[Any]:
        flag = {COMMIT: np.full((1, 1), commit, np.float32)} if self._program.phases else {}
        return self._stepper.run({TAPE: tape, **flag})[RECORD]

    def _fill(self, row: NDArray[Any]) -> None:
        for columns, draw in self._program.noises:
            row[columns] = draw()
        for phase in range(self._program.phases + 1):
            known = self._run(row[None], commit=False)[0] if phase else row
            for host in self._program.host_ops:
                if host.phase == phase:
                    self._call(host, known, row)

    def _call(self, host: HostOp, known: NDArray[Any], row: NDArray[Any]) -> None:
        signals = self._signals
        for signal, columns in host.inputs:
            signals[signal] = known[columns].reshape(signal.shape)
        for signal in host.op.incs:
            signals[signal] = 0
        self._host_steps[host.op]()
        for signal, columns in host.outputs:
            row[columns] = signals[signal].ravel()

    def _keep_samples(self, record: NDArray[Any]) -> None:
        numbers = self._n_steps + 1 + np.arange(len(record))
        for probe, columns in self._program.probes.items():
            signal = self.model.sig[probe]["in"]
            period = 1 if probe.sample_every is None else probe.sample_every / self.dt
            samples = record[numbers % period < 1, columns].astype(signal.dtype)
            self._sim_data[probe].extend(samples.reshape(len(samples), *signal.shape))
        self._n_steps += len(record)
        self._time = self._n_steps * self.dt


def _describe_host_work(ops: list[Operator]) -> str:
    parts = (getattr(op, name, None) for op in ops for name in ("fn", "process", "neurons"))
    first = next(filter(None, parts), ops[0])
    name = getattr(first, "__name__", type(first).__name__)
    others = f" and {len(ops) - 1} more" if len(ops) > 1 else ""
    return (
        f"Python code that takes input ('{name}'{others}) runs on the host, so each step waits "
        "for the device. A model without such code takes many steps in one submission."
    )
