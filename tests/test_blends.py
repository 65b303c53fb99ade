"""Hill climbing, fitted weights, and a selection that predicts."""

import copy
import pickle
import pickletools

import numpy as np
import pandas as pd
import polars
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import metrics
from sklearn.datasets import make_classification, make_friedman1
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    RandomForestClassifier,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mdep
from mdep.methods.registry import METHODS
from mdep.objectives.blending import blend, distance, fit_weights, hill_climb
from mdep.support.examples import simulated_probabilities
from tests.make_fixtures import FIXTURES

QUICK = mdep.MDEP(population_size=20, n_generations=20)
VALUES = {"task": "regression", "random_state": 0}


def noisy_values(scales, n_rows=2000, seed=0, shared=0.5):
    generator = np.random.default_rng(seed)
    y = generator.normal(size=n_rows)
    noise = generator.normal(size=(n_rows, len(scales))) * scales
    return (y + shared * generator.normal(size=n_rows))[:, None] + noise, y


def all_weights(selection, n_members):
    return np.bincount(selection.indices, selection.weights, n_members)


@pytest.mark.parametrize(
    ("scoring", "loss"),
    [
        ("neg_log_loss", metrics.log_loss),
        ("roc_auc", lambda y, p: -metrics.roc_auc_score(y, p)),
        ("average_precision", lambda y, p: -metrics.average_precision_score(y, p)),
        ("accuracy", lambda y, p: np.mean(y != (p > 0.5))),
        ("neg_root_mean_squared_error", metrics.root_mean_squared_error),
        ("neg_mean_absolute_error", metrics.mean_absolute_error),
    ],
)
def test_caruana_gives_the_weights_of_a_plain_climb(scoring, loss):
    table, y = simulated_probabilities(300, 7)
    table = table[:, :, 1]
    task = "regression" if "error" in scoring else "classification"
    selection = mdep.select(table, y, mdep.Caruana(25), task=task, scoring=scoring)
    np.testing.assert_allclose(
        all_weights(selection, 7), hill_climb(table, y, loss, 25)
    )


def test_the_sorted_start_is_the_best_run_of_best_members():
    table, y = noisy_values([3, 1.05, 1, 1.1, 4, 1.15])
    problem = mdep.Problem(table, y, task="regression")
    blends = mdep.Caruana(1, sorted_start=True).search(problem)
    assert [np.flatnonzero(each).tolist() for each in blends[:4]] == [
        [2], [1, 2], [1, 2, 3], [1, 2, 3, 5]
    ]  # fmt: skip
    assert blends[3].max() == 0.25 and len(blends) == 4
    assert len(mdep.Caruana(1).search(problem)) == 1


