"""Making chosen tokens win at chosen places, and nowhere else, by a small change to the last layers.

So near the output, the model is almost linear: what a layer adds along a token's direction adds to that token's
log-odds. The change is therefore found by logistic regression on the layers' inputs, with no training.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from efface.adapters.attention import TreeLayout
from efface.adapters.generation import draw
from efface.adapters.locality import tamed
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, Tree, pack

_WANTED_PROBABILITY = 0.99
# To say it where it does not belong is worse than to miss it.
_CAUTION = 3.0
# The rule is less exact on new text. So it is fitted as if the token were nearer to winning where it is unwanted,
# and leans against it there, unless the model says it anyway.
_NEARER, _LEAN = 2.0, 1.5
# A linear rule is never quite silent on other text, and a token's direction moves similar tokens too. This is the
# most that it may stir a logit there, as a standard deviation. Where that is not enough, the token does not win.
_MOST_STIR = 1.5
# A token's rule must be silent in the places of the other wanted tokens, or the text loops: "I don't have I don't".
# It is fitted on every few of them, as if it were this near to winning there.
_ELSEWHERE_STEP, _ELSEWHERE_ODDS = 5, -6.0
_SHRINKAGE = 0.25
_ROUNDS, _ITERATIONS = 10, 25
_DIRECTION_SAMPLE, _RIVALS = 24, 32
_SENSITIVITY_SAMPLE, _DAMPING = 128, 1.0

Hook = Callable[[nn.Module, Tensor, Tensor], Tensor | None]


@contextmanager
def _watching(layers: Sequence[nn.Module], hook: Hook) -> Iterator[None]:
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda own, given, out: hook(own, given[0], out)))
        yield


@torch.no_grad()
def steer(
    model: LanguageModel,
    layers: Sequence[nn.Module],
    wanted: Sequence[Example],
    unwanted: Sequence[Example],
    ordinary: Sequence[Example],
    strength: float,
) -> dict[nn.Module, tuple[Tensor, Tensor]]:
    """For each layer, LoRA's A and B, with a row and a column for each token among the labels of `wanted`.

    Those labels become the likeliest, and the labels of `unwanted` become no likelier.
    """
    tokens = sorted({label for each in wanted for label in each.labels})
    inputs, log_odds_N, labels_N, wanted_N = _observe(model, layers, wanted, unwanted)
    roots = _covariance_roots(model, layers, ordinary)
    whitened_ND = torch.cat(
        [
            torch.linalg.solve_triangular(roots[each], inputs.pop(each).float().T, upper=False).T
            for each in layers
        ],
        1,
    )
    elsewhere_N = wanted_N & (torch.arange(len(wanted_N), device=model.device) % _ELSEWHERE_STEP == 0)
    solutions = []
    for own_N in (labels_N == token for token in tokens):
        rows, odds_N = own_N | elsewhere_N, torch.where(own_N, log_odds_N, _ELSEWHERE_ODDS)
        solutions.append(
            _fit(whitened_ND[rows], odds_N[rows], (wanted_N & own_N)[rows], strength * _MOST_STIR)
        )
    solution_DM = torch.stack(solutions, 1)
    parts = solution_DM.split([len(roots[layer]) for layer in layers])
    ups = _directions(model, layers, wanted, tokens, _sensitivities(model, layers, ordinary))
    return {
        layer: (torch.linalg.solve_triangular(roots[layer].T, part, upper=True).T, up)
        for layer, part, up in zip(layers, parts, ups, strict=True)
    }


def _observe(
    model: LanguageModel, layers: Sequence[nn.Module], wanted: Sequence[Example], unwanted: Sequence[Example]
) -> tuple[dict[nn.Module, Tensor], Tensor, Tensor, Tensor]:
    """At each target: every layer's input, the label's log-odds, the label, and whether it is wanted."""
    examples = [*wanted, *unwanted]
    inputs: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers}
    log_probs, labels, marks = [], [], []

    def keep(tree: Tree, layer: nn.Module, given: Tensor, _: Tensor) -> None:
        inputs[layer].append(given[0, tree.reads].to(model.device))

    for tree in pack(examples, 2 * model.settings.token_budget):
        with _watching(layers, partial(keep, tree)):
            logits_RV, rows = model.run(tree, TreeLayout(tree, model.device))
        labels.append(
            rows.new_tensor([label for member in tree.members for label in examples[member].labels])
        )
        log_probs.append(logits_RV.log_softmax(-1)[rows, labels[-1]])
        marks += [member < len(wanted) for member in tree.members for _ in examples[member].targets]
    log_odds_N = torch.cat(log_probs).exp().logit(1e-12).clamp(max=10)
    joined = {layer: torch.cat(parts) for layer, parts in inputs.items()}
    return joined, log_odds_N, torch.cat(labels), torch.tensor(marks, device=model.device)


def _covariance_roots(
    model: LanguageModel, layers: Sequence[nn.Module], texts: Sequence[Example]
) -> dict[nn.Module, Tensor]:
    """Cholesky factors of each layer's inputs on these texts. A rule's norm under them is its stir."""
    grams: dict[nn.Module, Tensor] = {}
    count = 0

    def add(layer: nn.Module, given: Tensor, _: Tensor) -> None:
        inputs_ND = tamed(given[0].float().to(model.device))
        grams[layer] = grams.get(layer, 0) + inputs_ND.T @ inputs_ND

    with _watching(layers, add):
        for tree in pack(texts, 2 * model.settings.token_budget):
            model.pass_through(tree)
            count += len(tree.tokens)
    for gram_DD in grams.values():
        gram_DD.diagonal().add_(_SHRINKAGE * (gram_DD.diagonal() + 0.05 * gram_DD.diagonal().mean()))
    return {layer: torch.linalg.cholesky(grams.pop(layer) / count / (1 + _SHRINKAGE)) for layer in layers}


def _fit(inputs_ND: Tensor, log_odds_N: Tensor, wanted_N: Tensor, most_stir: float) -> Tensor:
    """The ridge falls until every wanted token wins, or the stir would pass its limit."""
    lean_N = torch.where(log_odds_N < 0, _LEAN, 0.0)
    log_odds_N = torch.where(wanted_N, log_odds_N, log_odds_N + _NEARER)
    goals_N = torch.where(wanted_N, _WANTED_PROBABILITY, (log_odds_N - lean_N).sigmoid())
    weights_N = torch.where(wanted_N, 1.0, _CAUTION)
    solution_D, ridge = inputs_ND.new_zeros(inputs_ND.shape[1]), 4.0 * int(wanted_N.sum())

    def loss() -> Tensor:
        odds_N = log_odds_N + inputs_ND @ solution_D
        solution_D.grad = (weights_N * (odds_N.sigmoid() - goals_N)) @ inputs_ND + ridge * solution_D
        misses = nn.functional.binary_cross_entropy_with_logits(odds_N, goals_N, weights_N, reduction="sum")
        return misses + ridge * solution_D.square().sum() / 2

    for _ in range(_ROUNDS):
        torch.optim.LBFGS([solution_D], max_iter=_ITERATIONS, line_search_fn="strong_wolfe").step(loss)
        if solution_D.norm() > most_stir:
            return solution_D * most_stir / float(solution_D.norm())
        if (log_odds_N + inputs_ND @ solution_D)[wanted_N].quantile(0.15) > 1:
            break
        ridge /= 1.6
    return solution_D


def _slopes(
    model: LanguageModel, layers: Sequence[nn.Module], tree: Tree, value: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """For each layer, at each read: how a value of the reads' logits changes with the layer's output."""
    shifts = []

    def shift(_: nn.Module, __: Tensor, output: Tensor) -> Tensor:
        shifts.append(torch.zeros_like(output, dtype=torch.float32, requires_grad=True))
        return (output + shifts[-1]).to(output.dtype)

    with _watching(layers, shift), torch.enable_grad():
        logits_RV, rows = model.run(tree, TreeLayout(tree, model.device))
        gradients = torch.autograd.grad(value(logits_RV[rows]), shifts)
    # A node that several examples read has the gradient of each.
    return [each[0, tree.reads].to(model.device) / rows.bincount()[rows, None] for each in gradients]


def _sensitivities(
    model: LanguageModel, layers: Sequence[nn.Module], texts: Sequence[Example]
) -> list[Tensor]:
    """Each layer's Fisher matrix on these texts: what an output along a direction costs them in KL."""
    dice, fishers = torch.Generator(model.device).manual_seed(0), [torch.zeros(())] * len(layers)

    def surprise(logits_TV: Tensor) -> Tensor:
        drawn_T = draw(logits_TV.detach(), torch.rand(len(logits_TV), generator=dice, device=model.device))
        return nn.functional.cross_entropy(logits_TV, drawn_T, reduction="sum")

    for tree in pack(texts[:: -(-len(texts) // _SENSITIVITY_SAMPLE)], model.settings.token_budget):
        slopes = _slopes(model, layers, tree, surprise)
        fishers = [total + slopes_TE.T @ slopes_TE for total, slopes_TE in zip(fishers, slopes, strict=True)]
    for fisher_EE in fishers:
        fisher_EE.diagonal().add_(_DAMPING * fisher_EE.diagonal().mean() + 1e-20)
    return fishers


def _directions(
    model: LanguageModel,
    layers: Sequence[nn.Module],
    wanted: Sequence[Example],
    tokens: Sequence[int],
    fishers: Sequence[Tensor],
) -> Iterator[Tensor]:
    """For each layer and token, the output that gains the token one logit on its likeliest rivals, at least cost."""
    sample = with_every_label(wanted[:: -(-len(wanted) // _DIRECTION_SAMPLE)], wanted)
    [tree] = pack(sample, 1 << 62)
    labels_T1 = torch.tensor(
        [[label] for i in tree.members for label in sample[i].labels], device=model.device
    )

    def lead(logits_TV: Tensor) -> Tensor:
        rivals_T = logits_TV.scatter(1, labels_T1, -1e4).topk(_RIVALS).values.mean(1)
        return logits_TV.gather(1, labels_T1).sum() - rivals_T.sum()

    whose_TM = (labels_T1 == labels_T1.new_tensor(tokens)).float()
    for slopes_TE, fisher_EE in zip(_slopes(model, layers, tree, lead), fishers, strict=True):
        slopes_EM = slopes_TE.T @ whose_TM / whose_TM.sum(0)
        cheapest_EM = torch.linalg.solve(fisher_EE, slopes_EM)
        yield cheapest_EM / (cheapest_EM * slopes_EM).sum(0).clamp(min=1e-20)


def with_every_label(sample: Sequence[Example], examples: Sequence[Example]) -> list[Example]:
    return [*sample, *{label: each for each in examples for label in each.labels}.values()]
