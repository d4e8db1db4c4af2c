"""Stating a claim, saying what it is likely to cost, and drawing its stages one at a time."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.reports import Report, given
from irisaudit.core.selection import VERDICT_OF, Condition
from irisaudit.core.wording import counted, listed, percentage
from irisaudit.labeling import outcomes, schemes
from irisaudit.sampling import claims, draws, forecasts
from irisaudit.sampling.claims import FILTERS, Claim, ClaimState
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats
from irisaudit.stats.rates.claims import FIRST_LOOK, expected_limits, planned_looks
from irisaudit.store import Store, amendments, history
from irisaudit.store.history import ChangeKind
from irisaudit.view import View, design

RARELY_WRONG = 0.01
LABELS_OF_A_PERCENT = 500  # with no success among them, at the level of a look


def parse(
    view: View, below: float | None, above: float | None, lower: str | None, than: str | None, most: int | None
) -> Claim:
    """The claim about the view's items that these arguments state."""
    if sum(one is not None for one in (below, above, lower)) != 1 or (lower is None) != (than is None):
        raise IrisauditError(
            f"Give one of {Option.BELOW(...)}, {Option.ABOVE(...)}, or {Option.LOWER(...)} with {Option.THAN(...)}."
        )
    bound = next((one for one in (below, above) if one is not None), 0.0)
    if lower is None and not 0 < bound < 1:
        raise IrisauditError(f"A bound is a rate between 0 and 1, and not {bound:g}. For 5%, give 0.05.")
    if most is None:
        raise IrisauditError(f"Say how many items you would label for it at most, such as {Option.SIZE(1000)}.")
    scheme, selection = view.read(schemes.active), view.selection
    outcome = outcomes.named(outcomes.of(view.store), selection.outcome or SUCCESS)
    if not outcome.is_reported or outcome.name not in scheme.events:
        raise IrisauditError(
            f"A claim needs an outcome that the scheme {scheme.name} defines and the study reports, and "
            f"{outcome.name} is not one. Name it in the study's outcomes first."
        )
    groups = [tuple(view.as_spelt([Condition.parse(one)])) for one in (lower, than) if one is not None] or [(), ()]
    side, most = -1 if above is None else 1, inputs.whole_number(most, str(Option.SIZE), FIRST_LOOK)
    where = tuple(view.as_spelt(selection.own_where))
    claim = Claim(
        outcome.name, side, float(bound), most, scheme.versioned_name, outcome.where, where, groups[0], groups[1]
    )
    if any(name.startswith(VERDICT_OF) and view.is_measured(name) for name, *_ in chain(where, *groups)):
        raise IrisauditError(
            "A claim's items must stay the same, and a judge's verdicts can change. Filter by a field."
        )
    if claim.than:
        _check_groups(view, claim)
    return replace(claim, seen=claim.view(view).with_items().any_labels(scheme.name, scheme.version)["item"].nunique())


def _check_groups(view: View, claim: Claim) -> None:
    (first,), (second,) = claim.lower, claim.than
    is_filtered = any(one.field == first.field and not one.excludes for one in claim.where)
    if first.field != second.field or first == second or first.excludes or second.excludes or is_filtered:
        raise IrisauditError(
            f"Give two values of one field that {Option.WHERE} does not name, such as {Option.LOWER('target=tuned')} "
            f"and {Option.THAN('target=base')}."
        )
    for group in (claim.lower, claim.than):
        claim.view(view, group).with_items()


def cost(view: View, claim: Claim) -> list[str]:
    """The first look that would settle it, if the judges rarely err and if they often do."""
    if repeated := _repeated(view, claim):
        return [repeated]
    own, looks = claim.view(view), planned_looks(claim.most)
    if _is_labelled_in_full(view, claim):
        return ["All of its responses are labelled, so it is settled at once, by their exact rate."]
    source = draws.frame(own, _strata(view, claim))
    part = next((one for one in source.parts if one.outcome.name == claim.outcome), source.parts[0])
    lines = [f"It is tested after {listed([f'{n:,}' for n in looks])} further items, and at no other time."]
    guesses: dict[str, str] = {}  # labels so far replace both assumptions by one
    for error in (draws.JUDGE_ERROR, RARELY_WRONG) if part.scores.size else (draws.JUDGE_ERROR,):
        figure, ending = _expected(view, claim, source, forecasts.chances(own, source, part, error))
        guesses.setdefault(forecasts.judges_err(own, source, error), f"{figure}, and {ending}")
    lines += [f"If {assumed}, {result}." for assumed, result in guesses.items()]
    return [*lines, *given(forecasts.rare_events(part, LABELS_OF_A_PERCENT))]


