"""A fitted model of every kind that `compress` takes, with rows as users have them."""

import functools
import warnings
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from imblearn.ensemble import BalancedRandomForestClassifier
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

generator = np.random.default_rng(0)
DENSE = generator.normal(size=(1200, 6))
DENSE[:, 3] = generator.integers(5, size=1200)
DENSE[:, 4] *= generator.random(1200) < 0.4
KINDS = generator.integers(40, size=1200)
SIGNAL = DENSE[:, 0] + DENSE[:, 1] * (DENSE[:, 3] > 1) + DENSE[:, 4]
HOLES = np.where(generator.random(DENSE.shape) < [0.15, 0, 0.3, 0, 0, 0], np.nan, DENSE)
FRAME = pd.DataFrame(HOLES, columns=[f"x{place}" for place in range(6)])
FRAME.insert(2, "kind", pd.Categorical([f"k{kind}" for kind in KINDS]))
FRAME.loc[::17, "kind"] = None
ROWS = {
    "dense": DENSE,
    "holes": HOLES,
    "sparse": sparse.csr_matrix(DENSE),
    "frame": FRAME,
    "marked": np.nan_to_num(HOLES, nan=-999),
}
NOISE = 0.3 * generator.normal(size=1200)
TRAIN, TEST = slice(0, 800), slice(800, 1200)


def target(task, form):
    value = SIGNAL + NOISE + (form == "frame") * 1.5 * (KINDS % 3 - 1)
    return {
        "two": (value > 0.3).astype(int),
        "three": np.digitize(value, [-0.7, 0.7]),
        "words": np.array(["low", "mid", "high"])[np.digitize(value, [-0.7, 0.7])],
        "values": 100 + 10 * value,
        "positive": np.exp(value / 2),
        "shares": 1 / (1 + np.exp(-value)),
    }[task]


QUICKLY = {"random_state": 0, "progress": False}
SEEDED = {"n_estimators": 20, "random_state": 0}
QUIET = {**SEEDED, "n_jobs": 1, "verbose": -1, "learning_rate": 0.2}
XGB = {**SEEDED, "n_jobs": 1}
ROUNDS = {"max_iter": 20, "random_state": 0, "learning_rate": 0.2}
GB, GBR = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
HGB = ensemble.HistGradientBoostingClassifier
HGBR = ensemble.HistGradientBoostingRegressor
XC, XR = xgboost.XGBClassifier, xgboost.XGBRegressor
LC, LR = lightgbm.LGBMClassifier, lightgbm.LGBMRegressor
AS_FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1, **QUIET}
ENCODER = make_column_transformer(
    (OneHotEncoder(), ["kind"]), remainder="passthrough", sparse_threshold=0
)
# fmt: off
MODELS = {
    "forest": (ensemble.RandomForestClassifier(oob_score=True, **SEEDED),
               "dense", "two"),
    "forest holes": (ensemble.RandomForestClassifier(**SEEDED), "holes", "words"),
    "forest values": (ensemble.RandomForestRegressor(**SEEDED), "sparse", "values"),
    "extra trees": (ensemble.ExtraTreesClassifier(**SEEDED), "sparse", "three"),
    "extra values": (ensemble.ExtraTreesRegressor(**SEEDED), "dense", "positive"),
    "bagging": (ensemble.BaggingClassifier(
        max_features=5, bootstrap_features=True, **SEEDED), "dense", "words"),
    "bagging values": (ensemble.BaggingRegressor(**SEEDED), "holes", "values"),
    "balanced": (BalancedRandomForestClassifier(**SEEDED), "dense", "three"),
    "pipeline": (make_pipeline(
        ENCODER, ensemble.RandomForestClassifier(**SEEDED)), "frame", "two"),
    "gb": (GB(max_depth=5, subsample=0.8, **SEEDED), "dense", "two"),
    "gb three": (GB(max_depth=5, n_iter_no_change=2, **SEEDED), "sparse", "words"),
    "gb exponential": (GB(max_depth=5, loss="exponential", **SEEDED), "dense", "two"),
    "gb values": (GBR(max_depth=5, init="zero", learning_rate=0.4, **SEEDED),
                  "dense", "values"),
    "gb huber": (GBR(max_depth=5, loss="huber", **SEEDED), "dense", "values"),
    "hgb": (HGB(**ROUNDS), "frame", "two"),
    "hgb three": (HGB(early_stopping=True, **ROUNDS), "holes", "words"),
    "hgb values": (HGBR(**ROUNDS), "frame", "values"),
    "hgb gamma": (HGBR(loss="gamma", **ROUNDS), "dense", "positive"),
    "xgb": (XC(**XGB), "dense", "two"),
    "xgb frame": (XC(enable_categorical=True, **XGB), "frame", "three"),
    "xgb sparse": (XR(**XGB), "sparse", "values"),
    "xgb marked": (XC(missing=-999, **XGB), "marked", "two"),
    "xgb exact": (XC(tree_method="exact", gamma=0.5, **XGB), "holes", "two"),
    "xgb dart": (XC(booster="dart", rate_drop=0.2, **XGB), "dense", "two"),
    "xgb softmax": (XC(objective="multi:softmax", **XGB), "dense", "three"),
    "xgb tweedie": (XR(objective="reg:tweedie", **XGB), "dense", "positive"),
    "xgb shares": (XR(objective="reg:logistic", **XGB), "dense", "shares"),
    "xgb median": (XR(objective="reg:absoluteerror", **XGB), "dense", "values"),
    "xgb forest": (xgboost.XGBRFClassifier(**XGB), "holes", "three"),
    "xgb parallel": (XR(num_parallel_tree=2, subsample=0.8, **XGB), "dense", "values"),
    "xgb stopped": (XC(early_stopping_rounds=3, learning_rate=0.8, **XGB),
                    "dense", "two"),
    "lgbm": (LC(sigmoid=0.7, **QUIET), "dense", "two"),
    "lgbm frame": (LC(min_data_per_group=5, **QUIET), "frame", "words"),
    "lgbm values": (LR(**QUIET), "holes", "values"),
    "lgbm zeros": (LR(zero_as_missing=True, **QUIET), "sparse", "values"),
    "lgbm dart": (LC(boosting_type="dart", **QUIET), "dense", "two"),
    "lgbm ova": (LC(objective="multiclassova", **QUIET), "dense", "three"),
    "lgbm poisson": (LR(objective="poisson", **QUIET), "dense", "positive"),
    "lgbm forest": (LC(**AS_FOREST), "dense", "three"),
    "lgbm forest values": (LR(**AS_FOREST), "dense", "values"),
    "lgbm stopped": (LC(**{**QUIET, "learning_rate": 0.6}), "dense", "two"),
}
# fmt: on
BOOSTERS = [
    "xgb",
    "xgb frame",
    "xgb sparse",
    "xgb softmax",
    "xgb stopped",
    "lgbm",
    "lgbm frame",
    "lgbm zeros",
]
NAMES = [*MODELS, *(f"{name} booster" for name in BOOSTERS)]