def test_bagging_averages_climbs_within_parts_of_the_pool():
    table, y = noisy_values([0.1, 2, 2, 2], shared=0)
    bagged = mdep.Caruana(10, n_bags=200, bag_fraction=0.25)
    assert np.allclose(mdep.select(table, y, bagged, **VALUES).weights, 0.25, atol=0.08)
    halves = mdep.Caruana(10, n_bags=200)
    assert mdep.select(table, y, halves, **VALUES).weights[0] == pytest.approx(
        0.5, abs=0.1
    )
    capped = mdep.select(table, y, halves, max_size=2, **VALUES)
    assert len(capped.indices) == 2 and 0 in capped.indices
    assert capped.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (mdep.Caruana(0), {}, "n_steps"),
        (mdep.Caruana(sorted_start=3), {}, "sorted_start"),
        (mdep.Caruana(n_bags=0), {}, "n_bags"),
        (mdep.Caruana(bag_fraction=0.5), {}, "needs n_bags"),
        (mdep.Caruana(n_bags=2, bag_fraction=2), {}, "bag_fraction"),
        (mdep.Caruana(n_bags=2), {"tolerance": 0.1}, "tolerance"),
        ("mdep", {"weighted": "yes"}, "weighted"),
    ],
)
def test_bad_options_are_refused(method, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdep.select(*simulated_probabilities(30, 4), method, **options)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("by_logs", [False, True])
def test_fitted_weights_are_as_good_as_a_general_solvers(seed, by_logs):
    ballots, y = simulated_probabilities(200, 8, 3, seed)
    ballots[:, 0], ballots[:, 1] = ballots[:, 2], ballots[::-1, 1]
    ballots[:, 3] = np.eye(3)[ballots[:, 3].argmax(axis=1)]
    targets, rows = np.eye(3)[y], np.arange(200) % 3 * 1.0

    def loss(weights):
        return distance(blend(ballots, weights), targets, rows, by_logs)

    weights = fit_weights(ballots, targets, rows, by_logs)
    peer = minimize(
        loss, np.full(8, 1 / 8), bounds=[(0, 1)] * 8, tol=1e-12,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    )  # fmt: skip
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert loss(weights) == pytest.approx(peer.fun, rel=1e-6)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc"])
def test_every_method_gives_valid_blends_within_the_budget(name, scoring):
    table, y = simulated_probabilities(150, 10)
    method = {
        "mdep": QUICK,
        "pep": mdep.PEP(n_iterations=20),
        "ea": mdep.EA(n_evaluations=200),
    }
    budget = (
        {"max_size": 4, "costs": np.arange(1, 11), "max_cost": 15}
        if name != "all"
        else {}
    )
    given = np.array([0, *[1, 2, 3] * 3])
    selection = mdep.select(
        table, y, method.get(name, name), scoring=scoring, weighted=True,
        member_weights=given, random_state=0, **budget,
    )  # fmt: skip
    front = selection.front
    assert front["indices"].map(tuple).is_unique
    for row in front.itertuples():
        assert row.weights.min() >= 0 and row.weights.sum() == pytest.approx(1)
        assert name == "all" or (row.size <= 4 and row.cost <= 15 and row.weights.all())
        assert 0 not in row.indices[row.weights > 0]
        weights = np.bincount(row.indices, row.weights, 10)
        same = mdep.select(
            table, y, "all", scoring=scoring, member_weights=weights
        ).front
        assert (row.error, row.margin_ratio) == pytest.approx(
            same.iloc[0, :2].tolist(), rel=1e-5
        )
    assert np.array_equal(selection.weights, front["weights"][front["error"].idxmin()])


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_the_weights_are_the_true_ones_at_any_scale(scale):
    table, y = noisy_values([1, 2, 3000, 1e9], n_rows=20_000, shared=0)
    table = np.column_stack([table, table[:, 0]])
    for scoring in [
        None,
        "neg_root_mean_squared_error",
        "r2",
        "neg_mean_absolute_error",
    ]:
        selection = mdep.select(
            table * scale, y * scale, QUICK, weighted=True, scoring=scoring, **VALUES
        )
        assert len(selection.indices) == 2
        assert sorted(selection.weights) == pytest.approx([0.2, 0.8], abs=0.02)


def test_weights_beat_every_subset_and_match_a_climb():
    table, y = noisy_values([0.3, 0.6, 0.7, *[1.5] * 17], n_rows=20_000)
    errors = {}
    for name, method in [("weighted", "mdep"), ("equal", "mdep"), ("climb", "caruana")]:
        chosen = mdep.select(
            table[:3000], y[:3000], method, weighted=name == "weighted", **VALUES
        )
        errors[name] = np.mean((chosen.predict(table[3000:]) - y[3000:]) ** 2)
    assert errors["weighted"] < min(0.97 * errors["equal"], 1.003 * errors["climb"])


@pytest.mark.parametrize("seed", range(5))
def test_members_that_are_alike_keep_equal_votes_on_few_rows(seed):
    table, y = noisy_values([1] * 30, n_rows=50, seed=seed, shared=1)
    assert np.allclose(
        mdep.select(table, y, "all", weighted=True, **VALUES).weights, 1 / 30
    )


def test_a_metric_that_wants_other_weights_gets_them():
    table, y = noisy_values([0.3, 0.3, 0.3], shared=1)
    table[:, 2] += 1.5
    scorer = metrics.make_scorer(
        metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False
    )
    for method in [QUICK, "all"]:
        selection = mdep.select(
            table, y, method, weighted=True, scoring=scorer, **VALUES
        )
        assert all_weights(selection, 3)[2] == pytest.approx(1.3 / 1.5, abs=0.14)


@pytest.mark.parametrize(
    "case", ["one", "twins", "perfect", "one row", "labels", "one class"]
)
@pytest.mark.parametrize("method", [QUICK, "caruana", "all"])
def test_degenerate_pools_get_valid_weights(case, method):
    table, y = simulated_probabilities(40, 5)
    table, y = {
        "one": (table[:, :1], y),
        "twins": (table[:, [0, 0, 0]], y),
        "perfect": (np.hstack([table, np.eye(2)[y, None]]), y),
        "one row": (table[:1], y[:1]),
        "labels": (table.argmax(axis=2), y),
        "one class": (table, y * 0),
    }[case]
    for scoring in ["accuracy", "neg_log_loss", "f1"]:
        selection = mdep.select(
            table,
            y,
            method,
            classes=[0, 1],
            scoring=scoring,
            weighted=True,
            random_state=0,
        )
        assert (
            selection.weights.sum() == pytest.approx(1)
            and selection.predict(table).shape == y.shape
        )
        if case in ("twins", "perfect") and method != "all":
            assert len(selection.indices) == 1


def test_whole_row_weights_are_repeated_rows():
    table, y = noisy_values([0.3, 0.6, 0.7, 1, 2], n_rows=200)
    counts = np.arange(200) % 4
    weighted = mdep.select(
        table, y, QUICK, weighted=True, sample_weight=counts, **VALUES
    )
    repeated = mdep.select(
        table.repeat(counts, 0), y.repeat(counts), QUICK, weighted=True, **VALUES
    )
    np.testing.assert_allclose(all_weights(weighted, 5), all_weights(repeated, 5))


def test_plots_and_comparisons_use_the_weights(close_figures):
    table, y = noisy_values([1, 2], shared=0)
    selection = mdep.select(table, y, weighted=True, **VALUES)
    ax = mdep.plot_fronts(table, y, {"blend": selection}, task="regression")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), selection.front["error"])
    bars = [
        mdep.plot_margins(
            table, y, {"a": chosen}, task="regression", member_weights=weights
        ).patches
        for chosen, weights in [
            (selection, None),
            ([0, 1], selection.weights),
            ([0, 1], None),
        ]
    ]
    heights = [[bar.get_height() for bar in each] for each in bars]
    assert heights[0] == heights[1] != heights[2]
    for methods, weighted in [(["all", "reduce_error"], True), (["caruana"], False)]:
        found = mdep.compare(table, y, methods, n_splits=5, weighted=weighted, **VALUES)
        assert np.allclose(found.table["error"], 0.8, atol=0.06)
    assert "(0.8" in repr(selection) or "(0.7" in repr(selection)


