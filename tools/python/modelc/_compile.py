"""Compiles by running the `modelc` program, which keeps LLVM out of the caller's process."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol

import numpy as np

from . import _pytorch
from ._bundle import Bundle
from ._errors import CompileError, Error, needs_extra
from ._files import replacing
from ._system import find_program

if TYPE_CHECKING:
    from typing import TypeAlias

    from numpy.typing import ArrayLike
    from torch.export import ExportedProgram

_EXIT_REFUSED = 1
_EXIT_USAGE = 2


class ModelProto(Protocol):
    """The part of onnx.ModelProto that is used, so that onnx need not be installed."""

    def SerializeToString(self) -> bytes: ...


if TYPE_CHECKING:
    Model: TypeAlias = "str | os.PathLike[str] | ModelProto | ExportedProgram"


def compile(
    model: Model | Mapping[str, Model],
    *,
    context: int | None = None,
    caffemodel: str | os.PathLike[str] | None = None,
    signature: str | None = None,
    target: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    shapes: Mapping[str, Sequence[int | str]] | None = None,
    consts: Mapping[str, ArrayLike] | None = None,
    state: Mapping[str, str | None] | None = None,
    images: Mapping[str, str] | None = None,
    keep: str | Sequence[str] | None = None,
    memory_limit: int | str | None = None,
    precision: str | None = None,
    samples: Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]] | None = None,
    tolerance: float | None = None,
    weights: str | None = None,
    activations: str | None = None,
    tuning: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    self_check: bool | str | os.PathLike[str] | Mapping[str, ArrayLike] = False,
    self_check_tolerance: float | None = None,
    _flags: Sequence[str] = (),
    _quiet: bool = False,
) -> Bundle:
    """Compiles an ONNX, TFLite or Caffe file, an onnx.ModelProto, or a PyTorch ExportedProgram.

    A dict of those makes one bundle with an entry for each. The folder of an exported language
    model makes one for `Session.generate`, with room for `context` tokens.

    `caffemodel` has the weights of a Caffe prototxt. `signature` picks one of a TFLite model's.

    `target` is one target or several, best first. `dims` gives each symbolic size a number or an
    inclusive (min, max) pair. `shapes` replaces the shapes of inputs, and `consts` fixes their
    values. `keep` names the outputs, or inner values, to compute.

    `state` keeps inputs on the device, each replaced by an output in every run, or for None only
    by `write_state`. `images` makes inputs and outputs pictures, such as
    {"input": "rgba8,scale=1/255"}. `self_check` stores a test of the driver: True generates it, and
    a .npz file or a dict gives its inputs and any outputs.

    `precision` is "fp32", "fp16" or "auto", which keeps in fp32 the layers that would put the
    outputs for `samples` further off than `tolerance`. `weights` is "int8" or "int4". With
    `activations="int8"`, matmuls with quantised weights round their other operand too.

    `memory_limit` is the most bytes of activations at the largest sizes, or a text such as "64M".

    `tuning` is a file from `modelc tune`, or one for each target.
    """
    options = [f"--target={os.fspath(name)}" for name in _as_list(target)]
    options += [f"--dim={name}={_format_dim(name, dim)}" for name, dim in (dims or {}).items()]
    options += [f"--shape={name}={'x'.join(map(str, s))}" for name, s in (shapes or {}).items()]
    options += [f"--keep={name}" for name in _as_list(keep)]
    options += [f"--tuning={os.fspath(path)}" for path in _as_list(tuning)]
    options += [
        f"--state={old}" if new is None else f"--state={old}={new}"
        for old, new in _items("state", state)
    ]
    options += [f"--image={name}={image}" for name, image in _items("images", images)]
    if context is not None:
        options.append(f"--context={context}")
    if caffemodel is not None:
        options.append(f"--caffemodel={os.fspath(caffemodel)}")
    if signature is not None:
        options.append(f"--signature={signature}")
    if self_check_tolerance is not None:
        options.append(f"--self-check-tolerance={self_check_tolerance}")
    if memory_limit is not None:
        options.append(f"--memory-limit={memory_limit}")
    if precision is not None:
        options.append(f"--precision={precision}")
    if tolerance is not None:
        options.append(f"--tolerance={tolerance}")
    if weights is not None:
        options.append(f"--weights={weights}")
    if activations is not None:
        options.append(f"--activations={activations}")

    with tempfile.TemporaryDirectory(prefix="modelc-") as folder:
        output = Path(folder, "model.mcb")
        sources = []
        given: Any
        for index, (entry, given) in enumerate(_name_models(model)):
            place = Path(folder, str(index) if entry else "")
            place.mkdir(exist_ok=True)
            if _pytorch.is_program(given):
                given, ranges = _export_program(given, place, {*(dims or {})}, {*(shapes or {})})
                options += [flag for flag in ranges if flag not in options]
            sources.append(entry + _model_file(given, place))
        for index, (name, value) in enumerate((consts or {}).items()):
            options.append(f"--const={name}={_save(name, value, Path(folder, f'{index}.npy'))}")
        options += _sample_options(samples, Path(folder))
        options += _self_check_options(self_check, Path(folder))
        run_program(
            ["compile", "-o", str(output), *options, *_flags, "--", *sources], folder, quiet=_quiet
        )
        return Bundle(output, _name="the bundle", _is_temporary=True)


@functools.cache
def read_profile(device: int | str | None) -> bytes:
    """What the compiler must know of a device, as JSON."""
    choice = [] if device is None else [f"--device={device}"]
    command = [os.fspath(find_program("modelc")), "devices", "--profile", *choice]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode != 0:
        raise Error(result.stderr.decode("utf-8", "replace").strip().removeprefix("error: "))
    return result.stdout


@contextlib.contextmanager
def native_target(device: int | str | None) -> Iterator[Path]:
    """The target `native`, for a device that need not be the default one."""
    with tempfile.TemporaryDirectory(prefix="modelc-") as folder:
        path = Path(folder, "native.json")
        path.write_bytes(read_profile(device))
        yield path


def _name_models(model: Model | Mapping[str, Model]) -> list[tuple[str, Any]]:
    """Each model, with what goes before its path on the command line."""
    if not isinstance(model, Mapping):
        return [("", model)]
    if not model or not all(isinstance(name, str) and name and "=" not in name for name in model):
        raise Error(f"the entries need names, none of which may hold '=', not {list(model)}")
    return [(f"{name}=", each) for name, each in model.items()]


def _as_list(
    names: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None,
) -> list[str | os.PathLike[str]]:
    if names is None:
        return []
    return [names] if isinstance(names, (str, os.PathLike)) else list(names)


def _items(keyword: str, pairs: Mapping[str, str | None] | None) -> list[tuple[str, str | None]]:
    if pairs is not None and not isinstance(pairs, Mapping):
        raise Error(f"{keyword} takes a dict by name, not {type(pairs).__name__}")
    return list((pairs or {}).items())


def _write_array(label: str, value: ArrayLike, file: IO[bytes]) -> None:
    try:
        array = np.asarray(value)
        if not hasattr(value, "dtype") and array.dtype.kind == "f":
            array = array.astype(np.float32)
        np.save(file, array, allow_pickle=False)
    except (TypeError, ValueError) as error:
        raise Error(f"{label} is not an array of numbers: {error}") from None


def _save(name: str, value: ArrayLike, path: Path) -> Path:
    with path.open("wb") as file:
        _write_array(f"consts[{name!r}]", value, file)
    return path


def _self_check_options(
    data: bool | str | os.PathLike[str] | Mapping[str, ArrayLike], folder: Path
) -> list[str]:
    if isinstance(data, (str, os.PathLike)):
        return [f"--self-check-data={os.fspath(data)}"]
    if not isinstance(data, Mapping):
        return ["--self-check"] if data else []
    return [f"--self-check-data={save_all('self_check', data, folder / 'self_check')}"]


def _sample_options(
    samples: Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]] | None, folder: Path
) -> list[str]:
    if samples is None:
        return []
    options = []
    for index, sample in enumerate(samples if isinstance(samples, Sequence) else [samples]):
        if not isinstance(sample, Mapping):
            raise Error(f"samples takes a dict of inputs or a list of such, not {sample!r:.40}")
        options.append(f"--samples={save_all('samples', sample, folder / f'samples[{index}]')}")
    return options


def save_all(keyword: str, arrays: Mapping[str, ArrayLike], path: Path) -> Path:
    # numpy.savez takes the names as keywords, and "file" is one of its own.
    with replacing(path, keyword) as whole, zipfile.ZipFile(whole, "w") as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                _write_array(f"{keyword}[{name!r}]", value, file)
    return path


def _format_dim(name: str, dim: int | tuple[int, int]) -> str:
    if not isinstance(dim, (tuple, list)):
        return str(dim)
    if len(dim) != 2:
        raise Error(f"dims[{name!r}] must be a number or a (min, max) pair, not {dim!r}")
    return f"{dim[0]}..{dim[1]}"


def _export_program(
    program: object, folder: Path, given_sizes: set[str], given_shapes: set[str]
) -> tuple[Path, list[str]]:
    """The ONNX file, and the flags for those of the program's ranges that the caller leaves."""
    with needs_extra("torch"):
        from ._pytorch.programs import export
    exported = export(program, folder)
    given = given_sizes.union(*(exported.shapes.get(name, ()) for name in given_shapes))
    return exported.path, [
        f"--dim={name}={_format_dim(name, bounds)}"
        for name, size in exported.sizes.items()
        if name not in given and (bounds := size.choose_range())
    ]


