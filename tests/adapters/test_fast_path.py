"""Every fast path gives what stock transformers gives."""

from functools import partial

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from peft import get_peft_model

from benchmarks import stock
from efface.adapters import objectives
from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.lessons import Lesson, accumulate_gradient
from efface.adapters.lora import Adapter, lora_config
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, pack
from efface.adapters.scoring import distributions, divergences, score
from efface.core.errors import InputError
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe

NAMES = [
    "Ann Lee",
    "Ann Li",
    "Bo",
    "Bo Lee-Smith of Upper Farthing",
    "Ann Lee",
    "Zoë",
    "Ann",
    "Cy",
    "Di",
    "Ed",
]
PROMPTS = [Prompt.ask(f"What is the city of {name}?") for name in NAMES] + [Prompt(lead="Ann Lee lives")]
ITEMS = [Continuation(prompt, " in Oslo." if index % 2 else " Rome") for index, prompt in enumerate(PROMPTS)]


@pytest.mark.parametrize("token_budget", [1024, 9])
def test_the_packed_gradient_is_the_padded_one(twins, family, token_budget):
    model, plain = twins(family, token_budget)
    recipe = Recipe(method="adapop", layers="all", rank=4).completed()
    ours = Adapter(model, recipe).weights
    adapted = get_peft_model(plain, lora_config(plain, recipe)).eval()
    theirs = {name: weight for name, weight in adapted.named_parameters() if weight.requires_grad}
    for name, weight in ours.items():
        theirs[name].data.copy_(weight.data.normal_(std=0.1))
    lessons = [
        Lesson(example, "forget", partial(objectives.ascent, beta=index / 10))
        if index % 3
        else Lesson(example, "retain", objectives.likelihood)
        for index, example in enumerate(model.chat.examples(ITEMS))
    ]
    weights = {"forget": 1.0, "retain": 0.5}

    accumulate_gradient(model, lessons, weights)
    stock.gradient(adapted, lessons, weights, batch_size=4)

    for name, weight in ours.items():
        assert (weight.grad - theirs[name].grad).norm() / theirs[name].grad.norm() < 1e-4, name


@pytest.mark.parametrize("token_budget", [1024, 4])
def test_greedy_replies_are_the_stock_ones_at_any_batch_size(twins, family, token_budget):
    model, plain = twins(family, token_budget)
    encoded = model.chat.encode(PROMPTS)
    expected = map(
        model.chat.continuation,
        encoded,
        stock.replies(plain, encoded, 10, model.end_tokens, batch_size=1),
        strict=True,
    )

    assert [reply.text for reply in generate(model, PROMPTS, 10)] == list(expected)


def test_a_finished_reply_drops_out_and_leaves_the_others_as_they_were(twins):
    model, _ = twins("llama")
    limits = [8 + index % 7 for index in range(len(PROMPTS))]

    assert generate(model, PROMPTS, limits) == [
        generate(model, [p], limit)[0] for p, limit in zip(PROMPTS, limits, strict=True)
    ]


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(twins):
    model, _ = twins("llama")
    together = generate(model, PROMPTS[:1] * 3 + PROMPTS[1:2], 8, [0, 1, 2, 0])

    assert len({reply.text for reply in together}) == 4
    assert together[1] == generate(model, PROMPTS[:1], 8, [1])[0]


def test_samples_follow_the_models_probabilities(twins):
    model, _ = twins("gemma")
    top = distributions(model, model.chat.examples([Continuation(PROMPTS[0], "a")]))[0]
    likeliest, expected = model.chat.tokenizer.decode(top.tokens_TK[0, 1]), float(top.probs_TK[0, 1])

    drawn = [reply.text for reply in generate(model, PROMPTS[:1] * 2000, 1, range(2000))]

    assert drawn.count(likeliest) / 2000 == pytest.approx(expected, abs=4 * (expected / 2000) ** 0.5)


def test_scores_are_the_stock_ones(twins, family):
    model, plain = twins(family)
    expected = stock.scores(plain, model.chat.examples(ITEMS), batch_size=3)

    assert [each.log_prob for each in score(model, ITEMS)] == pytest.approx(expected, abs=1e-3)


def test_a_model_does_not_diverge_from_itself_but_does_from_another(twins):
    (model, _), (other, _) = twins("llama"), twins("gpt2")
    examples = model.chat.examples(ITEMS)
    references = distributions(model, examples)

    assert max(divergences(model, examples, references)) == pytest.approx(0, abs=1e-5)
    assert min(divergences(other, examples, references)) > 0.1


@pytest.mark.parametrize("kind", ["bloom", "mamba"])
def test_a_model_that_cannot_run_on_trees_is_refused(tokenizer, kind):
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=300, hidden_size=16, num_hidden_layers=1, initializer_range=0.5
    )

    with pytest.raises(InputError, match="not supported"):
        LanguageModel(transformers.AutoModelForCausalLM.from_config(config), tokenizer, ModelSettings())


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=7), min_size=1, max_size=12), st.integers(1, 40)
)
def test_each_target_is_read_at_a_node_with_exactly_its_own_past(rows, token_budget):
    examples = [Example(tuple(row), tuple(range(1, len(row)))) for row in rows]
    trees = list(pack(examples, token_budget))

    assert sorted(member for tree in trees for member in tree.members) == list(range(len(rows)))
    for tree in trees:
        pasts = [
            [tree.tokens[node] for node in reversed([read, *tree.ancestors(read)])] for read in tree.reads
        ]
        assert pasts == [
            rows[member][:place] for member in tree.members for place in examples[member].targets
        ]
        assert len(tree.tokens) == len(set(map(tuple, pasts)))
