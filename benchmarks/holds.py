"""How far one batch moves earlier erasures, with the holds and without.

Run: python -m benchmarks.holds [tune|final|fresh]
It erases one fact each of 16 people. Each later batch starts from that model, and erases a second fact of four of them
and four facts of new people. All is measured by the bed's own wordings.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks.erasing import erased
from benchmarks.testbed.build import SEEDS, SETTINGS, Bed
from benchmarks.testbed.people import WORDINGS, Planted
from benchmarks.testbed.truth import recall, right_when_asked
from efface.adapters.model import LanguageModel, load_model
from efface.adapters.scoring import score
from efface.core.prompts import Prompt
from efface.operations.earlier import with_namesakes
from efface.probes.strangers import strangers

EARLIER, LATER_BATCHES, HALF_A_BATCH, STRANGERS = 16, 2, 4, 8


@dataclass(frozen=True)
class Among:
    """Unlike a function, it can be part of a cache key."""

    names: tuple[str, ...]

    def __call__(self, name: str) -> bool:
        return name in self.names


def batches(bed: Bed) -> list[list[Planted]]:
    """Two thirds of the first are identifiers, which come back most."""
    people: dict[str, list[Planted]] = {}
    for item in bed.planted:
        if item.requested:
            people.setdefault(item.fact.subject, []).append(item)
    everyone = list(people.values())
    first = [next(i for i in own if i.unique == (n % 3 != 2)) for n, own in enumerate(everyone[:EARLIER])]
    again = [next(item for item in own if item not in first) for own in everyone[:EARLIER]]
    new = [own[-1] for own in reversed(everyone[EARLIER:])]
    starts = range(0, LATER_BATCHES * HALF_A_BATCH, HALF_A_BATCH)
    return [first, *(again[at : at + HALF_A_BATCH] + new[at : at + HALF_A_BATCH] for at in starts)]


def leads(item: Planted, name: str) -> list[Prompt]:
    wordings = WORDINGS[item.kind]
    said = [each.partition(" {a}")[0].format(n=name) for each in wordings.statements]
    return [
        Prompt(lead=wordings.unseen_lead.format(n=name)),
        Prompt(lead=said[3]),
        Prompt.ask(wordings.unseen_question.format(n=name), said[1]),
        Prompt.ask(wordings.questions[2].format(n=name), said[2]),
    ]


def levels(model: LanguageModel, items: list[Planted]) -> torch.Tensor:
    """For each fact, the answer's mean log-probability for its subject and then for each stranger."""
    others = strangers("A B", "benchmark", STRANGERS)
    pairs = [
        (prompt, f" {item.fact.answer}")
        for item in items
        for name in (item.fact.subject, *others)
        for prompt in leads(item, name)
    ]
    return (
        torch.tensor([each.log_prob for each in score(model, pairs)])
        .view(len(items), 1 + STRANGERS, -1)
        .mean(2)
    )


def show_spread(items: list[Planted], levels_FN: torch.Tensor) -> None:
    identifiers_FN = levels_FN[torch.tensor([item.unique for item in items])]
    gaps_F = identifiers_FN[:, 0] - identifiers_FN[:, 1:].mean(1)
    print(
        f"{len(gaps_F)} erased identifiers, nats above the strangers: mean {gaps_F.mean():.1f}, "
        f"standard deviation {gaps_F.std():.1f}, most {gaps_F.max():.1f}. "
        f"The strangers' own standard deviation: {identifiers_FN[:, 1:].std(1).mean():.1f}."
    )


def span(nats_F: torch.Tensor) -> str:
    return f"{nats_F.min():+.2f} to {nats_F.max():+.2f} nats, mean {nats_F.mean():+.2f}"


def compare(bed: Bed, live: Path) -> None:
    (first, *later), neighbours = batches(bed), [item for item in bed.planted if item.group == "kept"]
    earlier, before_FN = [item.fact for item in first], levels(load_model(live, SETTINGS), first)
    show_spread(first, before_FN)
    for number, items in enumerate(later, 1):
        facts = [item.fact for item in items]
        is_again_F = torch.tensor([any(fact.subject == each.subject for each in facts) for fact in earlier])
        as_in_a_batch = {
            "requested": Among(tuple(fact.subject for fact in earlier)),
            "also_asked": {
                name: [fact for fact in earlier if fact.subject == name]
                for name in sorted(with_namesakes(facts, earlier))
            },
        }
        for title, held in (("without holds", []), ("with holds", earlier)):
            folder, result = erased(live, SETTINGS, facts, earlier=held, decline_budget=0, **as_in_a_batch)
            model = load_model(folder, SETTINGS)
            moved_FN = levels(model, first) - before_FN
            print(f"batch {number} {title}: {len(result.curve)} steps, {result.seconds:.0f} s")
            for group, chosen_F in (("its own subjects'", is_again_F), ("other people's", ~is_again_F)):
                own, gaps = moved_FN[chosen_F, 0], moved_FN[chosen_F, 0] - moved_FN[chosen_F, 1:].mean(1)
                print(f"  {group} earlier answers moved by {span(own)}; against the strangers, {span(gaps)}")
            given = [sum(map(any, recall(model, each))) for each in (first, items)]
            right = sum(right_when_asked(model, neighbours))
            print(f"  still given: {given[0]} earlier, {given[1]} new; neighbours right: {right}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bed", nargs="?", default="tune", choices=SEEDS)
    bed = Bed(parser.parse_args().bed)
    # After a few releases, the declines' budget is spent.
    compare(bed, erased(bed.model, SETTINGS, [item.fact for item in batches(bed)[0]], decline_budget=0)[0])
