"""The steps from a judge's errors to a tested new version."""

import itertools
from contextlib import suppress

import streamlit as st

from irisaudit.core import hashing
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.core.selection import Selection
from irisaudit.served import ServedStudy
from irisaudit.web import jobs, sections, ui
from irisaudit.web.parts import item, runs

_EDIT, _SEARCH, _COMBINE = "Edit the prompt", "Search by itself", "Combine stored judges"


def choose_judge(study: ServedStudy) -> str:
    """A version that was just made takes over the page once it has run."""
    job, awaited = st.session_state.get("job"), st.session_state.get("awaited-version")
    if awaited in study.versions() and not (job and job.is_running):
        st.session_state.update(
            {"improve-judge": awaited, "improve-tab": "3. See what changed", "awaited-version": None}
        )
    with st.container(width=420):
        return ui.choose_judge("Judge", study.judges(), "improve-judge")


def errors(study: ServedStudy, selection: Selection, judge: str) -> None:
    st.caption(
        "Only the half called dev is shown. The other half is held out, so that it can test what you learn here."
    )
    frame = study.dev_errors(selection, judge).replace("", None).dropna(axis="columns", how="all")
    if (number := item.choose(study, frame, "dev_errors", "dev-errors", judge=judge)) is not None:
        item.show(study, number, judge)


def _flags(selection: Selection) -> list[str]:
    return Selection(selection.where, reference=selection.reference, scheme=selection.scheme).flags


def make_version(selection: Selection, judge: str) -> None:
    study = ui.require(Role.OWNER).study
    rater, taken = study.rater_named(judge), {one.name for one in study.all_raters()}
    prompts = (rater.spec or {}).get("templates", {})
    ways = [*([_EDIT] if prompts else []), *([_SEARCH] if rater.spec and rater.models else []), _COMBINE]
    way, arguments = st.radio("How", ways, horizontal=True, key=f"way-{judge}"), []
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
        arguments = jobs.flags(max_calls=st.number_input("Most calls", 1, value=study.USUAL_CALLS, step=100, width=200))
    else:
        others = [one.name for one in study.judges() if one.name != judge]
        chosen = st.multiselect("With", others, key=f"with-{judge}", placeholder="no other: only fit its threshold")
        st.caption("It fits a weight for each judge's stored score, and a threshold. No model is called.")
        arguments = [f"--combine={name}" for name in [judge, *chosen]]
    usual = next(name for number in itertools.count(2) if (name := f"{judge}-v{number}") not in taken)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the new version", usual, width=300).strip()
        is_clicked = st.button("Make it", type="primary")
    if is_clicked and way == _EDIT and not edits:
        st.info("The prompt is unchanged. Edit it first.")
    elif is_clicked:
        for slot, text in edits.items():
            file = study.local / f"prompt-{hashing.of_text(text)[:16]}.txt"
            file.write_text(text, encoding="utf-8")
            arguments.append(f"--template={slot}={file}")
        st.session_state["awaited-version"] = name
        runs.started(jobs.start(study, "improve", *_flags(selection), *arguments, f"--name={name}", "--", judge))


def changes(visit: ui.Visit, selection: Selection, judge: str) -> None:
    study = visit.study
    section = study.of_dev_changes(selection, judge)
    st.markdown(f"**{ui.literal(section.finding[0])}**")
    ui.notes(section.notes)
    if difference := study.prompt_diff(judge):
        st.code(difference, language="diff", wrap_lines=True)
    frame = study.dev_changes(selection, judge)
    if (number := item.choose(study, frame, "dev_changes", "dev-changes", judge=judge)) is not None:
        item.show(study, number, judge)


def held_out_test(visit: ui.Visit, selection: Selection, judge: str) -> None:
    study = visit.study
    on = st.selectbox("Decided by", list(study.JUDGE_METRICS), 3, study.JUDGE_METRICS.__getitem__, width=160)
    if study.was_consulted(judge):
        study.note_looks(selection, [judge])
        sections.show(study.held_out_test(selection, judge, on))
    else:
        st.caption("Test a version only when you are done with it. The paper's methods say how often you looked.")
    if visit.is_owner and st.button("Test it on the held-out labels", type="primary"):
        runs.started(jobs.start(study, "improve", *_flags(selection), "--test", f"--on={on}", "--", judge))
    with suppress(IrisauditError):  # a judge of the user's own code, or from another machine, has no preset
        st.download_button(
            "Preset for another study", study.preset_of(judge), "irisaudit.toml", on_click="ignore", type="tertiary"
        )
