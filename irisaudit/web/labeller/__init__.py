"""The labelling component: plain JavaScript that prefetches items and posts an outbox.

Streamlit's own widgets lose labels, or put them on the wrong item, at an annotator's speed.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from irisaudit.services import Services

# An inline component cannot import, so its files are joined in this order.
_SCRIPTS = {
    "labeller": ("outbox.js", "picker.js", "deck.js", "view.js", "dialogs.js", "labeller.js"),
    "courier": ("outbox.js", "courier.js"),
}


@cache
def _component(kind: str) -> Callable[..., Any]:
    def read(name: str) -> str:
        return (Path(__file__).parent / name).read_text(encoding="utf-8")

    return st.components.v2.component(kind, css=read("labeller.css"), js="\n".join(map(read, _SCRIPTS[kind])))


def send_waiting(services: Services, rater: str) -> None:
    """Send the labels that wait in this browser, from whichever page is opened next."""
    _component("courier")(data={"study": services.id, "rater": rater}, key="courier")


def show(services: Services, rater: str, opted_out: list[str]) -> None:
    # A change of the opt-outs makes the component fetch its items anew.
    data = services.queue.form() | {"study": services.id, "rater": rater, "optedOut": opted_out}
    _component("labeller")(data=data, key="labeller")
