"""Tables on their way out."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

ExportFormat = Literal["jsonl", "csv", "parquet"]
MEDIA_TYPES: dict[ExportFormat, str] = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
BUNDLE_MEDIA_TYPE = "application/gzip"

Columns = Mapping[str, type]
"""Each is `str`, `int`, `float`, `bool`, `datetime` or `dict`, and may hold nulls."""
Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True, slots=True)
class Table:
    columns: Columns
    batches: AsyncIterator[Rows]


@dataclass(frozen=True, slots=True)
class Download:
    filename: str
    media_type: str
    chunks: AsyncIterator[bytes]