def _expected(view: View, claim: Claim, source: draws.SamplingFrame, chances: Floats) -> tuple[str, str]:
    sides, ending = claim.sides(view, source.population), "the budget would probably not settle it"
    for n in planned_looks(claim.most):
        layout = source.layout(_drawable(source, source.drawn_before + n))
        limits = expected_limits(layout, chances, *sides)
        if side := limits.side(claim.bound):
            labels = counted(int(layout.counts.sum()) - source.drawn_before, "labels")
            ending = f"about {labels} would {'show' if side == claim.side else 'refute'} it"
            break
    figure = percentage(limits.value or 0)
    return f"the difference is {figure} points" if claim.than else f"the rate is {figure}%", ending


def _repeated(view: View, claim: Claim) -> str | None:
    """Trying a claim again until it holds would multiply its chance of being false."""
    for one in claims.progress(view):
        is_same = replace(one.claim, number=0, seen=claim.seen, most=claim.most) == claim
        if is_same and not one.later and one.state is not ClaimState.VOID:
            return (
                f"That is claim {one.claim.number} already, with its budget of {one.claim.most:,}, so nothing changed. "
                "For another budget, withdraw it first. The export lists both, since each try can err."
            )
    return None


def state(store: Store, claim: Claim, panel: Sequence[str]) -> Report:
    """Store the claim and draw its first stage, both or neither."""
    with store.write():
        view, now = View.of(store), amendments.of(store)
        if repeated := _repeated(view, claim):
            return Report([repeated])
        lines = cost(view, claim)
        details = asdict(claim) | {key: now.as_stored(getattr(claim, key)) for key in FILTERS}
        number = history.record(
            store, ChangeKind.CLAIM, {key: one for key, one in details.items() if key not in ("number", "is_withdrawn")}
        )
        advance(store)
        if panel:
            draws.give_to_panel(View.of(store), panel)
    seen = f"{counted(claim.seen, 'items were')} labelled before it was stated, and the export will say so."
    return Report([f"This is claim {number}.", *lines], given(seen if claim.seen else None))


def advance(store: Store) -> bool:
    """Draw the next stage of each claim whose last look left it open. Returns whether there was one."""
    if not claims.stored(store):
        return False
    has_drawn = False
    while True:
        view = View.of(store)
        if (due := next((one for one in claims.progress(view) if one.is_due), None)) is None:
            return has_drawn
        claim, sizes = due.claim, [0, *planned_looks(due.claim.most)]
        own, strata, stage = claim.view(view), _strata(view, claim), len(due.looks)
        source = draws.frame(own, strata)
        n = _drawable(source, source.drawn_before + sizes[stage + 1] - sizes[stage])
        n = source.most if _is_labelled_in_full(view, claim) else n
        if n == source.drawn_before:
            return has_drawn
        draws.draw(own, n, None, strata, claim=claim.number)
        has_drawn = True


def _is_labelled_in_full(view: View, claim: Claim) -> bool:
    """Drawing all of its items then costs no label, and gives the exact rate."""
    chosen, recorded = claims.labels_of(view, claim), claim.view(view).items["recorded"]
    return bool(chosen and not chosen.panel and recorded.index[recorded].isin(chosen.items.index).all())


def _strata(view: View, claim: Claim) -> draws.Strata:
    return draws.Strata(tuple(one.field for one in claim.lower if design.planned(view) is None) or (draws.NO_FIELD,))


def _drawable(source: draws.SamplingFrame, n: int) -> int:
    """A stage is larger than planned where the strata that it splits or adds need an item each."""
    while n < source.most:
        try:
            source.layout(n)
        except IrisauditError:
            n += max(1, (n - source.drawn_before) // 4)
        else:
            return n
    return source.most


def require(store: Store, number: int) -> None:
    if all(one.number != number or one.is_withdrawn for one in claims.stored(store)):
        raise IrisauditError(f"The study has no claim {number} in force. List its claims first.")


def hand_on(store: Store) -> list[str]:
    """Before items are handed out: draw what is due, and say so, or say that nothing more is needed."""
    if advance(store):
        return ["A claim is still open after its last look, so its next stage is drawn."]
    return ["Every claim is settled."] if are_settled(View.of(store)) else []


def are_settled(view: View) -> bool:
    states = [one.state for one in claims.progress(view) if not one.claim.is_withdrawn]
    return bool(states) and all(one in (ClaimState.HOLDS, ClaimState.REFUTED) for one in states)
