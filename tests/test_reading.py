"""A model is read as its own library reads it, on every version that we support."""

import re
import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
import polars
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import mdep
from mdep.formats import lightgbm_models, sklearn_models, xgboost_models
from tests.tree_models import (
    DENSE,
    FRAME,
    HGB,
    HGBR,
    KINDS,
    LC,
    LR,
    QUICKLY,
    QUIET,
    SEEDED,
    SIGNAL,
    XC,
    XGB,
    XR,
    case,
    outputs,
    target,
    tree_sizes,
)

pytestmark = pytest.mark.usefixtures("quick_fits")
HAS_CATEGORIES = "categorical_features" in ensemble.ExtraTreesRegressor().get_params()
categorical = pytest.mark.skipif(not HAS_CATEGORIES, reason="needs scikit-learn 1.10")
recodes = pytest.mark.skipif(
    not hasattr(xgboost.Booster, "get_categories"), reason="needs XGBoost 3.1"
)


def with_kinds(form):
    """Return the frame's rows, with the category in column 2 in some form."""
    if form == "codes":
        return FRAME.assign(kind=100.0 * KINDS).to_numpy(float)
    if form == "text":
        return FRAME.assign(kind=FRAME["kind"].astype(object))
    if form == "many":  # more than a set of bits can list
        many = KINDS + 42 * (np.arange(len(KINDS)) % 9)
        return FRAME.assign(kind=pd.Categorical(many))
    return FRAME


@categorical
@pytest.mark.parametrize(
    ("kind", "form", "task"),
    [
        ("RandomForestClassifier", "codes", "two"),
        ("RandomForestClassifier", "text", "two"),
        ("RandomForestRegressor", "category", "values"),
        ("ExtraTreesClassifier", "text", "three"),
        ("ExtraTreesRegressor", "many", "values"),
    ],
)
def test_a_categorical_forest_is_compressed_and_pruned(kind, form, task):
    rows, labels = with_kinds(form), target(task, "frame")
    X, y, *held = rows[:800], labels[:800], rows[800:], labels[800:]
    model = getattr(ensemble, kind)(40, categorical_features=[2], bootstrap=True)
    model.set_params(random_state=0).fit(X, y)
    small = mdep.compress(model, X, y, **QUICKLY)
    assert any((tree.tree_.split_kind > 0).any() for tree in small)
    assert small.score(*held) > model.score(*held) - 0.08
    assert len(mdep.report(model, small, *held)) == 3
    votes = mdep.member_predictions(model, held[0])
    np.testing.assert_allclose(votes.mean(axis=1), outputs(model, held[0]))
    with warnings.catch_warnings(action="error"):
        for given, oob in [(held, False), ((X, y), True)]:
            pruned = mdep.prune(model, *given, "reduce_error", oob=oob, max_size=9)
            assert pruned.score(*held) > model.score(*held) - 0.1
    with pytest.warns(UserWarning, match="trained on"):
        mdep.prune(model, X, y, "top_k")
    with pytest.warns(UserWarning, match="trained on"):
        mdep.prune([model, model], X, y, "top_k")
    wrapper = mdep.PrunedRegressor if task == "values" else mdep.PrunedClassifier
    assert wrapper(model, method="top_k").fit(X, y).score(*held) > 0.4


@categorical
def test_bagged_categorical_trees_need_one_coding():
    X, y = with_kinds("codes"), target("two", "frame")
    tree = DecisionTreeClassifier(categorical_features=[2])
    model = ensemble.BaggingClassifier(tree, **SEEDED).fit(X[:800], y[:800])
    small = mdep.compress(model, X[:800], y[:800], **QUICKLY)
    assert small.score(X[800:], y[800:]) > model.score(X[800:], y[800:]) - 0.05
    assert len(mdep.prune(model, X[:800], y[:800], oob=True, max_size=3)) <= 3
    model.set_params(max_features=5).fit(X[:200], y[:200])
    with pytest.raises(ValueError, match="different categorical features"):
        mdep.compress(model, X, y)


