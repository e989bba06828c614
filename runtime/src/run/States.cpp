#include "run/States.h"

#include "bundle/Tensors.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

Status States::init(const Model &owner) {
  device = &owner.device();
  bundle = &owner.bundle();
  MODELC_TRY(lengths.allocate(bundle->symbols().size()));
  MODELC_TRY(growing.allocate(lengths.size()));
  for (const schema::Growth *growth : format::allOf(bundle->schedule().growths()))
    growing[growth->symbol()] |= format::grows(bundle->schedule(), *growth);
  reset();

  MODELC_TRY(buffers.allocate(bundle->states().size()));
  MODELC_TRY(layouts.allocate(buffers.size()));
  for (const schema::Buffer *buffer : *owner.program().buffers())
    if (buffer->kind() == schema::BufferKind::State)
      layouts[buffer->tensor()].planned = buffer;
  for (uint32_t state = 0; state < buffers.size(); ++state) {
    uint32_t rank = bundle->states()[state].rank;
    MODELC_TRY(describedShape.grow(rank));
    MODELC_TRY(layouts[state].capacities.allocate(rank));
    MODELC_TRY(layouts[state].sourceCapacities.allocate(rank));
  }
  return MODELC_OK;
}

Status States::grow(const Sizes &layout, const int64_t *rooms, RetiredBuffers &retired,
                    MemoryPool &memory, bool growsOnDemand) {
  // All or none, because the kernels take every state's strides from the same rooms.
  Array<Buffer> larger;
  MODELC_TRY(larger.allocate(buffers.size()));
  for (uint32_t state = 0; state < buffers.size(); ++state) {
    const Layout &own = layouts[state];
    bool isSame = buffers[state].handle() != VK_NULL_HANDLE;
    uint64_t bytes = elementBytes(state);
    for (uint32_t axis = 0; axis < own.capacities.size(); ++axis) {
      isSame &= own.capacities[axis] == capacityOf(state, axis, rooms);
      bytes *= capacityOf(state, axis, rooms);
    }
    // A state that no kernel uses can still be written and read.
    uint64_t planned = own.planned ? layout.now(own.planned->size(), own.planned->size_now()) : 16;
    bool mayGrow = growsOnDemand && own.planned && own.planned->size_now();
    if (!isSame)
      MODELC_TRY(larger[state].init(*device, std::max((bytes + 15) / 16 * 16, planned),
                                    Access::DeviceOnly, mayGrow ? nullptr : &memory));
  }
  RetiredBuffers::Places places;
  for (uint32_t state = 0; state < buffers.size(); ++state)
    if (larger[state].handle() && buffers[state].handle())
      MODELC_TRY(places.add());
  for (uint32_t state = 0; state < buffers.size(); ++state) {
    Layout &own = layouts[state];
    if (!larger[state].handle())
      continue;
    if (buffers[state].handle() && !own.source) {
      own.source = buffers[state].handle();
      std::ranges::copy(own.capacities, own.sourceCapacities.begin());
      needsMoving = true;
    }
    if (buffers[state].handle())
      retired.add(buffers[state], places);
    buffers[state].swap(larger[state]);
    for (uint32_t axis = 0; axis < own.capacities.size(); ++axis)
      own.capacities[axis] = capacityOf(state, axis, rooms);
  }
  return MODELC_OK;
}

void States::reset() {
  for (size_t symbol = 0; symbol < lengths.size(); ++symbol)
    lengths[symbol] = bundle->symbols()[symbol].min;
  needsClearing = true;
  resetCount = 0;
}

uint64_t States::elementBytes(uint32_t state) const {
  return holdsHalves(state) ? sizeof(uint16_t) : describeType(bundle->states()[state].type).size();
}

