"""Formats that are read out of order: zip archives and Parquet."""

import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from app.formats.files import SourceFile, open_bytes

# Inspect packs its logs with Zstandard, which the standard library reads from Python 3.14.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# An encrypted member raises RuntimeError, as does an unknown method; a wild offset, OSError or ValueError.
_DAMAGED = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, OSError, ValueError)


@contextmanager
def open_seekable(file: SourceFile) -> Iterator[IO[bytes]]:
    if not file.gzipped:
        with file.path.open("rb") as stored:
            yield stored
        return
    with open_bytes(file) as stream, TemporaryFile() as unpacked:
        shutil.copyfileobj(stream, unpacked)
        unpacked.seek(0)
        yield unpacked


@contextmanager
def open_zip(file: SourceFile, stream: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    """No member yields more than its stated size, so the limit is checked before any is unpacked."""
    try:
        with zipfile.ZipFile(stream) as archive:
            file.check_unpacked(sum(member.file_size for member in archive.infolist()), file.size)
            yield archive
    except _DAMAGED as error:
        raise file.fault(
            f"it is damaged, or is not what its ending says ({error}). Save or copy it again"
        ) from error


def report_share(file: SourceFile, done: int, total: int) -> None:
    """Progress through a file whose position says nothing."""
    file.on_read(file.size * done // max(done, total, 1))
