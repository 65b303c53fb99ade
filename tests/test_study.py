"""`report` and `compare`."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import mdep
from mdep.comparisons import comparison
from mdep.judging.intervals import critical_difference, gain_over, put_to_test, verdict
from mdep.metrics.scoring import METRICS
from mdep.metrics.votes import stored_votes
from mdep.support.examples import simulated_pool
from mdep.tables.cells import mark
from tests.test_models import HELD, X, fitted


@pytest.mark.parametrize(
    ("name", "scoring"),
    [
        ("shallow forest", "accuracy"),
        ("shallow forest", "balanced_accuracy"),
        ("shallow forest", "neg_log_loss"),
        ("adaboost", "roc_auc_ovr"),
        ("hard voting", "accuracy"),
        ("pipeline", "accuracy"),
        ("bagged values", "neg_mean_squared_error"),
        ("voted values", "neg_mean_absolute_error"),
    ],
)
def test_report_gives_scikit_learns_scores(name, scoring):
    model, y = fitted(name)
    models = [model, mdep.subset(model, [1, 2]), mdep.subset(model, [0, 1])]
    table = mdep.report(*models[:2], X[HELD], y[HELD], scoring=scoring)
    scores = np.array([get_scorer(scoring)(each, X[HELD], y[HELD]) for each in models])
    assert list(table.index) == ["full", "pruned", "unchosen"]
    np.testing.assert_allclose(table["score"], scores)
    np.testing.assert_allclose(table["difference"], scores[1] - scores, atol=1e-12)
    assert table["members"].tolist()[1:] == [2, 2] and table["bytes"].idxmax() == "full"


def test_report_shows_when_choosing_gained_nothing():
    X, y = make_classification(600, flip_y=0.2, random_state=0)
    forest = RandomForestClassifier(50, random_state=0).fit(X[:200], y[:200])
    table = mdep.report(
        forest, mdep.subset(forest, [0]), X[200:], y[200:], scoring="neg_brier_score"
    )
    assert table["verdict"].tolist() == ["pruned is worse", "", "no clear difference"]
    assert table["score"].iloc[0] == pytest.approx(
        get_scorer("neg_brier_score")(forest, X[200:], y[200:])
    )
    pruner = mdep.PrunedClassifier(FrozenEstimator(forest), "top_k").fit(
        X[200:450], y[200:450]
    )
    assert mdep.report(forest, pruner, X[450:], y[450:])["members"].tolist() == [
        50,
        10,
        10,
    ]
    with pytest.warns(UserWarning, match="swapped"):
        mdep.report(pruner.estimator_, forest, X, y)


@pytest.mark.parametrize(
    ("scoring", "is_weighted"),
    [
        *[(name, False) for name in ["accuracy", "balanced_accuracy", "roc_auc"]],
        *[
            pytest.param(name, True, marks=pytest.mark.slow)
            for name in ["roc_auc", "f1"]
        ],
    ],
)
def test_reports_interval_covers_95_percent(scoring, is_weighted):
    generator = np.random.default_rng(0)

    def estimate(n_rows):
        y = (generator.random(n_rows) < 0.25).astype(int)
        shared = y - 0.5 + generator.normal(size=n_rows)
        evidence = [
            shared + generator.normal(scale=scale, size=n_rows) for scale in [0.3, 1]
        ]
        outputs = [np.column_stack([-e, e]) for e in evidence]
        votes = stored_votes("labels", y[:, None], y, 2)
        if is_weighted:
            votes = votes.weighted(generator.exponential(size=n_rows))
        metric = METRICS[scoring]
        if n_rows > 400:
            return metric.loss(outputs[1], votes) - metric.loss(outputs[0], votes)
        return gain_over(
            *(put_to_test(each, votes, metric, "") for each in outputs), metric
        )

    truth = estimate(400_000)
    trials = [estimate(400) for _ in range(200 if scoring == "f1" else 600)]
    assert 0.91 < np.mean([t.ci_low < truth < t.ci_high for t in trials]) < 0.98


def test_the_critical_difference_is_demsars():
    assert critical_difference(4, 14) == pytest.approx(
        2.569 * np.sqrt(20 / 84), rel=1e-3
    )


def test_compare_corrects_for_overlap_and_ignores_workers():
    predictions, y = simulated_pool(300, 20)
    methods = ["reduce_error", mdep.TopK(3), "all"]
    result = mdep.compare(predictions, y, methods, n_splits=8, random_state=0)
    assert list(result.table.index) == ["reduce_error", "TopK(k=3)", "all"]
    errors = result.scores.pivot(index="split", columns="method", values="error")
    gaps = errors["all"] - errors["reduce_error"]
    t = gaps.mean() / np.sqrt(gaps.var() * (1 / 8 + 90 / 210))
    assert result.table.loc["all", "p_value"] == pytest.approx(
        2 * stats.t.sf(abs(t), 7)
    )
    again = mdep.compare(predictions, y, methods, n_splits=8, random_state=0, n_jobs=2)
    pd.testing.assert_frame_equal(
        *(r.scores.drop(columns="seconds") for r in [result, again])
    )


def test_compare_scores_on_rows_that_no_method_saw(monkeypatch):
    seen, tested, make_problem = [], [], comparison.make_problem

    class Spy(mdep.KeepAll):
        def search(self, problem):
            seen.append(set(problem.votes.truth))
            return super().search(problem)

    def spy_on_test(votes, **options):
        tested.append(set(votes.truth))
        return make_problem(votes, **options)

    monkeypatch.setattr(comparison, "make_problem", spy_on_test)
    y = np.arange(50.0)
    mdep.compare(
        y[:, None] + [1, 2],
        y,
        {"a": Spy(), "b": Spy()},
        task="regression",
        n_splits=2,
        random_state=0,
    )
    assert seen[0] == seen[1] == set(y) - tested[0] and seen[2] == set(y) - tested[1]
    assert len(tested[0]) == 15 and tested[0] != tested[1]


@pytest.mark.parametrize(
    "options",
    [
        {"methods": []},
        {"methods": "mdep"},
        {"methods": ["ea", "ea"]},
        {"n_splits": 1},
        {"test_fraction": 1},
        {"max_size": 0},
    ],
)
def test_compare_names_bad_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        mdep.compare(*simulated_pool(40, 5), **options)


def test_report_declares_no_winner_on_a_few_rows():
    truth = np.array([0] * 200 + [1] * 5)
    votes = stored_votes("labels", truth[:, None], truth, 2)

    def said(name, labels):
        metric = METRICS[name]
        pair = [
            put_to_test(np.eye(2)[each], votes, metric, "") for each in [truth, labels]
        ]
        return verdict(gain_over(*pair, metric), *pair, votes, metric)

    assert said("accuracy", np.arange(205) % 2) == "pruned is better"
    for name in ["roc_auc", "f1"]:
        assert said(name, np.arange(205) % 2) == "too few rows to tell"
    assert said("accuracy", truth * 0) == "too few rows to tell"


def test_report_takes_a_pipeline_that_ends_in_a_pruner():
    model, y = fitted("forest")
    pipeline = make_pipeline("passthrough", mdep.PrunedClassifier(model, mdep.TopK(3)))
    with pytest.raises(ValueError, match="not fitted"):
        mdep.report(model, pipeline, X[HELD], y[HELD])
    table = mdep.report(model, pipeline.fit(X[:250], y[:250]), X[HELD], y[HELD])
    assert table.loc["pruned", "score"] == pipeline.score(X[HELD], y[HELD])


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_compare_runs_on_any_backend(backend):
    call = {"methods": ["reduce_error", "all"], "n_splits": 5, "random_state": 0}
    expected = mdep.compare(*simulated_pool(90, 9), **call).scores["error"]
    with joblib.parallel_config(backend=backend):
        found = mdep.compare(*simulated_pool(90, 9), n_jobs=2, **call).scores["error"]
    assert found.equals(expected)


def test_the_marks_are_corrected_for_ties():
    first, second = pd.Series([0.0] * 30), pd.Series([0.0] * 25 + [1e-12] * 5)
    assert stats.ranksums(first, second).pvalue > 0.1
    pairs = [(first, second), (second, first), (first, first)]
    assert [mark(*pair, "rank_sum") for pair in pairs] == ["●", "○", ""]


def test_a_report_on_a_model_that_cannot_be_pickled():
    X, y = load_iris(return_X_y=True)
    steps = FunctionTransformer(lambda rows: rows), RandomForestClassifier(6)
    model = make_pipeline(*steps).fit(X[::2], y[::2])
    table = mdep.report(model, mdep.subset(model, [0, 3]), X[1::2], y[1::2])
    assert table["bytes"].isna().all() and table["members"]["pruned"] == 2
