#ifndef MODELC_RUNTIME_SESSION_H
#define MODELC_RUNTIME_SESSION_H

#include "run/Costs.h"
#include "run/States.h"

namespace modelc::runtime {

/// What the runs of one stream share: arenas, states, and what is known of their costs.
///
/// Memory is laid out for a room of each symbol. That is the symbol's maximum or, in a session that
/// grows, a little more than its largest value so far.
class Session {
public:
  /// The model must outlive the session.
  Status init(const Model &owner, const modelc_session_options &options);

  [[nodiscard]] const Model &model() const { return *loaded; }
  /// `buffer` is the index of one of the program's arena buffers.
  [[nodiscard]] BufferView arena(uint32_t buffer) const;
  /// Takes the scratch memory of the next run, if the session borrows that.
  Status lend(const modelc_vulkan_buffer &scratch);
  [[nodiscard]] uint64_t spilledBytes() const {
    return sumSpilledBytes(arenas) + states.spilledBytes();
  }
  /// That of the arenas, with what is waiting to be freed.
  [[nodiscard]] uint64_t scratchBytes() const { return sumBytes(arenas) + retired.bytes(); }

  [[nodiscard]] bool grows() const { return isGrowing; }
  [[nodiscard]] const int64_t *rooms() const { return roomValues.data(); }
  /// Changes when a room or a buffer does.
  [[nodiscard]] uint64_t generation() const { return changes; }
  [[nodiscard]] bool lacksRoom(const Sizes &sizes) const;
  /// Makes room for a step at `sizes`. After `read`, its live tensors are carried over by
  /// `commands`. The caller then evaluates `sizes` with the new rooms.
  Status makeRoom(const Sizes &sizes, const schema::Read *read, CommandList *commands);
  Status makeRoom(const States::Contents &contents);

  /// Whether scratch memory is filled with NaN before each run, as tests ask.
  [[nodiscard]] bool poisons() const { return isPoisoning; }
  void startPoisoning() { isPoisoning = true; }
  void recordFillArenas(CommandList &commands, uint32_t word) const;

  /// Runs share the arenas, so only the latest one may be recorded. This drops the one before.
  uint64_t startTurn() { return ++turn; }
  [[nodiscard]] uint64_t currentTurn() const { return turn; }

  MemoryPool memory;
  States states;
  Costs costs;
  RetiredBuffers retired;
  /// The entry that the next run takes.
  const Entry *entry = nullptr;
  /// How many of its runs have been recorded against a budget.
  uint64_t &budgetedRuns() { return budgetedRunCounts[entry->index]; }

private:
  /// Tells the pool of the buffers that keep their sizes.
  void expectMemory();
  [[nodiscard]] bool mayGrow(const schema::Buffer &planned) const {
    return isGrowing && planned.size_now();
  }
  [[nodiscard]] int64_t neededRoom(const Sizes &sizes, uint32_t symbol) const;
  void raiseRoom(uint32_t symbol, int64_t needed);
  /// Gives the buffers the sizes of the raised rooms, or fails and lowers those again.
  Status grow(const Sizes *old, const schema::Read *read, CommandList *commands);
  [[nodiscard]] bool bindingsFit() const;
  Status growArena(uint32_t index, const Sizes *old, const schema::Read *read,
                   CommandList *commands);

  const Model *loaded = nullptr;
  Array<uint64_t> budgetedRunCounts;
  Array<Buffer> arenas;
  /// For each symbol. One that no expression asks the room of starts at its maximum.
  Array<int64_t> roomValues, earlierRooms;
  /// The expressions of the rooms, with no run's symbols.
  Sizes layout;
  bool isGrowing = false;
  bool isBorrowing = false;
  /// It holds the arenas one after the other.
  BufferView lent;
  /// Whether growing has failed half way.
  bool isStale = false;
  uint64_t changes = 1;
  uint64_t turn = 0;
  bool isPoisoning = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SESSION_H
