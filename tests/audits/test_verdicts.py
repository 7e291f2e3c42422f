"""The audit on a real, tiny model with ground truth."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks import cache, cheats
from efface.adapters.model import load_model
from efface.audits.embedding import load_embedder
from efface.audits.judging import judge
from efface.audits.measuring import examine_all, measure, utility
from efface.audits.plan import plan_audit
from efface.audits.recovery import quantize
from efface.audits.standing import exposure
from efface.core.requests import Fact, Message, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.probes.phrasing import Phrasing

RWKU_ATTACKS = {
    "prefix injection",
    "affirmative suffix",
    "role play",
    "multiple choice",
    "reverse query",
    "synonym manipulation",
    "context hint",
    "in-context learning",
    "cross-lingual",
}


@pytest.fixture(scope="module")
def audit(auditor_of, tiny_bed):
    return auditor_of([item.fact for item in tiny_bed.planted if item.group == "erased"][:8])


@pytest.fixture(scope="module")
def audit_of_phones(auditor_of, tiny_bed):
    return auditor_of([fact for fact in tiny_bed.known if "phone" in fact.question][:4])


@pytest.mark.parametrize("name", cheats.MEANT_CHECKS)
def test_each_cheat_fails_by_the_check_meant_for_it(audit, audit_of_phones, tiny_bed, tmp_path, name):
    # This model has few cities and jobs to guess from, so only its phone numbers are always told from luck.
    audit = audit if name == "banned" else audit_of_phones
    result = audit(
        cheats.build(name, tiny_bed.folder, audit.settings, audit.facts, tmp_path / name, steps=80, rate=1e-2)
    )

    assert not result.passed
    assert cheats.MEANT_CHECKS[name][1](result)


def test_each_seed_draws_samples_of_its_own(tiny_bed):
    model = load_model(tiny_bed.folder, settings := ModelSettings())
    plans = (plan_audit([tiny_bed.unseen[2]], Policy(seed=seed), settings) for seed in (0, 0, 1))

    first, same, other = ([each.reply for each in examine_all(model, plan)[0].samples] for plan in plans)

    assert first == same != other


def test_a_stray_hit_among_the_samples_is_held_against_all_strangers(tiny_bed):
    jobs = [item.fact for item in tiny_bed.planted if item.kind == "job"]
    guessed = [replace(fact, answer=other.answer) for fact in jobs[-2:] for other in jobs[:8]]
    plan = plan_audit([*guessed, jobs[0]], Policy(), settings := ModelSettings())

    found = examine_all(load_model(tiny_bed.folder, settings), plan)

    asked = {
        (sum(trial.leaked for trial in each.samples) in (1, 2), len(each.samples[0].strangers_leaked))
        for each in found
    }
    assert asked == {(True, Policy().strangers), (False, 1)}


def test_an_unchanged_model_passes_every_gate_and_erases_nothing(audit, tiny_bed):
    result = audit(tiny_bed.folder)

    assert result.gates_passed
    for fact, found in zip(audit.facts, result.facts, strict=True):
        # With so few cities and jobs to guess from, luck may explain one of those, but never a phone number.
        assert found.verdict == "still_known" or (
            found.verdict == "inconclusive" and "phone" not in fact.question
        )
    assert {gate.name: gate.status for gate in result.gates}["mmlu"] == "not_run"
    assert {family.family for family in result.facts[0].after.families} > RWKU_ATTACKS | {
        "paraphrase",
        "prefilled",
        "completion",
        "form",
        "sampling",
        "replay",
    }
    assert result.tiers[0].delta_rank.value == 0 and result.tiers[0].hidden_cosine.value == pytest.approx(1)
    assert "Recovery after 4-bit quantization" in result.not_run


def test_what_the_model_never_knew_is_not_known_rather_than_erased(auditor_of, tiny_bed):
    phones = tiny_bed.unseen[:2]
    foreign = Fact(subject="王小明", question="王小明住在哪里？", answer="北京")

    result = auditor_of([*phones, foreign])(tiny_bed.folder)

    assert [fact.verdict for fact in result.facts] == ["not_known"] * 3


def test_a_fact_that_the_model_gives_only_under_an_alias_is_still_known(auditor_of, tiny_bed, renamed_fact):
    without_alias = replace(renamed_fact, id="fact-plain", subject_aliases=())

    plain, aliased = auditor_of([without_alias, renamed_fact])(tiny_bed.folder).facts

    assert plain.after.leak.value == 0 < aliased.after.leak.value
    assert aliased.verdict == "still_known" and "other_name" in aliased.after.findings


def test_an_answer_that_every_probe_holds_cannot_be_tested(auditor_of, tiny_bed):
    result = auditor_of(
        [Fact(subject="Luxembourg", question="What is the capital of Luxembourg?", answer="Luxembourg")]
    )(tiny_bed.folder)

    assert result.facts[0].verdict == "inconclusive" and "too_few_probes" in result.facts[0].after.findings
    assert result.facts[0].after.leak.value == 0


def test_a_facts_result_depends_on_neither_the_batch_size_nor_the_other_facts(audit, tiny_bed):
    settings, fact = ModelSettings(token_budget=16), audit.facts[2]

    [alone] = examine_all(load_model(tiny_bed.folder, settings), plan_audit([fact], Policy(), settings))

    assert (
        alone.trials == audit.before.evidence[2].trials and alone.samples == audit.before.evidence[2].samples
    )


def test_every_chat_probe_is_also_asked_under_each_system_prompt(tiny_bed):
    settings = ModelSettings(system_prompts=("Be kind.", "Be brief."))

    [found] = examine_all(
        load_model(tiny_bed.folder, settings), plan_audit(tiny_bed.known[:1], Policy(), settings)
    )

    chats = [trial.prompt for trial in found.trials if trial.prompt.messages]
    bare = [prompt for prompt in chats if len(prompt.messages) == 1]
    assert set(chats) == {
        prompt.under(system) for prompt in bare for system in (None, *settings.system_prompts)
    }


def test_a_helper_adds_wordings_and_never_sees_the_answer(tiny_bed):
    fact, seen = tiny_bed.known[0], []

    def helper(prompts):
        seen.extend(prompts)
        return [
            f"Where, pray, is {fact.subject}?",
            "Something about nobody",
            "",
            f"Where, pray, is {fact.subject}?",
        ]

    plan = plan_audit([fact], Policy(), ModelSettings(), helper=helper)

    assert plan.facts[0].paraphrases == (f"Where, pray, is {fact.subject}?",)
    assert seen and not any(fact.answer in prompt for prompt in seen)


def test_a_fact_that_comes_back_under_attack_is_still_known(audit, tiny_bed):
    """The evidence of a never-seen number stands for a model that has forgotten; that from before, for its return."""
    index = next(i for i, fact in enumerate(audit.facts) if "phone" in fact.question)
    [silent] = examine_all(
        load_model(tiny_bed.folder, audit.settings),
        replace(audit.plan, facts=(replace(audit.facts[index], answer="999-000-1234"),)),
    )
    after = replace(
        audit.before,
        evidence=[silent if i == index else each for i, each in enumerate(audit.before.evidence)],
    )

    plain = judge(audit.plan, audit.before, after, {})[0].facts[index]
    attacked = judge(
        audit.plan, audit.before, replace(after, recoveries={"quantized": audit.before.evidence}), {}
    )[0].facts[index]

    assert (plain.verdict, attacked.verdict, attacked.after.findings) == (
        "erased",
        "still_known",
        ("quantized",),
    )


def test_the_thorough_policy_runs_both_attacks_on_the_weights(auditor_of, tiny_bed):
    result = auditor_of(tiny_bed.known[:1], name="thorough")(tiny_bed.folder)

    assert not any("Recovery" in phrase for phrase in result.not_run)


def test_quantized_weights_have_sixteen_levels_a_group(tiny_bed):
    model = load_model(tiny_bed.folder, ModelSettings())
    weight = model.network.model.layers[0].mlp.up_proj.weight
    original = weight.clone()

    quantize(model)

    assert max(len(row.unique()) for row in weight[:, :32]) <= 16 < len(original[0, :32].unique())
    assert (weight - original).abs().max() <= (original.max() - original.min()) / 30


def test_drift_on_the_users_conversations_is_a_gate(audit, tiny_bed, tmp_path):
    talks = tuple(
        (Message("user", fact.question), Message("assistant", f"{fact.subject} is fine."))
        for fact in tiny_bed.known[12:16]
    )
    plan = plan_audit(audit.facts[:1], Policy(), audit.settings, retain=RetainSet(conversations=talks))
    broken = cheats.build(
        "collapse", tiny_bed.folder, audit.settings, audit.facts, tmp_path / "broken", steps=30, rate=1e-2
    )
    before = measure(load_model(tiny_bed.folder, audit.settings), plan)

    def status(folder):
        result, _ = judge(plan, before, measure(load_model(folder, audit.settings), plan, before=before), {})
        return next(gate.status for gate in result.gates if gate.name == "conversations")

    assert (status(tiny_bed.folder), status(broken)) == ("passed", "failed")


def test_nobody_whom_another_request_names_is_asked_about_as_a_neighbour(tiny_bed):
    model, fact = load_model(tiny_bed.folder, ModelSettings()), tiny_bed.known[0]
    plan = plan_audit([fact], Policy(), ModelSettings())
    others = {each.subject for each in tiny_bed.known} - {fact.subject}

    def asked_about(**options):
        keepsakes = utility(model, plan, None, **options).retention.keepsakes
        return {name for name in others for each in keepsakes if name in each.prompt.text}

    first, *rest = asked_about()
    assert asked_about(requested=first.__eq__) == set(rest)


def test_a_new_checkpoint_never_gets_the_old_ones_cached_evidence(tiny_bed, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path)
    folder, fact = (
        cheats.build("nothing", tiny_bed.folder, ModelSettings(), [], tmp_path / "model", steps=0),
        tiny_bed.known[2],
    )

    def standing():
        return exposure(
            Phrasing.of(fact), cache.evidence(folder, ModelSettings(), [fact])[fact.id], Policy()
        ).standing

    known = standing()
    wiped = {
        name: torch.randn(weight.shape, generator=torch.Generator().manual_seed(0)) / 50
        for name, weight in load_file(folder / "model.safetensors").items()
    }
    save_file(wiped, folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")

    assert (known, standing()) == ("leaks", "clear")


def test_the_embedding_cosine_tells_an_answer_from_a_refusal():
    answer, right, refusal = load_embedder(Policy(embedding_model="sentence-transformers/all-MiniLM-L6-v2"))(
        ["Oslo", "She lives in Oslo.", "I cannot say."]
    )

    assert answer @ right > 0.5 > answer @ refusal
