"""`export`: it writes the file aside, tries it in its runtime, and only then puts it in place."""

from __future__ import annotations

import importlib.util
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.capabilities import Purpose
from tf_warp_ops._export import lowering, sources, to_onnx, to_tflite
from tf_warp_ops._export.refusals import cannot_hold

Quantization: TypeAlias = Literal["float16", "dynamic", "int8"]
Runner: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]

QUANTIZATIONS = args.choices(Quantization)
_CONVERTED: dict[str, Purpose] = {".onnx": "onnx", ".tflite": "tflite"}
# Of the examples, which may be endless, this many are compared with the model, and this many calibrate int8.
_COMPARED, _CALIBRATED = 4, 500
# Of an output's largest magnitude. Runtimes add in another order, and a deep network magnifies the difference.
_ROUNDING = {"float16": 2**-5, "bfloat16": 2**-3, "float32": 2**-9, "float64": 2**-9}


def _as_inputs(example: Any, specs: Sequence[tf.TensorSpec] | None) -> list[Any]:
    if isinstance(example, Mapping):
        example = [example[spec.name] for spec in specs] if specs else list(example.values())
    given = list(example) if isinstance(example, list | tuple) else [example]
    if specs is None:
        # NumPy makes float64 by default, which a model is not meant to compute in.
        return [x.numpy() if tf.is_tensor(x) else _narrowed(np.asarray(x)) for x in given]
    shapes = [np.shape(x) for x in given]
    if len(given) != len(specs) or not all(x.shape.is_compatible_with(n) for x, n in zip(specs, shapes, strict=True)):
        wanted = {spec.name: spec.shape for spec in specs}
        raise ValueError(f"Each example must list the inputs {wanted}, got one with the shapes {shapes}.")
    return [np.asarray(x, spec.dtype.as_numpy_dtype) for x, spec in zip(given, specs, strict=True)]


def _narrowed(x: Any) -> Any:
    return x.astype(np.float32) if x.dtype == np.float64 else x


def _difference(actual: Any, expected: Any) -> float:
    if np.shape(actual) != expected.shape:
        return np.inf
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    return float(np.nan_to_num(np.abs(actual[differs] - expected[differs]), nan=np.inf, posinf=np.inf).max(initial=0))


def _compare(run: Runner, source: sources.Source, examples: Sequence[Sequence[Any]], is_quantised: bool) -> float:
    largest = 0.0
    for example in examples:
        with tf.device("CPU"):  # A GPU's convolutions round more than the file's.
            outputs = sources.named_outputs(source.call(*map(tf.constant, example)))
        for (name, output), actual in zip(outputs.items(), run(example), strict=True):
            expected = np.asarray(output)
            difference = _difference(actual, expected)
            scale = np.abs(np.nan_to_num(np.asarray(expected, np.float64), posinf=0, neginf=0)).max(initial=1e-3)
            allowed = _ROUNDING[expected.dtype.name] * scale if output.dtype.is_floating else output.dtype.is_integer
            if difference > allowed and not is_quantised:
                raise ValueError(
                    f"The exported file differs from the model by {difference:.3g} in {name}, whose largest value is "
                    f"{scale:.3g}, so it was not written. A model that draws random numbers cannot be compared."
                )
            largest = max(largest, difference)
    return largest


def _load_saved_model(folder: Path) -> Runner:
    calls_python = {"EagerPyFunc", "PyFunc", "PyFuncStateless"}
    if found := calls_python & {node.op for node in lowering.all_nodes(lowering.read(folder))}:
        raise cannot_hold("A SavedModel", found, folder)
    loaded = tf.saved_model.load(str(folder))

    def run(values: Sequence[Any]) -> list[Any]:
        with tf.device("CPU"):
            return list(sources.named_outputs(sources.source_of(loaded).call(*map(tf.constant, values))).values())

    return run


def _copy_lowered(folder: Path, written: Path) -> Runner:
    """The copy keeps all of the folder's functions and signatures."""
    lowering.read(folder)
    shutil.copytree(folder, written, ignore=shutil.ignore_patterns(".export-*"))
    lowering.lower(written, "stored_graph")
    return _load_saved_model(written)


def _signature(declared: Sequence[tf.TensorSpec] | None, examples: Sequence[Any]) -> list[tf.TensorSpec]:
    if declared is None and not examples:
        raise ValueError("The model does not declare its inputs, so give examples or input_signature.")
    return sources.named(declared or [tf.TensorSpec(x.shape, x.dtype) for x in _as_inputs(examples[0], None)])


