#include "Session.h"

namespace modelc::runtime {

Status Session::init(Model &owner) {
  modelRef.retain(owner);
  MODELC_TRY(owner.device().checkNotLost());
  MODELC_TRY(buffers.allocate(owner.program().buffers()->size()));
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    const schema::Buffer &buffer = *owner.program().buffers()->Get(index);
    if (buffer.kind() == schema::BufferKind::Arena || buffer.kind() == schema::BufferKind::State)
      MODELC_TRY(buffers[index].init(owner.device(), buffer.size(), Access::DeviceOnly));
  }
  return MODELC_OK;
}

void Session::recordFill(const Commands &commands, schema::BufferKind kind, uint32_t word) const {
  for (uint32_t index = 0; index < buffers.size(); ++index)
    if (model().program().buffers()->Get(index)->kind() == kind)
      commands.fill(buffers[index].handle(), word);
}

} // namespace modelc::runtime
