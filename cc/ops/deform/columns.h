// The steps that both devices share: taking a batch in chunks, and the plain method, which writes a chunk's
// columns with the weighted family's functors and multiplies them. Each device gives it a multiply(product).
#ifndef CC_OPS_DEFORM_COLUMNS_H_
#define CC_OPS_DEFORM_COLUMNS_H_

#include "cc/ops/deform/deform.h"
#include "cc/ops/deform/tuning.h"

namespace warp_ops {

// For each batch element, out[part][row][column] is the sum of left[row][k] * right[k][column] over the k of
// a part.
template <class T, class Out>
struct Product {
  int64_t batch, rows, columns, depth, part_depth;
  const T* left;
  int64_t row_step, depth_step;  // In `left`.
  const T* right;
  bool shared_right;
  Out* out;

  WARP_INLINE int64_t parts() const { return Max<int64_t>(CeilDiv(depth, Max<int64_t>(part_depth, 1)), 1); }

  // Some rows of one part of one batch element.
  struct Rows {
    int64_t count, depth;
    const T *left, *right;
    Out* out;
  };

  WARP_INLINE int64_t Groups(int each) const { return batch * parts() * CeilDiv(rows, each); }

  WARP_INLINE Rows Group(int64_t index, int each) const {
    const int64_t row = index % CeilDiv(rows, each) * each, part = index / CeilDiv(rows, each),
                  item = part / parts(), k = part % parts() * part_depth;
    return {Min<int64_t>(rows - row, each), Min(depth - k, part_depth),
            left + item * rows * depth + row * row_step + k * depth_step,
            right + ((shared_right ? 0 : item) * depth + k) * columns, out + (part * rows + row) * columns};
  }
};

// Moves a tensor's pointer to a batch element.
template <class Void>
void Skip(Void*& tensor, int64_t items, int64_t elements, DType dtype) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  tensor = static_cast<Byte*>(tensor) + items * elements * SizeOf(dtype);
}

template <class Tensors>
Tensors FromItem(const DeformParams& p, Tensors t, int64_t item) {
  const DType type = p.dtype(), wide = AccType(type), weight_type = p.weight_type();
  const int64_t image = p.columns.pixels * p.channels(), samples = p.columns.point_rows();
  Skip(t.images, item, image, type);
  Skip(t.coords, item, 2 * samples, wide);
  Skip(t.weights, item, samples, weight_type);
  Skip(t.values, item, p.pixels() * p.filters, type);
  if constexpr (std::is_same_v<Tensors, DeformKernelGradTensors>) {
    Skip(t.to_kernel, item, p.kernel_size(), wide);
  } else {
    Skip(t.kernel, item, !p.shared_kernel * p.kernel_size(), type);
  }
  return t;
}

// Cuts `count` things into equal pieces of at most `most`, and calls run(first, length, scratch), which is
// like a functor, on each. They use the same scratch memory in turn.
template <class Run>
Status InTurn(int64_t count, int64_t most, Scratch& scratch, const Run& run) {
  const int64_t each = CeilDiv(count, CeilDiv(count, Max<int64_t>(most, 1)));
  int64_t bytes = 0;
  for (const int64_t length : {each, (count - 1) % each + 1}) {
    Scratch measured;
    WARP_RETURN_IF_ERROR(run(0, length, measured));
    bytes = Max(bytes, measured.bytes());
  }
  char* const memory = scratch.Take<char>(bytes);
  for (int64_t first = 0; first < count && !scratch.measuring(); first += each) {
    Scratch own(memory);
    WARP_RETURN_IF_ERROR(run(first, Min(each, count - first), own));
  }
  return {};
}

// Calls run(params, tensors, scratch) on chunks of the batch whose columns take `bytes`, or on single
// elements.
template <class Tensors, class Run>
Status InChunks(const DeformParams& p, const Tensors& t, int64_t bytes, Scratch& scratch, const Run& run) {
  const int64_t most = bytes / Max<int64_t>(p.pixels() * p.depth() * SizeOf(p.dtype()), 1);
  return InTurn(p.batch(), most, scratch, [&](int64_t first, int64_t items, Scratch& own) {
    DeformParams chunk = p;
    chunk.columns.batch = items;
    return run(chunk, FromItem(p, t, first), own);
  });
}

