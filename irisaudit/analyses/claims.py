"""Every claim that the study has stated, with the limit that settled it or how far it has come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from irisaudit.analyses.question import Question
from irisaudit.analyses.rate.figures import CALIBRATED
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import usual
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Note, ResultRow, joined
from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted, listed, percentage
from irisaudit.report import tables
from irisaudit.report.charts import GREY, Axis, Chart, Plot, Series
from irisaudit.report.section import Part, Section, context, warning
from irisaudit.report.tables import ResultTable
from irisaudit.sampling import claims
from irisaudit.sampling.claims import Claim, ClaimState, Progress
from irisaudit.stats.rates.claims import LEVEL, planned_looks
from irisaudit.view import View, design, outcomes

MOST_CHARTS = 4
_LIMITS = (
    f"Claims are about these responses. Each planned look tests both sides at {100 * LEVEL:g}%, so that under 5% of "
    "claims at the bound end wrongly. A value at which labelling stopped leans away from the bound."
)


@dataclass(frozen=True)
class Claims(Question):
    selects = ()
    paper_options = ()
    spans_outcomes = True
    check: bool = option(False, "Exit with status 1 unless every claim in force holds.")

    def subject(self, view: View) -> None:
        """Each claim has its own outcome."""

    def analyse(self, view: View) -> Section:
        found = claims.progress(view)
        if self.check and all(one.claim.is_withdrawn for one in found):
            raise IrisauditError(
                f"There is no claim to check. State one, such as {Command.CLAIM(Option.BELOW(0.05), Option.SIZE(1000))}"
            )
        if not found:
            return Section("Claims", ["No claim has been stated."])
        rows = [
            ResultRow("claim", None, {"claim": one.claim.number, "state": _state(one)}, _estimate(one)) for one in found
        ]
        lines = [
            [
                str(one.claim.number),
                _words(view, one.claim),
                _state(one),
                f"{row.estimate.n:,}",
                tables.percent(row.estimate),
            ]
            for one, row in zip(found, rows, strict=True)
        ]
        shown = pd.DataFrame(lines, columns=["claim", "says", "state", "labels", "% at the last look"])
        notes = [f"Claim {one.claim.number}: {remark}." for one in found for remark in _remarks(one)]
        parts: list[Part] = [ResultTable("claims", "Every claim that was stated.", shown, rows, notes)]
        parts += [_chart(view, one) for one in found if one.looks][-MOST_CHARTS:]
        finding = [_sentence(view, one) for one in reversed(found) if not one.claim.is_withdrawn]
        met = [one.is_met or one.claim.is_withdrawn for one in found] if self.check else ()
        remarks = [context(_LIMITS), *(_unclaimed(view, found) if self.check else ())]
        return Section("Claims", finding or ["Every claim is withdrawn."], remarks, rows, parts, met=met)

    def for_paper(self, view: View) -> Section | None:
        if not (stated := view.read(claims.stored)):
            return None
        if view.selection.where:
            raise IrisauditError(
                f"The study has stated {counted(len(stated), 'claims')}. Only an export of all of it holds them."
            )
        section = self.analyse(view)
        methods = [
            f"We stated {counted(len(stated), 'claims')} in all, each with a budget of labels that were drawn in "
            "stages. A claim was tested only when a stage was fully labelled, each time at the same level "
            "[@pocock1977].",
            *(
                f"Claim {one.number} was that {_words(view, one)}, with looks after "
                f"{listed([f'{n:,}' for n in planned_looks(one.most)])} further items."
                for one in stated
            ),
        ]
        return Section(
            "Claims",
            section.finding,
            section.notes,
            section.rows,
            section.parts,
            methods,
            body=["claims"],
            manifest={"level_of_a_look": LEVEL},
        )


def _unclaimed(view: View, found: Sequence[Progress]) -> Iterator[Note]:
    """A new checkpoint must not seem to have passed a gate that says nothing of it."""
    recorded, plan = view.items["recorded"], design.planned(view)
    new = recorded.index[recorded].difference(plan.members.index if plan else pd.Index([]))
    for one in found:
        if not one.claim.is_withdrawn and one.state is not ClaimState.VOID:
            new = new[~one.claim.view(view).holds(new)]
    if len(new):
        text = "responses are in no claim and outside the sample, so this check says nothing of that part."
        yield warning(counted(len(new), text))


def _words(view: View, claim: Claim) -> str:
    name = outcomes.known(view).get(claim.outcome, usual(claim.outcome)).short
    among = f", among the items whose {Selection(claim.where).filter_words}," if claim.where else ""
    if claim.than:
        return (
            f"the {name}{among} is lower where {Selection(claim.lower).filter_words} than where it is "
            f"{claim.than[0].value}"
        )
    return f"the {name}{among} is {'below' if claim.side < 0 else 'above'} {100 * claim.bound:g}%"


def _state(one: Progress) -> str:
    if one.claim.is_withdrawn:
        return "withdrawn" if one.state in (ClaimState.OPEN, ClaimState.VOID) else f"{one.state}, withdrawn"
    return "outdated" if one.state is ClaimState.HOLDS and one.later else str(one.state)


def _estimate(one: Progress) -> Estimate:
    if not one.looks:
        return Estimate(None, note=joined("there has been no look yet", *_remarks(one)))
    (value, low, high), n = one.looks[-1].limits, one.looks[-1].labels
    return Estimate(value, low, high, n, "planned looks", joined(*_remarks(one)))


def _remarks(one: Progress) -> Iterator[str]:
    if one.claim.seen:
        yield (
            f"it was stated after {counted(one.claim.seen, 'items')} had been labelled, which count wherever they are "
            "drawn"
        )
    if one.later:
        yield f"it leaves out {counted(one.later, 'responses')} that came after it was settled"
    if one.is_model_labelled:
        yield "the reference is model-labelled"


def _sentence(view: View, one: Progress) -> str:
    start = f"Claim {one.claim.number}, that {_words(view, one.claim)},"
    if one.state is ClaimState.VOID:
        return f"{start} is void: its items or its sample are no longer in the study."
    if one.state is ClaimState.OPEN:
        planned = f"look {len(one.looks) + 1} of up to {len(planned_looks(one.claim.most))}"
        return (
            f"{start} is open: {planned} waits for "
            f"{counted(one.waiting, 'items') if one.waiting else 'its stage to be drawn'}."
        )
    if one.state is ClaimState.UNSETTLED:
        return f"{start} is not settled, and has no labels left to draw."
    labels, (_, low, high) = one.looks[-1]
    is_below = (one.state is ClaimState.HOLDS) == (one.claim.side < 0)
    limit = (
        f"at {'most' if is_below else 'least'} "
        f"{percentage(high if is_below else low, 2)}{' points' if one.claim.than else '%'}"
    )
    verdict = (
        "is refuted"
        if one.state is ClaimState.REFUTED
        else "held for the responses of its time"
        if one.later
        else "holds"
    )
    return (
        f"{start} {verdict}: after {counted(labels, 'labels')}, the {'difference' if one.claim.than else 'rate'} is "
        f"{limit}."
    )


def _chart(view: View, one: Progress) -> Chart:
    looks = [look for look in one.looks if look.limits.value is not None]
    labels, values = [look.labels for look in looks], [look.limits.value or 0 for look in looks]
    ends = [look.limits.low for look in looks], [look.limits.high for look in looks]
    found = Series("at each look, with its limits", CALIBRATED, labels, values, line="solid", y_bars=ends)
    bound = Series("bound", GREY, [0, 1.1 * one.looks[-1].labels], [one.claim.bound] * 2, marker=None, line="dash")
    y = Axis("Difference" if one.claim.than else "Rate", scale="percent")
    caption = f"The looks at claim {one.claim.number}, that {_words(view, one.claim)}."
    return Chart(f"claim_{one.claim.number}", caption, [Plot(Axis("Labels", scale="whole"), y, [found, bound])])
