// The planners and definitions of the reprojection ops.
#include "cc/ops/cameras/cameras.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// depth, matrix. Unless `return_depth` asks for them, the new depths have a last axis of 0.
Plan PlanReproject(const Call& call) {
  const Operand& depth = call.inputs[0];
  const Image image = Image::Of("depth", depth.shape, false, 2, 2).Bounded("depth");
  const int64_t matrices = Merge("matrix", call.inputs[1].shape, {kUnknown, 3, 4})[0];
  SharedBatch("matrix", matrices, image.batch);
  const bool return_depth = call.attributes.Number("return_depth", 0, 1);
  Plan plan{{depth.shape, depth.shape}, {}};
  plan.outputs[0].push_back(2);
  if (!return_depth) plan.outputs[1].back() = 0;
  if (Known(call)) {
    plan.Set(ReprojectParams{image.batch, image.spatial[0], image.spatial[1], image.channels, matrices,
                             depth.dtype, return_depth});
  }
  return plan;
}

// depth, matrix, and the gradients of both results
Plan PlanReprojectGrad(const Call& call) {
  Plan plan = PlanReproject(call);
  for (int i = 0; i < 2; ++i) Merge("the gradient", call.inputs[2 + i].shape, plan.outputs[i]);
  plan.outputs = {call.inputs[0].shape, {call.inputs[0].shape[0], 3, 4}};
  return plan;
}

const std::vector<const char*> kAttributes = {"T: {float, double}", "return_depth: bool = false"};

const bool kReproject = Op<ReprojectFunctor>("WarpOpsReproject", PlanReproject)
                            .Attrs(kAttributes)
                            .Input("depth: T", &ReprojectTensors::depth)
                            .Input("matrix: T", &ReprojectTensors::matrix)
                            .Output("coords: T", &ReprojectTensors::coords)
                            .Output("new_depth: T", &ReprojectTensors::new_depth)
                            .Register();

const bool kGrad = Op<ReprojectGradFunctor>("WarpOpsReprojectGrad", PlanReprojectGrad)
                       .Attrs(kAttributes)
                       .Input("depth: T", &ReprojectGradTensors::depth)
                       .Input("matrix: T", &ReprojectGradTensors::matrix)
                       .Input("coords: T", &ReprojectGradTensors::coords)
                       .Input("new_depth: T", &ReprojectGradTensors::new_depth)
                       .Output("to_depth: T", &ReprojectGradTensors::to_depth)
                       .Output("to_matrix: T", &ReprojectGradTensors::to_matrix)
                       .Register();

}  // namespace
}  // namespace warp_ops
