#include "host/Tolerance.h"

#include "Elements.h"
#include "host/Numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace modelc::host {

/// The largest among the elements.
static double measureDifference(const modelc_tensor &actual, const modelc_tensor &expected) {
  if (actual.type != expected.type || !std::ranges::equal(shapeOf(actual), shapeOf(expected)))
    return INFINITY;
  size_t count = countElements(actual);
  if (count == 0 ||
      std::memcmp(actual.data, expected.data, count * modelc_type_size(actual.type)) == 0)
    return 0;
  // Large integers may differ and yet be the same double.
  double worst = isFloat(actual.type) ? 0 : 1;
  for (size_t index = 0; index < count; ++index)
    worst = std::max(
        worst, format::measureDifference(getNumber(actual, index), getNumber(expected, index)));
  return worst;
}

double measureError(const modelc_tensor &actual, const modelc_tensor &expected) {
  double difference = measureDifference(actual, expected);
  return difference == 0 ? 0 : difference / findLargest(expected);
}

bool isClose(const modelc_tensor &actual, const modelc_tensor &expected, double tolerance) {
  bool isByte = actual.type == MODELC_TYPE_INT8 || actual.type == MODELC_TYPE_UINT8;
  if (isByte && tolerance > 0 && measureDifference(actual, expected) <= 1)
    return true;
  return measureError(actual, expected) <= (isByte || isFloat(actual.type) ? tolerance : 0);
}

} // namespace modelc::host
