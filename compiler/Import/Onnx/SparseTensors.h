#pragma once

#include "compiler/Import/Onnx/ModelFile.h"

namespace modelc::onnx_import {

/// The dense constant that a sparse one stands for.
Tensor readSparseTensor(Builder &builder, ModelFile &file, const onnx::SparseTensorProto &tensor);

} // namespace modelc::onnx_import
