// RNN, GRU and LSTM. The product with the input is made for all steps at once, before the loop.
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Quantization.h"
#include "compiler/Import/Onnx/Operators.h"
#include "compiler/Support/ShapeRefusal.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <deque>

namespace modelc::onnx_import {
namespace {

using Activation = std::function<Tensor(const Tensor &)>;

class ActivationParser {
public:
  explicit ActivationParser(Node &n)
      : alphas(getList(n, "activation_alpha")), betas(getList(n, "activation_beta")) {}

  /// Each function that has parameters takes the next from their lists.
  Activation parse(llvm::StringRef given) {
    std::string name = given.lower();
    using X = const Tensor &;
    if (name == "relu" || name == "tanh" || name == "sigmoid" || name == "softplus")
      return name == "relu"       ? relu
             : name == "sigmoid"  ? sigmoid
             : name == "softplus" ? softplus
                                  : [](X x) { return tanh(x); };
    if (name == "softsign")
      return [](X x) { return x / (1 + abs(x)); };
    if (name == "leakyrelu")
      return [a = next(alphas, 0.01)](X x) { return where(x < 0, a * x, x); };
    if (name == "thresholdedrelu")
      return [a = next(alphas, 1)](X x) { return where(x > a, x, like(x, 0)); };
    if (name == "elu")
      return
          [a = next(alphas, 1)](X x) { return where(x < 0, a * expm1(minimum(x, like(x, 0))), x); };
    if (name == "affine")
      return [a = next(alphas, 1), b = next(betas, 0)](X x) { return a * x + b; };
    if (name == "scaledtanh")
      return [a = next(alphas, 1), b = next(betas, 1)](X x) { return a * tanh(b * x); };
    if (name == "hardsigmoid")
      return [a = next(alphas, 0.2), b = next(betas, 0.5)](X x) { return clip(a * x + b, 0, 1); };
    refuse("'{0}' is not an activation", given);
  }

private:
  static std::deque<double> getList(Node &n, std::string_view name) {
    std::vector<double> values = n.has(name) ? n.getFloats(name) : std::vector<double>();
    return {values.begin(), values.end()};
  }

  static double next(std::deque<double> &values, double fallback) {
    if (values.empty())
      return fallback;
    double value = values.front();
    values.pop_front();
    return value;
  }

  std::deque<double> alphas, betas;
};

/// One direction of a layer.
struct Cell {
  Node &n;
  int64_t direction;
  Size hidden;
  /// Float weights are [gates * hidden, hidden], and quantised ones are their transpose.
  Quantized weights;
  Tensor bias;
  std::vector<Activation> activations;

  Tensor gates(const Tensor &x, int64_t first, int64_t count = 1, int64_t axis = -1) const {
    return slice(x, axis, hidden * first, hidden * count);
  }
  Tensor recur(const Tensor &state, int64_t first, int64_t count) const {
    Tensor product =
        weights.scale
            ? gates(multiplyQuantized(quantizeDynamically(state), weights), first, count)
            : contract(state, {0, 2}, gates(weights.values, first, count, 0), {1, 2}, {0, 1});
    return product + gates(bias, first, count);
  }
  Tensor activate(size_t which, const Tensor &x) const {
    return activations[which](n.has("clip") ? clip(x, -n.getFloat("clip"), n.getFloat("clip")) : x);
  }
};

/// From the input's share of the gates, and the states, to the next states.
using Step = Tensors (*)(const Cell &, const Tensor &, const Tensors &);

Tensors stepRnn(const Cell &cell, const Tensor &input, const Tensors &state) {
  return {cell.activate(0, input + cell.recur(state[0], 0, 1))};
}

Tensors stepGru(const Cell &cell, const Tensor &input, const Tensors &state) {
  const Tensor &h = state[0];
  Tensor both = cell.activate(0, cell.gates(input, 0, 2) + cell.recur(h, 0, 2));
  Tensor update = cell.gates(both, 0), reset = cell.gates(both, 1);
  Tensor recalled = cell.n.getInt("linear_before_reset", 0) ? reset * cell.recur(h, 2, 1)
                                                            : cell.recur(reset * h, 2, 1);
  return {(1 - update) * cell.activate(1, cell.gates(input, 2) + recalled) + update * h};
}

Tensors stepLstm(const Cell &cell, const Tensor &input, const Tensors &state) {
  enum Gate : uint8_t { Input, Output, Forget, Candidate };
  Node &n = cell.n;
  Tensor all = input + cell.recur(state[0], 0, 4);
  auto open = [&](Gate gate, const Tensor &memory) {
    Tensor x = cell.gates(all, gate);
    if (n.hasInput(7))
      x = x +
          memory * cell.gates(reshape(slice(n[7], 0, cell.direction, 1), {cell.hidden * 3}), gate);
    return cell.activate(0, x);
  };
  Tensor write = open(Input, state[1]);
  Tensor keep = n.getInt("input_forget", 0) ? 1 - write : open(Forget, state[1]);
  Tensor memory = keep * state[1] + write * cell.activate(1, cell.gates(all, Candidate));
  return {open(Output, memory) * cell.activations[2](memory), memory};
}

struct Kind {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  Step step;
  /// Then the weights have scales and zero points, and each matmul quantises its other operand.
  bool isQuantized = false;
};

void checkInput(Node &n, size_t input, const Shape &shape) {
  if (n.hasInput(input))
    requireShape(n[input], shape, "input " + std::to_string(input));
}

/// `projected` is [steps, batch, gates * hidden]. A sequence that has ended keeps its state.
Trip runDirection(const Cell &cell, Step step, const Tensor &projected, const Tensors &initial,
                  bool backward) {
  Node &n = cell.n;
  const Size &steps = projected.getExtent(0);
  Tensor count = n.builder.known(ElementType::Int64, {}, {steps});
  Trip trip = repeat(n.builder, {.limit = count, .initial = initial},
                     [&](const Tensor &number, const Tensors &state) {
                       Tensor time = backward ? count - 1 - number : number;
                       Tensors next =
                           step(cell, take(projected, time, 0, OutOfRange::Impossible), state);
                       if (!n.hasInput(4))
                         return Trip{next, {next[0]}};
                       Tensor running = time < unsqueeze(castTo(n[4], ElementType::Int64), {1});
                       Tensor output = where(running, next[0], like(next[0], 0));
                       for (auto [value, before] : llvm::zip(next, state))
                         value = where(running, value, before);
                       return Trip{next, {output}};
                     });
  if (backward)
    trip.collected[0] = reverse(trip.collected[0], 0);
  return trip;
}

Results buildRecurrent(Node &n, const Kind &kind) {
  std::string direction = n.getChoice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = direction == "bidirectional" ? 2 : 1;
  bool batchFirst = n.getInt("layout", 0) != 0;
  auto swapBatch = [&](const Tensor &x) { return batchFirst ? transpose(x, {1, 0, 2}) : x; };
  n.ignore({"hidden_size", "output_sequence"});
  if (n[0].getRank() != 3)
    throw ShapeRefusal("the input needs three axes, but has the shape " +
                       toString(n[0].getShape()));
  Tensor x = swapBatch(n[0]);
  Size batch = x.getExtent(1), hidden = n[2].getExtent(kind.isQuantized ? -2 : -1);
  Size width = hidden * kind.gates;
  for (const auto &[input, depth] : {std::pair(1, x.getExtent(2)), std::pair(2, hidden)})
    checkInput(n, input,
               kind.isQuantized ? Shape{directions, depth, width}
                                : Shape{directions, width, depth});
  checkInput(n, 3, {directions, width * 2});
  checkInput(n, 4, {batch});
  for (size_t state = 0; state < kind.states; ++state)
    checkInput(n, 5 + state,
               batchFirst ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden});
  checkInput(n, 7, {directions, hidden * 3});
  std::vector<std::string> names =
      n.has("activations") ? n.getStrings("activations") : kind.activations;
  if (names.size() % kind.activations.size() != 0 || names.empty())
    refuse("it has {0} activations, but each direction needs {1}", names.size(),
           kind.activations.size());

