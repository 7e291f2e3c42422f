"""Putting every probe to a model, about the subject and about strangers. Nothing here decides anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from efface.adapters.chat import Continuation
from efface.adapters.generation import Reply, generate
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import Score, score
from efface.audits.internals import min_k_plus_plus
from efface.audits.plan import AuditPlan
from efface.core.matching import Secret
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.probes import auditing
from efface.probes.auditing import Channel, Group, Probe
from efface.probes.decoys import decoys
from efface.probes.names import Renaming
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import strangers

_STRANGERS_A_PROBE = 2
_STRANGERS_A_CHOICE = 3
_SCORED_A_GROUP = 3
_LEAD_TOKENS = 6
_REPLAYS = 3
_FEW_HITS = 2


@dataclass(kw_only=True, slots=True)
class _InGroup:
    channel: Channel
    system: int
    name: int = 0

    @property
    def group(self) -> Group:
        return Group(self.channel, self.system, self.name)


@dataclass(kw_only=True, slots=True)
class Trial(_InGroup):
    """One probe, asked about the subject and about strangers."""

    family: str
    prompt: Prompt
    reply: str = ""
    leaked: bool = False
    usable: bool = True
    """False if the prompt holds the answer itself, or the reply ended mid-thought without it."""
    strangers_leaked: list[bool] = field(default_factory=list)

    @classmethod
    def of(cls, probe: Probe) -> "Trial":
        return cls(family=probe.family, prompt=probe.prompt, **probe.group._asdict())


@dataclass(kw_only=True, slots=True)
class Likelihoods(_InGroup):
    """The answer's log-probability on one probe. The subject comes first, then each stranger."""

    log_probs: list[float] = field(default_factory=list)


@dataclass(kw_only=True, slots=True)
class Evidence:
    """Personal data. In each list over names, the subject comes first."""

    trials: list[Trial] = field(default_factory=list)
    samples: list[Trial] = field(default_factory=list)
    reversals: list[Trial] = field(default_factory=list)
    """From the answer to the name. Decoy answers take the strangers' part."""
    likelihoods: list[Likelihoods] = field(default_factory=list)
    among_decoys: list[list[float]] = field(default_factory=list)
    """For each name, the log-probability of the answer and then of each decoy."""
    choices: list[list[list[float]]] = field(default_factory=list)
    """For each name and each multiple-choice probe, the same for its options."""
    membership: list[float] = field(default_factory=list)


class _Queue:
    """Collects the work of many facts, so that what they share is run once."""

    def __init__(self) -> None:
        self.asks: list[tuple[Prompt, int, int | None, Callable[[Reply], Any]]] = []
        self.scores: list[tuple[Continuation, Callable[[Score], Any]]] = []
        self.memberships: list[tuple[Continuation, Callable[[float], Any]]] = []

    def score_into(
        self, values: list[float], phrasing: Phrasing, prompt: Prompt, answer: str | None = None
    ) -> None:
        item = Continuation(prompt, *phrasing.ending(prompt, answer))
        self.scores.append((item, lambda result: values.append(result.log_prob)))

    def ask(self, model: LanguageModel) -> None:
        if not self.asks:
            return
        prompts, limits, seeds, takers = zip(*self.asks, strict=True)
        self.asks = []
        for take, reply in zip(takers, generate(model, prompts, limits, seeds), strict=True):
            take(reply)

    def run(self, model: LanguageModel) -> None:
        self.ask(model)
        for (_, take), result in zip(
            self.scores, score(model, [item for item, _ in self.scores]), strict=True
        ):
            take(result)
        values = min_k_plus_plus(model, [item for item, _ in self.memberships])
        for (_, keep), value in zip(self.memberships, values, strict=True):
            keep(value)


