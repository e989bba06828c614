"""Runs bundles."""

from __future__ import annotations

import ctypes
import math
import numbers
import operator
import os
import secrets
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import CONVERSION_ERRORS, numpy_type, to_input, to_tensor
from ._buffers import Buffer, OutputPool, copy_into, copy_out
from ._bundle import Bundle, Entry
from ._devices import with_device
from ._errors import Error
from ._models import load_model
from ._threads import ProcessLock

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_FOREVER = 2**64 - 1
_SELF_CHECK_VERDICTS = (None, "passed", "remembered")


class Session:
    """A bundle loaded on a device. Threads may share it; their runs take turns.

    Sessions of one bundle and device share their weights.
    """

    bundle: Bundle
    device: str
    """The device's name."""
    target: str
    """The target of the bundle's program that runs."""
    reason: str
    """Why the programs before that one do not run. Empty if it is the first."""
    self_check: str | None
    """Either "passed", "remembered" from the cache, or None for a bundle that has no self-check."""

    def __init__(
        self,
        bundle: Bundle,
        device: int | str | None = None,
        *,
        cache: str | os.PathLike[str] | None = None,
        reserve: bool = False,
    ) -> None:
        """`device` is an index or part of a name. The default prefers a real GPU.

        `cache` is a file that keeps the pipelines and the self-check's verdict between processes.
        Memory grows with the runs, unless `reserve` allocates it for the largest sizes at once.
        """
        if not isinstance(bundle, Bundle):
            raise Error(
                f"a Session takes a modelc.Bundle, not {type(bundle).__name__}\n"
                "  note: modelc.compile and modelc.load return one"
            )
        c = _native.library()
        cache_path = None if cache is None else _native.encode(os.fsdecode(cache))

        def load(opened: _native.Handle) -> _native.Handle:
            self._device = opened
            self.device = _native.decode(c.modelc_device_get_info(opened)[0].name)
            self._model, self._is_shared = load_model(opened, bundle._handle, cache_path)
            options = _native.SessionOptions(ctypes.sizeof(_native.SessionOptions), not reserve)
            return _native.Handle(
                c.modelc_session_create, c.modelc_session_release, self._model, options
            )

        self._handle = with_device(device, load)
        self.bundle = bundle
        info = c.modelc_model_get_info(self._model)[0]
        self._program_index = info.program_index
        self.target = _native.decode(info.target)
        self.reason = _native.decode(info.reason).strip()
        self.self_check = _SELF_CHECK_VERDICTS[info.self_check]
        if self.self_check and self._is_shared and cache is not None:
            self.self_check = "remembered"
        if info.system_memory_bytes:
            warnings.warn(
                f"the memory of {self.device} is full, so {info.system_memory_bytes} bytes of the "
                "model are in system memory, which is much slower",
                RuntimeWarning,
                stacklevel=2,
            )

        self._c = c
        self._state_types = {tensor.name: tensor.dtype for tensor in bundle.states}
        self._entry = next(iter(bundle.entries))
        self._pools = {
            name: [OutputPool(self._device) for _ in entry.outputs]
            for name, entry in bundle.entries.items()
        }
        self._generation: object = None
        self._lock = ProcessLock()

    @property
    def memory(self) -> int:
        """The bytes of device memory that this session holds now, weights aside."""
        with self._lock():
            info = self._c.modelc_session_get_info(self._handle)[0]
            return int(info.state_bytes + info.scratch_bytes)

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        entry: str | None = None,
        outputs: Mapping[str, ArrayLike] | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model, and returns arrays by output name, in the model's order.

        They are new, except that an output which `outputs` names is written into that array.
        `entry` names one of the bundle's graphs. The default is the first.
        """
        entry = self._find_entry(entry)
        return self._run(
            entry, inputs, 0, 0, _view_outputs(self.bundle.entries[entry], outputs or {})
        )

    def generate(
        self,
        prompt_ids: Sequence[int],
        max_tokens: int = 64,
        inputs: Mapping[str, ArrayLike] | None = None,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
    ) -> Iterator[int]:
        """Yields the tokens that follow the prompt, up to the model's end token.

        `inputs` feeds the encoder, if there is one. At a `temperature` of zero each token is the
        likeliest. Otherwise it is drawn from the `top_k` likeliest, and then from the fewest of
        those whose probabilities reach `top_p`. With no `seed`, each call draws anew.
        """
        prompt = to_input("prompt_ids", prompt_ids, "int32")
        if prompt.ndim != 1 or prompt.dtype.kind not in "iu" or (abs(prompt) >= 2**31).any():
            raise Error(f"prompt_ids must be a list of token ids, not {prompt_ids!r:.60}")
        prompt = prompt.astype(np.int32)
        max_tokens = _to_count("max_tokens", max_tokens, 0)
        if not all(isinstance(number, numbers.Real) for number in (temperature, top_p)):
            raise Error(f"temperature and top_p take numbers, not {temperature!r} and {top_p!r}")
        if not isinstance(seed, (numbers.Integral, type(None))):
            raise Error(f"seed must be a whole number or None, not {seed!r}")
        entry = next(iter(self.bundle.entries.values()))
        arrays = _to_inputs(entry, {} if inputs is None else inputs)
        if "input_ids" in arrays and "attention_mask" not in arrays:
            mask = {info.name: info.dtype for info in entry.inputs}.get("attention_mask")
            arrays |= {"attention_mask": np.ones(arrays["input_ids"].shape, mask)} if mask else {}
        options = _native.GenerateOptions(
            ctypes.sizeof(_native.GenerateOptions),
            max_tokens,
            _to_tensors(arrays),
            len(arrays),
            temperature,
            # No share at all leaves the likeliest token, whereas C takes zero for no limit.
            1 if top_p == 0 else _to_count("top_k", top_k, 0),
            top_p,
            secrets.randbits(64) if seed is None else int(seed) % 2**64,
        )
        with self._lock():
            _native.check(
                self._c.modelc_session_start_generating(
                    self._handle, prompt.ctypes.data, prompt.size, options
                )
            )
            self._generation = own = object()
        return self._read_tokens(own) if max_tokens else iter(())

    def _read_tokens(self, generation: object) -> Iterator[int]:
        tokens = _native.Tokens()
        while not tokens.is_last:
            with self._lock():
                if self._generation is not generation:
                    raise Error("a later call of generate has taken over the session's caches")
                _native.check(self._c.modelc_session_next_tokens(self._handle, tokens))
                ids = tokens.ids[: tokens.count]
            yield from ids

    def map_input(
        self, name: str, shape: Sequence[int] | None = None, *, entry: str | None = None
    ) -> NDArray[Any]:
        """A new array of zeros, of the input's type, that a run takes without a copy on the host.

        `shape` is needed if the input has symbolic axes. Fill the array, and pass it to `run`.
        """
        inputs = {info.name: info for info in self.bundle.entries[self._find_entry(entry)].inputs}
        if name not in inputs:
            raise Error(f"the model has no input '{name}'\n  note: the inputs are {list(inputs)}")
        given: Any = inputs[name].shape if shape is None else shape
        if shape is None and not all(isinstance(extent, int) for extent in given):
            raise Error(f"input '{name}' has the sizes {list(given)}, so map_input needs a shape")
        if not isinstance(given, (Sequence, np.ndarray)):
            raise Error(f"the shape must be a sequence of sizes, not {given!r}")
        extents = tuple(_to_count("a size", extent, 0) for extent in given)
        dtype = numpy_type(inputs[name].dtype)
        size = math.prod(extents) * dtype.itemsize
        if math.prod(filter(None, extents)) * dtype.itemsize > sys.maxsize:
            raise Error(f"the shape {list(extents)} is too large")
        buffer = Buffer(self._device, size)
        ctypes.memset(buffer.address, 0, size)
        return buffer.lend(extents, dtype, size)

    def run_steps(
        self,
        inputs: Mapping[str, ArrayLike],
        steps: int,
        *,
        last: int | None = None,
        entry: str | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model `steps` times, with no wait between.

        An input with one more axis in front gives each step its slice, and any other serves them
        all. Each output gains an axis in front, for all the steps or for the `last` ones.
        """
        steps = _to_count("steps", steps, 1)
        kept = steps if last is None else min(_to_count("last", last, 1), steps)
        rings = self._run(self._find_entry(entry), inputs, steps, kept, {})
        oldest = steps % kept
        return {name: np.roll(r, -oldest, axis=0) if oldest else r for name, r in rings.items()}

    def read_state(self, name: str) -> NDArray[Any]:
        """A copy of a state. A growing one has its present length."""
        state = ctypes.POINTER(_native.Tensor)()
        with self._lock():
            _native.check(
                self._c.modelc_session_read_state(self._handle, _native.encode(str(name)), state)
            )
            return copy_out(state[0], numpy_type(self._state_types[name]))

    def write_state(self, name: str, value: ArrayLike) -> None:
        """Replaces a state. A growing one takes the array's length."""
        array = to_input(name, value, self._state_types.get(name))
        with self._lock():
            _native.check(self._c.modelc_session_write_state(self._handle, to_tensor(name, array)))

    def reset_state(self) -> None:
        """Makes every state zero, and every growing one empty."""
        with self._lock():
            _native.check(self._c.modelc_session_reset_state(self._handle))

    def state_length(self, name: str) -> int:
        """How far a growing state has grown."""
        length = ctypes.c_int64()
        with self._lock():
            _native.check(
                self._c.modelc_session_get_state_length(
                    self._handle, _native.encode(str(name)), length
                )
            )
        return length.value

    def truncate_state(self, length: int, name: str | None = None) -> None:
        """Shortens every growing state, or the named one and those that share its length."""
        chosen = None if name is None else _native.encode(str(name))
        length = _to_count("length", length, 0)
        with self._lock():
            _native.check(self._c.modelc_session_truncate_state(self._handle, chosen, length))

    def _find_entry(self, name: str | None) -> str:
        if name is None:
            return next(iter(self.bundle.entries))
        if not isinstance(name, str) or name not in self.bundle.entries:
            note = f"note: its entries are {list(self.bundle.entries)}"
            raise Error(f"the bundle has no entry named {name!r}\n  {note}")
        return name

    def _select(self, entry: str) -> None:
        if entry != self._entry:
            _native.check(self._c.modelc_session_select_entry(self._handle, _native.encode(entry)))
            self._entry = entry

    def _prepare(
        self, arrays: Mapping[str, NDArray[Any]], entry: str
    ) -> Callable[[], dict[str, NDArray[Any]]]:
        """A `run` on dense arrays that the caller keeps and refills, which describes them once."""
        tensors, outputs = _to_tensors(arrays), ctypes.POINTER(_native.Tensor)()
        ports = [(x.name, numpy_type(x.dtype)) for x in self.bundle.entries[entry].outputs]

        def run() -> dict[str, NDArray[Any]]:
            with self._lock():
                self._select(entry)
                _native.check(
                    self._c.modelc_session_run(self._handle, tensors, len(arrays), outputs)
                )
                return {name: copy_out(outputs[i], kind) for i, (name, kind) in enumerate(ports)}

        return run

    def _run(
        self,
        entry: str,
        inputs: Mapping[str, ArrayLike],
        steps: int,
        ring_slots: int,
        into: Mapping[str, NDArray[Any]],
    ) -> dict[str, NDArray[Any]]:
        ports, pools = self.bundle.entries[entry], self._pools[entry]
        arrays = _to_inputs(ports, inputs)
        tensors = _to_tensors(arrays)
        outputs = ctypes.POINTER(_native.Tensor)()
        c, handle = self._c, self._handle
        with self._lock():
            self._select(entry)
            offered = [pool.offer() for pool in pools]
            if steps == 0 and not any(offered):
                _native.check(c.modelc_session_run(handle, tensors, len(arrays), outputs))
            else:
                buffers = (ctypes.c_void_p * len(offered))(
                    *[each.handle._as_parameter_ if each else ctypes.c_void_p() for each in offered]
                )
                size = ctypes.sizeof(_native.RunOptions)
                options = _native.RunOptions(size, steps, ring_slots, buffers)
                try:
                    _native.check(c.modelc_session_start(handle, tensors, len(arrays), options))
                finally:
                    # A KeyboardInterrupt must not leave the session running.
                    status = c.modelc_session_wait(handle, _FOREVER, outputs)
                _native.check(status)
            made = outputs[: len(offered)]
            results = list(zip(ports.outputs, pools, offered, made))
            for info, _, _, tensor in results if into else ():
                _check_shape(info.name, tensor, into.get(info.name))
            return {
                info.name: copy_into(into[info.name], tensor)
                if info.name in into
                else pool.take(tensor, numpy_type(info.dtype), buffer)
                for info, pool, buffer, tensor in results
            }


