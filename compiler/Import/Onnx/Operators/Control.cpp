#include "compiler/Builder/Core/Control.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

Results buildIf(Node &n) {
  n.ignore({"then_branch", "else_branch"});
  return branch(
      n[0], [&] { return n.buildGraph("then_branch", {}); },
      [&] { return n.buildGraph("else_branch", {}); });
}

Trip splitResults(Tensors results, size_t carried) {
  if (results.size() < carried)
    refuse("its body gives {0} results, but {1} are carried", results.size(), carried);
  Tensors collected(results.begin() + static_cast<ptrdiff_t>(carried), results.end());
  results.resize(carried);
  return {results, collected};
}

Results joinResults(Trip trip) {
  llvm::append_range(trip.carried, trip.collected);
  return trip.carried;
}

Results buildLoop(Node &n) {
  Loop loop{n.hasInput(0) ? n[0] : Tensor(), n.hasInput(1) ? n[1] : Tensor()};
  for (size_t input = 2; n.hasInput(input); ++input)
    loop.initial.push_back(n[input]);
  return joinResults(repeat(n.builder, loop, [&](const Tensor &number, const Tensors &carried) {
    Tensors arguments = {number, n.builder.full(ElementType::Bool, {}, 1)};
    llvm::append_range(arguments, carried);
    Trip trip = splitResults(n.buildGraph("body", arguments), carried.size() + 1);
    trip.goOn = trip.carried.front();
    trip.carried.erase(trip.carried.begin());
    return trip;
  }));
}

Tensor reverseIf(bool reversed, const Tensor &x, int64_t axis) {
  return reversed ? reverse(x, axis) : x;
}

Axes getEach(Node &n, std::string_view name, size_t count) {
  Axes values = n.getInts(name, Axes(count));
  if (values.size() != count)
    refuse("'{0}' has {1} values, but {2} are needed", name, values.size(), count);
  return values;
}

size_t countScanned(Node &n, size_t inputs) {
  int64_t count = n.getInt("num_scan_inputs");
  if (count < 1 || std::cmp_greater(count, inputs))
    refuse("num_scan_inputs is {0}, but there are {1} inputs", count, inputs);
  return count;
}

/// The last of `inputs` are scanned along `axes`. What is collected has the steps first.
Trip scan(Node &n, const Tensors &inputs, const Axes &axes, const Axes &directions) {
  auto first = inputs.end() - std::ssize(axes);
  Tensors scanned(first, inputs.end());
  Size length = scanned[0].getExtent(axes[0]);
  for (auto [x, axis, direction] : llvm::zip(scanned, axes, directions)) {
    n.builder.requireEqual(x.getExtent(axis), length, "the scanned inputs differ in length");
    x = reverseIf(direction != 0, x, axis);
  }
  Loop loop{.limit = n.builder.sizes({length}), .initial = {inputs.begin(), first}};
  return repeat(n.builder, loop, [&](const Tensor &step, Tensors arguments) {
    for (auto [x, axis] : llvm::zip(scanned, axes))
      arguments.push_back(take(x, step, axis, OutOfRange::Impossible));
    return splitResults(n.buildGraph("body", arguments), loop.initial.size());
  });
}

Results buildScan(Node &n) {
  size_t count = countScanned(n, n.getInputs().size());
  Trip trip = scan(n, n.getInputs(), getEach(n, "scan_input_axes", count),
                   getEach(n, "scan_input_directions", count));
  for (auto [x, axis, direction] :
       llvm::zip(trip.collected, getEach(n, "scan_output_axes", trip.collected.size()),
                 getEach(n, "scan_output_directions", trip.collected.size()))) {
    Axes order = allAxes(x.getRank());
    std::rotate(order.begin(), order.begin() + 1, order.begin() + x.resolveAxis(axis) + 1);
    x = transpose(reverseIf(direction != 0, x, 0), order);
  }
  return joinResults(trip);
}

/// In opset 8 every input has a batch axis in front.
Results buildBatchedScan(Node &n) {
  if (n.hasInput(0))
    refuse("sequence_lens is not supported");
  Tensors inputs = {n[1]};
  while (n.hasInput(inputs.size() + 1))
    inputs.push_back(n[inputs.size() + 1]);
  size_t count = countScanned(n, inputs.size());
  for (const Tensor &x : inputs)
    n.builder.requireEqual(x.getExtent(0), n[1].getExtent(0), "the inputs differ in batch size");
  auto scanOne = [&](const Tensor &item, const Tensors &) {
    Tensors parts;
    for (const Tensor &x : inputs)
      parts.push_back(take(x, item, 0, OutOfRange::Impossible));
    return Trip{.collected =
                    joinResults(scan(n, parts, Axes(count), getEach(n, "directions", count)))};
  };
  return repeat(n.builder, {.limit = n.builder.sizes({n[1].getExtent(0)})}, scanOne).collected;
}

} // namespace

Operators getControlOperators() {
  return {
      {"Identity", 1, [](Node &n) { return n[0]; }},
      {"If", 1, buildIf},
      {"Loop", 1, buildLoop},
      {"Scan", 8, buildBatchedScan},
      {"Scan", 9, buildScan},
  };
}

} // namespace modelc::onnx_import