def test_caruana_on_threads_builds_no_scorer_of_subsets(monkeypatch):
    monkeypatch.setattr("mdep.methods.problem.make_scorer", None)
    table, y = simulated_probabilities(60, 5)
    assert mdep.select(table, y, "caruana", n_jobs=2).weights.sum() == pytest.approx(1)


def voting_model(kind):
    if kind == "values":
        X, y = make_friedman1(900, noise=1, random_state=0)
        members = [
            Ridge(),
            "drop",
            KNeighborsRegressor(),
            DecisionTreeRegressor(random_state=0),
        ]
        model = VotingRegressor(
            list(zip("abcd", members, strict=True)), weights=[1, 2, 3, 1]
        )
    else:
        X, y = make_classification(900, n_informative=8, n_classes=3, random_state=0)
        members = [
            LogisticRegression(),
            DummyClassifier(),
            KNeighborsClassifier(15),
            DecisionTreeClassifier(max_depth=5, random_state=0),
        ]
        model = VotingClassifier(list(zip("abcd", members, strict=True)), voting=kind)
        y = np.array(["x", "y", "z"])[y]
    return (
        make_pipeline(StandardScaler(), model).fit(X[:300], y[:300]),
        X[300:],
        y[300:],
    )


@pytest.mark.parametrize(
    ("kind", "scoring"),
    [("values", "r2"), ("soft", "neg_log_loss"), ("hard", "accuracy")],
)
@pytest.mark.parametrize(
    "options", [{"method": QUICK, "weighted": True}, {"method": "caruana"}]
)
def test_prune_writes_the_weights_into_a_voting_model(kind, scoring, options):
    model, X, y = voting_model(kind)
    before, options = (
        copy.copy(model[-1].weights),
        {**options, "scoring": scoring, "random_state": 0},
    )
    small = mdep.prune(model, X, y, **options)
    assert model[-1].weights == before
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(small))]
    assert not any(isinstance(word, str) and "mdep" in word for word in words)
    pruner = mdep.PrunedRegressor if kind == "values" else mdep.PrunedClassifier
    pruner = pruner(FrozenEstimator(model), **options).fit(X, y)
    selection = pruner.selection_
    assert (
        small[-1].weights == pruner.estimator_[-1].weights == selection.weights.tolist()
    )
    assert list(small[-1].named_estimators_) == selection.names
    if kind != "hard":  # whose ties count by their chance
        assert np.ptp(selection.weights) > 0.05
        loss = (scoring == "r2") - metrics.get_scorer(scoring)(small, X, y)
        assert selection.front["error"].min() == pytest.approx(loss)
        by_table = selection.predict(mdep.member_predictions(model, X)).tolist()
        assert by_table == pytest.approx(small.predict(X).tolist())
    limit = len(pickle.dumps(small)) - 1
    assert (
        len(pickle.dumps(mdep.prune(model, X, y, max_bytes=limit, **options))) <= limit
    )


