#include "cc/common/cpu/isa.h"

#include <cstdlib>

namespace warp_ops::cpu {
namespace {

constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
constexpr char kVariable[] = "TF_WARP_OPS_CPU_ISA";

int BestLevel() {
#ifdef WARP_AVX
  __builtin_cpu_init();
  // Every processor with AVX2 and FMA has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return wide ? 2 : 1;
#else
  return 0;
#endif
}

int Level() {
  static const int level = [] {
    const char* forced = std::getenv(kVariable);
    if (forced == nullptr || *forced == '\0') return BestLevel();
    for (int i = 0; i <= BestLevel(); ++i) {
      if (std::strcmp(forced, kNames[i]) == 0) return i;
    }
    return -1;
  }();
  return level;
}

}  // namespace

std::string SupportedIsas() {
  std::string names = kNames[0];
  for (int i = 1; i <= BestLevel(); ++i) names = names + " " + kNames[i];
  return names;
}

std::string ActiveIsa() { return Level() < 0 ? "" : kNames[Level()]; }

int ActiveIsaLevel() {
  if (Level() < 0) throw std::runtime_error(std::string(kVariable) + " must be one of: " + SupportedIsas());
  return Level();
}

// For tf_warp_ops.build_info().
extern "C" const char* WarpOpsActiveIsa() {
  static const std::string* const name = new std::string(ActiveIsa());
  return name->c_str();
}

extern "C" const char* WarpOpsSupportedIsas() {
  static const std::string* const names = new std::string(SupportedIsas());
  return names->c_str();
}

}  // namespace warp_ops::cpu
