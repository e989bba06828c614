#include "Timing.h"

#include <algorithm>

namespace modelc::host {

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

} // namespace modelc::host
