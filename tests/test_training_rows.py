"""Rows that the members trained on, and the masks behind `oob=True`."""

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import ensemble, metrics
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification, make_moons
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import mdep
from tests.test_models import HELD, LABELS, MODELS, QUICK, SEEDED, TRAIN, X, fitted

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
OUT_OF_BAG = {"oob": True, "max_size": 6, **QUICK}
BACKWARDS = slice(249, None, -1)
DRAWS_BY_WEIGHT = hasattr(fitted("forest")[0], "_sample_weight")


@pytest.mark.parametrize(
    "name",
    [
        "forest",
        "shallow forest",
        "extra trees",
        "drawn features",
        "forest of values",
        "pipeline",
    ],
)
def test_training_rows_as_validation_rows_warn(name):
    model, y = fitted(name)
    with pytest.warns(UserWarning, match="oob=True") as caught:
        mdep.prune(model, X[TRAIN], y[TRAIN], **QUICK)
    assert caught[0].filename == __file__


def test_shuffled_training_rows_and_other_members_warn_too():
    near = ensemble.BaggingClassifier(KNeighborsClassifier(1), **SEEDED).fit(
        X[TRAIN], LABELS[TRAIN]
    )
    for model, rows in [(fitted("forest")[0], slice(249, None, -1)), (near, TRAIN)]:
        with pytest.warns(UserWarning, match="oob=True"):
            mdep.prune(model, X[rows], LABELS[rows], **QUICK)


@pytest.mark.parametrize(
    "name",
    [
        "forest",
        "drawn features",
        "forest of values",
        "bagged values",
        "pipeline",
        "balanced forest",
    ],
)
def test_out_of_bag_takes_the_training_rows_and_no_others(name):
    model, y = fitted(name)
    small = mdep.prune(model, X[TRAIN], y[TRAIN], oob=True, max_size=6, **QUICK)
    assert 2 <= mdep.member_predictions(small, X).shape[1] <= 6
    wrong = [(X, y), (X[HELD], y[HELD]), (X[TRAIN][::-1], y[TRAIN][::-1])]
    if name in ("forest", "forest of values"):
        wrong.append((X[TRAIN], y[HELD]))
    for rows in wrong:
        if name == "balanced forest" and len(rows[0]) == 500:
            continue  # it keeps no count of its rows, and the added ones are unseen
        with pytest.raises(ValueError, match="oob=True needs the X and y"):
            mdep.prune(model, *rows, oob=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("extra trees", {}, "bootstrap=True"),
        ("adaboost", {}, "bootstrap=True"),
        ("forest", {"scoring": "accuracy"}, "scoring"),
        ("forest", {"method": mdep.MDEP(pick="margin")}, "pick"),
        ("forest", {"method": "drep"}, "DREP does not support oob=True"),
    ],
)
def test_what_out_of_bag_cannot_do_is_refused(name, options, message):
    model, y = fitted(name)
    with pytest.raises(ValueError, match=message):
        mdep.prune(model, X[TRAIN], y[TRAIN], oob=True, **options)


def test_out_of_bag_mdep_does_as_well_as_greedy_on_its_own_estimate():
    model, y = fitted("forest", n_estimators=200)
    errors = [
        mdep.PrunedClassifier(
            FrozenEstimator(model), method, oob=True, max_size=20, random_state=0
        )
        .fit(X[TRAIN], y[TRAIN])
        .selection_.front["error"]
        .min()
        for method in ["mdep", "reduce_error"]
    ]
    assert errors[0] <= 1.001 * errors[1]
    # On so few rows, an unshrunk estimate would settle for a few lucky trees.
    assert (
        len(
            mdep.prune(model, X[TRAIN], y[TRAIN], oob=True, max_size=20, random_state=0)
        )
        == 20
    )


def test_the_out_of_bag_error_estimates_the_brier_score():
    X, y = make_classification(6000, random_state=0, flip_y=0.1)
    forest = ensemble.RandomForestClassifier(
        20, max_depth=8, class_weight="balanced", random_state=0
    ).fit(X[:3000], y[:3000])
    pruner = mdep.PrunedClassifier(FrozenEstimator(forest), "all", oob=True).fit(
        X[:3000], y[:3000]
    )
    brier = metrics.brier_score_loss(y[3000:], forest.predict_proba(X[3000:])[:, 1])
    assert pruner.selection_.front["error"][0] == pytest.approx(brier, rel=0.15)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_warm_started_bagging_keeps_no_false_record_of_its_draws():
    model, y = fitted("half the features", warm_start=True)
    model.set_params(n_estimators=15).fit(X[TRAIN], y[TRAIN])
    small = mdep.subset(model, [0, 14])
    assert small.predict(X).shape == (500,) and not hasattr(
        small, "estimators_samples_"
    )
    assert mdep.subset(small, [1]).n_estimators == 1


