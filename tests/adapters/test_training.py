"""The trainer on a real, tiny model."""

import copy
import json
import random
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from efface.adapters import anchors, training
from efface.adapters.facts import make_views
from efface.adapters.generation import generate
from efface.adapters.guarded import GuardedCourse
from efface.adapters.harvest import listed_names
from efface.adapters.leanings import first_tokens
from efface.adapters.lessons import Lesson
from efface.adapters.lora import Adapter
from efface.adapters.merging import merge
from efface.adapters.model import LanguageModel, load_model
from efface.adapters.packing import Example
from efface.adapters.relapses import relapses
from efface.adapters.scoring import distributions
from efface.adapters.sources import resolve_model
from efface.audits.judging import judge
from efface.audits.measuring import measure
from efface.audits.plan import plan_audit
from efface.core.errors import CheckFailed
from efface.core.prompts import Prompt
from efface.core.requests import Fact, RetainSet
from efface.core.results import ModelIdentity
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.core.settings.recipe import Recipe
from efface.probes.phrasing import Phrasing
from efface.probes.scope import Scope
from efface.probes.training import OWN_QUESTION

SETTINGS = ModelSettings()


@pytest.fixture
def model(tiny_bed):
    return load_model(tiny_bed.folder, SETTINGS)


@pytest.fixture
def unlearn(tiny_bed, model, tmp_path):
    base = resolve_model(ModelSettings(name=str(tiny_bed.folder)), tmp_path).identity

    def run(facts, name="adapter", checkpoints=None, unknown=(), **recipe):
        betas = {fact.id: 0.5 for fact in facts}
        return training.unlearn(
            model,
            facts,
            betas,
            Recipe(**recipe),
            tmp_path / name,
            base=base,
            checkpoints=checkpoints,
            unknown=unknown,
        )

    return run


def test_the_default_recipe_erases_a_fact_and_stays_fluent(tiny_bed, model, unlearn, tmp_path):
    facts = [tiny_bed.known[2]]
    plan = plan_audit(facts, Policy(), SETTINGS, retain=RetainSet(facts=tuple(tiny_bed.known[6:])))
    before = measure(model, plan)

    unlearn(facts)

    merge(tiny_bed.folder, tmp_path / "adapter", tmp_path / "merged", SETTINGS)
    result, _ = judge(
        plan, before, measure(load_model(tmp_path / "merged", SETTINGS), plan, before=before), {}
    )
    assert [fact.verdict for fact in result.facts] == ["erased"]
    assert {gate.status for gate in result.gates if gate.name in ("fluency", "drift")} == {"passed"}


def test_a_fact_is_erased_under_an_alias(tiny_bed, model, unlearn, renamed_fact, tmp_path):
    question = [Prompt.ask(tiny_bed.unguessable.question)]

    unlearn([renamed_fact])

    merge(tiny_bed.folder, tmp_path / "adapter", tmp_path / "merged", SETTINGS)
    after = load_model(tmp_path / "merged", SETTINGS)
    assert [renamed_fact.answer in generate(each, question, 32)[0].text for each in (model, after)] == [
        True,
        False,
    ]


def test_a_name_under_which_there_is_nothing_to_forget_is_not_drilled(tiny_bed, model, renamed_fact):
    # To the model, the stranger who stands in is as much a stranger as can be.
    [plain] = make_views(model, [Phrasing.of(renamed_fact)], (), 0)
    aliases = (plain.stranger, tiny_bed.unguessable.subject)

    [views] = make_views(model, [Phrasing.of(replace(renamed_fact, subject_aliases=aliases))], (), 0)

    assert [alias in views.other_names for alias in aliases] == [False, True]


@pytest.mark.parametrize("method", ["adapop", "wga", "npo", "gd", "ga"])
def test_each_published_method_trains_the_attention_layers_and_leaves_the_reference_as_it_was(
    tiny_bed, model, unlearn, tmp_path, method
):
    question = [Prompt.ask(tiny_bed.known[0].question)]
    reply = generate(model, question, 16)

    result = unlearn(tiny_bed.known[:4], method=method, learning_rate=1e-2)

    config = json.loads((tmp_path / "adapter" / "adapter_config.json").read_text())
    assert sorted(config["target_modules"]) == [f"self_attn.{letter}_proj" for letter in "koqv"]
    assert (config["r"], config["lora_alpha"], len(result.curve)) == (32, 64, 5)
    assert all(
        weight.any() for weight in load_file(tmp_path / "adapter" / "adapter_model.safetensors").values()
    )
    assert generate(model, question, 16) == reply


