"""What `mlflow.pyfunc.load_model` runs for a registered version. Stored versions name this module."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from efface.core.digests import folder_digest
from efface.core.errors import CheckFailed
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings

if TYPE_CHECKING:
    from efface.adapters.model import LanguageModel

REPLY_TOKENS = 64


class RegisteredModel:
    def __init__(self, model: LanguageModel) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[str]:
        """A greedy reply to a question, or to each in a list or a one-column table."""
        import numpy

        from efface.adapters.generation import generate

        prompts = [Prompt.ask(str(question)) for question in numpy.ravel(model_input)]
        return [reply.text for reply in generate(self._model, prompts, REPLY_TOKENS)]


def _load_pyfunc(path: str, model_config: dict[str, Any]) -> RegisteredModel:
    """MLflow lets a version's files be overwritten, so nothing is served unless it has the audited digest.

    `model_config` is a `registry.Version`.
    """
    from efface.adapters.merging import merge
    from efface.adapters.model import load_model
    from efface.adapters.sources import resolve_model

    identity = model_config["identity"]
    if folder_digest(Path(path)) != model_config["adapter_digest"]:
        raise CheckFailed("This version's adapter is not the one that was registered.")
    settings = ModelSettings(
        name=model_config["base"],
        revision=identity["revision"],
        dtype=identity["dtype"],
        trust_remote_code=model_config["trust_remote_code"],
    )
    with tempfile.TemporaryDirectory() as scratch:
        base = resolve_model(settings, Path(scratch))
        if base.identity.digest != identity["digest"]:
            raise CheckFailed("The base model is not the one that this version was made for.")
        merge(base.folder, Path(path), merged := Path(scratch, "merged"), settings)
        return RegisteredModel(load_model(merged, settings))
