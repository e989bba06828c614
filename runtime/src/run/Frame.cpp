#include "run/Frame.h"

#include <algorithm>
#include <array>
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

Frame::~Frame() {
  if (descriptorPool)
    model->device().vk.vkDestroyDescriptorPool(model->device().handle(), descriptorPool, nullptr);
}

Status Frame::init(const Session &session) {
  model = &session.model();
  size_t symbolCount = model->bundle().symbols().size();
  if (symbolCount != 0)
    MODELC_TRY(readWords.init(model->device(), symbolCount * sizeof(int32_t), Access::Staging));
  MODELC_TRY(resolveBuffers(session));
  MODELC_TRY(slots.allocate(model->program().dispatches()->size()));
  if (slots.size() == 0)
    return MODELC_OK;
  MODELC_TRY(allocateRecords());
  return allocateDescriptors();
}

Status Frame::resolveBuffers(const Session &session) {
  MODELC_TRY(views.allocate(model->program().buffers()->size()));
  for (uint32_t index = 0; index < views.size(); ++index) {
    const schema::Buffer &buffer = *model->program().buffers()->Get(index);
    switch (buffer.kind()) {
    case schema::BufferKind::Constant:
      views[index] = model->constant(index);
      break;
    case schema::BufferKind::Arena:
      views[index] = session.arena(index);
      break;
    case schema::BufferKind::State:
      views[index] = session.states.view(buffer.tensor());
      break;
    case schema::BufferKind::Input:
    case schema::BufferKind::Output:
      break;
    case schema::BufferKind::Status:
      MODELC_TRY(status.init(model->device(), buffer.size(), Access::Staging));
      views[index] = status.view();
      break;
    }
  }
  return MODELC_OK;
}

Status Frame::allocateRecords() {
  const schema::Program &program = model->program();
  uint64_t size = 0;
  for (uint32_t index = 0; index < slots.size(); ++index) {
    slots[index].recordOffset =
        roundUp(size, model->device().limits().minUniformBufferOffsetAlignment);
    size = slots[index].recordOffset + recordBytes(program, *program.dispatches()->Get(index));
  }
  MODELC_TRY(records.init(model->device(), size, Access::HostWrites));
  std::memset(records.mapped(), 0, size);
  return recordWords.allocate(size / sizeof(uint32_t));
}

Status Frame::allocateDescriptors() {
  Device &device = model->device();
  const auto &dispatches = *model->program().dispatches();
  // A pool cannot be asked for zero descriptors of a type.
  uint32_t bindingCount = 1;
  for (const schema::Dispatch *dispatch : dispatches)
    bindingCount += dispatch->bindings()->size();
  std::array<VkDescriptorPoolSize, 2> counts = {
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, dispatches.size()},
       {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, bindingCount}}};
  VkDescriptorPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = dispatches.size(),
                                      .poolSizeCount = counts.size(),
                                      .pPoolSizes = counts.data()};
  MODELC_TRY(device.create(device.vk.vkCreateDescriptorPool, poolInfo, descriptorPool,
                           "create a descriptor pool"));

  for (uint32_t index = 0; index < slots.size(); ++index) {
    VkDescriptorSetLayout layout = model->pipeline(dispatches[index]->kernel()).setLayout();
    VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                     .descriptorPool = descriptorPool,
                                     .descriptorSetCount = 1,
                                     .pSetLayouts = &layout};
    MODELC_TRY(device.check(
        device.vk.vkAllocateDescriptorSets(device.handle(), &info, &slots[index].descriptors),
        "allocate a descriptor set"));
    writeDescriptor(slots[index], 0,
                    {records.handle(), slots[index].recordOffset,
                     recordBytes(model->program(), *dispatches[index])});
  }
  writeBindings(/*ofPorts=*/false);
  return MODELC_OK;
}

void Frame::writeDescriptor(const Slot &slot, uint32_t binding,
                            const VkDescriptorBufferInfo &range) const {
  VkWriteDescriptorSet info{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                            .dstSet = slot.descriptors,
                            .dstBinding = binding,
                            .descriptorCount = 1,
                            .descriptorType = binding == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                           : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                            .pBufferInfo = &range};
  model->device().vk.vkUpdateDescriptorSets(model->device().handle(), 1, &info, 0, nullptr);
}

void Frame::writeBindings(bool ofPorts) const {
  const schema::Program &program = model->program();
  for (uint32_t index = 0; index < slots.size(); ++index) {
    uint32_t number = 0;
    for (const schema::Binding *binding : *program.dispatches()->Get(index)->bindings()) {
      ++number;
      schema::BufferKind kind = program.buffers()->Get(binding->buffer())->kind();
      const BufferView &view = views[binding->buffer()];
      if (ofPorts == (kind == schema::BufferKind::Input || kind == schema::BufferKind::Output))
        writeDescriptor(slots[index], number,
                        {view.buffer, view.offset + binding->offset(), binding->size()});
    }
  }
}

void Frame::bind(const Ports &ports) {
  if (std::exchange(portsGeneration, ports.generation()) == ports.generation())
    return;
  for (uint32_t index = 0; index < views.size(); ++index) {
    const schema::Buffer &buffer = *model->program().buffers()->Get(index);
    if (buffer.kind() == schema::BufferKind::Input)
      views[index] = ports.input(buffer.tensor());
    else if (buffer.kind() == schema::BufferKind::Output)
      views[index] = ports.output(buffer.tensor());
  }
  writeBindings(/*ofPorts=*/true);
  if (model->usesAddresses())
    for (Slot &slot : slots)
      slot.sizesVersion = 0;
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
      uint64_t address = views[field->buffer()].address + field->offset();
      append(static_cast<uint32_t>(address));
      append(static_cast<uint32_t>(address >> 32));
    } else {
      append(static_cast<uint32_t>(sizes[field->expression()]));
    }
  }
}

void Frame::recordDispatch(CommandList &commands, uint32_t dispatch, uint32_t begin,
                           uint32_t end) const {
  commands.dispatch(model->pipeline(model->program().dispatches()->Get(dispatch)->kernel()),
                    slots[dispatch].descriptors, begin, end);
}

void Frame::recordRead(CommandList &commands, const schema::Read &read) const {
  const BufferView &view = views[read.buffer()];
  commands.barrier();
  commands.copy(view.buffer, readWords.handle(),
                {view.offset + read.offset(), read.symbol() * sizeof(int32_t), sizeof(int32_t)});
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
