// A state is an input that stays on the device, and that one of the outputs replaces in each run.
#pragma once

#include "compiler/Builder/Interface/SharedPorts.h"

namespace modelc {

struct State {
  /// The output is empty if runs of this entry only read the state.
  std::string input, output;
  /// The output of another entry that then replaces it, if there is one.
  std::string foreignOutput;
  /// Whether the entry writes all of it without regard to its old length.
  bool isReplaced = false;
  /// What the graph reads, and what it computes to take its place.
  Tensor old, next;
  /// The function's argument, and its bits as they are laid out, at `capacity`.
  size_t argument = 0;
  Tensor memory;
  Shape capacity;
  /// Whether `memory` is float16 numbers rather than bits. Loads and stores convert those.
  bool holdsHalves = false;
};

/// Expands each INPUT=OUTPUT, in which a `*` stands for the same text on both sides. The states are
/// in the order of the inputs.
std::vector<State> matchStates(const std::vector<std::string> &pairs,
                               const std::vector<std::string> &inputs,
                               const std::vector<std::string> &outputs, SharedPorts &shared);

/// Gives `state.old`. `growing` names the sizes that a run may change.
Tensor addState(Builder &builder, State &state, ElementType type, const Shape &shape,
                const std::set<std::string> &growing);

/// A uint32 scalar that counts the session's runs. It is a state, which the first call adds.
Tensor getRunCounter(Builder &builder);

/// Refuses a next value of another type or rank.
void checkKind(const State &state);

/// The symbol that an extent is, or empty.
std::string getSymbolName(const Size &extent);

/// Writes each next value to its state's memory. Only the axes named in `growing` may change.
void updateStates(Builder &builder, const std::vector<State> &states,
                  const std::set<std::string> &growing);

} // namespace modelc
