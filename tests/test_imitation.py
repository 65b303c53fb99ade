"""Imitation, the refit to the labels, effort and warm starts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_tweedie_deviance

import mdep
from mdep.distillation.backfitting import Backfit
from tests.tree_models import LC, LR, QUICKLY, XR, case, outputs, tree_sizes

ONE = {"verbose": -1, "n_jobs": 1}


def simulated(count, seed, noise=0.5):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(count, 5))
    y = X[:, 0] - np.tanh(2 * X[:, 1]) + 0.6 * X[:, 2] * X[:, 3]
    return X, y + generator.normal(0, noise, count)


def squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def test_labels_do_not_hurt_a_classifier_with_a_leaf_for_each_row():
    (X_test, y_test), ratios = simulated(5000, 0), []
    for seed in range(1, 4):
        X, y = simulated(600, seed)
        model = LC(**ONE).fit(X, y > 0)
        errors = [
            log_loss(
                y_test > 0,
                mdep.compress(
                    model, X, own, max_size=60, effort=0.3, **QUICKLY
                ).predict_proba(X_test),
            )
            for own in (y > 0, None)
        ]
        ratios.append(errors[0] / errors[1])
    assert np.mean(ratios) < 1.02


def test_few_noisy_labels_do_not_hurt():
    test, ratios = simulated(5000, 0), []
    for seed in range(1, 4):
        X, y = simulated(600, seed)
        model = XR(n_estimators=50, max_depth=4, n_jobs=1).fit(X, y)
        options = {
            "max_nodes": 8 * sum(tree_sizes(model)) // 10,
            "effort": 0.3,
            **QUICKLY,
        }
        errors = [
            squared_error(mdep.compress(model, X, own, **options), *test)
            for own in (y, None)
        ]
        ratios.append(errors[0] / errors[1])
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize("has_classes", [False, True])
def test_many_labels_mend_a_teacher_that_stopped_too_soon(has_classes):
    (X, y), (X_test, y_test) = simulated(8000, 1, 0.2), simulated(5000, 0, 0.2)
    y, y_test = (1 * (own > 0) if has_classes else own for own in (y, y_test))
    model = (LC if has_classes else LR)(n_estimators=25, **ONE).fit(X, y)
    errors = [
        np.mean((outputs(own, X_test).reshape(5000, -1)[:, -1] - y_test) ** 2)
        for own in (
            mdep.compress(model, X, labels, max_size=10, effort=0.3, **QUICKLY)
            for labels in (y, None)
        )
    ]
    assert errors[0] < 0.9 * errors[1]


def test_the_labels_choose_no_split_of_a_boosted_model(quick_fits):
    X, y = simulated(1000, 1)
    model = LR(n_estimators=40, **ONE).fit(X, y)
    first, second = (mdep.compress(model, X, own, **QUICKLY) for own in (y, None))
    assert np.array_equal(
        first.predict(X, pred_leaf=True), second.predict(X, pred_leaf=True)
    )
    assert squared_error(first, X, y) < squared_error(second, X, y)


def test_more_effort_comes_nearer_to_the_model():
    (X, y), (X_test, _) = simulated(1500, 1), simulated(5000, 0)
    model = LR(**ONE).fit(X, y)
    gaps = [
        squared_error(
            mdep.compress(model, X, effort=effort, **QUICKLY),
            X_test,
            model.predict(X_test),
        )
        for effort in [0.01, 0.1, 1]
    ]
    assert gaps[0] > 1.1 * gaps[1] > 1.2 * gaps[2]


@pytest.mark.parametrize("effort", [0, -1, 101, np.nan, "high", None])
@pytest.mark.parametrize("call", [mdep.compress, mdep.distill, mdep.compression_path])
def test_a_bad_effort_is_named(call, effort):
    model, X, y, *held = case("forest")
    with pytest.raises((ValueError, TypeError), match="effort"):
        call(model, X, y, validation=held, effort=effort)


@pytest.mark.parametrize("name", ["forest", "lgbm", "hgb three", "forest values"])
def test_a_path_starts_each_size_from_the_last(name, monkeypatch, quick_fits):
    """Twice the members, as copies, predict what the smaller fit did."""
    model, X, y, *held = case(name)
    sweeps, states, sweep = [], [], Backfit.sweep

    def state(fit):
        return getattr(
            fit.loss, "scores", getattr(fit.loss, "predictions", None)
        ).copy()

    def watched(fit, n_nodes, n_sweeps, progress=False):
        before = state(fit)
        sweep(fit, n_nodes, n_sweeps, progress)
        sweeps.append(n_sweeps)
        states.append((before, state(fit)))

    monkeypatch.setattr(Backfit, "sweep", watched)
    caps = {"max_size": [4, 2], "max_depth": 2}
    with warnings.catch_warnings(action="ignore"):
        mdep.compression_path(model, X, y, validation=held, **caps, **QUICKLY)
    assert sweeps == [2, 1]
    np.testing.assert_allclose(states[1][0], states[0][1], atol=1e-4)


def test_a_target_of_two_segments_gets_no_false_warning():
    generator = np.random.default_rng(0)
    X, X_test = generator.normal(size=(2, 2000, 4))
    y, truth = (
        np.where(own[:, 0] > 1, 500 + 100 * own[:, 1], 2 + 0.3 * own[:, 2])
        for own in (X, X_test)
    )
    model = LR(**ONE).fit(X, y := y * generator.gamma(25, 0.04, 2000))
    with warnings.catch_warnings(action="error", category=UserWarning):
        warnings.filterwarnings("ignore", "X does not have valid")
        small = mdep.compress(model, X, y, **QUICKLY)
    assert squared_error(small, X_test, truth) < 1.15 * squared_error(
        model, X_test, truth
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_forecast_keeps_its_total_and_its_deviance(seed):
    generator, days = np.random.default_rng(0), np.arange(500)
    levels = (
        generator.lognormal(1.5, 1.2, (16, 1)) * (1 + days / 1500) * (1 + days % 7 / 8)
    )
    sales = pd.DataFrame(
        generator.poisson(levels * generator.gamma(8, 1 / 8, levels.shape)).T
    )
    columns = [sales.shift(1), sales.shift(7), sales.shift(1).rolling(28).mean()]
    X = np.stack([*columns, np.tile(days[:, None] % 7, 16)], axis=2)
    (past, y), (future, later) = (
        (X[own].reshape(-1, 4), sales.to_numpy()[own].ravel())
        for own in (slice(30, 400), slice(400, None))
    )
    model = LR(objective="tweedie", n_estimators=200, learning_rate=0.03, **ONE).fit(
        past, y
    )
    small = mdep.compress(model, past, y, random_state=seed, progress=False)
    theirs, ours = model.predict(future), small.predict(future)
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.03)
    deviances = [mean_tweedie_deviance(later, own, power=1.5) for own in (ours, theirs)]
    assert deviances[0] < 1.06 * deviances[1]


@pytest.mark.parametrize(
    ("name", "value"),
    [("effort", 0), ("n_jobs", 0), ("progress", "yes"), ("tolerance", -1)],
)
def test_a_bad_option_is_refused_before_any_work(name, value):
    def teacher(rows):
        raise AssertionError("It was run.")

    model, X, *_ = case("forest")
    with pytest.raises((ValueError, TypeError), match=f"^{name}"):
        mdep.distill(teacher, X, **{name: value})
    with pytest.raises((ValueError, TypeError), match=f"^{name}"):
        mdep.compress(model, **{name: value})  # a forest with no rows needs no fit
