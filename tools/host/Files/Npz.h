// The files of numpy.savez and numpy.savez_compressed. Failures throw a Refusal that names the
// file.

#ifndef MODELC_HOST_NPZ_H
#define MODELC_HOST_NPZ_H

#include "host/Tensor.h"

#include <string_view>

namespace modelc::host {

/// What `numpy.savez(file, x)` calls x. It stands for a model's only input, or only output.
inline constexpr std::string_view kUnnamedArray = "arr_0";

std::vector<Tensor> readNpz(const std::string &path);
std::vector<Tensor> parseNpz(const std::string &path, std::string_view contents);

} // namespace modelc::host

#endif // MODELC_HOST_NPZ_H
