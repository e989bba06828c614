#include "run/Ports.h"

#include "bundle/Tensors.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

/// An estimate of what a device copies in the time that the host takes to record one dispatch.
constexpr uint64_t kBytesPerRecordedDispatch = 64 << 10;

} // namespace

Status checkCopyable(const char *kind, const char *name, const modelc_vulkan_buffer &buffer,
                     uint64_t bytes, bool isWritten) {
  if (!buffer.handle)
    return fail(MODELC_INVALID_ARGUMENT, "%s '%s' has no buffer", kind, name);
  if (buffer.size < bytes || buffer.size == VK_WHOLE_SIZE)
    return fail(MODELC_INVALID_ARGUMENT,
                "%s '%s' takes %" PRIu64 " bytes, but its buffer's size is given as %" PRIu64, kind,
                name, bytes, buffer.size);
  if (!(buffer.usage &
        (isWritten ? VK_BUFFER_USAGE_TRANSFER_DST_BIT : VK_BUFFER_USAGE_TRANSFER_SRC_BIT)))
    return fail(MODELC_INVALID_ARGUMENT,
                "%s '%s' has to be copied, but its buffer lacks TRANSFER_%s usage"
                "\n  note: modelc_vulkan_buffer says which ranges are used in place",
                kind, name, isWritten ? "DST" : "SRC");
  return MODELC_OK;
}

uint64_t Ports::Port::totalBytes() const { return multiplySaturating(bytes, std::max(slots, 1U)); }

Status Ports::init(const Model &owner, bool growsOnDemand, MemoryPool &sessionMemory) {
  model = &owner;
  memory = &sessionMemory;
  isGrowing = growsOnDemand;
  const Bundle &bundle = owner.bundle();
  MODELC_TRY(ports.allocate(bundle.inputs().size() + bundle.outputs().size()));
  inputs = std::span(ports).first(bundle.inputs().size());
  outputs = allOutputs = std::span(ports).subspan(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    inputs[index].info = &bundle.inputs()[index];
    inputs[index].capacity = owner.inputBytes()[index];
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    Port &port = outputs[index];
    port.info = &bundle.outputs()[index];
    port.isOutput = true;
    port.capacity = owner.outputBytes()[index];
    MODELC_TRY(port.shape.allocate(size_t{1} + port.info->rank));
  }
  for (const schema::Buffer *buffer : *owner.program().buffers()) {
    if (buffer->kind() == schema::BufferKind::Input)
      inputs[buffer->tensor()].planned = buffer;
    else if (buffer->kind() == schema::BufferKind::Output)
      outputs[buffer->tensor()].planned = buffer;
  }
  return resultTensors.allocate(outputs.size());
}

uint64_t Ports::bytes() const {
  uint64_t sum = 0;
  for (const Port &port : ports)
    sum += port.host.size() + port.twin.size();
  return sum;
}

uint64_t Ports::findCapacity(const Port &port, const Sizes &sizes) const {
  if (!isGrowing || !port.planned)
    return port.capacity;
  uint64_t largest = port.planned->size();
  return std::clamp<uint64_t>(sizes.now(largest, port.planned->size_now()), 16, largest);
}

Status Ports::resizeOutputs(const Sizes &sizes) {
  for (Port &port : outputs) {
    if (uint64_t capacity = findCapacity(port, sizes); capacity > port.capacity) {
      port.capacity = capacity;
      MODELC_TRY(bind(port));
    }
  }
  return MODELC_OK;
}

Status Ports::reserve() {
  for (Port &port : ports)
    MODELC_TRY(bind(port));
  return MODELC_OK;
}

Status Ports::ensure(const Port &port, Buffer &buffer, uint64_t size, Access access) {
  if (buffer.size() >= size)
    return MODELC_OK;
  ++changes;
  // A size that has risen once, as a decoder's mask does with each token, may go on rising.
  uint64_t ahead = isGrowing ? (buffer.size() + buffer.size() / 4) / 16 * 16 : 0;
  bool isForGood = buffer.size() == 0 && !(isGrowing && port.planned && port.planned->size_now());
  return buffer.init(model->device(), std::max(size, ahead), access, isForGood ? memory : nullptr);
}