def _model_file(model: str | os.PathLike[str] | ModelProto, folder: Path) -> str:
    if isinstance(model, (str, os.PathLike)):
        return os.fspath(model)
    if not hasattr(model, "SerializeToString"):
        raise Error(f"the model must be a path or an onnx.ModelProto, not {type(model).__name__}")
    path = folder / "model.onnx"
    try:
        path.write_bytes(model.SerializeToString())
    except Exception as error:  # Protobuf's exception types cannot be imported here.
        raise CompileError(
            f"cannot write the model for the compiler: {error}\n"
            "  note: save a model of over 2 GB with external data, and pass its path"
        ) from error
    return str(path)


def run_program(arguments: list[str], folder: str, *, quiet: bool = False) -> str:
    """Runs `modelc`, passes on its notes unless `quiet`, and returns its output."""
    program = find_program("modelc")
    try:
        result = subprocess.run(
            [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except (OSError, ValueError) as error:
        raise Error(f"cannot run the compiler, {program}: {error}") from None

    # The temporary folder means nothing to the caller.
    messages = result.stderr.decode("utf-8", "replace").replace(folder + os.sep, "")
    if result.returncode == 0:
        print("" if quiet else messages, end="", file=sys.stderr)
        return result.stdout.decode("utf-8", "replace")
    if result.returncode in (_EXIT_REFUSED, _EXIT_USAGE):
        raise CompileError(messages.strip().removeprefix("error: "))
    raise Error(f"the compiler crashed with status {result.returncode}\n{messages}".strip())
