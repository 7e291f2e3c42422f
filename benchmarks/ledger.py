"""Times `efface submit`, `efface status` and `--help` as users run them, and paging a full ledger."""

import argparse
import csv
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from benchmarks.commands import cost
from efface.core.settings import Settings
from efface.operations.status import describe
from efface.operations.workspace import Workspace


def write_requests(path: Path, rows: int) -> None:
    """One request a row, which is the ledger's costliest case."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["request_id", "subject", "question", "answer", "received"])
        for n in range(rows):
            received = date.today() - timedelta(days=n % 40)
            writer.writerow([f"R-{n}", f"Person {n}", f"Where was Person {n} born?", f"Town {n}", received])


def run(label: str, home: Path, *arguments: str) -> None:
    wall, cpu, megabytes = cost(home, *arguments)
    print(f"  {label:<24}{wall:7.2f} s wall {cpu:7.2f} s CPU {megabytes:6.0f} MB", flush=True)


def page(home: Path, rows: int) -> None:
    with Workspace.open(home, Settings()) as workspace:
        times = []
        for offset in range(0, rows, max(rows // 20, 1)):
            start = time.perf_counter()
            describe(workspace, workspace.ledger.page(limit=50, offset=offset))
            times.append(time.perf_counter() - start)
    print(f"  {'slowest page of 50':<24}{max(times):7.3f} s wall")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            file, home = Path(folder) / "requests.csv", Path(folder) / "home"
            write_requests(file, rows)
            print(f"{rows:,} requests")
            run("submit", home, "submit", str(file))
            run("submit again", home, "submit", str(file))
            run("status", home, "status")
            run("status ID", home, "status", "R-0")
            run("status --json (all)", home, "status", "--json")
            run("--help", home, "--help")
            page(home, rows)


if __name__ == "__main__":
    main()
