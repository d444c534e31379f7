// TensorFlow's MirrorPad and its gradient, each planned as a call of one of ours.
#include "cc/ops/pad/pad.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr size_t kMaxMirrorRank = 5;

// input, paddings
template <bool kAdjoint>
Plan PlanMirrorPad(const Call& call) {
  const Operand &input = call.inputs[0], &paddings = call.inputs[1];
  const bool reflects = call.attributes.Choice("mode", {"SYMMETRIC", "REFLECT"});
  if (input.shape.size() > kMaxMirrorRank)
    throw Refusal{Refusal::kUnimplemented,
                  "input must have rank 5 at most, got " + std::to_string(input.shape.size())};
  const Attributes ours{{{"boundary", reflects ? "reflect" : "symmetric"}}, {}, {}};
  const Plan plan = kAdjoint
                        ? FindOp("WarpOpsPadAdjoint")->planner({ours, call.inputs, call.output_types})
                        : FindOp("WarpOpsPad")->planner({ours, {input, {}, paddings}, call.output_types});
  const Shape& unpadded = kAdjoint ? plan.outputs[0] : input.shape;
  for (size_t i = 0; i < paddings.values.size(); ++i) {
    const int64_t size = unpadded[i / 2], width = paddings.values[i];
    const bool fits = width >= 0 && width <= size - reflects && (size > 0 || !kAdjoint);
    Require(fits, "paddings must not be negative, and must be ", reflects ? "less than" : "no greater than",
            " the size of their axis; got ", paddings.values, " for shape ", unpadded);
  }
  return plan;
}

const bool kPad = Op<PadFunctor>("MirrorPad", PlanMirrorPad<false>)
                      .Stock()
                      .OnlyTypes(WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES ", complex64, complex128")
                      .Input("input", &PadTensors::x)
                      .Planned("paddings", Use::kValues)
                      .Output("output", &PadTensors::padded)
                      .Register();

const bool kGrad = Op<PadAdjointFunctor>("MirrorPadGrad", PlanMirrorPad<true>)
                       .Stock()
                       .OnlyTypes(WARP_FLOAT_TYPES ", complex64, complex128")
                       .Input("input", &PadAdjointTensors::padded)
                       .Planned("paddings", Use::kValues)
                       .Output("output", &PadAdjointTensors::x)
                       .Register();

}  // namespace
}  // namespace warp_ops
