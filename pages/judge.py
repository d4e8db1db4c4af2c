import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.records import Role
from irisaudit.web import jobs, ui
from irisaudit.web.parts import filter_bar, judge_form, runs

MODES = {
    "judge": "Not judged yet",
    "retry": Option.RETRY_FAILED.label,
    "reparse": Option.REPARSE.label,
    "every reply": Option.EVERY_REPLY.label,
}

visit = ui.page(
    Role.RESEARCHER, "Judge", "Run a judge on the responses. It goes on if you close this tab, and resumes."
)
services = visit.services
if not services.contents.counts()["items"]:
    ui.empty("There is nothing to judge yet.", "import", "Import responses")
runs.watch(visit, every_unfinished=True)

if visit.is_owner:
    selection = filter_bar.show(services)
    with st.container(border=True), ui.errors_shown():
        stored = judge_form.ask_for_stored(services)
        described = stored or judge_form.ask(services)
        with st.container(horizontal=True):
            mode = st.selectbox("Responses", list(MODES), format_func=MODES.__getitem__)
            limit = st.number_input(
                Option.LIMIT.label, 1, value=None, placeholder="all", help="Labelled items come first."
            )
        offer = services.runs.offer(selection, *described, mode, limit) if described else None
        ui.notes([offer.cost if offer else "Fill in the form to see what the run will cost."])
        has_work, has_moved = bool(offer and offer.responses), bool(stored and stored[1])
        label = "Save the address" if has_moved and not has_work else "Start"
        if st.button(label, "start", type="primary", disabled=not (has_work or has_moved)) and offer:
            modes = {
                "retry_failed": mode == "retry",
                "reparse": mode == "reparse",
                "every_reply": mode == "every reply",
            }
            name, given = stored or ("run", {"presets_file": jobs.as_file(services, offer.presets, ".json")})
            runs.started(jobs.start(services, "judge", name, where=selection.where, limit=limit, **given, **modes))
else:
    st.info("Only the study's owner can run a judge.")

if history := services.runs.history():
    st.subheader("Runs", anchor=False)
    if history[0].message and history[0].state not in ("stopped", "running"):
        st.warning(ui.message(history[0].message))
    ui.table(services.study.runs().drop(columns="run").round(), "runs")
    ui.link(
        *(
            ("audit", "Next: audit the judges")
            if services.raters.references()
            else ("sample", "Next: draw what to label")
        )
    )
