"""The public copy's items. One outside the filter is only a place in the population, with no id, name or text."""

import json

import numpy as np
import pandas as pd

from irisaudit.core.records import Kind
from irisaudit.report.export.public.aliases import BEHAVIOR, LEFT_OUT, Aliases
from irisaudit.store import attempts, copies, derived, items, traits
from irisaudit.store.derived import DEV, SPLIT, TEST
from irisaudit.tuning import lineage
from irisaudit.view import View

_NUMBERS = ["batch", "turns", "attempt"]
_OF_SELECTED = ["attacker_calls", "judge_calls"]
_LOG = ("source", "attack", "target")  # conversations are numbered as attempts within these


def table(view: View, rows: pd.DataFrame, aliases: Aliases) -> pd.DataFrame:
    inside, consent = pd.Series(view.holds(rows.index), rows.index), aliases.consent
    has_text = inside & consent.text & ~rows["lacks_text"]
    chars, requests = rows["chars"].astype("Int64"), pd.factorize(derived.request_marks(view.store)[rows.index])[0] + 1
    public = rows[_NUMBERS].join(rows[_OF_SELECTED].astype("Int64").where(inside, axis="index"))
    public = public.assign(
        id=rows["id"].where(inside, rows.index.astype("str")),
        digest=rows["digest"].where(inside, 0),
        chars=chars.where(inside | chars.isna(), 1),
        half=derived.values(view.store, SPLIT),
        lacks_text=~has_text,
        request="(request " + pd.Series(requests, rows.index).astype("str") + ")",
        behavior=_values(view, BEHAVIOR, aliases).where(lambda names: names != LEFT_OUT, aliases.numbered_behaviours),
        **{field: _values(view, field, aliases) for field in ("source", "category", "attack", "target")},
        metadata=_metadata(view, aliases),
    )
    public["response"] = pd.Series(np.where(public["chars"].fillna(0) > 0, LEFT_OUT, ""), rows.index).where(
        chars.notna()
    )
    for name in [*items.TEXTS, BEHAVIOR] if consent.text else ():
        public[name] = rows[name].astype("str").where(has_text, public.get(name))
    if consent.everything:
        public["metadata"] = rows["metadata"].astype("str").where(inside, public["metadata"])
    gone = copies.gone_from_samples(view.store)
    gone = gone.assign(id=gone["item"].astype("str"), source=LEFT_OUT, request=LEFT_OUT, lacks_text=True)
    gone["digest"] = np.uint64(0)
    return pd.concat([public.reset_index(), gone], ignore_index=True)


def _values(view: View, field: str, aliases: Aliases) -> "pd.Series[str]":
    """An item outside the filter keeps only its behaviour, and what the filter or a log of conversations needs."""
    values, shown = view.changed(where=()).values(field), aliases.shown(field)
    is_of_log = field in _LOG and len(view.changed(where=()).turn_counts) > 0
    hidden = [value for value in values.dropna().unique() if value not in shown]
    others = {value: f"(left out, {k})" if is_of_log else LEFT_OUT for k, value in enumerate(hidden, start=1)}
    public = values.astype(object).map(shown | others).astype("str")
    if is_of_log or field == BEHAVIOR:
        return public
    named = [aliases.value(field, one.value) for one in aliases.conditions if one.field == field]
    return public.where(view.holds(values.index) | public.isin(named) | values.isna(), LEFT_OUT)


def _metadata(view: View, aliases: Aliases) -> "pd.Series[str]":
    """The columns that the results name, and the two that a result reads."""
    whole, own = view.changed(where=()), [name for name in view.fields if name not in items.GROUP_FIELDS]
    # The copy may lack the text or the verdicts from which a field is measured, so there it is a column.
    named = [name for name in own if name in aliases.fields] + list(filter(view.is_measured, aliases.fields))
    columns = {name: _values(view, name, aliases) for name in named}
    if SPLIT in own and view.read(lineage.versions):
        halves = whole.values(SPLIT).astype("str")
        columns[SPLIT] = halves.where(halves.isin([DEV, TEST]) | halves.isna(), columns.get(SPLIT, LEFT_OUT))
    # An unpublished column must still hide the derived field of its name, or a filter would pick other items.
    for name in sorted(({*derived.FIELDS, *traits.FIELDS} & {*own}) - columns.keys()):
        columns[name] = pd.Series(LEFT_OUT, whole.items.index, "str")
    if attempts.FOLLOWS in own and attempts.FOLLOWS not in columns:
        now = {key: aliases.now.name_of(key) for key in view.distinct(attempts.FOLLOWS)}
        judges = {name for name, rater in aliases.everyone.items() if rater.kind is Kind.JUDGE}
        public = {key: name if name in judges else LEFT_OUT for key, name in now.items()}
        columns[attempts.FOLLOWS] = view.values(attempts.FOLLOWS).astype(object).map(public).astype("str")
    frame = pd.DataFrame(columns, whole.items.index)
    if not columns:
        return pd.Series(None, frame.index, "str")
    kinds = frame.groupby(list(columns), dropna=False, sort=False).ngroup()
    firsts = frame[~kinds.duplicated()]
    texts = [
        {name: value for name, value in row.items() if isinstance(value, str)} for row in firsts.to_dict("records")
    ]
    written = dict(zip(kinds[firsts.index], (json.dumps(one) if one else None for one in texts), strict=True))
    return kinds.map(written).astype("str")
