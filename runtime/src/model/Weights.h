#ifndef MODELC_RUNTIME_WEIGHTS_H
#define MODELC_RUNTIME_WEIGHTS_H

#include "model/Model.h"
#include "vulkan/CommandList.h"
#include "vulkan/Descriptors.h"

namespace modelc::runtime {

/// Creates and fills a model's constant buffers. It first copies the segments that are stored as
/// the program reads them, and zeroes the gaps. Then kernels pack the others out of the staging
/// buffer.
class WeightUpload {
public:
  Status init(Model &owner, const modelc_model_options &options);

  /// Writes mapped buffers directly. Otherwise it records one window of the staging buffer and sets
  /// `hasRecorded`; those commands must finish before the next call. The deadline ends either
  /// early.
  Status advance(CommandList &commands, const modelc_model_options &options,
                 const Deadline &deadline, bool &hasRecorded);
  [[nodiscard]] bool isDone() const { return isCopied() && nextStep == steps.size(); }

private:
  struct Step {
    uint32_t buffer;
    const schema::Placement *placement;
    const schema::PackingStep *step;
  };

  [[nodiscard]] bool isCopied() const { return buffer == model->program().buffers()->size(); }
  Status preparePacking();
  /// These two give the bytes of the staging buffer that they have used.
  uint64_t copy(CommandList &commands, const modelc_model_options &options,
                const Deadline &deadline);
  uint64_t stageSources(size_t &end, const Deadline &deadline);
  Status pack(CommandList &commands, size_t end, uint64_t staged);

  Model *model = nullptr;
  Buffer staging;
  /// The next byte to copy.
  uint32_t buffer = 0;
  uint64_t offset = 0;
  uint64_t doneBytes = 0;
  uint64_t totalBytes = 0;

  Array<Step> steps;
  size_t nextStep = 0;
  /// Kernels read their sources out of order, which is slow across a bus.
  Buffer nearSources;
  Buffer record;
  Descriptors descriptors;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_WEIGHTS_H
