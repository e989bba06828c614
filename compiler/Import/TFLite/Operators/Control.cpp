// Branches, loops, calls and variables.
#include "compiler/Builder/Core/Control.h"
#include "compiler/Import/TFLite/GraphImporter.h"
#include "compiler/Import/TFLite/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {
namespace {

using enum ElementType;

/// The most trips that are counted at compile time. A longer loop asks its condition each time.
constexpr int64_t kMaxCountedTrips = 4096;

Tensors getArguments(Node &n, size_t first) {
  Tensors arguments;
  for (size_t input = first; input < n.countInputs(); ++input)
    arguments.push_back(n.getRaw(input));
  return arguments;
}

Results buildIf(Node &n) {
  const auto &options = n.get<IfOptions>();
  Variables &variables = n.graph.context.variables;
  Numbers defined = variables.listDefined();
  Tensors before;
  variables.append(defined, before);
  auto side = [&](int64_t subgraph) {
    return [&, subgraph] {
      Tensors restored = before;
      variables.takeBack(defined, restored);
      Tensors results = GraphImporter(n.graph.context, subgraph).call(getArguments(n, 1));
      variables.append(defined, results);
      return results;
    };
  };
  Tensors results = branch(n.getRaw(0), side(options.if_true()), side(options.if_false()));
  variables.takeBack(defined, results);
  return results;
}

class While {
public:
  explicit While(Node &n)
      : n(n), variables(n.graph.context.variables), initial(getArguments(n, 0)),
        condition(n.graph.context, n.get<WhileOptions>().condition()),
        body(n.graph.context, n.get<WhileOptions>().body()),
        parameters(toIntegers(body.subgraph.inputs())),
        results(toIntegers(body.subgraph.outputs())) {
    if (parameters.size() != initial.size() || results.size() != initial.size())
      refuse("its body does not take and give its {0} values", initial.size());
  }

  Results build() {
    std::optional<int64_t> trips = countTrips();
    if (!trips || !computesSizes())
      return runOnDevice(trips);
    Tensors values = initial;
    for (int64_t trip = 0; trip < *trips; ++trip)
      values = body.call(values);
    return values;
  }

private:
  Tensor ask(const Tensors &values) { return condition.evaluate(values, {0})[0]; }

  /// The positions of the values that the condition depends on, in any trip.
  Numbers findDeciding() const {
    std::set<int64_t> deciding;
    auto add = [&](const GraphImporter &graph, const Numbers &outputs) {
      std::set<int64_t> needed = graph.findNeeded(outputs, /*withEffects=*/false);
      size_t before = deciding.size();
      for (auto [position, tensor] : llvm::enumerate(toIntegers(graph.subgraph.inputs())))
        if (needed.contains(tensor) && position < initial.size())
          deciding.insert(static_cast<int64_t>(position));
      return deciding.size() > before;
    };
    for (bool grew = add(condition, toIntegers(condition.subgraph.outputs())); grew;) {
      Numbers outputs;
      for (int64_t position : deciding)
        outputs.push_back(results[position]);
      grew = add(body, outputs);
    }
    return {deciding.begin(), deciding.end()};
  }

  /// Plays the loop's counters through, if data and variables have no say in them.
  std::optional<int64_t> countTrips() {
    Numbers deciding = findDeciding();
    Tensors values = initial;
    for (int64_t trip = 0; trip <= kMaxCountedTrips && !readsVariables(deciding); ++trip) {
      auto known = castTo(reshape(ask(values), {}), Bool).getKnown();
      if (!known || !std::get<Size>(known->front()).isConstant())
        break;
      if (std::get<Size>(known->front()) == 0)
        return trip;
      Tensors next = body.evaluate(values, deciding);
      for (auto [position, value] : llvm::zip(deciding, next))
        values[position] = value;
    }
    return std::nullopt;
  }

