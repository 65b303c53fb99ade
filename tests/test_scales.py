"""No answer depends on a scale, an offset, a precision or the labels' names."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import mdep
from mdep.methods.registry import METHODS
from mdep.support.examples import simulated_pool, simulated_probabilities
from tests.test_methods import CLASSES_ONLY

EVERY = {
    **{name: name for name in METHODS},
    "mdep": mdep.MDEP(n_generations=60),
    "nsga2": mdep.MDEP("nsga2", n_generations=60),
    "moead": mdep.MDEP("moead", n_generations=60),
    "margin": mdep.MDEP(pick="margin", n_generations=60),
    "pep": mdep.PEP(n_iterations=300),
    "ea": mdep.EA(n_evaluations=3000),
}
SEEDS = range(4)


def answer(name, predictions, y, **options):
    found = mdep.select(predictions, y, EVERY[name], random_state=0, **options)
    return [indices.tolist() for indices in [found.indices, *found.front["indices"]]]


@pytest.mark.parametrize("name", [name for name in EVERY if name not in CLASSES_ONLY])
@pytest.mark.parametrize("seed", SEEDS)
def test_targets_may_be_shifted_and_scaled(name, seed):
    generator = np.random.default_rng(seed)
    y = generator.normal(size=150)
    predictions = y[:, None] + generator.normal(scale=0.5, size=(150, 24))
    scoring = ["neg_mean_squared_error", "neg_mean_absolute_error"][seed % 2]
    options = {"task": "regression", "scoring": scoring}
    expected = answer(name, predictions, y, **options)
    for scale in [1, -3, *10 ** generator.uniform(-100, 100, size=3)]:
        shift = scale * generator.uniform(-1e4, 1e4)
        moved = scale * predictions + shift, scale * y + shift
        assert answer(name, *moved, **options) == expected


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("argument", ["sample_weight", "member_weights"])
def test_weights_may_be_scaled(name, seed, argument):
    generator = np.random.default_rng(seed)
    simulate = [simulated_pool, simulated_probabilities][seed // 2]
    pool = simulate(120, 24, 2 + seed % 2, seed)
    count = 120 if argument == "sample_weight" else 24
    for weights in [generator.integers(4, size=count), generator.random(count)]:
        expected = answer(name, *pool, **{argument: weights})
        for scale in [7, 1e160, 10 ** generator.uniform(-300, 300)]:
            assert answer(name, *pool, **{argument: scale * weights}) == expected
    assert answer(name, *pool, **{argument: [0.1] * count}) == answer(name, *pool)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("seed", SEEDS)
def test_labels_may_be_renamed(name, seed):
    n_classes = 2 + seed
    probabilities, y = simulated_probabilities(120, 24, n_classes, seed)
    probabilities[::3, ::2] = 1 / n_classes  # members that are torn
    labels = probabilities.argmax(axis=2)
    names = np.array(["z", "b", "y", "a", "m"])[:n_classes]
    for scoring in ["accuracy", "balanced_accuracy", "neg_log_loss"]:
        for given, renamed in [
            (labels, names[labels]),
            (probabilities, probabilities[:, :, names.argsort()]),
        ]:
            assert answer(name, renamed, names[y], scoring=scoring) == answer(
                name, given, y, scoring=scoring
            )


def test_the_auc_of_overconfident_members_is_scikit_learns():
    X, y = load_digits(return_X_y=True)
    model = BaggingClassifier(GaussianNB(), 8, random_state=0).fit(X[::2], y[::2])
    predictions = mdep.member_predictions(model, X[1::2])
    front = mdep.select(
        predictions, y[1::2], "reduce_error", scoring="roc_auc_ovr"
    ).front
    for row in front.itertuples():
        shares = mdep.subset(model, row.indices).predict_proba(X[1::2])
        area = metrics.roc_auc_score(y[1::2], shares, multi_class="ovr")
        assert row.error == pytest.approx(1 - area, rel=1e-9)


def test_log_loss_is_clipped_at_the_precision_given():
    X, y = make_classification(400, flip_y=0.2, random_state=0)
    X = (30 * X).astype(np.float32)
    members = [
        (str(C), LogisticRegression(C=C, solver="newton-cg")) for C in [1e5, 1e6]
    ]
    model = VotingClassifier(members, voting="soft").fit(X[:40], y[:40])
    X, y = X[40:], y[40:]
    shares = model.predict_proba(X)
    expected = pytest.approx(metrics.log_loss(y, shares), rel=1e-3)
    assert shares.dtype == np.float32
    assert metrics.log_loss(y, shares.astype(float)) != expected
    options = {"scoring": "neg_log_loss"}
    assert mdep.select(shares[:, None], y, **options).front["error"][0] == expected
    pruner = mdep.PrunedClassifier(FrozenEstimator(model), "all", **options).fit(X, y)
    assert pruner.selection_.front["error"][0] == expected
    assert -mdep.report(model, model, X, y, **options)["score"].iloc[0] == expected


def test_a_very_light_member_is_right_or_refused():
    predictions, y = simulated_pool(50, 1)
    predictions = np.column_stack([predictions, y])
    front = mdep.select(predictions, y, member_weights=[1, 1e-29]).front
    assert front["error"].tolist() == [0]
    with pytest.raises(ValueError, match=r"from 1e-50 to 1.*1e-30"):
        mdep.select(predictions, y, member_weights=[1, 1e-50])


def test_errors_far_below_the_spread_of_y_are_told_apart():
    y = np.linspace(0, 1e9, 50)
    predictions = y[:, None] + [3, 2, 1]
    for name in ["best_individual", "reduce_error", "mdep"]:
        assert answer(name, predictions, y, task="regression")[0] == [2]


def test_a_constant_target_has_no_scale_of_its_own():
    noise = np.random.default_rng(0).normal(size=(60, 12))
    small, large = (
        answer("mdep", scale * noise, np.zeros(60), task="regression")
        for scale in [1e-9, 1e9]
    )
    assert small == large
    with pytest.raises(ValueError, match="too small to square"):
        answer("mdep", 1e-200 * noise, 1e-200 * noise[:, 0], task="regression")


def test_neighbours_survive_a_large_offset():
    X, y = make_classification(400, 20, random_state=0)
    pool = BaggingClassifier(GaussianNB(), max_samples=0.2, random_state=0)
    model = mdep.CEPCVClassifier(pool, standardize=False, random_state=0)
    expected = model.fit(X, y).winners(X)
    assert np.mean(model.fit(X + 1e9, y).winners(X + 1e9) == expected) > 0.99


@pytest.mark.parametrize("name", [name for name in EVERY if name != "all"])
@pytest.mark.parametrize("seed", SEEDS)
def test_costs_may_be_scaled(name, seed):
    pool = simulated_pool(120, 24, seed=seed)
    costs = np.random.default_rng(seed).integers(1, 6, size=24)
    expected = answer(name, *pool, costs=costs, max_cost=25)
    for scale in [0.1, 1e-200, 1e160]:
        assert answer(name, *pool, costs=scale * costs, max_cost=scale * 25) == expected
