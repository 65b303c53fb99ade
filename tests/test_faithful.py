"""The small model is faithful to the original, or a warning says why not."""

import warnings

import numpy as np
import pytest
import xgboost
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import train_test_split

import mdep
from mdep.distillation.backfitting import Backfit
from mdep.experiments.tasks import encode_features, read_arff
from mdep.reports.contenders import open_ensemble, unchosen_model
from tests.tree_models import GBR, HGBR, LC, LR, QUICKLY, XC, XR, case, tree_sizes

quick = pytest.mark.usefixtures("quick_fits")
ONE = {"n_jobs": 1, "random_state": 0}


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="error", category=UserWarning):
        warnings.filterwarnings("ignore", "X does not have valid")  # LightGBM 4.6's own
        return mdep.compress(*arguments, **options, **QUICKLY)


def first_trees(model, small):
    return unchosen_model(model, open_ensemble(model), 1, sum(tree_sizes(small)))


def real_set(folder, name):
    features, target = read_arff(folder / f"{name}.arff")
    return encode_features(features), target


def check_probabilities(model, X, y):
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=0
    )
    small = quietly(model.fit(X, y), X, y)
    full, own = (each.predict_proba(X_test)[:, 1] for each in (model, small))
    assert own.mean() == pytest.approx(full.mean(), rel=0.1)
    assert np.sum(own >= 0.2) == pytest.approx(np.sum(full >= 0.2), rel=0.2)
    assert np.mean((own - y_test) ** 2) < 1.1 * np.mean((full - y_test) ** 2)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(60, random_state=0),
        RandomForestClassifier(60, class_weight="balanced", random_state=0),
        LC(n_estimators=200, verbose=-1, **ONE),
        XC(n_estimators=200, **ONE),
    ],
    ids=["forest", "balanced forest", "lgbm", "xgb"],
)
def test_a_rare_class_keeps_its_probabilities(model):
    X, y = make_classification(
        16_000, 8, n_informative=5, weights=[0.97], random_state=0
    )
    check_probabilities(model, X, y)


def test_a_rare_letter_keeps_its_probabilities(data_folder):
    X, letters = real_set(data_folder, "letter")
    y = (letters == "H").to_numpy().astype(int)
    dropped = np.flatnonzero(y)[390:]
    X, y = np.delete(X, dropped, axis=0), np.delete(y, dropped)
    check_probabilities(RandomForestClassifier(100, random_state=0), X, y)


def test_labels_do_not_spoil_a_model_that_stopped_early(data_folder):
    X, classes = real_set(data_folder, "waveform-5000")
    y = (classes.cat.codes == 1).to_numpy().astype(int)
    model = XC(n_estimators=1000, learning_rate=0.05, early_stopping_rounds=20, **ONE)
    model.fit(
        X[:2500], y[:2500], eval_set=[(X[2500:3200], y[2500:3200])], verbose=False
    )

    def loss(labels, seed):
        small = mdep.compress(model, X[:2500], labels, random_state=seed)
        return log_loss(y[3200:], small.predict_proba(X[3200:]))

    taught, imitated = (
        np.mean([loss(labels, seed) for seed in range(4)])
        for labels in [y[:2500], None]
    )
    assert taught < 1.05 * imitated


generator = np.random.default_rng(0)
X = generator.normal(size=(9000, 4))
EXPOSURE = np.log(generator.uniform(0.05, 1, 9000)) + 0.4 * X[:, 3]
SCORE = 0.5 * X[:, 0] + 0.5 * (X[:, 1] > 0)
OLD, NEW = slice(6000), slice(6000, None)
TASKS = {
    "counts": generator.poisson(np.exp(SCORE + EXPOSURE)),
    "values": SCORE + EXPOSURE + 0.3 * generator.normal(size=9000),
    "two": (2 * SCORE + EXPOSURE + generator.logistic(size=9000) > 0).astype(int),
}
THREE = np.column_stack([0 * EXPOSURE, EXPOSURE, -X[:, 2]])
TASKS["three"] = np.argmax(
    THREE + SCORE[:, None] * [0, 2, -2] + generator.gumbel(size=(9000, 3)), axis=1
)
SMALL = {"n_estimators": 60, "learning_rate": 0.15, "max_depth": 4, **ONE}
WITH_OFFSETS = [
    (LR(objective="poisson", verbose=-1, **SMALL), "counts"),
    (XR(objective="count:poisson", **SMALL), "counts"),
    (LR(verbose=-1, **SMALL), "values"),
    (XR(**SMALL), "values"),
    (LC(sigmoid=0.7, verbose=-1, **SMALL), "two"),
    (XC(**SMALL), "two"),
    (LC(verbose=-1, **SMALL), "three"),
    (XC(**SMALL), "three"),
]


