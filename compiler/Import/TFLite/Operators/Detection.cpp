// Non-maximum suppression, alone and as the last step of an SSD detector.
#include "compiler/Builder/Ops/Detection.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/TFLite/Operators.h"

#include "flatbuffers/flexbuffers.h"

namespace modelc::tflite {
namespace {

using enum ElementType;

Tensor countTrue(const Tensor &mask) {
  return reduceWindow(Reduction::Sum, castTo(mask, Int32), 1);
}

/// Cuts or fills the first axis.
Tensor fitRows(const Tensor &x, const Size &rows) {
  Shape shape = x.getShape();
  shape[0] = rows;
  return view(x, shape, indicesOf(shape), 0);
}

Results suppress(Node &n, bool givesScores) {
  Tensor boxes = n[0], scores = n[1];
  requireShape(boxes, {countElements(scores.getShape()), 4}, "the boxes");
  if (givesScores) {
    auto sigma = reshape(n[5], {}).getKnown();
    if (!sigma || sigma->front() != Scalar(0.0))
      refuse("soft suppression is not supported: its sigma must be a constant 0");
  }
  Shape most = n.getShape(2);
  if (most.size() != 1)
    refuse("the most boxes must be a scalar");
  Tensor first = slice(boxes, 1, 0, 2), second = slice(boxes, 1, 2, 2);
  Tensor edges = concat({minimum(first, second), maximum(first, second)}, 1);
  Tensor rows = unsqueeze(flatten(scores), {0});
  Detections found = detect(unsqueeze(edges, {0}), rows, rows > reshape(n[4], {}),
                            reshape(n[3], {}), most[0], most[0]);
  Results results = fitRows(where(found.isFound, found.boxes, like(found.boxes, 0)), most[0]);
  if (givesScores)
    results.push_back(fitRows(where(found.isFound, found.scores, like(scores, 0)), most[0]));
  results.push_back(countTrue(found.isFound));
  return results;
}

class PostProcess {
public:
  explicit PostProcess(Node &n)
      : n(n), bytes(n.getCustomOptions().begin(), n.getCustomOptions().end()) {
    if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size()) ||
        !flexbuffers::GetRoot(bytes).IsMap())
      refuse("its options are damaged");
  }

  Results build() const {
    int64_t classes = getCount("num_classes"), most = getCount("max_detections");
    int64_t perBox = getCount("max_classes_per_detection");
    Size count = n.getRaw(2).getExtent(0), columns = n.getRaw(1).getExtent(-1);
    requireShape(n.getRaw(1), {1, count, columns}, "the scores");
    n.builder.require(min(columns - classes, classes + 1 - columns),
                      "the scores do not fit num_classes");
    // The first column may be the background's.
    Tensor scores = slice(reshape(n[1], {count, columns}), 1, columns - classes, classes);
    Tensor boxes = decode(count);
    Detections found = get("use_regular_nms").AsBool() ? suppressByClass(boxes, scores, most)
                                                       : suppressOnce(boxes, scores, most, perBox);
    auto finish = [&](const Tensor &x, const Tensor &isFound) {
      return unsqueeze(fitRows(where(isFound, x, like(x, 0)), Size(most) * perBox), {0});
    };
    Tensor total = countTrue(found.isFound);
    if (!get("use_regular_nms").AsBool())
      total = total / static_cast<double>(std::min(perBox, classes));
    return {
        finish(take(boxes, found.boxes, 0, OutOfRange::Impossible), unsqueeze(found.isFound, {1})),
        finish(castTo(found.classes, Float32), found.isFound), finish(found.scores, found.isFound),
        reshape(castTo(total, Float32), {1})};
  }

private:
  flexbuffers::Reference get(const char *key) const {
    return flexbuffers::GetRoot(bytes).AsMap()[key];
  }

  double getNumber(const char *key) const {
    if (!get(key).IsNumeric())
      refuse("its option {0} is missing", key);
    return get(key).AsDouble();
  }

  int64_t getCount(const char *key) const {
    double count = getNumber(key);
    if (!(count >= 1 && count <= INT32_MAX))
      refuse("its option {0} must be positive", key);
    return static_cast<int64_t>(count);
  }

  /// From offsets against anchors, both as a centre and a size, to edges.
  Tensor decode(const Size &count) const {
    requireShape(n.getRaw(2), {count, 4}, "the anchors");
    requireShape(n.getRaw(0), {1, count, max(n.getRaw(0).getExtent(-1), 4)}, "the boxes");
    Tensor codes = squeeze(n[0], {0}), anchors = n[2], sizes = slice(anchors, 1, 2, 2);
    auto unscale = [&](int64_t start, const char *y, const char *x) {
      return slice(codes, 1, start, 2) /
             n.builder.known(Float32, {2}, {getNumber(y), getNumber(x)});
    };
    Tensor centre = unscale(0, "y_scale", "x_scale") * sizes + slice(anchors, 1, 0, 2);
    Tensor half = 0.5 * exp(unscale(2, "h_scale", "w_scale")) * sizes;
    return concat({centre - half, centre + half}, 1);
  }

  Detections choose(const Tensor &boxes, const Tensor &rows, int64_t perClass, int64_t most) const {
    return detect(unsqueeze(boxes, {0}), rows, rows >= getNumber("nms_score_threshold"),
                  like(boxes, getNumber("nms_iou_threshold")), perClass, most);
  }

  Detections suppressByClass(const Tensor &boxes, const Tensor &scores, int64_t most) const {
    constexpr const char *kPerClass = "detections_per_class";
    constexpr int64_t kDefault = 100;
    return choose(boxes, transpose(scores, {1, 0}),
                  get(kPerClass).IsNull() ? kDefault : getCount(kPerClass), most);
  }

  /// A box competes with its best score, and then reports its best classes.
  Detections suppressOnce(const Tensor &boxes, const Tensor &scores, int64_t most,
                          int64_t perBox) const {
    Detections best =
        choose(boxes, transpose(reduce(Reduction::Max, scores, {1}), {1, 0}), most, most);
    Tensor own = take(scores, best.boxes, 0, OutOfRange::Impossible);
    Tensor classes = findTop(own, min(own.getExtent(1), perBox), /*largest=*/true);
    Shape shape = {own.getExtent(0), perBox};
    auto spread = [&](const Tensor &x) {
      Tensor filled = broadcastTo(x.getRank() == 1 ? unsqueeze(x, {1}) : x, classes.getShape());
      return flatten(view(filled, shape, indicesOf(shape), 0));
    };
    return {spread(best.isFound), spread(classes), spread(best.boxes),
            spread(takeAlongLast(own, classes))};
  }

  Node &n;
  /// A copy, since FlexBuffers must be aligned.
  std::vector<uint8_t> bytes;
};

} // namespace

Operators getDetectionOperators() {
  return {
      {"NON_MAX_SUPPRESSION_V4", [](Node &n) { return suppress(n, /*givesScores=*/false); }},
      {"NON_MAX_SUPPRESSION_V5", [](Node &n) { return suppress(n, /*givesScores=*/true); }},
      {"TFLite_Detection_PostProcess", [](Node &n) { return PostProcess(n).build(); }},
  };
}

} // namespace modelc::tflite
