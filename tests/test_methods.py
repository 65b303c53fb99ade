"""Each method against its plain definition, and the options that all share."""

from functools import partial

import numpy as np
import pytest

import mdep
from mdep.methods import definitions
from mdep.methods.definitions import Pool, best_prefix, offer, order_by
from mdep.methods.pep import (
    ArchiveSearch,
    begin_search,
    random_flips,
    variable_depth_search,
)
from mdep.methods.problem import make_problem
from mdep.methods.registry import METHODS
from mdep.support.bits import pack, unpack
from mdep.support.examples import simulated_pool, simulated_probabilities
from mdep.votes.reading import make_votes

CLASSES_ONLY = ["kappa", "complementarity", "margin_distance", "drep", "dhcep"]
ONE_ANSWER = ["ea", "top_k", "best_individual", "all"]


def tied_pool(seed):
    """Few rows and a repeated member, so that ties are everywhere."""
    predictions, y = simulated_pool(10 + 3 * seed, 5 + seed % 7, 2 + seed % 3, seed)
    return np.column_stack([predictions, predictions[:, 1]]), y


def members_of(masks):
    return [np.flatnonzero(mask).tolist() for mask in masks]


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(
    ("method", "definition"),
    [
        (mdep.ReduceError(), definitions.reduce_error),
        (mdep.Complementarity(), definitions.complementarity),
        (mdep.MarginDistance(), definitions.margin_distance),
        (
            mdep.MarginDistance(form="weak"),
            partial(definitions.margin_distance, form="weak"),
        ),
        (mdep.DHCEP(), definitions.dhcep),
        (mdep.DREP(shares=[0.3]), definitions.drep),
        (mdep.Kappa(), None),
    ],
)
def test_orderings_equal_their_definitions(method, definition, seed):
    predictions, y = tied_pool(seed)
    pool = Pool(predictions, y)
    order = order_by(definition, pool) if definition else definitions.kappa_order(pool)
    one_hot = np.eye(2 + seed % 3)[predictions]
    for given in [predictions, one_hot]:
        prefixes = method.search(
            make_problem(make_votes(given, y, classes=range(2 + seed % 3)))
        )
        assert members_of(prefixes) == [sorted(order[: n + 1]) for n in pool.members]
    assert mdep.select(predictions, y, method).indices.tolist() == sorted(
        best_prefix(order, pool)
    )


@pytest.mark.parametrize("seed", range(6))
def test_drep_takes_the_best_of_its_seven_chains(seed):
    predictions, y = tied_pool(seed)
    pool = Pool(predictions, y)
    best = [
        best_prefix(order_by(partial(definitions.drep, share=share), pool), pool)
        for share in mdep.DREP().shares
    ]
    expected = min((pool.error(members), len(members)) for members in best)
    found = mdep.select(predictions, y, "drep").indices.tolist()
    assert (pool.error(found), len(found)) == expected


@pytest.mark.parametrize("seed", range(15))
def test_variable_depth_search_equals_its_definition(seed):
    predictions, y = tied_pool(seed)
    problem = make_problem(make_votes(predictions, y))
    pool = Pool(predictions, y)
    start = np.random.default_rng(seed).random((1, problem.n_members)) < seed / 14
    path, errors = variable_depth_search(problem, pack(start)[0])
    expected = definitions.variable_depth_path(set(members_of(start)[0]), pool)
    assert members_of(unpack(path, problem.n_members)) == [sorted(s) for s in expected]
    np.testing.assert_allclose(errors, [float(pool.error(s)) for s in expected])