def test_a_lightgbm_model_from_before_a_setting_existed():
    _, X, y, X_test, _ = case("lgbm")
    model = LC(subsample=0.8, subsample_freq=1, **QUIET).fit(X, y).booster_
    newer = r"\[(pos_|neg_|data_sample|interaction|linear).*|(is_linear|\w+_weight)=.*"
    text = re.sub(rf"(?m)^({newer}|tree_sizes=.*)\n", "", model.model_to_string())
    no_settings = re.sub(r"(?s)parameters:.*end of parameters", "", text)
    expected = mdep.compress(model, X, y, **QUICKLY).predict(X_test)
    for old in [text, no_settings]:
        small = mdep.compress(lightgbm.Booster(model_str=old), X, y, **QUICKLY)
        assert np.array_equal(small.predict(X_test), expected)


@recodes
@pytest.mark.parametrize("booster", ["gbtree", "dart"])
def test_early_stopping_keeps_xgboosts_categories(booster):
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"kind": pd.Categorical(generator.choice(list("abcdef"), 600))})
    y = 10.0 * X["kind"].cat.codes + generator.normal(size=600)
    model = XR(enable_categorical=True, early_stopping_rounds=2, booster=booster)
    model.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    some = pd.DataFrame({"kind": pd.Categorical(list("fed"))})
    for budget in [40, sum(tree_sizes(model)) - 1]:
        small = mdep.compress(model, X[:400], y[:400], max_nodes=budget, **QUICKLY)
        assert sum(tree_sizes(small)) <= budget
        np.testing.assert_allclose(small.predict(some), [50, 40, 30], atol=2)


@recodes
def test_the_guard_stops_a_writer_that_loses_the_categories(monkeypatch):
    write = xgboost_models.XGBoost.write

    def forget(self, trees):
        saved = xgboost_models.trees_in(self.document)
        kept, saved["cats"] = saved["cats"], {name: [] for name in saved["cats"]}
        small, saved["cats"] = write(self, trees), kept
        return small

    monkeypatch.setattr(xgboost_models.XGBoost, "write", forget)
    with pytest.raises(RuntimeError, match="could not write"):
        mdep.compress(*case("xgb frame")[:3], **QUICKLY)


BY_CLASS = {"neg_bagging_fraction": 0.2, "subsample_freq": 1}
SETTINGS = [
    (LC, {"objective": "cross_entropy", "scale_pos_weight": 6}),
    (LC, {"objective": "cross_entropy", "is_unbalance": True}),
    (LC, {"objective": "cross_entropy", **BY_CLASS}),
    (LC, {"objective": "cross_entropy", "class_weight": "balanced"}),
    (LC, {"objective": "multiclass", "num_class": 2, "scale_pos_weight": 6}),
    (LC, {"objective": "multiclassova", "num_class": 2, **BY_CLASS}),
    (LC, {"data_sample_strategy": "goss", **BY_CLASS}),
    (LC, {"boosting_type": "goss", **BY_CLASS}),
    (LC, {"boosting_type": "dart", **BY_CLASS}),
    (LC, {"neg_bagging_fraction": 0.2}),
    (LR, {"objective": "binary", "scale_pos_weight": 6}),
    (LR, {"objective": "binary", **BY_CLASS}),
    (LR, {"is_unbalance": True}),
    (LR, {"class_weight": {0: 1, 1: 6}}),
    (XC, {"objective": "multi:softprob", "num_class": 2, "scale_pos_weight": 6}),
    (XC, {"objective": "reg:logistic", "scale_pos_weight": 6}),
    (XR, {"objective": "binary:logistic", "scale_pos_weight": 6}),
    (XR, {"objective": "count:poisson", "scale_pos_weight": 6}),
    (XR, {"scale_pos_weight": 6}),
]


@pytest.mark.parametrize(("kind", "settings"), SETTINGS, ids=str)
def test_a_class_is_weighted_only_where_training_weighted_it(kind, settings):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(6000, 3))
    y = (X[:, 0] + 1.5 * generator.normal(size=6000) > 2).astype(int)
    shape = QUIET if kind in (LC, LR) else XGB
    model = kind(**{**shape, "n_estimators": 40, "max_depth": 2}, **settings)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    small = mdep.compress(model, X, y, max_nodes=80, **QUICKLY)
    means = [
        outputs(each, X).reshape(6000, -1)[:, -1].mean() for each in (small, model)
    ]
    assert means[0] == pytest.approx(means[1], abs=0.05)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (XC(**XGB), 0),
        (XC(n_estimators=3), 0),
        (XR(objective="binary:logistic", **XGB), 1),
        (XR(objective="binary:logitraw", **XGB), 0),
        (XR(objective="count:poisson", **XGB), 0),
        (LC(**QUIET), 7),
        (HGBR(max_iter=20), 7),
    ],
    ids=lambda each: str(getattr(each, "objective", each)),
)
def test_a_model_that_saw_one_label_stays_a_constant(model, label):
    y = np.full(len(DENSE), label)
    model.fit(DENSE, y)
    for options in [{}, {"max_nodes": 1}, {"max_bytes": 10**6, "max_nodes": 2}]:
        small = mdep.compress(model, DENSE, y, **options, **QUICKLY)
        assert tree_sizes(small) == [1]
        np.testing.assert_allclose(
            outputs(small, DENSE), outputs(model, DENSE), rtol=1e-5, atol=1e-6
        )


