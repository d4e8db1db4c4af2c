"""The rate in one subset of the items (a domain), in parts that rates and differences are built from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Note, NoteKind
from irisaudit.core.wording import counted
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Ints, Mask, totals
from irisaudit.stats.rates.limits import Z, beta_limits, cluster_size, reach
from irisaudit.stats.rates.sampling import Sample
from irisaudit.stats.rates.strata import LEAST_LABELS

# A random order of more items than this is ascending less than once in three million draws.
_SORTED_BY_CHANCE = 9
# Until successes are found among screened items, this share of them is taken to be disputed, and so easy to miss.
_DISPUTED = 0.5
_UNREACHED = 1  # the number of the pool of strata without a label


def interim(reached: int, planned: int) -> Note:
    return Note(f"interim: {reached} of {planned} drawn items reached", NoteKind.INTERIM)


def waiting(items: int) -> Note:
    return Note(f"interim: {counted(items, 'items are')} waiting for another vote or a decision", NoteKind.INTERIM)


@dataclass(frozen=True)
class PanelValues:
    """What a panel's votes make of each drawn item. A success can count more than once, for those that were missed."""

    final: Floats  # NaN while it waits for a vote
    provisional: Floats  # by the votes so far
    most: Floats  # how often a success here counts if people are split on it
    is_screened: Mask  # it has one negative vote, which the majority might not share
    waiting: int  # how many items are begun and not finished

    def __getitem__(self, chosen: Mask) -> "PanelValues":
        arrays = {name: values[chosen] for name, values in vars(self).items() if name != "waiting"}
        return replace(self, **arrays)


class Scores(NamedTuple):
    """Values from 0 to 1. None varies more than a yes or no with the same mean, so a rate's limits hold for them."""

    values: Floats


Labels = ArrayLike | PanelValues | Scores


@dataclass(frozen=True)
class Labelled:
    """The part of a sample that was reached, with its labels."""

    sample: Sample
    labels: Floats
    planned: int
    sizes: Ints
    counts: Ints
    panel: PanelValues | None = None

    def notes(self, labels: Floats) -> list[str]:
        """What a reader must know about a result that rests on these of the labels."""
        notes: list[str] = []
        if self.sample.n < self.planned:
            notes.append(interim(self.sample.n, self.planned))
        if self.panel and self.panel.waiting:
            notes.append(waiting(self.panel.waiting))
        if missing := int(np.isnan(labels).sum()):
            kind = "final label" if self.panel else "label"
            notes.append(f"no {kind} for {missing} of {len(labels)} drawn items: worst cases are included")
        return notes


def checked_sample(sample: Sample) -> Sample:
    if not isinstance(sample, Sample):
        raise IrisauditError("The first argument is a Sample: use draw_sample, Sample.simple_random or Sample.census.")
    return sample


def attach_labels(sample: Sample, labels: Labels, reached: ArrayLike | None) -> Labelled:
    checked_sample(sample)
    if isinstance(labels, PanelValues):
        panel, values = labels, labels.final
    elif isinstance(labels, Scores):
        panel, values = None, labels.values
    else:
        panel, values = None, inputs.events(labels, sample.n, "labels")
    done = inputs.mask(reached, sample.n, "reached")
    planned = sample.n
    if not done.all():
        if sample.n > _SORTED_BY_CHANCE and (np.diff(sample.indices) > 0).all():
            # The start of a file is no random sample of it, so the rest counts as missing.
            values = np.where(done, values, np.nan)
        else:
            sample, values, panel = sample.subset(done), values[done], panel and panel[done]
    return Labelled(sample, values, planned, sample.sizes, sample.counts, panel)


