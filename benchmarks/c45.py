"""Does `C45Classifier` predict what Weka's J48 does, and fit as fast?"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mdep
from benchmarks.common import median_seconds
from mdep.experiments.tasks import N_FEATURES, read_arff
from tests.j48 import j48_predictions, run_weka, write_arff

SETS = sorted([*N_FEATURES, "pendigits", "segment", "waveform-5000"])


def j48_seconds(folder: Path, X: pd.DataFrame, y: pd.Series, count: int) -> float:
    """Return J48's mean time to fit 99% of some rows, once Java has warmed up."""
    run_weka(
        *["weka.experiment.Experiment", "-r", "-L", 1, "-U", 2 * count],
        *["-T", write_arff(folder / "rows.arff", X, y)],
        *["-D", f"weka.experiment.CSVResultListener -O {folder / 'runs.csv'}"],
        *["-P", "weka.experiment.RandomSplitResultProducer", "--", "-P", 99],
        *["-W", "weka.experiment.ClassifierSplitEvaluator", "--"],
        *["-W", "weka.classifiers.trees.J48"],
    )
    runs = pd.read_csv(folder / "runs.csv", quotechar="'")
    return float(runs["Elapsed_Time_training"][count:].mean())


def against_j48() -> list[dict[str, Any]]:
    """Train both on two thirds of each data set, and compare them on the rest."""
    rows = []
    for name in SETS:
        X, y = read_arff(Path(os.environ["MDEP_DATA"], f"{name}.arff"))
        X = X.dropna(axis=1, how="all")
        is_new = np.random.default_rng(0).permutation(len(y)) % 3 == 0
        training, tree = (X[~is_new], y[~is_new]), mdep.C45Classifier()
        count = int(np.clip(300_000 / X.size, 3, 100))
        with tempfile.TemporaryDirectory() as folder:
            labels, _ = j48_predictions(Path(folder), *training, X[is_new], y[is_new])
            peer_seconds = j48_seconds(Path(folder), *training, count)
        rows.append(
            {
                **{"set": name, "rows": len(training[1]), "peer_seconds": peer_seconds},
                "mdep_seconds": median_seconds(count, tree.fit, *training),
                "agreement": np.mean(tree.predict(X[is_new]) == labels),
            }
        )
    return rows
