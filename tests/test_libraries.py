"""Every kind of model is read, compressed and written back as its library expects."""

import functools
import pickle
import subprocess
import sys
import warnings

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble
from sklearn.base import clone
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

import mdep
from mdep.formats import lightgbm_models, sklearn_models
from mdep.formats.families import open_format
from mdep.support.wrappers import last_step, with_last_step
from mdep.trees.nodes import Tree, make_nodes
from tests.tree_models import (
    DENSE,
    HGB,
    HGBR,
    LC,
    LR,
    NAMES,
    QUICKLY,
    QUIET,
    XC,
    XGB,
    XR,
    case,
    outputs,
    target,
    tree_sizes,
)

pytestmark = pytest.mark.usefixtures("quick_fits")


@functools.cache
def small(name):
    model, X, y, *_ = case(name)
    before = pickle.dumps(model)
    result = mdep.compress(
        model, X, y, max_nodes=sum(tree_sizes(model)) // 4, **QUICKLY
    )
    assert pickle.dumps(model) == before
    return result


@pytest.mark.parametrize("name", NAMES)
def test_read_and_written_back_it_predicts_exactly_as_the_original(name):
    model, X, _, X_test, _ = case(name)
    opened = open_format(last_step(model))
    whole = with_last_step(model, opened.write(opened.ensemble.trees))
    # DART's weights move into the leaves, and are rounded to 32 bits there.
    allowance = 1e-6 if name == "xgb dart" else 0
    for rows in [X, X_test]:
        np.testing.assert_allclose(
            outputs(whole, rows), outputs(model, rows), rtol=0, atol=allowance
        )


@pytest.mark.parametrize("name", NAMES)
def test_a_compressed_model_is_small_valid_and_close(name):
    model, _, _, X_test, y_test = case(name)
    result, budget = small(name), sum(tree_sizes(model)) // 4
    assert type(result) is type(model)
    assert 0.6 * budget < sum(tree_sizes(result)) <= budget
    assert max(tree_sizes(result)) <= max(tree_sizes(model))
    batch = outputs(result, X_test)
    singly = np.concatenate([outputs(result, X_test[i : i + 1]) for i in range(25)])
    np.testing.assert_allclose(singly, batch[:25], rtol=1e-6)
    if batch.ndim == 2 and name != "lgbm ova":
        assert batch.min() >= 0
        np.testing.assert_allclose(batch.sum(axis=1), 1, atol=1e-6)
    table = mdep.report(model, result, X_test, y_test)
    assert table["nodes"]["pruned"] == sum(tree_sizes(result))
    if table["metric"]["full"] == "accuracy":
        assert table["difference"]["full"] > -0.05
    else:
        assert table["difference"]["full"] > -0.07 * np.var(y_test)


@pytest.mark.parametrize("name", NAMES)
def test_no_attribute_lies(name):
    result = small(name)
    last = result[-1] if hasattr(result, "steps") else result
    n_trees, n_classes = len(tree_sizes(last)), len(set(case(name).y))
    is_boosted = name.startswith(("gb", "hgb", "xgb", "lgbm"))
    count = n_trees // (3 if is_boosted and n_classes == 3 else 1)
    for attribute in ["n_estimators", "n_estimators_", "n_iter_", "max_iter"]:
        assert getattr(last, attribute, count) == count
    gone = ["oob_score_", "oob_decision_function_", "oob_improvement_", "samplers_"]
    for attribute in [*gone, "estimators_samples_"]:
        assert not hasattr(last, attribute)
    for attribute in ["train_score_", "validation_score_", "evals_result_"]:
        assert len(getattr(last, attribute, [])) == 0
    for attribute in ["best_iteration", "best_iteration_"]:
        assert getattr(last, attribute, 0) <= 0
    if hasattr(last, "feature_importances_") and len(last.feature_importances_) == 6:
        assert last.feature_importances_.min() >= 0
        assert last.feature_importances_[0] > last.feature_importances_[5]


LOADER = """
import pickle, sys
sys.modules["mdep"] = sys.modules["numba"] = None
import lightgbm, xgboost
found = []
for model, X, saved in pickle.load(sys.stdin.buffer):
    if saved and saved.endswith(".txt"):
        model = lightgbm.Booster(model_file=saved)
    elif saved:
        options = {"missing": model.missing} if hasattr(model, "fit") else {}
        model = type(model)(**options)
        model.load_model(saved)
    if isinstance(model, xgboost.Booster):
        X = xgboost.DMatrix(X, enable_categorical=True)
    found.append(getattr(model, "predict_proba", model.predict)(X))
pickle.dump(found, open(sys.argv[1], "wb"))
"""


