"""Sentence embeddings, for the paper's cosine between a reply and the answer."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from efface.adapters.sources import fetch
from efface.core.errors import SettingsError
from efface.core.settings.policy import Policy

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""A unit vector for each text."""


def load_embedder(policy: Policy) -> Embed | None:
    if not policy.embedding_model:
        return None
    from sentence_transformers import SentenceTransformer

    folder, _ = fetch(policy.embedding_model, None, subfolders=True)
    try:
        loading = {"use_safetensors": True, "use_kernels": False}
        encoder = SentenceTransformer(str(folder), device="cpu", model_kwargs=loading)
    except (OSError, ValueError, TypeError) as error:
        raise SettingsError(f"policy.embedding_model does not load: {error}") from error
    return lambda texts: np.asarray(
        encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    )
