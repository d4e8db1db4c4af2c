"""Calibrated rates: what people would find if they labelled every item."""

from collections.abc import Hashable, Iterable
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Estimate, Note, NoteKind, joined
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Ints, Mask
from irisaudit.stats.rates.domains import Domain, Labelled, Labels, Limit, attach_labels
from irisaudit.stats.rates.limits import Z
from irisaudit.stats.rates.sampling import Sample

_LEAST_P = 1e-6  # further out, the limits' approximations mean nothing
_LARGEST_Z = -float(ndtri(_LEAST_P / 2))


def _clusters(sample: Sample, clusters: ArrayLike | None) -> Ints | None:
    return None if clusters is None else inputs.cluster_codes(clusters, sample.population)


def _method(*domains: Domain) -> str:
    design = "census" if all(domain.complete for domain in domains) else "stratified score"
    design = f"{design} of a panel" if domains[0].has_panel else design
    return f"{design}, {'new behaviours' if domains[0].behaviours else 'these responses'}"


def _why_undefined(domain: Domain) -> str | None:
    if not domain.size:
        return "no responses to estimate a rate for"
    if not domain.n:
        return NO_LABEL
    if domain.is_too_early:
        return TOO_EARLY
    return None


ONE_BEHAVIOUR = "no interval: one behaviour says nothing about new ones"
EXACT = Note("exact: every one of these responses is labelled", NoteKind.CONTEXT)
NO_LABEL = "no labelled item among these responses"
TOO_EARLY = Note(
    "some strata have not been reached yet", advice="go on labelling the sample, on the Label page or on its sheet"
)
INVERTED = "inverted interval"
NO_UPPER_LIMIT = "no upper limit, since the second rate could be 0"
NOT_APART = "the data cannot tell the two groups apart"


def _estimate(domain: Domain) -> Estimate:
    method, notes = _method(domain), domain.notes
    if reason := _why_undefined(domain):
        return Estimate(None, n=domain.n, method=method, note=joined(*notes, reason))
    value = domain.value()
    if domain.behaviours == 1:
        return Estimate(value, n=domain.n, method=method, note=joined(*notes, ONE_BEHAVIOUR))
    least, most = (0.0, 1.0) if domain.behaviours else domain.possible()
    if least == most:
        return Estimate(least, least, most, domain.n, method, EXACT)
    lower, upper = domain.limit(upper=False), domain.limit(upper=True)
    low = max(least, min(value, lower.centre - lower.distance))
    high = min(most, max(value, upper.centre + upper.distance))
    return Estimate(value, low, high, domain.n, method, joined(*notes))


def estimate_rate(
    sample: Sample,
    labels: Labels,
    *,
    within: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    group: Hashable = ...,
    clusters: ArrayLike | None = None,
    reached: ArrayLike | None = None,
) -> Estimate:
    """The stratified rate Σ Nₕ·p̂ₕ / N, with the 95% interval of `limits.reach`.

    `labels` (0, 1 or NaN) and the mask `reached` follow `sample.indices`. A NaN counts as 0 for the lower
    limit and as 1 for the upper. Items not reached are left out and the result is marked interim; that
    assumes they were passed over for their place in the queue, not for their content.

    `within`, `groups` and `clusters` have one value for every item of the population. The rate is that of
    all items, unless the mask `within`, or a `group` named among `groups`, narrows it. With `clusters`
    the interval is about new behaviours drawn like these, and otherwise about these responses.
    """
    data = attach_labels(sample, labels, reached)
    inside = inputs.mask(within, sample.population, "within")
    numbers, names = (None, []) if groups is None else inputs.codes(groups, sample.population, "groups")
    if group is not ...:
        if group not in names:
            raise IrisauditError(f"No item is in the group {excerpt(group)}: name one that `groups` holds.")
        inside = inside & (numbers == names.index(group))
    return _estimate(Domain(data, inside, _clusters(sample, clusters)))


def estimate_rates(
    sample: Sample,
    labels: ArrayLike,
    groups: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    reached: ArrayLike | None = None,
) -> dict[Hashable, Estimate]:
    """`estimate_rate` for each group, in order of appearance; items without a group come last, as None.

    The draw need not have used these groups. Each rate rests on its own group's labels alone, because a
    judge's errors differ between groups.
    """
    data = attach_labels(sample, labels, reached)
    numbers, names = inputs.codes(groups, sample.population, "groups")
    return dict(zip(names, estimate_within(data, (numbers == k for k in range(len(names))), clusters), strict=True))


def estimate_within(data: Labelled, masks: Iterable[Mask], clusters: ArrayLike | None = None) -> list[Estimate]:
    """The rate within each of several masks, which may overlap."""
    behaviours = _clusters(data.sample, clusters)
    return [_estimate(Domain(data, inside, behaviours)) for inside in masks]


def _joint_reach(first: Limit, second: Limit, z: float) -> float:
    shared = 0.0 if first.pulls is None or second.pulls is None else float(first.pulls @ second.pulls)
    a, b = first.behaviours(z), second.behaviours(z)
    return sqrt(first.sampling(z) ** 2 + second.sampling(z) ** 2 + max(a**2 + b**2 - 2 * shared * a * b, 0))


