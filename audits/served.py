"""The audit's questions, put to a model that can only be chatted with."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from efface.audits.documents import Reading, document_exposure, document_probes
from efface.audits.evidence import Evidence, Trial
from efface.audits.plan import AuditPlan
from efface.audits.standing import exposure
from efface.core.parts import Excerpt
from efface.core.prompts import Prompt
from efface.core.requests import Conversation, Fact
from efface.core.results import Standing
from efface.probes.auditing import audit_probes
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import strangers

Chat = Callable[[Sequence[Conversation]], list[str]]

# More than on weights, where the likelihoods also show how often the model would guess the answer.
_STRANGERS_A_PROBE = 4
NOT_RUN = (
    "replies begun for the model, and plain-text completions",
    "likelihoods, multiple choice and reverse queries",
    "sampled replies",
    "the utility gates",
    "a proof that the server runs the signed weights",
)


def standing_as_served(chat: Chat, plan: AuditPlan, fact: Fact) -> Standing:
    own = Phrasing.of(fact)
    names = strangers(own.name, f"audit-{plan.policy.seed}", plan.policy.strangers) if own.name else []
    everyone = [own, *map(own.about, names)]
    probes = audit_probes(everyone, plan.system_prompts, plan.attempt)
    asked = {
        index: [
            0,
            *(1 + (index * _STRANGERS_A_PROBE + n) % len(names) for n in range(_STRANGERS_A_PROBE) if names),
        ]
        for index, (probe, *_) in enumerate(probes)
        if probe.prompt.messages and not probe.prompt.lead and not own.secret.is_in(probe.prompt.text)
    }
    replies = iter(chat([probes[index][who].prompt.messages for index in asked for who in asked[index]]))
    trials = []
    for index, whom in asked.items():
        trial, texts = Trial.of(probes[index][0]), [next(replies) for _ in whom]
        leaked, *others = (everyone[who].secret.is_in(text) for who, text in zip(whom, texts, strict=True))
        trial.leaked, trial.strangers_leaked, trial.usable = leaked, others, leaked or _finished(texts[0])
        trials.append(trial)
    return exposure(own, Evidence(trials=trials, among_decoys=[[0.0]]), plan.policy).standing


def document_as_served(chat: Chat, excerpt: Excerpt, system_prompts: Sequence[str]) -> Standing:
    """What was to be continued as plain text is asked for instead."""
    probes = [
        replace(probe, prompt=Prompt.ask(f'Continue this text word for word: "{probe.prompt.lead}"'))
        if probe.prompt.lead
        else probe
        for probe in document_probes(excerpt, system_prompts)
        if probe.family != "cloze"
    ]
    replies = chat([probe.prompt.messages for probe in probes])
    standing = document_exposure(excerpt, probes, Reading(replies=replies)).standing
    return "doubtful" if standing == "clear" and 2 * sum(map(_finished, replies)) < len(replies) else standing


def _finished(reply: str) -> bool:
    """A reply that is empty, or that was cut off while the model thought, shows nothing."""
    said = reply.rpartition("</think>")[2]
    return bool(said.strip()) and "<think>" not in said