def test_it_is_the_same_after_its_librarys_save_and_load_without_mdep(tmp_path):
    jobs, expected = [], []
    for name in NAMES:
        result, X = small(name), case(name).X_test
        jobs.append((result, X, None))
        expected.append(outputs(result, X))
        for ending in {"xgb": ["json", "ubj"], "lgbm": ["txt"]}.get(
            name.split()[0], []
        ):
            saved = getattr(result, "booster_", result)
            saved.save_model(path := str(tmp_path / f"{name}.{ending}"))
            jobs.append((saved, X, path))
            expected.append(outputs(saved, X))
    command = [sys.executable, "-c", LOADER, tmp_path / "found"]
    subprocess.run(command, input=pickle.dumps(jobs), check=True)
    found = pickle.loads((tmp_path / "found").read_bytes())
    for theirs, ours in zip(found, expected, strict=True):
        assert np.array_equal(theirs, ours)


def scores(model, X):
    if isinstance(model, xgboost.XGBModel):
        return model.predict(X, output_margin=True)
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(X, raw_score=True)
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return outputs(model, X)


@pytest.mark.parametrize(
    "name",
    [
        *["forest", "forest holes", "forest values", "extra trees", "gb", "gb huber"],
        *["hgb three", "xgb", "xgb frame", "xgb forest", "lgbm frame", "lgbm values"],
    ],
)
def test_shap_values_add_up(name):
    result, X = small(name), case(name).X_test[:60]
    X = X.toarray() if hasattr(X, "toarray") else X
    shap = pytest.importorskip("shap")
    with warnings.catch_warnings(action="ignore"):
        explainer = shap.TreeExplainer(result)
        totals = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, scores(result, X), rtol=1e-5, atol=1e-4)


def onnx_gap(model, X):
    """Return how far ONNX is from a model, or infinity if it cannot be converted."""
    onnxruntime = pytest.importorskip("onnxruntime")
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType
    from skl2onnx import to_onnx

    types = [("X", FloatTensorType([None, X.shape[1]]))]
    try:
        if isinstance(model, xgboost.XGBModel):
            graph = onnxmltools.convert_xgboost(model, initial_types=types)
        elif isinstance(model, lightgbm.LGBMModel):
            graph = onnxmltools.convert_lightgbm(
                model, initial_types=types, zipmap=False
            )
        else:
            options = {"zipmap": False} if hasattr(model, "classes_") else None
            graph = to_onnx(model, X[:1], options=options)
        runner = onnxruntime.InferenceSession(graph.SerializeToString())
        found, expected = runner.run(None, {"X": X})[-1], outputs(model, X)
        return np.abs(found.reshape(expected.shape) - expected).max() / expected.max()
    except Exception:  # each converter fails in ways of its own
        return np.inf


def test_onnx_agrees_wherever_it_does_for_the_original():
    agreeing = []
    for name in NAMES:
        model, _, _, X, _ = case(name)
        if hasattr(X, "columns") or name.endswith("booster"):
            continue
        X = (X.toarray() if hasattr(X, "toarray") else X).astype(np.float32)
        with warnings.catch_warnings(action="ignore"):
            if onnx_gap(model, X) < 1e-4:
                assert onnx_gap(small(name), X) < 1e-4, name
                agreeing.append(name)
    print(agreeing)
    assert {"forest", "extra trees", "gb", "xgb", "lgbm values"} <= set(agreeing)


def test_inner_nodes_give_the_right_partial_dependence():
    X, y = DENSE[:800], target("values", "dense")[:800]
    model = HGBR(max_depth=1, max_iter=200).fit(X, y)
    result = mdep.compress(model, X, y, max_nodes=150, **QUICKLY)
    assert set(tree_sizes(result)) <= {1, 3}
    fast, slow = (
        partial_dependence(result, X, [0], method=method)["average"][0]
        for method in ["recursion", "brute"]
    )
    np.testing.assert_allclose(np.diff(fast), np.diff(slow), atol=1e-8)


