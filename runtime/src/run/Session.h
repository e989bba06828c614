#ifndef MODELC_RUNTIME_SESSION_H
#define MODELC_RUNTIME_SESSION_H

#include "run/Costs.h"
#include "run/States.h"

namespace modelc::runtime {

/// What the runs of one stream share: arenas, states, and what is known of their costs.
class Session {
public:
  /// The model must outlive the session.
  Status init(const Model &owner);

  [[nodiscard]] const Model &model() const { return *loaded; }
  /// `buffer` is the index of one of the program's arena buffers.
  [[nodiscard]] BufferView arena(uint32_t buffer) const { return arenas[buffer].view(); }
  [[nodiscard]] uint64_t spilledBytes() const {
    return sumSpilledBytes(arenas) + states.spilledBytes();
  }
  /// Whether scratch memory is filled with NaN before each run, as tests ask.
  [[nodiscard]] bool poisons() const { return isPoisoning; }
  void startPoisoning() { isPoisoning = true; }
  void recordFillArenas(CommandList &commands, uint32_t word) const;

  /// Runs share the arenas, so only the latest one may be recorded. This drops the one before.
  uint64_t startTurn() { return ++turn; }
  [[nodiscard]] uint64_t currentTurn() const { return turn; }

  States states;
  Costs costs;
  /// How many runs have been recorded against a budget.
  uint64_t budgetedRuns = 0;

private:
  const Model *loaded = nullptr;
  Array<Buffer> arenas;
  uint64_t turn = 0;
  bool isPoisoning = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SESSION_H