// Adds up the parts of each batch element's gradient of the kernel, in order.
template <class A>
struct JoinKernelParts {
  int64_t parts, size;
  const A* partial;
  A* joined;

  WARP_INLINE void operator()(int64_t i) const {
    const A* first = partial + i / size * parts * size + i % size;
    double total = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 16
#endif
    for (int64_t part = 0; part < parts; ++part) total += first[part * size];
    joined[i] = static_cast<A>(total);
  }
};

template <class Device, class Tensors>
Status WriteColumns(const Device& device, const WeightedParams& p, const Tensors& t, void* columns,
                    Scratch& scratch) {
  if (p.points * p.group_channels == 0) return {};
  return WeightedSampleFunctor<Device>()(device, p, {t.images, t.coords, t.weights, columns}, scratch);
}

// For some pixels of a single batch element, or all those of several.
template <class T, class Device, class Multiply>
Status ConvolvePixels(const Device& device, const DeformParams& p, DeformConvTensors t, int64_t first,
                      int64_t count, Scratch& scratch, const Multiply& multiply) {
  WeightedParams some = p.columns;
  some.points = count * p.taps;
  Skip(t.coords, first * p.taps, 2 * some.slices, AccType(p.dtype()));
  Skip(t.weights, first * p.taps, some.slices, p.weight_type());
  T* const columns = scratch.Take<T>(p.batch() * count * p.depth());
  WARP_RETURN_IF_ERROR(WriteColumns(device, some, t, columns, scratch));
  if (scratch.measuring()) return {};
  return multiply(Product<T, T>{p.batch(), count, p.filters, p.depth(), p.depth(), columns, p.depth(), 1,
                                static_cast<const T*>(t.kernel), p.shared_kernel,
                                static_cast<T*>(t.values) + first * p.filters});
}

template <class T, class Device, class Multiply>
Status ConvolvePlainly(const Device& device, const DeformParams& whole, const DeformConvTensors& all,
                       Scratch& scratch, const Multiply& multiply) {
  const int64_t most = kForwardChunkBytes / Max<int64_t>(whole.depth() * sizeof(T), 1);
  return InChunks(whole, all, kForwardChunkBytes, scratch,
                  [&](const DeformParams& p, const auto& t, Scratch& shared) {
                    return InTurn(p.pixels(), most, shared, [&](int64_t first, int64_t count, Scratch& own) {
                      return ConvolvePixels<T>(device, p, t, first, count, own, multiply);
                    });
                  });
}

template <class T, class Device, class Multiply, class A = Acc<T>>
Status KernelGradPlainly(const Device& device, const DeformParams& whole, const DeformKernelGradTensors& all,
                         Scratch& scratch, const Multiply& multiply) {
  return InChunks(
      whole, all, kChunkBytes, scratch, [&](const DeformParams& p, const auto& t, Scratch& own) -> Status {
        T* const columns = own.Take<T>(p.batch() * p.pixels() * p.depth());
        Product<T, A> product{p.batch(),  p.depth(),        p.filters,
                              p.pixels(), kPlainPartPixels, columns,
                              1,          p.depth(),        static_cast<const T*>(t.values),
                              false,      nullptr};
        product.out = own.Take<A>(p.batch() * product.parts() * p.kernel_size());
        WARP_RETURN_IF_ERROR(WriteColumns(device, p.columns, t, columns, own));
        if (own.measuring()) return {};
        WARP_RETURN_IF_ERROR(multiply(product));
        return ForEach(
            device, p.batch() * p.kernel_size(),
            JoinKernelParts<A>{product.parts(), p.kernel_size(), product.out, static_cast<A*>(t.to_kernel)});
      });
}

}  // namespace warp_ops

#endif  // CC_OPS_DEFORM_COLUMNS_H_