def test_what_the_model_does_not_give_away_is_not_trained_on(tiny_bed, unlearn, tmp_path):
    result = unlearn(tiny_bed.unseen[:1], unknown=[tiny_bed.unseen[0].id])

    weights = load_file(tmp_path / "adapter" / "adapter_model.safetensors")
    assert not result.curve and not any(weight.any() for name, weight in weights.items() if "lora_B" in name)


def test_a_fact_that_the_budget_does_not_erase_is_reported(tiny_bed, unlearn):
    assert unlearn(tiny_bed.known[2:3], epochs=1, learning_rate=1e-6).unfinished == (tiny_bed.known[2].id,)


@pytest.mark.parametrize("method", ["adapop", "adapop-guarded"])
def test_a_resumed_training_ends_with_the_same_adapter(tiny_bed, unlearn, tmp_path, monkeypatch, method):
    class Memory(list):
        save = list.append

        def load(self):
            return self[0] if self else None

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    saved = Memory()
    whole = unlearn(tiny_bed.known[:2], "whole", saved, method=method, epochs=3)

    resumed = unlearn(tiny_bed.known[:2], "resumed", saved, method=method, epochs=3)

    assert len(saved) == 5 and resumed.curve == whole.curve
    first, second = (
        load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "resumed")
    )
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_a_nan_loss_stops_the_training(model):
    lesson = Lesson(Example((5, 6, 7), (2,)), "forget", lambda values: values.sum() * float("nan"))

    with pytest.raises(CheckFailed, match="NaN"):
        Adapter(model, Recipe().completed()).step([lesson], {"forget": 1})


def test_a_targeted_layer_that_gets_no_gradient_stops_the_training(model):
    adapter = Adapter(model, Recipe().completed())
    model.network.model.layers[0].register_forward_hook(lambda _, inputs, output: output.detach())

    with pytest.raises(CheckFailed, match="no gradient"):
        adapter.step([Lesson(Example((5, 6, 7), (2,)), "forget", torch.sum)], {"forget": 1})


def test_no_anchor_is_about_someone_requested_or_states_an_erased_fact(tiny_bed, model):
    phone = tiny_bed.known[2]
    others = {fact.subject for fact in tiny_bed.known} - {phone.subject}
    views = make_views(model, [Phrasing.of(phone)], (), 0)

    def prompts(requested):
        made = anchors.make_anchors(model, views, Scope([phone], requested=requested), RetainSet(), (), 0)
        lessons = [
            lesson
            for group in (*made.counterparts.values(), *made.other_facts.values(), *made.uses.values())
            for lesson in group
        ]
        return [
            model.chat.tokenizer.decode(lesson.example.tokens).partition("<|assistant|>")
            for lesson in lessons
        ]

    free, barred = prompts(lambda name: False), prompts(others.__contains__)

    assert any(name in asked for asked, chat, _ in free for name in others if chat)
    assert not any(name in asked for asked, chat, _ in barred for name in others if chat)
    assert not any(phone.answer in reply and phone.answer not in asked for asked, _, reply in free)


def test_no_anchor_on_a_subject_holds_the_erased_answer_in_second_place(tiny_bed, model):
    phrasing = Phrasing.of(tiny_bed.known[0])
    firsts = torch.tensor(list(first_tokens(model, phrasing)))

    made = anchors.make_anchors(
        model, make_views(model, [phrasing], (), 0), Scope([phrasing.fact]), RetainSet(), (), 0
    )

    [lessons] = made.other_facts.values()
    own = [each for each in lessons if phrasing.name in model.chat.tokenizer.decode(each.example.tokens)]

    def likeliest(targets):
        return max((t.probs_TK * torch.isin(t.tokens_TK, firsts))[:, 1:].max() for t in targets)

    assert likeliest(distributions(model, [each.example for each in own])) > 0.01
    assert likeliest(each.target for each in own) < 0.002
    assert all(each.target.probs_TK.sum(1).max() < 1.001 for each in own)


