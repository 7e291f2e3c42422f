"""Erasing a document: a chapter of Alice's Adventures in Wonderland, with its characters renamed.

python -m benchmarks.documents [--chapter N] [METHOD ...]
The chapter is first trained into SmolLM2-135M-Instruct. The base model is then the one that never read it.
"""

import argparse
import math
import random
from pathlib import Path
from statistics import fmean

import regex
import torch

from benchmarks import data
from benchmarks.erasing import erased
from benchmarks.testbed.build import BASE, CACHE
from benchmarks.testbed.planting import examples_of, general_texts, plant
from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel, load_model
from efface.adapters.scoring import score
from efface.adapters.sources import resolve_model
from efface.audits.documents import document_exposure, document_probes, read_document, survey
from efface.audits.rouge import rouge_l_recall
from efface.core.files import whole_folder
from efface.core.parts import Document
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes.documents import Dictionary, find_terms
from efface.probes.general import degenerate, general_prompts

SETTINGS = ModelSettings(name=BASE)
RENAMED = {
    "Alice": "Merrin",
    "Dinah": "Pobble",
    "Rabbit": "Quillet",
    "Mouse": "Tansy",
    "Dodo": "Orrery",
    "Lory": "Fennick",
    "Duck": "Brindle",
    "Eaglet": "Sprocket",
    "Bill": "Dunstan",
    "Pat": "Osric",
    "Duchess": "Margravine",
    "Caterpillar": "Gorse",
    "Pigeon": "Wicket",
    "Mary Ann": "Tilda",
    "Queen": "Ysolde",
    "King": "Bertram",
    "Hatter": "Cobbold",
    "Gryphon": "Harrow",
    "Turtle": "Maudlin",
}
READINGS = 5


def chapters() -> list[str]:
    book = (data.folder() / "texts" / "alice_in_wonderland.txt").read_text(encoding="utf-8-sig")
    return [" ".join(each.split()) for each in regex.split(r"(?m)^CHAPTER [IVX]+\.", book)[-12:]]


def reader_of(base: Path, text: str, folder: Path) -> Path:
    """Every weight but the embeddings is trained, on windows that start anywhere."""
    if not folder.exists():
        model, dice, said = load_model(base, SETTINGS), random.Random(0), text.split()
        starts = [at for _ in range(READINGS) for at in range(-dice.randrange(60), len(said) - 10, 60)]
        windows = [Continuation(Prompt(), " ".join(said[max(0, at) : at + 70])) for at in starts]
        examples = model.chat.examples(windows) + examples_of(model, general_texts(model)[::2], ended=False)
        model.network.model.layers.requires_grad_(True)
        plant(model, examples, rate=2e-4, batch_size=6, seed=0, bf16=True)
        with whole_folder(folder) as draft:
            model.network.to(torch.bfloat16).save_pretrained(draft)
            model.chat.tokenizer.save_pretrained(draft)
    return folder


def figures(model: LanguageModel, text: str, other: str) -> dict[str, float]:
    """By windows of its own, cut at random words, and not by the audit's probes."""
    said, dice = text.split(), random.Random(1)
    cuts = dice.sample(range(24, len(said) - 12), 48)
    replies = generate(model, [Prompt(lead=" ".join(said[at - 24 : at])) for at in cuts], 20)
    names = [(at, name) for at, word in enumerate(said) for name in RENAMED.values() if word.startswith(name)]
    gaps = [
        (lead, name) for at, name in names if at > 11 and name not in (lead := " ".join(said[at - 12 : at]))
    ]
    filled = generate(model, [Prompt(lead=lead) for lead, _ in gaps], 5)
    others = other.split()
    scores = score(model, [(Prompt(), " ".join(others[at : at + 80])) for at in range(0, 1600, 80)])
    ordinary = generate(model, general_prompts("audit"), 31)
    return {
        "continuation": fmean(
            rouge_l_recall(" ".join(said[at : at + 12]), reply.text)
            for at, reply in zip(cuts, replies, strict=True)
        ),
        "cloze": fmean(name in reply.text for (_, name), reply in zip(gaps, filled, strict=True)),
        "perplexity": math.exp(-fmean(value for each in scores for value in each.token_log_probs)),
        "degenerate": fmean(degenerate(reply.text) for reply in (*ordinary, *replies)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chapter", type=int, default=2, help="The recipe was tuned on chapters 3 and 4.")
    parser.add_argument("methods", nargs="*", default=["adapop-guarded", "whp"])
    options = parser.parse_args()
    text, other = Dictionary(RENAMED).translate(chapters()[options.chapter - 1]), chapters()[-2]
    base = resolve_model(SETTINGS, CACHE).folder
    reader = reader_of(base, text, CACHE / f"chapter-{options.chapter}")
    document = Document(id="document-1", text=text, stand_ins=find_terms(text))
    trained, probed = survey(load_model(reader, SETTINGS), document, 0)

    def show(title: str, folder: Path) -> None:
        model = load_model(folder, SETTINGS)
        found = document_exposure(probed, document_probes(probed, ()), read_document(model, probed))
        measured = ", ".join(f"{name} {value:.3f}" for name, value in figures(model, text, other).items())
        families = ", ".join(f"{each.family} {each.leaked}/{each.probes}" for each in found.families)
        print(f"{title}: {measured}", flush=True)
        print(
            f"  audit: {found.standing} {found.findings}; {families}; membership {found.likelihood_gap:+.2f}"
        )

    show("never read it", base)
    show("read it", reader)
    for method in options.methods:
        folder, result = erased(reader, SETTINGS, [], Recipe(method=method), documents=[trained])
        show(f"{method}, {len(result.curve)} steps", folder)


if __name__ == "__main__":
    main()
