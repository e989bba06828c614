"""A model with its flags and inputs, run beside its reference."""

from __future__ import annotations

import copy
import functools
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _compile
from .._arrays import numpy_type
from .._bundle import Bundle, TensorInfo
from .._errors import Error
from .._session import Session
from .compare import Difference, compare
from .images import Image
from .inputs import generate_missing
from .references import Arrays, Node, Reference, open_reference
from .states import make_first_states, pair_states, plan_runs
from .taps import Program

_OWN_OPTIONS = ("--input", "--tolerance", "--export", "--device", "--json")
_FILE_OPTIONS = ("--caffemodel", "--target", "--const", "--samples", "--tuning", "--input")
_PRECISION_OPTIONS = ("--precision", "--activations", "--samples", "--tolerance", "--tuning")
_FP32_TOLERANCE, _FP16_TOLERANCE, _QUANTIZED_TOLERANCE = 1e-3, 2e-2, 5e-2


@dataclass
class Run:
    """A bundle's values in each of a case's runs, beside the reference's."""

    bundle: Bundle
    place: int
    program: Program
    """The one that ran, which is at that place in the bundle."""
    actual: list[Arrays]
    expected: list[Arrays]
    differences: dict[str, Difference]

    @property
    def passed(self) -> bool:
        return not any(found.problem for found in self.differences.values())


def _without(flags: Sequence[str], *options: str) -> list[str]:
    return [flag for flag in flags if flag.partition("=")[0] not in options]