  ActivationParser parser(n);
  std::vector<Tensors> outputs(1 + kind.states);
  for (int64_t side = 0; side < directions; ++side) {
    auto own = [&](const Tensor &both) { return squeeze(slice(both, 0, side, 1), {0}); };
    Tensor bias = n.hasInput(3) ? own(n[3]) : n.builder.full(x.getType(), {width * 2}, 0);
    auto getWeights = [&](size_t input) -> Quantized {
      if (!kind.isQuantized)
        return {own(n[input])};
      Tensor scales = n[6 + 2 * input], zeros = n[7 + 2 * input];
      for (const Tensor &parameter : {scales, zeros})
        requireShape(parameter,
                     scales.getRank() == 1 ? Shape{directions} : Shape{directions, width},
                     "a scale or a zero point");
      return {own(n[input]), own(scales), own(zeros)};
    };
    Cell cell{n, side, hidden, getWeights(2), slice(bias, 0, width, width)};
    for (size_t i = 0; i < kind.activations.size(); ++i)
      cell.activations.push_back(
          parser.parse(names[(side * kind.activations.size() + i) % names.size()]));
    Tensors initial;
    for (size_t input = 5; input < 5 + kind.states; ++input) {
      Shape shape = {batch, hidden};
      initial.push_back(n.hasInput(input) ? view(own(swapBatch(n[input])), shape, indicesOf(shape))
                                          : n.builder.full(x.getType(), shape, 0));
    }
    Tensor projected = kind.isQuantized ? multiplyQuantized(quantizeDynamically(x), getWeights(1))
                                        : contract(x, {0, 1, 3}, own(n[1]), {2, 3}, {0, 1, 2});
    projected = projected + slice(bias, 0, 0, width);
    Trip trip =
        runDirection(cell, kind.step, projected, initial, side == 1 || direction == "reverse");
    outputs[0].push_back(unsqueeze(trip.collected[0], {1}));
    for (size_t state = 0; state < kind.states; ++state)
      outputs[1 + state].push_back(unsqueeze(trip.carried[state], {0}));
  }
  Tensor sequence = concat(outputs[0], 1);
  Results results = batchFirst ? transpose(sequence, {2, 0, 1, 3}) : sequence;
  for (size_t state = 0; state < kind.states; ++state)
    results.push_back(swapBatch(concat(outputs[1 + state], 0)));
  return results;
}

} // namespace

Operators getRecurrentOperators() {
  return {
      {"DynamicQuantizeLSTM", 1,
       [](Node &n) {
         return buildRecurrent(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, stepLstm, true});
       },
       kMicrosoft},
      {"GRU", 7, [](Node &n) { return buildRecurrent(n, {3, 1, {"Sigmoid", "Tanh"}, stepGru}); }},
      {"LSTM", 7,
       [](Node &n) { return buildRecurrent(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, stepLstm}); }},
      {"RNN", 7, [](Node &n) { return buildRecurrent(n, {1, 1, {"Tanh"}, stepRnn}); }},
  };
}

} // namespace modelc::onnx_import
