// Runs every kernel over random odd shapes, for the sanitizers to watch:
//
//   sweep_test [SEEDS [FIRST_SEED [FAMILY]]]
//
// One thread on aligned buffers is the reference (the Python tests check it
// against NumPy). Several threads, and the GPU if there is one, must agree with
// it on aligned and unaligned buffers alike, and write every element.
#include "cc/common/cpu/isa.h"
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

std::string Describe(const Case& c) {
  std::ostringstream text;
  text << c.op << " type " << static_cast<int>(c.inputs[0].operand.dtype);
  for (const Tensor& input : c.inputs)
    text << ' ' << (input.operand.values.empty() ? input.operand.shape : input.operand.values);
  for (const auto& [name, value] : c.attributes.strings) text << ' ' << value;
  for (const auto& [name, value] : c.attributes.numbers) text << ' ' << name << value;
  return text.str();
}

// Whether a case's integer results are rounded sums rather than copies.
bool Rounds(const Case& c) {
  const auto found = c.attributes.strings.find("interpolation");
  return found != c.attributes.strings.end() && found->second.rfind("nearest", 0) != 0;
}

// What is wrong with `actual`, if anything. If it `rounds` to integers, a sum near a tie may go either way.
std::string Difference(const Tensor& expected, const Tensor& actual, bool rounds) {
  constexpr double kTolerance[] = {2e-3, 1.6e-2, 2e-5, 1e-12};  // Two roundings of each float type's sums.
  double largest = 1;
  for (int64_t i = 0; i < expected.size(); ++i) largest = Max(largest, std::fabs(expected.Get(i)));
  const DType dtype = expected.operand.dtype;
  const double tolerance = IsFloat(dtype) ? kTolerance[static_cast<int>(dtype)] * largest : rounds;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double error = expected.Get(i) - actual.Get(i);  // Of an integer, Get gives the lowest byte.
    if (std::fabs(IsFloat(dtype) ? error : std::remainder(error, 256)) <= tolerance) continue;
    return "element " + std::to_string(i) + " is " + std::to_string(actual.Get(i)) + ", not " +
           std::to_string(expected.Get(i));
  }
  return "";
}

bool HasGpu() {
  int count = 0;
#if WARP_CUDA
  if (cudaGetDeviceCount(&count) != cudaSuccess) return false;
#endif
  return count > 0;
}

bool Passes(const Case& c, int seed) {
  const auto expected = Prepared<HostMemory, cpu::Device>(c, {}).Results();
  const auto difference = [&](const std::vector<Tensor>& actual) {
    std::string problems;
    for (size_t i = 0; i < expected.size(); ++i) problems += Difference(expected[i], actual[i], Rounds(c));
    return problems;
  };
  bool passes = true;
  const auto report = [&](const char* where, const std::string& problem) {
    if (problem.empty()) return;
    std::printf("seed %d, %s: %s: %s\n", seed, where, Describe(c).c_str(), problem.c_str());
    passes = false;
  };
  Threads threads;
  report("threads",
         difference(Prepared<HostMemory, cpu::Device>(c, threads.device(2 + seed % 3), 1).Results()));
#if WARP_CUDA
  if (!HasGpu()) return passes;
  using OnGpu = Prepared<GpuMemory, cuda::Device>;
  report("GPU", difference(OnGpu(c, {}).Results()));
  if (seed % 3 == 0) report("GPU, unaligned", difference(OnGpu(c, {}, 1).Results()));
  const OnGpu deterministic(c, {nullptr, true});
  const auto first = deterministic.Results(), second = deterministic.Results();
  const bool same = std::equal(first.begin(), first.end(), second.begin(),
                               [](const Tensor& a, const Tensor& b) { return a.bytes == b.bytes; });
  report("GPU, deterministic", same ? difference(first) : "two runs differ");
#endif
  return passes;
}

}  // namespace
}  // namespace warp_ops::testing

int main(int argc, char** argv) {
  using namespace warp_ops;
  if (cpu::ActiveIsa().empty()) {
    std::puts("This machine lacks the instruction set that was asked for.");
    return 0;
  }
  const int seeds = argc > 1 ? std::atoi(argv[1]) : 400, first = argc > 2 ? std::atoi(argv[2]) : 0;
  // The families take the seeds in turn, each numbering its own from zero.
  struct Turn {
    const testing::SweptFamily* family;
    int place;
  };
  std::vector<Turn> round;
  for (const auto& [name, family] : testing::SweptFamilies()) {
    for (int place = 0; place < family.share && (argc <= 3 || name == argv[3]); ++place)
      round.push_back({&family, place});
  }
  testing::Expect(!round.empty(), "there is no such family");
  int passed = 0, failed = 0;
  for (int seed = first; seed < first + seeds; ++seed) {
    const auto [family, place] = round[seed % round.size()];
    for (const testing::Case& c : family->cases(seed / round.size() * family->share + place))
      ++(testing::Passes(c, seed) ? passed : failed);
  }
  std::printf("%s%s: %d passed, %d failed\n", cpu::ActiveIsa().c_str(), testing::HasGpu() ? "+GPU" : "",
              passed, failed);
  return failed > 0;
}
