"""The one trainer that every method runs on."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from efface.adapters import team
from efface.adapters.checkpoints import Checkpoints, restore, snapshot
from efface.adapters.declines import Declines, teach_declines
from efface.adapters.facts import make_views
from efface.adapters.guarded import GuardedCourse
from efface.adapters.lessons import Course
from efface.adapters.linear import mixed_precision
from efface.adapters.lora import Adapter
from efface.adapters.model import LanguageModel
from efface.adapters.passages import document_views
from efface.adapters.published import PublishedCourse
from efface.adapters.subjects import subject_views
from efface.adapters.views import FactViews
from efface.adapters.whp import generic_lessons
from efface.core.parts import Excerpt, Subject
from efface.core.progress import Progress, silent
from efface.core.requests import Fact, RetainSet
from efface.core.results import ModelIdentity, Step, TrainingResult
from efface.core.settings.policy import Policy
from efface.core.settings.recipe import Recipe
from efface.probes.neighbours import Requested, nobody
from efface.probes.phrasing import Phrasing
from efface.probes.retain import without_requested
from efface.probes.scope import Scope

CHECKPOINT_SECONDS = 60.0
DECLINE_SHARE = 0.3
"""Of the drift that the policy allows, what the declines of all releases may use up between them."""
# The cheapest decline adds more drift than this, so with less left none is fitted.
_LEAST_DECLINE_BUDGET = 0.002
_FACTS_AT_ONCE = 32


@team.together
def unlearn(
    model: LanguageModel,
    facts: Sequence[Fact],
    betas: Mapping[str, float],
    recipe: Recipe,
    out: Path,
    *,
    base: ModelIdentity,
    subjects: Sequence[Subject] = (),
    documents: Sequence[Excerpt] = (),
    retain: RetainSet | None = None,
    requested: Requested = nobody,
    also_asked: Mapping[str, Sequence[Fact]] | None = None,
    earlier: Sequence[Fact] = (),
    unknown: Collection[str] = (),
    decline_budget: float = DECLINE_SHARE * Policy().max_drift,
    progress: Progress = silent,
    on_step: Callable[[Step], None] | None = None,
    checkpoints: Checkpoints | None = None,
) -> TrainingResult:
    """Write a PEFT folder to `out`. `model` is the reference, and is left as it was.

    The guarded recipe leaves alone the parts whose ids are in `unknown`: training on what the model does not
    give away could only harm it, and would mark the subject. `decline_budget` is the drift that declines may add.
    `earlier` has the facts that were erased from `model` before, which must not come back.
    """
    started, recipe = (
        time.monotonic(),
        recipe.completed(model.shape.width * model.shape.depth, bool(documents)),
    )
    whole = [subject.name for subject in subjects]
    scope = Scope(facts, whole, requested, also_asked or {}, documents, earlier)
    retain = without_requested(retain or RetainSet(), scope.facts, scope.has_no_other_facts)
    documents = [each for each in documents if each.id not in unknown]
    with mixed_precision(model.network):
        course: Course
        if recipe.method == "adapop-guarded":
            taught = recipe
            if decline_budget < _LEAST_DECLINE_BUDGET:
                taught = replace(recipe, without_guards=(*recipe.without_guards, "decline"))
            known = [subject for subject in subjects if subject.id not in unknown]
            views = _views(
                model, [fact for fact in facts if fact.id not in unknown], known, documents, taught, progress
            )
            course = guarded = GuardedCourse(model, views, betas, taught, retain, scope)
            declines, ordinary = guarded.declines, guarded.ordinary
        else:
            course = PublishedCourse(
                model, facts, betas, recipe, retain, generic_lessons(model, documents, recipe.seed)
            )
            declines, ordinary = Declines(), []
        progress("Preparing", 1, 1)
        adapter = Adapter(model, recipe, course.focus, len(declines.tokens))
        try:
            curve = train(adapter, course, recipe.epochs or 0, progress, on_step, checkpoints)
            unfinished = tuple(course.unfinished())
            drift = teach_declines(adapter, declines, ordinary, decline_budget) if declines.wanted else 0.0
            if team.leads():
                adapter.save(out, base)
        finally:
            adapter.remove()
    seconds = time.monotonic() - started
    return TrainingResult(
        recipe=recipe,
        curve=curve,
        unfinished=unfinished,
        seconds=seconds,
        hardware=model.hardware,
        decline_drift=drift,
    )


def _views(
    model: LanguageModel,
    facts: Sequence[Fact],
    subjects: Sequence[Subject],
    documents: Sequence[Excerpt],
    recipe: Recipe,
    progress: Progress,
) -> list[FactViews]:
    phrasings, without, found = list(map(Phrasing.of, facts)), recipe.without_guards, []
    names = {subject.name for subject in subjects}
    for start in range(0, len(facts), _FACTS_AT_ONCE):
        progress("Preparing", start, 2 * len(facts))
        found += make_views(model, phrasings[start : start + _FACTS_AT_ONCE], without, recipe.seed, names)
    for subject in subjects:
        known_as = [each.name for each in phrasings if each.fact.subject == subject.name]
        for name in (subject.name, *(alias for alias in subject.aliases if alias in known_as)):
            found += subject_views(model, replace(subject, name=name), phrasings, without, recipe.seed)
    return found + [views for document in documents for views in document_views(model, document, recipe.seed)]


def train(
    adapter: Adapter,
    course: Course,
    epochs: int,
    progress: Progress = silent,
    on_step: Callable[[Step], None] | None = None,
    checkpoints: Checkpoints | None = None,
) -> tuple[Step, ...]:
    first, curve = restore(adapter, course, checkpoints.load() if checkpoints is not None else None)
    adapter.set_pace(course.pace(first))
    controller, saved_at = course.controller, time.monotonic()
    for epoch in range(first, epochs):
        progress("Unlearning", epoch, epochs)
        steps_before = len(curve)
        for lessons in course.epoch(epoch):
            losses = adapter.step(lessons, {"forget": 1.0, "retain": controller.alpha})
            controller.observe(losses["retain"])
            step = Step(
                step=len(curve) + 1,
                forget_loss=losses["forget"],
                retain_loss=losses["retain"],
                alpha=controller.alpha,
                drift=controller.drift,
                active_facts=sum(not standing.done for standing in course.standings),
            )
            curve.append(step)
            if on_step:
                on_step(step)
        if len(curve) == steps_before:
            break
        controller.end_epoch()
        adapter.set_pace(course.pace(epoch + 1))
        if checkpoints is not None and team.agreed(time.monotonic() - saved_at >= CHECKPOINT_SECONDS):
            checkpoints.save(snapshot(adapter, course, epoch + 1, curve))
            saved_at = time.monotonic()
    progress("Unlearning", epochs, epochs)
    return tuple(curve)
