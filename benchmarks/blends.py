"""Is a weighted selection as good as hill climbing, and is our hill climbing fast?"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn import metrics
from threadpoolctl import threadpool_limits

import mdep
from benchmarks.common import timed
from benchmarks.out_of_fold import RAREST, out_of_fold_tables
from benchmarks.quality import REGRESSION
from mdep.objectives.blending import hill_climb
from mdep.support.checks import Array

# The constants of `weighted=True` were tuned on these sets.
TUNING = [
    *["australian", "heart-statlog", f"satimage{RAREST}", "spambase", "vehicle"],
    *["abalone", "kin8nm"],
]
HELD_OUT = [
    *["ionosphere", f"letter{RAREST}", "liver-disorders", "segment", "sick"],
    *["vote", f"waveform-5000{RAREST}", "cal_housing", "cpu_act"],
]
LOSSES: dict[str, Callable[[Array, Array], float]] = {
    "neg_log_loss": metrics.log_loss,
    "roc_auc": lambda y, scores: 1 - metrics.roc_auc_score(y, scores),
    "average_precision": lambda y, scores: (
        1 - metrics.average_precision_score(y, scores)
    ),
    "neg_root_mean_squared_error": metrics.root_mean_squared_error,
}


@threadpool_limits.wrap(1)
def run_split(name: str, seed: int) -> list[dict[str, Any]]:
    """Choose on the out-of-fold table, and score on the test rows, by each metric."""
    table, y, test_table, y_test = out_of_fold_tables(name, seed)
    task = "regression" if name in REGRESSION else "classification"
    scorings = list(LOSSES)[: 3 if table.ndim == 2 else 1]
    rows = []
    for scoring in list(LOSSES)[3:] if task == "regression" else scorings:
        select = partial(
            mdep.select,
            table,
            y,
            task=task,
            scoring=scoring,
            random_state=seed,
            progress=False,
        )
        ours = select(weighted=True)
        contenders = {
            "weighted": ours,
            "hill climbing": select("caruana"),
            "hill climbing, as many models": select(
                "caruana", max_size=len(ours.indices)
            ),
            "hill climbing, bagged": select(mdep.Caruana(sorted_start=True, n_bags=20)),
            "unweighted": select(),
            "best single": select("best_individual"),
            "mean of all": select("all"),
        }
        for contender, chosen in contenders.items():
            outputs = getattr(chosen, "predict_proba", chosen.predict)(test_table)
            outputs = outputs[:, 1] if outputs.shape[1:] == (2,) else outputs
            loss = LOSSES[scoring](y_test, outputs)
            rows.append(
                {
                    "scoring": scoring,
                    "contender": contender,
                    "loss": loss,
                    "models": len(chosen.indices),
                }
            )
    return rows


def blends() -> list[dict[str, Any]]:
    """Return the mean test loss and size over five splits, for every set and metric."""
    names, rows = TUNING + HELD_OUT, []
    runs = Parallel(-1, batch_size=1)(
        delayed(run_split)(name, seed) for name in names for seed in range(5)
    )
    for place, name in enumerate(names):
        half = "tuning" if name in TUNING else "held out"
        for splits in zip(*runs[5 * place : 5 * place + 5], strict=True):
            means = {
                key: float(f"{np.mean([split[key] for split in splits]):.6g}")
                for key in ["loss", "models"]
            }
            rows.append({"set": name, "half": half, **splits[0], **means})
    return rows


def simulated_table(n_rows: int, n_models: int) -> tuple[Array, Array]:
    """Return estimates of a signal, whose errors are partly shared, and the signal."""
    generator = np.random.default_rng(0)
    signal = generator.normal(size=n_rows)
    shared = generator.normal(size=(n_rows, 5)) @ generator.uniform(
        0, 0.4, (5, n_models)
    )
    own = generator.normal(size=(n_rows, n_models)) * generator.uniform(
        0.2, 1, n_models
    )
    return signal[:, None] + shared + own, signal


def hill_climbing_time() -> list[dict[str, Any]]:
    """Race `caruana` against the chapter's NumPy loop around scikit-learn's metric."""
    values, signal = simulated_table(100_000, 30)
    chances, labels = expit(2 * values), (signal > 0.5).astype(int)
    losses = {
        **LOSSES,
        "neg_mean_absolute_error": metrics.mean_absolute_error,
        "f1": lambda y, scores: 1 - metrics.f1_score(y, scores > 0.5),
    }
    rows = []
    for scoring, loss in losses.items():
        task = "regression" if "error" in scoring else "classification"
        table, y = (values, signal) if task == "regression" else (chances, labels)
        select = partial(
            mdep.select, table, y, "caruana", task=task, scoring=scoring, progress=False
        )
        chosen = select()
        ours = np.median([timed(select)[0] for _ in range(3)])
        # The peer gets each model's predictions side by side in memory, which suits it.
        plain, weights = timed(hill_climb, np.asfortranarray(table), y, loss)
        gaps = np.bincount(chosen.indices, chosen.weights, 30) - weights
        same = bool(np.abs(gaps).max() < 1e-12)
        rows.append(
            {"scoring": scoring, "mdep": ours, "plain": plain, "same weights": same}
        )
    return rows
