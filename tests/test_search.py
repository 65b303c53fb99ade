"""Whole searches: how good their fronts are, and the ways to extend them."""

import pickle
from functools import partial

import moocore
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import mdep
from benchmarks import general, peers
from mdep.methods.mdep import algorithm_1
from mdep.metrics.pareto import is_non_dominated
from mdep.support.examples import simulated_pool, simulated_probabilities
from tests.test_models import HELD, TRAIN, X, fitted

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
OPTIMIZERS = ["nsga3", "nsga2", "moead"]
THREE = ("error", "margin_ratio", "size")
POOL = simulated_pool(200, 30)
SHORT = {"population_size": 20, "n_generations": 30}


@pytest.mark.parametrize("objectives", [THREE, ("error", "size")])
def test_a_search_of_a_small_part_of_the_subsets_finds_the_front(objectives):
    """Each scores 6,000 of 262,143 subsets. As many random ones are the control."""
    masks = np.arange(1, 2**18)[:, None] >> np.arange(18) & 1 == 1
    columns, shares = [THREE.index(name) for name in objectives], []
    for seed in range(5):
        pool = simulated_pool(250, 18, seed=seed)
        values = mdep.Problem(*pool).evaluate(masks)[:, columns]
        front = moocore.filter_dominated(values)
        found = [values[np.random.default_rng(seed).choice(len(values), 6000)]]
        for optimizer in OPTIMIZERS:
            method = mdep.MDEP(optimizer, objectives=objectives, n_generations=60)
            found.append(
                mdep.select(*pool, method, random_state=seed).front[list(objectives)]
            )
        shares.append(
            [(front[:, None] == np.asarray(x)).all(2).any(1).mean() for x in found]
        )
    control, *searches = np.mean(shares, axis=0)
    assert control < 0.15 and min(searches) > 0.5, (control, searches)


def test_the_compiled_search_is_as_good_as_algorithm_1():
    problem = mdep.Problem(*simulated_pool(400, 60), random_state=0)
    plain = [
        algorithm_1(problem.evaluate, 60, problem.generator, 40, 100)[1]
        for _ in range(6)
    ]
    fast = [
        mdep.MDEP(population_size=40, n_generations=101).search(problem)
        for _ in range(6)
    ]
    runs = ([problem.evaluate(masks) for masks in each] for each in [fast, plain])
    assert peers.hypervolume_ratio(*runs) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_benchmarks_peer_solves_the_same_problem(n_classes):
    pool = simulated_pool(300, 20, n_classes)
    masks = np.random.default_rng(0).random((30, 20)) < 0.5
    np.testing.assert_allclose(
        peers.MatrixObjective(*pool)(masks),
        mdep.Problem(*pool).evaluate(masks),
        rtol=1e-5,
    )


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_population_stays_spread_along_the_front(optimizer):
    """Every vector is on this front, so only the spreading of survivors can act."""
    worths = np.random.default_rng(0).uniform(1, 2, 60)
    worths, seen = worths / worths.sum(), []
    mdep.minimize(
        lambda masks: np.column_stack([masks @ worths, 1000 * (~masks @ worths)]),
        60,
        optimizer,
        population_size=30,
        n_generations=300,
        callback=lambda generation, masks, values: seen.append(values[:, 0]),
        random_state=0,
    )
    # Evenly spread, the 30 would be 0.034 apart.
    assert np.ptp(seen[-1]) > 0.8 and np.diff(np.sort(seen[-1])).max() < 0.1


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("n_objectives", [2, 4, 10])
def test_minimize_returns_distinct_non_dominated_vectors(optimizer, n_objectives):
    table = np.random.default_rng(0).normal(size=(70, n_objectives))
    found = mdep.minimize(
        lambda masks: masks @ table, 70, optimizer, random_state=0, **SHORT
    )
    assert found.solutions.dtype == bool and is_non_dominated(found.values).all()
    assert len(np.unique(found.solutions, axis=0)) == len(found.values) > 1
    np.testing.assert_allclose(found.values, found.solutions @ table)
    scaled = table * 2.0 ** np.resize([-60, 40], n_objectives)
    again = mdep.minimize(
        lambda masks: masks @ scaled, 70, optimizer, random_state=0, **SHORT
    )
    assert np.array_equal(again.solutions, pickle.loads(pickle.dumps(found)).solutions)


