"""A model with its flags and inputs, and the search for the node at which it goes wrong."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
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

_OWN_OPTIONS = ("--input", "--tolerance", "--export", "--device", "--json")
_TOLERANCES = {"fp16": 2e-2, "auto": 2e-2, "int8": 1e-1, "int4": 5e-1}
_QUANTIZED_TOLERANCE = 5e-2


@dataclass
class Run:
    """A bundle's outputs, beside the reference's."""

    bundle: Bundle
    program: dict[str, Any]
    """What `inspect --json` says of the program that ran."""
    expected: Arrays
    differences: dict[str, Difference]


class Case:
    def __init__(self, model: str, options: dict[str, list[str]], folder: Path) -> None:
        self._model, self._options, self._folder = model, options, folder
        self._flags = [f"{n}={v}" for n in options if n not in _OWN_OPTIONS for v in options[n]]
        if self.get("--precision") == "auto" and self.get("--tolerance"):
            self._flags.append(f"--tolerance={self.get('--tolerance')}")
        self._path = self._compile([])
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

    def run(self, watched: Sequence[Node] = ()) -> Run:
        """With nodes to watch, their values become outputs too."""
        path, outputs = self._path, [info.name for info in self._bundle.outputs]
        if taps := list(dict.fromkeys(n.value for n in watched if n.value not in [None, *outputs])):
            path = self._compile([*(f"--tap={v}" for v in taps), *(f"--keep={v}" for v in outputs)])
        bundle = Bundle(path)
        session = Session(bundle, self.get("--device"))
        self.device = session.device
        ours = session.run({info.name: self.inputs[info.name] for info in bundle.inputs})
        theirs = self._ask(self.reference.run, {**self.inputs, **self._read_consts()}, list(ours))
        programs = json.loads(self._call("inspect", "--json", str(path)))["programs"]
        return Run(
            bundle,
            next(program for program in programs if program["target"] == session.target),
            # OpenCV drops and adds axes of one element.
            {
                n: x.reshape(ours[n].shape) if x.size == ours[n].size else x
                for n, x in theirs.items()
            },
            {name: compare(name, ours[name], theirs[name], self.tolerance) for name in ours},
        )

    def list_boundaries(self, program: dict[str, Any]) -> list[Node]:
        """The nodes whose values the program stores, so that watching them changes no kernel."""
        last, roots = set(), set()
        places = {node.name: place for place, node in enumerate(self.reference.nodes)}
        for dispatch in program["dispatches"]:
            if own := [places[name] for name in dispatch["nodes"] if name in places]:
                last.add(max(own))
                # A node of several dispatches is not stored if its last one goes on to other nodes.
                roots.update({own[0]} - {max(own)})
        return [self.reference.nodes[place] for place in sorted(last - roots)]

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

    def _compile(self, extra: list[str]) -> Path:
        path = self._folder / f"{len(list(self._folder.glob('*.mcb')))}.mcb"
        flags = [*self._flags, *extra]
        self._call("compile", "-o", str(path), *flags, "--", self._model, quiet=bool(extra))
        return path

    def _read_inputs(self) -> Arrays:
        flags = [f"--input={text}" for text in self._options.get("--input", [])]
        self._call("convert-inputs", str(self._path), *flags)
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
