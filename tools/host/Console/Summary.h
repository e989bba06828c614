#ifndef MODELC_HOST_SUMMARY_H
#define MODELC_HOST_SUMMARY_H

#include "host/Tensor.h"

namespace modelc::host {

/// Its type, shape, range, mean and first values.
std::string summarize(const modelc_tensor &tensor);

} // namespace modelc::host

#endif // MODELC_HOST_SUMMARY_H
