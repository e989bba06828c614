#include "compiler/Builder/Interface/ModelPorts.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Interface/Images.h"
#include "compiler/Builder/Interface/StateSizes.h"
#include "compiler/Support/SizeNames.h"

#include "ShellWord.h"
#include "llvm/ADT/STLExtras.h"

namespace modelc {
namespace {

/// Visits the name and the declaration of each symbolic axis.
template <typename Input, typename Visit>
void forEachSymbol(Input &input, Visit visit) {
  for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis)
    if (std::holds_alternative<std::string>((*input.shape)[axis]))
      visit(getSymbolName(input, axis), (*input.shape)[axis]);
}

} // namespace

void releaseFixedSizes(std::vector<DeclaredInput> &inputs, const InputOverrides &overrides) {
  for (DeclaredInput &input : inputs)
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis)
      if (overrides.ranges.contains(input.name + "." + std::to_string(axis)))
        (*input.shape)[axis] = "";
}

ModelPorts::ModelPorts(Builder &builder, InputOverrides given,
                       const std::vector<DeclaredInput> &inputs,
                       const std::vector<std::string> &outputs)
    : builder(builder), overrides(std::move(given)),
      shared(overrides.shared ? *overrides.shared : alone),
      states(matchStates(overrides.states, getNames(inputs), outputs, shared)) {
  overrides.shared = &shared;
  shared.selectFlags(overrides, getNames(inputs), outputs);
  // A range counts as used even if a state or a picture makes it another size's.
  for (const DeclaredInput &input : inputs)
    forEachSymbol(input, [&](const std::string &name, auto &) {
      this->builder.getGraph().boundedNames.insert(name);
    });
  for (const DeclaredInput &input : inputs) {
    inputNames.insert(input.name);
    int roles = overrides.constants.contains(input.name) + overrides.images.contains(input.name) +
                (findState(input.name) != nullptr);
    if (roles > 1)
      refuse("input '{0}' can take only one of --const, --state and --image", input.name);
  }
}

State *ModelPorts::findState(const std::string &input) {
  auto found = std::ranges::find(states, input, &State::input);
  return found == states.end() ? nullptr : &*found;
}

void ModelPorts::includeStates(std::vector<std::string> &outputs) const {
  for (const State &state : states)
    if (!state.output.empty() && !llvm::is_contained(outputs, state.output))
      outputs.push_back(state.output);
}

std::vector<std::string> ModelPorts::listVaryingStates(const std::vector<DeclaredInput> &inputs) {
  std::vector<std::string> outputs;
  for (const DeclaredInput &input : inputs)
    if (const State *state = findState(input.name))
      forEachSymbol(input, [&](const auto &, auto &) { outputs.push_back(state->output); });
  return outputs;
}

void ModelPorts::prepareImage(const DeclaredInput &input) {
  const ImageOptions &options = overrides.images.at(input.name);
  for (const std::string &name : getImageParameterNames(input.name, options))
    if (inputNames.contains(name))
      refuse("--image would add an input '{0}', but the model has one already", name);
  for (const std::string &name : getImageSizeNames(input.name, options)) {
    pictureRanges.insert(overrides.ranges.extract(name));
    builder.getGraph().boundedNames.insert(name);
  }
  // A picture is a batch of one.
  if (input.shape && input.shape->size() == 4 &&
      std::holds_alternative<std::string>(input.shape->front()))
    overrides.ranges.try_emplace(getSymbolName(input, 0), Interval{1, 1});
  if (!options.isResized && !overrides.shapes.contains(input.name))
    forEachSymbol(input, [&](const std::string &name, auto &) {
      if (overrides.ranges.try_emplace(name, kDefaultPictureSide).second)
        noteDefaultRange(builder, name, kDefaultPictureSide);
    });
}

std::set<std::string> ModelPorts::findStateOnlySizes(const std::vector<DeclaredInput> &inputs) {
  std::set<std::string> names;
  for (const DeclaredInput &input : inputs)
    if (findState(input.name))
      forEachSymbol(input, [&](const std::string &name, auto &) { names.insert(name); });
  for (const DeclaredInput &input : inputs)
    if (!findState(input.name) && input.isKept)
      forEachSymbol(input, [&](const std::string &name, auto &) { names.erase(name); });
  std::erase_if(names, [&](const std::string &name) { return adopted.contains(name); });
  return names;
}

