#include "compiler/Import/Caffe/Layer.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/Caffe/LayerPage.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::caffe {
namespace {

constexpr const char *kIntroduction = R"(# Caffe layers

`./dev run modelc-operators caffe > docs/reference/caffe-layers.md` writes this page from the compiler's
table of handlers. [Model formats](formats.md#caffe) says what holds for all of them. Any other
layer is refused by name.

)";

Shape trimOnes(Shape shape) {
  while (!shape.empty() && shape.back() == 1)
    shape.pop_back();
  shape.erase(shape.begin(), llvm::find_if(shape, [](const Size &size) { return size != 1; }));
  return shape;
}

} // namespace

const Tensor &Layer::operator[](size_t bottom) const {
  if (bottom >= bottoms.size())
    refuse("it needs at least {0} bottoms, but has {1}", bottom + 1, bottoms.size());
  return bottoms[bottom];
}

Tensor Layer::takeBlob(const Shape &shape, const char *role) {
  if (!blobs)
    refuse("it needs weights\n  note: give them with --caffemodel FILE");
  if (blobs->empty())
    refuse("the caffemodel has no weights for a layer of this name");
  if (blobsTaken >= blobs->size())
    refuse("the caffemodel lacks its {0}", role);
  checkLimits(shape);
  const Blob &blob = (*blobs)[blobsTaken++];
  Shape stored(blob.shape.begin(), blob.shape.end());
  std::string mismatch =
      llvm::formatv("its {0} must have the shape {1}, but the caffemodel has {2}", role,
                    toString(shape), toString(stored));
  if (trimOnes(stored).size() != trimOnes(shape).size())
    throw Refusal(mismatch);
  for (auto [extent, expected] : llvm::zip(trimOnes(stored), trimOnes(shape)))
    builder.requireEqual(extent, expected, mismatch);
  // A symbolic size has just been tied to the blob's.
  Shape fixed = shape;
  llvm::copy(trimOnes(stored), llvm::find_if(fixed, [](const Size &size) { return size != 1; }));
  return builder.constant(ElementType::Float32, fixed, blob.values);
}

const Handlers &getAllHandlers() {
  static const Handlers kAll = [] {
    Handlers all;
    for (auto get : {getDetectionHandlers, getElementwiseHandlers, getNormalizationHandlers,
                     getShapeHandlers, getWindowHandlers})
      all.merge(get());
    return all;
  }();
  return kAll;
}

std::string writeLayerPage() {
  std::string page = kIntroduction;
  for (const auto &[type, handler] : getAllHandlers())
    page += "- " + type + "\n";
  return page;
}

Shape getExtents(const Tensor &x, int64_t first, int64_t end) {
  if (first < 0 || first > end || end > x.getRank())
    refuse("the axes from {0} to {1} do not fit an input of shape {2}", first, end,
           toString(x.getShape()));
  return {x.getShape().begin() + first, x.getShape().begin() + end};
}

Tensor placeAt(const Tensor &x, const Tensor &whole, int64_t axis) {
  if (countElements(x.getShape()) == 1)
    return reshape(x, {});
  axis = whole.resolveAxis(axis);
  Shape shape = getExtents(whole, axis, axis + x.getRank());
  requireShape(x, shape, "the second operand");
  shape.resize(whole.getRank() - axis, 1);
  return reshape(x, shape);
}

} // namespace modelc::caffe
