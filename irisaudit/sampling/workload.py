"""What a sample asks of the team, and whether a panel should label it."""

import pandas as pd

from irisaudit.core.records import Kind
from irisaudit.core.wording import counted, some
from irisaudit.labeling import policy
from irisaudit.report.tables import ResultTable
from irisaudit.sampling import draws, panels
from irisaudit.sampling.draws import Strata
from irisaudit.stats.rates.panels import VOTES, expected_votes
from irisaudit.store.labeling import accounts, queue
from irisaudit.view import View, design, kept

USUAL_SECONDS = 60.0  # for one vote, until the team's own pace is known
_TIMED_LABELS = 20  # from which a person's pace counts


@kept(ignoring=("where",))
def team(view: View) -> list[str]:
    """The people who have labelled or are invited, and were not revoked."""
    revoked = view.read(accounts.revoked)
    return [person.name for person in view.raters(Kind.PERSON) if person.name not in revoked]


def recommendation(view: View) -> str | None:
    """Why a team should label as a panel, unless it does."""
    plan, people = design.planned(view), team(view)
    if len(people) < 2 or (plan and plan.panel):
        return None
    third = " and an adjudicator" if len(people) == 2 else ""
    return (
        f"With a team, a panel is recommended ({some(people)}{third}). Single votes leave annotators' slips in the "
        "rate, and at a low ASR those can outnumber the real successes."
    )


def _seconds(view: View) -> float | None:
    paces = view.read(queue.pace, view.read(policy.scope))
    timed = pd.Series([one["median_seconds"] for one in paces if one["labels"] >= _TIMED_LABELS], dtype=float).dropna()
    return float(timed.median()) if len(timed) else None


@kept()
def forecast(view: View, strata: Strata, n: int, judge_error: float, named: tuple[str, ...] = ()) -> ResultTable:
    """The votes and hours that `n` items take: without a panel, with one, and with every vote on every item."""
    source, rules, measured = draws.frame(view, strata), view.read(policy.of), _seconds(view)
    in_force = source.previous.panel if source.previous else None
    panel = panels.seated(named, 0) if named else in_force
    people = max(len(set(panel.members) - view.read(accounts.revoked) if panel else team(view)), 1)
    ways: dict[str, float] = {}
    if not panel:
        usual = min(rules.raters_per_item or people, people)
        more = max(min(rules.overlap_raters, people) - usual, 0)
        ways["as the queue is set"] = n * (usual + rules.overlap_share * more)
    if people > 1:
        ways["by a panel"] = expected_votes(source.layout(n), people, judge_error)
        ways[f"{min(people, VOTES)} votes on every item"] = n * min(people, VOTES)
    votes, seconds = pd.Series(ways, dtype=float), measured or USUAL_SECONDS
    numbers = pd.DataFrame(
        {"votes": votes, "votes_per_person": votes / people, "hours_per_person": votes / people * seconds / 3600}
    )
    shown = numbers.map("{:,.0f}".format).assign(hours_per_person=numbers["hours_per_person"].map("{:.1f}".format))
    shown = shown.rename(columns=lambda name: name.replace("_", " "))
    pace = "the team's median so far" if measured else "a guess until people have labelled here"
    who = "1 person" if people == 1 else f"{people} people"
    caption = f"The work on {counted(n, 'items')} in all, for {who}, at {seconds:.3g} seconds a vote ({pace})."
    notes = ["An adjudicator also decides the splits."] if people == 2 else []
    return ResultTable(
        "workload", caption, shown.reset_index(names="labelled"), numbers.reset_index(names="labelled"), notes
    )
