"""Try other hyperparameters for `compress`, on the tuning sets alone.

python -m benchmarks.tuning LightGBM step=1,jitter=0 n_synthetic=50000
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import pandas as pd

import mdep
from benchmarks.compression import CASES, distilled, run_bench
from benchmarks.data import TUNING, has_values
from mdep.distillation.hyperparameters import HYPERPARAMETERS
from mdep.paper.tables import with_ratio_interval
from mdep.support.checks import Array

SEED = 100  # the benchmark has 0, so no split that tunes is ever reported


def compressed(model: Any, X: Array, y: Array, max_nodes: int) -> Any:
    return mdep.compress(
        model, X, y, max_nodes=max_nodes, random_state=0, progress=False
    )


# The model that is shrunk, and how.
CALLS = {kind: (kind, compressed) for kind in CASES} | {
    "distill": ("forest", distilled)
}


def variant(shrink: Callable[..., Any], changes: Mapping[str, Any], *given: Any) -> Any:
    """Shrink a model under changed hyperparameters."""
    changed = {name: replace(own, **changes) for name, own in HYPERPARAMETERS.items()}
    # By name, since a worker gets a copy of any global of the main module.
    with mock.patch.dict("mdep.compression.fitting.HYPERPARAMETERS", changed):
        return shrink(*given)


def against_shipped(call: str, variants: Mapping[str, Any]) -> pd.DataFrame:
    """Return each variant's figures over the shipped ones, at the least share."""
    variants = {"shipped": {}, **variants}
    kind, shrink = CALLS[call]
    methods = {
        name: partial(variant, shrink, changes) for name, changes in variants.items()
    }
    runs = run_bench(kind, TUNING, methods, SEED, shares=CASES[kind][0][-1:]).set_index(
        ["method", "task", "share"]
    )
    figures = runs[["loss", "error", "seconds"]].copy()
    of_classes = ~figures.index.get_level_values("task").map(has_values).to_numpy(bool)
    figures.loc[of_classes, "error"] += 0.005  # a share of mistakes may be 0
    ratios = figures.div(
        figures.loc["shipped"].reindex(figures.index.droplevel(0)).values
    )
    return (
        ratios.drop("shipped", level="method")
        .groupby(["method", "task"], sort=False)
        .mean()
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("model", choices=CALLS)
    parser.add_argument("variants", nargs="+", help="such as step=1,focus=5")
    options, variants = parser.parse_args(), {}
    for text in options.variants:
        pairs = (pair.split("=") for pair in text.split(","))
        variants[text] = {name: json.loads(value) for name, value in pairs}
    ratios = against_shipped(options.model, variants)
    print(ratios["loss"].unstack("method").round(3).to_string())
    print(
        ratios.drop(columns="error")
        .groupby("method")
        .agg(with_ratio_interval)
        .to_string()
    )


if __name__ == "__main__":
    main()
