"""Looks for spilled convergence barriers in the GPU kernels: `python -m build_deps.barriers tf_warp_ops/lib`.

ptxas 12.9 and 13.0 may spill one inside a function that is not inlined, while the caller's other threads wait on it.
That silently drops their work. The cure is to keep the branches of such a function shallow.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from build_deps.tools import BuildError, Tool, fetch, say

DISASSEMBLER = Tool("cuobjdump-12.9", "cuobjdump", ["cuda-cuobjdump=12.9", "cuda-nvdisasm=12.9"], "Go online.")
_FUNCTION, _SPILL = re.compile(r"Function : (\S+)"), re.compile(r"BMOV\S*CLEAR R\d")


def check(folder: Path) -> None:
    """Reads the machine code of each architecture that the libraries in `folder` were built for."""
    tools = fetch(DISASSEMBLER) / "bin"
    environment = os.environ | {"NVDISASM_PATH": str(tools)}
    for name in json.loads((folder / "build.json").read_text())["cuda_archs"]:
        if name.startswith("compute_"):
            continue  # The user's driver compiles PTX.
        command = [str(tools / "cuobjdump"), "-sass", "-arch", name, str(folder / "libwarp_kernels.so")]
        function, spilling = None, set()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as listing:
            for line in listing.stdout or ():
                if start := _FUNCTION.search(line):
                    function = start[1]
                elif _SPILL.search(line):
                    spilling.add(str(function))
        if listing.returncode or not function:
            raise BuildError(f"cuobjdump could not read the kernels for {name}.")
        if spilling:
            raise BuildError(f"For {name}, a convergence barrier is spilled in {', '.join(sorted(spilling))}.")
        say(f"No kernel for {name} spills a convergence barrier.")


if __name__ == "__main__":
    try:
        check(Path(sys.argv[1]))
    except BuildError as error:
        sys.exit(str(error))