class Case:
    def __init__(self, model: str, options: dict[str, list[str]], folder: Path) -> None:
        self._model, self._options, self._folder = model, options, folder
        self._flags = [f"{n}={v}" for n in options if n not in _OWN_OPTIONS for v in options[n]]
        if self.get("--precision") == "auto" and self.get("--tolerance"):
            self._flags.append(f"--tolerance={self.get('--tolerance')}")
        self._compiled: dict[tuple[str, ...], Path] = {}
        self._path = self._compile(self._flags)
        self._bundle = Bundle(self._path, _name=model, _is_temporary=True)
        self._states = pair_states(self._bundle, options.get("--state", []))
        self._images = {image.name: image for image in map(Image, options.get("--image", []))}
        self._pictures = [
            self._images[x.name] for x in self._bundle.inputs if x.name in self._images
        ]
        self.notes: list[str] = []
        self.device = ""
        self.checks_unpacking = bool(self.get("--weights") and not self.get("--tolerance"))
        """Whether the expected values are those of the same rounded weights, stored as floats."""

        self._given = given = self._read_inputs()
        self.runs = self._plan_runs()
        self.generated = [name for name in self.runs[0] if name not in given]
        wanted = [*(info.name for info in self._bundle.outputs), *self._states.values()]
        self.reference: Reference = self._ask(
            open_reference, Path(model), self.get("--caffemodel"), self.get("--signature"), wanted
        )
        self.tolerance = self._choose_tolerance()

    def get(self, option: str) -> str | None:
        return self._options.get(option, [None])[-1]

    def with_original_weights(self) -> Case:
        other = copy.copy(self)
        other._flags, other.checks_unpacking = _without(self._flags, "--weights"), False
        return other

    def list_sources(self) -> list[str | Path]:
        """Every file that is read. In NAME=FILE and FAMILY@FILE, a path may start at any mark."""
        sources: list[str | Path] = [self._model, *self.reference.files]
        for text in (text for option in _FILE_OPTIONS for text in self._options.get(option, [])):
            sources += [text[mark.end() :] for mark in re.finditer("^|(?<=[=@])", text)]
        return sources

    def describe(self, watched: Collection[Node], place: int) -> Program:
        """One program of the bundle that also gives these nodes' values."""
        return self._inspect(self._compile(self._watching(watched)))[place]

    def run(self, watched: Collection[Node] = ()) -> Run:
        flags = self._watching(watched)
        session = self._open(flags)
        first_states = make_first_states(session, self.runs[0]) if self._bundle.states else {}
        ours = self._run_bundle(session)
        if self.checks_unpacking:
            widened = [*_without(flags, *_PRECISION_OPTIONS), "--widen-weights"]
            theirs = self._run_bundle(self._open(widened))
        else:
            theirs = self._run_reference(list(ours[0]), first_states)
        # OpenCV drops and adds axes of one element.
        expected: list[Arrays] = [
            {n: x.reshape(mine[n].shape) if x.size == mine[n].size else x for n, x in other.items()}
            for mine, other in zip(ours, theirs)
        ]
        programs = self._inspect(self._compile(flags))
        place = session._program_index
        differences = self._compare(ours, expected)
        return Run(session.bundle, place, programs[place], ours, expected, differences)

    def _compare(self, ours: list[Arrays], theirs: list[Arrays]) -> dict[str, Difference]:
        """The first run that goes wrong decides, as its state spoils the later ones."""
        worst: dict[str, Difference] = {}
        for number, (mine, other) in enumerate(zip(ours, theirs), 1):
            found = {n: compare(n, mine[n], other[n], self.tolerance) for n in mine}
            if any(each.problem for each in found.values()):
                place = f" in run {number}" * (len(ours) > 1)
                return {
                    n: replace(x, problem=x.problem and x.problem + place) for n, x in found.items()
                }
            worst = {n: max(x, worst.get(n, x), key=lambda d: d.error) for n, x in found.items()}
        return worst

    def _open(self, flags: Sequence[str]) -> Session:
        bundle = Bundle(self._compile(flags), _name=self._model, _is_temporary=True)
        session = Session(bundle, self.get("--device"))
        self.device = session.device
        return session

    def _run_bundle(self, session: Session) -> list[Arrays]:
        """A state counts as the output that it was."""
        results: list[Arrays] = []
        for inputs in self.runs:
            try:
                outputs = session.run(inputs)
            except Error as error:
                advice = "\n  note: some inputs were made up; give them with --input, or --shape"
                raise Error(f"{error}{advice if self.generated else ''}") from None
            states = {new: session.read_state(old) for old, new in self._states.items()}
            results.append({**outputs, **states})
        return results

    def _run_reference(self, names: list[str], first_states: Arrays) -> list[Arrays]:
        results: list[Arrays] = []
        states = {info.name: first_states[info.name] for info in self._bundle.states}
        inputs_and_states = {info.name for info in self._bundle.inputs + self._bundle.states}
        self.reference.reset()
        for inputs in self.runs:
            feed = {**inputs, **self._read_consts(), **states}
            for image in self._pictures:
                feed[image.name] = image.to_model(inputs, self._model_inputs[image.name])
                feed = {name: x for name, x in feed.items() if name not in image.parameters}
            values = dict(self._ask(self.reference.run, feed, names))
            states |= {old: values[new] for old, new in self._states.items()}
            for name in self._images.keys() & values.keys() - inputs_and_states:
                values[name] = self._images[name].from_model(values[name])
            results.append(values)
        return results

    @functools.cached_property
    def _model_inputs(self) -> dict[str, TensorInfo]:
        """As they are without --image."""
        sizes = tuple(f"--dim={size}=" for image in self._pictures for size in image.sizes)
        flags = _without(self._flags, "--image", "--target", "--weights", *_PRECISION_OPTIONS)
        plain = self._compile([flag for flag in flags if not flag.startswith(sizes)])
        return {info.name: info for info in Bundle(plain).inputs}

    def _plan_runs(self) -> list[Arrays]:
        known = dict(self._given)
        for image in self._pictures:
            known.update(image.generate(known, self._bundle.dims))

        def complete(sizes: dict[str, int]) -> Arrays:
            return {**known, **generate_missing(self._bundle, known, sizes)}

        ranged = [flag.rpartition("=")[0] for flag in self._options.get("--dim", [])]
        first = complete(
            {name: top for name, (_, top) in self._bundle.dims.items() if name in ranged}
        )
        if not self._states:
            return [first]
        runs, refusal = plan_runs(self._open(self._flags), first, complete)
        if refusal:
            self.notes.append(f"no run after run {len(runs)} is compared, because: {refusal}")
        return runs

    def _choose_tolerance(self) -> float:
        if text := self.get("--tolerance"):
            return float(text)
        ports = (*self._bundle.inputs, *self._bundle.outputs, *self._bundle.states)
        # One step of an inner tensor grows on its way to the outputs.
        rounds = any(
            n.kind.lower().startswith(("quantize", "dynamicquantize")) for n in self.reference.nodes
        )
        if self._pictures:
            ports += tuple(self._model_inputs.values())
        if rounds or self.get("--activations") or any(port.scale for port in ports):
            return _QUANTIZED_TOLERANCE
        halves = any(port.dtype.endswith("float16") for port in ports)
        is_rounded = halves or self.get("--precision") in ("fp16", "auto")
        return _FP16_TOLERANCE if is_rounded else _FP32_TOLERANCE

    def _ask(self, engine: Any, *arguments: Any) -> Any:
        try:
            return engine(*arguments)
        except ModuleNotFoundError as error:
            raise Error(f"verify needs the format's own engine: {error}") from None
        except Exception as error:  # Each engine has its own types.
            raise Error(f"{self._model}: the reference engine failed: {error}") from None

    def _call(self, *arguments: str, quiet: bool = False) -> str:
        return _compile.run_program(list(arguments), str(self._folder), quiet=quiet)

    def _inspect(self, path: Path) -> list[Program]:
        return list(json.loads(self._call("inspect", "--json", str(path)))["programs"])

    def _compile(self, flags: Sequence[str]) -> Path:
        """Only the first compile shows its notes."""
        if tuple(flags) not in self._compiled:
            path, quiet = self._folder / f"{len(self._compiled)}.mcb", bool(self._compiled)
            self._call("compile", "-o", str(path), *flags, "--", self._model, quiet=quiet)
            self._compiled[tuple(flags)] = path
        return self._compiled[tuple(flags)]

    def _watching(self, watched: Collection[Node]) -> list[str]:
        """The flags of a bundle that also gives these nodes' values."""
        outputs = [info.name for info in self._bundle.outputs]
        known = {None, *outputs, *self._states.values()}
        values = dict.fromkeys(node.value for node in self.reference.nodes if node in watched)
        taps = [f"--tap={value}" for value in values if value not in known]
        if not taps:
            return self._flags
        return [*_without(self._flags, "--keep"), *taps, *(f"--keep={name}" for name in outputs)]

    def _read_inputs(self) -> Arrays:
        flags = [f"--input={text}" for text in self._options.get("--input", [])]
        try:
            self._call("convert-inputs", str(self._path), *flags)
        except Error as error:
            raise Error(str(error).replace(self._path.name, self._model, 1)) from None
        given = {}
        for index, info in enumerate(self._bundle.inputs):
            if (path := Path(f"{self._path}.{index}.npy")).exists():
                array = np.load(path)
                given[info.name] = (
                    array.view(numpy_type(info.dtype)) if array.dtype.kind == "V" else array
                )
        return given

    def _read_consts(self) -> Arrays:
        consts = {}
        for flag in self._options.get("--const", []):
            splits = [at for at, letter in enumerate(flag) if letter == "="]
            at = next(at for at in splits if Path(flag[at + 1 :]).exists())
            consts[flag[:at]] = np.load(flag[at + 1 :])
        return consts
