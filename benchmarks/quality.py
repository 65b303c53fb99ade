"""Does pruning pay? A forest of 200 trees is cut to 20, in several ways."""

from __future__ import annotations

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split

import mdep
from benchmarks.common import load_set
from mdep.experiments.tasks import TASKS

CLASSIFICATION = [
    *sorted({task.source for task in TASKS.values()}),
    "pendigits",
    "segment",
    "waveform-5000",
]
REGRESSION = ["abalone", "cal_housing", "cpu_act", "kin8nm"]


def run_split(name: str, seed: int) -> dict[str, Any]:
    """Give every contender the same two thirds of a set, and test on the rest."""
    X, X_test, y, y_test = train_test_split(
        *load_set(name), test_size=1 / 3, random_state=seed
    )
    options: dict[str, Any] = {"max_size": 20, "random_state": seed, "progress": False}
    held_out: Any
    if name in REGRESSION:
        forest = RandomForestRegressor(200, max_features=1 / 3, random_state=seed)
        held_out = mdep.PrunedRegressor(forest, **options)
    else:
        forest = RandomForestClassifier(200, random_state=seed)
        held_out = mdep.PrunedClassifier(forest, **options)
    models = {
        "all 200": forest.fit(X, y),
        "first 20": mdep.subset(forest, range(20)),
        "out of bag": mdep.prune(forest, X, y, oob=True, **options),
        "hold-out": held_out.fit(X, y).estimator_,
    }
    models["as many, unchosen"] = mdep.subset(forest, range(len(models["hold-out"])))
    task = "regression" if name in REGRESSION else "classification"
    row: dict[str, Any] = {"set": name, "task": task}
    for contender, model in models.items():
        predicted = model.predict(X_test)
        losses = (
            (predicted - y_test) ** 2 if name in REGRESSION else predicted != y_test
        )
        row[contender], row[f"{contender} size"] = np.mean(losses), len(model)
    return row


def quality() -> list[dict[str, Any]]:
    """Run five splits of every set."""
    return Parallel(-1)(
        delayed(run_split)(name, seed)
        for name in CLASSIFICATION + REGRESSION
        for seed in range(5)
    )
