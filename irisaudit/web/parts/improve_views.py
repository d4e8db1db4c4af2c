"""The steps from a judge's errors to a tested new version."""

import itertools
from contextlib import suppress

import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.core.selection import Selection
from irisaudit.services import Services
from irisaudit.web import jobs, questions, sections, ui
from irisaudit.web.parts import item, runs, spot_views

_EDIT, _SEARCH, _COMBINE = "Edit the prompt", "Search by itself", "Combine stored judges"


def choose_judge(services: Services, selection: Selection) -> str:
    """A version that was just made takes over the page once it has run."""
    job, awaited = st.session_state.get("job"), st.session_state.get("awaited-version")
    if awaited in services.raters.versions() and not (job and job.is_running):
        st.session_state.update(
            {"improve-judge": awaited, "improve-tab": "3. See what changed", "awaited-version": None}
        )
    with st.container(width=420):
        return ui.choose_judge("Judge", services.raters.judges(selection.outcome), "improve-judge")


def errors(services: Services, selection: Selection, judge: str) -> None:
    st.caption(
        "Only the half called dev is shown. The other half is held out, so that it can test what you learn here."
    )
    section = questions.ask(services, "improve", selection, judge=judge)
    assert section.items is not None
    if spots := section.finding[1:]:
        st.markdown("\n".join(["**What to fix**", *(f"- {ui.message(line)}" for line in spots)]))
        spot_views.of_dev(services, selection, judge)
    frame, phrases = spot_views.narrowed(services, selection, section.items)
    frame = frame.replace("", None).dropna(axis="columns", how="all")
    if (number := item.choose(services, frame, "dev_errors", "dev-errors", judge=judge)) is not None:
        item.show(services, number, judge, phrases)


def make_version(selection: Selection, judge: str) -> None:
    services = ui.require(Role.OWNER).services
    rater, taken = services.raters.named(judge), {one.name for one in services.raters.everyone()}
    prompts = (rater.spec or {}).get("templates", {})
    ways = [*([_EDIT] if prompts else []), *([_SEARCH] if rater.spec and rater.models else []), _COMBINE]
    way, given = st.radio("How", ways, horizontal=True, key=f"way-{judge}"), questions.keywords("improve", selection)
    edits = {}
    if way == _EDIT:
        typed = {
            slot: st.text_area(f"Prompt: {slot}", text, 320, key=f"prompt-{judge}-{slot}")
            for slot, text in prompts.items()
        }
        edits = {slot: text for slot, text in typed.items() if text != prompts[slot]}
        st.caption("Keep the names in braces, which stand for each item's text. The new version runs on dev only.")
    elif way == _SEARCH:
        st.caption(
            "It tries examples from the errors, rewritten instructions and another threshold, and keeps the best."
        )
        given["max_calls"] = st.number_input(
            Option.MAX_CALLS.label, 1, value=services.runs.SEARCH_CALLS, step=100, width=200
        )
    else:
        others = [one.name for one in services.raters.judges(selection.outcome) if one.name != judge]
        chosen = st.multiselect("With", others, key=f"with-{judge}", placeholder="no other: only fit its threshold")
        st.caption("It fits a weight for each judge's stored score, and a threshold. No model is called.")
        given["combine"] = [judge, *chosen]
    usual = next(name for number in itertools.count(2) if (name := f"{judge}-v{number}") not in taken)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the new version", usual, width=300).strip()
        is_clicked = st.button("Make it", type="primary")
    if is_clicked and way == _EDIT and not edits:
        st.info("The prompt is unchanged. Edit it first.")
    elif is_clicked:
        given["template"] = {slot: jobs.as_file(services, text, ".txt") for slot, text in edits.items()}
        st.session_state["awaited-version"] = name
        runs.started(jobs.start(services, "improve", judge, name=name, **given))


def changes(visit: ui.Visit, selection: Selection, judge: str) -> None:
    services = visit.services
    section = questions.ask(services, "improve", selection, judge=judge, changes=True)
    st.markdown(f"**{ui.literal(section.finding[0])}**")
    ui.notes(section.notes)
    if section.difference:
        st.code(section.difference, language="diff", wrap_lines=True)
    frame = section.items
    assert frame is not None
    if (number := item.choose(services, frame, "dev_changes", "dev-changes", judge=judge)) is not None:
        item.show(services, number, judge)


def held_out_test(visit: ui.Visit, selection: Selection, judge: str) -> None:
    services = visit.services
    options = questions.controls(services, "improve", selection, ["on"], test=True)
    if services.raters.was_tested(judge):
        sections.show(questions.ask(services, "improve", selection, judge=judge, **options))
    else:
        st.caption("Test a version only when you are done with it. The paper's methods say how often you looked.")
    if visit.is_owner and st.button("Test it on the held-out labels", type="primary"):
        runs.started(jobs.start(services, "improve", judge, **options, **questions.keywords("improve", selection)))
    with suppress(IrisauditError):  # a judge of the user's own code, or from another machine, has no preset
        st.download_button(
            "Preset for another study",
            services.runs.preset_of(judge),
            "irisaudit.toml",
            on_click="ignore",
            type="tertiary",
        )