void ModelPorts::adoptStates(std::vector<DeclaredInput> &inputs) {
  std::map<std::string, DeclaredSize> renamed;
  for (DeclaredInput &input : inputs) {
    const State *state = findState(input.name);
    auto declared = shared.states.find(input.name);
    if (state && declared != shared.states.end()) {
      const Shape &shape = declared->second.shape;
      if (!input.shape)
        input.shape.emplace(shape.size(), "");
      for (size_t axis = 0; axis < std::min(shape.size(), input.shape->size()); ++axis) {
        std::string name = getSymbolName(shape[axis]);
        DeclaredSize size = name.empty() ? DeclaredSize(shape[axis].getConstantTerm()) : name;
        if (!std::holds_alternative<std::string>((*input.shape)[axis]))
          continue;
        renamed.emplace(getSymbolName(input, axis), size);
        overrides.ranges.erase(getSymbolName(input, axis));
        if (!name.empty())
          overrides.ranges[name] = shape[axis].getBounds();
        adopted.insert(name);
      }
      growing.insert(declared->second.growing.begin(), declared->second.growing.end());
    } else if (state && !state->foreignOutput.empty()) {
      auto written = shared.outputs.find(state->foreignOutput);
      shared.lackedOutput = shared.lackedOutput || written == shared.outputs.end();
      if (!input.shape && written != shared.outputs.end())
        input.shape.emplace(written->second.size(), "");
      for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
        if (!std::holds_alternative<std::string>((*input.shape)[axis]))
          continue;
        adopted.insert(getSymbolName(input, axis));
        if (written == shared.outputs.end() || axis >= written->second.size())
          continue;
        Interval bounds = written->second[axis].getBounds();
        overrides.ranges.try_emplace(getSymbolName(input, axis),
                                     Interval{std::max<int64_t>(bounds.min, 0), bounds.max});
      }
    }
  }
  for (DeclaredInput &input : inputs)
    forEachSymbol(input, [&](const std::string &name, DeclaredSize &size) {
      if (auto found = renamed.find(name); found != renamed.end())
        size = found->second;
    });
}

void ModelPorts::addReplacedStates(const std::vector<std::string> &names) {
  for (const auto &[input, declared] : shared.states) {
    if (!llvm::is_contained(names, declared.output) || findState(input))
      continue;
    states.push_back({.input = input, .output = declared.output, .isReplaced = true});
    addState(builder, states.back(), declared.type, declared.shape, declared.growing);
  }
}

void ModelPorts::tieStateSizes(std::vector<DeclaredInput> &inputs, const StateSizes &sizes) {
  for (const auto &[name, size] : sizes.tied) {
    auto range = overrides.ranges.extract(name);
    if (const auto *symbol = std::get_if<std::string>(&size)) {
      if (range)
        overrides.ranges.try_emplace(*symbol, range.mapped());
      continue;
    }
    if (range)
      refuse("--dim gives a range to '{0}', but no input has that size and no run changes it\n"
             "  note: fix it with --dim {1}=N",
             name, format::toShellWord(name));
    builder.note(llvm::formatv("no input has the size '{0}' of a state, so it is {1}; change it "
                               "with --dim {2}=N",
                               name, std::get<int64_t>(size), format::toShellWord(name)));
  }
  for (DeclaredInput &input : inputs)
    forEachSymbol(input, [&](const std::string &name, DeclaredSize &size) {
      if (auto tied = sizes.tied.find(name); tied != sizes.tied.end())
        size = tied->second;
    });
}

std::vector<Tensor> ModelPorts::addInputs(std::vector<DeclaredInput> inputs) {
  for (DeclaredInput &input : inputs) {
    input.isState = findState(input.name) != nullptr;
    input.isKept = input.isKept || input.isState;
    if (overrides.images.contains(input.name))
      prepareImage(input);
  }
  adoptStates(inputs);
  // The first guess is that a size which no input has grows.
  growing.merge(overrides.stateSizes ? std::set(overrides.stateSizes->growing)
                                     : findStateOnlySizes(inputs));
  if (overrides.stateSizes)
    tieStateSizes(inputs, *overrides.stateSizes);
  for (const DeclaredInput &input : inputs)
    forEachSymbol(input, [&](const std::string &name, auto &) { axisCounts[name] = 0; });
  for (const DeclaredInput &input : inputs)
    if (input.isState || overrides.images.contains(input.name))
      forEachSymbol(input, [&](const std::string &name, auto &) { axisCounts.erase(name); });
  return modelc::addInputs(builder, inputs, overrides, growing,
                           std::bind_front(&ModelPorts::addInput, this));
}

Shape ModelPorts::loosen(Shape shape) {
  for (Size &extent : shape) {
    auto count = axisCounts.find(getSymbolName(extent));
    if (!overrides.looseSizes || count == axisCounts.end() || count->second++ == 0)
      continue;
    std::string name = count->first + std::string(kLooseMark) + std::to_string(count->second - 1);
    const std::string &leader = builder.getGraph().looseSizes[name] =
        overrides.looseSizes->try_emplace(name, name).first->second;
    extent = Size::symbol(leader, extent.getBounds().min, extent.getMax());
  }
  return shape;
}

