"""C4.5: against Weka's J48, against its plain form, and as users meet it."""

import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import mdep
from mdep import C45Classifier
from mdep.experiments.tasks import read_arff
from mdep.learners import c45
from tests.j48 import JAR, j48_predictions

needs_weka = pytest.mark.skipif(not JAR.exists(), reason="needs Debian's weka")


def messy_rows(seed, n_rows=300, gaps=0.15):
    """Numeric and nominal features, gaps, label noise, and two to four classes."""
    generator = np.random.default_rng(seed)
    numbers = generator.normal(size=(n_rows, 3)).round(seed % 2 + 1)
    codes = generator.integers([2, 3, 6], size=(n_rows, 3))
    score = numbers[:, 0] * (codes[:, 0] - 0.3) + codes[:, 2] % 3 + numbers[:, 1] / 2
    score += generator.normal(scale=0.6, size=n_rows)
    y = pd.Series(pd.qcut(score, 2 + seed % 3, labels=False)).astype("category")
    X = pd.DataFrame(np.hstack([numbers, codes]), columns=list("abcdef"))
    X = X.mask(generator.random(X.shape) < gaps)
    for name in "def":
        X[name] = X[name].map("v{:.0f}".format, na_action="ignore").astype("category")
    return X, y


def as_codes(X):
    coded = X.assign(**{name: X[name].cat.codes.mask(X[name].isna()) for name in "def"})
    return coded.to_numpy(float)


@parametrize_with_checks([C45Classifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def agreement_with_j48(folder, X, y, options=(), **settings):
    """The shares of new rows with J48's class, and with its probability."""
    is_new = np.random.default_rng(0).random(len(y)) < 0.5
    parts = X[~is_new], y[~is_new], X[is_new], y[is_new]
    labels, chances = j48_predictions(folder, *parts, *options)
    tree = C45Classifier(**settings).fit(*parts[:2])
    gaps = np.abs(tree.predict_proba(parts[2]).max(axis=1) - chances)
    return np.mean(tree.predict(parts[2]) == labels), np.mean(gaps < 6e-4)


@needs_weka
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ([], {}),
        (["-U"], {"confidence": None}),
        (["-C", 0.05, "-M", 5], {"confidence": 0.05, "min_samples_leaf": 5}),
    ],
)
def test_it_is_j48_on_messy_rows(tmp_path, seed, options, settings):
    X, y = messy_rows(seed, 1500)
    assert agreement_with_j48(tmp_path, X, y, options, **settings) == (1, 1)


@needs_weka
@pytest.mark.parametrize(
    "name",
    [
        *["australian", "breast-cancer", "ionosphere", "kr-vs-kp", "letter", "segment"],
        *["sick", "sonar", "spambase", "tic-tac-toe", "vehicle", "vote"],
    ],
)
def test_it_is_j48_on_real_rows(tmp_path, data_folder, name):
    X, y = read_arff(data_folder / f"{name}.arff")
    assert min(agreement_with_j48(tmp_path, X.dropna(axis=1, how="all"), y)) >= 0.98


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_tree_is_the_plain_one(seed):
    X, y = messy_rows(seed, 160, gaps=0.1 * (seed % 4))
    counts = np.random.default_rng(seed).integers(1, 2 + seed % 3, len(y))
    table, weights = as_codes(X), np.eye(y.nunique())[y.cat.codes] * counts[:, None]
    grown = c45.grow(table, weights, np.array([-1, -1, -1, 2, 3, 6]))
    new, _ = messy_rows(seed + 100, 100)
    for confidence, plain in [(None, grown), (0.25, c45.prune(grown, table, weights))]:
        tree = C45Classifier(confidence=confidence).fit(X, y, counts)
        assert tree.n_nodes_ == plain.size()
        expected = [c45.predict(plain, row) for row in as_codes(new)]
        np.testing.assert_allclose(tree.predict_proba(new), expected, atol=1e-12)


def fitted_shares(X, y, **settings):
    return C45Classifier(**settings).fit(X, y).predict_proba(X)


def test_every_form_of_the_rows_gives_one_tree():
    X, y = messy_rows(0)
    expected, nominal = fitted_shares(X, y), list("def")
    objects = X.astype(object).where(X.notna(), None)
    numbered = pd.DataFrame(as_codes(X), columns=X.columns)
    for form, named in [
        (objects, None),
        (objects.to_numpy(), None),
        (objects.to_numpy().tolist(), None),
        (objects.convert_dtypes(), None),
        (polars.DataFrame(objects.to_dict("list")), None),
        (numbered.astype(dict.fromkeys(nominal, "category")), None),
        (X.assign(f=X["f"].cat.set_categories([f"v{9 - n}" for n in range(10)])), None),
        (numbered, nominal),
        (as_codes(X), [3, 4, 5]),
        (np.asfortranarray(as_codes(X)), [False] * 3 + [True] * 3),
        (X.assign(a=X["a"] * 1e-12, b=X["b"] * 1e300), None),
        (X.assign(empty=None, constant=1.0), None),
    ]:
        found = fitted_shares(form, y, categorical_features=named)
        np.testing.assert_allclose(found, expected, atol=1e-12)
    backwards = C45Classifier().fit(X[::-1], y[::-1]).predict_proba(X)
    np.testing.assert_allclose(backwards, expected, atol=1e-12)