def _pool_strata(data: Labelled, inside: Floats) -> Ints:
    """Join neighbouring strata until each pool can expect enough of the domain's labels.

    Expected counts decide, not the counts that chance gave, which would bias the estimate. A stratum that
    lies wholly in the domain has a fixed count, and two are enough. Pool 0 takes the fully labelled
    strata, and pool 1 those not reached yet.
    """
    claim = inside * data.counts / data.sizes / np.where(inside == data.sizes, 2, LEAST_LABELS)
    pools = np.where(data.counts == data.sizes, 0, _UNREACHED)
    sampled = np.flatnonzero((inside > 0) & (data.counts > 0) & (data.counts < data.sizes))
    pool, held, left = 2, 0.0, claim[sampled].sum()
    for stratum in sampled:
        if min(held, left) > 1 - 1e-9:
            pool, held = pool + 1, 0.0
        pools[stratum] = pool
        held, left = held + claim[stratum], left - claim[stratum]
    return pools


@dataclass(frozen=True)
class Limit:
    """One end of an interval: its centre, and its distance from there by source of doubt, at a normal quantile."""

    centre: float
    sampling: Callable[[float], float]
    behaviours: Callable[[float], float] = lambda z: 0.0
    # Each behaviour's pull on the rate, scaled so that a dot product of two is a correlation.
    pulls: Floats | None = None

    @property
    def distance(self) -> float:
        return float(np.hypot(self.sampling(Z), self.behaviours(Z)))


