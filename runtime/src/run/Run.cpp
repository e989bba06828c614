#include "run/Run.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

/// A NaN in every floating-point type.
constexpr uint32_t kPoison = 0xFFFFFFFF;
/// A dispatch is not divided to fill less than this much of a budget.
constexpr double kSmallestPart = 1.0 / 16;

Status failWithoutRun() {
  return fail(MODELC_INVALID_ARGUMENT,
              "there is no run to go on with: it has failed, has been dropped, or has not begun");
}

} // namespace

Status Run::init(Session &owner) {
  session = &owner;
  MODELC_TRY(ports.init(owner.model(), owner.grows(), owner.memory));
  MODELC_TRY(frame.init(owner));
  MODELC_TRY(sizeValues.init(bundle(), owner.model().program(), owner.rooms()));
  MODELC_TRY(matcher.init(owner.model()));
  return isDeferred.allocate(bundle().symbols().size());
}

Status Run::reserve() { return session->grows() ? MODELC_OK : ports.reserve(); }

void Run::noteDelivered() {
  session->states.noteDelivered();
  retiredCount = session->retired.count();
}

void Run::noteIdle() {
  frame.noteIdle();
  session->retired.release(retiredCount);
}

Status Run::makeRoom(const schema::Read *read, CommandList *commands) {
  if (session->lacksRoom(sizeValues))
    MODELC_TRY(session->makeRoom(sizeValues, read, commands));
  if (std::exchange(roomsGeneration, session->generation()) != session->generation())
    sizeValues.evaluateWithRooms();
  return MODELC_OK;
}

Status Run::begin(const modelc_vulkan_run &request, HostBuffer *const *destinations) {
  phase = Phase::Idle;
  MODELC_TRY(session->model().device().checkNotLost());
  sizeValues.unsetSymbols();
  entry = session->entry;
  MODELC_TRY(matcher.choose(request, entry));
  session->states.bind(*entry, sizeValues);
  MODELC_TRY(matcher.match(request, sizeValues));
  MODELC_TRY(sizeValues.check(*entry));
  MODELC_TRY(session->states.checkRoom(sizeValues));
  MODELC_TRY(keepCounts({request.counts, request.count_count}));
  MODELC_TRY(session->lend(request.scratch));
  noteIdle();
  turn = session->startTurn();
  MODELC_TRY(makeRoom(nullptr, nullptr));
  MODELC_TRY(ports.place(*entry, matcher.matched(), request, destinations, sizeValues));
  MODELC_TRY(stopwatch.reset(session->model(), /*isWanted=*/false));
  frame.bind(ports);
  frame.bindImages(*entry, ports);
  frame.clearStatus();

  phase = Phase::BeforeStep;
  isWaiting = false;
  stepCount = request.steps;
  step = 0;
  cursor = {};
  awaitedRead = nullptr;
  hasDeferredReads = false;
  std::ranges::fill(isDeferred, false);
  return MODELC_OK;
}

Status Run::keepCounts(std::span<const modelc_vulkan_count> given) {
  MODELC_TRY(counts.grow(given.size()));
  countCount = 0;
  std::span<const modelc_symbol_info> symbols = bundle().symbols();
  for (const modelc_vulkan_count &count : given) {
    if (!count.symbol || !count.buffer || count.offset % sizeof(uint32_t) != 0)
      return fail(MODELC_INVALID_ARGUMENT,
                  "a count needs a symbol, a buffer, and an offset that is a multiple of 4");
    auto found = std::ranges::find_if(symbols, [&](const modelc_symbol_info &symbol) {
      return std::strcmp(symbol.name, count.symbol) == 0;
    });
    if (found == symbols.end())
      return fail(MODELC_INVALID_ARGUMENT, "%s has no symbol named '%s'", bundle().name(),
                  count.symbol);
    counts[countCount++] = {static_cast<uint32_t>(found - symbols.begin()), count.buffer,
                            count.offset};
  }
  return MODELC_OK;
}

double Run::estimateSeconds() const {
  return std::max(stepCount, 1U) *
         session->costs.seconds(session->model().steps(*entry), sizeValues);
}

