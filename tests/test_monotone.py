"""A monotone model stays monotone, for every input."""

import itertools
import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

import mdep
from mdep.formats.families import open_format
from tests.tree_models import HGB, HGBR, LC, LR, QUICKLY, QUIET, XC, XGB, XR, tree_sizes

pytestmark = [
    pytest.mark.usefixtures("quick_fits"),
    pytest.mark.filterwarnings("ignore:The result seems much worse"),
]
FOREST = {"n_estimators": 10, "random_state": 0}
MAKERS = {
    "forest": lambda signs: ensemble.RandomForestClassifier(
        monotonic_cst=signs, **FOREST
    ),
    "extra values": lambda signs: ensemble.ExtraTreesRegressor(
        monotonic_cst=signs, **FOREST
    ),
    "hgb": lambda signs: HGB(monotonic_cst=signs, max_iter=20),
    "hgb values": lambda signs: HGBR(monotonic_cst=signs, max_iter=20, loss="poisson"),
    "xgb": lambda signs: XC(monotone_constraints=tuple(signs), **XGB),
    "xgb values": lambda signs: XR(monotone_constraints=tuple(signs), **XGB),
    "xgb three": lambda signs: XC(monotone_constraints=tuple(signs), **XGB),
    "lgbm": lambda signs: LC(monotone_constraints=signs, **QUIET),
    "lgbm values": lambda signs: LR(
        monotone_constraints=signs, monotone_constraints_method="advanced", **QUIET
    ),
}


def wavy(seed, name):
    """Rows whose labels go against any constraint, here and there."""
    generator = np.random.default_rng(seed)
    X, signs = generator.normal(size=(1000, 4)), generator.permutation([1, -1, 1, 0])
    score = X @ signs + 2 * np.sin(3 * X[:, :2]).sum(axis=1) + X[:, 2] * X[:, 3]
    if seed % 2 and name.startswith(("hgb", "xgb", "lgbm")):
        X[generator.random(X.shape) < 0.1] = np.nan
    if name.endswith("values"):
        return X, np.exp(score / 5), signs.tolist()
    return X, np.digitize(score, [-1, 1] if "three" in name else [1]), signs.tolist()


def scores(model, X):
    if isinstance(model, xgboost.XGBModel):
        return model.predict(X, output_margin=True)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    return model.predict(X)


def worst_step(model, signs, has_gaps=False):
    """Sweep each feature through its range, from rows far wider than the given ones."""
    generator, worst = np.random.default_rng(0), 0
    starts = generator.normal(scale=2, size=(60, len(signs)))
    starts[generator.random(starts.shape) < 0.1 * has_gaps] = np.nan
    for feature in np.flatnonzero(signs):
        X = starts.repeat(200, axis=0)
        X[:, feature] = np.tile(np.linspace(-4, 4, 200), 60)
        steps = np.diff(scores(model, X).reshape(60, 200, -1), axis=1)
        worst = min(worst, (signs[feature] * steps).min())
    return worst


@pytest.mark.parametrize(("name", "seed"), list(itertools.product(MAKERS, range(4))))
def test_no_constraint_is_broken(name, seed):
    X, y, signs = wavy(seed, name)
    model = MAKERS[name](signs).fit(X, y)
    n_nodes = sum(tree_sizes(model)) // [3, 5, 10, 20][seed]
    small = mdep.compress(model, X, y if seed else None, max_nodes=n_nodes, **QUICKLY)
    assert worst_step(small, signs, np.isnan(X).any()) >= -1e-15
    assert worst_step(small, [-sign for sign in signs]) < 0  # so it is no constant
    assert open_format(small).signs[np.flatnonzero(signs)].tolist() == [
        sign for sign in signs if sign
    ]


def test_the_result_declares_its_constraints():
    X, y, signs = wavy(0, "")
    small = {
        name: mdep.compress(MAKERS[name](signs).fit(X, y), X, y, **QUICKLY)
        for name in ["forest", "hgb", "xgb", "lgbm"]
    }
    assert small["forest"].monotonic_cst == small["hgb"].monotonic_cst == signs
    assert small["forest"][0].monotonic_cst == signs
    config = json.loads(small["xgb"].get_booster().save_config())["learner"]
    declared = config["gradient_booster"]["tree_train_param"]["monotone_constraints"]
    assert json.loads(f"[{declared[1:-1]}]") == signs
    text = small["lgbm"].booster_.model_to_string()
    assert (
        lightgbm.Booster(model_str=text).dump_model()["monotone_constraints"] == signs
    )


def test_the_trees_show_what_a_saved_xgboost_model_forgot(tmp_path):
    X, y, signs = wavy(0, "values")
    MAKERS["xgb values"](signs).fit(X, y).save_model(tmp_path / "model.json")
    (loaded := XR()).load_model(tmp_path / "model.json")
    assert worst_step(mdep.compress(loaded, X, y, **QUICKLY), signs) == 0
    free = XR(**XGB).fit(X, y)
    assert worst_step(mdep.compress(free, X, y, **QUICKLY), signs) < 0


def test_constraints_by_name_follow_their_columns_past_a_category():
    X, y, signs = wavy(0, "values")
    frame = pd.DataFrame(X, columns=list("abcd")).assign(d=np.digitize(X[:, 3], [0, 1]))
    model = HGBR(monotonic_cst={"a": signs[0]}, categorical_features=["d"], max_iter=20)
    small = mdep.compress(model.fit(frame, y), frame, y, max_nodes=400, **QUICKLY)
    swept = [small.predict(frame.assign(a=value)) for value in np.linspace(-3, 3, 50)]
    steps = signs[0] * np.diff(swept, axis=0)
    assert steps.min() >= 0 < steps.max()


def test_bagged_members_may_see_the_features_in_any_order():
    X, y, _ = wavy(0, "values")
    member = DecisionTreeRegressor(monotonic_cst=[1, 1, 1])
    model = ensemble.BaggingRegressor(member, max_features=3, **FOREST).fit(X, y)
    assert worst_step(mdep.compress(model, X, y, **QUICKLY), [1] * 4) >= -1e-15
