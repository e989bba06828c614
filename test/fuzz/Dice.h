// Random choices for mutators.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <random>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own mutator of bytes.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

namespace modelc::fuzz {

class Dice {
public:
  explicit Dice(unsigned seed) : engine(seed) {}

  /// In [0, count), which must not be empty.
  int below(size_t count) { return static_cast<int>(engine() % count); }
  bool oneIn(size_t count) { return below(count) == 0; }

  template <typename Range>
  auto &pick(Range &range) {
    return *std::next(std::begin(range), below(std::size(range)));
  }

  /// Mostly small or near `old`, and otherwise at the edge of some type.
  int64_t integer(int64_t old) {
    auto jitter = static_cast<uint64_t>(below(3) - 1);
    switch (below(8)) {
    case 0:
      return static_cast<int64_t>(static_cast<uint64_t>(old) + jitter);
    case 1:
      return static_cast<int64_t>((uint64_t{1} << below(64)) + jitter);
    case 2: {
      static constexpr int64_t kEdges[] = {INT64_MIN, INT64_MAX,  INT32_MIN, INT32_MAX,
                                           -65536,    UINT32_MAX, 257,       INT64_MIN + 1};
      return pick(kEdges);
    }
    case 3:
      return below(30);
    default:
      return below(9) - 3;
    }
  }

  double real() {
    using Limits = std::numeric_limits<float>;
    static constexpr double kEdges[] = {Limits::quiet_NaN(),
                                        Limits::infinity(),
                                        -Limits::infinity(),
                                        Limits::max(),
                                        Limits::min(),
                                        -0.0,
                                        0x1p31,
                                        0x1p63,
                                        1e-9,
                                        1e9};
    return oneIn(2) ? pick(kEdges) : (below(33) - 8) / 4.0;
  }

private:
  std::mt19937 engine;
};

} // namespace modelc::fuzz