Status States::resetRow(const char *name, uint32_t axis, int64_t row, MemoryPool &memory) {
  Row wanted{.axis = axis, .index = row};
  MODELC_TRY(find(name, wanted.state));
  const modelc_tensor_info &info = bundle->states()[wanted.state];
  int64_t extent = axis < info.rank ? info.shape[axis] : 0;
  if (extent < 0)
    extent = bundle->symbols()[symbolOf(wanted.state, axis)].max;
  if (row < 0 || row >= extent)
    return fail(MODELC_INVALID_ARGUMENT, "state '%s' has no row %" PRId64 " on axis %u", name, row,
                axis);
  if (!zeros.handle() && elementBytes(wanted.state) < sizeof(uint32_t)) {
    MODELC_TRY(zeros.init(*device, sizeof(uint32_t), Access::Staging, &memory));
    std::memset(zeros.mapped(), 0, sizeof(uint32_t));
  }
  if (std::count(resets.data(), resets.data() + resetCount, wanted) != 0)
    return MODELC_OK;
  if (resetCount == resets.size())
    MODELC_TRY(resets.grow(2 * resetCount + 16));
  resets[resetCount++] = wanted;
  return MODELC_OK;
}

void States::recordReset(CommandList &commands, const Row &row) const {
  const Array<int64_t> &capacities = layouts[row.state].capacities;
  uint64_t parts = row.index < capacities[row.axis] ? 1 : 0, bytes = elementBytes(row.state);
  for (uint32_t axis = 0; axis < capacities.size(); ++axis)
    if (axis != row.axis)
      (axis < row.axis ? parts : bytes) *= capacities[axis];
  VkBuffer state = buffers[row.state].handle();
  for (uint64_t part = 0; part < parts; ++part) {
    uint64_t begin = (part * capacities[row.axis] + row.index) * bytes, end = begin + bytes;
    // A fill takes only whole words.
    uint64_t first = std::min((begin + 3) / 4 * 4, end), last = std::max(end / 4 * 4, first);
    commands.copy(zeros.handle(), state, {0, begin, first - begin});
    if (first != last)
      commands.fill(state, 0, first, last - first);
    commands.copy(zeros.handle(), state, {0, last, end - last});
  }
}

void States::recordOpening(CommandList &commands) const {
  commands.barrier();
  if (needsClearing || needsMoving)
    recordMoves(commands);
  for (size_t index = 0; index < resetCount; ++index) {
    recordReset(commands, resets[index]);
    // Only rows of different axes overlap.
    if (index + 1 == resetCount || resets[index + 1].axis != resets[index].axis)
      commands.barrier();
  }
}

void States::recordMoves(CommandList &commands) const {
  for (uint32_t state = 0; state < buffers.size(); ++state)
    if (needsClearing || layouts[state].source)
      commands.fill(buffers[state].handle(), 0);
  commands.barrier();
  for (uint32_t state = 0; state < buffers.size(); ++state) {
    const Layout &own = layouts[state];
    if (needsClearing || !own.source)
      continue;
    modelc_tensor old{.type = bundle->states()[state].type,
                      .rank = bundle->states()[state].rank,
                      .shape = own.sourceCapacities.data()};
    recordRows(commands, {state, old}, 0,
               byteSize(old, UINT64_MAX).value_or(0) / describeType(old.type).size(), own.source, 0,
               /*intoState=*/true);
  }
  commands.barrier();
}

void States::noteDelivered() {
  needsClearing = false;
  resetCount = 0;
  if (std::exchange(needsMoving, false))
    for (Layout &layout : layouts)
      layout.source = VK_NULL_HANDLE;
}

void States::bind(const Entry &chosen, Sizes &sizes) {
  growths = chosen.growths;
  for (const schema::Growth *growth : growths)
    if (!growth->replaces())
      sizes.set(growth->symbol(), lengths[growth->symbol()]);
}

void States::lengthen(Sizes &sizes) const {
  for (const schema::Growth *growth : growths)
    if (!growth->replaces())
      sizes.set(growth->symbol(), sizes[growth->next()]);
}

int64_t States::lengthAfter(const Sizes &sizes, uint32_t symbol) const {
  for (const schema::Growth *growth : growths)
    if (growth->symbol() == symbol)
      return sizes[growth->next()];
  return 0;
}