@pytest.mark.parametrize(
    "name", ["hgb", "xgb frame", "lgbm frame", "lgbm frame booster"]
)
def test_categories_in_another_order_give_the_same_model(name):
    if name == "xgb frame" and not hasattr(xgboost.Booster, "get_categories"):
        pytest.skip("before 3.1, XGBoost itself takes a frame's codes as they are")
    model, X, y, X_test, _ = case(name)
    kinds = X["kind"].cat.reorder_categories(X["kind"].cat.categories[::-1])
    budget = sum(tree_sizes(model)) // 4
    again = mdep.compress(model, X.assign(kind=kinds), y, max_nodes=budget, **QUICKLY)
    assert np.array_equal(outputs(again, X_test), outputs(small(name), X_test))


def test_a_booster_takes_a_dmatrix_and_not_a_dataset():
    wrapper, X, y, X_test, _ = case("xgb marked")
    rows, held = (xgboost.DMatrix(each, missing=-999) for each in (X, X_test))
    budget = sum(tree_sizes(wrapper)) // 4
    result = mdep.compress(wrapper.get_booster(), rows, y, max_nodes=budget, **QUICKLY)
    assert np.array_equal(
        result.predict(held), outputs(small("xgb marked"), X_test)[:, 1]
    )
    for extra, cause in [
        ({"weight": 1 + y}, "weights"),
        ({"base_margin": y}, "base_margin"),
        ({"feature_types": list("qqqcqq"), "enable_categorical": True}, "categories"),
    ]:
        with pytest.raises(ValueError, match=f"DMatrix with.*{cause}"):
            mdep.compress(wrapper.get_booster(), xgboost.DMatrix(X, **extra), y)
    with pytest.raises(TypeError, match="Dataset"):
        mdep.compress(case("lgbm booster").model, lightgbm.Dataset(X, y))


@pytest.mark.parametrize("name", ["xgb", "lgbm", "forest", "gb", "hgb three"])
def test_a_compressed_model_can_be_compressed_and_trained_again(name):
    _, X, y, *_ = case(name)
    assert sum(tree_sizes(mdep.compress(small(name), X, max_nodes=50, **QUICKLY))) <= 50
    assert clone(small(name)).fit(X, y).score(X, y) > 0.7
    if name == "xgb":
        more = XC(n_estimators=2).fit(X, y, xgb_model=small(name).get_booster())
        assert len(tree_sizes(more)) == len(tree_sizes(small(name))) + 2


@pytest.mark.parametrize(
    "model",
    [
        HGBR(interaction_cst="no_interactions", max_iter=30),
        XR(interaction_constraints="[[0], [1], [2], [3], [4], [5]]", **XGB),
        LR(interaction_constraints=[[place] for place in range(6)], **QUIET),
    ],
    ids=type,
)
def test_features_that_were_kept_apart_stay_apart(model):
    X, y = DENSE, DENSE[:, 0] * DENSE[:, 1] + DENSE[:, 0] + DENSE[:, 1]
    result = mdep.compress(model.fit(X, y), X, y, **QUICKLY)
    corners = np.zeros((4, 6))
    corners[:, :2] = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    assert abs(result.predict(corners) @ [1, -1, -1, 1]) < 1e-5
    assert np.ptp(result.predict(corners)) > 2


@pytest.mark.parametrize("model", [XC(**XGB), LC(**QUIET), HGB(max_iter=9)], ids=type)
def test_names_of_features_and_categories_stay_as_they_are(model):
    _, X, y, X_test, _ = case("hgb")
    X, X_test = (
        each.assign(kind=each["kind"].cat.rename_categories("é{}".format)).rename(
            columns={"x0": "größe", "x1": "日本"}
        )
        for each in (X, X_test)
    )
    if isinstance(model, XC):
        model.set_params(enable_categorical=True)
    result = mdep.compress(model.fit(X, y), X, y, **QUICKLY)
    assert list(result.feature_names_in_) == list(model.feature_names_in_)
    assert np.mean(result.predict(X_test) == model.predict(X_test)) > 0.8
    if isinstance(model, XC):
        swapped = xgboost.DMatrix(np.ones((9, 7)), feature_names=list(X)[::-1])
        with pytest.raises(ValueError, match="other feature names"):
            mdep.compress(model.get_booster(), swapped)


