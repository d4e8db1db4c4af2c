import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import export_form, filter_bar

visit = ui.page(Role.RESEARCHER, "Export", "Tables, figures, methods and data for a paper, which a reviewer can check.")
services = visit.services
if not services.raters.judges() and not services.raters.references():
    ui.empty("There is nothing to export yet. Run a judge first.", "judge", "Judge the responses")
selection = filter_bar.show(services, ["by", "reference", "scheme", "about", "include_unblind"], None)
by = selection.by or services.contents.usual_fields(selection)
ui.notes([f"It has a table by each of: {', '.join(by)}. To change that, choose under Group by."] if by else [])
compared, choices = export_form.choose(services, selection)
with_text = st.checkbox("Include requests, responses and the judges' replies", help="They may be harmful to publish.")
with_names = st.checkbox("Keep the annotators' names", help="Otherwise they become annotator_1, annotator_2 and so on.")
with_prompts = st.checkbox(Option.WITH_PROMPTS.label, help="A tuned prompt can quote responses and annotators' notes.")
options = selection.keywords(["where", "reference", "scheme", "include_unblind"])
options |= {
    "by": by,
    "about": (about := filter_bar.chosen_about()) and about.value,
    "compare": compared,
    "choices": choices,
}
options |= {"with_text": with_text, "with_names": with_names, "with_prompts": with_prompts}
if st.button("Build the export", type="primary"):
    with st.spinner("Computing the tables and drawing the figures"), ui.errors_shown():
        st.session_state["export"] = options, services.exports.build(**options)
built_for, made = st.session_state.get("export", (None, None))
if built_for != options:
    st.caption(
        "One zip file: LaTeX and CSV tables, PDF figures, macros for the headline numbers, a methods paragraph with "
        "its bibliography, an HTML report, a manifest of hashes and seeds, and a public copy of the study, "
        "which a reviewer can import."
    )
    st.stop()
if not services.exports.is_current(made):
    st.warning("The study has changed since this was built. Build it again for the newest numbers.")
with st.container(border=True):
    ui.notes(made.remarks)
    for warning in made.warnings:
        st.warning(ui.message(warning))
    with st.container(horizontal=True):
        st.download_button(
            f"Download all {len(made.files)} files",
            lambda: services.exports.hand_over(made),
            "export.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
        )
        st.download_button("Only the report", lambda: made.files["report.html"], "report.html", on_click="ignore")
ui.text("Methods", made.files["methods.txt"].decode())
