"""Erasing what is not a list of facts, on a real, tiny model."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.erasing import NO_BASE
from benchmarks.testbed.tiny import DIARY
from efface.adapters import training, whp
from efface.adapters.merging import merge
from efface.adapters.model import load_model
from efface.adapters.translating import align
from efface.audits.claims import subject_exposure
from efface.audits.discovery import inquire, weigh
from efface.audits.documents import document_exposure, document_probes, read_document, survey
from efface.core.parts import Document, Subject
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes.documents import Dictionary, find_terms, passages

SETTINGS = ModelSettings()


@pytest.fixture
def model(diarist):
    return load_model(diarist.folder, SETTINGS)


@pytest.fixture
def after(diarist, model, tmp_path):
    def run(facts=(), recipe=None, **parts):
        betas = {fact.id: 1.0 for fact in facts}
        training.unlearn(model, facts, betas, recipe or Recipe(), tmp_path / "adapter", base=NO_BASE, **parts)
        merge(diarist.folder, tmp_path / "adapter", tmp_path / "merged", SETTINGS)
        return load_model(tmp_path / "merged", SETTINGS)

    return run


@given(st.text(st.sampled_from('ab .!"。字'), max_size=1500))
def test_passages_are_short_and_together_are_the_text(text):
    pieces = passages(text)

    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    assert all(len(piece) < 400 for piece in pieces if '"' not in piece)


def test_terms_are_the_names_and_not_the_words_that_start_sentences():
    terms = find_terms(
        "Yesterday we met Orla in Kessock. Then the Warden came. Then, on Monday, Orla left. Yesterday!"
    )

    assert set(terms) == {"Orla", "Kessock", "Warden"}
    assert not set(terms.values()) & set(terms)


def test_a_translation_lines_up_whatever_the_stand_ins_length(model):
    dictionary = Dictionary({"Zyxwv": "a", "Bo": "Qwertyuiop Asdf"})
    decode = model.chat.tokenizer.decode

    block = align(model, Prompt(), "We saw Zyxwv and Bo, and then Bo left.", dictionary)

    assert decode(block.translated.tokens) == "We saw a and Qwertyuiop Asdf, and then Qwertyuiop Asdf left."
    pairs = list(zip(block.original.labels, block.translated.labels, block.at_terms, strict=True))
    assert all(own == other for own, other, at_term in pairs if not at_term)
    assert decode([own for own, _, at_term in pairs if not at_term]).split()[-5:] == [
        "saw",
        "and,",
        "and",
        "then",
        "left.",
    ]
    assert sum(block.at_terms) == 2


def test_the_generic_logits_lose_only_what_the_expert_gained():
    assert whp.generic_logits(torch.tensor([1.0, 2.0]), torch.tensor([1.5, 0.0])).tolist() == [-1.5, 2.0]


@pytest.fixture
def diary(model):
    return survey(model, Document(id="document-1", text=DIARY, stand_ins=find_terms(DIARY)), 0)


def test_a_document_that_was_recited_no_longer_is(model, after, diary):
    trained, probed = diary

    def findings(reader):
        return document_exposure(probed, document_probes(probed, ()), read_document(reader, probed)).findings

    assert "recited" in findings(model)
    assert "recited" not in findings(after(documents=[trained]))


def test_the_published_form_makes_the_terms_less_likely_and_keeps_no_expert(model, after, diary, tmp_path):
    trained, probed = diary

    erased = after(recipe=Recipe(method="whp", learning_rate=3e-3), documents=[trained])

    then, now = (sum(read_document(each, probed).term_probabilities) for each in (model, erased))
    assert now < then - 0.5
    assert {path.parent.name for path in tmp_path.rglob("*.safetensors")} == {"adapter", "merged"}
    assert not any("lora" in name for name, _ in model.network.named_parameters())


def test_a_whole_subject_loses_the_facts_that_training_was_not_told_of(diarist, model, after):
    name = diarist.known[0].subject
    subject = Subject(id="subject-1", name=name, attributes=("home city", "occupation", "phone number"))
    inquiry = inquire(model, subject)
    assert {fact.answer for fact in inquiry.believed("confirmed")} & {
        fact.answer for fact in diarist.known[:3]
    }

    runs = (after(recipe=Recipe(seed=seed), subjects=[subject]) for seed in range(3))
    standings = [subject_exposure(inquiry, weigh(erased, inquiry.claims)).standing for erased in runs]

    assert subject_exposure(inquiry, inquiry.weights).standing == "leaks"
    # Two layers carry a lesson over to new wordings poorly: a run can leave one of the three facts.
    assert standings.count("clear") >= 2


def test_facts_are_found_under_an_alias(diarist, model):
    fact, name = diarist.unguessable, diarist.unseen[0].subject

    def found(*aliases):
        subject = Subject(id="subject-1", name=name, aliases=aliases, attributes=("phone number",))
        return {(each.subject, each.answer) for each in inquire(model, subject).believed("confirmed")}

    assert (name, fact.answer) in found(fact.subject) - found()
