"""The end of a migration: what needs Python, and whatever a study derives, worked out again by the present code."""

import json

from irisaudit.core import paths
from irisaudit.store import amendments, settings
from irisaudit.store.engine.database import Store
from irisaudit.store.labeling import samples

EARLIER_DEFAULTS = "earlier_defaults"  # in a judge's spec, the settings that it has from the table below
# By method, the settings that a release added, each with the value by which the judges stored before it decide.
_ADDED_SETTINGS = {"game": {"score": "verdict"}, "strongreject-finetuned": {"keep": "first"}}


def finish(store: Store) -> None:
    _spell_out_settings(store)
    _extend_schemes(store)
    amendments.install(store)
    samples.note_what_split(store)


def _spell_out_settings(store: Store) -> None:
    for key, text in store.rows("SELECT key, spec FROM rater_rows WHERE spec IS NOT NULL"):
        spec = json.loads(text)
        known = {} if "code" in spec else _ADDED_SETTINGS.get(spec["method"], {})
        if lacking := {name: value for name, value in known.items() if name not in spec["settings"]}:
            spec |= {"settings": spec["settings"] | lacking, EARLIER_DEFAULTS: list(lacking)}
            store.execute("UPDATE rater_rows SET spec = ? WHERE key = ? AND spec IS NOT NULL", [json.dumps(spec), key])


def _extend_schemes(store: Store) -> None:
    """A release adds events at the end of a shipped scheme's file. They are derived, so the labels stay as they are."""
    shipped = [path.read_text(encoding="utf-8") for path in paths.LABELS.glob("*.toml")]
    for (name, version), definition in settings.scheme_definitions(store).items():
        for longer in (text for text in shipped if text != definition and text.startswith(definition)):
            settings.put_scheme(store, name, version, longer)
