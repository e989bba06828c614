#include "compiler/Builder/Interface/ImageOptions.h"

#include "compiler/Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

using llvm::StringRef;

namespace modelc {
namespace {

template <typename Value>
Value choose(StringRef what, StringRef text,
             std::initializer_list<std::pair<StringRef, Value>> choices, StringRef others = "") {
  for (const auto &[name, value] : choices)
    if (name == text)
      return value;
  refuse("{0} must be one of {1}{2}, not '{3}'", what, others,
         llvm::join(llvm::make_first_range(choices), ", "), text);
}

double parseNumber(StringRef what, StringRef text) {
  auto [top, bottom] = text.split('/');
  double numerator = 0, denominator = 1;
  if (!llvm::to_float(top, numerator) || top.empty() ||
      (text.contains('/') && !llvm::to_float(bottom, denominator)) ||
      !std::isfinite(static_cast<float>(numerator / denominator)))
    refuse("{0} takes numbers such as 0.5 or 1/255, not '{1}'", what, text);
  return numerator / denominator;
}

std::vector<double> parseChannels(StringRef what, StringRef text) {
  std::vector<double> values;
  for (StringRef number : llvm::split(text, ':'))
    values.push_back(parseNumber(what, number));
  if (values.size() > 4)
    refuse("{0} takes one number, or one for each channel such as 1:2:3, not '{1}'", what, text);
  if (llvm::all_equal(values))
    values.resize(1);
  return values;
}

void parseFormat(ImageOptions &options, StringRef name) {
  if ((options.texels = findTexelFormat(name)))
    return;
  std::string names;
  for (const TexelFormat &format : kTexelFormats)
    names += std::string(format.name) + ", ";
  using enum YuvFormat;
  options.yuv = choose<YuvFormat>("the format", name,
                                  {{"nv12", Nv12}, {"nv21", Nv21}, {"i420", I420}}, names);
}

void parseSetting(ImageOptions &options, StringRef key, StringRef value) {
  if ((key == "matrix" || key == "range") && !options.isYuv())
    refuse("{0} is only for the YUV formats", key);
  if (key == "order")
    options.isBgr = choose<bool>(key, value, {{"rgb", false}, {"bgr", true}});
  else if (key == "layout")
    options.channelsLast = choose<bool>(key, value, {{"nchw", false}, {"nhwc", true}});
  else if (key == "mean")
    options.mean = parseChannels(key, value);
  else if (key == "scale")
    options.scale = parseChannels(key, value);
  else if (key == "fill")
    options.fill = parseNumber(key, value);
  else if (key == "matrix")
    options.matrix = choose<LumaWeights>(
        key, value, {{"bt601", kBt601}, {"bt709", {0.2126, 0.0722}}, {"bt2020", {0.2627, 0.0593}}});
  else if (key == "range")
    options.limitedRange = choose<bool>(key, value, {{"full", false}, {"limited", true}});
  else if (key == "resize")
    options.isResized = choose<bool>(key, value, {{"bilinear", true}, {"none", false}});
  else
    refuse("'{0}' is none of order, layout, mean, scale, resize, fill, matrix and range", key);
}

} // namespace

ImageOptions parseImageOptions(const std::string &text) {
  auto words = llvm::to_vector(llvm::split(text, ','));
  ImageOptions options{.text = text};
  parseFormat(options, words[0]);
  llvm::StringSet<> given;
  for (StringRef setting : llvm::drop_begin(words)) {
    auto [key, value] = setting.split('=');
    if (!given.insert(key).second)
      refuse("{0} is given twice", key);
    parseSetting(options, key, value);
  }
  if (!options.isResized && options.isYuv())
    refuse("resize=none is not for the YUV formats");
  if (options.isBgr && options.texels && !options.texels->isColour())
    refuse("order is only for formats with colours");
  if (!options.isResized && given.contains("fill"))
    refuse("fill has no effect with resize=none, which shows the whole picture");
  if (llvm::is_contained(options.scale, 0))
    refuse("scale must not be zero");
  if (options.fill < 0 || options.fill > 255)
    refuse("fill must be from 0 to 255");
  return options;
}

} // namespace modelc
