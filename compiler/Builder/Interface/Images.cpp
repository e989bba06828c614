#include "compiler/Builder/Interface/Images.h"

#include "compiler/Builder/Interface/ImageSampling.h"
#include "compiler/Builder/Interface/TexelPorts.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Builder/Ops/Layers.h"
#include "compiler/Builder/Ops/Quantization.h"

#include "ShellWord.h"

namespace modelc {
namespace {

using enum ElementType;

/// A Full HD picture fits, with padded rows.
constexpr Interval kDefaultBytes = {1, 1 << 22};
/// Width, height, the strides of luma and chroma, and the offsets of the two chroma planes.
constexpr int64_t kLayoutFields = 6;
constexpr double kNeutralChroma = 128;

/// Where red, green, blue and alpha are among a pixel's channels, or the other way round.
Size swapIf(bool swapped, const Size &channel) {
  return !swapped ? channel : channel.getMax() < 3 ? 2 - channel : mod(2 - channel, 4);
}

/// [channels, 1, 1]
Tensor perChannel(Builder &builder, std::span<const double> values) {
  std::vector<Scalar> rounded;
  for (double value : values)
    rounded.emplace_back(double{static_cast<float>(value)});
  return builder.known(Float32, {std::ssize(values), 1, 1}, std::move(rounded));
}

/// A model's picture, which has one of the shapes [1, C, H, W], [1, H, W, C], those without the 1,
/// and [H, W].
class ModelSide {
public:
  ModelSide(Builder &builder, const std::string &name, const Shape &shape,
            const ImageOptions &options)
      : declared(shape) {
    auto fail = [&](std::string_view problem) {
      refuse("--image: '{0}' has the shape {1}, {2}", name, toString(shape), problem);
    };
    if (shape.size() < 2 || shape.size() > 4 || (shape.size() == 4 && shape[0].getBounds().min > 1))
      fail("which is not one picture");
    Shape own =
        shape.size() == 2 ? Shape{1, shape[0], shape[1]} : Shape(shape.end() - 3, shape.end());
    bool isColour = options.isYuv() || options.texels->isColour();
    int64_t most = options.isYuv() ? 3 : options.texels->channels;
    // Where 1 or 3 will do, the other end's 2 or 4 is a side.
    auto rate = [&](const Size &extent) {
      int64_t count = extent.asConstant().value_or(0);
      return count < 1 || count > most ? 0 : isColour && count % 2 == 0 ? 1 : 2;
    };
    if (shape.size() > 2 && !options.channelsLast && rate(own[0]) == rate(own[2]) && rate(own[0]))
      fail("in which either end could be the channels\n  note: add layout=nchw or layout=nhwc");
    channelsLast = shape.size() > 2 && options.channelsLast.value_or(rate(own[2]) > rate(own[0]));
    planar = channelsLast ? pick(own, Axes{2, 0, 1}) : own;
    if (rate(planar[0]) == 0 || (options.isYuv() && planar[0] == 2))
      fail(options.isYuv() ? "but a YUV picture has 1 or 3 channels"
           : most == 1     ? "but the format has one channel"
                           : llvm::formatv("but the format has 1 to {0} channels", most).str());
    if (options.isBgr && planar[0] == 2)
      fail("with two channels, which have no order");
    auto spread = [&](std::vector<double> values) {
      if (values.size() != 1 && std::ssize(values) != planar[0].getMax())
        fail(llvm::formatv("with {0} channel{1}, but mean or scale has {2} values", planar[0].str(),
                           planar[0] == 1 ? "" : "s", values.size())
                 .str());
      values.resize(planar[0].getMax(), values[0]);
      return perChannel(builder, values);
    };
    mean = spread(options.mean);
    scale = spread(options.scale);
    isGrey = isColour && planar[0] == 1;
  }

  Tensor fromPlanar(const Tensor &x) const {
    return reshape(channelsLast ? transpose(x, {1, 2, 0}) : x, declared);
  }

  Tensor toPlanar(const Tensor &x) const {
    return channelsLast ? transpose(reshape(x, pick(planar, Axes{1, 2, 0})), {2, 0, 1})
                        : reshape(x, planar);
  }

