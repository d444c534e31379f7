// Chooses an instruction set, once, and forwards each launcher to it.
#include <cstdlib>

#include "cc/cpu/launchers.h"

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

Status Unsupported() { return {std::string(kVariable) + " must be one of: " + SupportedIsas()}; }

}  // namespace

std::string SupportedIsas() {
  std::string names = kNames[0];
  for (int i = 1; i <= BestLevel(); ++i) names = names + " " + kNames[i];
  return names;
}

std::string ActiveIsa() { return Level() < 0 ? "" : kNames[Level()]; }

#ifdef WARP_AVX
#define WARP_DISPATCH(call) \
  (Level() == 2 ? avx512::call : Level() == 1 ? avx2::call : Level() == 0 ? baseline::call : Unsupported())
#else
#define WARP_DISPATCH(call) (Level() == 0 ? baseline::call : Unsupported())
#endif

Status Sample(const Device& d, const SampleParams& p, const void* images, const void* coords,
              const void* fill, void* values, Scratch& scratch) {
  return WARP_DISPATCH(Sample(d, p, images, coords, fill, values, scratch));
}

Status Splat(const Device& d, const SampleParams& p, const void* values, const void* coords, void* images,
             Scratch& scratch) {
  return WARP_DISPATCH(Splat(d, p, values, coords, images, scratch));
}

Status CoordGrad(const Device& d, const SampleParams& p, const void* images, const void* coords,
                 const void* fill, const void* values, void* gradient, Scratch& scratch) {
  return WARP_DISPATCH(CoordGrad(d, p, images, coords, fill, values, gradient, scratch));
}

Status SampleGrad(const Device& d, const SampleParams& p, const void* images, const void* coords,
                  const void* fill, const void* values, void* to_images, void* to_coords, Scratch& scratch) {
  return WARP_DISPATCH(SampleGrad(d, p, images, coords, fill, values, to_images, to_coords, scratch));
}

Status WindowDot(const Device& d, const WindowParams& p, const void* a, const void* b, void* volume,
                 Scratch& scratch) {
  return WARP_DISPATCH(WindowDot(d, p, a, b, volume, scratch));
}

Status WindowSum(const Device& d, const WindowSumParams& p, const void* volume, const void* features,
                 void* out) {
  return WARP_DISPATCH(WindowSum(d, p, volume, features, out));
}

Status LookupDot(const Device& d, const LookupParams& p, const Origin* origins, const void* a, const void* b,
                 void* wide) {
  return WARP_DISPATCH(LookupDot(d, p, origins, a, b, wide));
}

Status LookupGather(const Device& d, const LookupParams& p, const Origin* origins, const void* wide,
                    const void* b, void* a) {
  return WARP_DISPATCH(LookupGather(d, p, origins, wide, b, a));
}

Status LookupScatter(const Device& d, const LookupParams& p, const Origin* origins, const void* wide,
                     const void* a, void* b, Scratch& scratch) {
  return WARP_DISPATCH(LookupScatter(d, p, origins, wide, a, b, scratch));
}

Status Resize(const Device& d, const ResizeParams& p, const void* in, void* out, Scratch& scratch) {
  return WARP_DISPATCH(Resize(d, p, in, out, scratch));
}

Status PadAdjoint(const Device& d, const PadParams& p, const void* padded, void* out) {
  return WARP_DISPATCH(PadAdjoint(d, p, padded, out));
}

}  // namespace warp_ops::cpu
