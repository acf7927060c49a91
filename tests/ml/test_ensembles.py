"""Tree ensembles of every form agree with ONNX Runtime, and malformed ones are refused."""

import itertools

import numpy as np
import pytest
from cases import assert_survives_damage
from harness import assert_same, run_outputs
from onnx import TensorProto, numpy_helper
from runtime_cases import ML, RuntimeCases, node_model, runtime_outputs

MODES = [f"BRANCH_{name}" for name in "LEQ LT GTE GT EQ NEQ".split()]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
# Features and thresholds come from these, so that ties are common.
VALUES = [-np.inf, -2, -1, -1e-40, -0.0, 0.0, 0.1, 1, 2, 3, np.inf]
FEATURES = 5
ENSEMBLE = f"{ML}.TreeEnsemble"
REGRESSOR, CLASSIFIER = f"{ENSEMBLE}Regressor", f"{ENSEMBLE}Classifier"


@pytest.fixture
def cases(tmp_path):
    return RuntimeCases(tmp_path)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def draw_rows(random, rows=27, dtype=np.float32):
    if np.dtype(dtype).kind == "i":
        return random.integers(-3, 4, (rows, FEATURES)).astype(dtype)
    return random.choice([*VALUES, np.nan, 0.1 + 1e-12], (rows, FEATURES)).astype(dtype)


def draw_trees(random, prefix, votes, trees=11, modes=MODES, depth=5, pruning=0.15):
    """The attributes of the older ops. `votes(tree)` gives a leaf's targets and weights."""
    nodes, leaves = [], []

    def grow(tree, level, ids):
        node = next(ids)
        if level == depth or random.random() < pruning:
            nodes.append((tree * 3, node, 0, "LEAF", 0.0, 0, 0, 0))
            leaves.extend((tree * 3, node, *vote) for vote in votes(tree))
            return node
        test = (int(random.integers(FEATURES)), str(random.choice(modes)), random.choice(VALUES))
        children = [grow(tree, level + 1, ids) for _ in range(2)]
        nodes.append((tree * 3, node, *test, *children, int(random.integers(2))))
        return node

    for tree in range(trees):
        grow(tree, 0, itertools.count())
    nodes.sort()
    fields = "treeids nodeids featureids modes values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in [*fields.split(), "missing_value_tracks_true"]]
    names += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*leaves, strict=True)], strict=True))


def voters(random, targets, low=-1.0, high=1.0):
    """Leaves that vote for their tree's target, for all targets, or for any one."""
    return [
        lambda tree: [(tree % targets, random.uniform(low, high))],
        lambda tree: list(enumerate(random.uniform(low, high, targets))),
        lambda tree: [(int(random.integers(targets)), random.uniform(low, high))],
    ]


def test_each_mode_with_missing_values_on_each_type(cases, random):
    for modes in [MODES, *([mode] for mode in MODES)]:
        for dtype in (np.float32, np.float64):
            votes = voters(random, 2)[random.integers(2)]
            trees = draw_trees(random, "target", votes, modes=modes)
            cases.node(REGRESSOR, [draw_rows(random, 43, dtype)], n_targets=2, **trees)
    for dtype in (np.int32, np.int64):
        trees = draw_trees(random, "class", voters(random, 3)[1])
        cases.node(
            CLASSIFIER, [draw_rows(random, 9, dtype)], 2, classlabels_int64s=[4, 2, 9], **trees
        )
    cases.check()


def test_one_tree_that_tests_many_features(cases, random):
    for dtype, kind in itertools.product([np.float32, np.float64], range(2)):
        trees = draw_trees(random, "target", voters(random, 2)[kind], 1, MODES[:4], 9, 0)
        trees["nodes_featureids"] = random.integers(0, 500, len(trees["nodes_nodeids"]))
        x = draw_rows(random, 2000, dtype).reshape(-1, 500)
        cases.node(REGRESSOR, [x], n_targets=2, **trees)
    cases.check()