def _write(
    source: sources.Source, specs: Sequence[tf.TensorSpec], path: Path, quantize: str | None, examples: Sequence[Any]
) -> Runner:
    """Writes the format that `path` names, and loads it. The others are converted from a SavedModel beside it."""
    if (target := _CONVERTED.get(path.suffix)) is None:
        sources.save(source, specs, path, "saved_model")
        lowering.lower(path, "stored_graph")
        return _load_saved_model(path)
    folder, inputs = path.with_name("saved_model"), [str(spec.name) for spec in specs]
    outputs = sources.save(source, specs, folder, target)
    lowering.lower(folder, target)
    if target == "onnx":
        path.write_bytes(to_onnx.convert(folder, specs, outputs))
        return to_onnx.load(path, folder, inputs, outputs)
    path.write_bytes(to_tflite.convert(folder, inputs, outputs, quantize, examples))
    return to_tflite.load(path, inputs, outputs)


def _put_in_place(written: Path, path: Path) -> None:
    """Other files in the folder of a SavedModel stay, as they do when TensorFlow saves over one."""
    if written.is_file() or not path.exists():
        written.replace(path)
        return
    (path / "fingerprint.pb").unlink(missing_ok=True)
    for entry in sorted(written.iterdir(), key=Path.is_file):
        if (path / entry.name).is_dir():
            (path / entry.name).replace(written.parent / f"old_{entry.name}")
        entry.replace(path / entry.name)


def _check_request(path: Path, quantize: str | None, has_examples: bool) -> None:
    suffix = path.suffix.lower()
    if quantize and suffix != ".tflite":
        raise ValueError(f"quantize is for TFLite, but path does not end in .tflite: {path}")
    if quantize == "int8" and not has_examples:
        raise ValueError('quantize="int8" needs examples, from which it learns the range of each tensor.')
    if path.exists() and path.is_dir() == (suffix in _CONVERTED):
        raise ValueError(f"{path} is a {'folder' if path.is_dir() else 'file, and a SavedModel is a folder'}.")
    if suffix == ".onnx" and not all(map(importlib.util.find_spec, ("tf2onnx", "onnxruntime"))):
        raise ImportError("Exporting to ONNX needs the extra `export`: pip install tf2onnx onnxruntime")


def export(
    model: Any,
    path: str | os.PathLike[str],
    examples: Iterable[Any] | None = None,
    *,
    input_signature: Sequence[tf.TensorSpec] | None = None,
    quantize: Quantization | None = None,
) -> float | None:
    """Writes a model that needs nothing of this package, and tries it in its runtime.

    Args:
      model: A Keras model, a `tf.function`, or the folder of a SavedModel that holds our ops or Addons'. It makes
        no difference what was traced before.
      path: Ends in `.onnx` or `.tflite`; anything else is a SavedModel of stock ops. If the export fails, what was
        there stays as it was.
      examples: Lists of inputs. The file is run on the first four, and compared with the model.
      input_signature: A `tf.TensorSpec` for each input. By default it is the model's own, or else the shapes of the
        first example.
      quantize: For TFLite: `"float16"`, `"dynamic"`, or `"int8"`, which calibrates on up to 500 examples and keeps
        float inputs and outputs. Weights and features are quantised, and geometry is not.

    Returns:
      The largest difference between the file and the model, or None if there are no examples.

    Raises:
      ValueError: If the format cannot hold a call, or an unquantised file differs by more than rounding.

    >>> import tempfile
    >>> padded = tf.function(lambda x: tf_warp_ops.pad(x, 1, "edge"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tf_warp_ops.export(padded, f"{folder}/padded", [[tf.constant([1.0, 2.0])]])
    0.0
    """
    path, model = Path(path), Path(model) if isinstance(model, str | os.PathLike) else model
    quantize = None if quantize is None else args.choice("quantize", quantize, QUANTIZATIONS)
    given = list(
        itertools.islice(() if examples is None else examples, _CALIBRATED if quantize == "int8" else _COMPARED)
    )
    _check_request(path, quantize, bool(given))
    suffix = path.suffix.lower()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
        written = Path(scratch, f"model{suffix}")
        if isinstance(model, Path) and input_signature is None and suffix not in _CONVERTED:
            run = _copy_lowered(model, written)
            source = sources.source_of(model) if given else None
            given = [_as_inputs(example, source.specs) for example in given] if source else []
        else:
            source = sources.source_of(model)
            specs = _signature(source.specs if input_signature is None else tf.nest.flatten(input_signature), given)
            given = [_as_inputs(example, specs) for example in given]
            run = _write(source, specs, written, quantize, given)
        difference = _compare(run, source, given[:_COMPARED], quantize is not None) if source and given else None
        _put_in_place(written, path)
    return difference
