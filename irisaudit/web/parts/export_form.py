"""The questions' options on the Export page. Each starts as the visitor left it on the question's own page."""

from typing import Any

import streamlit as st

from irisaudit.analyses import registry
from irisaudit.core.advice import Option
from irisaudit.core.selection import Selection
from irisaudit.services import Services
from irisaudit.web import questions


def choose(services: Services, selection: Selection) -> tuple[list[str], dict[str, Any]]:
    """The fields to compare, and the options that differ from their defaults."""
    fields = list(services.contents.offers("compare", selection, "field", {}) or ())
    seen = [field for field in fields if field == questions.chosen_for("compare").get("field")]
    compared = st.multiselect(Option.COMPARE.label, fields, seen, placeholder="None", width=420)
    offered = services.exports.choices()
    choices: dict[str, Any] = {}
    for name in registry.QUESTIONS:
        own = [option.name for key, option in offered.items() if key.startswith(f"{name}.")]
        if own and (name != "compare" or compared):
            given = {"field": min(compared, key=lambda field: field == "judge")} if name == "compare" else {}
            values = questions.controls(services, name, selection, own, **given)
            choices |= {f"{name}.{option}": values[option] for option in own}
    return compared, {key: value for key, value in choices.items() if value != offered[key].default}
