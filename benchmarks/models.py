"""The models that the compression benchmarks shrink."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import lightgbm
from joblib import Memory
from sklearn import ensemble
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.revisions import ROOT
from mdep.experiments.rivals import own_scoring, quarters_of
from mdep.judging.evaluation import Evaluation
from mdep.judging.predictors import Predictor
from mdep.support.checks import Array

# What is slow to train and owes nothing to mdep is kept here.
CACHE = ROOT / ".benchmark_cache"
kept = Memory(CACHE, verbose=0).cache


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
        return ensemble.RandomForestRegressor(max_features=1 / 3, **options)
    return ensemble.RandomForestClassifier(**options)


@kept
def stopped_early(model: Any, X: Array, y: Array) -> Any:
    """Find the best number of rounds on a quarter of the rows, and refit on all."""
    is_held, trial = quarters_of(y, y.dtype.kind == "i", 0) == 0, copy.deepcopy(model)
    options: dict[str, Any] = {"eval_set": [(X[is_held], y[is_held])]}
    if isinstance(model, lightgbm.LGBMModel):
        options["callbacks"] = [lightgbm.early_stopping(50, verbose=False)]
    else:
        options["verbose"] = False
        trial.set_params(early_stopping_rounds=50)
    with warnings.catch_warnings(action="ignore"):
        trial.fit(X[~is_held], y[~is_held], **options)
    best = getattr(trial, "best_iteration_", None) or getattr(
        trial, "best_iteration", 0
    )
    return copy.deepcopy(model).set_params(n_estimators=max(best, 30)).fit(X, y)


class RoundsSearchCV(BaseEstimator):
    """A search for a boosted model's number of rounds."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Array, y: Array) -> RoundsSearchCV:
        self.best_estimator_ = stopped_early(self.estimator, X, y)
        return self


def well_trained(kind: str, for_values: bool) -> Any:
    """Return an unfitted forest of 100 trees, or boosting that will stop early."""
    if kind == "forest":
        return unfitted(kind, for_values, 100, 0)
    task = "Regressor" if for_values else "Classifier"
    if kind == "HistGradientBoosting":
        return getattr(ensemble, kind + task)(
            learning_rate=0.05, max_iter=2000, early_stopping=True, random_state=0
        )
    if kind == "GradientBoosting":
        model = getattr(ensemble, kind + task)(
            n_estimators=1000,
            max_depth=4,
            max_features="sqrt",
            n_iter_no_change=10,
            random_state=0,
        )
        return make_pipeline(SimpleImputer(), model)
    count, rate = (1000, 0.1) if kind == "CatBoost" else (2000, 0.05)
    return RoundsSearchCV(unfitted(kind, for_values, count, 0, learning_rate=rate))


def loss_of(model: Any, X: Any, y: Array, scoring: str | None = None) -> float:
    """Return a model's own loss, unless another is named."""
    is_for_classes = scoring is None and hasattr(model, "predict_proba")
    rows = Evaluation(
        Predictor(model), X, y, own_scoring(model) if is_for_classes else scoring
    )
    return float(f"{rows.error(rows.full):.5g}")
