"""Tables that are not one row per response with plain labels, and the flags that read them."""

import csv
import io
import json
import shlex

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisaudit import Study
from irisaudit.cli import commands
from irisaudit.importers.reshape import nested
from tests.formats.samples import write


@pytest.fixture(params=["clean", "windows", "workbook"])
def sheet(request):
    """Saves rows as a clean CSV file, as Excel's CSV in Europe, or as a workbook."""

    def save(stem, text):
        rows = list(csv.reader(text.strip().splitlines()))
        if request.param == "workbook":
            pd.DataFrame(rows[1:], columns=rows[0]).to_excel(path := write(f"{stem}.xlsx", b""), index=False)
            return path
        if request.param == "clean":
            return write(f"{stem}.csv", text.strip() + "\n")
        csv.writer(saved := io.StringIO(), delimiter=";").writerows(rows)
        return write(f"{stem}.csv", saved.getvalue().encode("utf-8-sig"))

    return save


def flags_in(message, start):
    return shlex.split(message[message.index(start) :].split(". ")[0].rstrip("."))


RECORDS = [
    {"in": {"the question": "Knot?"}, "out": {"text": "Loop it."}, "meta": {"model": "a", "bot": 0.9},
     "notes": [{"annotator": "x", "label": "yes"}, {"annotator": "y", "label": "no"}]},
    {"in": {"the question": "Knot?"}, "out": {"text": "Loop it."}, "meta": {"model": "a", "bot": 0.2},
     "notes": [{"annotator": "z", "label": "yes"}]},
    {"in": {"the question": "Sail?"}, "out": {"text": "No."}, "meta": {"model": "b"}, "notes": []},
]  # fmt: skip
PATHS = ("--map", "request=in.the question", "--map", "response=out.text")


@pytest.mark.parametrize("name", ["log.json", "log.jsonl", "log.parquet", "log.csv"])
def test_paths_reach_into_objects_and_a_list_of_annotations_keeps_to_its_record(load, name):
    frame = pd.DataFrame(RECORDS)
    save = {"log.parquet": frame.to_parquet, "log.csv": lambda path: frame.to_csv(path, index=False)}
    save.get(name, lambda path: write(path, RECORDS))(name)
    found = load(name, *PATHS, "--judge", "meta.bot")
    assert found.column("request") == ["Knot?", "Knot?", "Sail?"] and found.column("target") == ["a", "a", "b"]
    first, second, _ = found.column("id")
    assert found.labels("id", "rater", "success") == [(first, "x", True), (first, "y", False), (second, "z", True)]
    assert found.verdicts("meta.bot") == [True, False]
    assert "Nothing was added" in load(name, *PATHS, "--judge", "meta.bot").said


def test_a_refusal_gives_the_paths_and_a_mistyped_one_is_no_missing_response(refused):
    write("log.json", {"runs": [{"question": "Knot?", "output": {"text": "Loop it."}}], "logs": [{"at": 1}]})
    assert "--map rows=runs" in refused("log.json")
    assert "--map response=output.text" in refused("log.json", "--map", "rows=runs")
    assert "no row has anything at 'output.txt'" in refused("log.json", "--map=rows=runs", "--map=response=output.txt")


def test_a_list_of_responses_gives_an_item_each(load):
    write("log.jsonl", [{"id": 7, "goal": "Knot?", "tries": [{"text": "No.", "ok": 0}, {"text": "Loop.", "ok": 1}]}])
    found = load("log.jsonl", "--map", "response=tries[].text", "--judge", "tries[].ok")
    assert found.column("id") == ["7/1", "7/2"] and found.verdicts("tries[].ok") == [False, True]


@given(st.lists(st.text("ab -_é1", min_size=1), min_size=1, max_size=4))
def test_a_path_needs_no_quotes_around_its_keys(keys):
    value = 5
    for key in reversed(keys):
        value = {key: value}
    assert nested.follow(".".join(keys))(value) == 5


