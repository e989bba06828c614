#include "compiler/Weights/Column.h"

#include "Float16.h"
#include "dialects/Graph/Graph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace modelc {
namespace {

using Operands = ArrayRef<const Column *>;
using Evaluator = std::function<void(Operands, Column &)>;

template <typename Float>
using Bits = std::conditional_t<sizeof(Float) == 8, int64_t, int32_t>;
template <typename Float>
Float fromBits(int64_t value) {
  return std::bit_cast<Float>(static_cast<Bits<Float>>(value));
}
template <typename Float>
int64_t toBits(Float value) {
  return std::bit_cast<Bits<Float>>(value);
}

/// `function` takes the first and the last operand, which are the same for a unary op.
template <typename Function>
Evaluator onValues(Function function) {
  return [function](Operands operands, Column &result) {
    const Column &lhs = *operands.front(), &rhs = *operands.back();
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = function(lhs[i], rhs[i]);
  };
}

template <typename Float, typename Function>
Evaluator onFloats(Function function) {
  return onValues([function](int64_t a, int64_t b) {
    return toBits(function(fromBits<Float>(a), fromBits<Float>(b)));
  });
}

/// `function` sees the operands zero-extended, and its result is cut to the result's width.
template <typename Function>
Evaluator onBits(Operation *op, Function function) {
  auto mask = llvm::maskTrailingOnes<uint64_t>(op->getOperand(0).getType().getIntOrFloatBitWidth());
  unsigned width = op->getResult(0).getType().getIntOrFloatBitWidth();
  return onValues([=](int64_t a, int64_t b) {
    return llvm::SignExtend64(function(a & mask, b & mask), width);
  });
}

/// Unlike `<`, it puts -0 below 0.
bool isBelow(double a, double b) { return a < b || (a == b && std::signbit(a)); }

/// `Float` is the widest type that the op takes or gives.
template <typename Float>
Evaluator findFloatEvaluator(Operation *op) {
  return TypeSwitch<Operation *, Evaluator>(op)
      .Case([](arith::AddFOp) { return onFloats<Float>(std::plus<>()); })
      .Case([](arith::SubFOp) { return onFloats<Float>(std::minus<>()); })
      .Case([](arith::MulFOp) { return onFloats<Float>(std::multiplies<>()); })
      .Case([](arith::DivFOp) { return onFloats<Float>(std::divides<>()); })
      .Case([](arith::MinimumFOp) {
        return onFloats<Float>(
            [](Float a, Float b) { return isBelow(b, a) || std::isnan(b) ? b : a; });
      })
      .Case([](arith::MaximumFOp) {
        return onFloats<Float>(
            [](Float a, Float b) { return isBelow(a, b) || std::isnan(b) ? b : a; });
      })
      .Case([](arith::ExtFOp) {
        if (std::is_same_v<Float, double>)
          return onValues([](int64_t a, int64_t) { return toBits(double{toFloat(a)}); });
        return onValues(
            [](int64_t a, int64_t) { return fromFloat(widenHalf(static_cast<uint16_t>(a))); });
      })
      .Case([](arith::TruncFOp) {
        if (std::is_same_v<Float, double>)
          return onValues(
              [](int64_t a, int64_t) { return toBits(static_cast<float>(fromBits<double>(a))); });
        return onValues([](int64_t a, int64_t) { return int64_t{narrowToHalf(toFloat(a))}; });
      })
      .Case([](arith::NegFOp) { return onFloats<Float>([](Float a, Float) { return -a; }); })
      .Case(
          [](math::AbsFOp) { return onFloats<Float>([](Float a, Float) { return std::abs(a); }); })
      .Case(
          [](math::SqrtOp) { return onFloats<Float>([](Float a, Float) { return std::sqrt(a); }); })
      .Case([](math::FloorOp) {
        return onFloats<Float>([](Float a, Float) { return std::floor(a); });
      })
      .Case(
          [](math::CeilOp) { return onFloats<Float>([](Float a, Float) { return std::ceil(a); }); })
      .Case([](math::RoundEvenOp) {
        return onFloats<Float>([](Float a, Float) { return std::rint(a); });
      })
      .Case([&](arith::FPToSIOp) {
        return onBits(op, [](auto a, auto) {
          // The result is undefined beyond the range, but C++ must not meet that case.
          return std::abs(fromBits<Float>(a)) < 0x1p63 ? static_cast<int64_t>(fromBits<Float>(a))
                                                       : INT64_MIN;
        });
      })
      .Case([](arith::SIToFPOp) {
        return onValues([](int64_t a, int64_t) { return toBits(static_cast<Float>(a)); });
      })
      .Case([](arith::CmpFOp compare) {
        return onValues([predicate = compare.getPredicate()](int64_t a, int64_t b) {
          return -int64_t{arith::applyCmpPredicate(predicate, APFloat(fromBits<Float>(a)),
                                                   APFloat(fromBits<Float>(b)))};
        });
      })
      .Default([](Operation *) { return nullptr; });
}

Evaluator findEvaluator(Operation *op) {
  auto first = [](auto a, auto) { return a; };
  return TypeSwitch<Operation *, Evaluator>(op)
      .Case([](arith::ConstantOp constant) {
        return [value = toColumnValue(constant.getValue())](Operands, Column &result) {
          std::ranges::fill(result, value);
        };
      })
      .Case([](arith::SelectOp) {
        return [](Operands operands, Column &result) {
          for (size_t i = 0; i < result.size(); ++i)
            result[i] = (*operands[(*operands[0])[i] ? 1 : 2])[i];
        };
      })
      .Case([](graph::PackBytesOp) {
        return [](Operands operands, Column &result) {
          for (size_t i = 0; i < result.size(); ++i) {
            uint32_t word = 0;
            for (const Column *bytes : llvm::reverse(operands))
              word = word << 8 | static_cast<uint8_t>((*bytes)[i]);
            result[i] = static_cast<int32_t>(word);
          }
        };
      })
      .Case<arith::BitcastOp, arith::ExtSIOp>([&](auto) { return onValues(first); })
      .Case<arith::ExtUIOp, arith::TruncIOp>([&](auto) { return onBits(op, first); })
      .Case([&](arith::AddIOp) { return onBits(op, std::plus<>()); })
      .Case([&](arith::SubIOp) { return onBits(op, std::minus<>()); })
      .Case([&](arith::MulIOp) { return onBits(op, std::multiplies<>()); })
      .Case([&](arith::AndIOp) { return onBits(op, std::bit_and<>()); })
      .Case([&](arith::OrIOp) { return onBits(op, std::bit_or<>()); })
      .Case([&](arith::XOrIOp) { return onBits(op, std::bit_xor<>()); })
      .Case([&](arith::ShLIOp) { return onBits(op, [](auto a, auto b) { return a << (b & 63); }); })
      .Case(
          [&](arith::ShRUIOp) { return onBits(op, [](auto a, auto b) { return a >> (b & 63); }); })
      .Case([](arith::ShRSIOp) { return onValues([](auto a, auto b) { return a >> (b & 63); }); })
      .Case([](arith::MinSIOp) { return onValues([](auto a, auto b) { return a < b ? a : b; }); })
      .Case([](arith::MaxSIOp) { return onValues([](auto a, auto b) { return a < b ? b : a; }); })
      .Case(
          [&](arith::MinUIOp) { return onBits(op, [](auto a, auto b) { return a < b ? a : b; }); })
      .Case(
          [&](arith::MaxUIOp) { return onBits(op, [](auto a, auto b) { return a < b ? b : a; }); })
      .Case([](arith::CmpIOp compare) {
        // Sign extension keeps the unsigned order too.
        return onValues([predicate = compare.getPredicate()](int64_t a, int64_t b) {
          return -int64_t{arith::applyCmpPredicate(predicate, APInt(64, a), APInt(64, b))};
        });
      })
      .Default([](Operation *other) {
        auto isDouble = [](Type type) { return type.isF64(); };
        bool hasDouble = llvm::any_of(other->getOperandTypes(), isDouble) ||
                         llvm::any_of(other->getResultTypes(), isDouble);
        return hasDouble ? findFloatEvaluator<double>(other) : findFloatEvaluator<float>(other);
      });
}

} // namespace

int64_t toColumnValue(TypedAttr constant) {
  if (auto number = dyn_cast<FloatAttr>(constant))
    return number.getValue().bitcastToAPInt().getSExtValue();
  return cast<IntegerAttr>(constant).getValue().getSExtValue();
}

bool canEvaluateScalarOp(Operation *op) { return findEvaluator(op) != nullptr; }

Column evaluateScalarOp(Operation *op, ArrayRef<const Column *> operands, size_t count) {
  Column result(count);
  findEvaluator(op)(operands, result);
  return result;
}

} // namespace modelc
