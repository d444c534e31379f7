"""Finds or fetches Bazel. `python build_deps/bazel.py ARGS` runs it in the checkout.

`python build_deps/bazel.py install` builds the libraries into tf_warp_ops/lib.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # Run by its path, this file would not find its own package.

from build_deps.tools import BuildError, Tool, ask, fetch, say  # noqa: E402

VERSION = (ROOT / ".bazelversion").read_text().strip()
BAZEL = Tool(
    f"bazel-{VERSION}",
    f"Bazel {VERSION}",
    [f"bazel={VERSION}"],
    f"Set BAZEL to a binary of Bazel {VERSION}, or put bazelisk (https://github.com/bazelbuild/bazelisk) on PATH.",
)


def _conda_prefix(program: str) -> Path | None:
    prefix = Path(program).resolve().parent.parent
    is_from_conda = all((prefix / name).exists() for name in ("lib/jvm", "conda-meta", "bin/bazel-real"))
    return prefix if is_from_conda and "bazelisk" not in Path(program).name else None


def find() -> str:
    """$BAZEL, bazelisk, a bazel on PATH of our major version, or else one that is fetched."""
    if name := os.environ.get("BAZEL"):
        if not (program := shutil.which(name)):
            raise BuildError(f"BAZEL is {name!r}, which is not a program.")
        return program
    if program := shutil.which("bazelisk"):
        return program
    if program := shutil.which("bazel"):
        # Outside a checkout, a bazelisk by this name would answer for the latest Bazel.
        if f"bazel {VERSION.partition('.')[0]}." in ask(program, "--version", cwd=ROOT):
            return program
        say(f"{program} is not Bazel {VERSION.partition('.')[0]}, so it is passed over.")
    return str(fetch(BAZEL) / "bin/bazel-real")


class Bazel:
    """Runs Bazel in the checkout, with `startup` options and `variables` beside the environment's."""

    def __init__(self, startup: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> None:
        program = find()
        self._command = [program, *startup]
        self._environment = {**os.environ, **(variables or {})}
        if prefix := _conda_prefix(program):
            # conda-forge's Bazel runs only on its own Java, and finds its libraries from its own output root.
            self._command = [f"{prefix}/bin/bazel-real", f"--output_user_root={prefix}/share/bazel", *startup]
            self._environment["JAVA_HOME"] = f"{prefix}/lib/jvm"

    def run(self, *arguments: str, capture: bool = False) -> str:
        stdout = subprocess.PIPE if capture else None
        command = [*self._command, *arguments]
        result = subprocess.run(command, cwd=ROOT, env=self._environment, stdout=stdout, text=True, check=False)
        if result.returncode:
            raise BuildError(f"`bazel {arguments[0]}` failed; its messages are above.")
        return result.stdout or ""

    def stop(self) -> None:
        """Ends Bazel's server, which would outlive a one-off build by hours."""
        subprocess.run([*self._command, "shutdown"], cwd=ROOT, env=self._environment, check=False)

    def build_into(self, folder: Path, target: str, flags: Sequence[str] = ()) -> None:
        """Builds a `layout` target of the root BUILD file, and copies its files into `folder`."""
        self.run("build", *flags, f"//:{target}")
        places = self.run("info", *flags, "bazel-bin", "execution_root", capture=True)
        built, root = (Path(line.partition(": ")[2]) for line in places.splitlines())
        for name, path in json.loads((built / f"{target}.files.json").read_text()).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile((root if path.startswith("bazel-out/") else ROOT) / path, folder / name)

    def install(self, folder: Path, flags: Sequence[str] = ()) -> None:
        """Builds the libraries, and makes them the contents of `folder`. A process that has the old ones runs on."""
        fresh = folder.with_name(f"{folder.name}.new")
        shutil.rmtree(fresh, ignore_errors=True)
        self.build_into(fresh, "package", flags)
        if folder.is_symlink():
            folder.unlink()
        shutil.rmtree(folder, ignore_errors=True)
        fresh.rename(folder)


def main() -> None:
    try:
        if sys.argv[1:] == ["install"]:
            Bazel().install(ROOT / "tf_warp_ops/lib")
        else:
            Bazel().run(*sys.argv[1:] or ["help"])
    except BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
