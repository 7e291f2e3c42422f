"""Running `efface` as users do, in a workspace of the benchmark's own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def _start(home: Path, arguments: tuple[object, ...], stdout: int, **settings: str) -> subprocess.Popen:
    # Without the user's own variables and efface.toml, which could name a real ledger.
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("EFFACE_", "PREFECT_"))
    }
    variables |= {"EFFACE_HOME": str(home), "EFFACE_PIPELINE__MMLU": "false", **settings}
    command = [Path(sys.executable).with_name("efface"), *map(str, arguments)]
    return subprocess.Popen(command, cwd=home.parent, env=variables, stdout=stdout)


def cost(home: Path, *arguments: object, **settings: str) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(_start(home, arguments, subprocess.DEVNULL, **settings).pid, 0)
    if status:
        sys.exit(f"efface {arguments[0]} failed.")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@contextmanager
def serving(home: Path, *arguments: object, **settings: str) -> Iterator[dict[str, str]]:
    """Gives what `efface serve --json` prints."""
    with _start(home, ("serve", "--port", 0, "--json", *arguments), subprocess.PIPE, **settings) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.terminate()
