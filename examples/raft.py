"""Finds the optical flow from one image to another with RAFT, small or large, and its authors' trained weights.

The weights are the .pth files of https://github.com/princeton-vl/RAFT. examples/raft_model.py has the network.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import tensorflow as tf

import tf_warp_ops as ops
from examples import common, torch_checkpoint
from examples.raft_model import RAFT, from_checkpoint, sequence_loss

__all__ = ["RAFT", "from_checkpoint", "sequence_loss"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.raft", description=__doc__)
    parser.add_argument("first", type=Path, help="an image")
    parser.add_argument("second", type=Path, help="the next image, of the same size")
    parser.add_argument("--weights", type=Path, required=True, help="such as raft-small.pth or raft-things.pth")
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
        model = from_checkpoint(torch_checkpoint.read(arguments.weights), arguments.iterations)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    print(common.describe_device())
    tf.config.experimental.enable_tensor_float_32_execution(False)  # A GPU then gives the CPU's flow.
    flow = model([image[tf.newaxis] for image in pair])[0]
    try:
        ops.io.write_flow(output, flow)
        tf.io.write_file(str(picture), tf.io.encode_png(ops.flow_to_color(flow)))
    except (ValueError, tf.errors.OpError) as error:
        parser.error(getattr(error, "message", str(error)))
    print(f"Wrote {output} and {picture}")


if __name__ == "__main__":
    main()
