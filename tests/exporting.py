"""Converts a traced function for TFLite and for ONNX Runtime, as quickly as the real converters allow.

Both take time for each node, so equal nodes are merged. Nothing else about the graph changes.
"""

import logging
from unittest import mock

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2


class _MergingGraph(tf.Graph):
    """A graph that returns the op that it already has, when it is asked for an equal one."""

    def __init__(self):
        super().__init__()
        self._made = {}

    def _create_op_internal(self, op_type, inputs, dtypes=None, input_types=None, name=None, attrs=None, **more):
        after = self._control_dependencies_for_inputs({x.op for x in inputs})
        attributes = sorted((key, value.SerializeToString()) for key, value in (attrs or {}).items())
        key = (op_type, op_type in ("Placeholder", "Identity") and name, *(x.name for x in inputs), *after, *attributes)
        if key not in self._made:
            self._made[key] = super()._create_op_internal(op_type, inputs, dtypes, input_types, name, attrs, **more)
        return self._made[key]


class Traced:
    def __init__(self, function, specs):
        """`function` returns a list of tensors. Each spec needs a name."""
        with _MergingGraph().as_default() as graph:
            tensors = [tf.compat.v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs]
            results = [tf.identity(y, f"y{i}") for i, y in enumerate(function(*tensors))]
            ends = [{x.op.name: x for x in end} for end in (tensors, results)]
            self.signature = tf.compat.v1.saved_model.predict_signature_def(*ends)
        self.inputs, self.outputs = map(list, ends)
        self.graph_def = graph.as_graph_def()

    def _saved_model(self):
        graph = {"graph_def": self.graph_def, "signature_def": {"serving_default": self.signature}}
        return SavedModel(saved_model_schema_version=1, meta_graphs=[{"meta_info_def": {"tags": ["serve"]}, **graph}])

    def tflite(self, folder, quantize=None, example=None):
        """A function from the list of inputs to the list of outputs, on TFLite's builtin ops."""
        (folder / "saved_model.pb").write_bytes(self._saved_model().SerializeToString())
        # `from_saved_model` returns this, after loading the model in Python for nothing.
        converter = TFLiteSavedModelConverterV2(str(folder), {"serve"}, ["serving_default"])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        # Adding metadata and sharing equal buffers each parse the finished model in Python, and change no op.
        converter.exclude_conversion_metadata = True
        if quantize is None:
            converter._optimize_tflite_model = lambda model, *_, **__: model
        else:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if quantize == "int8":
            converter.representative_dataset = lambda: [dict(zip(self.inputs, example, strict=True))]
        elif quantize == "float16":
            converter.target_spec.supported_types = [tf.float16]
        # It would rebuild the graph in Python only to find the inputs and outputs, which it then does not use.
        converter._load_saved_model = lambda *_: (self.graph_def, [], [])
        try:
            self.content = converter.convert()
            runner = tf.lite.Interpreter(model_content=self.content).get_signature_runner()
        except Exception as error:  # Its message holds the whole model.
            raise RuntimeError(_first_errors(str(error))) from None

        def run(values):
            results = runner(**dict(zip(self.inputs, values, strict=True)))
            return [results[name] for name in self.outputs]

        return run

    def onnx(self):
        """The same on ONNX Runtime, by the steps of `from_graph_def` but for its optimisers, which double the time."""
        import onnxruntime
        from tf2onnx import tf_loader, tfonnx

        logging.getLogger("tf2onnx").setLevel(logging.WARNING)
        inputs, outputs = ([f"{name}:0" for name in end] for end in (self.inputs, self.outputs))
        # Looking for functions costs a whole pass over the graph, even when it has none.
        functions = tf_loader.resolve_functions if self.graph_def.library.function else lambda _: []
        with tf.Graph().as_default() as graph, mock.patch.object(tfonnx, "resolve_functions", functions):
            tf.import_graph_def(tf_loader.tf_optimize(inputs, outputs, self.graph_def), name="")
            converted = tfonnx.process_tf_graph(graph, continue_on_error=True, input_names=inputs, output_names=outputs)
            model = converted.make_model("test")
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        used = {x.name for x in session.get_inputs()}
        return lambda values: session.run(outputs, {n: x for n, x in zip(inputs, values, strict=True) if n in used})


def run_file(path):
    """A function from the list of inputs to the list of outputs of a file that `export` wrote."""
    if path.suffix == ".onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
        return lambda values: session.run(None, {x.name: y for x, y in zip(session.get_inputs(), values, strict=True)})
    interpreter = tf.lite.Interpreter(model_content=path.read_bytes())

    def run(values):
        for details, x in zip(interpreter.get_input_details(), values, strict=True):
            interpreter.resize_tensor_input(details["index"], x.shape)
        interpreter.allocate_tensors()
        for details, x in zip(interpreter.get_input_details(), values, strict=True):
            interpreter.set_tensor(details["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]

    return run


def _first_errors(message):
    return "\n".join([line[:300] for line in message.splitlines() if "error: " in line][:10]) or message[:2000]
