"""`compress`, `compression_path` and `prune(max_bytes=)`, as a user meets them."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import polars
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV

import mdep
from mdep.compression import given
from mdep.experiments.tasks import read_arff
from mdep.support import display
from tests import test_models
from tests.tree_models import (
    GBR,
    HGB,
    HGBR,
    LC,
    LR,
    QUICKLY,
    QUIET,
    XC,
    XGB,
    XR,
    case,
    outputs,
    tree_sizes,
)

quick = pytest.mark.usefixtures("quick_fits")
FAMILIES = [
    "forest holes",
    "bagging values",
    "pipeline",
    "gb three",
    "hgb",
    "xgb frame",
    "xgb booster",
    "lgbm values",
    "lgbm frame booster",
]


def size(model):
    return len(pickle.dumps(model))


def least_in(caught):
    return int(re.search(r"the least is (\d+)", str(caught.value))[1])


def test_a_tenth_of_a_forest_beats_its_first_trees_by_far():
    X, y = load_digits(return_X_y=True)
    forest = RandomForestClassifier(60, random_state=0).fit(X[::2], y[::2])
    for labels in [y[::2], None]:
        small = mdep.compress(forest, X[::2], labels, **QUICKLY)
        table = mdep.report(forest, small, X[1::2], y[1::2])
        assert 0.09 < table["nodes"]["pruned"] / table["nodes"]["full"] <= 0.1
        assert table["verdict"]["unchosen"] == "pruned is better"
        assert table["difference"]["full"] > -0.025


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(40, random_state=0),
        LR(n_estimators=200, verbose=-1, n_jobs=1),
    ],
    ids=type,
)
def test_a_tenth_of_a_regressor_is_as_good(model):
    X, y = make_friedman1(3000, noise=1, random_state=0)
    small = mdep.compress(model.fit(X[:1000], y[:1000]), X[:1000], y[:1000], **QUICKLY)
    assert small.score(X[1000:], y[1000:]) > model.score(X[1000:], y[1000:]) - 0.01


@quick
@pytest.mark.parametrize("name", FAMILIES)
def test_no_budget_is_exceeded_and_the_least_can_be_met(name):
    model, X, y, X_test, _ = case(name)
    for option, measure in [
        ("max_nodes", lambda m: sum(tree_sizes(m))),
        ("max_bytes", size),
    ]:
        with pytest.raises(ValueError, match=f"{option}=0 cannot be met") as caught:
            mdep.compress(model, X, y, **{option: 0})
        least, most = least_in(caught), measure(model)
        with pytest.raises(ValueError, match="cannot be met"):
            mdep.compress(model, X, y, **{option: least - 1})
        for budget in least + np.geomspace(1, (most - least) / 3, 6).astype(int) - 1:
            small = mdep.compress(model, X, y, **{option: budget}, **QUICKLY)
            assert measure(small) <= budget
            assert np.isfinite(outputs(small, X_test)).all()
        assert measure(small) > 0.75 * budget


@quick
def test_both_budgets_hold_together_and_ample_ones_cut_nothing():
    model, X, y, X_test, _ = case("forest")
    for nodes, n_bytes in [(100, 50_000), (2000, 20_000)]:
        small = mdep.compress(
            model, X, y, max_nodes=nodes, max_bytes=n_bytes, **QUICKLY
        )
        assert sum(tree_sizes(small)) <= nodes and size(small) <= n_bytes
    for name in FAMILIES:
        model, X, y, X_test, _ = case(name)
        whole = mdep.compress(model, X, y, max_bytes=size(model), **QUICKLY)
        assert size(whole) <= size(model) and whole is not model
        assert np.array_equal(outputs(whole, X_test), outputs(model, X_test)), name


@quick
@pytest.mark.parametrize(
    ("name", "scoring"),
    [
        ("forest holes", "accuracy"),
        ("xgb", "neg_log_loss"),
        ("hgb values", "neg_mean_absolute_error"),
        ("pipeline", "roc_auc"),
    ],
)
def test_the_path_tells_the_truth_and_a_tolerance_takes_its_first_good_row(
    name, scoring, close_figures
):
    model, X, y, *held = case(name)
    options = {"validation": held, "scoring": scoring, **QUICKLY}
    path = pickle.loads(pickle.dumps(mdep.compression_path(model, X, y, **options)))
    front = path.front
    assert list(front)[:5] == ["error", "margin_ratio", "nodes", "bytes", "members"]
    assert len(front) > 3 and front["nodes"].is_monotonic_increasing

    def error_of(each):
        return ("neg_" not in scoring) - get_scorer(scoring)(each, *held)

    for row, point in front.iterrows():
        small = path.model(row)
        assert error_of(small) == pytest.approx(point["error"], rel=1e-5)
        assert (sum(tree_sizes(small)), size(small)) == (point["nodes"], point["bytes"])
        assert (front.iloc[:, :3] <= point.iloc[:3]).all(axis=1).sum() == 1
    assert path.model(front.iloc[1]) is not path.model(1)
    assert len(path.plot().lines) == 2 and "validation" in repr(path)
    with pytest.raises(ValueError, match="row must be"):
        path.model(len(front))

    tolerance = 0.3 * error_of(model)
    small = mdep.compress(model, X, y, tolerance=tolerance, **options)
    good = front[front["error"] <= error_of(model) + tolerance]
    assert sum(tree_sizes(small)) == good["nodes"].min()


@quick
def test_a_tolerance_that_only_the_whole_model_meets_says_so():
    model, X, y, X_test, _ = case("forest values")
    own = X_test, model.predict(X_test)  # on which only the model itself is flawless
    with pytest.warns(UserWarning) as caught:
        same = mdep.compress(model, X, y, validation=own, tolerance=0, **QUICKLY)
    assert "the whole model comes back" in str(caught[-1].message)
    assert tree_sizes(same) == tree_sizes(model)


@quick
def test_the_paths_margin_ratio_is_the_papers():
    model, X, y, X_test, y_test = case("xgb")
    path = mdep.compression_path(model, X, y, validation=(X_test, y_test), **QUICKLY)
    margins = (2 * y_test - 1) * (2.0 * path.model(-1).predict_proba(X_test)[:, 1] - 1)
    ratio = margins.std(ddof=1) / margins.mean()
    assert path.front["margin_ratio"].iloc[-1] == pytest.approx(ratio, rel=1e-5)


@quick
def test_validation_rows_choose_a_shape_or_find_a_budget_too_tight():
    model, X, y, *held = case("forest values")
    alone = mdep.compress(model, X, y, max_nodes=300, **QUICKLY)
    chosen = mdep.compress(model, X, y, max_nodes=300, validation=held, **QUICKLY)
    assert chosen.score(*held) >= alone.score(*held) and sum(tree_sizes(chosen)) <= 300
    with pytest.raises(
        ValueError, match=r"tolerance=0.0 cannot be met.*least that can"
    ):
        mdep.compress(model, X, y, max_nodes=9, validation=held, tolerance=0, **QUICKLY)
    with pytest.raises(ValueError, match="rows that the model trained on"):
        mdep.compress(model, X, y, max_nodes=9, validation=(X, y), **QUICKLY)


@quick
@pytest.mark.parametrize("name", ["forest holes", "lgbm frame"])
def test_one_seed_gives_one_result_on_any_threads(name):
    model, X, y, X_test, _ = case(name)

    def run(seed, n_jobs=None):
        small = mdep.compress(model, X, y, random_state=seed, n_jobs=n_jobs)
        return outputs(small, X_test).tobytes()

    with ThreadPoolExecutor(2) as threads:
        assert len({run(0), run(0, -1), *threads.map(run, [0, 0], [2, 3])}) == 1
    assert run(1) != run(0)


def test_classes_that_are_proposed_at_once_give_one_result():
    X, y = make_classification(
        4000, 10, n_informative=8, n_classes=26, n_clusters_per_class=1,
        class_sep=2, random_state=0,
    )  # fmt: skip
    model = LC(n_estimators=20, num_leaves=8, verbose=-1, n_jobs=1).fit(X[::2], y[::2])

    def run(n_jobs):
        small = mdep.compress(
            model, X[::2], max_nodes=1001, random_state=0, n_jobs=n_jobs
        )
        assert 900 < sum(tree_sizes(small)) <= 1001
        return small.predict_proba(X[1::2])

    batched = run(1)
    assert np.array_equal(batched, run(2)) and np.array_equal(batched, run(5))


@quick
def test_rows_as_users_have_them_give_the_same_model():
    model, X, y, X_test, _ = case("forest")

    def run(model, X, y, **options):
        return outputs(mdep.compress(model, X, y, **options, **QUICKLY), X_test)

    expected = run(model, X, y)
    for rows in [
        X.tolist(),
        sparse.coo_matrix(X),
        sparse.csc_array(X),
        np.asfortranarray(X),
    ]:
        assert np.array_equal(run(model, rows, y), expected)
    for labels in [
        y.tolist(),
        y[:, None],
        y.astype(float),
        y.astype(bool),
        polars.Series(y),
    ]:
        assert np.array_equal(run(model, X, labels), expected)
    assert np.array_equal(
        run(FrozenEstimator(model), X, y, sample_weight=[3] * 800), expected
    )
    more = np.vstack([X, -X]), np.tile(y, 2)
    assert np.array_equal(
        run(model, *more, sample_weight=np.repeat([1, 0], 800)), expected
    )
    search = GridSearchCV(clone(model), {"max_depth": [None]}, cv=2).fit(X, y)
    assert np.array_equal(run(search, X, y), expected)
    frame = polars.DataFrame(X)
    kinds = [model, case("xgb").model]
    if not lightgbm.__version__.startswith("4.6"):  # which cannot fit on Polars itself
        kinds.append(case("lgbm").model)
    for kind in kinds:
        named = mdep.compress(clone(kind).fit(frame, y), frame, y, **QUICKLY)
        assert np.array_equal(outputs(named, polars.DataFrame(X_test)), run(kind, X, y))


@quick
@pytest.mark.parametrize(
    "model", [RandomForestRegressor(10, random_state=0), HGBR(max_iter=20)], ids=type
)
def test_the_targets_scale_and_offset_do_not_matter(model):
    _, X, y, X_test, y_test = case("gb values")
    scores = []
    for scale, offset in [(1, 0), (1e-3, 0), (1e12, 0), (1, 1e5)]:
        fitted = clone(model).fit(X, scale * y + offset)
        small = mdep.compress(fitted, X, scale * y + offset, max_nodes=300, **QUICKLY)
        scores.append(small.score(X_test, scale * y_test + offset))
    assert np.ptp(scores) < 0.04 and min(scores) > 0.75


RARE = make_classification(9000, 8, weights=[0.93], class_sep=0.6, random_state=0)
HEAVY = np.where(RARE[1][:4000], 12.0, 1)
WEIGHTED = {
    "forest": (
        RandomForestClassifier(
            30, max_depth=6, class_weight="balanced", random_state=0
        ),
        None,
    ),
    "forest, weights untold": (
        RandomForestClassifier(30, max_depth=6, random_state=0),
        HEAVY,
    ),
    "hgb": (HGB(class_weight={0: 1, 1: 12}, max_iter=20), None),
    "xgb": (XC(scale_pos_weight=12, max_depth=4, **XGB), None),
    "xgb, weights": (XC(max_depth=4, **XGB), HEAVY),
    "lgbm": (LC(class_weight="balanced", num_leaves=12, **QUIET), None),
    "lgbm, unbalanced": (LC(is_unbalance=True, num_leaves=12, **QUIET), None),
    "lgbm, bagged by class": (
        LC(neg_bagging_fraction=0.08, subsample_freq=1, **QUIET),
        None,
    ),
    "lgbm, one against the rest": (
        LC(
            objective="multiclassova",
            num_class=2,
            is_unbalance=True,
            num_leaves=8,
            **QUIET,
        ),
        None,
    ),
    "xgb, shares": (
        XR(objective="reg:logistic", scale_pos_weight=12, max_depth=4, **XGB),
        None,
    ),
    "smote": (make_pipeline(SMOTE(random_state=0), HGB(max_iter=20)), None),
}


@quick
@pytest.mark.parametrize("name", WEIGHTED)
def test_a_rare_class_keeps_its_weight(name):
    (X, y), (model, weights) = RARE, WEIGHTED[name]
    model.fit(
        X[:4000], y[:4000], **({} if weights is None else {"sample_weight": weights})
    )
    weights = None if "untold" in name else weights
    small = mdep.compress(model, X[:4000], y[:4000], sample_weight=weights, **QUICKLY)
    rare = X[4000:][y[4000:] == 1]
    recalls = [np.mean(each.predict(rare) > 0.5) for each in (model, small)]
    assert recalls[1] > recalls[0] - 0.08
    assert size(small) < 8 * 4000 + (20_000 if name in ("hgb", "smote") else 0)


@quick
@pytest.mark.parametrize(
    "model",
    [
        GBR(loss="quantile", alpha=0.9, random_state=0),
        HGBR(loss="quantile", quantile=0.9),
        XR(objective="reg:quantileerror", quantile_alpha=0.9, max_depth=3, n_jobs=1),
        LR(objective="quantile", alpha=0.9, verbose=-1, n_jobs=1),
    ],
    ids=type,
)
def test_a_quantile_stays_a_quantile(model):
    X, y = make_friedman1(3000, noise=5, random_state=0)
    small = mdep.compress(model.fit(X[:1500], y[:1500]), X[:1500], y[:1500], **QUICKLY)
    covered = [np.mean(y[1500:] < each.predict(X[1500:])) for each in (model, small)]
    assert covered[1] > covered[0] - 0.03 > 0.7


@quick
def test_a_forest_stays_within_the_range_of_its_targets():
    model, X, y, *_ = case("extra values")
    leaves = np.vstack([each.tree_.value for each in mdep.compress(model, X, y)])
    assert y.min() * (1 - 1e-12) <= leaves.min() and leaves.max() <= y.max() * (
        1 + 1e-12
    )


@quick
def test_odd_models_and_few_rows():
    _, X, y, *_ = case("forest")
    for model, labels in [
        (RandomForestRegressor(20), np.full(800, 7.0)),
        (RandomForestClassifier(20), np.zeros(800, int)),
        (XR(**XGB), np.zeros(800)),
        (LR(**QUIET), np.zeros(800)),
    ]:
        small = mdep.compress(model.fit(X, labels), X, labels, max_nodes=3, **QUICKLY)
        assert np.array_equal(small.predict(X), labels)
    for name in ["extra trees", "xgb softmax", "lgbm poisson"]:
        model, X, y, X_test, _ = case(name)
        for count in [1, 2, 30]:
            small = mdep.compress(model, X[:count], y[:count], **QUICKLY)
            assert np.isfinite(outputs(small, X_test)).all()


@quick
def test_wide_sparse_rows_are_never_made_dense():
    X = sparse.random(1000, 3_000_000, 1e-6, random_state=np.random.default_rng(0))
    X = sparse.hstack([case("forest").X[:, :1].repeat(2, axis=0)[:1000], X], "csr")
    y = X[:, 0].toarray().ravel() > 0
    model = RandomForestClassifier(3, max_features=None, max_depth=2).fit(X, y)
    assert mdep.compress(model, X, y, max_nodes=3, **QUICKLY).score(X, y) > 0.99


@quick
def test_rows_beyond_the_transfer_sets_room_are_sampled(monkeypatch):
    monkeypatch.setattr(given, "TRANSFER_BYTES", 0)
    X, y = RARE
    model = HGB(max_iter=20, random_state=0).fit(X[:6000], y[:6000])
    small = mdep.compress(model, X[:6000], y[:6000], **QUICKLY)
    assert small.predict_proba(X[6000:])[:, 1].mean() == pytest.approx(
        y.mean(), abs=0.02
    )


@quick
def test_progress_is_shown_when_asked(monkeypatch, terminal):
    monkeypatch.setattr(display, "PATIENCE_SECONDS", 0)
    mdep.compress(*case("forest")[:3], progress=False)
    assert terminal.readouterr().err == ""
    mdep.compress(*case("forest")[:3])
    assert "Fitting" in terminal.readouterr().err


@quick
def test_bad_input_is_named():
    model, X, y, *held = case("forest")
    for options, cause in [
        ({"y": y[1:]}, "X has 800 rows, but y has 799"),
        ({"y": y + (np.arange(800) == 0) * 5}, "y has labels that the model lacks"),
        ({"y": np.where(y, np.nan, 0)}, "y contains missing"),
        ({"X": X[:, 1:]}, "X has 5 features"),
        ({"X": X[:0], "y": None}, "X has no rows"),
        ({"max_nodes": 0.1}, "max_nodes must be a whole number"),
        ({"max_bytes": "2MB"}, "max_bytes must be a whole number"),
        ({"tolerance": 0.01}, "tolerance needs validation"),
        ({"tolerance": -1, "validation": held}, "tolerance must be at least 0"),
        ({"validation": held[0]}, "validation must be"),
        ({"validation": (held[0], y)}, "In validation: X has 400 rows"),
        ({"scoring": "neg_mean_squared_error"}, "scoring, for classification"),
        ({"sample_weight": -np.ones(800)}, "sample_weight contains a negative"),
        ({"n_jobs": 0}, "n_jobs"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            mdep.compress(model, **{"X": X, "y": y, **options})
    with pytest.raises(ValueError, match="takes values from 0"):
        mdep.compress(case("lgbm poisson").model, X, -1.0 * y)
    with pytest.warns(UserWarning, match="times a constant's"):
        mdep.compress(model, X, y[::-1], **QUICKLY)
    with pytest.warns(UserWarning, match="no effect without validation"):
        mdep.compress(model, X, y, scoring="balanced_accuracy", **QUICKLY)


@pytest.mark.parametrize("name", test_models.MODELS)
def test_prune_keeps_to_its_bytes(name):
    model, y = test_models.fitted(name)
    held = test_models.X[test_models.HELD], y[test_models.HELD]
    with pytest.raises(ValueError, match="cannot be met") as caught:
        mdep.prune(model, *held, max_bytes=1)
    least = least_in(caught)
    for budget in [least, least + 50, 2 * least, 3 * least]:
        small = mdep.prune(model, *held, "reduce_error", max_bytes=budget)
        assert size(small) <= budget and type(small) is type(model)


def test_a_byte_budget_is_spent_on_trees_and_not_on_weights():
    X, y = make_friedman1(20_000, random_state=0)
    forest = RandomForestRegressor(30, max_depth=3, max_features=3, random_state=0)
    forest.fit(X, y, sample_weight=1 + (y > 15))
    small = mdep.prune(forest, X, y, oob=True, max_bytes=12_000, random_state=0)
    assert size(small) <= 12_000 and len(small) > 3
    assert hasattr(forest, "estimators_samples_")
    # Older forests keep no weights, and so can still replay their draws.
    assert hasattr(small, "estimators_samples_") != hasattr(forest, "_sample_weight")
    with pytest.raises(ValueError, match="cannot go with costs"):
        mdep.prune(forest, X, y, max_bytes=12_000, costs="nodes")


@quick
@pytest.mark.parametrize("name", ["forest holes", "gb three", "xgb", "lgbm frame"])
def test_report_matches_sizes_and_takes_rivals(name):
    model, X, y, *held = case(name)
    small = mdep.compress(model, X, y, max_nodes=sum(tree_sizes(model)) // 3, **QUICKLY)
    rivals = {"retrained": clone(model).set_params(n_estimators=2).fit(X, y)}
    if name in ("gb three", "xgb"):
        rivals["linear"] = LogisticRegression().fit(X, y)
    for scoring in ["accuracy", "neg_log_loss"]:
        table = mdep.report(model, small, *held, scoring=scoring, rivals=rivals)
        assert list(table.index) == ["full", "pruned", "unchosen", *rivals]
        assert set(table["metric"]) == {scoring}
        for row, each in {"full": model, "pruned": small, **rivals}.items():
            expected = get_scorer(scoring)(each, *held)
            assert table["score"][row] == pytest.approx(expected, rel=1e-5)
    assert table["nodes"]["unchosen"] == pytest.approx(
        table["nodes"]["pruned"], rel=0.15
    )
    assert table["members"]["retrained"] == 2
    assert "linear" not in rivals or np.isnan(table["nodes"]["linear"])
    with pytest.warns(UserWarning, match="swapped"):
        mdep.report(small, model, *held)
    for wrong, cause in [
        ([model], "rivals must be a dict"),
        ({"full": model}, "the report's own rows"),
        ({"mine": clone(model)}, r"rivals\['mine'\], a \w+, is not fitted"),
        ({"mine": case("gb values").model}, "do not predict the same classes"),
        ({"mine": 0.9}, "must be a fitted model"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            mdep.report(model, small, *held, rivals=wrong)


def test_a_quantile_that_hardly_moves_is_read(large_folder):
    features, y = read_arff(large_folder / "pol.arff")
    rows, y = features[:5000].to_numpy(float), y[:5000].to_numpy(float)
    levels = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}
    model = XR(max_depth=4, learning_rate=0.08, min_child_weight=20, n_jobs=1, **levels)
    small = mdep.compress(model.fit(rows, y), rows, max_size=20, **QUICKLY)
    both = [small.predict(rows), model.predict(rows, iteration_range=(0, 20))]
    ours, first = np.abs(both - model.predict(rows)).mean(axis=(1, 2))
    assert ours < first / 2