@pytest.mark.parametrize(
    ("name", "module", "function", "step"),
    [
        ("forest", sklearn_models, "read_tree", "read"),
        ("forest", sklearn_models, "sklearn_numbers", "read"),
        ("forest", sklearn_models, "write_tree", "write"),
        ("hgb", sklearn_models, "read_predictor", "read"),
        ("xgb", xgboost_models, "read_json_tree", "read"),
        ("lgbm", lightgbm_models, "fields_of", "read"),
        ("lgbm", lightgbm_models, "write_text_tree", "write"),
    ],
)
@pytest.mark.parametrize("fault", [KeyError, TypeError, ValueError])
def test_a_future_format_gets_one_error(
    name, module, function, step, fault, monkeypatch
):
    def fail(*arguments):
        raise fault("something new")

    model, X, y, *_ = case(name)
    library = sys.modules[type(model).__module__.split(".")[0]]
    monkeypatch.setattr(module, function, fail)
    monkeypatch.setattr(library, "__version__", "99.1")
    with pytest.raises(RuntimeError, match=rf"not {step}.* 99\.1.*tested with \d.* to"):
        mdep.compress(model, X, y, **QUICKLY)


def test_a_forest_whose_trees_saw_other_classes_says_so():
    y = target("three", "dense")
    model = ensemble.RandomForestClassifier(3, warm_start=True).fit(DENSE, y > 0)
    model.set_params(n_estimators=6).fit(DENSE, y)
    for shrink in [mdep.prune, mdep.compress]:
        with pytest.raises(ValueError, match=r"for 2 classes.*for 3.*warm_start"):
            shrink(model, DENSE, y)


def random_model(generator, is_for_classes, has_kinds):
    """Draw a library and its settings."""

    def pick(*options):
        return options[generator.integers(len(options))]

    library = pick("forest", "gb", "hgb", "xgb", "xgb", "lgbm", "lgbm")
    if has_kinds and (library == "gb" or (library == "forest" and not HAS_CATEGORIES)):
        library = pick("hgb", "xgb", "lgbm")
    if library == "forest":
        kinds = {"categorical_features": "from_dtype"} if has_kinds else {}
        name = "ExtraTrees" if has_kinds else pick("RandomForest", "ExtraTrees")
        kind = getattr(
            ensemble, name + ("Classifier" if is_for_classes else "Regressor")
        )
        return kind(
            max_depth=pick(5, None), bootstrap=pick(True, False), **kinds, **SEEDED
        )
    if library == "gb":
        kind = ensemble.GradientBoostingRegressor
        kind = ensemble.GradientBoostingClassifier if is_for_classes else kind
        return kind(init=pick(None, "zero"), learning_rate=0.3, max_depth=4, **SEEDED)
    if library == "hgb":
        settings = {"max_iter": 20, "early_stopping": pick(True, False)}
        settings.update(max_bins=pick(20, 255), learning_rate=0.3, random_state=0)
        if is_for_classes:
            return HGB(class_weight=pick(None, "balanced"), **settings)
        return HGBR(loss=pick("squared_error", "poisson", "absolute_error"), **settings)
    if library == "xgb":
        settings = {**XGB, "enable_categorical": True, "max_depth": pick(3, 5)}
        settings.update(pick({}, {"rate_drop": 0.2, "booster": "dart"}))
        settings.update(pick({}, {"num_parallel_tree": 2}, {"max_cat_to_onehot": 20}))
        settings.update(pick({}, {"base_score": 0.3}))
        settings.update(pick({}, {"early_stopping_rounds": 2, "learning_rate": 0.8}))
        if is_for_classes:
            return XC(**settings)
        objectives = ["reg:squarederror", "count:poisson", "reg:gamma"]
        return XR(objective=pick(*objectives, "reg:absoluteerror"), **settings)
    settings = {
        **QUIET,
        "min_data_per_group": 5,
        "boost_from_average": pick(True, False),
    }
    settings.update(pick({}, {"zero_as_missing": True}, {"use_missing": False}))
    settings.update(pick({}, {"boosting_type": "dart"}, {"early_stopping_round": 2}))
    if is_for_classes:
        return LC(class_weight=pick(None, "balanced"), sigmoid=pick(1, 2), **settings)
    return LR(objective=pick("regression", "tweedie", "regression_l1"), **settings)