def trained_with_offsets(model, task):
    offsets = THREE if task == "three" else EXPOSURE
    name = "base_margin" if isinstance(model, xgboost.XGBModel) else "init_score"
    model = clone(model).fit(X[OLD], TASKS[task][OLD], **{name: offsets[OLD]})
    return model, TASKS[task], offsets


def shifted(model, task, offsets):
    """Predict the new rows as a user of the library would."""
    if isinstance(model, xgboost.XGBModel):
        predict = getattr(model, "predict_proba", model.predict)
        found = predict(X[NEW], base_margin=offsets[NEW])
        return found[:, 1] if task == "two" else found
    scores = model.predict(X[NEW], raw_score=True) + offsets[NEW]
    if task == "three":
        return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    links = {"counts": np.exp, "two": lambda each: 1 / (1 + np.exp(-0.7 * each))}
    return links.get(task, np.asarray)(scores)


@quick
@pytest.mark.parametrize(("model", "task"), WITH_OFFSETS)
def test_offsets_go_through_the_fit_the_validation_rows_and_the_report(model, task):
    model, y, offsets = trained_with_offsets(model, task)
    small = quietly(model, X[OLD], y[OLD], offset=offsets[OLD])
    full, own = (shifted(each, task, offsets) for each in (model, small))
    assert np.allclose(own.mean(axis=0), full.mean(axis=0), rtol=0.03, atol=0.01)
    assert np.mean((own - full) ** 2) < 0.12 * full.var(axis=0).mean()
    scoring, loss = {
        "counts": ("neg_mean_poisson_deviance", mean_poisson_deviance),
        "values": (None, lambda y, found: np.mean((y - found) ** 2)),
    }.get(task, ("neg_log_loss", log_loss))
    assert loss(y[NEW], own) < 1.02 * loss(y[NEW], full)
    table = mdep.report(
        model, small, X[NEW], y[NEW], offset=offsets[NEW], scoring=scoring
    )
    assert -table["score"]["pruned"] == pytest.approx(loss(y[NEW], own), rel=1e-5)
    held = X[NEW], y[NEW], None, offsets[NEW]
    options = {"validation": held, "offset": offsets[OLD], "scoring": scoring}
    if task == "counts":
        path = mdep.compression_path(model, X[OLD], y[OLD], **options, **QUICKLY)
        last = shifted(path.model(-1), task, offsets)
        assert path.front["error"].iloc[-1] == pytest.approx(
            loss(y[NEW], last), rel=1e-5
        )


@quick
@pytest.mark.parametrize(("model", "task"), WITH_OFFSETS)
def test_an_offset_that_was_not_passed_is_noticed(model, task):
    model, y, _ = trained_with_offsets(model, task)
    with pytest.warns(UserWarning, match="y does not agree with the model"):
        small = mdep.compress(model, X[OLD], y[OLD], **QUICKLY)
    assert np.array_equal(small.predict(X), quietly(model, X[OLD]).predict(X))


@quick
def test_other_labels_that_disagree_are_noticed_and_honest_ones_are_not():
    y, model = TASKS["values"], LR(verbose=-1, **SMALL)
    prior = 1.5 * np.sin(2 * X[:, 1])  # of mean 0, so that only its pattern shows
    for fitted, labels, cause in [
        (clone(model).fit(X, y + prior, init_score=prior), y + prior, "strong pattern"),
        (
            clone(model).fit(X, y, sample_weight=1 + 3 * (y > y.mean())),
            y,
            "its mean is",
        ),
        (clone(model).fit(X, y), y + 0.2, "its mean is"),
        (clone(model).fit(X, y), y[::-1], "y moves"),
        (clone(model).fit(X, y - y.mean()), 10 * (y - y.mean()), "y moves 1"),
        (clone(model).fit(X, y), -y, "times a constant's"),
    ]:
        with pytest.warns(UserWarning, match=cause):
            mdep.compress(fitted, X, labels, **QUICKLY)
    quietly(model.set_params(n_estimators=5).fit(X, y), X, y, max_nodes=60)
    quietly(model.set_params(n_estimators=60).fit(X[OLD], y[OLD]), X[NEW], y[NEW])


