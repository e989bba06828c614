#ifndef MODELC_RUNTIME_FRAME_H
#define MODELC_RUNTIME_FRAME_H

#include "Session.h"
#include "Sizes.h"

namespace modelc::runtime {

/// What one run in flight needs to itself: descriptors, records, grids and the status word.
/// A frame records commands, and never submits them.
class Frame : Pinned {
public:
  /// The waves from `begin` up to, but not including, `end`.
  struct WaveRange {
    const schema::Segment *segment;
    uint32_t begin;
    uint32_t end;
  };

  ~Frame();
  /// `inputs` and `outputs` are in the bundle's order.
  Status init(const Session &session, std::span<const BufferView> inputs,
              std::span<const BufferView> outputs);

  /// Writes the records and grids of a segment's dispatches. Recordings read the records when they
  /// run, so they go stale only when a grid changes, and then this sets `isStale`.
  Status applySizes(const schema::Segment &segment, const Sizes &sizes, bool &isStale);

  /// Records part of the schedule, opening with a barrier against whatever came before.
  void record(const Commands &commands, WaveRange range) const;
  /// Records the workgroups of one dispatch from `begin` up to `end`, with no barrier.
  void recordDispatch(const Commands &commands, uint32_t dispatch, uint32_t begin,
                      uint32_t end) const;
  [[nodiscard]] uint32_t workgroups(uint32_t dispatch) const { return slots[dispatch].workgroups; }

  /// Records a copy of the word to the host. After the commands finish, `readResult` gives it.
  void recordRead(const Commands &commands, const schema::Read &read) const;
  [[nodiscard]] int32_t readResult() const;

  /// Call these two only while the frame is not in flight.
  void clearStatus();
  [[nodiscard]] Status checkStatus() const;

private:
  struct Slot {
    VkDescriptorSet descriptors;
    uint64_t recordOffset;
    uint32_t workgroups;
  };

  Status resolveBuffers(const Session &session, std::span<const BufferView> inputs,
                        std::span<const BufferView> outputs);
  Status allocateRecords();
  Status allocateDescriptors();
  void writeDescriptors(const schema::Dispatch &dispatch, const Slot &slot) const;
  void writeRecord(const schema::Dispatch &dispatch, const Slot &slot, const Sizes &sizes) const;

  const Model *model = nullptr;
  /// One for each of the program's buffers.
  Array<BufferView> views;
  /// One for each of the program's dispatches.
  Array<Slot> slots;
  VkDescriptorPool descriptorPool = VK_NULL_HANDLE;
  // These three are coherent host memory on every device: they are too small to gain from staging.
  Buffer records;
  Buffer status;
  Buffer readWord;
};

/// The name of the source node at a dispatch's root, or "".
const char *rootNodeOf(const schema::Dispatch &dispatch);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FRAME_H
