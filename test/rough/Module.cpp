#include "Module.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

namespace modelc::rough {

namespace {

constexpr size_t kPreambleWords = 5;
constexpr size_t kBoundWord = 3;

struct Layout {
  bool hasResult = false;
  bool hasType = false;
};

Layout layoutOf(Op op) {
  Layout layout;
  spv::HasResultAndType(op, &layout.hasResult, &layout.hasType);
  return layout;
}

bool startsWith(const Instruction &instruction, Op op, const Words &start) {
  return instruction.op == op &&
         std::ranges::mismatch(start, instruction.operands).in1 == start.end();
}

Words importOfGlsl(Id id) {
  constexpr std::string_view kName = "GLSL.std.450";
  Words operands(2 + kName.size() / 4);
  operands[0] = id;
  std::memcpy(&operands[1], kName.data(), kName.size());
  return operands;
}

} // namespace

Module::Module(std::span<const uint32_t> words)
    : preamble(words.begin(), words.begin() + kPreambleWords), nextId(words[kBoundWord]) {
  for (words = words.subspan(kPreambleWords); !words.empty();) {
    size_t length = words[0] >> spv::WordCountShift;
    Instruction next{Op(words[0] & spv::OpCodeMask), {words.begin() + 1, words.begin() + length}};
    words = words.subspan(length);
    note(next);
    if (next.op == Op::OpDecorate)
      decorations.emplace(next.operands[0], next.operands[1]);
    bool isInBody = !body.empty() || next.op == Op::OpFunction;
    if (auto [hasResult, hasType] = layoutOf(next.op); hasResult && !isInBody) {
      Words key = next.operands;
      Id id = std::exchange(key[hasType], 0);
      declared[{next.op, key}] = id;
    }
    (isInBody ? body : header).push_back(next);
  }
}

Words Module::assemble() const {
  Words words = preamble;
  words[kBoundWord] = nextId;
  auto firstType = std::ranges::find_if(header, [](const Instruction &each) {
    return layoutOf(each.op).hasResult && each.op >= Op::OpTypeVoid;
  });
  using Part = std::span<const Instruction>;
  for (Part part : {Part(header.begin(), firstType), Part(addedDecorations),
                    Part(firstType, header.end()), Part(body)}) {
    for (const auto &[op, operands] : part) {
      words.push_back((operands.size() + 1) << spv::WordCountShift | word(op));
      words.insert(words.end(), operands.begin(), operands.end());
    }
  }
  return words;
}

void Module::note(const Instruction &instruction) {
  if (auto [hasResult, hasType] = layoutOf(instruction.op); hasResult)
    definitions[instruction.operands[hasType]] = instruction;
}

void Module::rewrite(const std::function<Id(const Instruction &)> &replace) {
  for (Instruction &old : std::exchange(body, {})) {
    if (Id value = layoutOf(old.op).hasType ? replace(old) : 0) {
      old = {Op::OpCopyObject, {old.operands[0], old.operands[1], value}};
      note(old);
    }
    body.push_back(old);
  }
}

void Module::prepend(const std::function<void()> &emit) {
  auto start = std::ranges::find(body, definitions.at(kernel()));
  start = std::find_if(start + 1, body.end(), [](const Instruction &each) {
    return each.op != Op::OpLabel && each.op != Op::OpVariable;
  });
  std::vector<Instruction> rest(start, body.end());
  body.erase(start, body.end());
  emit();
  body.insert(body.end(), rest.begin(), rest.end());
}

const Instruction *Module::find(Op op, const Words &start) const {
  auto found =
      std::ranges::find_if(header, [&](auto &each) { return startsWith(each, op, start); });
  return found == header.end() ? nullptr : &*found;
}

void Module::remove(Op op, const Words &start) {
  std::erase_if(header, [&](auto &each) { return startsWith(each, op, start); });
}

Id Module::kernel() const {
  const Instruction *entry = find(Op::OpEntryPoint, {word(spv::ExecutionModel::GLCompute)});
  return entry ? entry->operands[1] : 0;
}

bool Module::hasMode(spv::ExecutionMode mode, uint32_t width) const {
  return find(Op::OpExecutionMode, {kernel(), word(mode), width}) != nullptr;
}

bool Module::isDecorated(Id id, spv::Decoration decoration) const {
  auto [first, last] = decorations.equal_range(id);
  return std::any_of(first, last, [&](auto &each) { return each.second == word(decoration); });
}

Id Module::findBuiltIn(spv::BuiltIn name) const {
  for (const auto *list : {&header, &addedDecorations})
    for (const auto &[op, operands] : *list)
      if (op == Op::OpDecorate && operands[1] == word(spv::Decoration::BuiltIn) &&
          operands[2] == word(name))
        return operands[0];
  return 0;
}

Id Module::declareBuiltIn(spv::BuiltIn name, Id type) {
  if (Id variable = findBuiltIn(name))
    return variable;
  constexpr uint32_t kInput = word(spv::StorageClass::Input);
  Id pointer = declareType(Op::OpTypePointer, {kInput, type}), variable = nextId++;
  header.push_back({Op::OpVariable, {pointer, variable, kInput}});
  note(header.back());
  addedDecorations.push_back(
      {Op::OpDecorate, {variable, word(spv::Decoration::BuiltIn), word(name)}});
  std::ranges::find(header, Op::OpEntryPoint, &Instruction::op)->operands.push_back(variable);
  return variable;
}

const Instruction &Module::definition(Id id) const {
  const Instruction &found = definitions.at(id);
  return found.op == Op::OpCopyObject ? definition(found.operands[2]) : found;
}

Id Module::elementOf(Id type) const {
  return definition(type).op == Op::OpTypeVector ? definition(type).operands[1] : type;
}

uint32_t Module::floatWidth(Id type) const {
  const Instruction &element = definition(elementOf(type));
  return element.op == Op::OpTypeFloat ? element.operands[1] : 0;
}

std::optional<GLSLstd450> Module::functionOf(const Instruction &old) const {
  if (old.op != Op::OpExtInst ||
      definition(old.operands[2]).operands != importOfGlsl(old.operands[2]))
    return std::nullopt;
  return GLSLstd450(old.operands[3]);
}

Id Module::declare(Instruction instruction, size_t idPosition) {
  Id &id = declared[{instruction.op, instruction.operands}];
  if (id != 0)
    return id;
  id = instruction.operands[idPosition] = nextId++;
  note(instruction);
  auto place = instruction.op == Op::OpExtInstImport
                   ? std::ranges::find(header, Op::OpMemoryModel, &Instruction::op)
                   : header.end();
  header.insert(place, instruction);
  return id;
}

Id Module::declareType(Op op, const Words &operands) {
  Instruction type{op, operands};
  type.operands.insert(type.operands.begin(), 0);
  return declare(type, 0);
}

Id Module::floatType(uint32_t width) {
  const Words doubles = {word(spv::Capability::Float64)};
  if (width == 64 && !find(Op::OpCapability, doubles))
    header.insert(header.begin(), {Op::OpCapability, doubles});
  return declareType(Op::OpTypeFloat, {width});
}

Id Module::withElement(Id type, Id element) {
  if (elementOf(type) == type)
    return element;
  return declareType(Op::OpTypeVector, {element, definition(type).operands[2]});
}

Id Module::splatBits(Id type, const Words &bits) {
  Instruction constant{Op::OpConstant, {type, 0}};
  if (elementOf(type) == type) {
    constant.operands.insert(constant.operands.end(), bits.begin(), bits.end());
  } else {
    constant.op = Op::OpConstantComposite;
    constant.operands.resize(2 + definition(type).operands[2], splatBits(elementOf(type), bits));
  }
  return declare(constant, 1);
}

Id Module::splat(Id type, double value) {
  if (floatWidth(type) == 32)
    return splatBits(type, {std::bit_cast<uint32_t>(static_cast<float>(value))});
  if (floatWidth(type) == 0)
    return splatBits(type, {word(static_cast<int64_t>(value))});
  auto bits = std::bit_cast<uint64_t>(value);
  return splatBits(type, {word(bits), word(bits >> 32)});
}

Id Module::emit(Op op, Id type, Words operands) {
  Id id = nextId++;
  operands.insert(operands.begin(), {type, id});
  body.push_back({op, operands});
  note(body.back());
  if (op == Op::OpFAdd || op == Op::OpFSub || op == Op::OpFMul || op == Op::OpFDiv ||
      op == Op::OpFConvert)
    addedDecorations.push_back({Op::OpDecorate, {id, word(spv::Decoration::NoContraction)}});
  return id;
}

Id Module::call(GLSLstd450 function, Id type, Words arguments) {
  Id glsl = declare({Op::OpExtInstImport, importOfGlsl(0)}, 0);
  arguments.insert(arguments.begin(), {glsl, word(function)});
  return emit(Op::OpExtInst, type, arguments);
}

Id Module::compare(Op op, Id lhs, Id rhs) {
  return emit(op, withElement(typeOf(lhs), declareType(Op::OpTypeBool, {})), {lhs, rhs});
}

Id Module::select(Id condition, Id ifTrue, Id ifFalse) {
  return emit(Op::OpSelect, typeOf(ifTrue), {condition, ifTrue, ifFalse});
}

Id Module::convert(Id value, uint32_t floatWidth) {
  return emit(Op::OpFConvert, withElement(typeOf(value), floatType(floatWidth)), {value});
}

Id Module::bitsOf(Id value) {
  return emit(Op::OpBitcast, withElement(typeOf(value), wordType()), {value});
}

} // namespace modelc::rough
