// The planners and definitions of the padding ops.
#include "cc/ops/pad/pad.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// Merges unpadded neighbours, and turns the last such run into the inner elements.
PadParams Merged(const Shape& shape, const std::vector<int64_t>& paddings, Boundary boundary) {
  PadParams p{};
  p.boundary = boundary;
  p.inner = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (paddings[2 * i] == 0 && paddings[2 * i + 1] == 0) {
      p.inner *= shape[i];
      continue;
    }
    if (p.inner != 1) p.axis[p.rank++] = PadAxis::Of(p.inner, 0, 0, boundary);
    p.axis[p.rank++] = PadAxis::Of(shape[i], paddings[2 * i], paddings[2 * i + 1], boundary);
    p.inner = 1;
  }
  if (p.rank == 0) p.axis[p.rank++] = PadAxis::Of(std::exchange(p.inner, 1), 0, 0, boundary);
  return p;
}

Plan PlanEither(const Call& call, bool adjoint) {
  const Shape& given = call.inputs[0].shape;
  const Operand& paddings = call.inputs.back();
  const Boundary boundary = call.attributes.BoundaryMode();
  Require(given.size() <= kMaxPadRank, "x must have rank ", kMaxPadRank, " at most, got shape ", given);
  Merge("paddings", paddings.shape, {static_cast<int64_t>(given.size()), 2});

  Plan plan{{Shape(given.size(), kUnknown)}, {}};
  Shape& result = plan.outputs[0];
  for (size_t i = 0; 2 * i < paddings.values.size(); ++i) {
    const Shape pair{paddings.values[2 * i], paddings.values[2 * i + 1]};
    if (given[i] == kUnknown || !Known(pair)) continue;
    Require(Max(Max(std::abs(pair[0]), std::abs(pair[1])), given[i]) <= kMaxElements, "paddings ", pair,
            " of axis ", i, " are too large: the limit is 2^40");
    result[i] = adjoint ? given[i] - pair[0] - pair[1] : given[i] + pair[0] + pair[1];
    Require(result[i] >= 0, "paddings ", pair, " leave axis ", i, " of shape ", given,
            " with a negative size");
    Require(boundary == Boundary::kConstant || (adjoint ? result[i] : given[i]) > 0 || given[i] == result[i],
            "axis ", i, " is empty, so only the constant mode can pad it");
  }
  if (!Known(call, result)) return plan;

  PadParams p{};
  if (adjoint && Elements(given) == 0) {
    // Nothing shows any element, however often the other axes repeat it: one axis that is cropped whole.
    p = Merged({Elements(result)}, {-Elements(result), 0}, Boundary::kConstant);
  } else if (Elements(result) > 0) {
    p = Merged(adjoint ? result : given, paddings.values, boundary);
  }
  p.dtype = call.inputs[0].dtype;
  if (adjoint && (p.dtype == DType::kComplex64 || p.dtype == DType::kComplex128)) {
    p.dtype = p.dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
    p.inner *= 2;
  }
  plan.Set(p);
  return plan;
}

// x, constant, paddings
Plan PlanPad(const Call& call) {
  Merge("constant_value", call.inputs[1].shape, {});
  return PlanEither(call, false);
}

// padded, paddings
Plan PlanPadAdjoint(const Call& call) { return PlanEither(call, true); }

const bool kPad = Op<PadFunctor>("WarpOpsPad", PlanPad)
                      .Attr("T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES ", complex64, complex128}")
                      .Attr("boundary: string = 'constant'")
                      .Input("x: T", &PadTensors::x)
                      .Input("constant_value: T", &PadTensors::constant)
                      .HostInput("paddings")
                      .Output("padded: T", &PadTensors::padded)
                      .Register();

const bool kAdjoint = Op<PadAdjointFunctor>("WarpOpsPadAdjoint", PlanPadAdjoint)
                          .Attr("T: {" WARP_FLOAT_TYPES ", complex64, complex128}")
                          .Attr("boundary: string = 'constant'")
                          .Input("padded: T", &PadAdjointTensors::padded)
                          .HostInput("paddings")
                          .Output("x: T", &PadAdjointTensors::x)
                          .Register();

}  // namespace
}  // namespace warp_ops
