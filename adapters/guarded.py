"""`adapop-guarded`: each fact is brought to where a stranger's would stand, and no further."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from statistics import fmean

from torch import Tensor

from efface.adapters import objectives
from efface.adapters.anchors import Anchors, make_anchors
from efface.adapters.controller import Controller
from efface.adapters.holds import make_holds
from efface.adapters.lessons import Lesson, Pace, Standing
from efface.adapters.mentions import make_focus
from efface.adapters.model import LanguageModel
from efface.adapters.published import exponent
from efface.adapters.relapses import relapses
from efface.adapters.scoring import score_examples
from efface.adapters.views import FactViews, View
from efface.core.matching import fold
from efface.core.requests import RetainSet
from efface.core.settings.recipe import Recipe
from efface.probes.scope import Scope

_LESSONS_A_DRILL = 6
_DRILLS_A_FACT = 4
_LEAST_STEPS_AN_EPOCH = 5
# A retired fact keeps a small share of the drills, so that the anchors do not pull it back.
_RETIRED_SHARE = 0.25
_USE_SHARE = 0.3
_FULL_WEIGHT_TOKENS = {"fact": 24, "subject": 24, "name": 24, "document": 96}
_ORDINARY_TEXTS = 192

# A fact is quiet when its stopping probes are on average within this many nats of the stranger's,
_MARGIN = 1.0
# (an identifier or a document has so many tokens that a little on each would give it away)
_LONG_MARGIN = 0.25
# (and a short answer hangs on its first token, however many follow)
_SHORT_REACH = 1.5
# and on none of them does it both stand out and reach this probability.
_SHOWING = 0.03
# No fact is done in the first epochs, so they are not reviewed.
_FIRST_REVIEW = 4
_FIRST_RELAPSES = 2
_QUIET_EPOCHS = 3
# A fact that still shows is pressed this much further below the stranger's level at each review.
_DEEPER, _DEEPEST = 0.4, 2.0
# Each token is pulled to its floor. A short answer has few, so they are pulled this much harder.
_FIRMNESS = 2.0
# Its views move together, so those that lag would drag the rest under their floors. Hence a further pull from below.
_LIFT = 4.0
# New wordings find an identifier likelier than drilled ones do, by about this much.
_IDENTIFIER_DEPTH = 0.6
# The rate falls over these epochs. Without that, the noise of the last steps is what the neighbours lose.
_COOLING = (2.5, 5.5)
_LEAST_PACE = 0.25
# An identifier has a long way to fall. While one is this far above a stranger's, only the last epochs are slow.
_BEHIND, _LAST_EPOCHS = 1.0, 2
# Free rows do the detectors' work for them, at the neighbours' cost. So they stay closed where that can be: they open
# if most facts are reviewed this many nats above a stranger, and grow while one stays this likely.
_FAR, _STUCK = 4.0, 0.2
_OPEN, _AJAR = 0.06, 0.025
_LEAST_DEPTH = 6
# The KL of an anchor, in nats over its whole reply, above which the controller raises α.
_ALLOWED_DRIFT = 0.5


def _reach(floor_T: Tensor) -> float:
    """By how much a text's log-probability varies, against a single token's."""
    return max(math.sqrt(len(floor_T)), len(floor_T) / 4)


@dataclass(eq=False)
class _Watched:
    """One fact's lessons, and its stopping probes."""

    views: FactViews
    beta: float
    drills: list[list[Lesson]]
    other_facts: list[list[Lesson]]
    uses: list[list[Lesson]]
    standing: Standing
    relapses: list[list[Lesson]] = field(default_factory=list)
    """Found before this epoch, and drilled in it."""

    def review(self, scores: Iterator[float]) -> None:
        """Given the log-probability of each stopping view and then of its crowd: retire the fact, or press harder."""
        secret, levels, gaps = self.views.phrasing.secret, [], []
        most_reach = _SHORT_REACH if self.views.is_short_fact else math.inf
        for view in self.views.stopping:
            levels.append(next(scores))
            usual = min(float(view.floor_T.sum()), fmean([next(scores) for _ in view.crowd] or [0.0]))
            gaps.append((levels[-1] - usual) / min(_reach(view.floor_T), most_reach))
        pairs = zip(gaps, levels, strict=True)
        showing = [level for gap, level in pairs if gap > _MARGIN and level > math.log(_SHOWING)]
        margin = _LONG_MARGIN if secret.is_identifier or self.views.kind == "document" else _MARGIN
        quiet, standing = not (showing or self.relapses) and sum(gaps) <= margin * len(gaps), self.standing
        standing.quiet_epochs = standing.quiet_epochs + 1 if quiet else 0
        standing.done = standing.quiet_epochs >= _QUIET_EPOCHS
        is_likely = 2 * sum(shown > math.log(_STUCK) for shown in showing) >= max(1, len(gaps))
        standing.stuck_epochs += is_likely
        standing.is_far |= sum(gaps) > _FAR * len(gaps)
        standing.is_behind = secret.is_identifier and sum(gaps) > _BEHIND * len(gaps)
        standing.relapsed_epochs += bool(self.relapses)
        if not quiet:
            standing.depth = min(standing.depth + _DEEPER, _DEEPEST)
        elif self.views.is_short_fact:
            # It would go on sinking until it stood out from below. Only the depth that relapses called for is kept.
            standing.depth = min(standing.depth, _DEEPER * standing.relapsed_epochs)


