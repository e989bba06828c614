#include "model/Model.h"

#include "Subgroups.h"
#include "bundle/Spirv.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>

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

Status Model::init(Device &owner, const Bundle &contents, uint32_t program, VkPipelineCache cache,
                   const modelc_model_options &options) {
  target = &owner;
  source = &contents;
  chosen = contents.schedule().programs()->Get(program);
  MODELC_TRY(checkMemory(contents, *chosen, owner.physical()));
  for (schema::Feature feature : *chosen->requirements()->features())
    isAddressed |= feature == schema::Feature::BufferDeviceAddress;
  MODELC_TRY(tensorBytes.allocate(contents.inputs().size() + contents.outputs().size()));
  for (const schema::Buffer *buffer : *chosen->buffers()) {
    if (buffer->kind() == schema::BufferKind::Input)
      tensorBytes[buffer->tensor()] = buffer->size();
    else if (buffer->kind() == schema::BufferKind::Output)
      tensorBytes[contents.inputs().size() + buffer->tensor()] = buffer->size();
  }
  MODELC_TRY(constants.allocate(chosen->buffers()->size()));
  MODELC_TRY(pipelines.allocate(chosen->kernels()->size()));
  return buildPipelines(cache, options);
}

Status Model::buildPipelines(VkPipelineCache cache, const modelc_model_options &options) {
  Mutex mutex;
  uint64_t builtCount = 0;
  std::atomic<Status> failure = MODELC_OK;
  // A message belongs to its thread, so the first one is carried over to this thread.
  std::array<char, 512> message{};
  uint32_t sharedSize = format::sharedSubgroupSize(*chosen);
  auto build = [&](size_t index) {
    if (failure != MODELC_OK)
      return;
    const schema::Kernel &kernel = *chosen->kernels()->Get(index);
    Shader shader{kernel.name()->c_str(), wordsOf(kernel), kernel.binding_count(),
                  kernel.workgroup_size()};
    Status status =
        pipelines[index].init(*target, shader, format::subgroupSizeOf(kernel, sharedSize), cache);
    std::scoped_lock lock(mutex);
    if (status == MODELC_OK) {
      reportProgress(options, MODELC_LOAD_PIPELINES, ++builtCount, pipelines.size());
    } else if (failure == MODELC_OK) {
      failure = status;
      std::snprintf(message.data(), message.size(), "%.511s", lastError());
    }
  };

  reportProgress(options, MODELC_LOAD_PIPELINES, 0, pipelines.size());
  if (options.parallel_for)
    options.parallel_for(
        pipelines.size(),
        [](void *task, size_t kernel) { (*static_cast<decltype(build) *>(task))(kernel); }, &build,
        options.user_data);
  else
    for (size_t kernel = 0; kernel < pipelines.size(); ++kernel)
      build(kernel);
  if (failure != MODELC_OK)
    return fail(failure, "%s", message.data());
  if (builtCount != pipelines.size())
    return fail(MODELC_INVALID_ARGUMENT, "parallel_for did not run each task once");
  return MODELC_OK;
}

} // namespace modelc::runtime
