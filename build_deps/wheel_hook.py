"""The build hook that compiles the native libraries into a wheel."""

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
from build_deps import bazel  # noqa: E402


def _users_tensorflow() -> configure.TensorFlow | None:
    """pip hides installed packages from a build through environment variables, which -I ignores."""
    if python := os.environ.get("TF_WARP_OPS_PYTHON"):
        return configure.find_tensorflow([python, "-I"])
    try:
        return configure.find_tensorflow([sys.executable, "-I"])
    except configure.MissingTensorFlowError:
        return None


class WheelHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if _users_tensorflow() else ["tensorflow"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        tensorflow = _users_tensorflow() or configure.find_tensorflow([sys.executable])
        # A wheel for others serves `tensorflow` and `tensorflow-cpu`, so it can require neither.
        for_others = bool(os.environ.get("TF_WARP_OPS_REDISTRIBUTABLE"))
        if not for_others:
            build_data["dependencies"].append("{}=={}.{}.*".format(tensorflow.distribution, *tensorflow.release))

        self._staging = tempfile.TemporaryDirectory()
        folder = ROOT / "tf_warp_ops/lib" if version == "editable" else Path(self._staging.name, "lib")
        earlier = configure.SETTINGS.read_text() if configure.SETTINGS.exists() else None
        try:
            if not (for_others and configure.is_configured_for(tensorflow)):
                print(configure.configure(tensorflow, configure.parse_arguments([])), file=sys.stderr)
            try:
                bazel.install(folder)
            finally:
                bazel.stop()
        finally:  # The checkout stays configured as it was.
            configure.SETTINGS.write_text(earlier) if earlier else configure.SETTINGS.unlink(missing_ok=True)
        if version != "editable":
            build_data["force_include"][str(folder)] = "tf_warp_ops/lib"
        build_data.update(pure_python=False, tag=f"py3-none-{sys.platform}_{platform.machine()}")
