"""Every kind of `scoring`, against scikit-learn's own value."""

import warnings
from functools import partial

import numpy as np
import pytest
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

import mdep
from mdep.kernels.whole_votes import Blends
from mdep.metrics.scoring import METRICS, error_and_ratio, find_metric, is_for_values
from mdep.support.examples import simulated_probabilities
from mdep.votes.reading import make_votes

QUICK = mdep.MDEP(population_size=8, n_generations=3)
NAMES = [name for name in get_scorer_names() if not name.endswith("_samples")]
TWO_CLASSES_ONLY = {
    *["f1", "precision", "recall", "jaccard", "roc_auc", "neg_brier_score"],
    *["positive_likelihood_ratio", "neg_negative_likelihood_ratio"],
}
NO_BEST = {"mutual_info_score", "positive_likelihood_ratio"}


class Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, selection):
        self.selection, self.classes_ = selection, np.array(selection.classes)

    def predict(self, X):
        return self.selection.predict(X)

    def predict_proba(self, X):
        return self.selection.predict_proba(X)


class Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, selection):
        self.selection = selection

    def predict(self, X):
        return self.selection.predict(X)


def score_of(scorer, selection, table, y, **options):
    model = Regressor if selection.classes is None else Classifier
    return scorer(model(selection), table, y, **options)


def error_of(selection):
    return selection.front["error"].min()


def values(n_rows=90, n_members=5, seed=0):
    generator = np.random.default_rng(seed)
    y = generator.uniform(5, 9, n_rows)
    noise = generator.normal(size=(n_rows, n_members))
    return y[:, None] + noise * np.linspace(0.3, 1, n_members), y


def cases():
    for name in NAMES:
        if is_for_values(name):
            yield name, 1
            continue
        if name != "top_k_accuracy":
            yield name, 2
        if name not in TWO_CLASSES_ONLY:
            yield name, 3


@pytest.mark.parametrize(("name", "n_classes"), list(cases()))
def test_the_fronts_error_is_scikit_learns_for_every_name(name, n_classes):
    table, y = values() if n_classes == 1 else simulated_probabilities(90, 4, n_classes)
    options = {"task": "regression"} if n_classes == 1 else {}
    best = not (name.startswith("neg_") or name in NO_BEST)
    routes = [(QUICK, False), (mdep.Caruana(4), False)]
    routes += [("reduce_error", True)] * (name in METRICS)
    for method, weighted in routes:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "scoring has no value for some")
            selection = mdep.select(
                table,
                y,
                method,
                scoring=name,
                weighted=weighted,
                random_state=0,
                **options,
            )
        expected = best - score_of(get_scorer(name), selection, table, y)
        assert error_of(selection) == pytest.approx(expected, rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("coarse", [False, True])
def test_each_kernel_equals_its_definition_and_scikit_learns(name, n_classes, coarse):
    if n_classes > 2 and (name in TWO_CLASSES_ONLY or is_for_values(name)):
        n_classes = 2
    table, y = simulated_probabilities(300, 6, n_classes, seed=n_classes)
    table = table.argmax(axis=2) if coarse else table  # labels tie often
    task = "regression" if is_for_values(name) else "classification"
    table, y = values(300, 6) if task == "regression" else (table, y)
    row_weights = np.arange(300) % 4 if n_classes == 4 or coarse else None
    options = {"task": task, "sample_weight": row_weights}
    problem = mdep.Problem(table, y, scoring=name, **options)
    masks = np.tri(6, dtype=bool)[[0, 1, 3]]  # shares of these are exact
    plain = [error_and_ratio(problem.votes, problem.metric, mask) for mask in masks]
    np.testing.assert_allclose(problem.evaluate(masks)[:, :2], plain, rtol=1e-5)
    weights = masks / masks.sum(axis=1, keepdims=True)
    blends = Blends(problem.votes, problem.metric)
    np.testing.assert_allclose(blends.score(weights), plain, rtol=1e-9)
    stepped = blends.losses_with(blends.table[:3].sum(axis=0), 3.0, np.array([3]))
    assert stepped == pytest.approx(plain[2][0])
    if not (coarse and name.endswith("accuracy")):  # where a tie counts by its chance
        four = mdep.select(table[:, :4], y, "all", task=task)
        score = score_of(
            get_scorer(name), four, table[:, :4], y, sample_weight=row_weights
        )
        assert plain[2][0] == pytest.approx(METRICS[name].best_score - score)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(metrics.fbeta_score, beta=2, pos_label="b"),
        make_scorer(metrics.cohen_kappa_score),
        make_scorer(
            metrics.average_precision_score,
            response_method="predict_proba",
            pos_label="b",
        ),
        get_scorer("neg_log_loss"),
        get_scorer("roc_auc"),
    ],
    ids=repr,
)
def test_a_scorer_gets_the_users_labels_in_its_own_order(scorer, weighted):
    table, y = simulated_probabilities(90, 4)
    table, y = table[:, :, 1], np.array(["c", "b"])[y]
    weights = 1 + np.arange(90) % 3
    options = {"scoring": scorer, "sample_weight": weights, "random_state": 0}
    selection = mdep.select(
        table, y, QUICK, classes=["c", "b"], weighted=weighted, **options
    )
    in_order = mdep.select(1 - table, y, QUICK, weighted=weighted, **options)
    assert error_of(selection) == pytest.approx(error_of(in_order))
    expected = -score_of(scorer, in_order, 1 - table, y, sample_weight=weights)
    assert error_of(selection) == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("function", "method"),
    [
        (metrics.log_loss, "predict_proba"),
        (metrics.zero_one_loss, "predict"),
        (lambda y_true, y_pred: np.mean(y_true != y_pred), "predict"),
        (lambda y, p: 5 * np.sum((y == 1) & (p == 0)) + np.sum(y != p), "predict"),
        (lambda y, p: -metrics.f1_score(y, p, average="macro"), "predict"),
    ],
)
def test_a_function_gets_what_it_can_read(function, method, n_classes):
    table, y = simulated_probabilities(90, 4, n_classes)
    selection = mdep.select(table, y, QUICK, scoring=function, random_state=0)
    expected = function(y, getattr(selection, method)(table))
    assert error_of(selection) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["mdep", mdep.PEP(n_iterations=50), "caruana"])
