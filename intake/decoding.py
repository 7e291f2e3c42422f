"""A file's bytes as text."""

import chardet
import charset_normalizer

from efface.core.errors import InputError, SettingsError

_WESTERN = "cp1252"
_READ = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", _WESTERN]
_LOOKALIKES = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1257"]
_WESTERN_ODDS = 1.75
"""A few Western names can fit another code page better than their own: Muñoz is Muńoz in Polish."""
_WAY_OUT = "Save it as UTF-8, or name its encoding with --encoding."


def decoded(content: bytes, encoding: str | None) -> str:
    if not encoding:
        matches = charset_normalizer.from_bytes(content, cp_isolation=_READ, preemptive_behaviour=False)
        if not matches:
            raise InputError(f"It is not UTF-8, UTF-16 or Windows-1252 text. {_WAY_OUT}")
        # Its ranking can put Windows-1252 above valid UTF-8, and so turn € into â‚¬.
        encoding = min(matches, key=lambda match: match.encoding != "utf_8").encoding
        if encoding == _WESTERN:
            _refuse_lookalike(content)
    try:
        return content.decode(encoding)
    except LookupError:
        raise SettingsError(f"{encoding!r} is not the name of an encoding.") from None
    except UnicodeError as error:
        raise InputError(f"It is not {encoding} text ({error}). {_WAY_OUT}") from None


def _refuse_lookalike(content: bytes) -> None:
    """Read as Western text, Dvořák is Dvoøák. No model knows him, so his audit would find nothing.

    charset_normalizer takes half of short Western files for another code page, so chardet tells those apart.
    """
    accented = b"\n".join(line for line in content.splitlines() if not line.isascii())
    guesses = chardet.detect_all(
        accented,
        ignore_threshold=True,
        include_encodings=[_WESTERN, *_LOOKALIKES],
        compat_names=False,
        empty_input_encoding=None,
    )
    odds = {
        g["encoding"]: g["confidence"] * (_WESTERN_ODDS if g["encoding"] == _WESTERN else 1) for g in guesses
    }
    likeliest = max(odds, key=odds.__getitem__) or _WESTERN
    if accented.decode(likeliest, "replace") != accented.decode(_WESTERN, "replace"):
        raise InputError(f"It is not UTF-8, and looks more like {likeliest} than {_WESTERN}. {_WAY_OUT}")
