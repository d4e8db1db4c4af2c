"""What the check of the packed pass finds for right steps and for wrong ones. Its tolerance must lie between the two.

Run: python -m benchmarks.probing FILE [--model NAME | --shape 8b] [--packs N]

With `--model` the weights are real, and otherwise random. The prompts are those of `plain` for the file's responses.
"""

import argparse
import random
import tempfile

from benchmarks import local_model, scripted_replies
from irisaudit.backends.local import probing, transformers_model
from irisaudit.backends.local.decoder import Steps
from irisaudit.store import Store
from tests.support.wrong_steps import WRONG_STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--packs", type=int, default=3, help="how many to draw from the prompts")
    own, others = parser.parse_known_args()
    given = local_model.arguments(others)
    if own.model:
        model, tokenizer = transformers_model.load(own.model, given.device, {"dtype": given.dtype})
    else:
        model, tokenizer = local_model.build(given)
    with tempfile.TemporaryDirectory() as folder:
        study = local_model.new_study(given, folder)
        (stage,), _ = scripted_replies.play(study, "plain", tokenizer, given.items)
        Store.open(study.path).close()
    prompts, generator = local_model.prompts_of(stage, tokenizer), random.Random(0)
    packs = [probing.prompts(tokenizer, generator.sample(prompts, probing.OWN_PROMPTS)) for _ in range(own.packs)]
    print(f"{own.model or given.shape}, {given.dtype}, {given.device}; the tolerance is {probing.tolerance(model)}")
    for steps in (Steps, *WRONG_STEPS):
        alone, *found = (probing.difference(model, steps, pack) for pack in [probing.prompts(tokenizer), *packs])
        beside = f", {min(found):.2g} to {max(found):.2g} with the run's prompts" if found else ""
        print(f"  {steps.__name__}: {alone:.2g} on the short texts{beside}", flush=True)


if __name__ == "__main__":
    main()
