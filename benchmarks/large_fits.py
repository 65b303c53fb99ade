"""How do the time and the memory of `compress` grow with the rows?"""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification

import mdep
from benchmarks.common import peak_bytes, timed
from benchmarks.models import unfitted

N_TEST, N_FEATURES = 20_000, 40
# The kind of model, its members, the rows and the classes.
CASES = [
    ("LightGBM", 300, 50_000, 2),
    ("LightGBM", 300, 500_000, 2),
    ("forest", 10, 50_000, 2),
    ("forest", 10, 500_000, 2),
    ("LightGBM", 50, 20_000, 100),
]


def large_fit(kind: str, count: int, n_rows: int, n_classes: int) -> dict[str, Any]:
    """Time the training and two calls, and then watch the memory of a third."""
    many = {} if n_classes == 2 else {"n_clusters_per_class": 1, "class_sep": 3}
    X, y = make_classification(
        n_rows + N_TEST,
        N_FEATURES,
        n_informative=30,
        n_classes=n_classes,
        random_state=0,
        **many,
    )
    X_test, X = np.split(X.astype(np.float32), [N_TEST])
    y_test, y = np.split(y, [N_TEST])
    own = {"reg_lambda": 1} if kind == "LightGBM" else {}
    training, model = timed(unfitted(kind, False, count, 0, **own).fit, X, y)
    with warnings.catch_warnings(action="ignore"):  # of so few rows
        mdep.compress(model, X[:300], max_size=1, progress=False)  # to compile
    call = partial(mdep.compress, model, X, y, random_state=0, progress=False)
    (one, small), (two, other) = timed(call), timed(call, n_jobs=2)
    return {
        "model": kind,
        "members": count,
        "rows": n_rows,
        "classes": n_classes,
        "training": training,
        "one thread": one,
        "two threads": two,
        "peak bytes": peak_bytes(call, n_jobs=2),
        "data bytes": X.nbytes,
        "identical": np.array_equal(
            small.predict_proba(X_test), other.predict_proba(X_test)
        ),
        "errors": [1 - each.score(X_test, y_test) for each in (model, small)],
    }


def large_fits() -> list[dict[str, Any]]:
    return [large_fit(*case) for case in CASES]