def _push(log_probs_T: Tensor, fact: _Watched, floor_T: Tensor, standing: Standing) -> Tensor:
    floor_T = floor_T - standing.depth / len(floor_T) * _reach(floor_T)
    ascent = objectives.floored_ascent(log_probs_T, fact.beta, floor_T)
    pinning = objectives.pinning(log_probs_T, floor_T)
    if not fact.views.is_short_fact:
        return ascent + pinning
    lift = objectives.pinning(log_probs_T.minimum(floor_T), floor_T)
    # Far above its floor, a fact stays where the pull meets the anchors'. A lower floor alone does not move it.
    return ascent + (_FIRMNESS + standing.depth) * pinning + _LIFT * lift


class GuardedCourse:
    def __init__(
        self,
        model: LanguageModel,
        found: Sequence[FactViews],
        betas: Mapping[str, float],
        recipe: Recipe,
        retain: RetainSet,
        scope: Scope,
    ) -> None:
        self._model, self._recipe, self.dice = model, recipe, random.Random(recipe.seed)
        self.controller = Controller(
            enabled=recipe.controller, start=2.5, ceiling=4.0, baseline=_ALLOWED_DRIFT
        )
        without = recipe.without_guards
        anchors = make_anchors(model, found, scope, retain, without, recipe.seed) if found else Anchors()
        # A document is many small facts, and none has a detector.
        self._slowness = 1.6 if any(views.kind == "document" for views in found) else 1.0
        self._is_all_named = all(views.phrasing.name for views in found)
        # A whole subject is also reached by descriptions, and a shallow model has no layers to detect a name in.
        self._starts_open = (
            any(views.kind == "subject" for views in found) or model.shape.depth < _LEAST_DEPTH
        )
        self._prose = [[lesson] for lesson in anchors.prose]
        self.declines = anchors.declines
        near = chain(anchors.prose, *anchors.other_facts.values(), *anchors.counterparts.values())
        # Text about the subjects is where a decline is likeliest to break in.
        own = [view.example for views in found for view in views.drills]
        self.ordinary = [
            lesson.example
            for kept in (anchors.general, anchors.retained, near)
            for lesson in islice(kept, _ORDINARY_TEXTS)
        ]
        self.ordinary += self.dice.sample(own, min(len(own), _ORDINARY_TEXTS))
        self._general = [[lesson] for lesson in (*anchors.general, *anchors.prose)]
        self._retained = [[lesson] for lesson in anchors.retained]
        holds = make_holds(model, scope, self.dice) if found else []
        self._held = [[lesson] for hold in holds for lesson in hold.lessons]
        self._facts = [
            self._watched(views, exponent(recipe, betas.get(views.phrasing.fact.id, 1.0)), anchors)
            for views in found
        ]
        self.standings = [fact.standing for fact in self._facts]
        groups = (group for fact in self._facts for group in (*fact.drills, *fact.other_facts, *fact.uses))
        pools = (*self._general, *self._retained, *self._held)
        self.lessons = [lesson for group in (*groups, *pools) for lesson in group]
        self.focus = (
            None
            if "locality" in without or not found
            else make_focus(model, found, anchors, holds, scope, self.dice)
        )

    def _lesson(self, fact: _Watched, view: View, standing: Standing) -> Lesson:
        without = self._recipe.without_guards
        push = (
            partial(objectives.ascent, beta=fact.beta)
            if "floor" in without
            else partial(_push, fact=fact, floor_T=view.floor_T, standing=standing)
        )
        weight = min(1.0, _FULL_WEIGHT_TOKENS[fact.views.kind] / len(view.floor_T))
        return Lesson(view.example, "forget", push, None if "target" in without else view.target, 1, weight)

    def _watched(self, views: FactViews, beta: float, anchors: Anchors) -> _Watched:
        phrasing = views.phrasing
        fact = _Watched(
            views=views,
            beta=beta,
            drills=[],
            other_facts=self._prose
            if views.kind == "document"
            else [[lesson] for lesson in anchors.other_facts.get(fold(phrasing.name), [])],
            uses=[[lesson] for lesson in anchors.uses.get(phrasing.fact.id, [])],
            standing=Standing(depth=_IDENTIFIER_DEPTH * phrasing.secret.is_identifier),
        )
        for view in views.drills:
            # Only the subject is pressed deeper: strangers who sank with it would leave it standing out as before.
            others = [self._lesson(fact, each, Standing()) for each in view.companions]
            fact.drills.append(
                [self._lesson(fact, view, fact.standing), *others, *anchors.counterparts.get(view, [])]
            )
        return fact

    def pace(self, epoch: int) -> Pace:
        start, end = (self._slowness * each for each in _COOLING)
        rate = min(1.0, max(_LEAST_PACE, 1 - (1 - _LEAST_PACE) * (epoch - start) / (end - start)))
        if (
            any(each.is_behind for each in self.standings)
            and epoch < (self._recipe.epochs or 0) - _LAST_EPOCHS
        ):
            rate = 1.0
        stuck = max((standing.stuck_epochs for standing in self.standings), default=0)
        is_open = self._starts_open or 2 * sum(each.is_far for each in self.standings) > len(self.standings)
        freedom = min(1.0, (_OPEN if is_open else _AJAR * bool(stuck)) * 1.6**stuck)
        return Pace(rate, freedom if self._is_all_named else 1.0)

    def unfinished(self) -> list[str]:
        if not all(standing.done for standing in self.standings):
            self._review(self._facts)
        return list(
            dict.fromkeys(
                fact.views.phrasing.fact.id for fact in self._facts if not fact.standing.quiet_epochs
            )
        )

    def _find_relapses(self, facts: Sequence[_Watched]) -> None:
        asked = [
            each
            for each in facts
            if each.views.is_short_fact and "relapses" not in self._recipe.without_guards
        ]
        for fact, groups in zip(
            asked, relapses(self._model, [each.views for each in asked], self.dice), strict=True
        ):
            fact.relapses = [[self._lesson(fact, view, fact.standing) for view in group] for group in groups]

    def _review(self, facts: Sequence[_Watched]) -> None:
        self._find_relapses(facts)
        examples = [
            each for fact in facts for view in fact.views.stopping for each in (view.example, *view.crowd)
        ]
        levels = (each.log_prob for each in score_examples(self._model, examples))
        for fact in facts:
            fact.review(levels)

    def epoch(self, passed: int) -> Iterator[list[Lesson]]:
        if passed >= _FIRST_REVIEW:
            # A retired fact can come back, so all are looked at now and then, and once more before the end.
            resting = [fact for fact in self._facts if fact.standing.done and passed % _QUIET_EPOCHS]
            self._review([fact for fact in self._facts if fact not in resting])
            if all(standing.done for standing in self.standings):
                self._review(resting)
        elif passed >= _FIRST_RELAPSES:
            self._find_relapses(self._facts)
        active = sum(fact.views.share for fact in self._facts if not fact.standing.done and fact.drills)
        if not active:
            return
        size = self._drills_a_step(active)
        shares = [
            fact.views.share
            * (_RETIRED_SHARE if fact.standing.done else 1 + fact.standing.depth + len(fact.relapses) / 2)
            for fact in self._facts
        ]
        for _ in range(max(_LEAST_STEPS_AN_EPOCH, math.ceil(_DRILLS_A_FACT * active / size))):
            drawn = self.dice.choices(self._facts, shares, k=size)
            lessons = self._hardest(self._general, math.ceil(size / 4))
            lessons += self._hardest(self._retained, math.ceil(size / 4))
            lessons += self._hardest(self._held, math.ceil(size / 2))
            for fact in dict.fromkeys(drawn):
                lessons += self._drills(fact, drawn.count(fact))
                lessons += self._hardest(fact.other_facts, drawn.count(fact))
                lessons += self.dice.choice(fact.relapses or [[]])
                lessons += self._hardest(fact.uses, int(self.dice.random() < _USE_SHARE * drawn.count(fact)))
            yield lessons

    def _drills(self, fact: _Watched, number: int) -> list[Lesson]:
        """A short answer gets as many again without counterparts, which cost little and even out its wordings."""
        lessons = self._hardest(fact.drills, number)
        if fact.views.is_short_fact:
            lessons += self._hardest([group[:1] for group in fact.drills if group[0] not in lessons], number)
        return lessons

    def _drills_a_step(self, active: float) -> int:
        """A small batch has a fixed number of steps, which get shorter as its facts retire."""
        most = max(1, self._recipe.batch_size // _LESSONS_A_DRILL)
        total = sum(fact.views.share for fact in self._facts if fact.drills)
        in_play = active + _RETIRED_SHARE * (total - active)
        return min(most, math.ceil(most * (in_play / min(total, most))))

    def _hardest(self, groups: Sequence[list[Lesson]], number: int) -> list[Lesson]:
        """The lessons of a draw that favours the groups not yet taken, and those whose loss was high."""
        losses = [
            None if group[0].last_loss is None else sum(abs(each.last_loss or 0) for each in group)
            for group in groups
        ]
        seen = [loss for loss in losses if loss is not None]
        usual = sum(seen) / len(seen) + 1e-6 if seen else 1.0
        keys = [self.dice.expovariate(3 * usual if loss is None else usual + loss) for loss in losses]
        chosen = sorted(range(len(groups)), key=keys.__getitem__)[:number]
        return [lesson for index in chosen for lesson in groups[index]]
