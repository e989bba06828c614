#ifndef MODELC_RUNTIME_SESSION_H
#define MODELC_RUNTIME_SESSION_H

#include "Commands.h"
#include "Model.h"

namespace modelc::runtime {

/// The device memory of one stream of runs: its arenas and its state.
class Session {
public:
  Status init(Model &owner);

  [[nodiscard]] const Model &model() const { return *modelRef; }
  /// `buffer` is the index of one of the program's arena or state buffers.
  [[nodiscard]] BufferView view(uint32_t buffer) const { return buffers[buffer].view(); }

  /// Records setting each word of every arena, or of every state, to `word`.
  void recordFill(const Commands &commands, schema::BufferKind kind, uint32_t word) const;

private:
  Ref<Model> modelRef;
  Array<Buffer> buffers;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SESSION_H
