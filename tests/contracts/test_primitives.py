"""Every raw op is declared as a primitive, from which any node of it can be rebuilt with stock ops."""

import pytest
import tensorflow as tf

from tests.forked import run_python
from tests.raw_calls import raw_calls, run_raw
from tests.support import assert_all_close, op_definitions, op_types
from tf_warp_ops._core.primitive import PRIMITIVES, Node


def test_every_raw_op_is_declared():
    assert set(op_definitions()) == {name for name in PRIMITIVES if name.startswith("WarpOps")}


@pytest.mark.parametrize("name", list(PRIMITIVES))
def test_a_node_is_rebuilt_from_stock_ops(name):
    primitive = PRIMITIVES[name]
    for inputs, attributes in raw_calls()[name]:
        with tf.Graph().as_default():
            arguments = [tf.constant(x.numpy()) for x in inputs]
            given = {key: value for key, value in attributes.items() if key in primitive.attribute_names}
            for start, each in enumerate(primitive.definition.input_arg):
                if each.number_attr:
                    end = start + attributes[each.number_attr]
                    arguments[start:end] = [arguments[start:end]]
            node = Node(primitive, tf.nest.flatten(primitive.native(*arguments, **given))[0].op)
        expected = run_raw(name, inputs, attributes)
        actual = node.rebuild(inputs)
        assert [x.dtype for x in actual] == [x.dtype for x in expected]
        assert_all_close(actual, expected, 1e-4)
    traced = tf.function(lambda: node.rebuild(inputs), autograph=False).get_concrete_function()
    assert not op_types(traced.graph.as_graph_def()) & set(PRIMITIVES)


@pytest.mark.subprocess
def test_importing_changes_nothing_that_is_not_ours():
    code = """
        import sys, tensorflow as tf
        from tensorflow.python.framework.ops import gradient_registry
        tf.keras.layers.Layer
        finders, gradients = list(sys.meta_path), set(gradient_registry.list())
        import tf_warp_ops
        assert "tf_warp_ops.addons" not in sys.modules
        assert tf_warp_ops.addons.image.rotate
        assert sys.meta_path == finders
        assert all(name.startswith(("WarpOps", "Addons>")) for name in set(gradient_registry.list()) - gradients)
    """
    run_python(code)
