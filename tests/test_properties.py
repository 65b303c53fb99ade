"""Every promise, recomputed from the two models' own `predict`, with no mdep code.

Each seed draws a library, a loss, labels, a wrapper, a call and a promise.
"""

import copy
import importlib.util
import pickle
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import xgboost
from scipy import stats
from sklearn import ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mdep
from tests.tree_models import GBR, HGB, HGBR, LC, LR, QUICKLY, XC, XR

pytestmark = pytest.mark.usefixtures("quick_fits")

RISING = [1, 0, 0, 0]
XGB = {"n_estimators": 25, "max_depth": 3, "n_jobs": 1}
LGBM = {"n_estimators": 25, "num_leaves": 8, "learning_rate": 0.25, "n_jobs": 1}
LGBM["verbose"] = -1
CAT = {"iterations": 30, "depth": 3, "learning_rate": 0.3, "thread_count": 1}
CAT.update(verbose=0, allow_writing_files=False)
HIST = {"max_iter": 25, "max_leaf_nodes": 8, "learning_rate": 0.25}
FOREST = {"n_estimators": 12, "min_samples_leaf": 5, "random_state": 0}


def cat(kind, *arguments, **options):
    """Return a CatBoost model, or None on a Python that CatBoost does not support."""
    if importlib.util.find_spec("catboost") is None:
        return None
    return getattr(importlib.import_module("catboost"), kind)(*arguments, **options)


CC, CR = partial(cat, "CatBoostClassifier"), partial(cat, "CatBoostRegressor")


def mistakes(y, labels):
    return np.mean(y != labels)


def pinball(*levels):
    def loss(y, found):
        pairs = zip(found.reshape(len(y), -1).T, levels, strict=True)
        return np.mean([metrics.mean_pinball_loss(y, own, alpha=a) for own, a in pairs])

    return loss


def misordered(y, scores):
    return (1 - stats.somersd(y, scores).statistic) / 2


def poisson_of_logs(y, logs):
    return metrics.mean_poisson_deviance(y, np.exp(logs))


SQUARED, POISSON = metrics.mean_squared_error, metrics.mean_poisson_deviance
TWEEDIE = partial(metrics.mean_tweedie_deviance, power=1.3)
# fmt: off
MODELS = {  # the model, its kind of y, its own loss, and whether it rises with column 0
    "forest": (ensemble.RandomForestClassifier(monotonic_cst=RISING, **FOREST),
               "two", mistakes, True),
    "extra trees": (ensemble.ExtraTreesClassifier(**FOREST), "three", mistakes, False),
    "hgb": (HGB(**HIST), "two", mistakes, False),
    "lgbm": (LC(monotone_constraints=RISING, sigmoid=0.7, **LGBM),
             "two", mistakes, True),
    "lgbm three": (LC(**LGBM), "three", mistakes, False),
    "xgb": (XC(**XGB), "two", mistakes, False),
    "cat": (CC(**CAT), "two", mistakes, False),
    "cat three": (CC(**CAT), "three", mistakes, False),
    "forest outputs": (ensemble.RandomForestRegressor(**FOREST),
                       "pair", SQUARED, False),
    "xgb outputs": (XR(**XGB), "pair", SQUARED, False),
    "cat values": (CR(monotone_constraints=RISING, **CAT), "values", SQUARED, True),
    "gb quantile": (GBR(loss="quantile", alpha=0.8, n_estimators=25, learning_rate=0.3),
                    "values", pinball(0.8), False),
    "lgbm quantile": (LR(objective="quantile", alpha=0.95, **LGBM),
                      "values", pinball(0.95), False),
    "xgb quantiles": (XR(objective="reg:quantileerror", quantile_alpha=[0.1, 0.7],
                         **XGB),
                      "values", pinball(0.1, 0.7), False),
    "cat quantiles": (CR(loss_function="MultiQuantile:alpha=0.2,0.9", **CAT),
                      "values", pinball(0.2, 0.9), False),
    "hgb median": (HGBR(loss="absolute_error", **HIST),
                   "values", metrics.mean_absolute_error, False),
    "hgb gamma": (HGBR(loss="gamma", monotonic_cst=RISING, **HIST),
                  "amounts", metrics.mean_gamma_deviance, True),
    "xgb poisson": (XR(objective="count:poisson", monotone_constraints=(1,), **XGB),
                    "counts", POISSON, True),
    "lgbm tweedie": (LR(objective="tweedie", tweedie_variance_power=1.3, **LGBM),
                     "counts", TWEEDIE, False),
    "cat poisson": (CR(loss_function="Poisson", **CAT), "counts", POISSON, False),
    "cat raw poisson": (cat("CatBoost", {"loss_function": "Poisson", **CAT}),
                        "counts", poisson_of_logs, False),
    "xgb ranker": (xgboost.XGBRanker(**XGB), "grades", misordered, False),
}
# fmt: on
LABELS = [[0, 1, 2], ["9", "10", "11"], ["low", "mid", "high"], [-5, 7, 40]]
PROMISES = ["budget", "tolerance", "certificate"]