def frame_with_kinds(X, kinds):
    return pd.DataFrame(X).add_prefix("x").assign(kind=kinds)


FORMS = {
    "array": lambda X, kinds: X,
    "float32": lambda X, kinds: X.astype(np.float32),
    "list": lambda X, kinds: (1e7 + X).tolist(),
    "integers": lambda X, kinds: (X * 1e8).astype(np.int64),
    "sparse": lambda X, kinds: sparse.csr_matrix(X * (X > 0)),
    "nullable": lambda X, kinds: pd.DataFrame(X).add_prefix("x").astype("Float64"),
    "polars": lambda X, kinds: polars.DataFrame(X),
    "text kinds": lambda X, kinds: frame_with_kinds(
        X, pd.Categorical([f"k{kind}" for kind in kinds])
    ),
    "numbered kinds": lambda X, kinds: frame_with_kinds(X, pd.Categorical(977 * kinds)),
    "ordered kinds": lambda X, kinds: frame_with_kinds(
        X, pd.Categorical(kinds, np.unique(kinds)[::-1], ordered=True)
    ),
}


@pytest.mark.parametrize("seed", range(80))
def test_any_model_in_any_wrapper_on_any_form_of_rows(seed):
    """The result must follow the original, or beat it, on rows coded afresh."""
    generator = np.random.default_rng(seed)
    form = list(FORMS)[seed % len(FORMS)]
    n_classes, kinds = generator.choice([0, 2, 3]), KINDS % 8
    model = random_model(generator, n_classes > 0, "kinds" in form)
    value = SIGNAL + ("kinds" in form) * (kinds % 3 - 1)
    y = np.digitize(value, [0, 1][: n_classes - 1]) if n_classes else np.exp(value / 3)
    is_new = (np.arange(len(y)) >= 800) & (kinds > 2)
    X, X_new = (FORMS[form](DENSE[rows], kinds[rows]) for rows in [slice(800), is_new])
    options = {}
    if any(
        map(model.get_params().get, ["early_stopping_rounds", "early_stopping_round"])
    ):
        held = FORMS[form](DENSE[800:], kinds[800:]), y[800:]
        options = {
            "eval_set": [held],
            **({"verbose": 0} if isinstance(model, XC | XR) else {}),
        }
    with warnings.catch_warnings(action="ignore"):
        try:
            model.fit(X, y[:800], **options)
        except (TypeError, ValueError, AttributeError):
            pytest.skip("this version of the library does not take that form")
        wrapping = generator.choice(["none", "frozen", "pipeline", "booster"])
        if wrapping == "booster" and isinstance(model, LC | LR) and form != "polars":
            model = model.booster_
        elif wrapping == "booster" and isinstance(model, XC | XR):
            model = model.get_booster()
        elif wrapping != "none":
            model = (
                FrozenEstimator(model) if wrapping == "frozen" else make_pipeline(model)
            )
        inner = model.estimator if isinstance(model, FrozenEstimator) else model
        budget = sum(tree_sizes(inner)) // 2
        labels = y[:800] if seed % 3 else None
        small = mdep.compress(model, X, labels, max_nodes=budget, **QUICKLY)
        theirs, ours = outputs(inner, X_new), outputs(small, X_new)
    assert type(small) is type(inner) and sum(tree_sizes(small)) <= budget
    truth = np.eye(n_classes)[y[is_new]] if n_classes else y[is_new]
    truth = truth[:, 1] if n_classes and ours.ndim == 1 else truth
    is_near = np.mean((ours - theirs) ** 2) < 0.25 * np.var(theirs, axis=0).mean()
    assert is_near or np.mean((ours - truth) ** 2) < np.mean((theirs - truth) ** 2)
