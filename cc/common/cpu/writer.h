// Writes part of an output from start to end.
#ifndef CC_COMMON_CPU_WRITER_H_
#define CC_COMMON_CPU_WRITER_H_

#include "cc/common/cpu/prefetch.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace warp_ops::cpu {

// An output too large for the caches is streamed: written around them in whole lines, which saves reading
// each line before overwriting it. Short runs gather in a buffer on the way.
class Writer {
 public:
  static constexpr int kRoom = 4096;

  enum Mode { kPlain, kStreamed };

  static Mode ModeFor(int64_t output_bytes) { return output_bytes >= 8 << 20 ? kStreamed : kPlain; }

  WARP_INLINE Writer(void* start, Mode mode)
      : streams_(mode == kStreamed),
        skipped_(streams_ ? reinterpret_cast<uintptr_t>(start) % kLine : 0),
        held_(skipped_),
        to_(static_cast<char*>(start) - skipped_) {}
  Writer(const Writer&) = delete;

  WARP_INLINE ~Writer() {
    if (!streams_) return;
    Flush();
    memcpy(to_ + skipped_, buffer() + skipped_, held_ - skipped_);
#ifdef __SSE2__
    _mm_sfence();
#endif
  }

  // Room for the next bytes, at most kRoom if they are streamed. They count as written once Advance is told
  // how many they are.
  template <class T>
  WARP_INLINE T* Next() {
    return reinterpret_cast<T*>(streams_ ? buffer() + held_ : to_);
  }

  WARP_INLINE void Advance(int64_t bytes) {
    if (!streams_) {
      to_ += bytes;
    } else if ((held_ += bytes) >= kGathered) {
      Flush();
    }
  }

  WARP_INLINE void Copy(const void* from, int64_t bytes) {
    const char* in = static_cast<const char*>(from);
    if (!streams_ || bytes < 4 * kLine) {
      memcpy(Next<char>(), in, bytes);
      return Advance(bytes);
    }
    const int64_t head = kLine - held_ % kLine, lines = (bytes - head) / kLine * kLine;
    memcpy(buffer() + held_, in, kLine);
    held_ += head;
    Flush();
    Stream(in + head, lines);
    held_ = bytes - head - lines;
    memcpy(buffer() + held_ - kLine, in + bytes - kLine, kLine);
  }

 private:
  static constexpr int kLine = 64, kGathered = 512;

  WARP_INLINE char* buffer() { return storage_ + kLine; }

  WARP_INLINE void Stream(const char* in, int64_t bytes) {
    char* const out = to_;
    to_ += bytes;
#ifdef __SSE2__
    for (int64_t done = 0; done < bytes; done += kLine) {
      PrefetchStream(in + done);
      for (int i = 0; i < kLine / 16; ++i) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(out + done) + i,
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + done) + i));
      }
    }
#else
    memcpy(out, in, bytes);
#endif
  }

  // Writes the buffer's whole lines.
  WARP_INLINE void Flush() {
    const int64_t lines = held_ / kLine * kLine, shared = skipped_ > 0 ? kLine : 0;
    if (lines == 0) return;
    if (shared) memcpy(to_ + skipped_, buffer() + skipped_, kLine - skipped_);
    to_ += shared;
    skipped_ = 0;
    Stream(buffer() + shared, lines - shared);
    memcpy(buffer(), buffer() + lines, kLine);
    held_ -= lines;
  }

  const bool streams_;
  int64_t skipped_, held_;  // The skipped bytes of a first line are someone else's.
  char* to_;                // Where the buffer's first byte goes.
  alignas(kLine) char storage_[2 * kLine + kGathered + kRoom];
};

}  // namespace warp_ops::cpu

#endif  // CC_COMMON_CPU_WRITER_H_
