// A texel buffer has one format, and every device has those of four f32 and of four f16. So a
// binding that may be one still stays a storage buffer unless all its loads are of one such vector.
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Spirv/ImageKernels.h"

#include "ImageSlots.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CHOOSETEXELBUFFERS
#include "compiler/Codegen/Passes.h.inc"
namespace {

/// Zero if no texel can serve the load.
int64_t getTexelBytes(kernel::LoadOp load) {
  auto vector = dyn_cast<VectorType>(load.getType());
  return vector && vector.getNumElements() == 4 && isa<FloatType>(vector.getElementType())
             ? vector.getElementTypeBitWidth() / 2
             : 0;
}

class ChooseTexelBuffers : public impl::ChooseTexelBuffersBase<ChooseTexelBuffers> {
  void runOnOperation() override {
    kernel::FuncOp function = getOperation();
    auto allowed = dyn_cast_if_present<DenseI64ArrayAttr>(
        function->removeAttr(kernel::kTexelBuffersAttribute));
    // The slots of images take all the sampled descriptors that a device must have.
    if (!allowed || function->hasAttr(kImagesAttribute))
      return;
    SmallVector<std::optional<int64_t>> found(allowed.size());
    function.walk([&](kernel::LoadOp load) {
      auto buffer = dyn_cast<BlockArgument>(load.getBuffer());
      if (!buffer)
        return;
      std::optional<int64_t> &bytes = found[function.getBindingsAttr()[buffer.getArgNumber()]];
      int64_t own = getTexelBytes(load);
      bytes = bytes.value_or(own) == own ? own : 0;
    });
    SmallVector<int64_t> chosen;
    int64_t count = 0;
    for (auto [isAllowed, bytes] : llvm::zip(allowed.asArrayRef(), found)) {
      chosen.push_back(isAllowed != 0 && count < format::kMaxTexelBuffers ? bytes.value_or(0) : 0);
      count += chosen.back() != 0 ? 1 : 0;
    }
    if (count != 0)
      function->setAttr(kernel::kTexelBuffersAttribute,
                        DenseI64ArrayAttr::get(&getContext(), chosen));
  }
};

} // namespace
} // namespace modelc