class Case(NamedTuple):
    model: Any
    X: Any
    y: Any
    X_test: Any
    y_test: Any


@functools.cache
def case(name):
    if name.endswith(" booster"):
        model, X, y, X_test, y_test = case(name.removesuffix(" booster"))
        if name.startswith("xgb"):
            return Case(model.get_booster(), X, y, X_test, y_test)
        if hasattr(model, "classes_"):
            y, y_test = (np.searchsorted(model.classes_, each) for each in (y, y_test))
        return Case(model.booster_, X, y, X_test, y_test)
    model, form, task = MODELS[name]
    X, y, options = ROWS[form], target(task, form), {}
    if name == "xgb stopped":
        options = {"eval_set": [(X[TEST], y[TEST])], "verbose": False}
    if name == "lgbm stopped":
        stop = lightgbm.early_stopping(3, verbose=False)
        options = {"eval_set": [(X[TEST], y[TEST])], "callbacks": [stop]}
    with warnings.catch_warnings(action="ignore"):
        model = clone(model).fit(X[TRAIN], y[TRAIN], **options)
    return Case(model, X[TRAIN], y[TRAIN], X[TEST], y[TEST])


def outputs(model, X):
    """Predict as a user would."""
    if isinstance(model, xgboost.Booster):
        return model.predict(xgboost.DMatrix(X, enable_categorical=True))
    return getattr(model, "predict_proba", model.predict)(X)


def tree_sizes(model):
    """Count each stored tree's nodes, by the library's own word."""
    model = model[-1] if hasattr(model, "steps") else model
    if hasattr(model, "estimators_"):
        members = model.estimators_
        return [each.tree_.node_count for each in getattr(members, "flat", members)]
    if hasattr(model, "_predictors"):
        return [len(each.nodes) for member in model._predictors for each in member]
    if isinstance(model, xgboost.Booster | xgboost.XGBModel):
        booster = model.get_booster() if hasattr(model, "fit") else model
        return [tree.count("\n") for tree in booster.get_dump()]
    dump = getattr(model, "booster_", model).dump_model(num_iteration=-1)
    return [2 * tree["num_leaves"] - 1 for tree in dump["tree_info"]]
