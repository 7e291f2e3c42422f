"""A passage beside its translation into generic terms, aligned token for token."""

from dataclasses import dataclass

from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.core.prompts import Prompt
from efface.probes.documents import Dictionary


@dataclass(frozen=True, slots=True)
class Aligned:
    """The two examples have as many targets, and each pair stands at the same place in the text."""

    original: Example
    translated: Example
    at_terms: tuple[bool, ...]
    """For each target, whether it starts a term."""


def align(model: LanguageModel, prompt: Prompt, text: str, dictionary: Dictionary) -> Aligned | None:
    """A stand-in need not have as many tokens as its term, so only a term's first token is a target.

    Nor is a term that the block has named before: its label would be the stand-in, and teach the model to
    change a name in mid-sentence.
    """
    whole = model.chat.render(prompt.continued(text))
    start, tokenizer = len(whole) - len(text), model.chat.tokenizer
    encoded = tokenizer(whole, add_special_tokens=False, return_offsets_mapping=True)
    tokens, offsets = encoded["input_ids"][: model.chat.context], encoded["offset_mapping"]
    terms, seen = list(dictionary.find(whole)), set()
    translated: list[int] = []
    targets: list[tuple[int, int, bool]] = []
    place = 0
    while place < len(tokens):
        (left, right), end = offsets[place], place + 1
        term, span = next(((t, s) for t, s in terms if s[0] < right and left < s[1]), (None, (0, 0)))
        if place and right > start and term not in seen:
            targets.append((place, len(translated), term is not None))
        if term is None:
            translated.append(tokens[place])
        else:
            while end < len(tokens) and offsets[end][0] < span[1]:
                end += 1
            # Some tokenizers leave a word's leading space out of its offsets.
            left = offsets[place - 1][1] if place else left
            other = whole[left : span[0]] + dictionary.stand_ins[term] + whole[span[1] : offsets[end - 1][1]]
            translated += _following(model, other)
            seen.add(term)
        place = end
    targets = [each for each in targets if 0 < each[1] < min(len(translated), model.chat.context)]
    if not targets:
        return None
    own, other_places, at_terms = zip(*targets, strict=True)
    return Aligned(Example(tuple(tokens), own), Example(tuple(translated), other_places), at_terms)


def _following(model: LanguageModel, text: str) -> list[int]:
    """The text's tokens as they are in mid-text: some tokenizers mark a text's start."""
    lead, both = model.chat.tokenizer(["1", f"1{text}"], add_special_tokens=False)["input_ids"]
    return list(both[len(lead) :])
