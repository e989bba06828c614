#ifndef MODELC_HOST_TENSORPROTO_H
#define MODELC_HOST_TENSORPROTO_H

#include "host/Tensor.h"

#include <string_view>

namespace modelc::host {

/// A serialised onnx.TensorProto, as in ONNX's test data. Throws a Refusal that names `path`.
Tensor parseTensorProto(const std::string &path, std::string_view contents);

} // namespace modelc::host

#endif // MODELC_HOST_TENSORPROTO_H
