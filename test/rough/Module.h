// A SPIR-V module that is rewritten one instruction at a time:
//
//   module.rewrite([&](const Instruction &old) -> Id {
//     if (old.op != Op::OpFNegate)
//       return 0;                                         // keep it
//     Id x = old.operands[2];
//     return module.apply(Op::OpFMul, x, module.splat(module.typeOf(x), -1));
//   });
//
// Helpers work on scalars and on vectors alike, and declare the types and constants that they need.

#ifndef MODELC_TEST_ROUGH_MODULE_H
#define MODELC_TEST_ROUGH_MODULE_H

#define SPV_ENABLE_UTILITY_CODE
#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/spirv.hpp11>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace modelc::rough {

using spv::Op;
using Id = uint32_t;
using Words = std::vector<uint32_t>;

template <typename Enum>
constexpr uint32_t word(Enum value) {
  return static_cast<uint32_t>(value);
}

struct Instruction {
  Op op;
  /// They start with the result's type and id, where it has those.
  Words operands;

  bool operator==(const Instruction &) const = default;
};

class Module {
public:
  explicit Module(std::span<const uint32_t> words);
  [[nodiscard]] Words assemble() const;

  /// Calls `replace` for each instruction of a function that gives a value. It returns another
  /// value to stand for that one, or zero.
  void rewrite(const std::function<Id(const Instruction &)> &replace);
  /// What `emit` emits runs first in the entry point.
  void prepend(const std::function<void()> &emit);

  /// The first instruction before the functions whose operands start with `start`.
  [[nodiscard]] const Instruction *find(Op op, const Words &start) const;
  [[nodiscard]] const std::vector<Instruction> &globals() const { return header; }
  void remove(Op op, const Words &start);
  /// Zero unless the entry point is a compute kernel.
  [[nodiscard]] Id kernel() const;
  [[nodiscard]] bool hasMode(spv::ExecutionMode mode, uint32_t width) const;
  /// By the module's author.
  [[nodiscard]] bool isDecorated(Id id, spv::Decoration decoration) const;
  /// The variable, or zero if the module does not declare it.
  [[nodiscard]] Id findBuiltIn(spv::BuiltIn name) const;
  Id declareBuiltIn(spv::BuiltIn name, Id type);

  /// It looks through the copies that `rewrite` leaves.
  [[nodiscard]] const Instruction &definition(Id id) const;
  [[nodiscard]] Id typeOf(Id value) const { return definitions.at(value).operands[0]; }
  [[nodiscard]] Id elementOf(Id type) const;
  /// The width of a float type or of a vector's float elements, and zero for any other type.
  [[nodiscard]] uint32_t floatWidth(Id type) const;
  /// If `old` is of GLSL.std.450, which function it is. Its arguments start at operand 4.
  [[nodiscard]] std::optional<GLSLstd450> functionOf(const Instruction &old) const;

  Id floatType(uint32_t width);
  Id wordType() { return declareType(Op::OpTypeInt, {32, 0}); }
  Id declareType(Op op, const Words &operands);
  /// `element`, in as many lanes as `type` has.
  Id withElement(Id type, Id element);
  /// A constant of a 32- or 64-bit type, with `value` in each lane.
  Id splat(Id type, double value);
  Id splatBits(Id type, const Words &bits);

  /// Emits an instruction. The driver may not fuse its arithmetic with any other.
  Id emit(Op op, Id type, Words operands);
  void emitEffect(Op op, const Words &operands) { body.push_back({op, operands}); }
  Id apply(Op op, Id lhs, Id rhs) { return emit(op, typeOf(lhs), {lhs, rhs}); }
  Id call(GLSLstd450 function, Id type, Words arguments);
  Id compare(Op op, Id lhs, Id rhs);
  Id select(Id condition, Id ifTrue, Id ifFalse);
  Id convert(Id value, uint32_t floatWidth);
  Id bitsOf(Id value);

private:
  /// Finds or adds a type, a constant or an import. Its id is zero in `instruction`.
  Id declare(Instruction instruction, size_t idPosition);
  void note(const Instruction &instruction);

  Words preamble;
  Id nextId = 0;
  std::vector<Instruction> header, body;
  /// They go between the module's own decorations and its types.
  std::vector<Instruction> addedDecorations;
  std::multimap<Id, uint32_t> decorations;
  std::map<Id, Instruction> definitions;
  std::map<std::pair<Op, Words>, Id> declared;
};

} // namespace modelc::rough

#endif // MODELC_TEST_ROUGH_MODULE_H
