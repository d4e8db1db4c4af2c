"""The public copy of a study, built from an allow-list. Every exported result is computed from it alone.

Each module here names what it copies. A new column, setting or kind of text stays private until one of them does.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irisaudit.core.advice import Option
from irisaudit.core.selection import HOLDS, Criterion, Selection
from irisaudit.core.wording import listed
from irisaudit.report.export.public import items, judges, labels, steps
from irisaudit.report.export.public.aliases import Aliases, Consent
from irisaudit.store import copies
from irisaudit.view import View

__all__ = ["Consent", "PublicCopy", "of"]


@dataclass(frozen=True)
class PublicCopy:
    files: dict[str, bytes]  # each of `copies.TABLES` as CSV
    selection: Selection  # the export's, in the copy's names
    remarks: list[str]
    warnings: list[str]


def of(view: View, compared: Collection[str], consent: Consent) -> PublicCopy:
    """Call it inside one transaction. `compared` are further fields whose values the results name."""
    rows = copies.item_rows(view.store, with_text=consent.text)
    aliases = Aliases(view, rows, compared, consent)
    tables = {
        "items": items.table(view, rows, aliases),
        **labels.tables(view, aliases),
        **judges.tables(view, aliases),
        **steps.tables(view, aliases),
    }
    moments = np.unique(np.concatenate([tables[name]["seq"].to_numpy(np.int64) for name in copies.IN_ORDER]))
    for name in copies.IN_ORDER:
        tables[name] = tables[name].assign(seq=np.searchsorted(moments, tables[name]["seq"].to_numpy(np.int64)) + 1)
    files = {name: copies.as_csv(name, tables[name]) for name in copies.TABLES}
    names = list(aliases.names_left_in(tables["items"], tables["raters"]))
    phrases = [
        f"The export quotes the phrase “{found.operand}”, since a filter or a claim names it. Check that before you "
        "share it."
        for found in map(Criterion.of, aliases.fields)
        if found and found.sign == HOLDS and not consent.text
    ]
    return PublicCopy(files, aliases.selection, list(_remarks(view, aliases, tables["items"])), names + phrases)


def _remarks(view: View, aliases: Aliases, copied: pd.DataFrame) -> Iterator[str]:
    consent = aliases.consent
    people = "Annotators are named" if consent.names else "Annotators are anonymised"
    yield f"{people}, and response text is {'in' if consent.text else 'left out'}."
    if own := [judge.name for judge in view.judges if judges.has_own_wording(judge) and not consent.prompts]:
        yield (
            f"What you wrote or tuned for {listed(own)} is left out, since a prompt can quote responses and notes. "
            f"To publish it, add {Option.WITH_PROMPTS}."
        )
    if (outside := len(copied) - len(view.items)) and view.selection.where and aliases.keeps_outside:
        yield (
            f"The sample was drawn from more than this part, so the folder study also has {outside:,} other items: "
            "their labels and verdicts, with no id, name or text."
        )