Status Run::record(CommandList &commands, double budget, modelc_vulkan_progress &progress) {
  if (phase == Phase::Idle || phase == Phase::Recorded || turn != session->currentTurn())
    return failWithoutRun();
  slice = {.budget = budget, .start = commands.size(), .lastDispatch = kNoDispatch};
  Status status = advance(commands, progress);
  if (status == MODELC_OK) {
    if (progress != MODELC_VULKAN_MORE)
      commands.hostBarrier();
    status = commands.check();
  }
  if (status != MODELC_OK)
    drop();
  return status;
}

Status Run::advance(CommandList &commands, modelc_vulkan_progress &progress) {
  MODELC_TRY(session->model().device().checkNotLost());
  commands.barrier();
  if (std::exchange(isWaiting, false))
    MODELC_TRY(resume(commands));
  session->states.recordOpening(commands);
  progress = MODELC_VULKAN_MORE;
  while (phase != Phase::Recorded && !isWaiting) {
    if (phase == Phase::BeforeStep)
      MODELC_TRY(openStep(commands));
    if (cursor.segment && !cursor.isReady) {
      if ((isWaiting = frame.mustWaitFor(*cursor.segment, sizeValues)))
        break;
      MODELC_TRY(frame.applySizes(commands, *cursor.segment, sizeValues));
      commands.barrier();
      cursor.isReady = true;
    }
    if (cursor.segment && !recordSegment(commands))
      return MODELC_OK;

    const schema::Step *leaf = nullptr;
    MODELC_TRY(walker.next(bundle(), sizeValues, leaf));
    commands.barrier();
    if (!leaf)
      MODELC_TRY(closeStep(commands));
    else if (const schema::Segment *segment = leaf->action_as_Segment())
      cursor = {.segment = segment};
    else
      recordRead(commands, *leaf->action_as_Read());
  }
  if (!isWaiting)
    recordCounts(commands);
  progress = isWaiting ? MODELC_VULKAN_WAIT : MODELC_VULKAN_DONE;
  return MODELC_OK;
}

void Run::recordRead(CommandList &commands, const schema::Read &read) {
  if (read.for_room() && !session->grows())
    return;
  frame.recordRead(commands, read, sizeValues);
  // Only one step's words are kept, and a ring needs its shape at once.
  isDeferred[read.symbol()] = read.deferred() && !read.for_room() && stepCount == 0;
  hasDeferredReads |= isDeferred[read.symbol()];
  isWaiting = !isDeferred[read.symbol()];
  awaitedRead = isWaiting ? &read : nullptr;
}

Status Run::resume(CommandList &commands) {
  const schema::Read *read = std::exchange(awaitedRead, nullptr);
  noteIdle();
  MODELC_TRY(frame.checkStatus());
  if (read) {
    walker.noteRead();
    MODELC_TRY(sizeValues.setRead(read->symbol(), frame.wordOf(read->symbol())));
    sizeValues.evaluate();
    MODELC_TRY(sizeValues.check(*entry));
  }
  // Only a Read that lists what is alive may move it. At any other, its symbol sizes no memory.
  if (read ? read->live() != nullptr : phase == Phase::BeforeStep)
    MODELC_TRY(makeRoom(read, &commands));
  MODELC_TRY(ports.resizeOutputs(sizeValues));
  frame.bind(ports);
  return MODELC_OK;
}

Status Run::closeStep(CommandList &commands) {
  MODELC_TRY(ports.recordOutputs(commands, sizeValues, step, hasDeferredReads));
  phase = ++step < stepCount ? Phase::BeforeStep : Phase::Recorded;
  if (phase == Phase::Recorded)
    return MODELC_OK;
  session->states.lengthen(sizeValues);
  sizeValues.unsetReads();
  MODELC_TRY(sizeValues.compute(*entry));
  MODELC_TRY(sizeValues.check(*entry));
  MODELC_TRY(session->states.checkRoom(sizeValues));
  isWaiting = session->lacksRoom(sizeValues);
  return MODELC_OK;
}

Status Run::openStep(CommandList &commands) {
  commands.barrier();
  if (session->poisons()) {
    session->recordFillArenas(commands, kPoison);
    ports.recordFillOutputs(commands, kPoison);
  }
  walker.start(session->model().steps(*entry));
  phase = Phase::InStep;
  return ports.recordInputs(commands, sizeValues, step);
}