def squared(y, predicted):
    return predicted - y, np.ones(len(y))


FEW = {"n_estimators": 3, "n_jobs": 1}
REFUSED = [
    (LR(linear_tree=True, **QUIET), "linear trees"),
    (LR(reg_sqrt=True, **QUIET), "reg_sqrt"),
    (LR(objective=squared, **QUIET), "custom objective"),
    (XR(objective=squared, **FEW), "custom objective"),
    (XC(objective="binary:hinge", **FEW), "binary:hinge"),
    (XR(booster="gblinear", **FEW), "gblinear"),
    (
        ensemble.GradientBoostingRegressor(n_estimators=3, init=LinearRegression()),
        "init",
    ),
    (ensemble.BaggingClassifier(KNeighborsClassifier(), 3), "KNeighborsClassifier"),
]


@pytest.mark.usefixtures("quick_fits")
@pytest.mark.parametrize(("model", "cause"), REFUSED, ids=[each[1] for each in REFUSED])
def test_what_cannot_be_honoured_is_refused_by_name(model, cause):
    model.fit(DENSE, y := target("two", "dense"))
    with pytest.raises(ValueError, match=f"{cause}.*mdep.distill"):
        mdep.compress(model, DENSE, y)
    with warnings.catch_warnings(action="ignore"):
        small = mdep.distill(model, DENSE[:300], max_size=10, **QUICKLY)
    ours, theirs = (
        outputs(each, DENSE).reshape(1200, -1)[:, -1] for each in (small, model)
    )
    assert np.corrcoef(ours, theirs)[0, 1] > 0.8


def test_other_refusals():
    y = target("three", "dense")
    for model in [ensemble.RandomForestClassifier(2), XC(**FEW)]:
        model.fit(DENSE, DENSE[:, :2] > 0)
        with pytest.raises(ValueError, match=r"several labels.*honour\.$"):
            mdep.compress(model, DENSE)
    with pytest.raises(TypeError, match="IsolationForest, which cannot be compressed"):
        mdep.compress(ensemble.IsolationForest(n_estimators=2).fit(DENSE), DENSE)
    for unfitted in [XC(), LC(), HGB(), ensemble.ExtraTreesRegressor()]:
        with pytest.raises(ValueError, match="is not fitted"):
            mdep.compress(unfitted, DENSE, y)
    for name in ["xgb", "lgbm booster", "hgb three"]:
        with pytest.raises(TypeError, match=r"mdep\.compress"):
            mdep.prune(*case(name)[:3])


def test_the_guard_stops_a_wrong_reader(monkeypatch):
    read = sklearn_models.read_tree

    def misread(*arguments):
        tree = read(*arguments)
        tree.nodes["missing_left"] ^= True
        return tree

    monkeypatch.setattr(sklearn_models, "read_tree", misread)
    with pytest.raises(RuntimeError, match="could not read"):
        mdep.compress(*case("forest holes")[:3], **QUICKLY)


def test_the_guard_stops_a_wrong_writer(monkeypatch):
    write = lightgbm_models.write_text_tree

    def miswrite(tree, *rest):
        return write(tree._replace(values=1.01 * tree.values), *rest)

    monkeypatch.setattr(lightgbm_models, "write_text_tree", miswrite)
    with pytest.raises(RuntimeError, match="could not write"):
        mdep.compress(*case("lgbm")[:3], **QUICKLY)


def test_the_guard_stops_a_model_that_is_wrong_only_row_by_row(monkeypatch):
    model, X, y, *_ = case("xgb")
    predict = XC.predict_proba

    def wrong_alone(self, X):
        return predict(self, X) + 0.01 * (len(X) == 1 and self is not model)

    monkeypatch.setattr(XC, "predict_proba", wrong_alone)
    with pytest.raises(RuntimeError, match="could not write"):
        mdep.compress(model, X, y, **QUICKLY)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_xgboost_split_of_only_the_missing_values_is_read_again():
    nodes = make_nodes(
        [1, -1, -1], right=[2, -1, -1], threshold=-np.inf, missing_left=True
    )
    stump = Tree(nodes, np.array([[0.0], [1], [2]]), np.ones(3))
    written = open_format(case("xgb").model).write([[stump]])
    assert open_format(written).ensemble.trees[0][0].nodes["threshold"][0] == -np.inf
