// Decision trees as tables. Every sample walks down every tree at once, one level at a time.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc::onnx_import {

struct TreeNode {
  /// How a feature compares with a threshold. A branch's `outcomes` is a set of these.
  enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Missing = 8 };
  struct Vote {
    int64_t target;
    double weight;
  };

  bool isLeaf = true;
  int64_t feature = 0;
  double threshold = 0;
  /// Those that lead to `ifTrue`.
  int outcomes = 0;
  size_t ifTrue = 0, ifFalse = 0;
  std::vector<Vote> votes;
};

struct Forest {
  std::vector<TreeNode> nodes;
  std::vector<size_t> roots;
  int64_t targets = 0;
};

/// From float features, [samples, features], the votes as [samples, targets, voters], with NaN for
/// no vote. A target's voters are only the trees that ever vote for it. `merge` joins one leaf's
/// votes for the same target.
Tensor collectVotes(const Forest &forest, const Tensor &features, Reduction merge);

} // namespace modelc::onnx_import
