// Turns a stream of weights into signed codes, with a scale for each block of each line.
#pragma once

#include "compiler/Support/Bytes.h"
#include "compiler/Weights/Column.h"

#include <optional>

namespace modelc {

class Quantizer {
public:
  /// The last block of a line may be shorter.
  Quantizer(int64_t bits, int64_t lineLength, int64_t blockLength)
      : bits(bits), lineLength(lineLength), blockLength(blockLength) {}

  void add(const Column &values);

  /// Nothing else means anything unless all weights were.
  bool isFinite() const { return finite; }
  /// A byte for each.
  Bytes takeCodes() { return Bytes::own(std::move(codes)); }
  const std::vector<float> &getScales() const { return scales; }
  /// The same as f16, if there are many and they fit.
  std::optional<std::vector<uint16_t>> getHalfScales() const;

private:
  float searchScale(float extreme) const;
  void finishBlock();

  int64_t bits, lineLength, blockLength;
  int64_t position = 0;
  bool finite = true;
  std::vector<float> block, scales;
  std::string codes;
};

} // namespace modelc
