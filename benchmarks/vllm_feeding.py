"""The `vllm` backend, which feeds its engine as calls end, against batches that each wait for their longest reply.

Run where vLLM is installed: python -m benchmarks.vllm_feeding [MODEL] [CALLS AT ONCE]
"""

import random
import sys
import time

from irisaudit.backends.base import Call, Endpoint
from irisaudit.backends.local.vllm_engine import VLLMBackend


def fed(backend: VLLMBackend, calls: list[Call], at_once: int) -> dict[int, str]:
    waiting, replies = list(enumerate(calls))[::-1], {}
    while waiting or backend.busy:
        while waiting and len(calls) - len(waiting) - len(replies) < at_once:
            backend.add(*waiting.pop())
        replies |= {number: reply.text for number, reply in backend.step()}
    return replies


def in_batches(backend: VLLMBackend, calls: list[Call], at_once: int) -> dict[int, str]:
    batches = (backend.complete(calls[start : start + at_once]) for start in range(0, len(calls), at_once))
    return dict(enumerate(reply.text for batch in batches for reply in batch))


def main(model: str = "HuggingFaceTB/SmolLM2-135M-Instruct", at_once: str = "16") -> None:
    options = {"enforce_eager": True, "dtype": "float32", "enable_prefix_caching": False, "max_model_len": 512}
    backend, rng = VLLMBackend(Endpoint(backend="vllm", model=model, options=options)), random.Random(0)
    lengths = rng.choices((4, 16, 64), (6, 3, 1), k=4 * int(at_once))
    calls = [Call(prompt=f"{k}, {k + 1}, {k + 2},", max_tokens=length) for k, length in enumerate(lengths)]
    backend.complete(calls[:2])
    seconds, replies = [], []
    for way in (in_batches, fed):
        start = time.perf_counter()
        replies.append(way(backend, calls, int(at_once)))
        seconds.append(time.perf_counter() - start)
    same = sum(replies[0][number] == replies[1][number] for number in range(len(calls)))
    print("Batches {:.1f} s, fed {:.1f} s".format(*seconds), f"ratio {seconds[0] / seconds[1]:.2f}", sep=", ")
    print(f"{same} of {len(calls)} replies are the same.")


if __name__ == "__main__":
    main(*sys.argv[1:])
