from dataclasses import replace

import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import filter_bar

visit = ui.page(Role.RESEARCHER, "Export", "Tables, figures, methods and data for a paper, which a reviewer can check.")
study = visit.study
if not study.judges() and not study.references():
    ui.empty("There is nothing to export yet. Run a judge first.", "judge", "Judge the responses")
selection, fields = filter_bar.show(study, ["reference", "unblind"]), study.fields()
with st.container(horizontal=True):
    by = st.multiselect("A table by each of", fields, study.usual_fields(selection), placeholder="No groups")
    compared = st.multiselect("Paired tests between", list(dict.fromkeys([*fields, "judge"])), placeholder="None")
with_text = st.checkbox("Include requests, responses and the judges' replies", help="They may be harmful to publish.")
with_names = st.checkbox("Keep the annotators' names", help="Otherwise they become annotator_1, annotator_2 and so on.")
with_prompts = st.checkbox(
    "Include the prompts that you wrote or tuned", help="A tuned prompt can quote responses and annotators' notes."
)
selection = replace(selection, by=tuple(by))
consent = {"with_text": with_text, "with_names": with_names, "with_prompts": with_prompts}
options = selection, compared, consent

if st.button("Build the export", type="primary"):
    with st.spinner("Computing the tables and drawing the figures"), ui.errors_shown():
        bundle = study.build_export(selection, tuple(compared), **consent)
        st.session_state["export"] = options, bundle
built_for, made = st.session_state.get("export", (None, None))
if built_for != options:
    st.caption(
        "One zip file: LaTeX and CSV tables, PDF figures, macros for the headline numbers, a methods paragraph with "
        "its bibliography, an HTML report, a manifest of hashes and seeds, and a public copy of the study, "
        "which a reviewer can import."
    )
    st.stop()
if made.state != study.state_mark():
    st.warning("The study has changed since this was built. Build it again for the newest numbers.")
with st.container(border=True):
    ui.notes(made.remarks)
    for warning in made.warnings:
        st.warning(ui.message(warning))
    with st.container(horizontal=True):
        st.download_button(
            f"Download all {len(made.files)} files",
            lambda: study.hand_over(made),
            "export.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
        )
        st.download_button("Only the report", lambda: made.files["report.html"], "report.html", on_click="ignore")
ui.text("Methods", made.files["methods.txt"].decode())
