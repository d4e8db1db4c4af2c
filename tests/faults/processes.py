"""Commands in processes that a test can kill, or whose files it can limit."""

from functools import partial

from irisaudit.importers.ingest import chunks
from irisaudit.store import migrations
from tests.support.forking import fork

# Slow enough to be killed in, and it changes rows that the study had.
NEXT_FORMAT = migrations.Migration(
    "next",
    """CREATE TABLE later AS SELECT range, md5(range::TEXT) AS filler FROM range(200_000);
       ALTER TABLE label_rows ADD COLUMN added INTEGER DEFAULT 7""",
)


def start(*arguments, next_format=False, file_bytes=None):
    """Run a command, with its output in `output.txt`. No file of its can grow past `file_bytes`."""
    return fork(arguments, "output.txt", partial(_prepare, next_format, file_bytes))


def kill(process):
    """Returns whether the process was still at work."""
    process.kill()
    process.join()
    return process.exitcode != 0


def _prepare(next_format, file_bytes):
    chunks.CHUNK_ITEMS = 500  # so that a small import has several writes to be killed between
    if next_format:
        migrations.MIGRATIONS.append(NEXT_FORMAT)
    if file_bytes is not None:
        import resource
        import sys

        sys.dont_write_bytecode = True  # Python would leave a compiled module cut short, for every later test
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
