"""Converts a traced function for TFLite and for ONNX Runtime, as quickly as the real converters allow.

Both take time for each node, so equal nodes are merged first. Nothing else about the graph changes.
"""

import logging
from unittest import mock

import tensorflow as tf
from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2


class Traced:
    def __init__(self, function, specs):
        """`function` returns a list of tensors. Each spec needs a name."""
        with tf.Graph().as_default() as graph:
            tensors = [tf.compat.v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs]
            self.outputs = [tf.identity(y, f"y{i}").op.name for i, y in enumerate(function(*tensors))]
        self.inputs = [spec.name for spec in specs]
        self.graph_def = _merged(graph.as_graph_def(), keep={*self.inputs, *self.outputs})

    def tflite(self, folder):
        """A function from the list of inputs to the list of outputs, on TFLite's builtin ops."""
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            tf.import_graph_def(self.graph_def, name="")
            ends = [
                {name: graph.get_tensor_by_name(f"{name}:0") for name in end} for end in (self.inputs, self.outputs)
            ]
            tf.compat.v1.saved_model.simple_save(session, str(folder / "saved"), *ends)
        # `from_saved_model` returns this, after loading the model in Python for nothing.
        converter = TFLiteSavedModelConverterV2(str(folder / "saved"), {"serve"}, ["serving_default"])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        # Adding metadata and sharing equal buffers each parse the finished model in Python, and change no op.
        converter.exclude_conversion_metadata = True
        try:
            with mock.patch("tensorflow.lite.python.lite._deduplicate_readonly_buffers", lambda model: model):
                runner = tf.lite.Interpreter(model_content=converter.convert()).get_signature_runner()
        except Exception as error:  # Its message holds the whole model.
            raise RuntimeError(_first_errors(str(error))) from None

        def run(values):
            results = runner(**dict(zip(self.inputs, values, strict=True)))
            return [results[name] for name in self.outputs]

        return run

    def onnx(self):
        """The same on ONNX Runtime. tf2onnx's optimisers would double the time, and are skipped."""
        import onnxruntime
        import tf2onnx.convert
        import tf2onnx.optimizer

        logging.getLogger("tf2onnx").setLevel(logging.WARNING)
        inputs, outputs = ([f"{name}:0" for name in end] for end in (self.inputs, self.outputs))
        with mock.patch("tf2onnx.optimizer.optimize_graph", lambda graph, *_, **__: graph):
            model, _ = tf2onnx.convert.from_graph_def(self.graph_def, input_names=inputs, output_names=outputs)
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        used = {x.name for x in session.get_inputs()}
        return lambda values: session.run(outputs, {n: x for n, x in zip(inputs, values, strict=True) if n in used})


def _first_errors(message):
    return "\n".join([line[:300] for line in message.splitlines() if "error: " in line][:10]) or message[:2000]


def _merged(graph_def, keep):
    merged, seen, renamed = tf.compat.v1.GraphDef(versions=graph_def.versions, library=graph_def.library), {}, {}
    for node in graph_def.node:
        for i, given in enumerate(node.input):
            name = given.lstrip("^").partition(":")[0]
            node.input[i] = given.replace(name, renamed.get(name, name), 1)
        attributes = sorted((name, value.SerializeToString()) for name, value in node.attr.items())
        first = node.name if node.name in keep else seen.setdefault((node.op, *node.input, *attributes), node.name)
        renamed[node.name] = first
        if first == node.name:
            merged.node.append(node)
    return merged
