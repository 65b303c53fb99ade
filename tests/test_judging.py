"""Models whose `predict` is not what the shape of an array suggests."""

import pickle
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn import ensemble, linear_model, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)

import mdep
from mdep.adapters.members import count_nodes
from tests.tree_models import GBR, HGB, HGBR, LC, LR, QUICKLY, QUIET, XGB, XR

pytestmark = [
    pytest.mark.usefixtures("quick_fits"),
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.filterwarnings("ignore:X does not have valid"),  # LightGBM 4.6's own
]
generator = np.random.default_rng(0)
X, NEW = generator.normal(size=(2, 1500, 4))
SCORE, NEW_SCORE = (rows[:, 0] + rows[:, 1] * (rows[:, 2] > 0) for rows in (X, NEW))
Y, NEW_Y = (own + 0.4 * generator.normal(size=1500) for own in (SCORE, NEW_SCORE))
WORDS = np.array(["bad", "good"])


def distill(model, rows=X, *labels, **options):
    return mdep.distill(model, rows, *labels, **{"max_size": 20, **QUICKLY, **options})


def agreement(model, small, rows=NEW):
    return np.mean(model.predict(rows) == small.predict(rows))


class Cautious(ClassifierMixin, BaseEstimator):
    """Decides by costs that it does not declare."""

    def __init__(self, costs):
        self.costs = costs

    def fit(self, X, y):
        self.inner_ = linear_model.LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)

    def predict(self, X):
        return self.classes_[np.argmax(self.predict_proba(X) * self.costs, axis=1)]


LINEAR = linear_model.LogisticRegression()
RECALL = metrics.make_scorer(metrics.fbeta_score, beta=3, pos_label="bad")
RULES = {
    "fixed": FixedThresholdClassifier(LINEAR, threshold=0.15),
    "first class": FixedThresholdClassifier(LINEAR, threshold=0.15, pos_label="bad"),
    "on scores": FixedThresholdClassifier(
        LINEAR, threshold=-2, response_method="decision_function"
    ),
    "tuned": TunedThresholdClassifierCV(LINEAR, scoring=RECALL, cv=2),
    "learnt by heart": FixedThresholdClassifier(
        ensemble.ExtraTreesClassifier(30, random_state=0),
        threshold=0.2,
        pos_label="bad",
    ),
    "in a pipeline": make_pipeline(
        StandardScaler(), FixedThresholdClassifier(LINEAR, threshold=0.8)
    ),
    "undeclared": Cautious([1, 6]),
}


@pytest.mark.parametrize("name", RULES)
def test_a_threshold_comes_back_around_the_result(name):
    model = RULES[name].fit(X, WORDS[1 * (Y > 0.5)])
    small = pickle.loads(pickle.dumps(distill(model)))
    assert type(small) is FixedThresholdClassifier and agreement(model, small) > 0.9
    assert np.abs(small.predict_proba(NEW) - model.predict_proba(NEW)).mean() < 0.1
    assert b"mdep" not in pickle.dumps(small)
    assert mdep.report(model, small, NEW)["members"]["pruned"] <= 20


def test_any_other_rule_keeps_its_decisions():
    model = Cautious([1, 8, 1]).fit(X, np.digitize(Y, [-0.5, 0.5]))
    assert agreement(model, model.inner_) < 0.7 < 0.9 < agreement(model, distill(model))


def test_every_output_has_its_decision():
    model = XR(**XGB).fit(X, np.column_stack([Y, X[:, 3]]))
    options = {"validation": (NEW, None), "threshold": 0, **QUICKLY}
    small = mdep.compress(model, X, max_disagreement=0.06, **options)
    before, after = (each.predict(NEW) >= 0 for each in (model, small))
    row = mdep.report(model, small, NEW, threshold=0).loc["pruned"]
    assert row["changed"] == np.any(before != after, axis=1).mean() < 0.06
    assert row["changed_from_above_0"] == np.mean(~after[before[:, 0], 0])
    assert np.isnan(row["mean_prediction"])