@pytest.mark.parametrize("weighted", [False, True])
def test_no_vote_is_scored_twice(method, weighted):
    seen = []

    def spy(y_true, y_pred):
        seen.append(y_true.tobytes() + y_pred.tobytes())
        y_true[:] = y_pred[:] = 0  # and it can do no harm
        return np.abs(np.subtract(*np.frombuffer(seen[-1]).reshape(2, -1))).mean()

    table, y = values(n_members=6)
    options = {
        "task": "regression",
        "weighted": weighted,
        "random_state": 0,
        "n_jobs": 2,
    }
    selection = mdep.select(table, y, method, scoring=spy, **options)
    assert len(set(seen)) == len(seen) > 20
    assert weighted or method == "caruana" or len(seen) <= 63 + 2
    assert error_of(selection) == pytest.approx(
        np.abs(selection.predict(table) - y).mean()
    )


@pytest.mark.parametrize("optimizer", ["nsga3", "nsga2", "moead"])
@pytest.mark.parametrize(("scale", "shift"), [(1, -100), (2.0**-60, 0), (2.0**60, 0)])
def test_a_metric_may_have_any_unit_and_sign(optimizer, scale, shift):
    table, y = values(n_members=7)
    method = mdep.MDEP(optimizer, population_size=40, n_generations=40)
    options = {"task": "regression", "random_state": 0}
    for tolerance in [0, 0.03]:
        expected = mdep.select(table, y, method, tolerance=tolerance, **options)
        found = mdep.select(
            table, y, method, tolerance=tolerance * scale, **options,
            scoring=lambda y, p: scale * np.mean((y - p) ** 2) + shift,
        )  # fmt: skip
        assert found.indices.tolist() == expected.indices.tolist()


