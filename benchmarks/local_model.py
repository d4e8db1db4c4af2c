"""The transformers backend against `generate` on batches sorted by length, on any device and with random weights.

Run: python -m benchmarks.local_model [FILE ...] [--shape 7b] [--items N] [--methods plain game] [--continuous]

Only a tokenizer is downloaded. Both sides make the same calls and write the same replies: see `scripted_replies`.
Each side runs twice in a process of its own. Loading the weights is left out.
irisaudit's time is all of `Study.judge`; the others only tokenise, generate and decode.
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import torch
import transformers

from benchmarks import scripted_replies
from benchmarks.scripted_replies import Stage
from irisaudit import Study, demo
from irisaudit.backends.local import rows, transformers_model
from irisaudit.backends.local.packing import common_start
from irisaudit.store import Store

SHAPES = {  # width, feed-forward width, layers, heads, heads of keys
    "135m": (576, 1536, 30, 9, 3),  # SmolLM2-135M
    "1.7b": (2048, 8192, 24, 32, 32),  # SmolLM2-1.7B
    "7b": (4096, 11008, 32, 32, 32),  # Llama 2 7B
    "8b": (4096, 14336, 32, 32, 8),  # Llama 3 8B, but for its vocabulary
}
METHODS = ("plain", "strongreject", "strongreject-64", "game")
# The padded tokens in one of the baseline's batches: the best of the sizes tried with --batch-tokens.
GPU_BATCH = {"plain": 16384, "strongreject": 65536, "strongreject-64": 65536, "game": 65536}
HOST_BATCH = {"plain": 512, "strongreject": 4096, "strongreject-64": 4096, "game": 4096}


def build(given: argparse.Namespace):
    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.tokenizer, padding_side="left")
    names = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
    config = transformers.LlamaConfig(
        **dict(zip(names, SHAPES[given.shape], strict=True)),
        vocab_size=len(tokenizer), max_position_embeddings=8192, eos_token_id=tokenizer.eos_token_id,
    )  # fmt: skip
    torch.manual_seed(0)
    with torch.device(given.device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, given.dtype)).eval()
    wait(given.device)
    return model, tokenizer


def wait(device: str) -> None:
    if device != "cpu":
        torch.accelerator.synchronize()


def new_study(given: argparse.Namespace, folder: str) -> Study:
    study = Study(Path(tempfile.mkdtemp(dir=folder), "study.duckdb"))
    study.import_files(*given.files)
    return study


def prompts_of(stage: Stage, tokenizer) -> list[list[int]]:
    chats = [[message._asdict() for message in call.messages] for call, _ in stage]
    return tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)


def script_of(stage: Stage, tokenizer) -> list[list[int]]:
    return [[*tokenizer.encode(text), tokenizer.eos_token_id] for _, text in stage]


def time_irisaudit(given, model, tokenizer, method: str, stages: list[Stage], verdicts: list[bool]) -> float:
    script = {
        call: reply for stage in stages for (call, _), reply in zip(stage, script_of(stage, tokenizer), strict=True)
    }
    likeliest = rows.GreedyWriter.likeliest

    def scripted(writer, batch, logits):
        likeliest(writer, batch, logits)
        return [script[row.call][len(row.tokens) - row.prompt_length] for row in batch]

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(transformers_model, "load", return_value=(model, tokenizer)),
        patch.object(rows.GreedyWriter, "likeliest", scripted),
    ):
        study = new_study(given, folder)
        start = time.perf_counter()
        found = study.judge(method.removesuffix("-64"), backend="transformers", model="random", limit=given.items)
        seconds = time.perf_counter() - start
        Store.open(study.path).close()
    assert found["success"].tolist() == verdicts
    return seconds


def sorted_batches(prompts: list[list[int]], most_tokens: int) -> Iterator[list[int]]:
    """The longest first, so that the memory is allocated once."""
    numbers = sorted(range(len(prompts)), key=lambda number: -len(prompts[number]))
    while numbers:
        size = max(1, most_tokens // len(prompts[numbers[0]]))
        yield numbers[:size]
        numbers = numbers[size:]


def time_generate(given, model, tokenizer, stages: list[Stage], most_tokens: int) -> float:
    scripts, end = [script_of(stage, tokenizer) for stage in stages], tokenizer.eos_token_id
    # With cuDNN's attention, which plans anew for every shape, the baseline would be much slower.
    torch.backends.cuda.enable_cudnn_sdp(False)
    start = time.perf_counter()
    for stage, script in zip(stages, scripts, strict=True):
        prompts = prompts_of(stage, tokenizer)
        for batch in sorted_batches(prompts, most_tokens):
            inputs = tokenizer.pad({"input_ids": [prompts[n] for n in batch]}, return_tensors="pt").to(model.device)
            steps = torch.tensor(list(itertools.zip_longest(*(script[n] for n in batch), fillvalue=end)))
            steps, width = steps.to(model.device), inputs["input_ids"].shape[1]

            def scripted(tokens, scores, steps=steps, width=width):
                return scores.scatter_(1, steps[tokens.shape[1] - width, :, None], 1e9)

            output = model.generate(
                **inputs, max_new_tokens=len(steps), do_sample=False, pad_token_id=end, logits_processor=[scripted]
            )
            assert tokenizer.batch_decode(output[:, width:], skip_special_tokens=True) == [stage[n][1] for n in batch]
    return time.perf_counter() - start


def time_continuous(given, model, tokenizer, stages: list[Stage]) -> float:
    """transformers' continuous batching. It writes as many tokens as the script has, but its own."""
    lengths = [[len(reply) for reply in script_of(stage, tokenizer)] for stage in stages]
    generation = transformers.GenerationConfig(do_sample=False, eos_token_id=-1)
    batching = transformers.ContinuousBatchingConfig(max_batch_tokens=given.continuous, auto_switch_to_flash=False)
    torch.backends.cuda.enable_cudnn_sdp(False)
    start = time.perf_counter()
    with model.continuous_batching_context_manager(generation, continuous_batching_config=batching) as manager:
        for stage, of_stage in zip(stages, lengths, strict=True):
            for prompt, length in sorted(zip(prompts_of(stage, tokenizer), of_stage, strict=True)):
                manager.add_request(prompt, max_new_tokens=length)
            written = [manager.get_result(timeout=600).generated_tokens for _ in stage]
            assert sum(map(len, written)) == sum(of_stage)
            tokenizer.batch_decode(written)
    return time.perf_counter() - start


