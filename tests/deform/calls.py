"""This family's rows of the table of calls."""

from unittest import mock

import tf_warp_ops as ops
from tests.rows import BATCH, Call, Input
from tf_warp_ops._core.capabilities import is_portable
from tf_warp_ops._ops.weighted import convolution


def fused_convolution(*tensors, **options):
    """`deform_conv2d` by the fused op, which it would otherwise take only for large images on a GPU."""
    with mock.patch.object(convolution, "_is_faster_fused", lambda *_: not is_portable()):
        return ops.deform_conv2d(*tensors, **options)


CALLS = {
    "deform_conv2d_fused": Call(
        fused_convolution,
        [(BATCH, 3, 5, 8), Input((BATCH, 3, 5, 4), coordinates=True), Input((1, 2, 8, 8), scale=0.3, free=())],
    ),
}
