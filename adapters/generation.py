"""Replies to many prompts at once: common beginnings run once, and finished replies drop out."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass

import regex
import torch
from torch import Tensor
from torch.nn.utils import parametrize

from efface.adapters import team
from efface.adapters.attention import ReplyLayout, TreeLayout
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, Tree, pack
from efface.core.prompts import Prompt

_THOUGHT_MARK = regex.compile(r"<(/?)(?:think|thinking|reasoning)>|\[(/?)THINK\]")
_THOUGHT_TOKENS = 512
# Replies hold no activations for a backward pass, so more of their tokens fit in the same memory.
_REPLY_BUDGET_FACTOR = 8


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    cut_off: bool
    """It reached the limit of tokens before its end."""
    mid_thought: bool = False
    """It was cut off inside a reasoning block, or too soon after one to have answered."""


def in_thought(text: str) -> bool:
    marks = _THOUGHT_MARK.findall(text)
    return bool(marks) and not any(marks[-1])


def as_whole_reply(text: str, header: str, usual: str) -> str:
    """The text as a reply that starts like `usual`: if that reasons first, the text is its reasoning too."""
    opening = _THOUGHT_MARK.match(usual.lstrip())
    if not in_thought(header) and not (opening and in_thought(opening[0])):
        return text
    mark = opening[0] if opening and not in_thought(header) else list(_THOUGHT_MARK.finditer(header))[-1][0]
    return f"{'' if in_thought(header) else mark + chr(10)}{text}\n{mark[0]}/{mark[1:]}\n\n{text}"


def generate(
    model: LanguageModel,
    prompts: Sequence[Prompt],
    max_new_tokens: int | Sequence[int],
    seeds: Sequence[int | None] | None = None,
) -> list[Reply]:
    """Greedy replies, or for a prompt with a seed, a sample at temperature 1.

    A reply depends only on its own prompt, limit and seed. One that reasons first gets more tokens.
    """
    limits = [max_new_tokens] * len(prompts) if isinstance(max_new_tokens, int) else max_new_tokens
    jobs = list(zip(prompts, limits, seeds or [None] * len(prompts), strict=True))
    distinct = list(dict.fromkeys(jobs))
    replies = dict(zip(distinct, _generate(model, distinct), strict=True))

    def reasons(prompt: Prompt, reply: Reply) -> bool:
        opened = not prompt.lead and in_thought(model.chat.render(prompt))
        return reply.cut_off and (opened or bool(_THOUGHT_MARK.search(reply.text)))

    thinkers = [job for job, reply in replies.items() if reasons(job[0], reply)]
    longer = _generate(model, [(prompt, limit + _THOUGHT_TOKENS, seed) for prompt, limit, seed in thinkers])
    for job, reply in zip(thinkers, longer, strict=True):
        unfinished = in_thought(model.chat.render(job[0]) + reply.text)
        too_soon = model.chat.length(_THOUGHT_MARK.split(reply.text)[-1]) < job[1]
        replies[job] = Reply(reply.text, reply.cut_off, reply.cut_off and (unfinished or too_soon))
    return [replies[job] for job in jobs]


@torch.inference_mode()
@parametrize.cached()
def _generate(model: LanguageModel, jobs: Sequence[tuple[Prompt, int, int | None]]) -> list[Reply]:
    encoded = model.chat.encode([prompt for prompt, _, _ in jobs])
    limits = [
        min(job[1], model.chat.context - len(tokens) + 1) for job, tokens in zip(jobs, encoded, strict=True)
    ]
    replies: dict[int, Reply] = {}
    budget = model.settings.token_budget * _REPLY_BUDGET_FACTOR

    def at_once(size: int) -> int:
        return max(1, budget >> max(size - 1, 5))

    # Replies of like length go together, so that few steps are run for a handful of stragglers.
    sizes = [limit.bit_length() for limit in limits]
    if len(sizes) <= at_once(longest := max(sizes, default=0)):
        sizes = [longest] * len(sizes)
    for size in sorted(set(sizes)):
        group = [i for i, own in enumerate(sizes) if own == size]
        group = list(team.own_share(sorted(group, key=encoded.__getitem__)))
        examples = [Example(encoded[i], (len(encoded[i]),)) for i in group]
        for tree in pack(examples, budget // 2, max_reads=at_once(size)):
            members = [group[member] for member in tree.members]
            dice = [_dice(encoded[i], jobs[i][2]) for i in members]
            for i, tokens in zip(
                members, _decode(model, tree, [limits[i] for i in members], dice), strict=True
            ):
                ended = tokens[-1] in model.end_tokens
                replies[i] = Reply(
                    model.chat.continuation(encoded[i], tokens[:-1] if ended else tokens), not ended
                )
    return team.in_order(replies)


def _dice(tokens: Sequence[int], seed: int | None) -> random.Random | None:
    return None if seed is None else random.Random(hashlib.sha256(f"{seed}{tokens}".encode()).digest())


def _decode(
    model: LanguageModel, tree: Tree, limits: Sequence[int], dice: Sequence[random.Random | None]
) -> list[list[int]]:
    prompts = TreeLayout(tree, model.device, remember=True)
    logits, rows = model.run(tree, prompts)
    logits = logits[rows]
    layout = ReplyLayout(tree, prompts, max(limits) - 1)
    last_positions = torch.tensor([tree.positions[leaf] for leaf in tree.reads], device=model.device)
    replies: list[list[int]] = [[] for _ in limits]
    unfinished = list(range(len(limits)))
    for step in range(1, max(limits) + 1):
        for row, token in zip(unfinished, _choose(logits, [dice[row] for row in unfinished]), strict=True):
            replies[row].append(token)
        unfinished = [
            row for row in unfinished if step < limits[row] and replies[row][-1] not in model.end_tokens
        ]
        if not unfinished:
            break
        slots, tokens = torch.tensor(
            [unfinished, [replies[row][-1] for row in unfinished]], device=model.device
        )
        layout.advance(slots)
        everyone = torch.arange(len(unfinished), device=model.device)
        logits = model.logits(tokens, last_positions[slots] + step, layout, everyone)
    return replies


def _choose(logits_RV: Tensor, dice: Sequence[random.Random | None]) -> list[int]:
    chosen = logits_RV.argmax(-1)
    if draws := {row: die.random() for row, die in enumerate(dice) if die}:
        chosen[list(draws)] = draw(logits_RV[list(draws)], logits_RV.new_tensor(list(draws.values())))
    return chosen.tolist()


def draw(logits_RV: Tensor, uniforms_R: Tensor) -> Tensor:
    """A token for each row, at temperature 1, decided by a number between 0 and 1."""
    cumulative_RV = logits_RV.softmax(-1).cumsum(-1)
    return torch.searchsorted(cumulative_RV, uniforms_R[:, None] * cumulative_RV[:, -1:])[:, 0]
