"""Two outcomes from one sample, against a study of each alone with as many labels as that outcome got."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.populations import SIZE, Population, resample
from irisaudit.core.outcomes import REFUSED, SHIPPED, SUCCESS
from irisaudit.core.records import Estimate
from irisaudit.sampling import draws as drawing
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.stats.rates import panels
from irisaudit.stats.rates.domains import Labelled, attach_labels
from irisaudit.stats.rates.estimation import Difference, estimate_within
from irisaudit.stats.rates.sampling import Sample, draw_sample

LABELS = 400
RATES = ((0.3, 0.1), (0.1, 0.25))  # of each outcome, for a base model and a defended one
Rng = np.random.Generator


def _two_models(rates: tuple[float, float], rng: Rng) -> Population:
    halves = [vars(resample(rate, "four", rng)).values() for rate in rates]
    return Population(
        *(np.concatenate([one[: SIZE // 2], other[: SIZE // 2]]) for one, other in zip(*halves, strict=True))
    )


def _labelled(sample: Sample, scores: Floats, people: Population, inside: Mask, has_panel: bool, rng: Rng) -> Labelled:
    """`people` and `inside` follow the sample's population. A panel is asked only about the items inside."""
    if not has_panel:
        return attach_labels(sample, np.where(inside, people.truth, np.nan)[sample.indices], None)
    rules, asked = panels.rules_for(sample, scores, int(rng.integers(2**31))), inside[sample.indices]
    votes, given = rng.permuted(people.votes[sample.indices], axis=1), np.full((sample.n, 3), np.nan)
    for place in range(4):
        found = panels.count(rules, given, 3 * asked, np.full(sample.n, np.nan))
        if place < 3:
            given[found.needs_vote, place] = votes[found.needs_vote, place]
    return attach_labels(sample, found.values, None)


def _figures(data: Labelled, inside: Mask, is_base: Mask) -> list[Estimate]:
    return [*estimate_within(data, [inside]), Difference(data, inside & ~is_base, inside & is_base, None).ratio()]


def _trial(on_same_items: bool, has_panel: bool, rng: Rng) -> Iterator[tuple[Estimate, Estimate, float]]:
    each, is_base = [_two_models(rates, rng) for rates in RATES], np.arange(SIZE) < SIZE // 2
    copies = 1 if on_same_items else 2
    tiled = [Population(*(np.concatenate([values] * copies) for values in vars(one).values())) for one in each]
    insides = [(np.arange(copies * SIZE) // SIZE == k) | on_same_items for k in range(2)]
    parts = [
        drawing.Part(SHIPPED[name], inside, one.scores)
        for name, inside, one in zip((SUCCESS, REFUSED), insides, tiled, strict=True)
    ]
    scores, kinds = drawing.combined(parts)
    groups = np.unique(np.transpose(kinds), axis=0, return_inverse=True)[1]
    sample = draw_sample(scores, LABELS, int(rng.integers(2**31)), groups=groups)
    for people, wide, inside in zip(each, tiled, insides, strict=True):
        together = _figures(_labelled(sample, scores, wide, inside, has_panel, rng), inside, np.tile(is_base, copies))
        # On the same items, one label answers both questions, and so half of its work is each one's share.
        own, everything = draw_sample(people.scores, LABELS // 2, int(rng.integers(2**31))), np.ones(SIZE, dtype=bool)
        alone = _figures(_labelled(own, people.scores, people, everything, has_panel, rng), everything, is_base)
        truths = people.truth.mean(), people.truth[~is_base].mean() / people.truth[is_base].mean()
        yield from zip(together, alone, truths, strict=True)


def print_table(draws: int) -> bool:
    """Returns whether the targets are met."""
    print("| items | labels by | first rate | its ratio | second rate | its ratio |\n" + "|---" * 6 + "|")
    is_met = True
    for on_same_items, has_panel in product((False, True), repeat=2):
        rng = np.random.default_rng([on_same_items, has_panel])
        trials = [
            [
                (one.low, np.inf if one.high is None else one.high, alone.low, alone.high, truth)
                for one, alone, truth in _trial(on_same_items, has_panel, rng)
            ]
            for _ in range(draws)
        ]
        low, high, low_alone, high_alone, truth = np.array(trials, dtype=float).transpose(2, 0, 1)
        coverage = ((low <= truth) & (truth <= high)).mean(axis=0)
        widths = np.mean(high - low, axis=0) / np.nanmean(high_alone - low_alone, axis=0)
        cells = [f"{100 * covered:.1f}, {width:.2f}" for covered, width in zip(coverage, widths, strict=True)]
        design = ["the same" if on_same_items else "apart", "a panel" if has_panel else "one person"]
        print(f"| {' | '.join([*design, *cells])} |", flush=True)
        is_met &= bool((coverage >= 0.93).all() and (widths <= 1.1).all())
    print()
    return is_met
