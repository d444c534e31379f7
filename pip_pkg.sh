#!/usr/bin/env bash
# Writes a wheel to DIR, for any Python 3 and the minor version of TensorFlow that $PYTHON has.
# It keeps the choices of an earlier configure.py run for that TensorFlow.
set -euo pipefail

if [[ $# -ne 1 || $1 == -* ]]; then
  echo "usage: [PYTHON=python3] $0 DIR" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}
# With no TensorFlow on PATH, use the environment that `make` set up.
if [[ -z ${PYTHON:-} && -x $root/.venv/bin/python ]] &&
  ! "$python" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("tensorflow"))'; then
  python=$root/.venv/bin/python
fi
TF_WARP_OPS_REDISTRIBUTABLE=1 "$python" -m pip wheel --no-deps --verbose --wheel-dir "$1" "$root"
