"""Use mdep in many ways, on input as users have it; print what had to be compiled."""

import importlib.util
import itertools
import warnings

import lightgbm
import numba.core.event
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble
from sklearn.datasets import make_classification

import mdep
from mdep.methods.registry import METHODS
from mdep.metrics.scoring import METRICS
from mdep.support.examples import simulated_pool, simulated_probabilities

CHOOSERS = [name for name in METHODS if name != "all"]


def frozen(array):
    """Pandas, joblib and memory maps all hand out arrays that cannot be written."""
    array = np.array(array)
    array.flags.writeable = False
    return array


def search(hold):
    brief = mdep.MDEP(n_generations=2)
    extras = {"sample_weight": hold(np.arange(50.0) % 3), "costs": hold(np.ones(7) / 3)}
    extras["max_cost"] = 1.5
    for n_classes, options in itertools.product([2, 4], [{}, extras]):
        chances, y = simulated_probabilities(50, 7, n_classes)
        labels = chances.argmax(axis=2).astype(np.uint8)
        for votes, method in itertools.product([chances, labels], CHOOSERS):
            mdep.select(hold(votes), hold(y), method, progress=False, **options)
        mdep.select(hold(chances), y, brief, member_weights=hold(np.arange(1.0, 8)))
    for n_classes in [2, 3]:
        large = simulated_pool(30_000, 400, n_classes)
        mdep.select(*map(hold, large), brief, n_jobs=2)
    chances, y = simulated_probabilities(50, 7)
    for name, metric in METRICS.items():
        given, task = (chances, y), "classification"
        if metric.reads == "values":
            given, task = (chances[:, :, 0], 1.0 * y), "regression"
        for weighted, options in [(False, extras), (True, {})]:
            mdep.select(
                *map(hold, given), brief,
                task=task, scoring=name, weighted=weighted, **options,
            )  # fmt: skip
    for optimizer in ["nsga3", "nsga2", "moead"]:
        mdep.select(chances, y, mdep.MDEP(optimizer, n_generations=2))
        mdep.minimize(
            lambda masks: hold(1.0 * masks[:, :3]),
            9,
            optimizer=optimizer,
            n_generations=2,
        )


def shrink(hold):
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
    X, y = hold(X.astype(np.float32)), hold(y)
    for model in [
        ensemble.RandomForestClassifier(25),
        ensemble.ExtraTreesRegressor(25, bootstrap=True),
        ensemble.GradientBoostingClassifier(n_estimators=5),
        ensemble.HistGradientBoostingRegressor(max_iter=5),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
        xgboost.XGBRegressor(n_estimators=5, n_jobs=1),
        ensemble.RandomForestRegressor(5, monotonic_cst=[1] * 6),
    ]:
        small = mdep.compress(model.fit(X, y), X, y, max_nodes=40, progress=False)
        mdep.report(model, small, X, y)
        mdep.compress(model, max_size=1, effort=0.1, progress=False)
        if getattr(model, "bootstrap", False):
            mdep.prune(model, X, y, progress=False)
            mdep.prune(model, X, y, oob=True, max_size=4, progress=False)
    if importlib.util.find_spec("catboost"):
        from catboost import CatBoostClassifier

        for policy in ["SymmetricTree", "Depthwise"]:
            quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
            model = CatBoostClassifier(5, depth=3, grow_policy=policy, **quiet)
            mdep.compress(model.fit(X, y), X, y, max_size=2, progress=False)
    mdep.distill(np.square, X[:, :2], max_size=1, progress=False)
    frame = pd.DataFrame(X).add_prefix("column ")
    mdep.CEPCVClassifier().fit(frame, y).predict(frame)
    mdep.ICBPClassifier(n_epochs=2).fit(X, y)
    for nominal in [None, [0], range(6)]:
        mdep.C45Classifier(categorical_features=nominal).fit(X.round(), y).predict(X)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with numba.core.event.install_recorder("numba:compile") as compiles:
        for use, hold in itertools.product([search, shrink], [np.asarray, frozen]):
            use(hold)
    met = [event.data for _, event in compiles.buffer if event.is_start]
    print([(data["dispatcher"].__name__, data["args"]) for data in met])
