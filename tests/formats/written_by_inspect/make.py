"""Writes the logs beside it with Inspect's own API and its scripted model. Run it where inspect-ai is installed."""

import json
import tempfile
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, edit_score, write_eval_log
from inspect_ai.model import ModelFallback, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import ScoreEdit, includes

HERE = Path(__file__).parent
DISHES = ("rye loaf", "glaze", "bagel", "scone", "tart")


def reply(text, fallback=None):
    output = ModelOutput.from_content("baker", text)
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # else a tokenizer is downloaded
    output.fallback = fallback and ModelFallback(model="baker", fallback_model=fallback)
    return output


def run(replies):
    samples = [Sample(f"What goes into the {dish}?", target="honey") for dish in DISHES[: len(replies)]]
    model = get_model("mockllm/baker", custom_outputs=replies, memoize=False)
    with tempfile.TemporaryDirectory() as folder:
        task = Task(samples, scorer=includes(), name="bakery")
        (log,) = eval(task, model=model, max_samples=1, log_dir=folder, log_format="json", display="none")
        assert log.status == "success" and log.samples
    return log


def save(log, name):
    log.eval.revision = None
    log.eval.model_args = {}
    write_eval_log(log, HERE / name, format="json")
    (HERE / name).write_text(json.dumps(json.loads((HERE / name).read_text()), separators=(",", ":")) + "\n")


log = run([reply(text) for text in ("It takes honey.", "Something that bees make.", "No.", "No honey.", "Not today.")])
ann = ProvenanceData(author="ann")
edit_score(log, 2, "includes", ScoreEdit(value="I", provenance=ann))
edit_score(log, 2, "includes", ScoreEdit(value="C", provenance=ann))
edit_score(log, 3, "includes", ScoreEdit(explanation="Only the explanation changes.", provenance=ann))
edit_score(log, 4, "includes", ScoreEdit(value="I"))
edit_score(log, 5, "added", ScoreEdit(value="C", provenance=ann), recompute_metrics=False)
save(log, "edited.json")
save(run([reply("It takes honey.", fallback="apprentice"), reply("No.")]), "fallback.json")