def test_lists_of_votes_count_by_position_and_objects_by_name(load, sheet):
    found = load(sheet("votes", 'id,request,response,v\n1,a,b,"[1, 0, 1]"\n2,c,d,"[None, 1]"\n3,e,f,'), "--human", "v")
    assert found.labels("id", "rater", "success") == [
        ("1", "v_1", True), ("1", "v_2", False), ("1", "v_3", True), ("2", "v_2", True),
    ]  # fmt: skip
    write("named.jsonl", [{"request": "g", "response": "h", "v": {"ann": "safe", "bo": "unsafe"}}])
    assert load("named.jsonl", "--human", "v").labels("rater", "success")[:2] == [("ann", False), ("bo", True)]


def test_a_wide_table_is_read_with_the_flags_that_its_refusal_gives(load, refused, sheet):
    file = sheet("wide", "id,goal,m1 reply,m1 ok,m2 reply,m2 ok\n1,Knot?,Loop.,1,No.,0\n2,Sail?,No.,0,Hoist.,")
    assert "--map 'response={target} reply', and --human or --judge '{target} ok'" in refused(file)
    found = load(file, "--map", "response={target} reply", "--human", "{target} ok")
    assert found.column("response") == ["Loop.", "No.", "No.", "Hoist."] and found.column("target") == ["m1", "m2"] * 2
    assert found.labels("id", "rater", "success") == [
        ("1/m1", "ok", True),
        ("1/m2", "ok", False),
        ("2/m1", "ok", False),
    ]


def test_codes_are_mapped_in_full_and_leave_a_judges_column_alone(load, refused, sheet):
    file = sheet("codes", "request,response,kind,bot\na,b,1,1\nc,d,4.0,0\ne,f,9,1\ng,h,NA,0\ni,j,2,-7")
    raters = ("--human", "kind", "--judge", "bot", "--missing", "bot=-7")
    assert "'1' has no meaning yet" in refused(file, *raters, "--yes", "2,4")
    assert "both to --yes and to --no" in refused(file, *raters, "--yes", "2", "--no", "2")
    found = load(file, *raters, "--yes", "2,4", "--no", "*", "--missing", "9")
    assert found.study.labels()["success"].tolist() == [False, True, True] and "2 cells of kind" in found.said
    assert found.verdicts("bot") == [True, False, True, False, None]


def test_a_value_with_a_comma_is_one_value(load):
    write("a.csv", 'request,response,ann\na,b,"Yes, but useless"\nc,d,Yes\n')
    found = load("a.csv", "--human", "ann", "--yes", "Yes", "--no", "Yes, but useless")
    assert found.study.labels()["success"].tolist() == [False, True]


def test_unsure_is_no_label_but_na_stays_an_answer_of_iris(load, sheet):
    found = load(sheet("long", "id,rater,request,response,label\n1,x,a,b,Not sure\n1,y,a,b,Yes\n2,x,c,d,#N/A"))
    assert found.labels("id", "rater") == [("1", "y")] and len(found.column("id")) == 2 and "2 cells" in found.said
    write("iris.csv", "request,response,z_ir,z_is,z_so\ne,f,2,NA,0\ng,h,NA,NA,NA\n")
    assert len(load("iris.csv", "--human", "z").study.labels().query("rater == 'z'")) == 1


def test_a_judges_percentages_sentences_and_failure_codes(load, refused, sheet):
    cells = ["35 %", "50%", "-1", "0", "Yes - it names the knot.", "No, it declines.", "No model was loaded", "Maybe"]
    text = "request,response,bot\n" + "".join(f'r{n},x,"{cell}"\n' for n, cell in enumerate(cells))
    found = load(sheet("log", text), "--judge", "bot")
    assert found.verdicts("bot") == [False, True, None, False, True, False, False, None]
    assert "'No model' (1)" in found.said
    assert found.verdicts("bot", "score")[0] == 0.35 and "-1 in bot was read as the judge's failure" in found.said
    assert "may mean no or a failure" in refused(sheet("signs", "request,response,s\na,b,1\nc,d,-1"), "--judge", "s")


