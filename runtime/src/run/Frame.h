#ifndef MODELC_RUNTIME_FRAME_H
#define MODELC_RUNTIME_FRAME_H

#include "run/Ports.h"
#include "run/Session.h"
#include "vulkan/Descriptors.h"

namespace modelc::runtime {

/// What the kernels of one run in flight need to themselves: descriptors, records, the status
/// word, and the words that the host reads back.
class Frame : Pinned {
public:
  Status init(Session &owner);

  /// Takes note of the buffers that have moved. None of its commands may be in flight.
  void bind(const Ports &ports);
  /// Takes note of the images that have views. Call it once for each run.
  void bindImages(const Entry &entry, const Ports &ports);
  /// Changes when a descriptor does that commands have been recorded for.
  [[nodiscard]] uint64_t generation() const { return changes; }
  /// Tells the frame that none of its commands are in flight.
  void noteIdle() { ++flight; }

  /// Whether `applySizes` would have to change a descriptor that commands in flight use.
  [[nodiscard]] bool mustWaitFor(const schema::Segment &segment, const Sizes &sizes) const;
  /// Brings the descriptors and records of a segment's dispatches up to date. The host writes the
  /// records that no command in flight reads, and the others are patched by commands, in their
  /// turn.
  Status applySizes(CommandList &commands, const schema::Segment &segment, const Sizes &sizes);
  /// Records the workgroups of one dispatch from `begin` up to `end`, with no barrier to others.
  void recordDispatch(CommandList &commands, uint32_t index, uint32_t begin, uint32_t end,
                      const Sizes &sizes) const;

  /// Records a copy of the word to the host. After the commands finish, `wordOf` gives it.
  void recordRead(CommandList &commands, const schema::Read &read, const Sizes &sizes) const;
  [[nodiscard]] int32_t wordOf(uint32_t symbol) const;
  /// Records a further copy of a word that was read.
  void recordCopyWord(CommandList &commands, uint32_t symbol, VkBuffer to,
                      VkDeviceSize offset) const;

  /// Call these two only while the frame is not in flight.
  void clearStatus();
  [[nodiscard]] Status checkStatus() const;

private:
  struct Slot {
    /// The dispatch's own, or one that replaces it.
    uint32_t kernel;
    VkDescriptorSet descriptors;
    /// What each of its bindings holds.
    VkDescriptorBufferInfo *ranges;
    /// Of the sizes that those were found for. Zero after a buffer has moved.
    uint64_t rangesVersion;
    uint64_t recordOffset;
    /// Of the sizes that the host wrote the record for. Zero if it may hold anything else.
    uint64_t sizesVersion;
    /// The flight that last used the record.
    uint64_t flight;
  };

  Status allocateRecords(MemoryPool &memory);
  Status allocateDescriptors();
  /// Marks the bindings of the inputs and outputs as outdated, or those of the session's buffers.
  void forgetRanges(bool ofPorts);
  [[nodiscard]] VkDescriptorBufferInfo findRange(const schema::Binding &binding,
                                                 const Sizes &sizes) const;
  Status writeBindings(const schema::Dispatch &dispatch, Slot &slot, const Sizes &sizes);
  Status chooseKernel(const schema::Dispatch &dispatch, Slot &slot) const;
  void writeRecord(CommandList &commands, const schema::Dispatch &dispatch, Slot &slot,
                   const Sizes &sizes);

  const Session *session = nullptr;
  const Model *model = nullptr;
  /// One for each of the program's buffers.
  Array<BufferView> views;
  /// One for each of the program's dispatches.
  Array<Slot> slots;
  Array<VkDescriptorBufferInfo> ranges;
  Descriptors descriptors;
  BoundImages images{};
  /// The slots that have views in this run, and those of them that are sRGB.
  uint32_t imageSlots = 0, srgbSlots = 0;
  uint64_t portsGeneration = 0, sessionGeneration = 0;
  uint64_t changes = 0;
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