def _to_inputs(entry: Entry, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
    if not isinstance(inputs, Mapping):
        raise Error(f"run takes a dict of arrays by input name, not {type(inputs).__name__}")
    types = {info.name: info.dtype for info in entry.inputs}
    return {name: to_input(name, value, types.get(name)) for name, value in inputs.items()}


def _to_tensors(arrays: Mapping[str, NDArray[Any]]) -> ctypes.Array[_native.Tensor]:
    """They point into the arrays, which the caller keeps alive."""
    return (_native.Tensor * len(arrays))(*[to_tensor(*item) for item in arrays.items()])


def _view_outputs(entry: Entry, outputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
    if not isinstance(outputs, Mapping):
        raise Error(f"outputs takes a dict of arrays by name, not {type(outputs).__name__}")
    views = {}
    for name, given in outputs.items():
        types = {info.name: info.dtype for info in entry.outputs}
        if name not in types:
            note = f"note: the outputs are {list(types)}"
            raise Error(f"the model has no output '{name}'\n  {note}")
        try:
            view = given if isinstance(given, np.ndarray) else np.from_dlpack(given)  # type: ignore[arg-type]
        except CONVERSION_ERRORS as error:
            raise Error(f"output '{name}' needs an array to write to: {error}") from None
        if view.dtype != numpy_type(types[name]) or not view.flags.writeable:
            raise Error(f"output '{name}' needs a writable array of {types[name]}")
        views[name] = view
    return views


def _check_shape(name: str, tensor: _native.Tensor, array: NDArray[Any] | None) -> None:
    shape = tensor.shape[: tensor.rank]
    if array is not None and list(array.shape) != shape:
        raise Error(f"output '{name}' has the shape {shape}, but its array has {list(array.shape)}")


def _to_count(name: str, value: int, least: int) -> int:
    """ctypes would silently wrap a number that does not fit."""
    if not hasattr(value, "__index__") or not least <= operator.index(value) < 2**31:
        raise Error(f"{name} must be a whole number from {least} to below 2**31, not {value!r}")
    return operator.index(value)
