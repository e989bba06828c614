#ifndef MODELC_HOST_TIMING_H
#define MODELC_HOST_TIMING_H

#include <chrono>
#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

namespace modelc::host {

class Stopwatch {
public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

private:
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

/// The processor time that this thread has used. Waiting for a device takes none.
double threadSeconds();
/// Windows advances that clock only every 16 ms, so a short run mostly reads as zero.
#ifdef _WIN32
inline constexpr bool kThreadClockIsCoarse = true;
#else
inline constexpr bool kThreadClockIsCoarse = false;
#endif

/// Repetition goes on until both are reached.
struct Budget {
  size_t runs;
  double seconds;
};

/// How long each call of `work` took, in seconds.
std::vector<double> measure(Budget budget, const std::function<void()> &work);

/// The smallest sample that at least `percent` of them do not exceed. There must be one.
double percentile(std::vector<double> samples, unsigned percent);

/// Percentiles, extremes and the mean, by name.
std::vector<std::pair<std::string_view, double>> summarizeTimes(const std::vector<double> &samples);

} // namespace modelc::host

#endif // MODELC_HOST_TIMING_H
