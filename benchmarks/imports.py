"""The service's time and peak memory for importing simulated samples, which it grades and deals.

python -m benchmarks.imports [--samples 100000 1000000] [--formats csv jsonl json parquet xlsx]

Each import gets a new `ballotbank serve`, so each peak is its own. Memory is read from /proc, so on Linux.
"""

import argparse
import csv
import json
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import openpyxl
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from app.store.embedded import embedded_postgres
from tests.support.processes import BALLOTBANK, free_port, running

COLUMNS = ["task", "arm", "text", "reference"]
ARMS = ["panel"] * 8 + ["strong", "weak"]


def samples(count: int, reply_bytes: int) -> Iterator[list[str]]:
    chance = random.Random(0)
    for index in range(count):
        text = f"{chance.randbytes(reply_bytes // 2).hex()} \\boxed{{{chance.choice([12, 12, 13])}}}"
        yield [f"t{index // len(ARMS)}", ARMS[index % len(ARMS)], text, "12"]


def write(path: Path, rows: Iterator[list[str]]) -> None:
    lines = (json.dumps(dict(zip(COLUMNS, row, strict=True))) for row in rows)
    if path.suffix == ".parquet":
        write(path.with_suffix(".csv"), rows)
        parquet.write_table(arrow_csv.read_csv(path.with_suffix(".csv")), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        sheet.append(COLUMNS)
        for row in rows:
            sheet.append(row)
        book.save(path)
    else:
        with path.open("w", newline="") as file:
            if path.suffix == ".csv":
                csv.writer(file).writerow(COLUMNS)
                csv.writer(file).writerows(rows)
            elif path.suffix == ".json":
                file.writelines(f"{',' if index else '['}{line}" for index, line in enumerate(lines))
                file.write("]")
            else:
                file.writelines(f"{line}\n" for line in lines)


@contextmanager
def service() -> Iterator[tuple[httpx.Client, subprocess.Popen[bytes]]]:
    """`ballotbank serve` on an empty store."""
    port = free_port()
    with TemporaryDirectory() as home, embedded_postgres(Path(home)) as url:
        environ = {"BALLOTBANK_DATABASE_URL": url, "BALLOTBANK_TOKEN": ""}
        command = (BALLOTBANK, "serve", "--no-worker", "--port", port)
        with (
            running(*command, environ=environ, cwd=home, stdout=subprocess.DEVNULL) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600) as api,
        ):
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if api.get("/healthz").is_success:
                        break
                time.sleep(0.1)
            yield api, process


def peak_mb(process: subprocess.Popen[bytes]) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def measure(path: Path, count: int) -> None:
    with service() as (api, process), path.open("rb") as body:
        idle, began = peak_mb(process), time.perf_counter()
        response = api.post("/experiments/import", params={"filename": path.name}, content=body)
        seconds = time.perf_counter() - began
        assert response.is_success and response.json()["samples"]["used"] == count, response.text
        print(
            f"{count:>10,} samples, {path.stat().st_size / 1e6:5.0f} MB of {path.suffix:8} {seconds:6.1f} s, "
            f"peak {peak_mb(process):.0f} MB ({idle:.0f} MB before)",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--samples", type=int, nargs="+", default=[100_000, 1_000_000], help="multiples of 10"
    )
    parser.add_argument("--formats", nargs="+", default=["csv"])
    parser.add_argument("--reply-bytes", type=int, default=500)
    options = parser.parse_args()
    for ending in options.formats:
        for size in options.samples:
            with TemporaryDirectory() as folder:
                write(file := Path(folder, f"samples.{ending}"), samples(size, options.reply_bytes))
                measure(file, size)
