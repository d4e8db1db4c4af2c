"""Runs under way, and keeping a page up to date while they save."""

from collections.abc import Collection

import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import jobs, ui

POLL_SECONDS = 2


def started(job: jobs.Job) -> None:
    running = {run.run for run in ui.require(Role.OWNER).services.runs.history() if run.state == "running"}
    st.session_state.update(job=job, job_page=st.session_state["page"], job_behind=running, job_is_new=True)
    st.rerun()


def watch(visit: ui.Visit, *, every_unfinished: bool = False) -> None:
    """Show the runs under way, and run the page again whenever they have saved something.

    A run that ends early while this visit watches it can be resumed here, and with `every_unfinished` any run can.
    """
    st.session_state["watched"] = _state(visit)
    _progress(every_unfinished)


def _state(visit: ui.Visit) -> object:
    # Labels are left out, because nobody could read a page that moved with each label of a busy team.
    job = st.session_state.get("job")
    states = [(run.run, run.state) for run in visit.services.runs.history()]
    return visit.services.runs.last_verdict(), states, job and job.is_running


@st.fragment(run_every=POLL_SECONDS)
def _progress(every_unfinished: bool) -> None:
    visit = ui.require(Role.RESEARCHER)
    running = [run for run in visit.services.runs.history() if run.state == "running"]
    seen: set[str] = st.session_state.setdefault("seen-runs", set())
    seen |= {run.run for run in running}
    job: jobs.Job | None = st.session_state.get("job")
    if job and job.is_running and not running:
        st.progress(0, "Starting…")
    if job and job.has_failed:
        _show_failure(visit, job, {run.run for run in running})
    for run in running:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(min(1.0, run.done / max(1, run.total)), ui.literal(run.describe()))
            if visit.is_owner and st.button("Cancel", key=f"cancel-{run.run}"):
                visit.services.study.cancel(run.rater)
                st.session_state["cancelled-run"] = run.run
        if st.session_state.get("cancelled-run") == run.run:
            st.info("It stops once the calls under way are answered.")
        if run.message:
            st.warning(ui.message(run.message))
    if visit.is_owner and not (job and job.is_running):
        _offer_to_resume(visit, None if every_unfinished else seen)
    if st.session_state.pop("job_is_new", False):
        ui.scroll_to("[data-testid=stMain] h2")
    if _state(visit) != st.session_state["watched"]:
        st.rerun()


def _show_failure(visit: ui.Visit, job: jobs.Job, running: set[str]) -> None:
    """Until the user leaves the page, or the runs that may have stood in the way have ended."""
    behind = st.session_state["job_behind"]
    if st.session_state["job_page"] != st.session_state["page"] or (job.refusal and behind and not behind & running):
        del st.session_state["job"]
        return
    empty = [
        f"The run gave no verdict. {run.message or ''}"
        for run in visit.services.runs.history()[:1]
        if run.state == "failed"
    ]
    st.error(ui.message(job.refusal or next(iter(empty), f"The run ended early. See {job.log}.")))


def _offer_to_resume(visit: ui.Visit, only: Collection[str] | None) -> None:
    for run, command in visit.services.runs.unfinished():
        if only is None or run.run in only:
            with st.container(horizontal=True, vertical_alignment="center", border=True):
                st.markdown(ui.literal(run.describe()), width="stretch")
                if st.button("Resume", key=f"resume-{run.run}"):
                    started(jobs.repeat(visit.services, command))
                if st.button("Dismiss", key=f"dismiss-{run.run}", help="Its verdicts stay."):
                    visit.services.runs.dismiss(run)
                    st.rerun()
