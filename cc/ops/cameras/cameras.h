// Where the pixels of one camera, at given depths, appear in another: (qx / qz, qy / qz), for
// q = depth * R (x, y, 1) + t. Stock ops would pass over the points dozens of times, and take longer than the
// sampling that follows.
#ifndef CC_OPS_CAMERAS_CAMERAS_H_
#define CC_OPS_CAMERAS_CAMERAS_H_

#include <cmath>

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

// The second camera of one item.
template <class A>
class Camera {
 public:
  WARP_INLINE Camera(const ReprojectParams& p, Input matrices, int64_t item) : return_depth_(p.return_depth) {
    const A* matrix = static_cast<const A*>(matrices) + (p.matrices == 1 ? 0 : item * kMatrixEntries);
    WARP_UNROLL
    for (int i = 0; i < kMatrixEntries; ++i) m_[i / 4][i % 4] = matrix[i];
  }

  // Writes the results of point i, which belongs to the pixel (x, y).
  WARP_INLINE void Project(const ReprojectTensors& t, int64_t i, A x, A y, A depth) const {
    const Point point = Locate(x, y, depth);
    A* coords = static_cast<A*>(t.coords) + 2 * i;
    coords[0] = point.seen ? point.q[0] / point.q[2] : -kFar;
    coords[1] = point.seen ? point.q[1] / point.q[2] : -kFar;
    if (return_depth_) static_cast<A*>(t.new_depth)[i] = point.seen ? point.q[2] : 0;
  }

  // A point's depth, and the upstream gradients of its three results.
  struct Given {
    A depth, x, y, z;
  };

  WARP_INLINE Given Read(const ReprojectGradTensors& t, int64_t i) const {
    const A* coords = static_cast<const A*>(t.coords) + 2 * i;
    return {static_cast<const A*>(t.depth)[i], coords[0], coords[1],
            return_depth_ ? static_cast<const A*>(t.new_depth)[i] : 0};
  }

  // Returns the gradient of a point's depth, and adds its share to that of the matrix.
  WARP_INLINE A Differentiate(A x, A y, const Given& given, A (&to_matrix)[kMatrixEntries]) const {
    const Point point = Locate(x, y, given.depth);
    if (!point.seen) return 0;
    const A inverse = 1 / point.q[2], to_x = given.x * inverse, to_y = given.y * inverse;
    const A to_q[] = {to_x, to_y, given.z - (to_x * point.q[0] + to_y * point.q[1]) * inverse};
    const A factors[] = {given.depth * x, given.depth * y, given.depth, 1};
    WARP_UNROLL
    for (int i = 0; i < kMatrixEntries; ++i) to_matrix[i] += to_q[i / 4] * factors[i % 4];
    // The terms that grow with the depth cancel, and are left out.
    const auto parallax = [&](int i) { return point.ray[i] * m_[2][3] - point.ray[2] * m_[i][3]; };
    return (to_x * parallax(0) + to_y * parallax(1)) * inverse + given.z * point.ray[2];
  }

 private:
  // Further from the origin than any image reaches.
  static constexpr A kFar = 1 << 30;

  struct Point {
    A ray[3], q[3];
    bool seen;
  };

  WARP_INLINE Point Locate(A x, A y, A depth) const {
    Point point;
    WARP_UNROLL
    for (int i = 0; i < 3; ++i) {
      point.ray[i] = m_[i][2] + m_[i][0] * x + m_[i][1] * y;
      point.q[i] = depth * point.ray[i] + m_[i][3];
    }
    // NaN fails these tests, and so does a point behind the camera.
    const A reach = kFar * point.q[2];
    point.seen =
        depth > 0 && IsFinite(point.q[2]) && std::abs(point.q[0]) < reach && std::abs(point.q[1]) < reach;
    return point;
  }

  A m_[3][4];
  bool return_depth_;
};

}  // namespace warp_ops

#endif  // CC_OPS_CAMERAS_CAMERAS_H_
