"""Fetches build tools from conda-forge into the user's cache, with nothing but a Python package."""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class BuildError(Exception):
    """Something that the build needs is missing or unsuitable, or a step of it failed."""


class Tool(NamedTuple):
    folder: str
    title: str
    packages: Sequence[str]
    alternative: str
    """What a user who is offline can do instead, as a sentence."""


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tf_warp_ops")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def ask(*command: str | Path, cwd: Path | None = None) -> str:
    """All that a program prints, whether or not it succeeds."""
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    return result.stdout


async def _install(tool: Tool, prefix: Path) -> None:
    import rattler  # A build that has its tools already does without it.

    channel = os.environ.get("TF_WARP_OPS_CONDA_CHANNEL") or "conda-forge"
    records = await rattler.solve(
        [channel],
        tool.packages,
        gateway=rattler.Gateway(cache_dir=cache() / "downloads/index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    say(f"Fetching {tool.title} ({megabytes:.0f} MB) from {channel} into {prefix}")
    await rattler.install(records, prefix, cache_dir=cache() / "downloads/packages", show_progress=False)


def fetch(tool: Tool) -> Path:
    """The folder that holds `tool`. Builds may run side by side, and a fetch that was cut short starts again."""
    prefix = cache() / tool.folder
    unfinished = cache() / f"{tool.folder}.unfinished"
    if prefix.is_dir() and not unfinished.exists():
        return prefix
    try:
        cache().mkdir(parents=True, exist_ok=True)
        with (cache() / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if unfinished.exists() or not prefix.is_dir():
                unfinished.touch()
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(tool, prefix))
                unfinished.unlink()
    except Exception as error:  # The errors of py-rattler share no narrower base class.
        cause = " ".join(str(error).split())
        raise BuildError(f"{tool.title} could not be fetched into {cache()} ({cause}). {tool.alternative}") from error
    return prefix
