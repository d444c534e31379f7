// Runs an op of the registry on buffers of exactly the right size, without TensorFlow.
#ifndef CC_TESTS_HARNESS_H_
#define CC_TESTS_HARNESS_H_

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

#include "cc/runtime/registry.h"

#if WARP_CUDA
#include <cuda_runtime_api.h>
#endif

namespace warp_ops::testing {

inline void Expect(bool condition, const std::string& message) {
  if (condition) return;
  std::fprintf(stderr, "FAILED: %s\n", message.c_str());
  std::exit(1);
}

inline void ExpectOk(const Status& status) { Expect(status.ok(), status.error); }

struct Tensor {
  Operand operand;
  std::vector<char> bytes;

  Tensor(DType dtype, const Shape& shape)
      : operand{dtype, shape, {}}, bytes(Elements(shape) * SizeOf(dtype)) {}

  int64_t size() const { return Elements(operand.shape); }

  double Get(int64_t i) const {
    if (!IsFloat(operand.dtype)) return bytes[i * SizeOf(operand.dtype)];
    return DispatchFloat(operand.dtype, [&](auto x) -> double {
      return Widen(reinterpret_cast<const decltype(x)*>(bytes.data())[i]);
    });
  }

  void Set(int64_t i, double value) {
    if (!IsFloat(operand.dtype)) {
      bytes[i * SizeOf(operand.dtype)] = static_cast<char>(static_cast<int>(value * 30));
      return;
    }
    DispatchFloat(operand.dtype, [&](auto x) {
      reinterpret_cast<decltype(x)*>(bytes.data())[i] = Narrow<decltype(x)>(value);
    });
  }
};

// An input that is read on the host.
inline Tensor HostInput(const std::vector<int64_t>& values, const Shape& shape) {
  Tensor tensor(DType::kBits64, shape);
  tensor.operand.values = values;
  return tensor;
}

struct Case {
  std::string op;
  Attributes attributes;
  std::vector<Tensor> inputs;
  std::vector<DType> output_types;
  bool follows_tf32 = false;
  bool rounds_terms =
      false;  // Whether even its float32 results are sums of terms in the type of its first input.

  Plan MakePlanOrFail() const {
    Call call{attributes, {}, output_types};
    for (const Tensor& input : inputs) call.inputs.push_back(input.operand);
    Plan plan;
    ExpectOk(MakePlan(FindOp(op)->planner, call, &plan));
    return plan;
  }
};

// Memory on the host. Outputs and scratch start as NaN, so that an unwritten element shows.
struct HostMemory {
  static std::shared_ptr<char> Allocate(int64_t bytes, bool poison) {
    std::shared_ptr<char> memory(static_cast<char*>(std::malloc(Max<int64_t>(bytes, 1))), std::free);
    if (poison) memset(memory.get(), 0xff, bytes);
    return memory;
  }
  static void Copy(void* to, const void* from, size_t bytes) {
    if (bytes > 0) memcpy(to, from, bytes);
  }
};

#if WARP_CUDA
struct GpuMemory {
  static void Check(cudaError_t error) { Expect(error == cudaSuccess, cudaGetErrorString(error)); }

  static std::shared_ptr<char> Allocate(int64_t bytes, bool poison) {
    // Poison would hide unwritten memory from compute-sanitizer's initcheck.
    static const bool kLeaveUnwritten = std::getenv("WARP_TEST_NO_POISON");
    void* memory;
    Check(cudaMalloc(&memory, Max<int64_t>(bytes, 1)));
    if (poison && !kLeaveUnwritten) Check(cudaMemset(memory, 0xff, bytes));
    return {static_cast<char*>(memory), cudaFree};
  }
  static void Copy(void* to, const void* from, size_t bytes) {
    Check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }
};
#endif

// A case with its buffers in place, ready to run any number of times.
template <class Memory, class Device>
class Prepared {
 public:
  // Each tensor starts `skew` elements past an aligned address.
  Prepared(const Case& c, const Device& device, int skew = 0)
      : entry_(*FindOp(c.op)), device_(device), plan_(c.MakePlanOrFail()), types_(c.output_types) {
    const auto allocate = [&](int64_t count, DType dtype, bool poison) {
      return owned_.emplace_back(Memory::Allocate((count + skew) * SizeOf(dtype), poison)).get() +
             skew * SizeOf(dtype);
    };
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      if (!ReachesFunctor(entry_.UseOf(i, c.inputs.size()))) continue;
      char* memory = allocate(c.inputs[i].size(), c.inputs[i].operand.dtype, false);
      Memory::Copy(memory, c.inputs[i].bytes.data(), c.inputs[i].bytes.size());
      buffers_.inputs.push_back(memory);
    }
    for (size_t i = 0; i < plan_.outputs.size(); ++i)
      buffers_.outputs.push_back({allocate(Elements(plan_.outputs[i]), types_.at(i), true)});
    int64_t bytes = 0;
    if (plan_.HasWork()) ExpectOk(entry_.Measure(device, plan_.params, &bytes));
    owned_.push_back(Memory::Allocate(bytes, true));
  }

  void Run() const {
    Scratch scratch(owned_.back().get());
    if (plan_.HasWork()) ExpectOk(entry_.Run(device_, plan_.params, buffers_, scratch));
  }

  std::vector<Tensor> Results() const {
    Run();
    std::vector<Tensor> results;
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      Tensor& result = results.emplace_back(types_[i], plan_.outputs[i]);
      Memory::Copy(result.bytes.data(), buffers_.outputs[i].data, result.bytes.size());
    }
    return results;
  }

 private:
  const OpEntry& entry_;
  Device device_;
  Plan plan_;
  std::vector<DType> types_;
  Buffers buffers_;
  std::vector<std::shared_ptr<char>> owned_;
};

// A device whose helpers are fresh threads, joined when it goes.
class Threads {
 public:
  cpu::Device device(int workers) {
    return {workers, [this](std::function<void()> task) { threads_.emplace_back(std::move(task)); }};
  }
  ~Threads() {
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  std::vector<std::thread> threads_;
};

}  // namespace warp_ops::testing

#endif  // CC_TESTS_HARNESS_H_
