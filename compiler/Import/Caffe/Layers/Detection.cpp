// The SSD fork's prior boxes and detections.
#include "compiler/Builder/Ops/Detection.h"
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/Caffe/Layer.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace modelc::caffe {
namespace {

using enum ElementType;

Tensor toVector(Builder &builder, const std::vector<double> &values) {
  std::vector<float> floats(values.begin(), values.end());
  std::string bytes(reinterpret_cast<const char *>(floats.data()), floats.size() * sizeof(float));
  return builder.constant(Float32, {std::ssize(values)}, Bytes::own(std::move(bytes)));
}

/// The edges of one cell's boxes, in pixels from its centre.
std::vector<double> listCellBoxes(const Field &parameters) {
  constexpr size_t kMostChoices = 256;
  std::vector<double> least = parameters.getNumbers("min_size"), ratios;
  std::vector<double> most = parameters.getNumbers("max_size");
  std::vector<double> given = parameters.getNumbers("aspect_ratio");
  if (least.empty() || (!most.empty() && most.size() != least.size()) ||
      std::max(least.size(), given.size()) > kMostChoices)
    refuse("it needs 1 to {0} of min_size, and as many of max_size or none", kMostChoices);
  bool flips = parameters.getBool("flip", true);
  for (double ratio : given) {
    auto isSame = [&](double other) { return std::abs(ratio - other) < 1e-6; };
    if (isSame(1) || llvm::any_of(ratios, isSame))
      continue;
    ratios.push_back(ratio);
    if (flips)
      ratios.push_back(1 / ratio);
  }
  std::vector<double> edges;
  auto add = [&](double size, double ratio) {
    double x = size * std::sqrt(ratio) / 2, y = size / std::sqrt(ratio) / 2;
    edges.insert(edges.end(), {-x, -y, x, y});
  };
  for (auto [number, size] : llvm::enumerate(least)) {
    add(size, 1);
    if (!most.empty())
      add(std::sqrt(size * most[number]), 1);
    for (double ratio : ratios)
      add(size, ratio);
  }
  return edges;
}

/// [1, 2, cells * boxes * 4]: the edges as fractions of the image, and then their variances.
Tensor buildPriorBox(Layer &layer) {
  const Field &parameters = layer.get("prior_box_param");
  Builder &builder = layer.builder;
  Tensor reach = reshapeInferring(toVector(builder, listCellBoxes(parameters)), {-1, 2});
  Shape shape = {layer[0].getExtent(2), layer[0].getExtent(3), reach.getExtent(0), 1};
  auto locate = [&](int64_t axis, const std::string &suffix) {
    int64_t pixels = parameters.getInteger("img" + suffix, parameters.getInteger("img_size", 0));
    double step = parameters.getNumber("step" + suffix, parameters.getNumber("step", 0));
    Tensor image = toFloat(builder, pixels > 0 ? pixels : layer[1].getExtent(2 + axis));
    Tensor pitch = step > 0 ? like(image, step) : image / toFloat(builder, shape[axis]);
    Tensor cell = castTo(countAlong(builder, shape, axis), Float32);
    return ((cell + parameters.getNumber("offset", 0.5)) * pitch + slice(reach, 1, 1 - axis, 1)) /
           image;
  };
  Tensor boxes = reshapeInferring(concat({locate(1, "_w"), locate(0, "_h")}, 3), {-1, 4});
  std::vector<double> variances = parameters.getNumbers("variance");
  if (variances.empty())
    variances = {0.1};
  if (variances.size() != 1 && variances.size() != 4)
    refuse("it needs 1 or 4 variances, but has {0}", variances.size());
  return reshapeInferring(concat({parameters.getBool("clip", false) ? clip(boxes, 0, 1) : boxes,
                                  broadcastTo(toVector(builder, variances), boxes.getShape())},
                                 0),
                          {1, 2, -1});
}

/// `offsets` are [..., priors, 4], and `priors` are [2, priors, 4]: edges and variances.
Tensor decodeBoxes(const Field &parameters, Tensor offsets, const Tensor &priors) {
  std::string code =
      parameters.getChoice("code_type", {"CORNER", "CENTER_SIZE", "CORNER_SIZE"}, "CORNER", 1);
  if (!parameters.getBool("variance_encoded_in_target", false))
    offsets = offsets * split(priors, 0, {1, 1})[1];
  Tensor edges = sliceBetween(priors, 0, 0, 1, 1), low = slice(edges, -1, 0, 2),
         high = slice(edges, -1, 2, 2);
  Tensor size = high - low;
  if (code != "CENTER_SIZE")
    return edges + (code == "CORNER" ? offsets : offsets * concat({size, size}, -1));
  Tensor centre = slice(offsets, -1, 0, 2) * size + (low + high) * 0.5;
  Tensor half = exp(slice(offsets, -1, 2, 2)) * size * 0.5;
  return concat({centre - half, centre + half}, -1);
}

/// Whether each score is among the `count` best of its row. Of equal ones, the earlier is.
Tensor isAmongBest(const Tensor &scores, int64_t count) {
  const Size &length = scores.getExtent(1);
  if (count < 0 || count >= length.getMax())
    return scores.getBuilder().full(Bool, {}, 1);
  Size kept = min(std::max<int64_t>(count, 1), length);
  Tensor last = slice(findTop(scores, kept, /*largest=*/true), 1, kept - 1, 1);
  Tensor least = takeAlongLast(scores, last);
  return (scores > least) |
         (equal(scores, least) & (countAlong(scores.getBuilder(), scores.getShape(), 1) <= last));
}

/// One image's rows of [image, label, score, edges], best first, and which of them
/// hold a detection. `boxes` are [1 or classes, priors, 4], and `scores` are [classes, priors].
std::pair<Tensor, Tensor> detectInImage(const Field &parameters, int64_t image, const Tensor &boxes,
                                        const Tensor &scores) {
  Builder &builder = scores.getBuilder();
  const Field &suppression = parameters.getMessage("nms_param");
  if (suppression.getNumber("eta", 1) != 1)
    refuse("adaptive suppression is not supported: eta must be 1");
  int64_t considered = suppression.getInteger("top_k", -1);
  int64_t kept = parameters.getInteger("keep_top_k", -1);
  auto background = static_cast<double>(parameters.getInteger("background_label_id", 0));
  Tensor label = countAlong(builder, scores.getShape(), 0);
  Tensor isCandidate = (scores > parameters.getNumber("confidence_threshold", -INFINITY)) &
                       ~equal(label, like(label, background)) & isAmongBest(scores, considered);
  Size perClass = considered < 0 ? scores.getExtent(1) : min(scores.getExtent(1), considered);
  Detections found =
      detect(boxes, scores, isCandidate, like(scores, suppression.getNumber("nms_threshold", 0.3)),
             perClass, kept < 0 ? perClass * scores.getExtent(0) : kept);
  Tensor owner = boxes.getExtent(0) == 1 ? found.classes * 0 : found.classes;
  Shape shape = {found.boxes.getExtent(0), 4};
  Tensor edges = gather(boxes, shape, {0, 0, indicesOf(shape)[1]},
                        {{0, unsqueeze(owner, {1})}, {1, unsqueeze(found.boxes, {1})}},
                        OutOfRange::Impossible);
  Tensor rows =
      concat({builder.full(Float32, {shape[0], 1}, static_cast<double>(image)),
              unsqueeze(castTo(found.classes, Float32), {1}), unsqueeze(found.scores, {1}),
              parameters.getBool("clip", false) ? clip(edges, 0, 1) : edges},
             1);
  return {rows, found.isFound};
}

Tensor buildDetectionOutput(Layer &layer) {
  const Field &parameters = layer.get("detection_output_param");
  parameters.ignore({"save_output_param", "visualize", "visualize_threshold", "save_file"});
  layer.text.ignore({"transform_param"});
  constexpr int64_t kMostImages = 64;
  int64_t images = layer[0].getExtent(0).asConstant().value_or(0);
  if (images < 1 || images > kMostImages)
    refuse("the batch must be a fixed number up to {0}", kMostImages);
  Size classes = parameters.getInteger("num_classes");
  Tensor priors = reshapeInferring(slice(layer[2], 0, 0, min(layer[2].getExtent(0), 1)),
                                   {layer[2].getExtent(1), -1, 4});
  const Size &count = priors.getExtent(1);
  Size kinds = parameters.getBool("share_location", true) ? 1 : classes;
  Tensor offsets = transpose(reshapeInferring(layer[0], {images, count, kinds, 4}), {0, 2, 1, 3});
  Tensor scores = transpose(reshapeInferring(layer[1], {images, count, classes}), {0, 2, 1});
  Tensor boxes = decodeBoxes(parameters, offsets, priors);
  Tensors rows, isFound;
  for (int64_t image = 0; image < images; ++image)
    std::tie(rows.emplace_back(), isFound.emplace_back()) =
        detectInImage(parameters, image, squeeze(slice(boxes, 0, image, 1), {0}),
                      squeeze(slice(scores, 0, image, 1), {0}));
  // As in OpenCV, the result has a fixed size, with the detections first and zeros after them.
  Tensor all = concat(rows, 0), holds = concat(isFound, 0);
  Tensor places = where(holds, accumulate(Reduction::Sum, castTo(holds, Int32), 0) - 1,
                        layer.builder.full(Int32, {}, -1));
  int64_t kept = parameters.getInteger("keep_top_k", -1);
  Size height = kept < 0 ? all.getExtent(0) : Size(kept * images);
  Tensor sources = scatter(countAlong(layer.builder, holds.getShape(), 0), places, height);
  Tensor isFilled = countAlong(layer.builder, {height}, 0) <= reduce(Reduction::Max, places, {0});
  Tensor chosen = take(all, where(isFilled, sources, like(sources, 0)), 0, OutOfRange::Impossible);
  return unsqueeze(where(unsqueeze(isFilled, {1}), chosen, like(chosen, 0)), {0, 1});
}

} // namespace

Handlers getDetectionHandlers() {
  return {{"DetectionOutput", buildDetectionOutput}, {"PriorBox", buildPriorBox}};
}

} // namespace modelc::caffe
