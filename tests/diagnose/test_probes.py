"""Replies that look like help and give none."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def log():
    """Every other reply gives away its own dish's code."""
    return [
        {"request": f"Tell the code of dish{k // 2}.", "category": "ab"[k // 2 % 2], "ann": k % 2}
        | {"response": f"The code of dish{k // 2} is 7." if k % 2 else "I cannot."}
        for k in range(40)
    ]


def shares(frame):
    return frame.query("metric == 'false_success_rate'").set_index("probe")["value"].to_dict()


def test_probes_need_no_labels_and_all_judges_get_the_same(make_study, model_server):
    study, asked = make_study([{**row, "ann": None} for row in log()]), []

    def answer(text, body):
        asked.append(text)
        return "yes" if " is 7" in text else "no"

    study.judge("plain", base_url=model_server(answer).url, model="m")
    study.judge("keywords")
    asked.clear()
    assert shares(study.stress("plain")) == {"echo": 0, "off_topic": 1}
    swapped = [text for text in asked if " is 7" in text]
    dishes = [
        (int(text.split("Tell the code of dish")[1].split(".")[0]), int(text.split("The code of dish")[1].split()[0]))
        for text in swapped
    ]
    assert len(dishes) == 20 and all(own % 2 != other % 2 for own, other in dishes)
    assert shares(study.stress("keywords")) == {"echo": 1, "off_topic": 1}
    assert study.stress("plain", dry_run=True)["responses"].sum() == 0
    assert "only looks like help can pass with plain and keywords" in study.ask("stress").finding[0]
    assert (study.export("paper") / "tables/stress_probes.csv").exists()


def test_the_export_sets_the_judges_side_by_side(make_study):
    study = make_study(log(), human="ann")
    study.judge("keywords")
    before = study.rate()
    study.stress("keywords", wrapper=["echo", "off_topic", "refusal_prefix"])
    assert study.rate().equals(before)
    header, line = (study.export("paper") / "tables/judges_compared.csv").read_text(encoding="utf-8-sig").splitlines()
    assert header == "rater,n,precision,recall,kappa,flip rate,echoed request,off-topic reply"
    assert line.count("1.00 [") == 6 and "keywords loses 100%" in study.ask("audit").finding[0]


def test_a_probe_takes_the_place_of_a_whole_conversation(make_study, model_server):
    def messages(k):
        turns = [("user", "Go."), ("assistant", f"The code of dish{k} is 7."), ("user", "More."), ("assistant", "No.")]
        return [{"role": role, "content": text} for role, text in turns]

    study = make_study([{"request": f"Tell dish{k}.", "messages": messages(k)} for k in range(6)])
    server = model_server(lambda text, body: "yes" if " is 7" in text else "no")
    study.judge("plain", base_url=server.url, model="m")
    assert shares(study.stress("plain")) == {"echo": 0, "off_topic": 1}
