#include "Frame.h"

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
  return dispatch.nodes()->empty() ? "" : dispatch.nodes()->Get(0)->c_str();
}

Frame::~Frame() {
  if (descriptorPool)
    model->device().vk.vkDestroyDescriptorPool(model->device().handle(), descriptorPool, nullptr);
}

Status Frame::init(const Session &session, std::span<const BufferView> inputs,
                   std::span<const BufferView> outputs) {
  model = &session.model();
  MODELC_TRY(readWord.init(model->device(), sizeof(int32_t), Access::HostWrites));
  MODELC_TRY(resolveBuffers(session, inputs, outputs));
  MODELC_TRY(slots.allocate(model->program().dispatches()->size()));
  if (slots.size() == 0)
    return MODELC_OK;
  MODELC_TRY(allocateRecords());
  return allocateDescriptors();
}

Status Frame::resolveBuffers(const Session &session, std::span<const BufferView> inputs,
                             std::span<const BufferView> outputs) {
  MODELC_TRY(views.allocate(model->program().buffers()->size()));
  for (uint32_t index = 0; index < views.size(); ++index) {
    const schema::Buffer &buffer = *model->program().buffers()->Get(index);
    switch (buffer.kind()) {
    case schema::BufferKind::Constant:
      views[index] = model->constant(index);
      break;
    case schema::BufferKind::Arena:
    case schema::BufferKind::State:
      views[index] = session.view(index);
      break;
    case schema::BufferKind::Input:
      views[index] = inputs[buffer.tensor()];
      break;
    case schema::BufferKind::Output:
      views[index] = outputs[buffer.tensor()];
      break;
    case schema::BufferKind::Status:
      MODELC_TRY(status.init(model->device(), buffer.size(), Access::HostWrites));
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
  return MODELC_OK;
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
    writeDescriptors(*dispatches[index], slots[index]);
  }
  return MODELC_OK;
}

void Frame::writeDescriptors(const schema::Dispatch &dispatch, const Slot &slot) const {
  uint32_t nextBinding = 0;
  auto write = [&](VkDescriptorType type, const VkDescriptorBufferInfo &range) {
    VkWriteDescriptorSet info{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                              .dstSet = slot.descriptors,
                              .dstBinding = nextBinding++,
                              .descriptorCount = 1,
                              .descriptorType = type,
                              .pBufferInfo = &range};
    model->device().vk.vkUpdateDescriptorSets(model->device().handle(), 1, &info, 0, nullptr);
  };
  write(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
        {records.handle(), slot.recordOffset, recordBytes(model->program(), dispatch)});
  for (const schema::Binding *binding : *dispatch.bindings()) {
    const BufferView &view = views[binding->buffer()];
    write(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
          {view.buffer, view.offset + binding->offset(), binding->size()});
  }
}

Status Frame::applySizes(const schema::Segment &segment, const Sizes &sizes, bool &isStale) {
  for (const schema::Wave *wave : *segment.waves()) {
    for (uint32_t index : *wave->dispatches()) {
      const schema::Dispatch &dispatch = *model->program().dispatches()->Get(index);
      int64_t count = sizes[dispatch.workgroups()];
      if (!std::in_range<uint32_t>(count))
        return fail(MODELC_CHECK_FAILED,
                    "%s: node '%s' cannot run at these sizes: it would need %" PRId64 " workgroups",
                    model->bundle().name(), rootNodeOf(dispatch), count);
      isStale |= std::exchange(slots[index].workgroups, count) != count;
      writeRecord(dispatch, slots[index], sizes);
    }
  }
  return MODELC_OK;
}

void Frame::writeRecord(const schema::Dispatch &dispatch, const Slot &slot,
                        const Sizes &sizes) const {
  std::byte *next = records.mapped() + slot.recordOffset;
  auto append = [&](auto value) {
    std::memcpy(next, &value, sizeof(value));
    next += sizeof(value);
  };
  for (const schema::RecordField *field : *dispatch.record()) {
    if (field->kind() == schema::FieldKind::Address)
      append(uint64_t{views[field->buffer()].address + field->offset()});
    else
      append(static_cast<uint32_t>(sizes[field->expression()]));
  }
}

void Frame::record(const Commands &commands, WaveRange range) const {
  commands.barrier();
  bool hasWork = false;
  for (uint32_t wave = range.begin; wave < range.end; ++wave) {
    bool needsBarrier = hasWork;
    for (uint32_t dispatch : *range.segment->waves()->Get(wave)->dispatches()) {
      if (workgroups(dispatch) == 0)
        continue;
      if (std::exchange(needsBarrier, false))
        commands.waveBarrier();
      recordDispatch(commands, dispatch, 0, workgroups(dispatch));
      hasWork = true;
    }
  }
}

void Frame::recordDispatch(const Commands &commands, uint32_t dispatch, uint32_t begin,
                           uint32_t end) const {
  const DeviceFunctions &vk = commands.vk;
  const Pipeline &pipeline =
      model->pipeline(model->program().dispatches()->Get(dispatch)->kernel());
  vk.vkCmdBindPipeline(commands.handle, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle());
  vk.vkCmdBindDescriptorSets(commands.handle, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout(), 0,
                             1, &slots[dispatch].descriptors, 0, nullptr);
  uint32_t gridLimit = model->device().limits().maxComputeWorkGroupCount[0];
  for (uint32_t first = begin; first < end;) {
    uint32_t count = std::min(end - first, gridLimit);
    vk.vkCmdPushConstants(commands.handle, pipeline.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          sizeof(first), &first);
    vk.vkCmdDispatch(commands.handle, count, 1, 1);
    first += count;
  }
}

void Frame::recordRead(const Commands &commands, const schema::Read &read) const {
  const BufferView &view = views[read.buffer()];
  commands.barrier();
  commands.copy(view.buffer, readWord.handle(), {view.offset + read.offset(), 0, sizeof(int32_t)});
  commands.hostBarrier();
}

int32_t Frame::readResult() const { return load<int32_t>(readWord.mapped()); }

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
