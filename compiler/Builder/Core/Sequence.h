// A list of tensors, in any of its forms. Most lists are known item by item at compile time. One
// whose length is a symbol is a single tensor instead: a stack of equal items, or items of
// different extents side by side. In a loop, a carried list is open: it can only be appended to.
#pragma once

#include "compiler/Builder/Core/Control.h"

namespace modelc {

class Sequence {
public:
  /// Refuses what is no list.
  explicit Sequence(const Tensor &list);

  /// The items lie along the first axis.
  static Tensor fromStack(const Tensor &stack);
  /// `extents` is an int64 vector with each item's extent along `axis`, or null if that is lost.
  static Tensor fromJoined(const Tensor &joined, int64_t axis, const Tensor &extents = {});
  static Tensor open(Builder &builder);

  bool isKnown() const { return form == Form::Known; }
  /// Refuses a list that is not known.
  Tensors getItems() const;
  /// What a trip has appended to an open list. Refuses any other.
  Tensors getAppended() const;

  Size getLength() const;
  Tensor at(const Tensor &position) const;
  Tensor append(const Tensor &item) const;
  /// The items along a new axis, or side by side along one that they have.
  Tensor stack(int64_t axis) const;
  Tensor join(int64_t axis) const;

private:
  enum class Form : uint8_t { Known, Stack, Joined, Open };

  /// All but the known form are lists that start with a null tensor, their form and an axis.
  static Tensor encode(Builder &builder, Form form, int64_t axis, const Tensors &parts);
  [[noreturn]] void refuseForm() const;

  Builder &builder;
  Form form = Form::Known;
  int64_t joinedAxis = 0;
  Tensors parts;
};

} // namespace modelc
