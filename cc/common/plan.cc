#include "cc/common/plan.h"

#include <algorithm>

namespace warp_ops {

const std::vector<int64_t>& Attributes::List(const char* name) const {
  const auto found = numbers.find(name);
  Require(found != numbers.end(), "the attribute ", name, " is missing");
  return found->second;
}

int64_t Attributes::Number(const char* name, int64_t low, int64_t high) const {
  const int64_t value = List(name).at(0);
  Require(value >= low && value <= high, name, " must be in [", low, ", ", high, "], got ", value);
  return value;
}

double Attributes::Real(const char* name) const {
  const auto found = reals.find(name);
  Require(found != reals.end() && found->second.size() == 1, "the attribute ", name, " is missing");
  Require(IsFinite(found->second[0]), name, " must be finite, got ", found->second[0]);
  return found->second[0];
}

int Attributes::Choice(const char* name, std::initializer_list<const char*> choices) const {
  const auto found = strings.find(name);
  Require(found != strings.end(), "the attribute ", name, " is missing");
  const auto choice = std::find(choices.begin(), choices.end(), found->second);
  if (choice == choices.end()) {
    std::string all;
    for (const char* each : choices) all = all + (all.empty() ? "" : ", ") + each;
    Require(false, name, " must be one of ", all, "; got '", found->second, "'");
  }
  return static_cast<int>(choice - choices.begin());
}

bool Attributes::NamesSignedType(const char* name) const {
  const auto found = strings.find(name);
  return found != strings.end() && found->second.rfind("int", 0) == 0;
}

int Attributes::Order(size_t i) const {
  const auto& order = List("order");
  const bool valid =
      order.size() <= 3 && std::all_of(order.begin(), order.end(), [](int64_t n) { return n >= 0; });
  Require(valid, "order must hold at most three numbers, none negative, got ", order);
  return i < order.size() ? static_cast<int>(Min<int64_t>(order[i], 4))
                          : 0;  // Every weight is 0 from the fourth on.
}

bool Plan::HasWork() const {
  return std::any_of(outputs.begin(), outputs.end(),
                     [](const Shape& shape) { return std::count(shape.begin(), shape.end(), 0) == 0; });
}

// Plans a call again for float64 copies of its tensors.
static Plan PlanInFloat64(Planner* planner, const Call& call) {
  Call wide = call;
  for (Operand& input : wide.inputs) input.dtype = IsFloat(input.dtype) ? DType::kFloat64 : input.dtype;
  for (DType& type : wide.output_types) type = IsFloat(type) ? DType::kFloat64 : type;
  Plan plan = planner(wide);
  const auto append = [&](DType dtype, const Shape& shape) {
    const Plan::Original original{static_cast<int64_t>(dtype), Elements(shape)};
    plan.params.append(reinterpret_cast<const char*>(&original), sizeof(original));
  };
  for (const Operand& input : call.inputs) append(input.dtype, input.shape);
  for (size_t i = 0; i < plan.outputs.size(); ++i) append(call.output_types.at(i), plan.outputs[i]);
  return plan;
}

Status MakePlan(Planner* planner, const Call& call, Plan* plan) {
  try {
    *plan = planner(call);
    for (const Shape& shape : plan->outputs) Elements(shape);
    if (plan->longest_sum > kLongSum && !plan->params.empty()) *plan = PlanInFloat64(planner, call);
  } catch (const std::logic_error& error) {
    return {error.what()};
  }
  return {};
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '[';
  for (size_t i = 0; i < shape.size(); ++i)
    stream << (i ? ", " : "") << (shape[i] == kUnknown ? "?" : std::to_string(shape[i]));
  return stream << ']';
}

bool Known(const Shape& shape) { return std::count(shape.begin(), shape.end(), kUnknown) == 0; }

bool Known(const Call& call, const Shape& derived) {
  return Known(derived) && std::all_of(call.inputs.begin(), call.inputs.end(),
                                       [](const Operand& input) { return Known(input.shape); });
}

int64_t Elements(const Shape& shape) {
  if (std::count(shape.begin(), shape.end(), 0) > 0) return 0;
  if (!Known(shape)) return kUnknown;
  int64_t count = 1;
  for (const int64_t size : shape) {
    Require(size <= kMaxElements / count, "a tensor of shape ", shape,
            " is too large: the limit is 2^40 elements");
    count *= size;
  }
  return count;
}

Shape Merge(const char* name, const Shape& shape, const Shape& expected) {
  Require(std::equal(shape.begin(), shape.end(), expected.begin(), expected.end(), Agree), name,
          " must have shape ", expected, ", got ", shape);
  Shape merged(shape.size());
  std::transform(shape.begin(), shape.end(), expected.begin(), merged.begin(), Either);
  return merged;
}

int64_t SharedBatch(const char* name, int64_t other, int64_t batch) {
  Require(other == 1 || Agree(other, batch), "the batch size of ", name, " must be 1 or ", batch, ", got ",
          other);
  return other == 1 ? batch : Either(batch, other);
}

Shape SizeInput(const Operand& size, size_t rank, int64_t least) {
  Merge("size, with one entry for each spatial axis,", size.shape, {static_cast<int64_t>(rank)});
  if (size.values.empty()) return Shape(rank, kUnknown);
  for (const int64_t value : size.values) {
    Require(value == kUnknown || (value >= least && value <= kMaxAxis), "each entry of size must be in [",
            least, ", ", kMaxAxis, "], got ", size.values);
  }
  return size.values;
}

void RequireCoordinateType(const char* name, const Operand& coords, DType images) {
  Require(coords.dtype == AccType(images), name,
          " must be float64 for float64 images and float32 for all others");
}

Image Image::Of(const char* name, const Shape& shape, bool channels_first, size_t least, size_t most) {
  if (shape.size() < least + 2 || shape.size() > most + 2) {
    const std::string ranks =
        std::to_string(least + 2) + (least == most ? "" : " to " + std::to_string(most + 2));
    Require(false, name, " must have rank ", ranks, channels_first ? ", [N, C, ...]" : ", [N, ..., C]",
            ", got shape ", shape);
  }
  return {shape[0], Shape(shape.begin() + 1 + channels_first, shape.end() - !channels_first),
          channels_first ? shape[1] : shape.back()};
}

Shape Image::ToShape(bool channels_first) const {
  Shape shape{batch};
  shape.insert(shape.end(), spatial.begin(), spatial.end());
  shape.insert(channels_first ? shape.begin() + 1 : shape.end(), channels);
  return shape;
}

const Image& Image::Bounded(const char* name) const {
  const bool fits = channels <= kMaxAxis &&
                    std::all_of(spatial.begin(), spatial.end(), [](int64_t n) { return n <= kMaxAxis; });
  Require(fits, "the spatial sizes and channel count of ", name, " must be at most ", kMaxAxis, ", got ",
          spatial, " and ", channels);
  return *this;
}

}  // namespace warp_ops
