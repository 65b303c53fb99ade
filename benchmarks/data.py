"""The data sets of the compression benchmarks, and their two halves."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.revisions import RESULTS
from mdep.experiments.tasks import encode_features, read_arff
from mdep.support.checks import Array

SETS = pd.read_csv(RESULTS.parent / "sets.csv", index_col="set")
SETS["is_large"] = SETS["rows"] >= 8000
TUNING = SETS.index[SETS["half"] == "tuning"].tolist()
REPORTING = SETS.index[SETS["half"] == "reporting"].tolist()
IDENTIFIERS = ["molecule_name", "conformation_name", "phone number"]


def has_values(name: str) -> bool:
    return bool(SETS.loc[name, "task"] == "values")


def load_table(name: str) -> tuple[Array, Array]:
    """Read a set from MDEP_DATA. A large one sets odd classes against even ones."""
    path = Path(os.environ["MDEP_DATA"], SETS.loc[name, "file"])
    if path.suffix == ".arff":
        features, target = read_arff(path)
    else:
        separator, header = "\t" if ".tsv" in path.suffixes else ",", name != "phoneme"
        features = pd.read_csv(path, sep=separator, header=0 if header else None)
        target = features.pop(features.columns[-1])
    X = encode_features(features.drop(columns=IDENTIFIERS, errors="ignore"))
    if has_values(name):
        return X, target.to_numpy(float)
    codes = pd.factorize(target, sort=True)[0]
    return X, codes % 2 if SETS.loc[name, "is_large"] else codes


def split_set(name: str, seed: int) -> list[Array]:
    """Return X, X_test, y and y_test. A third of the rows is for testing."""
    return train_test_split(*load_table(name), test_size=1 / 3, random_state=seed)