Status States::checkRoom(const Sizes &sizes) const {
  for (const schema::Growth *growth : growths) {
    const modelc_symbol_info &symbol = bundle->symbols()[growth->symbol()];
    if (int64_t next = sizes[growth->next()]; next < symbol.min || next > symbol.max)
      return fail(MODELC_CHECK_FAILED,
                  "this run would make %s=%" PRId64 ", but %s was compiled for %s=%" PRId64
                  "..%" PRId64
                  "\n  note: truncate or reset the state, or compile with a larger --dim",
                  symbol.name, next, bundle->name(), symbol.name, symbol.min, symbol.max);
  }
  return MODELC_OK;
}

void States::advance(const Sizes &sizes) {
  // With several entries, only their Growths tell which states a run has written.
  for (uint32_t symbol = 0; bundle->entries().size() == 1 && symbol < lengths.size(); ++symbol)
    if (sizes.isSet(symbol))
      lengths[symbol] = sizes.symbol(symbol);
  for (const schema::Growth *growth : growths)
    lengths[growth->symbol()] = sizes[growth->next()];
}

Status States::find(const char *name, uint32_t &state) const {
  return bundle->find("state", bundle->states(), name, state);
}

int64_t States::symbolOf(uint32_t state, uint32_t axis) const {
  const schema::Bundle &schedule = bundle->schedule();
  const schema::Expression &node =
      *schedule.expressions()->Get(schedule.states()->Get(state)->shape()->Get(axis));
  return node.op() == schema::Operator::Symbol ? node.value() : -1;
}

int64_t States::capacityOf(uint32_t state, uint32_t axis, const int64_t *rooms) const {
  int64_t symbol = symbolOf(state, axis);
  if (symbol < 0)
    return bundle->states()[state].shape[axis];
  const schema::Buffer *planned = layouts[state].planned;
  return planned && planned->size_now() ? rooms[symbol] : bundle->symbols()[symbol].max;
}

Status States::findGrowingSymbol(const char *name, uint32_t &symbol) const {
  uint32_t state = 0;
  MODELC_TRY(find(name, state));
  for (uint32_t axis = 0; axis < bundle->states()[state].rank; ++axis) {
    if (int64_t found = symbolOf(state, axis); found >= 0 && growing[found]) {
      symbol = found;
      return MODELC_OK;
    }
  }
  return fail(MODELC_INVALID_ARGUMENT, "state '%s' of %s does not grow", name, bundle->name());
}

Status States::getLength(const char *name, int64_t &length) const {
  uint32_t symbol = 0;
  MODELC_TRY(findGrowingSymbol(name, symbol));
  length = lengths[symbol];
  return MODELC_OK;
}

Status States::truncate(const char *name, int64_t length) {
  uint32_t named = 0;
  if (name)
    MODELC_TRY(findGrowingSymbol(name, named));
  else if (std::ranges::count(growing, true) == 0)
    return fail(MODELC_INVALID_ARGUMENT, "%s has no state that grows", bundle->name());
  auto isChosen = [&](uint32_t symbol) { return name ? symbol == named : growing[symbol]; };
  for (uint32_t symbol = 0; symbol < lengths.size(); ++symbol)
    if (isChosen(symbol) && (length < 0 || length > lengths[symbol]))
      return fail(MODELC_INVALID_ARGUMENT,
                  "cannot truncate the state to %" PRId64 ": it has %s=%" PRId64, length,
                  bundle->symbols()[symbol].name, lengths[symbol]);
  for (uint32_t symbol = 0; symbol < lengths.size(); ++symbol)
    if (isChosen(symbol))
      lengths[symbol] = length;
  return MODELC_OK;
}

Status States::describe(const char *name, Contents &contents) {
  MODELC_TRY(find(name, contents.index));
  const modelc_tensor_info &info = bundle->states()[contents.index];
  for (uint32_t axis = 0; axis < info.rank; ++axis) {
    int64_t symbol = symbolOf(contents.index, axis);
    describedShape[axis] = symbol < 0 ? info.shape[axis] : lengths[symbol];
  }
  contents.tensor = {info.name, info.type, info.rank, describedShape.data(), nullptr};
  contents.bytes = *byteSize(contents.tensor, UINT64_MAX);
  return MODELC_OK;
}

