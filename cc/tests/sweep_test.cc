// Runs every kernel over random odd shapes, for the sanitizers to watch:
//
//   sweep_test [SEEDS [FIRST_SEED [FAMILY]]]
//
// One thread on aligned buffers is the reference, which the Python tests check against NumPy. Several
// threads, and the GPU if there is one, must agree with it and write every element. They run each case by
// every method that is eligible for it, and the GPU does so again within the limits of a smaller one. A sweep
// of the full length fails if some method never ran.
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
std::string Difference(const Tensor& expected, const Tensor& actual, bool rounds, DType terms) {
  constexpr double kTolerance[] = {2e-3, 1.6e-2, 2e-5, 1e-12};  // Two roundings of each float type's sums.
  double largest = 1;
  for (int64_t i = 0; i < expected.size(); ++i) largest = Max(largest, std::fabs(expected.Get(i)));
  const DType dtype = expected.operand.dtype;
  const DType precision = dtype == DType::kFloat32 && terms < dtype ? terms : dtype;
  const double tolerance = IsFloat(dtype) ? kTolerance[static_cast<int>(precision)] * largest : rounds;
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

constexpr int kFullLength = 400;

// The runs of each method.
std::map<std::string, int> runs;
bool lacks_tensor_cores = false;

// Calls run(trial) once as the kernels choose, and once more for each method that is eligible and has not
// run. A forced method may lead to further choices, which are then explored with it.
template <class Run>
void ForEachMethod(const Run& run) {
  std::set<std::string> covered;
  for (std::vector<Trial> trials(1); !trials.empty();) {
    Trial trial = trials.back();
    trials.pop_back();
    run(trial);
    lacks_tensor_cores |= trial.lacks_tensor_cores;
    for (const std::string& name : trial.listed) runs[name] += trial.chosen.count(name);
    covered.insert(trial.chosen.begin(), trial.chosen.end());
    for (const std::string& name : trial.eligible) {
      if (!covered.insert(name).second) continue;
      trials.emplace_back().forced = trial.forced;
      trials.back().forced.insert(name);
    }
  }
}

// The bytes of a case's parameters, planned on a stack that is full of `garbage`.
std::string ParamsOver(const Case& c, char garbage) {
  [garbage]() __attribute__((noinline)) {
    volatile char stack[1 << 15];
    for (volatile char& byte : stack) byte = garbage;
  }();
  return c.MakePlanOrFail().params;
}

bool Passes(const Case& c, int seed) {
  Expect(ParamsOver(c, 0) == ParamsOver(c, -1), c.op + " leaves bytes of its parameters unset");
  const auto expected = Prepared<HostMemory, cpu::Device>(c, {}).Results();
  const auto difference = [&](const std::vector<Tensor>& actual, bool tf32 = false) {
    // TF32 has the 11 bits of float16.
    const DType own = c.rounds_terms ? c.inputs[0].operand.dtype : DType::kFloat32,
                terms = tf32 && own == DType::kFloat32 ? DType::kFloat16 : own;
    std::string problems;
    for (size_t i = 0; i < expected.size(); ++i)
      problems += Difference(expected[i], actual[i], Rounds(c), terms);
    return problems;
  };
  bool passes = true;
  const auto report = [&](std::string where, const Trial& trial, const std::string& problem) {
    if (problem.empty()) return;
    for (const std::string& name : trial.chosen) where += ", " + name;
    std::printf("seed %d, %s: %s: %s\n", seed, where.c_str(), Describe(c).c_str(), problem.c_str());
    passes = false;
  };
  ForEachMethod([&](Trial& trial) {
    Threads threads;
    cpu::Device device = threads.device(2 + seed % 3);
    device.trial = &trial;
    report("threads", trial, difference(Prepared<HostMemory, cpu::Device>(c, device, 1).Results()));
  });
#if WARP_CUDA
  if (!HasGpu()) return passes;
  const auto on_gpu = [&](const std::string& where, cuda::Device device, int skew) {
    ForEachMethod([&](Trial& trial) {
      device.trial = &trial;
      const Prepared<GpuMemory, cuda::Device> prepared(c, device, skew);
      const auto first = prepared.Results();
      const bool repeats = !device.deterministic ||
                           std::equal(first.begin(), first.end(), prepared.Results().begin(),
                                      [](const Tensor& a, const Tensor& b) { return a.bytes == b.bytes; });
      report(where + (device.deterministic ? ", deterministic" : ""), trial,
             repeats ? difference(first, device.tf32) : "two runs differ");
    });
  };
  // A P100, a T4 and a GeForce RTX 3060.
  constexpr std::pair<const char*, cuda::Limits> kSmaller[] = {{"sm_60", {48 << 10, 4 << 20, false}},
                                                               {"sm_75", {64 << 10, 4 << 20, false}},
                                                               {"sm_86", {99 << 10, 3 << 20, true}}};
  const auto [smaller, limits] = kSmaller[seed / 3 % 3];
  if (seed % 3 == 0) on_gpu("GPU, unaligned", {}, 1);
  if (c.follows_tf32) on_gpu("GPU with TF32", {nullptr, /*deterministic=*/true, /*tf32=*/true}, 0);
  for (const bool deterministic : {false, true}) {
    on_gpu("GPU", {nullptr, deterministic}, 0);
    on_gpu(std::string("GPU as ") + smaller, {nullptr, deterministic, /*tf32=*/false, limits}, 0);
  }
#endif
  return passes;
}

// Prints how often each method ran, and returns the number that should have and did not.
int CountIdle() {
  int idle = 0;
  for (const auto& [name, count] : runs) {
    const bool excused = lacks_tensor_cores && name.find("tensor cores") != std::string::npos;
    std::printf("%6d  %s\n", count, name.c_str());
    idle += count == 0 && !excused;
  }
  return idle;
}

}  // namespace
}  // namespace warp_ops::testing

int main(int argc, char** argv) {
  using namespace warp_ops;
  if (cpu::ActiveIsa().empty()) {
    std::puts("This machine lacks the instruction set that was asked for.");
    return 0;
  }
  const int seeds = argc > 1 ? std::atoi(argv[1]) : testing::kFullLength,
            first = argc > 2 ? std::atoi(argv[2]) : 0;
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
  if (const int idle = testing::CountIdle(); seeds >= testing::kFullLength) failed += idle;
  std::printf("%s%s: %d passed, %d failed\n", cpu::ActiveIsa().c_str(), testing::HasGpu() ? "+GPU" : "",
              passed, failed);
  return failed > 0;
}
