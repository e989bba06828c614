// A verified TFLite file, and its constants.
#pragma once

#include "compiler/Builder/Core/Builder.h"
#include "compiler/Import/TFLite/TFLite_generated.h"

namespace modelc::tflite {

/// The elements of a vector, which the file may leave out.
template <typename T>
std::vector<int64_t> toIntegers(const flatbuffers::Vector<T> *list) {
  return list ? std::vector<int64_t>(list->begin(), list->end()) : std::vector<int64_t>();
}

inline std::string toText(const flatbuffers::String *text) { return text ? text->str() : ""; }

/// Refuses a number that the list lacks. `what` is such as "tensor".
template <typename T>
const T &getItem(const flatbuffers::Vector<flatbuffers::Offset<T>> *list, int64_t number,
                 const char *what) {
  if (!list || number < 0 || number >= list->size())
    refuse("the file is damaged: there is no {0} {1}", what, number);
  return *list->Get(static_cast<uint32_t>(number));
}

ElementType getElementType(const TensorInfo &info);

/// The linear quantisation of a tensor of integers. Both lists are empty where there is none.
struct Scales {
  explicit Scales(const TensorInfo &info);
  explicit operator bool() const { return !scales.empty(); }
  bool operator==(const Scales &) const = default;

  std::vector<float> scales;
  std::vector<int64_t> zeros;
  int64_t axis = 0;
};

class ModelFile {
public:
  explicit ModelFile(Bytes bytes);

  const Model &getModel() const { return *model; }
  const Subgraph &getSubgraph(int64_t number) const {
    return getItem(model->subgraphs(), number, "subgraph");
  }
  Builtin getBuiltin(const Operation &operation) const;
  /// Such as "CONV_2D", or a custom operator's own name.
  std::string getKind(const Operation &operation) const;

  bool isConstant(const TensorInfo &info) const { return !getData(info).empty(); }
  /// A sparse tensor is made dense.
  Tensor readConstant(Builder &builder, const TensorInfo &info) const;

private:
  std::string_view getData(const TensorInfo &info) const;

  Bytes file;
  const Model *model;
};

} // namespace modelc::tflite