def test_aggregates_base_values_and_transforms(cases, random):
    aggregates = ["SUM", "AVERAGE", "MIN", "MAX"]
    for aggregate, targets, kind in itertools.product(aggregates, [1, 5], range(3)):
        for transform in random.choice(TRANSFORMS, 2):
            trees = draw_trees(random, "target", voters(random, targets, 0.02, 0.03)[kind], depth=3)
            trees |= {"aggregate_function": aggregate, "post_transform": transform}
            # ONNX Runtime loses the base value of a target that gets no vote.
            base = None if kind == 2 else random.uniform(0.01, 0.1, targets)
            cases.node(REGRESSOR, [draw_rows(random)], n_targets=targets, base_values=base, **trees)
    cases.check()


def test_thresholds_and_weights_of_float64(cases, random):
    trees = draw_trees(random, "target", voters(random, 2)[1]) | {"base_values": [0.1, 0.2]}
    for name in ("nodes_values", "target_weights", "base_values"):
        trees[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(trees.pop(name)))
    cases.node(REGRESSOR, [draw_rows(random, 50, np.float64)], n_targets=2, **trees)
    cases.check()


def test_classes_and_their_labels(cases, random):
    labels = [{"classlabels_strings": ["b", "", "é"]}, {"classlabels_int64s": [7, -1, 3]}]
    for kind, transform, label in itertools.product(range(3), TRANSFORMS[:4], labels):
        trees = draw_trees(random, "class", voters(random, 3)[kind], trees=4)
        base = random.normal(size=3) if random.integers(2) else None
        inputs = [draw_rows(random)]
        cases.node(
            CLASSIFIER, inputs, 2, post_transform=transform, base_values=base, **label, **trees
        )
    cases.check()


def test_binary_classifiers_that_score_one_class(cases, random):
    bases = [None, [0.05], [0.05, 0.0]]
    for only, low, transform, base in itertools.product([0, 1], [0, -0.3], TRANSFORMS[:3], bases):
        if only == 0 or base is None:
            trees = draw_trees(random, "class", voters(random, 1, low, 0.3)[0], trees=3)
            trees["class_ids"] = [only] * len(trees["class_ids"])
            trees |= {"post_transform": transform, "base_values": base}
            cases.node(
                CLASSIFIER, [draw_rows(random)], 2, classlabels_strings=["no", "yes"], **trees
            )
    cases.check()


