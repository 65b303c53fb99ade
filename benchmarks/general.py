"""The optimizers on problems with no ensemble in them, against pymoo's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.core.problem import Problem
from pymoo.indicators.igd import IGD
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

import mdep
from benchmarks import peers
from benchmarks.common import timed
from mdep.support.checks import Array


def dtlz() -> list[dict[str, Any]]:
    """Store pymoo's IGD on DTLZ1 and DTLZ2, at the customary budgets.

    The NSGA-III chapter runs our side.
    """
    results = []
    for name, n_objectives, n_variables, size, n_generations in [
        ("dtlz1", 3, 7, 92, 400),
        ("dtlz2", 3, 12, 92, 250),
        ("dtlz1", 5, 9, 212, 600),
        ("dtlz2", 5, 14, 212, 350),
    ]:
        problem = get_problem(name, n_var=n_variables, n_obj=n_objectives)
        n_parts = 12 if n_objectives == 3 else 6
        rays = get_reference_directions(
            "das-dennis", n_objectives, n_partitions=n_parts
        )
        measure = IGD(problem.pareto_front(rays))
        runs = (
            minimize(problem, NSGA3(rays, size), ("n_gen", n_generations), seed=seed)
            for seed in range(31)
        )
        results.append(
            {
                "name": name,
                "n_objectives": n_objectives,
                "n_variables": n_variables,
                "population_size": size,
                "n_generations": n_generations,
                "distances": [measure(run.pop.get("F")) for run in runs],
            }
        )
    return results


def make_knapsack(seed: int) -> Callable[[Array], Array]:
    """Return the objectives of 100 items: their weight, and three profits, negated."""
    items = np.random.default_rng(seed).integers(10, 101, size=(100, 4))
    table = items * np.array([1.0, -1, -1, -1])
    return lambda masks: masks @ table


class Knapsack(Problem):
    def __init__(self, function: Callable[[Array], Array]) -> None:
        super().__init__(n_var=100, n_obj=4, xl=0, xu=1, vtype=bool)
        self.function = function

    def _evaluate(self, masks: Array, out: dict[str, Any], **_: Any) -> None:
        out["F"] = self.function(masks)


def pymoo_knapsack(
    function: Callable[[Array], Array], seed: int, drop_repeats: bool
) -> Array:
    """Return the values of pymoo's last population, with our operators and budget."""
    algorithm = NSGA3(
        get_reference_directions("das-dennis", 4, n_partitions=6),
        peers.POPULATION,
        sampling=BinaryRandomSampling(),
        crossover=UniformCrossover(prob=peers.CROSSOVER),
        mutation=BitflipMutation(prob=1.0, prob_var=0.01),
        eliminate_duplicates=drop_repeats,
    )
    stop = ("n_gen", peers.GENERATIONS)
    return minimize(Knapsack(function), algorithm, stop, seed=seed).pop.get("F")


def knapsack() -> dict[str, Any]:
    """Race `minimize` on ten knapsacks, against pymoo at both of its settings."""
    mdep.minimize(make_knapsack(0), 100, n_generations=2)
    results = {}
    for name, drop_repeats in [("dropping", True), ("keeping", False)]:
        runs = []
        for seed in range(10):
            function = make_knapsack(seed)
            peer_seconds, theirs = timed(pymoo_knapsack, function, seed, drop_repeats)
            seconds, found = timed(mdep.minimize, function, 100, random_state=seed)
            volume = peers.hypervolume_ratio([found.values], [theirs])
            runs.append([seconds, peer_seconds, volume])
        table = np.array(runs)
        results[f"pymoo's NSGA-III, {name} duplicates"] = {
            "runs": len(runs),
            "mdep_seconds": np.median(table[:, 0]),
            "peer_seconds": np.median(table[:, 1]),
            "hypervolume": table[:, 2].mean(),
        }
    return results