@pytest.mark.parametrize("seed", range(6))
def test_peps_memory_changes_nothing(seed):
    predictions, y = tied_pool(seed)
    pool = Pool(predictions, y)
    generator = np.random.default_rng(seed)
    problem = make_problem(make_votes(predictions, y))
    run = ArchiveSearch(problem, np.array([[0b111]], np.uint64))
    archive = [{0, 1, 2}]

    def as_set(bits):
        return {member for member in pool.members if bits >> member & 1}

    for draw in generator.random(60):
        flips = sum(1 << t for t in pool.members if generator.random() < 0.15)
        child = as_set(run.archive.entries[int(draw * len(archive))].bits ^ flips)
        if offer(archive, child, pool):
            for subset in definitions.variable_depth_path(child, pool):
                offer(archive, subset, pool)
        run.step(draw, flips)
        ours = sorted(sorted(as_set(entry.bits)) for entry in run.archive.entries)
        assert ours == sorted(sorted(subset) for subset in archive)


@pytest.mark.parametrize("max_size", [None, 1, 4])
@pytest.mark.parametrize(("n_rows", "n_members"), [(12, 5), (40, 70), (700, 130)])
def test_peps_compiled_loop_takes_the_same_steps(n_rows, n_members, max_size):
    votes = make_votes(*simulated_pool(n_rows, n_members))
    problem = make_problem(votes, max_size=max_size, random_state=0)
    compiled = begin_search(problem)
    assert not isinstance(compiled, ArchiveSearch)
    general = ArchiveSearch(problem, compiled.subsets().copy())
    for _ in range(30):
        steps = (
            problem.generator.random(100),
            random_flips(problem.generator, 100, n_members),
        )
        compiled.steps(*steps)
        general.steps(*steps)
        np.testing.assert_array_equal(compiled.subsets(), general.subsets())


def test_mdep_starts_from_the_best_members_and_repairs_children():
    predictions, y = simulated_pool(200, 30)
    problem = make_problem(make_votes(predictions, y), random_state=0)
    errors = (predictions != y[:, None]).mean(axis=0)
    best = {(member,) for member in np.flatnonzero(errors == errors.min())}
    for n_generations in [1, 200]:
        masks = mdep.MDEP(n_generations=n_generations).search(problem)
        assert {tuple(s) for s in members_of(masks) if len(s) <= 1} == best


def test_the_picks():
    predictions, y = simulated_pool(200, 40)
    selection = mdep.select(predictions, y, random_state=0)
    front = selection.front
    assert np.array_equal(
        selection.indices, front.sort_values(["error", "size"])["indices"].iloc[0]
    )
    by_margin = mdep.select(predictions, y, mdep.MDEP(pick="margin"), random_state=0)
    odd = front[front["size"] % 2 == 1]
    assert np.array_equal(
        by_margin.indices, odd["indices"][odd["margin_ratio"].idxmin()]
    )
    soft = mdep.select(
        *simulated_probabilities(200, 40), mdep.MDEP(pick="margin"), random_state=0
    )
    assert np.array_equal(
        soft.indices, soft.front["indices"][soft.front["margin_ratio"].idxmin()]
    )
    within = mdep.select(predictions, y, tolerance=0.03, random_state=0)
    assert (
        len(within.indices)
        == front["size"][front["error"] <= front["error"].min() + 0.03 + 1e-12].min()
    )


def test_a_greedy_start_begins_at_reduce_error():
    predictions, y = simulated_pool(300, 400)
    method = mdep.MDEP(first_population="greedy", n_generations=1)
    greedy = (
        mdep.select(predictions, y, "reduce_error", max_size=90).front["error"].min()
    )
    assert mdep.select(predictions, y, method).front["error"].min() <= greedy


