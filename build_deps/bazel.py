"""Finds or fetches Bazel. `python build_deps/bazel.py ARGS` runs it in the checkout.

`python build_deps/bazel.py install` builds the libraries into tf_warp_ops/lib.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = (ROOT / ".bazelversion").read_text().strip()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tf_warp_ops")

Command = tuple[list[str], dict[str, str]]


class BazelError(Exception):
    """Bazel is missing, or failed."""


def _conda_command(prefix: Path) -> Command:
    """conda-forge's Bazel runs only on its own Java, and finds its libraries from its own output root."""
    return [f"{prefix}/bin/bazel-real", f"--output_user_root={prefix}/share/bazel"], {"JAVA_HOME": f"{prefix}/lib/jvm"}


def _fetch(binary: Path, command: list[str]) -> bool:
    if not binary.exists() and shutil.which(command[0]):
        print(f"Fetching Bazel {VERSION} with {command[0]} into {CACHE}", file=sys.stderr)
        subprocess.run(command, stdout=sys.stderr, check=False)
    return binary.exists()


def find() -> Command:
    """The command that runs Bazel, and the variables that it needs."""
    named = os.environ.get("BAZEL")
    if named and not shutil.which(named):
        raise BazelError(f"BAZEL is {named!r}, which is not a program.")
    for name in filter(None, (named, "bazelisk", "bazel")):
        if path := shutil.which(name):
            prefix = Path(path).resolve().parent.parent
            from_conda = (
                (prefix / "lib/jvm").is_dir()
                and (prefix / "conda-meta").is_dir()
                and (prefix / "bin/bazel-real").exists()
            )
            return _conda_command(prefix) if from_conda and "bazelisk" not in name else ([path], {})
    prefix = CACHE / f"bazel-{VERSION}"
    for tool in ("micromamba", "conda"):
        create = [
            tool,
            "create",
            "-q",
            "-y",
            "-p",
            str(prefix),
            "--override-channels",
            "-c",
            "conda-forge",
            f"bazel={VERSION}",
        ]
        if _fetch(prefix / "bin/bazel-real", create):
            return _conda_command(prefix)
    bazelisk = CACHE / "npm/node_modules/.bin/bazelisk"
    if _fetch(bazelisk, ["npm", "install", "--prefix", str(CACHE / "npm"), "@bazel/bazelisk"]):
        return [str(bazelisk)], {}
    raise BazelError(
        f"tf_warp_ops is built with Bazel {VERSION}, which was not found and could not be fetched. Put bazelisk "
        "(https://github.com/bazelbuild/bazelisk) on PATH, set BAZEL to a Bazel binary, "
        "or install micromamba, conda or npm."
    )


def run(*arguments: str) -> None:
    command, variables = find()
    if subprocess.run([*command, *arguments], cwd=ROOT, env={**os.environ, **variables}, check=False).returncode:
        raise BazelError(f"`bazel {' '.join(arguments)}` failed; its messages are above.")


def stop() -> None:
    """Ends Bazel's server, which would outlive a one-off build by hours."""
    with contextlib.suppress(BazelError):
        run("shutdown")


def install(folder: Path) -> None:
    """Builds the libraries, and makes them the contents of `folder`."""
    run("build", "//:package")
    built = ROOT / "bazel-bin"
    version = json.loads((built / "build.json").read_text())["tensorflow"]
    thin = folder / f"tensorflow-{'.'.join(version.split('.')[:2])}"
    shutil.rmtree(folder, ignore_errors=True)
    thin.mkdir(parents=True)
    for name in ("libwarp_kernels.so", "build.json"):
        shutil.copyfile(built / name, folder / name)
    with_xla = "WARP_TF_XLA=1" in (ROOT / ".configure.bazelrc").read_text()
    for name in ("libwarp_ops.so", "libwarp_addons.so", *["libwarp_xla.so"] * with_xla):
        shutil.copyfile(built / name, thin / name)


def main() -> None:
    try:
        if sys.argv[1:] == ["install"]:
            install(ROOT / "tf_warp_ops/lib")
        else:
            run(*sys.argv[1:])
    except BazelError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
