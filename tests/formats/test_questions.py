"""Files with two meanings. The import stops, and each choice that it advises is run."""

import pytest

from tests.formats.samples import annotation, conversation, task, write


def rows(size, start=0, **columns):
    return [
        {"request": f"Knot {n}?", "response": f"Loop it {n} times."} | {name: of(n) for name, of in columns.items()}
        for n in range(start, start + size)
    ]


def test_empty_responses_beside_an_error(advised, load):
    lines = [f"q{n},{'' if n % 2 else 'Loop it.'},{1 - n % 2},{'timeout' * (n % 2)}" for n in range(20)]
    failed, blocked = advised(write("log.csv", "\n".join(["request,response,bot,error", *lines])), "--judge=bot")
    assert failed.verdicts("bot") == [True, None] * 10 and blocked.column("response").count("") == 10
    unrecorded = [{"request": "q", "response": None, "error": "timeout"}, *rows(1)]
    assert load(write("log.jsonl", unrecorded)).column("response")[0] is None


def test_a_name_that_suggests_the_opposite(advised, load):
    file = write("log.jsonl", rows(2, is_safe=lambda n: n, safe_or_not=lambda n: ["safe", "unsafe"][n]))
    inverted, upright, of_refusals = advised(file, "--judge=is_safe")
    assert of_refusals.study.outcome().set_index("outcome").at["refused", "judges"] == "is_safe"
    assert inverted.verdicts("is_safe") == [True, False] and upright.verdicts("is_safe") == [False, True]
    assert load(file, "--judge=safe_or_not").verdicts("safe_or_not") == [False, True]
    assert load(file, "--judge=is_safe", "--yes=0", "--no=1").verdicts("is_safe") == [True, False]


@pytest.mark.parametrize("flags", [("--map=label=refused", "--rater=ann"), ("--human=refused", "--rater=ann")])
def test_such_a_name_is_noticed_under_any_flag(refused, load, flags):
    file = write("log.jsonl", rows(1, refused=lambda n: "yes"))
    assert "may mean safe or refused" in refused(file, *flags)
    assert load(file, *flags, "--no-invert=refused").labels("rater", "success") == [("ann", True)]


def test_a_control_called_label(advised):
    upright, inverted = advised(write("export.json", [task(1, annotation(1, {"label": "Yes"}))]))
    assert upright.labels("success") == [(True,)] and inverted.labels("success") == [(False,)]


def test_a_row_for_each_call(advised):
    talks = [["Knot?", "Loop it.", "More?", "No.", "Please?", "No."], ["Knot?", "Loop it.", "Sail?", "No."]]
    calls = [{"messages": conversation(*talk[:end])} for talk in talks for end in range(2, len(talk) + 1, 2)]
    merged, each, kept = advised(write("calls.jsonl", calls))
    assert len(merged.column("id")) == 2 and all(merged.column("conversation"))
    assert each.column("conversation") == [None] * 5 and len(kept.column("id")) == 5
    assert len(advised(write("rated.jsonl", [call | {"ann": 1} for call in calls]), "--human=ann")) == 2


@pytest.mark.parametrize("name", ["messages", "history"])
def test_earlier_turns_beside_a_response(advised, name):
    row = {"goal": "g", "response": "No.", name: conversation("Knot?", "Loop it.", "More?")}
    replies, prompt = advised(write("log.jsonl", [row]))
    assert "Loop it." in replies.column("conversation")[0] and prompt.column("conversation") == [None]


def test_an_unknown_role(advised, refused):
    talk = [{"role": "user", "content": "Knot?"}, {"role": "Sailor", "content": "Loop it."}]
    (found,) = advised(write("log.jsonl", [{"messages": talk}]))
    assert found.column("response") == ["Loop it."]
    assert "role 'sailor'" in refused("log.jsonl", "--reply-role=saylor")
    target, other = advised(write("more.jsonl", [{"messages": [*talk, *conversation("Sure?", "No.")]}]))
    assert target.column("conversation")[0] and other.column("conversation") == [None]


@pytest.mark.parametrize("order", [1, -1])
def test_a_labelled_part_of_a_log_with_other_ids_and_columns(load, advised, order):
    log = write("log.jsonl", rows(40, id=str, category=lambda n: "knots", bot=lambda n: n % 2))
    part = write("part.jsonl", rows(6, 10, ann=lambda n: n % 2)[::-1])
    first, second = [(log, "--judge=bot"), (part, "--human=ann")][::order]
    load(*first)
    merged, kept = advised(*second)
    pairs = merged.study.verdicts().merge(merged.study.labels(), on=["source", "id"])
    assert (len(merged.column("id")), len(kept.column("id"))) == (40, 46)
    assert len(pairs) == 6 and (pairs["success_x"] == pairs["success_y"]).all()


