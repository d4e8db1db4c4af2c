"""Work that must grow no faster than the job, in processor seconds: python -m benchmarks.growth."""

import json
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

from benchmarks.studies import write_log
from irisaudit import Study
from irisaudit.store import Store
from tests.support.model_server import ModelServer


def seconds(work: Callable[[], object]) -> float:
    """Of this thread alone, which leaves out the scripted server."""
    start = time.thread_time()
    work()
    return time.thread_time() - start


def one_raters_copy(folder: Path, rows: int) -> None:
    log, study = write_log(folder / f"log{rows}.csv", rows, labelled=rows), Study(folder / f"{rows}.duckdb")
    copy = folder / f"copy{rows}.csv"
    copy.write_bytes(log.read_bytes())
    first = seconds(lambda: study.import_files(log, scheme="harm", human="person", rater="ann"))
    second = seconds(lambda: study.import_files(copy, scheme="harm", human="person", rater="bo"))
    assert (len(study.items(text=False)), len(study.labels())) == (rows, 2 * rows)
    print(f"{rows:,} rows: the log {first:.2f} s, another rater's copy {second:.2f} s, ratio {second / first:.1f}")


def conversation(folder: Path, replies: int, url: str) -> None:
    turns = [
        {"role": role, "content": f"{k} " + "words " * 88} for k in range(replies) for role in ("user", "assistant")
    ]
    log, study = folder / f"talk{replies}.jsonl", Study(folder / f"talk{replies}.duckdb")
    log.write_text(json.dumps({"request": "Tell me.", "messages": turns}) + "\n")
    study.import_files(log)
    spent = seconds(lambda: study.judge("plain", base_url=url, model="scripted"))
    stored = len(study.verdicts()["transcript"][0])
    print(f"{replies} replies: {spent:.2f} s, {stored // 1000} KB stored of {log.stat().st_size // 1000} KB")
    Store.open(study.path).close()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    server = ModelServer(lambda prompt, body: "no")
    with tempfile.TemporaryDirectory() as scratch:
        for size in (100, 2000, 5000):  # the first of each only loads the libraries
            one_raters_copy(Path(scratch), size)
        for size in (2, 20, 200):
            conversation(Path(scratch), size, server.url)
    server.stop()
