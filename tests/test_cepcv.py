"""CEPCV against its definition."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import mdep
from tests import literal
from tests.test_models import HELD, LABELS, MODELS, TRAIN, X, fitted

TREES = [
    DecisionTreeClassifier(max_depth=2, max_features=2, random_state=seed).fit(
        X[TRAIN], LABELS[TRAIN]
    )
    for seed in range(6)
]
FROZEN = [FrozenEstimator(tree) for tree in TREES]


@pytest.mark.parametrize(("k", "min_correct"), [(1, 1), (7, None), (7, 3), (12, 11)])
@pytest.mark.parametrize("fallback", ["best", "all"])
def test_it_equals_its_definition(k, min_correct, fallback):
    model = mdep.CEPCVClassifier(
        FROZEN, k, min_correct=min_correct, fallback=fallback, standardize=False
    )
    model.fit(X[HELD], LABELS[HELD])
    queries = X[:40]
    answers = zip(
        queries,
        model.winners(queries),
        model.predict_proba(queries),
        model.predict(queries),
        strict=True,
    )
    for query, mask, shares, label in answers:
        winners, votes = literal.cepcv(
            TREES, X[HELD], LABELS[HELD], query, k, min_correct or k, fallback
        )
        assert np.flatnonzero(mask).tolist() == winners
        np.testing.assert_allclose(
            shares, [votes[c] / len(winners) for c in model.classes_]
        )
        assert label == max(sorted(votes), key=votes.get)


def test_standardising_removes_units():
    def winners(scale):
        trees = [
            FrozenEstimator(clone(t).fit(X[TRAIN] * scale, LABELS[TRAIN]))
            for t in TREES
        ]
        return (
            mdep.CEPCVClassifier(trees)
            .fit(X[HELD] * scale, LABELS[HELD])
            .winners(X * scale)
        )

    assert np.array_equal(winners(1), winners(2.0 ** np.arange(8)))


def test_auto_takes_the_least_leave_one_out_error():
    X_val, y_val = X[250:290], LABELS[250:290]
    auto = mdep.CEPCVClassifier(FROZEN, "auto", min_correct=3, standardize=False).fit(
        X_val, y_val
    )

    def error(k):
        total = 0
        for row in range(40):
            others = np.delete(X_val, row, 0), np.delete(y_val, row)
            _, votes = literal.cepcv(TREES, *others, X_val[row], k, 3, "best")
            best = [label for label in votes if votes[label] == max(votes.values())]
            total += 1 - (y_val[row] in best) / len(best)
        return round(total, 6)

    assert (auto.n_neighbors_, auto.min_correct_) == (
        min([3, 5, 7, 11, 15, 21, 31], key=error),
        3,
    )


def test_the_window_holds_the_latest_rows():
    model = mdep.CEPCVClassifier(FROZEN, standardize=False, window_size=100)
    for start in range(250, 500, 50):
        model.partial_fit(X[start : start + 50], LABELS[start : start + 50])
    expected = clone(model).fit(X[400:], LABELS[400:]).winners(X)
    assert np.array_equal(model.winners(X), expected)
    with pytest.raises(ValueError, match="features"):
        model.partial_fit(X[:, 1:], LABELS)
    assert np.array_equal(model.winners(X), expected)


@pytest.mark.parametrize(
    "name", [name for name in MODELS if is_classifier(MODELS[name])]
)
def test_it_takes_every_pool(name):
    model = mdep.CEPCVClassifier(FrozenEstimator(fitted(name)[0]), "auto").fit(
        X[250:400], LABELS[250:400]
    )
    assert model.score(X[400:], LABELS[400:]) > 0.45


def test_it_takes_text_columns_nan_sparse_rows_and_documents():
    table = (
        pd.DataFrame(X)
        .add_prefix("f")
        .assign(colour=np.where(X[:, 0] > 0, "red", "blue"))
    )
    table.iloc[::9, 1] = np.nan
    counts = table.drop(columns="colour").assign(f1=table["f1"].round().astype("Int64"))
    encoder = make_column_transformer(
        (OneHotEncoder(), ["colour"]), remainder="passthrough"
    )
    documents = [" ".join(f"word{j}" for j in np.flatnonzero(row > 0)) for row in X]
    for pool, rows in [
        ([make_pipeline(encoder, tree) for tree in TREES], table),
        (make_pipeline(encoder, MODELS["forest"]), table),
        (TREES, counts),
        (MODELS["forest"], sparse.csr_matrix(X)),
        (
            [
                make_pipeline(CountVectorizer(), last)
                for last in [MultinomialNB(), LogisticRegression()]
            ],
            documents,
        ),
    ]:
        model = mdep.CEPCVClassifier(pool, random_state=0).fit(rows[:300], LABELS[:300])
        model.partial_fit(rows[300:400], LABELS[300:400])
        assert model.score(rows[400:], LABELS[400:]) > 0.45


def test_tuning_asks_only_for_the_neighbours_that_it_uses(monkeypatch):
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import NearestNeighbors

    from mdep.estimators.cepcv import other_neighbours

    points = np.random.default_rng(0).integers(9, size=(5000, 3)).astype(float)
    y = points[:, 0] > 4
    index = NearestNeighbors().fit(points)
    expected = index.kneighbors(None, 5, return_distance=False)[-100:]
    found = other_neighbours(index, points[-100:], 5, np.arange(5000))
    assert np.array_equal(found, expected)

    asked, search = [], NearestNeighbors.kneighbors

    def spy(self, X, *arguments, **options):
        asked.append(len(X))
        return search(self, X, *arguments, **options)

    monkeypatch.setattr(NearestNeighbors, "kneighbors", spy)
    pool = [FrozenEstimator(GaussianNB().fit(points, y))]
    mdep.CEPCVClassifier(pool, "auto").fit(points, y)
    assert asked == [2000]
