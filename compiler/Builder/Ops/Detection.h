// The last step of an object detector, with results of a fixed size.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Vectors of one length, best first. Where `isFound` is false, the positions are merely in range.
struct Detections {
  Tensor isFound, classes, boxes, scores;
};

/// Suppresses overlapping boxes within each class, keeps `perClass` of each, and then the `most`
/// best of all. `scores` and `isCandidate` are [classes, boxes]. `edges` are [1 or classes, boxes,
/// 4]: the two low edges, then the high ones. The result may be shorter than `most`.
Detections detect(const Tensor &edges, const Tensor &scores, const Tensor &isCandidate,
                  const Tensor &overlap, const Size &perClass, const Size &most);

} // namespace modelc
