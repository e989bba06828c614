"""What was measured, and the rules for which measurements count."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from .catalog import MODELC_ENGINES, VULKAN_PEERS

_MODELC_TOLERANCE = 1e-4
_PEER_TOLERANCE = 1e-2
_FP16_TOLERANCE = 5e-2
_TOO_SLOW_FACTOR = 5


@dataclass(frozen=True)
class CompileTime:
    seconds: float
    peak_bytes: int | None = None
    from_earlier_run: bool = False


@dataclass(frozen=True)
class Turn:
    seconds: float
    error: float
    compile_time: CompileTime | None = None


@dataclass
class EngineResult:
    """One engine on one model: its best time and its worst error over all turns."""

    engine: str
    seconds: float = math.inf
    error: float = 0.0
    failure: str | None = None
    compile_time: CompileTime | None = None
    precision: str = "fp32"

    def add(self, turn: Turn) -> None:
        self.seconds = min(self.seconds, turn.seconds)
        self.error = max(self.error, turn.error)
        self.compile_time = turn.compile_time

    @property
    def counts(self) -> bool:
        tolerance = _MODELC_TOLERANCE if self.engine in MODELC_ENGINES else _PEER_TOLERANCE
        if self.precision == "fp16":
            tolerance = _FP16_TOLERANCE
        return self.failure is None and math.isfinite(self.seconds) and self.error <= tolerance


@dataclass
class ModelResult:
    model: str
    file_bytes: int = 0
    engines: dict[str, EngineResult] = field(default_factory=dict)

    def fastest_peer(self) -> EngineResult | None:
        peers = [r for r in self.engines.values() if r.engine in VULKAN_PEERS and r.counts]
        return min(peers, key=lambda result: result.seconds, default=None)

    def ratio(self, engine: str, other: str) -> float | None:
        """One engine's time over another's, if both count."""
        a, b = self.engines.get(engine), self.engines.get(other)
        return a.seconds / b.seconds if a and b and a.counts and b.counts else None

    def lead(self) -> float | None:
        """The fastest Vulkan peer's time over modelc's."""
        peer = self.fastest_peer()
        return self.ratio(peer.engine, "modelc") if peer else None

    def deserves_another_turn(self, engine: str) -> bool:
        """Peers are measured against peers, so the one that sets the ratio gets every turn."""
        result, fastest = self.engines[engine], self.fastest_peer()
        if engine not in VULKAN_PEERS or fastest is None:
            return result.counts
        return result.counts and result.seconds <= _TOO_SLOW_FACTOR * fastest.seconds
