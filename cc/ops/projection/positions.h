// Where a pixel of the result reads the image. The arithmetic is written once for a `Math`, whose type V is a
// float or a CPU's vector of them. It includes nothing, so that a CPU kernel can include it after
// WARP_BEGIN_ISA; projection.h must come first.
#ifndef CC_OPS_PROJECTION_POSITIONS_H_
#define CC_OPS_PROJECTION_POSITIONS_H_

namespace warp_ops {

template <class Math, class V = typename Math::V>
struct Projector {
  // A position that has no tap in the image, nor one with a weight of zero. The horizon gets it, and so shows
  // the fill under every boundary.
  static constexpr float kOffImage = -4.25f;

  // Sets `at` to the (x, y) that the pixel (x, y) reads.
  WARP_INLINE static void Place(const ProjectParams& p, const float* flat, V x, V y, V (&at)[2]) {
    const auto linear = [&](int first) WARP_ALWAYS_INLINE {
      return Math::Product(x, flat[first]) + Math::Product(y, flat[first + 1]);
    };
    const V denominator = linear(6) + 1;
    const bool divides = Math::Any(denominator != 1);
    WARP_UNROLL
    for (int k = 0; k < 2; ++k) {
      V own = linear(3 * k) + flat[3 * k + 2];
      if (divides) own /= denominator;
      own = Folded(own, p.sample.size[1 - k], p.boundary);
      at[k] = denominator == 0 ? V{} + kOffImage : p.nearest() ? RoundedAway(own) : own;
    }
  }

 private:
  // The whole periods in x. TensorFlow counts them in an int64, and those of a larger count vanish.
  WARP_INLINE static V Periods(V x, float period) {
    const V count = Math::Trunc(x / period);
    return count * count < 0x1p126f ? count : V{};
  }

  // Under kWrap it counts periods of `size - 1` but removes periods of `size`, which leaves seams.
  WARP_INLINE static V Folded(V x, int size, Boundary boundary) {
    const float length = static_cast<float>(size), last = static_cast<float>(size - 1);
    if (boundary == Boundary::kConstant || !Math::Any((x < 0) | (x > last))) return x;
    if (boundary == Boundary::kSymmetric) {
      const V near = x - Math::Product(Periods(x, 2 * length), 2 * length);
      const V before = near < -length ? near + 2 * length : -near - 1,
              after = near >= length ? 2 * length - near - 1 : near;
      x = x < 0 ? before : after;
    } else if (boundary == Boundary::kWrap) {
      const V count = Periods(x, Max(last, 1.0f));
      x -= Math::Product(x < 0 ? count - 1 : x > last ? count : V{}, length);
    }
    x = x < 0 ? V{} : x;
    return x > last ? V{} + last : x;
  }

  WARP_INLINE static V RoundedAway(V x) {
    const V whole = Math::Trunc(x), rest = x - whole;
    return rest >= 0.5f ? whole + 1 : rest <= -0.5f ? whole - 1 : whole;
  }
};

}  // namespace warp_ops

#endif  // CC_OPS_PROJECTION_POSITIONS_H_