def test_minimize_matches_pymoo_on_a_knapsack():
    function = general.make_knapsack(100)
    ours = [mdep.minimize(function, 100, random_state=seed).values for seed in range(3)]
    theirs = [general.pymoo_knapsack(function, 0, drop_repeats=True)]
    assert peers.hypervolume_ratio(ours, theirs) > 0.97


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("n_bits", [1, 2, 64, 65])
def test_minimize_allows_the_empty_vector(optimizer, n_bits):
    def ones_twice(masks):
        values = np.tile(masks.sum(axis=1, keepdims=True), 2).tolist()
        masks[:] = True  # which must not reach the search
        return values

    found = mdep.minimize(
        ones_twice, n_bits, optimizer, n_generations=100, random_state=0
    )
    assert found.solutions.tolist() == [[False] * n_bits]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_infinity_rules_a_vector_out(optimizer):
    def constrained(masks):
        sizes = masks.sum(axis=1, keepdims=True)
        return np.where(sizes > 9, np.inf, sizes * [1, -1])

    found = mdep.minimize(
        constrained, 30, optimizer, population_size=30, random_state=0
    )
    assert set(found.values[:, 0]) == set(range(10))
    with pytest.warns(UserWarning, match="add a penalty"):
        nothing = mdep.minimize(
            lambda m: np.full((len(m), 3), np.inf), 9, optimizer, **SHORT
        )
    assert np.isinf(nothing.values).all()


