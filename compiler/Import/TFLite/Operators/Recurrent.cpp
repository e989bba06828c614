// Operators that keep a state in variable tensors. They compute in floats, whatever is quantised.
#include "compiler/Builder/Core/Control.h"
#include "compiler/Import/TFLite/GraphImporter.h"
#include "compiler/Import/TFLite/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {
namespace {

using Step = std::function<Tensors(const Tensor &projected, const Tensors &state)>;

/// `weights` are [outputs, inputs].
Tensor project(const Tensor &x, const Tensor &weights) {
  return matmul(x, transpose(weights, {1, 0}));
}

Tensor clipUnlessZero(const Tensor &x, float bound) {
  return bound > 0 ? clip(x, -bound, bound) : x;
}

/// A state has the batch that the file declares, and a symbolic batch must be that one.
Tensor loadState(Node &n, size_t input, const Shape &shape) { return reshape(n[input], shape); }

void storeState(Node &n, size_t input, const Tensor &value) {
  const TensorInfo &info = n.getInputInfo(input);
  if (!info.is_variable())
    refuse("input {0} must be a variable", input);
  Tensor next = reshape(value, n.getRaw(input).getShape());
  Variables &variables = n.graph.context.variables;
  variables[variables.identify(info)].value =
      Scales(info) ? toCodes(next, Scales(info), getElementType(info)) : next;
}

/// Runs over [steps, batch, width], and gives the first state at every step.
Tensor scan(Node &n, const Tensor &projected, const std::vector<size_t> &stateInputs,
            const Shape &widths, bool backward, const Step &step) {
  Tensors initial;
  for (auto [input, width] : llvm::zip(stateInputs, widths))
    initial.push_back(loadState(n, input, {projected.getExtent(1), width}));
  Tensor count = n.builder.known(ElementType::Int64, {}, {projected.getExtent(0)});
  Trip trip = repeat(n.builder, {.limit = count, .initial = initial},
                     [&](const Tensor &number, const Tensors &state) {
                       Tensor time = backward ? count - 1 - number : number;
                       Tensors next = step(take(projected, time, 0, OutOfRange::Impossible), state);
                       return Trip{next, {next[0]}};
                     });
  for (auto [input, value] : llvm::zip(stateInputs, trip.carried))
    storeState(n, input, value);
  return backward ? reverse(trip.collected[0], 0) : trip.collected[0];
}

/// Between the operator's layout and [steps, batch, width], in either direction.
Tensor orient(const Tensor &x, bool timeMajor) {
  if (x.getRank() != 3)
    refuse("the input needs three axes, but has the shape {0}", toString(x.getShape()));
  return timeMajor ? x : transpose(x, {1, 0, 2});
}

/// One direction of an LSTM. Its inputs start at `weights`: four input weights, four recurrent
/// ones, three peepholes, four biases and the projection's two.
struct Lstm {
  enum Gate : uint8_t { Input, Forget, Cell, Output };
  enum Offset : uint8_t { Recurrent = 4, Peepholes = 8, Biases = 11, Projection = 15 };

  Node &n;
  size_t weights, states;
  std::optional<size_t> norms;
  Activation activation;
  float cellClip, projectionClip;

  /// With no input gate, what is forgotten is replaced.
  size_t getFirstGate() const { return n.has(weights + Input) ? Input : Forget; }

  Tensor joinGates(size_t offset) const {
    Tensors parts;
    for (size_t gate = getFirstGate(); gate <= Output; ++gate)
      parts.push_back(n[weights + offset + gate]);
    return concat(parts, 0);
  }

  Tensors step(const Tensor &sums, const Tensor &memory) const {
    const Size &units = memory.getExtent(1);
    auto open = [&](Gate gate, const Tensor &seen) {
      Tensor x = slice(sums, 1, units * static_cast<int64_t>(gate - getFirstGate()), units);
      if (size_t peephole = weights + Peepholes + std::min<size_t>(gate, 2);
          gate != Cell && n.has(peephole))
        x = x + seen * n[peephole];
      constexpr double kEpsilon = 1e-8;
      if (norms && n.has(*norms + gate))
        x = standardize(x, {1}, kEpsilon).result * n[*norms + gate];
      x = x + n[weights + Biases + gate];
      return gate == Cell ? activate(x, activation) : sigmoid(x);
    };
    Tensor keep = open(Forget, memory);
    Tensor write = getFirstGate() == Input ? open(Input, memory) : 1 - keep;
    Tensor next = clipUnlessZero(keep * memory + write * open(Cell, memory), cellClip);
    Tensor output = open(Output, next) * activate(next, activation);
    if (n.has(weights + Projection)) {
      output = project(output, n[weights + Projection]);
      if (n.has(weights + Projection + 1))
        output = output + n[weights + Projection + 1];
      output = clipUnlessZero(output, projectionClip);
    }
    return {output, next};
  }

