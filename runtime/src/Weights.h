#ifndef MODELC_RUNTIME_WEIGHTS_H
#define MODELC_RUNTIME_WEIGHTS_H

#include "Buffer.h"
#include "Bundle.h"

namespace modelc::runtime {

/// The most host-visible memory that an upload of weights holds at once.
inline constexpr uint64_t kStagingBytes = uint64_t{8} << 20;

/// Creates and fills `buffers[i]` for each constant buffer `i` of the program. Bytes that no
/// segment covers are zero.
Status uploadWeights(Device &device, const Bundle &bundle, const schema::Program &program,
                     std::span<Buffer> buffers);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_WEIGHTS_H