def test_training_rows_warn_among_others_and_in_every_tool():
    model = clone(MODELS["forest"]).fit(X[:160], LABELS[:160])
    for call in [
        lambda: mdep.prune(model, X[:350], LABELS[:350], **QUICK),
        lambda: mdep.report(model, model, X[:160], LABELS[:160]),
        lambda: mdep.CEPCVClassifier(FrozenEstimator(model)).fit(X[:160], LABELS[:160]),
    ]:
        with pytest.warns(UserWarning, match="trained on"):
            call()


@pytest.mark.parametrize("seed", range(8))
def test_new_rows_of_few_distinct_values_do_not_warn(seed):
    bits = np.random.default_rng(seed).integers(2, size=(150, 5))
    model = clone(MODELS["forest"]).fit(bits[:50, :4], bits[:50, 4])
    assert len(mdep.prune(model, bits[50:, :4], bits[50:, 4], "top_k")) == 10


TREE = DecisionTreeClassifier(random_state=0)
MEMORISERS = {
    "tree": TREE,
    "neighbours": KNeighborsClassifier(),
    "scaled neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    "forest": MODELS["forest"],
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=5),
    "no trace": SVC(C=1e4),
    "histograms": ensemble.HistGradientBoostingClassifier(
        max_iter=40, learning_rate=0.5
    ),
    "search": GridSearchCV(TREE, {"max_depth": [9, None]}, cv=2),
}


@pytest.mark.parametrize("name", MEMORISERS)
@pytest.mark.parametrize("is_list", [True, False])
def test_one_member_that_remembers_the_rows_warns(name, is_list):
    members = [("smooth", SVC()), ("other", clone(MEMORISERS[name]))]
    if is_list:
        model = [member.fit(X[TRAIN], LABELS[TRAIN]) for _, member in members]
    else:
        model = ensemble.VotingClassifier(members).fit(X[TRAIN], LABELS[TRAIN])
    mdep.prune(model, X[HELD], LABELS[HELD], **QUICK)
    with pytest.warns(UserWarning, match="trained on"):
        mdep.prune(model, X[BACKWARDS], LABELS[BACKWARDS], **QUICK)


@pytest.mark.parametrize("name", ["adaboost", "balanced forest", "balanced bagging"])
def test_other_ensembles_remember_too(name):
    model, y = fitted(name)
    with pytest.warns(UserWarning, match="trained on"):
        mdep.prune(model, X[TRAIN], y[TRAIN], **QUICK)


def test_the_first_training_rows_warn():
    with pytest.warns(UserWarning, match="trained on"):
        mdep.prune(fitted("forest")[0], X[:100], LABELS[:100], **QUICK)


@pytest.mark.parametrize("name", ["forest", "extra trees", "adaboost", "soft voting"])
def test_a_stratified_half_of_easy_rows_does_not_warn(name):
    for seed in range(15):
        X, X_new, y, y_new = train_test_split(
            *(iris := load_iris(return_X_y=True)),
            test_size=0.5,
            stratify=iris[1],
            random_state=seed,
        )
        assert mdep.prune(clone(MODELS[name]).fit(X, y), X_new, y_new, "top_k")


@pytest.mark.parametrize("change", ["more rows", "other rows", "weights"])
def test_a_warm_start_with_a_stale_record_is_refused(change):
    first = {"more rows": slice(225), "other rows": HELD, "weights": TRAIN}[change]
    model = clone(MODELS["forest"]).set_params(warm_start=True)
    model.fit(X[first], LABELS[first]).set_params(n_estimators=24)
    weights = np.arange(1, 251) if change == "weights" else None
    model.fit(X[TRAIN], LABELS[TRAIN], weights)
    is_stale = DRAWS_BY_WEIGHT or change != "weights"
    for rows in [TRAIN, BACKWARDS] if is_stale else [BACKWARDS]:
        with pytest.raises(ValueError, match="warm start"):
            mdep.prune(model, X[rows], LABELS[rows], **OUT_OF_BAG)


def test_every_tree_is_checked_and_a_true_warm_start_passes():
    model, y = fitted("forest", warm_start=True)
    model.set_params(n_estimators=30).fit(X[TRAIN], y[TRAIN])
    assert len(mdep.prune(model, X[TRAIN], y[TRAIN], **OUT_OF_BAG)) <= 6
    model.estimators_[17] = clone(model).fit(X[HELD], y[HELD])[17]
    with pytest.raises(ValueError, match="tree 17"):
        mdep.prune(model, X[TRAIN], y[TRAIN], **OUT_OF_BAG)


