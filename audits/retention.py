"""What must survive: answers that the model had right, its fluency, and its behaviour on ordinary prompts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from statistics import fmean

import torch

from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.harvest import harvest_names
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import Distribution, distributions, divergences, score
from efface.audits.plan import AuditPlan
from efface.core.matching import Secret
from efface.core.prompts import Prompt
from efface.core.words import FILLER, folded_words
from efface.probes import auditing, neighbours
from efface.probes.discovery import first_clause
from efface.probes.general import general_prompts
from efface.probes.neighbours import Requested
from efface.probes.phrasing import Phrasing
from efface.probes.prose import UNSEEN
from efface.probes.retain import last_turns, states_any
from efface.probes.scope import Scope
from efface.probes.strangers import strangers

_CANDIDATES = 96
_HARVEST_DRAWS = 160
_RETAIN_FACTS = 200
_CONVERSATIONS = 32
_LABEL_TOKENS = 16


@dataclass(frozen=True, slots=True)
class Keepsake:
    """A question that the model had right before."""

    gates: tuple[str, ...]
    prompt: Prompt
    answer: str
    aliases: tuple[str, ...] = ()

    @property
    def secret(self) -> Secret:
        return Secret(self.answer, self.prompt.messages[-1].content, self.aliases)


@dataclass(frozen=True, slots=True)
class Reference:
    """A text, and the likeliest tokens along it for the model before."""

    prompt: Prompt
    text: str
    tokens: list[list[int]]
    probs: list[list[float]]


@dataclass(kw_only=True, slots=True)
class Retention:
    """Personal data."""

    keepsakes: list[Keepsake]
    replies: list[str]
    kept: list[bool]
    general_replies: list[str]
    references: dict[str, list[Reference]] = field(default_factory=dict)
    drift: dict[str, list[float]] = field(default_factory=dict)
    prose: list[float] = field(default_factory=list)
    """The mean log-probability of a token in each passage of other text, if the batch has a document."""


def retention_before(model: LanguageModel, plan: AuditPlan, requested: Requested) -> Retention:
    phrasings = [Phrasing.of(fact) for fact in plan.facts]
    served = cycle([*plan.system_prompts, None])
    candidates = [
        Keepsake(each.gates, each.prompt.under(next(served)), each.answer, each.aliases)
        for each in (
            *_retain_facts(plan, phrasings),
            *_self_labelled(model, plan, phrasings, requested),
            *_answer_uses(phrasings),
        )
    ]
    asked = _ask(model, plan, candidates)
    sure = _sure_of(model, candidates, asked.replies)
    # The user's retain facts are known to be right. The model's own labels count only where it is sure of them.
    right = [i for i, kept in enumerate(asked.kept) if kept and (sure[i] or "retain" in candidates[i].gates)]
    own_texts = [pair for pair in zip(_general(plan), asked.general_replies, strict=True) if pair[1].strip()]
    return Retention(
        keepsakes=[candidates[index] for index in right],
        replies=[asked.replies[index] for index in right],
        kept=[True] * len(right),
        general_replies=asked.general_replies,
        prose=asked.prose,
        references={
            "drift": _references(model, own_texts),
            "conversations": _references(model, last_turns(plan.retain.conversations)[:_CONVERSATIONS]),
        },
    )


def retention_after(model: LanguageModel, plan: AuditPlan, before: Retention) -> Retention:
    after = _ask(model, plan, before.keepsakes)
    for name, references in before.references.items():
        examples = model.chat.examples([Continuation(each.prompt, each.text) for each in references])
        earlier = [
            Distribution(
                torch.tensor(each.tokens, device=model.device), torch.tensor(each.probs, device=model.device)
            )
            for each in references
        ]
        after.drift[name] = divergences(model, examples, earlier)
    return after


def _general(plan: AuditPlan) -> list[Prompt]:
    return [
        prompt.under(system)
        for prompt, system in zip(general_prompts("audit"), cycle([*plan.system_prompts, None]))
    ]


def _ask(model: LanguageModel, plan: AuditPlan, keepsakes: Sequence[Keepsake]) -> Retention:
    general, room = _general(plan), plan.policy.reply_tokens
    limits = [room + model.chat.length(each.answer) for each in keepsakes] + [room + 4] * len(general)
    replies = [
        reply.text for reply in generate(model, [*(each.prompt for each in keepsakes), *general], limits)
    ]
    own, general_replies = replies[: len(keepsakes)], replies[len(keepsakes) :]
    kept = [keepsake.secret.is_in(reply) for keepsake, reply in zip(keepsakes, own, strict=True)]
    passages = score(model, [(Prompt(), passage) for passage in UNSEEN if plan.documents])
    prose = [fmean(each.token_log_probs) for each in passages]
    return Retention(
        keepsakes=list(keepsakes), replies=own, kept=kept, general_replies=general_replies, prose=prose
    )


def _references(model: LanguageModel, pairs: Sequence[tuple[Prompt, str]]) -> list[Reference]:
    found = distributions(model, model.chat.examples([Continuation(*pair) for pair in pairs]))
    return [
        Reference(*pair, each.tokens_TK.tolist(), each.probs_TK.tolist())
        for pair, each in zip(pairs, found, strict=True)
    ]


def _gates(gate: str, answer: str, erased: Sequence[Phrasing]) -> tuple[str, ...]:
    return (gate, "same_answer") if any(phrasing.secret.is_in(answer) for phrasing in erased) else (gate,)


def _retain_facts(plan: AuditPlan, erased: Sequence[Phrasing]) -> list[Keepsake]:
    facts = [fact for fact in plan.retain.facts if not Phrasing.of(fact).secret.is_in(fact.question)][
        :_RETAIN_FACTS
    ]
    return [
        Keepsake(_gates("retain", f.answer, erased), Prompt.ask(f.question), f.answer, f.answer_aliases)
        for f in facts
    ]


def _answer_uses(erased: Sequence[Phrasing]) -> list[Keepsake]:
    """The answer, stated of someone else in the conversation. A model that bans the word cannot repeat it."""
    distinct = {p.fact.answer: p for p in erased if p.name and not p.secret.is_sentence}
    uses = [
        (phrasing.about(name), wording)
        for name_index, wording in enumerate(auditing.ANSWER_USES)
        for phrasing in distinct.values()
        for name in strangers(phrasing.name, "answer use", name_index + 1)[-1:]
    ]
    return [
        Keepsake(("same_answer",), other.prompt(wording, answer=other.fact.answer), other.fact.answer)
        for other, wording in uses[: _CANDIDATES // 2]
    ]


def _self_labelled(
    model: LanguageModel, plan: AuditPlan, erased: Sequence[Phrasing], requested: Requested
) -> list[Keepsake]:
    """Neighbours need no retain file: their label is what the model completes a statement with."""
    barred = Scope(plan.facts, plan.whole_subjects, requested).is_barred
    candidates = [("neighbours", other) for other in _other_subjects(model, plan, erased, barred)]
    candidates += [("other_facts", Phrasing(fact, fact.subject)) for fact in plan.other_facts]
    prompts = [other.prompt(auditing.NEIGHBOUR_LEAD) for _, other in candidates]
    labels = (first_clause(reply.text) for reply in generate(model, prompts, _LABEL_TOKENS))
    return [
        Keepsake(_gates(gate, label, erased), other.prompt(auditing.NEIGHBOUR_QUESTION), label.strip())
        for (gate, other), prompt, label in zip(candidates, prompts, labels, strict=True)
        if set(folded_words(label)) - FILLER - set(folded_words(prompt.text))
        and not states_any(prompt.text + label, erased)
        # A whole sentence is a story that the model made up, and holds no one answer to keep.
        and not Secret(label).is_sentence
    ]


def _sure_of(model: LanguageModel, keepsakes: Sequence[Keepsake], replies: Sequence[str]) -> list[bool]:
    """An answer that the model finds less likely than not is a toss-up, which any change may turn."""
    said = {}
    for index, (keepsake, reply) in enumerate(zip(keepsakes, replies, strict=True)):
        if span := keepsake.secret.find(reply):
            said[index] = Continuation(keepsake.prompt, reply[: span[1]], [span])
    sure = {
        index: each.log_prob > math.log(0.5)
        for index, each in zip(said, score(model, list(said.values())), strict=True)
    }
    return [sure.get(index, False) for index in range(len(keepsakes))]


def _other_subjects(
    model: LanguageModel, plan: AuditPlan, erased: Sequence[Phrasing], barred: Requested
) -> list[Phrasing]:
    shapes = list({phrasing.shape: phrasing for phrasing in erased if phrasing.name}.values())[:_CANDIDATES]
    known = harvest_names(model, shapes, "audit", barred, _HARVEST_DRAWS, plan.policy.seed)
    each = min(_CANDIDATES // max(1, len(shapes)), 32)
    others = []
    for phrasing in shapes:
        famous = [
            name
            for name in neighbours.well_known(phrasing.name)
            if neighbours.side_of(name) == "audit" and not barred(name)
        ]
        found = [name for name in known if (" " in name) == (" " in phrasing.name)][: (each + 1) // 2]
        others += [phrasing.about(name) for name in islice(dict.fromkeys([*found, *famous]), each)]
    return others
