"""Each part of the optimizers: compiled against plain, and plain against pymoo."""

from collections import Counter

import moocore
import numpy as np
import pytest
from pymoo.algorithms.moo import nsga3 as their_nsga3
from pymoo.decomposition.tchebicheff import Tchebicheff
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from pymoo.util.ref_dirs import get_reference_directions
from scipy import stats

from mdep.evolve import moead, nsga2, nsga3
from mdep.evolve.breeding import breed
from mdep.evolve.sorting import pareto_front, rank_points
from mdep.evolve.variation import make_children
from mdep.methods.population import breed_subsets
from mdep.metrics.pareto import hypervolume, is_non_dominated, pareto_ranks
from mdep.support.bits import pack, unpack
from mdep.support.generator import make_state

COUNTS = [2, 3, 4, 7, 10]
NOBODY = np.empty((0, 0), np.int64)


def points(seed, n_objectives, infinite=False):
    """Continuous points for even seeds, and points with many ties for odd ones."""
    generator = np.random.default_rng(seed)
    values = generator.random((2 * generator.integers(5, 100), n_objectives))
    scales = np.resize([0.5, 3, 100], n_objectives)
    values = np.floor(values * 6) if seed % 2 else values * scales
    if infinite:
        values[generator.random(values.shape) < 0.04] = np.inf
    return values


@pytest.mark.parametrize("n_objectives", COUNTS)
def test_sorting(n_objectives):
    for seed in range(30):
        values = points(seed, n_objectives, infinite=seed % 3 == 0)
        ranks = NonDominatedSorting().do(values.clip(max=1e9), return_rank=True)[1]
        assert np.array_equal(pareto_ranks(values), ranks)
        assert np.array_equal(rank_points(values), ranks)
        assert np.array_equal(is_non_dominated(values), ranks == 0)
        front = sorted(pareto_front(values, keep_equal=True))
        assert front == np.flatnonzero(ranks == 0).tolist()
        assert len(pareto_front(values)) == len(np.unique(values[front], axis=0))


@pytest.mark.parametrize("n_objectives", [2, 3, 4])
@pytest.mark.parametrize("seed", [0, 1])
def test_hypervolume(n_objectives, seed):
    values = points(seed, n_objectives)[:20]
    reference = 0.9 * values.max(axis=0)
    expected = moocore.hypervolume(values, ref=reference)
    assert hypervolume(values, reference) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n_objectives", "n_parts"), [(2, 1), (2, 99), (3, 1), (3, 12), (6, 3)]
)
def test_directions(n_objectives, n_parts):
    theirs = get_reference_directions("das-dennis", n_objectives, n_partitions=n_parts)
    ours = nsga3.das_dennis(n_objectives, n_parts)
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("n_objectives", range(2, 11))
def test_directions_fit_the_population_and_reach_the_middle(n_objectives):
    directions = nsga3.directions_for(100, n_objectives)
    assert 60 < len(np.unique(directions, axis=0)) == len(directions) <= 100
    assert np.allclose(directions.sum(axis=1), 1) and directions.all(axis=1).any()


@pytest.mark.parametrize("n_objectives", [2, 3, 5])
@pytest.mark.parametrize("seed", range(20))
def test_normalisation_and_association_agree_with_pymoo(n_objectives, seed):
    theirs = their_nsga3.HyperplaneNormalization(n_objectives)
    ideal, _, extremes = memory = nsga3.fresh_memory(n_objectives)
    directions = nsga3.directions_for(100, n_objectives)
    for generation in range(4):
        values = points(seed + 100 * generation, n_objectives)
        ranks = pareto_ranks(values)
        theirs.update(values, nds=np.flatnonzero(ranks == 0))
        nadir = nsga3.nadir_point(values, ranks, *memory)
        np.testing.assert_allclose(ideal, theirs.ideal_point)
        np.testing.assert_allclose(extremes, theirs.extreme_points)
        if np.linalg.matrix_rank(extremes - ideal) == n_objectives:
            np.testing.assert_allclose(nadir, theirs.nadir_point)
        else:  # there is no plane, though rounding can let pymoo find one
            worst = values[ranks == 0].max(axis=0)
            expected = np.where(worst - ideal > 1e-6, worst, values.max(axis=0))
            np.testing.assert_allclose(nadir, expected)
        _, distances, matrix = their_nsga3.associate_to_niches(
            values, directions, ideal, nadir
        )
        units = nsga3.unit_directions(directions)
        niches, squares = nsga3.associate(values, ideal, nadir, units)
        np.testing.assert_allclose(np.sqrt(squares), distances, atol=1e-7)
        found = matrix[np.arange(len(values)), niches]
        np.testing.assert_allclose(found, distances, atol=1e-7)


