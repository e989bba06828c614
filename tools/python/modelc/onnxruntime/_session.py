"""ONNX Runtime's InferenceSession."""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .._arrays import to_array
from .._errors import Error
from .._inference import NodeArg
from .._specializer import OPTIONS, Specializer
from ._exceptions import Fail, InvalidArgument
from ._model import Declarations, ModelMetadata, Port
from ._options import (
    OWN_PROVIDER,
    ProviderOptions,
    Providers,
    RunOptions,
    SessionOptions,
    choose_providers,
)
from ._values import IOBinding, OrtValue


@contextlib.contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Fail(str(error)) from None


class InferenceSession:
    """`ModelcExecutionProvider` takes the options "device", "precision" and "weights"."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: object,
    ) -> None:
        if not isinstance(path_or_bytes, (str, bytes, os.PathLike)):
            raise TypeError(f"the model must be a path or bytes, not {type(path_or_bytes)}")
        # Libraries read these three.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = sess_options or SessionOptions()
        for option in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._sess_options, option):
                warnings.warn(f"modelc writes no file for {option}", stacklevel=2)
        self._source = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).absolute()
        )
        self._declared = Declarations(self._source, getattr(self._sess_options, "_sizes", {}))
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        chosen = choose_providers(providers, provider_options)
        options: dict[str, Any] = dict(chosen.get(OWN_PROVIDER, {}))
        if unknown := sorted(set(options) - set(OPTIONS)):
            raise InvalidArgument(f"{OWN_PROVIDER} takes {list(OPTIONS)}, not {unknown}")
        if options.get("device", "").isdecimal():
            options["device"] = int(options["device"])
        shapes = {port.name: port.shape for port in self._declared.inputs}
        specializer = Specializer(self._source, shapes, dims=self._declared.sizes, **options)
        with _failing():
            self._inferred = {output.name: output for output in specializer.prepare()}
        self._specializer, self._providers = specializer, chosen

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._providers

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_modelmeta(self) -> ModelMetadata:
        return self._declared.metadata

    def get_inputs(self) -> list[NodeArg]:
        return [port.describe() for port in self._declared.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [port.describe() for port in self._declared.overridable]

    def get_outputs(self) -> list[NodeArg]:
        return [
            self._inferred.get(port.name, port.describe())
            if port.shape is None
            else port.describe()
            for port in self._declared.outputs
        ]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them for None."""
        known = [port.name for port in self._declared.outputs]
        if unknown := [name for name in output_names or () if name not in known]:
            raise InvalidArgument(f"the model has no output {unknown}\n  note: it has {known}")
        feed = self._read_feed(input_feed)
        if run_options and run_options.terminate:
            raise Fail("the run's options ask it to terminate")
        with _failing():
            outputs = self._specializer.run(feed)
        return [outputs[name] for name in output_names or known]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls back with the outputs, `user_data`, and the text of any error."""
        feed = self._read_feed(input_feed)

        def work() -> None:
            try:
                outputs, failure = self.run(output_names, feed, run_options), ""
            except Error as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._targets:
            raise RuntimeError("no output is bound")
        iobinding._receive(self.run(list(iobinding._targets), iobinding._inputs, run_options))

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def end_profiling(self) -> str:
        """The name of the profile's file, of which there is none."""
        return ""

    def _read_feed(self, given: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        if missing := [port.name for port in self._declared.inputs if port.name not in given]:
            raise ValueError(f"the inputs {missing} are missing from the feed")
        ports = {port.name: port for port in self._declared.inputs + self._declared.overridable}
        if unknown := [name for name in given if name not in ports]:
            raise InvalidArgument(f"the model has no input {unknown}\n  note: it has {list(ports)}")
        return {name: _read_input(ports[name], value) for name, value in given.items()}


def _read_input(port: Port, value: object) -> NDArray[Any]:
    array = value.numpy() if isinstance(value, OrtValue) else to_array(value, port.dtype)
    fits = port.shape is None or (
        len(port.shape) == array.ndim
        and all(size == got for size, got in zip(port.shape, array.shape) if isinstance(size, int))
    )
    if array.dtype != port.dtype or not fits:
        raise InvalidArgument(
            f"input '{port.name}' is {array.dtype}{list(array.shape)}, but the model takes "
            f"{port.dtype}{'' if port.shape is None else list(port.shape)}"
        )
    return array