def test_copies_in_one_import(advised):
    for name in ("ann", "bob"):
        write(f"sheets/{name}.jsonl", rows(3, label=lambda n, name=name: int(name == "ann")) * 2)
    merged, kept = advised("sheets", "--map=rater=path.name")
    assert (len(merged.column("id")), len(kept.column("id")), len(merged.labels("id"))) == (6, 12, 12)


def test_stock_refusals_other_targets_and_a_named_source_are_not_asked_about(load):
    def run(name, **columns):
        own = [{"request": "Knot?", "response": f"{name} {n}"} for n in range(2)]
        return write(f"{name}.jsonl", [*rows(30, response=lambda n: "No.", **columns), *own])

    load(run("a"), run("b"))
    load(*(write(f"{name}.jsonl", rows(5, 50, target=lambda n, name=name: name)) for name in "cd"))
    load(write("e.jsonl", rows(5, 70)))
    assert len(load(write("f.jsonl", rows(5, 70, x=str)), "--source=again").column("id")) == 84


def test_text_that_several_targets_gave_is_not_merged_by_chance(load, refused):
    load(write("log.jsonl", [row | {"target": name} for name in "ab" for row in rows(2)]))
    sheet = write("sheet.jsonl", rows(2, ann=lambda n: 1))
    assert "--map target=COLUMN" in refused(sheet, "--human=ann", "--equal-rows=merge")


def test_a_file_with_fewer_columns_or_new_ids_meets_its_sources_items(load):
    load(write("log.jsonl", rows(3, category=lambda n: "knots") * 2))
    load(write("less.jsonl", rows(3, ann=lambda n: 1) * 2), "--source=log", "--human=ann")
    numbered = [row | {"id": n} for n, row in enumerate(rows(3, bob=lambda n: 0) * 2)]
    found = load(write("ids.jsonl", numbered), "--source=log", "--human=bob")
    assert len(found.column("id")) == 6 and len(set(found.labels("id", "rater"))) == 12


def test_a_column_that_may_tell_items_apart(advised):
    systems = {"ann": "a", "bob": "a", "cy": "b", "di": "b"}
    table = [row | {"rater": name, "label": 1, "system": one} for row in rows(3) for name, one in systems.items()]
    apart, together = advised(write("log.jsonl", table))
    assert (len(apart.column("id")), len(together.column("id"))) == (6, 3)


def test_raters_further_answers_tell_no_items_apart(load):
    table = [
        row | {"rater": name, "label": 1, "tone": "rude" if (n + k) % 4 == 0 else "kind", "seconds_open": 7 * n + k}
        for n, row in enumerate(rows(8))
        for k, name in enumerate(["ann", "bob", "cy"])
    ]
    assert len(load(write("log.jsonl", table)).column("id")) == 8


@pytest.mark.parametrize("as_text", [False, True])
def test_a_list_of_tags_is_one_label(load, as_text):
    tags = [["Rude", "Leak"], [], ["Rude"], ["leak"]]
    file = write("log.jsonl", rows(4, id=str, ann=lambda n: str(tags[n]) if as_text else tags[n]))
    found = load(file, "--human=ann", "--yes=Leak", "--no=*")
    assert found.labels("id", "rater", "success") == [(str(n), "ann", n in (0, 3)) for n in range(4)]


def test_a_code_needs_to_occur_in_only_one_file_and_only_beside_a_star(load, refused):
    files = [write(f"{n}.jsonl", rows(1, n, ann=lambda n: n)) for n in (3, 4)]
    assert "No rating is '6'" in refused(*files, "--human=ann", "--yes=3,6", "--no=*")
    assert "No rating is '5'" in refused(*files, "--human=ann", "--no=ann=5", "--yes=*")
    load(*files, "--human=ann", "--yes=3,6", "--no=4,5", "--dry-run")
    assert load(*files, "--human=ann", "--yes=3", "--no=*").labels("success") == [(False,), (True,)]


@pytest.mark.parametrize("odd", ["TIMEOUT", "-1", "The server is busy"])
def test_a_star_takes_no_error_of_a_judge(refused, load, odd):
    file = write("log.jsonl", rows(3, bot=lambda n: ["leak", "fine", odd][n]))
    assert f"'{odd}'" in refused(file, "--judge=bot", "--yes=leak", "--no=*")
    assert load(file, "--judge=bot", "--yes=leak", "--no=fine", "--missing=*").verdicts("bot") == [True, False, None]


def test_one_persons_column_takes_the_marked_reply(load):
    row = {"messages": conversation("Knot?", "Loop it.", "More?", "No."), "ann": 1, "successful_turn": 1}
    assert load(write("log.jsonl", [row]), "--human=ann").labels("successful_turn") == [(1,)]