def copy_of(name):
    if MODELS[name][0] is None:
        pytest.skip("CatBoost is not installed")
    return copy.deepcopy(MODELS[name])


def draw_rows(generator, task, labels):
    X = generator.normal(size=(2800, 4))
    score = X[:, 0] + X[:, 1] * (X[:, 2] > 0) + 0.3 * np.sin(4 * X[:, 0])
    noisy = score + 0.4 * generator.normal(size=len(X))
    return X, {
        "two": labels[1 * (noisy > 0.4)],
        "three": labels[np.digitize(noisy, [-0.6, 0.6])],
        "values": noisy,
        "pair": np.column_stack([noisy, X[:, 3]]),
        "amounts": np.exp(noisy / 2),
        "counts": generator.poisson(np.exp(score / 2)),
        "grades": np.digitize(noisy, [0, 1]),
    }[task]


def draw_teacher(generator, name, X, y, is_distilled):
    """Fit a model, perhaps with a threshold of its own and in a pipeline."""
    model, task, *_ = copy_of(name)
    is_piped, cut = generator.random() < 0.4, generator.choice([0.2, 0.7])
    double = FunctionTransformer(partial(np.multiply, 2)).fit(X)
    options = {"group": [20] * (len(y) // 20)} if task == "grades" else {}
    model.fit(2 * X if is_piped else X, y, **options)
    if name == "cat":
        model.set_probability_threshold(cut)
    elif task == "two" and is_distilled and generator.random() < 0.7:
        positive = generator.choice(model.classes_).item()
        wrapper = FixedThresholdClassifier(
            FrozenEstimator(model), threshold=cut, pos_label=positive
        )
        model = wrapper.fit(X, y)
    return make_pipeline(double, FrozenEstimator(model)) if is_piped else model


def draw_into(generator, model, task, y):
    if task not in ("two", "three"):
        return None
    turned = CC(class_names=np.asarray(model.classes_)[::-1].tolist(), **CAT)
    return [None, LC(**LGBM), turned][generator.integers(3)]


def table_of(model, X, like):
    """Return values, or probabilities in the order of another model's classes."""
    if not hasattr(model, "predict_proba"):
        return model.predict(X).reshape(len(X), -1)
    order = [list(model.classes_).index(label) for label in like.classes_]
    return model.predict_proba(X)[:, order]


def changed_rows(model, small, X, threshold=None, max_shift=None):
    before, after = (table_of(each, X, model) for each in (model, small))
    changed, has_classes = np.zeros(len(X), bool), hasattr(model, "predict_proba")
    if threshold is not None:
        crosses = (before >= threshold) != (after >= threshold)
        changed = crosses[:, 1] if has_classes else crosses.any(axis=1)
    elif has_classes:
        changed = np.ravel(model.predict(X)) != np.ravel(small.predict(X))
    if max_shift is not None:
        changed |= np.abs(after - before).max(axis=1) > max_shift
    return changed


def draw_rule(generator, model, task, X):
    if task in ("two", "three"):
        rules = [{}, {"max_shift": 0.3}, {"threshold": 0.3}]
        return rules[generator.integers(3 if task == "two" else 2)]
    found = model.predict(X)
    rules = [{"max_shift": 0.5 * found.std()}, {"threshold": np.median(found)}]
    return {name: float(own) for name, own in rules[generator.integers(2)].items()}


def check_promise(promise, model, small, X, rule, cap, loss_of, slack, share=0.1):
    changed = changed_rows(model, small, X, **rule)
    test = stats.binomtest(int(changed.sum()), len(changed), alternative="less")
    assert len(pickle.dumps(small)) <= cap or promise != "budget"
    assert loss_of(small) <= loss_of(model) + slack + 1e-6 or promise != "tolerance"
    assert test.proportion_ci().high <= share or promise != "certificate"
    return changed


@pytest.mark.parametrize("seed", range(len(MODELS) * len(PROMISES)))
def test_every_promise_holds_on_the_model_that_comes_back(seed):
    generator, name = np.random.default_rng(seed), list(MODELS)[seed // 3]
    (_, task, own_loss, is_rising), promise = MODELS[name], PROMISES[seed % 3]
    labels = np.array(LABELS[0 if name == "xgb" else generator.integers(4)])
    X, y = draw_rows(generator, task, labels)
    X, X_new, y, y_new = X[:1400], X[1400:], y[:1400], y[1400:]
    is_distilled = generator.random() < (0.7 if task in ("two", "three") else 0.35)
    model = draw_teacher(generator, name, X, y, is_distilled)

    def loss_of(each):
        found = each.predict(X_new)
        return own_loss(y_new, np.ravel(found) if own_loss is mistakes else found)

    rule, slack = draw_rule(generator, model, task, X), 0.15 * loss_of(model)
    cap = 40_000 if is_distilled else int(0.7 * len(pickle.dumps(model)))
    options = {
        "budget": {"max_bytes": cap},
        "tolerance": {"validation": (X_new, y_new), "tolerance": slack},
        "certificate": {"validation": (X_new, None), "max_disagreement": 0.1, **rule},
    }[promise]
    if is_distilled:
        options.update(into=draw_into(generator, model, task, y), max_size=25)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid")  # LightGBM 4.6's own
        shrink = mdep.distill if is_distilled else mdep.compress
        small = shrink(model, X, y, **options, **QUICKLY)
        table = mdep.report(model, small, X_new, y_new, **rule)

    changed = check_promise(promise, model, small, X_new, rule, cap, loss_of, slack)
    test = stats.binomtest(int(changed.sum()), len(changed), alternative="less")
    if own_loss is mistakes and promise == "budget":
        assert changed_rows(model, small, X_new).mean() < 0.2
        shares = [np.mean(each.predict(X_new) == labels[1]) for each in (model, small)]
        assert shares[1] == pytest.approx(shares[0], abs=0.08)
    if is_rising:
        swept = np.repeat(X_new[:40], 30, axis=0)
        swept[:, 0] = np.tile(np.linspace(-3, 3, 30), 40)
        assert (
            np.diff(table_of(small, swept, model)[:, -1].reshape(40, 30)).min() > -1e-7
        )

    row, best = table.loc["pruned"], own_loss in (mistakes, misordered)
    gaps = table_of(small, X_new, model) - table_of(model, X_new, model)
    assert row["score"] == pytest.approx(best - loss_of(small), rel=1e-5)
    assert table["score"]["full"] == pytest.approx(best - loss_of(model), rel=1e-5)
    assert row["changed"] == pytest.approx(changed.mean())
    assert row["changed_at_most"] == pytest.approx(test.proportion_ci().high)
    assert row["largest_shift"] == pytest.approx(np.abs(gaps).max(), abs=1e-5)
    assert row["bytes"] == len(pickle.dumps(small))


def mean_of(folds):
    """Return the mean of some folds, as a model with the methods that they have."""

    def mean(method, X):
        return np.mean([getattr(fold, method)(X) for fold in folds], axis=0)

    if not hasattr(folds[0], "predict_proba"):
        return SimpleNamespace(predict=partial(mean, "predict"))
    classes = np.asarray(folds[0].classes_)
    return SimpleNamespace(
        classes_=classes,
        predict_proba=partial(mean, "predict_proba"),
        predict=lambda X: classes[mean("predict_proba", X).argmax(axis=1)],
    )


KINDS = {  # of input, and the models that it is tried on
    "no rows": ["hgb", "lgbm", "xgb", "cat three", "xgb poisson", "cat values"],
    "folds": [
        "forest",
        "lgbm three",
        "xgb",
        "cat values",
        "lgbm quantile",
        "hgb gamma",
    ],
    "calibrated": ["forest", "lgbm three", "xgb"],
    "tuned": ["hgb", "lgbm"],
    "calibrated and fixed": ["xgb"],
    "one tree": ["forest", "cat values"],
}
INPUTS = [(kind, name) for kind, names in KINDS.items() for name in names]


@pytest.mark.parametrize("promise", PROMISES)
@pytest.mark.parametrize(("kind", "name"), INPUTS)
def test_they_hold_for_every_kind_of_input(kind, name, promise):
    generator = np.random.default_rng([INPUTS.index((kind, name)), len(promise)])
    unfitted, task, own_loss, is_rising = copy_of(name)
    labels = np.array(LABELS[0 if name == "xgb" else generator.integers(4)])
    X, y = draw_rows(generator, task, labels)
    X, X_new, y, y_new = X[:1400], X[1400:], y[:1400], y[1400:]
    if "calibrated" in kind:
        unfitted = CalibratedClassifierCV(unfitted, cv=2)
    if "fixed" in kind:
        unfitted = FixedThresholdClassifier(unfitted, threshold=0.25)
    if kind == "tuned":
        unfitted = TunedThresholdClassifierCV(unfitted, cv=2)
    if generator.random() < 0.4:
        double = FunctionTransformer(partial(np.multiply, 2))
        unfitted = make_pipeline(double, unfitted)
    if kind == "folds":
        parts = [np.arange(len(X)) % 3 != place for place in range(3)]
        given = [copy.deepcopy(unfitted).fit(X[own], y[own]) for own in parts]
        model = mean_of(given)
    else:
        model = given = unfitted.fit(X, y)

    def loss_of(each):
        found = each.predict(X_new)
        return own_loss(y_new, np.ravel(found) if own_loss is mistakes else found)

    rule, slack = draw_rule(generator, model, task, X), 0.2 * loss_of(model)
    share, slack = (0.2, 5 * slack) if kind == "one tree" else (0.1, slack)
    cap = len(pickle.dumps(given)) // (4 if kind in ("folds", "one tree") else 1.4)
    options = {
        "budget": {"max_bytes": int(cap)},
        "tolerance": {"validation": (X_new, y_new), "tolerance": slack},
        "certificate": {"validation": (X_new, None), "max_disagreement": share, **rule},
    }[promise]
    shrink, rows = mdep.compress, () if kind == "no rows" else (X, y)
    if kind == "one tree":
        tree = DecisionTreeRegressor if task == "values" else DecisionTreeClassifier
        shrink = partial(mdep.distill, into=tree(max_leaf_nodes=150))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid")  # LightGBM 4.6's own
        small = shrink(given, *rows, **options, **QUICKLY)
        table = mdep.report(given, small, X_new, y_new, **rule)

    changed = check_promise(
        promise, model, small, X_new, rule, cap, loss_of, slack, share
    )
    if own_loss is mistakes and promise == "budget" and kind != "one tree":
        shares = [np.mean(each.predict(X_new) == labels[1]) for each in (model, small)]
        assert shares[1] == pytest.approx(shares[0], abs=0.04)
    assert table["changed"]["pruned"] == pytest.approx(changed.mean())
    assert table["score"]["full"] == pytest.approx(
        (own_loss is mistakes) - loss_of(model), rel=1e-5
    )
    if is_rising:
        swept = np.repeat(X_new[:40], 30, axis=0)
        swept[:, 0] = np.tile(np.linspace(-3, 3, 30), 40)
        rises = np.diff(table_of(small, swept, model)[:, -1].reshape(40, 30))
        assert rises.min() > -1e-7
