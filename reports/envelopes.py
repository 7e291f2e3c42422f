"""In-toto statements in DSSE envelopes. An envelope gives up its payload only once it is verified."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import UnverifiedSignatureError, VerificationError
from securesystemslib.signer import Signer

from efface.core.errors import CheckFailed, InputError, MachineError, SettingsError
from efface.core.statements import FORMAT
from efface.reports.keys import TrustedKeys

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = re.compile(r"urn:efface:(?P<kind>[a-z]+):v(?P<format>\d+)")


@dataclass(frozen=True, kw_only=True, slots=True)
class Opened:
    kind: str
    subjects: dict[str, str]
    """SHA-256 digests by name."""
    predicate: dict[str, Any]
    digest: str
    """Of the payload; later statements cite this one by it."""
    key_id: str


def seal(kind: str, subjects: Mapping[str, str], predicate: object, signer: Signer) -> bytes:
    """One line of JSON."""
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in subjects.items()],
        "predicateType": f"urn:efface:{kind}:v{FORMAT}",
        "predicate": predicate,
    }
    envelope = Envelope(_compact(statement), PAYLOAD_TYPE, {})
    try:
        signature = envelope.sign(signer)
    except Exception as error:  # Each KMS client raises its own types.
        raise MachineError(f"The signing key did not sign: {error}") from error
    try:
        signer.public_key.verify_signature(signature, envelope.pae())
    except (UnverifiedSignatureError, VerificationError) as error:
        raise SettingsError(
            "evidence.signer_public_key is not the public half of evidence.signer."
        ) from error
    return _compact(envelope.to_dict())


def unseal(sealed: bytes, keys: TrustedKeys, name: str) -> Opened:
    """`name` is what a message calls the envelope."""
    try:
        envelope = Envelope.from_dict(json.loads(sealed))
        (signature,) = envelope.signatures.values()
        # A signature does not cover its wrapping, so only one wrapping is accepted.
        intact = envelope.payload_type == PAYLOAD_TYPE and not signature.unrecognized_fields
        intact = intact and _compact(envelope.to_dict()) == sealed
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        intact = False
    if not intact:
        raise CheckFailed(f"{name} was changed: it is not a signed envelope as Efface writes them.")
    if signature.keyid not in keys:
        raise CheckFailed(
            f"{name} has a signature by another key, {str(signature.keyid)[:16]!a}, not in the key file. "
            "If the issuer has rotated its key, ask for its current key file, which holds the old keys too."
        )
    try:
        keys[signature.keyid].verify_signature(signature, envelope.pae())
    except (UnverifiedSignatureError, VerificationError) as error:
        raise CheckFailed(f"{name} was changed: its signature does not match.") from error

    statement = json.loads(envelope.payload)
    predicate_type = PREDICATE_TYPE.fullmatch(statement["predicateType"])
    if not predicate_type:
        raise CheckFailed(f"{name} is signed by this key, but is not evidence from Efface.")
    if int(predicate_type["format"]) > FORMAT:
        raise InputError(
            f"{name} is in format {predicate_type['format']}, and this release reads formats up to {FORMAT}. "
            "Upgrade Efface."
        )
    return Opened(
        kind=predicate_type["kind"],
        subjects={subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]},
        predicate=statement["predicate"],
        digest=hashlib.sha256(envelope.payload).hexdigest(),
        key_id=signature.keyid,
    )


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
