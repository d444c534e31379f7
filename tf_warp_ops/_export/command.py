"""`python -m tf_warp_ops export`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import numpy as np

from tf_warp_ops._export.functions import QUANTIZATIONS, export


def main(arguments: Sequence[str]) -> int:
    description = "Converts a SavedModel that holds the ops of tf_warp_ops to a file that needs none of them."
    parser = argparse.ArgumentParser("python -m tf_warp_ops export", description=description)
    parser.add_argument("saved_model", help="the folder of the SavedModel")
    parser.add_argument("out", help="ends in .onnx or .tflite; anything else is a SavedModel of stock ops")
    parser.add_argument("--quantize", choices=list(QUANTIZATIONS), help="for TFLite; int8 needs --examples")
    parser.add_argument(
        "--examples", nargs="+", metavar="NPZ", help="files that each hold one array for each input, in order"
    )
    given = parser.parse_args(arguments)
    try:
        examples = [list(np.load(path).values()) for path in given.examples or ()]
        difference = export(given.saved_model, given.out, examples, quantize=given.quantize)
    except (ValueError, OSError, ImportError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {given.out}" + ("." if difference is None else f", which is within {difference:.3g} of the model."))
    return 0