@pytest.mark.parametrize(
    "pool",
    [RandomForestClassifier(5), AdaBoostClassifier(n_estimators=5), [GaussianNB()]],
)
@pytest.mark.parametrize("options", [{"weighted": True}, {"method": "caruana"}])
def test_a_model_that_cannot_take_weights_is_refused_by_name(pool, options):
    X, y = make_classification(random_state=0)
    message = f"(weighted=True|Caruana).*{type(pool).__name__} cannot take"
    with pytest.raises(ValueError, match=message):
        mdep.PrunedClassifier(pool, **options).fit(X, y)
    model = [pool[0].fit(X, y)] if isinstance(pool, list) else pool.fit(X, y)
    with pytest.raises(ValueError, match=message):
        mdep.prune(model, X, y, **options)
    with pytest.raises(ValueError, match="cannot take"):
        mdep.subset(model, [0], weights=[1])


CHANCES, Y = simulated_probabilities(200, 8)
FRAME = pd.DataFrame(CHANCES[:, :, 1], columns=list("abcdefgh"))
BLEND = mdep.select(
    FRAME, np.array(["no", "yes"])[Y], mdep.Caruana(7), scoring="neg_log_loss"
)


def test_a_new_table_is_matched_by_name_in_any_form():
    expected = FRAME[BLEND.names].to_numpy() @ BLEND.weights
    kept = FRAME[BLEND.names[::-1]].assign(id="row", other=np.nan)
    assert 1 < len(BLEND.names) < 8 and BLEND.classes == ["no", "yes"]
    for table in [
        FRAME, kept, kept.to_dict("list"), polars.DataFrame(kept.to_dict("list")),
        FRAME.to_numpy(), FRAME[BLEND.names].to_numpy(), CHANCES,
        {name: CHANCES[:, place] for place, name in enumerate(FRAME)},
    ]:  # fmt: skip
        found = pickle.loads(pickle.dumps(BLEND)).predict_proba(table)
        np.testing.assert_allclose(found, np.column_stack([1 - expected, expected]))
        assert (
            BLEND.predict(table).tolist()
            == np.where(expected > 0.5, "yes", "no").tolist()
        )
    assert BLEND.predict(kept[:1]).shape == (1,)


