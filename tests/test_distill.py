"""`distill`, with every kind of teacher, student and table."""

import functools
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mdep
from mdep.distillation.transfer import Table
from tests.test_libraries import onnx_gap, scores
from tests.tree_models import (
    DENSE,
    ENCODER,
    FRAME,
    GB,
    HGB,
    HGBR,
    KINDS,
    LC,
    LR,
    QUICKLY,
    QUIET,
    SEEDED,
    SIGNAL,
    TEST,
    TRAIN,
    XC,
    XGB,
    XR,
    case,
    outputs,
    target,
    tree_sizes,
)

pytestmark = pytest.mark.usefixtures("quick_fits")

X, X_TEST = DENSE[TRAIN], DENSE[TEST]
FOREST = ensemble.RandomForestClassifier(**SEEDED)
MEMBERS = [("forest", FOREST), ("linear", LogisticRegression())]
NETWORK = MLPRegressor(
    hidden_layer_sizes=(20,), solver="lbfgs", max_iter=60, random_state=0
)
TEACHERS = {
    "soft vote": (ensemble.VotingClassifier(MEMBERS, voting="soft"), "words"),
    "hard vote": (ensemble.VotingClassifier(MEMBERS), "two"),
    "stack": (ensemble.StackingClassifier(MEMBERS, cv=2), "three"),
    "calibrated": (CalibratedClassifierCV(FOREST, cv=2), "two"),
    "adaboost": (ensemble.AdaBoostClassifier(random_state=0), "two"),
    "svm": (SVC(), "words"),
    "search": (GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2), "two"),
    "network": (make_pipeline(StandardScaler(), NETWORK), "shares"),
    "pruned": (mdep.PrunedClassifier(FOREST, "top_k", random_state=0), "two"),
    "per query": (mdep.CEPCVClassifier(random_state=0), "two"),
}


@functools.cache
def teacher(name):
    model, task = TEACHERS[name]
    y = target(task, "dense")[TRAIN]
    with warnings.catch_warnings(action="ignore"):
        return clone(model).fit(X, y), y


def distill(model, rows=X, *labels, **options):
    return mdep.distill(model, rows, *labels, **{"max_size": 15, **QUICKLY, **options})


@pytest.mark.parametrize("name", TEACHERS)
def test_any_model_teaches(name):
    model, y = teacher(name)
    before = outputs(model, X_TEST)
    with warnings.catch_warnings(action="error"):
        small = distill(model)
    assert type(small) is (HGBR if name == "network" else HGB) and small.n_iter_ <= 15
    assert small.score(X_TEST, model.predict(X_TEST)) > 0.88
    assert np.array_equal(outputs(model, X_TEST), before)
    truth = target(TEACHERS[name][1], "dense")[TEST]
    with warnings.catch_warnings(action="ignore"):
        with_labels = distill(model, X, y)
    assert with_labels.score(X_TEST, truth) > model.score(X_TEST, truth) - 0.05
    assert mdep.report(model, small, X_TEST, truth)["score"].notna().all()


def test_lists_blends_and_boosters_teach():
    members = list(teacher("calibrated")[0].calibrated_classifiers_)
    forests = [each.estimator for each in members]
    assert distill(forests).score(X_TEST, forests[0].predict(X_TEST)) > 0.9
    vote, y = teacher("soft vote")
    blend = mdep.prune(
        vote, X_TEST, target("words", "dense")[TEST], weighted=True, **QUICKLY
    )
    assert distill(blend).score(X, y) > 0.8
    for name in ["xgb softmax booster", "lgbm booster"]:
        model, rows, _, *held = case(name)
        assert distill(model, rows).score(*held) > 0.8


def chance(rows):
    return expit(3 * (rows[:, 0] + rows[:, 1]))


def both(rows):
    return np.column_stack([1 - chance(rows), chance(rows)])


WORDS = np.array(["no", "yes"])


