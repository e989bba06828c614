#include "host/Timing.h"

#include <algorithm>
#include <numeric>

#ifdef _WIN32
#include <windows.h>
#else
#include <ctime>
#endif

namespace modelc::host {

double threadSeconds() {
#ifdef _WIN32
  FILETIME created, ended, kernel, user;
  GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user);
  auto ticks = [](FILETIME time) { return time.dwHighDateTime * 0x1p32 + time.dwLowDateTime; };
  return (ticks(kernel) + ticks(user)) * 1e-7;
#else
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) * 1e-9;
#endif
}

std::vector<double> measure(Budget budget, const std::function<void()> &work) {
  std::vector<double> samples;
  Stopwatch total;
  while (samples.size() < budget.runs || total.seconds() < budget.seconds) {
    Stopwatch one;
    work();
    samples.push_back(one.seconds());
  }
  return samples;
}

double percentile(std::vector<double> samples, unsigned percent) {
  std::ranges::sort(samples);
  size_t rank = (samples.size() * percent + 99) / 100;
  return samples[std::max<size_t>(rank, 1) - 1];
}

std::vector<std::pair<std::string_view, double>>
summarizeTimes(const std::vector<double> &samples) {
  auto at = [&](unsigned percent) { return percentile(samples, percent); };
  double mean = std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
  return {{"p50", at(50)}, {"p90", at(90)},  {"p99", at(99)},
          {"min", at(0)},  {"max", at(100)}, {"mean", mean}};
}

} // namespace modelc::host
