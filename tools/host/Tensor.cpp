#include "host/Tensor.h"

#include "ElementTypes.h"
#include "Float16.h"
#include "host/Console/Report.h"
#include "host/Errors.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <random>

namespace modelc::host {

namespace {

/// The value of a float's bits, as if its format had no infinity and no NaN.
float decodeFinite(int bits, int exponentBits, int fractionBits, int bias) {
  int exponent = (bits >> fractionBits) & ((1 << exponentBits) - 1);
  int significand = (bits & ((1 << fractionBits) - 1)) + (exponent == 0 ? 0 : 1 << fractionBits);
  float magnitude =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fractionBits);
  return (bits >> (exponentBits + fractionBits)) & 1 ? -magnitude : magnitude;
}

/// For every type of one byte.
float byteToFloat(modelc_type type, int bits) {
  auto signExtend = [&](int signBit) { return (bits & (signBit - 1)) - (bits & signBit); };
  switch (type) {
  case MODELC_TYPE_FLOAT8_E4M3FN:
    return (bits & 0x7F) == 0x7F ? NAN : decodeFinite(bits, 4, 3, 7);
  case MODELC_TYPE_FLOAT8_E4M3FNUZ:
    return bits == 0x80 ? NAN : decodeFinite(bits, 4, 3, 8);
  case MODELC_TYPE_FLOAT8_E5M2:
    return widenHalf(bits << 8);
  case MODELC_TYPE_FLOAT8_E5M2FNUZ:
    return bits == 0x80 ? NAN : decodeFinite(bits, 5, 2, 16);
  case MODELC_TYPE_FLOAT8_E8M0FNU:
    return bits == 0xFF ? NAN : std::ldexp(1.F, bits - 127);
  case MODELC_TYPE_FLOAT4_E2M1FN:
    return decodeFinite(bits, 2, 1, 1);
  case MODELC_TYPE_INT8:
    return static_cast<float>(signExtend(128));
  case MODELC_TYPE_INT4:
    return static_cast<float>(signExtend(8));
  case MODELC_TYPE_INT2:
    return static_cast<float>(signExtend(2));
  default:
    return static_cast<float>(bits);
  }
}

/// Calls `visit` with an element, as a C++ number that holds it exactly.
template <typename Visit>
auto visitElement(const modelc_tensor &tensor, size_t index, const Visit &visit) {
  auto as = [&]<typename T>(T value) {
    std::memcpy(&value, static_cast<const std::byte *>(tensor.data) + index * sizeof(T), sizeof(T));
    return value;
  };
  switch (tensor.type) {
  case MODELC_TYPE_FLOAT32:
    return visit(as(float{}));
  case MODELC_TYPE_FLOAT16:
    return visit(widenHalf(as(uint16_t{})));
  case MODELC_TYPE_BFLOAT16:
    return visit(std::bit_cast<float>(uint32_t{as(uint16_t{})} << 16));
  case MODELC_TYPE_FLOAT64:
    return visit(as(double{}));
  case MODELC_TYPE_INT16:
    return visit(as(int16_t{}));
  case MODELC_TYPE_INT32:
    return visit(as(int32_t{}));
  case MODELC_TYPE_INT64:
    return visit(as(int64_t{}));
  case MODELC_TYPE_UINT16:
    return visit(as(uint16_t{}));
  case MODELC_TYPE_UINT32:
    return visit(as(uint32_t{}));
  case MODELC_TYPE_UINT64:
    return visit(as(uint64_t{}));
  default:
    return visit(byteToFloat(tensor.type, as(uint8_t{})));
  }
}

/// The bits of a generated element. Those of 0.5 have no fraction, so noise can fill it.
uint64_t generateBits(modelc_type type, uint64_t noise) {
  switch (type) {
  case MODELC_TYPE_FLOAT16:
    return 0x3800 | noise >> 54;
  case MODELC_TYPE_BFLOAT16:
    return 0x3F00 | noise >> 57;
  case MODELC_TYPE_FLOAT32:
    return std::bit_cast<uint32_t>(0.5F) | noise >> 41;
  case MODELC_TYPE_FLOAT64:
    return std::bit_cast<uint64_t>(0.5) | noise >> 12;
  case MODELC_TYPE_FLOAT8_E4M3FN:
    return 0x30 | noise >> 61;
  case MODELC_TYPE_FLOAT8_E4M3FNUZ:
    return 0x38 | noise >> 61;
  case MODELC_TYPE_FLOAT8_E5M2:
    return 0x38 | noise >> 62;
  case MODELC_TYPE_FLOAT8_E5M2FNUZ:
    return 0x3C | noise >> 62;
  case MODELC_TYPE_FLOAT8_E8M0FNU:
    return 0x7E;
  default:
    // That is 0.5 as a 4-bit float.
    return 1;
  }
}

std::string describeRange(const modelc_tensor &tensor, size_t count) {
  double lowest = INFINITY;
  double highest = -INFINITY;
  double sum = 0;
  size_t nanCount = 0;
  for (size_t index = 0; index < count; ++index) {
    double value =
        visitElement(tensor, index, [](auto element) { return static_cast<double>(element); });
    if (std::isnan(value)) {
      ++nanCount;
      continue;
    }
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    sum += value;
  }
  if (nanCount == count)
    return "all NaN";
  return concat("min ", lowest, ", max ", highest, ", mean ",
                sum / static_cast<double>(count - nanCount),
                nanCount == 0 ? "" : concat(", ", nanCount, " NaN"));
}

} // namespace

