"""MDEP as one would write it with pymoo or pymoors, and a fair way to compare fronts.

The peers get the same first population rule, operators, repair and budget as mdep.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import moocore
import numpy as np
from numpy.typing import NDArray
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions

Array: TypeAlias = NDArray[Any]  # not mdep's, whose import pymoo's time must not hold
POPULATION, GENERATIONS, CROSSOVER = 100, 500, 0.7
WORST_RATIO = 1e5


class MatrixObjective:
    """The three objectives of a whole population, by one float32 matrix product."""

    def __init__(self, predictions: Array, y: Array) -> None:
        self.n_members, self.y = predictions.shape[1], y
        self.n_classes = max(int(y.max()) + 1, 2)
        if self.n_classes > 2:
            ballots = predictions.T[:, None] == np.arange(self.n_classes)[:, None]
            self.table = ballots.reshape(self.n_members, -1).astype(np.float32)
        elif predictions.ndim == 3:
            self.table = (2 * predictions[np.arange(len(y)), :, y].T - 1).astype(
                np.float32, order="C"
            )
        else:
            self.table = np.where(
                np.equal(predictions.T, y), np.float32(1), np.float32(-1)
            )

    def __call__(self, masks: Array) -> Array:
        sizes = masks.sum(axis=1)
        leads = masks.astype(np.float32) @ self.table
        if self.n_classes == 2:
            halves = np.count_nonzero(leads < -1e-5, axis=1)
            halves += np.count_nonzero(leads <= 1e-5, axis=1)
            errors = halves / (2 * len(self.y))
        else:
            totals = leads.reshape(len(masks), self.n_classes, -1)
            rows = np.arange(len(self.y))
            own = totals[:, self.y, rows]
            totals[:, self.y, rows] = -1
            leads = own - totals.max(axis=1)
            n_tied = (totals == own[:, None]).sum(axis=1, dtype=np.int8)
            errors = 1 - ((leads >= 0) / (n_tied + 1)).mean(axis=1)
        means = leads.mean(axis=1)
        ratios = leads.std(axis=1, ddof=1) / np.maximum(means, 1e-9)
        return np.column_stack(
            [errors, np.where(means > 0, ratios, WORST_RATIO), sizes]
        )


def first_population(
    objective: MatrixObjective, size: int, generator: np.random.Generator
) -> Array:
    """Return the non-dominated single members, and random subsets."""
    singles = np.eye(objective.n_members, dtype=bool)
    values = np.vstack([objective(part) for part in np.array_split(singles, 10)])
    best = singles[moocore.is_nondominated(values, keep_weakly=True)][:size]
    others = generator.random((size - len(best), objective.n_members)) < 0.5
    return np.vstack([best, others])


class MutateAgain(Repair):
    """Mutate a child until it has two members."""

    def __init__(self, generator: np.random.Generator) -> None:
        super().__init__()
        self.generator, self.has_started = generator, False

    def _do(self, problem: Problem, masks: Array, **_: Any) -> Array:
        while self.has_started and (small := masks.sum(axis=1) <= 1).any():
            masks[small] ^= (
                self.generator.random(masks[small].shape) < 1 / problem.n_var
            )
        self.has_started = True  # the first population keeps its single members
        return masks


class Pruning(Problem):
    def __init__(self, objective: MatrixObjective, units: Array) -> None:
        super().__init__(n_var=objective.n_members, n_obj=3, xl=0, xu=1, vtype=bool)
        self.objective, self.units = objective, units

    def _evaluate(self, masks: Array, out: dict[str, Any], **_: Any) -> None:
        out["F"] = self.objective(masks) / self.units


def run_pymoo(
    predictions: Array,
    y: Array,
    seed: int,
    optimizer: str = "nsga3",
    n_generations: int = GENERATIONS,
    drop_repeats: bool = False,
) -> Array:
    """Return the masks of pymoo's last population."""
    objective = MatrixObjective(predictions, y)
    generator = np.random.default_rng(seed)
    directions = get_reference_directions("das-dennis", 3, n_partitions=12)
    size = len(directions) if optimizer == "moead" else POPULATION
    first = first_population(objective, size, generator)
    units = np.ones(3)
    parts = {
        "sampling": first,
        "crossover": UniformCrossover(prob=CROSSOVER),
        "mutation": BitflipMutation(prob=1.0, prob_var=1 / objective.n_members),
        "repair": MutateAgain(generator),
    }
    if optimizer == "nsga3":
        algorithm = NSGA3(directions, size, eliminate_duplicates=drop_repeats, **parts)
    elif optimizer == "nsga2":
        algorithm = NSGA2(size, eliminate_duplicates=drop_repeats, **parts)
    else:  # pymoo's MOEA/D does not scale the objectives, so we do it for it
        algorithm = MOEAD(directions, **parts)
        units = np.ptp(objective(first), axis=0)
    budget = ("n_eval", POPULATION * n_generations)
    stop = budget if optimizer == "moead" else ("n_gen", n_generations)
    return minimize(Pruning(objective, units), algorithm, stop, seed=seed).pop.get("X")


def run_pymoors(predictions: Array, y: Array, seed: int) -> Array:
    """Return the masks of the last population of pymoors' NSGA-II.

    It starts from random subsets alone and has no repair, which only saves it time.
    """
    import pymoors

    objective = MatrixObjective(predictions, y)

    def fitness(genes: Array) -> Array:
        values = objective(genes)
        values[values[:, 2] == 0] = WORST_RATIO
        return values

    algorithm = pymoors.Nsga2(
        sampler=pymoors.RandomSamplingBinary(),
        crossover=pymoors.UniformBinaryCrossover(),
        mutation=pymoors.BitFlipMutation(gene_mutation_rate=1 / objective.n_members),
        fitness_fn=fitness,
        num_vars=objective.n_members,
        population_size=POPULATION,
        num_offsprings=POPULATION,
        num_iterations=GENERATIONS - 1,
        mutation_rate=1.0,
        crossover_rate=CROSSOVER,
        duplicates_cleaner=pymoors.ExactDuplicatesCleaner(),
        verbose=False,
        seed=seed,
    )
    algorithm.run()
    masks = np.asarray(algorithm.population.genes) > 0.5
    return masks[masks.any(axis=1)]


def hypervolume_ratio(ours: list[Array], theirs: list[Array]) -> float:
    """Divide our mean hypervolume by theirs, over some runs' objective values.

    Objectives are scaled to the box of all runs' fronts, with the reference at 1.1.
    """
    fronts = [moocore.filter_dominated(values) for values in ours + theirs]
    low = np.vstack(fronts).min(axis=0)
    span = np.ptp(np.vstack(fronts), axis=0)
    scaled = [(front - low) / np.where(span > 0, span, 1) for front in fronts]
    volumes = [moocore.hypervolume(front, ref=[1.1] * len(low)) for front in scaled]
    return float(np.mean(volumes[: len(ours)]) / np.mean(volumes[len(ours) :]))
