"""Fetches build tools from conda-forge into the user's cache, with nothing but a Python package."""

from __future__ import annotations

import asyncio
import base64
import fcntl
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit


class BuildError(Exception):
    """Something that the build needs is missing or unsuitable, or a step of it failed."""


class Tool(NamedTuple):
    folder: str
    title: str
    packages: Sequence[str]
    alternative: str
    """What a user who is offline can do instead, as a sentence."""


def cache() -> Path:
    """Programs run from here, so it is refused if another user could have put them there."""
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))  # The XDG specification says to ignore a relative path.
    folder = (home if home.is_absolute() else Path.home() / ".cache") / "tf_warp_ops"
    if folder.exists() and (folder.stat().st_uid not in (os.geteuid(), 0) or folder.stat().st_mode & stat.S_IWOTH):
        raise BuildError(f"Another user can write to {folder}; set XDG_CACHE_HOME to a private folder.")
    return folder


def named_program(variable: str) -> str | None:
    if not (name := os.environ.get(variable)):
        return None
    if not (program := shutil.which(name)):
        raise BuildError(f"{variable} is {name!r}, which is not a program.")
    return program


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def ask(*command: str | Path, cwd: Path | None = None) -> str:
    """All that a program prints, whether or not it succeeds."""
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    return result.stdout


def _hide_token(text: str) -> str:
    return re.sub(r"/t/[^/\s]+/", "/t/.../", text)


async def _install(tool: Tool, prefix: Path) -> None:
    import rattler  # A build that has its tools already does without it.

    channel = os.environ.get("TF_WARP_OPS_CONDA_CHANNEL") or "conda-forge"
    middlewares: list[Any] = [rattler.networking.AuthenticationMiddleware()]  # It reads .netrc.
    # A password goes from the address into a header, so that no message and no record of a package can hold it.
    if login := re.fullmatch(r"(?!file:|/)(\w+://)?(.*)@(.*)", channel):
        channel, (user, _, password) = (login[1] or "https://") + login[3], unquote(login[2]).partition(":")
        header = {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}
        mirror = urlsplit(channel).hostname
        middlewares = [rattler.networking.AddHeadersMiddleware(lambda host, _: header if host == mirror else None)]
    client = rattler.Client([rattler.networking.RetryMiddleware(), *middlewares])
    gateway = rattler.Gateway(cache_dir=cache() / "downloads/index", client=client)
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], tool.packages, gateway=gateway, virtual_packages=machine)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    say(f"Fetching {tool.title} ({megabytes:.0f} MB) from {_hide_token(channel)} into {prefix}")
    await rattler.install(records, prefix, cache() / "downloads/packages", show_progress=False, client=client)


def fetch(tool: Tool) -> Path:
    """The folder that holds `tool`. Builds may run side by side, and a fetch that was cut short starts again."""
    prefix = cache() / tool.folder
    unfinished = cache() / f"{tool.folder}.unfinished"
    if prefix.is_dir() and not unfinished.exists():
        return prefix
    try:
        cache().mkdir(mode=0o755, parents=True, exist_ok=True)
        with (cache() / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if unfinished.exists() or not prefix.is_dir():
                unfinished.touch()
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(tool, prefix))
                unfinished.unlink()
    except Exception as error:  # The errors of py-rattler share no narrower base class.
        cause = _hide_token(" ".join(str(error).split()))
        raise BuildError(
            f"{tool.title} could not be fetched into {cache()} ({cause}). {tool.alternative} Or name a mirror in "
            "TF_WARP_OPS_CONDA_CHANNEL. Its login may be in ~/.netrc, and a private certificate goes in SSL_CERT_FILE."
        ) from None
    return prefix
