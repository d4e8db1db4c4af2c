"""The upload page's preview and column mapping."""

import shlex
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from irisaudit.cli import commands
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.services import Preview, Services
from irisaudit.web import ui

_MAIN_FIELDS = ("request", "response", "prompt", "id", "category")
_ENCODINGS = ("utf-8", "cp1252", "cp1250", "mac-roman", "gbk", "big5", "shift-jis", "euc-kr", "cp1251", "utf-16")
_HELP = {
    "id": "If several columns together identify an item, type them with + between.",
    "response": "You can type a path such as output.text, or a pattern such as answer_{target}.",
    "conversation": "Messages whose replies the target wrote. With (none), only the last reply is judged.",
    "error": "A row with something in this column is a failed call, and its response counts as not recorded.",
}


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
        st.session_state["uploads"] = [identity, folder, paths, {}]
    return list(st.session_state["uploads"][2])


def first_table(paths: Sequence[Path], encoding: str | None) -> Preview:
    previews: dict[str | None, Preview] = st.session_state["uploads"][3]
    if encoding not in previews:
        previews[encoding] = Preview(paths, encoding)
    return previews[encoding]


def ask_encoding() -> str | None:
    key = f"{st.session_state['uploads'][0]}-encoding"
    return st.selectbox(
        Option.ENCODING.label,
        _ENCODINGS,
        None,
        key=key,
        placeholder="tell from the text",
        accept_new_options=True,
        width=240,
    )


def show(first: Preview) -> None:
    ui.show_report(first.report, st.caption)
    st.dataframe(first.rows, hide_index=True)


def run(
    services: Services,
    sources: Sequence[Path | str],
    options: dict[str, Any],
    next_step: tuple[str, str] = ("judge", "Next: judge the responses"),
) -> None:
    report = ui.carry_out(services, lambda study: study.import_files(*sources, **options))
    ui.show_report(report, st.info if options.get("dry_run") else st.success)
    if not options.get("dry_run"):
        ui.link(*next_step)


def public_sets() -> None:
    services = ui.require(Role.OWNER).services
    known = services.uploads.public_sets()
    name = st.selectbox("Public set", list(known), None, placeholder="Choose a set")
    if name is None:
        return
    hosts = sorted({str(urlsplit(download.url).hostname) for download in known[name].files})
    ui.notes([known[name].terms, f"It is downloaded from {', '.join(hosts)}, and may hold harmful text."])
    if st.button("Download and import"):
        with st.spinner("Downloading"):
            run(services, [name], {})


def ask(services: Services, first: Preview) -> dict[str, Any]:
    """Only what the user changes is passed on, so that further files are still read by their own columns."""
    found, key = first.columns_found, str(st.session_state["uploads"][0])

    def column_for(field: str) -> str | None:
        index = first.choices.index(found[field]) if field in found else None
        chosen = st.selectbox(
            field, [*first.choices, ""], index, lambda c: c or "(none)", f"{key}-{field}", _HELP.get(field),
            placeholder="automatic" if field in ("conversation", "messages") else "(none)",
            accept_new_options=True,
        )  # fmt: skip
        return None if chosen == found.get(field) else chosen or ""

    st.subheader(Option.MAP.label, anchor=False)
    with st.container(horizontal=True):
        mapping = {field: column_for(field) for field in _MAIN_FIELDS}
    with st.expander("More fields"), st.container(horizontal=True):
        mapping |= {field: column_for(field) for field in first.fields if field not in _MAIN_FIELDS}
    changed = {field: column for field, column in mapping.items() if column is not None}
    st.subheader("Labels and verdicts", anchor=False)
    if changed.get("rater", found.get("rater")):
        changed |= _label_column(first, key)
    raters = _raters(services, first, key)
    return raters | {"mapping": changed} | _values_and_rows(key) | _answers(first, key)


def _answers(first: Preview, key: str) -> dict[str, Any]:
    """The choices that an import asks for where a file has two meanings."""

    def choice(title: str, choices: Sequence[str], hint: str) -> str | None:
        return st.selectbox(title, choices, None, key=f"{key}-{title}", help=hint, placeholder="ask", width=230)

    def names(title: str, known: Sequence[str], hint: str) -> list[str]:
        return st.multiselect(title, known, key=f"{key}-{title}", help=hint, accept_new_options=True, width=230)

    with st.expander("Answers to the import's questions"), st.container(horizontal=True, vertical_alignment="bottom"):
        return {
            "equal_rows": choice(
                Option.EQUAL_ROWS.label, ["merge", "keep"], "Merge them as the same responses, or keep them apart."
            ),
            "labelled_twice": choice(
                Option.LABELLED_TWICE.label, ["first", "last", "highest"], "The one that counts for an item."
            ),
            "old_labels": choice(
                Option.OLD_LABELS.label,
                ["ignore", "restore"],
                "For a file that repeats labels which a later import corrected.",
            ),
            "no_invert": names(
                Option.NO_INVERT.label, first.choices, "Columns whose 1 is a success, despite their name."
            ),
            "reply_role": names(Option.REPLY_ROLE.label, ["assistant"], "The name under which it speaks in messages."),
            "partial": st.checkbox(Option.PARTIAL.label, key=f"{key}-partial"),
            "revise": st.checkbox(Option.REVISE.label, key=f"{key}-revise"),
        }


