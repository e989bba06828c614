#ifndef MODELC_RUNTIME_MODEL_H
#define MODELC_RUNTIME_MODEL_H

#include "bundle/Bundle.h"
#include "support/Deadline.h"
#include "vulkan/Buffer.h"
#include "vulkan/Pipeline.h"

namespace modelc::runtime {

/// One program of a bundle on one device: its weights and pipelines. It never changes once a Loader
/// has made it ready, so sessions on any threads share it.
class Model : Pinned {
public:
  /// Leaves the constants for a WeightUpload. The device and the bundle must outlive the model.
  Status init(Device &owner, const Bundle &contents, uint32_t program);
  /// Builds the next pipelines, and starts no further one after the deadline.
  Status buildPipelines(VkPipelineCache cache, const modelc_model_options &options,
                        const Deadline &deadline);
  [[nodiscard]] bool isBuilt() const { return builtCount == pipelines.size() + usedPackerCount; }

  [[nodiscard]] Device &device() const { return *target; }
  [[nodiscard]] const Bundle &bundle() const { return *source; }
  [[nodiscard]] const schema::Program &program() const { return *chosen; }
  [[nodiscard]] uint32_t programIndex() const { return chosenIndex; }
  [[nodiscard]] const Steps &steps(const Entry &entry) const {
    return *chosen->entries()->Get(entry.index)->steps();
  }
  [[nodiscard]] bool hasTexelBuffers() const {
    return chosen->requirements()->buffer_texels() != 0;
  }
  [[nodiscard]] bool usesAddresses() const { return isAddressed; }
  /// The size of each tensor's buffer, or zero if it has none.
  [[nodiscard]] const uint64_t *inputBytes() const { return tensorBytes.data(); }
  [[nodiscard]] const uint64_t *outputBytes() const {
    return tensorBytes.data() + source->inputs().size();
  }

  /// Whether kernels can use `bytes` of the app's range in place.
  [[nodiscard]] bool canBind(const modelc_vulkan_buffer &range, uint64_t bytes) const;
  [[nodiscard]] BufferView viewOf(const modelc_vulkan_buffer &range) const;
  /// Whether the kernels that bind images in these slots have pipelines.
  [[nodiscard]] bool canBindImages(uint32_t slots) const;
  /// The bytes of all arenas in one buffer.
  [[nodiscard]] uint64_t lentScratchBytes() const;

  /// The bytes of all buffers of one kind, at the upper bounds.
  [[nodiscard]] uint64_t countBytes(schema::BufferKind kind) const;
  /// Fails if the device cannot hold its buffers: all at their largest, or those that never grow.
  [[nodiscard]] Status checkMemory(bool atLargest) const;

  [[nodiscard]] const Pipeline &pipeline(uint32_t kernel) const { return pipelines[kernel]; }
  /// Those that the program's packing steps use are there until `releasePackers`.
  [[nodiscard]] const Pipeline &packer(uint32_t kernel) const { return packers[kernel]; }
  void releasePackers() { packers.clear(); }
  /// `buffer` is the index of one of the program's constant buffers.
  [[nodiscard]] BufferView constant(uint32_t buffer) const { return constants[buffer].view(); }
  Buffer &constantBuffer(uint32_t buffer) { return constants[buffer]; }
  [[nodiscard]] uint64_t spilledBytes() const { return sumSpilledBytes(constants); }

private:
  Status findUsedPackers();

  Device *target = nullptr;
  const Bundle *source = nullptr;
  const schema::Program *chosen = nullptr;
  uint32_t chosenIndex = 0;
  bool isAddressed = false;
  Array<uint64_t> tensorBytes;
  Array<Buffer> constants;
  Array<Pipeline> pipelines;
  Array<Pipeline> packers;
  Array<uint32_t> usedPackers;
  size_t usedPackerCount = 0;
  /// Of the pipelines, and then of the used packers.
  size_t builtCount = 0;
};

/// Calls `visit(buffer, placement, step)` for each of the program's packing steps.
template <typename Visit>
void forEachPackingStep(const schema::Program &program, const Visit &visit) {
  for (uint32_t buffer = 0; buffer < program.buffers()->size(); ++buffer) {
    const schema::Buffer &constant = *program.buffers()->Get(buffer);
    if (constant.kind() != schema::BufferKind::Constant || !constant.placements())
      continue;
    for (const schema::Placement *placement : *constant.placements())
      if (placement->packing())
        for (const schema::PackingStep *step : *placement->packing())
          visit(buffer, *placement, *step);
  }
}

inline void reportProgress(const modelc_model_options &options, modelc_load_stage stage,
                           uint64_t done, uint64_t total) {
  if (options.progress)
    options.progress(stage, done, total, options.user_data);
}

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_MODEL_H
