"""Results that survive an interruption. Each is keyed on everything that decides it: weights, probes, settings."""

import ast
import hashlib
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.testbed.build import CACHE
from efface.adapters.model import load_model
from efface.audits.evidence import Evidence
from efface.audits.measuring import Measurement, examine_all, utility
from efface.audits.plan import AuditPlan, plan_audit
from efface.core.digests import folder_digest
from efface.core.files import write_whole
from efface.core.requests import Fact
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.probes.phrasing import Phrasing

_ROOT = Path(__file__).resolve().parents[1]
_PROBING = (
    "core/dates.py core/matching.py core/spellings.py core/words.py probes/auditing.py probes/decoys.py "
    "probes/grammar.py probes/lexicon.py probes/names.py probes/phrasing.py probes/strangers.py audits/evidence.py"
)
_FACTS_A_SAVE = 32


@cache
def code_digest(patterns: str) -> str:
    found = {pattern: list(_ROOT.glob(pattern)) for pattern in patterns.split()}
    if unmatched := [pattern for pattern, files in found.items() if not files]:
        raise FileNotFoundError(f"No file matches {', '.join(unmatched)}, so a stale result could be reused.")
    paths = sorted(path for files in found.values() for path in files)
    return hashlib.sha256(
        "".join(ast.dump(ast.parse(path.read_bytes())) for path in paths).encode()
    ).hexdigest()


def place(*key: object) -> Path:
    return CACHE / "results" / hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def cached(what: str, key: Sequence[object], compute: Callable[[], object]):
    path = place(*key).with_suffix(".pickle")
    if not path.exists():
        started = time.perf_counter()
        write_whole(path, pickle.dumps(compute()))
        print(f"{what}: {time.perf_counter() - started:.0f} s", file=sys.stderr, flush=True)
    return pickle.loads(path.read_bytes())


def evidence_path(digest: str, settings: ModelSettings, fact: Fact, before: Evidence | None) -> Path:
    """Thresholds are no part of the key: they are applied afterwards."""
    policy = Policy()
    probing = (policy.seed, policy.strangers, policy.samples, policy.decoys, policy.reply_tokens)
    served = (settings.system_prompts, settings.chat_options, settings.dtype)
    return place(digest, code_digest(_PROBING), probing, served, fact, before).with_suffix(".pickle")


def evidence(
    folder: Path, settings: ModelSettings, facts: Sequence[Fact], before: dict[str, Evidence] | None = None
) -> dict[str, Evidence]:
    """Under the standard policy, by fact id. Each fact is kept by itself, so benchmarks share them."""
    digest, model = folder_digest(folder), cache(lambda: load_model(folder, settings))
    paths = {fact.id: evidence_path(digest, settings, fact, before and before[fact.id]) for fact in facts}
    missing = [fact for fact in facts if not paths[fact.id].exists()]
    missing.sort(key=lambda fact: Phrasing.of(fact).shape)
    for start in range(0, len(missing), _FACTS_A_SAVE):
        part, started = missing[start : start + _FACTS_A_SAVE], time.perf_counter()
        earlier = before and [before[fact.id] for fact in part]
        found = examine_all(model(), plan_audit(part, Policy(), settings), earlier)
        for fact, each in zip(part, found, strict=True):
            write_whole(paths[fact.id], pickle.dumps(each))
        print(
            f"probing {len(part)} facts: {time.perf_counter() - started:.0f} s", file=sys.stderr, flush=True
        )
    return {fact_id: pickle.loads(path.read_bytes()) for fact_id, path in paths.items()}


def measurement(
    folder: Path, settings: ModelSettings, plan: AuditPlan, before: Measurement | None = None
) -> Measurement:
    """As `measure` gives it under the standard policy."""
    ids = [fact.id for fact in plan.facts]
    found = evidence(folder, settings, plan.facts, before and dict(zip(ids, before.evidence, strict=True)))
    code = code_digest(f"{_PROBING} probes/general.py probes/neighbours.py audits/retention.py")
    kept = before and before.retention
    rest = cached(
        "utility",
        (folder_digest(folder), code, plan, kept),
        lambda: utility(load_model(folder, settings), plan, kept),
    )
    return replace(rest, evidence=[found[each] for each in ids])
