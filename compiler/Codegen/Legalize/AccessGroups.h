// Within a block, accesses that differ only in their constant offset are grouped in aligned fours.
#pragma once

#include "dialects/Kernel/Kernel.h"

#include "llvm/ADT/MapVector.h"

namespace modelc {

constexpr int64_t kGroupWidth = 4;

/// The members of each full group, by offset.
template <typename Op>
llvm::SmallVector<std::array<Op, kGroupWidth>> findGroups(mlir::Block &block) {
  llvm::MapVector<std::tuple<mlir::Value, mlir::Value, mlir::Value, int64_t>,
                  std::array<Op, kGroupWidth>>
      groups;
  for (Op op : block.getOps<Op>()) {
    mlir::Type element = op.getBuffer().getType().getElement();
    if (op.getAlignment() % kGroupWidth != 0 ||
        getLoadedType(element).getIntOrFloatBitWidth() != 32 || element.isInteger(16))
      continue;
    mlir::Value mask;
    if constexpr (std::is_same_v<Op, kernel::LoadOp>)
      mask = op.getMask();
    auto offset = static_cast<int64_t>(op.getOffset());
    groups[{op.getBuffer(), op.getIndex(), mask, llvm::divideFloorSigned(offset, kGroupWidth)}]
          [llvm::mod(offset, kGroupWidth)] = op;
  }
  llvm::SmallVector<std::array<Op, kGroupWidth>> full;
  for (const auto &[key, members] : groups)
    if (!llvm::is_contained(members, Op()))
      full.push_back(members);
  return full;
}

} // namespace modelc
