"""DSSTNE's benchmark shape: the sparse layer beside the dense one, and the whole recommender."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import onnx
import scipy.sparse
from numpy.typing import NDArray
from scipy.special import expit

import modelc
from modelc.dsstne._network import Layer, Network

from .timing import least_seconds, print_header, print_row

FEATURES, HIDDEN, BATCH, BEST = 27_278, 1024, 256, 100
DENSITIES = (0.001, 0.002, 0.004, 0.016, 0.064, 0.128, 0.256, 0.512)


def make_network() -> Network:
    rng = np.random.default_rng(0)
    widths = [FEATURES, HIDDEN, HIDDEN, HIDDEN, FEATURES]
    layers = [Layer(str(i), 1, width, ("Sigmoid", {}), []) for i, width in enumerate(widths)]
    for source, target in zip(layers, layers[1:]):
        weights = rng.standard_normal((source.width + 1, target.width), np.float32) / 16
        target.edges.append((source.name, weights[1:], weights[0]))
    return Network({layer.name: layer for layer in layers}, layers[0], layers[-1])


def draw_samples(density: float) -> Any:
    chosen = np.random.default_rng(1).random((BATCH, FEATURES), np.float32) < density
    return scipy.sparse.csr_array(chosen, dtype=np.float32)


def recommend_with_scipy(network: Network, samples: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """All the scores, and the best labels."""
    scores = samples
    for layer in [*network.layers.values()][1:]:
        scores = expit(scores @ layer.edges[0][1] + layer.edges[0][2])
    scores[samples.nonzero()] = -np.inf
    best = np.argpartition(-scores, BEST)[:, :BEST]
    return scores, np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)


def to_feed(samples: Any, *, filters: bool = False) -> dict[str, NDArray[Any]]:
    feed = {"offsets": samples.indptr.astype(np.int32), "indices": samples.indices.astype(np.int32)}
    hidden = {f"filter_{name}": array for name, array in feed.items() if filters}
    return {**feed, **hidden, "values": samples.data}


def measure_error(network: Network, samples: Any, best: dict[str, NDArray[Any]]) -> float:
    """Labels whose scores are equal but for rounding may change places."""
    scores, labels = recommend_with_scipy(network, samples)
    expected, chosen = (np.take_along_axis(scores, x, 1) for x in (labels, best["labels"]))
    return float(max(np.abs(best["scores"] - expected).max(), np.abs(chosen - expected).max()))


def _load_layer(signature: str, node: str, weights: NDArray[Any], **dims: Any) -> modelc.Session:
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20, "modelc": 1]> layer ({signature}) => (y)'
        f"{{ y = {node} }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return modelc.Session(modelc.compile(model, target="native", dims=dims))


def _report_layer(weights: NDArray[Any], rounds: int) -> None:
    dense = _load_layer(f"float[{BATCH}, {FEATURES}] x", "MatMul(x, w)", weights)
    sparse = _load_layer(
        f"int32[{BATCH + 1}] offsets, int32[n] indices, float[n] values",
        "modelc.SparseMatMul(w, offsets, indices, values)",
        weights,
        n=(0, BATCH * FEATURES),
    )
    print_header(
        f"DSSTNE: the first layer, {FEATURES:,} to {HIDDEN:,} at batch {BATCH}.",
        *("Density", "Entries", "Sparse, ms", "Dense, ms", "Lead", "SciPy, ms"),
    )
    for density in DENSITIES:
        samples = draw_samples(density)
        works = [
            functools.partial(sparse.run, to_feed(samples)),
            functools.partial(dense.run, {"x": samples.toarray()}),
            functools.partial(samples.dot, weights),
        ]
        ours, full, theirs = (seconds * 1e3 for seconds in least_seconds(rounds + 1, *works))
        cells = f"{ours:.2f}", f"{full:.1f}", f"{full / ours:.1f}x", f"{theirs:.1f}"
        print_row(f"{density:.1%}", f"{samples.nnz:,}", *cells)


def _compare(network: Network, session: modelc.Session, density: float, rounds: int) -> bool:
    samples = draw_samples(density)
    feed = to_feed(samples, filters=True)
    error = measure_error(network, samples, session.run(feed))
    works = (lambda: session.run(feed), lambda: recommend_with_scipy(network, samples))
    times = (f"{seconds * 1e3:.1f}" for seconds in least_seconds(rounds, *works))
    print_row(f"{density:.1%}", *times, f"{error:.0e}")
    return error <= 1e-5


def report(rounds: int) -> bool:
    network = make_network()
    _report_layer(network.layers["1"].edges[0][1], rounds)
    session = modelc.Session(network.compile(BEST, BATCH, entries=1 << 18, target="native"))
    print_header(
        f"\nDSSTNE: the whole network, with filters and the best {BEST}.",
        *("Density", "modelc, ms", "SciPy, ms", "Scores differ by"),
    )
    results = [_compare(network, session, density, rounds) for density in (0.001, 0.004)]
    return all(results)
