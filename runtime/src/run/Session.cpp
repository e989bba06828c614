#include "run/Session.h"

namespace modelc::runtime {

Status Session::init(const Model &owner) {
  loaded = &owner;
  isPoisoning = isSwitchedOn("MODELC_POISON_ARENAS");
  MODELC_TRY(owner.device().checkNotLost());
  MODELC_TRY(arenas.allocate(owner.program().buffers()->size()));
  for (uint32_t index = 0; index < arenas.size(); ++index) {
    const schema::Buffer &buffer = *owner.program().buffers()->Get(index);
    if (buffer.kind() == schema::BufferKind::Arena)
      MODELC_TRY(arenas[index].init(owner.device(), buffer.size(), Access::DeviceOnly));
  }
  MODELC_TRY(states.init(owner));
  return costs.init(owner);
}

void Session::recordFillArenas(CommandList &commands, uint32_t word) const {
  for (const Buffer &arena : arenas)
    if (arena.handle())
      commands.fill(arena.handle(), word);
}

} // namespace modelc::runtime
