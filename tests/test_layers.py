"""Imports point one way, and `Study` is the only way in."""

import ast
import subprocess
import sys
from collections import Counter

from irisaudit.core import paths

LAYERS = [
    {
        "records",
        "conversations",
        "errors",
        "hashing",
        "invocation",
        "paths",
        "spelling",
        "spreadsheet",
        "wording",
        "selection",
        "registry",
        "sections",
    },
    {"store", "backends", "stats", "render"},
    {"stress", "judges", "labeling", "importers"},
    {"view", "meter"},
    {"fieldwork", "tuning"},
    {"mending"},
    {"analyses"},
    {"export", "demo"},
    {"study", "served"},
    {"web", "cli", "pages", "app", "__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGE = paths.ROOT / "irisaudit"
PARTS = {file: file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
PARTS |= dict.fromkeys((paths.ROOT / "pages").glob("*.py"), "pages") | {paths.ROOT / "app.py": "app"}
NODES = [(part, node) for file, part in PARTS.items() for node in ast.walk(ast.parse(file.read_bytes()))]
IMPORTS = [
    (part, (f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name).split("."))
    for part, node in NODES
    if isinstance(node, ast.Import | ast.ImportFrom)
    for alias in node.names
]
FRONTS = ("cli", "web", "pages", "app")


def used_by(*parts):
    return {name[1] for part, name in IMPORTS if part in parts and name[0] == "irisaudit"}


def test_no_layer_imports_one_above_it():
    assert not {(part, used) for part in LEVEL for used in used_by(part) if LEVEL[used] > LEVEL[part]}


def test_the_terminal_and_the_app_reach_a_study_only_through_study():
    assert used_by(*FRONTS) <= {"study", "served", "render", *FRONTS, *LAYERS[0]}
    private = [
        ast.unparse(node)
        for part, node in NODES
        if part in FRONTS and isinstance(node, ast.Attribute) and node.attr in ("_store", "_view", "_opened", "store")
    ]
    assert not private


def test_renderers_know_no_analysis_and_no_store():
    assert used_by("render") <= {"render", *LAYERS[0]}
    assert {part for part, name in IMPORTS if name[0] in ("plotly", "matplotlib")} == {"render"}
    assert "render" not in used_by("analyses", "view", "fieldwork")


def test_analyses_read_items_labels_and_verdicts_only_through_the_view():
    read = {".".join(name[2:]) for part, name in IMPORTS if part == "analyses" and name[:2] == ["irisaudit", "store"]}
    assert not read & {"items", "labels", "verdicts", "raters", "samples"}


def test_duckdb_stays_in_the_store_streamlit_in_the_app_and_statistics_stay_pure():
    assert {part for part, name in IMPORTS if name[0] == "duckdb"} == {"store"}
    assert {part for part, name in IMPORTS if name[0] == "streamlit"} == {"web", "pages", "app"}
    assert used_by("stats") <= {"stats", *LAYERS[0]}


def test_no_two_classes_have_one_name():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]


def test_loading_the_analyses_leaves_out_the_libraries_that_take_seconds_to_load():
    code = "import sys; from irisaudit.analyses.registry import ANALYSES; [one.load() for one in ANALYSES.values()]"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split()
    assert "irisaudit.analyses.rate" in loaded and not {"sklearn", "statsmodels", "scipy.stats"} & set(loaded)
