"""Tables as people have them, and faults in a single member."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import mdep
from mdep.methods.registry import METHODS
from mdep.support.examples import simulated_pool, simulated_probabilities

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PROBABILITIES, Y = simulated_probabilities(120, 6)
NAMES = list("abcdef")
LABELS = dict(zip(NAMES, PROBABILITIES.argmax(axis=2).T, strict=True))
CHANCES = dict(zip(NAMES, PROBABILITIES[:, :, 1].T, strict=True))
TABLES = [dict, pd.DataFrame, pa.table, pl.DataFrame]


def choose(predictions, y=Y, **options):
    return mdep.select(predictions, y, "reduce_error", **options)


def assert_same(selection, expected):
    assert selection.names == [NAMES[index] for index in expected.indices]
    np.testing.assert_allclose(selection.front.iloc[:, :3], expected.front.iloc[:, :3])


@pytest.mark.parametrize("table", TABLES)
def test_any_table_gives_what_an_array_gives(table):
    assert_same(choose(table(LABELS)), choose(PROBABILITIES.argmax(axis=2)))
    for scoring in ["accuracy", "neg_log_loss", "roc_auc"]:
        expected = choose(PROBABILITIES, scoring=scoring)
        assert_same(choose(table(CHANCES), scoring=scoring), expected)
    words = np.array(["ham", "spam"])
    as_text = table({name: words[labels] for name, labels in LABELS.items()})
    assert_same(choose(as_text, words[Y]), choose(PROBABILITIES.argmax(axis=2)))
    costs = dict(zip(NAMES[::-1], range(6, 0, -1), strict=True))
    assert_same(
        choose(table(CHANCES), task="regression", costs=costs),
        choose(PROBABILITIES[:, :, 1], task="regression", costs=range(1, 7)),
    )


def test_other_forms_of_probabilities():
    expected = choose(PROBABILITIES)
    assert_same(choose(pd.DataFrame(CHANCES).astype("Float64")), expected)
    assert_same(choose(1 - pd.DataFrame(CHANCES), classes=[1, 0]), expected)
    by_name = dict(zip(NAMES, PROBABILITIES.swapaxes(0, 1), strict=True))
    assert_same(choose(by_name), expected)
    assert np.array_equal(choose(PROBABILITIES[:, :, 1:]).indices, expected.indices)
    values = choose(PROBABILITIES[:, :, 1:], task="regression")
    assert values.front.equals(choose(PROBABILITIES[:, :, 1], task="regression").front)


@pytest.mark.parametrize("n_classes", [3, 10])
def test_probabilities_with_two_decimals(n_classes):
    probabilities, y = simulated_probabilities(200, 4, n_classes)
    probabilities[0] = 1 / n_classes
    rounded = probabilities.round(2)
    front = mdep.select(rounded, y, "all", scoring="neg_brier_score").front
    gaps = rounded.mean(axis=1) - np.eye(n_classes)[y]
    assert front["error"][0] == pytest.approx(np.sum(gaps**2, axis=1).mean())


@pytest.mark.parametrize(
    "column",
    [list, pd.Series, pd.DataFrame, pa.array, pl.Series, lambda v: pa.table({"v": v})],
)
def test_every_per_row_argument_takes_every_form(column):
    weights = np.arange(120) % 3
    selection = choose(LABELS, column(Y), sample_weight=column(weights))
    assert selection.front.equals(choose(LABELS, sample_weight=weights).front)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("codes", [[-1, 1], [1, 2], ["No", "Yes"]])
def test_a_member_with_other_codes_is_named(table, codes):
    with pytest.warns(UserWarning, match="member 'odd' has") as caught:
        choose(table({**LABELS, "odd": np.array(codes)[Y]}))
    assert len(caught) == 1 and "'a'" not in str(caught[0].message)


def test_columns_that_are_no_members_warn():
    with pytest.warns(UserWarning, match="member 'id' has"):
        choose({"id": np.arange(120), **LABELS})
    with pytest.warns(UserWarning, match=r"1 of 7 members \(member 'a0'\)"):
        choose({"a0": 1 - CHANCES["a"], **CHANCES})


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("members", "value", "options", "message"),
    [
        (LABELS, np.nan, {}, "missing values.*3 of 120"),
        (CHANCES, np.nan, {}, "missing values.*3 of 120"),
        (CHANCES, np.nan, {"task": "regression"}, "missing values.*3 of 120"),
        (CHANCES, np.inf, {"task": "regression"}, "infinity"),
        (CHANCES, -2.5, {}, "logits"),
        (CHANCES, 55.5, {}, "percentages"),
        (LABELS, 7, {"classes": [0, 1]}, "has"),
    ],
)
def test_a_bad_cell_names_its_member(table, members, value, options, message):
    column = members["d"].astype(float)
    column[[5, 50, 119]] = value
    with pytest.raises(ValueError, match=f"member 'd'.*{message}"):
        choose(table({**members, "d": column}), **options)


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (LABELS, {"y": None}, "y is needed"),
        ({}, {}, "no members"),
        ({**LABELS, "d": Y[1:]}, {}, r"predictions\['d'\] has shape \(119,\)"),
        (LABELS, {"sample_weight": {0: 1, 1: 9}}, "sample_weight must hold.*dict"),
        (PROBABILITIES, {"costs": {"a": 1}}, "members have no names"),
        (PROBABILITIES * [[1], [1], [0.5], [1], [1], [1]], {}, "member 2.*sums to 0.5"),
        (CHANCES, {"y": Y * 0}, "classes="),
    ],
)
def test_what_cannot_be_read_is_named(predictions, options, message):
    with pytest.raises(ValueError, match=message):
        choose(predictions, **options)


X, TARGET = make_classification(240, 4, random_state=0)
FEATURES = pd.DataFrame(X).add_prefix("f")
FOREST = RandomForestClassifier(6, random_state=0).fit(FEATURES[120:], TARGET[120:])
TABLE, ROWS = pd.DataFrame(LABELS), FEATURES[:120]
ONES = pd.Series(np.ones(120))


@pytest.mark.parametrize(
    "call",
    [
        lambda y: choose(TABLE, y),
        lambda y: choose(dict(TABLE.items()), y),
        lambda y: choose({"a": TABLE["a"], "b": y}),
        lambda y: choose(TABLE, sample_weight=y),
        lambda y: choose(TABLE.to_numpy(), y, sample_weight=ONES),
        lambda y: mdep.compare(TABLE, y, ["top_k"], n_splits=2),
        lambda y: mdep.plot_margins(TABLE, y, {"one": [0]}),
        lambda y: mdep.prune(FOREST, ROWS, y, "top_k"),
        lambda y: mdep.prune(FOREST, ROWS, Y, "top_k", sample_weight=y),
        lambda y: mdep.report(FOREST, FOREST, ROWS, y),
        lambda y: mdep.PrunedClassifier(FOREST, "top_k").fit(ROWS, y),
        lambda y: mdep.PrunedClassifier(FOREST, "top_k").fit(ROWS, Y, y + 1),
        lambda y: mdep.CEPCVClassifier(FOREST).fit(ROWS, y),
    ],
)
def test_an_index_in_another_order_warns(call, close_figures):
    call(pd.Series(Y))
    call(pd.Series(Y, range(500, 620)))
    with pytest.warns(UserWarning, match="another order"):
        call(pd.Series(Y, range(119, -1, -1)))


def test_rows_are_paired_by_position_all_the_same():
    with pytest.warns(UserWarning, match="another order"):
        selection = choose(TABLE, pd.Series(Y, range(119, -1, -1)))
    assert selection.front.equals(choose(TABLE).front)


@pytest.mark.parametrize("table", [pa.table, pl.DataFrame])
@pytest.mark.parametrize("kind", [mdep.PrunedClassifier, mdep.CEPCVClassifier])
def test_the_estimators_take_any_data_frame(table, kind):
    given = table({name: column.to_numpy() for name, column in FEATURES.items()})
    model = kind(FOREST, random_state=0)
    expected = model.fit(FEATURES, TARGET).predict_proba(FEATURES)
    assert np.array_equal(model.fit(given, TARGET).predict_proba(given), expected)


@pytest.mark.parametrize("step", [1, 5000])
def test_whole_number_prices_warn_before_the_search(step):
    generator = np.random.default_rng(0)
    prices = generator.normal(3e5, 5e4, size=(5000, 1))
    guesses = prices + generator.normal(scale=2e4, size=(5000, 8))
    with pytest.raises(UserWarning, match='task="regression"'):
        choose(guesses // step, prices // step)


def test_many_real_classes_do_not_warn():
    assert len(choose(*simulated_pool(500, 5, n_classes=60)).indices) > 0


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("max_size", [None, 3])
def test_only_all_keeps_a_member_that_cannot_vote(name, max_size):
    predictions = np.column_stack([Y, *LABELS.values(), Y])
    weights = np.array([0, 0.6, 0, 0.05, 0.35, 0.4, 0.5, 0])
    limit = {} if name == "all" else {"max_size": max_size}
    front = mdep.select(
        predictions, Y, name, member_weights=weights, random_state=0, **limit
    ).front
    assert all(
        weights[indices].all() != (name == "all") for indices in front["indices"]
    )
    if name not in ("all", "ea", "pep"):  # these two need not find the whole front
        without = mdep.select(
            predictions[:, weights > 0],
            Y,
            name,
            member_weights=weights[weights > 0],
            random_state=0,
            **limit,
        ).front
        np.testing.assert_allclose(front.iloc[:, [0, 2]], without.iloc[:, [0, 2]])


def test_probabilities_of_other_classes_warn():
    y = np.array(["ok", "fraud"])[Y]  # the columns are for "fraud", which sorts first
    with pytest.warns(UserWarning, match=r"of 6 members.*classes="):
        choose(CHANCES, y)
    assert_same(choose(CHANCES, y, classes=["ok", "fraud"]), choose(PROBABILITIES))
    probabilities, y = simulated_probabilities(1400, 4, 3)
    probabilities[:, 2] = np.roll(probabilities[:, 2], 1, axis=1)
    with pytest.warns(UserWarning, match=r"\(member 2\)"):
        choose(probabilities, y)