def test_raw_scores_are_judged_as_predict_gives_them():
    rows = xgboost.DMatrix(X, Y > 0)
    model = xgboost.train({"objective": "binary:logitraw", "max_depth": 3}, rows, 20)
    options = {"validation": (NEW, None), "max_disagreement": 0.1, **QUICKLY}
    small = mdep.compress(model, X, max_shift=0.7, **options)
    before, after = (each.predict(xgboost.DMatrix(NEW)) for each in (model, small))
    assert np.mean(np.abs(after - before) > 0.7) < 0.1
    with pytest.raises(ValueError, match="a score or a probability"):
        mdep.compress(model, X, threshold=0.3, **options)


def test_a_quantile_is_not_dragged_to_the_mean():
    y, new_y = (generator.normal(0, 0.3 + 2 * expit(own)) for own in (SCORE, NEW_SCORE))
    model = LR(objective="quantile", alpha=0.95, num_leaves=4, **QUIET).fit(X, y)
    small = mdep.compress(
        model, X, y, validation=(NEW, new_y), tolerance=0.002, **QUICKLY
    )
    before, after = (
        metrics.mean_pinball_loss(new_y, each.predict(NEW), alpha=0.95)
        for each in (model, small)
    )
    table = mdep.report(model, small, NEW, new_y)
    assert after <= before + 0.002 and table["score"]["pruned"] == pytest.approx(-after)
    assert table["coverage"]["pruned"] == np.mean(new_y <= small.predict(NEW))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (linear_model.QuantileRegressor(quantile=0.9, alpha=0), "pinball_loss"),
        (linear_model.PoissonRegressor(), "poisson_deviance"),
        (linear_model.TweedieRegressor(power=1.5), "tweedie_deviance"),
        (
            ensemble.BaggingRegressor(HGBR(loss="gamma", max_iter=3), 2),
            "gamma_deviance",
        ),
        (GBR(loss="huber", n_estimators=3), "absolute_error"),
        (LR(objective="huber", **QUIET), "huber_loss"),
        (LR(objective="mape", **QUIET), "relative_error"),
        (XR(objective="reg:pseudohubererror", **XGB), "pseudo_huber_loss"),
        (XR(objective="reg:squaredlogerror", **XGB), "squared_log_error"),
        (linear_model.Ridge(), "squared_error"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_the_default_metric_is_the_models_own(model, name):
    y, new_y = np.exp(Y / 3)[:300], np.exp(NEW_Y / 3)
    row = mdep.report(model.fit(X[:300], y), model, NEW, new_y).loc["full"]
    gaps = np.abs(new_y - (found := model.predict(NEW)))
    expected = {
        "pinball_loss": lambda: metrics.mean_pinball_loss(new_y, found, alpha=0.9),
        "tweedie_deviance": lambda: metrics.mean_tweedie_deviance(
            new_y, found, power=1.5
        ),
        "huber_loss": lambda: np.where(gaps < 0.9, gaps**2 / 2, 0.9 * gaps - 0.405),
        "relative_error": lambda: gaps / np.maximum(new_y, 1),
        "pseudo_huber_loss": lambda: np.sqrt(1 + gaps**2) - 1,
    }.get(name, lambda: getattr(metrics, f"mean_{name}")(new_y, found))
    assert row["metric"] == f"neg_mean_{name}"
    assert -row["score"] == pytest.approx(np.mean(expected()), rel=1e-5)


def test_a_metric_that_cannot_be_known_or_used_is_asked_for():
    def own_loss(truth, predicted):
        return predicted - truth - 1, np.ones(len(truth))

    model = LR(objective=own_loss, **QUIET).fit(X, Y)
    with pytest.raises(ValueError, match="tolerance needs a scoring"):
        distill(model, validation=(NEW, NEW_Y), tolerance=0.1)
    counts = LR(objective="poisson", **QUIET).fit(X, np.exp(Y))
    with pytest.raises(ValueError, match=r"poisson_deviance, needs no y of -"):
        mdep.report(counts, counts, NEW, NEW_Y)


def test_several_quantiles_share_one_y():
    model = XR(objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9], **XGB)
    into, held = XR(**model.get_params()), (NEW, NEW_Y)
    model.fit(X, Y)
    for small in [
        mdep.compress(model, X, Y, validation=held, max_size=8, **QUICKLY),
        distill(model, X, Y),
        distill(model, X, Y, into=into),
    ]:
        row = mdep.report(model, small, *held).loc["pruned"]
        covered = np.mean(NEW_Y[:, None] <= small.predict(NEW), axis=0)
        assert row["coverage_0":"coverage_2"].tolist() == covered.tolist()
        assert covered == pytest.approx([0.1, 0.5, 0.9], abs=0.1)
    with pytest.raises(ValueError, match="into has 3 outputs"):
        distill(lambda rows: rows[:, 0], into=into)


