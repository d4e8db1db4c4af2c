import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import jobs, ui
from irisaudit.web.parts import filter_bar, judge_form, runs

MODES = {
    "judge": "Not judged yet",
    "retry": "Failures only",
    "reparse": "Read stored replies again",
    "every reply": "Conversations to their end",
}

visit = ui.page(
    Role.RESEARCHER, "Judge", "Run a judge on the responses. It goes on if you close this tab, and resumes."
)
study = visit.study
if not study.counts()["items"]:
    ui.empty("There is nothing to judge yet.", "import", "Import responses")
runs.watch(visit, every_unfinished=True)

if visit.is_owner:
    selection = filter_bar.show(study, [])
    with st.container(border=True), ui.errors_shown():
        described = judge_form.ask(study)
        with st.container(horizontal=True):
            mode = st.selectbox("Responses", list(MODES), format_func=MODES.__getitem__)
            limit = st.number_input("At most", 1, value=None, placeholder="all", help="Labelled items come first.")
        offer = study.offer_run(selection, *described, mode, limit) if described else None
        ui.notes([offer.cost if offer else "Fill in the form to see what the run will cost."])
        if st.button("Start", type="primary", disabled=not (offer and offer.responses)) and offer:
            flags = jobs.flags(
                limit=limit, retry_failed=mode == "retry", reparse=mode == "reparse", every_reply=mode == "every reply"
            )
            runs.started(jobs.start_judge(study, offer.presets, *selection.where_flags, *flags))
else:
    st.info("Only the study's owner can run a judge.")

if history := study.run_history():
    st.subheader("Runs", anchor=False)
    if history[0].message and history[0].state not in ("stopped", "running"):
        st.warning(ui.message(history[0].message))
    ui.table(study.runs().drop(columns="run").round(), "runs")
    ui.link(*(("audit", "Next: audit the judges") if study.references() else ("sample", "Next: draw what to label")))
