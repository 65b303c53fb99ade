"""No rows, folds, wrappers and a single tree, on the reporting sets."""

from __future__ import annotations

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_validate
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mdep
from benchmarks.compression import run_bench
from benchmarks.data import REPORTING, has_values, load_table, split_set
from benchmarks.models import loss_of, unfitted
from benchmarks.revisions import code_hash
from mdep.reports.reporting import calibration
from mdep.support.checks import Array

QUIETLY: dict[str, Any] = {"random_state": 0, "progress": False}
BOOSTERS = [
    *["LightGBM", "XGBoost", "CatBoost"],
    *["HistGradientBoosting", "GradientBoosting"],
]


def with_no_rows(model: Any, X: Array, y: Array, max_nodes: int) -> Any:
    return mdep.compress(model, max_nodes=max_nodes, **QUIETLY)


def no_rows() -> list[dict[str, Any]]:
    """Keep a tenth of each library's nodes, with the training rows and without."""
    title = code_hash("benchmarks.inputs.no_rows")
    methods = {
        "first rounds": "first_trees",
        "no rows": with_no_rows,
        "the training rows": "compress",
    }
    runs = [run_bench(kind, REPORTING, methods, 0, title, [0.1]) for kind in BOOSTERS]
    columns = ["model", "task", "method", "loss", "full_loss"]
    return pd.concat(runs)[columns].to_dict("records")


def merge_folds(name: str, seed: int = 0) -> dict[str, Any]:
    X, X_test, y, y_test = split_set(name, seed)
    model = unfitted("LightGBM", has_values(name), 150, 0, learning_rate=0.05)
    parts = KFold(5, shuffle=True, random_state=0)
    folds = cross_validate(model, X, y, cv=parts, return_estimator=True)["estimator"]
    scoring = None if has_values(name) else "neg_log_loss"
    models = {
        "their mean": folds,
        "trained on all rows": model.fit(X, y),
        "compress": mdep.compress(folds, X, y, max_size=150, **QUIETLY),
    }
    row = {
        title: loss_of(own, X_test, y_test, scoring) for title, own in models.items()
    }
    alone = [loss_of([fold], X_test, y_test, scoring) for fold in folds]
    return {"set": name, "one fold": float(f"{np.mean(alone):.5g}"), **row}


def folds() -> list[dict[str, Any]]:
    """Turn five folds of LightGBM into one model of one fold's rounds."""
    return Parallel(-1, batch_size=1)(map(delayed(merge_folds), REPORTING))


def shrink_wrappers(name: str, kind: str, seed: int = 0) -> dict[str, Any]:
    X, X_test, y, y_test = split_set(name, seed)
    model = unfitted(kind, False, 100, 0)
    calibrated = CalibratedClassifierCV(model, method="isotonic", ensemble=False)
    tuned = TunedThresholdClassifierCV(model, cv=3)
    row: dict[str, Any] = {"set": name, "model": kind, "rows": len(y_test)}
    pair = [calibrated.fit(X, y), mdep.compress(calibrated, X, y, **QUIETLY)]
    row["calibration errors"], row["luck"] = np.transpose(
        [
            calibration(own.predict_proba(X_test), y_test, np.ones(len(y_test)))
            for own in pair
        ]
    ).tolist()
    pair = [tuned.fit(X, y), mdep.compress(tuned, X, y, **QUIETLY)]
    row["positive shares"] = [float(own.predict(X_test).mean()) for own in pair]
    return row


def wrappers() -> list[dict[str, Any]]:
    """Keep a tenth of a calibrated model and of a tuned one, on sets of two classes."""
    names = [own for own in REPORTING if set(load_table(own)[1]) == {0, 1}]
    jobs = itertools.product(names, ["LightGBM", "forest"])
    return Parallel(-1, batch_size=1)(delayed(shrink_wrappers)(*job) for job in jobs)


def distil_a_tree(name: str, kind: str, seed: int = 0) -> dict[str, Any]:
    X, X_test, y, _ = split_set(name, seed)
    teacher = unfitted(kind, has_values(name), 100, 0).fit(X, y)
    make = DecisionTreeRegressor if has_values(name) else DecisionTreeClassifier
    into = make(max_leaf_nodes=16, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # that so small a tree is poor
        distilled = mdep.distill(teacher, X, y, into=into, **QUIETLY)
    trees = {
        "distill": distilled,
        "fitted to the labels": clone(into).fit(X, y),
        "fitted to the predictions": clone(into).fit(X, teacher.predict(X)),
    }
    wanted = teacher.predict(X_test)
    found = {title: round(own.score(X_test, wanted), 5) for title, own in trees.items()}
    return {"set": name, "model": kind, **found}


def one_tree() -> list[dict[str, Any]]:
    """Measure how well 16 leaves follow a teacher: the share of its classes, or R²."""
    jobs = itertools.product(REPORTING, ["LightGBM", "forest"])
    return Parallel(-1, batch_size=1)(delayed(distil_a_tree)(*job) for job in jobs)
