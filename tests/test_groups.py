"""Rows that come in groups, or in time."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import BaggingRegressor, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import mdep
from mdep.estimators.cepcv import other_neighbours
from mdep.judging.intervals import paired_test

GROUPS = np.arange(600) % 60
CENTRES = np.random.default_rng(0).normal(size=(60, 5))
X = CENTRES[GROUPS] + np.random.default_rng(1).normal(scale=0.01, size=(600, 5))
Y = (CENTRES[:, 0] + np.random.default_rng(2).normal(size=60) > 0)[GROUPS].astype(int)
FOREST = RandomForestClassifier(20, random_state=0)


class Spy(mdep.KeepAll):
    """Notes the targets, which in these tests number the rows."""

    seen = ()

    def search(self, problem):
        Spy.seen += (problem.y.astype(int),)
        return super().search(problem)


@pytest.fixture
def spy():
    Spy.seen = ()
    return Spy()


@pytest.mark.parametrize("cv", [GroupKFold(3), 3, None])
def test_whole_groups_give_an_honest_error(cv):
    leaky = mdep.PrunedClassifier(FOREST, "all", random_state=0).fit(X, Y)
    assert leaky.selection_.front["error"][0] < 0.01
    names = pd.Series(GROUPS).map("patient {}".format)
    honest = mdep.PrunedClassifier(FOREST, "all", cv=cv, random_state=0).fit(
        X, Y, groups=names
    )
    assert honest.selection_.front["error"][0] > 0.1


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (GroupKFold(4), GROUPS),
        (TimeSeriesSplit(4, gap=20), None),
        (PredefinedSplit(np.arange(600) // 500 - 1), None),
        ([(np.arange(600) < 100, np.arange(600) > 500)], None),
    ],
)
def test_the_last_split_sets_the_rows_aside(cv, groups, spy):
    rows = np.arange(600)
    pool = BaggingRegressor(DecisionTreeRegressor(), 2, bootstrap=False)
    pruner = mdep.PrunedRegressor(pool, spy, cv=cv).fit(X, rows, 1 + rows % 2, groups)
    training, aside = (
        cv[-1] if isinstance(cv, list) else list(cv.split(X, rows, groups))[-1]
    )
    assert Spy.seen[0].tolist() == rows[aside].tolist()
    assert (
        np.flatnonzero(np.isclose(pruner.predict(X), rows, rtol=0, atol=1e-9)).tolist()
        == rows[training].tolist()
    )


def test_cepcv_keeps_groups_whole_and_tunes_without_them():
    model = mdep.CEPCVClassifier(FOREST, "auto", cv=GroupKFold(3)).fit(
        X, Y, groups=GROUPS
    )
    aside = list(GroupKFold(3).split(X, Y, GROUPS))[-1][1]
    assert model._truth.tolist() == Y[aside].tolist()
    index = NearestNeighbors().fit(X)
    found = other_neighbours(index, X[-100:], 3, GROUPS)
    for row, own in zip(range(500, 600), found, strict=True):
        gaps = np.where(GROUPS[row] == GROUPS, np.inf, ((X - X[row]) ** 2).sum(axis=1))
        assert own.tolist() == gaps.argsort()[:3].tolist()
    two = mdep.CEPCVClassifier(FOREST, "auto", random_state=0).fit(
        X, Y, groups=GROUPS % 2
    )
    assert two.n_neighbors_ == 1


def test_groups_are_routed_and_reach_a_search_inside():
    search = GridSearchCV(FOREST, {"max_depth": [1, 2]}, cv=GroupKFold(2))
    assert (
        mdep.PrunedClassifier(search, "top_k").fit(X, Y, groups=GROUPS).score(X, Y)
        > 0.5
    )
    piped = mdep.PrunedClassifier(make_pipeline("passthrough", search), "top_k")
    assert piped.fit(X, Y, groups=GROUPS).score(X, Y) > 0.5
    with config_context(enable_metadata_routing=True):
        for unasked in [
            mdep.PrunedClassifier(FOREST, "all"),
            mdep.CEPCVClassifier(FOREST),
        ]:
            options = {"params": {"groups": GROUPS}, "error_score": "raise"}
            assert cross_val_score(unasked, X, Y, cv=GroupKFold(2), **options).min() > 0
        pruner = mdep.PrunedClassifier(
            FOREST, "top_k", cv=GroupKFold(2), random_state=0
        )
        scores = cross_val_score(
            pruner.set_fit_request(groups=True), X, Y, cv=GroupKFold(2),
            params={"groups": GROUPS}, error_score="raise",
        )  # fmt: skip
    assert scores.mean() < 0.9


@pytest.mark.parametrize("estimator", [mdep.PrunedClassifier, mdep.CEPCVClassifier])
@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"cv": 3, "validation_fraction": 0.2}, None, "cv and validation_fraction"),
        ({"cv": 1}, None, "cv"),
        ({"cv": 0.3}, None, "cv"),
        ({"cv": "time"}, None, "cv"),
        ({"cv": []}, None, "cv gives no splits"),
        ({"cv": [([0, 1], [1, 2])]}, None, "same rows"),
        ({"cv": [([0, 1], [600])]}, None, "cv must give"),
        ({"cv": [([0, 1], np.arange(0))]}, None, "both sides"),
        ({"cv": GroupKFold()}, None, "groups"),
        ({}, GROUPS[1:], "groups has 599 rows"),
        ({}, GROUPS * 0, "only one group"),
        ({}, np.where(GROUPS, GROUPS, np.nan), "groups contains missing"),
        (
            {"estimator": FrozenEstimator(RandomForestClassifier(2).fit(X, Y))},
            GROUPS,
            "groups must be None",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(estimator, options, groups, message):
    with pytest.raises((TypeError, ValueError), match=message):
        estimator(**{"estimator": FOREST, **options}).fit(X, Y, groups=groups)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_groups_that_a_split_would_break_draw_a_warning():
    with pytest.raises(ValueError, match="cv must be None with oob"):
        mdep.PrunedClassifier(FOREST, oob=True, cv=3).fit(X, Y)
    with pytest.warns(UserWarning, match="both sides"):
        mdep.PrunedClassifier(FOREST, "all", cv=KFold()).fit(X, Y, groups=GROUPS)


@pytest.mark.parametrize("cv", [None, GroupKFold(4), 4, TimeSeriesSplit(4)])
def test_compare_chooses_and_tests_where_it_is_told(cv, spy):
    rows = np.arange(600)
    table, weights = rows[:, None] + X[:, :2], np.sign(rows % 7)
    groups = None if isinstance(cv, TimeSeriesSplit) else GROUPS
    found = mdep.compare(
        table, rows, {"spy": spy, "best": "best_individual"}, task="regression",
        cv=cv, groups=groups, sample_weight=weights, random_state=0,
    )  # fmt: skip
    errors = found.scores.pivot(index="split", columns="method", values="error")
    assert len(errors) == (20 if cv is None else 4)
    overlaps = []
    for split, choosing in enumerate(Spy.seen):
        testing = np.setdiff1d(np.flatnonzero(weights), choosing)
        if groups is None:
            testing = testing[testing < 120 * (split + 2)]
            assert choosing.max() < testing.min()
        else:
            assert not set(groups[choosing]) & set(groups[testing])
        assert errors["spy"][split] == pytest.approx(
            np.mean(X[testing, :2].mean(axis=1) ** 2)
        )
        overlaps.append(len(testing) / len(choosing))
    expected = paired_test(
        (errors["best"] - errors["spy"]).to_numpy(), np.mean(overlaps)
    )
    assert found.table["p_value"]["best"] == pytest.approx(expected.p_value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 3, "n_splits": 5}, "cv takes the place"),
        ({"cv": 3, "test_fraction": 0.5}, "cv takes the place"),
        ({"cv": [(range(9), range(9, 20))]}, "at least 2 splits"),
        ({"groups": Y, "scoring": "roc_auc"}, "test rows of a split.*two classes"),
    ],
)
def test_compare_refuses_splits_that_cannot_work(options, message):
    with pytest.raises(ValueError, match=message):
        mdep.compare(X > 0, Y, ["all"], **options)


def test_a_class_that_is_wholly_set_aside_draws_a_warning():
    y = np.where(np.arange(600) >= 590, 2, Y)
    with pytest.warns(UserWarning, match=r"no row of the classes \{2\}"):
        mdep.PrunedClassifier(FOREST, "all", cv=TimeSeriesSplit()).fit(X, y)
