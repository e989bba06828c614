#ifndef MODELC_RUNTIME_PORTS_H
#define MODELC_RUNTIME_PORTS_H

#include "model/Model.h"
#include "run/InputMatcher.h"
#include "vulkan/CommandList.h"
#include "vulkan/HostBuffer.h"

namespace modelc::runtime {

/// Fails unless `bytes` can be copied out of the app's buffer, or into it.
Status checkCopyable(const char *kind, const char *name, const modelc_vulkan_buffer &buffer,
                     uint64_t bytes, bool isWritten);

/// Carries a run's inputs to the kernels, and its outputs back.
///
/// A tensor lives in mapped memory, in the app's VkBuffer or in the app's image. The mapped memory
/// is the app's HostBuffer, or else the port's own, into which the host copies an input. Kernels
/// bind a tensor where it lives if they can. Otherwise they bind a buffer of the port, which the
/// device copies before or after each step: that serves staging, images, tapes and rings alike.
/// Buffers are made when first needed.
class Ports {
public:
  /// With `growsOnDemand`, buffers have the size that runs need, not the largest.
  Status init(const Model &owner, bool growsOnDemand, MemoryPool &sessionMemory);
  /// Makes the buffers for runs in host memory.
  Status reserve();
  [[nodiscard]] uint64_t bytes() const;

  /// Decides where each tensor of a run lives, and copies in those that the device cannot reach.
  /// `destinations` is null, or has a buffer or null for each output.
  Status place(const Entry &chosen, std::span<const InputMatcher::Input> matched,
               const modelc_vulkan_run &run, HostBuffer *const *destinations, const Sizes &sizes);
  /// Call after a Read, while nothing is in flight. It may have given an output its size.
  Status resizeOutputs(const Sizes &sizes);
  /// Where kernels find the tensors, by their places in the bundle's lists.
  [[nodiscard]] BufferView input(uint32_t index) const { return ports[index].bound; }
  [[nodiscard]] BufferView output(uint32_t index) const { return allOutputs[index].bound; }
  /// The app's image for one of the run's tensors: its inputs, and then its outputs.
  [[nodiscard]] const GivenImage &image(size_t tensor) const {
    return (tensor < inputs.size() ? inputs[tensor] : outputs[tensor - inputs.size()]).image;
  }
  /// Changes when a view does or a buffer is replaced, and is never zero.
  [[nodiscard]] uint64_t generation() const { return changes; }

  Status recordInputs(CommandList &commands, const Sizes &sizes, uint32_t step);
  void recordFillOutputs(CommandList &commands, uint32_t word) const;
  /// With `hasDeferredSizes`, an output of unknown size is copied whole.
  Status recordOutputs(CommandList &commands, const Sizes &sizes, uint32_t step,
                       bool hasDeferredSizes);
  /// Call when the commands have finished, and every size is known. Gives the results their data.
  Status finish(const Sizes &sizes);

  [[nodiscard]] const modelc_tensor *results() const { return resultTensors.data(); }
  /// What the run has copied so far. It lacks the device's times.
  [[nodiscard]] const modelc_session_info &transfers() const { return copied; }

private:
  struct Port {
    const modelc_tensor_info *info;
    bool isOutput;
    /// What kernels bind. Zero for an input that none of them reads.
    uint64_t capacity;
    const schema::Buffer *planned;
    Buffer host;
    Buffer twin;
    /// Where it last lay in a HostBuffer. The serial is zero if it never did.
    uint64_t lastSerial, lastOffset;

    // The rest is for the current run.
    Ref<HostBuffer> lent;
    uint64_t lentOffset;
    modelc_vulkan_buffer buffer;
    GivenImage image;
    BufferView bound;
    bool isCopied;
    /// The length of its tape or ring, or zero.
    uint32_t slots;
    /// Of one step.
    uint64_t bytes;
    /// Of an output: the ring's length, then its own axes.
    Array<int64_t> shape;

    [[nodiscard]] bool isOnHost() const { return !buffer.handle && !image.handle; }
    [[nodiscard]] const Buffer &mappedBuffer() const { return lent ? lent->buffer() : host; }
    [[nodiscard]] uint64_t totalBytes() const;
    [[nodiscard]] const char *kind() const { return isOutput ? "output" : "input"; }
  };

  [[nodiscard]] uint64_t findCapacity(const Port &port, const Sizes &sizes) const;
  Status placeInput(Port &port, const InputMatcher::Input &input, uint32_t steps);
  Status placeOutputs(const modelc_vulkan_run &run, HostBuffer *const *destinations);
  Status lend(Port &output, HostBuffer &destination);
  Status bind(Port &port);
  Status bindOnHost(Port &port, BufferView &view);
  [[nodiscard]] bool shouldBindLent(const Port &port) const;
  Status ensure(const Port &port, Buffer &buffer, uint64_t size, Access access);
  /// Makes or checks the room for the port's slots, outside the twin.
  Status ensureRoom(Port &port);
  Status measure(Port &port, const modelc_tensor &tensor) const;
  Status shapeOutput(uint32_t index, const Sizes &sizes, uint32_t step, bool hasDeferredSizes);
  void recordCopy(CommandList &commands, const Port &port, uint32_t step);

  const Model *model = nullptr;
  MemoryPool *memory = nullptr;
  /// The inputs of all entries, and then their outputs.
  Array<Port> ports;
  std::span<Port> allOutputs;
  /// These three are of the current run.
  const Entry *entry = nullptr;
  std::span<Port> inputs, outputs;
  Array<modelc_tensor> resultTensors;
  bool isGrowing = false;
  uint32_t stepCount = 0;
  uint64_t changes = 1;
  uint64_t newestSerial = 0;
  modelc_session_info copied{};
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PORTS_H
