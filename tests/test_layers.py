"""Imports point one way, and `Study` is the only way in."""

import ast
import subprocess
import sys
from collections import Counter

from irisaudit.core import paths

# A module is in the layer of the longest name here that it starts with.
LAYERS = [
    ["core"],
    ["store", "backends", "stats", "report"],
    ["judges", "stress", "labeling", "importers", "sampling.panels"],
    ["view", "meter"],
    ["sampling", "tuning", "labeling.sheets", "labeling.progress", "labeling.disputes"],
    ["history"],
    ["analyses"],
    [
        *(f"{step}.actions" for step in ("judges", "labeling", "sampling", "stress", "tuning")),
        *(
            "history.declarations",
            "sampling.attempts",
            "stress.confirming",
            "labeling.rechecking",
            "report.export",
            "demo",
        ),
    ],
    ["study"],
    ["services"],
    ["web", "cli", "pages", "app", "__init__", "__main__"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGE = paths.ROOT / "irisaudit"
MODULES = {file: ".".join(file.relative_to(PACKAGE).with_suffix("").parts) for file in PACKAGE.rglob("*.py")}
MODULES |= dict.fromkeys((paths.ROOT / "pages").glob("*.py"), "pages") | {paths.ROOT / "app.py": "app"}
NODES = [(module, node) for file, module in MODULES.items() for node in ast.walk(ast.parse(file.read_bytes()))]
IMPORTS = [
    (module, f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name)
    for module, node in NODES
    if isinstance(node, ast.Import | ast.ImportFrom)
    for alias in node.names
]
OWN_IMPORTS = [(module, name.removeprefix("irisaudit.")) for module, name in IMPORTS if name.startswith("irisaudit.")]
FRONTS = ("cli", "web", "pages", "app")


def is_in(name, *parts):
    return any(f"{name}.".startswith(f"{part}.") for part in parts)


def level(name):
    return LEVEL[max((part for part in LEVEL if is_in(name, part)), key=len, default="__init__")]


def used_beyond(users, *allowed):
    return {(module, name) for module, name in OWN_IMPORTS if is_in(module, *users) and not is_in(name, *allowed)}


def users_of(*libraries):
    return {module.partition(".")[0] for module, name in IMPORTS if is_in(name, *libraries)}


def test_no_layer_imports_one_above_it():
    assert not {(module, name) for module, name in OWN_IMPORTS if level(name) > level(module)}


def test_the_terminal_and_the_app_reach_a_study_only_through_study_and_the_apps_objects():
    data = ("core", "analyses.registry", "report.section", "report.tables", "report.charts", "report.listener")
    assert not used_beyond(["cli"], *data, "report.render", "study", "cli", "web.launcher")
    assert not used_beyond(FRONTS, *data, "report.render", "study", "services", "Judge", *FRONTS)
    private = [
        ast.unparse(node)
        for module, node in NODES
        if is_in(module, *FRONTS)
        and isinstance(node, ast.Attribute)
        and node.attr in ("_workspace", "_store", "_view", "store")
    ]
    assert not private


def test_a_section_reaches_the_app_only_through_ask():
    assert not [name for module, name in OWN_IMPORTS if is_in(module, "services") and is_in(name, "report.section")]
    called = {
        node.attr for module, node in NODES if is_in(module, "services", *FRONTS) and isinstance(node, ast.Attribute)
    }
    assert "ask" in called and not called & {"analyse", "for_paper"}


def test_renderers_know_no_analysis_and_no_store():
    assert not used_beyond(
        ["report.render"], "core", "report.render", "report.section", "report.tables", "report.charts"
    )
    assert users_of("plotly", "matplotlib") == {"report"}
    assert not [
        name for module, name in OWN_IMPORTS if is_in(module, "analyses", "view") and is_in(name, "report.render")
    ]


def test_analyses_read_items_labels_and_verdicts_only_through_the_view():
    tables = ("items", "raters", "labeling.labels", "labeling.samples")
    read = {name for module, name in OWN_IMPORTS if is_in(module, "analyses")}
    assert not read & {f"store.{table}" for table in (*tables, "verdicts")}


def test_duckdb_stays_in_the_store_streamlit_in_the_app_and_statistics_stay_pure():
    assert users_of("duckdb") == {"store"}
    assert users_of("streamlit") == {"web", "pages", "app"}
    assert not used_beyond(["stats"], "stats", "core")


def test_no_two_classes_have_one_name():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]


def test_no_folder_has_over_twenty_modules():
    assert max(Counter(file.parent for file in MODULES if file.name != "__init__.py").values()) <= 20


def loaded_by(code):
    return set(
        subprocess.check_output([sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True).split()
    )


def test_loading_the_analyses_leaves_out_the_libraries_that_take_seconds_to_load():
    loaded = loaded_by("from irisaudit.analyses.registry import QUESTIONS; [one.load() for one in QUESTIONS.values()]")
    assert "irisaudit.analyses.rate" in loaded and not {"sklearn", "statsmodels", "scipy.stats"} & loaded
