"""Real models go in, and smaller native models come out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, metrics
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mdep

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
QUICK = {"method": mdep.MDEP(n_generations=30), "random_state": 0}
X, CODES = make_classification(
    500, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0
)
LABELS = np.array(["pine", "oak", "elm"])[CODES]
VALUES = X @ np.arange(8.0) + make_regression(500, 1, random_state=0)[1] / 20
TRAIN, HELD = slice(0, 250), slice(250, None)
STUMPY = DecisionTreeClassifier(max_depth=3, random_state=0)
VOTERS = [
    ("tree", STUMPY),
    ("gone", "drop"),
    ("bayes", GaussianNB()),
    ("line", LogisticRegression()),
    ("near", KNeighborsClassifier()),
]
SEEDED = {"n_estimators": 12, "random_state": 0}
MODELS = {
    "forest": ensemble.RandomForestClassifier(**SEEDED),
    "shallow forest": ensemble.RandomForestClassifier(max_depth=2, **SEEDED),
    "extra trees": ensemble.ExtraTreesClassifier(min_samples_leaf=3, **SEEDED),
    "half the features": ensemble.BaggingClassifier(STUMPY, max_features=0.5, **SEEDED),
    "drawn features": ensemble.BaggingClassifier(
        STUMPY, bootstrap_features=True, **SEEDED
    ),
    "tiny samples": ensemble.BaggingClassifier(
        KNeighborsClassifier(2), max_samples=4, **SEEDED
    ),
    "no probabilities": ensemble.BaggingClassifier(
        RidgeClassifier(), max_features=0.5, **SEEDED
    ),
    "adaboost": ensemble.AdaBoostClassifier(STUMPY, **SEEDED),
    "hard voting": ensemble.VotingClassifier(VOTERS, weights=[1.1, 9, 2.3, 0.7, 1.9]),
    "soft voting": ensemble.VotingClassifier(
        VOTERS, voting="soft", weights=[1, 9, 2, 3, 4]
    ),
    "pipeline": make_pipeline(
        StandardScaler(),
        make_pipeline(PCA(4), ensemble.RandomForestClassifier(max_depth=4, **SEEDED)),
    ),
    "forest of values": ensemble.RandomForestRegressor(**SEEDED),
    "extra trees of values": ensemble.ExtraTreesRegressor(**SEEDED),
    "bagged values": ensemble.BaggingRegressor(max_features=0.5, **SEEDED),
    "voted values": ensemble.VotingRegressor(
        [
            ("tree", DecisionTreeRegressor()),
            ("line", Ridge(300)),
            ("near", KNeighborsRegressor()),
        ],
        weights=[1, 2, 3],
    ),
}


def fitted(name, **params):
    model = clone(MODELS[name]).set_params(**params)
    y = LABELS if is_classifier(model) else VALUES
    return model.fit(X[TRAIN], y[TRAIN]), y


@pytest.mark.parametrize("name", MODELS)
def test_every_member_kept_is_the_parent(name):
    model, y = fitted(name)
    whole = mdep.prune(model, X[HELD], y[HELD], "all")
    assert type(whole) is type(model)
    assert np.array_equal(whole.predict(X), model.predict(X))


@pytest.mark.parametrize("name", MODELS)
def test_the_search_scores_the_vote_that_the_result_uses(name):
    model, y = fitted(name)
    scorings = [None] if is_classifier(model) else [None, "neg_mean_absolute_error"]
    scorings += (
        ["neg_log_loss", "roc_auc_ovr"] if hasattr(model, "predict_proba") else []
    )
    for scoring in scorings:
        pruner = mdep.PrunedClassifier if is_classifier(model) else mdep.PrunedRegressor
        pruner = pruner(FrozenEstimator(model), scoring=scoring, **QUICK).fit(
            X[HELD], y[HELD]
        )
        for row in pruner.selection_.front.iloc[::3].itertuples():
            small = mdep.subset(model, row.indices)
            default = "accuracy" if is_classifier(model) else "neg_mean_squared_error"
            score = metrics.get_scorer(scoring or default)(small, X[HELD], y[HELD])
            loss = -score if (scoring or default).startswith("neg") else 1 - score
            tied = 0
            if scoring is None and hasattr(small, "predict_proba"):
                shares = small.predict_proba(X[HELD])
                np.testing.assert_allclose(shares.sum(axis=1), 1)
                assert np.array_equal(
                    small.classes_[shares.argmax(1)], small.predict(X[HELD])
                )
                tied = np.mean(np.diff(np.sort(shares))[:, -1] < 1e-6)
            assert abs(row.error - loss) <= tied * 2 / 3 + (
                2e-3 if scoring == "roc_auc_ovr" else 1e-8
            )


@pytest.mark.parametrize("name", MODELS)
def test_the_model_passed_in_is_unchanged(name):
    model, y = fitted(name)
    model.predict(X)
    before = model.predict(X), repr(model), mdep.member_predictions(model, X)
    small = mdep.prune(model, X[HELD], y[HELD], max_size=2, **QUICK)
    assert mdep.member_predictions(small, X).shape[1] <= 2
    small.fit(X[HELD] * 3, y[HELD])
    assert np.array_equal(model.predict(X), before[0]) and repr(model) == before[1]
    assert np.array_equal(mdep.member_predictions(model, X), before[2])


@pytest.mark.parametrize("name", ["forest", "half the features", "bagged values"])
def test_no_attribute_of_a_cut_model_lies(name):
    model, _ = fitted(name, n_estimators=100, oob_score=True)
    chosen = list(range(3, 100, 10))
    small = mdep.subset(model, chosen)
    assert small.n_estimators == len(small.estimators_) == 10
    assert np.array_equal(
        small.estimators_samples_, np.array(model.estimators_samples_)[chosen]
    )
    assert not [
        name for name in vars(small) if name.startswith("oob_") and name.endswith("_")
    ]
    assert len(pickle.dumps(small)) < 0.13 * len(pickle.dumps(model))


def test_weights_and_names_are_cut_too():
    small = mdep.subset(fitted("hard voting")[0], [1, 3])
    assert list(small.named_estimators_) == ["bayes", "near"] and small.weights == [
        2.3,
        1.9,
    ]
    assert small.named_estimators_["near"] is small.estimators_[1]
    stopped = ensemble.AdaBoostClassifier(DecisionTreeClassifier(), random_state=0).fit(
        X[TRAIN], LABELS[TRAIN]
    )
    assert len(stopped.estimators_) < len(stopped.estimator_weights_)
    small = mdep.prune(stopped, X[HELD], LABELS[HELD], **QUICK)
    assert len(small.estimator_weights_) == len(small.estimator_errors_) == len(small)


def test_the_three_steps_are_prune():
    model, y = fitted("shallow forest")
    selection = mdep.select(mdep.member_predictions(model, X[HELD]), y[HELD], **QUICK)
    small = mdep.prune(model, X[HELD], y[HELD], **QUICK)
    assert np.array_equal(
        small.predict_proba(X), mdep.subset(model, selection.indices).predict_proba(X)
    )


def test_streamed_votes_equal_stored_ones():
    model, _ = fitted("shallow forest", n_estimators=150)
    many = np.random.default_rng(0).normal(size=(40_000, 8))
    y, method = model.predict(many), mdep.TopK(5)
    streamed = (
        mdep.PrunedClassifier(FrozenEstimator(model), method).fit(many, y).selection_
    )
    assert streamed.front.equals(
        mdep.select(mdep.member_predictions(model, many), y, method).front
    )


@pytest.mark.parametrize("name", ["forest", "half the features", "adaboost"])
@pytest.mark.parametrize(
    "wrap",
    [
        sparse.csc_matrix,
        sparse.coo_array,
        lambda X: pd.DataFrame(X).add_prefix("f"),
        np.ndarray.tolist,
    ],
)
def test_x_may_come_in_any_form(name, wrap):
    model = clone(MODELS[name]).fit(wrap(X[TRAIN]), LABELS[TRAIN])
    small = mdep.prune(model, wrap(X[HELD]), LABELS[HELD], **QUICK)
    assert small.score(wrap(X[HELD]), LABELS[HELD]) > 0.55


def test_a_pipeline_on_text_columns_and_nan():
    table = (
        pd.DataFrame(X)
        .add_prefix("f")
        .assign(colour=np.where(X[:, 0] > 0, "red", "blue"))
    )
    table.iloc[::9, 1] = np.nan
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["colour"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, clone(MODELS["forest"])).set_output(
        transform="pandas"
    )
    model.fit(table[TRAIN], LABELS[TRAIN])
    for rows, oob in [(HELD, False), (TRAIN, True)]:
        small = mdep.prune(
            model, table[rows], LABELS[rows], oob=oob, max_size=5, **QUICK
        )
        assert len(small[-1]) <= 5 and small.score(table[HELD], LABELS[HELD]) > 0.55
    with pytest.raises(ValueError, match="feature names"):
        mdep.prune(model[-1], model[0].transform(table).iloc[:, ::-1], LABELS)


@pytest.mark.parametrize("extra", [GaussianNB(), RidgeClassifier()])
def test_a_list_comes_back_as_a_list(extra):
    no_oak = LABELS[TRAIN] != "oak"
    models = [
        clone(model).fit(X[TRAIN], LABELS[TRAIN])
        for model in [STUMPY, KNeighborsClassifier(), extra]
    ]
    models.append(LogisticRegression().fit(X[TRAIN][no_oak], LABELS[TRAIN][no_oak]))
    predictions = mdep.member_predictions(models, X[HELD])
    if predictions.ndim == 3:
        assert not predictions[:, 3, 1].any()
        predictions = np.array(["elm", "oak", "pine"])[predictions.argmax(axis=2)]
    assert np.array_equal(predictions.T, [model.predict(X[HELD]) for model in models])
    small = mdep.prune(models, X[HELD], LABELS[HELD], **QUICK)
    assert type(small) is list and 1 <= len(small) < 4 == len(models)
    assert mdep.report(models, small, X[HELD], LABELS[HELD])["score"].min() > 0.5


@pytest.mark.parametrize("name", ["forest", "adaboost"])
def test_validation_rows_may_lack_or_add_a_class(name):
    model, _ = fitted(name)
    y = np.where(LABELS[HELD] == "oak", "ash", LABELS[HELD])
    pruner = mdep.PrunedClassifier(FrozenEstimator(model), mdep.TopK(5))
    with pytest.warns(UserWarning, match="coded differently.*'oak'.*'ash'"):
        pruner.fit(X[HELD], y)
    assert pruner.selection_.front["error"][0] == pytest.approx(
        1 - pruner.score(X[HELD], y), abs=0.03
    )


def test_node_costs():
    model, y = fitted("forest")
    small = mdep.prune(model, X[HELD], y[HELD], costs="nodes", max_cost=400, **QUICK)
    assert 200 < sum(tree.tree_.node_count for tree in small) <= 400
    with pytest.raises(ValueError, match="GaussianNB"):
        mdep.prune(fitted("soft voting")[0], X[HELD], y[HELD], costs="nodes")


@pytest.mark.parametrize(
    "make",
    [
        list,
        ensemble.RandomForestClassifier,
        lambda: "forest",
        lambda: DecisionTreeClassifier().fit(X, CODES),
        lambda: ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, CODES),
        lambda: ensemble.AdaBoostRegressor(n_estimators=2).fit(X, CODES),
        lambda: make_pipeline(PCA(), GaussianNB()).fit(X, CODES),
        lambda: ensemble.RandomForestClassifier(2).fit(
            X, np.column_stack([CODES, CODES])
        ),
    ],
)
def test_other_models_are_told_what_is_supported(make):
    with pytest.raises((TypeError, ValueError), match="Supported are"):
        mdep.prune(make(), X, CODES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: mdep.prune(model, X, CODES), "labels of the model and y"),
        (lambda model: mdep.prune(model, X, LABELS[1:]), "X has 500 rows"),
        (lambda model: mdep.prune(model, X[:, 1:], LABELS), "features"),
        (
            lambda model: mdep.prune([model, Ridge().fit(X, CODES)], X, LABELS),
            "only classifiers",
        ),
        (
            lambda model: mdep.prune([model, GaussianNB()], X, LABELS),
            r"model\[1\].*not fitted",
        ),
        (lambda model: mdep.subset(model, []), "indices"),
        (lambda model: mdep.subset(model, [0, 12]), "indices"),
        (lambda model: mdep.subset(model, [-1]), "indices"),
        (lambda model: mdep.subset(model, [1, 1]), "indices"),
        (lambda model: mdep.subset(model, [True] * 12), "indices"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(fitted("forest")[0])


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
    ["forest", "drawn features", "forest of values", "bagged values", "pipeline"],
)
def test_out_of_bag_takes_the_training_rows_and_no_others(name):
    model, y = fitted(name)
    small = mdep.prune(model, X[TRAIN], y[TRAIN], oob=True, max_size=6, **QUICK)
    assert 2 <= mdep.member_predictions(small, X).shape[1] <= 6
    wrong = [(X, y), (X[HELD], y[HELD]), (X[TRAIN][::-1], y[TRAIN][::-1])]
    if name in ("forest", "forest of values"):
        wrong.append((X[TRAIN], y[HELD]))
    for rows in wrong:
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


def test_a_voter_dropped_after_fitting_is_refused():
    with pytest.raises(ValueError, match="changed after"):
        mdep.subset(fitted("hard voting")[0].set_params(tree="drop"), [0])