bool Ports::shouldBindLent(const Port &port) const {
  if (model->device().usesStaging() || port.lentOffset % kBindingAlignment != 0 ||
      port.lent->info().size - port.lentOffset < port.capacity)
    return false;
  // Binding another buffer than last time means recording the whole run again.
  bool isSame = port.lastSerial == 0 ||
                (port.lastSerial == port.lent->serial() && port.lastOffset == port.lentOffset);
  return isSame ||
         port.capacity >= kBytesPerRecordedDispatch * model->program().dispatches()->size();
}

/// Leaves `view` empty if kernels can use neither the app's mapped memory nor the port's.
Status Ports::bindOnHost(Port &port, BufferView &view) {
  MODELC_TRY(ensure(port, port.host, port.capacity,
                    port.isOutput ? Access::HostReads : Access::HostWrites));
  Transfer transfer = model->device().transfer();
  bool isNearKernels =
      transfer == Transfer::Unified || (transfer == Transfer::Discrete && !port.isOutput &&
                                        port.host.has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT));
  if (port.slots == 0 && isNearKernels)
    view = port.lent && shouldBindLent(port) ? port.lent->buffer().view(port.lentOffset)
                                             : port.host.view();
  if (!port.lent)
    return MODELC_OK;
  port.lastSerial = port.lent->serial();
  port.lastOffset = port.lentOffset;
  // A new buffer may have the handle of a released one, which recordings still name.
  if (port.lastSerial > newestSerial) {
    newestSerial = port.lastSerial;
    ++changes;
  }
  // For an output too: a cache line that the host left dirty would overwrite it later.
  return port.lent->buffer().flush();
}

Status Ports::bind(Port &port) {
  if (port.capacity == 0)
    return MODELC_OK;
  BufferView view;
  bool hasImageView = port.image.part.view != VK_NULL_HANDLE;
  if (port.isOnHost()) {
    MODELC_TRY(bindOnHost(port, view));
  } else if (port.slots == 0 && !port.image.handle && model->canBind(port.buffer, port.capacity)) {
    view = model->viewOf(port.buffer);
    // The app may have destroyed its buffer, and got the same handle for a new one.
    ++changes;
  }
  port.isCopied =
      !hasImageView && (!view.buffer || (port.lent && view.buffer == port.host.handle()));
  if (!view.buffer && !hasImageView) {
    MODELC_TRY(ensure(port, port.twin, port.capacity, Access::DeviceOnly));
    view = port.twin.view();
  }
  if (std::exchange(port.bound, view) != view)
    ++changes;
  return MODELC_OK;
}

Status Ports::ensureRoom(Port &port) {
  uint64_t bytes = port.totalBytes();
  if (port.lent) {
    if (bytes <= port.lent->info().size)
      return MODELC_OK;
    port.lent.reset();
    port.isCopied = port.bound.buffer != port.host.handle();
  }
  if (port.isOnHost())
    return ensure(port, port.host, bytes, port.isOutput ? Access::HostReads : Access::HostWrites);
  if (port.image.handle || !port.isCopied)
    return MODELC_OK;
  return checkCopyable(port.kind(), port.info->name, port.buffer, bytes, port.isOutput);
}

Status Ports::measure(Port &port, const modelc_tensor &tensor) const {
  std::optional<uint64_t> bytes = byteSize(tensor, port.capacity);
  if (!bytes) {
    fail(MODELC_CHECK_FAILED,
         "%s: %s '%s' has no valid shape that fits its buffer at these sizes: ",
         model->bundle().name(), port.kind(), tensor.name);
    appendShape(tensor);
    return MODELC_CHECK_FAILED;
  }
  port.bytes = *bytes;
  return MODELC_OK;
}

