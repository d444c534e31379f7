// TensorFlow's projective transforms, each planned as a call of ours. Their gradients are the same ops again.
#include "cc/ops/projection/projection.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// images, transforms, output_shape, and in V3 fill_value
Plan PlanTransform(const Call& call) {
  constexpr const char *kInterpolations[] = {"nearest_away", "linear"},
                       *kBoundaries[] = {"constant", "edge", "symmetric", "wrap"};
  const Attributes& given = call.attributes;
  const Attributes ours{
      {{"interpolation", kInterpolations[given.Choice("interpolation", {"NEAREST", "BILINEAR"})]},
       {"boundary", kBoundaries[given.Choice("fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"})]},
       {"T", given.NamesSignedType("dtype") ? "int" : "other"}},
      {},
      {}};
  const std::vector<Operand>& inputs = call.inputs;
  SizeInput(inputs[2], 2, 1);
  Plan plan = FindOp("WarpOpsProject")
                  ->planner({ours,
                             {inputs[0], inputs[1], inputs.size() > 3 ? inputs[3] : Operand{}, inputs[2]},
                             call.output_types});
  auto p = ParamsOf<ProjectParams>(plan);
  p.stock = true;
  plan.Set(p);
  return plan;
}

Op<ProjectFunctor> Transform(const char* name) {
  return Op<ProjectFunctor>(name, PlanTransform)
      .Stock()
      .Input("images", &ProjectTensors::images)
      .Input("transforms", &ProjectTensors::transforms)
      .Planned("output_shape", Use::kValues)
      .Output("transformed_images", &ProjectTensors::values);
}

const bool kV2 = Transform("ImageProjectiveTransformV2").Register();
const bool kV3 =
    Transform("ImageProjectiveTransformV3").Input("fill_value", &ProjectTensors::fill).Register();

}  // namespace
}  // namespace warp_ops