def test_quantiles_neither_cross_nor_go_negative_more_than_the_models():
    rows = generator.random((9000, 4))
    y = generator.gamma(4, np.exp(3 * rows[:, 0] + 1.5 * np.sin(6 * rows[:, 1])) / 4)
    levels = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}
    model = XR(n_estimators=100, max_depth=4, learning_rate=0.1, n_jobs=1, **levels)
    small = mdep.compress(model.fit(rows[:4000], y[:4000]), rows[:4000], **QUICKLY)
    before, after = (each.predict(rows[4000:]) for each in (model, small))
    assert np.mean(np.diff(after) < 0) <= np.mean(np.diff(before) < 0) + 0.005
    assert np.mean(after < 0) <= np.mean(before < 0) + 0.003


class MeanOfLabels(TransformerMixin, BaseEstimator):
    """An encoder that does not declare its use of y."""

    def fit(self, X, y):
        self.means_ = pd.Series(y).groupby(X["id"].to_numpy()).mean()
        return self

    def transform(self, X):
        return X.assign(id=X["id"].map(self.means_).fillna(0.5))


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer((TargetEncoder(), ["id"]), remainder="passthrough"),
        make_column_transformer(
            (make_pipeline(TargetEncoder(), StandardScaler()), ["id"]),
            remainder="passthrough",
        ),
        MeanOfLabels(),
    ],
)
def test_labels_are_left_out_behind_a_step_that_learnt_from_them(step):
    rows = pd.DataFrame(X).add_prefix("x").assign(id=generator.integers(700, size=1500))
    model = make_pipeline(step, LC(**QUIET)).fit(rows, Y > 0)
    pair = [mdep.compress(model, rows, y, max_size=8, **QUICKLY) for y in (Y > 0, None)]
    assert np.array_equal(*(each.predict_proba(rows) for each in pair))


def test_labels_are_used_behind_a_step_that_did_not():
    model = make_pipeline(StandardScaler(), LR(**QUIET)).fit(X, Y)
    pair = [mdep.compress(model, X, y, max_size=8, **QUICKLY) for y in (Y, None)]
    assert not np.allclose(*(each.predict(X) for each in pair))


FRAME = pd.DataFrame(
    {"kind": np.where(X[:, 2] > 0, "p", "q"), "a": X[:, 0], "b": X[:, 1]}
)
WAVY = X[:, 0] + np.sin(4 * X[:, 0]) + X[:, 1] - 1


def encoded(*steps):
    parts = [
        (OneHotEncoder(), ["kind"]),
        (FunctionTransformer(np.negative), ["b", "a"]),
    ]
    return make_pipeline(make_column_transformer(*parts), *steps)


FALLING = {"monotone_constraints": [0, 0, 0, -1], **QUIET}


@pytest.mark.parametrize(
    ("model", "y", "into"),
    [
        (encoded(LR(**FALLING)), WAVY, None),
        (encoded(LR(**FALLING)), WAVY, encoded(XR(**XGB))),
        (encoded(CalibratedClassifierCV(LC(**FALLING), cv=2)), WAVY > 0, None),
        (encoded(MultiOutputRegressor(LR(**FALLING))), np.c_[WAVY, WAVY], None),
        (encoded(LR(objective="poisson", **FALLING)), np.exp(WAVY), None),
    ],
)
def test_distill_keeps_a_teachers_monotone_constraints(model, y, into):
    small = distill(model.fit(FRAME, y), FRAME, into=into)
    predict = getattr(small, "predict_proba", small.predict)
    steps = [
        predict(FRAME[:100].assign(a=a)).T[-1 if y.ndim > 1 or y.dtype == bool else ...]
        for a in np.linspace(-3, 3, 40)
    ]
    assert np.diff(steps, axis=0).min() >= 0 and np.ptp(steps, axis=0).mean() > 0.1