@pytest.mark.parametrize("name", ["f1", "average_precision"])
def test_the_positive_class_is_1_or_else_the_second(name):
    table, y = simulated_probabilities(90, 4)
    expected = error_of(mdep.select(table, y, "all", scoring=name))
    named = mdep.select(table, np.array(["ham", "spam"])[y], "all", scoring=name)
    assert error_of(named) == expected and "of 'spam'" in repr(named)
    shifted = mdep.select(table, y + 1, "all", scoring=name)
    assert error_of(shifted) == pytest.approx(
        1 - score_of(get_scorer(name), shifted, table, y + 1)
    )
    assert error_of(shifted) != pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_a_common_positive_class_draws_a_warning_unless_it_is_the_label_1():
    y = np.arange(40) % 4 > 0
    table, labels = np.where(y, 0.9, 0.1)[:, None], np.where(y, "ok", "fraud")
    with pytest.warns(UserWarning, match="scores the class 'ok', which is the common"):
        mdep.select(table, labels, "all", scoring="f1")
    mdep.select(table, y.astype(int), "all", scoring="f1")
    mdep.select(1 - table, np.where(y, "ham", "spam"), "all", scoring="f1")
    on_labels = metrics.make_scorer(metrics.average_precision_score, pos_label="fraud")
    with pytest.raises(TypeError, match='response_method="predict_proba"'):
        mdep.select(table, labels, "all", scoring=on_labels)


@pytest.mark.parametrize(
    "method", [QUICK, "reduce_error", "caruana", mdep.PEP(n_iterations=9)]
)
@pytest.mark.filterwarnings("ignore:scoring has no value for some")
@pytest.mark.parametrize(
    "scoring", ["neg_mean_squared_log_error", metrics.mean_squared_log_error]
)
def test_a_member_outside_the_metrics_domain_is_passed_over(method, scoring):
    table, y = values()
    table[0, 0] = -1000
    options = {"task": "regression", "scoring": scoring}
    for weighted in [False, True]:
        selection = mdep.select(
            table, y, method, weighted=weighted, random_state=0, **options
        )
        expected = metrics.mean_squared_log_error(y, selection.predict(table))
        assert error_of(selection) == pytest.approx(expected)
    with pytest.warns(UserWarning, match=r"passed over.*Logarithmic"):
        mdep.select(table, y, "best_individual", **options)
    with pytest.raises(ValueError, match=r"no value.*Logarithmic"):
        mdep.select(table, -y, method, **options)


def test_a_metric_that_points_the_wrong_way_is_refused():
    pool = simulated_probabilities(50, 3)
    with pytest.raises(ValueError, match=r"minimised.*make_scorer"):
        mdep.select(*pool, "all", scoring=metrics.roc_auc_score)
    with pytest.raises(ValueError, match=r"minimised.*make_scorer"):
        mdep.select(*values(), "all", task="regression", scoring=metrics.r2_score)
    with pytest.raises(ValueError, match=r"maximised.*greater_is_better=False"):
        mdep.select(*pool, "all", scoring=metrics.make_scorer(metrics.zero_one_loss))
    meant = metrics.make_scorer(metrics.accuracy_score, greater_is_better=False)
    assert len(mdep.select(*pool, "all", scoring=meant).indices) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "f1"}, "two classes.*f1_macro"),
        ({"scoring": "f1_samples"}, "scoring, for classification"),
        ({"scoring": "r2"}, "scoring, for classification"),
        ({"scoring": "log_loss"}, "neg_log_loss"),
        ({"scoring": "positive_likelihood_ratio"}, "no value.*binary"),
        ({"scoring": ["accuracy"]}, "scoring must be a name"),
        ({"scoring": lambda model, X, y: 0}, "make_scorer"),
        ({"scoring": lambda y, p: np.nan}, "no value.*nan"),
        ({"scoring": lambda y, p: y != p}, "scoring must return one number"),
        ({"scoring": lambda y, p: None}, "scoring must return one number"),
        (
            {"scoring": lambda y, p: 0, "sample_weight": range(60)},
            "sample_weight cannot",
        ),
        ({"scoring": "rand_score", "sample_weight": range(60)}, "sample_weight cannot"),
        (
            {
                "scoring": make_scorer(
                    metrics.hinge_loss, response_method="decision_function"
                )
            },
            "response_method",
        ),
    ],
)
def test_a_scoring_that_cannot_work_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdep.select(*simulated_probabilities(60, 4, 3), **options)


def test_scorings_that_regression_cannot_take():
    table, y = values()
    select = partial(mdep.select, table, task="regression")
    for scoring in [get_scorer("neg_log_loss"), "f1"]:
        with pytest.raises(ValueError, match="scoring"):
            select(y, scoring=scoring)
    with pytest.raises(ValueError, match="y that varies"):
        select(y * 0, scoring="r2")


