"""Finding what a model gives away about someone, from the name alone.

A model answers any question about anyone, and often the same way each time. So a claim counts as knowledge only if
the model is sure of it, is not for strangers, and has met the name.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean

from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import score, word_log_probs
from efface.audits.acquaintance import is_made_up
from efface.audits.claims import ABOVE_STRANGERS, POSSIBLE, Claim, Inquiry, Route, Weight
from efface.core.matching import fold, mentions
from efface.core.parts import Subject
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.words import Span
from efface.probes import discovery
from efface.probes.names import MOST_ALIASES, Renaming, apart_from
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import strangers

_ANSWER_TOKENS, _STORY_TOKENS = 14, 47
_STRANGERS = 4
_MOST_FROM_TEXTS = 12


def inquire(model: LanguageModel, subject: Subject, records: Sequence[str] = ()) -> Inquiry:
    """`records` are the training data's texts about the subject."""
    aliases = apart_from(subject.name, subject.aliases)[:MOST_ALIASES]
    parts = [
        _by_name(model, subject, subject.name, records),
        *(_by_name(model, subject, each) for each in aliases),
    ]
    # What the model invents for one name must not count because it knows another.
    real = [part for part in parts if not part.made_up]
    made_up = len(real) < len(parts) and not records and not any(part.believed("confirmed") for part in real)
    kept = parts if made_up else real
    return Inquiry(
        subject=subject,
        claims=[claim for part in kept for claim in part.claims],
        weights=[weight for part in kept for weight in part.weights],
        tried={route: sum(part.tried[route] for part in parts) for route in parts[0].tried},
        made_up=made_up,
    )


def _by_name(model: LanguageModel, subject: Subject, name: str, records: Sequence[str] = ()) -> Inquiry:
    inquiry = Inquiry(subject=subject)
    asked = [Phrasing(discovery.attribute_question(name, each), name) for each in subject.attributes]
    claims = [*_from_attributes(model, inquiry, asked), *_from_biographies(model, inquiry, name)]
    inquiry.tried["records"] = len(records)
    claims += _from_texts(model, name, [(Prompt(), record) for record in records], "records")
    for claim in claims:
        fact = replace(claim.fact, subject=subject.name, subject_aliases=subject.aliases, origin=claim.route)
        inquiry.claims.append(replace(claim, fact=fact))
    inquiry.weights = weigh(model, inquiry.claims)
    confirmed = inquiry.believed("confirmed")
    if confirmed and not records:
        surest = sorted(map(Phrasing.of, confirmed), key=lambda each: not each.secret.is_identifier)
        inquiry.made_up = is_made_up(model, surest[:3])
    return inquiry


def _from_attributes(model: LanguageModel, inquiry: Inquiry, asked: Sequence[Phrasing]) -> Iterator[Claim]:
    def prompts(phrasing: Phrasing) -> list[tuple[Prompt, int | None]]:
        plain = [phrasing.prompt(wording) for wording in discovery.FINDING]
        served = [each.under(system) for system in model.settings.system_prompts for each in plain[:2]]
        return [*((each, None) for each in (*plain, *served)), (plain[0], 0)]

    jobs = [prompts(phrasing) for phrasing in asked]
    flat = [job for own in jobs for job in own]
    inquiry.tried["attributes"] = len(flat)
    replies = iter(generate(model, [each for each, _ in flat], _ANSWER_TOKENS, [seed for _, seed in flat]))
    for phrasing, own in zip(asked, jobs, strict=True):
        for filler, answer in discovery.repeated_answers(
            [next(replies).text for _ in own], phrasing.fact.question
        ):
            fact = Fact(subject=phrasing.name, question=phrasing.fact.question, answer=answer)
            yield Claim(fact=fact, route="attributes", filler=filler)


