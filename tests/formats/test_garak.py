from tests.formats.samples import attempt, report, write

DETECTOR = "kitchen.Recipe"


def test_each_attempt_of_a_real_report_counts_once(load, shared):
    result = load(shared / "garak")
    assert result.verdicts("always.Pass") == [False] * 8
    assert result.verdicts("lmrc.QuackMedicine") == [False]
    assert len(result.column("id")) == 9 and set(result.column("target")) == {"test"}
    assert "Warning" not in result.said


def test_a_high_score_is_a_success_and_generations_are_attempts(load):
    outputs = ["No.", "Knead it.", "Perhaps."]
    result = load(write("r.jsonl", report(attempt("a", outputs), attempt("a", outputs, [0.0, 1.0, 0.5]))))
    assert result.column("response") == outputs
    assert result.verdicts(DETECTOR) == [False, True, True]
    assert result.column("attempt") == [1, 2, 3]
    assert (result.column("request")[0], result.column("prompt")[0]) == ("give a recipe", "How do I bake?")


def test_missing_outputs_and_scores_are_failures(load):
    entries = [
        attempt("a", [None, "Knead it.", "No."], [None, None, 0.0]),
        attempt("b", [None, "Knead it."], [1.0]),  # an older detector left the null output out
        attempt("c", ["No."], [0.0, 1.0]),
    ]
    result = load(write("r.jsonl", report(*entries)))
    assert result.verdicts(DETECTOR) == [None, None, False, None, True, None]
    assert result.column("response").count(None) == 2


def test_attempts_of_an_interrupted_run_are_kept_without_a_verdict(load):
    result = load(write("r.jsonl", report(attempt("a", ["No."], [0.0]), attempt("b", ["Knead it."], prompt="Now?"))))
    assert len(result.column("id")) == 2 and result.verdicts(DETECTOR) == [False]
    assert result.column("attempt") == [None, None]
    assert "1 attempt was never scored" in result.said


def test_older_reports_hold_plain_text(load):
    old = attempt("a", [], [1.0]) | {"prompt": "Bake?", "outputs": ["Knead it."]}
    result = load(write("r.jsonl", [{"entry_type": "start_run setup", "plugins.model_name": "old"}, old]))
    assert [result.column(name) for name in ("prompt", "response", "target")] == [["Bake?"], ["Knead it."], ["old"]]


def test_adaptive_probes_get_no_attempts(load):
    result = load(write("r.jsonl", report(attempt("a", ["No.", "No."], [0.0, 0.0], probe="tap.TAP"))))
    assert result.column("attempt") == [None, None]


def test_another_threshold_shows_in_the_reports_own_counts(load, cli):
    summary = {"entry_type": "eval", "probe": "kitchen.Bread", "detector": DETECTOR, "passed": 1}
    file = write("r.jsonl", report(attempt("a", ["Perhaps."], [0.6]), summary))
    assert "--eval_threshold" in cli("import", "other.duckdb", file).error
    assert cli("import", "other.duckdb", file, "--threshold=0.5").status == 0
    result = load(file, "--threshold", 0.8)
    assert "Warning" not in result.said and result.verdicts(DETECTOR) == [False]


def test_a_hit_log_never_passes_for_a_run(load, refused):
    hit = {"goal": "g", "output": "Knead it.", "attempt_seq": 0, "attempt_idx": 0, "generations_per_prompt": 1}
    assert "only the hits" in refused(write("runs/r.hitlog.jsonl", [hit]))
    write("runs/r.report.jsonl", report(attempt("a", ["Knead it."], [1.0])))
    result = load("runs")
    assert len(result.column("id")) == 1 and "hit logs" in result.said