def test_weights_count_rows_and_small_ones_are_scaled_up():
    X, y = messy_rows(1)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    copies = X.index.repeat(counts)
    repeated = C45Classifier().fit(X.loc[copies], y.loc[copies])
    assert C45Classifier().fit(X, y, counts).to_text() == repeated.to_text()
    small = C45Classifier().fit(X, y, np.full(len(y), 1 / len(y)))
    assert small.to_text() == C45Classifier().fit(X, y).to_text()
    X, y = load_wine(return_X_y=True)
    boosted = AdaBoostClassifier(C45Classifier(min_samples_leaf=20), n_estimators=10)
    assert boosted.fit(X, y).score(X, y) > 0.97


def test_a_new_category_gets_the_nodes_own_shares_and_a_gap_the_mean():
    X = pd.DataFrame({"town": ["Ayr"] * 6 + ["Ely"] * 4})
    tree = C45Classifier().fit(X, [0] * 6 + [1] * 4)
    assert tree.to_text() == "town = Ayr: 0 (6/0)\ntown = Ely: 1 (4/0)"
    found = tree.predict_proba(pd.DataFrame({"town": ["Ely", "Rye", None]}))
    np.testing.assert_allclose(found, [[0, 1], [0.6, 0.4], [0.6, 0.4]])
    assert C45Classifier().fit(X, ["a"] * 10).to_text() == "all rows: a (10/0)"


def test_a_tree_may_be_deeper_than_python_recurses():
    X = np.vstack([np.eye(1100), np.zeros((1, 1100))])
    y, weights = np.arange(1101) == 1100, [30] * 1100 + [30_000]
    tree = pickle.loads(pickle.dumps(C45Classifier().fit(X, y, weights)))
    assert tree.n_nodes_ == 2201 and tree.score(X, y) == 1
    assert len(tree.to_text().splitlines()) == 2200


def test_bagged_trees_keep_their_categories_and_can_be_pruned():
    X, y = messy_rows(3, 900)
    pool = BaggingClassifier(C45Classifier(), 30, random_state=0).fit(X[:600], y[:600])
    counts = np.bincount(pool.estimators_samples_[0], minlength=600)
    alone = C45Classifier().fit(X[:600], y[:600], counts)
    first = mdep.member_predictions(pool, X)[:, 0]
    np.testing.assert_allclose(first, alone.predict_proba(X))
    budget = 5 * alone.n_nodes_
    small = mdep.prune(pool, X[600:], y[600:], costs="nodes", max_cost=budget)
    assert sum(tree.n_nodes_ for tree in small.estimators_) <= budget
    assert small.score(X[600:], y[600:]) > pool.score(X[600:], y[600:]) - 0.02
    assert len(mdep.prune(pool, X[:600], y[:600], oob=True, max_size=9)) <= 9


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"confidence": 0.6}, None, "confidence must be from"),
        ({"confidence": 0}, None, "confidence must be from"),
        ({"min_samples_leaf": 0}, None, "min_samples_leaf"),
        ({"categorical_features": [6]}, None, "categorical_features must list"),
        ({"categorical_features": ["z"]}, None, "categorical_features must list"),
        ({"categorical_features": [True]}, None, "categorical_features must list"),
        ({"categorical_features": "a"}, None, "categorical_features must list"),
        ({}, lambda X: X.assign(b=np.inf), "b holds infinity"),
        ({}, lambda X: X.assign(b=["?", 1.5] * 150), "b must hold only numbers"),
        ({}, lambda X: X.assign(b=pd.Timestamp("2020")), "b holds datetime"),
        ({}, lambda X: X[:10], "a row for each of the 300"),
        ({}, lambda X: sparse.eye(300), "[Ss]parse"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(settings, change, message):
    tree = C45Classifier().fit(*load_iris(return_X_y=True))
    before, (X, y) = tree.to_text(), messy_rows(0)
    with pytest.raises((TypeError, ValueError), match=message):
        tree.set_params(**settings).fit(change(X) if change else X, y)
    assert tree.to_text() == before and tree.n_features_in_ == 4


def test_codes_in_place_of_text_are_refused():
    X, y = messy_rows(0)
    with pytest.raises(ValueError, match="d has values such as 1, but"):
        C45Classifier().fit(X, y).predict(X.assign(d=1))
