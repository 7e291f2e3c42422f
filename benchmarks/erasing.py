"""Erasing from a model as a batch does, without the pipeline around it. Each result is cached."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.cache import cached, code_digest, place
from efface.adapters.merging import merge
from efface.adapters.model import load_model
from efface.adapters.training import unlearn
from efface.core.digests import folder_digest
from efface.core.requests import Fact
from efface.core.results import ModelIdentity, TrainingResult
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe

ENGINE = "adapters/*.py probes/*.py core/settings/recipe.py"
NO_BASE = ModelIdentity(name="", revision=None, digest="", dtype="")


def erased(
    base: Path,
    settings: ModelSettings,
    facts: Sequence[Fact],
    recipe: Recipe | None = None,
    betas: Mapping[str, float] | None = None,
    **more: object,
) -> tuple[Path, TrainingResult]:
    """The merged weights. `more` goes to `unlearn`."""
    recipe, betas = recipe or Recipe(), betas or {fact.id: 1.0 for fact in facts}
    key = (folder_digest(base), code_digest(ENGINE), settings, facts, recipe, betas, more)
    out = place(*key)

    def train() -> TrainingResult:
        adapter = out.with_suffix(".adapter")
        result = unlearn(load_model(base, settings), facts, betas, recipe, adapter, base=NO_BASE, **more)
        merge(base, adapter, out, settings)
        return result

    return out, cached(f"{recipe.method} on {len(facts)} facts", key, train)