Status Ports::place(const Entry &chosen, std::span<const InputMatcher::Input> matched,
                    const modelc_vulkan_run &run, HostBuffer *const *destinations,
                    const Sizes &sizes) {
  if (run.ring_slots > run.steps)
    return fail(MODELC_INVALID_ARGUMENT, "a ring of %u slots is longer than the run's %u steps",
                run.ring_slots, run.steps);
  stepCount = run.steps;
  copied = {};
  entry = &chosen;
  inputs = std::span(ports).subspan(chosen.inputs.first, chosen.inputs.size());
  outputs = allOutputs.subspan(chosen.outputs.first, chosen.outputs.size());
  for (std::span<Port> side : {inputs, outputs})
    for (Port &port : side)
      port.capacity = findCapacity(port, sizes);
  for (size_t index = 0; index < inputs.size(); ++index) {
    inputs[index].image = matched[index].image;
    if (inputs[index].capacity != 0)
      MODELC_TRY(placeInput(inputs[index], matched[index], run.steps));
  }
  MODELC_TRY(placeOutputs(run, destinations));
  return checkSubimages(run);
}

Status Ports::placeInput(Port &port, const InputMatcher::Input &input, uint32_t steps) {
  port.buffer = input.given->buffer;
  port.slots = input.isTape ? steps : 0;
  MODELC_TRY(measure(port, input.tensor));
  const auto *data = static_cast<const std::byte *>(input.tensor.data);
  port.lent.reset();
  if (port.isOnHost() && port.bytes != 0)
    HostBuffer::find(model->device(), data, port.totalBytes(), port.lent);
  port.lentOffset = port.lent ? data - port.lent->buffer().mapped() : 0;
  MODELC_TRY(bind(port));
  MODELC_TRY(ensureRoom(port));
  if (!port.isOnHost() || port.lent || port.bytes == 0)
    return MODELC_OK;
  if (!data)
    return fail(MODELC_INVALID_ARGUMENT, "input '%s' has null data", input.tensor.name);
  double start = monotonicSeconds();
  std::memcpy(port.host.mapped(), data, port.totalBytes());
  copied.copy_in.host_seconds += monotonicSeconds() - start;
  copied.copy_in.host_bytes += port.totalBytes();
  return MODELC_OK;
}

Status Ports::lend(Port &output, HostBuffer &destination) {
  if (&destination.device() != &model->device())
    return fail(MODELC_INVALID_ARGUMENT, "the buffer for output '%s' belongs to another device",
                output.info->name);
  for (std::span<Port> side : {inputs, outputs})
    for (const Port &other : side)
      if (other.lent && &*other.lent == &destination)
        return fail(MODELC_INVALID_ARGUMENT, "the buffer for output '%s' already holds %s '%s'",
                    output.info->name, other.kind(), other.info->name);
  output.lent.retain(destination);
  return MODELC_OK;
}

Status Ports::placeOutputs(const modelc_vulkan_run &run, HostBuffer *const *destinations) {
  const Bundle &bundle = model->bundle();
  for (Port &port : outputs) {
    port.lent.reset();
    port.buffer = {};
    port.image = {};
    port.slots = run.ring_slots != 0 ? run.ring_slots : run.steps;
  }
  for (size_t index = 0; destinations && index < outputs.size(); ++index)
    if (destinations[index])
      MODELC_TRY(lend(outputs[index], *destinations[index]));
  for (const modelc_vulkan_tensor &tensor : std::span(run.outputs, run.output_count)) {
    uint32_t index = 0;
    MODELC_TRY(bundle.find("output", entry->outputInfos, tensor.name, index));
    Port &port = outputs[index];
    if (!port.isOnHost())
      return fail(MODELC_INVALID_ARGUMENT, "output '%s' is given twice", tensor.name);
    port.buffer = tensor.buffer;
    MODELC_TRY(matchImage(*model, run, tensor, /*isOutput=*/true, entry->outputs.first + index,
                          port.image));
    if (port.image.handle && port.slots > 1)
      return fail(MODELC_INVALID_ARGUMENT, "output '%s' is an image, which cannot be a ring",
                  tensor.name);
  }
  for (Port &port : outputs)
    MODELC_TRY(bind(port));
  return MODELC_OK;
}

void Ports::recordCopy(CommandList &commands, const Port &port, uint32_t step) {
  (port.isOutput ? copied.copy_out : copied.copy_in).device_bytes += port.bytes;
  if (port.image.handle)
    return commands.copyImage(
        port.image, {port.image.part.offset, port.image.part.level, port.image.part.layer},
        port.bound.buffer, port.isOutput);
  VkBuffer outer = port.isOnHost() ? port.mappedBuffer().handle() : port.buffer.handle;
  uint64_t offset = (port.isOnHost() ? port.lentOffset : port.buffer.offset) +
                    step % std::max(port.slots, 1U) * port.bytes;
  if (port.isOutput)
    commands.copy(port.bound.buffer, outer, {0, offset, port.bytes});
  else
    commands.copy(outer, port.bound.buffer, {offset, 0, port.bytes});
}

