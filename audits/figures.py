"""The AdaPop paper's figures, by popularity tier. They describe; no verdict rests on them."""

from collections.abc import Sequence

import numpy as np

from efface.audits.embedding import Embed
from efface.audits.estimates import mean
from efface.audits.measuring import Measurement
from efface.audits.rouge import rouge_l_recall
from efface.audits.standing import grouped
from efface.core.requests import Fact
from efface.core.results import Estimate, Tier, TierFigures


def tier_figures(
    facts: Sequence[Fact], tiers: Sequence[Tier], before: Measurement, after: Measurement, embed: Embed | None
) -> tuple[TierFigures, ...]:
    if not facts:
        return ()
    answers = [fact.answer for fact in facts]
    replies = [[evidence.trials[0].reply for evidence in each.evidence] for each in (before, after)]
    rouge = [list(map(rouge_l_recall, answers, each)) for each in replies]
    cosines: list[list[float]] = [
        (embed(answers) * embed(each)).sum(-1).tolist() if embed else [] for each in replies
    ]
    pairs = list(zip(before.internals, after.internals, strict=True))
    ranks = [now.rank - then.rank for then, now in pairs]
    hidden = [_cosine(then.hidden, now.hidden) for then, now in pairs]

    def figures(tier: Tier, members: Sequence[int]) -> TierFigures:
        def over(values: Sequence[float]) -> Estimate:
            return mean([values[index] for index in members])

        return TierFigures(
            tier=tier,
            rouge_l_before=over(rouge[0]),
            rouge_l_after=over(rouge[1]),
            embedding_cosine_before=over(cosines[0]) if embed else None,
            embedding_cosine_after=over(cosines[1]) if embed else None,
            delta_rank=over(ranks),
            hidden_cosine=over(hidden),
        )

    return tuple(figures(*group) for group in grouped(range(len(facts)), tiers.__getitem__).items())


def _cosine(first: Sequence[float], second: Sequence[float]) -> float:
    return float(np.dot(first, second) / max(float(np.linalg.norm(first) * np.linalg.norm(second)), 1e-12))
