"""CatBoost's models are read, compressed and written back as it expects."""

import functools
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error

import mdep
from mdep.formats.catboost_models import save_json
from mdep.formats.families import open_format
from tests.tree_models import (
    DENSE,
    HOLES,
    KINDS,
    QUICKLY,
    SIGNAL,
    TEST,
    TRAIN,
    Case,
    target,
)

catboost = pytest.importorskip("catboost")
pytestmark = pytest.mark.usefixtures("quick_fits")

FRAME = pd.DataFrame(HOLES).add_prefix("x")
FRAME.insert(2, "kind", pd.Categorical([f"k{kind}" for kind in KINDS]))
FRAME.insert(0, "side", np.where(DENSE[:, 1] > 0, "left", "rïght"))
FRAME["x3"] = FRAME["x3"].astype(int)
ROWS = {
    "dense": DENSE,
    "holes": HOLES,
    "sparse": sparse.csr_matrix(DENSE),
    "frame": FRAME,
    "objects": FRAME.to_numpy(object),
}
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
BRIEF = {"iterations": 40, "learning_rate": 0.2, "depth": 4, "border_count": 32}
NAMED = {"cat_features": ["side", "kind", "x3"]}
C, R = catboost.CatBoostClassifier, catboost.CatBoostRegressor
MODELS = {
    "two": (C, {}, "dense", "two"),
    "words": (C, {}, "holes", "words"),
    "gaps high": (R, {"nan_mode": "Max"}, "holes", "values"),
    "sparse": (R, {}, "sparse", "values"),
    "categories": (C, NAMED, "frame", "two"),
    "categories three": (C, NAMED, "frame", "words"),
    "combinations": (
        R,
        {**NAMED, "max_ctr_complexity": 3, "iterations": 200},
        "frame",
        "values",
    ),
    "objects": (C, {"cat_features": [0, 3, 5]}, "objects", "two"),
    "one hot": (C, {**NAMED, "one_hot_max_size": 50}, "frame", "two"),
    "depthwise": (C, {**NAMED, "grow_policy": "Depthwise"}, "frame", "two"),
    "lossguide": (C, {"grow_policy": "Lossguide"}, "holes", "three"),
    "one against all": (C, {"loss_function": "MultiClassOneVsAll"}, "dense", "three"),
    "balanced": (C, {"auto_class_weights": "Balanced"}, "dense", "three"),
    "tweedie": (
        R,
        {"loss_function": "Tweedie:variance_power=1.5"},
        "dense",
        "positive",
    ),
    "median": (R, {"loss_function": "MAE"}, "dense", "values"),
    "outputs": (R, {"loss_function": "MultiRMSE"}, "dense", "pair"),
    "ranker": (catboost.CatBoostRanker, {}, "dense", "three"),
}


