#include "run/Session.h"

#include <bit>

namespace modelc::runtime {

namespace {

/// Rooms of growing symbols are multiples of this.
constexpr int64_t kLeastLength = 16;

/// A guest's pool has room for this many frames, and for their tensors up to this size. It may be
/// wasted, since the app can keep the tensors in its own buffers.
constexpr uint64_t kExpectedFrames = 3, kLargestExpectedTensor = 64 << 10;

bool liesIn(const Buffer &buffer, uint64_t offset, uint64_t size) {
  return offset <= buffer.size() && size <= buffer.size() - offset;
}

} // namespace

Status Session::init(const Model &owner, const modelc_session_options &options) {
  loaded = &owner;
  isGrowing = options.grow_on_demand != 0;
  isBorrowing = options.borrows_scratch != 0;
  if (isBorrowing && (isGrowing || !owner.device().isGuest()))
    return fail(MODELC_INVALID_ARGUMENT,
                "borrows_scratch is only for guest mode, without grow_on_demand");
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
  expectMemory();
  MODELC_TRY(grow(nullptr, nullptr, nullptr));
  return costs.init(owner);
}

void Session::expectMemory() {
  using enum schema::BufferKind;
  const Device &device = loaded->device();
  const schema::Program &program = loaded->program();
  uint64_t frames = device.isGuest() ? kExpectedFrames : 1;
  for (const schema::Dispatch *dispatch : *program.dispatches()) {
    uint64_t words = std::max(program.kernels()->Get(dispatch->kernel())->record_words(), 1U);
    memory.expect(Access::HostWrites, frames * alignForBinding(words * sizeof(uint32_t)));
  }
  for (const schema::Buffer *buffer : *program.buffers()) {
    schema::BufferKind kind = buffer->kind();
    uint64_t bytes = alignForBinding(buffer->size());
    if (mayGrow(*buffer))
      continue;
    if (kind == State || (kind == Arena && !isBorrowing))
      memory.expect(Access::DeviceOnly, bytes);
    if ((kind != Input && kind != Output) || (device.isGuest() && bytes > kLargestExpectedTensor))
      continue;
    memory.expect(kind == Input ? Access::HostWrites : Access::HostReads, frames * bytes);
    bool isStaged = kind == Input
                        ? !canWriteNearKernels(device.physical().memory, device.transfer(), bytes)
                        : device.usesStaging();
    if (isStaged || device.isGuest())
      memory.expect(Access::DeviceOnly, frames * bytes);
  }
}

Status Session::lend(const modelc_vulkan_buffer &scratch) {
  uint64_t bytes = isBorrowing ? loaded->lentScratchBytes() : 0;
  if (!isBorrowing && scratch.handle)
    return fail(MODELC_INVALID_ARGUMENT, "scratch is lent, but the session has no borrows_scratch");
  if (bytes == 0)
    return MODELC_OK;
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                             VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (loaded->hasTexelBuffers())
    usage |= VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
  if (!loaded->canBind(scratch, bytes) || (scratch.usage & usage) != usage)
    return fail(MODELC_INVALID_ARGUMENT,
                "the run needs %" PRIu64 " bytes of scratch, with the offset and usage that "
                "modelc_vulkan_run describes",
                bytes);
  lent = loaded->viewOf(scratch);
  // The app may have destroyed its buffer, and got the same handle for a new one.
  ++changes;
  return MODELC_OK;
}

BufferView Session::arena(uint32_t buffer) const {
  if (!isBorrowing)
    return arenas[buffer].view();
  const auto &buffers = *loaded->program().buffers();
  uint64_t offset = 0;
  for (uint32_t index = 0; index < buffer; ++index)
    if (buffers[index]->kind() == schema::BufferKind::Arena)
      offset += alignForBinding(buffers[index]->size());
  return {lent.buffer, lent.offset + offset, lent.address != 0 ? lent.address + offset : 0,
          buffers[buffer]->size()};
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
    status = states.grow(layout, rooms(), retired, memory, isGrowing);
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
  if (planned.kind() != schema::BufferKind::Arena || isBorrowing)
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
    return arena.init(device, size, Access::DeviceOnly, mayGrow(planned) ? nullptr : &memory);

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
  if (lent.buffer)
    commands.fill(lent.buffer, word, lent.offset, loaded->lentScratchBytes());
  for (const Buffer &arena : arenas)
    if (arena.handle())
      commands.fill(arena.handle(), word);
}

} // namespace modelc::runtime
