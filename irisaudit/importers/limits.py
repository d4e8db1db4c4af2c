"""Limits on input, far above what real logs hold. docs/formats.md lists them."""

FILE_BYTES = 20 * 2**30  # after decompression
WHOLE_FILE_BYTES = 2**30  # for JSON and .xlsx, which are read into memory whole
CELL_CHARS = 10_000_000
LINE_CHARS = 64_000_000
REPLIES = 1_000  # of a conversation; a judge reads each with all the turns before it
DOWNLOAD_BYTES = 2**30
COLUMNS = 5_000
SHEET_CELLS = 20_000_000  # the empty ones before a row's last included
NESTING = 100
EXPANSION = 500  # how many times larger than its archive a file may be ...
FREE_EXPANSION_BYTES = 256 * 2**20  # ... once it is larger than this


def most_unpacked(packed_bytes: int, ceiling: int = FILE_BYTES) -> int:
    return min(ceiling, max(FREE_EXPANSION_BYTES, EXPANSION * packed_bytes))
