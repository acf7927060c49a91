"""The ops of ai.onnx.ml other than trees agree with ONNX Runtime, and refuse what is malformed."""

import itertools

import numpy as np
import pytest
from onnx import numpy_helper
from runtime_cases import ML, RuntimeCases

NUMBERS = [np.float32, np.float64, np.int32, np.int64]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]


class Cases(RuntimeCases):
    def __init__(self, folder):
        super().__init__(folder)
        self.random = np.random.default_rng(0)

    def normal(self, *shape, dtype=np.float32):
        return (2 * self.random.standard_normal(shape)).astype(dtype)

    def floats(self, count):
        return self.random.uniform(-1, 1, count).tolist()

    def ml(self, op, *inputs, outputs=1, **attributes):
        self.node(f"{ML}.{op}", list(inputs), outputs, **attributes)


@pytest.fixture
def cases(tmp_path):
    return Cases(tmp_path)


def strings(*items):
    return np.array(items, object)


def test_linear_models(cases):
    for transform, (rows, classes) in itertools.product(TRANSFORMS, [(1, 2), (2, 2), (5, 5)]):
        model = {"coefficients": cases.floats(4 * rows), "intercepts": cases.floats(rows)}
        model["post_transform"] = transform
        cases.ml("LinearRegressor", cases.normal(7, 4), targets=rows, **model)
        for dtype, labels in zip(
            NUMBERS[::3], ["classlabels_ints", "classlabels_strings"], strict=True
        ):
            model[labels] = (
                [9, 3, 4, 1, 0][:classes] if "ints" in labels else list("edcba")[:classes]
            )
            cases.ml("LinearClassifier", cases.normal(7, 4, dtype=dtype), outputs=2, **model)
            del model[labels]
    cases.ml("LinearRegressor", cases.normal(4), coefficients=cases.floats(4))
    cases.ml("LinearRegressor", np.float32([[1], [3]]), coefficients=[0.2], post_transform="PROBIT")
    cases.check()


def test_support_vector_machines(cases):
    for kernel, classes, has_probabilities in itertools.product(KERNELS, [2, 4], [False, True]):
        counts, pairs = [20, 17, 1, 3][:classes], classes * (classes - 1) // 2
        model = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, float(classes)]}
        model["support_vectors"] = cases.floats(3 * sum(counts))
        regressor = {"coefficients": cases.floats(sum(counts)), "n_supports": sum(counts)}
        regressor |= {"rho": [0.3], "one_class": int(has_probabilities)}
        cases.ml("SVMRegressor", cases.normal(6, 3), **model, **regressor)
        model |= {"coefficients": cases.floats((classes - 1) * sum(counts))}
        model |= {"rho": cases.floats(pairs), "vectors_per_class": counts}
        model |= {"classlabels_strings": list("dcba")[:classes]}
        if has_probabilities:
            model |= {"prob_a": cases.floats(pairs), "prob_b": cases.floats(pairs)}
        x = cases.normal(9, 3, dtype=NUMBERS[KERNELS.index(kernel)])
        for transform in TRANSFORMS[:3]:
            cases.ml("SVMClassifier", x, outputs=2, post_transform=transform, **model)
    linear = {"rho": [0.3], "kernel_params": [0.0] * 3, "coefficients": cases.floats(9)}
    cases.ml("SVMRegressor", cases.normal(5, 9), **linear)
    cases.ml("SVMClassifier", cases.normal(5, 3), outputs=2, classlabels_ints=[4, 5, 6], **linear)
    cases.check()


def test_scaling_and_filling(cases):
    sparse = cases.normal(6, 43) * (cases.random.random((6, 43)) < 0.05)
    for dtype, shape in itertools.product(NUMBERS, [(3,), (5, 3)]):
        x = cases.normal(*shape, dtype=dtype)
        cases.ml("Scaler", x, offset=cases.floats(3), scale=cases.floats(3))
        cases.ml("Scaler", x, offset=[0.5], scale=[3.0])
        for norm in ("MAX", "L1", "L2"):
            cases.ml("Normalizer", x, norm=norm)
    for norm in ("MAX", "L1", "L2"):
        cases.ml("Normalizer", sparse, norm=norm)
    cases.ml("Normalizer", np.float32([[0] * 8 + [np.nan], [0] * 9]), norm="L2")
    cases.ml("Binarizer", np.float32([[0.5, 0.6], [-1, np.inf]]), threshold=0.5)
    cases.ml("Binarizer", np.int32([-1, 0, 1]), outputs=[np.int32([0, 1, 1])], threshold=-0.5)
    holes = np.float32([[1, np.nan, 0], [np.nan, 0, 2]])
    for replaced, values in itertools.product([np.nan, 0.0], [[7.0], [7.0, 8.0, 9.0]]):
        cases.ml("Imputer", holes, replaced_value_float=replaced, imputed_value_floats=values)
    cases.ml("Imputer", np.int64([[1, -1]]), replaced_value_int64=-1, imputed_value_int64s=[5, 6])
    cases.check()


