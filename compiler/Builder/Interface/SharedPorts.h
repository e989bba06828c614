// What the entries of one bundle know of each other while they are imported.
//
// The first entry that has a state as an input gives it its shape and its layout. Later entries
// take those over, and so does one that has only the state's next value as an output.
#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

struct SharedPorts {
  struct State {
    /// The output that replaces it, or empty.
    std::string output;
    ElementType type;
    Shape shape;
    std::set<std::string> growing;
    bool isWritten = false;
  };

  /// With one model, a flag that names nothing in it is refused at once.
  bool isAlone = true;
  /// By the input's name.
  std::map<std::string, State> states;
  /// The shapes of all entries' outputs, which bound the sizes of the states that they replace.
  std::map<std::string, Shape> outputs;
  /// Whether a state has been declared before the output that replaces it was known.
  bool lackedOutput = false;
  /// The outputs that the latest entry returns to the caller.
  std::vector<std::string> returned;
  /// The flags that have named something, such as "--shape x".
  std::set<std::string> usedFlags;

  /// Removes the flags that are meant for other entries.
  void selectFlags(InputOverrides &overrides, const std::vector<std::string> &inputs,
                   const std::vector<std::string> &ownOutputs);
  /// Call after the last entry. `sizes` are the names of all sizes that --dim may bound.
  void refuseUnusedFlags(const InputOverrides &overrides, const std::set<std::string> &sizes) const;
};

/// An importer throws this for a model that a bool input turns into one of two graphs, each with
/// its own use of the states. It is then imported once for each value.
struct SplitEntry {
  std::string input;
};

} // namespace modelc
