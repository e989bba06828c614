// What --image says about one input or output.
#pragma once

#include "compiler/Support/TexelFormats.h"

#include <optional>
#include <string>
#include <vector>

namespace modelc {

enum class YuvFormat : uint8_t { Nv12, Nv21, I420 };

/// The shares of red and blue in a colour's brightness.
struct LumaWeights {
  double red, blue;

  double getGreen() const { return 1 - red - blue; }
};
constexpr LumaWeights kBt601 = {0.299, 0.114};

/// The model sees (pixel - mean) * scale.
struct ImageOptions {
  /// As the user wrote it.
  std::string text;
  /// Null for YUV.
  const TexelFormat *texels = nullptr;
  YuvFormat yuv = YuvFormat::Nv12;
  /// These four describe the model's side.
  bool isBgr = false;
  std::optional<bool> channelsLast;
  std::vector<double> mean = {0}, scale = {1};
  /// The grey of whatever lies outside the crop or the picture.
  double fill = 0;
  LumaWeights matrix = kBt601;
  bool limitedRange = false;
  /// Otherwise the picture has the model's own height and width, and no region.
  bool isResized = true;

  bool isYuv() const { return texels == nullptr; }
};

/// Takes such as "nv12,order=bgr,mean=104:117:123,scale=1/128". Throws a Refusal.
ImageOptions parseImageOptions(const std::string &text);

} // namespace modelc