def two(masks):
    return masks[:, :2]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda m: m[:, 0], {}, r"2 to 10 objectives.*\(100,\)"),
        (lambda m: m[:, :1], {}, "2 to 10 objectives"),
        (lambda m: m[:, :11], {}, r"2 to 10 objectives.*\(100, 11\)"),
        (lambda m: m[:, :2].T, {}, r"100 masks.*\(2, 100\)"),
        (lambda m: m[:, :2, None], {}, "must return the shape"),
        (lambda m: m[:, : 2 + m[0, 0]], {}, "as many each time"),
        (lambda m: None, {}, "real numbers, got None"),
        (lambda m: two(m).astype(str), {}, "real numbers"),
        (lambda m: two(m) * 1j, {}, "real numbers"),
        (lambda m: [[1], [1, 2]], {}, "real numbers"),
        (lambda m: np.where(two(m), np.nan, 0), {}, "returned NaN for the mask"),
        (lambda m: np.where(two(m), -np.inf, 0), {}, "returned -inf"),
        ("two", {}, "function must be callable"),
        (two, {"n_bits": 0}, "n_bits"),
        (two, {"optimizer": "nsga"}, "optimizer"),
        (two, {"population_size": 3}, "population_size"),
        (two, {"population_size": 10**7}, "Lower population_size"),
        (two, {"n_generations": 0}, "n_generations"),
        (two, {"callback": 3}, "callback"),
    ],
)
def test_minimize_names_what_is_wrong(function, options, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        mdep.minimize(function, **{"n_bits": 12, "random_state": 0, **options})


def last_member(problem, masks, scale=1):
    return scale * (masks * np.arange(problem.n_members)).max(axis=1)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_fourth_objective_is_searched_and_becomes_a_column(optimizer):
    def choose(objective):
        method = mdep.MDEP(optimizer, objectives=(objective, *THREE), n_generations=60)
        return mdep.select(*POOL, method, random_state=0)

    front = choose(last_member).front
    assert list(front) == [*THREE, "last_member", "indices"]
    assert front["last_member"].tolist() == [each.max() for each in front["indices"]]
    assert is_non_dominated(front.iloc[:, :4].to_numpy()).all()
    assert not is_non_dominated(front.iloc[:, :3].to_numpy()).all()
    assert front.query("size >= 3")["last_member"].min() < 8
    tiny = choose(partial(last_member, scale=2.0**-50))
    assert tiny.front.iloc[:, :3].equals(front.iloc[:, :3])
    assert "last_member" in repr(pickle.loads(pickle.dumps(tiny)))


def test_objectives_may_all_be_functions_and_share_a_name():
    objectives = [lambda p, m, k=k: p.evaluate(m)[:, k] for k in [0, 2]]
    front = mdep.select(*POOL, mdep.MDEP(objectives=objectives, **SHORT)).front
    assert np.array_equal(front[["<lambda>", "<lambda>_2"]], front[["error", "size"]])


@pytest.mark.parametrize("oob", [False, True])
def test_an_objective_reaches_through_the_estimators(oob):
    model, y = fitted("forest")
    method = mdep.MDEP(objectives=(*THREE, last_member), **SHORT)
    pruner = clone(
        mdep.PrunedClassifier(FrozenEstimator(model), method, oob=oob, max_size=4)
    )
    rows = TRAIN if oob else HELD
    assert "last_member" in pruner.fit(X[rows], y[rows]).selection_.front


def size(problem, masks):
    return masks.sum(axis=1)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda problem, masks: 1.0, "<lambda> was given"),
        (lambda problem, masks: masks[:, :2], "one value per mask"),
        (lambda problem, masks: np.full(len(masks), np.nan), "NaN"),
        (size, "Rename"),
        (3, "objectives must list"),
    ],
)
def test_a_bad_objective_is_named(objective, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdep.select(*POOL, mdep.MDEP(objectives=("error", objective)))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_callback_sees_true_values_and_changes_nothing(optimizer):
    options = {"task": "regression", "costs": np.arange(1, 31)}
    pool, seen = (1000.0 * POOL[0], 1000.0 * POOL[1]), []

    def callback(generation, masks, values):
        seen.append(generation)
        expected = mdep.Problem(*pool, **options).evaluate(masks)[:, [2, 0]]
        assert masks.shape == (20, 30) and np.array_equal(values, expected)
        masks[:], values[:] = True, 0

    method = mdep.MDEP(optimizer, objectives=("size", "error"), **SHORT)
    expected = mdep.select(*pool, method, random_state=0, **options).front
    method.set_params(callback=callback)
    assert mdep.select(*pool, method, random_state=0, **options).front.equals(expected)
    assert seen == list(range(30))


def test_a_problem_shows_the_predictions_and_the_labels():
    names = np.array(["spam", "ham"])
    problem = mdep.Problem(dict(enumerate(names[POOL[0]].T)), names[POOL[1]])
    assert np.array_equal(np.take(problem.classes, problem.predictions), names[POOL[0]])
    assert np.array_equal(np.take(problem.classes, problem.y), names[POOL[1]])
    assert (
        problem.names == list(range(30)) and (2 * problem.predictions - 1).min() == -1
    )
    probabilities, y = simulated_probabilities(20, 4, 3)
    problem = mdep.Problem(probabilities, y)
    assert np.array_equal(problem.predictions, probabilities)
    for array in [problem.predictions, problem.y, problem.sample_weight]:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def assert_pickles_whole(problem):
    other = pickle.loads(pickle.dumps(problem))
    masks = np.random.default_rng(0).random((40, problem.n_members)) < 0.3
    assert np.array_equal(other.evaluate(masks), problem.evaluate(masks))
    assert np.array_equal(other.fits(masks), problem.fits(masks))
    assert (other.names, other.classes) == (problem.names, problem.classes)
    assert other.generator.random() == problem.generator.random()


@pytest.mark.parametrize(
    ("pool", "options"),
    [
        (POOL, {"max_size": 9, "sample_weight": np.arange(200)}),
        (POOL, {"costs": np.arange(1, 31), "max_cost": 140, "scoring": "f1"}),
        (POOL, {"task": "regression", "member_weights": np.arange(1, 31)}),
        (simulated_probabilities(60, 12, 3), {"scoring": "neg_log_loss"}),
    ],
)
def test_a_problem_pickles_whole(pool, options):
    assert_pickles_whole(mdep.Problem(*pool, **options))


def test_a_problem_that_is_handed_to_a_method_pickles_whole():
    class Pickler(mdep.Method):
        def search(self, problem):
            assert_pickles_whole(problem)
            return np.eye(problem.n_members, dtype=bool)

    model, y = fitted("forest")
    mdep.prune(model, X[TRAIN], y[TRAIN], Pickler(), oob=True, max_size=1)
    model, y = fitted("adaboost")
    mdep.prune(model, X[HELD], y[HELD], Pickler(), scoring="neg_log_loss")


class MostAccurate(mdep.Method):
    def search(self, problem):
        is_right = problem.predictions.argmax(axis=2) == problem.y[:, None]
        return np.eye(problem.n_members, dtype=bool)[[is_right.sum(axis=0).argmax()]]


def test_a_method_can_read_a_models_predictions_but_not_out_of_bag():
    model, y = fitted("forest")
    small, best = (
        mdep.prune(model, X[HELD], y[HELD], m)
        for m in [MostAccurate(), "best_individual"]
    )
    assert small[0].random_state == best[0].random_state
    with pytest.raises(ValueError, match="predictions cannot be used with oob=True"):
        mdep.prune(model, X[TRAIN], y[TRAIN], MostAccurate(), oob=True, max_size=1)


class Borrowed(mdep.Method):
    def search(self, problem):
        return mdep.MDEP().search(problem)


class Largest(Borrowed):
    objectives = THREE

    def pick(self, front):
        return front["size"].idxmax()


class LargestMDEP(mdep.MDEP):
    pick = Largest.pick


def test_a_method_names_its_objectives_and_picks_its_answer():
    front = mdep.select(*POOL, random_state=0).front
    for method in [
        Largest(),
        LargestMDEP(),
        mdep.MDEP(pick=lambda rows: rows.iloc[-1]),
    ]:
        selection = mdep.select(*POOL, method, random_state=0)
        assert selection.front.equals(front)
        assert len(selection.indices) == front["size"].max()
        with pytest.raises(ValueError, match="rival rules"):
            mdep.select(*POOL, method, tolerance=0.1)
    cut = mdep.select(*POOL, Borrowed(), random_state=0)
    assert len(cut.front) < len(front) and "compared by error, size" in repr(cut)
    assert Borrowed().pick(front) == mdep.select(*POOL, random_state=0)._row


@pytest.mark.parametrize("row", [-1, 10**6, 0.0, None, True, [0]])
def test_a_bad_pick_is_named(row):
    with pytest.raises(ValueError, match="must return the number of a row"):
        mdep.select(*POOL, mdep.MDEP(pick=lambda front: row, **SHORT))


@pytest.mark.parametrize("n_members", [3, 70])
@pytest.mark.parametrize("max_size", [None, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"n_generations": 1},
        {"n_generations": 330, "population_size": 201},  # several calls, the last short
        {"first_population": "greedy", "objectives": ("size", "error", "margin_ratio")},
        {"crossover_probability": 0.1, "mutation_probability": 0.6},
    ],
)
def test_the_compiled_loop_is_the_general_one(n_members, max_size, options):
    def search(callback):
        pool = simulated_pool(600, n_members)
        problem = mdep.Problem(*pool, max_size=max_size, random_state=0)
        return mdep.MDEP(callback=callback, **options).search(problem)

    assert np.array_equal(search(None), search(lambda *_: None))
