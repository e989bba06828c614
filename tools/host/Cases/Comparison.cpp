#include "host/Cases/Comparison.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"
#include "host/Files/Npz.h"
#include "host/Tolerance.h"

#include <algorithm>

namespace modelc::host {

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
    comparisons.push_back({output.name, measureError(output, found->view()),
                           isClose(output, found->view(), tolerance)});
  }
  return comparisons;
}

} // namespace modelc::host
