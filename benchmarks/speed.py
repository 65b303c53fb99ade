"""`select` against its peers, and our methods against each other."""

from __future__ import annotations

import cProfile
import pstats
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import mdep
from benchmarks import peers
from benchmarks.common import (
    large_pool,
    load_set,
    median_seconds,
    peak_bytes,
    real_pool,
    timed,
)
from mdep.estimators.trainer import bagged_trees
from mdep.methods.registry import METHODS
from mdep.support.checks import Array

STEPS = {
    "score": [
        "score_hard_votes",
        "sum_bit_rows",
        "sum_panel",
        "finish_leads",
        "list_members",
    ],
    "survive": ["select_survivors", "keep_rows"],
    "breed": ["breed_subsets"],
}


def race(
    pool: tuple[Array, Array], n_runs: int, peer: str = "nsga3", **options: Any
) -> dict[str, Any]:
    """Alternate between one run of the peer and three of ours, all with new seeds."""
    method = mdep.MDEP("nsga2" if peer == "pymoors" else peer)
    objective = peers.MatrixObjective(*pool)
    mdep.select(*pool, mdep.MDEP(method.optimizer, n_generations=2))
    ours, theirs = [], []
    for run in range(n_runs):
        if peer == "pymoors":
            theirs.append(timed(peers.run_pymoors, *pool, run))
        else:
            theirs.append(timed(peers.run_pymoo, *pool, run, peer, **options))
        for seed in range(3 * run, 3 * run + 3):
            ours.append(
                timed(mdep.select, *pool, method, random_state=seed, progress=False)
            )
    fronts = [selection.front.iloc[:, :3].to_numpy() for _, selection in ours]
    return {
        "runs": n_runs,
        "mdep_seconds": np.median([seconds for seconds, _ in ours]),
        "peer_seconds": np.median([seconds for seconds, _ in theirs]),
        "hypervolume": peers.hypervolume_ratio(
            fronts, [objective(masks) for _, masks in theirs]
        ),
    }


def profile(pool: tuple[Array, Array]) -> dict[str, float]:
    """Return the share of one call's time in each compiled step.

    The callback keeps the steps apart, where they would run in one compiled loop.
    """
    method, profiler = mdep.MDEP(callback=lambda *_: None), cProfile.Profile()
    mdep.select(*pool, clone(method).set_params(n_generations=2))
    profiler.runcall(mdep.select, *pool, method, random_state=0, progress=False)
    entries = pstats.Stats(profiler).stats.items()  # type: ignore[attr-defined]
    total = sum(entry[2] for _, entry in entries)
    total -= sum(entry[3] for key, entry in entries if key[2] == "watch")
    return {
        step: sum(entry[2] for key, entry in entries if key[2] in names) / total
        for step, names in STEPS.items()
    }


def against_pymoo() -> dict[str, Any]:
    """Race NSGA-III on five pools."""
    pure, impure = RandomForestClassifier(), RandomForestClassifier(min_samples_leaf=5)
    cases = {
        "spambase, labels": (real_pool("spambase"), 10),
        "spambase, a default forest's probabilities": (real_pool("spambase", pure), 10),
        "spambase, probabilities from leaves of 5 rows": (
            real_pool("spambase", impure),
            10,
        ),
        "letter, 26 classes, labels": (real_pool("letter"), 3),
        "1,000 members, 100,000 rows, labels": (large_pool(100_000, 1000), 2),
    }
    return {
        name: {**race(pool, n_runs), **profile(pool)}
        for name, (pool, n_runs) in cases.items()
    }


def optimizers() -> dict[str, Any]:
    """Race the other optimizers on spambase."""
    pool = real_pool("spambase")
    return {
        "pymoo's NSGA-III, dropping duplicates": race(pool, 5, drop_repeats=True),
        "pymoo's NSGA-II": race(pool, 10, "nsga2"),
        "pymoors' NSGA-II": race(pool, 10, "pymoors"),
        "pymoo's MOEA/D": race(pool, 3, "moead"),
    }


def methods() -> dict[str, Any]:
    """Time every method on spambase."""
    pool = real_pool("spambase")
    return {name: median_seconds(9, mdep.select, *pool, name) for name in METHODS}


def cepcv() -> dict[str, Any]:
    """Time CEPCV on 100,000 queries, against the two things that it cannot avoid."""
    results = {}
    for name in ["spambase", "letter"]:
        X, y = load_set(name)
        generator = np.random.default_rng(0)
        training, validation, test = np.array_split(generator.permutation(len(y)), 3)
        queries = X[generator.choice(test, 100_000)]
        pool = bagged_trees().set_params(random_state=0).fit(X[training], y[training])
        model = mdep.CEPCVClassifier(FrozenEstimator(pool)).fit(
            X[validation], y[validation]
        )
        scaler = StandardScaler().fit(X[validation])
        index = NearestNeighbors(n_neighbors=7).fit(scaler.transform(X[validation]))
        results[name] = {
            "cepcv_seconds": median_seconds(1, model.predict, queries),
            "pool_seconds": median_seconds(1, pool.predict, queries),
            "search_seconds": median_seconds(
                1, index.kneighbors, scaler.transform(queries)
            ),
            "bytes": peak_bytes(model.predict, queries),
            "bytes_at_half": peak_bytes(model.predict, queries[:50_000]),
        }
    return results
