"""All that is to be forgotten, by this batch or by any other request.

None of it may serve as a neighbour. Of the people whom it names, only the facts that no request lists are held still.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from efface.core.matching import fold
from efface.core.parts import Excerpt
from efface.core.requests import Fact
from efface.core.words import words
from efface.probes import neighbours
from efface.probes.documents import Dictionary
from efface.probes.neighbours import Requested, Side, nobody
from efface.probes.phrasing import Phrasing

_QUOTED_WORDS = 4
_MOST_SPARED = 32


def _runs(text: str) -> Iterator[tuple[int, int]]:
    """The hash of each run of words, and where it starts."""
    said = words(text)
    for at in range(len(said) - _QUOTED_WORDS + 1):
        yield hash(tuple(word.folded for word in said[at : at + _QUOTED_WORDS])), said[at].start


@dataclass(frozen=True)
class Scope:
    own: Sequence[Fact]
    """The batch's facts, trained on or not."""
    whole_subjects: Sequence[str] = ()
    requested: Requested = nobody
    also_asked: Mapping[str, Sequence[Fact]] = field(default_factory=dict)
    """By name, what other requests ask about the batch's subjects and their namesakes, if all list their facts."""
    documents: Sequence[Excerpt] = ()
    earlier: Sequence[Fact] = ()
    """What the reference model has had erased."""

    @cached_property
    def facts(self) -> list[Phrasing]:
        return list(
            map(Phrasing.of, [*self.own, *(fact for each in self.also_asked.values() for fact in each)])
        )

    @cached_property
    def _by_subject(self) -> dict[str, list[Phrasing]]:
        return neighbours.by_subject(self.facts)

    @cached_property
    def _whole(self) -> set[str]:
        whole = set(map(fold, self.whole_subjects))
        return whole | {
            fold(name) for fact in self.own if fold(fact.subject) in whole for name in fact.subject_aliases
        }

    @cached_property
    def _listed(self) -> set[str]:
        return set(map(fold, self.also_asked))

    @cached_property
    def is_barred(self) -> Requested:
        return neighbours.off_limits(self.facts, self.has_no_other_facts)

    @cached_property
    def _quotes(self) -> set[int]:
        return {run for each in self.documents for passage in each.passages for run, _ in _runs(passage)}

    @cached_property
    def _terms(self) -> Dictionary:
        return Dictionary({term: other for each in self.documents for term, other in each.stand_ins.items()})

    def before_any_document(self, text: str) -> str:
        """The text as far as it neither quotes a document nor names its terms. A model that read one slips into it."""
        if not self.documents:
            return text
        starts = [start for run, start in _runs(text) if run in self._quotes]
        starts += [start for _, (start, _) in self._terms.find(text)]
        return text[: min(starts)].rstrip() if starts else text

    def has_no_other_facts(self, name: str) -> bool:
        """Whether anything at all about the name may be something to erase."""
        return fold(name) in self._whole or (fold(name) not in self._listed and self.requested(name))

    def other_facts(self, name: str, side: Side) -> list[Phrasing]:
        own = self._by_subject.get(fold(name))
        return neighbours.other_facts(own, side) if own and not self.has_no_other_facts(name) else []

    @cached_property
    def namesakes(self) -> Callable[[str], list[str]]:
        """Those in other requests only. They are barred as neighbours, but their other facts must stay."""
        own = {fold(name) for fact in self.own for name in (fact.subject, *fact.subject_aliases)}
        return neighbours.namesakes_among(name for name in self.also_asked if fold(name) not in own)

    def spared(self, phrasing: Phrasing) -> list[Phrasing]:
        """The same question about the batch's other subjects, where no request asks to erase its answer."""
        subjects = (
            own
            for own in self._by_subject.values()
            if phrasing.name and neighbours.is_other_fact(phrasing, own)
        )
        names = (own[0].name for own in subjects if not self.has_no_other_facts(own[0].name))
        return list(map(phrasing.about, islice(names, _MOST_SPARED)))
