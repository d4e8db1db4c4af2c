"""The public copy's items, labels and verdicts as flat tables, for a reader with a spreadsheet or pandas."""

import pandas as pd

from irisaudit.core.outcomes import SUCCESS
from irisaudit.importers.exports import CHANCE
from irisaudit.report.export.public import Consent
from irisaudit.report.render.rows import as_csv
from irisaudit.report.tables import stem
from irisaudit.store import items, settings
from irisaudit.view import View, design, outcomes, records, reference

HASHED = ("data/items.csv", "data/labels.csv", "data/verdicts.csv")


def files(view: View, consent: Consent) -> dict[str, bytes]:
    """A column that holds only what stands in for private text is left out."""
    frames = {
        "items": _items(view, consent.text, consent.everything),
        "labels": records.label_table(view).drop(columns=["created_at", *([] if consent.everything else ["note"])]),
        "verdicts": records.verdict_table(view, text=consent.text),
    }
    if (plan := design.planned(view)) and plan.table["probability"].nunique() > 1:
        frames["labels"][CHANCE] = plan.table["probability"].reindex(frames["labels"].index).to_numpy()
    schemes = {
        f"data/scheme_{stem(name)}_{version}.toml": definition.encode()
        for (name, version), definition in view.read(settings.scheme_definitions).items()
    }
    return {f"data/{name}.csv": as_csv(frame) for name, frame in frames.items()} | schemes


def _items(view: View, with_text: bool, with_metadata: bool) -> pd.DataFrame:
    left_out = [name for name, is_wanted in (("metadata", with_metadata), ("behavior", with_text)) if not is_wanted]
    table = records.item_table(view, text=with_text).drop(columns=left_out)
    for field in view.selection.by:
        if field not in items.GROUP_FIELDS:
            table[field if field in view.derived_fields else f"metadata.{field}"] = view.values(field).astype("str")
    table["digest"] = view.read(items.digests)
    table["recorded"], table["behavior_number"] = view.items["recorded"], view.items["cluster"]
    if plan := design.planned(view):
        table = table.join(plan.table.astype({"stratum": "Int64", "position": "Int64"}))
        table["stratum"] += 1
    for own in outcomes.reported(view):
        if chosen := reference.if_any(own):
            name, used = own.selection.outcome, design.of(own, chosen)
            end = "" if name == SUCCESS else f"_{name}"
            table[f"reference_{name}"] = chosen.items["success"].astype("Int64")
            table[f"in_estimate{end}"] = table.index.isin(used.drawn[used.reached]) & own.holds(table.index)
            if used.panel and chosen.panel:
                rules = pd.DataFrame(chosen.panel.count.rules._asdict(), chosen.panel.items, dtype="boolean")
                table = table.join(rules.add_prefix("panel_").add_suffix(end))
                table[f"panel_value{end}"] = pd.Series(used.panel.final, used.drawn)
    return table