  Tensor run(const Tensor &x, bool backward) const {
    Tensor recurrent = joinGates(Recurrent), projected = project(x, joinGates(0));
    Size units = n.getRaw(weights + Output).getExtent(0);
    n.builder.requireEqual(projected.getExtent(2), units * static_cast<int64_t>(4 - getFirstGate()),
                           "its gates differ in size");
    return scan(n, projected, {states, states + 1}, {recurrent.getExtent(1), units}, backward,
                [&](const Tensor &input, const Tensors &state) {
                  return step(input + project(state[0], recurrent), state[1]);
                });
  }
};

template <typename Options>
Lstm describeLstm(Node &n, size_t weights, size_t states, std::optional<size_t> norms) {
  const auto &o = n.get<Options>();
  return {n, weights, states, norms, o.activation(), o.cell_clip(), o.projection_clip()};
}

Tensor buildLstmCell(Node &n) {
  if (n.get<LSTMOptions>().kernel() != 0)
    refuse("only the full kernel is supported");
  Tensor x = orient(unsqueeze(n[0], {0}), /*timeMajor=*/true);
  return squeeze(describeLstm<LSTMOptions>(n, 1, 18, 20).run(x, /*backward=*/false), {0});
}

Tensor buildLstm(Node &n) {
  const auto &options = n.get<UnidirectionalSequenceLSTMOptions>();
  if (options.diagonal())
    refuse("diagonal recurrent weights are not supported");
  Lstm lstm = describeLstm<UnidirectionalSequenceLSTMOptions>(n, 1, 18, 20);
  return orient(lstm.run(orient(n[0], options.time_major()), /*backward=*/false),
                options.time_major());
}

Results buildBidirectionalLstm(Node &n) {
  using Options = BidirectionalSequenceLSTMOptions;
  constexpr size_t kAuxiliaryInput = 39;
  if (n.has(kAuxiliaryInput))
    refuse("an auxiliary input is not supported");
  bool timeMajor = n.get<Options>().time_major();
  Tensor x = orient(n[0], timeMajor);
  Results both = {orient(describeLstm<Options>(n, 1, 35, {}).run(x, false), timeMajor),
                  orient(describeLstm<Options>(n, 18, 37, {}).run(x, true), timeMajor)};
  return n.get<Options>().merge() ? Results(concat(both, 2)) : both;
}

Tensor runRnn(Node &n, const Tensor &x, Activation activation) {
  Tensor projected = project(x, n[1]) + n[3];
  return scan(n, projected, {4}, {projected.getExtent(2)}, /*backward=*/false,
              [&](const Tensor &input, const Tensors &state) {
                return Tensors{activate(input + project(state[0], n[2]), activation)};
              });
}

/// Each filter remembers its last results, and weighs them over time.
Tensor buildSvdf(Node &n) {
  const auto &options = n.get<SVDFOptions>();
  Tensor features = project(n[0], n[1]), timeWeights = n[2];
  Size batch = features.getExtent(0), filters = features.getExtent(1);
  Size memory = timeWeights.getExtent(1);
  requireShape(timeWeights, {filters, memory}, "the time weights");
  Tensor past = sliceBetween(loadState(n, 4, {batch, filters, memory}), 2, 1, memory, 1);
  Tensor state = concat({past, unsqueeze(features, {2})}, 2);
  storeState(n, 4, state);
  Tensor grouped = reshapeInferring(state * timeWeights, {batch, -1, memory * options.rank()});
  Tensor sums = reduceWindow(Reduction::Sum, grouped, 1);
  return activate(n.has(3) ? sums + n[3] : sums, options.activation());
}

} // namespace

Operators getRecurrentOperators() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", buildBidirectionalLstm},
      {"LSTM", buildLstmCell},
      {"RNN",
       [](Node &n) {
         Tensor x = orient(unsqueeze(n[0], {0}), /*timeMajor=*/true);
         return squeeze(runRnn(n, x, n.get<RNNOptions>().activation()), {0});
       }},
      {"SVDF", buildSvdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", buildLstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN",
       [](Node &n) {
         const auto &o = n.get<SequenceRNNOptions>();
         return orient(runRnn(n, orient(n[0], o.time_major()), o.activation()), o.time_major());
       }},
  };
}

} // namespace modelc::tflite
