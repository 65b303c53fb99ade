"""Switch off each ingredient of `compress` in turn, on the tuning sets."""

from __future__ import annotations

from typing import Any

from benchmarks.tuning import against_shipped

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
    """Return the loss without each ingredient over that with it, by model and set."""
    return [
        {"model": kind, "without": without, "set": name, "ratio": round(ratio, 4)}
        for kind, variants in VARIANTS.items()
        for (without, name), ratio in against_shipped(kind, variants)["loss"].items()
    ]