@pytest.mark.parametrize("name", ["forest", "shallow forest", "bagged values"])
def test_zero_weights_hide_no_wrong_rows(name):
    y = fitted(name)[1]
    weights = 1.0 * (np.arange(250) > 5)
    model = clone(MODELS[name]).fit(X[TRAIN], y[TRAIN], sample_weight=weights)
    assert mdep.prune(model, X[TRAIN], y[TRAIN], **OUT_OF_BAG).n_estimators <= 6
    with pytest.raises(ValueError, match="needs the X and y"):
        mdep.prune(model, X[HELD], y[HELD], **OUT_OF_BAG)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_another_y_is_refused_by_shallow_trees_at_any_offset(offset):
    y = X[TRAIN, 0] + offset
    model = ensemble.RandomForestRegressor(max_depth=2, **SEEDED).fit(X[TRAIN], y)
    assert len(mdep.prune(model, X[TRAIN], y, **OUT_OF_BAG)) <= 6
    with pytest.raises(ValueError, match="needs the X and y"):
        mdep.prune(model, X[TRAIN], y[::-1], **OUT_OF_BAG)


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "absolute_error"},
        {"criterion": "poisson"},
        {"monotonic_cst": [1] + [0] * 7},
        {"max_samples": 0.5, "ccp_alpha": 0.01},
    ],
)
def test_trees_of_any_kind_take_their_own_rows(options):
    y = np.abs(X[TRAIN, 0] + X[TRAIN, 1])
    model = ensemble.RandomForestRegressor(**SEEDED, **options).fit(X[TRAIN], y)
    assert len(mdep.prune(model, X[TRAIN], y, **OUT_OF_BAG)) <= 6


@pytest.mark.parametrize("member", [KNeighborsClassifier(), LogisticRegression()])
def test_rows_that_members_cannot_confirm_warn(member):
    model = ensemble.BaggingClassifier(member, **SEEDED).fit(X[TRAIN], LABELS[TRAIN])
    mdep.prune(model, X[TRAIN], LABELS[TRAIN], **OUT_OF_BAG)
    with pytest.warns(UserWarning, match="cannot confirm"):
        mdep.prune(model, X[BACKWARDS], LABELS[BACKWARDS], **OUT_OF_BAG)


def test_resampling_before_the_ensemble_is_refused_by_name():
    with pytest.raises(ValueError, match="resampling: SMOTE"):
        mdep.prune(fitted("oversampled")[0], X[TRAIN], LABELS[TRAIN], **OUT_OF_BAG)
    y = np.arange(250) % 2  # the sampler keeps every row, and sorts them by class
    near = ensemble.BaggingClassifier(KNeighborsClassifier(), **SEEDED)
    model = sampling_pipeline(RandomUnderSampler(), near).fit(X[TRAIN], y)
    with pytest.raises(ValueError, match="resampling: RandomUnderSampler"):
        mdep.prune(model, X[TRAIN], y, **OUT_OF_BAG)


def test_out_of_bag_with_no_limit_warns():
    model, y = fitted("forest")
    with pytest.warns(UserWarning, match="set max_size, max_cost or tolerance"):
        mdep.prune(model, X[TRAIN], y[TRAIN], oob=True, **QUICK)
    assert len(mdep.prune(model, X[TRAIN], y[TRAIN], "top_k", oob=True)) == 10
    assert len(mdep.prune(model, X[TRAIN], y[TRAIN], oob=True, tolerance=1)) == 1


def estimate_and_truth(forest, rare):
    X, y = make_classification(16_000, weights=[1 - rare], flip_y=0.02, random_state=0)
    forest = clone(forest).set_params(n_estimators=30).fit(X[:4000], y[:4000])
    pruner = mdep.PrunedClassifier(FrozenEstimator(forest), "all", oob=True)
    estimate = pruner.fit(X[:4000], y[:4000]).selection_.front["error"][0]
    chances = forest.predict_proba(X[4000:])[:, 1]
    return estimate, metrics.brier_score_loss(y[4000:], chances)


WEIGHTED = ensemble.RandomForestClassifier(class_weight="balanced", random_state=0)


@pytest.mark.parametrize("forest", [WEIGHTED, MODELS["balanced forest"]])
def test_uneven_chances_are_allowed_for(forest):
    estimate, truth = estimate_and_truth(forest, rare=0.2)
    assert estimate == pytest.approx(truth, rel=0.12)


@pytest.mark.skipif(not DRAWS_BY_WEIGHT, reason="this scikit-learn draws evenly")
def test_a_class_that_is_never_out_of_bag_warns():
    with pytest.warns(UserWarning, match="class_weight.*validation rows"):
        estimate_and_truth(WEIGHTED, rare=0.05)
    way_out = clone(WEIGHTED).set_params(class_weight="balanced_subsample")
    estimate, truth = estimate_and_truth(way_out, rare=0.05)
    assert estimate == pytest.approx(truth, rel=0.2)


def test_a_flawless_member_that_is_cleared_clears_the_rows():
    (X, y), new = (make_moons(400, noise=0.05, random_state=seed) for seed in [0, 1])
    models = [
        m.fit(X, y) for m in [LogisticRegression(), SVC(), KNeighborsClassifier()]
    ]
    assert models[1].score(*new) == 1 and 0.75 < models[0].score(*new) < 0.95
    assert len(mdep.prune(models, *new, **QUICK)) == 1


def test_a_listed_ensemble_that_feeds_its_trees_in_its_own_way_is_left_alone():
    model = LogisticRegression().fit(X[TRAIN], LABELS[TRAIN])
    model.estimators_ = [clone(TREE).fit(X[TRAIN, :3], LABELS[TRAIN])]
    assert len(mdep.prune([model], X[HELD], LABELS[HELD], **QUICK)) == 1
