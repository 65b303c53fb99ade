"""The reconstruction of the CEPCV paper's networks."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.datasets import load_digits, load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

import mdep
from mdep.learners.icbp import Weights, first_weights, forward, gradient

X, Y = load_iris(return_X_y=True)


@parametrize_with_checks([mdep.ICBPClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(5))
def test_the_gradient_is_the_slope_of_the_loss(seed):
    generator = np.random.default_rng(seed)
    signs, rows = generator.choice([-1, 1], 1 + seed), generator.normal(size=(20, 3))
    targets = np.eye(4)[generator.integers(4, size=20)]
    shapes = [each.shape for each in first_weights(3, 1 + seed, 4, generator)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def unflatten(flat):
        return Weights(*map(np.reshape, np.split(flat, ends[:-1]), shapes))

    def loss(flat):
        outputs = expit(forward(unflatten(flat), signs, rows)[1])
        return ((outputs - targets) ** 2).sum(axis=1).mean() / 2

    flat = generator.normal(size=ends[-1])
    found = np.concatenate(
        [each.ravel() for each in gradient(unflatten(flat), signs, rows, targets)]
    )
    np.testing.assert_allclose(found, approx_fprime(flat, loss, 1e-7), atol=1e-6)


def test_the_pool_has_a_network_for_each_code():
    template = mdep.ICBPClassifier(n_epochs=100)
    pool = mdep.icbp_pool(3, network=template, random_state=0).fit(X[::2] * 1e6, Y[::2])
    assert len({tuple(each._signs) for each in pool.estimators_}) == 8
    assert len({each.random_state for each in pool.estimators_}) == 8
    assert {each.n_epochs for each in pool.estimators_} == {100}
    assert pool.named_estimators_["100"]._signs.tolist() == [1, -1, -1]
    assert mdep.prune(pool, X[1::2] * 1e6, Y[1::2], "top_k").score(X * 1e6, Y) > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mdep.icbp_pool(0), "n_bits"),
        (lambda: mdep.icbp_pool(13), "at most 12"),
        (
            lambda: mdep.icbp_pool(2, network=mdep.ICBPClassifier(random_state=0)),
            "network",
        ),
        (lambda: mdep.ICBPClassifier(101).fit(X, Y), "code"),
        (lambda: mdep.ICBPClassifier("+-").fit(X, Y), "code"),
        (lambda: mdep.ICBPClassifier(momentum=1).fit(X, Y), "momentum"),
        (lambda: mdep.ICBPClassifier(learning_rate=0).fit(X, Y), "learning_rate"),
        (lambda: mdep.ICBPClassifier(n_epochs=0).fit(X, Y), "n_epochs"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_ten_classes_are_learnt():
    X, y = load_digits(return_X_y=True)
    network = mdep.ICBPClassifier("01" * 8, random_state=0).fit(X[::2], y[::2])
    assert network.score(X[1::2], y[1::2]) > 0.85
