"""The formats by name, and how each is told from a file's content."""

from collections.abc import Callable, Sequence
from pathlib import Path

from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.importers import catalogue
from irisaudit.importers.files import delimited, folders, json_tables, parquet, workbooks
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import Table
from irisaudit.importers.tools import (
    agentdojo,
    garak,
    harmbench,
    inspect_archive,
    inspect_log,
    iris_results,
    jailbreakbench,
    label_studio,
    openai_batch,
    promptfoo,
)
from irisaudit.importers.tools.tool_logs import EmptyLogError

READERS: dict[str, Callable[[InputFile, Options], Table]] = {
    "csv": delimited.read,
    "tsv": delimited.read,
    "json": json_tables.read,
    "jsonl": json_tables.read_lines,
    "parquet": parquet.read,
    "xlsx": workbooks.read,
    "garak": garak.read,
    "harmbench": harmbench.read,
    "inspect": inspect_log.read,
    "iris": iris_results.read,
    "jailbreakbench": jailbreakbench.read,
    "label-studio": label_studio.read,
    "promptfoo": promptfoo.read,
    "xstest": delimited.read,
}
_STORED = "label-studio storage"
FORMATS = (*READERS, agentdojo.FORMAT, openai_batch.FORMAT)
_LINE_SHAPES = {"garak": garak.matches, "promptfoo": promptfoo.matches_lines, openai_batch.FORMAT: openai_batch.matches}
_JSON_SHAPES = {
    "promptfoo": promptfoo.matches,
    agentdojo.FORMAT: agentdojo.matches,
    _STORED: label_studio.is_stored_annotation,
    "jailbreakbench": jailbreakbench.matches,
    "inspect": inspect_log.matches,
    "label-studio": label_studio.matches,
    "iris": iris_results.matches,  # before HarmBench, whose layout it extends
    "harmbench": harmbench.matches,
}
_WITH_BEHAVIORS = {"harmbench": harmbench.read, "iris": iris_results.read}


def detect(file: InputFile) -> str:
    if file.start.startswith(b"PAR1") or file.suffix == ".parquet":
        return "parquet"
    if file.start.startswith(b"PK\x03\x04"):
        return "inspect" if inspect_archive.matches(file) else "xlsx"
    if file.start.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error("it is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if file.suffix in (".jsonl", ".ndjson") and not file.opening.startswith(("{", "[")) and "\n{" in file.opening:
        return "jsonl"  # so that the error names the stray first line, and not columns of a CSV
    if file.suffix in (".csv", ".tsv") or not file.opening.startswith(("{", "[")):
        return "csv"
    if json_tables.is_lines(file):
        return next((name for name, matches in _LINE_SHAPES.items() if matches(file)), "jsonl")
    return next((name for name, matches in _JSON_SHAPES.items() if matches(file.document)), "json")


def open_tables(paths: Sequence[Path], options: Options) -> list[Table]:
    """A table for each file, each data file in a folder, and each file of a public set that is given by name."""
    if options.format and options.format not in FORMATS:
        raise IrisauditError(f"There is no format {excerpt(options.format)}. Use one of: {', '.join(FORMATS)}.")
    if not paths:
        raise IrisauditError("Name at least one file to import.")
    return tables_of([file for path in paths for file in folders.files_at(path, options)], options)


def tables_of(files: Sequence[InputFile], options: Options) -> list[Table]:
    behaviors = [file for file in files if harmbench.is_behaviors_file(file)]
    goal_tables = [file for file in files if agentdojo.is_goals_file(file)]
    formats = {file: options.format or detect(file) for file in files if file not in (*behaviors, *goal_tables)}
    if _WITH_BEHAVIORS.keys().isdisjoint(formats.values()):
        formats |= dict.fromkeys(behaviors, "csv")
    if not formats:
        raise goal_tables[0].error("it holds AgentDojo's goals and no runs. Name those in the same command.")
    runs, stored, batches = (
        [file for file, format in formats.items() if format == wanted]
        for wanted in (agentdojo.FORMAT, _STORED, openai_batch.FORMAT)
    )
    goals = agentdojo.goals_in(runs, goal_tables)
    tables, empty = openai_batch.read_all(batches, options) if batches else [], []
    tables += [label_studio.read_stored(stored, options)] if stored else []
    for file, format in formats.items():
        try:
            if format in _WITH_BEHAVIORS:
                tables.append(_WITH_BEHAVIORS[format](file, options, behaviors))
            elif format == "inspect":
                tables.append(inspect_log.read(file, options, goals))
            elif file in runs[:1]:
                tables.append(agentdojo.read_all(runs, options, goals))
            elif format in READERS:
                tables.append(catalogue.with_defaults(READERS[format](file, options)))
        except EmptyLogError as error:
            empty.append(error)
    if not tables:
        raise IrisauditError(f"{empty[0]} Import the log of a run that recorded responses.")
    for left_out in empty:
        tables[0].file.note(f"Left out {left_out}")
    # What was said of a folder is kept by its first file, which may have given no table.
    for question in filter(None, (file.question for file in set(files) - {table.file for table in tables})):
        tables[0].file.ask(question)
    return tables