def test_weights_reach_a_scorer_under_metadata_routing():
    table, y = simulated_probabilities(60, 3)
    options = {"scoring": make_scorer(metrics.f1_score), "sample_weight": np.arange(60)}
    expected = error_of(mdep.select(table, y, "all", **options))
    with config_context(enable_metadata_routing=True):
        assert error_of(mdep.select(table, y, "all", **options)) == expected
    votes = make_votes(table, y, sample_weight=np.arange(60))
    own = error_and_ratio(votes, find_metric("f1", votes), np.ones(3, bool))[0]
    assert expected == pytest.approx(own - 1)


def test_rmse_and_r2_work_out_of_bag():
    X, y = values(200)
    pool = RandomForestRegressor(12, random_state=0)
    errors = {
        name: error_of(
            mdep.PrunedRegressor(pool, "top_k", oob=True, scoring=name)
            .fit(X, y)
            .selection_
        )
        for name in [None, "neg_root_mean_squared_error", "r2"]
    }
    assert errors["neg_root_mean_squared_error"] == pytest.approx(errors[None] ** 0.5)
    assert errors["r2"] == pytest.approx(errors[None] / y.var())


@pytest.mark.parametrize(
    "scoring",
    [
        "f1",
        "accuracy",
        "average_precision",
        make_scorer(metrics.cohen_kappa_score),
        metrics.log_loss,
    ],
)
def test_models_take_any_scoring(scoring, quick_fits, close_figures):
    X, y = simulated_probabilities(600, 5)
    X = X[:, :, 1]
    forest = RandomForestClassifier(9, random_state=0).fit(X[:200], y[:200])
    held, scorer, best = (X[200:], y[200:]), scoring, 0
    if isinstance(scoring, str):
        scorer, best = get_scorer(scoring), 1
    elif scoring is metrics.log_loss:
        scorer = get_scorer("neg_log_loss")
    options = {"scoring": scoring, "random_state": 0}
    small = mdep.prune(forest, *held, "best_individual", **options)
    singles = [scorer(mdep.subset(forest, [index]), *held) for index in range(9)]
    assert scorer(small, *held) == pytest.approx(max(singles))
    options["validation"] = held
    path = mdep.compression_path(forest, X[:200], y[:200], **options)
    expected = [best - scorer(path.model(row), *held) for row in path.front.index]
    np.testing.assert_allclose(path.front["error"], expected)
    small = mdep.compress(forest, X[:200], y[:200], tolerance=0.05, **options)
    assert scorer(small, *held) >= scorer(forest, *held) - 0.05
    weights = np.arange(400) % 3
    table = mdep.report(forest, small, *held, scoring=scoring, sample_weight=weights)
    scores = [scorer(each, *held, sample_weight=weights) for each in [forest, small]]
    np.testing.assert_allclose(table["score"][:2], scores)
    row = table.loc["full"]
    assert row["difference"] == pytest.approx(scores[1] - scores[0])
    assert row["ci_low"] < row["difference"] < row["ci_high"] < row["ci_low"] + 2


@pytest.mark.parametrize("names", [["low", "mid", "high"], ["legit", "fraud"]])
def test_a_function_gets_the_order_of_classes_that_it_expects(names):
    table, y = simulated_probabilities(90, 4, len(names))
    labels = np.array(names)[y]

    def in_my_order(y_true, y_pred):
        y_pred = np.column_stack([1 - y_pred, y_pred]) if y_pred.ndim == 1 else y_pred
        return -np.log(y_pred[y_true[:, None] == names]).mean()

    expected = error_of(mdep.select(table, y, "all", scoring="neg_log_loss"))
    for scoring in [in_my_order, metrics.log_loss]:
        found = mdep.select(table, labels, "all", scoring=scoring, classes=names)
        assert error_of(found) == pytest.approx(expected)


def test_a_borrowed_metric_gets_the_tables_precision():
    table, y = simulated_probabilities(90, 4)
    table = table.round().astype(np.float32)
    found = mdep.select(table, y, "best_individual", scoring=metrics.log_loss)
    assert error_of(found) == pytest.approx(
        metrics.log_loss(y, found.predict_proba(table))
    )
