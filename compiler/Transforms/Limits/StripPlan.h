// One way to run a function's dispatches in strips, and the memory that it takes.
#pragma once

#include "compiler/Transforms/Limits/Locality.h"

namespace modelc {

struct StripGoals {
  /// A tensor above this is to be a ring, if it can.
  int64_t threshold;
  /// Whether such a tensor is computed again for each later chain that reads it, rather than
  /// stored.
  bool recomputes;
  /// A tensor above this should not stay whole, whatever the threshold.
  int64_t unreached;
  /// The bytes that one binding reaches, that the rings of one chain should take, and that all
  /// activations should.
  int64_t reach, ringBytes, totalBytes;
  /// The most rounds that a chain should take for the sake of those two.
  int64_t rounds = 1024;
};

struct StripPlan {
  struct Tensor {
    mlir::Value original;
    /// The rows of its ring, or zero if it is whole.
    int64_t ringRows = 0;
  };
  /// An op of the function, or a copy of it.
  struct Node {
    mlir::Operation *op;
    bool isCopy = false;
    /// Places in `tensors`. A dispatch has an input for each operand.
    std::vector<size_t> inputs, results;
    /// Where its strips end. Empty if it runs whole.
    std::vector<int64_t> ends;
  };
  /// One op, or the dispatches of a chain.
  struct Unit {
    std::vector<Node> nodes;
    /// The op that they move ahead of. Null if they stay.
    mlir::Operation *anchor = nullptr;
    bool runsInStrips = false;
  };

  StripAxes axes;
  std::vector<Tensor> tensors;
  std::vector<Unit> units;

  /// The most bytes of activations at any time, and in the rings of one chain.
  int64_t peakBytes = 0, ringBytes = 0;
  /// Of the activations that stay whole: the largest, and the sum of those above `unreached`.
  int64_t largestBytes = 0, unreachedBytes = 0;
  int64_t launches = 0;
  /// Its arithmetic, as a multiple of the function's.
  double work = 1;
};

StripPlan planStrips(mlir::Block &block, Locality &locality, StripAxes axes,
                     const StripGoals &goals);

} // namespace modelc
