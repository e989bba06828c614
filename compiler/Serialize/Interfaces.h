// What a program's entries look like from outside, and what they share.
#pragma once

#include "dialects/Schedule/Schedule.h"

namespace modelc {

class ExpressionTable;
namespace schema {
struct BundleT;
} // namespace schema

struct EntryName {
  std::string name;
  /// The bool input that must be true, or empty. If it is false, the next entry runs instead.
  std::string condition;
  /// Or else the symbol that must not be 1.
  std::string sizeNotOne;
};

struct BundleInterface {
  /// One for each of a program's entries.
  std::vector<EntryName> entries;
  /// Set for a bundle that generates tokens.
  std::optional<std::vector<int32_t>> endTokens;
};

/// The ports, states, checks and sizes of the program's entries.
void writeInterfaces(mlir::ModuleOp program, const BundleInterface &interface,
                     ExpressionTable &expressions, schema::BundleT &bundle);

/// The place of a port's or a state's tensor in the bundle's list of its kind. For any other
/// buffer, its own number.
uint32_t getBundleNumber(schedule::BufferOp buffer);

/// The buffers of all entries, in groups that are one buffer at run time.
std::vector<llvm::SmallVector<schedule::BufferOp>> joinBuffers(mlir::ModuleOp program);

} // namespace modelc
