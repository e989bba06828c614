// The most trips that a kernel's loop can take, which only the code that writes the loop knows.
#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace modelc {

constexpr llvm::StringLiteral kMaxTripsAttribute = "max_trips";

inline void setMaxTrips(mlir::scf::ForOp loop, int64_t trips) {
  loop->setAttr(kMaxTripsAttribute, mlir::Builder(loop.getContext()).getI64IntegerAttr(trips));
}

inline std::optional<int64_t> getMaxTrips(mlir::scf::ForOp loop) {
  auto trips = loop->getAttrOfType<mlir::IntegerAttr>(kMaxTripsAttribute);
  return trips ? std::optional(trips.getInt()) : std::nullopt;
}

} // namespace modelc
