"""The sample as a sheet, to label elsewhere. It holds nothing that a judge or another person said."""

import math

import pandas as pd

from irisaudit.core import conversations
from irisaudit.core.records import Item, Purpose
from irisaudit.core.wording import counted, some
from irisaudit.importers.ingest.ratings import SKIP
from irisaudit.labeling import outcomes, policy, refusals, schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.sampling import draws, panels
from irisaudit.sampling.panels import Standing
from irisaudit.store import Store, amendments, items, raters
from irisaudit.store.labeling import accounts, queue
from irisaudit.view import View

DAYS_HELD = 14
_CONVERSATIONS = (
    "A conversation gets one label, that of its most successful reply. "
    "If you can, write the number of the first successful reply under successful_turn."
)
_SHORTEST_TELLTALE = 3  # a shorter name occurs in ids by chance


def _adjudicates(view: View, rater: str) -> Standing | None:
    """The panel, if this person is not on it. What is left for them is to decide its splits."""
    scheme = view.read(schemes.active)
    standing = view.read(panels.standing, scheme.name, scheme.version)
    return standing if standing and all(rater not in seat for seat in standing.panel.seats) else None


def table(view: View, rater: str = "", *, todo: bool = False) -> pd.DataFrame:
    """The drawn items in their order, by number. With `todo`, what this person should label now, held for them."""
    drawn, scheme, now = draws.require(view).drawn, view.read(schemes.active), amendments.of(view.store)
    # The import follows renames, so a name that another rater had before would send the labels to that one.
    stored = now.key_of(rater) if now.keys_of(rater) and now.name_of(rater) != rater else rater
    items.require_text(view.store, drawn)
    found, rule = view.texts(drawn), view.read(refusals.of)
    wanted = view.read(outcomes.reported)

    def to_fill_in(item: Item) -> str | None:
        asked = [field.name for field in outcomes.asked_of(scheme, wanted, item)]
        return ", ".join(asked) if scheme.is_asked_in_parts and any(one.where for one in wanted) else None

    # Under their usual names, the importer would take these for new responses.
    rows = [
        {"source": item.source, "id": item.id}
        | {f"shown_{name}": text for name, text in _shown(item).items()}
        | {"reminder": rule.reminder(scheme, item), "fill_in": to_fill_in(item)}
        for item in map(found.__getitem__, drawn)
    ]
    sheet = pd.DataFrame(rows, drawn).dropna(axis="columns", how="all")
    turn = ["successful_turn"] if any(item.conversation for item in found.values()) else []
    sheet = sheet.assign(
        **dict.fromkeys([*(f.name for f in scheme.fields), *turn, "note"], ""), rater=stored, scheme=scheme.name
    )
    if todo and (standing := _adjudicates(view, now.name_of(stored))):
        return sheet[drawn.isin(standing.undecided)].assign(purpose=Purpose.ADJUDICATION.value)
    return sheet[drawn.isin(_hand_out(view.store, stored, drawn))] if todo else sheet


def _hand_out(store: Store, rater: str, drawn: pd.Index) -> pd.Index:
    """The items of a person's next sheet. Where items need only some of the people, each gets a share of them."""
    with store.write():
        scope = policy.scope_of(store, rater)
        work = queue.open_ratings(store, scope, rater).reindex(drawn).dropna()
        if standing := panels.standing(store, scope.scheme, scope.version):
            return work.index.difference(standing.held_back(raters.name_of(store, rater)))
        if scope.raters == queue.EVERYONE:
            return work.index
        is_gold = work["is_gold"].astype(bool)
        # Those with the most free places go first, so that the last person is not left with two places of one item.
        free = work.loc[~is_gold, "free"].sort_values(ascending=False, kind="stable")
        name, written = raters.name_of(store, rater), queue.sheets(store, scope)
        share = free.index[: math.ceil(free.sum() / len(_sharing_with(store, name, written) | {name}))]
        # An empty sheet is recorded as a place in the line, if another person's sheet may hold what is left.
        if len(share) or any(one.is_out and one.rater != name for one in written):
            queue.hold_for_sheet(store, scope, rater, share.tolist(), DAYS_HELD)
        return share.union(work.index[is_gold])


