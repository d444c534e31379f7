// Where the pixels of one camera, at given depths, appear in another: (qx / qz, qy / qz), for
// q = depth * R (x, y, 1) + t. Stock ops would pass over the points dozens of times, and take longer than the
// sampling that follows.
#ifndef CC_OPS_CAMERAS_CAMERAS_H_
#define CC_OPS_CAMERAS_CAMERAS_H_

#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

inline constexpr int kMatrixEntries = 12;  // Of [R | t].

// The points of an item whose shares of the matrix's gradient are added in one piece. The pieces' sums are
// then added in float64, always in the same order.
inline constexpr int kPointsInPiece = 2048;

// The depths are [batch, height, width, depths].
struct ReprojectParams {
  int64_t batch, height, width, depths, matrices;  // There is a matrix for each item, or one for all.
  DType dtype;
  bool return_depth;

  WARP_INLINE int64_t points() const { return height * width * depths; }  // Of an item.
  WARP_INLINE int64_t pieces() const { return CeilDiv(points(), kPointsInPiece); }
};

struct ReprojectTensors {
  Input depth, matrix;
  Output coords, new_depth;
};

struct ReprojectGradTensors {
  Input depth, matrix, coords, new_depth;
  Output to_depth, to_matrix;
};

template <class Device>
struct ReprojectFunctor {
  Status operator()(const Device&, const ReprojectParams&, const ReprojectTensors&, Scratch&) const;
};

// Both gradients, given those of both results. The matrix has one for each item, even if they share it.
template <class Device>
struct ReprojectGradFunctor {
  Status operator()(const Device&, const ReprojectParams&, const ReprojectGradTensors&, Scratch&) const;
};

// A point's place and depth in the second view, or their upstream gradients.
template <class V>
struct Seen {
  V x, y, z;
};

// The second camera of one item. V is a number of type A, or on the CPU a vector of them, so nothing
// branches.
template <class A>
class Camera {
 public:
  WARP_INLINE Camera(const ReprojectParams& p, Input matrices, int64_t item) {
    const A* matrix = static_cast<const A*>(matrices) + (p.matrices == 1 ? 0 : item * kMatrixEntries);
    WARP_UNROLL
    for (int i = 0; i < kMatrixEntries; ++i) m_[i / 4][i % 4] = matrix[i];
  }

  template <class V>
  WARP_INLINE Seen<V> Project(V x, V y, V depth) const {
    const Point<V> point(m_, x, y, depth);
    const V far = V{} - kFar, new_x = point.q[0] / point.q[2], new_y = point.q[1] / point.q[2];
    return {point.seen ? new_x : far, point.seen ? new_y : far, point.seen ? point.q[2] : V{}};
  }

  // Returns the gradient of a point's depth, and adds its share to that of the matrix.
  template <class V>
  WARP_INLINE V Differentiate(V x, V y, V depth, const Seen<V>& upstream,
                              V (&to_matrix)[kMatrixEntries]) const {
    const Point<V> point(m_, x, y, depth);
    const auto if_seen = [&](V value) { return point.seen ? value : V{}; };
    const V inverse = 1 / point.q[2], to_x = upstream.x * inverse, to_y = upstream.y * inverse;
    const V to_z = upstream.z - (to_x * point.q[0] + to_y * point.q[1]) * inverse, known = if_seen(depth);
    const V to_q[] = {if_seen(to_x), if_seen(to_y), if_seen(to_z)}, factors[] = {known * x, known * y, known};
    WARP_UNROLL
    for (int i = 0; i < 3; ++i) {
      WARP_UNROLL
      for (int j = 0; j < 3; ++j) to_matrix[4 * i + j] += to_q[i] * factors[j];
      to_matrix[4 * i + 3] += to_q[i];
    }
    // The terms that grow with the depth cancel, and are left out.
    const auto parallax = [&](int i) { return point.ray[i] * m_[2][3] - point.ray[2] * m_[i][3]; };
    return if_seen((to_x * parallax(0) + to_y * parallax(1)) * inverse + upstream.z * point.ray[2]);
  }

 private:
  // Further from the origin than any image reaches.
  static constexpr A kFar = 1 << 30;

  template <class V>
  struct Point {
    V ray[3], q[3];
    decltype(V{} < V{}) seen;

    WARP_INLINE Point(const A (&m)[3][4], V x, V y, V depth) {
      WARP_UNROLL
      for (int i = 0; i < 3; ++i) {
        ray[i] = m[i][2] + m[i][0] * x + m[i][1] * y;
        q[i] = depth * ray[i] + m[i][3];
      }
      // NaN fails these tests, and so does a point behind the camera.
      const V reach = kFar * q[2];
      seen = (depth > 0) & (q[2] - q[2] == 0) & (q[0] < reach) & (-q[0] < reach) & (q[1] < reach) &
             (-q[1] < reach);
    }
  };

  A m_[3][4];
};

}  // namespace warp_ops

#endif  // CC_OPS_CAMERAS_CAMERAS_H_
