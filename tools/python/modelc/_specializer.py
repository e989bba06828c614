"""Runs an ONNX model on whatever inputs it declares, compiling as often as those need.

One bundle with symbolic sizes serves most models. A further one is made for each value of an input
that decides a shape, and for each set of shapes that no symbolic bundle takes.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional, Union

from ._errors import CompileError, DeviceLostError, Error, list_inputs_to_fix
from ._inference import InferenceSession, NodeArg
from ._threads import ProcessLock

if TYPE_CHECKING:
    from numpy.typing import NDArray

Shape = Optional[Sequence[Union[int, str, None]]]
_Arrays = Mapping[str, "NDArray[Any]"]

#: Those that users of a provider or a backend may set.
OPTIONS = ("device", "precision", "weights")
_MAX_SESSIONS = 8


class Specializer:
    def __init__(self, model: Path | bytes, shapes: Mapping[str, Shape], **options: Any) -> None:
        """`shapes` are the declared ones. A run may also feed initializers, which have none."""
        self._model, self._shapes = model, shapes
        self._dims = dict(options.pop("dims", None) or {})
        self._options = options
        self._fixed: set[str] = set()
        self._ranges: dict[str, tuple[int, int]] = {}
        self._sessions: dict[Hashable, InferenceSession | CompileError] = {}
        self._lock = ProcessLock()

    def prepare(self) -> list[NodeArg]:
        """Compiles, and gives the outputs. There are none if it must see a run's inputs first."""
        try:
            return self._open({}, None).get_outputs()
        except CompileError as error:
            if not re.search(r"--(const|dim|shape)\b", str(error)):
                raise
            self._fixed.update(list_inputs_to_fix(error, self._shapes))
            return []

    def run(self, feed: _Arrays) -> dict[str, NDArray[Any]]:
        self._untie_unequal_sizes(feed)
        try:
            return self._run(feed, has_fixed_shapes=False)
        except DeviceLostError:
            raise
        except Error as error:
            if all(_is_static(shape) for shape in self._shapes.values()):
                raise
            cause = str(error).splitlines()[0]
        outputs = self._run(feed, has_fixed_shapes=True)
        warnings.warn(
            f"modelc compiles this model for each new shape of its inputs, because of: {cause}",
            RuntimeWarning,
            stacklevel=2,
        )
        return outputs

    def _untie_unequal_sizes(self, feed: _Arrays) -> None:
        """ONNX Runtime takes equal names as a hint, and exporters rely on that."""
        first: dict[str, int] = {}
        for name, shape in self._shapes.items():
            for axis, (size, extent) in enumerate(zip(shape or (), feed[name].shape)):
                own = f"{name}.{axis}"
                if not isinstance(size, str) or own in self._ranges:
                    continue
                if first.setdefault(size, extent) != extent:
                    self._ranges = {**self._ranges, own: _cover(extent)}

    def _run(self, feed: _Arrays, *, has_fixed_shapes: bool) -> dict[str, NDArray[Any]]:
        while True:
            fed = {n: a for n, a in feed.items() if n in self._shapes and n not in self._fixed}
            consts = {name: feed[name] for name in sorted(set(feed) - set(fed))}
            shapes = {name: fed[name].shape for name in sorted(fed)} if has_fixed_shapes else None
            try:
                session = self._open(consts, shapes)
            except CompileError as error:
                # A node after a refused one goes unseen, so this may take several rounds.
                wanted = list_inputs_to_fix(error, fed)
                if not wanted:
                    raise
                self._fixed = self._fixed | set(wanted)
                continue
            if not has_fixed_shapes and (lost := self._find_lost_sizes(session, fed)):
                self._ranges = {**self._ranges, **lost}
                continue
            names = [output.name for output in session.get_outputs()]
            return dict(zip(names, session.run(None, fed)))

    def _find_lost_sizes(
        self, session: InferenceSession, fed: _Arrays
    ) -> dict[str, tuple[int, int]]:
        """A default range may have shrunk to one number, which the session cannot widen."""
        lost = {}
        for port in session.get_inputs():
            axes = zip(self._shapes[port.name] or (), port.shape, fed[port.name].shape)
            for axis, (declared, compiled, extent) in enumerate(axes):
                if isinstance(compiled, int) and compiled not in (declared, extent):
                    lost[str(declared or f"{port.name}.{axis}")] = _cover(extent)
        return {name: bounds for name, bounds in lost.items() if name not in self._ranges}

    def _open(
        self, consts: _Arrays, shapes: Mapping[str, tuple[int, ...]] | None
    ) -> InferenceSession:
        """A refusal is remembered too, so that it costs one compilation."""
        dims = {} if shapes else {**self._dims, **self._ranges}
        values = [(name, array.shape, array.tobytes()) for name, array in consts.items()]
        key = (*values, *(shapes or {}).items(), *dims.items())
        with self._lock():
            session = self._sessions.pop(key, None)
            if session is None:
                try:
                    session = InferenceSession(
                        self._model, dims=dims, _consts=consts, _shapes=shapes, **self._options
                    )
                except CompileError as error:
                    session = error
            self._sessions[key] = session
            if len(self._sessions) > _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
        if isinstance(session, CompileError):
            raise CompileError(*session.args)
        return session


def _is_static(shape: Shape) -> bool:
    return shape is not None and all(isinstance(size, int) for size in shape)


def _cover(extent: int) -> tuple[int, int]:
    """A first range, which the session widens when it must."""
    return min(extent, 1), max(8, 1 << extent.bit_length())
