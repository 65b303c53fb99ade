"""What a written model says of itself is true, so its library can go on using it."""

import json
import pickle
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.inspection import partial_dependence

import mdep
from mdep.compression import given
from tests.tree_models import (
    DENSE,
    HGB,
    LC,
    LR,
    NAMES,
    QUICKLY,
    QUIET,
    SIGNAL,
    case,
    outputs,
    tree_sizes,
)

pytestmark = pytest.mark.usefixtures("quick_fits")


def test_a_booster_keeps_its_settings_through_more_rounds_and_compressions():
    y = DENSE[:, 0] * DENSE[:, 1] + DENSE[:, 0] + DENSE[:, 1]
    apart = str([[place] for place in range(6)])
    settings = {"eta": 0.11, "max_depth": 3, "interaction_constraints": apart}
    rows = xgboost.DMatrix(DENSE, y)
    model = xgboost.train({**settings, "num_parallel_tree": 2}, rows, 30)
    small = mdep.compress(model, DENSE, y, max_nodes=300, **QUICKLY)
    small = pickle.loads(pickle.dumps(small))
    kept = json.loads(small.save_config())["learner"]["gradient_booster"]
    assert float(kept["tree_train_param"]["eta"]) == pytest.approx(0.11)
    assert kept["tree_train_param"]["max_depth"] == "3"
    assert int(kept["gbtree_model_param"]["num_trees"]) == len(tree_sizes(small))
    corners = np.zeros((4, 6))
    corners[:, :2] = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    for later in [
        mdep.compress(small, DENSE, y, max_nodes=100, **QUICKLY),
        xgboost.train({}, rows, 10, xgb_model=small),
    ]:
        assert abs(outputs(later, corners) @ [1, -1, -1, 1]) < 1e-5


@pytest.mark.parametrize("is_sampled", [False, True])
def test_leaves_count_rows_and_not_weights(is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(given, "TRANSFER_BYTES", 0)
    X = np.random.default_rng(0).normal(size=(4000, 3))
    y = X[:, 0] + X[:, 1] > 1.8
    model = LC(class_weight="balanced", **QUIET).fit(X, y)
    small = mdep.compress(model, X, y, **QUICKLY)
    base = small.predict(X[:1], pred_contrib=True)[0, -1]
    assert base == pytest.approx(small.predict(X, raw_score=True).mean(), abs=0.3)

    model = HGB(class_weight="balanced", max_iter=40, max_depth=1).fit(X, y)
    small = mdep.compress(model, X, y, max_nodes=60, **QUICKLY)
    fast, slow = (
        partial_dependence(
            small, X, [2], method=method, response_method="decision_function"
        )["average"].mean()
        for method in ["recursion", "brute"]
    )
    assert fast + small._baseline_prediction.item() == pytest.approx(slow, abs=0.3)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("name", ["lgbm booster", "lgbm values booster"])
def test_a_lightgbm_booster_can_be_refitted(name, is_loaded):
    model, X, y, X_test, y_test = case(name)
    if is_loaded:
        model = lightgbm.Booster(model_str=model.model_to_string())
    small = mdep.compress(model, X, y, max_nodes=400, **QUICKLY)
    own, theirs = (
        [tree["shrinkage"] for tree in each.dump_model()["tree_info"]]
        for each in (small, model)
    )
    assert own == theirs[: len(own)]
    found = small.refit(X, y, decay_rate=0.5).predict(X_test)
    assert "values" in name or 0 < found.min() < found.max() < 1
    errors = [np.mean((each - y_test) ** 2) for each in (found, small.predict(X_test))]
    assert errors[0] < 1.5 * errors[1]


@pytest.mark.parametrize("name", NAMES)
def test_a_budget_that_is_met_already_gives_an_unchanged_copy(name):
    model, X, y, X_test, _ = case(name)
    for budget in [{"max_nodes": sum(tree_sizes(model))}, {"max_bytes": 10**9}]:
        same = mdep.compress(model, X, y, **budget, **QUICKLY)
        assert same is not model and tree_sizes(same) == tree_sizes(model)
        assert np.array_equal(outputs(same, X_test), outputs(model, X_test))
        for attribute in ["feature_importances_", "oob_score_", "best_iteration"]:
            own, theirs = (getattr(each, attribute, 0) for each in (same, model))
            assert np.array_equal(own, theirs)


def test_a_booster_that_kept_its_unused_rounds_keeps_to_its_budget():
    _, X, y, X_test, y_test = case("lgbm")
    model = lightgbm.train(
        {"objective": "binary", "eta": 0.7, "early_stopping_round": 5, "verbose": -1},
        lightgbm.Dataset(X, y),
        valid_sets=[lightgbm.Dataset(X_test, y_test)],
        keep_training_booster=True,
    )
    stored = sum(tree_sizes(model))
    for budget in [stored, stored - 1]:
        same = mdep.compress(model, X, y, max_nodes=budget, **QUICKLY)
        assert (same.num_trees() == model.num_trees()) == (budget == stored)
        assert np.array_equal(same.predict(X_test), model.predict(X_test))


@pytest.mark.parametrize(
    "name", ["gb", "gb three", "gb values", "hgb", "hgb three", "forest", "bagging"]
)
def test_a_warm_start_trains_on(name):
    model, X, y, *_ = case(name)
    small = mdep.compress(model, X, y, **QUICKLY)
    before, score = tree_sizes(small), small.score(X, y)
    count = "max_iter" if name.startswith("hgb") else "n_estimators"
    small.set_params(warm_start=True, **{count: getattr(small, count) + 5})
    with warnings.catch_warnings(action="ignore"):
        after = tree_sizes(small.fit(X, y))
    assert after[: len(before)] == before and len(after) > len(before)
    assert small.score(X, y) >= score - 0.01


@pytest.mark.parametrize("spread", [1, 3000])
def test_a_byte_budget_is_used_however_unevenly_nodes_are_priced(spread):
    """A LightGBM set has a bit for each code, up to its largest."""
    kinds = np.random.default_rng(0).integers(30, size=len(DENSE))
    X = pd.DataFrame(DENSE).add_prefix("x").assign(kind=10 + spread * kinds)
    y = SIGNAL + np.sin(kinds)
    model = LR(min_data_per_group=5, **{**QUIET, "n_estimators": 40})
    model.fit(X[:900], y[:900], categorical_feature=["kind"])
    whole = len(pickle.dumps(model))
    for share in [0.1, 0.3, 0.8]:
        budget = int(share * whole)
        small = mdep.compress(model, X[:900], y[:900], max_bytes=budget, **QUICKLY)
        assert 0.75 * budget < len(pickle.dumps(small)) <= budget
        assert small.score(X[900:], y[900:]) > 0.6


def test_a_byte_budget_with_room_for_no_split_says_so():
    model, X, y, *_ = case("forest")
    least = len(pickle.dumps(mdep.compress(model, X, y, max_nodes=1, **QUICKLY)))
    with pytest.warns(UserWarning, match="predicts a constant"):
        mdep.compress(model, X, y, max_bytes=least + 20, **QUICKLY)
