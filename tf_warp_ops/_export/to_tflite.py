"""From a SavedModel of stock ops to TFLite's builtin ops."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import private
from tf_warp_ops._export import quantisation
from tf_warp_ops._export.refusals import cannot_hold
from tf_warp_ops._export.sources import SIGNATURE


def _tidy(model: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Puts the inputs and outputs in the model's order, and gives every other tensor a short name of its own."""
    (signature,) = model.signatureDefs
    main = model.subgraphs[signature.subgraphIndex]
    main.inputs, main.outputs = (
        [{each.name.decode(): each.tensorIndex for each in maps}[name] for name in names]
        for maps, names in ((signature.inputs, inputs), (signature.outputs, outputs))
    )
    for i, graph in enumerate(model.subgraphs):
        for j, tensor in enumerate(graph.tensors):
            if graph is not main or j not in (*main.inputs, *main.outputs):
                tensor.name = f"t{i}_{j}".encode()


def convert(
    folder: Path, inputs: Sequence[str], outputs: Sequence[str], quantize: str | None, examples: Sequence[Sequence[Any]]
) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder), [SIGNATURE])
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantize == "dynamic" else []
    try:
        model = private.lite.read(converter.convert())
    except private.lite.ConverterError as error:
        if lacking := set(re.findall(r"error: .*?'tf\.(\w+)' op", str(error))):
            raise cannot_hold("TFLite", lacking, folder) from None
        causes = re.findall(r"error: (?:loc\(.*\): )?(.{0,300})", str(error))
        raise ValueError(f"TFLite's converter failed: {(causes or [str(error)[:300]])[0]}") from None
    _tidy(model, inputs, outputs)
    if quantize == "float16":
        quantisation.to_float16(model)
    elif quantize == "int8":
        model = quantisation.to_int8(model, examples)
        _tidy(model, inputs, outputs)
    return private.lite.write(model)


def load(path: Path, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[[Sequence[Any]], Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*tf.lite.Interpreter is deprecated")
        interpreter = tf.lite.Interpreter(model_content=path.read_bytes())
    interpreter.allocate_tensors()
    runner = interpreter.get_signature_runner()

    def run(values: Sequence[Any]) -> list[Any]:
        results = runner(**dict(zip(inputs, values, strict=True)))
        return [results[name] for name in outputs]

    return run
