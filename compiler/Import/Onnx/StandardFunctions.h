// The operators that the ONNX standard itself defines in terms of others.
#pragma once

#include "compiler/Import/Onnx/Node.h"

#include "onnx/onnx_pb.h"

namespace modelc::onnx_import {

/// The newest version of the default domain that the ONNX library knows.
int64_t getNewestOpset();

bool hasStandardFunction(const std::string &domain, const std::string &name, int64_t opset);

/// The operator's body, with the standard's attribute defaults as its own. Some bodies depend on
/// the node's attributes and input types.
onnx::FunctionProto expandStandardFunction(const onnx::NodeProto &node, const std::string &domain,
                                           int64_t opset, const std::vector<Tensor> &inputs,
                                           const Node::Attributes &attributes);

} // namespace modelc::onnx_import
