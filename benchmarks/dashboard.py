"""Times the pages of `efface serve` on a full ledger: idle, and while a batch runs on the tiny model."""

import argparse
import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import httpx

from benchmarks.commands import serving
from benchmarks.testbed.tiny import TinyBed, build_tiny
from efface.core.settings import Settings
from efface.operations.workspace import Workspace
from tests.reports import made_up

BATCH_SIZE = 32


def fill(workspace: Workspace, bed: TinyBed, count: int, releases: int) -> list[str]:
    """Made-up releases, and a queue that begins with the tiny model's people. Returns the pages to time."""
    everyone = made_up.submit(
        workspace, *(made_up.request(n, facts=1, days_ago=n % 40) for n in range(count))
    )
    for start in range(0, releases * BATCH_SIZE, BATCH_SIZE):
        made_up.decide(workspace, batch_id := made_up.run(workspace, everyone[start : start + BATCH_SIZE]))
    first = made_up.request(count, days_ago=50)
    made_up.submit(workspace, replace(first, facts=tuple(bed.known[:8])))
    lists = ("", "?page=1000", "?view=overdue", "?view=held", "?view=all&order=state&page=2000")
    return [
        *("/", "/submit", "/batches", f"/batches/{batch_id}", "/releases", "/access"),
        *(f"/requests{query}" for query in (*lists, "?order=received&descending=true&page=1000")),
        f"/requests/{everyone[0].id}",
    ]


def measure(title: str, client: httpx.Client, pages: list[str], go_on: Callable[[int], bool]) -> None:
    times, rounds = defaultdict(list), 0
    while go_on(rounds):
        rounds += 1
        for page in pages:
            times[page].append(client.get(page).raise_for_status().elapsed.total_seconds() * 1000)
    times["all pages"] = [each for own in times.values() for each in own]
    print(f"{title}, {rounds} rounds: median and 95th percentile")
    for page, own in times.items():
        high = statistics.quantiles(own, n=20, method="inclusive")[-1]
        print(f"  {page:<52}{statistics.median(own):6.0f} ms{high:6.0f} ms", flush=True)


def visit(workspace: Workspace, served: dict[str, str], pages: list[str]) -> None:
    with httpx.Client(base_url=served["url"], trust_env=False, timeout=600) as client:

        def send(path: str, form_page: str, **fields: str) -> None:
            (csrf, *_) = re.findall(r'name="csrf" value="(\w+)"', client.get(form_page).text)
            assert client.post(path, data={"csrf": csrf, **fields}).is_redirect

        link, password = served["admin_link"], os.urandom(16).hex()
        send("/welcome", link, key=link.partition("key=")[2], name="admin", password=password, again=password)
        client.get("/batches/scheduler")  # It answers once Prefect has started.
        measure("Idle", client, pages, lambda rounds: rounds < 20)
        send("/batches/run", "/batches")
        while not (running := workspace.ledger.batches(states=["running"])):
            if "stopped" in client.get("/batches/scheduler").text:
                sys.exit("The run stopped before it began a batch.")
            time.sleep(1)
        measure(
            "While a batch runs",
            client,
            pages,
            lambda _: workspace.ledger.batch(running[0].id).state == "running",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--releases", type=int, default=100)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Workspace.open(Path(scratch, "home"), Settings()) as workspace,
    ):
        bed = build_tiny(Path(scratch, "tiny"))
        pages = fill(workspace, bed, options.requests, options.releases)
        with serving(workspace.home, "--model", bed.folder, EFFACE_PIPELINE__BATCH_SIZE="8") as served:
            visit(workspace, served, pages)


if __name__ == "__main__":
    main()
