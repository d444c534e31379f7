// Sums the crowded rows of a finished scatter again, in float64; see crowds.h. A survey counts the picks of
// each row in a hash table. Usually it finds no crowd, and the kernel after it returns at once.
//
// `Terms` describes the scatter. It has these members:
//
//   kTaps, channels    The rows that a source adds to, and the sums of a row.
//   Locate(source)     For any source, even beyond the last: an object with Row(tap), which is -1 for none,
//                      Weight(tap), and a `key`.
//   Value(key, c)      The number that the weights multiply.
//   Write(row, c, x)   Replaces a sum of the result.
#ifndef CC_COMMON_CROWDS_CROWDS_CUH_
#define CC_COMMON_CROWDS_CROWDS_CUH_

#include "cc/common/crowds/crowds.h"
#include "cc/common/cuda/launch.cuh"

namespace warp_ops::cuda {

// A row is crowded from this many picks on, which it expects from 2,048 atomic additions. One with 8,192 is
// missed once in ten million times, and one with 256 is summed again for nothing once in a hundred thousand.
inline constexpr int kAdditionsPerPick = 256, kCrowdedPicks = 8;

// A search of a full hash table takes dozens of trips to memory, and the whole survey would wait for it. So a
// row's first picks only raise a counter that it shares with others, and few rows ever enter the table.
inline constexpr int kSharedPicks = 3, kTablePicks = kCrowdedPicks - kSharedPicks;

struct Crowds {
  static constexpr int kCountBits = 24, kFilterWords = 1024;

  // It is cleared together with the entries and then the shared counters, which follow it.
  struct Found {
    unsigned long long count;       // Of the crowded rows.
    unsigned long long finished;    // The blocks that have added their terms.
    uint32_t filter[kFilterWords];  // Has the bit of each, which spares most other rows a look at the table.
  }* found;
  int64_t capacity;
  int* slots;     // For each entry of a crowded row, its place in `rows` and `totals`.
  int64_t* rows;  // The crowded ones.
  double* totals;

  // Each is 0, or row + 1 above the count of its picks.
  WARP_DEVICE unsigned long long* entries() const { return reinterpret_cast<unsigned long long*>(found + 1); }
  WARP_DEVICE int64_t First(int64_t row) const {
    return __umul64hi(uint64_t{Scrambled(row)} << 32, capacity);
  }
  WARP_DEVICE int64_t Next(int64_t i) const { return i + 1 < capacity ? i + 1 : 0; }
  WARP_DEVICE uint32_t& FilterWord(int64_t row) const { return found->filter[row / 32 % kFilterWords]; }

  // Raises a row's shared counter, and returns whether this pick must also be entered in the table.
  WARP_DEVICE bool Count(int64_t row) const {
    return atomicAdd(reinterpret_cast<unsigned*>(entries() + capacity) + First(row), 1u) >= kSharedPicks;
  }

  WARP_DEVICE void Enter(int64_t row, int channels) const {
    const unsigned long long key = static_cast<unsigned long long>(row + 1) << kCountBits;
    for (int64_t i = First(row);; i = Next(i)) {
      const unsigned long long entry = atomicCAS(entries() + i, 0, key + 1);
      if (entry == 0) return;
      if (entry >> kCountBits != row + 1) continue;
      if (entry - key >= kTablePicks || atomicAdd(entries() + i, 1) - key != kTablePicks - 1) return;
      const int64_t slot = slots[i] = static_cast<int>(atomicAdd(&found->count, 1));
      rows[slot] = row;
      atomicOr(&FilterWord(row), 1u << row % 32);
      for (int c = 0; c < channels; ++c) totals[slot * channels + c] = 0;
      return;
    }
  }

  // After the survey: the slot of a row, or -1 if it is not crowded.
  WARP_DEVICE int Slot(int64_t row) const {
    if (row < 0 || !(__ldg(&FilterWord(row)) >> row % 32 & 1)) return -1;
    for (int64_t i = First(row);; i = Next(i)) {
      const unsigned long long entry = __ldg(entries() + i);
      if (entry == 0) return -1;
      if (entry >> kCountBits == row + 1) return entry % (1 << kCountBits) >= kTablePicks ? slots[i] : -1;
    }
  }
};

// The taps of a pick that one thread of the survey takes.
template <class Terms>
constexpr int kSurveyedTaps = Terms::kTaps == 4 || Terms::kTaps == 8 ? Terms::kTaps : 1;

// A row that a boundary repeats counts once.
template <class Terms>
__global__ void __launch_bounds__(kThreads)
    SurveyKernel(WARP_PARAM Terms terms, const Crowds crowds, int run) {
  constexpr int kOwn = kSurveyedTaps<Terms>, kSharing = Terms::kTaps / kOwn;
  const auto source = terms.Locate(PickOfRun(ThreadIndex() / kSharing, run));
  const int first = ThreadIndex() % kSharing * kOwn;
  int64_t rows[kOwn];
  bool enters[kOwn];
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
    rows[i] = source.Row(first + i);
    bool counts = rows[i] >= 0;
#pragma unroll
    for (int earlier = 0; earlier < i; ++earlier) counts &= rows[earlier] != rows[i];
#pragma unroll 1
    for (int earlier = 0; earlier < first; ++earlier) counts &= source.Row(earlier) != rows[i];
    enters[i] = counts && crowds.Count(rows[i]);
  }
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
    if (enters[i]) crowds.Enter(rows[i], terms.channels);
  }
}

