"""The measures as Keras losses. Each gives one number for each image, so `sample_weight` weighs whole images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.batch_axis import in_model
from tf_warp_ops._core.layer import check_keras_backend, layer_format
from tf_warp_ops._core.types import Boundary, DataFormat
from tf_warp_ops._ops.similarity.functions import census_distance, local_ncc, ssim
from tf_warp_ops._ops.similarity.windows import MAX_CENSUS_SIZE, MAX_SIZE, WindowSize, check_window, number

L = TypeVar("L", bound=type)


def register(loss: L) -> L:
    """Lets Keras files name a loss, by its public module."""
    loss.__module__ = "tf_warp_ops.losses"
    tf.keras.utils.register_keras_serializable("tf_warp_ops")(loss)
    return loss


def _plain(value: Any) -> Any:
    """An option as JSON can hold it."""
    value = np.asarray(value).tolist()
    return tuple(value) if isinstance(value, list) else value


class MeasureLoss(tf.keras.losses.Loss):
    """The mean over each image of a penalty on a measure. `options` are the measure's keywords."""

    MEASURE: Callable[..., tf.Tensor]
    MOST_SIZE = MAX_SIZE

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        check_keras_backend()
        super().__init__(**kwargs)
        self.options = {name: _plain(value) for name, value in options.items()}
        self.options["data_format"] = layer_format(options["data_format"])
        size, sigma = self.options["size"], self.options.get("sigma")
        axes = next((len(each) for each in (size, sigma) if isinstance(each, tuple)), 1)
        check_window(axes, size, sigma, options["boundary"], self.options["data_format"], self.MOST_SIZE)
        for name in self.options.keys() & {"max_val", "epsilon", "k1", "k2"}:
            number(name, self.options[name], positive=name in ("max_val", "epsilon"))

    def penalty(self, measure: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        with in_model():
            penalty = self.penalty(type(self).MEASURE(y_true, y_pred, **self.options))
        return tf.reduce_mean(penalty, list(range(1, penalty.shape.rank)))

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config()) | self.options


@register
class SSIM(MeasureLoss):
    """The mean of `(1 - ssim) / 2`, with the options of `ssim`.

    >>> images = tf.random.uniform([2, 16, 16, 3])
    >>> round(abs(float(tf_warp_ops.losses.SSIM(1.0)(images, images))), 5)
    0.0
    """

    MEASURE = ssim

    def __init__(
        self,
        max_val: float,
        *,
        size: WindowSize | None = 11,
        sigma: float | tuple[float, ...] | None = 1.5,
        boundary: Boundary | None = None,
        k1: float = 0.01,
        k2: float = 0.03,
        data_format: DataFormat | None = None,
        name: str | None = "ssim",
        **kwargs: Any,
    ) -> None:
        window = {"size": size, "sigma": sigma, "boundary": boundary, "data_format": data_format}
        super().__init__({"max_val": max_val, "k1": k1, "k2": k2} | window, name=name, **kwargs)

    def penalty(self, measure: tf.Tensor) -> tf.Tensor:
        return (1 - measure) / 2


@register
class LocalNCC(MeasureLoss):
    """The mean of `-local_ncc^2`, as in VoxelMorph and MONAI, with the options of `local_ncc`.

    >>> volumes = tf.random.uniform([1, 8, 8, 8, 1])
    >>> round(float(tf_warp_ops.losses.LocalNCC(5, boundary="reflect")(volumes, 3 - volumes)), 4)
    -1.0
    """

    MEASURE = local_ncc

    def __init__(
        self,
        size: WindowSize = 9,
        *,
        boundary: Boundary | None = "constant",
        epsilon: float = 1e-5,
        data_format: DataFormat | None = None,
        name: str | None = "local_ncc",
        **kwargs: Any,
    ) -> None:
        options = {"size": size, "boundary": boundary, "epsilon": epsilon, "data_format": data_format}
        super().__init__(options, name=name, **kwargs)

    def penalty(self, measure: tf.Tensor) -> tf.Tensor:
        return -tf.square(measure)


@register
class Census(MeasureLoss):
    """The mean of `(census_distance + 0.01)^0.4`, as in UFlow, with the options of `census_distance`.

    >>> images = tf.random.uniform([2, 16, 16, 3])
    >>> round(float(tf_warp_ops.losses.Census(1.0)(images, images + 0.1)), 3)
    0.158
    """

    MEASURE = census_distance
    MOST_SIZE = MAX_CENSUS_SIZE

    def __init__(
        self,
        max_val: float,
        *,
        size: WindowSize = 7,
        boundary: Boundary | None = "edge",
        data_format: DataFormat | None = None,
        name: str | None = "census",
        **kwargs: Any,
    ) -> None:
        options = {"max_val": max_val, "size": size, "boundary": boundary, "data_format": data_format}
        super().__init__(options, name=name, **kwargs)

    def penalty(self, measure: tf.Tensor) -> tf.Tensor:
        return (measure + 0.01) ** 0.4
