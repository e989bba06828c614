#ifndef MODELC_HOST_THREADS_H
#define MODELC_HOST_THREADS_H

#include <cstddef>

namespace modelc::host {

/// For `modelc_model_options.parallel_for`: a thread for each core.
void runOnAllCores(size_t count, void (*task)(void *, size_t), void *taskData, void *userData);

} // namespace modelc::host

#endif // MODELC_HOST_THREADS_H
