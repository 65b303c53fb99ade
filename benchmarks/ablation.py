"""Switch off each ingredient of `compress` in turn, on the tuning sets."""

from __future__ import annotations

from typing import Any

import pandas as pd

from benchmarks.tuning import CASES, Variants, changes_in, run_variants

# A weight of exactly 0 would leave some leaves with no value at all.
SHARED: Variants = {
    "shipped": {},
    "synthetic rows": {"synthetic_weight": 1e-4},
    "growing": {"most_tries": 0},
    "seed trees": {"uses_seeds": False, "least_rows_per_split": 0},
    "shrinkage": {"shrinkage": 1e-3},
    "damping": {"damping": 0.0},
    "sharing the budget": {"sharing": 0.0},
}
FOR_VOTES: Variants = {"sharpening": {"sharpening": 0.0}, "focus": {"focus": 0.0}}


def ablation() -> list[dict[str, Any]]:
    """Return the loss without each ingredient over that with it, by family."""
    runs = {
        family: run_variants(
            family,
            (SHARED | FOR_VOTES if family == "forest of classes" else SHARED).copy,
            3,
        )
        for family in CASES
    }
    runs["all"] = pd.concat(runs.values())
    return [
        {"family": family, "loss": loss, "without": name, **row.round(4)}
        for family, own in runs.items()
        for loss in own.columns.intersection(["error", "Brier"])
        for name, row in changes_in(own, loss).iterrows()
    ]
