#include "compiler/Builder/Numerics/Reinterpret.h"

#include "compiler/Builder/Core/GraphState.h"

namespace modelc {

Tensor reinterpret(const Tensor &x, ElementType type) {
  if (x.getType() == type)
    return x;
  if (getBitWidth(x.getType()) != getBitWidth(type))
    refuse("{0} and {1} differ in width", getName(x.getType()), getName(type));
  bool hasDouble = x.getType() == ElementType::Float64 || type == ElementType::Float64;
  if (hasDouble && !x.getBuilder().getGraph().hasFloat64)
    refuse("float64 is computed in float32, which does not keep its bits");
  return decode(encode(x), type);
}

} // namespace modelc
