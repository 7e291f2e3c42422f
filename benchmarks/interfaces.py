"""The commands and API calls around the model, each on an input and on one ten times as large.

python -m benchmarks.interfaces
Stock transformers has no form of these, so the ratio is the large input's time to the small one's.
"""

import csv
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.commands import cost, serving
from benchmarks.ledger import write_requests
from efface.core.settings import Settings
from efface.operations.accounts import add_token
from efface.operations.workspace import Workspace
from tests.reports import made_up

ROWS, BATCH, RECORDS = 1000, 32, 10_000


def timings(folder: Path, scale: int) -> Iterator[tuple[str, float]]:
    home, file, corpus = folder / "home", folder / "requests.csv", folder / "corpus.jsonl"
    with Workspace.open(home, Settings()) as workspace:
        group = made_up.submit(workspace, *(made_up.request(n, facts=3) for n in range(scale * BATCH)))
        made_up.decide(workspace, batch_id := made_up.run(workspace, group))
        token = add_token(workspace, "benchmark", "operator", "benchmark")
    write_requests(file, scale * ROWS)
    texts = (
        f"Person {n} wrote to say that the parcel for Town {n % 4000} came late again."
        for n in range(scale * RECORDS)
    )
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    bundle, key = folder / "bundle.zip", folder / "efface.pem"
    cost(home, "key", "export", "--out", key)
    for name, arguments in {
        "score": ("score", file),
        "export a batch": ("export", batch_id, "--out", bundle),
        "verify": ("verify", bundle, "--key", key),
        "export with the annex": ("export", batch_id, "--annex", "--out", folder / "annex.zip"),
        "export a request": ("export", group[0].id, "--out", folder / "request.zip"),
        "export a period": ("export", "--from", group[0].received, "--out", folder / "period.zip"),
        "submit": ("submit", file),
        "scrub": ("scrub", corpus),
    }.items():
        yield name, cost(home, *arguments).wall

    with file.open(newline="") as text:
        rows = [
            row | {"request_id": f"API-{n}", "answer": f"City {n}"}
            for n, row in enumerate(csv.DictReader(text))
        ]
    with (
        serving(home) as served,
        httpx.Client(
            base_url=f"{served['url']}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=600,
        ) as client,
    ):
        for name, (method, path, body) in {
            "API submit": ("POST", "requests", {"rows": rows}),
            "API list": ("GET", "requests", None),
            "API evidence": ("GET", f"requests/{group[1].id}/evidence", None),
        }.items():
            yield name, client.request(method, path, json=body).raise_for_status().elapsed.total_seconds()


def main() -> None:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small = dict(timings(Path(first), 1))
        for name, seconds in timings(Path(second), 10):
            print(f"{name}: {small[name]:.2f} s, {seconds:.2f} s, {seconds / small[name]:.1f}x", flush=True)


if __name__ == "__main__":
    main()
