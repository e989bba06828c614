#include "host/Cases/Comparison.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"
#include "host/Files/Npz.h"

#include <algorithm>
#include <cmath>

namespace modelc::host {

static Comparison compare(const modelc_tensor &actual, const modelc_tensor &expected,
                          double tolerance) {
  double error = measureError(actual, expected);
  if (actual.type != MODELC_TYPE_INT8 && actual.type != MODELC_TYPE_UINT8)
    return {actual.name, error, error <= (isFloat(actual.type) ? tolerance : 0)};
  // Quantised values are bytes, which may round the other way.
  auto isWithinAStep = [&] {
    return tolerance > 0 && std::isfinite(error) &&
           std::ranges::equal(toNumbers(actual), toNumbers(expected),
                              [](double a, double b) { return std::abs(a - b) <= 1; });
  };
  return {actual.name, error, error <= tolerance || isWithinAStep()};
}

std::vector<Comparison> compareWithFile(std::span<const modelc_tensor> outputs,
                                        const std::string &path, double tolerance) {
  std::vector<Tensor> expected = readNpz(path);
  if (outputs.size() == 1 && expected.size() == 1 && expected[0].name == kUnnamedArray)
    expected[0].name = outputs[0].name;
  std::vector<Comparison> comparisons;
  for (const modelc_tensor &output : outputs) {
    auto found = std::ranges::find(expected, output.name, &Tensor::name);
    if (found == expected.end())
      throw Refusal(concat(path, ": the archive has no array '", output.name, "'"));
    adoptRawType(*found, output.type);
    comparisons.push_back(compare(output, found->view(), tolerance));
  }
  return comparisons;
}

} // namespace modelc::host
