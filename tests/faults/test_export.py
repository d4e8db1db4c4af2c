"""An export that is killed leaves no mix of old and new files, and no export deletes a file of the user's."""

import os
from pathlib import Path

import pytest

from irisaudit import IrisauditError
from irisaudit.report.export import folder
from tests.rates.test_export import exported
from tests.support.forking import CONTEXT

pytestmark = pytest.mark.kills

OLD, NEW = exported(a="1", tables_b="1", tables_gone="1"), exported(a="2", tables_b="2", figures_c="2")


def contents():
    return {
        path.relative_to("paper").as_posix(): path.read_bytes() for path in Path("paper").rglob("*") if path.is_file()
    }


def save(name, text):
    Path("paper", name).parent.mkdir(parents=True, exist_ok=True)
    Path("paper", name).write_bytes(text)
    return {name: text}


def _write_until(step, place):
    """Dies before its `step`th change to the disk, as if by kill -9."""
    os.chdir(place)
    steps = iter(range(step))

    def mortal(function):
        return lambda *arguments, **keywords: (
            os._exit(9) if next(steps, None) is None else function(*arguments, **keywords)
        )

    for name in ("replace", "unlink", "mkdir", "rmdir"):
        setattr(os, name, mortal(getattr(os, name)))
    folder.write(Path("paper"), NEW)


def test_after_a_kill_at_any_step_the_next_export_mends_the_folder_and_keeps_what_was_saved_meanwhile(tmp_path):
    mine = save("notes/mine.txt", b"mine") | save(".irisaudit-notes/todo.txt", b"mine too")
    for step in range(200):
        folder.write(Path("paper"), OLD)
        assert contents() == OLD | mine and os.listdir() == ["paper"]  # noqa: PTH208
        process = CONTEXT.Process(target=_write_until, args=(step, tmp_path))
        process.start()
        process.join()
        left = {name: data for name, data in contents().items() if name in OLD | NEW}
        assert (
            left in (OLD, NEW)
            if "manifest.json" in left
            else left.items() <= OLD.items() or left.items() <= NEW.items()
        )
        if process.exitcode == 0:
            break
        mine |= save(f"tables/saved-{step}.tex", b"draft")
    assert step > 10 and contents() == NEW | mine


def test_a_file_that_is_saved_under_an_exported_name_after_a_kill_stops_the_next_export(tmp_path):
    folder.write(Path("paper"), OLD)
    for step in range(200):
        process = CONTEXT.Process(target=_write_until, args=(step, tmp_path))
        process.start()
        process.join()
        if not Path("paper/a.tex").exists():
            break
    mine = save("a.tex", b"my own") | save(".irisaudit-unfinished/old-draft.tex", b"lost my way")
    with pytest.raises(IrisauditError, match="nothing was written"):
        folder.write(Path("paper"), NEW)
    Path("paper/a.tex").rename("paper/own.tex")
    folder.write(Path("paper"), NEW)
    assert contents() == NEW | {"own.tex": mine.pop("a.tex")} | mine


@pytest.mark.parametrize("name", ["tables/b.tex", "figures/c.tex"])
def test_a_file_that_is_saved_while_the_export_writes_is_kept(name, monkeypatch):
    folder.write(Path("paper"), OLD)
    replace = Path.replace

    def save_first(path, target):
        if path.name == "manifest.json":
            save(name, b"just saved")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", save_first)
    with pytest.raises(IrisauditError, match="was edited since"):
        folder.write(Path("paper"), NEW)
    assert contents() == OLD | {name: b"just saved"}
