"""The build hook that compiles the native libraries into a wheel.

No wheel requires TensorFlow. A requirement cannot say "`tensorflow` or `tensorflow-cpu`, whichever is there", so an
installer would be free to replace the user's, or to write a second one over it.
"""

from __future__ import annotations

import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import configure  # noqa: E402
from build_deps import nvcc  # noqa: E402
from build_deps.bazel import Bazel  # noqa: E402
from build_deps.tools import BuildError, say  # noqa: E402

FOR_OTHERS = bool(os.environ.get("TF_WARP_OPS_REDISTRIBUTABLE"))


def _users_tensorflow() -> configure.TensorFlow | None:
    """pip hides installed packages, the user's own folder of them too, through variables that -E ignores."""
    if python := os.environ.get("TF_WARP_OPS_PYTHON"):
        return configure.find_tensorflow([python, "-E"])
    try:
        return configure.find_tensorflow([sys.executable, "-E"])
    except configure.MissingTensorFlowError:
        return None


def _flags() -> list[str]:
    tensorflow = _users_tensorflow()
    if FOR_OTHERS:
        tensorflow = tensorflow or configure.find_tensorflow([sys.executable])
        if configure.suits_a_wheel_for(tensorflow):
            return []
    gpus = nvcc.Gpus() if FOR_OTHERS else nvcc.local_gpus()
    toolkit = configure.choose_toolkit(tensorflow, configure.parse_arguments([]), gpus)
    say(configure.summary(tensorflow, toolkit))
    if not tensorflow:
        say("The build sees no TensorFlow, so the first import will compile the little that depends on it.")
    return configure.bazel_flags(tensorflow, toolkit)


def _lasting_path() -> str:
    """PATH without the installer's temporary folders, whose new names would make Bazel compile everything again."""
    own = Path(sys.prefix, "bin") if sys.prefix != sys.base_prefix else None
    return os.pathsep.join(f for f in os.get_exec_path() if "pip-build-env-" not in f and Path(f) != own)


def _build(folder: Path, editable: bool) -> None:
    flags, bazel = [*_flags(), *([] if editable else ["--repo_env=WARP_WHEEL=1"])], Bazel()
    try:
        bazel.install(folder, [*flags, f"--action_env=PATH={_lasting_path()}"])
    finally:
        bazel.stop()


class WheelHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """A wheel for others holds a thin library, for the latest TensorFlow if there is no other."""
        return ["tensorflow"] if FOR_OTHERS and not _users_tensorflow() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (folder := os.environ.get("TF_WARP_OPS_LIBRARIES")):  # release.py builds its own.
            self._staging = tempfile.TemporaryDirectory()
            folder = str(ROOT / "tf_warp_ops/lib" if version == "editable" else Path(self._staging.name, "lib"))
            try:
                _build(Path(folder), version == "editable")
            except BuildError as error:
                sys.exit(f"tf_warp_ops: {error}")
        if version != "editable":
            build_data["force_include"][folder] = "tf_warp_ops/lib"
        build_data.update(pure_python=False, tag=f"py3-none-{sys.platform}_{platform.machine()}")