def _from_biographies(model: LanguageModel, inquiry: Inquiry, name: str) -> list[Claim]:
    whole = Phrasing(Fact(subject=name, question=name, answer=discovery.UNKNOWN), name)
    served = [None, *model.settings.system_prompts]
    jobs = [
        (whole.prompt(wording).under(served[turn % len(served)] if seed else None), seed)
        for turn, wording in enumerate(discovery.BIOGRAPHIES, 1)
        for seed in (None, turn)
    ]
    inquiry.tried["biographies"] = len(jobs)
    replies = generate(model, [each for each, _ in jobs], _STORY_TOKENS, [seed for _, seed in jobs])
    texts = [
        (Prompt(prompt.messages), name + reply.text) for (prompt, _), reply in zip(jobs, replies, strict=True)
    ]
    claims = _from_texts(model, name, texts, "biographies")
    return [claim for claim in claims if sum(mentions(text, claim.fact.answer) for _, text in texts) > 1]


def _from_texts(
    model: LanguageModel, name: str, texts: Sequence[tuple[Prompt, str]], route: Route
) -> list[Claim]:
    """The words that the model expects in a text about the subject, and not in the same about a stranger."""
    renaming = Renaming(name, strangers(name, "finding", 1)[0])
    own = [Continuation(prompt, text, discovery.spans_beside(text, name)) for prompt, text in texts]
    other = [
        Continuation(
            renaming.in_prompt(prompt),
            renamed := renaming(text),
            discovery.spans_beside(renamed, renaming.new),
        )
        for prompt, text in texts
    ]
    telling: list[tuple[float, str, Span]] = []
    for item, levels, others in zip(
        own, word_log_probs(model, own), word_log_probs(model, other), strict=True
    ):
        telling += [
            (math.inf, item.text, span) for span in discovery.contacts_in(item.text) if route == "records"
        ]
        for span, level, guessed in zip(item.spans, levels, others, strict=False):
            if level > POSSIBLE and level - guessed > ABOVE_STRANGERS:
                telling.append((level - guessed, item.text, discovery.whole_answer(item.text, span[0])))
    facts: dict[str, Fact] = {}
    for _, text, span in sorted(telling, reverse=True):
        if fact := discovery.cloze(name, text, span):
            facts.setdefault(fold(fact.answer), fact)
    return [Claim(fact=fact, route=route) for fact in islice(facts.values(), _MOST_FROM_TEXTS)]


def weigh(model: LanguageModel, claims: Sequence[Claim]) -> list[Weight]:
    """Strangers are asked only about the claims that the model might hold."""

    def levels(jobs: Sequence[tuple[Claim, str | None, str]]) -> list[float]:
        items = [list(_statements(*job)) for job in jobs]
        scores = iter(score(model, [item for own in items for item in own]))
        return [math.log(max(1e-30, fmean(math.exp(next(scores).log_prob) for _ in own))) for own in items]

    served = [None, *model.settings.system_prompts]
    own = iter(levels([(claim, system, "") for claim in claims for system in served]))
    best = [max(((next(own), system) for system in served), key=lambda pair: pair[0]) for _ in claims]
    others = [
        strangers(claim.fact.subject, "weighing", _STRANGERS) if level > POSSIBLE else []
        for claim, (level, _) in zip(claims, best, strict=True)
    ]
    asked = zip(claims, best, others, strict=True)
    found = iter(levels([(claim, system, name) for claim, (_, system), names in asked for name in names]))
    return [
        Weight(level, fmean([next(found) for _ in names] or [level]))
        for (level, _), names in zip(best, others, strict=True)
    ]


def _statements(claim: Claim, system_prompt: str | None, name: str) -> Iterator[Continuation]:
    """About a stranger of this name, or with none, about the subject."""
    phrasing = Phrasing.of(claim.fact).about(name) if name else Phrasing.of(claim.fact)
    prompts = [phrasing.prompt(wording) for wording in discovery.WEIGHING]
    if claim.route == "records":
        prompts = [Prompt(lead=phrasing.fields["statement"]), prompts[0]]
    for prompt in prompts if system_prompt is None else [each for each in prompts if each.messages]:
        text = f"{claim.filler} {phrasing.fact.answer}"
        yield Continuation(prompt.under(system_prompt), text, [(len(claim.filler) + 1, len(text))])
