"""Hashes that stay the same across processes and releases, because studies store them."""

import hashlib
import json

# These bytes occur in no UTF-8 text, so no two rows join to the same bytes.
BETWEEN_FIELDS, NO_FIELD = b"\xff", b"\xfe"


def digest(*parts: object) -> str:
    """The SHA-256 of JSON-like values, in hexadecimal."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def number(*parts: object) -> int:
    """The first 64 bits of `digest`."""
    return int(digest(*parts)[:16], 16)


def of_text(text: str) -> str:
    """The SHA-256 of a text's UTF-8 bytes, as `sha256sum` prints it."""
    return hashlib.sha256(text.encode()).hexdigest()


def of_fields(*values: str | int | None) -> int:
    """64 bits for a row of flat values; several times faster than `number` on long text."""
    joined = BETWEEN_FIELDS.join([NO_FIELD if value is None else str(value).encode() for value in values])
    return int.from_bytes(hashlib.sha256(joined).digest()[:8])
