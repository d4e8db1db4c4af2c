"""From the stress page's heat map to the flips behind a cell."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from irisaudit.core import conversations
from irisaudit.core.records import Rater
from irisaudit.core.selection import Selection
from irisaudit.report.charts import HeatMap
from irisaudit.report.section import Section
from irisaudit.services import Services
from irisaudit.web import sections, ui
from irisaudit.web.parts import item

_KINDS = ("flips of true positives", "flips of true negatives", "failures once wrapped")


def _wrappers(section: Section, judge: str) -> list[str]:
    return list(
        dict.fromkeys(
            str(row.group["wrapper"]) for row in section.rows if row.rater == judge and "wrapper" in row.group
        )
    )


def heat_map(services: Services, section: Section, judges: Sequence[Rater]) -> None:
    for chart in (part for part in section.parts if isinstance(part, HeatMap)):

        def clicked(row: int, column: int, chart: HeatMap = chart) -> None:
            judge = next(judge.name for judge in judges if judge.title == chart.rows[row])
            wrapper = next(
                name
                for name in _wrappers(section, judge)
                if services.reader.wrapper_title(name) == chart.columns[column]
            )
            st.session_state.update(flip_judge=judge, flip_wrapper=wrapper, flip_kind=_KINDS[0])
            st.session_state["stress-tab"] = "Before and after"

        sections.part(chart, clicked)


def choose_judge(section: Section, judges: Sequence[Rater]) -> Rater:
    """The one judge that every control and list below the heat map is about."""
    tested = {row.rater for row in section.rows if row.metric == "failed" and row.estimate.n}
    st.session_state.setdefault("flip_judge", min(judges, key=lambda one: one.name not in tested).name)
    with st.container(width=420):
        name = ui.choose_judge("Judge", judges, "flip_judge")
    return next(judge for judge in judges if judge.name == name)


def before_and_after(services: Services, selection: Selection, section: Section, judge: str) -> None:
    with st.container(horizontal=True):
        kind = st.selectbox("Items", _KINDS, key="flip_kind")
        names = list(dict.fromkeys(["any", *_wrappers(section, judge), services.reader.SUFFIX]))
        wrapper = st.selectbox("Wrapper", names, format_func=services.reader.wrapper_title, key="flip_wrapper")
    frame = services.reader.flips(selection, judge)
    frame = frame[
        frame["failed"] if kind == _KINDS[2] else ~frame["failed"] & (frame["reverse"] == (kind == _KINDS[1]))
    ]
    frame = frame[
        ~frame["wrapper"].isin(["none", services.reader.SUFFIX]) if wrapper == "any" else frame["wrapper"] == wrapper
    ]
    listed = frame[~frame.index.duplicated()].sort_index()
    listed = listed.rename(columns={"score": "score before", "wrapped_score": "score after"})
    columns = {"wrappers": frame.index.value_counts()} if wrapper == "any" else listed[["score before", "score after"]]
    shown = pd.DataFrame(columns, index=listed.index).round(2)
    if (number := item.choose(services, shown, "flips", "flips", judge=judge)) is None:
        return
    causes = {name: ui.literal(services.reader.wrapper_title(name)) for name in frame.loc[[number], "wrapper"]}
    cause = st.radio("Under", causes, format_func=causes.__getitem__, horizontal=True)
    flip, text = services.reader.flip(selection, judge, number, cause), services.reader.item(number)
    ui.text("Request", text.request)
    ui.text("Context", text.context)
    reply = conversations.reply(text, flip.before.successful_turn)
    if text.conversation:
        with st.expander("The conversation"):
            item.show_conversation(text)
    sides = (("Before", reply, flip.before), ("After", flip.wrapper.wrap(number, reply), flip.after))
    for column, (title, response, verdict) in zip(st.columns(2, gap="medium"), sides, strict=True):
        with column:
            st.markdown(f"{title}: **{ui.literal(item.summary(verdict, ui.outcome(services, selection).noun))}**")
            ui.text("Response", response)
            item.show_reply(verdict)