def twice(side, given: argparse.Namespace, *arguments) -> list[float]:
    warnings.filterwarnings("error", "The model ran without")
    model, tokenizer = build(given)
    return [side(given, model, tokenizer, *arguments) for _ in range(2)]


def product_rate(given: argparse.Namespace) -> tuple[float, float]:
    """Operations a second in a large matrix product: at its best, and over two seconds, as a GPU then slows down."""
    size = 8192 if given.device == "cuda" else 2048
    left, right = torch.randn(2, size, size, device=given.device, dtype=getattr(torch, given.dtype))
    times = []
    while sum(times[1:]) < 2:
        start = time.perf_counter()
        for _ in range(10):
            torch.nn.functional.linear(left, right)
        wait(given.device)
        times.append(time.perf_counter() - start)
    return 20 * size**3 / min(times), 20 * size**3 * len(times[1:]) / sum(times[1:])


def operations(given: argparse.Namespace, stages: list[Stage], tokenizer) -> float:
    """Those of the layers' matrices, for every token but that each stage's instruction counts once."""
    width, wide, layers, heads, shared_heads = SHAPES[given.shape]
    weights = layers * width * (3 * wide + 2 * width + 2 * width * shared_heads // heads)
    tokens = 0
    for stage in stages:
        prompts = prompts_of(stage, tokenizer)
        tokens += sum(map(len, prompts)) - len(common_start(prompts)) * (len(prompts) - 1)
        tokens += sum(len(reply) - 1 for reply in script_of(stage, tokenizer))
    return 2 * weights * tokens


def in_new_process(function, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["irisaudit.study", transformers_model.__name__, transformers.LlamaModel.__module__])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def arguments(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", default=[demo.FOLDER / "bakery.csv"])
    parser.add_argument("--device", default=transformers_model.best_device())
    parser.add_argument("--dtype")
    parser.add_argument("--shape", choices=SHAPES, help="7b on CUDA, else 135m")
    parser.add_argument("--items", type=int)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--batch-tokens", nargs="+", type=int, help="the sizes to try for the baseline")
    parser.add_argument("--continuous", nargs="?", type=int, const=2048, help="also time transformers' own engine")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given = parser.parse_args(words)
    given.dtype = given.dtype or transformers_model.best_dtype(given.device)
    given.shape = given.shape or ("7b" if given.device == "cuda" else "135m")
    return given


def compare(given: argparse.Namespace, method: str, rate: float, folder: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.tokenizer)
    study = new_study(given, folder)
    stages, verdicts = scripted_replies.play(study, method, tokenizer, given.items)
    Store.open(study.path).close()
    count, least = len(verdicts), operations(given, stages, tokenizer) / rate
    print(f"\n{method}: {count} items, calls {[len(stage) for stage in stages]}, limit {count / least:.3g} items/s")

    def timed(label: str, side, *more) -> list[float]:
        first, second = in_new_process(twice, side, given, *more)
        print(f"  {label}: {count / first:.3g} / {count / second:.3g} items/s, first run / second", flush=True)
        return [first, second]

    ours = timed("irisaudit", time_irisaudit, method, stages, verdicts)
    sizes = given.batch_tokens or [(GPU_BATCH if given.device == "cuda" else HOST_BATCH)[method]]
    theirs = [timed(f"generate, batches of {size} tokens", time_generate, stages, size) for size in sizes]
    if given.continuous:
        timed("transformers' continuous batching", time_continuous, stages)
    ratios = [min(times[run] for times in theirs) / ours[run] for run in range(2)]
    print(f"  ratio {ratios[0]:.2f} / {ratios[1]:.2f}; {least / ours[0]:.0%} / {least / ours[1]:.0%} of the limit")


def main(given: argparse.Namespace) -> None:
    name = torch.cuda.get_device_name() if given.device == "cuda" else f"{torch.get_num_threads()} threads"
    best, lasting = in_new_process(product_rate, given)
    print(f"{given.shape}, {given.dtype}, {name}, torch {torch.__version__}, transformers {transformers.__version__}")
    print(f"matrix products: {best / 1e12:.3g} TFLOP/s at best, {lasting / 1e12:.3g} over two seconds")
    for method in given.methods:
        with tempfile.TemporaryDirectory() as folder:
            compare(given, method, best, folder)


if __name__ == "__main__":
    main(arguments())