def test_constraints_that_cannot_be_kept_are_refused():
    model = HGBR(max_iter=10, monotonic_cst=[1, 0, 0, 0]).fit(X, Y)
    folded = make_pipeline(FunctionTransformer(np.abs), HGBR(max_iter=5))
    for into in [GBR(n_estimators=5), folded]:
        with pytest.raises(ValueError, match=r"monotone.*model\.predict"):
            distill(model, into=into)
    assert distill(model.predict, into=GBR()).score(NEW, model.predict(NEW)) > 0.9


@pytest.mark.parametrize(
    "write", [lambda own: Decimal(int(own)), float, int, lambda own: f"{own}.5"]
)
def test_numbers_in_any_form_keep_their_order(write):
    def frame(values):
        return pd.DataFrame({"v": pd.Series(map(write, values), dtype=object)})

    def teacher(rows):
        return rows["v"].astype(float)

    known, new = frame(np.arange(600) % 50 * 7), frame(np.arange(49) * 7 + 1)
    assert distill(teacher, known).score(new, teacher(new)) > 0.95


def test_dates_are_refused_by_name():
    days = pd.Series(pd.date_range("2024-01-01", periods=100))
    for column in [
        days,
        days.dt.date,
        days - days[0],
        days.dt.to_period(),
        days.astype(str),
    ]:
        with pytest.raises(ValueError, match="'when' holds dates"):
            distill(
                lambda rows: rows["x"], pd.DataFrame({"when": column, "x": X[:100, 0]})
            )


