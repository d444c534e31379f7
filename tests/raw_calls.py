"""Valid calls of every raw op, recorded from the table of calls and from the stored models."""

import functools

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_callbacks, op_def_registry

import tf_warp_ops as ops
from tests.calls import CALLS, make_call
from tests.support import value_and_gradients
from tf_warp_ops._core import library
from tf_warp_ops._core.primitive import PRIMITIVES
from tf_warp_ops.addons._saved_models import ops as addons


def _second_order(function, inputs):
    def first(*xs):
        gradients = value_and_gradients(function, xs)[1:]
        return tf.concat([tf.reshape(x, [-1]) for x in gradients if x is not None], 0)

    return value_and_gradients(first, inputs)


@functools.cache
def raw_calls():
    """By the op's name, a list of (inputs, attributes), of which no two have the same attributes."""
    calls = {}

    def record(op_type, inputs, attributes, *_args, **_kwargs):
        if op_type in PRIMITIVES:
            given = dict(zip(attributes[::2], attributes[1::2], strict=True))
            calls.setdefault(op_type, {}).setdefault(repr(given), (list(inputs), given))

    (images, flow), raw = make_call("warp")[1], library.ops
    op_callbacks.add_op_callback(record)
    try:
        for name, call in CALLS.items():
            (_second_order if call.differentiable else value_and_gradients)(*make_call(name))
        ops.warp(tf.cast(images, tf.uint8), flow)
        value_and_gradients(addons.addons_resampler, [images, flow])
        value_and_gradients(lambda a, b: addons.addons_correlation_cost(a, b, 1, 2, 1, 1, 2), [images, images])
        # Only stored models hold these three.
        volume = raw.warp_ops_lookup_dot(images, images, flow, radius=1, level=1)
        raw.warp_ops_lookup_gather(volume, images, flow, radius=1)
        raw.warp_ops_lookup_scatter(volume, images, flow, tf.constant([3, 4]), radius=1)
    finally:
        op_callbacks.remove_op_callback(record)
    return {name: list(each.values()) for name, each in calls.items()}


def run_raw(op, inputs, attributes):
    flat = tuple(item for pair in attributes.items() for item in pair)
    count = sum(attributes.get(arg.number_attr, 1) for arg in op_def_registry.get(op).output_arg)
    return execute.execute(op.encode(), count, inputs, flat, context.context())