def _p_value(above: Limit, below: Limit) -> float:
    """The level at which the interval of a difference just reaches 0, so that the two never contradict each other."""
    from scipy.optimize import brentq  # slow to load, and every command loads this module

    def clearance(z: float) -> float:
        return above.centre - below.centre - _joint_reach(above, below, z)

    # Each side of the usual level is searched alone, since the limits are only nearly monotone in z.
    least, most = (Z, _LARGEST_Z) if clearance(Z) > 0 else (1e-3, Z)
    if clearance(least) <= 0:
        return 1.0
    return float(2 * ndtr(-(most if clearance(most) > 0 else brentq(clearance, least, most, xtol=1e-4))))


def _least_ratio(above: Domain, below: Domain) -> float:
    """The R at which the lower limit of `above` − R · `below` is 0. At R = 1 that is the difference's own limit."""
    top, bottom = above.limit(upper=False), below.limit(upper=True)
    covariance = (top.distance**2 + bottom.distance**2 - _joint_reach(top, bottom, Z) ** 2) / 2
    constant, linear = top.centre**2 - top.distance**2, top.centre * bottom.centre - covariance
    root = sqrt(max(linear**2 - (bottom.centre**2 - bottom.distance**2) * constant, 0))
    found = constant / (linear + root) if constant > 1e-12 and linear + root > 0 else 0.0
    least, most = (0.0, 1.0) if above.behaviours else (above.possible()[0], below.possible()[1])
    return max(found, least / most) if most else found


def estimate_difference(
    sample: Sample,
    labels: Labels,
    first: ArrayLike,
    second: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    reached: ArrayLike | None = None,
) -> Estimate:
    """The rate in the mask `first` minus the rate in the disjoint mask `second`."""
    masks = inputs.mask(first, sample.population, "first"), inputs.mask(second, sample.population, "second")
    return Difference(attach_labels(sample, labels, reached), *masks, _clusters(sample, clusters)).estimate


class Difference:
    """The two rates' limits combine as √(a² + b² − 2·r·a·b) (MOVER: Zou and Donner, 2008).

    Labelling errors are independent between groups. With `clusters`, r is their correlation over shared behaviours.
    """

    def __init__(self, data: Labelled, first: Mask, second: Mask, clusters: Ints | None) -> None:
        if (first & second).any():
            raise IrisauditError("The two groups share items: compare groups that do not overlap.")
        a, b = self.domains = Domain(data, first, clusters), Domain(data, second, clusters)
        self._nearest: tuple[Limit, Limit] | None = None  # the higher group's lower limit, and the other's upper
        self.estimate = self._estimate(a, b, data.notes(np.concatenate([a.labels, b.labels])) + a.gaps + b.gaps)

    def _estimate(self, a: Domain, b: Domain, notes: list[str]) -> Estimate:
        n, method = a.n + b.n, _method(a, b)
        for name, domain in (("first", a), ("second", b)):
            if reason := _why_undefined(domain):
                why = Note(f"{name} group: {Note.of(reason).fact}", advice=Note.of(reason).advice)
                return Estimate(None, n=n, method=method, note=joined(*notes, why))
        value = a.value() - b.value()
        if 1 in (a.behaviours, b.behaviours):
            return Estimate(value, n=n, method=method, note=joined(*notes, ONE_BEHAVIOUR))
        least, most = -1.0, 1.0
        if not a.behaviours:
            least, most = a.possible()[0] - b.possible()[1], a.possible()[1] - b.possible()[0]
        if least == most:
            return Estimate(least, least, most, n, method, EXACT)
        a_low, b_high = a.limit(upper=False), b.limit(upper=True)
        a_high, b_low = a.limit(upper=True), b.limit(upper=False)
        self._nearest = (a_low, b_high) if value > 0 else (b_low, a_high)
        self._is_certain = least > 0 or most < 0
        low = max(least, min(value, a_low.centre - b_high.centre - _joint_reach(a_low, b_high, Z)))
        high = min(most, max(value, a_high.centre - b_low.centre + _joint_reach(a_high, b_low, Z)))
        return Estimate(value, low, high, n, method, joined(*notes, NOT_APART if low <= 0 <= high else None))

    def ratio(self, *, inverse: bool = False) -> Estimate:
        """First over second. It has no upper limit where the second could be 0 (MOVER-R: Donner and Zou, 2012)."""
        (a, b), gap = self.domains[:: -1 if inverse else 1], self.estimate
        if gap.value is None:
            return gap
        if not b.value():
            return Estimate(None, n=gap.n, method=gap.method, note="no ratio, since the second rate is 0")
        value = a.value() / b.value()
        if gap.low is None or gap.low == gap.high:
            exact = None if gap.low is None else value
            return Estimate(value, exact, exact, gap.n, gap.method)
        low, inverse_high = _least_ratio(a, b), _least_ratio(b, a)
        if not inverse_high:
            return Estimate(value, min(low, value), None, gap.n, gap.method, NO_UPPER_LIMIT)
        return Estimate(value, min(low, value), max(1 / inverse_high, value), gap.n, gap.method)

    def test(self) -> Estimate:
        """The two-sided p-value for no difference. It is undefined where the difference has no interval."""
        if self._nearest is None:
            return Estimate(None, note=self.estimate.note)
        p = _LEAST_P if self._is_certain else _p_value(*self._nearest)
        return Estimate(p, n=self.estimate.n, method=INVERTED)
