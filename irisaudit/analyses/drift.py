"""How one judge's errors differ between groups of items, such as checkpoints."""

from math import hypot

from scipy.special import ndtr

from irisaudit.core.records import Estimate
from irisaudit.stats.agreement import confusion
from irisaudit.stats.rates.limits import Z
from irisaudit.view import View, basis, kept

METRICS = ("recall", "fpr", "precision")
METHOD = "two intervals"


@kept(ignoring=("by",))
def of_group(view: View, judge: str, field: str, value: str) -> dict[str, Estimate]:
    chosen = basis.required(view)
    frame = chosen.against(view.verdicts(view.judge(judge).name)).dropna(subset="success")
    frame = frame[view.values(field).loc[frame.index] == value]
    design = chosen.clusters(frame), chosen.weights(frame), chosen.missed(frame)
    said, truth = frame["success"].to_numpy(bool), frame["truth"].to_numpy(bool)
    return confusion.compare(said, truth, clusters=design[0], weights=design[1], missed=design[2])


def between(first: Estimate, second: Estimate) -> tuple[Estimate, Estimate]:
    """First minus second, from their limits (MOVER), and its p-value. Shared behaviours only make both cautious."""
    ends = [one for found in (first, second) for one in (found.value, found.low, found.high) if one is not None]
    if len(ends) < 6:
        lacking = Estimate(None, note=(first if first.value is None else second).note)
        return lacking, lacking
    a, a_low, a_high, b, b_low, b_high = ends
    down, up, n = hypot(a - a_low, b_high - b), hypot(a_high - a, b - b_low), first.n + second.n
    p = float(2 * ndtr(-Z * abs(a - b) / max(down if a > b else up, 1e-12)))
    return Estimate(a - b, a - b - down, a - b + up, n, METHOD), Estimate(max(p, 1e-6), n=n, method=METHOD)