@pytest.mark.parametrize(
    ("function", "y", "into", "classes"),
    [
        (chance, None, None, None),
        (chance, None, LC(**QUIET), [0, 1]),
        (both, None, None, [0, 1]),
        (
            lambda rows: pd.DataFrame(both(rows)),
            WORDS[1 * (chance(X) > 0.5)],
            None,
            WORDS,
        ),
        (lambda rows: chance(rows) > 0.5, None, None, [False, True]),
        (lambda rows: WORDS[1 * (chance(rows) > 0.5)].tolist(), None, None, WORDS),
        (lambda rows: chance(rows).round(), None, XC(**XGB), [0, 1]),
        (lambda rows: chance(rows)[:, None], None, XR(**XGB), None),
    ],
)
def test_a_function_teaches(function, y, into, classes):
    small = distill(function, X, y, into=into)
    found = outputs(small, X_TEST).reshape(400, -1)[:, -1]
    assert np.mean((found > 0.5) == (chance(X_TEST) > 0.5)) > 0.94
    assert np.array_equal(getattr(small, "classes_", None), classes)


def test_several_outputs_teach():
    y = np.column_stack([SIGNAL, 50 * DENSE[:, 5]])[TRAIN]
    model = LinearRegression().fit(X, y)
    for into in [
        None,
        XR(**XGB),
        ensemble.RandomForestRegressor(max_depth=6, max_features=3, **SEEDED),
    ]:
        assert distill(model, into=into).score(X_TEST, model.predict(X_TEST)) > 0.85


STUDENTS = {
    "forest": ensemble.RandomForestClassifier(8, max_depth=5),
    "gb": GB(n_estimators=12),
    "hgb": HGB(max_iter=12, max_leaf_nodes=8),
    "xgb": XC(n_estimators=12, max_depth=3, n_jobs=1),
    "lgbm": LC(n_estimators=12, num_leaves=8, n_jobs=1, verbose=-1),
}


@functools.cache
def student(name):
    model, y = teacher("calibrated")
    return mdep.distill(model, X, y, into=STUDENTS[name], **QUICKLY)


@pytest.mark.parametrize("name", STUDENTS)
def test_the_result_is_an_ordinary_model_within_its_settings(name):
    into, small, (model, y) = STUDENTS[name], student(name), teacher("calibrated")
    assert type(small) is type(into) and not hasattr(into, "n_features_in_")
    assert len(tree_sizes(small)) <= 12 and max(tree_sizes(small)) <= (
        63 if name == "forest" else 15
    )
    again = mdep.distill(model, X, y, into=into, **QUICKLY)
    assert np.array_equal(outputs(small, X_TEST), outputs(again, X_TEST))
    ordinary, wanted = clone(into).fit(X, y), model.predict_proba(X_TEST)
    gaps = [
        np.mean((outputs(each, X_TEST) - wanted) ** 2) for each in (small, ordinary)
    ]
    assert gaps[0] < (2 if name == "forest" else 1) * gaps[1]
    with warnings.catch_warnings(action="ignore"):
        explainer = pytest.importorskip("shap").TreeExplainer(small)
        totals = explainer.shap_values(X_TEST).sum(axis=1) + explainer.expected_value
        np.testing.assert_allclose(totals, scores(small, X_TEST), atol=1e-4)
        if onnx_gap(ordinary, X_TEST.astype("f4")) < 1e-4:
            assert onnx_gap(small, X_TEST.astype("f4")) < 1e-4


def test_it_loads_without_mdep():
    script = (
        "import pickle, sys; sys.modules['mdep'] = sys.modules['numba'] = None;"
        "models, X = pickle.load(sys.stdin.buffer);"
        "pickle.dump([each.predict_proba(X) for each in models], sys.stdout.buffer)"
    )
    models = list(map(student, STUDENTS))
    found = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((models, X))
    )
    assert np.array_equal(pickle.loads(found), [outputs(each, X) for each in models])


