#include "Model.h"

#include "ProgramChoice.h"
#include "Weights.h"

#include <algorithm>

namespace modelc::runtime {

/// A driver may grant more than it has, and fail only when the memory is touched.
static Status checkMemory(const Bundle &bundle, const schema::Program &program,
                          const PhysicalDevice &device) {
  uint64_t needed = 0, offered = 0;
  for (const schema::Buffer *buffer : *program.buffers())
    needed += std::min(buffer->size(), UINT64_MAX - needed);
  for (uint32_t heap = 0; heap < device.memory.memoryHeapCount; ++heap)
    offered += device.memory.memoryHeaps[heap].size;
  if (needed <= offered)
    return MODELC_OK;
  return fail(MODELC_OUT_OF_MEMORY, "%s needs %" PRIu64 " bytes of memory, but %s has %" PRIu64,
              bundle.name(), needed, device.info.name, offered);
}

Status Model::init(Device &target, Bundle &source) {
  deviceRef.retain(target);
  bundleRef.retain(source);
  MODELC_TRY(target.checkNotLost());

  uint32_t index = 0;
  MODELC_TRY(chooseProgram(source, target.physical(), index));
  chosen = source.schedule().programs()->Get(index);
  summary = {.program_index = index, .target = chosen->target()->c_str()};
  MODELC_TRY(checkMemory(source, *chosen, target.physical()));

  MODELC_TRY(constants.allocate(chosen->buffers()->size()));
  MODELC_TRY(uploadWeights(target, source, *chosen, constants));
  MODELC_TRY(pipelines.allocate(chosen->kernels()->size()));
  for (uint32_t kernel = 0; kernel < pipelines.size(); ++kernel)
    MODELC_TRY(pipelines[kernel].init(target, *chosen->kernels()->Get(kernel),
                                      chosen->requirements()->subgroup_size()));
  return MODELC_OK;
}

} // namespace modelc::runtime