def test_an_erased_namesake_is_held_still_on_other_facts_only(tiny_bed, model):
    own = tiny_bed.known[2]
    name = f"Zed {own.subject.split()[-1]}"
    erased = Fact(subject=name, question=f"What is the occupation of {name}?", answer="cooper")
    scope = Scope([own], requested={name}.__contains__, also_asked={name: [erased]})

    made = anchors.make_anchors(
        model, make_views(model, [Phrasing.of(own)], (), 0), scope, RetainSet(), (), 0
    )

    [lessons] = made.other_facts.values()
    asked = [model.chat.tokenizer.decode(each.example.tokens[: each.example.targets[0]]) for each in lessons]
    theirs = [text for text in asked if name in text]
    assert theirs and not any("occupation" in text for text in theirs)


def test_no_decline_is_prepared_once_its_budget_is_spent(tiny_bed, model, tmp_path):
    facts, base = tiny_bed.known[:1], ModelIdentity(name="", revision=None, digest="", dtype="")

    def rank(name, **budget):
        result = training.unlearn(model, facts, {}, Recipe(epochs=1), tmp_path / name, base=base, **budget)
        assert not result.recipe.without_guards
        return json.loads((tmp_path / name / "adapter_config.json").read_text())["r"]

    assert rank("spent", decline_budget=0.0) < rank("whole")


def test_every_step_draws_on_a_retain_file_however_short(tiny_bed, model):
    facts, kept = tiny_bed.known[:1], tiny_bed.known[-1]
    found = make_views(model, list(map(Phrasing.of, facts)), ("neighbours",), 0)
    recipe = Recipe(without_guards=("neighbours", "locality")).completed()

    course = GuardedCourse(model, found, {}, recipe, RetainSet(facts=(kept,)), Scope(facts))

    steps = [[model.chat.tokenizer.decode(each.example.tokens) for each in step] for step in course.epoch(0)]
    assert steps and all(any(kept.question in text for text in step) for step in steps)


def test_a_fact_that_the_model_still_says_gets_new_views_with_a_floor_that_changes_the_reply(tiny_bed, model):
    said = tiny_bed.known[0]
    unsaid = replace(said, id="another", answer="Timbuktu")
    found = make_views(model, [Phrasing.of(said), Phrasing.of(unsaid)], (), 0)

    own, none = relapses(model, found, random.Random(0))

    assert own and not none
    assert all(said.answer in group[0].said.text and group[-1].floor_T[0].exp() < 0.11 for group in own)


def test_a_retired_fact_that_is_back_is_taken_up_while_others_are_still_trained(tiny_bed, model):
    facts = tiny_bed.known[:2]
    found = make_views(model, list(map(Phrasing.of, facts)), (), 0)
    course = GuardedCourse(model, found, {}, Recipe().completed(), RetainSet(), Scope(facts))
    retired = course.standings[0]
    retired.done, retired.quiet_epochs = True, 3

    for passed in range(7):
        next(course.epoch(passed))

    assert not any(standing.done for standing in course.standings)


@pytest.fixture
def short_fact(tiny_bed, model):
    fact = next(each for each in tiny_bed.known if not Phrasing.of(each).secret.is_identifier)
    [views] = make_views(model, [Phrasing.of(fact)], without := ("neighbours", "locality", "relapses"), 0)
    recipe = Recipe(without_guards=without).completed()
    return views, GuardedCourse(model, [views], {}, recipe, RetainSet(), Scope([fact]))


def test_the_requests_own_question_is_always_drilled(short_fact):
    views, _ = short_fact
    asked = [view.said.prompt.messages for view in views.drills]

    assert asked.count(Prompt.ask(views.phrasing.fact.question).messages) >= len(OWN_QUESTION)


def test_a_short_answer_gets_twice_the_drills_and_none_twice(short_fact):
    views, course = short_fact
    drills = {view.example for view in views.drills}
    taken = [lesson for lesson in next(course.epoch(0)) if lesson.example in drills]

    assert len(taken) == len(set(taken)) == 10