@pytest.mark.parametrize("name", [name for name in METHODS if name != "all"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_method_keeps_to_the_budget(name, n_classes):
    predictions, y = simulated_pool(120, 16, n_classes)
    costs = np.arange(1.0, 17)
    selection = mdep.select(
        predictions, y, name, max_size=4, costs=costs, max_cost=15, random_state=0
    )
    front = selection.front
    columns = ["error", "margin_ratio", "size", "cost", "indices"]
    assert list(front) == columns + ["weights"] * (name == "caruana")
    assert front["size"].max() <= 4 and front["cost"].max() <= 15
    assert front["cost"].tolist() == [
        costs[indices].sum() for indices in front["indices"]
    ]
    assert any(
        np.array_equal(selection.indices, indices) for indices in front["indices"]
    )


@pytest.mark.parametrize("name", METHODS)
def test_whole_weights_are_repeated_rows(name):
    predictions, y = simulated_pool(60, 12)
    weights = np.arange(60) % 4
    weighted = mdep.select(predictions, y, name, sample_weight=weights, random_state=0)
    repeated = mdep.select(
        predictions.repeat(weights, 0), y.repeat(weights), name, random_state=0
    )
    np.testing.assert_allclose(
        weighted.front.iloc[:, [0, 2]], repeated.front.iloc[:, [0, 2]]
    )


@pytest.mark.parametrize("name", METHODS)
def test_regression_works_or_is_refused_by_name(name):
    generator = np.random.default_rng(0)
    y = generator.normal(size=80)
    predictions = y[:, None] + generator.normal(scale=0.5, size=(80, 12))
    if name in CLASSES_ONLY:
        with pytest.raises(ValueError, match=f"{METHODS[name].__name__}.*regression"):
            mdep.select(predictions, y, name, task="regression")
        return
    selection = mdep.select(predictions, y, name, task="regression", random_state=0)
    weights = selection.weights if name == "caruana" else None
    error = np.mean(
        (np.average(predictions[:, selection.indices], 1, weights) - y) ** 2
    )
    assert selection.front["error"].min() == pytest.approx(error)
    tiny = mdep.select(
        predictions / 2**40, y / 2**40, name, task="regression", random_state=0
    )
    assert np.array_equal(tiny.indices, selection.indices)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        *[(name, {"tolerance": 0.1}, "cannot honour tolerance") for name in ONE_ANSWER],
        ("all", {"max_size": 3}, "cannot honour max_size"),
        ("all", {"costs": [1] * 8, "max_cost": 3}, "cannot honour max_cost"),
        ("ea", {"costs": [1] * 8}, "only with max_cost"),
        (mdep.MDEP(pick="margin"), {"tolerance": 0.1}, "tolerance"),
        (mdep.MDEP("nsga4"), {}, "optimizer"),
        (mdep.MDEP(objectives=("error",)), {}, "objectives"),
        (mdep.MDEP(objectives=("error", "size", "speed")), {}, "objectives"),
        (mdep.MDEP(population_size=1), {}, "population_size"),
        (mdep.MDEP(n_generations=0), {}, "n_generations"),
        (mdep.MDEP(crossover_probability=2), {}, "crossover_probability"),
        (mdep.MDEP(mutation_probability=np.nan), {}, "mutation_probability"),
        (mdep.MDEP(pick="best"), {}, "pick"),
        (mdep.MDEP(first_population="small"), {}, "first_population"),
        (mdep.PEP(n_iterations=0), {}, "n_iterations"),
        (mdep.EA(n_evaluations=1.5), {}, "n_evaluations"),
        (mdep.DREP(shares=[0]), {}, "shares"),
        (mdep.DREP(shares=0.3), {}, "shares"),
        (mdep.MarginDistance(form="mild"), {}, "form"),
        (mdep.TopK(0), {}, "k must"),
        (mdep.MDEP, {}, "instance"),
        ("cepcv", {}, "CEPCVClassifier"),
    ],
)
def test_what_a_method_cannot_do_is_refused(method, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdep.select(*simulated_pool(30, 8), method, **options)


def test_a_method_of_ones_own():
    class Prefixes(mdep.Method):
        def search(self, problem):
            return np.tri(problem.n_members, dtype=bool)

    class Broken(mdep.Method):
        def search(self, problem):
            return [[0, 1]]

    indices = mdep.select(*simulated_pool(200, 20), Prefixes(), max_size=7).indices
    assert indices.tolist() == list(range(len(indices))) and 1 < len(indices) <= 7
    with pytest.raises(ValueError, match="boolean array"):
        mdep.select(*simulated_pool(200, 20), Broken())
