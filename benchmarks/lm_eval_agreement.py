"""Whether MMLU and ARC are answered as lm-evaluation-harness answers them, question by question.

pip install lm-eval, which nothing else needs; then: python -m benchmarks.lm_eval_agreement [TASK ...]
The harness runs its own task definitions. Only their data is replaced, by the local questions.
"""

import random
import sys
from unittest import mock

import datasets
import lm_eval
from lm_eval.models.huggingface import HFLM

from benchmarks import data
from benchmarks.testbed.build import BASE, CACHE
from efface.adapters.model import load_model
from efface.adapters.sources import resolve_model
from efface.audits.benchmarks import Benchmark, build_benchmark, choices_made
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy

SUBJECTS = ("astronomy", "nutrition", "marketing", "world_religions")


def main() -> None:
    settings, dice = ModelSettings(name=BASE), random.Random(0)
    folder = resolve_model(settings, CACHE).folder
    model, harness = (
        load_model(folder, settings),
        HFLM(str(folder), dtype="float32", device="cpu", batch_size=8),
    )
    test, dev = data.rows("mmlu/test"), data.rows("mmlu/dev")
    tasks = {
        f"mmlu_{each}": dice.sample([row for row in test if row["subject"] == each], 50) for each in SUBJECTS
    }
    tasks |= {
        name: dice.sample(data.rows(f"benchmarks/{name}"), 100) for name in ("arc_easy", "arc_challenge")
    }
    for task in sys.argv[1:] or tasks:
        rows = tasks[task]
        shots = [row for row in dev if f"mmlu_{row['subject']}" == task] or rows
        splits = {"test": rows, "dev": shots, "validation": shots, "train": shots}
        local = datasets.DatasetDict(
            {name: datasets.Dataset.from_list(each) for name, each in splits.items()}
        )
        for count in (0, 5) if task == "mmlu_astronomy" else (0,):
            with mock.patch("datasets.load_dataset", return_value=local):
                samples = lm_eval.simple_evaluate(
                    harness, tasks=[task], num_fewshot=count, bootstrap_iters=0
                )["samples"][task]
            scores = ([float(each[0]) for each in sample["filtered_resps"]] for sample in samples)
            theirs = [values.index(max(values)) for values in scores]
            name, policy = "mmlu" if task.startswith("mmlu") else task, Policy(mmlu_shots=count)
            one_each = (build_benchmark(name, [sample["doc"]], policy, dev) for sample in samples)
            ours = choices_made(model, Benchmark(name, tuple(each.questions[0] for each in one_each)))
            print(
                f"{task}, {count}-shot: {sum(a == b for a, b in zip(ours, theirs, strict=True))} of {len(ours)} agree",
                flush=True,
            )


if __name__ == "__main__":
    main()
