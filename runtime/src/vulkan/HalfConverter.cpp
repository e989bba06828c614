// Each thread converts one pair, with one of these:
//
//   floats[i] = unpackHalf2x16(halves[i]);
//   halves[i] = packHalf2x16(round(floats[i]));
//
// The runtime has no shader compiler, so the two modules are assembled here, while it is compiled.

#include "vulkan/HalfConverter.h"

#include "CompactSpirv.h"
#include "Float16.h"
#include "bundle/Spirv.h"

#include <initializer_list>
#include <string_view>

namespace modelc::runtime {

namespace {

constexpr uint32_t kWorkgroupSize = 64;

// The numbers of the SPIR-V specification.
enum class Op : uint8_t {
  ExtInstImport = 11,
  ExtInst = 12,
  MemoryModel = 14,
  EntryPoint = 15,
  ExecutionMode = 16,
  Capability = 17,
  TypeVoid = 19,
  TypeBool = 20,
  TypeInt = 21,
  TypeFloat = 22,
  TypeVector = 23,
  TypeRuntimeArray = 29,
  TypeStruct = 30,
  TypePointer = 32,
  TypeFunction = 33,
  Constant = 43,
  Function = 54,
  FunctionEnd = 56,
  Variable = 59,
  Load = 61,
  Store = 62,
  AccessChain = 65,
  Decorate = 71,
  MemberDecorate = 72,
  CompositeConstruct = 80,
  CompositeExtract = 81,
  Bitcast = 124,
  IAdd = 128,
  FMul = 133,
  Select = 169,
  FOrdLessThan = 184,
  ShiftRightLogical = 194,
  BitwiseAnd = 199,
  Label = 248,
  Return = 253,
};
constexpr uint32_t kMagic = 0x07230203, kVersion13 = 0x10300, kIdBound = 128;
constexpr uint32_t kShader = 1, kLogical = 0, kGlsl450 = 1, kGlCompute = 5, kLocalSize = 17;
constexpr uint32_t kInput = 1, kStorageBuffer = 12, kGlobalInvocationId = 28;
constexpr uint32_t kBlock = 2, kArrayStride = 6, kBuiltIn = 11, kBinding = 33, kDescriptorSet = 34,
                   kOffset = 35;
constexpr uint32_t kFAbs = 4;

/// Four letters of a string operand.
consteval uint32_t letters(std::string_view text) {
  uint32_t word = 0;
  for (size_t index = 0; index < text.size(); ++index)
    word |= static_cast<uint32_t>(text[index]) << (8 * index);
  return word;
}

class Module {
public:
  constexpr explicit Module(bool toHalves) {
    declare();
    add(Op::Function, {voidType, main, 0, functionType});
    add(Op::Label, {newId()});
    uint32_t index = emit(Op::CompositeExtract, word, {emit(Op::Load, threeWords, {thread}), 0});
    uint32_t packed = emit(Op::AccessChain, halves.element, {halves.variable, zero, index});
    uint32_t wide = emit(Op::AccessChain, floats.element, {floats.variable, zero, index});
    if (toHalves) {
      uint32_t both = emit(Op::Load, pair, {wide});
      uint32_t low = round(emit(Op::CompositeExtract, real, {both, 0}));
      uint32_t high = round(emit(Op::CompositeExtract, real, {both, 1}));
      uint32_t rounded = emit(Op::CompositeConstruct, pair, {low, high});
      add(Op::Store, {packed, emit(Op::ExtInst, word, {glsl, kPackHalf2x16, rounded})});
    } else {
      uint32_t both = emit(Op::Load, word, {packed});
      add(Op::Store, {wide, emit(Op::ExtInst, pair, {glsl, kUnpackHalf2x16, both})});
    }
    add(Op::Return, {});
    add(Op::FunctionEnd, {});
  }

  [[nodiscard]] constexpr std::span<const uint32_t> code() const { return {words.data(), count}; }

private:
  using Operands = std::initializer_list<uint32_t>;

  /// The ids of a storage buffer. `element` is the type of a pointer to one.
  struct Binding {
    uint32_t variable, block, array, element;
  };

  constexpr uint32_t newId() { return ++lastId; }
  constexpr Binding newBinding() { return {newId(), newId(), newId(), newId()}; }

  constexpr void add(Op op, Operands operands, Operands more = {}) {
    auto length = static_cast<uint32_t>(1 + operands.size() + more.size());
    words[count++] = length << 16 | static_cast<uint32_t>(op);
    for (Operands list : {operands, more})
      for (uint32_t operand : list)
        words[count++] = operand;
  }

  constexpr uint32_t emit(Op op, uint32_t type, Operands operands) {
    uint32_t result = newId();
    add(op, {type, result}, operands);
    return result;
  }

  constexpr void decorate(const Binding &binding, uint32_t number, uint32_t stride) {
    add(Op::Decorate, {binding.array, kArrayStride, stride});
    add(Op::Decorate, {binding.block, kBlock});
    add(Op::MemberDecorate, {binding.block, 0, kOffset, 0});
    add(Op::Decorate, {binding.variable, kDescriptorSet, 0});
    add(Op::Decorate, {binding.variable, kBinding, number});
  }

  constexpr void declareVariable(uint32_t variable, uint32_t storage, uint32_t type) {
    uint32_t pointer = newId();
    add(Op::TypePointer, {pointer, storage, type});
    add(Op::Variable, {pointer, variable, storage});
  }

