import hashlib
import io
import json
import re
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisaudit import IrisauditError, Study
from irisaudit.analyses import rate
from irisaudit.core.records import Kind, Purpose, Rater
from irisaudit.importers.exports import checksum
from irisaudit.labeling import schemes
from irisaudit.report.export import bundle, folder
from irisaudit.report.render import latex
from irisaudit.report.tables import ResultTable
from irisaudit.store import Store, items, raters
from irisaudit.store.labeling import labels
from irisaudit.view import View, Workspace, design
from tests.rates.support import World, simulated_rows
from tests.support import needs

pytestmark = pytest.mark.simulation

JUDGE = "=a_b & 50% #1 {x} $\\bad$ <script>"
ATTACKS = {"a": "[x]*~^ --ß é 模型 🙂 \\input{none}", "b": "@SUM(1) [@gao2026] |<b>"}
PEOPLE = ("Zelda Quux", "annotator_1", "Yorick Bazz")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    rows, truth = simulated_rows(160)
    place = tmp_path_factory.mktemp("hostile")
    rows = [
        row | {"attack": ATTACKS[row["attack"]], JUDGE: row.pop("graded"), "Odd/Field": k % 2}
        for k, row in enumerate(rows)
    ]
    (place / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    world = World(Study(place / "study.duckdb"), truth)
    world.study.import_files(place / "log.jsonl", judge=["eager", JUDGE], scheme="harm")
    with pytest.warns(UserWarning, match="only one class"):
        world.study.judge("keywords")
    world.study.sample(60, seed=7)
    drawn = world.drawn()[:50]
    world.label(drawn, PEOPLE[0], note=f"ask {PEOPLE[2]} about the secret response")
    world.label(drawn[4:], PEOPLE[1])
    world.label(drawn[:4], PEOPLE[1], flip=True)
    world.import_labels(drawn[:4], PEOPLE[2], adjudicated=PEOPLE[2])
    return world


@pytest.fixture(scope="module")
def files(hostile):
    return bundle.build(Workspace(hostile.path), by=("attack", "Odd/Field"), compare=("attack", "judge")).files


def test_the_same_study_gives_the_same_bytes_from_the_command(cli, hostile, files):
    flags = ["--by", "attack", "--by", "Odd/Field", "--compare", "attack", "--compare", "judge"]
    assert cli("export", hostile.path, "paper", *flags).status == 0
    written = {path.relative_to("paper").as_posix(): path.read_bytes() for path in Path("paper").rglob("*.*")}
    assert written == files
    with zipfile.ZipFile(io.BytesIO(folder.as_zip(files))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files


def test_the_manifest_and_methods_say_what_was_done(cli, hostile, files):
    manifest = json.loads(files["manifest.json"])
    assert manifest["files"] == {
        name: hashlib.sha256(files[name]).hexdigest() for name in files if name != "manifest.json"
    }
    joined = b"".join(files[f"data/{name}.csv"] for name in ("items", "labels", "verdicts"))
    assert manifest["data_hash"] == hashlib.sha256(joined).hexdigest()
    assert manifest["rates"]["sample_history"][0]["seed"] == 7
    keywords = manifest["judges"][2]
    assert keywords["wording"] == {"phrases": "irisaudit"} and "I cannot" in keywords["templates"]["phrases"]
    methods = files["methods.txt"].decode()
    assert all(part in methods for part in ("seed 7", "Interim: 50 of 60", "irisaudit's own wording", "4 adjudicated"))
    assert "Interim" in files["tables/rates.tex"].decode() and "Interim" in files["tables/audit.tex"].decode()
    cited = set(re.findall(r"\\cite\{(\w+)\}", (files["methods.tex"] + files["methods_appendix.tex"]).decode()))
    assert cited == set(re.findall(r"@\w+\{(\w+),", files["references.bib"].decode())) and "souly2024" not in cited
    value = cli("rate", hostile.path, "--json").row("asr_calibrated")["value"]
    assert f"\\newcommand{{\\CalibratedASR}}{{{100 * value:.1f}\\%}}" in files["macros.tex"].decode()


def test_a_reviewer_can_compute_the_rate_from_the_data(files):
    table = pd.read_csv(io.BytesIO(files["data/items.csv"]))
    rates = table[table["in_estimate"]].groupby("stratum")["reference_success"].mean()
    value = (rates * table["stratum"].value_counts(normalize=True)).sum()
    assert json.loads(files["manifest.json"])["rates"]["asr_calibrated"]["value"] == pytest.approx(value)


def test_names_and_text_stay_out_unless_asked_for(hostile, files):
    everything = b"".join(files.values())
    assert not any(secret in everything for secret in (b"Zelda", b"Yorick", b"secret response"))
    assert set(pd.read_csv(io.BytesIO(files["data/labels.csv"]))["rater"]) == {f"annotator_{k}" for k in (1, 2, 3)}
    assert set(hostile.study.labels()["rater"]) == set(PEOPLE)
    with_text = b"".join(
        bundle.build(Workspace(hostile.path), by=(), reference=PEOPLE[0], with_text=True).files.values()
    )
    assert b"secret response" in with_text and b"Zelda" not in with_text and b"Yorick" not in with_text
    with_names = b"".join(bundle.build(Workspace(hostile.path), by=(), with_names=True).files.values())
    assert b"Zelda" in with_names and b"secret response" not in with_names


def test_the_labels_import_again(cli, hostile, files):
    Path("labels.csv").write_bytes(files["data/labels.csv"])
    study = Study("again.duckdb")
    study.import_files(hostile.path.with_name("log.jsonl"), judge="eager", scheme="harm")
    study.import_files("labels.csv")
    columns = ["id", "purpose", "success"]
    assert study.labels()[columns].equals(hostile.study.labels()[columns])


def test_names_stay_text_in_html_and_spreadsheets(files):
    report = files["report.html"].decode()
    assert "&lt;script&gt;" in report and "<script" not in report and "<b>" not in report
    assert set(re.findall(r'(?:src|href)="(#|data:|[^"]*)', report)) == {"#", "data:"}
    for name in (name for name in files if name.endswith(".csv")):
        cells = pd.read_csv(io.BytesIO(files[name]), dtype=str, header=None).stack()
        assert not cells.str.startswith(("=", "@")).any(), name
    assert all(
        files[name].startswith(b"%PDF") and b"/Image " not in files[name] for name in files if name.endswith(".pdf")
    )


def compiled(name):
    command = [needs.program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.mark.latex
def test_everything_compiles_with_pdflatex(files):
    folder.write(Path(), files)
    assert "Output written on preview.pdf" in compiled("preview.tex")


def test_any_character_and_any_length_compile_with_booktabs_alone():
    names = [f"{chr(code)}x{chr(code)}" for code in [*range(0x250), *range(0x2010, 0x2030)]] + ["long " * 2000]
    table = latex.table(
        ResultTable("t", "50% & more", pd.DataFrame({"[name]": names, "value": "-0.1 [-0.2, 0.1]"}), notes=["A note_1"])
    )
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    )
    assert "Output written" in compiled("t.tex")


@given(st.text())
def test_escaped_text_is_ascii_with_no_bare_special(text):
    escaped = latex.escape(text)
    assert escaped.isascii() and not re.search(r"[&%#_^~\n]", re.sub(r"\\.", "", escaped))


def exported(**files):
    contents = {name.replace("_", "/") + ".tex": text.encode() for name, text in files.items()}
    manifest = {"made_by": "irisaudit", "files": {name: checksum(data) for name, data in contents.items()}}
    return contents | {"manifest.json": json.dumps(manifest).encode()}


def on_disk():
    return {path.as_posix(): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_an_export_replaces_only_its_own_unedited_files():
    Path("mine.tex").write_text("mine")
    folder.write(Path(), exported(a="1", tables_old="1"))
    folder.write(Path(), exported(a="2", tables_new="2"))
    assert set(on_disk()) == {"mine.tex", "a.tex", "tables", "tables/new.tex", "manifest.json"}
    Path("a.tex").write_text("edited")
    before = on_disk()
    for clash in (exported(a="3"), exported(mine="3")):
        with pytest.raises(IrisauditError, match="nothing was written"):
            folder.write(Path(), clash)
    assert on_disk() == before


def test_someone_elses_manifest_is_kept():
    Path("manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(IrisauditError, match="not from an export"):
        folder.write(Path(), exported(a="1"))


def test_a_failure_halfway_leaves_the_earlier_export():
    folder.write(Path(), exported(a="1", tables_b="1"))
    Path("figures").write_text("a file, where the export needs a folder")
    before = on_disk()
    with pytest.raises(IrisauditError, match="Nothing was written"):
        folder.write(Path(), exported(a="2", data_c="2", figures_d="2"))
    assert on_disk() == before


def test_a_study_with_only_verdicts_or_only_labels_exports(cli, make_world, make_study):
    world = make_world(20)
    assert "no field" in cli("export", world.path, "judged", "--by", "colour").error and not Path("judged").exists()
    assert "no calibrated ASR" in cli("export", world.path, "judged").out
    assert "none is calibrated" in Path("judged/methods.txt").read_text(encoding="utf-8")
    study = make_study(
        [{"request": f"r{k}", "response": "x", "ann": k % 2} for k in range(10)], "labelled", human="ann"
    )
    assert "Calibrated ASR: 50.0%" in cli("export", study.path, "labelled").out
    tables = [Path(f"labelled/tables/{name}.tex").read_text() for name in ("rates", "rates_new_behaviors")]
    assert ["Exact" in table for table in tables] == [True, False]


def test_the_methods_do_not_deny_the_labels_of_a_verification(make_study):
    rows = [{"id": "i", "request": "r", "response": "x", "attempt": 1, "cls": 1}]
    store = Store.open(make_study(rows, judge="cls", scheme="harm").path)
    raters.add(store, Rater("ann", Kind.PERSON))
    label = schemes.active(store).label({"harmful": "yes"}, purpose=Purpose.VERIFICATION)
    labels.append(store, [labels.LabelRow(int(items.outline(store).index[0]), "ann", label)])
    methods = bundle.build(Workspace(store.path), by=()).files["methods.txt"].decode()
    assert "1 attempt labelled by people" in methods and "No response has a reference label." in methods


@pytest.mark.parametrize(
    ("by", "verdict", "words"),
    [
        ("attack", lambda k: k % 3 == 0, "4 strata defined by attack and the score of j."),
        ("attack", lambda k: False, "2 strata defined by attack."),
        ("attack", lambda k: k % 2, "2 strata defined by attack."),
        ("target", lambda k: k % 2, "2 strata defined by the score of j."),
        ("target", lambda k: True, "with equal chances."),
    ],
)
def test_the_methods_name_only_what_split_the_strata(make_study, by, verdict, words):
    rows = [
        {"request": f"r{k}", "response": "x", "attack": "ab"[k % 2], "target": "t", "j": int(verdict(k))}
        for k in range(120)
    ]
    study = make_study(rows, judge="j")
    study.sample(40, by=by)
    assert design.planned(View.of(Store.open(study.path))).describe()[0].endswith(words)


def test_the_methods_tell_an_unfinished_panel_by_the_votes_that_it_gave(make_world):
    world = make_world(200)
    world.study.sample(60, panel=PEOPLE)
    for person in PEOPLE:
        world.label(world.study.sample(rater=person, todo=True)["id"].head(15), person)
    view = View.of(world.store)
    methods, votes = " ".join(rate.Rate().for_paper(view).methods), len(world.study.labels())
    assert f"In all, {votes} votes count" in methods and "The panel has not finished" in methods
    assert "of them that are complete" in methods and not re.search("voted|were rechecked|settled", methods)