  /// The channel, the row and the column of each element of the model's tensor.
  Indices locate() const {
    Indices own = indicesOf(declared);
    own.insert(own.begin(), 0);
    own.erase(own.begin(), own.end() - 3);
    return channelsLast ? pick(own, Axes{2, 0, 1}) : own;
  }

  /// [C, H, W]
  Shape planar;
  Tensor mean, scale;
  /// Whether its one channel is a colour's brightness.
  bool isGrey = false;

private:
  Shape declared;
  bool channelsLast = false;
};

/// Each of the result's channels is a weighted sum of the three planes.
Tensor mix(const Tensor &planes, const std::vector<std::array<double, 3>> &weights) {
  Tensor sum;
  for (int64_t plane = 0; plane < 3; ++plane) {
    auto column = llvm::map_to_vector(weights, [&](const auto &row) { return row[plane]; });
    Tensor term = slice(planes, 0, plane, 1) * perChannel(planes.getBuilder(), column);
    sum = sum ? sum + term : term;
  }
  return sum;
}

class InputPicture {
public:
  InputPicture(Builder &builder, const std::string &name, const ImageOptions &options,
               const std::map<std::string, Interval> &ranges, const ModelSide &side)
      : builder(builder), name(name), options(options),
        shape({side.isGrey ? 3 : side.planar[0], side.planar[1], side.planar[2]}) {
    for (const std::string &size : getImageSizeNames(name, options)) {
      Interval range = options.isYuv() ? kDefaultBytes : kDefaultPictureSide;
      if (ranges.contains(size))
        range = ranges.at(size);
      else
        noteDefaultRange(builder, size, range);
      if (range.min < 1)
        refuse("--dim lets '{0}' be zero, but a picture cannot be empty", size);
      sizes.push_back(Size::symbol(size, range.min, range.max));
    }
  }

  /// [C, H, W], with three channels for a grey.
  Tensor read(bool asBgr) const {
    if (options.isYuv())
      return readYuv(asBgr);
    const Size &height = options.isResized ? sizes[0] : shape[1];
    const Size &width = options.isResized ? sizes[1] : shape[2];
    if (needsPlainPort(builder, name, options, height, width))
      return readPlain(asBgr);
    Tensor texels = addTexelInput(builder, name, options, height, width);
    Indices at = indicesOf(shape);
    Indices place = {at[1], at[2], swapIf(asBgr, at[0])};
    if (!options.isResized) {
      builder.setNode(name, "picture");
      return view(texels, shape, place);
    }
    Tensor region = addRegion();
    Planes planes = {toFloat(builder, width), toFloat(builder, height), spread(width),
                     spread(height)};
    planes.read = [&](const Tensor &row, const Tensor &column) {
      return gather(texels, shape, place, {{0, row}, {1, column}}, OutOfRange::Impossible);
    };
    return samplePlanes(planes, region, like(region, options.fill));
  }

private:
  Tensor addRegion() const {
    Tensor region =
        builder.addInput(getImageParameterNames(name, options)[0], Float32, {kRegionFields});
    builder.setNode(name, "picture");
    return region;
  }

  Tensor spread(const Size &formula) const { return builder.fromIndices(Int32, shape, formula); }

  Tensor readPlain(bool asBgr) const {
    const Size &height = sizes[0], &width = sizes[1];
    ElementType type = options.texels->getElementType();
    Tensor bits = addInputBits(builder, name, type, {height, width, 4});
    Tensor region = addRegion();
    bits = reshape(bits, {height * width * 4});
    Planes planes = {toFloat(builder, width), toFloat(builder, height)};
    Size channel = swapIf(asBgr != options.texels->isReversed, indicesOf(shape)[0]);
    Tensor offset = alongAxis(builder.fromIndices(Int32, {shape[0]}, channel), shape, 0);
    Tensor stride = spread(width * 4);
    planes.read = readStrided(bits, type, offset, stride, builder.full(Int32, shape, 4),
                              OutOfRange::Impossible);
    planes.columns = spread(width);
    planes.rows = spread(height);
    double unit = type == Float16 ? kWhite : 1;
    return samplePlanes(planes, region, like(region, options.fill / unit)) * unit;
  }

