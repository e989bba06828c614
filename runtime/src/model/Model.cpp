#include "model/Model.h"

#include "Subgroups.h"
#include "bundle/Spirv.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>

namespace modelc::runtime {

uint64_t Model::countBytes(schema::BufferKind kind) const {
  uint64_t bytes = 0;
  for (const schema::Buffer *buffer : *chosen->buffers())
    bytes += buffer->kind() == kind ? buffer->size() : 0;
  return bytes;
}

bool Model::canBind(const modelc_vulkan_buffer &range, uint64_t bytes) const {
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  if (isAddressed)
    usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  return range.handle && (range.usage & usage) == usage && range.offset % kBindingAlignment == 0 &&
         range.size >= bytes && range.size != VK_WHOLE_SIZE;
}

bool Model::canBindImages(uint32_t slots) const {
  return target->isGuest() &&
         (!(slots & format::kOutputImages) || target->physical().has(MODELC_FEATURE_IMAGE_WRITES));
}

BufferView Model::viewOf(const modelc_vulkan_buffer &range) const {
  return {range.handle, range.offset,
          isAddressed ? target->addressOf(range.handle) + range.offset : 0, range.size};
}

uint64_t Model::lentScratchBytes() const {
  uint64_t bytes = 0;
  for (const schema::Buffer *buffer : *chosen->buffers())
    bytes += buffer->kind() == schema::BufferKind::Arena ? alignForBinding(buffer->size()) : 0;
  return bytes;
}

// A driver may grant more than it has, and fail only when the memory is touched.
Status Model::checkMemory(bool atLargest) const {
  const PhysicalDevice &physical = target->physical();
  uint64_t needed = 0, offered = 0;
  for (const schema::Buffer *buffer : *chosen->buffers())
    if (atLargest || !buffer->size_now())
      needed += std::min(buffer->size(), UINT64_MAX - needed);
  for (uint32_t heap = 0; heap < physical.memory.memoryHeapCount; ++heap)
    offered += physical.memory.memoryHeaps[heap].size;
  if (needed <= offered)
    return MODELC_OK;
  return fail(MODELC_OUT_OF_MEMORY, "%s needs %" PRIu64 " bytes of memory, but %s has %" PRIu64,
              source->name(), needed, physical.info.name, offered);
}

Status Model::init(Device &owner, const Bundle &contents, uint32_t program) {
  target = &owner;
  source = &contents;
  chosen = contents.schedule().programs()->Get(program);
  chosenIndex = program;
  MODELC_TRY(checkMemory(/*atLargest=*/false));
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
  return findUsedPackers();
}

Status Model::findUsedPackers() {
  MODELC_TRY(packers.allocate(flatbuffers::VectorLength(source->schedule().packers())));
  MODELC_TRY(usedPackers.allocate(packers.size()));
  uint32_t *end = usedPackers.begin();
  forEachPackingStep(*chosen, [&](uint32_t, const auto &, const schema::PackingStep &step) {
    if (std::find(usedPackers.begin(), end, step.kernel()) == end)
      *end++ = step.kernel();
  });
  usedPackerCount = end - usedPackers.begin();
  return MODELC_OK;
}

Status Model::buildPipelines(VkPipelineCache cache, const modelc_model_options &options,
                             const Deadline &deadline) {
  const auto *allPackers = source->schedule().packers();
  const size_t first = builtCount, total = pipelines.size() + usedPackerCount;
  // Tasks take the pipelines in order, so that the built ones come first whenever they stop.
  std::atomic<size_t> next = first, taskCount = 0;
  Mutex mutex;
  std::atomic<Status> failure = MODELC_OK;
  // A message belongs to its thread, so the first one is carried over to this thread.
  std::array<char, 512> message{};
  uint32_t sharedSize = format::sharedSubgroupSize(*chosen);
  auto build = [&] {
    if (++taskCount > total - first || failure != MODELC_OK ||
        (next != first && deadline.hasPassed()))
      return;
    size_t index = next++;
    bool packs = index >= pipelines.size();
    index = packs ? usedPackers[index - pipelines.size()] : index;
    const schema::Kernel &kernel = *(packs ? allPackers : chosen->kernels())->Get(index);
    Shader shader{kernel.name()->c_str(),
                  {},
                  kernel.binding_count(),
                  kernel.workgroup_size(),
                  kernel.replaces().has_value(),
                  kernel.texel_bytes() ? kernel.texel_bytes()->data() : nullptr};
    Array<uint32_t> expanded;
    Status status = readWords(kernel, expanded, shader.spirv);
    if (status == MODELC_OK && (!shader.bindsImages || canBindImages(kernel.images())))
      status = (packs ? packers : pipelines)[index].init(
          *target, shader, packs ? 0 : format::subgroupSizeOf(kernel, sharedSize), cache);
    std::scoped_lock lock(mutex);
    if (status == MODELC_OK) {
      reportProgress(options, MODELC_LOAD_PIPELINES, ++builtCount, total);
    } else if (failure == MODELC_OK) {
      failure = status;
      std::snprintf(message.data(), message.size(), "%.511s", lastError());
    }
  };

  if (first == 0)
    reportProgress(options, MODELC_LOAD_PIPELINES, 0, total);
  if (options.parallel_for)
    options.parallel_for(
        total - first, [](void *task, size_t) { (*static_cast<decltype(build) *>(task))(); },
        &build, options.user_data);
  else
    for (size_t task = first; task < total; ++task)
      build();
  if (failure != MODELC_OK)
    return fail(failure, "%s", message.data());
  if (taskCount != total - first)
    return fail(MODELC_INVALID_ARGUMENT, "parallel_for did not run each task once");
  return MODELC_OK;
}

} // namespace modelc::runtime
