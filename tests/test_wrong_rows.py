"""Rows that would give a wrong result in silence: seen, out of order or one-sided."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification

import mdep
from mdep.compression.teachers import OwnTrees
from mdep.compression.validation import evenness, fills_the_rest
from tests.tree_models import HGB, LC, LR, QUICKLY, XC, XR

pytestmark = [
    pytest.mark.usefixtures("quick_fits"),
    pytest.mark.filterwarnings("ignore:X does not have valid"),  # LightGBM 4.6's own
]
X, Y = make_classification(6000, 10, n_informative=6, flip_y=0.1, random_state=0)
FRAME = pd.DataFrame(X[:400], columns=[f"column {9 - place}" for place in range(10)])
TURNED = FRAME.sort_index(axis=1)
LIGHT = LC(n_estimators=10, verbose=-1, n_jobs=1)
BOOSTED = {
    "xgb": XC(n_estimators=40, n_jobs=1),
    "xgb values": XR(n_estimators=40, n_jobs=1),
    "lgbm": LC(n_estimators=40, verbose=-1, n_jobs=1),
    "hgb": HGB(max_iter=40),
}


def certify(model, given, rows):
    promise = {"validation": (rows, None), "max_disagreement": 0.2, "threshold": 0.5}
    return mdep.compress(model, given, **promise, **QUICKLY)


@pytest.mark.parametrize("name", BOOSTED)
def test_a_boosted_models_training_rows_certify_nothing(name):
    model = clone(BOOSTED[name]).fit(X[:1500], Y[:1500])
    for given, rows in [(None, X[:1500]), (X[:600], X[600:1500]), (X[1500:], X[:1500])]:
        with pytest.raises(ValueError, match="rows that the model trained on"):
            certify(model, given, rows)
    certify(model, None, X[1500:3000])


@pytest.mark.parametrize("name", BOOSTED)
def test_new_rows_are_never_too_even(name):
    student = OwnTrees(clone(BOOSTED[name]).fit(X[:1500], Y[:1500])).student()
    generator = np.random.default_rng(0)
    for count in [1, 2, 30, 130, 300, 1000] * 8:
        rows = student.read(X[1500 + generator.choice(4500, count, replace=False)])
        assert evenness(student.opened, rows) < 3


def test_a_balanced_design_is_not_taken_for_the_training_rows():
    grid = np.indices([8, 8, 6]).reshape(3, -1).T
    effects = np.random.default_rng(0).normal(size=len(grid))
    rows = np.tile(grid, (25, 1))
    model = LR(verbose=-1, n_jobs=1).fit(rows, np.tile(effects, 25))
    student = OwnTrees(model).student()
    assert evenness(student.opened, student.read(rows[:1152])) > 4
    for given in [rows, None]:
        certify(model, given, rows[:1152])


def test_the_rest_of_a_forests_training_rows_certifies_nothing():
    forest = ensemble.RandomForestClassifier(10, random_state=0).fit(X[:1500], Y[:1500])
    with pytest.raises(ValueError, match="rows that the model trained on"):
        certify(forest, X[:1100], X[1100:1500])
    student = OwnTrees(forest).student()
    for count in [10, 1100, 1490, 1499, 1500]:
        for new in [X[1500:1900], X[1500:]]:
            pair = student.read(X[:count]), student.read(new)
            assert not fills_the_rest(student.opened, *pair)


AROUND = {
    "plain": LIGHT,
    "after a sampler": make_pipeline(SMOTE(random_state=0), LIGHT),
    "calibrated": CalibratedClassifierCV(LIGHT, cv=2),
    "voting": ensemble.VotingClassifier([("a", LIGHT), ("b", LIGHT)], voting="soft"),
    "stacked": ensemble.StackingClassifier([("a", LIGHT)], cv=2),
}


@pytest.mark.parametrize("name", AROUND)
def test_columns_that_lightgbm_would_misread_are_refused(name):
    model, y = clone(AROUND[name]).fit(FRAME, Y[:400]), Y[:400]
    calls = [
        lambda: mdep.distill(model, TURNED),
        lambda: mdep.report(model, model, TURNED, y),
        lambda: mdep.prune([model, model], TURNED, y),
    ]
    if name == "plain":
        calls += [
            lambda: mdep.compress(model, TURNED),
            lambda: mdep.compress(model.booster_, TURNED),
            lambda: mdep.compress([model, model], TURNED),
            lambda: mdep.compress(model, FRAME, validation=(TURNED, y)),
        ]
    for call in calls:
        with pytest.raises(ValueError, match="columns in another order"):
            call()


def test_a_step_that_picks_columns_by_name_takes_any_order():
    picker = make_column_transformer(("passthrough", list(FRAME)))
    model = make_pipeline(picker, clone(LIGHT)).fit(FRAME, Y[:400])
    one, other = (mdep.compress(model, rows, **QUICKLY) for rows in (FRAME, TURNED))
    assert np.array_equal(one.predict_proba(FRAME), other.predict_proba(FRAME))


@pytest.mark.parametrize("model", [ensemble.RandomForestClassifier(10), LIGHT])
@pytest.mark.parametrize("classes", [["no", "yes"], ["no", "yes", "unsure"]])
def test_a_class_that_y_lacks_is_named(model, classes):
    y = np.array(classes)[np.arange(600) % len(classes)]
    model = clone(model).fit(X[:600], y)
    with pytest.warns(UserWarning) as caught:
        mdep.compress(model, X[:600][y != "yes"], y[y != "yes"], **QUICKLY)
    assert any("y has no rows of {'yes'}" in str(each.message) for each in caught)
