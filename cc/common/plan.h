// Planning: validating a call and working out its output shapes and kernel
// parameters. Shape functions, OpKernels and XLA all go through it, so they
// cannot disagree. A planner throws InvalidArgument, which MakePlan catches.
#ifndef CC_COMMON_PLAN_H_
#define CC_COMMON_PLAN_H_

#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "cc/common/boundary.h"
#include "cc/common/dtype.h"

namespace warp_ops {

// A dimension or a value that a shape function does not know.
inline constexpr int64_t kUnknown = INT64_MIN;
// No tensor with more elements than this can be allocated.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// A float32 sum of this many equal terms, added one by one, is off by up to 2e-5. Longer ones need more care.
inline constexpr int64_t kLongSum = 2048;

using Shape = std::vector<int64_t>;

struct Operand {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::vector<int64_t> values;  // Of an input that is read on the host, if known.
};

struct Attributes {
  std::map<std::string, std::string, std::less<>> strings;
  std::map<std::string, std::vector<int64_t>, std::less<>> numbers;  // Booleans and lists too.
  std::map<std::string, std::vector<double>, std::less<>> reals;     // Floats, and lists of them.

  const std::vector<int64_t>& List(const char* name) const;
  int64_t Number(const char* name, int64_t low, int64_t high) const;
  // A float attribute, which must be finite.
  double Real(const char* name) const;
  // The position of a string attribute among `choices`.
  int Choice(const char* name, std::initializer_list<const char*> choices) const;

  bool ChannelsFirst() const { return Choice("data_format", {"channels_last", "channels_first"}); }
  Boundary BoundaryMode() const {
    return static_cast<Boundary>(Choice("boundary", {"constant", "edge", "reflect", "symmetric", "wrap"}));
  }
  // Whether there is a type attribute of this name, and it is a signed integer.
  bool NamesSignedType(const char* name) const;
  // Entry i of the `order` of derivatives, which may be short.
  int Order(size_t i) const;
};

struct Call {
  const Attributes& attributes;
  std::vector<Operand> inputs;
  std::vector<DType> output_types;
};

struct Plan {
  std::vector<Shape> outputs;
  std::string params;  // The bytes of a parameter struct; empty while any size is unknown.

  // The most terms that a kernel adds one by one, where the shapes decide that. Beyond kLongSum, the op runs
  // on float64 copies of its tensors, and `params` ends with an Original for each input and then each output.
  int64_t longest_sum = 0;

  struct Original {
    int64_t dtype, elements;
  };

  // The bytes go into XLA's programs, which must not differ from run to run, so their padding is cleared.
  template <class P>
  void Set(P p) {
#if __GNUC__ >= 11
    __builtin_clear_padding(&p);
#endif
    params.assign(reinterpret_cast<const char*>(&p), sizeof(P));
  }

  // Whether there is anything to compute.
  bool HasWork() const;
};

using Planner = Plan(const Call&);

Status MakePlan(Planner* planner, const Call& call, Plan* plan);

// The rest is for planners.

using InvalidArgument = std::invalid_argument;

std::ostream& operator<<(std::ostream& stream, const Shape& shape);

template <class... Parts>
void Require(bool condition, const Parts&... parts) {
  if (condition) return;
  std::ostringstream message;
  (message << ... << parts);
  throw InvalidArgument(message.str());
}

bool Known(const Shape& shape);
// Whether every size in the call, and every value read on the host, is known.
bool Known(const Call& call, const Shape& derived = {});
inline bool Agree(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }
inline int64_t Either(int64_t a, int64_t b) { return a == kUnknown ? b : a; }
// The number of elements; refuses more than kMaxElements.
int64_t Elements(const Shape& shape);

// What `shape` and `expected` know together; refuses a mismatch.
Shape Merge(const char* name, const Shape& shape, const Shape& expected);
// The batch size of a result, when `other` may have 1 for all.
int64_t SharedBatch(const char* name, int64_t other, int64_t batch);
// The entries of a `size` input, each in [least, kMaxAxis].
Shape SizeInput(const Operand& size, size_t rank, int64_t least);
void RequireCoordinateType(const char* name, const Operand& coords, DType images);

// A [batch, *spatial, channels] tensor, or its channels-first form.
struct Image {
  int64_t batch;
  Shape spatial;
  int64_t channels;

  // Refuses a number of spatial axes outside [least, most].
  static Image Of(const char* name, const Shape& shape, bool channels_first, size_t least, size_t most);
  Shape ToShape(bool channels_first) const;
  // Refuses an axis longer than kMaxAxis.
  const Image& Bounded(const char* name) const;
};

}  // namespace warp_ops

#endif  // CC_COMMON_PLAN_H_
