#pragma once

#include "host/Tensor.h"

namespace modelc::host {

/// The named arrays of a file from numpy.savez or numpy.savez_compressed. Throws a Refusal that
/// names the file.
std::vector<Tensor> readNpz(const std::string &path);

} // namespace modelc::host