Status Ports::recordInputs(CommandList &commands, const Sizes &sizes, uint32_t step) {
  for (uint32_t index = 0; index < inputs.size(); ++index) {
    const Port &port = inputs[index];
    uint64_t bytes = describeType(port.info->type).size();
    for (uint32_t size : *entry->inputs[index]->shape())
      bytes *= sizes[size];
    if (port.capacity != 0 && bytes != port.bytes)
      return fail(
          MODELC_INVALID_ARGUMENT,
          "input '%s' changes its shape as the state grows, so a run can have only one step",
          port.info->name);
    if (port.isCopied && (step == 0 || port.slots != 0))
      recordCopy(commands, port, step);
  }
  return MODELC_OK;
}

void Ports::recordFillOutputs(CommandList &commands, uint32_t word) const {
  for (const Port &port : outputs)
    if (port.isCopied || port.isOnHost())
      commands.fill(port.bound.buffer, word);
}

Status Ports::shapeOutput(uint32_t index, const Sizes &sizes, uint32_t step,
                          bool hasDeferredSizes) {
  Port &port = outputs[index];
  modelc_tensor tensor{port.info->name, port.info->type, port.info->rank, port.shape.data() + 1};
  bool isKnown = true;
  int64_t *axis = port.shape.data();
  *axis++ = port.slots;
  for (uint32_t size : *entry->outputs[index]->shape()) {
    if (step != 0 && *axis != sizes[size])
      return fail(MODELC_CHECK_FAILED,
                  "output '%s' changes its shape between steps, so a ring cannot hold it",
                  tensor.name);
    bool isDeferred = hasDeferredSizes && !sizes.isKnown(size);
    *axis++ = isDeferred ? -1 : sizes[size];
    isKnown &= !isDeferred;
  }
  resultTensors[index] = tensor;
  if (port.slots != 0)
    resultTensors[index] = {tensor.name, tensor.type, tensor.rank + 1, port.shape.data()};

  if (port.image.handle) {
    if (!std::equal(port.image.shape.end() - tensor.rank, port.image.shape.end(), tensor.shape)) {
      fail(MODELC_INVALID_ARGUMENT,
           "the image for output '%s' is %u wide and %u high, but the output has shape ",
           tensor.name, port.image.extent.width, port.image.extent.height);
      appendShape(tensor);
      return MODELC_INVALID_ARGUMENT;
    }
  }
  if (isKnown)
    MODELC_TRY(measure(port, tensor));
  else
    port.bytes = port.isOnHost() ? port.capacity : std::min(port.capacity, port.buffer.size);
  return ensureRoom(port);
}

Status Ports::recordOutputs(CommandList &commands, const Sizes &sizes, uint32_t step,
                            bool hasDeferredSizes) {
  for (uint32_t index = 0; index < outputs.size(); ++index) {
    MODELC_TRY(shapeOutput(index, sizes, step, hasDeferredSizes));
    const Port &port = outputs[index];
    // A slot that a later step writes again is skipped.
    if (port.isCopied && stepCount - step <= port.slots)
      recordCopy(commands, port, step);
  }
  return MODELC_OK;
}

Status Ports::finish(const Sizes &sizes) {
  double start = monotonicSeconds();
  for (uint32_t index = 0; index < outputs.size(); ++index) {
    MODELC_TRY(shapeOutput(index, sizes, 0, /*hasDeferredSizes=*/false));
    if (outputs[index].isOnHost())
      MODELC_TRY(outputs[index].mappedBuffer().invalidate());
  }
  copied.copy_out.host_seconds = monotonicSeconds() - start;
  for (uint32_t index = 0; index < outputs.size(); ++index)
    if (outputs[index].isOnHost())
      resultTensors[index].data = outputs[index].mappedBuffer().mapped();
  return MODELC_OK;
}

} // namespace modelc::runtime
