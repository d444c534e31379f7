// The definitions of the lookup ops.
#include "cc/ops/lookup/lookup.h"
#include "cc/ops/lookup/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const std::vector<const char*> kWindow = {
    "T: {" WARP_FLOAT_TYPES "}",   "C: {float, double}",   "radius: int", "level: int = 0",
    "window_order: string = 'xy'", "order: list(int) = []"};

// Defines the three ops, with `b` as one level or as a list.
bool Define(const std::string& prefix, const char* b, const std::vector<const char*>& length) {
  Op<LookupDotFunctor>((prefix + "Dot").c_str(), PlanLookupDot)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("a: T", &LookupDotTensors::a)
      .Input(b, &LookupDotTensors::b)
      .Input("coords: C", &LookupDotTensors::coords)
      .Output("volume: T", &LookupDotTensors::volume)
      .Register();
  Op<LookupGatherFunctor>((prefix + "Gather").c_str(), PlanLookupGather)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("volume: T", &LookupGatherTensors::volume)
      .Input(b, &LookupGatherTensors::b)
      .Input("coords: C", &LookupGatherTensors::coords)
      .Output("a: T", &LookupGatherTensors::a)
      .Register();
  return Op<LookupScatterFunctor>((prefix + "Scatter").c_str(), PlanLookupScatter)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("volume: T", &LookupScatterTensors::volume)
      .Input("a: T", &LookupScatterTensors::a)
      .Input("coords: C", &LookupScatterTensors::coords)
      .HostInput("size")
      .Output(b, &LookupScatterTensors::b)
      .Register();
}

const bool kOneLevel = Define("WarpOpsLookup", "b: T", {});
const bool kPyramid = Define("WarpOpsPyramid", "b: N * T", {"N: int >= 1"});

}  // namespace
}  // namespace warp_ops