Tensor ModelPorts::addInput(const DeclaredInput &input, const Shape &shape) {
  if (State *state = findState(input.name)) {
    auto declared = shared.states.find(input.name);
    if (declared != shared.states.end() &&
        (declared->second.type != input.type || declared->second.shape != shape))
      refuse("state '{0}' is {1}{2} here, but {3}{4} in an earlier entry", input.name,
             getName(input.type), toString(shape), getName(declared->second.type),
             toString(declared->second.shape));
    return addState(builder, *state, input.type, shape, growing);
  }
  if (auto image = overrides.images.find(input.name); image != overrides.images.end())
    return addImageInput(builder, input.name, input.type, shape, image->second, pictureRanges);
  llvm::append_range(fedExtents, shape);
  Tensor fed = builder.addInput(input.name, input.type, loosen(shape));
  bool isCondition = overrides.condition && overrides.condition->first == input.name;
  return isCondition ? builder.full(input.type, shape, overrides.condition->second) : fed;
}

void ModelPorts::addOutputs(const std::vector<std::string> &names,
                            const std::vector<Tensor> &values) {
  std::vector<std::string> returned;
  std::set<std::string> taken;
  size_t declaredCount = states.size();
  addReplacedStates(names);
  for (State &state : states) {
    taken.insert(state.output);
    state.next =
        state.output.empty() ? state.old : values[llvm::find(names, state.output) - names.begin()];
    // That is how one side of a merged decoder says that it leaves a cache alone.
    if (overrides.condition && llvm::is_contained(state.next.getShape(), Size(0))) {
      state.foreignOutput = std::exchange(state.output, "");
      state.next = state.old;
    }
    // Its other side starts the caches anew.
    bool usesLength = false;
    countElements(state.next.getShape()).forEachLeaf([&](const Atom &leaf) {
      usesLength = usesLength || growing.contains(leaf.name);
    });
    state.isReplaced = state.isReplaced || (overrides.condition && !overrides.condition->second &&
                                            !usesLength && !state.output.empty());
    checkKind(state);
  }
  if (!overrides.stateSizes)
    if (std::optional<StateSizes> sizes =
            reviseStateSizes({states.begin(), states.begin() + std::ptrdiff_t(declaredCount)},
                             growing, fedExtents, adopted))
      throw ImportAgain{*sizes};
  for (const State &state : states) {
    SharedPorts::State declared{state.output + state.foreignOutput, state.old.getType(),
                                state.old.getShape()};
    for (const Size &extent : declared.shape)
      if (growing.contains(getSymbolName(extent)))
        declared.growing.insert(getSymbolName(extent));
    shared.states.try_emplace(state.input, declared).first->second.isWritten |=
        !state.output.empty();
  }
  for (auto [name, value] : llvm::zip(names, values))
    shared.outputs[name] = value.getShape();

  for (auto [name, value] : llvm::zip(names, values)) {
    if (!taken.insert(name).second)
      continue;
    returned.push_back(name);
    auto image = overrides.images.find(name);
    if (image != overrides.images.end() && !inputNames.contains(name))
      addImageOutput(name, value, image->second);
    else
      builder.addOutput(name, value);
  }
  for (const auto &[name, image] : overrides.images)
    if (!inputNames.contains(name) && !llvm::is_contained(returned, name))
      refuse("--image names '{0}', which is neither an input nor an output\n"
             "  note: the inputs are {1}, and the outputs are {2}",
             name, listNames({inputNames.begin(), inputNames.end()}), listNames(returned));
  updateStates(builder, states, growing);
  shared.returned = returned;
}

void ModelPorts::setQuantization(const std::string &name, float scale, int64_t zero) {
  if (overrides.images.contains(name))
    return;
  GraphState &graph = builder.getGraph();
  for (mlir::DictionaryAttr &entry :
       llvm::concat<mlir::DictionaryAttr>(graph.inputPorts, graph.outputPorts)) {
    auto port = entry.getAs<mlir::DictionaryAttr>(graph::kPortAttribute);
    if (!port || port.getAs<mlir::StringAttr>("name") != name)
      continue;
    mlir::NamedAttrList described(port);
    described.set("scale", graph.ops.getF32FloatAttr(scale));
    described.set("zero_point", graph.ops.getI64IntegerAttr(zero));
    entry = graph.ops.getDictionaryAttr(
        mlir::NamedAttribute(graph::kPortAttribute, graph.ops.getDictionaryAttr(described)));
  }
}

} // namespace modelc
