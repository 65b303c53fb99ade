"""Tune the hyperparameters of `compress`, on the tuning sets alone.

    python -m benchmarks.tuning "boosted values"                 # the slope of each
    python -m benchmarks.tuning "boosted values" step=1,jitter=0 # some variants

Go down the slopes that are clear, as far as the time allows, and run it again.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from benchmarks.compression import TUNING
from benchmarks.quality import REGRESSION
from benchmarks.retraining import SIMULATED, full_model, losses, split_set
from mdep.compression.fitting import make_fitter
from mdep.compression.given import is_halved
from mdep.compression.limits import Limits
from mdep.compression.teachers import teacher_of
from mdep.distillation.hyperparameters import HYPERPARAMETERS

# The benchmark reports the seeds from 0, so no split that tunes is ever reported.
FIRST_SEED = 100
FORESTS, BOOSTED = (
    [("forest", 10), ("forest", 100)],
    [("LightGBM", 10), ("XGBoost", 10)],
)
VALUES = [name for name in TUNING if name in REGRESSION] + list(SIMULATED)
CLASSES = [name for name in TUNING if name not in REGRESSION]
CASES = {
    "forest of classes": (FORESTS, CLASSES),
    "forest of values": (FORESTS, VALUES),
    "boosted classes": (BOOSTED, CLASSES),
    "boosted values": (BOOSTED, VALUES),
}
Variants = dict[str, dict[str, Any]]


def run_split(
    kind: str, divisor: int, name: str, seed: int, variants: Variants
) -> list[dict[str, Any]]:
    """Compress one model under each variant, and measure it on the test rows."""
    X, X_test, y, y_test = split_set(name, seed)
    student = (teacher := teacher_of(full_model(kind, name, seed))).student()
    opened, n_nodes, rows = student.opened, student.ensemble.n_nodes // divisor, []
    given = {"X": X, "y": y, "sample_weight": None, "offset": None}
    shipped, test_rows = (
        make_fitter(teacher, student, given, n_nodes, seed),
        student.read(X_test),
    )
    for variant, changes in variants.items():
        fitter = replace(shipped, settings=replace(shipped.settings, **changes))
        start = time.process_time()
        small = fitter.fit(Limits(n_nodes)).result()
        seconds = time.process_time() - start
        outputs = small.predict(test_rows)
        outputs = np.hstack([1 - outputs, outputs]) if is_halved(opened) else outputs
        found = losses(outputs[:, 0] if opened.classes is None else outputs, y_test)
        about = {"model": kind, "divisor": divisor, "set": name, "seed": seed}
        rows.append(
            {**about, "variant": variant, "seconds": seconds, **found, **changes}
        )
    return rows


def run_variants(
    family: str, make: Callable[[], Variants], n_seeds: int
) -> pd.DataFrame:
    """Return a row for each fit. `make` gives the variants for one model."""
    runs = Parallel(-1, batch_size=1)(
        delayed(run_split)(*case, name, seed, make())
        for seed in range(FIRST_SEED, FIRST_SEED + n_seeds)
        for case in CASES[family][0]
        for name in CASES[family][1]
    )
    return pd.DataFrame([row for rows in runs for row in rows])


def changes_in(runs: pd.DataFrame, loss: str) -> pd.DataFrame:
    """Return each variant's loss over the shipped one's, with a 95% interval.

    It is a geometric mean over the data sets, and the interval is over those too.
    """
    means = runs.pivot_table(loss, ["set", "model", "divisor"], "variant", sort=False)
    logs = np.log(means.div(means["shipped"], axis=0)).groupby("set").mean()
    reach = stats.t.ppf(0.975, logs.count() - 1) * logs.sem()
    centre = logs.mean()
    table = {"ratio": centre, "low": centre - reach, "high": centre + reach}
    return np.exp(pd.DataFrame(table)).drop("shipped")


def slopes(family: str, n_seeds: int, n_pairs: int) -> pd.DataFrame:
    """Return the percent that doubling each setting adds to the losses and the time.

    Every fit moves every setting up or down at random, so every fit tells of them
    all. Least squares then tells them apart. Each column has its standard error.
    """
    shipped, generator = asdict(HYPERPARAMETERS[family]), np.random.default_rng()

    def opposites() -> Variants:
        pairs = generator.choice([-0.5, 0.5], (n_pairs, len(shipped)))
        return {
            f"{pair} {sign}": {
                name: type(value)(
                    value * 2 ** (sign * move) + isinstance(value, int) / 2
                )
                for (name, value), move in zip(shipped.items(), moves, strict=True)
                if name not in ("size_power", "uses_seeds")
            }
            for pair, moves in enumerate(pairs)
            for sign in [1, -1]
        }

    runs = run_variants(family, opposites, n_seeds)
    names = [name for name in shipped if name in runs and shipped[name]]
    design = np.diff(np.log2(runs[names].to_numpy(float)), axis=0)[::2]
    inverse, table = np.linalg.pinv(design), {}
    for outcome in runs.columns.intersection(["error", "Brier", "log loss", "seconds"]):
        # A few mistakes more or less must not swamp the sets that have many.
        floor = 0.01 * (outcome == "error" and "Brier" in runs)
        gaps = 100 * np.diff(np.log(runs[outcome] + floor))[::2]
        table[outcome] = found = inverse @ gaps
        spread = np.std(gaps - design @ found, ddof=len(names))
        table[f"± {outcome}"] = spread * np.linalg.norm(inverse, axis=1)
    return pd.DataFrame(table, names)


def main() -> pd.DataFrame | None:
    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("family", choices=CASES)
    parser.add_argument("variants", nargs="*", help="such as step=1,focus=5")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--pairs", type=int, default=2, help="of fits to each model")
    options = parser.parse_args()
    if not options.variants:
        print(slopes(options.family, options.seeds, options.pairs).round(1).to_string())
        return None
    shipped = asdict(HYPERPARAMETERS[options.family])
    variants: Variants = {"shipped": {}}
    for text in filter(None, options.variants):
        pairs = (pair.split("=") for pair in text.split(","))
        variants[text] = {
            name: type(shipped[name])(float(value)) for name, value in pairs
        }
    runs = run_variants(options.family, lambda: variants, options.seeds)
    table = pd.concat(
        {loss: changes_in(runs, loss) for loss in ["error", "Brier"] if loss in runs},
        axis=1,
    )
    seconds = runs.groupby("variant")["seconds"].sum()
    table["time", "ratio"] = seconds / seconds["shipped"]
    print(table.round(3).to_string())
    return runs


if __name__ == "__main__":
    main()
