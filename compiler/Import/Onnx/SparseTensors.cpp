#include "compiler/Import/Onnx/SparseTensors.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Core/Ops.h"
#include "compiler/Import/Onnx/Lists.h"

#include <cstring>

namespace modelc::onnx_import {
namespace {

constexpr int64_t kMaxElements = 1 << 26;

std::vector<int64_t> readIndices(const onnx::TensorProto &tensor) {
  if (tensor.data_type() != onnx::TensorProto::INT64 || !tensor.external_data().empty())
    refuse("the indices of a sparse tensor must be int64, in the model's own file");
  if (tensor.raw_data().size() < sizeof(int64_t))
    return {tensor.int64_data().begin(), tensor.int64_data().end()};
  std::vector<int64_t> indices(tensor.raw_data().size() / sizeof(int64_t));
  std::memcpy(indices.data(), tensor.raw_data().data(), indices.size() * sizeof(int64_t));
  return indices;
}

} // namespace

Tensor readSparseTensor(Builder &builder, ModelFile &file, const onnx::SparseTensorProto &tensor) {
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  int64_t total = 1;
  for (int64_t extent : tensor.dims())
    if (extent < 0 || extent > kMaxElements || (total *= extent) > kMaxElements)
      refuse("a sparse tensor may have at most {0} elements, but has the shape {1}", kMaxElements,
             toString(shape));
  Tensor values = file.readTensor(builder, tensor.values());
  int64_t count = countElements(values.getShape()).getConstantTerm();
  // Each value has one offset, or one index for each axis.
  Axes extents(tensor.dims().begin(), tensor.dims().end());
  if (tensor.indices().dims_size() == 1)
    extents = {total};
  std::vector<int64_t> indices = readIndices(tensor.indices());
  if (values.getRank() != 1 || std::ssize(indices) != count * std::ssize(extents))
    refuse("a sparse tensor's values and indices differ in number");

  // Each element is looked up in the values, after which comes a zero.
  spendOnBytes(builder, total * sizeof(int32_t));
  std::vector<int32_t> sources(total, static_cast<int32_t>(count));
  auto index = indices.begin();
  for (int32_t value = 0; value < count; ++value) {
    int64_t offset = 0;
    for (int64_t extent : extents) {
      if (*index < 0 || *index >= extent)
        refuse("a sparse tensor of shape {0} has the index {1}", toString(shape), *index);
      offset = offset * extent + *index++;
    }
    sources[offset] = value;
  }
  return take(concat({values, builder.full(values.getType(), {1}, 0)}, 0),
              reshape(makeList(builder, ElementType::Int32, sources), shape), 0,
              OutOfRange::Impossible);
}

} // namespace modelc::onnx_import
