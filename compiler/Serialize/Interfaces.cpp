#include "compiler/Serialize/Interfaces.h"

#include "compiler/Serialize/ProgramWriter.h"
#include "compiler/Support/ElementType.h"
#include "compiler/Support/HostSizes.h"
#include "compiler/Support/StateStorage.h"
#include "compiler/Support/TexelFormats.h"

#include "llvm/ADT/MapVector.h"

#include <set>

using namespace mlir;

namespace modelc {
namespace {

void writePorts(ArrayRef<Attribute> ports, ExpressionTable &expressions,
                std::vector<std::unique_ptr<schema::TensorT>> &tensors) {
  for (Attribute each : ports) {
    auto port = cast<DictionaryAttr>(each);
    schema::TensorT &tensor = appendTable(tensors);
    tensor.name = port.getAs<StringAttr>("name").str();
    tensor.type = static_cast<schema::ElementType>(
        *parseElementType(port.getAs<StringAttr>("type").getValue()));
    for (const Size &extent : port.getAs<base::ShapeAttr>("shape").getSizes())
      tensor.shape.push_back(expressions.add(extent));
    if (auto format = port.getAs<StringAttr>(kTexelFormat))
      tensor.image_format = findTexelFormat(format.getValue())->vulkanFormat;
    if (auto slot = port.getAs<IntegerAttr>(kTexelSlot))
      tensor.image_slot = static_cast<uint8_t>(slot.getInt());
    if (auto scale = port.getAs<FloatAttr>("scale")) {
      tensor.scale = scale.getValue().convertToFloat();
      tensor.zero_point = static_cast<int32_t>(port.getAs<IntegerAttr>("zero_point").getInt());
    }
  }
}

Shape getPortShape(DictionaryAttr port, StringRef key = "shape") {
  return port.getAs<base::ShapeAttr>(port.contains(key) ? key : "shape").getSizes();
}

/// Each state's first description, by its name, in the bundle's order.
llvm::MapVector<Attribute, Attribute> listStates(ModuleOp program) {
  llvm::MapVector<Attribute, Attribute> states;
  for (auto entry : program.getOps<schedule::EntryOp>())
    for (auto state : entry.getStates().getAsRange<DictionaryAttr>())
      states.insert({state.get("name"), state});
  return states;
}

/// A state's size needs a Growth unless the inputs give it, and no other entry could disagree.
void writeGrowths(schedule::EntryOp entry, ExpressionTable &expressions, schema::BundleT &bundle) {
  // Where states differ in what they need of one symbol, the later of these wins.
  enum class Need : uint8_t { Replace, Keep, Grow };
  std::set<Size, SizeOrder> given;
  for (auto input : entry.getInputs().getAsRange<DictionaryAttr>())
    for (const Size &extent : getPortShape(input))
      given.insert(extent);
  bool isAlone = llvm::hasSingleElement(entry->getBlock()->getOps<schedule::EntryOp>());
  std::map<Size, std::pair<Need, Size>, SizeOrder> growths;
  for (auto state : entry.getStates().getAsRange<DictionaryAttr>())
    for (auto [before, after] : llvm::zip(getPortShape(state), getPortShape(state, "next"))) {
      bool isKept = state.contains(kStateIsKept);
      Need need = state.contains(kStateIsReplaced) ? Need::Replace
                  : before != after                ? Need::Grow
                  : !given.contains(before) || (isKept && state.contains(kStateIsShared))
                      ? Need::Keep
                      : Need::Replace;
      if (before.isConstant() || (need == Need::Replace && (isAlone || isKept)))
        continue;
      auto &known = growths.try_emplace(before, need, after).first->second;
      known = need > known.first ? std::pair(need, after) : known;
    }
  for (const auto &[before, change] : growths) {
    schema::GrowthT &growth = appendTable(bundle.growths);
    growth.symbol = expressions.addSymbol(before);
    growth.next = expressions.add(change.second);
    growth.replaces = change.first == Need::Replace;
  }
}

void writeHostSize(ArrayAttr size, uint32_t firstInput, ExpressionTable &expressions,
                   schema::ComputedSymbolT &computed) {
  std::vector<uint32_t> nodes;
  for (Attribute node : size.getValue().drop_front()) {
    if (auto formula = dyn_cast<base::SizeAttr>(node)) {
      nodes.push_back(expressions.add(formula.getValue()));
      continue;
    }
    ArrayRef<int64_t> parts = cast<DenseI64ArrayAttr>(node);
    auto op = static_cast<schema::Operator>(parts[0]);
    nodes.push_back(op == schema::Operator::Element
                        ? expressions.append(op, firstInput + parts[1], parts[2])
                        : expressions.append(op, 0, nodes[parts[1]], nodes[parts[2]]));
  }
  computed.symbol = expressions.addSymbol(cast<base::SizeAttr>(size[0]).getValue());
  computed.value = nodes.back();
}

void writeInterface(schedule::EntryOp entry, const EntryName &name, ExpressionTable &expressions,
                    schema::BundleT &bundle) {
  schema::InterfaceT &interface = appendTable(bundle.interfaces);
  interface.name = name.name;
  size_t firstInput = bundle.inputs.size();
  writePorts(entry.getInputs().getValue(), expressions, bundle.inputs);
  writePorts(entry.getOutputs().getValue(), expressions, bundle.outputs);
  for (size_t input = firstInput; !name.condition.empty() && input < bundle.inputs.size(); ++input)
    if (bundle.inputs[input]->name == name.condition)
      interface.condition = input - firstInput;
  for (auto [input, port] : llvm::enumerate(entry.getInputs()))
    for (auto [axis, extent] : llvm::enumerate(getPortShape(cast<DictionaryAttr>(port))))
      if (extent.asAtom() && extent.asAtom()->isLeaf() &&
          extent.asAtom()->name == name.sizeNotOne) {
        interface.condition = input;
        interface.condition_axis = axis;
      }
  if (auto sizes = entry->getAttrOfType<ArrayAttr>(kHostSizesAttribute))
    for (auto size : sizes.getAsRange<ArrayAttr>())
      writeHostSize(size, firstInput, expressions, appendTable(interface.computed));
  writeGrowths(entry, expressions, bundle);
  for (auto op : entry.getChecks().getAsRange<ArrayAttr>()) {
    schema::SizeCheckT &check = appendTable(bundle.checks);
    check.slack = expressions.add(cast<base::SizeAttr>(op[0]).getValue());
    check.failure = writeFailure(op.getValue().drop_front());
  }
  interface.inputs_end = bundle.inputs.size();
  interface.outputs_end = bundle.outputs.size();
  interface.checks_end = bundle.checks.size();
  interface.growths_end = bundle.growths.size();
}

} // namespace

void writeInterfaces(ModuleOp program, const BundleInterface &interface,
                     ExpressionTable &expressions, schema::BundleT &bundle) {
  for (auto [entry, name] : llvm::zip(program.getOps<schedule::EntryOp>(), interface.entries))
    writeInterface(entry, name, expressions, bundle);
  auto states = listStates(program);
  writePorts(llvm::to_vector(llvm::make_second_range(states)), expressions, bundle.states);
  if (!interface.endTokens)
    return;
  bundle.generation = std::make_unique<schema::GenerationT>();
  bundle.generation->end_tokens = *interface.endTokens;
}

uint32_t getBundleNumber(schedule::BufferOp buffer) {
  auto own = buffer->getParentOfType<schedule::EntryOp>();
  auto program = own->getParentOfType<ModuleOp>();
  uint32_t number = buffer.getNumber();
  if (buffer.getKind() == schedule::BufferKind::State) {
    auto states = listStates(program);
    return states.find(cast<DictionaryAttr>(own.getStates()[number]).get("name")) - states.begin();
  }
  for (auto entry : program.getOps<schedule::EntryOp>()) {
    if (entry == own)
      break;
    if (buffer.getKind() == schedule::BufferKind::Input)
      number += entry.getInputs().size();
    else if (buffer.getKind() == schedule::BufferKind::Output)
      number += entry.getOutputs().size();
  }
  return number;
}

std::vector<SmallVector<schedule::BufferOp>> joinBuffers(ModuleOp program) {
  std::vector<SmallVector<schedule::BufferOp>> groups;
  std::map<std::pair<schedule::BufferKind, uint32_t>, size_t> places;
  for (auto entry : program.getOps<schedule::EntryOp>())
    for (auto buffer : entry.getOps<schedule::BufferOp>()) {
      auto [place, isNew] =
          places.try_emplace({buffer.getKind(), getBundleNumber(buffer)}, groups.size());
      (isNew ? groups.emplace_back() : groups[place->second]).push_back(buffer);
    }
  return groups;
}

} // namespace modelc
