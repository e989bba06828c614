#ifndef MODELC_RUNTIME_FRAME_H
#define MODELC_RUNTIME_FRAME_H

#include "run/Ports.h"
#include "run/Session.h"

namespace modelc::runtime {

/// What the kernels of one run in flight need to themselves: descriptors, records, the status
/// word, and the words that the host reads back.
class Frame : Pinned {
public:
  ~Frame();
  Status init(const Session &session);

  /// Points the descriptors at the run's inputs and outputs, if those have moved.
  void bind(const Ports &ports);
  /// Tells the frame that none of its commands are in flight.
  void noteIdle() { ++flight; }

  /// Brings the records of a segment's dispatches up to date. The host writes those that no
  /// command in flight reads, and the others are patched by commands, in their turn.
  Status applySizes(CommandList &commands, const schema::Segment &segment, const Sizes &sizes);
  /// Records the workgroups of one dispatch from `begin` up to `end`, with no barrier.
  void recordDispatch(CommandList &commands, uint32_t dispatch, uint32_t begin, uint32_t end) const;

  /// Records a copy of the word to the host. After the commands finish, `wordOf` gives it.
  void recordRead(CommandList &commands, const schema::Read &read) const;
  [[nodiscard]] int32_t wordOf(uint32_t symbol) const;
  /// Records a further copy of a word that was read.
  void recordCopyWord(CommandList &commands, uint32_t symbol, VkBuffer to,
                      VkDeviceSize offset) const;

  /// Call these two only while the frame is not in flight.
  void clearStatus();
  [[nodiscard]] Status checkStatus() const;

private:
  struct Slot {
    VkDescriptorSet descriptors;
    uint64_t recordOffset;
    /// Of the sizes that the host wrote the record for. Zero if it may hold anything else.
    uint64_t sizesVersion;
    /// The flight that last used the record.
    uint64_t flight;
  };

  Status resolveBuffers(const Session &session);
  Status allocateRecords();
  Status allocateDescriptors();
  void writeDescriptor(const Slot &slot, uint32_t binding,
                       const VkDescriptorBufferInfo &range) const;
  /// Writes the bindings of inputs and outputs, or all the others.
  void writeBindings(bool ofPorts) const;
  void writeRecord(CommandList &commands, const schema::Dispatch &dispatch, Slot &slot,
                   const Sizes &sizes);

  const Model *model = nullptr;
  /// One for each of the program's buffers.
  Array<BufferView> views;
  /// One for each of the program's dispatches.
  Array<Slot> slots;
  VkDescriptorPool descriptorPool = VK_NULL_HANDLE;
  uint64_t portsGeneration = 0;
  uint64_t flight = 1;
  /// What `records` holds once the commands so far have run.
  Array<uint32_t> recordWords;
  /// Each dispatch starts by reading its record, so a discrete GPU gets them in its own memory.
  Buffer records;
  Buffer status;
  /// One for each symbol.
  Buffer readWords;
};

/// The name of the source node at a dispatch's root, or "".
const char *rootNodeOf(const schema::Dispatch &dispatch);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FRAME_H
