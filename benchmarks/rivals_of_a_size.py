"""Well-trained models, and the best retraining with a given number of members."""

from __future__ import annotations

import itertools
import warnings
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.quality import REGRESSION
from benchmarks.retraining import SIMULATED, kept, losses, split_set
from mdep.support.checks import Array

MOST_ROWS = 6000  # labelled ones, so that the rivals take minutes and not hours
RATES = [0.05, 0.1, 0.2, 0.35, 0.6]
GRIDS: dict[str, dict[str, list[Any]]] = {
    "forest": {"max_features": ["sqrt", 0.33, 0.6], "min_samples_leaf": [1, 2, 5]},
    "LightGBM": {
        "learning_rate": RATES,
        "num_leaves": [10, 31],
        "reg_lambda": [0.1, 5],
    },
    "XGBoost": {"learning_rate": RATES, "max_depth": [4, 6], "reg_lambda": [1, 10]},
    "CatBoost": {"learning_rate": RATES, "depth": [4, 6]},
}


class Split(NamedTuple):
    """Rows to learn from, rows to stop or tune on, and rows to test on."""

    train: tuple[Any, Array]
    tune: tuple[Any, Array]
    test: tuple[Any, Array]


def three_parts(name: str, seed: int) -> Split:
    X, X_test, y, y_test = split_set(name, seed)
    count = min(len(y), MOST_ROWS)
    train, tune = slice(4 * count // 5), slice(4 * count // 5, count)
    return Split((X[train], y[train]), (X[tune], y[tune]), (X_test, y_test))


def has_values(name: str) -> bool:
    return name in [*REGRESSION, *SIMULATED]


def unfitted(kind: str, for_values: bool, count: int, seed: int, **own: Any) -> Any:
    """Return a model of `count` members, on one thread."""
    options: dict[str, Any] = {"n_estimators": count, "random_state": seed, **own}
    if kind == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        make = CatBoostRegressor if for_values else CatBoostClassifier
        return make(thread_count=1, verbose=0, allow_writing_files=False, **options)
    if kind == "LightGBM":
        make = lightgbm.LGBMRegressor if for_values else lightgbm.LGBMClassifier
        return make(n_jobs=1, verbose=-1, **options)
    if kind == "XGBoost":
        return (XGBRegressor if for_values else XGBClassifier)(n_jobs=1, **options)
    if for_values:
        return ensemble.RandomForestRegressor(**{"max_features": 0.33, **options})
    return ensemble.RandomForestClassifier(**options)


def loss_of(kind: str, model: Any, X: Any, y: Array) -> float:
    """Return the squared error or the log loss. A forest, which says 0, has Brier's."""
    found = losses(getattr(model, "predict_proba", model.predict)(X), y)
    return found.get("Brier" if kind == "forest" else "log loss", found["error"])


@kept
def well_trained(kind: str, name: str, seed: int) -> Any:
    """Return 200 trees of a forest, or boosting that stopped early at a low rate."""
    train, tune, _ = three_parts(name, seed)
    if kind == "forest":
        return unfitted(kind, has_values(name), 200, seed).fit(*train)
    model = unfitted(kind, has_values(name), 2000, seed, learning_rate=0.05)
    if kind == "CatBoost":
        return model.fit(*train, eval_set=tune, early_stopping_rounds=50)
    if kind == "XGBoost":
        model.set_params(early_stopping_rounds=50)
        return model.fit(*train, eval_set=[tune], verbose=False)
    stop = lightgbm.early_stopping(50, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(*train, eval_set=[tune], callbacks=[stop])


@kept
def retrained(kind: str, name: str, seed: int, count: int) -> Any:
    """Return the model of `count` members that does best on the tuning rows."""
    (train, tune, _), grid = three_parts(name, seed), GRIDS[kind]
    settings = [
        dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())
    ]
    models = (
        unfitted(kind, has_values(name), count, seed, **each).fit(*train)
        for each in settings
        if each.get("learning_rate", 0) * count <= 80  # beyond which all overfit
    )
    return min(
        models, key=lambda model: np.nan_to_num(loss_of(kind, model, *tune), nan=np.inf)
    )


@kept
def blend(name: str, seed: int) -> Any:
    """Return the plain mean of boosting, extra trees and a network."""
    train, for_values = three_parts(name, seed).train, has_values(name)
    rounds = well_trained("LightGBM", name, seed).best_iteration_
    boosting = unfitted("LightGBM", for_values, rounds, seed, learning_rate=0.05)
    make = ensemble.ExtraTreesRegressor if for_values else ensemble.ExtraTreesClassifier
    layers = (MLPRegressor if for_values else MLPClassifier)(
        hidden_layer_sizes=(128, 64),
        alpha=0.01,
        early_stopping=for_values,
        random_state=seed,
    )
    network = make_pipeline(SimpleImputer(), StandardScaler(), layers)
    if for_values:
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    members = [
        ("boosting", boosting),
        ("forest", make(200, random_state=seed)),
        ("network", network),
    ]
    with warnings.catch_warnings(action="ignore"):
        if for_values:
            return ensemble.VotingRegressor(members).fit(*train)
        return ensemble.VotingClassifier(members, voting="soft").fit(*train)
