"""What a user can do without mdep: train a model of the same kind to fit the budget."""

from __future__ import annotations

import itertools
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from joblib import Memory
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_friedman1, make_friedman3
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, train_test_split
from xgboost import XGBClassifier, XGBRegressor

import mdep
from benchmarks.common import load_set
from benchmarks.quality import REGRESSION
from mdep.support.checks import Array

# These models take an hour to train and owe nothing to mdep, so they are kept.
kept = Memory(Path(__file__).parents[1] / ".benchmark_cache", verbose=0).cache
MOST_MEMBERS = 1000
# For tuning only, since just two of the real tuning sets have values.
SIMULATED = {
    "friedman 1": partial(make_friedman1, 6000, noise=1, random_state=0),
    "friedman 3": partial(make_friedman3, 3000, noise=0.05, random_state=0),
}


def split_set(name: str, seed: int) -> list[Array]:
    """Return X, X_test, y and y_test. A third of the rows is for testing."""
    X, y = SIMULATED[name]() if name in SIMULATED else load_set(name)
    return train_test_split(X, y, test_size=1 / 3, random_state=seed)


def new_model(kind: str, name: str, seed: int) -> Any:
    """Return 200 trees of a forest or 300 rounds of boosting, otherwise as default."""
    is_regression = name in [*REGRESSION, *SIMULATED]
    if kind == "forest" and is_regression:
        return RandomForestRegressor(200, max_features=1 / 3, random_state=seed)
    if kind == "forest":
        return RandomForestClassifier(200, random_state=seed)
    options: dict[str, Any] = {"n_estimators": 300, "random_state": seed, "n_jobs": 1}
    if kind == "LightGBM":
        make = LGBMRegressor if is_regression else LGBMClassifier
        return make(verbose=-1, **options)
    return (XGBRegressor if is_regression else XGBClassifier)(**options)


@kept
def full_model(kind: str, name: str, seed: int) -> Any:
    """Return the model to be shrunk."""
    X, _, y, _ = split_set(name, seed)
    return new_model(kind, name, seed).fit(X, y)


def member_nodes(model: Any) -> Array:
    """Return the nodes in each tree or round, as the model's library counts them."""
    if hasattr(model, "estimators_"):
        return np.array([member.tree_.node_count for member in model])
    if hasattr(model, "get_booster"):
        counts = [tree.count("\n") for tree in model.get_booster().get_dump()]
        return np.reshape(counts, (model.get_booster().num_boosted_rounds(), -1)).sum(1)
    lines = model.booster_.model_to_string().splitlines()
    counts = [2 * int(line[11:]) - 1 for line in lines if line[:11] == "num_leaves="]
    return np.reshape(counts, (model.booster_.current_iteration(), -1)).sum(1)


def shapes(kind: str, budget: int, per_round: int) -> list[tuple[int, dict[str, Any]]]:
    """Return the candidates: the members that fill the budget, and their settings."""
    if kind == "forest":
        counts = [1, 2, 3, 5, 10, 20, 40, 80, 160]
        return [
            (count, {"max_leaf_nodes": (budget // count + 1) // 2})
            for count in counts
            if budget // count >= 3
        ]
    found = []
    for leaves, rate in itertools.product([2, 4, 8, 16, 32], [0.05, 0.1, 0.3, 0.6]):
        settings: dict[str, Any] = {"num_leaves": leaves}
        if kind == "XGBoost":
            settings = {"max_leaves": leaves, "grow_policy": "lossguide"}
        count = budget // (per_round * (2 * leaves - 1))
        if 1 <= count <= MOST_MEMBERS and 0.5 <= count * rate <= 150:
            found.append((count, {**settings, "learning_rate": rate}))
    return found


def fill(model: Any, count: int, budget: int, X: Array, y: Array) -> int:
    """Fit a model, adding members if its trees stop short. Return how many fit."""
    sizes = member_nodes(model.set_params(n_estimators=count).fit(X, y))
    if sizes.sum() + sizes[-1] <= budget:
        more = int(1.2 * (budget - sizes.sum()) / sizes[-3:].mean()) + 1
        model.set_params(n_estimators=min(count + more, MOST_MEMBERS))
        sizes = member_nodes(model.fit(X, y))
    return int(np.sum(sizes.cumsum() <= budget))


def first_outputs(model: Any, count: int, X: Array) -> Array:
    """Return the probabilities or values of a model's first members."""
    options: dict[str, Any] = {"num_iteration": count}
    if hasattr(model, "estimators_"):
        model, options = mdep.subset(model, range(count)), {}
    elif hasattr(model, "get_booster"):
        options = {"iteration_range": (0, count)}
    return getattr(model, "predict_proba", model.predict)(X, **options)


def losses(outputs: Array, y: Array) -> dict[str, float]:
    """Return the squared error of values; or the error, log loss and Brier score."""
    if outputs.ndim == 1:
        return {"error": float(np.mean((outputs - y) ** 2))}
    is_true = y[:, None] == np.arange(outputs.shape[1])
    squares = np.sum((outputs - is_true) ** 2, axis=1)
    return {
        "error": float(np.mean(outputs.argmax(axis=1) != y)),
        "log loss": float(-np.log(outputs[is_true].clip(1e-15)).mean()),
        "Brier": float(squares.mean() / (2 if outputs.shape[1] == 2 else 1)),
    }


@kept
def retrained_outputs(kind: str, name: str, seed: int, budget: int) -> Array:
    """Tune the shape and rate, refit on all the labelled rows, and predict the rest.

    The least error wins, and the Brier score breaks ties. A quarter of the rows
    validates; under 1,000 rows, each quarter does in turn. Boosting at a high rate
    can diverge in the refit. A user would see that on the training rows, and so take
    the next best.
    """
    X, X_test, y, _ = split_set(name, seed)
    n_classes = 1 if name in REGRESSION else len(np.unique(y))
    folds = list(KFold(4, shuffle=True, random_state=seed).split(X))

    def outputs(shape: Any, rows: Any, X_new: Array) -> Array:
        model = new_model(kind, name, seed).set_params(**shape[1])
        count = fill(model, shape[0], budget, X[rows], y[rows])
        return first_outputs(model, count, X_new)

    def validate(shape: Any) -> tuple[float, ...]:
        found = [
            losses(outputs(shape, rows, X[rest]), y[rest])
            for rows, rest in folds[: 4 if len(y) < 1000 else 1]
        ]
        keys = ["error", "Brier"]
        return tuple(fmean(each.get(key, 0.0) for each in found) for key in keys)

    candidates = shapes(kind, budget, n_classes if n_classes > 2 else 1)
    scores = [validate(shape) for shape in candidates]
    for place in sorted(range(len(scores)), key=scores.__getitem__):
        found = outputs(candidates[place], slice(None), np.vstack([X, X_test]))
        error = losses(found[: len(y)], y)["error"]
        if name in REGRESSION or error < scores[place][0] + 0.25:
            break
    return found[len(y) :]
