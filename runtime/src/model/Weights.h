#ifndef MODELC_RUNTIME_WEIGHTS_H
#define MODELC_RUNTIME_WEIGHTS_H

#include "model/Model.h"
#include "vulkan/CommandList.h"

namespace modelc::runtime {

/// The most host-visible memory that an upload of weights holds at once.
inline constexpr uint64_t kStagingBytes = uint64_t{8} << 20;

/// Creates and fills a model's constant buffers. Bytes that no segment covers are zero.
class WeightUpload {
public:
  Status init(Model &owner, const modelc_model_options &options);

  /// Writes mapped buffers at once. With staging it records one window of copies and gives true;
  /// those must finish before the next call.
  bool advance(CommandList &commands, const modelc_model_options &options);

private:
  Model *model = nullptr;
  Buffer staging;
  /// The next byte to write.
  uint32_t buffer = 0;
  uint64_t offset = 0;
  uint64_t doneBytes = 0;
  uint64_t totalBytes = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_WEIGHTS_H
