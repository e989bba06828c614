// From the inputs that a model declares, and the user's --dim, --shape and --const, to tensors.
#pragma once

#include "compiler/Builder/Builder.h"

#include <map>

namespace modelc {

struct InputValue {
  ElementType type;
  std::vector<int64_t> shape;
  Bytes bytes;
};

struct InputOverrides {
  std::map<std::string, Interval> ranges;
  std::map<std::string, std::vector<int64_t>> shapes;
  std::map<std::string, InputValue> constants;
  /// The largest value of a size with no --dim, by where it stands.
  int64_t firstAxisDefault = 8, otherAxesDefault = 512;

  /// Halves a default, the first axis's first. False if there is nothing left to halve.
  bool shrinkDefaults();

  /// Such as " --dim seq=1..512". A constant appears as a hash of its value.
  std::string toFlags() const;
};

/// A number, or a name. An empty name is a size of its own.
using DeclaredSize = std::variant<int64_t, std::string>;

struct DeclaredInput {
  std::string name;
  ElementType type;
  /// Nothing if even the rank is unknown.
  std::optional<std::vector<DeclaredSize>> shape;
  /// False where --keep has cut away all that reads it.
  bool isKept = true;
};

/// Adds the inputs to the model, in order. One that is not kept gives a null tensor.
/// Refuses an override that names nothing.
std::vector<Tensor> addInputs(Builder &builder, const std::vector<DeclaredInput> &inputs,
                              const InputOverrides &overrides);

} // namespace modelc
