// The part of KernelBuilder that accesses images.
#include "compiler/Codegen/Emit/KernelBuilder.h"

using namespace mlir;

namespace modelc {

Value KernelBuilder::loadTexel(unsigned input, const Indices &place, const Condition &mask) {
  Texels texels = getTexels(input);
  Value holds = emitCondition(mask);
  auto orZero = [&](const ScalarValue &x) {
    return holds ? select({ops, holds}, x, x.constant(0)) : x;
  };
  // A read outside an image is undefined, like one outside a buffer.
  auto keepInside = [&](const Size &index, const Size &extent) -> Value {
    ScalarValue own = getScalar(index);
    return orZero(hasIdleLanes ? own.apply<arith::MinUIOp>(getScalar(extent - 1)) : own);
  };
  const Size &row = place[0], &column = place[1], &channel = place[2];
  Size width = texels.getWidth(), height = texels.getHeight();
  Value index = keepInside(row * width + column, height * width);
  Value x = keepInside(column, width), y = keepInside(row, height);
  auto texel =
      kernel::LoadTexelOp::create(ops, location, function.getBody()->getArgument(input), index, x,
                                  y, ops.getStringAttr(texels.getFormat().name), texels.getSlot());
  Interval range = channel.getBounds();
  int64_t first = std::clamp<int64_t>(range.min, 0, 3);
  ScalarValue value(ops, texel.getResult(first));
  for (int64_t next = first + 1; next <= std::min<int64_t>(range.max, 3); ++next) {
    ScalarValue isReached = getScalar(channel) >= static_cast<double>(next);
    value = select(isReached, {ops, texel.getResult(next)}, value);
  }
  return orZero(value);
}

void KernelBuilder::storeTexel(Values channels, unsigned result, const Texels &texels,
                               const Size &row, const Size &column) {
  const TexelFormat &format = texels.getFormat();
  ScalarValue first(ops, channels[0]);
  if (channels.size() == 1 && format.isColour())
    channels.assign(3, first);
  while (channels.size() < 4)
    channels.push_back(first.constant(channels.size() == 3 ? kWhite : 0));
  Value index = emit(row * texels.getWidth() + column), x = emit(column), y = emit(row);
  kernel::StoreTexelOp::create(ops, location, channels[0], channels[1], channels[2], channels[3],
                               results[result], index, x, y, ops.getStringAttr(format.name),
                               texels.getSlot());
}

} // namespace modelc