FIRST = BLEND.names[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME.drop(columns=FIRST), f"lacks the chosen members.*'{FIRST}'"),
        (pd.concat([FRAME, FRAME], axis=1), "Several members"),
        (FRAME.assign(**{FIRST: np.nan}), f"member '{FIRST}'.*missing"),
        (FRAME * 100, "must be probabilities"),
        (FRAME[:0], "no rows"),
        (FRAME.to_numpy()[:, :1], "a column for each"),
        (FRAME.to_numpy()[0], "a column for each"),
        (np.ones((5, 8, 3)) / 3, "of 2 classes"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        BLEND.predict(table)


def test_labels_values_and_given_weights():
    labels = pd.DataFrame({"a": list("xxy"), "b": list("yxz"), "c": list("yzz")})
    selection = mdep.select(labels, list("xxz"), "all", member_weights=[3, 1, 1])
    assert selection.weights == pytest.approx([0.6, 0.2, 0.2])
    assert selection.predict(labels).tolist() == list("xxy")
    shares = dict(
        zip(selection.classes, selection.predict_proba(labels)[0], strict=True)
    )
    assert shares == pytest.approx({"x": 0.6, "y": 0.4, "z": 0})
    with pytest.raises(ValueError, match=r"'w'.*classes="):
        selection.predict(labels.replace("z", "w"))
    regression = mdep.select([[1, 3], [2, 6]], [2, 4], "all", task="regression")
    assert regression.predict([[0, 1]]).tolist() == [0.5]
    assert regression.classes is None and not hasattr(regression, "predict_proba")


def test_single_precision_is_clipped_as_scikit_learn_clips_it():
    table = FRAME.round().clip(upper=0.9).astype(np.float32)
    selection = mdep.select(table, Y, mdep.TopK(2), scoring="neg_log_loss")
    expected = metrics.log_loss(Y, selection.predict_proba(table))
    assert selection.front["error"][0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.skipif(np.__version__.startswith("1."), reason="NumPy 2 made the pickle")
def test_a_selection_of_the_first_release_says_what_it_cannot_do():
    old = pickle.loads((FIXTURES / "0.1.0" / "objects.pickle").read_bytes())[
        "selection"
    ]
    for method in [old.predict, old.predict_proba]:
        with pytest.raises(ValueError, match=r"0\.1\.0.*select again"):
            method(np.zeros((2, 10, 3)))
    with pytest.warns(UserWarning, match="taken to be equal"):
        assert old.weights.sum() == pytest.approx(1)


def test_a_method_of_ones_own_keeps_its_subsets():
    class Pairs(mdep.Method):
        def search(self, problem):
            return np.array([[1, 1, 0, 0], [0, 0, 1, 1]], bool)

    selection = mdep.select(
        *noisy_values([3, 3, 1, 2], shared=0), Pairs(), weighted=True, **VALUES
    )
    assert selection.indices.tolist() == [2, 3]
    assert selection.weights == pytest.approx([0.8, 0.2], abs=0.03)


def test_a_heavy_twin_is_dropped():
    table, y = noisy_values([0.5, *[1] * 6], shared=0)
    indices = mdep.select(
        table[:, [0, *range(7)]], y, QUICK, weighted=True, **VALUES
    ).indices
    assert len(indices) == 7 and indices[1] == 2


def test_the_members_kept_follow_the_evidence():
    """Each of the eleven weak members lowers the loss by a tenth of a percent or so."""
    table, y = noisy_values([0.1, *[0.5] * 11], n_rows=100_000, shared=1)
    sizes = [
        len(mdep.select(table[:n_rows], y[:n_rows], weighted=True, **VALUES).indices)
        for n_rows in [3000, 100_000]
    ]
    assert sizes[0] < 10 and sizes[1] == 12
    for options, most in [({"max_size": 3}, 3), ({"tolerance": 0.01}, 1)]:
        assert (
            len(mdep.select(table, y, weighted=True, **options, **VALUES).indices)
            == most
        )


def test_a_noisy_metric_does_not_reduce_a_blend_to_one_model():
    scores = []
    for seed in range(5):
        generator = np.random.default_rng(seed)
        signal = generator.normal(size=22_000)
        y = generator.random(22_000) < expit(signal - 3.4)
        table = expit(
            0.8 * (signal[:, None] + 0.5 * generator.normal(size=(22_000, 10))) - 3.4
        )
        chosen = mdep.select(
            table[:2000], y[:2000], scoring="average_precision", weighted=True
        )
        rivals = [
            chosen.predict_proba(table[2000:])[:, 1],
            table[2000:].mean(1),
            table[2000:, 0],
        ]
        scores.append(
            [metrics.average_precision_score(y[2000:], each) for each in rivals]
        )
    ours, mean, single = np.mean(scores, axis=0)
    assert mean - ours < (mean - single) / 2


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
@pytest.mark.parametrize(
    "options",
    [
        {"weighted": True},
        {"method": "caruana"},
        {"method": QUICK},
        {"method": "all", "weighted": True},
    ],
)
def test_scores_of_any_kind_are_blended_as_they_are(scoring, options):
    values, signal = noisy_values([1, 1, 1, 1.5], n_rows=1500)
    y, measure = (
        np.where(signal > 0.5, "yes", "no"),
        getattr(metrics, f"{scoring}_score"),
    )
    ranks = pd.DataFrame(values).rank()
    mixed = np.column_stack(
        [values[:, 0] - 50, ranks[1], expit(values[:, 2]), 1e-4 * values[:, 3]]
    )
    for table in [values, ranks, ranks.astype(int), (3 * values).round(), mixed]:
        chosen = mdep.select(table, y, scoring=scoring, random_state=0, **options)
        found = np.asarray(table)[:, chosen.indices] @ chosen.weights
        np.testing.assert_allclose(chosen.predict(table), found, atol=1e-12)
        assert not hasattr(chosen, "predict_proba") and np.isclose(
            chosen.weights.sum(), 1
        )
        score = measure(y == "yes", found.round(10))
        assert 1 - chosen.front["error"].min() == pytest.approx(
            score, abs=1e-3
        )  # as ties fall
        if "weighted" in options:  # whatever the scales, every good column is used
            assert score > measure(y == "yes", values.mean(axis=1)) - 0.01


def test_scores_can_be_compared_and_drawn(close_figures):
    values, signal = noisy_values([1, 1, 1], n_rows=600)
    table, y, options = values * [1, 100, 0.01], signal > 0, {"scoring": "roc_auc"}
    found = mdep.compare(
        table, y, ["mdep"], n_splits=3, weighted=True, random_state=0, **options
    )
    assert found.table["error"].item() < 1.2 * (
        1 - metrics.roc_auc_score(y, values.mean(axis=1))
    )
    chosen = mdep.select(table, y, weighted=True, **options)
    ax = mdep.plot_fronts(table, y, {"blend": chosen}, **options)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), chosen.front["error"])
    with pytest.raises(ValueError, match=r"must be probabilities.*roc_auc"):
        mdep.select(table, y, scoring="neg_log_loss")


