#ifndef MODELC_HOST_GENERATEDINPUTS_H
#define MODELC_HOST_GENERATEDINPUTS_H

#include "host/Tensor.h"

#include <map>
#include <string>
#include <vector>

namespace modelc::host {

/// The same on every call: floats spread over [0.5, 1), and ones for the other types, which suit
/// masks, divisors and nearly all indices.
Tensor generateTensor(std::string name, modelc_type type, std::vector<int64_t> shape);

/// Adds a generated tensor for each input that `inputs` lacks. A symbol takes its size from the
/// tensors that are there, or else from `dims`, or else is at its maximum. Messages say that
/// `dims` come from `flag`.
void generateMissingInputs(const modelc_bundle &bundle, const modelc_entry_info &entry,
                           const std::string &path, const std::map<std::string, int64_t> &dims,
                           std::vector<Tensor> &inputs, std::string_view flag = "--dim");

} // namespace modelc::host

#endif // MODELC_HOST_GENERATEDINPUTS_H
