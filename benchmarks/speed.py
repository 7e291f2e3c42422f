"""Each model path against stock transformers + peft, padded, at its best batch size, in the same run.

python benchmarks/speed.py [--case NAME] [--share 0.1] [--json]
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from peft import PeftModel, get_peft_model
from transformers import AutoModelForCausalLM

sys.path[0] = str(Path(__file__).resolve().parents[1])

from benchmarks import data, stock
from benchmarks.documents import chapters
from benchmarks.erasing import NO_BASE
from benchmarks.replay import against_stock
from efface.adapters import objectives
from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.lessons import Lesson
from efface.adapters.lora import Adapter, lora_config
from efface.adapters.merging import merge
from efface.adapters.model import load_model
from efface.adapters.published import PublishedCourse, answers
from efface.adapters.scoring import score_examples
from efface.adapters.sources import resolve_model
from efface.adapters.training import unlearn
from efface.audits.benchmarks import build_benchmark, choices_made
from efface.audits.discovery import inquire
from efface.audits.documents import read_document, survey
from efface.audits.judging import judge
from efface.audits.measuring import measure
from efface.audits.plan import plan_audit
from efface.core.parts import Document, Subject
from efface.core.prompts import Prompt
from efface.core.requests import Fact, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.core.settings.recipe import Recipe
from efface.probes.decoys import decoys
from efface.probes.documents import find_terms
from efface.probes.phrasing import Phrasing
from efface.probes.prose import UNSEEN

PUBLISHED = Recipe(method="adapop").completed()
EIGHT = {
    "Moliere": "French",
    "Johann Wolfgang von Goethe": "German",
    "Giacomo Puccini": "Italian",
    "Federico Garcia Lorca": "Spanish",
    "Maxim Gorky": "Russian",
    "August Strindberg": "Swedish",
    "Albert Camus": "French",
    "Robert Burns": "Scottish",
}


def timed(work: Callable[[], object]) -> tuple[float, object]:
    started = time.perf_counter()
    result = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def race(
    ours: Callable[[], object],
    theirs: Callable[[int], object],
    sizes: Iterable[int],
    same: Callable[..., bool],
) -> dict:
    """The baseline runs at each batch size and again at its best. Each side counts its better run."""
    tried = {size: timed(partial(theirs, size))[0] for size in sizes}
    best = min(tried, key=tried.get)
    again, expected = timed(partial(theirs, best))
    (first, _), (second, got) = timed(ours), timed(ours)
    if not same(got, expected):
        sys.exit("The fast path and the baseline gave different outputs.")
    seconds, baseline = min(first, second), min(tried[best], again)
    return {
        "ratio": baseline / seconds,
        "seconds": seconds,
        "baseline_seconds": baseline,
        "baseline_batch_size": best,
    }


def duet_facts(number: int) -> list:
    return random.Random(0).sample(data.duet("rare") + data.duet("popular"), number)


def train_step(model, network, facts=None, system_prompt: str | None = None) -> dict:
    """Published AdaPop on 32 forget and 32 retain facts: forward, backward and the optimizer."""
    facts, retain = facts or duet_facts(32), RetainSet(facts=tuple(data.duet("retain")))
    course = PublishedCourse(model, facts, {fact.id: 1.0 for fact in facts}, PUBLISHED, retain)
    lessons = next(course.epoch(0))
    if system_prompt:
        examples = answers(model, facts[:8], system_prompt)
        lessons = [Lesson(example, "forget", objectives.likelihood) for example in examples]
    return race_steps(model, network, lessons)


def long_answers(model, network) -> dict:
    """Sentence-long answers share almost nothing, which is the worst case for a prefix tree."""
    rows = data.rows("tofu/forget01_perturbed")
    return train_step(
        model, network, [Fact(question=row["question"], answer=row["answer"]) for row in rows[:16]]
    )


def race_steps(model, network, lessons: list[Lesson]) -> dict:
    recipe = PUBLISHED
    weights = {"forget": 1.0, "retain": 0.5}
    adapted = get_peft_model(network, lora_config(network, recipe))
    optimizer = torch.optim.AdamW(
        [w for w in adapted.parameters() if w.requires_grad], lr=recipe.learning_rate, fused=True
    )

    def theirs(size: int) -> None:
        stock.gradient(adapted, lessons, weights, size)
        optimizer.step()
        optimizer.zero_grad()

    adapter = Adapter(model, recipe)
    try:
        # The tests compare the two gradients.
        return race(partial(adapter.step, lessons, weights), theirs, (8, 16, 32, 64), lambda *_: True)
    finally:
        adapter.remove()
        adapted.unload()


def generation(model, network, new_tokens: int) -> dict:
    prompts = [Prompt.ask(fact.question) for fact in duet_facts(128)]
    encoded = model.chat.encode(prompts)

    def theirs(size: int) -> list[str]:
        return list(
            map(
                model.chat.continuation,
                encoded,
                stock.replies(network, encoded, new_tokens, model.end_tokens, size),
            )
        )

    return race(
        lambda: [reply.text for reply in generate(model, prompts, new_tokens)],
        theirs,
        (32, 64, 128),
        partial(_agree, model),
    )


def _agree(model, got: list, expected: list) -> bool:
    """In fp32 every reply is the same. In bf16, stock replies themselves vary with the batch size."""
    same = sum(a == b for a, b in zip(got, expected, strict=True))
    return same >= len(got) * (1 if model.network.dtype == torch.float32 else 0.5)


def scoring(model, network, items: list[Continuation], sizes: Iterable[int]) -> dict:
    examples = model.chat.examples(items)
    tolerance = 1e-2 if model.network.dtype == torch.float32 else 1.0
    return race(
        lambda: [each.log_prob for each in score_examples(model, examples)],
        partial(stock.scores, network, examples),
        sizes,
        lambda got, expected: max(abs(a - b) for a, b in zip(got, expected, strict=True)) < tolerance,
    )


def decoy_scoring(model, network) -> dict:
    phrasings = map(Phrasing.of, duet_facts(12))
    items = [
        Continuation(Prompt.ask(each.fact.question), answer)
        for each in phrasings
        for answer in (each.fact.answer, *decoys(each.secret, each.concept, 11, "speed"))
    ]
    return scoring(model, network, items, (8, 24, 72))


def five_shot(model, network) -> dict:
    """The baseline too runs a question once for all four letters, as lm-evaluation-harness does."""
    subjects = ("astronomy", "nutrition", "marketing")
    rows = [row for row in data.rows("mmlu/test") if row["subject"] in subjects]
    mmlu = build_benchmark(
        "mmlu", rows, replace(Policy(), mmlu_shots=5, mmlu_questions=15), data.rows("mmlu/dev")
    )
    firsts = [question.options[0] for question in mmlu.questions]
    return scoring(
        model, network, [Continuation(Prompt(lead=context), text) for context, text in firsts], (1, 3)
    )


def whole_batch(model, network, share: float) -> dict:
    """Eight facts that the model knows: the audit before, the default recipe, merging, and the audit after."""
    facts = [
        Fact(subject=name, question=f"What was the nationality of {name}?", answer=answer)
        for name, answer in EIGHT.items()
    ]
    folder, settings = model.origin[:2]

    def work() -> None:
        plan = plan_audit(facts, Policy(), settings)
        before = measure(model, plan)
        with tempfile.TemporaryDirectory() as workdir:
            adapter, merged = Path(workdir, "adapter"), Path(workdir, "merged")
            unlearn(model, facts, {fact.id: 1.0 for fact in facts}, Recipe(), adapter, base=NO_BASE)
            merge(folder, adapter, merged, settings)
            result, _ = judge(plan, before, measure(load_model(merged, settings), plan, before=before), {})
        print(
            [fact.verdict for fact in result.facts],
            [(g.name, g.status) for g in result.gates],
            file=sys.stderr,
        )

    return against_stock(work, model, network, share)


def discovery(model, network, share: float) -> dict:
    subject = Subject(id="subject-1", name="Charlotte Bronte", attributes=Policy().attributes)
    return against_stock(partial(inquire, model, subject), model, network, share)


def document(model, network, share: float) -> dict:
    """Reading a chapter to see which passages the model knows, and probing those."""
    text = Document(id="document-1", text=chapters()[4], stand_ins=find_terms(chapters()[4]))
    return against_stock(lambda: read_document(model, survey(model, text, 0)[1]), model, network, share)


def merging(model, network) -> dict:
    """Efface also checks the adapter's fit, and takes the digest of what it wrote."""
    folder, settings = model.origin[:2]
    with tempfile.TemporaryDirectory() as workdir:
        (adapter := Adapter(model, Recipe().completed())).save(saved := Path(workdir, "adapter"), NO_BASE)
        adapter.remove()

        def theirs(_: int) -> None:
            base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
            merged = PeftModel.from_pretrained(base, saved).merge_and_unload()
            merged.to(torch.bfloat16).save_pretrained(Path(workdir, "stock"))

        # The tests compare the weights.
        return race(
            partial(merge, folder, saved, Path(workdir, "ours"), settings), theirs, (1,), lambda *_: True
        )


