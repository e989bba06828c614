// When two tensors count as the same. `modelc verify` has this rule in Python, and
// test/e2e/cli/test_tolerance.py holds both to one table of cases.

#ifndef MODELC_HOST_TOLERANCE_H
#define MODELC_HOST_TOLERANCE_H

#include "host/Tensor.h"

namespace modelc::host {

/// The largest difference, as a share of the largest finite value expected. Infinite if the types
/// or shapes differ, or the values that are not finite.
double measureError(const modelc_tensor &actual, const modelc_tensor &expected);

/// Floats and 8-bit integers may have an error of `tolerance`. Unless that is zero, the integers
/// may also be off by one, as quantised values can round the other way. All else must be equal.
bool isClose(const modelc_tensor &actual, const modelc_tensor &expected, double tolerance);

} // namespace modelc::host

#endif // MODELC_HOST_TOLERANCE_H
