"""Switch off each ingredient of `compress` in turn, on the tuning sets."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from benchmarks.compression import run_bench
from benchmarks.data import SETS, TUNING
from benchmarks.inputs import distil_a_tree, with_no_rows
from benchmarks.tuning import SEED, against_shipped, compressed, variant
from mdep.support.checks import Array

SHARED: dict[str, dict[str, Any]] = {
    "nine tenths of the synthetic rows": {"n_synthetic": 1300},
    "shrinkage": {"shrinkage": 1e-3},
    "emphasis on errors": {"error_emphasis": 0.0},
}
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "LightGBM": SHARED
    | {
        "short first steps": {"first_steps": 1e9},
        "refitting the leaves": {"refit_sweeps": 0},
        "anchors that follow the noise": {"anchor": 50.0, "anchor_per_noise": 0.0},
        "heavier anchors for few labels": {"rows_per_node": 0.0},
    },
    "forest": SHARED
    | {
        "damping": {"damping": 0.0},
        "sharpening": {"sharpening": 0.0},
        "focus": {"focus": 0.0},
        "larger trees for clean classes": {"noise_power": 0.0},
    },
    "distill": {"damping": {"damping": 0.0}},
}


def ablation() -> list[dict[str, Any]]:
    """Return the loss and the error without each ingredient, over those with it."""
    return [
        {"model": kind, "without": without, "set": name, "ratio": loss, "error": error}
        for kind, variants in VARIANTS.items()
        for (without, name), loss, error, _ in (
            against_shipped(kind, variants).round(4).itertuples()
        )
    ]


def from_300_rows(model: Any, X: Array, y: Array, max_nodes: int) -> Any:
    with warnings.catch_warnings(action="ignore"):  # that the rows are few
        return compressed(model, X[:300], y[:300], max_nodes)


def input_ablation() -> list[dict[str, Any]]:
    """Do the same for drawn rows, on the large sets, and for a single tree."""
    methods = {
        "no rows": with_no_rows,
        "no rows, unmatched": partial(variant, with_no_rows, {"matching_passes": 0}),
        "300 rows": from_300_rows,
        "300 rows, not filled out": partial(variant, from_300_rows, {"most_filled": 0}),
    }
    large = [name for name in TUNING if SETS["is_large"][name]]
    runs = run_bench("LightGBM", large, methods, SEED, shares=[0.1])
    rows = [
        {"case": own.method, "set": own.task, "figure": own.loss / own.full_loss}
        for own in runs.itertuples()
    ]
    trees: dict[str, dict[str, Any]] = {
        "one tree": {},
        "one tree, no splits chosen again": {"split_refits": 0},
        "one tree, no cost for mistakes": {"mistake_cost": 0.0},
    }
    for case, changes in trees.items():
        rows += [
            {"case": case, "set": own["set"], "figure": own["distill"]}
            for own in Parallel(-1, batch_size=1)(
                delayed(variant)(distil_a_tree, changes, name, "LightGBM", SEED)
                for name in TUNING
            )
        ]
    return rows