def test_a_rankers_frame_may_have_its_queries():
    rows = pd.DataFrame(X).add_prefix("x").assign(qid=np.arange(1500) // 20)
    model = xgboost.XGBRanker(**XGB).fit(rows, np.digitize(Y, [0, 1]))
    small = mdep.compress(model, rows, np.digitize(Y, [0, 1]), max_size=8, **QUICKLY)
    assert np.corrcoef(model.predict(rows), small.predict(rows))[0, 1] > 0.95


def test_numpy_may_raise_on_underflow():
    def sure(rows):
        return np.where(rows[:, :1] > 0, [1e-200, 1], [1, 1e-200])

    with np.errstate(all="raise"):
        small = distill(sure, into=ensemble.RandomForestClassifier(3), max_nodes=30)
        assert np.geterr()["under"] == "raise"
    assert small.score(NEW, NEW[:, 0] > 0) > 0.98


def certify(model, rows, held, share=0.05, **options):
    options = {"validation": (held, None), "max_disagreement": share, **options}
    return mdep.compress(model, rows, **options, **QUICKLY)


BOOSTED = LC(num_leaves=8, **QUIET).fit(X, Y > 0)


@pytest.mark.parametrize(
    ("rows", "held", "cause"),
    [
        (X, X, "1500 of the 1500 validation rows are also in X"),
        (X, X[:200].astype("f4"), "200 of the 200"),
        (X, np.vstack([NEW[:500], X[:40]]), "40 of the 540"),
        (X.repeat(2, axis=0), X, "also in X"),
        (X.repeat(3, axis=0), np.vstack([NEW[:700], X[:300]]), "300 of the 1000"),
        (X.repeat(2, axis=0), X.repeat(2, axis=0), "also in X"),
        (X, generator.choice(X, 1000), "also in X"),
        (X, NEW[:20].repeat(50, axis=0), "only 20 distinct"),
        (X, np.tile(NEW[:400], (2, 1)), "only 400 distinct"),
        (X, NEW[np.arange(1000).clip(max=600)], "only 601 distinct"),
        (X.repeat(2, axis=0), NEW.repeat(2, axis=0), "only 1500 distinct"),
    ],
)
def test_rows_that_are_not_new_prove_nothing(rows, held, cause):
    with pytest.raises(ValueError, match=cause):
        certify(BOOSTED, rows, held)


def test_a_tolerance_and_a_path_need_new_rows_too():
    for call, options in [
        (mdep.compress, {"tolerance": 0}),
        (mdep.compression_path, {}),
    ]:
        with pytest.raises(ValueError, match="also in X"):
            call(BOOSTED, X, validation=(X, Y > 0), **options)


@pytest.mark.parametrize("step", [0.05, 0.3, 1, 4])
def test_rows_that_repeat_by_chance_are_new(step):
    rows, held = ((each / step).round() * step for each in (X, NEW))
    rows[0] = held[0] = 0
    model = LC(num_leaves=8, **QUIET).fit(rows, rows[:, 0] + rows[:, 1] > 0)
    assert agreement(model, certify(model, rows, held, 0.1), held) > 0.9
    merged, counts = np.unique(rows, axis=0, return_counts=True)
    with warnings.catch_warnings(action="ignore"):  # that those are few
        assert certify(model, merged, held, 0.1, sample_weight=counts)


@pytest.mark.parametrize("n_held", [300, 5000])
@pytest.mark.parametrize("rule", [{}, {"max_shift": 0.9}, {"threshold": 0.3}])
def test_a_rare_decision_is_still_made(rule, n_held):
    rows = np.random.default_rng(1).normal(size=(50_000, 3))
    model = HGB(max_iter=30).fit(rows[:5000], rows[:5000].sum(axis=1) > 3.7)
    with warnings.catch_warnings(action="ignore"):  # that only the whole model will do
        small = certify(model, rows[:5000], rows[5000:][:n_held], 0.04, **rule)
    cut, future = rule.get("threshold", 0.5), rows[10_000:]
    before, after = (each.predict_proba(future)[:, 1] >= cut for each in (model, small))
    assert after.sum() == pytest.approx(before.sum(), rel=0.3)
    row = mdep.report(model, small, future, **rule).loc["pruned"]
    assert row["changed_from_True"] == pytest.approx(np.mean(~after[before]))


def test_a_tolerance_does_not_give_up_a_rare_class():
    model = LC(**QUIET).fit(X, Y > 2.6)
    held = NEW, NEW_Y > 2.6
    small = mdep.compress(model, X, validation=held, tolerance=0.05, **QUICKLY)
    assert small.predict(NEW).sum() >= model.predict(NEW).sum() / 2 > 10


def test_the_sizes_reach_all_the_way_to_the_whole_model():
    def nodes(each):
        return mdep.report(model, each, NEW)["nodes"]["pruned"]

    model = LR(n_estimators=40, num_leaves=8, verbose=-1, n_jobs=1).fit(X, Y)
    last = np.abs(model.predict(NEW) - model.predict(NEW, num_iteration=39)).max()
    assert (
        0.85 < nodes(certify(model, X, NEW, max_shift=1.01 * last)) / nodes(model) < 1
    )
    path = mdep.compression_path(
        model, X, validation=(NEW, model.predict(NEW)), **QUICKLY
    )
    assert path.front["nodes"].between(0.41 * nodes(model), 0.85 * nodes(model)).any()


@pytest.mark.slow
def test_a_real_model_is_certified_with_no_warning(large_folder):
    (path,) = large_folder.glob("adult*")
    rows = pd.read_csv(path, sep="\t").sample(frac=1, random_state=0)
    y = rows.pop(rows.columns[-1])
    held, future = rows[30_000:39_000], rows[39_000:]
    model = LC(n_estimators=200, verbose=-1, n_jobs=1).fit(rows[:30_000], y[:30_000])
    small = certify(model, rows[:30_000], held, 0.02)
    assert count_nodes(small) < count_nodes(model)
    assert agreement(model, small, future) > 0.98


def test_a_teacher_is_only_called(tmp_path):
    """CatBoost's JSON writer kills Python, if the model came from ONNX."""
    pytest.importorskip("catboost")
    script = """
import catboost, mdep, numpy
X = numpy.random.default_rng(0).normal(size=(300, 2))
model = catboost.CatBoostRegressor(9, depth=2, verbose=0, allow_writing_files=False)
model.fit(X, X[:, 0]).save_model("model.onnx", "onnx")
model = catboost.CatBoostRegressor().load_model("model.onnx", "onnx")
small = mdep.distill(model, X, max_size=9)
print(small.score(X, model.predict(X)) > 0.9, len(mdep.report(model, small, X)))
try:
    mdep.compress(model, X)
except ValueError as error:
    print("ONNX" in str(error))
"""
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert found.split() == [b"True", b"2", b"True"]
