"""What `select` does with awkward predictions and labels."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mdep
from mdep.methods.registry import METHODS
from mdep.support.examples import simulated_pool, simulated_probabilities

pytestmark = pytest.mark.filterwarnings("error")
PREDICTIONS, Y = simulated_pool(90, 14)
QUICK = mdep.MDEP(n_generations=40)


def choose(predictions, y, **options):
    return mdep.select(predictions, y, QUICK, random_state=0, **options)


@pytest.mark.parametrize(
    "labels",
    [[3, 11], [-1, 1], ["ham", "spam"], [False, True], [1, 0], [2**60, 2**60 + 1]],
)
@pytest.mark.parametrize(
    "wrap", [np.asarray, np.ndarray.tolist, pd.Categorical, pd.Series]
)
def test_any_two_labels_give_the_same_subset(labels, wrap):
    labels = np.array(labels)
    selection = choose(labels[PREDICTIONS], wrap(labels[Y]))
    assert np.array_equal(selection.indices, choose(PREDICTIONS, Y).indices)


@pytest.mark.parametrize("dtype", [float, "category", "Int64", object])
def test_a_data_frame_gives_names(dtype):
    table = pd.DataFrame(PREDICTIONS).add_prefix("tree ").astype(dtype)
    selection = choose(table, Y)
    assert np.array_equal(selection.indices, choose(PREDICTIONS, Y).indices)
    assert selection.names == [f"tree {index}" for index in selection.indices]
    assert (
        selection.names[0] in repr(selection)
        and selection.names[0] in selection._repr_html_()
    )


def test_costs_may_be_keyed_by_name():
    table = pd.DataFrame(PREDICTIONS).add_prefix("tree ")
    costs = pd.Series(np.arange(1, 15), table.columns)
    assert choose(table, Y, costs=costs[::-1]).front.equals(
        choose(table, Y, costs=costs.to_numpy()).front
    )
    with pytest.raises(ValueError, match="costs has no entry"):
        choose(table, Y, costs={"tree 0": 1})


def with_cell(array, value):
    changed = array.astype(object if value is None else float)
    changed.flat[3] = value
    return changed


@pytest.mark.parametrize(
    ("predictions", "y", "options", "message"),
    [
        (PREDICTIONS.astype(str), Y, {}, r"\{'0', '1'\}.*\{0, 1\}"),
        (PREDICTIONS + 5, Y, {}, r"\{5, 6\}.*\{0, 1\}"),
        (PREDICTIONS.T, Y, {}, "predictions has 14 rows.*transposed"),
        (PREDICTIONS, Y[1:], {}, "predictions has 90 rows, but y has 89"),
        (PREDICTIONS[:0], Y[:0], {}, "y has no rows"),
        (PREDICTIONS[:, :0], Y, {}, "predictions has no members"),
        (PREDICTIONS[:, 0], Y, {}, "predictions must have the shape"),
        ([[0, 1], [1]], [0, 1], {}, "predictions has rows of different lengths"),
        (sparse.csr_matrix(PREDICTIONS), Y, {}, "predictions must be dense"),
        (with_cell(PREDICTIONS, np.nan), Y, {}, "predictions contains missing"),
        (with_cell(PREDICTIONS, None), Y, {}, "predictions contains missing"),
        (
            with_cell(PREDICTIONS, np.nan),
            Y,
            {"task": "regression"},
            "predictions contains missing",
        ),
        (
            with_cell(PREDICTIONS, np.inf),
            Y,
            {"task": "regression"},
            "predictions contains infinity",
        ),
        (PREDICTIONS, with_cell(Y, np.nan), {}, "y contains missing"),
        (PREDICTIONS, with_cell(Y, None), {}, "y contains missing"),
        (PREDICTIONS, np.column_stack([Y, Y]), {}, "Multi-output"),
        (PREDICTIONS + 0.25, Y, {}, 'task="regression"'),
        (PREDICTIONS, Y + 0.25, {}, 'task="regression"'),
        (np.ones((90, 3, 2)), Y, {}, "must be probabilities"),
        (np.ones((90, 3, 4)) / 4, Y, {}, "classes="),
        (PREDICTIONS, Y, {"classes": [0]}, "classes must include"),
        (PREDICTIONS, Y, {"task": "ranking"}, "task must be"),
        (PREDICTIONS, Y, {"scoring": "f2"}, "scoring"),
        (PREDICTIONS, Y, {"scoring": "neg_mean_squared_error"}, "scoring"),
        (PREDICTIONS, Y * 0, {"scoring": "roc_auc"}, "two classes"),
        (PREDICTIONS, Y, {"max_size": 0}, "max_size"),
        (PREDICTIONS, Y, {"max_size": 0.5}, "max_size"),
        (PREDICTIONS, Y, {"max_cost": 3}, "max_cost needs costs"),
        (PREDICTIONS, Y, {"costs": [2] * 14, "max_cost": 1}, "cheapest"),
        (PREDICTIONS, Y, {"costs": [1] * 13}, "costs must hold"),
        (PREDICTIONS, Y, {"costs": np.arange(14)}, "costs must be positive"),
        (PREDICTIONS, Y, {"costs": "nodes"}, "given to prune"),
        (PREDICTIONS, Y, {"tolerance": -1}, "tolerance"),
        (PREDICTIONS, Y, {"sample_weight": -Y}, "sample_weight contains a negative"),
        (PREDICTIONS, Y, {"sample_weight": Y * 0}, "sample_weight is zero"),
        (PREDICTIONS, Y, {"member_weights": [1]}, "member_weights"),
        (PREDICTIONS, Y, {"n_jobs": 0}, "n_jobs"),
        (PREDICTIONS, Y, {"progress": "no"}, "progress"),
    ],
)
def test_bad_input_is_named(predictions, y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        choose(predictions, y, **options)


DEGENERATE = {
    "one member": (PREDICTIONS[:, :1], Y, {}),
    "two members": (PREDICTIONS[:, :2], Y, {}),
    "three members": (PREDICTIONS[:, :3], Y, {}),
    "max_size=1": (PREDICTIONS, Y, {"max_size": 1}),
    "no pair fits": (PREDICTIONS, Y, {"costs": np.arange(2, 16), "max_cost": 4}),
    "identical": (PREDICTIONS[:, [0] * 9], Y, {}),
    "perfect": (np.tile(Y[:, None], 9), Y, {}),
    "always wrong": (np.tile(1 - Y[:, None], 9), Y, {}),
    "worse than chance": (1 - PREDICTIONS, Y, {}),
    "one row": (np.array([[0, 1, 1, 0]]), [1], {}),
    "one class": (PREDICTIONS, Y * 0, {}),
    "a class that y lacks": (np.where(np.eye(90, 14), 2, PREDICTIONS), Y, {}),
    "idle members": (PREDICTIONS, Y, {"member_weights": np.arange(14) % 2}),
}


@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.parametrize(
    "method", [*METHODS, mdep.MDEP("nsga2"), mdep.MDEP("moead")], ids=str
)
def test_degenerate_pools_get_a_valid_answer(case, method):
    predictions, y, options = DEGENERATE[case]
    if method == "all" and options.keys() & {"max_size", "max_cost"}:
        options = {}
    selection = mdep.select(predictions, y, method, random_state=0, **options)
    assert 1 <= len(selection.indices) <= options.get("max_size", 14)
    assert (
        selection.front["error"].between(0, 1).all()
        and not selection.front.isna().any().any()
    )
    if case in ("identical", "perfect") and method not in ("ea", "top_k", "all"):
        assert len(selection.indices) == 1


def test_a_mean_margin_of_zero_or_less_ranks_worst(close_figures):
    selection = choose(np.tile(1 - Y[:, None], 5), Y)
    assert selection.front["margin_ratio"].tolist() == [np.inf]
    assert selection.plot().get_xlabel() == "members"
    with_wrong = choose(np.column_stack([1 - Y, PREDICTIONS]), Y)
    assert [0] not in [indices.tolist() for indices in with_wrong.front["indices"]]


def test_seventy_thousand_members():
    predictions = np.tile(np.array([[0], [1], [1], [1]], np.int8), 70_000)
    selection = mdep.select(predictions, [0, 1, 1, 0], mdep.MDEP(n_generations=5))
    assert selection.front["error"].tolist() == [0.25] and len(selection.indices) == 1


@pytest.mark.parametrize(
    "method", [name for name in METHODS if name not in ("ea", "all", "top_k")]
)
@pytest.mark.parametrize("costs", [[1, 100], [100, 1]])
def test_the_cheap_twin_is_kept(method, costs):
    predictions = np.column_stack([Y, Y, PREDICTIONS[:, :4]])
    front = mdep.select(
        predictions, Y, method, costs=costs + [50] * 4, random_state=0
    ).front
    assert not any(
        costs.index(100) in s and costs.index(1) not in s for s in front["indices"]
    )
    if method != "kappa":  # which drops accurate members first
        assert front["indices"][0].tolist() == [costs.index(1)]


def test_a_constant_member_loses_on_balanced_accuracy():
    y = np.array([0] * 95 + [1] * 5)
    useful = np.where(np.arange(100) < 10, 1, y)
    predictions = np.column_stack([y * 0, useful])
    assert choose(predictions, y).indices.tolist() == [0]
    assert choose(predictions, y, scoring="balanced_accuracy").indices.tolist() == [1]


def test_classes_name_the_last_axis():
    probabilities, y = simulated_probabilities(80, 8, 3)
    names = np.array(["b", "c", "a"])
    assert choose(probabilities, names[y], classes=names).front.equals(
        choose(probabilities, y).front
    )


@pytest.mark.parametrize("simulate", [simulated_pool, simulated_probabilities])
def test_layouts_work_and_inputs_are_left_alone(simulate):
    predictions, y = simulate(90, 14)
    options = {"sample_weight": np.linspace(0.5, 2, 90), "costs": np.linspace(1, 2, 14)}
    expected = choose(predictions, y, **options).front
    strided = np.repeat(predictions, 2, axis=1)[:, ::2]
    for given in [predictions.copy(), np.asfortranarray(predictions), strided]:
        for array in [given, y, *options.values()]:
            array.flags.writeable = False
        assert choose(given, y, **options).front.equals(expected)


def test_one_seed_gives_one_front_anywhere():
    predictions, y = simulated_pool(12_000, 30, 3)
    predictions = np.tile(predictions, 2)
    expected = choose(predictions, y).front
    assert choose(predictions, y, n_jobs=2, progress=False).front.equals(expected)
    with ThreadPoolExecutor(4) as threads:
        selections = list(
            threads.map(lambda _: choose(predictions, y, n_jobs=2), range(4))
        )
    call = joblib.delayed(mdep.select)(predictions, y, QUICK, random_state=0)
    selections += joblib.Parallel(2)([call, call])
    assert all(selection.front.equals(expected) for selection in selections)
    assert not mdep.select(predictions, y, QUICK, random_state=1).front.equals(expected)


def test_a_selection_pickles_small():
    selection = choose(*simulated_pool(20_000, 14))
    stored = pickle.dumps(selection)
    assert len(stored) < 20_000 and repr(pickle.loads(stored)) == repr(selection)


@pytest.mark.parametrize("options", [{"task": "regression"}, {}])
def test_a_job_that_cannot_fit_is_refused_with_its_size(options):
    predictions = np.broadcast_to(np.int8(1), (10**6, 10**7))
    with pytest.raises(MemoryError, match=r"would need [\d,.]+ GB"):
        mdep.select(predictions, np.ones(10**6), **options)


def test_labels_that_only_partly_overlap_warn():
    with pytest.warns(UserWarning, match=r"\{0, 1\}.*\{-1, 1\}") as caught:
        choose(PREDICTIONS, 2 * Y - 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("seed", range(6))
def test_the_ea_keeps_the_cheap_twin(seed):
    selection = mdep.select(
        np.column_stack([Y, Y]),
        Y,
        mdep.EA(n_evaluations=500),
        costs=[100, 1],
        max_cost=150,
        random_state=seed,
    )
    assert selection.indices.tolist() == [1]


@pytest.mark.parametrize(
    ("max_size", "size"), [(None, 10), (13, 13), (14, 14), (99, 14)]
)
def test_top_k_follows_max_size(max_size, size):
    assert len(mdep.select(PREDICTIONS, Y, "top_k", max_size=max_size).indices) == size


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8])
@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [-1, 1], [0, 2]])
def test_one_byte_labels_give_the_same_front(dtype, labels):
    labels = np.array(labels).astype(dtype)
    predictions, y = labels[PREDICTIONS], labels[Y]
    expected = choose(predictions.astype(int), y.astype(int)).front
    assert choose(np.asfortranarray(predictions), y).front.equals(expected)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "roc_auc_ovr"])
def test_a_selection_prints_on_any_console(scoring):
    assert repr(choose(PREDICTIONS, Y, scoring=scoring)).isascii()


def test_the_documented_ways_to_save_a_front_keep_every_index(tmp_path):
    front = mdep.select(*simulated_pool(10, 1500), "all").front
    front.explode("indices").to_csv(tmp_path / "front.csv")
    front.to_json(tmp_path / "front.json")
    assert pd.read_csv(tmp_path / "front.csv")["indices"].tolist() == list(range(1500))
    assert pd.read_json(tmp_path / "front.json")["indices"][0] == list(range(1500))
