"""The service's time and peak memory for importing simulated samples, which it grades and deals.

python -m benchmarks.imports [--samples 100000 1000000] [--formats csv jsonl json parquet xlsx]

Each import gets a new `ballotbank serve`, so each peak is its own. Memory is read from /proc, so on Linux.
"""

import argparse
import csv
import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import openpyxl
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from benchmarks import rig

FORMATS = ["csv", "jsonl", "json", "parquet", "xlsx"]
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


class Table:
    """Prints each step's time and peak memory, and then how they grew from its first size to its last."""

    def __init__(self) -> None:
        self._steps: dict[str, list[tuple[int, float, float]]] = {}

    @contextmanager
    def measuring(self, step: str, count: int, service: rig.Service) -> Iterator[None]:
        idle, began = rig.peak_mb(service.process), time.perf_counter()
        yield
        seconds, peak = time.perf_counter() - began, rig.peak_mb(service.process)
        self._steps.setdefault(step, []).append((count, seconds, peak))
        memory = f"peak {peak:.0f} MB ({idle:.0f} MB before)"
        print(f"{step:<24}{count:>10,} samples {seconds:7.1f} s, {memory}", flush=True)

    def print_ratios(self) -> None:
        for step, runs in self._steps.items():
            count, seconds, peak = (last / first for first, last in zip(runs[0], runs[-1], strict=True))
            print(f"{step:<24}{count:g} × the samples: {seconds:.1f} × the time, {peak:.2f} × the memory")


@contextmanager
def imported(table: Table, count: int, ending: str, reply_bytes: int) -> Iterator[tuple[rig.Store, int]]:
    """A new store and the id of the experiment in it, whose import is measured."""
    with rig.endpoint() as endpoint, rig.store(endpoint) as store, store.serve("--no-worker") as service:
        write(path := store.folder / f"samples.{ending}", samples(count, reply_bytes))
        with path.open("rb") as body, table.measuring(f"import {ending}", count, service):
            response = service.api.post("/experiments/import", params={"filename": path.name}, content=body)
        assert response.is_success and response.json()["samples"]["used"] == count, response.text
        path.unlink()
        yield store, response.json()["id"]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    sizes = [100_000, 1_000_000]
    parser.add_argument("--samples", type=int, nargs="+", default=sizes, help="multiples of 10")
    parser.add_argument("--reply-bytes", type=int, default=500)
    return parser


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--formats", nargs="+", default=["csv"], choices=FORMATS)
    options, table = parser.parse_args(), Table()
    for ending in options.formats:
        for count in options.samples:
            with imported(table, count, ending, options.reply_bytes):
                pass
    table.print_ratios()


if __name__ == "__main__":
    main()
