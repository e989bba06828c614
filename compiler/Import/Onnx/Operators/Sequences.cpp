// Sequences and optionals.
#include "compiler/Builder/Core/Sequence.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

constexpr int64_t kMaxItems = 4096;

/// An empty optional is a list of one null tensor. A full one is just its value, since the standard
/// lets either stand for the other.
bool isEmptyOptional(const Tensor &value) {
  return value.asList() && value.asList()->size() == 1 && !value.asList()->front();
}

bool isPresent(Node &n) { return n.hasInput(0) && !isEmptyOptional(n[0]); }

Tensors getItems(Node &n) { return Sequence(n[0]).getItems(); }

/// `last` is the highest position allowed, and the default.
int64_t getPosition(Node &n, size_t input, int64_t count, int64_t last) {
  std::vector<int64_t> given = n.hasInput(input) ? n.getIntegers(input) : Axes{last};
  if (given.size() != 1 || given[0] < -count || given[0] > last)
    refuse("the position is out of range for a sequence of {0}", count);
  return given[0] < 0 ? given[0] + count : given[0];
}

Tensor buildInsert(Node &n) {
  if (!n.hasInput(2))
    return Sequence(n[0]).append(n[1]);
  Tensors items = getItems(n);
  items.insert(items.begin() + getPosition(n, 2, std::ssize(items), std::ssize(items)), n[1]);
  return n.builder.list(items);
}

Tensor buildErase(Node &n) {
  Tensors items = getItems(n);
  items.erase(items.begin() + getPosition(n, 1, std::ssize(items), std::ssize(items) - 1));
  return n.builder.list(items);
}

Tensor buildConcat(Node &n) {
  Sequence items(n[0]);
  return n.getInt("new_axis", 0) ? items.stack(n.getInt("axis")) : items.join(n.getInt("axis"));
}

/// For a number of parts that is not a constant.
Tensor splitLazily(Node &n, int64_t axis, bool dropsAxis) {
  Tensor x = n[0], parts = n.hasInput(1) ? castTo(n[1], ElementType::Int64) : n.builder.sizes({1});
  const Size &extent = x.getExtent(axis);
  if (!isAllOnes(parts)) {
    if (parts.getRank() == 1)
      return Sequence::fromJoined(x, axis, parts);
    Size each = computeSizes(parts, "part", {.least = 1, .most = extent.getMax()})[0];
    Shape count = {ceilDiv(extent, each)};
    return Sequence::fromJoined(
        x, axis,
        n.builder.fromIndices(ElementType::Int64, count,
                              min(each, extent - indicesOf(count)[0] * each)));
  }
  if (n.hasInput(1) && parts.getRank() == 1)
    n.builder.requireEqual(parts.getExtent(0), extent,
                           "the parts do not add up to " + extent.str());
  Axes order = allAxes(x.getRank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  Tensor stack = transpose(x, order);
  return Sequence::fromStack(dropsAxis ? stack : unsqueeze(stack, {axis + 1}));
}

Tensor buildSplit(Node &n) {
  int64_t axis = n.getInt("axis", 0);
  bool dropsAxis = !n.getInt("keepdims", 1) && !n.hasInput(1);
  Size extent = n[0].getExtent(axis);
  if (n.hasInput(1) && !n[1].getKnown())
    return splitLazily(n, n[0].resolveAxis(axis), dropsAxis);
  Shape parts = n.hasInput(1) ? n.getShape(1) : Shape{1};
  if (!n.hasInput(1) || n[1].getRank() == 0) {
    Size each = parts[0];
    std::optional<int64_t> count = ceilDiv(extent, each).asConstant();
    if (!count || *count > kMaxItems)
      return splitLazily(n, n[0].resolveAxis(axis), dropsAxis);
    parts.clear();
    for (int64_t i = 0; i < *count; ++i)
      parts.push_back(min(each, extent - each * i));
  }
  Tensors items;
  Size start;
  std::string mismatch = "cannot split " + extent.str() + " into " + toString(parts);
  for (const Size &part : parts) {
    n.builder.require(extent - start - part, mismatch);
    Tensor item = slice(n[0], axis, start, part);
    items.push_back(dropsAxis ? squeeze(item, {axis}) : item);
    start = start + part;
  }
  n.builder.requireEqual(start, extent, mismatch);
  return n.builder.list(items);
}

Results buildMap(Node &n) {
  n.ignore({"body"});
  size_t count = getItems(n).size();
  std::vector<Tensors> lists(n.countOutputs());
  for (size_t i = 0; i < count; ++i) {
    Tensors arguments = n.getInputs();
    for (Tensor &argument : arguments) {
      if (argument.asList() && Sequence(argument).getItems().size() != count)
        refuse("the sequences differ in length");
      argument = argument.asList() ? Tensor((*argument.asList())[i]) : argument;
    }
    Tensors results = n.buildGraph("body", arguments);
    if (results.size() != lists.size())
      refuse("its body gives {0} results for {1} outputs", results.size(), lists.size());
    for (auto [list, result] : llvm::zip(lists, results))
      list.push_back(result);
  }
  Results results;
  for (const Tensors &items : lists)
    results.push_back(n.builder.list(items));
  return results;
}

} // namespace

Operators getSequenceOperators() {
  return {
      {"ConcatFromSequence", 11, buildConcat},
      {"Optional", 15,
       [](Node &n) {
         n.ignore({"type"});
         return n.hasInput(0) ? n[0] : n.builder.list({Tensor()});
       }},
      {"OptionalGetElement", 15,
       [](Node &n) {
         if (!isPresent(n))
           refuse("the optional is empty");
         return n[0];
       }},
      {"OptionalHasElement", 15,
       [](Node &n) { return n.builder.full(ElementType::Bool, {}, isPresent(n)); }},
      {"SequenceAt", 11, [](Node &n) { return Sequence(n[0]).at(n[1]); }},
      {"SequenceConstruct", 11, [](Node &n) { return n.builder.list(n.getInputs()); }},
      {"SequenceEmpty", 11,
       [](Node &n) {
         n.ignore({"dtype"});
         return n.builder.list({});
       }},
      {"SequenceErase", 11, buildErase},
      {"SequenceInsert", 11, buildInsert},
      {"SequenceLength", 11,
       [](Node &n) {
         return n.builder.known(ElementType::Int64, {}, {Sequence(n[0]).getLength()});
       }},
      {"SequenceMap", 17, buildMap},
      {"SplitToSequence", 11, buildSplit},
  };
}

} // namespace modelc::onnx_import
