"""Real models go in, and smaller native models come out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn import ensemble as balanced
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn import ensemble, metrics, model_selection
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor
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
    "balanced forest": balanced.BalancedRandomForestClassifier(**SEEDED),
    "balanced bagging": balanced.BalancedBaggingClassifier(STUMPY, **SEEDED),
    "easy ensemble": balanced.EasyEnsembleClassifier(
        estimator=ensemble.AdaBoostClassifier(n_estimators=4), **SEEDED
    ),
    "rusboost": balanced.RUSBoostClassifier(STUMPY, **SEEDED),
    "oversampled": sampling_pipeline(
        StandardScaler(),
        SMOTE(random_state=0),
        ensemble.RandomForestClassifier(max_depth=4, **SEEDED),
    ),
    "undersampled": sampling_pipeline(
        RandomUnderSampler(random_state=0),
        PCA(4),
        ensemble.BaggingClassifier(STUMPY, **SEEDED),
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


def test_a_voter_dropped_after_fitting_is_refused():
    with pytest.raises(ValueError, match="changed after"):
        mdep.subset(fitted("hard voting")[0].set_params(tree="drop"), [0])


@pytest.mark.parametrize("name", MODELS)
def test_every_model_works_in_every_tool(name):
    model, y = fitted(name)
    kind = mdep.PrunedClassifier if is_classifier(model) else mdep.PrunedRegressor
    pruner = kind(MODELS[name], max_size=3, **QUICK).fit(X[TRAIN], y[TRAIN])
    table = mdep.report(model, pruner, X[HELD], y[HELD])
    assert table.loc["pruned", "members"] <= 3
    if is_classifier(model):
        assert table.loc["pruned", "score"] == pruner.score(X[HELD], y[HELD])
        cepcv = mdep.CEPCVClassifier(FrozenEstimator(model)).fit(X[HELD], y[HELD])
        assert cepcv.score(X[HELD], y[HELD]) > 0.5


@pytest.mark.parametrize("name", ["balanced forest", "rusboost"])
def test_a_subclass_has_its_own_lists_cut(name):
    model, _ = fitted(name)
    small = mdep.subset(model, [2, 5])
    assert len(small.pipelines_) == 2 and len(model.samplers_) == len(model) > 5
    assert np.array_equal(
        small.samplers_[1].sample_indices_, model.samplers_[5].sample_indices_
    )
    assert len(pickle.dumps(small)) < 3 / len(model) * len(pickle.dumps(model))


def test_a_list_that_may_be_per_feature_is_left_whole():
    model, _ = fitted("forest", n_estimators=8)
    model.gains_ = np.arange(8)
    with pytest.warns(UserWarning, match="gains_"):
        assert len(mdep.subset(model, [1]).gains_) == 8
    assert len(mdep.subset(fitted("forest", n_estimators=3)[0], [1]).classes_) == 3


class MedianForest(ensemble.RandomForestRegressor):
    def predict(self, X):
        return np.median([tree.predict(X) for tree in self], axis=0)


def test_a_subclass_with_its_own_vote_warns():
    model = MedianForest(**SEEDED).fit(X[TRAIN], VALUES[TRAIN])
    with pytest.warns(UserWarning, match="MedianForest does not predict"):
        mdep.prune(model, X[HELD], VALUES[HELD], **QUICK)


def test_a_search_stands_for_its_best_estimator():
    grid = {"pipeline__pca__n_components": [2, 4]}
    search = model_selection.GridSearchCV(MODELS["pipeline"], grid, cv=2)
    best = search.fit(X[TRAIN], LABELS[TRAIN]).best_estimator_
    for rows, options in [(HELD, {}), (TRAIN, {"oob": True, "max_size": 4})]:
        small, expected = (
            mdep.prune(model, X[rows], LABELS[rows], **options, **QUICK)
            for model in [search, best]
        )
        assert type(small) is type(best)
        assert np.array_equal(small.predict_proba(X), expected.predict_proba(X))
    assert mdep.report(search, small, X[HELD], LABELS[HELD])["members"].iloc[0] == 12


@pytest.mark.parametrize(
    ("wrap", "advice"),
    [
        (CalibratedClassifierCV, "Prune first, then calibrate"),
        (model_selection.FixedThresholdClassifier, "then set the threshold"),
        (model_selection.TunedThresholdClassifierCV, "then set the threshold"),
        (lambda forest: ensemble.StackingClassifier([("f", forest)]), "then stack"),
        (
            lambda forest: model_selection.GridSearchCV(forest, {}, cv=2, refit=False),
            "refit=True",
        ),
    ],
)
def test_other_wrappers_are_told_what_to_do(wrap, advice):
    model = wrap(MODELS["forest"]).fit(X[TRAIN], CODES[TRAIN] > 0)
    with pytest.raises(TypeError, match=advice):
        mdep.prune(model, X[HELD], CODES[HELD] > 0)


def test_a_listed_model_with_other_codes_is_named():
    y = (CODES > 0).astype(int)
    models = [GaussianNB().fit(X[TRAIN], each[TRAIN]) for each in [y, 2 * y - 1]]
    with pytest.warns(UserWarning, match=r"member 1 has \{-1, 1\}"):
        mdep.prune(models, X[HELD], y[HELD], **QUICK)


@pytest.mark.parametrize("shrink", [mdep.prune, mdep.compress])
@pytest.mark.parametrize("model", [Ridge(), AdaBoostRegressor(n_estimators=2)], ids=str)
def test_a_refusal_gives_no_advice_that_would_fail(shrink, model):
    X, y = np.arange(20.0).reshape(10, 2), np.arange(10.0)
    with pytest.raises(TypeError) as refusal:
        shrink(model.fit(X, y), X, y)
    assert "column of y" not in str(refusal.value)
    assert "mdep.compress" not in str(refusal.value)
