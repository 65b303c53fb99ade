"""`experiment(..., shares=...)`: its rivals, its results and their picture."""

import json
import subprocess
import sys
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib.figure import Figure
from scipy import stats
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import brier_score_loss, log_loss, mean_poisson_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRFRegressor

import mdep
from mdep.experiments import bench, rivals
from mdep.experiments.refinement import refined
from mdep.support.wrappers import last_step
from tests.tree_models import tree_sizes

pytestmark = pytest.mark.usefixtures("quick_fits")
TWO = make_classification(300, 6, n_informative=4, flip_y=0.2, random_state=0)
THREE = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
VALUES = make_friedman1(300, 6, noise=1, random_state=0)
FOREST = ensemble.RandomForestClassifier(12)
OURS = ["compress", "first_trees", "retrain", "leaf_refinement"]
run = partial(mdep.experiment, n_splits=1, shares=[0.1], progress=False)


def one_tree(model, X, y, max_nodes):
    kind = DecisionTreeClassifier if y.dtype.kind in "iU" else DecisionTreeRegressor
    return kind(max_leaf_nodes=(max_nodes + 1) // 2, random_state=0).fit(X, y)


def nodes_in(model):
    model = last_step(model)
    if isinstance(model, MultiOutputRegressor):
        return sum(map(nodes_in, model.estimators_))
    if hasattr(model, "tree_count_"):
        width = np.size(model.get_scale_and_bias()[1])
        return 2 * len(model.get_leaf_values()) // width - model.tree_count_
    return model.tree_.node_count if hasattr(model, "tree_") else sum(tree_sizes(model))


def catboost_cases():
    if not find_spec("catboost"):  # which has no build for the newest Python
        return []
    from catboost import CatBoostClassifier, CatBoostRegressor

    small = {"iterations": 12, "max_depth": 3, "verbose": 0}
    return [
        (CatBoostClassifier(**small), THREE),
        (make_pipeline(StandardScaler(), CatBoostRegressor(**small)), VALUES),
    ]


@pytest.fixture
def short_search(monkeypatch):
    """Judge one quarter of the rows, at two rates."""
    monkeypatch.setattr(rivals, "RATES", [0.2, 0.6])
    monkeypatch.setattr(rivals, "FEW_ROWS", 0)


@pytest.mark.usefixtures("short_search")
@pytest.mark.filterwarnings("ignore:The result seems")
@pytest.mark.parametrize(
    ("pool", "data"),
    [
        (FOREST, (THREE[0], np.array(list("abc"))[THREE[1]])),
        (ensemble.RandomForestRegressor(12, max_depth=6), VALUES),
        (LGBMClassifier(n_estimators=30, verbose=-1), THREE),
        (LGBMRegressor(n_estimators=30, objective="poisson", verbose=-1), VALUES),
        (ensemble.BaggingClassifier(max_features=0.8), TWO),
        (ensemble.GradientBoostingRegressor(n_estimators=20), VALUES),
        (ensemble.HistGradientBoostingClassifier(max_iter=15), TWO),
        (XGBClassifier(n_estimators=15), TWO),
        (XGBRFRegressor(n_estimators=10), VALUES),
        *catboost_cases(),
        (
            GridSearchCV(FOREST, {"max_depth": [4, 6]}, cv=2),
            (pd.DataFrame(TWO[0]), TWO[1]),
        ),
        (
            MultiOutputRegressor(LGBMRegressor(n_estimators=20, verbose=-1)),
            (VALUES[0], np.c_[VALUES[1], VALUES[0][:, 0]]),
        ),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_method_stays_within_its_nodes(pool, data, monkeypatch):
    counted, outcome = [], bench.Test.outcome

    def count_apart(self, model):
        counted.append(nodes_in(getattr(model, "forest", model)))
        return outcome(self, model)

    monkeypatch.setattr(bench.Test, "outcome", count_apart)
    methods = dict(zip(OURS, OURS, strict=True)) | {"mine": one_tree}
    results = run({"data": data}, methods, pool, shares=[0.3, 0.04])
    assert results["method"].tolist() == np.repeat(list(methods), 2).tolist()
    assert [results["full_nodes"][0], *results["nodes"]] == counted
    assert all(results["nodes"] <= results["share"] * counted[0] + 1e-6)
    roomy = results.query("share == 0.3 and method != 'mine'")
    assert all(roomy["nodes"] > 0.5 * roomy["max_nodes"])
    assert np.isfinite(results[["error", "loss"]]).all(axis=None)
    assert all(roomy["loss"] < 4 * roomy["full_loss"])


SEEN = []


def note_rows(X):
    SEEN.append(X[:, 0].copy())
    return X[:, 1:]


@pytest.mark.usefixtures("short_search")
@pytest.mark.parametrize("last", [FOREST, LGBMClassifier(n_estimators=20, verbose=-1)])
def test_no_rival_sees_a_test_row(last, monkeypatch):
    """Every row that a model reads passes the first step, with its number."""
    seen, tested, shrink, begin = {}, [], bench.Bench.shrink, bench.Test.__init__

    def watched(self, name, *arguments):
        SEEN.clear()
        found = shrink(self, name, *arguments)
        seen[name] = set(np.concatenate(SEEN))
        return found

    def noted(self, model, X, *arguments):
        tested.extend(X[:, 0])
        begin(self, model, X, *arguments)

    monkeypatch.setattr(bench.Bench, "shrink", watched)
    monkeypatch.setattr(bench.Test, "__init__", noted)
    pool = make_pipeline(FunctionTransformer(note_rows), last)
    run({"two": (np.c_[np.arange(300), TWO[0]], TWO[1])}, OURS, pool)
    assert len(set(tested)) == 100 and list(seen) == OURS
    assert all(rows == set(range(300)) - set(tested) for rows in seen.values())


def test_a_shape_is_judged_on_rows_that_did_not_train_it():
    X, y = np.c_[np.arange(300), TWO[0]], TWO[1]
    model = make_pipeline(FunctionTransformer(note_rows), FOREST).fit(X, y)
    tuning = rivals.Retraining(model, X, y, 200, None, 0)
    for quarter, rows in enumerate(tuning.held_out):
        SEEN.clear()
        tuning.fit(*tuning.start, quarter)
        assert set(np.concatenate(SEEN)) == set(range(300)) - set(rows.X[:, 0])
    assert [len(rows.X) for rows in tuning.held_out] == pytest.approx([75] * 4, abs=2)
    SEEN.clear()
    tuning.fit(*tuning.start)
    assert len(SEEN[0]) == 300


def test_retraining_finds_the_best_point_of_a_whole_grid():
    X, y = make_friedman1(1500, 6, noise=1, random_state=0)
    model = LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1).fit(X, y)
    tuning = rivals.Retraining(model, X, y, 150, None, 0)
    every = [(shape, rate) for shape in tuning.shapes for rate in rivals.RATES]
    shape, rate = min(every, key=lambda point: tuning.validate(*point))
    small = rivals.retrain(model, X, y, 150)
    assert (shape, rate) != tuning.start
    assert (small.num_leaves, small.learning_rate) == (shape.leaves, rate)


def test_refinement_is_a_ridge_regression_on_the_leaves():
    X, y = VALUES
    forest = ensemble.RandomForestRegressor(5, max_leaf_nodes=8, random_state=0)
    leaves = OneHotEncoder(sparse_output=False).fit_transform(forest.fit(X, y).apply(X))
    ridge = Ridge(20, fit_intercept=False).fit(leaves, y - forest.predict(X))
    change = refined(forest, X, y, 20).predict(X) - forest.predict(X)
    assert change == pytest.approx(ridge.predict(leaves), abs=2e-3)
    assert np.abs(change).max() > 0.5


@pytest.mark.parametrize(
    ("pool", "data", "loss"),
    [
        (
            FOREST,
            TWO,
            lambda y, own, X: brier_score_loss(y, own.predict_proba(X)[:, 1]),
        ),
        (XGBClassifier(), THREE, lambda y, own, X: log_loss(y, own.predict_proba(X))),
        (
            LGBMRegressor(objective="poisson", verbose=-1),
            VALUES,
            lambda y, own, X: mean_poisson_deviance(y, own.predict(X)),
        ),
    ],
)
def test_the_loss_is_the_pools_own(pool, data, loss):
    found = {}

    def spy(model, X, y, max_nodes):
        is_new = ~np.isin(data[0][:, 0], X[:, 0])
        small = rivals.first_trees(model, X, y, max_nodes)
        for name, own in {"full_loss": model, "loss": small}.items():
            found[name] = loss(data[1][is_new], own, data[0][is_new])
        return small

    row = run({"data": data}, {"spy": spy}, pool).iloc[0]
    assert row[list(found)].to_dict() == pytest.approx(found, rel=1e-5)


def test_a_function_cannot_spoil_the_next_method():
    def vandal(model, X, y, max_nodes):
        small = one_tree(model, X, y, max_nodes)
        model.estimators_.reverse()
        X[:], y[:] = 0, 0
        return small

    both = run(
        {"two": TWO},
        {"vandal": vandal, "first": "first_trees", "tree": one_tree},
        FOREST,
    )
    alone = run({"two": TWO}, {"first": "first_trees", "tree": one_tree}, FOREST)
    pd.testing.assert_frame_equal(both[1:].reset_index(drop=True), alone)


def test_an_overrun_is_named_and_never_ranked(tmp_path):
    methods = {
        "first": "first_trees",
        "greedy": lambda model, *_: model,
        "tree": one_tree,
    }
    named = partial(pytest.warns, UserWarning, match="'greedy' overran")
    with named():
        results = run(
            {"two": TWO, "three": THREE}, methods, FOREST, n_splits=2, out=tmp_path
        )
    with named():
        pd.testing.assert_frame_equal(mdep.load_results(tmp_path), results)
    is_greedy = results["method"] == "greedy"
    assert results["error"].isna().equals(is_greedy)
    assert all(results["nodes"][is_greedy] == results["full_nodes"][is_greedy])
    # It now has the best errors, and overruns only on one split of each task.
    results.loc[is_greedy, "error"] = 0.001
    results.loc[is_greedy & (results["split"] == 0), "nodes"] = 1
    with named():
        assert mdep.table(results).data["greedy"].tolist()[:2] == ["–", "–"]
    with named():
        ax = mdep.plot_fronts(results, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()][1:] == [
        "first",
        "tree",
    ]
    with named():
        ax = mdep.plot_critical_difference(results, ax=Figure().subplots())
    assert not any("greedy" in text.get_text() for text in ax.texts)


def test_a_table_is_of_one_share():
    methods = {"first": "first_trees", "tree": one_tree}
    results = run(
        {"two": TWO}, methods, FOREST, n_splits=3, shares=[0.2, 0.05], timed=True
    )
    assert all(results["seconds"] > 0)
    with pytest.raises(ValueError, match=r"shares \[0.2, 0.05\]"):
        mdep.table(results)
    own = results.query("share == 0.05")
    cell = mdep.table(own, "loss").data.loc["two", "tree"]
    assert cell.mean == pytest.approx(own.query("method == 'tree'")["loss"].mean())


def test_the_picture_has_geometric_means_and_their_intervals():
    ratios = np.array([1.1, 1.5, 0.9, 2.0, 0.0])
    results = pd.DataFrame({"task": list("abcde"), "full_error": [1, 2, 3, 4, 5]})
    results = results.assign(
        error=ratios * results["full_error"], method="$_x", share=0.1
    )
    results = results.assign(nodes=8, max_nodes=10, full_nodes=100)
    with pytest.warns(UserWarning, match=r"\['e'\] are left out"):
        ax = mdep.plot_fronts(results, ax=Figure().subplots())
    line, _, (bars,) = ax.containers[0]
    assert line.get_xydata()[0] == pytest.approx([0.08, stats.gmean(ratios[:4])])
    ends = stats.ttest_1samp(np.log(ratios[:4]), 0).confidence_interval()
    assert bars.get_segments()[0][:, 1] == pytest.approx(np.exp(ends))
    assert list(ax.lines[0].get_ydata()) == [1, 1]
    ax.figure.canvas.draw()
    with pytest.raises(ValueError, match="experiment with shares"):
        mdep.plot_fronts(results.drop(columns="share"))
    with pytest.raises(ValueError, match="only metric and ax"):
        mdep.plot_fronts(results, scoring="r2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": []}, "shares must list"),
        ({"shares": [0]}, "shares must list"),
        ({"shares": [10]}, "shares"),
        ({"shares": ["0.1"]}, "shares"),
        ({"shares": [0.0001]}, "A model with a split needs 3"),
        ({"methods": ["mdep"]}, "With shares"),
        ({"methods": {"own": mdep.MDEP()}}, "function of"),
        ({"methods": {"none": lambda *_: None}}, "must return a fitted model of trees"),
        ({"pool": "c4.5"}, "With shares, pool"),
        ({"pool": ensemble.AdaBoostClassifier()}, "With shares, pool"),
        ({"voting": "soft"}, "not for shares"),
        ({"max_size": 3}, "not for shares"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run({"two": TWO}, **{"methods": ["first_trees"], "pool": FOREST, **options})


def test_a_frozen_pool_is_refused_even_in_a_pipeline():
    """It was fitted on every row, the test rows too."""
    frozen = FrozenEstimator(ensemble.RandomForestClassifier(12).fit(*TWO))
    for pool in [make_pipeline(FunctionTransformer(), frozen), frozen]:
        with pytest.raises(ValueError, match="pool is frozen"):
            run({"two": TWO}, ["first_trees"], pool)


def test_a_folder_goes_on_and_refuses_other_shares(tmp_path):
    call = partial(run, {"two": TWO}, ["first_trees"], FOREST, n_splits=2, out=tmp_path)
    whole = call(shares=[0.2, 0.1])
    assert json.loads((tmp_path / "run.json").read_text())["format"] == 3
    units = json.loads((tmp_path / "two.json").read_text())
    (tmp_path / "two.json").write_text(json.dumps({"1": units["1"]}))
    assert mdep.load_results(tmp_path)["split"].tolist() == [1, 1]
    pd.testing.assert_frame_equal(call(shares=[0.2, 0.1]), whole)
    assert json.loads((tmp_path / "two.json").read_text())["1"] == units["1"]
    with pytest.raises(ValueError, match="other settings: shares"):
        call(shares=[0.2, 0.05])
    with pytest.raises(ValueError, match="other settings: title"):
        mdep.experiment({"two": TWO}, ["all"], FOREST, 2, tmp_path)


def whole_call(name, **options):
    pool, data = {
        "forest of classes": (ensemble.RandomForestClassifier(), TWO),
        "forest of values": (ensemble.RandomForestRegressor(), VALUES),
        "boosted classes": (LGBMClassifier(verbose=-1), TWO),
        "boosted values": (LGBMRegressor(verbose=-1), VALUES),
    }[name]
    methods = dict(zip(OURS, OURS, strict=True)) | {"mine": one_tree}
    with warnings.catch_warnings(action="ignore"):
        return run(
            {"data": data}, methods, pool, n_splits=2, shares=[0.1, 0.01], **options
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["forest of classes", "forest of values", "boosted classes", "boosted values"],
)
def test_two_workers_and_a_killed_run_agree_with_one(name, tmp_path):
    def start(folder, n_jobs):
        script = "from tests.test_bench import whole_call\n"
        script += (
            f"whole_call({name!r}, out={str(tmp_path / folder)!r}, n_jobs={n_jobs})"
        )
        return subprocess.Popen([sys.executable, "-c", script])

    with start("killed", 1) as process:
        while not (tmp_path / "killed/data.json").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert set(mdep.load_results(tmp_path / "killed")["split"]) == {0}
    assert start("killed", 1).wait() == start("shared", 2).wait() == 0
    results = mdep.load_results(tmp_path / "killed")
    assert len(results) == 20 and results["error"].notna().all()
    pd.testing.assert_frame_equal(results, mdep.load_results(tmp_path / "shared"))
