// From the inputs that a model declares, and the user's --dim, --shape and --const, to tensors.
#pragma once

#include "compiler/Builder/Core/Builder.h"
#include "compiler/Builder/Interface/ImageOptions.h"

#include <functional>
#include <map>
#include <set>

namespace modelc {

struct InputValue {
  ElementType type;
  std::vector<int64_t> shape;
  Bytes bytes;
};

/// A number, or a name. An empty name is a size of its own.
using DeclaredSize = std::variant<int64_t, std::string>;

/// What an import has found out about the symbolic sizes of states.
struct StateSizes {
  /// Sizes that start at zero, and that each run changes.
  std::set<std::string> growing;
  /// Sizes that no input has, and the number or input's size that each stands for.
  std::map<std::string, DeclaredSize> tied;
};

struct SharedPorts;

struct InputOverrides {
  std::map<std::string, Interval> ranges;
  std::map<std::string, std::vector<int64_t>> shapes;
  std::map<std::string, InputValue> constants;
  /// Each is INPUT=OUTPUT, as --state takes it.
  std::vector<std::string> states;
  std::optional<StateSizes> stateSizes;
  /// By the name of an input or an output.
  std::map<std::string, ImageOptions> images;
  /// The largest value of a size with no --dim, by where it stands.
  int64_t firstAxisDefault = 8, otherAxesDefault = 512;
  /// The sizes that get more than that, by name.
  std::map<std::string, int64_t> widerDefaults;
  /// What the bundle's other entries have declared.
  SharedPorts *shared = nullptr;
  /// After a `SplitEntry`: the bool input, and the value that this import is for.
  std::optional<std::pair<std::string, bool>> condition;
  /// What earlier imports have tied, as in `GraphState::looseSizes`. Nothing ties all equal names.
  std::optional<std::map<std::string, std::string>> looseSizes;

  /// Whether the imported graph has a default range that can still be halved.
  bool canShrinkDefaults(const GraphState &graph) const;
  /// Halves a default, the first axis's first. False if there is nothing left to halve.
  bool shrinkDefaults();

  /// Such as " --dim seq=1..512". A constant appears as a hash of its value.
  std::string toFlags() const;
};

struct DeclaredInput {
  std::string name;
  ElementType type;
  /// Nothing if even the rank is unknown.
  std::optional<std::vector<DeclaredSize>> shape;
  /// False where --keep has cut away all that reads it.
  bool isKept = true;
  bool isState = false;
};

/// The name by which --dim knows a symbolic axis.
std::string getSymbolName(const DeclaredInput &input, size_t axis);

/// Such as "'a', 'b'", or "none".
std::string listNames(const std::vector<std::string> &names);
std::vector<std::string> getNames(const std::vector<DeclaredInput> &inputs);

void noteDefaultRange(Builder &builder, const std::string &name, Interval range);

using InputFactory = std::function<Tensor(const DeclaredInput &, const Shape &)>;

/// Resolves the shape of each input, in order, and has `create` add those that are no constants.
/// One that is not kept gives a null tensor. The ranges of the `growing` sizes start at zero.
/// Refuses an override that names nothing.
std::vector<Tensor> addInputs(Builder &builder, const std::vector<DeclaredInput> &inputs,
                              const InputOverrides &overrides, const std::set<std::string> &growing,
                              const InputFactory &create);

} // namespace modelc
