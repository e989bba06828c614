"""Options and providers. Those for threads, logs and graph optimisation change nothing here."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Optional, Union

from . import _exceptions

Providers = Optional[Sequence[Union[str, "tuple[str, Mapping[Any, Any]]"]]]
ProviderOptions = Optional[Sequence[Mapping[Any, Any]]]

OWN_PROVIDER, _CPU_PROVIDER = "ModelcExecutionProvider", "CPUExecutionProvider"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(eq=False)
class _Options:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict)

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"these options have no entry '{key}'")
        return self._entries[key]


@dataclass(eq=False)
class RunOptions(_Options):
    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry


@dataclass(eq=False)
class SessionOptions(_Options):
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    use_per_session_threads: bool = True
    use_deterministic_compute: bool = False
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _sizes: dict[str, int] = field(default_factory=dict)

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def has_providers(self) -> bool:
        return False

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise _exceptions.NotImplemented(f"modelc cannot run the custom operators of '{path}'")


def get_available_providers() -> list[str]:
    """Both names mean the Vulkan device. Most libraries insist on the second."""
    return [OWN_PROVIDER, _CPU_PROVIDER]


get_all_providers = get_available_providers


def choose_providers(providers: Providers, options: ProviderOptions) -> dict[str, dict[str, str]]:
    """The available ones among those, with their options. The CPU's name is always there."""
    if isinstance(providers, str) or (providers and options and len(providers) != len(options)):
        raise ValueError("providers must be a list, and provider_options a list of its length")
    chosen: dict[str, dict[str, str]] = {}
    for index, provider in enumerate(providers or [OWN_PROVIDER]):
        own = options[index] if options else {}
        name, settings = (provider, own) if isinstance(provider, str) else provider
        if name in get_available_providers():
            chosen.setdefault(name, {str(key): str(value) for key, value in settings.items()})
        else:
            warnings.warn(f"there is no {name}, so the model runs on Vulkan", stacklevel=4)
    chosen.setdefault(_CPU_PROVIDER, {})
    return chosen
