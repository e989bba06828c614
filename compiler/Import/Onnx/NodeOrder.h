#pragma once

#include "onnx/onnx_pb.h"

#include <set>

namespace modelc::onnx_import {

/// Its inputs, and the outer names that its subgraphs capture.
std::set<std::string_view> getNeededNames(const onnx::NodeProto &node);

/// The nodes that `outputs` need, each after those that it needs, and otherwise in the file's
/// order. Refuses a cycle, and a name that two nodes define.
std::vector<const onnx::NodeProto *>
orderNodes(const google::protobuf::RepeatedPtrField<onnx::NodeProto> &nodes,
           const std::vector<std::string> &outputs);

} // namespace modelc::onnx_import
