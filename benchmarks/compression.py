"""Does compression pay, and what does it take in time and memory?"""

from __future__ import annotations

import itertools
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from threadpoolctl import threadpool_limits

import mdep
from benchmarks.common import peak_bytes, timed
from benchmarks.quality import CLASSIFICATION, REGRESSION
from benchmarks.retraining import (
    first_outputs,
    full_model,
    losses,
    member_nodes,
    new_model,
    retrained_outputs,
    split_set,
)

# The hyperparameters were tuned on these, with other seeds. The rest were held out.
TUNING = [
    *["australian", "ionosphere", "kr-vs-kp", "liver-disorders", "optdigits"],
    *["satimage", "segment", "spambase", "vehicle", "abalone", "cal_housing"],
]
STORED = Path(__file__).parents[1] / "nbs/benchmarks/results/compression.json"
DIVISORS = {"forest": [10, 30, 100], "LightGBM": [10], "XGBoost": [10]}


@threadpool_limits.wrap(1)
def run_split(kind: str, name: str, seed: int, retrains: bool) -> list[dict[str, Any]]:
    """Give every contender the same labelled rows and the same number of nodes."""
    X, X_test, y, y_test = split_set(name, seed)
    model = full_model(kind, name, seed)
    sizes = member_nodes(model)
    options: dict[str, Any] = {"random_state": seed, "progress": False}

    def predict(each: Any) -> Any:
        return getattr(each, "predict_proba", each.predict)(X_test)

    outputs = {(1, "full"): predict(model)}
    for divisor in DIVISORS[kind]:
        budget = int(sizes.sum()) // divisor
        small = mdep.compress(model, X, y, max_nodes=budget, **options)
        assert member_nodes(small).sum() <= budget
        count = max(int(np.sum(sizes.cumsum() <= budget)), 1)
        outputs[divisor, "compress"] = predict(small)
        if retrains:
            outputs[divisor, "retrained"] = retrained_outputs(kind, name, seed, budget)
        outputs[divisor, "first trees"] = first_outputs(model, count, X_test)
        if kind == "forest":
            outputs[divisor, "prune"] = predict(
                mdep.prune(
                    model, X, y, oob=True, costs="nodes", max_cost=budget, **options
                )
            )
    return [
        {"divisor": divisor, "contender": contender, **losses(found, y_test)}
        for (divisor, contender), found in outputs.items()
    ]


def mean_rows(kind: str, name: str, runs: list[Any]) -> list[dict[str, Any]]:
    """Return each contender's mean losses over some splits."""
    task = "regression" if name in REGRESSION else "classification"
    half = "tuning" if name in TUNING else "held out"
    about, rows = {"model": kind, "set": name, "task": task, "half": half}, []
    for splits in zip(*runs, strict=True):
        means = {
            key: float(f"{np.mean([split[key] for split in splits]):.5g}")
            for key in splits[0].keys() & {"error", "log loss", "Brier"}
        }
        rows.append({**about, **splits[0], **means})
    return rows


def compression() -> list[dict[str, Any]]:
    """Run every set and model.

    Retraining takes an hour and owes nothing to mdep. If a full model has the losses
    that are stored for it, then the data and the library are as they were, and so its
    stored rivals stand.
    """
    stored = json.loads(STORED.read_text())["figures"] if STORED.exists() else []
    pairs, rows = list(itertools.product(DIVISORS, CLASSIFICATION + REGRESSION)), []
    runs = Parallel(-1, batch_size=1)(
        delayed(run_split)(*pair, seed, False) for pair in pairs for seed in range(5)
    )
    for place, (kind, name) in enumerate(pairs):
        before = [row for row in stored if (row["model"], row["set"]) == (kind, name)]
        own = mean_rows(kind, name, runs[5 * place : 5 * place + 5])
        if own[:1] != before[:1]:
            again = (delayed(run_split)(kind, name, seed, True) for seed in range(5))
            rows += mean_rows(kind, name, Parallel(-1)(again))
        else:
            rows += own + [row for row in before if row["contender"] == "retrained"]
    return rows


def two_megabytes() -> list[dict[str, Any]]:
    """Fit a default forest of 300 trees on cal_housing into 2 MB, on five splits."""

    def run(seed: int) -> list[dict[str, Any]]:
        X, X_test, y, y_test = split_set("cal_housing", seed)
        forest = RandomForestRegressor(300, random_state=seed).fit(X, y)
        options: dict[str, Any] = {
            "max_bytes": 2_000_000,
            "random_state": seed,
            "progress": False,
        }
        models = {
            "full": forest,
            "prune": mdep.prune(forest, X, y, oob=True, **options),
            "compress": mdep.compress(forest, X, y, **options),
        }
        return [
            {
                "contender": contender,
                "trees": len(each),
                "bytes": len(pickle.dumps(each)),
                "R2": each.score(X_test, y_test),
            }
            for contender, each in models.items()
        ]

    return [row for rows in Parallel(-1)(map(delayed(run), range(5))) for row in rows]


def compression_time() -> list[dict[str, Any]]:
    """Time training and compression in turn, warm and on one thread."""
    rows = []
    for name in ["spambase", "cal_housing"]:
        X, _, y, _ = split_set(name, 0)
        for kind in DIVISORS:
            model, seconds = new_model(kind, name, 0), []
            for _ in range(4):
                training = timed(model.fit, X, y)[0]
                fitting = timed(mdep.compress, model, X, y, progress=False)[0]
                seconds.append((training, fitting))
            medians = np.median(seconds[1:], axis=0).tolist()
            rows.append(
                {
                    "set": name,
                    "model": kind,
                    "training": medians[0],
                    "compress": medians[1],
                }
            )
    return rows


def million_rows() -> dict[str, Any]:
    """Compress 20 fully grown trees of a million rows, and watch the memory."""
    X, y = make_classification(
        1_100_000, 20, n_informative=10, flip_y=0.1, random_state=0
    )
    X, X_test, y, y_test = X[:1_000_000], X[1_000_000:], y[:1_000_000], y[1_000_000:]
    forest = RandomForestClassifier(20, random_state=0, n_jobs=-1).fit(X, y)
    mdep.compress(mdep.subset(forest, [0]), X[:100], max_nodes=100, progress=False)
    made = []

    def run() -> None:
        made.append(mdep.compress(forest, X, y, random_state=0, progress=False))

    return {
        "peak_bytes": peak_bytes(run),
        "data_bytes": X.nbytes,
        "nodes": [int(member_nodes(each).sum()) for each in (forest, *made)],
        "errors": [1 - each.score(X_test, y_test) for each in (forest, *made)],
    }
