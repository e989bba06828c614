#include "run/Frame.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

uint64_t roundUp(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// The size that the shader declares.
uint64_t recordBytes(const schema::Program &program, const schema::Dispatch &dispatch) {
  uint32_t words = program.kernels()->Get(dispatch.kernel())->record_words();
  return roundUp(std::max(words, 1U), 4) * sizeof(uint32_t);
}

bool operator==(const VkDescriptorBufferInfo &lhs, const VkDescriptorBufferInfo &rhs) {
  return lhs.buffer == rhs.buffer && lhs.offset == rhs.offset && lhs.range == rhs.range;
}

/// A place outside the buffer becomes its start: a run at these sizes touches nothing there.
uint64_t keepInside(const BufferView &view, uint64_t offset, uint64_t size, uint64_t alignment) {
  return offset % alignment == 0 && offset <= view.size && size <= view.size - offset ? offset : 0;
}

template <typename T>
T load(const std::byte *bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

} // namespace

const char *rootNodeOf(const schema::Dispatch &dispatch) {
  return dispatch.nodes()->size() == 0 ? "" : dispatch.nodes()->Get(0)->c_str();
}

Status Frame::init(Session &owner) {
  session = &owner;
  model = &owner.model();
  size_t symbolCount = model->bundle().symbols().size();
  if (symbolCount != 0)
    MODELC_TRY(readWords.init(model->device(), symbolCount * sizeof(int32_t), Access::Staging,
                              &owner.memory));
  MODELC_TRY(views.allocate(model->program().buffers()->size()));
  if (uint64_t size = model->countBytes(schema::BufferKind::Status))
    MODELC_TRY(status.init(model->device(), size, Access::Staging, &owner.memory));
  MODELC_TRY(slots.allocate(model->program().dispatches()->size()));
  if (slots.size() == 0)
    return MODELC_OK;
  MODELC_TRY(allocateRecords(owner.memory));
  return allocateDescriptors();
}

Status Frame::allocateRecords(MemoryPool &memory) {
  const schema::Program &program = model->program();
  uint64_t size = 0;
  for (uint32_t index = 0; index < slots.size(); ++index) {
    slots[index].recordOffset =
        roundUp(size, model->device().limits().minUniformBufferOffsetAlignment);
    size = slots[index].recordOffset + recordBytes(program, *program.dispatches()->Get(index));
  }
  MODELC_TRY(records.init(model->device(), size, Access::HostWrites, &memory));
  std::memset(records.mapped(), 0, size);
  return recordWords.allocate(size / sizeof(uint32_t));
}

Status Frame::allocateDescriptors() {
  const auto &dispatches = *model->program().dispatches();
  uint32_t bindingCount = 0;
  for (const schema::Dispatch *dispatch : dispatches)
    bindingCount += dispatch->bindings()->size();
  MODELC_TRY(ranges.allocate(bindingCount));
  const Pipeline *withImages = nullptr;
  for (uint32_t kernel = 0; kernel < model->program().kernels()->size(); ++kernel)
    withImages = model->pipeline(kernel).setLayout(1) ? &model->pipeline(kernel) : withImages;
  MODELC_TRY(descriptors.init(model->device(), dispatches.size(), bindingCount,
                              withImages != nullptr, model->hasTexelBuffers()));
  if (withImages)
    MODELC_TRY(descriptors.allocate(*withImages, images.descriptors, 1));
  VkDescriptorBufferInfo *next = ranges.data();
  for (uint32_t index = 0; index < slots.size(); ++index) {
    Slot &slot = slots[index];
    slot.ranges = std::exchange(next, next + dispatches[index]->bindings()->size());
    MODELC_TRY(
        descriptors.allocate(model->pipeline(dispatches[index]->kernel()), slot.descriptors));
    descriptors.write(
        slot.descriptors, 0,
        {records.handle(), slot.recordOffset, recordBytes(model->program(), *dispatches[index])});
  }
  return MODELC_OK;
}

// A new buffer may have the handle of an old one, so comparing handles would not do.
void Frame::forgetRanges(bool ofPorts) {
  const schema::Program &program = model->program();
  for (uint32_t index = 0; index < slots.size(); ++index) {
    VkDescriptorBufferInfo *range = slots[index].ranges;
    for (const schema::Binding *binding : *program.dispatches()->Get(index)->bindings()) {
      schema::BufferKind kind = program.buffers()->Get(binding->buffer())->kind();
      if (ofPorts == (kind == schema::BufferKind::Input || kind == schema::BufferKind::Output)) {
        *range = {};
        slots[index].rangesVersion = 0;
      }
      ++range;
    }
    if (model->usesAddresses())
      slots[index].sizesVersion = 0;
  }
}

void Frame::bind(const Ports &ports) {
  bool portsMoved = std::exchange(portsGeneration, ports.generation()) != ports.generation();
  bool grew = std::exchange(sessionGeneration, session->generation()) != session->generation();
  if (portsMoved)
    forgetRanges(/*ofPorts=*/true);
  if (grew)
    forgetRanges(/*ofPorts=*/false);
  for (uint32_t index = 0; (portsMoved || grew) && index < views.size(); ++index) {
    const schema::Buffer &buffer = *model->program().buffers()->Get(index);
    switch (buffer.kind()) {
    case schema::BufferKind::Constant:
      views[index] = model->constant(index);
      break;
    case schema::BufferKind::Arena:
      views[index] = session->arena(index);
      break;
    case schema::BufferKind::State:
      views[index] = session->states.view(buffer.tensor());
      break;
    case schema::BufferKind::Input:
      views[index] = ports.input(buffer.tensor());
      break;
    case schema::BufferKind::Output:
      views[index] = ports.output(buffer.tensor());
      break;
    case schema::BufferKind::Status:
      views[index] = status.view();
      break;
    }
  }
}

void Frame::bindImages(const Entry &entry, const Ports &ports) {
  imageSlots = srgbSlots = 0;
  uint32_t inputCount = entry.inputs.size();
  for (uint32_t index = 0; index < inputCount + entry.outputs.size(); ++index) {
    const GivenImage &image = ports.image(index);
    if (!image.part.view)
      continue;
    const schema::Tensor &tensor =
        *(index < inputCount ? entry.inputs[index] : entry.outputs[index - inputCount]);
    uint32_t slot = tensor.image_slot().value_or(0);
    imageSlots |= 1U << slot;
    srgbSlots |= image.isSrgb() ? 1U << slot : 0;
    images.places[slot] = image.part.offset.x | image.part.offset.y << 16 |
                          (image.isSrgb() ? format::kSrgbImages : 0);
    if (images.descriptors)
      descriptors.writeImage(images.descriptors, slot,
                             {VK_NULL_HANDLE, image.part.view, image.layout});
  }
}

Status Frame::chooseKernel(const schema::Dispatch &dispatch, Slot &slot) const {
  const auto &kernels = *model->program().kernels();
  slot.kernel = dispatch.kernel();
  uint32_t wanted = imageSlots == 0 ? 0 : kernels[slot.kernel]->images() & imageSlots;
  if (wanted == 0)
    return MODELC_OK;
  wanted |= wanted & srgbSlots ? format::kSrgbImages : 0;
  while (++slot.kernel < kernels.size())
    if (kernels[slot.kernel]->replaces() == dispatch.kernel() &&
        kernels[slot.kernel]->images() == wanted && model->pipeline(slot.kernel).handle())
      return MODELC_OK;
  return fail(MODELC_INVALID_ARGUMENT,
              "%s: node '%s' reads several images, so all or none of them must have views",
              model->bundle().name(), rootNodeOf(dispatch));
}

VkDescriptorBufferInfo Frame::findRange(const schema::Binding &binding, const Sizes &sizes) const {
  const BufferView &view = views[binding.buffer()];
  // An image has taken its place.
  if (!view.buffer)
    return {};
  uint64_t offset = keepInside(view, sizes.now(binding.offset(), binding.offset_now()), 16, 256);
  uint64_t most = std::min(view.size - offset, model->device().physical().info.binding_bytes);
  return {view.buffer, view.offset + offset,
          std::clamp<uint64_t>(sizes.now(binding.size(), binding.size_now()), 1, most)};
}

Status Frame::writeBindings(const schema::Dispatch &dispatch, Slot &slot, const Sizes &sizes) {
  const auto *texelBytes = model->program().kernels()->Get(dispatch.kernel())->texel_bytes();
  for (uint32_t number = 0; number < dispatch.bindings()->size(); ++number) {
    VkDescriptorBufferInfo range = findRange(*dispatch.bindings()->Get(number), sizes);
    VkDescriptorBufferInfo &held = slot.ranges[number];
    if (range.buffer && held != range) {
      held = {};
      changes += slot.flight != 0 ? 1 : 0;
      if (uint32_t bytes = texelBytes ? texelBytes->Get(number) : 0)
        MODELC_TRY(descriptors.writeTexels(slot.descriptors, number + 1, range, bytes,
                                           &held - ranges.data()));
      else
        descriptors.write(slot.descriptors, number + 1, range);
    }
    held = range;
  }
  slot.rangesVersion = sizes.version();
  return MODELC_OK;
}

bool Frame::mustWaitFor(const schema::Segment &segment, const Sizes &sizes) const {
  for (const schema::Wave *wave : *segment.waves()) {
    for (uint32_t index : *wave->dispatches()) {
      const Slot &slot = slots[index];
      if (slot.flight != flight || slot.rangesVersion == sizes.version())
        continue;
      const VkDescriptorBufferInfo *range = slot.ranges;
      for (const schema::Binding *binding : *model->program().dispatches()->Get(index)->bindings())
        if (*range++ != findRange(*binding, sizes))
          return true;
    }
  }
  return false;
}

Status Frame::applySizes(CommandList &commands, const schema::Segment &segment,
                         const Sizes &sizes) {
  for (const schema::Wave *wave : *segment.waves()) {
    for (uint32_t index : *wave->dispatches()) {
      const schema::Dispatch &dispatch = *model->program().dispatches()->Get(index);
      int64_t count = sizes[dispatch.workgroups()];
      if (!std::in_range<uint32_t>(count))
        return fail(MODELC_CHECK_FAILED,
                    "%s: node '%s' cannot run at these sizes: it would need %" PRId64 " workgroups",
                    model->bundle().name(), rootNodeOf(dispatch), count);
      MODELC_TRY(chooseKernel(dispatch, slots[index]));
      if (slots[index].rangesVersion != sizes.version())
        MODELC_TRY(writeBindings(dispatch, slots[index], sizes));
      if (slots[index].sizesVersion != sizes.version())
        writeRecord(commands, dispatch, slots[index], sizes);
      slots[index].flight = flight;
    }
  }
  return MODELC_OK;
}

void Frame::writeRecord(CommandList &commands, const schema::Dispatch &dispatch, Slot &slot,
                        const Sizes &sizes) {
  bool isInUse = slot.flight == flight;
  // A patch may never run, so the host writes that record again next time.
  slot.sizesVersion = isInUse ? 0 : sizes.version();
  uint64_t offset = slot.recordOffset;
  auto append = [&](uint32_t word) {
    uint32_t old = std::exchange(recordWords[offset / sizeof(word)], word);
    if (!isInUse)
      std::memcpy(records.mapped() + offset, &word, sizeof(word));
    else if (old != word)
      commands.fill(records.handle(), word, offset, sizeof(word));
    offset += sizeof(word);
  };
  for (const schema::RecordField *field : *dispatch.record()) {
    if (field->kind() == schema::FieldKind::Address) {
      uint64_t address =
          views[field->buffer()].address + sizes.now(field->offset(), field->offset_now());
      append(static_cast<uint32_t>(address));
      append(static_cast<uint32_t>(address >> 32));
    } else {
      append(static_cast<uint32_t>(sizes[field->expression()]));
    }
  }
}

void Frame::recordDispatch(CommandList &commands, uint32_t index, uint32_t begin, uint32_t end,
                           const Sizes &sizes) const {
  const schema::Dispatch &dispatch = *model->program().dispatches()->Get(index);
  const Pipeline &pipeline = model->pipeline(slots[index].kernel);
  if (pipeline.setLayout(1))
    commands.bindImages(pipeline, images);
  const schema::IndirectGrid *grid = dispatch.indirect();
  if (!grid)
    return commands.dispatch(pipeline, slots[index].descriptors, begin, end);
  commands.gridBarrier();
  const BufferView &view = views[grid->buffer()];
  constexpr uint64_t kCommandBytes = sizeof(VkDispatchIndirectCommand);
  for (uint64_t first = begin; first < end;) {
    uint64_t part = first / grid->part();
    uint64_t last = std::min<uint64_t>((part + 1) * grid->part(), sizes[dispatch.workgroups()]);
    uint64_t offset = sizes.now(grid->offset(), grid->offset_now()) + part * kCommandBytes;
    if (first % grid->part() == 0 && last <= end)
      commands.dispatchIndirect(pipeline, slots[index].descriptors, first, view.buffer,
                                view.offset + keepInside(view, offset, kCommandBytes, 4));
    else
      commands.dispatch(pipeline, slots[index].descriptors, first, std::min<uint64_t>(last, end));
    first = last;
  }
}

void Frame::recordRead(CommandList &commands, const schema::Read &read, const Sizes &sizes) const {
  const BufferView &view = views[read.buffer()];
  constexpr uint64_t kWord = sizeof(int32_t);
  uint64_t offset = keepInside(view, sizes.now(read.offset(), read.offset_now()), kWord, kWord);
  commands.barrier();
  commands.copy(view.buffer, readWords.handle(),
                {view.offset + offset, read.symbol() * kWord, kWord});
}

int32_t Frame::wordOf(uint32_t symbol) const {
  return load<int32_t>(readWords.mapped() + symbol * sizeof(int32_t));
}

void Frame::recordCopyWord(CommandList &commands, uint32_t symbol, VkBuffer to,
                           VkDeviceSize offset) const {
  commands.copy(readWords.handle(), to, {symbol * sizeof(int32_t), offset, sizeof(int32_t)});
}

void Frame::clearStatus() {
  if (status.mapped())
    std::memset(status.mapped(), 0, sizeof(uint32_t));
}

Status Frame::checkStatus() const {
  uint32_t word = status.mapped() ? load<uint32_t>(status.mapped()) : 0;
  if (word == 0)
    return MODELC_OK;
  const auto &failures = *model->program().failures();
  if (word > failures.size())
    return fail(MODELC_CHECK_FAILED, "%s: a kernel failed with the unknown code %u",
                model->bundle().name(), word);
  return failCheck(model->bundle(), *failures[word - 1]);
}

} // namespace modelc::runtime
