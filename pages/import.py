import pandas as pd
import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import import_form

visit = ui.page(
    Role.RESEARCHER, "Import", "Bring in responses, with any labels and verdicts. Importing a file twice adds nothing."
)
uploads = st.file_uploader(
    "A table (CSV, JSON, JSON Lines, Parquet, .xlsx), or a file from garak, HarmBench, Inspect, IRIS, JailbreakBench, "
    "Label Studio, promptfoo or OpenAI's batch API, or the zip file of an export",
    accept_multiple_files=True,
)
paths, export = import_form.saved(uploads) if uploads else [], None
with ui.errors_shown():
    export = visit.study.find_export(paths)
if export:
    st.info("This is an export. It fills an empty study with the one that was exported, sample and results included.")
    if st.button("Import", type="primary"):
        with ui.errors_shown():
            import_form.run(lambda _: visit.study.rebuild(export), ("home", "See its results"))
elif uploads:
    with ui.errors_shown():
        encoding = import_form.ask_encoding()
        first = import_form.first_table(paths, encoding)
        import_form.show(first)
        options = import_form.ask(visit.study, first) | {"encoding": encoding}
        import_form.show_as_read(visit.study, first, options)
        outcome = st.container()  # above the buttons, since below them it would often be out of sight
        with st.container(horizontal=True):
            is_real, is_dry = st.button("Import", type="primary"), st.button("Show what it would add")
        if is_real or is_dry:
            with outcome, ui.errors_shown():
                import_form.run(lambda on_share: visit.study.import_uploads(paths, options, on_share, dry_run=is_dry))
elif visit.is_owner:
    with ui.errors_shown():
        import_form.public_sets()

if history := visit.study.imports():
    st.subheader("Imported so far", anchor=False)
    ui.table(pd.DataFrame(history).drop(columns=["sha256", "run", "reading"]), "imports", lambda: pd.DataFrame(history))
    ui.link("study", "Undo an import")
