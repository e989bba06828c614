#include "run/Costs.h"

#include "vulkan/Seal.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace modelc::runtime {

namespace {

/// A dispatch with its barrier.
constexpr double kDispatchSeconds = 10e-6;
/// Starting a thread and moving its data, in arithmetic operations.
constexpr double kOperationsPerThread = 16;
/// A device is only as fast as its rating when it has many threads. This is the rate of one.
constexpr double kThreadOperationsPerSecond = 500e6;
/// A measurement is slowed by whatever else the device does, so a factor falls at once but rises
/// by at most this much a time.
constexpr double kMaxRise = 1.25;

/// The words of a blob. A double for each dispatch follows.
constexpr size_t kSealWord = 0, kIdentityWord = 1, kFirstFactorWord = 2;

uint64_t wordOf(Bytes blob, size_t index) {
  uint64_t word = 0;
  std::memcpy(&word, blob.data() + index * sizeof(word), sizeof(word));
  return word;
}

/// On the slow side of each kind, so that a first run is cut too finely rather than too coarsely.
double operationsPerSecond(modelc_device_kind kind) {
  if (kind == MODELC_DEVICE_KIND_DISCRETE)
    return 500e9;
  return kind == MODELC_DEVICE_KIND_INTEGRATED ? 50e9 : 20e9;
}

} // namespace

Status Costs::init(const Model &owner) {
  model = &owner;
  secondsPerOperation = 1 / operationsPerSecond(owner.device().physical().info.kind);
  return entries.allocate(owner.program().dispatches()->size());
}

double Costs::staticSeconds(uint32_t index, const Sizes &sizes, double share) const {
  const schema::Dispatch &dispatch = *model->program().dispatches()->Get(index);
  if (sizes[dispatch.workgroups()] <= 0)
    return 0;
  double threads = static_cast<double>(sizes[dispatch.workgroups()]) *
                   model->program().kernels()->Get(dispatch.kernel())->workgroup_size();
  double operations = static_cast<double>(std::max<int64_t>(sizes[dispatch.cost()], 0));
  double ofAll = share * (operations + kOperationsPerThread * threads) * secondsPerOperation;
  return kDispatchSeconds + std::max(ofAll, operations / threads / kThreadOperationsPerSecond);
}

double Costs::seconds(const Steps &steps, const Sizes &sizes) const {
  double total = 0;
  for (const schema::Step *step : steps) {
    if (const schema::Segment *segment = step->action_as_Segment()) {
      for (const schema::Wave *wave : *segment->waves())
        for (uint32_t dispatch : *wave->dispatches())
          total += seconds(dispatch, sizes, 1);
    } else if (const schema::If *branch = step->action_as_If()) {
      total +=
          std::max(seconds(*branch->then_steps(), sizes), seconds(*branch->else_steps(), sizes));
    } else if (const schema::Repeat *repeat = step->action_as_Repeat()) {
      total += static_cast<double>(std::max<int64_t>(sizes[repeat->count()], 0)) *
               seconds(*repeat->body(), sizes);
    } else if (const schema::While *loop = step->action_as_While()) {
      total += seconds(*loop->body(), sizes);
    }
  }
  return total;
}

void Costs::addSample(uint32_t dispatch, double expected, double measured) {
  entries[dispatch].expected += expected;
  entries[dispatch].measured += measured;
}

void Costs::applySamples() {
  for (Entry &entry : entries) {
    if (entry.measured <= 0)
      continue;
    double ratio = entry.measured / entry.expected;
    entry = {.factor = entry.factor == 0 ? ratio : std::min(ratio, entry.factor * kMaxRise)};
  }
}

uint64_t Costs::identity() const {
  return identityOf(model->device().physical(), model->bundle()) + model->programIndex();
}

Status Costs::save(Bytes &blob) {
  MODELC_TRY(saved.grow(kFirstFactorWord + entries.size()));
  blob = std::as_bytes(std::span(saved.data(), saved.size()));
  saved[kIdentityWord] = identity();
  for (size_t index = 0; index < entries.size(); ++index)
    saved[kFirstFactorWord + index] = std::bit_cast<uint64_t>(entries[index].factor);
  saved[kSealWord] = sealOf(blob);
  return MODELC_OK;
}

Status Costs::restore(Bytes blob) {
  auto refuse = [](const char *cause) {
    return fail(MODELC_INVALID_ARGUMENT, "the saved costs are %s", cause);
  };
  auto factorAt = [&](size_t index) {
    return std::bit_cast<double>(wordOf(blob, kFirstFactorWord + index));
  };
  if (blob.size() < kFirstFactorWord * sizeof(uint64_t) || wordOf(blob, kSealWord) != sealOf(blob))
    return refuse("damaged");
  if (wordOf(blob, kIdentityWord) != identity() ||
      blob.size() != (kFirstFactorWord + entries.size()) * sizeof(uint64_t))
    return refuse("from another bundle, program, device, driver or runtime");
  for (size_t index = 0; index < entries.size(); ++index)
    if (!std::isfinite(factorAt(index)) || factorAt(index) < 0)
      return refuse("damaged");
  for (size_t index = 0; index < entries.size(); ++index)
    entries[index].factor = factorAt(index);
  return MODELC_OK;
}

Status Stopwatch::reset(const Model &model, bool isWanted) {
  count = limit = 0;
  if (!isWanted || model.device().physical().timestampBits == 0)
    return MODELC_OK;
  if (!timestamps) {
    // Slices divide dispatches, and loops repeat them. What does not fit goes unmeasured.
    MODELC_TRY(samples.allocate(std::min(model.program().dispatches()->size() + 128, 2048U)));
    MODELC_TRY(timestamps.init(model.device(), samples.size()));
  }
  limit = samples.size();
  return MODELC_OK;
}

void Stopwatch::start(CommandList &commands) const {
  if (count < limit)
    timestamps.start(commands, count);
}

void Stopwatch::stop(CommandList &commands, uint32_t dispatch, double staticSeconds) {
  if (count == limit)
    return;
  timestamps.stop(commands, count);
  samples[count++] = {dispatch, staticSeconds};
}

Status Stopwatch::report(Costs &costs) {
  uint32_t taken = std::exchange(count, 0);
  for (uint32_t index = 0; index < taken; ++index) {
    double seconds = 0;
    MODELC_TRY(timestamps.read(index, seconds));
    if (seconds > 0)
      costs.addSample(samples[index].dispatch, samples[index].expected, seconds);
  }
  if (taken != 0)
    costs.applySamples();
  return MODELC_OK;
}

} // namespace modelc::runtime
