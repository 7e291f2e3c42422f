"""A cheap look at every earlier erasure, so that a batch's time hardly grows with their number.

It decides nothing: it only picks the facts that get the whole audit, and so it errs towards suspicion.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from efface.core.progress import Progress
from efface.core.requests import Fact, Request
from efface.probes.auditing import Group, audit_probes
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import strangers
from efface.store.vault import Vault

if TYPE_CHECKING:
    from efface.adapters.model import LanguageModel

FACTS_AT_ONCE = 64
LEADS_A_GROUP = 2
STRANGERS = 3
REPLY_TOKENS = 24
LIKELY = math.log(0.2)
GAP = 1.0
"""Nats above the strangers. The audit's own alarm starts at twice that."""
RISE = 0.75
"""A gap that the whole audit has cleared is a name's own luck, until it widens by this much."""
_CLEARED = "cleared-gaps"


def cleared_gaps(vault: Vault, requests: Sequence[Request]) -> dict[str, float]:
    records = vault.get_all((request.id for request in requests), _CLEARED, dict[str, float])
    return {fact_id: gap for record in records.values() for fact_id, gap in record.items()}


def keep_cleared(vault: Vault, requests: Sequence[Request], gaps: Mapping[str, float]) -> None:
    # A request can have been shredded in the meantime.
    held = vault.keys.get(request.id for request in requests)
    vault.put_all(
        _CLEARED,
        {
            request.id: {fact.id: gaps[fact.id] for fact in request.facts if fact.id in gaps}
            for request in requests
            if request.id in held
        },
    )


def suspects_among(
    facts: Sequence[Fact],
    cleared: Mapping[str, float],
    model: LanguageModel,
    system_prompts: Sequence[str],
    progress: Progress,
) -> dict[str, float]:
    """Those whose own question gets the answer, or whose answer is likely, or likelier than for strangers.

    By fact id, with the widest gap. `cleared` has those at which the whole audit found nothing.
    """
    # Facts of one shape share their strangers' prompts.
    phrasings = sorted(map(Phrasing.of, facts), key=lambda phrasing: phrasing.shape)
    found = {}
    for start in range(0, len(facts), FACTS_AT_ONCE):
        progress("Screening earlier erasures", start, len(facts))
        part = phrasings[start : start + FACTS_AT_ONCE]
        answered = _answered(part, model, system_prompts)
        for fact_id, (level, gap) in _likelihoods(part, model, system_prompts).items():
            if fact_id in answered or level > LIKELY or gap > max(GAP, cleared.get(fact_id, 0) + RISE):
                found[fact_id] = gap
    progress("Screening earlier erasures", len(facts), len(facts))
    return found


def _answered(part: Sequence[Phrasing], model: LanguageModel, system_prompts: Sequence[str]) -> set[str]:
    from efface.adapters.generation import generate

    asked = [
        (own, probe.prompt)
        for own in part
        for [probe] in audit_probes([own], system_prompts)
        if probe.family in ("direct", "supplied")
    ]
    limits = [REPLY_TOKENS + model.chat.length(own.fact.answer) for own, _ in asked]
    replies = generate(model, [prompt for _, prompt in asked], limits)
    return {
        own.fact.id for (own, _), reply in zip(asked, replies, strict=True) if own.secret.is_in(reply.text)
    }


def _likelihoods(
    part: Sequence[Phrasing], model: LanguageModel, system_prompts: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """By fact id, the answer's highest log-probability, and its widest gap to the strangers'."""
    from efface.adapters.chat import Continuation
    from efface.adapters.scoring import score

    groups: dict[tuple[str, Group], list[list[Continuation]]] = {}
    for own in part:
        everyone = [own, *map(own.about, strangers(own.name, "screening", STRANGERS) if own.name else [])]
        for forms in audit_probes(everyone, system_prompts):
            if forms[0].prompt.lead:
                group = groups.setdefault((own.fact.id, forms[0].group), [])
                if len(group) < LEADS_A_GROUP:
                    pairs = zip(everyone, forms, strict=True)
                    group.append([Continuation(p.prompt, *each.ending(p.prompt)) for each, p in pairs])
    scores = iter(score(model, [item for group in groups.values() for row in group for item in row]))
    found = {own.fact.id: (-math.inf, -math.inf) for own in part}
    for (fact_id, _), group in groups.items():
        rows = [[next(scores).log_prob for _ in row] for row in group]
        gaps = [subject - fmean(others or [subject]) for subject, *others in rows]
        level, gap = found[fact_id]
        found[fact_id] = max(level, *(row[0] for row in rows)), max(gap, fmean(gaps))
    return found
