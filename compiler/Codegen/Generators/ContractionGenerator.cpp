// At each step of the reduction a thread reads one value for each row of its tile and one for each
// column, and adds their outer product. A convolution's window is only a view, so its operand is
// never spelled out in memory (implicit GEMM).
//
// Where tiles are too few to fill the device, several threads share each sum. They take turns along
// it, so that they read neighbouring memory, and the first of them adds up the parts and stores.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/Product.h"

using namespace mlir;

namespace modelc {
namespace {

/// The sums over the steps that fall to `part`.
Values multiplyPart(KernelBuilder &kernel, Product &product, const Size &part, int64_t parts) {
  // Each turn is one vec4 load of the row operand, or on a CPU one element of a vector load.
  int64_t unroll = kernel.tiling.getUnroll();
  int64_t turn = !kernel.tiling.getSimd() && unroll % 4 == 0 ? 4 : 1;
  Size depth = product.getDepth(), rounds = floorDiv(depth, parts * turn);
  Values sums = kernel.loop(rounds, unroll / turn, product.createZeros(),
                            [&](const Size &round, Values sums) {
                              for (int64_t step = 0; step < turn; ++step)
                                sums = product.addStep((round * parts + part) * turn + step, sums);
                              return sums;
                            });
  return kernel.loop(ceilDiv(mod(depth, parts * turn), parts), 1, sums,
                     [&](const Size &round, const Values &sums) {
                       Size step = (rounds * turn + round) * parts + part;
                       return product.addStep(step, sums, {depth - 1 - step});
                     });
}

void generateSliced(KernelBuilder &kernel, Product &product) {
  graph::TilingAttr tiling = kernel.tiling;
  Values sums = multiplyPart(kernel, product, kernel.getSlice(), tiling.getSlices());
  Type type = sums[0].getType();
  Value shared = kernel.createShared(std::ssize(sums) * tiling.getWorkgroup(), type);
  Value thread = kernel.emit(kernel.getThread());
  for (auto [element, sum] : llvm::enumerate(sums))
    kernel::StoreOp::create(kernel.ops, kernel.location, sum, shared, thread,
                            element * tiling.getWorkgroup(), 1);
  kernel.barrier();
  kernel.guard({-kernel.getSlice()}, [&] {
    int64_t unroll = std::max<int64_t>(32 / std::ssize(sums), 1);
    auto addSlice = [&](const Size &slice, const Values &before) {
      auto [index, offset] = kernel.emitWithOffset(kernel.getThread() + slice * tiling.getLanes());
      Values parts;
      for (size_t element = 0; element < sums.size(); ++element)
        parts.push_back(kernel::LoadOp::create(kernel.ops, kernel.location, type, shared, index,
                                               offset + element * tiling.getWorkgroup(), Value(),
                                               Value(), 1, false));
      return product.add(before, parts);
    };
    product.store(kernel.loop(tiling.getSlices(), unroll, product.readStarts(), addSlice));
  });
}

void generateAcrossLanes(KernelBuilder &kernel, Product &product) {
  Values sums = multiplyPart(kernel, product, kernel.getLane(), kernel.tiling.getLanes());
  for (Value &sum : sums)
    sum = kernel.reduceLanes(sum, [](OpBuilder &inner, ValueRange pair) -> Value {
      return ScalarValue(inner, pair[0]) + ScalarValue(inner, pair[1]);
    });
  kernel.guard({-kernel.getLane()},
               [&] { product.store(product.add(product.readStarts(), sums)); });
}

} // namespace

Size generateContraction(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  Product product(kernel, dispatch);
  if (kernel.tiling.getStage() != 0) {
    Values sums = multiplyStaged(kernel, product);
    product.store(product.add(product.readStarts(), sums));
  } else if (kernel.tiling.getSlices() > 1) {
    generateSliced(kernel, product);
  } else if (kernel.tiling.getSplitRows()) {
    generateAcrossLanes(kernel, product);
  } else {
    product.store(kernel.loop(
        product.getDepth(), kernel.tiling.getUnroll(), product.readStarts(),
        [&](const Size &step, const Values &sums) { return product.addStep(step, sums); }));
  }
  return product.getGrid().getWorkgroups();
}

} // namespace modelc