@pytest.mark.parametrize(
    "kind", ["chances", "classes", "labels", "words", "values", "scores"]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_of_no_weight_need_no_predictions(kind, weighted):
    table, y, options = {
        "chances": (FRAME, Y, {"scoring": "neg_log_loss"}),
        "classes": (CHANCES, Y, {}),
        "labels": (FRAME.round(), Y, {}),
        "words": (FRAME.round().replace({0: "a", 1: "b"}), np.array(["a", "b"])[Y], {}),
        "values": (FRAME.astype("Float64"), 1.0 * Y, {"task": "regression"}),
        "scores": (10 * FRAME - 5, Y, {"scoring": "roc_auc"}),
    }[kind]
    options = {**options, "weighted": weighted, "random_state": 0}
    holed, weights = table.copy(), np.arange(200) >= 40
    holed[:40] = np.nan
    found = mdep.select(holed, y, "reduce_error", sample_weight=weights, **options)
    expected = mdep.select(table[40:], y[40:], "reduce_error", **options)
    np.testing.assert_allclose(
        all_weights(found, 8), all_weights(expected, 8), atol=1e-6
    )
    assert pd.isna(np.asarray(holed)[:40]).all()
    with pytest.raises(ValueError, match="missing"):
        mdep.select(holed, y, sample_weight=np.arange(200) >= 39, **options)


def test_the_default_runs_no_search_and_a_chosen_method_does(monkeypatch):
    table, y = noisy_values([1, 2, 3])
    monkeypatch.setattr(mdep.MDEP, "search", mdep.Method.search)
    assert "by fitted weights" in repr(mdep.select(table, y, weighted=True, **VALUES))
    for options in [{"method": QUICK}, {"costs": [1, 2, 3]}]:
        with pytest.raises(NotImplementedError):
            mdep.select(table, y, weighted=True, **options, **VALUES)


def test_a_long_blend_shows_a_bar(monkeypatch, terminal):
    monkeypatch.setattr("mdep.support.display.PATIENCE_SECONDS", 0)
    for progress in [False, True]:
        mdep.select(*noisy_values([1, 2]), weighted=True, progress=progress, **VALUES)
        assert ("Blending" in terminal.readouterr().err) == progress
