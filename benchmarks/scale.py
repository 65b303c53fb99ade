"""Large problems: threads, memory, growth, and the first population."""

from __future__ import annotations

import multiprocessing
import resource
import sys
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import mdep
from benchmarks.common import large_pool, load_set, peak_bytes, timed
from mdep.estimators.trainer import bagged_trees
from mdep.support.checks import Array

QUIET: dict[str, Any] = {"random_state": 0, "progress": False}


def threads() -> dict[str, Any]:
    """Alternate between one thread and two on the large case."""
    pool = large_pool(100_000, 1000)
    mdep.select(*pool, mdep.MDEP(n_generations=2))
    runs = [timed(mdep.select, *pool, n_jobs=n_jobs, **QUIET) for n_jobs in [1, 2] * 20]
    return {
        "one_seconds": np.median([seconds for seconds, _ in runs[::2]]),
        "two_seconds": np.median([seconds for seconds, _ in runs[1::2]]),
        "identical": all(found.front.equals(runs[0][1].front) for _, found in runs),
    }


def prune_a_large_forest() -> int:
    """Return the peak memory of a process that trains and prunes 500 soft trees."""
    X, y = make_classification(105_000, n_informative=12, n_classes=10, random_state=0)
    forest = RandomForestClassifier(500, min_samples_leaf=10, random_state=0)
    forest.fit(X[:5000], y[:5000])
    mdep.prune(forest, X[5000:], y[5000:], mdep.MDEP(n_generations=5), **QUIET)
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def memory() -> dict[str, Any]:
    """Measure `select` on the large case, and `prune` on a large forest."""
    with multiprocessing.get_context("spawn").Pool(1) as process:
        forest_bytes = process.apply(prune_a_large_forest)
    pool = large_pool(100_000, 1000)
    mdep.select(*pool, mdep.MDEP(n_generations=2))
    return {
        "input_bytes": pool[0].nbytes,
        "select_bytes": peak_bytes(mdep.select, *pool, **QUIET),
        "forest_bytes": forest_bytes,
    }


def growth() -> list[dict[str, Any]]:
    """Measure time and memory as the rows grow, and as the members do."""
    mdep.select(*large_pool(100, 10))
    results = []
    for n_rows, n_members in [
        (10**3, 100),
        (10**4, 100),
        (10**5, 100),
        (10**6, 100),
        (10**4, 1000),
        (10**4, 10**4),
    ]:
        pool = large_pool(n_rows, n_members)
        results.append(
            {
                "rows": n_rows,
                "members": n_members,
                "seconds": np.median(
                    [timed(mdep.select, *pool, **QUIET)[0] for _ in range(3)]
                ),
                "bytes": peak_bytes(mdep.select, *pool, **QUIET),
            }
        )
    return results


def try_starts(name: str, votes: Array, y: Array) -> list[dict[str, Any]]:
    """Choose on the even rows and test on the odd, from ever more of the members."""
    methods = {
        "random start": mdep.MDEP(),
        "greedy start": mdep.MDEP(first_population="greedy"),
        "Reduce-Error": mdep.ReduceError(),
    }
    results = []
    for n_members in [100, 1000, 3000]:
        for label, method in methods.items():
            found = mdep.select(votes[::2, :n_members], y[::2], method, **QUIET)
            test = mdep.select(votes[1::2, found.indices], y[1::2], "all")
            results.append(
                {
                    "pool": f"{name}, {n_members:,}",
                    "method": label,
                    "size": len(found.indices),
                    "validation": found.front["error"].min(),
                    "at most 15": found.front.query("size <= 15")["error"].min(),
                    "test": test.front["error"][0],
                }
            )
    return results


def large_pools() -> list[dict[str, Any]]:
    """Compare the two first populations with Reduce-Error, on five splits."""
    (X, y) = load_set("spambase")
    simulated = large_pool(100_000, 3000)
    results = []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(y))
        training, rest = np.split(order, [len(y) // 3])
        pool = bagged_trees().set_params(n_estimators=3000, random_state=seed)
        votes = mdep.member_predictions(pool.fit(X[training], y[training]), X[rest])
        results += try_starts("spambase", votes.argmax(axis=2), y[rest])
    for seed in range(5):
        results += try_starts("simulated", simulated[0][seed::5], simulated[1][seed::5])
    return results
