"""What scikit-learn, LightGBM and XGBoost export agrees with ONNX Runtime."""

import warnings

import lightgbm
import numpy as np
import onnxmltools
import pytest
import xgboost
from onnxmltools.convert.common import data_types
from runtime_cases import ML, RuntimeCases
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn import (
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.base import is_classifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

OPSETS = {"": 21, ML: 3}
WORDS = "The cat Dog sat ran on a mat, log! Été straße 世界 42 x_y it's".split()


class Exports(RuntimeCases):
    """Models learn from the first 100 rows, and run on the rest, and on one."""

    def __init__(self, folder):
        super().__init__(folder, 1e-4)
        self.random = np.random.default_rng(0)
        self.x = np.abs(self.random.standard_normal((141, 5), np.float32)) + 0.01
        self.y = self.x[:100] @ self.random.standard_normal(5)
        self.binary = 3 * (self.y > np.median(self.y))
        self.classes = np.digitize(self.y, np.quantile(self.y, [0.3, 0.7]))
        self.names = np.array(["cat", "ant", "bée"])[self.classes]

    def with_holes(self):
        return np.where(self.random.random(self.x.shape) < 0.1, np.nan, self.x)

    def texts(self):
        lengths = self.random.integers(0, 15, len(self.x))
        return np.array([" ".join(self.random.choice(WORDS, each)) for each in lengths], object)

    def add(self, estimator, model, *columns):
        inputs = [[each[rows] for each in columns] for rows in (slice(100, None), slice(1))]
        self.like_runtime(type(estimator).__name__, model, *inputs)

    def fit(self, estimator, x, **settings):
        for y in [self.binary, self.names] if is_classifier(estimator) else [self.y]:
            model = to_onnx(estimator.fit(x[:100], y), x[:1], target_opset=OPSETS, **settings)
            self.add(estimator, model, x)


@pytest.fixture
def exports(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        yield Exports(tmp_path)


def test_forests_and_boosting(exports):
    few = {"n_estimators": 10, "random_state": 0}
    for estimator in [
        ensemble.RandomForestClassifier(**few),
        ensemble.RandomForestRegressor(**few),
        ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
    ]:
        exports.fit(estimator, exports.with_holes())
    for estimator in [
        ensemble.GradientBoostingClassifier(**few),
        ensemble.AdaBoostClassifier(n_estimators=3, random_state=0),
        ensemble.IsolationForest(n_estimators=3, random_state=0),
    ]:
        exports.fit(estimator, exports.x)
    paths = {"decision_path": True, "decision_leaf": True, "zipmap": False}
    exports.fit(ensemble.ExtraTreesClassifier(2, random_state=0), exports.x, options=paths)
    exports.check()


def test_other_predictors(exports):
    for estimator in [
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.Lasso(0.01),
        svm.SVC(probability=True, random_state=0),
        svm.SVC(kernel="poly"),
        svm.LinearSVC(),
        svm.SVR(),
        svm.OneClassSVM(),
        neighbors.KNeighborsClassifier(),
        naive_bayes.GaussianNB(),
        naive_bayes.BernoulliNB(binarize=0.7),
        neural_network.MLPClassifier(8, max_iter=10, random_state=0),
        cluster.KMeans(3, random_state=0),
    ]:
        exports.fit(estimator, exports.x)
    exports.check()


def test_transformers(exports):
    steps = [impute.SimpleImputer(), preprocessing.StandardScaler(), decomposition.PCA(4)]
    steps += [feature_selection.SelectKBest(feature_selection.f_regression, k=3)]
    exports.fit(make_pipeline(*steps, preprocessing.Normalizer("l1")), exports.with_holes())
    exports.fit(preprocessing.KBinsDiscretizer(encode="onehot-dense"), exports.x)
    exports.check()


def test_columns_of_strings_and_numbers(exports):
    colours = exports.random.choice(["red", "green", "bleu foncé"], (141, 1)).astype(object)
    colours[-1] = "unseen"
    columns = [exports.with_holes()[:, :2], colours, exports.random.integers(0, 4, (141, 1))]
    transformer = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), preprocessing.RobustScaler()), [0, 1]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [2]),
        (preprocessing.OrdinalEncoder(), [3]),
    )
    pipeline = make_pipeline(transformer, ensemble.RandomForestClassifier(5, random_state=0))
    pipeline.fit(np.hstack(columns)[:100], exports.names)
    types = [FloatTensorType([None, 2]), StringTensorType([None, 1]), Int64TensorType([None, 1])]
    model = to_onnx(
        pipeline, initial_types=list(zip("abc", types, strict=True)), target_opset=OPSETS
    )
    exports.add(pipeline, model, *columns)
    exports.fit(FeatureHasher(8, input_type="string"), colours)
    exports.check()


def test_text_pipelines(exports):
    for vectorizer, classifier in [
        (TfidfVectorizer(ngram_range=(1, 2)), ensemble.RandomForestClassifier(10, random_state=0)),
        (TfidfVectorizer(sublinear_tf=True, norm="l1"), linear_model.LogisticRegression()),
        (CountVectorizer(analyzer="char", ngram_range=(2, 3)), naive_bayes.MultinomialNB()),
        (CountVectorizer(token_pattern=r"[a-z]{2,}|\d", binary=True), linear_model.Ridge()),
    ]:
        # ONNX Runtime's default locale is not on every machine.
        options = {type(vectorizer): {"locale": "C.UTF-8"}}
        exports.fit(make_pipeline(vectorizer, classifier), exports.texts(), options=options)
    exports.check()


def test_lightgbm_and_xgboost(exports):
    x = exports.with_holes()
    x[:, 0] = np.floor(x[:, 0] * 5)
    ports = [("x", data_types.FloatTensorType([None, 5]))]
    few = {"n_estimators": 9, "n_jobs": 1}
    light = few | {"verbose": -1, "min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1}
    for estimator, y in [
        (lightgbm.LGBMRegressor(**light), exports.y),
        (lightgbm.LGBMRegressor(objective="poisson", **light), np.exp(exports.y)),
        (lightgbm.LGBMClassifier(**light), exports.binary),
        (lightgbm.LGBMClassifier(**light), exports.names),
    ]:
        estimator.fit(x[:100], y, categorical_feature=[0])
        exports.add(estimator, onnxmltools.convert_lightgbm(estimator, initial_types=ports), x)
    for estimator, y in [
        (xgboost.XGBRegressor(**few), exports.y),
        (xgboost.XGBClassifier(**few), exports.binary > 0),
        (xgboost.XGBClassifier(**few), exports.classes),
    ]:
        model = onnxmltools.convert_xgboost(estimator.fit(x[:100], y), initial_types=ports)
        exports.add(estimator, model, x)
    exports.check()