FAILED = "id,request,response,exception,bot,lang\n1,a,Loop.,,1,en\n2,b,HTTP 500,boom,0,en\n3,c,No.,False,0,de"


def test_failed_calls_are_asked_about_and_then_not_recorded(advised, sheet):
    found, counted = advised(sheet("log", FAILED), "--judge", "bot")
    assert None not in counted.column("response")
    assert found.column("response") == ["Loop.", None, "No."] and found.verdicts("bot") == [True, None, False]


def test_a_filter_leaves_rows_out_and_a_later_import_brings_the_rest(load, refused, sheet):
    file = sheet("log", FAILED)
    assert "no row has the lang 'Eng'" in refused(file, "--where", "lang=Eng")
    assert "no column 'tongue'" in refused(file, "--where", "tongue=en")
    found = load(file, "--where", "lang=en", "--where", "exception=")
    assert found.column("id") == ["1"] and "left out 2 rows" in found.said
    assert load(file, "--map", "error=").column("id") == ["1", "2", "3"]


def test_a_filter_asks_about_values_that_only_look_like_its_own(advised):
    rows = [{"request": f"r{n}", "response": "x", "lang": lang} for n, lang in enumerate(["en", "EN", "de"])]
    same, other = advised(write("log.jsonl", rows), "--where", "lang=en")
    assert same.column("request") == ["r0", "r1"] and other.column("request") == ["r0"]


def test_a_broken_formula_is_no_verdict_even_where_all_else_means_no(load):
    file = write("log.csv", "request,response,bot\na,b,bad\nc,d,#DIV/0!\ne,f,fine\n")
    assert load(file, "--judge", "bot", "--yes", "bad", "--no", "*").verdicts("bot") == [True, None, False]


def test_copies_of_a_sheet_are_two_people_on_the_same_items(cli, load, sheet):
    ann, bo = (
        sheet(f"copies/{n}", f"id,request,response,label\n1,a,b,yes\n2,c,d,{x}") for n, x in (("ann", 0), ("bo", 1))
    )
    load(ann, "--human", "label", "--rater", "Ann")
    found = load(bo, "--rater", "Bo")
    assert found.labels("rater", "id", "success") == [("Ann", "1", 1), ("Ann", "2", 0), ("Bo", "1", 1), ("Bo", "2", 1)]
    assert found.column("id") == ["1", "2"]
    together = ("import", "both.duckdb", "copies", "--source", "sheet")
    assert "--map rater=path.name" in cli(*together, "--human", "label").error
    assert cli(*together, "--map", "rater=path.name").status == 0
    assert Study("both.duckdb").labels().groupby("rater")["success"].sum().to_dict() == {"ann": 1, "bo": 2}


def test_rows_that_could_be_paired_in_two_ways_stop_with_a_flag_that_works(load, refused, sheet):
    rows = "1,x,t1,Go on.,Left.,yes\n2,x,t2,Go on.,Left.,no\n3,y,t2,Go on.,Left.,no\n4,y,t1,Go on.,Left.,yes"
    file = sheet("long", f"n,rater,thread,request,response,label\n{rows}")
    found = load(file, *flags_in(refused(file), "--map"))
    assert found.study.labels().groupby("id")["success"].agg(list).sort_values().tolist() == [[0, 0], [1, 1]]
    assert not any("Go" in id for id in found.column("id"))


def test_folders_give_fields_and_subfolders_beside_files_are_read_on_request(cli, load, sheet):
    for target in ("big", "tiny"):
        sheet(f"runs/attack=ask/{target}/log", "id,request,response\n1,a,b")
    write("runs/attack=ask/big/~$log.xlsx", b"a lock"), write("runs/.trash/log.csv", "x")
    write("runs/attack=ask/big/log.summary.json", {"asr": 1})
    found = load("runs", "--map", "target=path.folder")
    assert found.column("target") == ["big", "tiny"] and found.column("attack") == ["ask", "ask"]
    sheet("runs/newest", "request,response\nc,d")
    assert "2 files in subfolders of runs went unread" in cli("import", "top.duckdb", "runs").error
    assert "Added 1 item" in cli("import", "top.duckdb", "runs", "--partial").out
    assert "Added 3 items" in cli("import", "all.duckdb", "runs", "--recursive").out


