"""`compress` with no X, or with very little."""

import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.datasets import make_classification
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mdep
from mdep.compression import filling
from mdep.compression.teachers import OwnTrees
from mdep.distillation.hyperparameters import HYPERPARAMETERS
from tests.tree_models import (
    GBR,
    HGBR,
    LC,
    LR,
    NAMES,
    QUICKLY,
    XC,
    XR,
    case,
    outputs,
    tree_sizes,
)

pytestmark = pytest.mark.usefixtures("quick_fits")
ONE = {"verbose": -1, "n_jobs": 1}
FORESTS = ("forest", "extra", "bagging", "balanced", "pipeline", "lgbm forest")
BOOSTED = [name for name in NAMES if not name.startswith(FORESTS)]


def distance(model, small, X):
    """Return the squared distance between two models, over that of a constant."""
    before, after = outputs(model, X), outputs(small, X)
    return np.mean((before - after) ** 2) / np.var(before, axis=0).mean()


def correlated(count, seed=0):
    """The second feature follows the first, and a fifth of the third are gaps."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(count, 4))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    is_gap = generator.random(count) < 0.2
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 3] + np.where(is_gap, 2, abs(X[:, 2]))
    X[is_gap, 2] = np.nan
    return X, y + generator.normal(0, 0.2, count)


@pytest.fixture
def drawn(monkeypatch):
    """Gather the rows that each call draws."""
    found, draw = [], filling.rows_from_counts

    def watched(*arguments):
        found.append(draw(*arguments))
        return found[-1]

    monkeypatch.setattr(filling, "rows_from_counts", watched)
    return found


@pytest.mark.parametrize("name", BOOSTED)
def test_every_boosted_model_comes_back_smaller_and_near(name):
    model, _, _, X_test, _ = case(name)
    cap = sum(tree_sizes(model)) // 3
    small = mdep.compress(model, max_nodes=cap, **QUICKLY)
    assert type(small) is type(model) and sum(tree_sizes(small)) <= cap
    assert distance(model, small, X_test) < (0.5 if "softmax booster" in name else 0.2)


@pytest.mark.parametrize("name", ["forest", "forest values", "bagging", "pipeline"])
def test_a_forest_keeps_its_first_trees(name):
    model, _, _, X_test, _ = case(name)
    small = mdep.compress(model, max_size=4)
    first = mdep.subset(model, range(4))
    assert np.allclose(outputs(small, X_test), outputs(first, X_test))
    assert sum(tree_sizes(mdep.compress(model))) <= sum(tree_sizes(model)) // 10


@pytest.mark.parametrize(
    "model", [LR(**ONE), XR(n_jobs=1, max_depth=4, learning_rate=0.1), HGBR()], ids=type
)
def test_drawn_rows_have_the_gaps_and_the_correlation_of_the_real(model, drawn):
    mdep.compress(model.fit(*correlated(4000)), effort=4, max_size=2, **QUICKLY)
    columns = drawn[0].columns
    assert np.isnan(columns).mean(axis=1) == pytest.approx([0, 0, 0.2, 0], abs=0.05)
    assert np.corrcoef(columns[:2])[0, 1] > 0.7
    assert np.quantile(columns[3], [0.2, 0.8]) == pytest.approx([-0.84, 0.84], abs=0.2)


def test_hessians_are_not_taken_for_counts(drawn):
    generator = np.random.default_rng(0)
    X = generator.uniform(-1, 1, (5000, 2))
    y = X[:, 0] + generator.normal(0, 0.03, 5000) > 0
    mdep.compress(XC(n_jobs=1, learning_rate=0.2).fit(X, y), max_size=2, **QUICKLY)
    assert np.mean(np.abs(drawn[0].columns[0]) < 0.1) == pytest.approx(0.1, abs=0.05)


def test_categories_are_drawn_as_often_as_they_occurred(drawn):
    generator, chances = np.random.default_rng(0), [0.5, 0.25, 0.15, 0.05, 0.05]
    codes = generator.choice(5, 4000, p=chances)
    X = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, list("abcde"))})
    X["size"] = generator.normal(size=4000)
    model = LR(**ONE).fit(X, np.array([1, -1, 2, 0, -2])[codes] * X["size"])
    mdep.compress(model, max_size=5, **QUICKLY)
    found = np.bincount(np.nan_to_num(drawn[0].columns[0], nan=5).astype(int))
    assert found[:5] / found.sum() == pytest.approx(chances, abs=0.04)


def catboost_cases():
    catboost = pytest.importorskip("catboost")
    X, y = correlated(3000)
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    frame = pd.DataFrame(X).add_prefix("x")
    frame.insert(1, "few", np.where(X[:, 3] > 0, "up", "down"))
    frame["many"] = np.digitize(X[:, 0], np.linspace(-2, 2, 12))
    values = catboost.CatBoostRegressor
    return {
        "plain": (values(200, depth=4, learning_rate=0.08, **quiet), X, y),
        "leafwise": (
            values(200, grow_policy="Lossguide", learning_rate=0.05, **quiet),
            X,
            y,
        ),
        "categories": (
            values(
                200, depth=4, learning_rate=0.08, cat_features=["few", "many"], **quiet
            ),
            frame,
            y,
        ),
        "classes": (
            catboost.CatBoostClassifier(200, depth=4, learning_rate=0.08, **quiet),
            X,
            np.digitize(y, [1, 2]),
        ),
    }


@pytest.mark.parametrize("name", ["plain", "leafwise", "categories", "classes"])
def test_catboost_beats_its_first_rounds(name):
    model, X, y = catboost_cases()[name]
    model.fit(X[:2000], y[:2000])
    small, rows = mdep.compress(model, max_size=20, **QUICKLY), X[2000:]
    first = getattr(model, "predict_proba", model.predict)(rows, ntree_end=20)
    gaps = [
        np.mean((own - outputs(model, rows)) ** 2)
        for own in (outputs(small, rows), first)
    ]
    assert gaps[0] < gaps[1] / 2


def test_pipelines_several_outputs_and_saved_files(tmp_path):
    X, y = correlated(2000)
    piped = make_pipeline(StandardScaler(), LR(**ONE)).fit(10 * X, y)
    small = mdep.compress(piped, max_size=25, **QUICKLY)
    assert distance(piped, small, 10 * X) < 0.1
    pair = MultiOutputRegressor(LR(**ONE)).fit(X, np.column_stack([y, X[:, 3]]))
    assert distance(pair, mdep.compress(pair, max_size=25, **QUICKLY), X) < 0.1
    LR(**ONE).fit(X, y).booster_.save_model(tmp_path / "model.txt")
    XR(n_jobs=1).fit(X, y).save_model(tmp_path / "model.json")
    for loaded in [
        lightgbm.Booster(model_file=tmp_path / "model.txt"),
        xgboost.Booster(model_file=tmp_path / "model.json"),
    ]:
        assert distance(loaded, mdep.compress(loaded, max_size=25, **QUICKLY), X) < 0.1


def test_a_seed_gives_the_same_model_and_no_row_is_kept(drawn):
    X, y = correlated(1500)
    X = pd.DataFrame(np.nan_to_num(X)).add_prefix("x")
    model = GBR(random_state=0).fit(X, y)
    first, second = (mdep.compress(model, n_jobs=own, **QUICKLY) for own in [1, 2])
    assert np.array_equal(first.predict(X), second.predict(X))
    stored = pickle.dumps(first)
    assert not any(row.tobytes() in stored for row in drawn[0].columns.T)
    assert not any(column[:4].tobytes() in stored for column in drawn[0].columns)
    assert first[0][0].tree_.weighted_n_node_samples[0] == pytest.approx(1500, rel=0.02)


def test_a_small_x_is_filled_out(drawn):
    (X, y), (X_test, _) = correlated(6000), correlated(2000, 1)
    model = LR(**ONE).fit(X, y)
    small = mdep.compress(model, X[:30], y[:30], max_size=25, **QUICKLY)
    assert distance(model, small, X_test) < 0.06 and len(drawn) == 1
    mdep.compress(model, X[:3000], max_size=2, **QUICKLY)
    assert len(drawn) == 1
    with pytest.raises(ValueError, match="are also in X"):
        mdep.compress(model, X[:200], validation=(X[:200], y[:200]), **QUICKLY)


def test_heavy_weights_do_not_make_x_look_small(drawn):
    catboost = pytest.importorskip("catboost")
    X, y = correlated(300)
    model = catboost.CatBoostRegressor(30, verbose=0, allow_writing_files=False)
    model.fit(X, y, sample_weight=np.full(300, 50.0))
    mdep.compress(model, X, y, max_size=10, **QUICKLY)
    assert not drawn


def test_only_real_rows_back_a_certificate():
    (X, y), (X_new, y_new) = correlated(3000), correlated(2000, 1)
    model = LC(**ONE).fit(X, y > 1.5)
    with pytest.raises(ValueError, match="needs validation"):
        mdep.compress(model, max_disagreement=0.08)
    small = mdep.compress(
        model, validation=(X_new, None), max_disagreement=0.08, **QUICKLY
    )
    assert mdep.report(model, small, X_new)["changed_at_most"]["pruned"] <= 0.08
    assert sum(tree_sizes(small)) < sum(tree_sizes(model)) / 2
    path = mdep.compression_path(
        model, validation=(X_new, y_new > 1.5), max_size=[2, 20], **QUICKLY
    )
    assert path.front["members"].tolist() == [2, 20]


def test_what_cannot_do_without_rows_says_why():
    X, y = correlated(400)
    model, forest = LR(**ONE).fit(X, y), case("forest").model
    text = re.sub(
        r"(leaf|internal)_count=.*", r"\1_count=", model.booster_.model_to_string()
    )
    text = re.sub(r"\n(leaf|internal)_count=|\ntree_sizes=.*", "", text)
    ranker = xgboost.XGBRanker(n_estimators=9).fit(X, y > 1, qid=np.arange(400) // 20)
    for own, options, cause in [
        (lightgbm.Booster(model_str=text), {}, "do not record how many rows"),
        (ranker, {}, "under rank:ndcg"),
        (forest, {"max_depth": 2}, "not even one is within the caps"),
        (
            forest,
            {"validation": case("forest")[3:], "tolerance": 0.1},
            "needs X: a forest",
        ),
        ([model, model], {}, "Folds.* need X"),
        (model, {"y": y}, "y needs X"),
        (model, {"offset": y}, "offset needs X"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mdep.compress(own, **options)


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_class_weights_do_not_tilt_the_drawn_rows(library):
    X, y = make_classification(3000, 6, weights=[0.9], flip_y=0, random_state=0)
    model = XC(n_estimators=30, scale_pos_weight=9, n_jobs=1)
    if library == "catboost":
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        kind = pytest.importorskip("catboost").CatBoostClassifier
        model = kind(60, 0.2, class_weights=[1, 9], **quiet)
    student = OwnTrees(model.fit(X, y)).student()
    settings = next(iter(HYPERPARAMETERS.values()))
    generator = np.random.default_rng(0)
    drawn = filling.with_drawn_rows(student, None, settings, generator, False)
    is_flagged = model.predict(drawn.table.X)
    assert is_flagged.mean() > 0.35
    assert np.average(is_flagged, weights=drawn.weights) < 0.2
