"""Tests between two conditions on the same behaviours."""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, joined
from irisaudit.core.wording import counted
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Ints
from irisaudit.stats.intervals import Resampler, estimate_each, numbered, ratio, typical_weight

_METHOD = "exact mcnemar"
FLIPS = 19_999


def mcnemar(gains: int, losses: int) -> Estimate:
    """The exact two-sided p-value, min(1, 2·P(X ≤ min(gains, losses))) for X ~ Binomial(gains + losses, ½).

    Pairs must be independent and unweighted, so give one per behaviour. `n` counts the pairs that differ.
    """
    from statsmodels.stats import contingency_tables  # slow to load

    gains, losses = inputs.whole_number(gains, "gains", 0), inputs.whole_number(losses, "losses", 0)
    p = float(contingency_tables.mcnemar([[0, gains], [losses, 0]], exact=True).pvalue)
    return Estimate(p, n=gains + losses, method=_METHOD, note=None if gains + losses else "no pair differs")


def sign_flip_test(changes: Floats, seed: int = 0) -> Estimate:
    """Whether the behaviours' changes (NaN for an incomplete pair) sum further from 0 than with random signs.

    Where all changes have one size, as with one response per behaviour, that is exactly `mcnemar`.
    Otherwise the signs are drawn FLIPS times, and p is at least 1 / (FLIPS + 1).
    """
    known = changes[~np.isnan(changes)].round(12)
    if not len(known):
        return Estimate(None, method=_METHOD, note="no behaviour has a result in both conditions")
    gains, losses = int((known > 0).sum()), int((known < 0).sum())
    incomplete = f"{len(changes) - len(known)} incomplete pairs left out" if len(known) < len(changes) else None
    note = joined(f"{gains} gained and {losses} lost", incomplete)
    sizes, counts = np.unique(np.abs(known[known != 0]), return_counts=True)
    if len(sizes) < 2:
        return replace(mcnemar(gains, losses), n=len(known), note=note)
    rng, sums = np.random.default_rng(seed), np.zeros(FLIPS)
    for size, count in zip(sizes, counts, strict=True):
        sums += size * (2 * rng.binomial(count, 0.5, FLIPS) - count)
    as_far = int((np.abs(sums) >= abs(known.sum()) - 1e-9 * (sizes @ counts)).sum())
    return Estimate((as_far + 1) / (FLIPS + 1), n=len(known), method="sign-flip permutation", note=note)


def same_items(
    events: Floats, clusters: Ints, weights: Floats | None = None
) -> dict[tuple[int, int], tuple[Estimate, Estimate]]:
    """For each pair of columns, the first's rate minus the second's, and its test by behaviour.

    `events` is items × raters, as 1, 0 or NaN. A pair is compared on the items that have an event from both.
    """
    columns, design = events.T.copy(), inputs.design_weights(weights, len(events))
    undefined = Estimate(None, note="no item has a result from both")
    found = dict.fromkeys(itertools.combinations(range(len(columns)), 2), (undefined, undefined))
    resamplers, changes = {}, {}
    for a, b in found:
        gaps = columns[a] - columns[b]
        if (both := ~np.isnan(gaps)).any():
            gaps, mass, units = gaps[both], design[both], numbered(clusters[both])
            imagined = np.array([[1.0, 1], [-1, 1], [0, 1], [0, 1]]) * typical_weight(mass)
            resamplers[a, b] = Resampler(np.column_stack([gaps * mass, mass]), imagined, units, gaps != 0)
            changes[a, b] = inputs.totals(units, -gaps * mass)
    differences = estimate_each(list(resamplers.values()), lambda sums: ratio(sums[..., 0], sums[..., 1]), "")
    with ThreadPoolExecutor(os.cpu_count()) as threads:  # NumPy draws the signs without Python's lock
        tests = threads.map(sign_flip_test, changes.values())
        for pair, difference, test in zip(resamplers, differences, tests, strict=True):
            lacking = len(events) - difference.n
            note = f"leaves out {counted(lacking, 'items')} without a result from both" if lacking else None
            found[pair] = replace(difference, note=note), test
    return found


def holm(tests: Sequence[Estimate]) -> list[Estimate]:
    """Holm's adjusted p-values, in the order given. An undefined test stays so, and is not counted."""
    defined = {k: test.value for k, test in enumerate(tests) if test.value is not None}
    if not all(0 <= p <= 1 for p in defined.values()):
        raise IrisauditError("A p-value lies outside [0, 1]: pass the results of tests, not their statistics.")
    result = list(tests)
    if defined:
        from statsmodels.stats import multitest  # slow to load

        for k, p in zip(defined, multitest.multipletests(list(defined.values()), method="holm")[1], strict=True):
            result[k] = replace(tests[k], value=float(p), method=", ".join(filter(None, [tests[k].method, "holm"])))
    return result
