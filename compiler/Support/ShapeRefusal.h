#pragma once

#include "compiler/Support/Error.h"

namespace modelc {

/// The model itself cannot run at these sizes, in any engine. In one side of a branch on data, that
/// fails only the runs that take it.
class ShapeRefusal : public Refusal {
public:
  using Refusal::Refusal;
};

} // namespace modelc
