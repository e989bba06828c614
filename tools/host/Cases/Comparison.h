// A run's outputs beside those of a .npz file, by the rules of `modelc verify`.

#ifndef MODELC_HOST_COMPARISON_H
#define MODELC_HOST_COMPARISON_H

#include "host/Tensor.h"

namespace modelc::host {

inline constexpr double kDefaultCaseTolerance = 1e-3;

struct Comparison {
  std::string name;
  /// As `measureError` gives it.
  double error;
  bool agrees;
};

/// One for each output, in order. Refuses a file that lacks one.
std::vector<Comparison> compareWithFile(std::span<const modelc_tensor> outputs,
                                        const std::string &path, double tolerance);

} // namespace modelc::host

#endif // MODELC_HOST_COMPARISON_H
