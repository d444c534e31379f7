// The planner and the definition of the projection op.
#include "cc/ops/projection/projection.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// images, transforms, fill, size
Plan PlanProject(const Call& call) {
  const Attributes& attributes = call.attributes;
  const bool nearest = attributes.Choice("interpolation", {"linear", "nearest_away"});
  const Boundary boundary = attributes.BoundaryMode();
  Require(boundary != Boundary::kReflect, "boundary must be one of constant, edge, symmetric, wrap");
  const Operand& images = call.inputs[0];
  const Image image = Image::Of("images", images.shape, false, 2, 2);
  const int64_t count = Merge("transforms", call.inputs[1].shape, {kUnknown, kFlatEntries})[0];
  SharedBatch("transforms", count, image.batch);
  Merge("fill_value", call.inputs[2].shape, {});
  const Shape size = SizeInput(call.inputs[3], 2, 0);

  const Attributes sampling{{{"interpolation", nearest ? "nearest" : "linear"},
                             {"boundary", "constant"},
                             {"source", "points"},
                             {"units", "pixels"},
                             {"indexing", "xy"},
                             {"data_format", "channels_last"},
                             {"T", attributes.NamesSignedType("T") ? "int" : "other"}},
                            {{"order", {}}, {"mark_missing", {0}}, {"truncate", {1}}},
                            {}};
  const Operand positions{
      nearest ? AccType(images.dtype) : SumType(images.dtype), {count, size[0], size[1], 2}, {}};
  Plan plan =
      FindOp("WarpOpsSample")->planner({sampling, {images, positions, {images.dtype, {}, {}}, {}}, {}});
  if (plan.params.empty()) return plan;
  plan.Set(ProjectParams{ParamsOf<SampleParams>(plan), boundary, static_cast<int>(size[0]),
                         static_cast<int>(size[1]), false});
  return plan;
}

const bool kProject = Op<ProjectFunctor>("WarpOpsProject", PlanProject)
                          .Attr("T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
                          .Attr("interpolation: string = 'linear'")
                          .Attr("boundary: string = 'constant'")
                          // A promise that every denominator is 1, by which the gradient takes a shorter way.
                          .Attr("affine: bool = false")
                          .Input("images: T", &ProjectTensors::images)
                          .Input("transforms: float", &ProjectTensors::transforms)
                          .Input("fill_value: T", &ProjectTensors::fill)
                          .HostInput("size")
                          .Output("values: T", &ProjectTensors::values)
                          .Register();

}  // namespace
}  // namespace warp_ops
