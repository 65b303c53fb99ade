"""The methods as defined, in slow exact arithmetic. No code is shared with mdep."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np


def leaders(row, members):
    counts = Counter(row[member] for member in members)
    return [label for label in counts if counts[label] == max(counts.values())]


class Pool:
    def __init__(self, predictions, y):
        self.rows = list(zip(predictions.tolist(), y.tolist(), strict=True))
        self.members = list(range(predictions.shape[1]))

    def error(self, members):
        if not members:
            return math.inf
        tied = [(leaders(row, members), label) for row, label in self.rows]
        right = sum(Fraction(label in best, len(best)) for best, label in tied)
        return 1 - right / len(self.rows)

    def order(self, criterion):
        order = [min(self.members, key=lambda member: self.error([member]))]
        while unused := [member for member in self.members if member not in order]:
            order.append(criterion(order, unused))
        return order

    def reduce_error(self):
        return self.order(
            lambda kept, unused: min(unused, key=lambda t: self.error([*kept, t]))
        )

    def complementarity(self):
        def criterion(kept, unused):
            lost = [(row, y) for row, y in self.rows if leaders(row, kept) != [y]]
            return max(unused, key=lambda t: sum(row[t] == y for row, y in lost))

        return self.order(criterion)

    def margin_distance(self, form):
        def distance(members):
            divisor = len(self.members) if form == "strong" else len(members)
            margins = [
                sum(1 if row[t] == y else -1 for t in members) for row, y in self.rows
            ]
            return sum(
                (Fraction(m, divisor) - Fraction(75, 1000)) ** 2 for m in margins
            )

        return self.order(
            lambda kept, unused: min(unused, key=lambda t: distance([*kept, t]))
        )

    def dhcep(self):
        def uncertainty_weighted_accuracy(kept, member):
            total = 0
            for row, y in self.rows:
                share = Fraction(sum(row[t] == y for t in kept), len(kept))
                weight = 1 - share if leaders(row, kept) == [y] else share
                total += weight if row[member] == y else -weight
            return total

        return self.order(
            lambda kept, unused: max(
                unused, key=lambda t: uncertainty_weighted_accuracy(kept, t)
            )
        )

    def drep(self, share):
        def criterion(kept, unused):
            votes = [(row, leaders(row, kept)) for row, _ in self.rows]
            ranked = sorted(
                unused, key=lambda t: sum([row[t]] == v for row, v in votes)
            )
            shortlist = sorted(ranked[: math.ceil(Fraction(str(share)) * len(unused))])
            return min(shortlist, key=lambda t: self.error([*kept, t]))

        return self.order(criterion)

    def kappa(self):
        def agreement(members):
            size = len(members)
            counts = [sum(row[t] == y for t in members) for row, y in self.rows]
            accuracy = Fraction(sum(counts), size * len(counts))
            if accuracy in (0, 1):
                return 1
            chance = len(counts) * size * (size - 1) * accuracy * (1 - accuracy)
            return 1 - sum(count * (size - count) for count in counts) / chance

        left, removed = list(self.members), []
        while len(left) > 2:
            removed.append(
                min(left, key=lambda t: agreement([u for u in left if u != t]))
            )
            left.remove(removed[-1])
        worse = max(left, key=lambda t: self.error([t]))
        left.remove(worse)
        return [*left, worse, *reversed(removed)]

    def best_prefix(self, order):
        return sorted(min((order[: n + 1] for n in self.members), key=self.error))

    def variable_depth_search(self, start):
        current = set(start)
        unlocked = list(self.members)
        path = []
        while unlocked:
            member = min(unlocked, key=lambda t: self.error(current ^ {t}))
            unlocked.remove(member)
            current = current ^ {member}
            path.append(current)
        return path

    def offer(self, archive, subset):
        """Return the archive, of (error, size, subset), and whether it took this."""
        error, size = self.error(subset), len(subset)
        if not subset or any(
            e <= error and s <= size and (e, s) != (error, size) for e, s, _ in archive
        ):
            return archive, False
        rest = [
            entry for entry in archive if not (error <= entry[0] and size <= entry[1])
        ]
        return [*rest, (error, size, subset)], True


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