  /// int32 [5, 3]: the offset, stride, step, columns and rows of Y, U and V. Planes that do not lie
  /// within the bytes become one element beyond them, so that reading it fails the run.
  Tensor locatePlanes(const Tensor &layout) const {
    Shape table = {5, 3};
    // The products cannot overflow in 64 bits.
    auto field = [&](int64_t number) { return castTo(spreadField(layout, number, table), Int64); };
    auto fieldOr = [&](int64_t number, const Tensor &packed) {
      return where(equal(field(number), like(packed, 0)), packed, field(number));
    };
    auto half = [](const Tensor &x) { return shiftRight(x + 1, like(x, 1)); };
    bool interleaved = options.yuv != YuvFormat::I420;
    Tensor width = field(0), height = field(1), step = like(width, interleaved ? 2 : 1);
    Tensor lumaStride = fieldOr(2, width), chromaStride = fieldOr(3, half(lumaStride) * step);
    Tensor first = fieldOr(4, lumaStride * height);
    Tensor second = interleaved ? first + 1 : fieldOr(5, first + chromaStride * half(height));
    if (options.yuv == YuvFormat::Nv21)
      std::swap(first, second);

    Tensor plane = builder.fromIndices(Int32, table, indicesOf(table)[1]), isLuma = plane < 1;
    Tensor offset = where(isLuma, like(width, 0), where(plane < 2, first, second));
    Tensor stride = where(isLuma, lumaStride, chromaStride);
    Tensor columns = where(isLuma, width, half(width)), rows = where(isLuma, height, half(height));
    step = where(isLuma, like(width, 1), step);
    Tensor bytes = builder.fromIndices(Int64, table, sizes[0]), reach = (columns - 1) * step;
    Tensor fits = (width > 0) & (height > 0) & (offset >= 0) & (offset < bytes) & (stride > reach) &
                  (offset + (rows - 1) * stride + reach < bytes);
    auto orElse = [&](const Tensor &x, double unfit) { return where(fits, x, like(x, unfit)); };
    return castTo(chooseByIndex({orElse(offset, INT32_MAX), stride, step, orElse(columns, 1),
                                 orElse(rows, 1)}),
                  Int32);
  }

  Tensor readYuv(bool asBgr) const {
    Tensor bits = addInputBits(builder, name, UInt8, sizes);
    Tensor region = addRegion();
    Tensor layout =
        builder.addInput(getImageParameterNames(name, options)[1], Int32, {kLayoutFields});
    builder.setNode(name, "picture, whose planes must lie within its bytes");
    Tensor table = locatePlanes(layout);
    auto row = [&](int64_t field) { return view(table, shape, {field, indicesOf(shape)[0]}); };
    Planes planes = {castTo(spreadField(layout, 0, {}), Float32),
                     castTo(spreadField(layout, 1, {}), Float32)};
    Tensor offset = row(0), stride = row(1);
    planes.read = readStrided(bits, UInt8, offset, stride, row(2), OutOfRange::Fail);
    planes.columns = row(3);
    planes.rows = row(4);
    planes.density = perChannel(builder, std::array{1.0, 0.5, 0.5});

    double black = options.limitedRange ? 16 : 0;
    double luma = options.limitedRange ? kWhite / 219 : 1;
    double chroma = options.limitedRange ? kWhite / 224 : 1;
    auto grey = [&](double level) {
      return perChannel(builder, std::array{black + level / luma, kNeutralChroma, kNeutralChroma});
    };
    LumaWeights weights = options.matrix;
    double red = 2 * (1 - weights.red) * chroma, blue = 2 * (1 - weights.blue) * chroma;
    std::vector<std::array<double, 3>> matrix = {
        {luma, 0, red},
        {luma, -blue * weights.blue / weights.getGreen(), -red * weights.red / weights.getGreen()},
        {luma, blue, 0}};
    if (asBgr)
      std::ranges::reverse(matrix);
    return clip(mix(samplePlanes(planes, region, grey(options.fill)) - grey(0), matrix), 0, kWhite);
  }

