#include "HostTensors.h"

#include "ElementTypes.h"

#include <cstring>

namespace modelc::runtime {

Status HostTensors::init(const Model &owner) {
  model = &owner;
  std::span<const modelc_tensor_info> infos = owner.bundle().outputs();
  MODELC_TRY(initSide(inputs, owner.bundle().inputs().size(), schema::BufferKind::Input,
                      Access::HostWrites));
  MODELC_TRY(initSide(outputs, infos.size(), schema::BufferKind::Output, Access::HostReads));

  size_t axisCount = 0;
  for (const modelc_tensor_info &info : infos)
    axisCount += info.rank;
  MODELC_TRY(resultShapes.allocate(axisCount));
  MODELC_TRY(results.allocate(infos.size()));
  const int64_t *shape = resultShapes.data();
  for (size_t index = 0; index < infos.size(); ++index) {
    const modelc_tensor_info &info = infos[index];
    results[index] = {info.name, info.type, info.rank, shape, outputs.ports[index].host.mapped()};
    shape += info.rank;
  }
  return MODELC_OK;
}

Status HostTensors::initSide(Side &side, size_t count, schema::BufferKind kind, Access access) {
  Device &device = model->device();
  MODELC_TRY(side.ports.allocate(count));
  MODELC_TRY(side.views.allocate(count));
  for (const schema::Buffer *buffer : *model->program().buffers()) {
    if (buffer->kind() != kind)
      continue;
    Port &port = side.ports[buffer->tensor()];
    MODELC_TRY(port.host.init(device, buffer->size(), access));
    if (device.usesStaging())
      MODELC_TRY(port.staged.init(device, buffer->size(), Access::DeviceOnly));
    side.views[buffer->tensor()] = (device.usesStaging() ? port.staged : port.host).view();
  }
  return MODELC_OK;
}

Status HostTensors::resize(Port &port, const char *kind, const modelc_tensor &tensor,
                           bool &isStale) const {
  std::optional<uint64_t> bytes = byteSize(tensor, port.host.size());
  if (!bytes) {
    fail(MODELC_CHECK_FAILED,
         "%s: %s '%s' has no valid shape that fits its buffer at these sizes: [",
         model->bundle().name(), kind, tensor.name);
    for (uint32_t axis = 0; axis < tensor.rank; ++axis)
      appendToError("%s%" PRId64, axis == 0 ? "" : ", ", tensor.shape[axis]);
    appendToError("]");
    return MODELC_CHECK_FAILED;
  }
  isStale |= model->device().usesStaging() && port.bytes != *bytes;
  port.bytes = *bytes;
  return MODELC_OK;
}

Status HostTensors::writeInputs(std::span<const modelc_tensor *const> tensors, bool &isStale) {
  for (size_t index = 0; index < tensors.size(); ++index) {
    const modelc_tensor &tensor = *tensors[index];
    Port &port = inputs.ports[index];
    // An input that no kernel reads needs no buffer.
    if (!port.host.mapped())
      continue;
    MODELC_TRY(resize(port, "input", tensor, isStale));
    if (port.bytes == 0)
      continue;
    if (!tensor.data)
      return fail(MODELC_INVALID_ARGUMENT, "input '%s' has null data", tensor.name);
    std::memcpy(port.host.mapped(), tensor.data, port.bytes);
  }
  return MODELC_OK;
}

void HostTensors::recordUpload(const Commands &commands) const {
  if (!model->device().usesStaging())
    return;
  commands.barrier();
  for (const Port &port : inputs.ports)
    commands.copy(port.host.handle(), port.staged.handle(), {0, 0, port.bytes});
}

Status HostTensors::shapeOutputs(const Sizes &sizes, bool &isStale) {
  int64_t *axis = resultShapes.data();
  for (uint32_t index = 0; index < results.size(); ++index) {
    for (uint32_t size : *model->bundle().schedule().outputs()->Get(index)->shape())
      *axis++ = sizes[size];
    MODELC_TRY(resize(outputs.ports[index], "output", results[index], isStale));
  }
  return MODELC_OK;
}

void HostTensors::recordDownload(const Commands &commands) const {
  if (model->device().usesStaging()) {
    commands.barrier();
    for (const Port &port : outputs.ports)
      commands.copy(port.staged.handle(), port.host.handle(), {0, 0, port.bytes});
  }
  commands.hostBarrier();
}

Status HostTensors::readOutputs(const modelc_tensor *&tensors) const {
  for (const Port &port : outputs.ports)
    MODELC_TRY(port.host.invalidate());
  tensors = results.data();
  return MODELC_OK;
}

void HostTensors::recordFillOutputs(const Commands &commands, uint32_t word) const {
  for (const BufferView &view : outputs.views)
    commands.fill(view.buffer, word);
}

} // namespace modelc::runtime
