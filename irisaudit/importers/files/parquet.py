"""Parquet, read a few thousand rows at a time."""

from collections import deque
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from irisaudit.core.errors import first_problem
from irisaudit.importers import limits
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import AlsoInBlocks, Block, Row, Table

BATCH_ROWS, STEP_BYTES = 2048, 2**26
CHECKED_FIRST_BYTES = 2**23  # a smaller file is unpacked once before its import, so that a refusal comes at once


def read(file: InputFile, options: Options) -> Table:
    def damaged(error: Exception) -> Exception:
        return file.error(f"it is no readable Parquet file ({first_problem(error)}). Save it again.")

    try:
        with file.open() as data:
            described = pq.ParquetFile(data)
            names, metadata = described.schema_arrow.names, described.metadata
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    most = limits.most_unpacked(file.size)
    groups = [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)]
    # One stored value can stand for that of every row, so a small file with large values is read in small steps.
    step = min(BATCH_ROWS, max(1, file.size // 4096, STEP_BYTES // max([1, *groups])))

    def batches() -> Iterator[pa.RecordBatch]:
        total = 0
        try:
            with file.open() as data:
                for batch in pq.ParquetFile(data, buffer_size=2**22, pre_buffer=False).iter_batches(step):
                    if (total := total + sum(map(_unpacked_bytes, batch.columns))) > most:
                        raise file.too_large(most)
                    yield batch
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from None

    def rows() -> Iterator[Row]:
        done = 0
        for batch in batches():
            try:
                cells = [column.to_pylist() for column in batch.columns]
            except (pa.ArrowException, UnicodeError) as error:
                raise damaged(error) from None
            yield from enumerate(zip(*cells, strict=True), done + 1)
            done += batch.num_rows

    def blocks() -> Iterator[Block | None]:
        done = 0
        for batch in batches():
            try:
                batch.validate(full=True)
            except pa.ArrowException as error:
                raise damaged(error) from None
            yield Block.of_arrow(list(range(done + 1, done + batch.num_rows + 1)), batch.columns)
            done += batch.num_rows

    if sum(groups) > most:
        raise file.too_large(most)
    if file.size < CHECKED_FIRST_BYTES:
        deque(batches(), maxlen=0)
    return Table(file, "parquet", [name.strip() for name in names], AlsoInBlocks(rows, blocks))


def _unpacked_bytes(column: pa.Array) -> int:
    """A pandas category stays a dictionary when it is read."""
    return int((column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes)
