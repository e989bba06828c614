#include "compiler/Builder/Ops/Detection.h"

#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Layers.h"
#include "compiler/Builder/Ops/Ordering.h"

namespace modelc {

Detections detect(const Tensor &edges, const Tensor &scores, const Tensor &isCandidate,
                  const Tensor &overlap, const Size &perClass, const Size &most) {
  using enum ElementType;
  Builder &builder = scores.getBuilder();
  builder.require(min(countElements(scores.getShape()), min(perClass, most)) - 1,
                  "there must be a box, a class and room for a detection");
  Tensor keys = toSortKeys(scores), none = like(keys, INT32_MIN);
  Tensor taken = suppressOverlaps(where(isCandidate, keys, none),
                                  broadcastTo(edges, {scores.getExtent(0), scores.getExtent(1), 4}),
                                  overlap, builder.known(Int64, {}, {min(perClass, most)}));
  Tensor boxes = relu(taken);
  auto describe = [&](const auto &select) {
    return Detections{select(taken >= 0), select(countAlong(builder, taken.getShape(), 0)),
                      select(boxes), select(takeAlongLast(scores, boxes))};
  };
  // One class is in order already.
  if (scores.getExtent(0) == 1)
    return describe(flatten);
  Tensor ranked = flatten(where(taken >= 0, takeAlongLast(keys, boxes), none));
  Tensor best = findTop(ranked, min(most, ranked.getExtent(0)), /*largest=*/true);
  return describe([&](const Tensor &x) { return takeAlongLast(flatten(x), best); });
}

} // namespace modelc
