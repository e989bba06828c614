// A tensor's elements as numbers, whatever its type.

#ifndef MODELC_HOST_NUMBERS_H
#define MODELC_HOST_NUMBERS_H

#include "host/Tensor.h"

namespace modelc::host {

/// Exact, except for integers beyond 2^53.
double getNumber(const modelc_tensor &tensor, size_t index);

std::vector<double> toNumbers(const modelc_tensor &tensor);

/// The largest magnitude that is finite, or zero.
double findLargest(const modelc_tensor &tensor);

} // namespace modelc::host

#endif // MODELC_HOST_NUMBERS_H
