"""The tree ensembles of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import modelc
from harness import assert_close, build, check, describe_program, run

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 5


def samples(count, dtype="f4"):
    """Whole numbers, so that many equal a threshold, and some values that are not finite."""
    values = [-2, -1, 0, 1, 2] + ([np.nan, np.inf, -np.inf] if "f" in dtype else [])
    return {"x": np.random.default_rng(count).choice(values, (count, FEATURES)).astype(dtype)}


def ensemble(operator, attributes, dtype="f4", version=3):
    outputs = ["label", "scores"] if "Classifier" in operator else ["scores"]
    node = helper.make_node(operator, ["x"], outputs, domain="ai.onnx.ml", **attributes)
    model = build([node], {"x": (dtype, ["n", FEATURES])}, outputs)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", version))
    return model


def grow(prefix, trees, depth, targets_of, low=-1.0):
    """Uneven trees. `targets_of` gives the targets that a leaf of some tree votes for."""
    rng = np.random.default_rng([trees, depth])
    nodes, votes = [], []
    for tree in range(trees):
        levels = [0]
        for node, level in enumerate(levels):
            is_leaf = level == depth or (level > 0 and rng.random() < 0.25)
            children = (0, 0) if is_leaf else (len(levels), len(levels) + 1)
            mode = "LEAF" if is_leaf else MODES[rng.integers(6)]
            test = int(rng.integers(FEATURES)), float(rng.integers(-1, 2)), int(rng.integers(2))
            nodes.append((tree, node, mode, *children, *test))
            if is_leaf:
                votes += [(tree, node, t, rng.uniform(low, 1) / trees) for t in targets_of(tree)]
            else:
                levels += [level + 1] * 2
    names = "treeids nodeids modes truenodeids falsenodeids featureids values"
    keys = [f"nodes_{name}" for name in [*names.split(), "missing_value_tracks_true"]]
    keys += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    return dict(zip(keys, map(list, [*zip(*nodes), *zip(*votes)])))


def regressor(trees=7, depth=4, dtype="f4", **attributes):
    lists = grow("target", trees, depth, lambda tree: [[0], [0, 2], [2]][tree % 3])
    return ensemble("TreeEnsembleRegressor", lists | {"n_targets": 3} | attributes, dtype)


def compare(model, dtype="f4"):
    return check(model, samples(1, dtype), samples(200, dtype), dims={"n": (1, 200)})


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_aggregates(aggregate):
    compare(regressor(aggregate_function=aggregate, base_values=[0.5, 0.0, 2.0]))


def test_deep_trees_take_no_more_kernels_than_a_loop():
    bundle = compare(regressor(trees=20, depth=14, post_transform="SOFTMAX"))
    assert len(describe_program(bundle)["kernels"]) <= 10


def test_thresholds_of_float64():
    lists = grow("target", 4, 3, lambda _: [0])
    for name in ["nodes_values", "target_weights"]:
        lists[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(lists.pop(name)))
    compare(ensemble("TreeEnsembleRegressor", lists | {"n_targets": 1}, "f8"), "f8")


@pytest.mark.parametrize(
    ("labels", "targets_of", "low", "attributes", "dtype"),
    [
        ([4, 9, 2], lambda _: range(3), 0, {}, "f4"),
        ([4, 9, 2], lambda t: [t % 3], -1, {"post_transform": "SOFTMAX"}, "i8"),
        ([4, 9, 2, 7], lambda t: [1 + t % 2], -1, {}, "f4"),
        ([4, 9, 2], lambda t: [t % 2], -1, {"base_values": [0.1, 0.0, 0.05]}, "f4"),
        ([5, 3], lambda _: [0], 0, {}, "f4"),
        ([5, 3], lambda _: [0], -1, {"post_transform": "LOGISTIC", "base_values": [0.1]}, "f4"),
    ],
    ids=["forest", "boosted", "unvoted", "base", "binary forest", "binary boosted"],
)
def test_classifiers(labels, targets_of, low, attributes, dtype):
    lists = grow("class", 6, 3, targets_of, low) | {"classlabels_int64s": labels}
    compare(ensemble("TreeEnsembleClassifier", lists | attributes, dtype), dtype)


def test_two_classes_with_a_score_each_follow_the_standard():
    lists = grow("class", 6, 3, lambda _: [0, 1], 0) | {"classlabels_int64s": [5, 3]}
    model, feed = ensemble("TreeEnsembleClassifier", lists), samples(8)
    feed["x"] = np.nan_to_num(feed["x"])
    for actual, expected in zip(run(model, feed), ReferenceEvaluator(model).run(None, feed)):
        assert_close(actual, expected)


def test_sets_of_members():
    def tensor(values, dtype="f4"):
        return numpy_helper.from_array(np.array(values, dtype))

    attributes = {
        "n_targets": 2,
        "tree_roots": [0, 2],
        "nodes_modes": tensor([6, 3, 6], "u1"),
        "nodes_featureids": [0, 1, 2],
        "nodes_splits": tensor([0, 0.5, 0]),
        "nodes_missing_value_tracks_true": [1, 0, 0],
        "nodes_truenodeids": [1, 1, 3],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [0, 2, 4],
        "nodes_falseleafs": [1, 1, 1],
        "membership_values": tensor([2, 40, -2, 0, 7, np.nan, 1, np.nan]),
        "leaf_targetids": [0, 1, 0, 1, 0],
        "leaf_weights": tensor([1, 2, 4, 8, 16]),
    }
    feed = samples(200)
    a, b, c = feed["x"].T[:3]
    inside = np.isin(a, [2, -2, 0]) | np.isnan(a)
    first = np.where(inside, np.where(b > 0.5, 0, 4), 1) + 16 * (c != 1)
    second = 2 * (inside & (b > 0.5)) + 8 * (c == 1)
    (scores,) = run(ensemble("TreeEnsemble", attributes, version=5), feed, dims={"n": (1, 200)})
    assert_close(scores, np.float32([first, second]).T)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("nodes_truenodeids", 0, "a tree has a cycle"),
        ("nodes_falsenodeids", 99, "tree 0 has no node 99"),
        ("nodes_nodeids", 1, "tree 0 has node 1 twice"),
        ("nodes_featureids", FEATURES, "the trees need 6 features"),
        ("nodes_modes", "BRANCH", "'BRANCH' is not a mode"),
        ("target_ids", 1, "a leaf votes for target 1 of 1"),
        ("nodes_values", None, "attribute 'nodes_values' has"),
    ],
)
def test_broken_trees_are_refused(name, value, message):
    lists = grow("target", 2, 2, lambda _: [0]) | {"n_targets": 1}
    lists[name][:1] = [] if value is None else [value]
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(ensemble("TreeEnsembleRegressor", lists))
