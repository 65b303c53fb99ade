"""The three estimators, as scikit-learn expects them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mdep
from mdep.estimators.trainer import bagged_trees

X, Y = make_classification(300, 6, n_informative=4, random_state=0)
QUICK = mdep.MDEP(n_generations=10)
RANDOM_SPLIT = "Repeated rows change the random split and the bootstrap draws."


def expected_failures(estimator):
    return {
        "check_sample_weight_equivalence_on_dense_data": RANDOM_SPLIT,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_SPLIT,
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        # One check sets no seed, and a bootstrap may then draw only rows of weight 0.
        mdep.PrunedClassifier(
            bagged_trees().set_params(n_estimators=8), QUICK, random_state=0
        ),
        mdep.PrunedRegressor(bagged_trees(False).set_params(n_estimators=8), QUICK),
        mdep.PrunedClassifier(
            RandomForestClassifier(8), QUICK, oob=True, random_state=0
        ),
        mdep.CEPCVClassifier(bagged_trees().set_params(n_estimators=8)),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "kind", [mdep.PrunedClassifier, mdep.PrunedRegressor, mdep.CEPCVClassifier]
)
def test_defaults_cross_validate_clone_and_pickle(kind):
    X_own, y = (
        make_regression(300, 3, random_state=0)
        if kind is mdep.PrunedRegressor
        else (X, Y)
    )
    model = kind(random_state=0)
    assert cross_val_score(model, X_own, y, cv=2).mean() > 0.65
    expected = model.fit(X_own, y).predict(X_own)
    assert np.array_equal(clone(model).fit(X_own, y).predict(X_own), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X_own), expected)


@pytest.mark.parametrize("kind", [mdep.PrunedClassifier, mdep.PrunedRegressor])
def test_a_frozen_pool_is_never_refitted_in_a_grid_search(kind, monkeypatch):
    pool = (
        RandomForestClassifier
        if kind is mdep.PrunedClassifier
        else RandomForestRegressor
    )
    forest = pool(20, random_state=0).fit(X[:100], Y[:100])
    monkeypatch.setattr(pool, "fit", lambda *_, **__: pytest.fail("refitted"))
    grid = {"max_size": [3, 9], "method__n_generations": [5, 10]}
    search = GridSearchCV(
        kind(FrozenEstimator(forest), random_state=0), grid, cv=2, error_score="raise"
    )
    best = search.fit(X[100:], Y[100:]).best_estimator_
    assert type(best.estimator_) is pool and best.method.n_generations in (5, 10)
    assert [tree.random_state for tree in best.estimator_] == [
        forest[i].random_state for i in best.selection_.indices
    ]


def test_rows_are_set_aside_unless_out_of_bag():
    def n_trained(**options):
        model = mdep.PrunedClassifier(BaggingClassifier(), QUICK, **options).fit(X, Y)
        return len(model.estimator_.estimators_samples_[0])

    assert (
        n_trained(),
        n_trained(validation_fraction=0.5),
        n_trained(oob=True, max_size=5),
    ) == (
        210,
        150,
        300,
    )


def test_weights_reach_the_end_of_a_pipeline():
    pipeline = make_pipeline(
        StandardScaler(), RandomForestClassifier(5, bootstrap=False)
    )
    table = pd.DataFrame(X).add_prefix("f")
    model = mdep.PrunedClassifier(pipeline, QUICK, random_state=0).fit(
        table, Y, sample_weight=Y
    )
    assert model.predict(table).all() and list(model.feature_names_in_) == list(table)


def test_a_pruned_list_votes_as_the_whole_list_did():
    pool = [LogisticRegression(), RidgeClassifier(1e9, class_weight={0: 9, 1: 1})]
    model = mdep.PrunedClassifier(pool, "best_individual", random_state=0).fit(X, Y)
    assert [type(member) for member in model.estimator_] == [LogisticRegression]
    assert set(model.predict_proba(X).flat) == {0, 1}
    assert np.array_equal(model.predict(X), model.estimator_[0].predict(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            mdep.PrunedClassifier(oob=True, validation_fraction=0.5),
            "validation_fraction",
        ),
        (mdep.PrunedClassifier(validation_fraction=1), "validation_fraction"),
        (mdep.PrunedClassifier(RandomForestRegressor()), "wrong kind"),
        (mdep.PrunedRegressor(RandomForestClassifier()), "wrong kind"),
        (mdep.PrunedClassifier(LogisticRegression()), "Supported are"),
        (
            mdep.PrunedClassifier(FrozenEstimator(RandomForestClassifier())),
            "not fitted",
        ),
        (mdep.PrunedClassifier([("a", LogisticRegression())]), "holds a tuple"),
        (mdep.CEPCVClassifier(n_neighbors=0), "n_neighbors"),
        (mdep.CEPCVClassifier(n_neighbors="many"), "n_neighbors"),
        (mdep.CEPCVClassifier(min_correct=8), "min_correct"),
        (mdep.CEPCVClassifier(fallback="none"), "fallback"),
        (mdep.CEPCVClassifier(window_size=3), "window_size"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, Y)


def test_weights_follow_metadata_routing():
    with config_context(enable_metadata_routing=True):
        forest = RandomForestClassifier(5, bootstrap=False).set_fit_request(
            sample_weight=True
        )
        model = mdep.PrunedClassifier(make_pipeline(forest), QUICK, random_state=0)
        assert model.fit(X, Y, sample_weight=Y).predict(X).all()


@pytest.mark.parametrize("wrap", [lambda forest: forest, make_pipeline])
def test_a_pool_that_declines_the_weights_does_not_get_them(wrap):
    with config_context(enable_metadata_routing=True):
        forest = RandomForestClassifier(5, bootstrap=False)
        pool = wrap(forest.set_fit_request(sample_weight=False))
        model = mdep.PrunedClassifier(pool, QUICK, random_state=0)
        assert not model.fit(X, Y, sample_weight=Y).predict(X).all()


@pytest.mark.parametrize("kind", [mdep.PrunedClassifier, mdep.CEPCVClassifier])
def test_the_pool_may_be_a_search(kind):
    forest = make_pipeline(StandardScaler(), RandomForestClassifier(5, bootstrap=False))
    search = GridSearchCV(forest, {"randomforestclassifier__max_depth": [1, 4]}, cv=2)
    model = kind(search, random_state=0)
    assert model.fit(X, Y).score(X, Y) > 0.8
    if kind is mdep.PrunedClassifier:
        assert model.fit(X, Y, sample_weight=Y + 1e-9).predict(X).mean() > 0.7
