"""Finds or fetches Bazel. `python build_deps/bazel.py ARGS` runs it in the checkout.

`python build_deps/bazel.py install` builds the libraries into tf_warp_ops/lib.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # Run by its path, this file would not find its own package.

from build_deps.tools import BuildError, Tool, ask, fetch, named_program, say  # noqa: E402

VERSION = (ROOT / ".bazelversion").read_text().strip()
BAZEL = Tool(
    f"bazel-{VERSION}",
    f"Bazel {VERSION}",
    [f"bazel={VERSION}"],
    f"Set BAZEL to a binary of Bazel {VERSION}, or put bazelisk (https://github.com/bazelbuild/bazelisk) on PATH.",
)


def find() -> tuple[list[str], dict[str, str]]:
    """The command and the variables of $BAZEL; or else of the one on PATH, if it suits; or else of the pinned one."""
    if program := named_program("BAZEL"):
        return [program], {}
    if program := shutil.which("bazelisk") or shutil.which("bazel"):
        major = VERSION.partition(".")[0]
        if f"bazel {major}." in ask(program, "--version", cwd=ROOT):  # bazelisk answers for the checkout that it is in.
            return [program], {}
        say(f"{program} does not run Bazel {major}, so it is passed over.")
    # conda-forge's Bazel runs only on its own Java, and finds its libraries from its own output root.
    prefix = fetch(BAZEL)
    return [f"{prefix}/bin/bazel-real", f"--output_user_root={prefix}/share/bazel"], {"JAVA_HOME": f"{prefix}/lib/jvm"}


class Bazel:
    """Runs Bazel in the checkout."""

    def __init__(self) -> None:
        self._command, variables = find()
        self._environment = os.environ | variables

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
