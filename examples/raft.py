"""Finds the optical flow from one image to another with RAFT, small or large, and its authors' trained weights.

The weights are the .pth files of https://github.com/princeton-vl/RAFT, converted to safetensors; given a .pth, this
program prints the command for that. examples/raft_model.py has the network.
"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import Any

import safetensors.numpy
import tensorflow as tf

import tf_warp_ops as ops
from examples import common
from examples.raft_model import RAFT, from_checkpoint, sequence_loss

__all__ = ["RAFT", "from_checkpoint", "sequence_loss"]

# A .pth is a pickle, which only PyTorch reads safely. The copy separates the tensors that RAFT's layers share.
CONVERT = (
    "import sys, torch, safetensors.torch as s; d = torch.load(sys.argv[1], 'cpu', weights_only=True); "
    "s.save_file({k: v.detach().contiguous().clone() for k, v in d.get('state_dict', d).items()}, sys.argv[2])"
)


def read_weights(path: Path) -> dict[str, Any]:
    """The arrays of a safetensors file, by name, less the prefix that `DataParallel` adds."""
    try:
        arrays = safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        message = f"{path} is not a whole safetensors file ({error})."
        if path.suffix != ".safetensors":
            files = shlex.join([str(path), str(path.with_suffix(".safetensors"))])
            message += f' To convert a checkpoint of PyTorch, with torch installed:\npython -c "{CONVERT}" {files}'
        raise ValueError(message) from error
    return {name.removeprefix("module."): array for name, array in arrays.items()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.raft", description=__doc__)
    parser.add_argument("first", type=Path, help="an image")
    parser.add_argument("second", type=Path, help="the next image, of the same size")
    parser.add_argument("--weights", type=Path, required=True, help="such as raft-small.safetensors")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("out/flow.flo"),
        help="a .flo, .pfm or KITTI .png; a colour picture goes beside it (default: %(default)s)",
    )
    parser.add_argument("--iterations", type=common.positive, default=12, help="of refinement (default: %(default)s)")
    arguments = parser.parse_args()
    output = arguments.output
    if output.suffix.lower() not in (".flo", ".pfm", ".png"):
        parser.error(f"--output must end in .flo, .pfm or .png, got {output}")
    picture = output.with_suffix(".color.png" if output.suffix.lower() == ".png" else ".png")
    if {output.resolve(), picture.resolve()} & {arguments.first.resolve(), arguments.second.resolve()}:
        parser.error(f"writing {output} and {picture} would replace one of the images")
    pair = common.read_pair(parser, [arguments.first, arguments.second])
    try:
        model = from_checkpoint(read_weights(arguments.weights), arguments.iterations)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    print(common.describe_device())
    tf.config.experimental.enable_tensor_float_32_execution(False)  # A GPU then gives the CPU's flow.
    flow = model([image[tf.newaxis] for image in pair])[0]
    try:
        ops.io.write_flow(output, flow, encoding="kitti")
        tf.io.write_file(str(picture), tf.io.encode_png(ops.flow_to_color(flow)))
    except (ValueError, tf.errors.OpError) as error:
        parser.error(getattr(error, "message", str(error)))
    print(f"Wrote {output} and {picture}")


if __name__ == "__main__":
    main()
