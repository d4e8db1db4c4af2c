import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import import_form, subject

visit = ui.page(
    Role.RESEARCHER, "Import", "Bring in responses, with any labels and verdicts. Importing a file twice adds nothing."
)
uploads = st.file_uploader(
    "A table (CSV, JSON, JSON Lines, Parquet, .xlsx), or a file from garak, HarmBench, Inspect, IRIS, JailbreakBench, "
    "Label Studio, promptfoo or OpenAI's batch API, or the zip file of an export",
    accept_multiple_files=True,
)
paths, services = import_form.saved(uploads) if uploads else [], visit.services
is_export, is_real, question = False, False, st.container()
with ui.errors_shown():
    is_export = services.uploads.is_export(paths)
if is_export:
    st.info("This is an export. It fills an empty study with the one that was exported, sample and results included.")
    if st.button("Import", type="primary"):
        with ui.errors_shown():
            import_form.run(services, paths, {}, ("home", "See its results"))
elif uploads:
    with ui.errors_shown():
        encoding = import_form.ask_encoding()
        first = import_form.first_table(paths, encoding)
        import_form.show(first)
        options = import_form.ask(services, first) | {"encoding": encoding}
        import_form.show_as_read(services, first, paths, options)
        question = outcome = st.container()  # above the buttons, since below them it would often be out of sight
        with st.container(horizontal=True):
            is_real, is_dry = st.button("Import", type="primary"), st.button("Show what it would add")
        if is_real or is_dry:
            with outcome, ui.errors_shown():
                import_form.run(services, paths, options | {"dry_run": is_dry})
elif visit.is_owner:
    with ui.errors_shown():
        import_form.public_sets()
with question:
    if subject.ask(visit) and is_real:
        ui.scroll_to("[data-testid=stAlertContentSuccess]")
if not (history := services.uploads.so_far()).empty:
    st.subheader("Imported so far", anchor=False)
    ui.table(history.drop(columns=["sha256", "run", "reading"]), "imports", lambda: history)
    ui.link("study", "Undo an import")