// Each lane locates a source. The CUDA warp then adds up the terms of the lanes that share a crowded row,
// with its lanes across the channels, and sends one atomic addition for each channel.
template <class Terms>
__global__ void __launch_bounds__(kThreads)
    AddCrowdsKernel(WARP_PARAM Terms terms, const Crowds crowds, int64_t sources) {
  if (crowds.found->count == 0) return;
  const int lane = threadIdx.x % 32;
  for (int64_t index = ThreadIndex(); index - lane < sources; index += int64_t{gridDim.x} * kThreads) {
    const auto source = terms.Locate(index);
#pragma unroll 1
    for (int tap = 0; tap < Terms::kTaps; ++tap) {
      const int own_slot = crowds.Slot(source.Row(tap));
      for (unsigned left = __ballot_sync(kAllLanes, own_slot >= 0); left;) {
        const int64_t slot = __shfl_sync(kAllLanes, own_slot, __ffs(left) - 1);
        const unsigned sharing = __ballot_sync(kAllLanes, own_slot == slot);
        const float own_weight = source.Weight(tap);
        left &= ~sharing;
        for (int c = lane; c - lane < terms.channels; c += 32) {
          float sum = 0;
          for (unsigned lanes = sharing; lanes; lanes &= lanes - 1) {
            const float weight = __shfl_sync(kAllLanes, own_weight, __ffs(lanes) - 1);
            const int64_t key = __shfl_sync(kAllLanes, source.key, __ffs(lanes) - 1);
            if (c < terms.channels) sum += weight * terms.Value(key, c);
          }
          if (c < terms.channels) atomicAdd(crowds.totals + slot * terms.channels + c, double{sum});
        }
      }
    }
  }
  // The last block to finish writes the totals, which are few.
  __threadfence();
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&crowds.found->finished, 1) == gridDim.x - 1)) return;
  __threadfence();
  const int64_t count = crowds.found->count * terms.channels;
  for (int64_t i = threadIdx.x; i < count; i += kThreads)
    terms.Write(crowds.rows[i / terms.channels], static_cast<int>(i % terms.channels),
                __ldcg(crowds.totals + i));
}

// Like a functor, it is called while measuring too. The scatter sent one atomic addition to a row for every
// `merged` of the row's terms, at most.
template <class Terms>
Status SumCrowdsAgain(const Device& device, const Terms& terms, int64_t sources, int merged,
                      Scratch& scratch) {
  const int run = kAdditionsPerPick * merged;
  if (sources < kCrowdedPicks * run) return {};
  const int64_t taps = CeilDiv(sources, run) * Terms::kTaps, capacity = taps + taps / 2,
                bytes = sizeof(Crowds::Found) + capacity * (sizeof(unsigned long long) + sizeof(unsigned));
  const Crowds crowds{reinterpret_cast<Crowds::Found*>(scratch.Take<char>(bytes)), capacity,
                      scratch.Take<int>(capacity), scratch.Take<int64_t>(taps / kTablePicks),
                      scratch.Take<double>(taps / kTablePicks * terms.channels)};
  if (scratch.measuring()) return {};
  WARP_RETURN_IF_ERROR(Zero(device, crowds.found, bytes));
  WARP_RETURN_IF_ERROR(Launch(device, SurveyKernel<Terms>, CeilDiv(taps / kSurveyedTaps<Terms>, kThreads), 0,
                              terms, crowds, run));
  const int blocks = 4 * Query(cudaDevAttrMultiProcessorCount);
  return Launch(device, AddCrowdsKernel<Terms>, blocks, 0, terms, crowds, sources);
}

}  // namespace warp_ops::cuda

#endif  // CC_COMMON_CROWDS_CROWDS_CUH_
