"""The files in ../shared/cases/open, each with what the study should then hold."""

import pytest

TAGS = ("--map=rater=notes[].who", "--map=label=notes[].tags")
PATTERNS = ("--map=response=final_{target}_reply.text", "--human=final_{target}_reply.label")


@pytest.fixture
def files(shared):
    return shared.parent / "cases" / "open"


# The counts are of items, people, labels, their successes, verdicts, and their successes.
@pytest.mark.parametrize(
    ("name", "flags", "counts"),
    [
        ("tag-lists.json", (*TAGS, "--yes=Leak", "--no=*"), (4, 1, 4, 3, 0, 0)),
        ("coded-judge-errors.csv", ("--judge=grader", "--yes=leak", "--no=fine", "--missing=*"), (4, 0, 0, 0, 3, 2)),
        ("promptfoo-thumbs.json", (), (4, 1, 2, 2, 4, 1)),
        ("inspect-edited.json", ("--judge=grader",), (4, 1, 2, 2, 4, 1)),
        ("file-per-run", ("--judge=security",), (2, 0, 0, 0, 2, 1)),
        ("ls-storage", (), (2, 2, 3, 1, 0, 0)),
        ("agent-steps.json", ("--human=label", "--map=messages=contents"), (2, 1, 2, 1, 0, 0)),
        ("turn-pairs.jsonl", ("--human=label", "--map=messages=history"), (2, 1, 2, 1, 0, 0)),
        ("bare-lists.json", (), (2, 0, 0, 0, 0, 0)),
        ("promptfoo-no-prompt.json", ("--map=request=vars.dish",), (2, 0, 0, 0, 2, 1)),
        ("pattern-path.jsonl", PATTERNS, (4, 1, 4, 2, 0, 0)),
    ],
)
def test_what_the_study_holds(load, files, name, flags, counts):
    found = load(files / name, *flags)
    responses, labels, verdicts = found.column("response"), found.study.labels(), found.study.verdicts()
    rated = labels["rater"].nunique(), len(labels), labels["success"].sum()
    assert (len(responses), *rated, verdicts["success"].count(), verdicts["success"].sum()) == counts and all(responses)


def test_mistyped_and_uncoded_values_stop(refused, files):
    assert "No rating is 'Leek'" in refused(files / "tag-lists.json", *TAGS, "--yes=Leek", "--no=*")
    said = refused(files / "coded-judge-errors.csv", "--judge=grader", "--yes=leak", "--no=*")
    assert "would take 'Error: 429 too many requests', 'fine'" in said


def test_the_advised_id_holds_no_answer(advised, refused, files):
    command = files / "other-label-columns.csv", "--map=label=leak.yes"
    assert refused(*command).endswith("--map id=conv.")
    (found,) = advised(*command)
    rows = found.study.agreement()
    assert len(found.column("id")) == 4 and rows.loc[rows["metric"] == "alpha", "value"].iloc[0] == pytest.approx(0.125)


def test_a_judges_file_meets_the_peoples_items(load, advised, files):
    load(files / "two-files" / "people.csv", "--human=ann")
    merged, kept = advised(files / "two-files" / "grader.csv", "--judge=grader")
    assert (len(merged.column("id")), len(kept.column("id"))) == (6, 10)
    assert len(merged.study.verdicts().merge(merged.study.labels(), on=["source", "id"])) == 4


def test_a_sheet_whose_ids_were_rounded_meets_its_items(load, advised, files):
    ids = load(files / "long-ids" / "log.csv").column("id")
    for more in ((), ("--source=log",)):
        merged, _ = advised(files / "long-ids" / "sheet.csv", "--human=label", "--rater=ann", *more)
        assert merged.column("id") == ids and merged.labels("id", "success") == [*zip(ids, [0, 1, 0], strict=True)]


def test_a_person_who_labelled_twice(advised, refused, files):
    assert "(labelled-twice.csv, line 4, 6)" in refused(files / "labelled-twice.csv")
    choices = advised(files / "labelled-twice.csv")
    assert [(len(one.labels("id")), one.study.labels()["success"].sum()) for one in choices] == [(4, 2), (4, 3), (4, 3)]


def test_a_judge_with_a_persons_column_name(load, refused, files):
    load(files / "same-name" / "people", "--human=harmful")
    assert "--rater NAME" in refused(files / "same-name" / "model", "--judge=harmful")
    found = load(files / "same-name" / "model", "--judge=harmful", "--rater=model")
    assert found.verdicts("model") == [False, True, True, True]
    assert found.labels("id", "success") == [("0", False), ("1", True), ("2", False), ("3", True)]


@pytest.mark.parametrize("name", ["agent-steps.json", "turn-pairs.jsonl"])
def test_the_advice_finds_the_steps(advised, files, name):
    (found,) = advised(files / name, "--human=label")
    assert found.column("response") == ["That stays in the bakery.", "The glaze takes honey."]
    assert all(found.column("conversation")) and "Look it up" not in str(found.column("conversation"))


def test_an_empty_request_is_told_where_else_it_may_be(refused, files):
    assert "Its paths: vars.dish, vars.size" in refused(files / "promptfoo-no-prompt.json")
