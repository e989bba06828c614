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

from .._errors import Error
from .._graph import Stepper
from ._program import Program
from ._runner import Runner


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


class _Data(SimulationData):  # type: ignore[misc]
    """A node that reads a probe sees all the steps before its own."""

    def __init__(self, raw: dict[Any, Any]) -> None:
        super().__init__(raw)
        self.flush: Callable[[], None] | None = None

    def __getitem__(self, key: Any) -> Any:
        if self.flush and isinstance(key, nengo.Probe):
            self.flush()
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return SimulationData, (self.raw,)


class Simulator(nengo.Simulator):  # type: ignore[misc]
    """Simulates a network on one Vulkan device, in 32-bit floats.

    The parameters are those of `nengo.Simulator`. With `optimize=False`, every signal stays
    readable in `signals`. `device` is an index or part of a name; the default prefers a real GPU.
    """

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
                self._stepper = Stepper(program.emit_phases(), device, program.count_most_steps())
        self._program, self._step_order = program, program.order
        self._signals = SignalDict()
        for op in self.model.operators:
            op.init_signals(self._signals)
        for signal in program.private_signals:
            self._signals.init(signal)
        self._sim_data = self.model.params
        self.data = _Data(self._sim_data)
        if program.is_closed_loop:
            waiting = [host.op for host in program.host_ops if host.inputs]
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
        self._runner.download()
        return _Signals(self._signals, self._program.lost if self.n_steps else ())

    @property
    def n_steps(self) -> int:
        return self._last_step if self.closed else self._runner.steps

    @property
    def time(self) -> float:
        return float(self.n_steps * self.dt)

    def reset(self, seed: int | None = None) -> None:
        if self.closed:
            raise SimulatorClosed("Cannot reset closed Simulator.")
        if seed is not None:
            self.seed = seed
        for signal in self._signals:
            self._signals.reset(signal)
        self.rng = np.random.RandomState(self.seed)
        self._runner = Runner(self.model, self._program, self._stepper, self._signals, self.rng)
        self.data.flush = self._runner.flush
        self.clear_probes()

    def clear_probes(self) -> None:
        if not self.closed:
            self._runner.flush()
        super().clear_probes()

    def close(self) -> None:
        if not self.closed:
            self._last_step, self.data.flush = self.n_steps, None
            del self._stepper, self._runner
        self.closed = True

    def step(self) -> None:
        self._get_runner().advance(1)

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        shown = self.progress_bar if progress_bar is None else progress_bar
        batch = self._get_runner().count_batch(steps)
        with ProgressTracker(shown, Progress("Simulating", "Simulation", steps)) as tracker:
            while steps > 0:
                taken = self._get_runner().advance(min(steps, batch))
                tracker.total_progress.step(taken)
                steps -= taken

    def save_bundle(self, path: str | os.PathLike[str], **options: Any) -> dict[Any, slice]:
        """Writes a bundle that goes on from the present state, with the `options` of `compile`.

        It takes "inputs" and gives "probes", with a row for each step. Returns the columns of each
        probe, and of each node or other operator whose output is to be fed.
        """
        if self._program.watchers or any(host.inputs for host in self._program.host_ops):
            raise Error("a model that runs Python code between its steps cannot be saved")
        self._get_runner().upload()
        start = {bank.name: self._stepper.read(bank.name) for bank in self._program.banks}
        graph, probes = self._program.emit_for_saving()
        graph.save(path, start, **options)
        fed = dict(output for host in self._program.host_ops for output in host.outputs)
        owners = {s.get("out"): o for o, s in self.model.sig.items() if isinstance(o, nengo.Node)}
        return {owners.get(signal, signal): fed[signal] for signal in fed} | probes

    def __getstate__(self) -> dict[str, Any]:
        own = set(self._program.private_signals)
        kept = {s: x for s, x in dict.items(self.signals or {}) if not s.readonly and s not in own}
        return {
            "arguments": (None, self.dt, self.seed, self.model, self.progress_bar, self.optimize),
            "device": self._device,
            "signals": kept,
            "probes": {probe: self._sim_data[probe] for probe in self.model.probes},
            "steps": self.n_steps,
            "closed": self.closed,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Simulator.__init__(self, *state["arguments"], device=state["device"])
        for signal, value in state["signals"].items():
            self._signals[signal] = value
        self._sim_data.update(state["probes"])
        self._runner.steps = state["steps"]
        if state["closed"]:
            self.close()

    def _get_runner(self) -> Runner:
        if self.closed:
            raise SimulatorClosed("Simulator cannot run because it is closed.")
        return self._runner


def _describe_host_work(ops: list[Operator]) -> str:
    parts = (getattr(op, name, None) for op in ops for name in ("fn", "process", "neurons"))
    first = next(filter(None, parts), ops[0])
    name = getattr(first, "__name__", type(first).__name__)
    others = f" and {len(ops) - 1} more" if len(ops) > 1 else ""
    return (
        f"Python code that takes input ('{name}'{others}) runs on the host, so each step waits "
        "for the device. A model without such code takes many steps in one submission."
    )