class Domain:
    """Post-stratifies the labels that fell in a domain to the domain's known stratum sizes."""

    def __init__(self, data: Labelled, inside: Mask, clusters: Ints | None = None) -> None:
        strata, indices = data.sample.strata, data.sample.indices
        drawn = indices[inside[indices]]
        self.labels = data.labels[inside[indices]]
        self._panel = data.panel and data.panel[inside[indices]]
        self.has_panel = data.panel is not None
        self._so_far = self._panel.provisional if self._panel else self.labels
        self.n = int((~np.isnan(self._so_far)).sum())
        self.size = int(np.count_nonzero(inside))
        self.complete = len(drawn) == self.size
        per_stratum = totals(strata[inside], size=len(data.sizes))
        self.unreached = int(per_stratum[data.counts == 0].sum())
        pools = np.zeros_like(data.sizes) if self.complete else _pool_strata(data, per_stratum)
        self._sizes = totals(pools, per_stratum)
        self._pool = pools[strata[drawn]]
        self._weights = np.ones(len(drawn))
        if not self.complete:
            weights = data.sizes[strata[drawn]] / data.counts[strata[drawn]]
            self._weights = weights * self._sizes[self._pool] / self._sum(weights)[self._pool]
        self._seen = self._sum(self._weights) > 0
        self.gaps = []
        # An interim value needs labels that speak for most of the domain.
        self.is_too_early = self.unreached > 0 and (2 * self.unreached > self.size or self.n < 2 * LEAST_LABELS)
        self._strata, self._unreached_strata = strata[drawn], per_stratum * (data.counts == 0)
        if (unseen := self._sizes[~self._seen].sum()) and self.n and not self.is_too_early:
            self.gaps.append(
                f"no label fell in strata of {counted(round(unseen), 'responses')}: worst cases are included"
            )
        self.notes = data.notes(self.labels) + self.gaps
        self.behaviours = 0
        self._clusters = None
        if clusters is not None:
            self._clusters = clusters[inside], clusters[drawn], pools[strata[inside]], int(clusters.max()) + 1
            self.behaviours = int(np.count_nonzero(np.bincount(clusters[inside])))

    def _sum(self, values: Floats) -> Floats:
        return totals(self._pool, values, len(self._sizes))

    def _rates(self, labels: Floats, default: float) -> Floats:
        known = self._sum(self._weights * ~np.isnan(labels))
        hits = self._sum(self._weights * np.nan_to_num(labels))
        return np.where(known > 0, hits / np.maximum(known, 1e-300), default)

    def possible(self) -> tuple[float, float]:
        """The rates that these responses can have at all, given the labels."""
        seen, is_sure = np.minimum(self.labels, 1), ~self._panel.is_screened if self._panel else True
        unknown = self.size - int(((self.labels > 0) | ((self.labels == 0) & is_sure)).sum())
        return float(np.nansum(seen)) / self.size, float(np.nansum(seen) + unknown) / self.size

    def value(self) -> float:
        """Σ size·rate / Σ size over the pools. Missing labels follow the known ones of their pool."""
        known = ~np.isnan(self._so_far)
        overall = float(np.average(self._so_far[known], weights=self._weights[known]))
        rates = self._rates(self._so_far, overall)
        if self.unreached:  # strata are numbered by score, so their neighbours are the best guess
            near = np.unique(self._strata[known])
            means = totals(self._strata[known], self._so_far[known])[near] / totals(self._strata[known])[near]
            guesses = np.interp(np.arange(len(self._unreached_strata)), near, means)
            rates[_UNREACHED] = guesses @ self._unreached_strata / self.unreached
        return float(np.clip(rates @ self._sizes / self.size, *self.possible()))

    def _screening_effect(self, successes: Floats, spread: Floats) -> Floats | float:
        """By what factor each pool's variance grows because a first vote can miss a success."""
        if not self._panel:
            return 1.0
        squares = self._weights**2
        one_item = self._sum(squares) / np.maximum(self._sum(np.ones(len(squares))), 1)
        imagined = _DISPUTED * self._sum(squares * (self._panel.most - 1)) / np.maximum(self._sum(squares), 1e-300)
        seen = self._sum(squares * successes * (successes - 1))
        return 1 + (seen + one_item * imagined) / np.maximum(self._sum(squares) * spread + one_item, 1e-300)

    def limit(self, *, upper: bool, reach: Callable[[Floats, Floats, Floats, float], float] = reach) -> Limit:
        """One end, with everything that has no label set against it."""
        # The lower end for successes is the upper end for their opposite.
        worst = (self._panel.most if self._panel else 1.0) if upper else 0.0
        successes = np.where(np.isnan(self.labels), worst, self.labels)
        labels = successes if upper else 1 - successes
        rates = self._rates(labels, 1.0)
        rate = float(np.clip(rates @ self._sizes / self.size, 0, 1))
        residuals = labels - rates[self._pool]
        seen = self._seen
        # Kish's size, or less where a pool's heavy items are also its unusual ones.
        spread = np.maximum(rates * (1 - rates), 0)
        linearised = np.where(spread > 0, self._sum((self._weights * residuals) ** 2) / np.maximum(spread, 1e-9), 0)
        kish = self._sum(self._weights**2) * self._screening_effect(successes, spread)
        effective = self._sizes[seen] ** 2 / np.maximum(kish, linearised)[seen]
        centre = rate if upper else 1 - rate

        def sampling(z: float) -> float:
            return reach(self._sizes[seen], effective, rates[seen], z) / self.size

        if self._clusters is None or self.behaviours < 2:
            return Limit(centre, sampling)

        # Each behaviour's total: its pools' rates, corrected by its own weighted labels. The sum of squares
        # holds the sampling variance too, which is taken out because `sampling` covers it.
        members, drawn, pools, count = self._clusters
        pulls = totals(members, rates[pools] - rate, count) + totals(drawn, self._weights * residuals, count)
        noise = np.maximum(self._weights * (self._weights - 1), 0) @ residuals**2
        correction = self.behaviours / (self.behaviours - 1) / self.size**2
        variance = max(float(pulls @ pulls - noise) * correction, rate * (1 - rate) / self.size)
        mass = totals(members)
        mass = mass[mass > 0]

        def behaviours(z: float) -> float:
            return beta_limits(rate, cluster_size(rate, variance, mass, z), z)[1] - rate

        # Scaling by the padded variance keeps a correlation that rests on few behaviours away from ±1.
        padded = max(variance, float(pulls @ pulls) * correction) + 0.5 * (mass @ mass / self.size**2) ** 2
        return Limit(centre, sampling, behaviours, pulls * np.sqrt(correction / padded) * (1 if upper else -1))
