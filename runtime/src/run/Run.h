#ifndef MODELC_RUNTIME_RUN_H
#define MODELC_RUNTIME_RUN_H

#include "run/Frame.h"
#include "run/Walker.h"

namespace modelc::runtime {

/// One run of a session, from its inputs to its outputs. It plans the run piece by piece into
/// command lists, and never submits them: guest mode, owned mode and the self-check all drive it.
///
/// A piece ends when its budget is spent, at a Read whose value the host needs, where memory or a
/// descriptor in use has to change, or with the run.
/// Running again at the same sizes plans the same pieces, and allocates nothing.
class Run : Pinned {
public:
  /// A budget that gives each dispatch a piece to itself.
  static constexpr double kOneDispatch = -1;
  static constexpr uint32_t kNoDispatch = UINT32_MAX;

  Status init(Session &owner);
  /// Makes the buffers for tensors in host memory now, not on first use.
  Status reserve();

  /// None of this object's commands may be in flight. `destinations` is as in `Ports::place`.
  Status begin(const modelc_vulkan_run &request, HostBuffer *const *destinations = nullptr);
  /// The device time of all its steps. Call before recording.
  [[nodiscard]] double estimateSeconds() const;
  /// Call before recording, to refine the session's costs from this run.
  Status measure() { return stopwatch.reset(session->model(), /*isWanted=*/true); }

  /// Appends the next piece. A zero budget has no limit. After WAIT, the pieces so far must finish
  /// before the next call. A failure ends the run.
  Status record(CommandList &commands, double budget, modelc_vulkan_progress &progress);
  /// Call once the latest piece is sure to run.
  void noteDelivered();
  /// The last dispatch in the latest piece.
  [[nodiscard]] uint32_t lastDispatch() const { return slice.lastDispatch; }
  /// Advances the session's states. Call after DONE.
  void commit() { session->states.advance(sizeValues); }
  /// Call when the last piece has finished.
  Status finish(const modelc_tensor *&outputs);
  void drop() { phase = Phase::Idle; }

  [[nodiscard]] const Sizes &sizes() const { return sizeValues; }
  /// Valid after DONE.
  [[nodiscard]] const modelc_tensor *outputShapes() const { return ports.results(); }
  [[nodiscard]] const modelc_session_info &transfers() const { return ports.transfers(); }
  /// Equal lists mean equal work as long as this stays the same.
  [[nodiscard]] uint64_t generation() const {
    return ports.generation() + frame.generation() + session->generation();
  }
  [[nodiscard]] uint64_t portBytes() const { return ports.bytes(); }

private:
  enum class Phase : uint8_t { Idle, BeforeStep, InStep, Recorded };

  /// The piece that is being planned.
  struct Slice {
    double budget;
    double spent;
    /// The size of the list before it.
    size_t start;
    uint32_t lastDispatch;
    bool needsBarrier;
  };

  /// The next workgroup to record.
  struct Cursor {
    /// Null between segments.
    const schema::Segment *segment;
    uint32_t wave;
    uint32_t place;
    uint32_t workgroup;
    /// Whether the segment's dispatches have their sizes.
    bool isReady;
  };

  struct Count {
    uint32_t symbol;
    VkBuffer buffer;
    VkDeviceSize offset;
  };

  [[nodiscard]] const Bundle &bundle() const { return session->model().bundle(); }
  Status keepCounts(std::span<const modelc_vulkan_count> given);
  Status advance(CommandList &commands, modelc_vulkan_progress &progress);
  /// Goes on after WAIT.
  Status resume(CommandList &commands);
  void noteIdle();
  Status makeRoom(const schema::Read *read, CommandList *commands);
  Status closeStep(CommandList &commands);
  void recordRead(CommandList &commands, const schema::Read &read);
  Status openStep(CommandList &commands);
  /// Gives false if the budget ends before the segment does.
  bool recordSegment(CommandList &commands);
  [[nodiscard]] uint32_t workgroupsThatFit(const CommandList &commands, uint32_t dispatch,
                                           uint32_t total) const;
  void recordCounts(CommandList &commands) const;
  Status applyDeferredReads();

  Session *session = nullptr;
  const Entry *entry = nullptr;
  Ports ports;
  Frame frame;
  Sizes sizeValues;
  InputMatcher matcher;
  Walker walker;
  Stopwatch stopwatch;

  Phase phase = Phase::Idle;
  uint64_t turn = 0;
  /// Zero for a plain run.
  uint32_t stepCount = 0;
  uint32_t step = 0;
  Slice slice{};
  Cursor cursor{};
  bool isWaiting = false;
  const schema::Read *awaitedRead = nullptr;
  /// The session's generation that `sizeValues` has the rooms of.
  uint64_t roomsGeneration = 0;
  /// How many buffers the session had retired when the latest piece was delivered.
  uint64_t retiredCount = 0;
  /// For each symbol, whether a deferred Read has copied its word.
  Array<bool> isDeferred;
  bool hasDeferredReads = false;
  Array<Count> counts;
  size_t countCount = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_RUN_H