Status States::match(const modelc_tensor &tensor, Contents &contents) const {
  MODELC_TRY(find(tensor.name, contents.index));
  const modelc_tensor_info &info = bundle->states()[contents.index];
  MODELC_TRY(bundle->checkFixedParts("state", tensor, info));
  for (uint32_t axis = 0; axis < info.rank; ++axis) {
    int64_t symbol = symbolOf(contents.index, axis);
    if (symbol < 0)
      continue;
    MODELC_TRY(bundle->checkRange("state", tensor.name, symbol, tensor.shape[axis]));
    for (uint32_t earlier = 0; earlier < axis; ++earlier)
      if (symbolOf(contents.index, earlier) == symbol &&
          tensor.shape[earlier] != tensor.shape[axis])
        return bundle->failOnShape("state", tensor, info);
  }
  contents.tensor = tensor;
  contents.bytes = *byteSize(tensor, UINT64_MAX);
  return MODELC_OK;
}

void States::recordRows(CommandList &commands, const Contents &contents, uint64_t begin,
                        uint64_t end, VkBuffer buffer, uint64_t offset, bool intoState) const {
  uint64_t size = elementBytes(contents.index);
  // A row is the last axes that are contiguous in the state too: all but the first are full.
  const int64_t *shape = contents.tensor.shape;
  uint32_t outerRank = contents.tensor.rank;
  uint64_t rowLength = 1, rowStride = 1;
  while (outerRank != 0 && rowLength == rowStride) {
    --outerRank;
    rowLength *= shape[outerRank];
    rowStride *= layouts[contents.index].capacities[outerRank];
  }
  VkBuffer state = buffers[contents.index].handle();
  for (uint64_t dense = begin; dense < end;) {
    uint64_t inState = dense % rowLength, stride = rowStride, row = dense / rowLength;
    uint64_t count = std::min(rowLength - inState, end - dense);
    for (uint32_t axis = outerRank; axis-- != 0;) {
      inState += row % shape[axis] * stride;
      row /= shape[axis];
      stride *= layouts[contents.index].capacities[axis];
    }
    uint64_t inBuffer = offset + (dense - begin) * size;
    if (intoState)
      commands.copy(buffer, state, {inBuffer, inState * size, count * size});
    else
      commands.copy(state, buffer, {inState * size, inBuffer, count * size});
    dense += count;
  }
}

Status States::ensureConverter() {
  if (converter.size() != 0)
    return MODELC_OK;
  MODELC_TRY(converter.allocate(1));
  Status status = converter[0].init(*device);
  if (status != MODELC_OK)
    converter.clear();
  return status;
}

Status States::recordCopy(CommandList &commands, const Contents &contents, VkBuffer buffer,
                          uint64_t offset, bool intoState) {
  commands.clear();
  recordOpening(commands);
  uint64_t count = contents.bytes / describeType(contents.tensor.type).size();
  if (!holdsHalves(contents.index)) {
    recordRows(commands, contents, 0, count, buffer, offset, intoState);
    commands.hostBarrier();
    return MODELC_OK;
  }
  MODELC_TRY(ensureConverter());
  const HalfConverter &chunk = converter[0];
  for (uint64_t begin = 0; begin < count; begin += HalfConverter::kChunkElements) {
    uint64_t end = std::min(begin + HalfConverter::kChunkElements, count);
    uint64_t inBuffer = offset + begin * sizeof(float), bytes = (end - begin) * sizeof(float);
    if (intoState) {
      commands.copy(buffer, chunk.floats(), {inBuffer, 0, bytes});
      chunk.record(commands, end - begin, /*toHalves=*/true);
    }
    recordRows(commands, contents, begin, end, chunk.halves(), 0, intoState);
    if (!intoState) {
      chunk.record(commands, end - begin, /*toHalves=*/false);
      commands.copy(chunk.floats(), buffer, {0, inBuffer, bytes});
    }
  }
  commands.hostBarrier();
  return MODELC_OK;
}

void States::resize(const Contents &contents) {
  for (uint32_t axis = 0; axis < contents.tensor.rank; ++axis)
    if (int64_t symbol = symbolOf(contents.index, axis); symbol >= 0)
      lengths[symbol] = contents.tensor.shape[axis];
}

} // namespace modelc::runtime