bool Run::recordSegment(CommandList &commands) {
  const auto &waves = *cursor.segment->waves();
  for (; cursor.wave < waves.size(); ++cursor.wave, cursor.place = 0) {
    const auto &dispatches = *waves[cursor.wave]->dispatches();
    for (; cursor.place < dispatches.size(); ++cursor.place, cursor.workgroup = 0) {
      uint32_t dispatch = dispatches[cursor.place];
      auto total = static_cast<uint32_t>(
          sizeValues[session->model().program().dispatches()->Get(dispatch)->workgroups()]);
      if (cursor.workgroup == total)
        continue;
      uint32_t count = workgroupsThatFit(commands, dispatch, total);
      if (count == 0)
        return false;
      if (std::exchange(slice.needsBarrier, false))
        commands.waveBarrier();
      double share = static_cast<double>(count) / total;
      stopwatch.start(commands);
      bool hasLabels = session->model().device().hasLabels();
      if (hasLabels)
        commands.label(rootNodeOf(*session->model().program().dispatches()->Get(dispatch)));
      frame.recordDispatch(commands, dispatch, cursor.workgroup, cursor.workgroup + count,
                           sizeValues);
      if (hasLabels)
        commands.label(nullptr);
      stopwatch.stop(commands, dispatch, session->costs.staticSeconds(dispatch, sizeValues, share));
      slice.spent += session->costs.seconds(dispatch, sizeValues, share);
      slice.lastDispatch = dispatch;
      cursor.workgroup += count;
      if (cursor.workgroup != total || slice.budget == kOneDispatch)
        return false;
    }
    slice.needsBarrier = true;
  }
  cursor.segment = nullptr;
  return true;
}

uint32_t Run::workgroupsThatFit(const CommandList &commands, uint32_t dispatch,
                                uint32_t total) const {
  uint32_t left = total - cursor.workgroup;
  if (slice.budget == 0)
    return left;
  if (slice.budget == kOneDispatch)
    return commands.size() == slice.start ? left : 0;
  double room = slice.budget - slice.spent;
  double needed = session->costs.seconds(dispatch, sizeValues, static_cast<double>(left) / total);
  if (needed <= room)
    return left;
  if (room < slice.budget * kSmallestPart)
    return 0;
  auto count = static_cast<uint32_t>(room / needed * left);
  // Only a whole part of an indirect grid can leave out the workgroups that are not needed.
  const schema::IndirectGrid *grid =
      session->model().program().dispatches()->Get(dispatch)->indirect();
  if (grid && (count >= grid->part() || slice.lastDispatch != kNoDispatch))
    count -= std::min(count, (cursor.workgroup + count) % grid->part());
  // Every piece gets somewhere, however small the budget.
  return slice.lastDispatch == kNoDispatch ? std::max(count, 1U) : count;
}

void Run::recordCounts(CommandList &commands) const {
  for (const Count &count : std::span(counts.data(), countCount)) {
    if (isDeferred[count.symbol])
      frame.recordCopyWord(commands, count.symbol, count.buffer, count.offset);
    else
      commands.fill(count.buffer, static_cast<uint32_t>(sizeValues.symbol(count.symbol)),
                    count.offset, sizeof(uint32_t));
  }
}

Status Run::applyDeferredReads() {
  if (!hasDeferredReads)
    return MODELC_OK;
  for (uint32_t symbol = 0; symbol < isDeferred.size(); ++symbol)
    if (isDeferred[symbol])
      MODELC_TRY(sizeValues.setRead(symbol, frame.wordOf(symbol)));
  sizeValues.evaluate();
  return sizeValues.check(*entry);
}

Status Run::finish(const modelc_tensor *&outputs) {
  if (phase == Phase::Idle)
    return failWithoutRun();
  if (phase != Phase::Recorded)
    return fail(MODELC_NOT_READY, "the run is not all recorded yet");
  MODELC_TRY(session->model().device().checkNotLost());
  session->retired.release(retiredCount);
  MODELC_TRY(stopwatch.report(session->costs));
  MODELC_TRY(frame.checkStatus());
  MODELC_TRY(applyDeferredReads());
  MODELC_TRY(ports.finish(sizeValues));
  outputs = ports.results();
  return MODELC_OK;
}

} // namespace modelc::runtime
