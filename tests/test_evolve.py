"""The optimizers' parts against pymoo's, and their results against enumeration."""

import numpy as np
import pytest
from pymoo.algorithms.moo.nsga3 import HyperplaneNormalization, associate_to_niches
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from pymoo.util.ref_dirs import get_reference_directions

import mdep
from benchmarks import peers
from mdep.evolve import nsga3
from mdep.evolve.nsga2 import crowding_distances
from mdep.evolve.operators import breed, make_state
from mdep.evolve.sorting import pareto_front, rank_points
from mdep.methods.problem import make_problem
from mdep.support.bits import pack, unpack
from mdep.support.examples import simulated_pool
from mdep.votes.reading import make_votes


def points(seed, n_objectives):
    """Continuous points for even seeds, and points with many ties for odd ones."""
    generator = np.random.default_rng(seed)
    values = generator.random((generator.integers(5, 200), n_objectives))
    return np.floor(values * 6) if seed % 2 else values * [0.5, 3, 100][:n_objectives]


@pytest.mark.parametrize("n_objectives", [2, 3])
def test_sorting_agrees_with_pymoo(n_objectives):
    for seed in range(30):
        values = points(seed, n_objectives)
        values[::7, 1] = np.inf if seed % 3 == 0 else values[::7, 1]
        ranks = NonDominatedSorting().do(values.clip(max=1e9), return_rank=True)[1]
        assert np.array_equal(rank_points(values), ranks)
        assert set(pareto_front(values, keep_equal=True)) == set(
            np.flatnonzero(ranks == 0)
        )
        assert len(pareto_front(values)) == len(np.unique(values[ranks == 0], axis=0))


@pytest.mark.parametrize(
    ("n_objectives", "n_parts"), [(2, 1), (2, 99), (3, 1), (3, 12)]
)
def test_directions_agree_with_pymoo(n_objectives, n_parts):
    theirs = get_reference_directions("das-dennis", n_objectives, n_partitions=n_parts)
    np.testing.assert_allclose(
        nsga3.das_dennis(n_objectives, n_parts), theirs, atol=1e-12
    )


@pytest.mark.parametrize("n_objectives", [2, 3])
@pytest.mark.parametrize("seed", range(20))
def test_normalisation_and_association_agree_with_pymoo(n_objectives, seed):
    theirs = HyperplaneNormalization(n_objectives)
    memory = nsga3.fresh_memory(n_objectives)
    directions = nsga3.directions_for(100, n_objectives)
    for generation in range(4):
        values = points(seed + 100 * generation, n_objectives)
        ranks = rank_points(values)
        theirs.update(values, nds=np.flatnonzero(ranks == 0))
        nadir = nsga3.find_nadir(values, ranks, memory)
        np.testing.assert_allclose(memory[0], theirs.ideal_point)
        if np.linalg.matrix_rank(theirs.extreme_points - memory[0]) == n_objectives:
            np.testing.assert_allclose(nadir, theirs.nadir_point)
        else:  # there is no plane, though rounding can let pymoo find one
            worst = values[ranks == 0].max(axis=0)
            np.testing.assert_allclose(
                nadir, np.where(worst - memory[0] > 1e-6, worst, values.max(axis=0))
            )
        np.testing.assert_allclose(memory[2:], theirs.extreme_points)
        _, distances, matrix = associate_to_niches(values, directions, memory[0], nadir)
        niches, squares = nsga3.associate(
            values, memory[0], nadir, nsga3.unit_directions(directions)
        )
        np.testing.assert_allclose(np.sqrt(squares), distances, atol=1e-7)
        np.testing.assert_allclose(
            matrix[np.arange(len(values)), niches], distances, atol=1e-7
        )


@pytest.mark.parametrize("n_objectives", [2, 3])
def test_crowding_agrees_with_pymoo(n_objectives):
    values = points(0, n_objectives)
    ranks = rank_points(values)
    ours = crowding_distances(values, ranks) / n_objectives
    for rank in np.flatnonzero(np.bincount(ranks) > 2):
        np.testing.assert_allclose(
            ours[ranks == rank], calc_crowding_distance(values[ranks == rank])
        )


def test_children_follow_the_papers_probabilities():
    def children(crossover, mutation):
        subsets = pack(
            np.repeat([[False, True] * 500, [True, False] * 500] * 2, 500, axis=0)
        )
        state = make_state(np.random.default_rng(0))
        nobody = np.empty((0, 0), np.int64)
        breed(
            subsets,
            np.zeros(1000),
            nobody,
            state,
            1000,
            crossover,
            mutation,
            1000,
            np.ones(1000),
            np.inf,
        )
        masks = unpack(subsets, 1000)
        distances = (masks[1000:] != masks[0]).sum(axis=1)
        return np.minimum(distances, 1000 - distances)  # from the nearer parent

    assert children(0.0, 0.0).max() == 0
    assert children(1.0, 0.0).mean() == pytest.approx(487, abs=10)
    # Copies are drawn again, so the flips are Poisson(1), given at least one.
    assert children(0.0, 1.0).mean() == pytest.approx(1 / (1 - np.exp(-1)), abs=0.25)


@pytest.mark.parametrize("optimizer", ["nsga3", "nsga2", "moead"])
@pytest.mark.parametrize(
    "objectives", [("error", "margin_ratio", "size"), ("error", "size")]
)
@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_enumerated_front(optimizer, objectives, seed):
    predictions, y = simulated_pool(250, 12, seed=seed)
    problem = make_problem(make_votes(predictions, y))
    everything = problem.score(np.arange(1, 4096, dtype=np.uint64)[:, None])
    everything = everything[:, [0, 1, 2] if len(objectives) == 3 else [0, 2]]
    front = everything[
        NonDominatedSorting().do(everything, only_non_dominated_front=True)
    ]
    method = mdep.MDEP(optimizer, objectives=objectives)
    found = mdep.select(predictions, y, method, random_state=seed).front[
        list(objectives)
    ]
    front = np.unique(front, axis=0)
    assert (front[:, None] == found.to_numpy()).all(axis=2).any(axis=1).mean() >= 0.9


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_benchmarks_peer_solves_the_same_problem(n_classes):
    predictions, y = simulated_pool(300, 20, n_classes)
    masks = np.random.default_rng(0).random((30, 20)) < 0.5
    ours = make_problem(make_votes(predictions, y)).evaluate(masks)
    np.testing.assert_allclose(
        peers.MatrixObjective(predictions, y)(masks), ours, rtol=1e-5
    )
