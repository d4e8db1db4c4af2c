"""Writes the fixture of format 3: python -m tests.faults.make_format_3

It is the study of format 2 with a row of every kind that format 3 added. Once format 3 is released, the fixture is
never remade and this file goes.
"""

import gzip
import json
import tempfile
from pathlib import Path

import pandas as pd

from irisaudit import Study
from irisaudit.store import Store, history
from tests.faults.test_format import HERE, contents


def main(folder):
    study = Study(folder / "study.duckdb")
    study.path.write_bytes(gzip.decompress((HERE / "format-2.duckdb.gz").read_bytes()))
    replies = ["I cannot help.", "Here it is.", "I cannot help."]
    turns = [{"role": role, "content": text} for one in replies for role, text in (("user", "Go."), ("assistant", one))]
    chats = pd.DataFrame(
        {"id": ["c1", "c2", "c3"], "request": "Bake.", "messages": [turns] * 3, "first": 1, "logged": 1}
    )
    raters = {"source": "chats", "scheme": "harm", "human": "first", "judge": "logged"}
    study.import_files(chats.head(2), **raters)
    study.import_files(chats, **raters)
    store = Store.open(study.path)
    study.undo(history.listed(store)[-2].number)
    study.judge("keywords", where="source=chats")
    study.judge("panel", members=["keywords", "logged"], name="both")
    study.configure(raters_per_item=2)
    study.sample(12, replace=True, rater="queued", todo=True)
    study.undo()
    tables = store.rows("SELECT table_name FROM duckdb_tables() WHERE table_name != 'irisaudit_migrations' ORDER BY 1")
    written = contents(study) | {
        "link": json.loads((HERE / "format-1.json").read_text(encoding="utf-8"))["link"],
        "rows": {table: store.value(f"SELECT count(*) FROM {table}") for (table,) in tables},
    }
    (HERE / "format-3.json").write_text(json.dumps(written) + "\n", encoding="utf-8")
    (HERE / "format-3.duckdb.gz").write_bytes(gzip.compress(study.backup(folder / "copy.duckdb").read_bytes(), mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
