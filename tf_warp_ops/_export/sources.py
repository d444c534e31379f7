"""The models that `export` takes, each as a function of a flat list of tensors."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import Purpose, stock_ops_for
from tf_warp_ops._core.private import tracing_afresh
from tf_warp_ops._export import lowering

SIGNATURE = "serving_default"


@dataclasses.dataclass(frozen=True)
class Source:
    call: Callable[..., Any]
    specs: list[tf.TensorSpec] | None  # Of its inputs, if it declares them.
    owner: Any  # What holds its variables and tables.


def _signature(loaded: Any) -> Source:
    signatures = dict(loaded.signatures)
    if SIGNATURE not in signatures and len(signatures) != 1:
        raise ValueError(
            f"The SavedModel needs a signature called {SIGNATURE!r}, or just one; it has {sorted(signatures)}. "
            "Load it, and export the function that you mean."
        )
    function = signatures.get(SIGNATURE) or next(iter(signatures.values()))
    specs = function.structured_input_signature[1]
    # A signature takes keywords. Their order is that in which it hands them to the function that was saved.
    handed = [x.op.name for op in function.graph.get_operations() for x in op.inputs]
    places = {
        name: handed.index(x.op.name) if x.op.name in handed else len(handed)
        for name, x in zip(sorted(specs), function.inputs, strict=False)
    }
    names = sorted(places, key=places.__getitem__)
    return Source(
        lambda *xs: function(**dict(zip(names, xs, strict=True))),
        [tf.TensorSpec(specs[name].shape, specs[name].dtype, name) for name in names],
        loaded,
    )


def _keras(model: Any) -> Source:
    """A model that was not built from symbolic tensors takes one tensor, or a list of several."""
    symbols = getattr(model, "inputs", None) if isinstance(model, tf.keras.Model) else None
    structure = None if not symbols or isinstance(model, tf.keras.Sequential) else model.input

    def call(*xs: tf.Tensor) -> Any:
        if structure is not None:
            return model(tf.nest.pack_sequence_as(structure, list(xs)), training=False)
        return model(list(xs) if len(xs) > 1 else xs[0], training=False)

    ordered = symbols if structure is None else tf.nest.flatten(structure)
    return Source(call, [tf.TensorSpec(x.shape, x.dtype, x.name) for x in ordered] if ordered else None, model)


def _function(function: Any) -> Source:
    if hasattr(function, "structured_input_signature"):
        structure = function.structured_input_signature
    elif getattr(function, "input_signature", None) is not None:
        structure = (tuple(function.input_signature), {})
    else:
        return Source(function, None, function)
    leaves = tf.nest.flatten(structure)

    def call(*xs: tf.Tensor) -> Any:
        given = iter(xs)
        filled = [next(given) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in leaves]
        arguments, keywords = tf.nest.pack_sequence_as(structure, filled)
        return function(*arguments, **keywords)

    return Source(call, [leaf for leaf in leaves if isinstance(leaf, tf.TensorSpec)], function)


def source_of(model: Any) -> Source:
    if isinstance(model, Path):
        lowering.read(model)  # This refuses any other folder, and registers Addons' ops if the model holds them.
        return _signature(tf.saved_model.load(str(model)))
    if isinstance(model, tf.keras.layers.Layer):
        return _keras(model)
    if getattr(model, "signatures", None):
        return _signature(model)
    if callable(model):
        return _function(model)
    raise TypeError(f"model must be a Keras model, a tf.function or the folder of a SavedModel; got {model!r}.")


def named(specs: Sequence[tf.TensorSpec]) -> list[tf.TensorSpec]:
    """The specs, with names that every format takes."""
    names = [re.sub(r"\W", "_", spec.name or f"input_{i}") for i, spec in enumerate(specs)]
    if len(set(names)) != len(names):
        raise ValueError(f"The inputs must have distinct names, got {names}.")
    return [tf.TensorSpec(spec.shape, spec.dtype, name) for spec, name in zip(specs, names, strict=True)]


def named_outputs(results: Any) -> dict[str, tf.Tensor]:
    """The keys of a flat dict, and otherwise `output_0` and so on, as in a SavedModel."""
    if isinstance(results, Mapping) and all(map(tf.is_tensor, results.values())):
        return {name: results[name] for name in sorted(results, key=lambda name: (len(name), name))}
    return {f"output_{i}": x for i, x in enumerate(tf.nest.flatten(results))}


def save(source: Source, specs: Sequence[tf.TensorSpec], folder: Path, purpose: Purpose) -> list[str]:
    """Traces the model anew, saves it, and returns the names of its outputs. Graphs that it holds keep their ops."""

    with stock_ops_for(purpose):
        with tracing_afresh():
            traced: Any = tf.function(lambda *xs: source.call(*xs), autograph=False).get_concrete_function(*specs)
        module: Any = tf.Module()
        module.weights = list(traced.variables)
        held = (
            tf.train.TrackableView(source.owner).descendants() if hasattr(source.owner, "_trackable_children") else []
        )
        module.tables = [x for x in held if isinstance(x, tf.saved_model.experimental.TrackableResource)]
        # Like Keras's own `serve`, it also takes its inputs as one list.
        module.serve = tf.function(lambda *xs: traced(*tf.nest.flatten(xs)), autograph=False)
        module.serve.get_concrete_function(*specs)
        module.serve.get_concrete_function(list(specs))
        signature = tf.function(lambda *xs: named_outputs(traced(*xs)), input_signature=specs, autograph=False)
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=purpose == "saved_model")
        tf.saved_model.save(module, str(folder), {SIGNATURE: signature}, options)
    return list(named_outputs(traced.structured_outputs))
