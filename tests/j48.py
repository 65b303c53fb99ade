"""Weka's J48, run from its command line."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

JAR = Path("/usr/share/java/weka.jar")


def write_arff(path: Path, X: pd.DataFrame, y: pd.Series) -> str:
    """Write a frame and a categorical target. Names and values become numbers."""
    lines, table = ["@relation rows"], {}
    for place, (_, column) in enumerate([*X.items(), ("y", y)]):
        kind, table[place] = "numeric", column
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
            table[place] = column.cat.codes.astype("Int64").mask(column.isna())
        lines.append(f"@attribute a{place} {kind}")
    rows = pd.DataFrame(table).to_csv(header=False, index=False, na_rep="?")
    path.write_text("\n".join([*lines, "@data", rows]))
    return str(path)


def run_weka(*arguments: object) -> str:
    command = ["java", "-XX:+UseSerialGC", "-cp", str(JAR), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def j48_predictions(
    folder: Path,
    X: pd.DataFrame,
    y: pd.Series,
    X_new: pd.DataFrame,
    y_new: pd.Series,
    *options: object,
) -> tuple[pd.Index, np.ndarray]:
    """Return J48's class for each new row, and the probability that it gives that."""
    training = write_arff(folder / "training.arff", X, y)
    new = write_arff(folder / "new.arff", X_new, y_new)
    text = run_weka(
        "weka.classifiers.trees.J48", *options, "-t", training, "-T", new, "-p", 0
    )
    found = np.array(
        re.findall(r"(?m)^ *\d+ +\S+ +(\d+):\S+ +\+? *([\d.]+)", text), float
    )
    assert len(found) == len(X_new), text
    return y.cat.categories[found[:, 0].astype(int) - 1], found[:, 1]
