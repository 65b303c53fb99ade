"""`report` with no labels, and the certificate."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import mdep
from mdep.judging.bounds import rows_needed, share_at_most
from tests.tree_models import HGB, QUICKLY, case, outputs, tree_sizes

pytestmark = pytest.mark.usefixtures("quick_fits")


def exact_bound(count, n_rows, confidence=0.95):
    test = stats.binomtest(int(count), n_rows, alternative="less")
    return test.proportion_ci(confidence).high


def pair(name):
    model, X, y, X_test, y_test = case(name)
    n_nodes = sum(tree_sizes(model)) // 5
    return (
        model,
        mdep.compress(model, X, y, max_nodes=n_nodes, **QUICKLY),
        X_test,
        y_test,
    )


def test_the_bound_is_scipys():
    for count, n_rows in [(0, 299), (10, 1000), (7, 8), (5, 5)]:
        for confidence in [0.8, 0.95, 0.999]:
            expected = exact_bound(count, n_rows, confidence)
            assert share_at_most(count, n_rows, confidence) == pytest.approx(expected)
    for share in np.geomspace(0.001, 0.5, 30):
        needed = rows_needed(share, 0.9)
        assert (
            share_at_most(0, needed, 0.9) <= share < share_at_most(0, needed - 1, 0.9)
        )


@pytest.mark.parametrize("name", ["forest", "lgbm frame", "xgb booster", "pipeline"])
def test_a_report_without_labels_counts_what_changed(name):
    model, small, X, _ = pair(name)
    table = mdep.report(model, small, X)
    full, own = (outputs(each, X).astype(float) for each in (model, small))
    if full.ndim == 1:
        full, own = np.column_stack([1 - full, full]), np.column_stack([1 - own, own])
    changed, shifts = full.argmax(1) != own.argmax(1), np.abs(own - full).max(axis=1)
    row = table.loc["pruned"]
    assert row["changed"] == pytest.approx(changed.mean()) and changed.any()
    assert row["changed_at_most"] == pytest.approx(exact_bound(changed.sum(), 400))
    assert row["mean_shift":"largest_shift"].tolist() == pytest.approx(
        [shifts.mean(), np.median(shifts), shifts.max()], abs=1e-6
    )
    assert abs(row["drift"]) == pytest.approx(
        np.abs((own - full).mean(0)).max(), abs=1e-6
    )
    assert not table.loc["full", "changed":"drift"].any() and "score" not in table


def test_thresholds_shifts_and_weights():
    model, small, X, _ = pair("lgbm")
    full, own = (each.predict_proba(X)[:, 1] for each in (model, small))
    changed = (full >= 0.2) != (own >= 0.2)
    weights = np.random.default_rng(0).integers(3, size=400)
    table = mdep.report(model, small, X, threshold=0.2, sample_weight=weights)
    repeated = mdep.report(model, small, X.repeat(weights, axis=0), threshold=0.2)
    assert table["changed"]["pruned"] == pytest.approx(
        np.average(changed, weights=weights)
    )
    shifts = slice("mean_shift", "mean_prediction")
    pd.testing.assert_frame_equal(table.loc[:, shifts], repeated.loc[:, shifts])
    assert table["changed_at_most"]["pruned"] > repeated["changed_at_most"]["pruned"]

    model, small, X, _ = pair("hgb values")
    full, own = model.predict(X), small.predict(X)
    for options, expected in [
        ({}, np.nan),
        ({"max_shift": 2}, np.mean(np.abs(own - full) > 2)),
        ({"threshold": 105}, np.mean((own >= 105) != (full >= 105))),
    ]:
        found = mdep.report(model, small, X, **options)["changed"]["pruned"]
        assert found == pytest.approx(expected, nan_ok=True)


def test_each_group_gets_the_report_of_its_own_rows():
    model, small, X, y = pair("forest")
    groups = pd.Series(np.where(X[:, 0] > 0, "<b>", None), dtype=object)
    groups[np.flatnonzero(y)[:5]] = "only ones"
    table = mdep.report(model, small, X, y, groups=groups, scoring="roc_auc")
    assert table.loc["pruned", "rows"].tolist()[::2] == [400, 5]
    assert np.isnan(table.loc[("pruned", "only ones"), "score"])
    assert table.loc["pruned", "rows"].iloc[-1] == groups.isna().sum()
    own = (groups == "<b>").to_numpy()
    alone = mdep.report(model, small, X[own], y[own], scoring="roc_auc")
    found = table.xs("<b>", level="group").rename_axis(None)
    pd.testing.assert_frame_equal(
        *(each.drop(columns="predict_seconds") for each in (found, alone))
    )
    expected = roc_auc_score(y[own], small.predict_proba(X[own])[:, 1])
    assert found["score"]["pruned"] == pytest.approx(expected)


class Bent(ClassifierMixin, BaseEstimator):
    """The true probabilities of a simulation, with their log odds scaled and moved."""

    def __init__(self, slope=1, shift=0, flips=0):
        self.slope, self.shift, self.flips = slope, shift, flips

    def fit(self, X=None, y=None):
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X):
        second = 1 / (1 + np.exp(-self.slope * X[:, 0] - self.shift))
        return np.column_stack([1 - second, second])

    def predict(self, X):
        return 1 * ((X[:, 0] > 0) ^ (X[:, 1] < self.flips))


def test_a_better_score_does_not_excuse_drifted_probabilities():
    generator = np.random.default_rng(0)
    X = np.column_stack([generator.normal(0, 2, 5000), generator.random(5000)])
    model = Bent(flips=0.1).fit()
    y = 1 * (generator.random(5000) < model.predict_proba(X)[:, 1])
    rows = {
        name: mdep.report(model, Bent(*bend).fit(), X, y)
        for name, bend in {"same": (1, 0), "raised": (1, 1), "sharp": (4, 0)}.items()
    }
    verdicts = [table["verdict"]["full"] for table in rows.values()]
    assert verdicts == ["pruned is better", "pruned has drifted", "pruned has drifted"]
    raised = rows["raised"].loc["pruned"]
    assert raised["mean_observed"] == y.mean()
    assert raised["calibration_error"] == pytest.approx(
        raised["mean_prediction"] - y.mean(), abs=0.002
    )
    assert rows["same"]["calibration_error"]["pruned"] < 0.02


def test_any_two_fitted_models():
    forest, small, X_test, y_test = pair("forest")
    _, X, y, *_ = case("forest")
    members = [("linear", LogisticRegression()), ("boosted", HGB(max_iter=10))]
    for model in [
        ensemble.VotingClassifier(members),
        ensemble.VotingClassifier(members, voting="soft"),
        ensemble.StackingClassifier(members, cv=2),
        CalibratedClassifierCV(forest, cv=2),
        SVC(),
    ]:
        model.fit(X, y)
        changed = np.mean(model.predict(X_test) != small.predict(X_test))
        for first, second in [(model, small), (small, model)]:
            with warnings.catch_warnings(action="error", category=UserWarning):
                table = mdep.report(first, second, X_test, y_test)
            assert table["score"]["full"] == first.score(X_test, y_test)
            assert table["changed"]["pruned"] == pytest.approx(changed)
    line = LinearRegression().fit(X, y)
    stack = ensemble.StackingRegressor([("line", line)]).fit(X, y)
    assert list(mdep.report(stack, line, X_test).index) == ["full", "pruned"]


def test_the_plot_has_a_point_for_each_row(close_figures):
    model, small, X, _ = pair("forest")
    ax = plt.subplots()[1]
    table = mdep.report(model, small, X, threshold=0.3, ax=ax)
    changed, kept = (each.get_offsets() for each in ax.collections)
    assert len(changed) == round(400 * table["changed"]["pruned"]) == 400 - len(kept)
    assert ((changed[:, 0] >= 0.3) != (changed[:, 1] >= 0.3)).all()
    assert sum(changed[:, 0]) + sum(kept[:, 0]) == pytest.approx(
        model.predict_proba(X)[:, 1].sum()
    )


def test_a_reports_bad_input_is_named():
    model, small, X, y = pair("forest")
    for options, cause in [
        ({"scoring": "roc_auc"}, "scoring needs y"),
        ({"threshold": 20}, "threshold must be from 0 to 1"),
        ({"max_shift": -1}, "max_shift must be at least 0"),
        ({"groups": y[1:]}, "groups has 399"),
        ({"groups": ["all rows"] * 400}, "names the report's total"),
        ({"ax": True}, "ax must be Matplotlib axes"),
        ({"rivals": {"hard": SVC().fit(X, y)}, "threshold": 0.2}, "hard lacks"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            mdep.report(model, small, X, **options)
    three = case("gb three")
    with pytest.raises(ValueError, match="this model has 3 classes"):
        mdep.report(three.model, three.model, three.X_test, threshold=0.5)


@pytest.mark.parametrize(
    ("name", "share", "rule"),
    [
        ("forest", 0.1, {}),
        ("lgbm frame", 0.2, {}),
        ("xgb booster", 0.1, {"threshold": 0.2}),
        ("hgb values", 0.2, {"max_shift": 4}),
        ("lgbm poisson", 0.1, {"threshold": 2}),
    ],
)
def test_a_report_shows_what_a_certificate_proved(name, share, rule):
    model, X, y, X_new, _ = case(name)
    options = {"validation": (X_new, None), **rule, **QUICKLY}
    small, smaller = (
        mdep.compress(model, X, max_disagreement=each, **options)
        for each in [share, 2 * share]
    )
    table = mdep.report(model, small, X_new, **rule)
    assert table["changed_at_most"]["pruned"] <= share
    sizes = [sum(tree_sizes(each)) for each in (smaller, small, model)]
    assert sizes[0] <= sizes[1] < sizes[2] / 2
    with_labels = mdep.compress(model, X, y, max_disagreement=share, **options)
    assert np.array_equal(outputs(with_labels, X_new), outputs(small, X_new))


def test_a_certificate_with_other_limits():
    model, X, y, *held = case("forest")
    options = {"validation": held, **QUICKLY}
    alone = mdep.compress(model, X, max_disagreement=0.25, **options)
    close = mdep.compress(model, X, y, max_disagreement=0.25, tolerance=0.02, **options)
    assert close.score(*held) >= model.score(*held) - 0.02 > alone.score(*held)
    capped = mdep.compress(model, X, max_disagreement=0.25, max_bytes=9000, **options)
    assert tree_sizes(capped) == tree_sizes(alone)
    with pytest.raises(ValueError, match="cannot be met within the budget"):
        mdep.compress(model, X, max_disagreement=0.02, max_nodes=9, **options)
    with pytest.warns(UserWarning, match="the whole model comes back"):
        whole = mdep.compress(model, X, max_disagreement=0.0075, **options)
    assert tree_sizes(whole) == tree_sizes(model)


def test_a_certificates_bad_input_is_named():
    model, X, _, X_new, _ = case("lgbm")
    asked = {"max_disagreement": 0.01, "validation": (X_new, None)}
    for options, cause in [
        ({"validation": (X_new[:298], None)}, "at least 299 validation rows"),
        ({"confidence": 0.99}, "at least 459 validation rows, and there are 400"),
        ({"validation": None}, "max_disagreement needs validation"),
        ({"validation": (X_new, None, np.arange(400))}, "cannot have a sample_weight"),
        ({"max_disagreement": 0}, "max_disagreement must be above 0"),
        ({"max_disagreement": 2}, "max_disagreement must be from 0 to 1"),
        ({"confidence": 1}, "confidence must be above 0 and below 1"),
        ({"max_disagreement": None, "threshold": 0.2}, "only with max_disagreement"),
        ({"max_disagreement": None, "confidence": 0.9}, "only with max_disagreement"),
        ({"tolerance": 0.1}, "tolerance needs validation"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mdep.compress(model, X, **{**asked, **options})
    with pytest.raises(
        ValueError, match="For values, max_disagreement needs max_shift"
    ):
        mdep.compress(case("lgbm poisson").model, X, **asked)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_the_certificate_fails_no_more_often_than_its_confidence_allows(monkeypatch):
    """The population is a grid of equally likely rows, so the truth is exact.

    The share is just under one candidate's true disagreement, which is the hardest
    case. The candidates never depend on the validation rows, so each is fitted once.
    """
    from functools import cache

    from mdep.compression.fitting import Fitter

    generator = np.random.default_rng(0)
    population = np.indices([8] * 4).reshape(4, -1).T.astype(float)
    X = generator.choice(population, 1500)
    y = X[:, 0] + X[:, 1] * (X[:, 2] > 3) - X[:, 3] + generator.normal(size=1500) > 2
    model = HGB(max_iter=30, random_state=0).fit(X, y)
    decisions, fit, known = model.predict(population), Fitter.shaped, {}

    def fit_once(fitter, shape):
        if shape not in known:
            known[shape] = fit(fitter, shape)
        return known[shape]

    @cache
    def truth_of(small):
        return np.mean(small.predict(population) != decisions)

    def certify(share):
        held = generator.choice(population, 1000), None
        options = {"max_disagreement": share, "confidence": 0.8, "validation": held}
        return truth_of(mdep.compress(model, X, **options, **QUICKLY))

    monkeypatch.setattr(Fitter, "shaped", fit_once)
    share = certify(0.1) - 1e-9
    n_failures = sum(certify(share) > share for _ in range(150))
    assert stats.binom.ppf(0.001, 150, 0.13) < n_failures
    assert n_failures <= stats.binom.ppf(0.999, 150, 0.2)


def test_a_report_refuses_predictions_that_it_cannot_compare():
    class Broken(Bent):
        def predict_proba(self, X):
            return np.where(X[:, :1] > 1, np.nan, super().predict_proba(X))

    class Nameless:
        predict = predict_proba = np.zeros_like

    _, X, y, *_ = case("forest")
    one, two = LinearRegression().fit(X, y), LinearRegression().fit(X, X[:, :2])
    for first, second, cause in [
        (Bent().fit(), Broken().fit(), "pruned predicts NaN"),
        (Nameless(), Nameless(), "needs classes_"),
        (one, two, "other numbers of outputs"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            mdep.report(first, second, X)
    with pytest.warns(UserWarning, match="rows that the model trained on"):
        mdep.report(case("forest").model, Bent().fit(), X)


def test_groups_keep_their_own_order_and_the_missing_come_last():
    X, model = case("forest").X[:4], Bent().fit()
    levels = pd.Categorical(["high", None, "low", "high"], ["low", "mid", "high"])
    for groups, first in [
        (levels, ["low", "high"]),
        (pd.Series(levels, index=[9, 8, 7, 6]), ["low", "high"]),
        (pd.array([2, None, 1, 2], dtype="Int64"), [1, 2]),
        ([2.0, np.nan, 1.0, 2.0], [1, 2]),
    ]:
        rows = mdep.report(model, model, X, groups=groups).loc["pruned", "rows"]
        assert rows.index[1:3].tolist() == first and rows.tolist() == [4, 1, 2, 1]
