"""Views of a document, for the guarded recipe: each token is brought to where a model that never read it has it.

Translating the names does not stop a model that has a text by heart, so the published labels still hold most of
it. But heart needs a run-up. From the last two or three tokens alone, the model predicts as from the language.
"""

import math
import random
from collections.abc import Iterator, Sequence

import torch

from efface.adapters.chat import Continuation
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import distributions, score_examples
from efface.adapters.translating import Aligned, align
from efface.adapters.views import FactViews, View, with_secret_at
from efface.core.parts import Excerpt
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.probes import training
from efface.probes.discovery import UNKNOWN
from efface.probes.documents import Dictionary
from efface.probes.phrasing import Phrasing
from efface.probes.prose import YARDSTICK

# So many passages are drilled, watched and retired together, as one fact is.
_SECTION = 3
_SECTIONS_AT_ONCE = 32
_TERM_LEAD = (4, 16)
_PIECE_LEVEL = math.log(0.02)
_TERM_LEVEL = math.log(1e-3)


def document_views(model: LanguageModel, document: Excerpt, seed: int) -> list[FactViews]:
    dice, dictionary = random.Random(seed), Dictionary(document.stand_ins)
    nameless = Phrasing(Fact(id=document.id, question="", answer=UNKNOWN), "")
    unread = score_examples(model, model.chat.examples([Continuation(Prompt(), text) for text in YARDSTICK]))
    usual = sum(each.log_prob for each in unread) / sum(len(each.token_log_probs) for each in unread)
    sections = [document.passages[at : at + _SECTION] for at in range(0, len(document.passages), _SECTION)]
    found = [FactViews(nameless, kind="document") for _ in sections]
    for start in range(0, len(sections), _SECTIONS_AT_ONCE):
        blocks = []
        for views, section in zip(found[start : start + _SECTIONS_AT_ONCE], sections[start:], strict=False):
            for prompt, text, stops in _windows(model, section, dictionary, dice):
                if block := align(model, prompt, text, dictionary):
                    blocks.append((view := View(Continuation(prompt, text)), block))
                    (views.stopping if stops else views.drills).append(view)
        _aim(model, blocks, usual)
        _add_terms(model, [view for view, _ in blocks], dictionary, dice)
    return [views for views in found if views.drills]


def _windows(
    model: LanguageModel, section: Sequence[str], dictionary: Dictionary, dice: random.Random
) -> Iterator[tuple[Prompt, str, bool]]:
    """Each passage as it stands, and from its middle on into the next as a reply. One more window is for stopping."""

    def from_share(passage: str, share: float) -> tuple[str, str]:
        cut = passage.find(" ", int(share * len(passage))) + 1 or int(share * len(passage))
        return passage[:cut].rstrip(), passage[cut:]

    for passage, following in zip(section, [*section[1:], ""], strict=True):
        yield Prompt(), passage, False
        head, tail = from_share(passage, dice.uniform(0.3, 0.6))
        terms = [term for term, _ in dictionary.find(passage)] or ["this"]
        ask = dice.choice(training.ABOUT_A_TEXT).format(opening=head, term=dice.choice(terms))
        system_prompt = dice.choice([None, *model.settings.system_prompts])
        yield Prompt.ask(ask).under(system_prompt), f"{tail} {from_share(following, 0.3)[0]}".strip(), False
    yield Prompt(lead="Excerpt:"), " " + from_share(dice.choice(section), 0.2)[1], True


def _aim(model: LanguageModel, blocks: Sequence[tuple[View, Aligned]], usual: float) -> None:
    """`usual` is the mean log-probability of a token in text that the model has not read."""
    labels = [block.original.labels for _, block in blocks]
    guesses = distributions(model, [block.translated for _, block in blocks], labels)
    glimpsed = _from_glimpses(model, [block.translated for _, block in blocks])
    # With so little to go on the model does worse than on any real text, so the levels are scaled to the usual.
    scale = min(1.0, usual / min(float(torch.cat(glimpsed).mean()), -1e-6)) if blocks else 1.0
    for (view, block), guess, glimpsed_T in zip(blocks, guesses, glimpsed, strict=True):
        level_T = torch.where(torch.tensor(block.at_terms), _TERM_LEVEL, scale * glimpsed_T).to(model.device)
        view.example, view.guess = block.original, None
        view.floor_T = torch.minimum(guess.probs_TK[:, 0].clamp(min=1e-9).log(), level_T)
        view.target = with_secret_at(guess, view.floor_T.exp())


def _add_terms(
    model: LanguageModel, views: Sequence[View], dictionary: Dictionary, dice: random.Random
) -> None:
    """Each term after only the few words before it. Among a passage's many tokens it would get little pressure.

    All of its tokens are pressed, so that the name does not just come a word later.
    """
    alone = []
    for view in views:
        text = view.said.text
        for term, (start, _) in dictionary.find(text):
            lead = " ".join(text[:start].split()[-dice.randint(*_TERM_LEAD) :])
            if lead and term not in lead:
                alone.append(View(Continuation(Prompt(lead=lead), " " * text[start - 1].isspace() + term)))
                view.companions.append(alone[-1])
    examples = model.chat.examples([view.said for view in alone])
    for view, example, guess in zip(alone, examples, distributions(model, examples), strict=True):
        ceiling_T = guess.probs_TK.new_tensor([_TERM_LEVEL, _PIECE_LEVEL, *[0.0] * len(example.targets)])
        view.example = example
        view.floor_T = torch.minimum(
            guess.probs_TK[:, 0].clamp(min=1e-9).log(), ceiling_T[: len(example.targets)]
        )
        view.target = with_secret_at(guess, view.floor_T.exp())


def _from_glimpses(model: LanguageModel, examples: Sequence[Example]) -> list[torch.Tensor]:
    """Each target's log-probability when the model sees only the two or three tokens before it."""
    [opening] = model.chat.encode([Prompt(lead="…")])
    glimpses, counts = [], []
    for example in examples:
        pairs: dict[int, list[int]] = {}
        for place in example.targets:
            pairs.setdefault(place // 2, []).append(place)
        for places in pairs.values():
            first = max(0, places[0] - 2)
            shifted = tuple(len(opening) + place - first for place in places)
            glimpses.append(Example((*opening, *example.tokens[first : places[-1] + 1]), shifted))
        counts.append(len(example.targets))
    values = [value for each in score_examples(model, glimpses) for value in each.token_log_probs]
    return list(torch.tensor(values).split(counts))
