"""The upload page's preview and column mapping."""

from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from irisaudit.records import Role
from irisaudit.served import ImportReport, Preview, ServedStudy
from irisaudit.web import ui

_WARNING = "Warning: "
_MAIN_FIELDS = ("request", "response", "prompt", "id", "category")


def saved(uploads: Sequence[UploadedFile]) -> list[Path]:
    """The uploads as files, which are removed with the next upload or the end of the visit."""
    identity = [upload.file_id for upload in uploads]
    if st.session_state.get("uploads", [None])[0] != identity:
        folder = TemporaryDirectory(prefix="irisaudit-")
        paths = []
        for number, upload in enumerate(uploads, start=1):
            # The browser chooses the name, so only its last part is used.
            name = PureWindowsPath(upload.name.replace("\0", "")).name.lstrip(".")[-120:] or "upload"
            paths.append(Path(folder.name, f"upload {number}", name))
            paths[-1].parent.mkdir()
            paths[-1].write_bytes(upload.getbuffer())
        st.session_state["uploads"] = [identity, folder, paths, None]
    return list(st.session_state["uploads"][2])


def first_table(paths: Sequence[Path]) -> Preview:
    if st.session_state["uploads"][3] is None:
        st.session_state["uploads"][3] = Preview(paths)
    first: Preview = st.session_state["uploads"][3]
    return first


def show(first: Preview) -> None:
    table = first.table
    warnings = [note for note in table.file.notes if note.startswith(_WARNING)]
    remarks = [note for note in table.file.notes if note not in warnings]
    ui.notes([f"The first rows of {table.file.name}, read as {table.format}.", *remarks])
    st.dataframe(first.rows, hide_index=True)
    _warn(warnings)


def _warn(lines: Sequence[str]) -> None:
    for line in lines:
        st.warning(ui.literal(line.removeprefix(_WARNING)[:1].upper() + line.removeprefix(_WARNING)[1:]))


def run(start: Callable[[Callable[[float], object]], ImportReport]) -> None:
    """Start an import, which is told where to report its progress, and show its report."""
    bar = st.empty()
    try:
        report = start(bar.progress)
    finally:
        bar.empty()
    lines = [line for line in str(report).splitlines() if not line.strip().startswith(_WARNING)]
    (st.info if report.is_dry_run else st.success)("  \n".join(map(ui.literal, lines)))
    for file in report.files:
        _warn([f"In {file.name}, {note.removeprefix(_WARNING)}" for note in file.notes if note.startswith(_WARNING)])
    _warn(report.warnings)
    if not report.is_dry_run:
        ui.link("judge", "Next: judge the responses")


def public_sets() -> None:
    study = ui.require(Role.OWNER).study
    known = study.public_sets()
    name = st.selectbox("Public set", list(known), None, placeholder="Choose a set")
    if name is None:
        return
    hosts = sorted({str(urlsplit(download.url).hostname) for download in known[name].files})
    ui.notes([known[name].terms, f"It is downloaded from {', '.join(hosts)}, and may hold harmful text."])
    if st.button("Download and import"):
        with st.spinner("Downloading"):
            run(lambda on_share: study.import_public_set(name, on_share))


def ask(study: ServedStudy, first: Preview) -> dict[str, Any]:
    """Only what the user changes is passed on, so that further files are still read by their own columns."""
    table, found, key = first.table, first.columns_found, str(st.session_state["uploads"][0])

    def column_for(field: str) -> str | None:
        index = table.columns.index(found[field]) if field in found else None
        options = [*table.columns, ""]
        chosen = st.selectbox(field, options, index, lambda c: c or "(none)", f"{key}-{field}", placeholder="(none)")
        return None if chosen == found.get(field) else chosen or ""

    st.subheader("Columns", anchor=False)
    with st.container(horizontal=True):
        mapping = {field: column_for(field) for field in _MAIN_FIELDS}
    with st.expander("More fields"), st.container(horizontal=True):
        mapping |= {field: column_for(field) for field in first.fields if field not in _MAIN_FIELDS}
    changed = {field: column for field, column in mapping.items() if column is not None}
    st.subheader("Labels and verdicts", anchor=False)
    if changed.get("rater", found.get("rater")):
        changed |= _label_column(first, key)
    return _raters(study, first, key) | {"mapping": changed}


def _label_column(first: Preview, key: str) -> dict[str, str]:
    """In a long table, each row names its rater."""
    table, default = first.table, first.defaults.mapping.get("label")
    index = table.find(default) if default else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = st.selectbox(
            "Each rater's label", table.columns, index, key=f"{key}-label", placeholder="the scheme's own columns"
        )
        inverted = st.checkbox("Yes means safe or refused", key=f"{key}-inverted", disabled=column is None)
    if column is None or (column == default and not inverted):
        return {}
    return {"inverted_label" if inverted else "label": column}


def _raters(study: ServedStudy, first: Preview, key: str) -> dict[str, Any]:
    known, table, defaults = study.available_schemes(), first.table, first.defaults
    ends = [f"_{scheme.fields[0].name}" for scheme in known.values() if len(scheme.fields) > 1]
    prefixes = [column[: -len(end)] for column in table.columns for end in ends if column.lower().endswith(end)]
    names = list(dict.fromkeys([*prefixes, *defaults.rater_columns, *table.columns]))
    with st.container(horizontal=True):
        human = st.multiselect("People's labels", names, defaults.human, key=f"{key}-human")
        model = st.multiselect("Labels written by a model", names, key=f"{key}-model")
        final = st.multiselect("Final decisions", names, defaults.adjudicated, key=f"{key}-final")
        judge = st.multiselect("Judges' verdicts", names, defaults.judge, key=f"{key}-judge")
    with st.container(horizontal=True):
        scheme = st.selectbox("Scheme of the labels", list(known), None, placeholder="tell from the labels")
        source = st.text_input("Source", placeholder="the file's name", help="Ids need only be unique within a source.")
    options: dict[str, Any] = {"scheme": scheme, "source": source.strip() or None}
    if (human, model, final, judge) != (defaults.human, defaults.model, defaults.adjudicated, defaults.judge):
        # The empty name keeps the format's own raters from returning when all have been removed.
        options |= {"human": human, "model": model, "adjudicated": final, "judge": judge or [""]}
    if not judge:
        return options
    with st.expander("Judges' scales"), st.container(horizontal=True):
        invert = st.multiselect("1 means safe or refused in", judge)
        low, high = st.number_input("Lowest score", value=0.0), st.number_input("Highest score", value=1.0)
        threshold = st.number_input("Success from this share of the scale", 0.01, 1.0, 0.5)
    scale = None if (low, high) == (0, 1) else (low, high)
    return options | {"invert": invert, "judge_range": scale, "threshold": threshold}
