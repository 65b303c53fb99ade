"""CEPCV as defined, one query at a time. No code is shared with mdep."""

from collections import Counter

import numpy as np


def cepcv(members, X_val, y_val, query, k, min_correct, fallback):
    """Return the winners for one query, and their votes."""
    nearest = np.argsort(((X_val - query) ** 2).sum(axis=1))[:k]
    records = [
        sum(member.predict(X_val[nearest]) == y_val[nearest]) for member in members
    ]
    winners = [t for t, record in enumerate(records) if record >= min_correct]
    if not winners:
        winners = [
            t for t, r in enumerate(records) if fallback == "all" or r == max(records)
        ]
    return winners, Counter(members[t].predict([query])[0] for t in winners)
