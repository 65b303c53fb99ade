"""`experiment` and `table`, as a researcher uses them."""

import json
import os
import re
import shutil
import subprocess
import sys
from html import escape

import joblib
import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import mdep
from mdep.experiments.designs import Trial, thirds_of
from tests.make_fixtures import FIXTURES

X, Y = load_wine(return_X_y=True)
POOL = BaggingClassifier(DecisionTreeClassifier(max_depth=2), 8)
QUICK = mdep.MDEP(population_size=10, n_generations=5)
METHODS = {"MDEP": QUICK, "RE": "reduce_error"}


def run(data=None, methods=METHODS, pool=POOL, n_splits=2, **options):
    data = {"wine": (X, Y)} if data is None else data
    return mdep.experiment(data, methods, pool, n_splits, progress=False, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def trials(monkeypatch):
    """Every trial that is made, in order."""
    made, make = [], Trial.__init__

    def note(self, *arguments):
        make(self, *arguments)
        made.append(self)

    monkeypatch.setattr(Trial, "__init__", note)
    return made


def test_changing_test_labels_changes_no_selection(trials):
    methods = {
        **METHODS,
        "PEP": mdep.PEP(n_iterations=20),
        "climb": "caruana",
        "DREP": "drep",
    }
    numbered = np.column_stack([X, np.arange(len(Y))])
    before = run({"wine": (numbered, Y)}, methods, n_splits=1)
    y = Y.copy()
    y[trials[0].test_rows[0][:, -1].astype(int)] = np.arange(59) % 4
    after = run({"wine": (numbered, y)}, methods, n_splits=1)
    chosen = [
        [
            trial.answer(method).indices.tolist()
            for method, *_ in trial.searches.values()
        ]
        for trial in trials
    ]
    assert chosen[0] == chosen[1] and len(chosen[0]) == len(methods)
    assert before.drop(columns="error").equals(after.drop(columns="error"))
    assert (after["error"] > before["error"] + 0.3).all()


def test_the_thirds_are_apart_and_the_error_is_the_answers(trials):
    X, y = load_diabetes(return_X_y=True)
    pool = BaggingRegressor(n_estimators=6)
    found = run({"values": (X, y * 1e-9)}, ["reduce_error"], pool, 1)
    trial = trials[0]
    rows = [{*map(tuple, part[0])} for part in [trial.validation_rows, trial.test_rows]]
    assert [len(part) for part in rows] == [147, 147] and not rows[0] & rows[1]
    assert trial.pool._n_samples == 148 and not hasattr(pool, "estimators_")
    small = mdep.prune(trial.pool, *trial.validation_rows, "reduce_error")
    error = np.mean((small.predict(trial.test_rows[0]) - trial.test_rows[1]) ** 2)
    assert found[["error", "size"]].iloc[0].tolist() == pytest.approx(
        [error, len(small)], 1e-9, 0
    )


def test_soft_votes_a_metric_and_a_cap(trials):
    pool = make_pipeline("passthrough", RandomForestClassifier(9, max_depth=1))
    options = {"scoring": "neg_log_loss", "max_size": 3}
    found = run(None, ["reduce_error"], pool, 1, voting="soft", **options)
    small = mdep.prune(
        trials[0].pool, *trials[0].validation_rows, "reduce_error", **options
    )
    X_test, y_test = trials[0].test_rows
    assert found["error"][0] == pytest.approx(
        log_loss(y_test, small.predict_proba(X_test))
    )
    assert found["size"][0] <= 3


@pytest.mark.parametrize(
    "pool",
    [
        AdaBoostClassifier(n_estimators=5),
        [GaussianNB(), DecisionTreeClassifier()],
        mdep.icbp_pool(2),
    ],
)
def test_any_pool_and_cepcv(pool):
    found = run(None, {"all": "all", "CEPCV": mdep.CEPCVClassifier()}, pool)
    assert found.equals(
        run(None, {"all": "all", "CEPCV": mdep.CEPCVClassifier()}, pool)
    )
    assert found["error"].max() < 0.3
    assert found["validation_error"].isna().tolist() == [False, True] * 2


def test_a_result_depends_on_nothing_but_its_own_seed():
    expected = run(n_runs=2)
    assert expected.equals(
        run({"other": (X[::2], Y[::2]), "wine": (X, Y)}, n_runs=2)[8:].reset_index(
            drop=True
        )
    )
    assert len(run(methods={"MDEP": QUICK}).merge(expected)) == 2
    assert not run(n_runs=2, random_state=1).equals(expected)
    for backend in ["loky", "threading"]:
        with joblib.parallel_config(backend=backend):
            assert run(n_runs=2, n_jobs=2).equals(expected)


def test_data_in_any_form_gives_the_same(tmp_path):
    expected, names = run(), np.array(["a", "b", "c"])[Y]
    forms = [
        (
            pd.DataFrame(X, index=-np.arange(178)),
            pd.Series(names, -np.arange(178), "category"),
        ),
        (polars.DataFrame(X), Y.astype(object)),
        (sparse.coo_matrix(X), Y[:, None]),
        (X.tolist(), names.tolist()),
    ]
    for place, form in enumerate(forms):
        for _ in range(2):
            assert run({"wine": form}, out=tmp_path / str(place)).equals(expected)


def test_the_task_follows_the_pool_or_the_targets():
    X, y = load_diabetes(return_X_y=True)
    assert run({"d": (X, y)}, ["all"], None, 1)["error"][0] > 1000
    with pytest.warns(UserWarning, match="task="):
        assert run({"d": (X, y // 12)}, ["all"], None, 1)["error"][0] < 1
    assert run({"d": (X, y // 12)}, ["all"], None, 1, task="regression")["error"][0] > 1


class Fragile(mdep.ReduceError):
    calls_left = np.inf

    def search(self, problem):
        Fragile.calls_left -= 1
        if Fragile.calls_left < 0:
            raise RuntimeError("a bug")
        return super().search(problem)


@pytest.mark.filterwarnings("ignore:calls_left, which 'mine' reads")
def test_a_stopped_run_resumes_under_any_names(tmp_path, monkeypatch):
    data = dict.fromkeys(["run", "../up", "Wine", "wine", "木 50%"], (X, Y))
    expected, folder = run(data, {"mine": Fragile()}), tmp_path / "deep" / "results"
    monkeypatch.setattr(Fragile, "calls_left", 0)
    with pytest.raises(RuntimeError, match="a bug") as caught:
        run(data, {"a first try": Fragile()}, out=folder)
    assert "'a first try', on split 0 of 'run'" in caught.value.__notes__[0]
    Fragile.calls_left = 3
    with pytest.raises(RuntimeError):
        run(data, {"mine": Fragile()}, out=folder)
    assert mdep.load_results(folder).equals(expected[:3])
    Fragile.calls_left = 7
    assert run(data, {"mine": Fragile()}, out=folder).equals(expected)
    assert mdep.load_results(folder).equals(expected)
    assert len(run(dict(reversed(data.items())), {"mine": Fragile()}, out=folder)) == 10
    assert (
        os.listdir(folder.parent) == ["results"]
        and len(list(folder.glob("*.json"))) == 6
    )


def edited(size):
    namespace = {"mdep": mdep, "__name__": "script"}
    source = "class Mine(mdep.Method):\n def search(self, p): return [{}]"
    exec(source.format([place < size for place in range(8)]), namespace)
    return namespace["Mine"]()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": {"mine": edited(3), "RE": QUICK}}, "other methods: RE"),
        ({"methods": {"mine": edited(4), "RE": "reduce_error"}}, "other methods: mine"),
        ({"methods": {"mine": edited(3)}}, "methods was"),
        ({"data": {"wine": (X + 1, Y)}}, "other data: wine"),
        ({"data": {"wine": (X, Y[::-1])}}, "other data: wine"),
        ({"data": {"vine": (X, Y)}}, "tasks was"),
        (
            {"pool": BaggingClassifier(DecisionTreeClassifier(max_depth=3), 8)},
            "pool was",
        ),
        ({"n_splits": 3}, "n_splits was"),
        ({"n_runs": 2}, "other methods"),
        ({"random_state": 1}, "random_state was"),
        ({"scoring": "f1_macro"}, "scoring was"),
        ({"voting": "soft"}, "voting was"),
        ({"max_size": 5}, "max_size was"),
    ],
)
def test_a_folder_refuses_a_mix(tmp_path, change, message):
    options = {"methods": {"mine": edited(3), "RE": "reduce_error"}, "out": tmp_path}
    expected, before = run(**options), contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(**options | change)
    assert run(
        **options | {"methods": {"RE": "reduce_error", "mine": edited(3)}}
    ).equals(expected)
    assert contents(tmp_path) == before


def test_another_process_describes_the_same_methods_alike(tmp_path):
    script = """
import sys, mdep
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingClassifier
class Mine(mdep.TopK):
    def pick(self, front):
        return [0 for name in front if name in {"error", "size", "cost"}][0]
methods = {"a": Mine(2), "b": mdep.MDEP(n_generations=2, pick=lambda front: 0)}
data = {"wine": load_wine(return_X_y=True)}
mdep.experiment(data, methods, BaggingClassifier(), 1, sys.argv[1])
"""
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run(
            [sys.executable, "-c", script, tmp_path], check=True, env=environment
        )
    assert len(json.loads((tmp_path / "run.json").read_text())["sittings"]) == 1


def test_a_reproductions_folder_is_no_experiments(tmp_path):
    folder = shutil.copytree(FIXTURES / "0.1.0" / "results", tmp_path / "results")
    with pytest.raises(ValueError, match="title was reproduction"):
        run(
            dict.fromkeys(["heart-statlog", "spambase"], (X, Y)), n_splits=1, out=folder
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": (X, Y)}, "data must be a dict"),
        ({"data": {}}, "data must be a dict"),
        ({"data": {1: (X, Y)}}, "as text"),
        ({"data": {"a": X}}, r"data\['a'\].*\(X, y\)"),
        ({"data": {"a": (X, Y[1:])}}, "178 rows and y has 177"),
        ({"data": {"a": (X, np.where(Y, Y, np.nan))}}, r"data\['a'\].*missing"),
        ({"data": {"a": (X, X[:, 0])}}, "continuous"),
        ({"data": ["sonnar"]}, "sonnar"),
        ({"methods": "mdep"}, "methods must be a dict"),
        ({"methods": ["mdep", "mdep"]}, "name of its own"),
        ({"methods": {"a": mdep.MDEP}}, "instance"),
        ({"methods": [mdep.CEPCVClassifier(POOL)]}, "leave out its estimator"),
        ({"pool": GradientBoostingClassifier()}, "pool is a GradientBoosting"),
        ({"pool": FrozenEstimator(BaggingClassifier().fit(X, Y))}, "frozen"),
        ({"task": "regression"}, "pool is for classification"),
        ({"scoring": "r2"}, "scoring, for classification"),
        ({"voting": "medium"}, "voting"),
        ({"n_splits": 0}, "n_splits"),
        ({"n_runs": 0}, "n_runs"),
        ({"random_state": -1}, "random_state"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(
    options, message, tmp_path
):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**options, out=tmp_path / "results")
    assert not any(tmp_path.iterdir())


def made_up(errors, tasks="uv", n_splits=10):
    noise = np.random.default_rng(0)
    rows = [
        (task, split, name, 0, error * (1 + 0.05 * noise.normal()), 3 + split % 2)
        for task in tasks
        for split in range(n_splits)
        for name, error in errors.items()
    ]
    return pd.DataFrame(
        rows, columns=["task", "split", "method", "run", "error", "size"]
    )


def test_the_cells_marks_and_tallies():
    results = made_up({"mid": 0.2, "high": 0.3, "low": 0.1})
    results = pd.concat(
        [results, results.query("method == 'mid'").assign(method="twin")]
    )
    styled = mdep.table(results)
    text = styled.data.map(str)
    own = results.query("task == 'v' and method == 'high'")["error"]
    assert text.loc["v", "high"] == f"{own.mean():.3f} ± {own.std():.3f} ●"
    assert [cell[-1] in "●○" and cell[-1] for cell in text.loc["u"]] == [
        False,
        "●",
        "○",
        False,
    ]
    assert text.loc["win/tie/loss"].tolist() == ["", "2/0/0", "0/0/2", "0/2/0"]
    assert text.loc["count of the best"].tolist() == ["0", "0", "2", "0"]
    row = next(line for line in styled.to_latex().splitlines() if line.startswith("u "))
    assert [r"\bfseries" in cell for cell in row.split("&")] == [False] * 3 + [
        True,
        False,
    ]
    assert (
        styled.to_html().count("font-weight: bold") == 1
        and "_row1_col2" in styled.to_html()
    )
    assert styled.to_html().count("<strong>") == 2
    assert str(mdep.table(results, "size").data.iloc[0, 0]) == "3.5 ± 0.5"


@pytest.mark.parametrize("seed", range(10))
def test_the_marks_are_the_tests_that_they_claim_to_be(seed):
    results = made_up({"a": 0.2, "b": 0.2 + seed / 300}, "u")
    first, second = (own["error"].to_numpy() for _, own in results.groupby("method"))
    gaps = first - second
    t = gaps.mean() / gaps.std(ddof=1) / np.sqrt(1 / 10 + 1 / 2)
    expected = {
        "paired": 2 * stats.t.sf(abs(t), 9) < 0.05,
        "rank_sum": stats.mannwhitneyu(first, second).pvalue < 0.1,
    }
    for test, is_marked in expected.items():
        assert bool(mdep.table(results, test=test).data.loc["u", "b"].mark) == is_marked


def test_results_that_were_joined_are_compared_on_what_they_share():
    stored, new = made_up({"old": 0.2}, "uvw"), made_up({"new": 0.1}, "vx", 3)
    text = mdep.table(pd.concat([stored, new, new]), methods=["new", "old"]).data.map(
        str
    )
    assert list(text.index[:2]) == ["v", "x"] and text.loc["x", "old"] == "–"
    assert text.loc["v", "old"].startswith(f"{stored['error'][10:13].mean():.3f}")
    assert (
        text.loc["win/tie/loss", "old"] == "1/0/0" and "mean, of 1 tasks" in text.index
    )
    with pytest.raises(ValueError, match="two different runs of 'old'"):
        mdep.table(pd.concat([stored, made_up({"old": 0.3})]))


@pytest.mark.parametrize(("scale", "text"), [(1e-7, "0.000000123"), (1e4, "12345")])
def test_the_digits_suit_the_unit(scale, text):
    results = made_up({"a": 1}, "u", 1).assign(error=1.2345 * scale)
    assert str(mdep.table(results).data.iloc[0, 0]) == text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "speed"}, "columns split, method and speed"),
        ({"metric": "task"}, "no numbers"),
        ({"methods": ["b"]}, "no rows for"),
        ({"methods": "a"}, "methods must list"),
        ({"test": "t"}, "test must be"),
        ({"digits": -1}, "digits"),
    ],
)
def test_a_table_refuses_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        mdep.table(made_up({"a": 0.1}), **options)


def test_latex_keeps_the_key_and_the_formats():
    styled = mdep.table(made_up({"a_b": 0.1, "c": 0.3, "d": 0.2}))
    styled.format_index(str.upper, axis=1).format({"c": lambda cell: f"{cell}%"})
    styled.hide(["v"]).relabel_index(["{} & co", "m", "n", "o"]).hide(["d"], axis=1)
    text = styled.to_latex()
    assert r" & A\_B & C \\" in text and "±" not in text
    assert re.search(r"(?m)^u \\& co & .* \$\\bullet\$\\% \\\\$", text)
    key = re.findall(r"\\multicolumn\{3\}\{l\}\{\\footnotesize (.*)\} ", text)
    assert r"$\bullet$ is where a\_b is lower" in " ".join(key)
    assert text.endswith("\\end{tabular}\n") and "A_B" in styled.to_string()
    assert "multicolumn" not in styled.set_caption("").to_latex()


@pytest.mark.parametrize("y", [np.repeat(["a", "b", "c"], [168, 6, 4]), X[:, 0]])
def test_stratified_thirds_are_alike(y):
    thirds = thirds_of(y, True, seed=0)
    assert sorted(np.concatenate(thirds)) == list(range(len(y)))
    for cut in np.unique(y):
        assert np.ptp([np.sum(y[rows] <= cut) for rows in thirds]) <= 1
    assert not np.array_equal(np.sort(thirds[0]), np.sort(thirds_of(y, True, 1)[0]))


def test_stratify_reaches_the_trials_and_is_never_mixed(tmp_path, trials):
    run(stratify=True, n_splits=1)
    counts = [
        np.bincount(y) for _, y in (trials[0].validation_rows, trials[0].test_rows)
    ]
    assert np.abs(np.array(counts) - np.bincount(Y) / 3).max() < 1
    run(out=tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["settings"]["stratify"]  # as 0.2.0 wrote it
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="stratify was False"):
        run(out=tmp_path, stratify=True)


def test_each_run_is_timed_with_any_search_that_it_shares(tmp_path, monkeypatch):
    now = [0.0]

    class Slow(mdep.TopK):
        def search(self, problem):
            now[0] += 7
            return super().search(problem)

    monkeypatch.setattr("mdep.experiments.designs.work_clock", lambda: now[0])
    methods = dict.fromkeys("ab", Slow(3)) | {"c": "all"}
    results = run(methods=methods, out=tmp_path, timed=True, n_runs=2)
    assert results["seconds"].tolist() == [7, 7, 7, 7, 0, 0] * 2
    assert results.equals(mdep.load_results(tmp_path, timed=True))
    assert results.drop(columns="seconds").equals(mdep.load_results(tmp_path))
    old = mdep.load_results(FIXTURES / "0.1.0" / "results", timed=True)
    assert old["seconds"].isna().all()


def test_the_papers_pool_takes_text_and_categories_as_nominal(trials):
    frame = pd.DataFrame({"n": X[:, 0], "t": np.array(list("abc"))[Y], "c": Y % 2})
    frame = frame.astype({"c": "category"}).mask(np.eye(len(Y), 3, dtype=bool))
    results = run({"mine": (frame, Y)}, ["all"], "c4.5", 1)
    assert results["error"].item() < 0.02 and results["size"].item() == 100
    kinds = trials[0].pool.estimators_[0].categories_
    assert kinds[0] is None and [len(own) for own in kinds[1:]] == [3, 2]
    with pytest.raises(ValueError, match=r"pool must be one of.*c4\.5"):
        run(pool="j48")


ODD_NAMES = [
    "50% & <b>#1</b>", r"a_b^c~{d", "$x$ \\input{x} \\", "[1]", "*", "two\n\nlines",
    "λ=0.5 Δ é ñ Å şğİ\u0131őā", "木🌲", 'say "x" | `y`', "mean", "\x01\x7f", "",
]  # fmt: skip


def test_names_stay_text_in_html():
    styled = mdep.table(made_up(dict.fromkeys(ODD_NAMES, 0.1), ODD_NAMES, 2))
    styled.to_latex()
    assert "<b>" not in styled.to_html()
    assert all(styled.to_html().count(escape(name)) >= 2 for name in ODD_NAMES)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_no_package(tmp_path):
    styled = mdep.table(
        made_up(dict.fromkeys(ODD_NAMES, 0.1) | {"z": 0.9}, ODD_NAMES, 4)
    )
    styled.to_latex(tmp_path / "table.tex", caption="Mine", label="mine")
    body = styled.to_latex() + r"\input{table}"
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}" + body + r"\end{document}", "ascii"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_plots_take_an_experiments_results(close_figures):
    results = run({"a": (X, Y), "b": (X[::2], Y[::2])}, ["top_k", "best_individual"])
    pairs = {"gain": ("top_k", "best_individual")}
    ax = mdep.plot_ablation(results, pairs, metric="size", by_task=False)
    assert (
        ax.containers[0].lines[0].get_xdata() == [7]
        and ax.texts[0].get_text() == "+7.0"  # two equal differences give no interval
    )
    assert len(mdep.plot_critical_difference(results).texts) == 2


def test_ranks_say_what_they_leave_out(close_figures):
    rows = [(task, 0, method, 0.1) for task in "abc" for method in "xyz"][:-1]
    results = pd.DataFrame(rows, columns=["task", "split", "method", "error"])
    ax = mdep.plot_critical_difference(results)
    assert "on 3 tasks" in ax.get_xlabel() and ax.get_title().endswith("every task: 1")
    ax = mdep.plot_critical_difference(results, ["x", "z"])
    assert "on 2 tasks" in ax.get_xlabel() and not ax.get_title()


@pytest.mark.parametrize(("n_splits", "mark"), [(2, ""), (5, ""), (6, "●")])
def test_a_few_equal_differences_are_not_significant(n_splits, mark):
    rows = [
        (split, method, (7 * split + extra) / 69)
        for split in range(n_splits)
        for method, extra in [("x", 0), ("y", 4)]
    ]
    results = pd.DataFrame(rows, columns=["split", "method", "error"])
    assert mdep.table(results).data["y"].iloc[0].mark == mark


def test_own_data_under_the_name_of_a_papers_task_draws_a_warning():
    with pytest.warns(UserWarning, match="name of one of the paper's tasks"):
        run({"sonar": (X, Y)}, ["all"])


def keeper(default=1, private=1):
    class Keeper(mdep.Method):
        def __init__(self, size):
            self._size = size

        def search(self, problem, more=default):
            return [np.arange(8) < more + self._size]

    return {"mine": Keeper(private)}


def test_an_edit_outside_the_code_is_noticed_too(tmp_path):
    run(methods=keeper(), out=tmp_path)
    for edit in ["default", "private"]:
        with pytest.raises(ValueError, match="other methods: mine"):
            run(methods=keeper(**{edit: 2}), out=tmp_path)


def test_a_method_carries_nothing_from_split_to_split():
    class Remembering(mdep.Method):
        n_searches = 0

        def search(self, problem):
            self.n_searches += 1
            return np.tri(8, dtype=bool)

        def pick(self, front):
            assert self.n_searches == 1
            return 0

    assert run(methods={"mine": Remembering()})["size"].tolist() == [1, 1]
