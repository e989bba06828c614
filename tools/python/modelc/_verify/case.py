"""A model with its flags and inputs, and the search for the node at which it goes wrong."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _compile
from .._bundle import Bundle
from .._errors import Error
from .._session import Session, _numpy_type
from .compare import Difference, compare
from .inputs import generate_missing
from .references import Arrays, Node, Reference, open_reference
from .taps import Program

_OWN_OPTIONS = ("--input", "--tolerance", "--export", "--device", "--json")
_TOLERANCES = {"fp16": 2e-2, "auto": 2e-2, "int8": 1e-1, "int4": 5e-1}
_QUANTIZED_TOLERANCE = 5e-2


@dataclass
class Run:
    """A bundle's outputs, beside the reference's."""

    bundle: Bundle
    place: int
    program: Program
    """The one that ran, which is at that place in the bundle."""
    expected: Arrays
    differences: dict[str, Difference]


class Case:
    def __init__(self, model: str, options: dict[str, list[str]], folder: Path) -> None:
        self._model, self._options, self._folder = model, options, folder
        self._flags = [f"{n}={v}" for n in options if n not in _OWN_OPTIONS for v in options[n]]
        if self.get("--precision") == "auto" and self.get("--tolerance"):
            self._flags.append(f"--tolerance={self.get('--tolerance')}")
        self._compiled: dict[tuple[str, ...], Path] = {}
        self._path = self._compile()
        self._bundle = Bundle(self._path)
        given = self._read_inputs()
        ranged = [flag.rpartition("=")[0] for flag in options.get("--dim", [])]
        self.generated = generate_missing(self._bundle, given, ranged)
        self.inputs = {**given, **self.generated}
        self.reference: Reference = self._ask(
            open_reference, Path(model), self.get("--caffemodel"), self.get("--signature")
        )
        self.tolerance = self._choose_tolerance()
        self.device = ""

    def get(self, option: str) -> str | None:
        return self._options.get(option, [None])[-1]

    def describe(self, watched: Collection[Node], place: int) -> Program:
        """One program of the bundle that also gives these nodes' values."""
        report = json.loads(self._call("inspect", "--json", str(self._compile_watching(watched))))
        return dict(report["programs"][place])

    def run(self, watched: Collection[Node] = ()) -> Run:
        path = self._compile_watching(watched)
        bundle = Bundle(path, _name=self._model)
        session = Session(bundle, self.get("--device"))
        self.device = session.device
        try:
            ours = session.run({info.name: self.inputs[info.name] for info in bundle.inputs})
        except Error as error:
            advice = "\n  note: some inputs were made up; give them with --input, or --shape"
            raise Error(f"{error}{advice if self.generated else ''}") from None
        theirs = self._ask(self.reference.run, {**self.inputs, **self._read_consts()}, list(ours))
        programs = json.loads(self._call("inspect", "--json", str(path)))["programs"]
        place = [program["target"] for program in programs].index(session.target)
        return Run(
            bundle,
            place,
            programs[place],
            # OpenCV drops and adds axes of one element.
            {
                n: x.reshape(ours[n].shape) if x.size == ours[n].size else x
                for n, x in theirs.items()
            },
            {name: compare(name, ours[name], theirs[name], self.tolerance) for name in ours},
        )

    def export(self, folder: Path, whole: Run, watched: Run) -> list[str]:
        """Returns the commands that check the case."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Error(f"{folder}: cannot create the folder: {error.strerror}") from None
        whole.bundle.save(folder / "model.mcb")
        watched.bundle.save(folder / "nodes.mcb")
        _compile.save_all("inputs", self.inputs, folder / "inputs.npz")
        _compile.save_all("expected", watched.expected, folder / "expected.npz")
        rest = [
            "--input",
            "inputs.npz",
            "--expect",
            "expected.npz",
            "--tolerance",
            str(self.tolerance),
        ]
        return [
            shlex.join(["modelc-run", "run", name, *rest]) for name in ("model.mcb", "nodes.mcb")
        ]

    def _choose_tolerance(self) -> float:
        if text := self.get("--tolerance"):
            return float(text)
        shares = [
            _TOLERANCES.get(self.get(option) or "", 1e-3) for option in ("--precision", "--weights")
        ]
        ports = (*self._bundle.inputs, *self._bundle.outputs)
        # One step of an inner tensor grows on its way to the outputs.
        rounds = any(
            n.kind.lower().startswith(("quantize", "dynamicquantize")) for n in self.reference.nodes
        )
        if rounds or any(port.scale for port in ports):
            shares.append(_QUANTIZED_TOLERANCE)
        if any(port.dtype.endswith("float16") for port in ports):
            shares.append(_TOLERANCES["fp16"])
        return max(shares)

    def _ask(self, engine: Any, *arguments: Any) -> Any:
        try:
            return engine(*arguments)
        except ModuleNotFoundError as error:
            raise Error(f"verify needs the format's own engine: {error}") from None
        except Exception as error:  # Each engine has its own types.
            raise Error(f"{self._model}: the reference engine failed: {error}") from None

    def _call(self, *arguments: str, quiet: bool = False) -> str:
        return _compile.run_program(list(arguments), str(self._folder), quiet=quiet)

    def _compile(self, *extra: str) -> Path:
        if extra not in self._compiled:
            path = self._folder / f"{len(self._compiled)}.mcb"
            flags = [*self._flags, *extra]
            self._call("compile", "-o", str(path), *flags, "--", self._model, quiet=bool(extra))
            self._compiled[extra] = path
        return self._compiled[extra]

    def _compile_watching(self, watched: Collection[Node]) -> Path:
        outputs = [info.name for info in self._bundle.outputs]
        values = dict.fromkeys(node.value for node in self.reference.nodes if node in watched)
        taps = [f"--tap={value}" for value in values if value and value not in outputs]
        return self._compile(*taps, *(f"--keep={name}" for name in outputs if taps))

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
                    array.view(_numpy_type(info.dtype)) if array.dtype.kind == "V" else array
                )
        return given

    def _read_consts(self) -> Arrays:
        consts = {}
        for flag in self._options.get("--const", []):
            splits = [at for at, letter in enumerate(flag) if letter == "="]
            at = next(at for at in splits if Path(flag[at + 1 :]).exists())
            consts[flag[:at]] = np.load(flag[at + 1 :])
        return consts