  constexpr void declare(const Binding &binding, uint32_t type) {
    add(Op::TypeRuntimeArray, {binding.array, type});
    add(Op::TypeStruct, {binding.block, binding.array});
    add(Op::TypePointer, {binding.element, kStorageBuffer, type});
    declareVariable(binding.variable, kStorageBuffer, binding.block);
  }

  constexpr void declare() {
    add(Op::Capability, {kShader});
    add(Op::ExtInstImport, {glsl, letters("GLSL"), letters(".std"), letters(".450"), 0});
    add(Op::MemoryModel, {kLogical, kGlsl450});
    add(Op::EntryPoint, {kGlCompute, main, letters("main"), 0, thread});
    add(Op::ExecutionMode, {main, kLocalSize, kWorkgroupSize, 1, 1});
    add(Op::Decorate, {thread, kBuiltIn, kGlobalInvocationId});
    decorate(halves, 1, 4);
    decorate(floats, 2, 8);
    add(Op::TypeVoid, {voidType});
    add(Op::TypeFunction, {functionType, voidType});
    add(Op::TypeBool, {boolean});
    add(Op::TypeInt, {word, 32, 0});
    add(Op::TypeFloat, {real, 32});
    add(Op::TypeVector, {pair, real, 2});
    add(Op::TypeVector, {threeWords, word, 3});
    declareVariable(thread, kInput, threeWords);
    declare(halves, word);
    declare(floats, pair);
    zero = emit(Op::Constant, word, {0});
    one = emit(Op::Constant, word, {1});
    droppedBits = emit(Op::Constant, word, {13});
    belowHalfway = emit(Op::Constant, word, {0xFFF});
    keptMask = emit(Op::Constant, word, {~0x1FFFU});
    overflow = emit(Op::Constant, real, {std::bit_cast<uint32_t>(kHalfOverflow)});
    huge = emit(Op::Constant, real, {std::bit_cast<uint32_t>(0x1p127F)});
  }

  /// To the nearest even half, or to infinity. A driver may truncate when it packs.
  constexpr uint32_t round(uint32_t x) {
    uint32_t bits = emit(Op::Bitcast, word, {x});
    uint32_t kept = emit(Op::ShiftRightLogical, word, {bits, droppedBits});
    uint32_t carry = emit(Op::IAdd, word, {emit(Op::BitwiseAnd, word, {kept, one}), belowHalfway});
    uint32_t sum = emit(Op::IAdd, word, {bits, carry});
    uint32_t nearest = emit(Op::Bitcast, real, {emit(Op::BitwiseAnd, word, {sum, keptMask})});
    uint32_t magnitude = emit(Op::ExtInst, real, {glsl, kFAbs, x});
    uint32_t fits = emit(Op::FOrdLessThan, boolean, {magnitude, overflow});
    return emit(Op::Select, real, {fits, nearest, emit(Op::FMul, real, {x, huge})});
  }

  std::array<uint32_t, 512> words = {kMagic, kVersion13, 0, kIdBound, 0};
  size_t count = 5;
  uint32_t lastId = 0;
  uint32_t glsl = newId(), main = newId(), thread = newId();
  uint32_t voidType = newId(), functionType = newId(), boolean = newId(), word = newId(),
           real = newId(), pair = newId(), threeWords = newId();
  Binding halves = newBinding(), floats = newBinding();
  uint32_t zero = 0, one = 0, droppedBits = 0, belowHalfway = 0, keptMask = 0, overflow = 0,
           huge = 0;
};

template <bool kToHalves>
consteval auto compactModule() {
  constexpr size_t kSize = [] {
    size_t size = 0;
    format::compactSpirv(Module(kToHalves).code(), [&](uint8_t) { ++size; });
    return size;
  }();
  std::array<uint8_t, kSize> bytes{};
  size_t next = 0;
  format::compactSpirv(Module(kToHalves).code(), [&](uint8_t byte) { bytes[next++] = byte; });
  return bytes;
}

constexpr auto kWidening = compactModule<false>();
constexpr auto kNarrowing = compactModule<true>();

Status build(Device &device, std::span<const uint8_t> coded, Pipeline &pipeline) {
  format::CompactSpirvReader reader(coded);
  Array<uint32_t> words;
  MODELC_TRY(words.allocate(reader.size()));
  reader.expand(words.data());
  return pipeline.init(device, {"convert_state", words, 2, kWorkgroupSize}, 0, VK_NULL_HANDLE);
}

} // namespace

Status HalfConverter::init(Device &owner) {
  MODELC_TRY(halfBuffer.init(owner, kChunkElements * sizeof(uint16_t), Access::DeviceOnly));
  MODELC_TRY(floatBuffer.init(owner, kChunkElements * sizeof(float), Access::DeviceOnly));
  MODELC_TRY(build(owner, kWidening, widening));
  MODELC_TRY(build(owner, kNarrowing, narrowing));

  // The layout has the uniform buffer that every kernel's has, but these two never read it.
  MODELC_TRY(pool.init(owner, 1, 2));
  MODELC_TRY(pool.allocate(widening, descriptors));
  pool.write(descriptors, 1, {halves(), 0, VK_WHOLE_SIZE});
  pool.write(descriptors, 2, {floats(), 0, VK_WHOLE_SIZE});
  return MODELC_OK;
}

void HalfConverter::record(CommandList &commands, uint64_t count, bool toHalves) const {
  constexpr uint64_t kPerWorkgroup = uint64_t{2} * kWorkgroupSize;
  commands.barrier();
  commands.dispatch(toHalves ? narrowing : widening, descriptors, 0,
                    static_cast<uint32_t>((count + kPerWorkgroup - 1) / kPerWorkgroup));
  commands.barrier();
}

} // namespace modelc::runtime