RICH = FRAME.assign(
    word=np.where(KINDS % 2, "odd", "even"),
    count=pd.array(np.where(KINDS % 7, KINDS, None), "Int64"),
    flag=DENSE[:, 5] > 0,
    empty=np.nan,
).set_axis(np.arange(1200)[::-1] // 2)


def test_a_frame_reaches_the_teacher_in_its_own_form():
    def rule(rows):
        assert rows.dtypes.equals(RICH.dtypes)
        assert all(rows[name].dropna().isin(RICH[name]).all() for name in RICH)
        return 2 * (rows["word"] == "odd") + rows["kind"].isna() + rows["x0"].fillna(3)

    small = distill(rule, RICH.iloc[TRAIN], max_size=40)
    assert small.score(RICH.iloc[TEST], rule(RICH.iloc[TEST])) > 0.97


@pytest.mark.parametrize(
    "into",
    [
        None,
        LC(min_data_per_group=5, **QUIET),
        XC(enable_categorical=True, **XGB),
        make_pipeline(ENCODER, FOREST),
    ],
)
def test_categories_and_gaps(into):
    model, rows, y, *held = case("pipeline")
    small = distill(model, rows, y, into=into)
    assert small.score(*held) > model.score(*held) - 0.04


def test_other_tables():
    assert distill(chance, X[:30]).score(X_TEST, chance(X_TEST)) > 0.5
    empty = np.column_stack([X, np.full(800, np.nan)])
    assert distill(chance, empty).score(empty, chance(X)) > 0.9
    model, y = teacher("search")
    for rows in [X.tolist(), sparse.csc_matrix(X), X.astype(object), X.astype("f4")]:
        assert distill(model, rows).score(X_TEST, model.predict(X_TEST)) > 0.92
    frame = polars.DataFrame(
        {"x": X[:, 0], "word": WORDS[y]}, schema_overrides={"word": polars.Categorical}
    )

    def rule(rows):
        assert rows.schema == frame.schema
        return rows["x"].to_numpy() + (rows["word"] == "yes").to_numpy()

    assert distill(rule, frame).score(frame, rule(frame)) > 0.97


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_mixed_cell_is_its_parents_or_its_neighbours(form):
    rows, generator = (
        np.nan_to_num(DENSE[:50]) * (DENSE[:50] > 0),
        np.random.default_rng(0),
    )
    parents, neighbours = generator.integers(50, size=(2, 2000))
    mixed = Table(form(rows)).mixed(0.0, parents, neighbours, generator)
    given, new = np.split(sparse.csr_array(mixed).toarray(), [50])
    assert np.array_equal(given, rows)
    assert np.all((new == rows[parents]) | (new == rows[neighbours]))
    differs = rows[parents] != rows[neighbours]
    assert 0.22 < np.mean((new == rows[neighbours])[differs]) < 0.28


def test_the_options_of_compress_apply():
    model, y = teacher("calibrated")
    held = X_TEST, target("two", "dense")[TEST]
    assert len(pickle.dumps(distill(model, max_bytes=30_000))) <= 30_000
    assert sum(tree_sizes(distill(model, max_nodes=40))) <= 40
    assert (
        distill(model, X, y, validation=held, tolerance=0.02).score(*held)
        >= model.score(*held) - 0.02
    )
    proved = distill(model, validation=(X_TEST, None), max_disagreement=0.1)
    assert mdep.report(model, proved, X_TEST)["changed_at_most"]["pruned"] <= 0.1
    with pytest.raises(ValueError, match="cannot be met"):
        distill(
            model,
            validation=(X_TEST, None),
            max_disagreement=0.01,
            max_size=1,
            max_depth=1,
        )
    with pytest.warns(UserWarning, match="y does not agree"):
        distill(model, X, y[::-1])
    with pytest.warns(UserWarning, match="much worse"):
        distill(lambda rows: np.sin(99 * rows).prod(axis=1))
    weighted = distill(chance, sample_weight=1.0 * (X[:, 0] > 0))
    assert weighted.score(X[X[:, 0] > 0], chance(X[X[:, 0] > 0])) > 0.9


def test_the_constraints_of_into_hold():
    into = LR(monotone_constraints=[1, 0, 0, 0, 0, 0], **QUIET)
    small = distill(
        lambda rows: rows[:, 0] + np.sin(4 * rows[:, 0]) / 2 + rows[:, 1], into=into
    )
    rows = np.repeat(X[:50], 40, axis=0)
    rows[:, 0] = np.tile(np.linspace(-3, 3, 40), 50)
    assert np.diff(small.predict(rows).reshape(50, 40)).min() >= 0


def test_offsets_reach_both_models():
    offset = DENSE[TRAIN, 5]
    rows, y = X[:, :5], np.exp(X[:, 0] / 2 + offset)
    model = LR(objective="poisson", **QUIET).fit(rows, y, init_score=offset)
    for source, rates in [
        (model, model.predict(rows)),
        (lambda rows, offsets: np.exp(rows[:, 0] / 2 + offsets), np.exp(X[:, 0] / 2)),
    ]:
        small = distill(
            source, rows, offset=offset, into=XR(objective="count:poisson", **XGB)
        )
        assert (
            np.median(
                np.abs(np.log(small.predict(rows, base_margin=0 * offset) / rates))
            )
            < 0.1
        )
    with pytest.raises(ValueError, match="same kind of loss"):
        distill(model, rows, offset=offset, into=XR(**XGB))
    with pytest.raises(ValueError, match="into must be XGBoost"):
        distill(model, rows, offset=offset)


def test_a_rare_class_that_never_leads_keeps_its_probability():
    def shares(rows):
        rare = 0.004 * chance(rows)
        return np.column_stack([(1 - rare)[:, None] * both(-rows), rare])

    small = distill(shares, X[:300])
    assert np.allclose(
        small.predict_proba(X_TEST).mean(axis=0), shares(X_TEST).mean(axis=0), rtol=0.2
    )


def only_on_x(otherwise):
    """Return a teacher that knows the given rows, and does something else on others."""
    known = {row.tobytes() for row in X}
    return lambda rows: (
        chance(rows) if all(row.tobytes() in known for row in rows) else otherwise(rows)
    )


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (
            only_on_x(lambda rows: {}["key"]),
            {},
            "failed on the synthetic rows.*KeyError",
        ),
        (
            only_on_x(lambda rows: np.nan * chance(rows)),
            {},
            "NaN or infinity on .* synthetic",
        ),
        (only_on_x(both), {}, r"returned the shape .*, 2\) on the synthetic"),
        (only_on_x(lambda rows: chance(rows)[1:]), {}, "returned the shape"),
        (lambda rows: rows["name"], {}, "model failed on X. IndexError"),
        (lambda rows: None, {}, r"returned the shape \(\)"),
        (lambda rows: rows[:, :, None], {}, "returned the shape"),
        (lambda rows: np.inf * rows[:, 0], {}, "NaN or infinity on 800 rows of X"),
        (lambda rows: rows[:, 0], {"into": HGB()}, "neither labels nor probabilities"),
        (lambda rows: rows[:, 0], {"into": HGBR(loss="poisson")}, "cannot be fitted"),
        (lambda rows: ["a"] * len(rows), {"into": HGBR()}, "not a number"),
        (both, {"y": np.arange(800) % 3}, "probabilities for 2 classes"),
        (chance, {"y": np.ones(5)}, "X has 800 rows, but y has 5"),
        (
            chance,
            {"into": LinearRegression()},
            "into must be a classifier or a regressor",
        ),
        (chance, {"into": HGBR}, "into must be a classifier or a regressor"),
        (chance, {"into": "lightgbm"}, "into must be a classifier or a regressor"),
        (chance, {"into": HGBR(min_samples_leaf=900)}, "into finds no split"),
        (chance, {"X": X[:, 0]}, "X must be a table"),
        (chance, {"X": X[:0]}, "X must be a table"),
        (chance, {"max_size": 0}, "max_size"),
        (SVC(), {}, "is not fitted"),
        ("model", {}, "model must be a fitted"),
        (
            LinearRegression().fit(X, SIGNAL[TRAIN]),
            {"into": HGB()},
            "must be a regressor",
        ),
        (
            LogisticRegression().fit(X, X[:, 0] > 0),
            {"into": HGBR()},
            "must be a classifier",
        ),
    ],
)
def test_faults_are_named(model, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        mdep.distill(model, **{"X": X, **options}, **QUICKLY)


@pytest.mark.parametrize("name", ["stack", "svm", "network"])
def test_what_compress_refuses_points_to_distill(name):
    with pytest.raises(TypeError, match=r"mdep\.distill"):
        mdep.compress(teacher(name)[0], X)