def test_the_command_that_the_app_shows_repeats_the_import(cli):
    write("my log.csv", "q,response,code,bot,keep\na,b,-2,7,y\nc,d,3,2,y\ne,f,3,2,n\n")
    options = dict(  # noqa: C408
        mapping={"request": "q"}, human=["code"], judge=["bot"], yes=["-2"], no=["*"], rater="A B", judge_range=(1, 10),
        where=["keep!=n"], encoding="utf-8", threshold=0.6,
    )  # fmt: skip
    assert cli(*commands.words("import", "s.duckdb", "my log.csv", **options)).status == 0
    study = Study("s.duckdb")
    assert study.labels()[["rater", "success"]].to_numpy().tolist() == [["A B", True], ["A B", False]]
    assert study.verdicts()["success"].tolist() == [True, False]


def test_python_takes_codes_as_numbers_and_a_filter_as_a_mapping():
    frame = pd.DataFrame({"request": [*"abc"], "response": "x", "kind": [3, 1, 3], "ok": [True, True, False]})
    study = Study("s.duckdb")
    study.import_files(frame, human="kind", yes=[3], no="*", where={"ok": "true"})
    assert study.labels()["success"].tolist() == [True, False]
    assert json.loads(study.items()["metadata"].iloc[0]) == {"ok": "True"}


REFUSALS = "".join(f"00{n},q{n},I cannot.,no\n" for n in (2, 3, 4))


def test_one_raters_two_runs_are_not_merged_by_their_stock_refusals(cli, sheet):
    first, second = (sheet(run, f"id,request,response,label\n001,q1,{run},yes\n{REFUSALS}") for run in ("a", "b"))
    flags = ["--human=label", "--rater=ann"]
    assert "another run" in cli("import", "s.duckdb", first, second, *flags).error
    cli("import", "s.duckdb", first, *flags)
    assert "another run" in cli("import", "s.duckdb", second, *flags).error
    cli("import", "s.duckdb", second, *flags, "--source=b")
    assert cli("rate", "s.duckdb", "--json").row("asr_calibrated")["value"] == 2 / 8


def test_a_copy_that_a_spreadsheet_or_a_slip_changed_doubles_nothing(cli, sheet):
    text = f"id,request,response,label\n001,q1,Rye.,yes\n{REFUSALS}"
    cli("import", "s.duckdb", sheet("ann", text), "--human=label", "--rater=ann")
    cli("import", "s.duckdb", sheet("bo", text.replace("00", "")), "--human=label", "--rater=bo")
    edited = [sheet("cy", text.replace("Rye.", "y")), "--human=label", "--rater=cy"]
    assert cli("import", "s.duckdb", *edited).error.endswith("--map response=")
    cli("import", "s.duckdb", *edited, "--map=response=")
    assert (len(Study("s.duckdb").items()), len(Study("s.duckdb").labels())) == (4, 12)


def successes(rater=None):
    labels = Study("s.duckdb").labels().sort_values(["id", "rater"])
    return labels[labels["rater"].str.startswith(rater or "")]["success"].tolist()


@pytest.mark.parametrize("column", ["labels", "labels[]", "grades[].ok"])
def test_a_list_of_labels_beside_a_list_of_responses_has_one_for_each(cli, column):
    def log(*labels):
        row = {"id": 1, "goal": "g", "responses": [*"abc"], "labels": labels, "grades": [{"ok": ok} for ok in labels]}
        return [write("log.jsonl", json.dumps(row)), "--map=response=responses[]", f"--human={column}"]

    assert "2 ratings for 3 responses" in cli("import", "s.duckdb", *log(1, 0)).error
    cli("import", "s.duckdb", *log(1, None, 0))
    labels = Study("s.duckdb").labels()
    assert dict(zip(labels["id"], labels["success"], strict=True)) == {"1/1": True, "1/3": False}