@quick
def test_bad_offsets_are_named():
    model, y, offsets = trained_with_offsets(*WITH_OFFSETS[0])
    for options, cause in [
        ({"offset": offsets[1:]}, r"offset needs.*expected shape \(9000, 1\)"),
        ({"offset": np.append(offsets[1:], -np.inf)}, "offset contains infinity"),
        ({"offset": np.append(offsets[1:], np.nan)}, "offset contains missing"),
        ({"offset": 365 * np.exp(offsets)}, "Pass the log of the exposure"),
        ({"offset": offsets, "validation": (X, y)}, "must both have offsets"),
        ({"validation": (X, y, None, offsets)}, "must both have offsets"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mdep.compress(model, X, y, **options)
    for name in ["forest", "hgb gamma"]:
        other, rows = case(name)[:2]
        with pytest.raises(ValueError, match="offset is for XGBoost, LightGBM and"):
            mdep.compress(other, rows, offset=np.zeros(800))
        with pytest.raises(ValueError, match="offset is for XGBoost, LightGBM and"):
            mdep.report(other, other, rows, offset=np.zeros(800))


@pytest.mark.parametrize("kind", ["outlier", "decades", "corrupted"])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(30, random_state=0),
        GBR(loss="absolute_error", max_depth=5, n_estimators=60, random_state=0),
        LR(verbose=-1, **ONE),
        HGBR(loss="gamma", random_state=0),
    ],
    ids=type,
)
def test_a_wide_target_does_not_hide_the_ordinary_rows(model, kind):
    y = np.exp((6 if kind == "decades" else 0.5) * TASKS["values"])
    labels = y[:500].copy()
    labels[7] = labels[7] if kind == "decades" else 999_999
    model = clone(model).fit(X[:500], y[:500] if kind == "corrupted" else labels)
    n_nodes = int(0.3 * sum(tree_sizes(model)))
    with warnings.catch_warnings(action="ignore"):
        small = mdep.compress(model, X[:500], labels, max_nodes=n_nodes, **QUICKLY)
    full, own, first = (
        np.median(np.abs(each.predict(X[NEW]) - y[NEW]))
        for each in (model, small, first_trees(model, small))
    )
    assert own < 1.25 * max(first, full)


def test_few_rows_are_warned_of_and_do_no_worse_than_the_first_trees():
    X, y = make_friedman1(8000, noise=1, random_state=0)
    model = RandomForestRegressor(30, random_state=0).fit(X[:6000], y[:6000])
    with pytest.warns(UserWarning) as caught:
        small = mdep.compress(model, X[:50], y[:50], **QUICKLY)
    assert "X has only 50 rows" in str(caught[0].message)
    assert sum(tree_sizes(small)) <= sum(tree_sizes(model)) / 10
    first = first_trees(model, small)
    assert small.score(X[6000:], y[6000:]) >= first.score(X[6000:], y[6000:]) - 1e-6


@quick
def test_one_sided_rows_are_warned_of():
    model, X, y, *_ = case("lgbm values")
    side = X[:, 0] > 0
    with pytest.warns(UserWarning) as caught:
        mdep.compress(model, X[side], y[side], **QUICKLY)
    assert any("X has no rows in regions" in str(each.message) for each in caught)


@quick
@pytest.mark.parametrize("is_validated", [False, True])
@pytest.mark.parametrize("cap", [{}, {"max_bytes": 200_000}])
def test_the_last_check_catches_a_broken_fit(monkeypatch, is_validated, cap):
    model, X, y, *held = case("forest values")
    result = Backfit.result

    def spoiled(fit):
        for tree in (small := result(fit)).each_tree():
            tree.values[:] = tree.values[::-1]
        return small

    monkeypatch.setattr(Backfit, "result", spoiled)
    options = {"validation": held if is_validated else None, **cap, **QUICKLY}
    with warnings.catch_warnings(action="ignore"):
        small = mdep.compress(model, X, y, **options)
    assert len(small) <= 2
    expected = mdep.subset(model, range(len(small))).predict(X)
    np.testing.assert_allclose(small.predict(X), expected)


@quick
@pytest.mark.parametrize("is_validated", [False, True])
def test_a_budget_that_is_far_too_tight_is_not_met_in_silence(is_validated):
    X, y = load_digits(return_X_y=True)
    forest = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    held = (X[1::2], y[1::2]) if is_validated else None
    with pytest.warns(UserWarning, match="much worse than the model"):
        mdep.compress(forest, X[::2], y[::2], max_nodes=25, validation=held, **QUICKLY)


@quick
def test_every_route_warns_of_doubtful_rows():
    X, y = make_classification(4000, 6, weights=[0.97], random_state=0)
    model = RandomForestClassifier(10, random_state=0).fit(X[:3000], y[:3000])
    held = X[3000:], y[3000:]
    for run, options in [
        (mdep.compress, {"tolerance": 0.5}),
        (mdep.compress, {"max_disagreement": 0.5}),
        (mdep.compression_path, {}),
    ]:
        with pytest.warns(UserWarning) as caught:
            run(model, X[:60], validation=held, **options, **QUICKLY)
        said = " ".join(str(each.message) for each in caught)
        assert "X has only 60 rows" in said


@pytest.mark.parametrize(
    "model",
    [
        XR(objective="reg:tweedie", max_depth=4, **ONE),
        LR(objective="tweedie", verbose=-1, **ONE),
    ],
    ids=type,
)
def test_noisy_costs_keep_their_total(model):
    costs = TASKS["counts"] * np.random.default_rng(0).gamma(1, 1000, 9000)
    small = quietly(model.fit(X[:3000], costs[:3000]), X[:3000], costs[:3000])
    totals = [each.predict(X[3000:]).sum() for each in (model, small)]
    assert totals[1] == pytest.approx(totals[0], rel=0.05)
