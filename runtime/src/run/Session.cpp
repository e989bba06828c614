#include "run/Session.h"

#include <bit>

namespace modelc::runtime {

namespace {

/// Rooms of growing symbols are multiples of this.
constexpr int64_t kLeastLength = 16;

bool liesIn(const Buffer &buffer, uint64_t offset, uint64_t size) {
  return offset <= buffer.size() && size <= buffer.size() - offset;
}

} // namespace

Status Session::init(const Model &owner, bool growsOnDemand) {
  loaded = &owner;
  isGrowing = growsOnDemand;
  isPoisoning = isSwitchedOn("MODELC_POISON_ARENAS");
  MODELC_TRY(owner.device().checkNotLost());
  MODELC_TRY(owner.checkMemory(/*atLargest=*/!isGrowing));
  const Bundle &bundle = owner.bundle();
  entry = bundle.entries().data();
  MODELC_TRY(budgetedRunCounts.allocate(bundle.entries().size()));
  MODELC_TRY(arenas.allocate(owner.program().buffers()->size()));
  MODELC_TRY(roomValues.allocate(bundle.symbols().size()));
  MODELC_TRY(earlierRooms.allocate(roomValues.size()));
  MODELC_TRY(states.init(owner));
  for (size_t symbol = 0; symbol < roomValues.size(); ++symbol)
    roomValues[symbol] = bundle.symbols()[symbol].max;
  for (const schema::Expression *node : *bundle.schedule().expressions())
    if (isGrowing && node->op() == schema::Operator::Room) {
      roomValues[node->value()] = 0;
      raiseRoom(node->value(), std::max<int64_t>(bundle.symbols()[node->value()].min, 1));
    }
  MODELC_TRY(layout.init(bundle, owner.program(), rooms()));
  MODELC_TRY(grow(nullptr, nullptr, nullptr));
  return costs.init(owner);
}

int64_t Session::neededRoom(const Sizes &sizes, uint32_t symbol) const {
  return std::max(sizes.symbol(symbol), states.lengthAfter(sizes, symbol));
}

bool Session::lacksRoom(const Sizes &sizes) const {
  for (uint32_t symbol = 0; isGrowing && symbol < roomValues.size(); ++symbol)
    if (neededRoom(sizes, symbol) > roomValues[symbol])
      return true;
  return isStale;
}

void Session::raiseRoom(uint32_t symbol, int64_t needed) {
  if (needed <= roomValues[symbol])
    return;
  // A cache is copied when it grows, so it doubles. Anything else gets up to a quarter more.
  auto wanted = static_cast<uint64_t>(needed);
  uint64_t step = states.isGrowing(symbol) ? std::bit_ceil(std::max<uint64_t>(wanted, kLeastLength))
                                           : std::max<uint64_t>(std::bit_floor(wanted) / 4, 1);
  roomValues[symbol] = static_cast<int64_t>(std::min<uint64_t>(
      (wanted + step - 1) / step * step, loaded->bundle().symbols()[symbol].max));
}

Status Session::makeRoom(const Sizes &sizes, const schema::Read *read, CommandList *commands) {
  for (uint32_t symbol = 0; symbol < roomValues.size(); ++symbol)
    raiseRoom(symbol, neededRoom(sizes, symbol));
  return grow(&sizes, read, commands);
}

Status Session::makeRoom(const States::Contents &contents) {
  for (uint32_t axis = 0; axis < contents.tensor.rank; ++axis)
    if (int64_t symbol = states.symbolOf(contents.index, axis); symbol >= 0)
      raiseRoom(symbol, contents.tensor.shape[axis]);
  bool isRaised = !std::ranges::equal(roomValues, earlierRooms);
  return isRaised || isStale ? grow(nullptr, nullptr, nullptr) : MODELC_OK;
}

/// Tensors that share a binding may lie further apart than they do at the upper bounds.
bool Session::bindingsFit() const {
  uint64_t limit = loaded->device().physical().info.binding_bytes;
  for (const schema::Dispatch *dispatch : *loaded->program().dispatches())
    for (const schema::Binding *binding : *dispatch->bindings())
      if (layout.now(binding->size(), binding->size_now()) > limit)
        return false;
  return true;
}

Status Session::grow(const Sizes *old, const schema::Read *read, CommandList *commands) {
  ++changes;
  layout.evaluateWithRooms();
  for (int round = 0; isGrowing && round < 64 && !bindingsFit(); ++round) {
    for (uint32_t symbol = 0; symbol < roomValues.size(); ++symbol)
      raiseRoom(symbol, std::min(roomValues[symbol], INT64_MAX / 4) * 2);
    layout.evaluateWithRooms();
  }
  Status status = MODELC_OK;
  for (uint32_t index = 0; status == MODELC_OK && index < arenas.size(); ++index)
    status = growArena(index, old, read, commands);
  if (status == MODELC_OK)
    status = states.grow(layout, rooms(), retired);
  isStale = status != MODELC_OK;
  if (isStale)
    std::ranges::copy(earlierRooms, roomValues.begin());
  else
    std::ranges::copy(roomValues, earlierRooms.begin());
  return status;
}

Status Session::growArena(uint32_t index, const Sizes *old, const schema::Read *read,
                          CommandList *commands) {
  const schema::Buffer &planned = *loaded->program().buffers()->Get(index);
  if (planned.kind() != schema::BufferKind::Arena)
    return MODELC_OK;
  Device &device = loaded->device();
  Buffer &arena = arenas[index];
  uint64_t size =
      std::clamp<uint64_t>(layout.now(planned.size(), planned.size_now()), 16, planned.size());
  auto forEachLive = [&](auto visit) {
    if (read && read->live())
      for (const schema::LiveRange *range : *read->live())
        if (range->buffer() == index)
          visit(VkBufferCopy{static_cast<uint64_t>((*old)[range->offset()]),
                             static_cast<uint64_t>(layout[range->offset()]),
                             static_cast<uint64_t>((*old)[range->size()])});
  };
  bool moves = false;
  forEachLive([&](const VkBufferCopy &copy) { moves |= copy.srcOffset != copy.dstOffset; });
  if (size <= arena.size() && !moves)
    return MODELC_OK;
  // Nothing is in flight or alive then, so the old memory can go first.
  if (!arena.handle() || (!device.isGuest() && !read))
    return arena.init(device, size, Access::DeviceOnly);

  BufferView before = arena.view();
  Buffer larger;
  RetiredBuffers::Places places;
  MODELC_TRY(larger.init(device, size, Access::DeviceOnly));
  MODELC_TRY(places.add());
  retired.add(arena, places);
  arena.swap(larger);
  forEachLive([&](const VkBufferCopy &copy) {
    if (copy.srcOffset + copy.size <= before.size && liesIn(arena, copy.dstOffset, copy.size))
      commands->copy(before.buffer, arena.handle(), copy);
  });
  return MODELC_OK;
}

void Session::recordFillArenas(CommandList &commands, uint32_t word) const {
  for (const Buffer &arena : arenas)
    if (arena.handle())
      commands.fill(arena.handle(), word);
}

} // namespace modelc::runtime