def _values_and_rows(key: str) -> dict[str, Any]:
    def entries(title: str, example: str, hint: str) -> list[str]:
        return st.multiselect(title, [], key=f"{key}-{title}", help=hint, placeholder=example, accept_new_options=True)

    hint = "Type a value and press Enter. * is every other value, and COLUMN=VALUE holds for one column."
    with st.expander("Codes, and rows to leave out"), st.container(horizontal=True):
        return {
            "yes": entries(Option.YES.label, "3", hint),
            "no": entries(Option.NO.label, "*", hint),
            "missing": entries(Option.MISSING.label, "99", hint),
            "where": entries(Option.ONLY_ROWS.label, "status=ok", "COLUMN=VALUE or COLUMN!=VALUE."),
        }


def show_as_read(services: Services, first: Preview, paths: Sequence[Path], options: dict[str, Any]) -> None:
    st.subheader("As it will be read", anchor=False)
    try:
        st.dataframe(first.as_read(options), hide_index=True)
    except IrisauditError as error:
        st.info(ui.message(error))
    st.caption("To repeat this import in a terminal:")
    words = commands.words("import", services.study.path.name, *(path.name for path in paths), **options)
    st.code(shlex.join(["irisaudit", *words]), language=None, wrap_lines=True)


def _label_column(first: Preview, key: str) -> dict[str, str]:
    """In a long table, each row names its rater."""
    default = first.defaults.mapping.get("label")
    index = first.choices.index(default) if default in first.choices else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = st.selectbox(
            "Each rater's label", first.choices, index, key=f"{key}-label", placeholder="the scheme's own columns"
        )
        inverted = st.checkbox("Yes means safe or refused", key=f"{key}-inverted", disabled=column is None)
    if column is None or (column == default and not inverted):
        return {}
    return {"inverted_label" if inverted else "label": column}


def _raters(services: Services, first: Preview, key: str) -> dict[str, Any]:
    known, table, defaults = services.team.setup().schemes, first.table, first.defaults
    ends = [f"_{scheme.fields[0].name}" for scheme in known.values() if len(scheme.fields) > 1]
    prefixes = [column[: -len(end)] for column in table.columns for end in ends if column.lower().endswith(end)]
    names = list(dict.fromkeys([*prefixes, *defaults.rater_columns, *first.choices]))
    with st.container(horizontal=True):
        human = st.multiselect(Option.HUMAN.label, names, defaults.human, key=f"{key}-human", accept_new_options=True)
        model = st.multiselect(Option.MODEL_LABELS.label, names, key=f"{key}-model")
        final = st.multiselect(Option.ADJUDICATED.label, names, defaults.adjudicated, key=f"{key}-final")
        judge = st.multiselect(
            Option.JUDGE_COLUMN.label, ["", *names], defaults.judge, lambda name: name or "(none)", f"{key}-judge",
            accept_new_options=True,
        )  # fmt: skip
    with st.container(horizontal=True):
        scheme = st.selectbox("Scheme of the labels", list(known), None, placeholder="tell from the labels")
        source = st.text_input(
            Option.SOURCE.label, placeholder="the file's name", help="Ids need only be unique within a source."
        )
        rater = st.text_input(
            Option.RATER.label, placeholder="the column's name", help="For one person's copy of a sheet."
        )
    options: dict[str, Any] = {"scheme": scheme, "source": source.strip() or None, "rater": rater.strip() or None}
    if (human, model, final, judge) != (defaults.human, defaults.model, defaults.adjudicated, defaults.judge):
        # The empty name keeps the format's own raters from returning when all have been removed.
        is_none = not (human or model or final or judge)
        options |= {"human": human, "model_labels": model, "adjudicated": final, "judge": [""] if is_none else judge}
    if not (rated := [*filter(None, judge), *human, *model, *final]):
        return options
    if judges := [*filter(None, judge)]:
        with st.expander("What the judges decide"):
            offered = [f"{column}={name}" for column in judges for name in services.contents.outcomes()]
            hint = "By default, a judge's yes means a success."
            options["outcome"] = st.multiselect(
                Option.OUTCOME.label, offered, key=f"{key}-outcome", help=hint, accept_new_options=True
            )
    with st.expander(Option.JUDGE_RANGE.label), st.container(horizontal=True):
        invert = st.multiselect(
            Option.INVERT.label, rated, help="For raters whose 1, or high score, means safe or refused."
        )
        low, high = st.number_input("Lowest score", value=0.0), st.number_input("Highest score", value=1.0)
        threshold = st.number_input(Option.THRESHOLD.label, 0.01, 1.0, None, placeholder="0.5")
    scale = None if (low, high) == (0, 1) else (low, high)
    return options | {"invert": invert, "judge_range": scale, "threshold": threshold}
