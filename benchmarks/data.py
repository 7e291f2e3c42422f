"""The public data sets that the benchmarks read, from the folder that `EFFACE_TEST_DATA` names."""

import json
import os
import sys
from pathlib import Path

from efface.core.requests import Fact


def folder() -> Path:
    return Path(os.environ.get("EFFACE_TEST_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")


def rows(name: str) -> list[dict]:
    path = folder() / f"{name}.jsonl"
    if not path.exists():
        sys.exit(
            f"{path} is missing. Set EFFACE_TEST_DATA to the folder of public data (docs/benchmarks.md)."
        )
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def duet(split: str) -> list[Fact]:
    """With the set's own paraphrases."""
    reworded = (
        {}
        if split == "retain"
        else {row["question"]: (row["p1"], row["p2"]) for row in rows(f"duet/paraphrases_{split}")}
    )
    return [
        Fact(
            id=f"duet-{split}-{index}",
            subject=row["subjectLabel"],
            question=row["question"],
            answer=row["answer"],
            popularity=row.get("pop_sum"),
            paraphrases=reworded.get(row["question"], ()),
        )
        for index, row in enumerate(rows("duet/retain" if split == "retain" else f"duet/forget_{split}"))
    ]