std::vector<modelc_tensor> viewsOf(const std::vector<Tensor> &tensors) {
  std::vector<modelc_tensor> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::view);
  return views;
}

std::optional<size_t> byteSize(modelc_type type, std::span<const int64_t> shape) {
  auto bytes = static_cast<ptrdiff_t>(modelc_type_size(type));
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      return std::nullopt;
  return bytes;
}

std::vector<double> toNumbers(const modelc_tensor &tensor) {
  std::vector<double> numbers(byteSize(MODELC_TYPE_UINT8, shapeOf(tensor)).value_or(0));
  for (size_t index = 0; index < numbers.size(); ++index)
    numbers[index] =
        visitElement(tensor, index, [](auto element) { return static_cast<double>(element); });
  return numbers;
}

Tensor generateTensor(std::string name, modelc_type type, std::vector<int64_t> shape) {
  std::optional<size_t> bytes = byteSize(type, shape);
  if (!bytes)
    throw Refusal(concat("cannot generate input '", name, "' with shape ", formatShape(shape)));
  Tensor tensor{std::move(name), type, std::move(shape), std::vector<std::byte>(*bytes)};
  std::mt19937_64 random;
  size_t elementSize = modelc_type_size(type);
  for (size_t offset = 0; offset < *bytes; offset += elementSize) {
    uint64_t bits = generateBits(type, random());
    std::memcpy(&tensor.data[offset], &bits, elementSize);
  }
  return tensor;
}

bool isFloat(modelc_type type) {
  return format::describeType(type).kind == format::ElementType::Float;
}

double measureError(const modelc_tensor &actual, const modelc_tensor &expected) {
  if (actual.type != expected.type || !std::ranges::equal(shapeOf(actual), shapeOf(expected)))
    return INFINITY;
  size_t bytes = byteSize(actual.type, shapeOf(actual)).value_or(0);
  if (bytes == 0 || std::memcmp(actual.data, expected.data, bytes) == 0)
    return 0;

  auto widen = [](auto element) { return static_cast<double>(element); };
  double largest = 0;
  double worst = 0;
  for (size_t index = 0; index < bytes / modelc_type_size(actual.type); ++index) {
    double got = visitElement(actual, index, widen);
    double wanted = visitElement(expected, index, widen);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      largest = std::max(largest, std::abs(wanted));
      worst = std::max(worst, std::abs(got - wanted));
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      return INFINITY;
    }
  }
  // Large integers may differ and yet be the same double.
  return worst == 0 ? (isFloat(actual.type) ? 0 : DBL_EPSILON) : worst / largest;
}

bool isClose(const modelc_tensor &actual, const modelc_tensor &expected, double tolerance) {
  return measureError(actual, expected) <= (isFloat(actual.type) ? tolerance : 0);
}

std::string summarize(const modelc_tensor &tensor) {
  std::string text =
      concat(tensor.name, ": ", modelc_type_name(tensor.type), " ", formatShape(shapeOf(tensor)));
  size_t count = byteSize(tensor.type, shapeOf(tensor)).value_or(0) / modelc_type_size(tensor.type);
  if (count == 0)
    return text + ", empty";

  constexpr size_t kShown = 10;
  std::vector<std::string> values;
  for (size_t index = 0; index < std::min(count, kShown); ++index)
    values.push_back(visitElement(tensor, index, [](auto element) { return concat(element); }));
  if (count > kShown)
    values.emplace_back("...");
  return concat(text, ", ", describeRange(tensor, count), "\n  ", join(values, " "));
}

} // namespace modelc::host