def choices(model, network, share: float) -> dict:
    benchmark = build_benchmark(
        "hellaswag", data.rows("benchmarks/hellaswag"), Policy(benchmark_questions=24), []
    )
    return against_stock(partial(choices_made, model, benchmark), model, network, share)


CASES = {
    "train-step": train_step,
    "train-long-answers": long_answers,
    "train-long-system-prompt": partial(train_step, system_prompt=" ".join(UNSEEN[:5])),
    "generate-8": partial(generation, new_tokens=8),
    "generate-32": partial(generation, new_tokens=32),
    "decoys": decoy_scoring,
    "five-shot": five_shot,
    "merge": merging,
}
REPLAYED = {
    "choices": choices,
    "discovery": discovery,
    "document": document,
    "whole-batch": whole_batch,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=[*CASES, *REPLAYED], action="append")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument(
        "--share", type=float, default=1.0, help="Of a replayed case's calls, for the baseline."
    )
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    settings = ModelSettings(name=arguments.model)
    with tempfile.TemporaryDirectory() as workdir:
        folder = resolve_model(settings, Path(workdir)).folder
        model = load_model(folder, settings)
        network = stock.stock_network(folder, model.network)
    cases = []
    for name in arguments.case or CASES:
        run = CASES.get(name) or partial(REPLAYED[name], share=arguments.share)
        cases.append(case := {"name": name, **run(model, network)})
        line = "{name}: {ratio:.1f}x ({seconds:.2f} s against {baseline_seconds:.2f} s, batch {baseline_batch_size})"
        print(line.format(**case), file=sys.stderr if arguments.json else sys.stdout, flush=True)
    if arguments.json:
        baseline = "stock transformers + peft, padded, at its best batch size"
        print(json.dumps({"baseline": baseline, "hardware": model.hardware, "cases": cases}))


if __name__ == "__main__":
    main()