  Builder &builder;
  const std::string &name;
  const ImageOptions &options;
  /// That of the sampled planes, and the picture's own sizes.
  Shape shape, sizes;
};

/// `pixels` is [C, H, W].
void addPlainOutput(const std::string &name, Tensor pixels, const ImageOptions &options) {
  Builder &builder = pixels.getBuilder();
  Shape shape = {pixels.getExtent(1), pixels.getExtent(2), 4};
  Indices at = indicesOf(shape);
  bool swaps = options.isBgr != options.texels->isReversed;
  Size channel = pixels.getExtent(0) == 1            ? floorDiv(at[2], 3)
                 : swaps && pixels.getExtent(0) == 3 ? 2 - at[2]
                                                     : swapIf(swaps, at[2]);
  if (pixels.getExtent(0) == 2)
    refuse("--image: the output '{0}' has two channels, and is too large for that", name);
  // Alpha is the channel that lies outside.
  pixels = view(pixels, shape, {channel, at[0], at[1]}, /*pad=*/kWhite);
  if (options.texels->getElementType() == Float16)
    return builder.addOutput(name, castTo(pixels / kWhite, Float16));
  // Written so that a NaN gives 0.
  pixels = where(pixels > 0, minimum(pixels, like(pixels, kWhite)), like(pixels, 0));
  builder.addOutput(name, castTo(roundEven(pixels), UInt8));
}

} // namespace

std::vector<std::string> getImageParameterNames(const std::string &name,
                                                const ImageOptions &options) {
  if (!options.isResized)
    return {};
  if (options.isYuv())
    return {name + ".region", name + ".planes"};
  return {name + ".region"};
}

std::vector<std::string> getImageSizeNames(const std::string &name, const ImageOptions &options) {
  if (!options.isResized)
    return {};
  if (options.isYuv())
    return {name + ".bytes"};
  return {name + ".height", name + ".width"};
}

Tensor addImageInput(Builder &builder, const std::string &name, ElementType type,
                     const Shape &shape, const ImageOptions &options,
                     const std::map<std::string, Interval> &ranges) {
  if ((options.isResized && !countElements(shape).isConstant()) || countElements(shape) == 0)
    refuse("--image: '{0}' has the shape {1}, but a picture is resized to a fixed size\n"
           "  note: give one, such as --shape {2}=1x3x224x224, or add resize=none",
           name, toString(shape), format::toShellWord(name));
  if (!isFloat(type) && type != UInt8 && type != Int8)
    refuse("--image: '{0}' is {1}, but a picture becomes floats, uint8 or int8", name,
           getName(type));
  checkLimits(shape);
  // The picture has no axis that a larger batch could come from.
  if (shape.size() == 4 && !shape[0].isConstant())
    refuse("--image: '{0}' has the shape {1}, which is not one picture", name, toString(shape));
  ModelSide side(builder, name, shape, options);
  Tensor pixels =
      InputPicture(builder, name, options, ranges, side).read(options.isBgr && !side.isGrey);
  if (side.isGrey)
    pixels = mix(pixels, {{kBt601.red, kBt601.getGreen(), kBt601.blue}});
  Tensor values = (pixels - side.mean) * side.scale;
  // Rounding would keep the first layer from reading the image itself.
  if (type == Float16 && !options.isResized)
    return side.fromPlanar(relabel(values, type));
  return side.fromPlanar(isFloat(type) ? castTo(values, type) : roundToQuantized(values, {}, type));
}

void addImageOutput(const std::string &name, const Tensor &value, const ImageOptions &options) {
  Builder &builder = value.getBuilder();
  builder.setNode(name, "picture");
  if (options.isYuv())
    refuse("--image: the output '{0}' cannot be YUV", name);
  ModelSide side(builder, name, value.getShape(), options);
  const Size &height = side.planar[1], &width = side.planar[2];
  Tensor values = castTo(value, Float32);
  if (needsPlainPort(builder, name, options, height, width))
    return addPlainOutput(name, side.toPlanar(values) / side.scale + side.mean, options);
  Indices at = side.locate();
  auto spread = [&](const Tensor &x) { return view(x, value.getShape(), {at[0], 0, 0}); };
  addTexelOutput(name, options, height, width, values / spread(side.scale) + spread(side.mean),
                 {at[1], at[2], swapIf(options.isBgr && !side.isGrey, at[0])});
}

} // namespace modelc