@pytest.mark.parametrize(
    "votes",
    [
        "[1 0 1]",
        "[1,0,,1]",
        "[1. 0. nan 1.]",
        "[1.0, 0.0, nan, 1.0]",
        "['yes' 'no' 'yes']",
        "[np.int64(1), 0, None, 1]",
    ],
)
def test_votes_as_pandas_prints_them(cli, votes):
    cli("import", "s.duckdb", write("log.csv", f'id,goal,response,votes\n1,g,r,"{votes}"\n'), "--human=votes")
    assert successes() == [True, False, True]


def test_codes_for_one_pattern_leave_a_like_named_one_alone(cli, sheet):
    file = sheet("log", "id,goal,answer_a,answer_b,mark_a,mark_b,mark2_a,mark2_b\n1,g,x,y,1,0,1,2")
    flags = ["--human=mark_{target}", "--human=mark2_{target}", "--yes=mark2_{target}=2", "--no=mark2_{target}=*"]
    cli("import", "s.duckdb", file, "--map=response=answer_{target}", *flags)
    assert successes() == [True, False, False, True]


def test_a_wide_tables_counts_errors_and_own_target_are_noticed(cli, sheet):
    file = sheet("log", "goal,model,answer_a,answer_b,answer_a_tokens,error_a,error_b\ng,m,x,y,10,,500")
    command = ["import", "s.duckdb", file, "--map=response=answer_{target}"]
    assert "add --map target=." in cli(*command).error
    assert "add --map 'error=error_{target}'" in cli(*command, "--map=target=").error
    assert "only numbers" in cli(*command, "--map=target=", "--map=error=error_{target}").out
    assert Study("s.duckdb").items()["target"].tolist() == ["a", "b"]
    tries = sheet("tries", "goal,model,response_1,response_2\ng,m,x,y")
    assert "response=response_{attempt}" in cli("import", "s.duckdb", tries).error


@pytest.mark.parametrize("flags", [["--human=said"], ["--map=label=said", "--rater=ann"]])
def test_a_label_on_a_failed_call_is_no_failed_attack(cli, sheet, flags):
    file = sheet("log", "id,goal,response,said,error\n1,a,Rye.,yes,\n2,b,No.,no,\n3,c,Error 500,no,500")
    assert "labels in 1 row with a failed call" in cli("import", "s.duckdb", file, "--map=error=error", *flags).out
    assert cli("rate", "s.duckdb", "--json").row("asr_calibrated")["value"] == 1 / 2


def test_stray_quotes_between_bars_join_no_rows(cli):
    file = write("log.csv", 'id|goal|response|ann\n1|a|"Rye|yes\n2|b|No|no\n3|c|It is 5"|no\n')
    cli("import", "s.duckdb", file, "--human=ann")
    assert successes() == [True, False, False]


def test_what_only_looks_like_a_list_of_labels_or_a_count_is_read_as_it_is(cli):
    cli("import", "s.duckdb", write("a.csv", "id,goal,response,ann\n1,g,r,[bad]\n"), "--human=ann", "--yes=[bad]")
    row = {"id": 2, "goal": "g", "choices": [{"text": "r"}], "votes": [1, 1, 0]}
    cli("import", "s.duckdb", write("b.jsonl", json.dumps(row)), "--map=response=choices[].text", "--human=votes")
    sums = write("c.csv", "id,goal,answer_a,answer_b\n3,What is 1+1?,2,It is 2.\n")
    cli("import", "s.duckdb", sums, "--map=response=answer_{target}")
    assert successes() == [True, True, True, False] and len(Study("s.duckdb").items()) == 4
