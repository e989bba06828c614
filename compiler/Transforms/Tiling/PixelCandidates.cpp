// A single matmul, such as the convolution that gives an image, keeps its generator, with all its
// columns in one thread. In any other dispatch the channels are a tile's rows, and each lane has a
// pixel. The channels leave little to choose, so no family has a table for these.
#include "compiler/Transforms/Tiling/PixelCandidates.h"

#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Pixels.h"

using namespace mlir;

namespace modelc {

/// `rows` are a thread's pixels.
constexpr TileRow kMatmulRows[] = {
    {.rows = 4, .speed = 1}, {.rows = 2, .speed = 0.8}, {.rows = 1, .speed = 0.6}};
constexpr TileRow kMapRow = {.speed = 1};
constexpr int64_t kMatmulWorkgroup = 64;

std::vector<TilingCandidate> rankPixelTilings(graph::DispatchOp dispatch) {
  MLIRContext *context = dispatch.getContext();
  base::TargetAttr target = getTarget(dispatch);
  const Family &family = getFamily(target.getFamily());
  auto list = [&](const Axes &axes) { return DenseI64ArrayAttr::get(context, axes); };
  DenseI64ArrayAttr channels = getChannelAxes(dispatch);
  if (std::optional<MatrixProduct> product = matchMatrixProduct(dispatch)) {
    auto axes = graph::AxesAttr::get(context, list(product->batch), list(product->rows), channels,
                                     list(product->reduced));
    int64_t unroll = graph::isScaledByBlocks(product->generic) ? graph::kWordsInBlock : 4;
    std::vector<TilingCandidate> ranked;
    for (const TileRow &row : kMatmulRows)
      ranked.push_back(
          {axes,
           graph::ContractionTilingAttr::get(context, kMatmulWorkgroup, 1, row.rows, 1, 4, unroll,
                                             1, false, false, 1, 0, 1, 0, 1, false, false),
           row.speed, &row});
    return ranked;
  }
  Axes pixels = getReadingOrder(dispatch);
  std::erase_if(pixels,
                [&](int64_t axis) { return llvm::is_contained(channels.asArrayRef(), axis); });
  int64_t lanes =
      family.simd ? target.getSimdWidth() : std::min(family.workgroup, target.getWorkgroupSize());
  int64_t rows = countElements(pick(dispatch.getDomain(), channels.asArrayRef())).getMax();
  return {{graph::AxesAttr::get(context, list({}), channels, list(pixels), list({})),
           graph::MapTilingAttr::get(context, lanes, lanes, rows, 1, 1, kMaxPixelChannels,
                                     family.simd, 1),
           kMapRow.speed, &kMapRow}};
}

} // namespace modelc
