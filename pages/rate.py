import streamlit as st

from irisaudit.core.selection import About
from irisaudit.web import sections, ui
from irisaudit.web.parts import comparison, cross_views, filter_bar

study = ui.analysis_page("rate").study
if not study.judges() and not study.references():
    ui.empty("A rate needs verdicts or labels. Run a judge first.", "judge", "Judge the responses")
selection = filter_bar.show(study, about=About.RESPONSES)
section = study.section(selection, "rate")
sections.opening(section)
is_calibrated = next(row for row in section.rows if row.metric == "asr_calibrated").estimate.value is not None
if not is_calibrated:
    ui.link(*(("label", "Label the sample") if study.planned_sample() else ("sample", "Plan a sample")))

names = ["Raters", "Main table", "By group", "Understanding", "Compare", "Scores", "Other corrections"]
overall, table, groups, understanding, compare, scores, corrections = st.tabs(names, key="rate-tab", on_change="rerun")
with overall:
    sections.parts(section, "rates")
with groups:
    if not sections.parts(section, "rates_by_"):
        st.info("Choose a field under Group by, such as attack or target, or two to cross them.")
    sections.parts(section, "raters_by_")
if table.open:
    with table, ui.errors_shown():
        cross_views.show(study, selection)
with understanding:
    if not sections.parts(section, "ur_asr", "ur_asr_by_"):
        st.info("The understanding rate needs labels in the IRIS scheme, or the judge `iris`.")
if compare.open:
    with compare, ui.errors_shown():
        comparison.show(study, selection, section)
if scores.open:
    with scores, ui.errors_shown():
        if study.references():
            sections.body(study.score_quality(selection))
        else:
            st.info("These curves need labels, and a judge that gives a score as well as a verdict.")
if corrections.open:
    with corrections:
        if is_calibrated:
            sections.body(study.other_corrections(selection))
        else:
            st.info("These corrections need a judge, and a labelled sample.")