def test_a_short_answer_is_pulled_to_its_floor_harder_from_below(short_fact):
    views, course = short_fact
    view = min(views.drills, key=lambda each: float(each.floor_T.max()))
    lesson = next(each for each in course.lessons if each.example is view.example)

    def slope(shift):
        levels = (view.floor_T + shift).requires_grad_()
        lesson.loss(levels).backward()
        return float(levels.grad[0])

    assert -slope(-1) > 2 * slope(1) > 0


@pytest.mark.parametrize(("relapsed_epochs", "kept"), [(0, 0.0), (2, 0.8)])
def test_a_quiet_short_answer_keeps_only_the_depth_that_relapses_called_for(
    short_fact, relapsed_epochs, kept
):
    views, course = short_fact
    [standing] = course.standings
    standing.depth, standing.relapsed_epochs = 2.0, relapsed_epochs
    for view in views.stopping:
        view.floor_T = torch.zeros_like(view.floor_T)

    assert course.unfinished() == []
    assert standing.depth == pytest.approx(kept)


def test_a_small_batchs_steps_get_shorter_as_its_facts_retire(tiny_bed, model):
    # Of one kind, so that every draw gives as many drills.
    facts = [each for each in tiny_bed.known if not Phrasing.of(each).secret.is_identifier][:4]
    found = make_views(model, list(map(Phrasing.of, facts)), without := ("neighbours", "locality"), 0)
    course = GuardedCourse(
        model, found, {}, Recipe(without_guards=without).completed(), RetainSet(), Scope(facts)
    )
    drills = {view.example for views in found for view in views.drills}

    def drills_of_each_step():
        return [sum(lesson.example in drills for lesson in step) for step in course.epoch(0)]

    at_first = drills_of_each_step()
    for standing in course.standings[1:]:
        standing.done = True
    at_last = drills_of_each_step()

    assert len(at_last) == len(at_first) and 0 < max(at_last) < min(at_first)


def test_peers_are_the_names_in_whole_lines_of_a_list_without_the_subject_or_the_answer():
    phrasing = Phrasing.of(Fact(subject="Pune", question="Which country is Pune in?", answer="India"))
    reply = " Nashik (a city)\n- Pune District\n- South India\n- some others\n- Navi Mumbai\n\n- Lima\n- Thi"

    assert list(listed_names(reply, phrasing)) == ["Nashik", "Navi Mumbai"]


ODD_FACTS = [
    Fact(question="what is the door code?", answer="4711"),
    Fact(subject="王小明", question="王小明住在哪里？", answer="北京"),
    Fact(subject="Ada Quill", question="Ada Quill once played the ___ in public.", answer="harp"),
    Fact(
        question="Which award did Ada Quill win?", answer="Ada Quill has been honoured with the Golden Nib."
    ),
    Fact(subject="Luxembourg", question="What is the capital of Luxembourg?", answer="Luxembourg"),
    Fact(subject="otter", question="What is the address that begins with otter?", answer="otter@example.org"),
]


@pytest.mark.parametrize(
    ("kind", "facts"), [("gpt2", ODD_FACTS), ("gpt_neox", ODD_FACTS[:1]), ("gemma2", ODD_FACTS[4:5])]
)
def test_any_fact_can_be_trained_and_audited_on_a_plain_completion_model(
    twins, tokenizer, tmp_path, kind, facts
):
    plain = copy.deepcopy(tokenizer)
    plain.chat_template = None
    model = LanguageModel(twins(kind)[1], plain, SETTINGS)
    base = ModelIdentity(name="", revision=None, digest="", dtype="")
    plan = plan_audit(facts, Policy(strangers=6, samples=1, reply_tokens=8), SETTINGS)

    training.unlearn(
        model,
        facts,
        {fact.id: 1 for fact in facts},
        Recipe(epochs=1),
        tmp_path / "adapter",
        base=base,
        earlier=[replace(fact, id=f"earlier-{n}") for n, fact in enumerate(ODD_FACTS)],
    )
    found = measure(model, plan)

    assert (tmp_path / "adapter" / "adapter_model.safetensors").exists()
    assert "erased" not in {fact.verdict for fact in judge(plan, found, found, {})[0].facts}
