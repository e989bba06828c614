// A kernel that accesses texels keeps its buffers, where it packs and unpacks them itself. Copies
// of it use the app's images instead: for its inputs, for its outputs, and for both. A sampler
// decodes sRGB, which the model is not to see, so each copy that may read such an image has a twin
// that encodes it again. The runtime picks among them for each run.
#include "compiler/Arithmetic/TexelFormulas.h"
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Spirv/ImageKernels.h"

#include "ImageSlots.h"

#include <set>

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LOWERTEXELS
#include "compiler/Codegen/Passes.h.inc"
namespace {

using formulas::ScalarValues;
using formulas::X;

uint32_t getBit(auto access) { return access.getSlot() ? 1U << access.getSlot().value_or(0) : 0; }

const TexelFormat &getFormat(auto access) { return *findTexelFormat(access.getFormat()); }

class Lowering {
public:
  /// `images` is as in the schema.
  Lowering(kernel::FuncOp function, uint32_t images)
      : function(function), images(images), builder(function), location(function.getLoc()) {}

  void run() {
    function.walk([&](Operation *op) {
      builder.setInsertionPoint(op);
      if (auto load = dyn_cast<kernel::LoadTexelOp>(op)) {
        ScalarValues channels = images & getBit(load) ? readImage(load) : readBuffer(load);
        channels.resize(4, channels[0].constant(0));
        op->replaceAllUsesWith(llvm::to_vector_of<Value>(channels));
        op->erase();
      } else if (auto store = dyn_cast<kernel::StoreTexelOp>(op)) {
        ScalarValues channels = wrap(op->getOperands().take_front(4));
        images &getBit(store) ? writeImage(store, channels) : writeBuffer(store, channels);
        op->erase();
      }
    });
  }

private:
  ScalarValues wrap(ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value value) { return ScalarValue(builder, value); });
  }

  formulas::HalfPairs getHalfPairs() {
    return {[](X low, X high) { return low.apply<kernel::PackHalvesOp>(high); },
            [this](X word) {
              ScalarValues pair =
                  wrap(kernel::UnpackHalvesOp::create(builder, location, word).getResults());
              return std::pair(pair[0], pair[1]);
            }};
  }

  Value findFirstWord(auto access) {
    int64_t words = getFormat(access).countWords();
    ScalarValue index(builder, access.getIndex());
    return words == 1 ? index : index * static_cast<double>(words);
  }

  ScalarValues readBuffer(kernel::LoadTexelOp load) {
    const TexelFormat &format = getFormat(load);
    Value first = findFirstWord(load);
    ScalarValues words;
    for (int64_t word = 0; word < format.countWords(); ++word)
      words.emplace_back(builder, kernel::LoadOp::create(builder, location, builder.getI32Type(),
                                                         load.getBuffer(), first, word, Value(),
                                                         Value(), 1, false));
    return formulas::decodeTexel(format, words, getHalfPairs());
  }

  void writeBuffer(kernel::StoreTexelOp store, const ScalarValues &channels) {
    Value first = findFirstWord(store);
    for (auto [word, value] :
         llvm::enumerate(formulas::encodeTexel(getFormat(store), channels, getHalfPairs())))
      kernel::StoreOp::create(builder, location, value, store.getBuffer(), first, word, 1);
  }

  struct Place {
    Value x, y, isSrgb;
  };

  /// The push constant is taken apart at the top, outside every loop.
  Place locate(auto access) {
    auto top = OpBuilder::atBlockBegin(function.getBody());
    Place &origin = origins[getBit(access)];
    if (!origin.x) {
      ScalarValue word(top,
                       kernel::ImagePlaceOp::create(top, location, access.getSlot().value_or(0)));
      origin = {word & (format::kImageOffsetEnd - 1), (word >> 16) & (format::kImageOffsetEnd - 1),
                word < 0};
    }
    ScalarValues parts = wrap({access.getX(), origin.x, access.getY(), origin.y});
    return {parts[0] + parts[1], parts[2] + parts[3], origin.isSrgb};
  }

  ScalarValues readImage(kernel::LoadTexelOp load) {
    const TexelFormat &format = getFormat(load);
    Place place = locate(load);
    ScalarValues channels = wrap(
        kernel::ReadImageOp::create(builder, location, load.getSlot().value_or(0), place.x, place.y)
            .getResults());
    bool mayBeSrgb = (images & format::kSrgbImages) && format.encoding == TexelFormat::Bytes;
    for (auto [number, channel] : llvm::enumerate(channels)) {
      ScalarValue plain = format.isColour() ? channel * kWhite : channel;
      channel = mayBeSrgb && number < 3
                    ? select({builder, place.isSrgb}, formulas::restoreSrgbByte(channel), plain)
                    : plain;
    }
    return channels;
  }

  void writeImage(kernel::StoreTexelOp store, ScalarValues channels) {
    Place place = locate(store);
    for (ScalarValue &channel : channels)
      channel = getFormat(store).isColour() ? channel * (1 / kWhite) : channel;
    kernel::WriteImageOp::create(builder, location, channels[0], channels[1], channels[2],
                                 channels[3], store.getSlot().value_or(0), place.x, place.y);
  }

  kernel::FuncOp function;
  uint32_t images;
  OpBuilder builder;
  Location location;
  DenseMap<uint32_t, Place> origins;
};

class LowerTexels : public impl::LowerTexelsBase<LowerTexels> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    Builder builder(&getContext());
    for (kernel::FuncOp function : llvm::to_vector(getOperation().getOps<kernel::FuncOp>())) {
      uint32_t inputs = 0, outputs = 0, srgb = 0;
      function.walk([&](kernel::StoreTexelOp store) { outputs |= getBit(store); });
      function.walk([&](kernel::LoadTexelOp load) {
        inputs |= getBit(load);
        if (getBit(load) && getFormat(load).encoding == TexelFormat::Bytes)
          srgb = format::kSrgbImages;
      });
      for (uint32_t images :
           std::set{inputs, inputs | srgb, outputs, inputs | outputs, inputs | outputs | srgb}) {
        if (images == 0)
          continue;
        kernel::FuncOp copy = function.clone();
        copy.setSymName((function.getSymName() + "_images").str());
        copy->setAttr(kImagesAttribute, builder.getI64IntegerAttr(images));
        copy->setAttr(kReplacesAttribute, function.getSymNameAttr());
        symbols.insert(copy);
        Lowering(copy, images).run();
      }
      if (inputs | outputs)
        function->setAttr(kImagesAttribute, builder.getI64IntegerAttr(inputs | outputs));
      Lowering(function, 0).run();
    }
  }
};

} // namespace
} // namespace modelc