def stump(prefix="target", **changes):
    """x[0] <= 1 gives 0.25, and anything else 0.75."""
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [1.0] * 3}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"]}
    nodes |= {"truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    votes = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [0.25, 0.75]}
    attributes = {f"nodes_{name}": items for name, items in nodes.items()}
    attributes |= {f"{prefix}_{name}": items for name, items in votes.items()}
    return attributes | ({"n_targets": 1} if prefix == "target" else {}) | changes


def test_a_binary_classifier_that_scores_both_classes_picks_the_higher(cases):
    """ONNX Runtime gives 1 here, which is no label, whenever the second score is positive."""
    votes = {"class_treeids": [0] * 4, "class_nodeids": [1, 1, 2, 2], "class_ids": [0, 1, 0, 1]}
    trees = stump("class", class_weights=[0.9, 0.1, 0.3, 0.7], classlabels_int64s=[5, 7], **votes)
    wanted = [np.int64([5, 7]), np.float32([[0.9, 0.1], [0.3, 0.7]])]
    cases.node(CLASSIFIER, [np.float32([[0], [2]])], wanted, **trees)
    cases.check()


def test_odd_but_valid_ensembles(cases):
    x = np.float32([[0], [2], [np.nan]])
    cases.node(REGRESSOR, [x[1]], [np.float32([[0.75]])], **stump())
    cases.node(REGRESSOR, [x[:0]], [np.zeros((0, 1), np.float32)], **stump())
    for mode, missing in itertools.product(MODES, [0, 1]):
        odd = {"nodes_values": [np.nan] * 3, "nodes_missing_value_tracks_true": [missing, 0, 0]}
        cases.node(REGRESSOR, [x], **stump(nodes_modes=[mode, "LEAF", "LEAF"], **odd))
    cases.node(REGRESSOR, [x[:1]], **stump(target_nodeids=[1, 1]))
    cases.node(REGRESSOR, [x], **stump(target_nodeids=[1, 1], n_targets=2))
    cases.node(REGRESSOR, [x], [np.float32([[0], [0.75], [0.75]])], **stump(target_nodeids=[0, 2]))
    cases.check()


def chain(count, mode, values, true_nodes):
    """Nodes 0 to count - 1 fail to the next. Nodes count and count + 1 are leaves."""
    return stump(
        nodes_treeids=[0] * (count + 2),
        nodes_nodeids=range(count + 2),
        nodes_featureids=[0] * (count + 2),
        nodes_modes=[mode] * count + ["LEAF"] * 2,
        nodes_values=[*map(float, values), 0.0, 0.0],
        nodes_truenodeids=[*true_nodes, 0, 0],
        nodes_falsenodeids=[*range(1, count + 1), 0, 0],
        target_nodeids=[count, count + 1],
    )


def test_shared_nodes_and_very_deep_trees(cases):
    x = np.float32([*range(-2, 14), 0.5, np.nan]).reshape(-1, 1)
    members = [3, 1, 2, 9, 3, 0, 12]
    for missing in ([0] * 9, [0, 0, 1, *[0] * 6]):
        trees = chain(7, "BRANCH_EQ", members, [8] * 7)
        is_member = np.isin(x, members) | (np.isnan(x) & any(missing))
        wanted = [np.where(is_member, 0.75, 0.25).astype(np.float32)]
        cases.node(REGRESSOR, [x], wanted, nodes_missing_value_tracks_true=missing, **trees)
    # Both ways lead to the next node, so there are 2 ** 19999 paths.
    deep = chain(20000, "BRANCH_LT", [5] * 20000, [*range(1, 20000), 20001])
    cases.node(REGRESSOR, [x], [np.where(x < 5, 0.75, 0.25).astype(np.float32)], **deep)
    cases.check()


def draw_indexed(random, dtype, targets, trees=9, branches=7):
    """The attributes of TreeEnsemble, for full trees whose nodes are numbered as in a heap."""
    count = trees * branches
    modes = random.integers(0, 7, count).astype(np.uint8)
    sets = [[*random.integers(0, 4, random.integers(1, 6)), np.nan] for _ in modes[modes == 6]]
    attributes = {
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(random.choice(VALUES, count).astype(dtype)),
        "membership_values": numpy_helper.from_array(np.concatenate(sets).astype(dtype)),
        "leaf_weights": numpy_helper.from_array(random.normal(size=count + trees).astype(dtype)),
        "leaf_targetids": random.integers(0, targets, count + trees),
        "nodes_featureids": random.integers(0, FEATURES, count),
        "nodes_missing_value_tracks_true": random.integers(0, 2, count),
        "tree_roots": range(0, count, branches),
        "n_targets": targets,
    }
    tree, place = np.divmod(np.arange(count), branches)
    for side, child in (("true", 2 * place + 1), ("false", 2 * place + 2)):
        is_leaf = child >= branches
        leaf = tree * (branches + 1) + child - branches
        attributes[f"nodes_{side}leafs"] = is_leaf.astype(int)
        attributes[f"nodes_{side}nodeids"] = np.where(is_leaf, leaf, tree * branches + child)
    return attributes


def as_float32(value):
    if getattr(value, "data_type", None) != TensorProto.FLOAT16:
        return value
    return numpy_helper.from_array(np.float32(numpy_helper.to_array(value)))


def test_tree_ensemble_with_sets(cases, random):
    for dtype, targets, aggregate in itertools.product([np.float32, np.float64], [1, 3], range(4)):
        trees = draw_indexed(random, dtype, targets)
        trees |= {"aggregate_function": aggregate, "opset": 5}
        cases.node(ENSEMBLE, [draw_rows(random, 35, dtype)], **trees)
    x, trees = draw_rows(random, 9, np.int32), draw_indexed(random, np.float16, 3) | {"opset": 5}
    wide = {name: as_float32(value) for name, value in trees.items()}
    (sums,) = runtime_outputs(node_model(ENSEMBLE, [np.float32(x)], **wide), [np.float32(x)])
    cases.node(ENSEMBLE, [np.float16(x)], [np.float16(sums)], **trees)
    # ONNX Runtime has these two numbers the other way round.
    softmax, logistic = np.exp(sums) / np.exp(sums).sum(1, keepdims=True), 1 / (1 + np.exp(-sums))
    cases.node(ENSEMBLE, [np.float32(x)], [softmax], post_transform=1, **wide)
    cases.node(ENSEMBLE, [np.float32(x)], [logistic], post_transform=2, **wide)
    cases.check()


def test_nodes_may_be_listed_in_any_order_after_their_root(cases, random):
    x, trees = draw_rows(random), draw_trees(random, "target", voters(random, 2)[1])
    wanted = runtime_outputs(node_model(REGRESSOR, [x], n_targets=2, **trees), [x])
    ids = np.array(trees["nodes_nodeids"])
    order = np.append(np.flatnonzero(ids == 0), random.permutation(np.flatnonzero(ids)))
    trees |= {name: [trees[name][at] for at in order] for name in trees if "nodes_" in name}
    cases.node(REGRESSOR, [x], wanted, n_targets=2, **trees)
    cases.check()


def test_a_damaged_file_is_an_error_and_no_crash(tmp_path):
    x = np.zeros((9, 2), np.float32)
    model = node_model(REGRESSOR, [x], **chain(2, "BRANCH_EQ", [0, 1], [3, 3]))
    assert_survives_damage(tmp_path, "model.onnx", model.SerializeToString(), x)


def test_the_bits_depend_on_neither_threads_nor_kernel(tmp_path, random):
    for kind in range(2):
        trees = draw_trees(random, "target", voters(random, 6)[kind], trees=30)
        x = draw_rows(random, 4999)
        model = node_model(REGRESSOR, [x], n_targets=6, **trees)
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        np.save(tmp_path / "x.npy", x)
        arguments = [tmp_path, tmp_path / "model.onnx", "-i", tmp_path / "x.npy"]
        (plain,) = run_outputs(*arguments, "--reference")
        for threads in (1, 2, 3):
            assert_same(run_outputs(*arguments, "--threads", threads)[0], plain)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "form a cycle"),
        ({"nodes_falsenodeids": [3, 0, 0]}, "nodes_falsenodeids names node 3, which tree 0 lacks"),
        ({"nodes_falsenodeids": [2 + 2**32, 0, 0]}, "names node 4294967298"),
        ({"nodes_nodeids": [0, 1, 1]}, "tree 0 has two nodes 1"),
        ({"nodes_values": [1.0]}, "nodes_values has 1 items, but needs 3"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "'BRANCH' is no mode"),
        ({"nodes_featureids": [-1, 0, 0]}, "item 0 of nodes_featureids is -1"),
        ({"nodes_featureids": [2, 0, 0]}, "test feature 2, but X has the shape [1, 2]"),
        ({"target_ids": [0, 1]}, "item 1 of target_ids is 1, which is not from 0 to 0"),
        ({"target_treeids": [0, 5]}, "which tree 5 lacks"),
        ({"target_weights": [1.0]}, "one for each weight"),
        ({"base_values": [1.0, 2.0]}, "base_values has 2 items, but needs 1"),
        ({"n_targets": 0}, "n_targets must be 1 or more"),
    ],
)
def test_a_malformed_ensemble_is_refused(cases, changes, message):
    assert message in cases.refusal(REGRESSOR, [np.float32([[0, 0]])], **stump(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tree_roots": [63]}, "item 0 of tree_roots is 63"),
        ({"nodes_trueleafs": [0] * 63, "nodes_truenodeids": [0] * 63}, "form a cycle"),
        ({"nodes_truenodeids": [99] * 63}, "item 0 of nodes_truenodeids is 99"),
        ({"membership_values": None}, "too few sets"),
        ({"nodes_modes": numpy_helper.from_array(np.full(63, 7, np.uint8))}, "nodes_modes is 7"),
        ({"leaf_weights": numpy_helper.from_array(np.zeros(72, np.int32))}, "must hold floats"),
        ({"post_transform": 5}, "out of range"),
    ],
)
def test_a_malformed_tree_ensemble_is_refused(cases, random, changes, message):
    trees = draw_indexed(random, np.float32, 1) | changes
    assert message in cases.refusal(ENSEMBLE, [draw_rows(random)], opset=5, **trees)
