// ResizeBilinear, its gradient and ResizeNearestNeighbor in XLA's own ops, where a custom call will not do.
//
// A custom call is planned from sizes that are known when compiling. But the height and width of a slice with
// a random start, as Keras's RandomCrop takes, are known only at run time. TensorFlow's own lowering then
// resizes the whole buffer that holds the slice, and gives wrong values.
#ifndef CC_RUNTIME_XLA_RESIZE_H_
#define CC_RUNTIME_XLA_RESIZE_H_

#include "cc/runtime/registry.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"

namespace warp_ops {

class XlaResize {
 public:
  // `images` is the tensor that the forward op reads, and `size` the shape of its result.
  XlaResize(const Attributes& attributes, xla::XlaOp images, const Shape& bounds, const Shape& size)
      : builder_(images.builder()),
        corners_(attributes.Number("align_corners", 0, 1)),
        half_(attributes.Number("half_pixel_centers", 0, 1) ? 0.5f : 0),
        images_(images),
        bounds_(bounds),
        size_(size) {}

  xla::XlaOp Nearest() const {
    const auto nearest = [&](int axis) {
      return Index(axis, corners_ ? xla::Round(Scaled(axis)) : xla::Floor(Scaled(axis)));
    };
    return Pixels(nearest(1), nearest(2));
  }

  xla::XlaOp Bilinear() const {
    const Taps down = TapsOf(1), across = TapsOf(2);
    const auto mix = [](xla::XlaOp a, xla::XlaOp b, xla::XlaOp fraction, int64_t axis) {
      return xla::Add(a, xla::Mul(xla::Sub(b, a), fraction, {axis}));
    };
    const auto row = [&](xla::XlaOp y) {
      return mix(Real(Pixels(y, across.low)), Real(Pixels(y, across.high)), across.fraction, 2);
    };
    return mix(row(down.low), row(down.high), down.fraction, 1);
  }

  // It multiplies by the matrix of each axis's weights, and gives float32.
  xla::XlaOp BilinearAdjoint(xla::XlaOp grads) const {
    xla::PrecisionConfig precision;
    for (int operand = 0; operand < 2; ++operand)
      precision.add_operand_precision(xla::PrecisionConfig::HIGHEST);
    xla::DotDimensionNumbers contracted;
    contracted.add_lhs_contracting_dimensions(1);
    contracted.add_rhs_contracting_dimensions(0);
    for (const int axis : {1, 2}) {
      const Taps taps = TapsOf(axis);
      const xla::XlaOp pixel =
          xla::Iota(builder_, xla::ShapeUtil::MakeShape(xla::S32, {size_[axis], bounds_[axis]}), 1);
      const auto weights = [&](xla::XlaOp index, xla::XlaOp weight) {
        return xla::Mul(Real(xla::Eq(pixel, index, {0})), weight, {0});
      };
      const xla::XlaOp matrix =
          xla::Add(weights(taps.low, xla::Sub(Number(1), taps.fraction)), weights(taps.high, taps.fraction));
      grads = xla::DotGeneral(grads, matrix, contracted, &precision);
    }
    grads = xla::Transpose(grads, {0, 2, 3, 1});
    for (const int axis : {1, 2})
      grads = xla::SetDimensionSize(grads, xla::GetDimensionSize(images_, axis), axis);
    return grads;
  }

 private:
  // For each output along an axis.
  struct Taps {
    xla::XlaOp low, high, fraction;
  };

  static xla::XlaOp Real(xla::XlaOp x) { return xla::ConvertElementType(x, xla::F32); }
  xla::XlaOp Number(float x) const { return xla::ConstantR0<float>(builder_, x); }
  xla::XlaOp Length(int axis) const { return Real(xla::GetDimensionSize(images_, axis)); }

  // The step is found in float64, as a GPU's float32 quotient is not rounded correctly.
  xla::XlaOp Scaled(int axis) const {
    const int inset = corners_ && size_[axis] > 1;
    const xla::XlaOp step = xla::Div(xla::ConvertElementType(xla::Sub(Length(axis), Number(inset)), xla::F64),
                                     xla::ConstantR0<double>(builder_, size_[axis] - inset));
    return xla::Mul(xla::Add(xla::Iota(builder_, xla::F32, size_[axis]), Number(half_)), Real(step));
  }

  xla::XlaOp Index(int axis, xla::XlaOp whole) const {
    return xla::ConvertElementType(xla::Clamp(Number(0), whole, xla::Sub(Length(axis), Number(1))), xla::S32);
  }

  // The maximum changes no position, and keeps the product from being fused with the difference.
  Taps TapsOf(int axis) const {
    const xla::XlaOp at = xla::Sub(xla::Max(Scaled(axis), Number(half_)), Number(half_));
    return {Index(axis, xla::Floor(at)), Index(axis, xla::Ceil(at)), xla::Sub(at, xla::Floor(at))};
  }

  xla::XlaOp Pixels(xla::XlaOp rows, xla::XlaOp columns) const {
    const Shape grid{size_[1], size_[2], 1};
    const xla::XlaOp places = xla::ConcatInDim(
        builder_, {xla::BroadcastInDim(rows, grid, {0}), xla::BroadcastInDim(columns, grid, {1})}, 2);
    xla::GatherDimensionNumbers axes;
    for (const int axis : {0, 3}) axes.add_offset_dims(axis);
    for (const int axis : {1, 2}) axes.add_collapsed_slice_dims(axis), axes.add_start_index_map(axis);
    axes.set_index_vector_dim(2);
    return xla::Gather(images_, places, axes, {bounds_[0], 1, 1, bounds_[3]});
  }

  xla::XlaBuilder* builder_;
  bool corners_;
  float half_;
  xla::XlaOp images_;
  Shape bounds_, size_;
};

}  // namespace warp_ops

#endif  // CC_RUNTIME_XLA_RESIZE_H_
