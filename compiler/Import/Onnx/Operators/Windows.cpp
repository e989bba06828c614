// Convolution and pooling.
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

/// One value for each of `count` places. Exporters write an empty list for the default.
std::vector<int64_t> getEach(Node &n, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = n.getInts(name, Axes());
  if (values.empty())
    values.assign(count, least);
  if (values.size() != count)
    refuse("'{0}' has {1} values, but {2} are needed", name, values.size(), count);
  for (int64_t value : values)
    if (value < least || value > INT32_MAX)
      refuse("'{0}' has the value {1}, which is out of range", name, value);
  return values;
}

struct ParsedWindow : Window {
  std::string padding;
};

ParsedWindow parseAttributes(Node &n, const Shape &kernel) {
  size_t count = kernel.size();
  Axes strides = getEach(n, "strides", count, 1), dilations = getEach(n, "dilations", count, 1);
  Axes pads = getEach(n, "pads", 2 * count, 0);
  ParsedWindow window;
  window.padding = n.getChoice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  if (window.padding == "VALID")
    pads.assign(2 * count, 0);
  for (size_t i = 0; i < count; ++i)
    window.axes.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
  return window;
}

ParsedWindow parseWindow(Node &n, const Shape &kernel) {
  if (n[0].getRank() < 3 || std::cmp_not_equal(n[0].getRank(), kernel.size() + 2))
    refuse("a kernel of shape {0} does not fit an input of shape {1}", toString(kernel),
           toString(n[0].getShape()));
  return parseAttributes(n, kernel);
}

Window parseSlidingWindow(Node &n, const Shape &kernel) {
  ParsedWindow window = parseWindow(n, kernel);
  if (window.padding.starts_with("SAME"))
    for (auto [i, axis] : llvm::enumerate(window.axes))
      axis.padToKeep(n[0].getShape()[i + 2], window.padding == "SAME_UPPER");
  return window;
}

Shape getFilterKernel(Node &n) {
  const Shape weights = n[1].getShape();
  Shape kernel(weights.begin() + std::min<int64_t>(2, n[1].getRank()), weights.end());
  Axes declared = n.getInts("kernel_shape", Axes());
  if (!declared.empty() && Shape(declared.begin(), declared.end()) != kernel &&
      countElements(kernel).isConstant())
    refuse("kernel_shape does not match weights of shape {0}", toString(weights));
  return kernel;
}

Window parsePoolWindow(Node &n) {
  Axes kernel = getEach(n, "kernel_shape", n.getInts("kernel_shape").size(), 1);
  Window window = parseSlidingWindow(n, {kernel.begin(), kernel.end()});
  window.roundUp = n.getInt("ceil_mode", 0) != 0;
  // ONNX Runtime rounds toward zero, and so keeps one window that overhangs by less than a stride.
  // For a symbolic size under a stride of 2 that would complicate the shapes of most networks.
  for (auto [i, axis] : llvm::enumerate(window.axes)) {
    Size excess = axis.getReach() - n[0].getShape()[i + 2] - axis.padBefore - axis.padAfter;
    if (window.roundUp || (axis.stride <= 2 && excess.getBounds().min <= 0))
      continue;
    // Its averages count that as padding only before opset 19.
    Size &room = n.opset < 19 ? axis.padAfter : axis.overhang;
    room = room + min(max(excess, 0), axis.stride - 1);
  }
  return window;
}

Tensor addBias(Node &n, const Tensor &x) {
  return n.hasInput(2) ? x + alongAxis(n[2], x.getShape(), 1) : x;
}

Tensor buildConv(Node &n) {
  Window window = parseSlidingWindow(n, getFilterKernel(n));
  return addBias(n, convolve(n[0], n[1], window, n.getInt("group", 1)));
}

Tensor buildConvTranspose(Node &n) {
  ParsedWindow window = parseWindow(n, getFilterKernel(n));
  size_t count = window.axes.size();
  Axes extra = getEach(n, "output_padding", count, 0), wanted = n.getInts("output_shape", Axes());
  if (!wanted.empty() && wanted.size() != count && wanted.size() != count + 2)
    refuse("'output_shape' has {0} values, but {1} are needed", wanted.size(), count);
  for (auto [i, axis] : llvm::enumerate(window.axes)) {
    Size extent = n[0].getShape()[i + 2];
    if (!wanted.empty() || window.padding.starts_with("SAME")) {
      Size result = wanted.empty() ? extent * axis.stride : wanted[wanted.size() - count + i];
      Size total = (extent - 1) * axis.stride + extra[i] + axis.getReach() - result;
      Size cut = max(total, 0), half = floorDiv(cut, 2);
      axis.padBefore = window.padding == "SAME_UPPER" ? half : cut - half;
      axis.padAfter = (wanted.empty() ? cut : total) - axis.padBefore;
    }
    axis.padAfter = axis.padAfter - extra[i];
  }
  return addBias(n, convolveTransposed(n[0], n[1], window, n.getInt("group", 1)));
}

Tensor buildDeformConv(Node &n) {
  Tensor result = convolveDeformed(n[0], n[1], n[2], n.hasInput(4) ? n[4] : Tensor(),
                                   parseSlidingWindow(n, getFilterKernel(n)), n.getInt("group", 1),
                                   n.getInt("offset_group", 1));
  return n.hasInput(3) ? result + alongAxis(n[3], result.getShape(), 1) : result;
}

Results buildMaxPool(Node &n) {
  Window window = parsePoolWindow(n);
  bool isColumnMajor = n.getInt("storage_order", 0) != 0;
  if (!n.wantsOutput(1))
    return maxPool(n[0], window);
  Tensor offsets = locateMaxPool(n[0], window);
  if (isColumnMajor) {
    // Only the spatial axes change their order.
    Shape shape = n[0].getShape(), flat = {countElements(shape)};
    Indices at = delinearize(indicesOf(flat)[0], shape);
    std::reverse(at.begin() + 2, at.end());
    std::reverse(shape.begin() + 2, shape.end());
    offsets =
        take(n.builder.fromIndices(ElementType::Int32, flat, linearize(at, shape)), offsets, 0);
  }
  return {maxPool(n[0], window), castTo(offsets, ElementType::Int64)};
}

Tensor buildLpPool(Node &n) {
  auto p = static_cast<double>(n.getInt("p", 2));
  return pow(sumPool(pow(abs(n[0]), like(n[0], p)), parsePoolWindow(n)), like(n[0], 1 / p));
}

} // namespace

Operators getWindowOperators() {
  return {
      {"AveragePool", 1,
       [](Node &n) {
         return averagePool(n[0], parsePoolWindow(n), n.getInt("count_include_pad", 0) != 0);
       }},
      {"Col2Im", 18,
       [](Node &n) { return foldWindows(n[0], n.getShape(1), parseAttributes(n, n.getShape(2))); }},
      {"Conv", 1, buildConv},
      {"ConvTranspose", 1, buildConvTranspose},
      {"DeformConv", 19, buildDeformConv},
      {"LpPool", 2, buildLpPool},
      {"MaxPool", 1, buildMaxPool},
  };
}

} // namespace modelc::onnx_import