def test_picking_and_joining(cases):
    for x in (cases.normal(4), cases.normal(2, 3, 4, dtype=np.int64), strings(list("abcd"))):
        cases.ml("ArrayFeatureExtractor", x, np.int64([[3, 0], [3, 1]]))
    for dtype in NUMBERS:
        parts = [cases.normal(3, width, dtype=dtype) for width in (2, 4, 1)]
        cases.ml("FeatureVectorizer", *parts, inputdimensions=[2, 3, 2])
    cases.ml("FeatureVectorizer", cases.normal(3), cases.normal(1, 2), inputdimensions=[3, 2])
    cases.ml("ZipMap", cases.normal(4, 3), classlabels_int64s=[5, 1, 3])
    cases.ml("ZipMap", cases.normal(2), classlabels_strings=["b", "a"])
    cases.check()


def test_encoders(cases):
    lists = {"strings": ["b", "", "é"], "int64s": [7, -1, 2**40], "floats": [0.0, np.nan, 2.5]}
    inputs = {"strings": strings(["é", "x"], ["", "b"]), "int64s": np.int64([2**40, 0, -1, 7])}
    inputs["floats"] = np.float32([-0.0, 2.5, np.nan, 1])
    for keys, values in itertools.product(lists, lists):
        mapping = {f"keys_{keys}": lists[keys], f"values_{values}": lists[values]}
        cases.ml("LabelEncoder", inputs[keys][:2], opset=2, **mapping)
        defaults = {"default_int64": 3, "default_float": 0.1, "default_string": "none"}
        cases.ml("LabelEncoder", inputs[keys], opset=4, **mapping, **defaults)
    for keys, values in [(np.float64, np.float64), (object, np.int16), (np.int64, np.float64)]:
        items = strings("a", "b", "c") if keys is object else keys([3, 1, 2])
        tensors = {"keys": items[:2], "values": values([-5, 6]), "default": values([-9])}
        mapping = {
            f"{name}_tensor": numpy_helper.from_array(each) for name, each in tensors.items()
        }
        cases.ml("LabelEncoder", items, opset=4, **mapping)
    repeated = {"keys_int64s": [1, 1], "values_int64s": [2, 3]}
    cases.ml("LabelEncoder", np.int64([1]), outputs=[np.int64([3])], opset=4, **repeated)
    for x in (inputs["strings"], np.int64([[2, 7, 0, -1]])):
        cases.ml("LabelEncoder", x, opset=1, classes_strings=lists["strings"])
        cases.ml("CategoryMapper", x, cats_strings=lists["strings"], cats_int64s=lists["int64s"])
    cases.ml("OneHotEncoder", inputs["strings"], cats_strings=lists["strings"])
    for dtype in (np.float32, np.float64, np.int64):
        cases.ml(
            "OneHotEncoder", np.array([[7.9, 3], [-1, 0]]).astype(dtype), cats_int64s=[0, 7, -1]
        )
    cases.check()


ROW = np.float32([[1, 2, 3]])
HALF = numpy_helper.from_array(np.float16([1]))
SVM = {"coefficients": [1.0] * 2, "support_vectors": [1.0] * 6, "rho": [0.0]}
SVC = SVM | {"classlabels_ints": [0, 1], "vectors_per_class": [1, 1], "outputs": 2}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("LinearRegressor", [ROW], {"coefficients": [1.0] * 3, "targets": 2}, "do not make 2 rows"),
        ("LinearRegressor", [ROW[None]], {"coefficients": [1.0] * 3}, "must be [rows, features]"),
        (
            "LinearClassifier",
            [ROW],
            {"coefficients": [1.0] * 3, "outputs": 2},
            "needs class labels",
        ),
        ("SVMRegressor", [ROW], SVM | {"n_supports": 4}, "do not make 4 vectors"),
        ("SVMRegressor", [ROW], SVM | {"n_supports": 3}, "coefficients has 2 items, but needs 3"),
        ("SVMRegressor", [ROW[:, :2]], SVM | {"n_supports": 2}, "takes 3 features"),
        ("SVMClassifier", [ROW], SVC | {"vectors_per_class": [3, -1]}, "cannot have -1 vectors"),
        ("SVMClassifier", [ROW], SVC | {"prob_a": [1.0]}, "prob_b has 0 items, but needs 1"),
        ("ArrayFeatureExtractor", [ROW, np.int64([3])], {}, "no feature 3 among 3"),
        ("Imputer", [ROW], {"imputed_value_int64s": [1]}, "imputed_value_floats is empty"),
        ("FeatureVectorizer", [ROW], {"inputdimensions": [1, 2]}, "a width for each input"),
        (
            "OneHotEncoder",
            [ROW],
            {"cats_int64s": [1, 2], "zeros": 0},
            "element 2 is in no category",
        ),
        ("LabelEncoder", [ROW], {"keys_int64s": [1], "values_int64s": [1]}, "no such keys"),
        ("LabelEncoder", [ROW], {"keys_floats": [1.0], "values_tensor": HALF}, "float16"),
        ("LabelEncoder", [ROW], {"keys_floats": [1.0], "values_int64s": [1, 2]}, "for each key"),
    ],
)
def test_a_malformed_node_is_refused(cases, op, inputs, attributes, message):
    assert message in cases.refusal(f"{ML}.{op}", inputs, **attributes)