@pytest.mark.parametrize("n_objectives", COUNTS)
@pytest.mark.parametrize("seed", range(12))
def test_compiled_normalisation_and_association_equal_plain(n_objectives, seed):
    plain, fast = nsga3.fresh_memory(n_objectives), nsga3.fresh_memory(n_objectives)
    units = nsga3.unit_directions(nsga3.directions_for(100, n_objectives))
    for generation in range(4):
        values = points(seed + 100 * generation, n_objectives, infinite=seed % 3 == 0)
        if seed % 2:  # keep the ties in one objective, and off the edge of no plane
            values[:, 1:] += np.random.default_rng(seed).random(values[:, 1:].shape)
        if seed == 6 and generation == 0:
            values[:, 1] = np.inf
        ranks = pareto_ranks(values)
        nadir = nsga3.nadir_point(values, ranks, *plain)
        np.testing.assert_allclose(nsga3.find_nadir(values, ranks, *fast), nadir)
        np.testing.assert_equal(fast, plain)
        expected = nsga3.associate(values, plain[0], nadir, units)
        found = nsga3.find_niches(values, plain[0], nadir, units)
        np.testing.assert_allclose(found[1], expected[1], atol=1e-9)
        points_seen = nsga3.normalise(values, plain[0], nadir)
        dots = [
            np.sum(points_seen * units[each[0]], axis=1) for each in [found, expected]
        ]
        np.testing.assert_allclose(*dots)  # the niches are the same, or tie


# Direction 0 has two points admitted, direction 1 has one, and 2 and 3 have none.
RANKS = np.array([0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2])
NICHES = np.array([0, 0, 1, 0, 1, 1, 2, 2, 2, 3, 3, 4])
DISTANCES = np.array([1, 1, 1, 0.1, 0.2, 0.3, 0.9, 0.4, 0.8, 0.5, 0.6, 0])


def compiled_niching(n_places, generator):
    state = make_state(generator)
    return nsga3.fill_niches(RANKS, NICHES, DISTANCES, 5, n_places, state)


def plain_niching(n_places, generator):
    return nsga3.niching(RANKS, NICHES, DISTANCES, n_places, generator)


@pytest.mark.parametrize("niching", [plain_niching, compiled_niching])
@pytest.mark.parametrize(
    ("n_places", "chances"),
    [
        (3, {}),
        (4, {7: 1 / 2, 9: 1 / 2}),
        (5, {7: 1, 9: 1}),
        (6, {7: 1, 9: 1, 4: 1 / 6, 5: 1 / 6, 6: 1 / 6, 8: 1 / 6, 10: 1 / 3}),
        (8, {7: 1, 9: 1, 4: 1 / 2, 5: 1 / 2, 6: 1 / 2, 8: 1 / 2, 10: 1}),
        (11, dict.fromkeys(range(3, 11), 1)),
    ],
)
def test_niching_admits_each_point_with_the_right_chance(niching, n_places, chances):
    generator = np.random.default_rng(0)
    counts = Counter(int(i) for _ in range(1500) for i in niching(n_places, generator))
    shares = {point: count / 1500 for point, count in counts.items()}
    assert shares == pytest.approx({0: 1, 1: 1, 2: 1, **chances}, abs=0.045)


@pytest.mark.parametrize("n_objectives", [2, 3, 5])
def test_nsga3_keeps_the_point_on_each_ray_at_any_scale(n_objectives):
    rays = nsga3.directions_for(35, n_objectives)
    crowd = np.random.default_rng(0).dirichlet([20] * n_objectives, len(rays))
    values = 7 + np.vstack([crowd, rays]) * np.logspace(-1, 2, n_objectives)
    generator, expected = np.random.default_rng(0), len(rays) + np.arange(len(rays))
    optimizer = nsga3.NSGA3(len(rays), generator)
    optimizer.start(values[: len(rays)])
    assert np.array_equal(optimizer.survive(values), expected)
    memory = nsga3.fresh_memory(n_objectives)
    assert np.array_equal(nsga3.nsga3_survivors(values, memory, generator), expected)


@pytest.mark.parametrize("n_objectives", COUNTS)
def test_crowding(n_objectives):
    values = points(0, n_objectives)
    ranks = pareto_ranks(values)
    plain = nsga2.crowding(values, ranks) / n_objectives
    for rank in np.flatnonzero(np.bincount(ranks) > 2):
        theirs = calc_crowding_distance(values[ranks == rank])
        np.testing.assert_allclose(plain[ranks == rank], theirs)
    for seed in range(8):
        values = points(seed, n_objectives, infinite=seed > 3)
        ranks = pareto_ranks(values)
        np.testing.assert_allclose(
            nsga2.crowding_distances(values, ranks), nsga2.crowding(values, ranks)
        )


def test_nsga2_keeps_and_mates_by_rank_and_then_by_room():
    values = np.array([[2.0, 5], [0, 10], [11, 11], [3, 4], [1, 6], [10, 0]])
    optimizer = nsga2.NSGA2(4, np.random.default_rng(0))
    assert optimizer.survive(values).tolist() == [1, 3, 4, 5]
    assert optimizer.standing.argsort(kind="stable").tolist() == [0, 3, 1, 2]