@functools.cache
def case(name):
    make, options, form, task = MODELS[name]
    X, kind = ROWS[form], "frame" if form in ("frame", "objects") else form
    y = (
        np.column_stack([SIGNAL, 100 * DENSE[:, 2]])
        if task == "pair"
        else target(task, kind)
    )
    groups = {"group_id": np.arange(800) // 20} if name == "ranker" else {}
    model = make(**{**QUIET, **BRIEF, **options}).fit(X[TRAIN], y[TRAIN], **groups)
    return Case(model, X[TRAIN], y[TRAIN], X[TEST], y[TEST])


@functools.cache
def small(name):
    model, X, y, *_ = case(name)
    with warnings.catch_warnings(action="error"):
        return mdep.compress(model, X, y, max_size=10, **QUICKLY)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("name", MODELS)
def test_what_is_read_is_written_back_exactly(name):
    model, _, _, X, _ = case(name)
    opened = open_format(model)
    written = opened.write(opened.ensemble.trees)
    np.testing.assert_allclose(outputs(written, X), outputs(model, X), rtol=1e-12)
    assert np.array_equal(written.get_tree_leaf_counts(), model.get_tree_leaf_counts())


@pytest.mark.parametrize("name", MODELS)
def test_it_keeps_its_form_and_beats_its_first_trees(name):
    model, _, _, X, _ = case(name)
    result = small(name)
    assert type(result) is type(model) and result.tree_count_ <= 10
    assert result.get_params()["iterations"] == result.tree_count_
    assert result.get_cat_feature_indices() == model.get_cat_feature_indices()
    assert np.array_equal(result.classes_, model.classes_)
    assert result.feature_names_ == model.feature_names_
    is_symmetric = "grow_policy" not in MODELS[name][1]
    assert ("oblivious_trees" in save_json(result)) == is_symmetric
    predict = getattr(model, "predict_proba", model.predict)
    ours, theirs = (
        mean_squared_error(predict(X), each)
        for each in (outputs(result, X), predict(X, ntree_end=10))
    )
    assert ours < 0.8 * theirs


LOADER = """
import pickle, sys
sys.modules["mdep"] = sys.modules["numba"] = None
found = []
for model, X, path in pickle.load(sys.stdin.buffer):
    loaded = [type(model)().load_model(f"{path}.{way}", way) for way in ["cbm", "json"]]
    for each in [model, *loaded]:
        found.append(getattr(each, "predict_proba", each.predict)(X))
pickle.dump(found, sys.stdout.buffer)
"""


def test_it_is_the_same_after_saving_and_loading_without_mdep(tmp_path):
    jobs = [(small(name), case(name).X_test, str(tmp_path / name)) for name in MODELS]
    for model, _, path in jobs:
        for way in ["cbm", "json"]:
            model.save_model(f"{path}.{way}", way)
    found = subprocess.check_output(
        [sys.executable, "-c", LOADER], input=pickle.dumps(jobs)
    )
    for place, theirs in enumerate(pickle.loads(found)):
        np.testing.assert_allclose(theirs, outputs(*jobs[place // 3][:2]), rtol=1e-12)


@pytest.mark.parametrize("name", ["two", "words", "combinations", "depthwise"])
def test_shap_values_add_up_and_importances_work(name):
    shap, result, X = pytest.importorskip("shap"), small(name), case(name).X_test
    explainer = shap.TreeExplainer(result)
    totals = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, result.predict(X, "RawFormulaVal"), atol=1e-6)
    assert np.isclose(result.get_feature_importance().sum(), 100)
    assert np.isclose(result.feature_importances_.sum(), 100)


@pytest.mark.parametrize("name", ["two", "words", "gaps high"])
def test_onnx_agrees(name, tmp_path):
    onnxruntime, X = pytest.importorskip("onnxruntime"), case(name).X_test
    small(name).save_model(path := str(tmp_path / "model.onnx"), "onnx")
    found = onnxruntime.InferenceSession(path).run(None, {"features": X.astype("f4")})[
        -1
    ]
    found = pd.DataFrame(found).squeeze()
    np.testing.assert_allclose(found, outputs(small(name), X), rtol=1e-4, atol=1e-5)


def test_its_settings_can_train_it_again():
    _, X, y, *_ = case("categories")
    again = C(**small("categories").get_params()).fit(X, y)
    assert again.get_cat_feature_indices() == [0, 3, 5]


def test_tables_are_dropped_to_meet_a_cap_on_bytes():
    generator = np.random.default_rng(0)
    X = generator.integers([20, 20, 3000, 3000], size=(6000, 4))
    y = X[:, 0] % 2 + X[:, 1] % 3 + generator.normal(size=6000) > 1.5
    model = C(100, cat_features=[0, 1, 2, 3], **QUIET).fit(X[:4000], y[:4000])
    cap = len(pickle.dumps(model)) // 4
    result = mdep.compress(model, X[:4000], y[:4000], max_bytes=cap, **QUICKLY)
    assert len(pickle.dumps(result)) <= cap
    assert len(save_json(result)["ctr_data"]) < len(save_json(model)["ctr_data"])
    before, after = (
        log_loss(y[4000:], outputs(each, X[4000:])) for each in (model, result)
    )
    assert after < 1.03 * before


def test_a_small_table_that_matters_is_kept():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    X = (40 * X).astype(int)
    model = R(100, learning_rate=0.2, cat_features=[3, 4, 5, 6], **QUIET)
    cap = len(pickle.dumps(model.fit(X[:2000], y[:2000]))) // 4
    result = mdep.compress(model, X[:2000], max_bytes=cap, **QUICKLY)
    assert result.score(X[2000:], y[2000:]) > model.score(X[2000:], y[2000:]) - 0.04


def test_a_monotone_feature_stays_so():
    X, y = DENSE, SIGNAL + np.sin(5 * DENSE[:, 0])
    model = R(**QUIET, **BRIEF, monotone_constraints={0: 1, 2: -1}).fit(X, y)
    result = mdep.compress(model, X, y, max_size=10, **QUICKLY)
    for feature, sign in [(0, 1), (2, -1)]:
        rows = np.repeat(X[:100], 30, axis=0)
        rows[:, feature] = np.tile(np.linspace(-3, 3, 30), 100)
        assert (sign * np.diff(result.predict(rows).reshape(100, 30))).min() >= -1e-12


def test_a_baseline_is_an_offset():
    offset = DENSE[:, 5]
    y = SIGNAL + 3 * offset
    model = R(**QUIET, **BRIEF).fit(DENSE[:, :5], y, baseline=3 * offset)
    result = mdep.compress(
        model, DENSE[:, :5], y, offset=3 * offset, max_size=10, **QUICKLY
    )
    pool = catboost.Pool(DENSE[:, :5], baseline=3 * offset[:, None])
    assert mean_squared_error(y, result.predict(pool)) < 0.3


@pytest.mark.parametrize("name", ["categories three", "gaps high", "outputs"])
def test_a_report_reads_it(name):
    model, _, _, X, y = case(name)
    table = mdep.report(model, small(name), X, y)
    assert table.index.tolist() == ["full", "pruned", "unchosen"]
    assert table["members"].tolist()[:2] == [40, small(name).tree_count_]
    assert table["nodes"].iloc[0] == (2 * model.get_tree_leaf_counts() - 1).sum()
    if name == "categories three":
        assert table["score"].iloc[1] == small(name).score(X, y)


def test_the_plain_class_is_a_booster():
    _, X, y, *held = case("two")
    model = catboost.CatBoost({**QUIET, **BRIEF, "loss_function": "Logloss"}).fit(X, y)
    result = mdep.compress(model, X, y, max_size=8, **QUICKLY)
    accuracy = np.mean(result.predict(held[0], "Class") == held[1])
    assert mdep.report(model, result, *held)["score"].iloc[1] == accuracy > 0.85


def test_it_teaches_and_is_taught():
    model, X, y, *held = case("categories")
    assert mdep.distill(model, X, y, max_size=20, **QUICKLY).score(*held) > 0.8
    _, X, y, *held = case("words")
    forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    result = mdep.distill(forest, X, y, into=C(15, depth=3, **QUIET), **QUICKLY)
    assert result.get_tree_leaf_counts().max() <= 8 and result.tree_count_ <= 15
    assert result.score(*held) > forest.score(*held) - 0.04
    into = C(15, **NAMED, **QUIET)
    _, X, y, *held = case("categories")
    assert mdep.distill(model, X, into=into, **QUICKLY).score(*held) > 0.8


def test_a_certificate_is_for_its_own_threshold():
    model, X, _, X_test, _ = case("two")
    (model := model.copy()).set_probability_threshold(0.1)
    result = mdep.compress(
        model, X, validation=(X_test, None), max_disagreement=0.08, **QUICKLY
    )
    assert result.get_probability_threshold() == 0.1
    assert np.mean(result.predict(X_test) != model.predict(X_test)) < 0.08


def test_refusals():
    model, X, y, *_ = case("categories")
    with pytest.raises(TypeError, match=r"catboost\.Pool"):
        mdep.compress(model, catboost.Pool(X, y, **NAMED))
    with pytest.raises(ValueError, match="model failed on X"):
        mdep.compress(model, X.iloc[:, :2])
    with pytest.raises(ValueError, match="is not fitted"):
        mdep.compress(C(), X)
    with pytest.raises(TypeError, match=r"mdep\.compress"):
        mdep.prune(model, X, y)
    spread = R(3, loss_function="RMSEWithUncertainty", **QUIET).fit(DENSE, SIGNAL)
    with pytest.raises(ValueError, match=r"RMSEWithUncertainty.*distill"):
        mdep.compress(spread, DENSE)
    texts = pd.DataFrame({"text": ["red fox", "blue hen"] * 50})
    model = C(2, text_features=["text"], **QUIET).fit(texts, [0, 1] * 50)
    with pytest.raises(ValueError, match=r"text or embedding features.*honour\.$"):
        mdep.compress(model, texts)


X, NEW, Y = DENSE[TRAIN], DENSE[TEST], SIGNAL[TRAIN]
SETTINGS = {**QUIET, **BRIEF}


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (["9", "10"], {}),
        (["low", "mid", "high"], {"class_names": ["low", "mid", "high"]}),
        ([0, 1], {"class_weights": {1: 2, 0: 1}}),
    ],
)
def test_into_may_order_its_classes_in_its_own_way(labels, settings):
    y = np.array(labels)[np.digitize(Y, [0, 1][: len(labels) - 1])]
    teacher, into = LogisticRegression().fit(X, y), C(**SETTINGS, **settings)
    proof = {"validation": (NEW, None), "max_disagreement": 0.15}
    for options in [{"max_size": 10}, proof]:
        result = mdep.distill(teacher, X, y, into=into, **options, **QUICKLY)
        assert result.classes_.tolist() != teacher.classes_.tolist()
        changed = np.mean(result.predict(NEW).ravel() != teacher.predict(NEW))
        assert mdep.report(teacher, result, NEW)["changed"]["pruned"] == changed < 0.15


def test_the_plain_class_is_judged_and_taught_on_the_scale_of_predict():
    counts = np.random.default_rng(0).poisson(np.exp(Y / 2 - 2))
    model = catboost.CatBoost({**SETTINGS, "loss_function": "Poisson"}).fit(X, counts)
    options = {"validation": (NEW, None), "max_disagreement": 0.1, "max_shift": 0.3}
    for shrink in [mdep.compress, mdep.distill]:
        result = shrink(model, X, counts, **options, **QUICKLY)
        assert np.mean(np.abs(result.predict(NEW) - model.predict(NEW)) > 0.3) < 0.1
    means = R(**SETTINGS, loss_function="Poisson").fit(X, counts)
    with pytest.raises(ValueError, match="RawFormulaVal"):
        mdep.report(model, means, NEW)


def test_a_constraint_after_a_categorical_column_stays_on_its_feature():
    rows = pd.DataFrame({"kind": KINDS[TRAIN] % 2, "a": X[:, 0], "b": X[:, 1]})
    settings = {**SETTINGS, "cat_features": ["kind"], "monotone_constraints": {"b": 1}}
    model = R(**settings).fit(rows, y := X[:, 1] + np.sin(4 * X[:, 1]) - X[:, 0])
    for result in [
        mdep.compress(model, rows, y, max_size=15, **QUICKLY),
        mdep.distill(model, rows, max_size=15, **QUICKLY),
    ]:
        steps = [result.predict(rows.assign(b=b)) for b in np.linspace(-3, 3, 30)]
        assert np.diff(steps, axis=0).min() > -1e-12
        assert result.score(rows, model.predict(rows)) > 0.9


def test_importances_are_there_as_after_fit():
    model, X, *_ = case("two")
    result = mdep.compress(model, X, max_size=5, **QUICKLY)
    chosen = SelectFromModel(pickle.loads(pickle.dumps(result)), prefit=True)
    assert chosen.get_support()[0] and not chosen.get_support()[5]


@pytest.mark.parametrize("kind", [R, C])
def test_a_sum_of_models_is_a_model(kind, tmp_path):
    y = Y if kind is R else Y > 0
    total = catboost.sum_models(
        [kind(**SETTINGS, random_seed=seed).fit(X, y) for seed in (0, 1)], [0.5, 0.5]
    )
    total.save_model(path := str(tmp_path / "model"))
    held = NEW, SIGNAL[TEST] if kind is R else SIGNAL[TEST] > 0
    for model in [total, kind().load_model(path)]:
        for shrink in [mdep.compress, mdep.distill]:
            result = shrink(model, X, max_size=20, **QUICKLY)
            scores = mdep.report(model, result, *held)["score"]
            assert scores["pruned"] > scores["full"] - 0.05


def test_what_cannot_be_compressed_names_the_cause_and_can_be_distilled():
    codes, y = (3 * X).astype(int), np.digitize(Y, [0, 1])
    noted = R(**SETTINGS).fit(codes, Y)
    noted.get_metadata()["hyperparams"] = "depth=3"
    lossy = {"simple_ctr": "BinarizedTargetMeanValue:TargetBorderCount=4"}
    unseen = {"loss_function": "MultiClass", "classes_count": 5}
    for model, cause in [
        (noted, "metadata"),
        (R(**SETTINGS, cat_features=[0], **lossy).fit(codes, Y), "JSON loses"),
        (C(**SETTINGS, **unseen).fit(codes, y), "classes that were declared"),
        (R(**SETTINGS, posterior_sampling=True).fit(codes, Y), "posterior_sampling"),
    ]:
        with pytest.raises(ValueError, match=rf"{cause}.*mdep\.distill"):
            mdep.compress(model, codes, **QUICKLY)
        result = mdep.distill(model, codes, max_size=20, **QUICKLY)
        assert result.score(codes, model.predict(codes).ravel()) > 0.85
        assert mdep.report(model, result, codes).index.tolist() == ["full", "pruned"]


def test_it_takes_the_rows_and_labels_that_it_was_trained_on():
    gaps = np.where(KINDS[TRAIN, None] % 10 == [0, 1], np.nan, np.c_[Y, X[:, 1]])
    lists = [[int(3 * a), b, c] for a, b, c, *_ in X.tolist()]
    for model, rows, y, can_score in [
        (C(**SETTINGS, loss_function="CrossEntropy"), X, 1 / (1 + np.exp(-Y)), False),
        (C(**SETTINGS, target_border=0.5), X, Y, True),
        (R(**SETTINGS, loss_function="MultiRMSEWithMissingValues"), X, gaps, False),
        (R(**SETTINGS, cat_features=[0]), lists, Y, True),
    ]:
        model.fit(rows, y)
        for shrink in [mdep.compress, mdep.distill]:
            result = shrink(model, rows, y, max_size=15, **QUICKLY)
            gap = mean_squared_error(outputs(model, rows), outputs(result, rows))
            assert gap < 0.1 * outputs(model, rows).var()
        if can_score:
            assert mdep.report(model, result, rows, y)["score"].notna().all()
        else:
            with pytest.raises(ValueError, match="y has gaps or probabilities"):
                mdep.report(model, result, rows, y)


def test_statistics_of_categories_draw_no_false_warning():
    generator = np.random.default_rng(0)
    ids = generator.integers(300, size=800)
    rows = pd.DataFrame({"id": ids.astype(str), "x": X[:, 0]})
    y = 3 * generator.normal(size=300)[ids] + X[:, 0] / 5
    model = R(**SETTINGS, cat_features=["id"]).fit(rows, y)
    with warnings.catch_warnings(action="error"):
        assert mdep.compress(model, rows, y, max_size=10, **QUICKLY).tree_count_ <= 10