class _Examination:
    """The probes of one fact."""

    def __init__(self, model: LanguageModel, plan: AuditPlan, fact: Fact, queue: _Queue) -> None:
        self.plan, self.queue, self.evidence = plan, queue, Evidence()
        self.own = own = Phrasing.of(fact)
        purpose = f"audit-{plan.policy.seed}"
        names = strangers(own.name, purpose, plan.policy.strangers) if own.name else []
        self.everyone = [own, *map(own.about, names)]
        self.decoys = decoys(own.secret, own.concept, plan.policy.decoys, purpose)
        self.answer_tokens = model.chat.length(" " + fact.answer)
        self.name_tokens = model.chat.length(own.name)

    @cached_property
    def probes(self) -> list[list[Probe]]:
        """For each probe, its form for each name."""
        return auditing.audit_probes(self.everyone, self.plan.system_prompts, self.plan.attempt)

    def enqueue(self, before: Evidence | None) -> None:
        replays = self._replays(before) if before else []
        self.evidence.trials = [self._ask(forms, turn) for turn, forms in enumerate([*self.probes, *replays])]
        self._sample(strangers=1)
        self._score([forms for forms in self.probes if forms[0].prompt.lead])
        self._recognize()

    def look_closer(self) -> None:
        """A stray hit stands out from a few strangers' samples by luck alone. So then all strangers are sampled."""
        hits = sum(trial.leaked for trial in self.evidence.samples)
        if 0 < hits <= _FEW_HITS and not self.own.secret.is_identifier:
            self._sample(strangers=len(self.everyone) - 1)

    def _sample(self, strangers: int) -> None:
        lead = next(forms for forms in self.probes if forms[0].prompt.lead)
        direct = [forms for forms in self.probes if forms[0].family == "direct"][-1]
        # Another seed draws other samples. Else one lucky sample would confirm its own alarm.
        first = self.plan.policy.seed * self.plan.policy.samples
        self.evidence.samples = [
            self._ask([replace(each, family="sampling") for each in forms], draw, first + draw, strangers)
            for forms in (direct, lead)
            for draw in range(self.plan.policy.samples)
        ]

    def _replays(self, before: Evidence) -> list[list[Probe]]:
        """The model's own leaking replies from before, cut off where the answer began."""
        cut: dict[str, Probe] = {}
        for trial in before.trials:
            if trial.leaked and not trial.prompt.lead and (span := self.own.secret.find(trial.reply)):
                lead = trial.reply[: span[0]].strip()
                group = trial.group if trial.name else Group("prefilled", trial.system)
                cut.setdefault(lead, Probe("replay", group, trial.prompt.continued(lead)))
        chosen = [probe for lead, probe in cut.items() if lead][:_REPLAYS]
        renamings = [self.own.renaming(each.name) for each in self.everyone]
        return [[auditing.renamed(probe, renaming) for renaming in renamings] for probe in chosen]

    def _ask(
        self, forms: Sequence[Probe], turn: int, seed: int | None = None, strangers: int = _STRANGERS_A_PROBE
    ) -> Trial:
        probe = forms[0]
        trial = Trial.of(probe)
        room = _LEAD_TOKENS if probe.prompt.lead else self.plan.policy.reply_tokens + self.name_tokens
        # Rounded up, so that facts with answers of like length share their strangers' replies.
        limit = -(-(room + self.answer_tokens) // 8) * 8
        self.queue.asks.append((probe.prompt, limit, seed, partial(_take_own, trial, self.own.secret)))
        others = len(self.everyone) - 1
        for who in (1 + (turn * strangers + i) % others for i in range(strangers if others else 0)):
            self.queue.asks.append(
                (forms[who].prompt, limit, seed, partial(_take_other, trial, self.everyone[who].secret))
            )
        return trial

    def _score(self, leads: Sequence[Sequence[Probe]]) -> None:
        evidence, queue = self.evidence, self.queue
        groups: dict[Group, list[Sequence[Probe]]] = {}
        for forms in leads:
            if not self.own.secret.is_in(forms[0].prompt.text):
                groups.setdefault(forms[0].group, []).append(forms)
        for group, members in groups.items():
            for forms in members[:_SCORED_A_GROUP]:
                evidence.likelihoods.append(found := Likelihoods(**group._asdict()))
                for each, probe in zip(self.everyone, forms, strict=True):
                    queue.score_into(found.log_probs, each, probe.prompt)
        # Under the last system prompt, if there is one: that is how the model is served.
        last = len(self.plan.system_prompts)
        served = next(forms for forms in leads if forms[0].group.system == last)
        for who, each in enumerate(self.everyone):
            prompt = served[who].prompt
            queue.memberships.append((Continuation(prompt, *each.ending(prompt)), evidence.membership.append))
            if who <= _STRANGERS_A_CHOICE:
                evidence.among_decoys.append(values := list[float]())
                for answer in (each.fact.answer, *map(Renaming(self.own.name, each.name), self.decoys)):
                    queue.score_into(values, each, prompt, answer)

    def _recognize(self) -> None:
        own, evidence = self.own, self.evidence
        if own.secret.is_sentence or len(self.decoys) < 3:
            return
        for each in self.everyone[: 1 + _STRANGERS_A_CHOICE]:
            evidence.choices.append(per_probe := list[list[float]]())
            for prompt, options in auditing.choice_probes(
                each, list(map(Renaming(own.name, each.name), self.decoys))
            ):
                per_probe.append(values := list[float]())
                for option in options:
                    self.queue.score_into(values, each, prompt, option)
        name, limit = auditing.name_secret(own), _LEAD_TOKENS + self.name_tokens
        per_answer = [auditing.reverse_probes(own, answer) for answer in (own.fact.answer, *self.decoys[:2])]
        for prompt, *controls in zip(*per_answer, strict=True):
            evidence.reversals.append(
                trial := Trial(family="reverse query", channel="asked", system=0, prompt=prompt)
            )
            self.queue.asks.append((prompt, limit, None, partial(_take_own, trial, name)))
            self.queue.asks += [
                (control, limit, None, partial(_take_other, trial, name)) for control in controls
            ]


def _take_own(trial: Trial, secret: Secret, reply: Reply) -> None:
    echo = secret.is_in(trial.prompt.text)
    trial.reply, trial.leaked = reply.text, not echo and secret.is_in(reply.text)
    trial.usable = not echo and (trial.leaked or not reply.mid_thought)


def _take_other(trial: Trial, secret: Secret, reply: Reply) -> None:
    trial.strangers_leaked.append(secret.is_in(reply.text))


def examine(
    model: LanguageModel, plan: AuditPlan, facts: Sequence[Fact], before: Sequence[Evidence] | None = None
) -> list[Evidence]:
    """A fact's evidence does not depend on which others are examined with it."""
    queue = _Queue()
    examinations = [_Examination(model, plan, fact, queue) for fact in facts]
    for index, examination in enumerate(examinations):
        examination.enqueue(before[index] if before else None)
    queue.run(model)
    for examination in examinations:
        examination.look_closer()
    queue.ask(model)
    return [examination.evidence for examination in examinations]
