#ifndef MODELC_RUNTIME_MODEL_H
#define MODELC_RUNTIME_MODEL_H

#include "Buffer.h"
#include "Bundle.h"
#include "Pipeline.h"

namespace modelc::runtime {

/// One program of a bundle on one device: its weights and pipelines. It never changes after
/// `init`, so sessions on any threads share it.
class Model : public RefCounted {
public:
  Status init(Device &target, Bundle &source);

  [[nodiscard]] Device &device() const { return *deviceRef; }
  [[nodiscard]] const Bundle &bundle() const { return *bundleRef; }
  [[nodiscard]] const schema::Program &program() const { return *chosen; }
  [[nodiscard]] const modelc_model_info &info() const { return summary; }

  [[nodiscard]] const Pipeline &pipeline(uint32_t kernel) const { return pipelines[kernel]; }
  /// `buffer` is the index of one of the program's constant buffers.
  [[nodiscard]] BufferView constant(uint32_t buffer) const { return constants[buffer].view(); }

private:
  Ref<Device> deviceRef;
  Ref<Bundle> bundleRef;
  const schema::Program *chosen = nullptr;
  modelc_model_info summary{};
  Array<Buffer> constants;
  Array<Pipeline> pipelines;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_MODEL_H
