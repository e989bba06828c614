#include "host/Console/Summary.h"

#include "Elements.h"
#include "host/Console/Report.h"
#include "host/Numbers.h"

#include <algorithm>
#include <cmath>

namespace modelc::host {

namespace {

/// An integer has all its digits.
std::string formatElement(const modelc_tensor &tensor, size_t index) {
  if (isFloat(tensor.type))
    return concat(getNumber(tensor, index));
  return format::visitElement(tensor.type, tensor.data, index,
                              [](auto element) { return concat(element); });
}

std::string describeRange(const modelc_tensor &tensor, size_t count) {
  double lowest = INFINITY;
  double highest = -INFINITY;
  double sum = 0;
  size_t nanCount = 0;
  for (size_t index = 0; index < count; ++index) {
    double value = getNumber(tensor, index);
    if (std::isnan(value)) {
      ++nanCount;
      continue;
    }
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    sum += value;
  }
  if (nanCount == count)
    return "all NaN";
  return concat("min ", lowest, ", max ", highest, ", mean ",
                sum / static_cast<double>(count - nanCount),
                nanCount == 0 ? "" : concat(", ", nanCount, " NaN"));
}

} // namespace

std::string summarize(const modelc_tensor &tensor) {
  std::string text =
      concat(tensor.name, ": ", modelc_type_name(tensor.type), " ", formatShape(shapeOf(tensor)));
  size_t count = countElements(tensor);
  if (count == 0)
    return text + ", empty";

  constexpr size_t kShown = 10;
  std::vector<std::string> values;
  for (size_t index = 0; index < std::min(count, kShown); ++index)
    values.push_back(formatElement(tensor, index));
  if (count > kShown)
    values.emplace_back("...");
  return concat(text, ", ", describeRange(tensor, count), "\n  ", join(values, " "));
}

} // namespace modelc::host
