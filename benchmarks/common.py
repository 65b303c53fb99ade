"""Pools to measure on, and instruments."""

from __future__ import annotations

import os
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mdep.adapters.members import member_predictions
from mdep.estimators.trainer import bagged_trees
from mdep.experiments.tasks import encode_features, read_arff
from mdep.rows.arguments import row_blocks
from mdep.support.checks import Array


def load_set(name: str) -> tuple[Array, Array]:
    """Read a whole data set from MDEP_DATA. Classes become codes."""
    features, target = read_arff(Path(os.environ["MDEP_DATA"], f"{name}.arff"))
    y = target.cat.codes if target.dtype == "category" else target
    return encode_features(features), y.to_numpy()


def real_pool(name: str, model: Any = None) -> tuple[Array, Array]:
    """Train on a third of a data set, and return the votes on a second third.

    With no `model`, they are the labels of 100 bagged trees.
    """
    X, y = load_set(name)
    thirds = np.array_split(np.random.default_rng(0).permutation(len(y)), 3)
    pool = (bagged_trees() if model is None else model).set_params(random_state=0)
    votes = member_predictions(pool.fit(X[thirds[0]], y[thirds[0]]), X[thirds[1]])
    return votes.argmax(axis=2) if model is None else votes, y[thirds[1]]


def large_pool(n_rows: int, n_members: int) -> tuple[Array, Array]:
    """Simulate two-class votes, one byte each. Rows vary in ease, members in skill."""
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=n_rows, dtype=np.int8)
    skill = generator.uniform(0.6, 1.2, n_members).astype(np.float32)
    predictions = np.empty((n_rows, n_members), np.int8)
    for rows in row_blocks(n_rows, n_members):
        noise = generator.standard_normal(predictions[rows].shape, np.float32)
        ease = generator.normal(scale=0.6, size=(len(noise), 1))
        predictions[rows] = y[rows, None] ^ (skill + ease + noise < 0)
    return predictions, y


def timed(
    function: Callable[..., Any], *arguments: Any, **options: Any
) -> tuple[float, Any]:
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def median_seconds(
    count: int, function: Callable[..., Any], *arguments: Any, **options: Any
) -> float:
    """Return the median time of `count` calls, after one to warm up."""
    seconds = [timed(function, *arguments, **options)[0] for _ in range(count + 1)]
    return float(np.median(seconds[1:]))


def peak_bytes(function: Callable[..., Any], *arguments: Any, **options: Any) -> int:
    """Return the most memory that a call allocates at once, NumPy's and Numba's too."""
    tracemalloc.start()
    function(*arguments, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
