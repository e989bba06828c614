#ifndef MODELC_RUNTIME_HOSTTENSORS_H
#define MODELC_RUNTIME_HOSTTENSORS_H

#include "Commands.h"
#include "Model.h"
#include "Sizes.h"

namespace modelc::runtime {

/// The buffers that carry a run's inputs from host memory and its outputs back. On unified memory
/// kernels use the mapped buffers themselves. With staging each has a twin in device memory.
class HostTensors {
public:
  Status init(const Model &owner);

  /// Where kernels find the tensors, in the bundle's order.
  [[nodiscard]] std::span<const BufferView> inputViews() const { return inputs.views; }
  [[nodiscard]] std::span<const BufferView> outputViews() const { return outputs.views; }

  /// Copies in the elements of tensors that InputMatcher has accepted. This and `shapeOutputs` set
  /// `isStale` when the matching copy has to be recorded again.
  Status writeInputs(std::span<const modelc_tensor *const> tensors, bool &isStale);
  void recordUpload(const Commands &commands) const;

  Status shapeOutputs(const Sizes &sizes, bool &isStale);
  /// Ends with the barrier that lets the host read.
  void recordDownload(const Commands &commands) const;
  /// Call after the download has finished.
  Status readOutputs(const modelc_tensor *&tensors) const;

  void recordFillOutputs(const Commands &commands, uint32_t word) const;

private:
  struct Port {
    Buffer host;
    Buffer staged;
    /// How much of the buffers this run uses.
    uint64_t bytes = 0;
  };
  struct Side {
    Array<Port> ports;
    Array<BufferView> views;
  };

  Status initSide(Side &side, size_t count, schema::BufferKind kind, Access access);
  Status resize(Port &port, const char *kind, const modelc_tensor &tensor, bool &isStale) const;

  const Model *model = nullptr;
  Side inputs;
  Side outputs;
  Array<modelc_tensor> results;
  Array<int64_t> resultShapes;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_HOSTTENSORS_H
