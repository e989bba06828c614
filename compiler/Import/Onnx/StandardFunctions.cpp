#include "compiler/Import/Onnx/StandardFunctions.h"

#include "compiler/Import/Onnx/ModelFile.h"

#include "onnx/defs/schema.h"

namespace modelc::onnx_import {
namespace {

const onnx::OpSchema *findSchema(const std::string &domain, const std::string &name,
                                 int64_t opset) {
  return onnx::OpSchemaRegistry::Schema(name, static_cast<int>(opset), domain);
}

onnx::TypeProto describe(const Tensor &tensor) {
  onnx::TypeProto type;
  if (!tensor)
    return type;
  type.mutable_tensor_type()->set_elem_type(getElementCode(tensor.getType()));
  onnx::TensorShapeProto *shape = type.mutable_tensor_type()->mutable_shape();
  for (const Size &extent : tensor.getShape()) {
    onnx::TensorShapeProto::Dimension *axis = shape->add_dim();
    if (extent.isConstant())
      axis->set_dim_value(extent.getConstantTerm());
  }
  return type;
}

} // namespace

int64_t getNewestOpset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance()
      .Map()
      .at(onnx::ONNX_DOMAIN)
      .second;
}

bool hasStandardFunction(const std::string &domain, const std::string &name, int64_t opset) {
  const onnx::OpSchema *schema = findSchema(domain, name, opset);
  return schema && (schema->HasFunction() || schema->HasContextDependentFunction());
}

onnx::FunctionProto expandStandardFunction(const onnx::NodeProto &node, const std::string &domain,
                                           int64_t opset, const std::vector<Tensor> &inputs,
                                           const Node::Attributes &attributes) {
  const onnx::OpSchema *schema = findSchema(domain, node.op_type(), opset);
  onnx::NodeProto resolved = node;
  resolved.clear_attribute();
  for (const auto &[name, attribute] : attributes) {
    *resolved.add_attribute() = *attribute;
    resolved.mutable_attribute()->rbegin()->set_name(name);
  }
  onnx::FunctionProto function;
  // The library's builders trust that the node fits its schema.
  try {
    schema->Verify(resolved);
    std::vector<onnx::TypeProto> types;
    std::ranges::transform(inputs, std::back_inserter(types), describe);
    if (const onnx::FunctionProto *fixed = schema->GetFunction())
      function = *fixed;
    else if (!schema->BuildContextDependentFunction(
                 onnx::FunctionBodyBuildContextImpl(resolved, types), function))
      refuse("its attributes or input types are not valid");
  } catch (const std::exception &error) {
    throw Refusal(llvm::StringRef(error.what()).split('\n').first.str());
  }
  for (const auto &[name, attribute] : schema->attributes())
    if (attribute.default_value.type() != onnx::AttributeProto::UNDEFINED)
      *function.add_attribute_proto() = attribute.default_value;
  return function;
}

} // namespace modelc::onnx_import
