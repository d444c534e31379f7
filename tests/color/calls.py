"""This family's rows of the table of calls."""

import tf_warp_ops as ops
from tests.rows import BATCH, Call

CALLS = {"flow_to_color": Call(ops.flow_to_color, [(BATCH, 5, 6, 2)], native=False, differentiable=False)}
