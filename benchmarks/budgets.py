"""Caps on members and on bytes, and distillation, beside tuned retraining."""

from __future__ import annotations

import itertools
import pickle
import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.model_selection import train_test_split

import mdep
from benchmarks.common import load_set, median_seconds
from benchmarks.retraining import kept
from benchmarks.rivals_of_a_size import (
    GRIDS,
    blend,
    has_values,
    loss_of,
    retrained,
    three_parts,
    unfitted,
    well_trained,
)
from mdep.formats.families import open_format

# Every set of over 900 rows that tuned nothing, the slowest first.
HELD_OUT = [
    *["letter", "pendigits", "waveform-5000", "cpu_act", "kin8nm"],
    *["sick", "tic-tac-toe"],
]
SEEDS = range(2)


def seconds_of(model: Any, X: Any) -> float:
    """Time 5,000 rows on one thread."""
    options = {"thread_count": 1} if hasattr(model, "tree_count_") else {}
    predict = getattr(model, "predict_proba", model.predict)
    return median_seconds(3, predict, np.resize(X, (5000, X.shape[1])), **options)


def shrink_split(name: str, kind: str, seed: int) -> list[dict[str, Any]]:
    (X, y), _, test = three_parts(name, seed)
    model, rows = well_trained(kind, name, seed), []
    n_members = open_format(model).ensemble.n_members
    scoring = "neg_brier_score" if kind == "forest" and not has_values(name) else None
    for divisor in [5] if kind == "CatBoost" else [5, 15]:
        count = max(n_members // divisor, 1)
        small = mdep.compress(
            model,
            X,
            y,
            max_size=count,
            scoring=scoring,
            random_state=seed,
            progress=False,
        )
        rows.append(
            {
                **{"set": name, "model": kind, "seed": seed, "divisor": divisor},
                "members": n_members,
                "full": loss_of(kind, model, *test),
                "compress": loss_of(kind, small, *test),
                "retrained": loss_of(kind, retrained(kind, name, seed, count), *test),
                "speed-up": seconds_of(model, test[0]) / seconds_of(small, test[0]),
            }
        )
    return rows


def fewer_members() -> list[dict[str, Any]]:
    """Keep a fifth or a fifteenth of the members of a well-trained model."""
    jobs = itertools.product(HELD_OUT, GRIDS, SEEDS)
    runs = Parallel(-1, batch_size=1)(delayed(shrink_split)(*job) for job in jobs)
    return list(itertools.chain(*runs))


def distil_split(name: str, seed: int) -> dict[str, Any]:
    (X, y), _, test = three_parts(name, seed)
    model, into = blend(name, seed), unfitted("LightGBM", has_values(name), 200, seed)
    models = {
        "blend": model,
        "distill": mdep.distill(
            model, X, y, into=into, random_state=seed, progress=False
        ),
        "retrained": retrained("LightGBM", name, seed, 200),
    }
    found = {title: loss_of("LightGBM", own, *test) for title, own in models.items()}
    speed_up = seconds_of(model, test[0]) / seconds_of(models["distill"], test[0])
    return {"set": name, "seed": seed, **found, "speed-up": speed_up}


def distilled_blends() -> list[dict[str, Any]]:
    """Distil a blend into 200 rounds of LightGBM."""
    jobs = itertools.product(HELD_OUT, SEEDS)
    return Parallel(-1, batch_size=1)(delayed(distil_split)(*job) for job in jobs)


def simulated_clicks() -> tuple[pd.DataFrame, Any]:
    """Users, items and three smaller categories, each with an effect of its own."""
    generator, columns, scores = np.random.default_rng(0), {}, np.zeros(30_000)
    for count, strength in [(8000, 0.5), (2000, 0.8), (300, 0.6), (40, 0.5), (12, 0.4)]:
        chances = 1 / np.arange(3, count + 3)
        codes = generator.choice(count, len(scores), p=chances / chances.sum())
        columns[f"one of {count}"] = codes
        scores += strength * generator.normal(size=count)[codes]
    price = generator.normal(size=len(scores))
    scores -= price * (columns["one of 12"] % 3) / 2
    y = generator.random(len(scores)) < expit(scores)
    return pd.DataFrame({**columns, "price": price}), y.astype(int)


def with_categories(name: str) -> list[Any]:
    """Split a set in which every column of whole numbers is taken as a category."""
    X, y = simulated_clicks() if name == "simulated clicks" else load_set(name)
    X = pd.DataFrame(X).rename(columns=str)
    X = X.astype(dict.fromkeys(X.columns[(X % 1 == 0).all()], int))
    y = y % 2 if name in ("letter", "pendigits") else y  # odd classes against even
    return train_test_split(X, y, test_size=1 / 3, random_state=0)


@kept
def categorical_model(name: str, **settings: Any) -> Any:
    X, _, y, _ = with_categories(name)
    categories = X.select_dtypes(int).columns.tolist()
    settings = {"learning_rate": 0.1, "count": 300, **settings}
    model = unfitted(
        "CatBoost", has_values(name), seed=0, cat_features=categories, **settings
    )
    return model.fit(X, y)


def lighten(name: str) -> dict[str, Any]:
    X, X_test, y, y_test = with_categories(name)
    model = categorical_model(name)
    cap = len(pickle.dumps(model)) // 4
    with warnings.catch_warnings(action="ignore"):
        small = mdep.compress(
            model, X, y, max_bytes=cap, random_state=0, progress=False
        )
    models = {
        "full": model,
        "compress": small,
        "no combinations": categorical_model(name, max_ctr_complexity=1),
    }
    return {
        "set": name,
        "loss": {
            title: loss_of("CatBoost", own, X_test, y_test)
            for title, own in models.items()
        },
        "bytes": {title: len(pickle.dumps(own)) for title, own in models.items()},
    }


def large_categories() -> list[dict[str, Any]]:
    """Bring CatBoost models with many categories to a quarter of their bytes."""
    names = ["letter", "cpu_act", "simulated clicks", "pendigits"]
    return Parallel(-1, batch_size=1)(map(delayed(lighten), names))
