#pragma once

#include "compiler/Support/Error.h"

namespace modelc {

/// A refusal that smaller ranges of the symbolic sizes would cure. The Driver tries that itself,
/// with the ranges that the user has not chosen.
class RangeRefusal : public Refusal {
public:
  explicit RangeRefusal(const std::string &message)
      : Refusal(message + "\n  note: give the symbolic sizes smaller ranges with --dim") {}
};

} // namespace modelc
