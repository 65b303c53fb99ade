"""Does compression pay, and what does it take in time and memory?"""

from __future__ import annotations

import json
import pickle
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor

import mdep
from benchmarks.common import timed
from benchmarks.data import SETS, TUNING, has_values, load_table, split_set
from benchmarks.models import CACHE, loss_of, unfitted, well_trained
from benchmarks.revisions import RESULTS, code_hash
from mdep.experiments.rivals import own_scoring, retrain
from mdep.formats.families import open_format
from mdep.support.checks import Array
from mdep.support.wrappers import unwrap


def tuned_lightgbm(forest: Any, X: Array, y: Array, max_nodes: int) -> Any:
    """Return what a forest's owner who may change library would train."""
    kind = unfitted("LightGBM", not hasattr(forest, "classes_"), 1, 0, reg_lambda=1)
    return retrain(kind.fit(X, y), X, y, max_nodes, own_scoring(forest))


def distilled(forest: Any, X: Array, y: Array, max_nodes: int) -> Any:
    """Return what that owner would get from `distill`, with no tuning."""
    rounds = max(max_nodes // 60, 100)  # enough to hold the nodes
    into = unfitted("LightGBM", not hasattr(forest, "classes_"), rounds, 0)
    return mdep.distill(
        forest, X, y, into=into, max_nodes=max_nodes, random_state=0, progress=False
    )


OURS = {"compress": "compress"}
RIVALS = {"first trees": "first_trees", "retrain": "retrain"}
REFINED = {"leaf refinement": "leaf_refinement"}
# The shares, the splits of a small set (a large one has one), and the rivals.
CASES: dict[str, tuple[list[float], int, Mapping[str, Any]]] = {
    "LightGBM": ([1 / 15], 2, RIVALS | REFINED),
    "forest": ([0.1, 0.01], 2, RIVALS | REFINED | {"tuned LightGBM": tuned_lightgbm}),
    "XGBoost": ([1 / 15], 2, RIVALS),
    "CatBoost": ([1 / 15], 1, RIVALS),
}


def run_bench(
    kind: str,
    names: list[str],
    methods: Mapping[str, Any],
    seed: int,
    title: str = "",
    shares: list[float] | None = None,
) -> pd.DataFrame:
    """Return the means over splits. A run with a title goes on where it stopped."""
    (every_share, n_splits, _), parts = CASES.get(kind, ([], 1, {})), []
    for (is_large, task), own in SETS.loc[names].groupby(["is_large", "task"]):
        parts.append(
            mdep.experiment(
                {f"{name} ": load_table(name) for name in own.index},
                methods,
                well_trained(kind, task == "values"),
                1 if is_large else n_splits,
                CACHE / f"{title} {kind} {task} {is_large}" if title else None,
                seed,
                shares=shares or every_share,
                stratify=True,
                timed=True,
                n_jobs=-1,
            )
        )
    runs = pd.concat(parts).drop(columns=["split", "run"])
    runs["task"] = runs["task"].str.strip()  # the space sets it apart from the paper's
    means = runs.groupby(["task", "method", "share"], sort=False).mean()
    means = means.map(lambda value: float(f"{value:.5g}"))
    return means.reset_index().assign(model=kind)


def compression() -> list[dict[str, Any]]:
    """Run every set and model.

    The rivals take hours and owe nothing to `compress`. If the full models have the
    losses that are stored for them, then the data and the library are as they were,
    and so the stored rivals stand. After changing a rival, delete the stored file
    and `.benchmark_cache/rivals*`.
    """
    path, parts, names = RESULTS / "compression.json", [], SETS.index.tolist()
    rows = json.loads(path.read_text())["figures"] if path.exists() else []
    title = code_hash("benchmarks.compression.compression")
    for kind, (_, _, rivals) in CASES.items():
        ours = run_bench(kind, names, OURS, 0, title)
        theirs = [
            row for row in rows if row["model"] == kind and row["method"] in rivals
        ]
        if {row["full_loss"] for row in theirs} != set(ours["full_loss"]):
            theirs = run_bench(kind, names, rivals, 0, "rivals").to_dict("records")
        parts += ours.to_dict("records") + theirs
    methods = {"distill": distilled}
    ours = run_bench("forest", names, methods, 0, f"{title} distill", [0.01])
    parts += ours.to_dict("records")
    return pd.DataFrame(parts).drop(columns="seconds").to_dict("records")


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


def time_calls(name: str) -> dict[str, Any]:
    """Time LightGBM's training, and calls that keep a fifteenth of its rounds."""
    X, X_test, y, y_test = split_set(name, 0)
    model = unwrap(well_trained("LightGBM", has_values(name)).fit(X, y))
    call = partial(
        mdep.compress,
        model,
        X,
        y,
        max_size=model.n_estimators // 15,
        random_state=0,
        progress=False,
    )
    row: dict[str, Any] = {
        "set": name,
        "rows": len(y),
        "full loss": loss_of(model, X_test, y_test),
    }
    row["training"] = timed(clone(model).fit, X, y)[0]
    calls: dict[str, Any] = {
        "default": {},
        "two threads": {"n_jobs": 2},
        "quick": {"effort": 0.2},
    }
    for title, options in calls.items():
        row[title], small = timed(call, **options)
        row[f"{title} loss"] = loss_of(small, X_test, y_test)
    largest = open_format(model).ensemble.n_nodes // 15
    call = partial(call, max_size=None, max_nodes=largest)
    row["largest"] = timed(call)[0]
    for title, sizes in {
        "halving path": [max(largest >> count, 3) for count in range(8)],
        "even path": [max(largest * count // 8, 3) for count in range(1, 9)],
    }.items():
        row[title] = timed(
            mdep.compression_path,
            *call.args,
            **call.keywords | {"max_nodes": sizes, "validation": (X_test, y_test)},
        )[0]
    rule = {"max_shift": y.std() / 2} if has_values(name) else {}
    # Every size up to the cap is fitted, so the share does not affect the time.
    row["certificate"] = timed(
        call, validation=(X_test, None), max_disagreement=0.25, **rule
    )[0]
    return row


def compression_time() -> list[dict[str, Any]]:
    """Time the large tuning sets in turn, after two calls that compile."""
    names = [name for name in TUNING if SETS.loc[name, "is_large"]]
    return [time_calls(name) for name in ["australian", "abalone", *names]][2:]
