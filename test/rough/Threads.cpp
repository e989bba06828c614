// lavapipe runs threads and workgroups in ascending order, which hides races. Vulkan promises no
// order, no relation between a thread's id and its lane, and no first value in shared memory.

#include "Liberties.h"
#include "Modes.h"

namespace modelc::rough {

namespace {

using spv::BuiltIn;

/// A NaN as a float32, and as each half of a float64 or of a pair of fp16. As an index it is huge.
constexpr uint32_t kPoison = 0x7FFF7FFF;

Id pointeeOf(const Module &m, Id pointer) { return m.definition(m.typeOf(pointer)).operands[2]; }

/// The first component of a built-in vector.
Id loadX(Module &m, BuiltIn name) {
  Id variable = m.declareBuiltIn(name, m.declareType(Op::OpTypeVector, {m.wordType(), 3}));
  Id vector = m.emit(Op::OpLoad, pointeeOf(m, variable), {variable});
  return m.bitsOf(m.emit(Op::OpCompositeExtract, m.elementOf(m.typeOf(vector)), {vector, 0}));
}

/// Makes each load of an id's first component give `count() - 1 - id`.
void reverse(Module &m, BuiltIn name, const std::function<Id()> &count) {
  Id variable = m.findBuiltIn(name);
  auto mirror = [&](Id id) {
    Id type = m.typeOf(id), last = m.emit(Op::OpISub, type, {count(), m.splat(type, 1)});
    return m.apply(Op::OpISub, last, id);
  };
  m.rewrite([&](const Instruction &old) -> Id {
    if (old.op != Op::OpLoad)
      return 0;
    Id type = old.operands[0], pointer = old.operands[2];
    const Instruction &chain = m.definition(pointer);
    bool isX = chain.op == Op::OpAccessChain && chain.operands[2] == variable &&
               m.definition(chain.operands[3]).operands[2] == 0;
    if (pointer != variable && !isX)
      return 0;
    Id loaded = m.emit(Op::OpLoad, type, {pointer});
    if (m.elementOf(type) == type)
      return mirror(loaded);
    Id x = m.emit(Op::OpCompositeExtract, m.elementOf(type), {loaded, 0});
    return m.emit(Op::OpCompositeInsert, type, {mirror(x), loaded, 0});
  });
}

/// Each thread fills its share of an array, and the last ones store its last element again.
void poisonArray(Module &m, Id variable, Id thread, uint32_t threads) {
  const Instruction &array = m.definition(pointeeOf(m, variable));
  if (array.op != Op::OpTypeArray)
    return;
  Id element = array.operands[1];
  uint32_t length = m.definition(array.operands[2]).operands[2];
  uint32_t width = m.definition(m.elementOf(element)).operands[1];
  Id poison = m.splatBits(element, width == 16 ? Words{kPoison >> 16} : Words(width / 32, kPoison));
  Id pointer = m.declareType(Op::OpTypePointer, {word(spv::StorageClass::Workgroup), element});
  for (uint32_t first = 0; first < length; first += threads) {
    Id index = m.apply(Op::OpIAdd, thread, m.splat(m.wordType(), first));
    index = m.call(GLSLstd450UMin, m.wordType(), {index, m.splat(m.wordType(), length - 1)});
    m.emitEffect(Op::OpStore, {m.emit(Op::OpAccessChain, pointer, {variable, index}), poison});
  }
}

void poisonSharedMemory(Module &m, uint32_t threads) {
  std::vector<Id> variables;
  for (const auto &[op, operands] : m.globals())
    if (op == Op::OpVariable && operands[2] == word(spv::StorageClass::Workgroup))
      variables.push_back(operands[1]);
  if (variables.empty())
    return;
  m.prepend([&] {
    Id thread = loadX(m, BuiltIn::LocalInvocationId);
    for (Id variable : variables)
      poisonArray(m, variable, thread, threads);
    using enum spv::MemorySemanticsMask;
    Id scope = m.splat(m.wordType(), word(spv::Scope::Workgroup));
    m.emitEffect(Op::OpControlBarrier,
                 {scope, scope, m.splat(m.wordType(), word(AcquireRelease | WorkgroupMemory))});
  });
}

} // namespace

void roughenThreads(Module &module) {
  const Instruction *size =
      module.find(Op::OpExecutionMode, {module.kernel(), word(spv::ExecutionMode::LocalSize)});
  // modelc's kernels have one axis, and no global id that would have to follow the other two.
  if (!size || size->operands[3] * size->operands[4] != 1 ||
      module.findBuiltIn(BuiltIn::GlobalInvocationId))
    return;
  uint32_t threads = size->operands[2];
  if (isOn("reverse"))
    for (BuiltIn name : {BuiltIn::LocalInvocationId, BuiltIn::LocalInvocationIndex})
      reverse(module, name, [&] { return module.splat(module.wordType(), threads); });
  if (isOn("groups"))
    reverse(module, BuiltIn::WorkgroupId, [&] { return loadX(module, BuiltIn::NumWorkgroups); });
  if (isOn("shared"))
    poisonSharedMemory(module, threads);
}

} // namespace modelc::rough
