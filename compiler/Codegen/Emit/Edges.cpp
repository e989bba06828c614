#include "compiler/Codegen/Emit/Edges.h"

namespace modelc {

Slot keepInside(KernelBuilder &kernel, const Size &index, const Size &extent, int64_t vector,
                tile::Edge edge) {
  if (edge == tile::Edge::Exact)
    return {index};
  Size whole = floorDiv(index, vector), element = mod(index, vector),
       count = ceilDiv(extent, vector);
  bool isLane = !element.isConstant(), isEven = isMultipleOf(extent, vector);
  // The elements of a vector share a condition where they can, so that they are accessed as one.
  bool isWhole = !isLane && (isEven || element == 0);
  Condition inside = {isWhole ? count - 1 - whole : extent - 1 - index};
  if (edge == tile::Edge::Zero)
    return {index, inside};
  Size kept = kernel.clamp(whole, count) * vector + element;
  // Clamping each lane would hide that they are neighbours.
  if (isLane && !isEven)
    kernel.allowIdleLanes();
  return {isLane || isWhole || edge == tile::Edge::Padded ? kept : kernel.clamp(kept, extent),
          inside};
}

Slot spreadOverLanes(KernelBuilder &kernel, const Size &step, const Size &extent) {
  return keepInside(kernel, step * kernel.team + kernel.getLane(), extent,
                    kernel.simd ? kernel.team : 1);
}

} // namespace modelc
