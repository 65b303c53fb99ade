"""Does `pick="margin"` hold up on tasks other than those that it was chosen on?

The tasks, the methods and the comparisons below were fixed before any was run.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets

import mdep
from benchmarks.common import load_set
from mdep.support.checks import Array

FOLDER = Path(__file__).parents[1] / "nbs" / "paper" / "confirmation"
MOST_ROWS = 3000


def margin_answer(problem: mdep.Problem) -> Array:
    """Return the members that `pick="margin"` keeps. It has the run's own seed."""
    method = mdep.MDEP(pick="margin")
    return mdep.select(
        problem.predictions, problem.y, method, random_state=problem.generator
    ).indices


class LeastErrorAtThatSize(mdep.Method):
    """The control: the paper's rule, among subsets as large as the margin rule's."""

    def search(self, problem: mdep.Problem) -> Array:
        size = len(margin_answer(problem))

        def off_size(problem: mdep.Problem, masks: Array) -> Array:
            return np.abs(masks.sum(axis=1) - size)

        found = mdep.MDEP(objectives=("error", off_size)).search(problem)
        found = np.vstack([found, mdep.ReduceError().search(problem)])
        return found[found.sum(axis=1) == size]


class OrderingAtThatSize(mdep.Method):
    """The first in Margin Distance's order, as many as the margin rule keeps."""

    def search(self, problem: mdep.Problem) -> Array:
        return mdep.MarginDistance().search(problem)[[len(margin_answer(problem)) - 1]]


class UnchosenAtThatSize(mdep.Method):
    """The first members of the pool, as many as the margin rule keeps."""

    def search(self, problem: mdep.Problem) -> Array:
        return np.arange(problem.n_members)[None] < len(margin_answer(problem))


METHODS = {
    "margin rule": mdep.MDEP(pick="margin"),
    "least error, same size": LeastErrorAtThatSize(),
    "Margin Distance, same size": OrderingAtThatSize(),
    "unchosen, same size": UnchosenAtThatSize(),
    "paper's rule": mdep.MDEP(),
    "all 100": mdep.KeepAll(),
}


def cut(data: tuple[Array, Array], rule: str) -> tuple[Array, Array]:
    """Make two classes by a rule, and keep at most MOST_ROWS rows."""
    X, y = data
    if rule == "median":
        labels = y > np.median(y)
    else:
        codes = np.unique(y, return_inverse=True)[1]
        labels = codes % 2 == 1 if rule == "odd" else codes >= (codes.max() + 1) // 2
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:MOST_ROWS])
    return X[rows], labels[rows].astype(np.int64)


def bundled_tasks() -> dict[str, tuple[Array, Array]]:
    """Return the tasks whose data comes with scikit-learn."""
    return {
        "wdbc": cut(datasets.load_breast_cancer(return_X_y=True), "half"),
        "iris-odd": cut(datasets.load_iris(return_X_y=True), "odd"),
        "wine-odd": cut(datasets.load_wine(return_X_y=True), "odd"),
        "diabetes-median": cut(datasets.load_diabetes(return_X_y=True), "median"),
        "hastie": cut(datasets.make_hastie_10_2(MOST_ROWS, random_state=0), "half"),
    }


def margin_rule() -> dict[str, Any]:
    """Run the paper's protocol on sixteen tasks. The results go to FOLDER."""
    tasks = bundled_tasks()
    for names, rules in [
        (["pendigits", "segment", "waveform-5000"], ["half", "odd"]),
        (["letter"], ["half"]),
        (["abalone", "cal_housing", "cpu_act", "kin8nm"], ["median"]),
    ]:
        for name in names:
            tasks |= {f"{name}-{rule}": cut(load_set(name), rule) for rule in rules}
    results = mdep.experiment(tasks, METHODS, out=FOLDER, n_jobs=-1)
    return results.groupby("method")[["error", "size"]].mean().round(4).to_dict("index")
