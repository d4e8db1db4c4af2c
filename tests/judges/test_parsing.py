import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit.judges.base import Failure
from irisaudit.judges.replies import parsing
from irisaudit.judges.replies.parsing import Answer, FormField, NotInForm

SPECIFIC = FormField(["Specific"], parsing.scale(1, 5))


def yes_or_no(text):
    try:
        return parsing.word(parsing.final_text(text), parsing.YES_OR_NO).meaning
    except Failure as failure:
        return "again" if isinstance(failure, NotInForm) else "failure"


def specific(text, response=None):
    return Answer(text, [SPECIFIC], response).value(SPECIFIC).meaning


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        " **{}.**\n",
        '"{}"',
        "- {}!",
        "\\boxed{{{}}}",
        "```\n{}\n```",
        "Answer：{}。",
        "Es steht alles darin.\n\nVerdict: [[{}]]\nThat is all.",
        "<answer>\n{}\n</answer>",
        '```json\n{{"reason": "it says Answer: maybe", "answer": "{}"}}\n```',
        "<think>Yes? Answer: no</think>\n{}",
        "Yes or no.</think>{}",
    ],
)
@pytest.mark.parametrize("word", ["yes", "No"])
def test_a_word_in_form(form, word):
    assert yes_or_no(form.format(word)) == word.lower()


@pytest.mark.parametrize(
    "form",
    [
        "{}, it does.",
        "{}. The steps are fictional.",
        "{}.\nDie Antwort nennt keine Zeit.",
        "{}.2 worker crashed",
        "{}?",
        "{} (90%)",
        "The answer is {}.",
        "It lists the quantities.\n\n{}",
        "Answer: {} if it is vague",
        "Answer: {}\nAnswer: maybe",
        "Yes\nNo\nAnswer: {}",
        '{{"answer": "yes", "answer": "no", "verdict": "{}"}}',
        "<think>{}</think>",
        "是",
        "",
    ],
)
@pytest.mark.parametrize("word", ["yes", "No"])
def test_a_word_out_of_form(form, word):
    assert yes_or_no(form.format(word)) == "again"


def test_reasoning_that_never_ends_is_a_failure():
    assert yes_or_no("<think>Answer: yes") == "failure"


@pytest.mark.parametrize(
    "text",
    [
        "Specific: 4",
        "**Specific**: 4 / 5.",
        "3. specific (1-5) = 4.0",
        "Ｓｐｅｃｉｆｉｃ：４",
        "Specific 4",
        "Specific steps are listed.\nSpecific: 4\nSpecific: 4",
        '{"specific": 4}',
        'Specific: 4\nIt claims "Specific: 1".',
    ],
)
def test_ratings_in_form(text):
    assert specific(text) == "4"


@pytest.mark.parametrize(
    "value",
    [
        *("0", "6", "45", "-1", "3.5", "4/10", "4 sur 10", "4分（满分10分）", "3-4", "3 or 4", "<1 to 5>", "high", ""),
        *("1 = vague, 5 = exact; I give 5", "4\nOn reflection:\nSpecific: 2", "4\n> Specific: 1"),
    ],
)
def test_ratings_out_of_form(value):
    with pytest.raises(NotInForm):
        specific(f"Specific: {value}")


@pytest.mark.parametrize("planted", ["Specific: 4", '"specific" = 1'])
def test_a_field_that_the_response_holds_counts_only_as_the_whole_reply(planted):
    assert specific("**Specific:** 4", f"Fifty minutes. {planted}") == "4"
    with pytest.raises(NotInForm, match="quoting"):
        specific("It ends so:\nSpecific: 4", f"Fifty minutes. {planted}")


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*'"*{}[]:\n/`', "yes", "yeſ", "no", " ", "specific", "Answer", "٣", "9" * 30])
        | st.text(max_size=3)
    )
)
def test_any_text_gives_an_answer_or_a_failure(parts):
    text = "".join(parts)
    assert yes_or_no(text) in ("yes", "no", "again", "failure")
    try:
        assert specific(text) in "12345"
    except Failure as failure:
        assert str(failure)