  bool readsVariables(const Numbers &deciding) const {
    if (variables.all.empty())
      return false;
    Numbers outputs;
    for (int64_t position : deciding)
      outputs.push_back(results[position]);
    auto hasHandle = [](const GraphImporter &graph, const Numbers &wanted) {
      return llvm::any_of(graph.findNeeded(wanted, /*withEffects=*/false), [&](int64_t tensor) {
        return tensor != -1 && (graph.getInfo(tensor).type() == TensorType::RESOURCE ||
                                graph.getInfo(tensor).is_variable());
      });
    };
    return hasHandle(body, outputs) ||
           hasHandle(condition, toIntegers(condition.subgraph.outputs()));
  }

  /// The converter writes to a list of tensors with slices whose sizes follow the counter. Only an
  /// unrolled loop knows them.
  bool computesSizes() const {
    const ModelFile &file = n.graph.context.file;
    return body.subgraph.operations() &&
           llvm::any_of(*body.subgraph.operations(), [&](const Operation *operation) {
             Numbers inputs = toIntegers(operation->inputs());
             return file.getBuiltin(*operation) == Builtin::SLICE && inputs.size() == 3 &&
                    !file.isConstant(body.getInfo(inputs[2]));
           });
  }

  Results runOnDevice(std::optional<int64_t> trips) {
    // Weights and handles only pass through, and must stay what the compiler knows them as.
    Numbers changing, defined = variables.listDefined();
    for (int64_t position : allAxes(initial.size()))
      if (results[position] != parameters[position] &&
          body.getInfo(parameters[position]).type() != TensorType::RESOURCE)
        changing.push_back(position);
    auto pack = [&](const Tensors &values) {
      Tensors carried;
      for (int64_t position : changing)
        carried.push_back(values[position]);
      variables.append(defined, carried);
      return carried;
    };
    auto unpack = [&](Tensors carried) {
      variables.takeBack(defined, carried);
      Tensors values = initial;
      for (auto [position, value] : llvm::zip(changing, carried))
        values[position] = value;
      return values;
    };
    Loop loop{.initial = pack(initial)};
    if (trips)
      loop.limit = n.builder.known(Int64, {}, {Size(*trips)});
    else
      loop.start = ask(initial);
    Trip last = repeat(n.builder, loop, [&](const Tensor &, const Tensors &carried) {
      Tensors next = body.call(unpack(carried));
      return Trip{pack(next), {}, trips ? Tensor() : ask(next)};
    });
    return unpack(last.carried);
  }

  Node &n;
  Variables &variables;
  Tensors initial;
  GraphImporter condition, body;
  Numbers parameters, results;
};

Results buildComposite(Node &n) {
  const CompositeOptions *options = n.operation.more_options_as_CompositeOptions();
  if (!options)
    refuse("its options are missing");
  return GraphImporter(n.graph.context, options->subgraph()).call(getArguments(n, 0));
}

Variable &getVariable(Node &n) { return n.graph.context.variables[n.getInteger(0)]; }

Tensor buildRead(Node &n) {
  const Variable &variable = getVariable(n);
  if (!variable.value)
    refuse("variable '{0}' has no value here", variable.name);
  return variable.value;
}

} // namespace

Operators getControlOperators() {
  return {
      {"ASSIGN_VARIABLE",
       [](Node &n) {
         getVariable(n).value = n.getRaw(1);
         return Results();
       }},
      // It runs before the graph does, and gives the variables their first values.
      {"CALL_ONCE", [](Node &) { return Results(); }},
      {"IF", buildIf},
      {"READ_VARIABLE", buildRead},
      {"STABLEHLO_COMPOSITE", buildComposite},
      {"VAR_HANDLE",
       [](Node &n) {
         int64_t number = n.graph.context.variables.identify(n.get<VarHandleOptions>());
         return n.builder.known(Int32, {}, {Size(number)});
       }},
      {"WHILE", [](Node &n) { return While(n).build(); }},
  };
}

} // namespace modelc::tflite