@pytest.mark.parametrize("n_objectives", COUNTS)
@pytest.mark.parametrize("seed", range(4))
def test_moead_gives_each_place_the_best_that_it_is_offered(n_objectives, seed):
    values = points(seed, n_objectives, infinite=seed > 1)
    size = len(values) // 2
    optimizer = moead.MOEAD(size, np.random.default_rng(0))
    optimizer.start(values[:size])
    weights, neighbours = optimizer.weights, optimizer.neighbours
    plain = moead.replacement(values, weights, neighbours, optimizer.ideal.copy())
    assert np.array_equal(optimizer.survive(values), plain) and (plain >= size).any()
    if seed == 0:
        ideal = values.min(axis=0)
        scaled = (values - ideal) / (values[:size].max(axis=0) - ideal)
        measures = Tchebicheff().do(scaled, weights, "many_to_many")
        for place, holder in enumerate(plain):
            offered = size + np.flatnonzero((neighbours == place).any(axis=1))
            assert measures[holder, place] == measures[[place, *offered], place].min()


PARENTS = np.repeat([[False, True] * 500, [True, False] * 500], 500, axis=0)


def compiled_children(parents, crossover, mutation, standing=None, neighbours=NOBODY):
    subsets, state = (
        pack(np.tile(parents, (2, 1))),
        make_state(np.random.default_rng(0)),
    )
    standing = np.zeros(len(parents)) if standing is None else standing
    breed(parents.shape[1], crossover, mutation, subsets, standing, neighbours, state)
    return unpack(subsets[len(parents) :], parents.shape[1])


def plain_children(parents, crossover, mutation):
    return make_children(parents, np.random.default_rng(0), crossover, mutation)


def distances_from_a_parent(children):
    distances = (children != PARENTS[0]).sum(axis=1)
    return np.minimum(distances, 1000 - distances)


@pytest.mark.parametrize("children", [plain_children, compiled_children])
def test_crossover_mixes_evenly_and_gives_siblings_the_opposite(children):
    assert distances_from_a_parent(children(PARENTS, 0.0, 0.0)).max() == 0
    crossed = children(PARENTS, 1.0, 0.0)
    mixed = crossed[distances_from_a_parent(crossed) > 0]
    has_opposite = np.all(mixed[:-1] == ~mixed[1:], axis=1)
    assert len(mixed) > 400 and has_opposite.mean() == pytest.approx(0.5, abs=0.01)
    from_first = (mixed[::2] == PARENTS[0]).sum(axis=1)
    assert from_first.mean() == pytest.approx(500, abs=4)
    assert from_first.std() == pytest.approx(stats.binom(1000, 0.5).std(), rel=0.15)


def test_the_operators_are_applied_at_their_rates():
    plain = distances_from_a_parent(plain_children(PARENTS, 0.7, 1.0))
    assert np.mean(plain > 100) == pytest.approx(0.7 / 2, abs=0.06)  # half are twins
    assert plain[plain < 100].mean() == pytest.approx(1, abs=0.12)
    # Copies are drawn again, so the flips are Poisson(1), given at least one.
    flips = distances_from_a_parent(compiled_children(PARENTS, 0.0, 1.0))
    assert flips.min() == 1
    assert flips.mean() == pytest.approx(1 / (1 - np.exp(-1)), abs=0.25)
    varied = np.random.default_rng(0).random((1000, 1000)) < 0.5
    signs = 2.0 * compiled_children(varied, 0.7, 1.0) - 1
    is_crossed = (signs @ (2.0 * varied.T - 1)).max(axis=1) < 900
    assert is_crossed.mean() == pytest.approx(0.7 / (1 - 0.3 / np.e), abs=0.05)


def test_parents_are_drawn_by_standing_or_from_the_neighbours():
    parents = np.random.default_rng(0).random((400, 300)) < 0.5

    def drawn(**mating):
        children = compiled_children(parents, 0.0, 1.0, **mating)
        return (children[:, None] == parents).sum(axis=2).argmax(axis=1)

    assert drawn().mean() == pytest.approx(200, abs=20)
    assert drawn(standing=np.arange(400.0)).mean() == pytest.approx(400 / 3, abs=20)
    neighbours = (np.arange(400)[:, None] + np.arange(5)) % 400
    is_near = (drawn(neighbours=neighbours)[:, None] == neighbours).any(axis=1)
    assert is_near.mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("max_size", "max_cost"), [(40, np.inf), (3, np.inf), (40, 30.0)]
)
def test_repair_gives_children_two_members_and_keeps_them_in_budget(max_size, max_cost):
    parents = np.vstack([np.eye(40, dtype=bool)[:20], np.tri(40, dtype=bool)[20:]])
    subsets, costs = pack(np.tile(parents, (2, 1))), np.linspace(1, 3, 40)
    state = make_state(np.random.default_rng(0))
    for _ in range(20):
        breed_subsets(
            40,
            0.7,
            1.0,
            max_size,
            costs,
            max_cost,
            subsets,
            np.zeros(40),
            NOBODY,
            state,
        )
        children = unpack(subsets[40:], 40)
        assert set(children.sum(axis=1)) <= set(range(2, max_size + 1))
        assert (children @ costs <= max_cost + 1e-9).all()  # sums differ by their order
