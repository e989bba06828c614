#include "compiler/Codegen/Generators/Generators.h"

namespace modelc {

void generateMap(TileBuilder &t, Frame &frame) {
  // A thread walks the entries of a sparse row once, for all of its columns.
  Given given;
  for (mlir::Value product : frame.dispatch.getBody()->getOps<graph::SparseProductOp>())
    given.emplace_back(product,
                       t.read(t.view(product, frame.matrices), frame.getOrigin(), frame.getForm()));
  t.writeResults(frame.matrices, frame.getOrigin(), frame.getForm(), given);
}

} // namespace modelc
