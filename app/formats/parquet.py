"""Parquet, a batch of rows at a time."""

import pyarrow
from pyarrow.parquet import ParquetFile

from app.formats.archives import open_seekable, report_share
from app.formats.files import Records, SourceFile

_BATCH_BYTES = 8 * 2**20


def read_parquet(file: SourceFile) -> Records:
    with open_seekable(file) as stream:
        try:
            yield from _records(file, ParquetFile(stream, buffer_size=2**20, pre_buffer=False))
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise file.fault(f"it cannot be read as Parquet ({error}). Write or copy it again") from error


def _records(file: SourceFile, table: ParquetFile) -> Records:
    metadata, names = table.metadata, table.schema_arrow.names
    if len(set(names)) < len(names):
        raise file.fault("two of its columns have the same name. Rename or remove one")
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    file.check_unpacked(size, file.size)
    rows_at_once = min(max(_BATCH_BYTES * metadata.num_rows // max(size, 1), 1), 1000)
    done = 0
    for batch in table.iter_batches(rows_at_once, use_threads=False):
        yield from enumerate(batch.to_pylist(), done + 1)
        done += batch.num_rows
        report_share(file, done, metadata.num_rows)