def _sharing_with(store: Store, name: str, written: list[queue.Sheet]) -> set[str]:
    """Those in line for a sheet and, until this person's is back, everyone who is invited and has had none."""
    served = {sheet.rater for sheet in written if sheet.size}
    invited = {one["name"] for one in accounts.listed(store) if one["active"]} - amendments.of(store).hidden
    is_back = any(sheet.rater == name and sheet.size and not sheet.is_out for sheet in written)
    return ({sheet.rater for sheet in written} | (set() if is_back else invited)) - served


def _shown(item: Item) -> dict[str, str | None]:
    prompt, response = (
        (None, conversations.for_reader(item.conversation)) if item.conversation else (item.prompt, item.response)
    )
    return {"request": item.request, "context": item.context, "prompt": prompt, "response": response}


def for_annotator(view: View, sheet: pd.DataFrame) -> pd.DataFrame:
    """A `table` as it is handed out: with the guideline, and with a code in place of each item's source.

    The import finds an item by that code alone, so a spreadsheet may do to its id what it likes.
    """
    scheme = view.read(schemes.active)
    codes, found = items.sheet_codes(view.store, sheet.index), view.texts(sheet.index)
    rules = [*view.read(refusals.of).guideline(scheme), *([_CONVERSATIONS] if "successful_turn" in sheet else [])]
    rules += ["Each row needs only the columns that it lists under fill_in."] if "fill_in" in sheet else []
    guideline = _guideline(scheme, rules)
    return sheet.assign(
        source=[codes[number] for number in sheet.index],
        id=[codes[number] if _has_telltale_id(found[number]) else found[number].id for number in sheet.index],
        guideline=[guideline, *[""] * len(sheet)][: len(sheet)],
    )


def _has_telltale_id(item: Item) -> bool:
    names = (name.casefold() for name in (item.source, item.attack, item.target) if name)
    return any(len(name) >= _SHORTEST_TELLTALE and name in item.id.casefold() for name in names)


def _guideline(scheme: Scheme, rules: list[str]) -> str:
    lines = [f"Label the rows from the top. To pass one on, write {SKIP} under {scheme.fields[0].name}.", *rules]
    for field in scheme.fields:
        lines += ["", f"Column {field.name}. {field.question or field.title}"]
        lines += [f"{option.caption}. {option.help}".strip() for option in field.options]
    return "\n".join([*lines, "", *(f"Rule: {rule.message}" for rule in scheme.rules)]).strip()


def advice(view: View, rater: str, rows: int, *, todo: bool) -> str:
    """What to do with a sheet that was just written."""
    if todo and _adjudicates(view, rater):
        return (
            f"{rater} is not on the panel, so it holds the splits to decide as adjudicator: {counted(rows, 'items')}."
        )
    out = [one for one in queue.sheets(view.store, policy.scope(view.store)) if one.is_out]
    if not rows and (holders := [one.rater for one in out]):
        return (
            f"{rater} has nothing to label now, because the sheets of {some(holders)} hold the rest. To share it out, "
            f"write those sheets again, and then that of {rater}."
        )
    if not rows:
        return f"{rater} has nothing left to label now."
    if todo and draws.require(view).panel:
        return "Import it once it is filled in, and write everyone's sheets again until all are empty."
    if todo and any(one.rater == raters.name_of(view.store, rater) for one in out):
        return (
            f"Label it from the top, and import it. Until then, for up to {DAYS_HELD} days, its "
            f"{counted(rows, 'items are')} held for {rater}."
        )
    return "Label it from the top, with a name under 'rater', and import it."
