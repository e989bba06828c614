#include "SelfCheckData.h"

#include "Elements.h"
#include "Float16.h"
#include "compiler/Builder/Interface/Images.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/Npy.h"
#include "host/Files/Npz.h"
#include "host/GeneratedInputs.h"
#include "host/Loading.h"
#include "host/Numbers.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <cstring>
#include <random>

namespace modelc::host {
namespace {

/// A broken driver is off by far more. A sound one that failed would leave the app with no model,
/// and rounding alone moves a quantised model's outputs by several thousandths.
constexpr double kDefaultTolerance = 1e-2, kLowPrecisionTolerance = 4e-2;
/// Large enough to fill whole tiles, and small enough not to slow the first load.
constexpr int64_t kTestExtent = 64, kTestBatch = 2;

using Images = std::map<std::string, ImageOptions>;
using Infos = std::vector<const modelc_tensor_info *>;

template <typename Get>
auto collect(const modelc_bundle &bundle, Get get) {
  std::vector<decltype(get(&bundle, 0))> infos;
  while (const auto *info = get(&bundle, infos.size()))
    infos.push_back(info);
  return infos;
}

Tensor *find(std::vector<Tensor> &tensors, std::string_view name) {
  auto found = std::ranges::find(tensors, name, &Tensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

TestTensor toTestTensor(const modelc_tensor &tensor, double tolerance = 0) {
  std::span<const int64_t> shape = shapeOf(tensor);
  const auto *bytes = static_cast<const char *>(tensor.data);
  return {{shape.begin(), shape.end()},
          {bytes, bytes + byteSize(tensor.type, shape).value_or(0)},
          tolerance};
}

/// Narrow types may round the other way, and wide integers are counts or positions.
double getAllowedError(const modelc_tensor &expected, double tolerance) {
  double largest = findLargest(expected);
  if (expected.type <= MODELC_TYPE_FLOAT64)
    return tolerance * largest;
  if (expected.type == MODELC_TYPE_BOOL || modelc_type_size(expected.type) > 1)
    return 0;
  return expected.type < MODELC_TYPE_FLOAT8_E4M3FN ? std::ceil(tolerance * largest) : 1;
}

/// Whether a broken driver could give it by chance: it is empty, all alike or all but zero.
bool isBlank(const modelc_tensor &output, double tolerance) {
  constexpr double kLeastSpread = 1e-5;
  std::vector<double> values = toNumbers(output);
  if (values.size() <= 1)
    values.push_back(0);
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty())
    return true;
  auto [least, greatest] = std::ranges::minmax(values);
  return greatest - least <= std::max(2 * getAllowedError(output, tolerance), kLeastSpread);
}

/// Blocks of random values, with this many along each axis. A segmenter or a detector that sees
/// nothing in noise often sees something in these. Bytes take their whole range.
struct Pattern {
  int64_t blocks;
  float low, high;
};
constexpr Pattern kPatterns[] = {{16, 0, 1}, {32, 0, 1},         {8, 0, 1},   {16, -1, 1},
                                 {4, -1, 1}, {INT32_MAX, -3, 3}, {16, 0, 255}};

void paint(Tensor &tensor, const Pattern &pattern) {
  size_t size = modelc_type_size(tensor.type), count = tensor.data.size() / size;
  std::vector<float> shades(count);
  std::minstd_rand noise;
  std::ranges::generate(shades, [&] { return static_cast<float>(noise() >> 15) * 0x1p-16f; });
  for (size_t index = 0; index < count; ++index) {
    int64_t rest = static_cast<int64_t>(index), block = 0;
    for (int64_t extent : llvm::reverse(tensor.shape)) {
      int64_t blocks = std::min(extent, pattern.blocks);
      block = block * blocks + rest % extent * blocks / extent;
      rest /= extent;
    }
    auto write = [&](auto value) { std::memcpy(&tensor.data[index * size], &value, size); };
    float value = std::lerp(pattern.low, pattern.high, shades[block]);
    if (tensor.type == MODELC_TYPE_FLOAT32)
      write(value);
    else if (tensor.type == MODELC_TYPE_FLOAT16)
      write(narrowToHalf(value));
    else if (tensor.type == MODELC_TYPE_FLOAT64)
      write(double{value});
    else if (tensor.type == MODELC_TYPE_UINT8 || tensor.type == MODELC_TYPE_INT8)
      write(static_cast<uint8_t>(shades[block] * 256));
  }
}

class Maker {
public:
  Maker(const SelfCheckRequest &request, const Images &images, const std::string &portablePath)
      : request(request), images(images), bundle(open(portablePath)),
        inputs(collect(*bundle, modelc_bundle_get_input)),
        outputs(collect(*bundle, modelc_bundle_get_output)),
        symbols(collect(*bundle, modelc_bundle_get_symbol)) {
    if (outputs.empty())
      throw Refusal("the model has no output to check");
    for (Tensor tensor : request.given) {
      const modelc_tensor_info &info = findPort(tensor.name);
      tensor.name = info.name;
      adoptRawType(tensor, info.type);
      if (tensor.type != info.type)
        throw Refusal(concat(request.path, ": '", tensor.name, "' has type ",
                             modelc_type_name(tensor.type), ", but the model's has type ",
                             modelc_type_name(info.type)));
      checkShape(tensor, info);
      (llvm::is_contained(inputs, &info) ? givenInputs : expected).push_back(std::move(tensor));
    }
    for (const modelc_tensor_info *input : inputs)
      if (!expected.empty() && !find(givenInputs, input->name))
        throw Refusal(
            concat(request.path, " has outputs, but lacks the input '", input->name, "'"));
  }

  SelfCheck run() {
    std::optional<LoadedModel> model;
    try {
      model.emplace(*bundle, Arguments());
    } catch (const Refusal &refusal) {
      if (expected.size() < outputs.size())
        throw Refusal(concat(refusal.what(), "\n  note: with no device, ",
                             kSelfCheckDataOption.name, " must give every input and output"));
      reportNote(concat(request.path, " is stored untested: ", refusal.what()));
      return accept(assemble(givenInputs, {}));
    }
    std::string firstFailure;
    for (auto [extent, batch] : {std::pair(kTestExtent, kTestBatch), {INT64_MAX, 1}, {1, 1}}) {
      std::optional<Attempt> best = attempt(*model, completeInputs(extent, batch));
      if (!best) {
        firstFailure = firstFailure.empty() ? lastFailure : firstFailure;
        continue;
      }
      for (const Pattern &pattern : kPatterns) {
        if (best->blankOutputs.empty() || givenInputs.size() == inputs.size())
          break;
        std::optional<Attempt> other = attempt(*model, completeInputs(extent, batch, &pattern));
        if (other && other->blankOutputs.size() < best->blankOutputs.size())
          best = std::move(other);
      }
      return accept(*best);
    }
    throw Refusal(givenInputs.size() == inputs.size()
                      ? concat(request.path, ": ", firstFailure)
                      : concat("the model does not run on generated inputs: ", firstFailure,
                               "\n  note: give inputs with ", kSelfCheckDataOption.name));
  }

private:
  struct Attempt {
    SelfCheck test;
    std::vector<std::string> blankOutputs;
  };

  /// Nothing if the run fails.
  std::optional<Attempt> attempt(LoadedModel &model, std::vector<Tensor> feed) {
    // An earlier run may have changed a state.
    modelc_session *fresh = nullptr;
    model.session.reset();
    check(modelc_session_create(model.model.get(), nullptr, &fresh));
    model.session.reset(fresh);
    std::vector<modelc_tensor> views = viewsOf(feed);
    const modelc_tensor *results = nullptr;
    if (modelc_session_run(fresh, views.data(), views.size(), &results) == MODELC_OK)
      return assemble(feed, {results, outputs.size()});
    lastFailure = modelc_last_error();
    return std::nullopt;
  }

  SelfCheck accept(const Attempt &best) const {
    if (!best.blankOutputs.empty())
      reportNote(concat(kSelfCheckOption.name, " can tell little from ",
                        listNames(best.blankOutputs), ": it is blank for ",
                        givenInputs.size() == inputs.size() ? "the given input"
                                                            : "every input that was tried",
                        "; give one that the model responds to, with ", kSelfCheckDataOption.name));
    return best.test;
  }

  static Owned<modelc_bundle> open(const std::string &path) {
    modelc_bundle_options options = {.struct_size = sizeof(options), .name = "the model"};
    modelc_bundle *handle = nullptr;
    check(modelc_bundle_open_file(path.c_str(), &options, &handle));
    return Owned<modelc_bundle>(handle);
  }

  const modelc_tensor_info &findPort(const std::string &name) const {
    std::vector<std::string> names;
    for (const Infos &infos : {inputs, outputs})
      for (const modelc_tensor_info *info : infos)
        if (names.emplace_back(info->name) == name)
          return *info;
    if (const modelc_tensor_info *only = findOnlyInput(*modelc_bundle_get_entry(bundle.get(), 0));
        only && name == kUnnamedArray)
      return *only;
    throw Refusal(concat(request.path, ": '", name, "' is neither an input nor an output",
                         "\n  note: those are ", listNames(names)));
  }

  /// A run checks more, but there may be no device for one.
  void checkShape(const Tensor &tensor, const modelc_tensor_info &info) const {
    auto allows = [&](uint32_t axis) {
      int64_t extent = tensor.shape[axis];
      for (const modelc_symbol_info *symbol : symbols)
        if (info.symbols[axis] && std::string_view(symbol->name) == info.symbols[axis])
          return extent >= symbol->min && extent <= symbol->max;
      return info.shape[axis] < 0 || extent == info.shape[axis];
    };
    if (tensor.shape.size() != info.rank || !llvm::all_of(llvm::seq(info.rank), allows))
      throw Refusal(concat(request.path, ": '", tensor.name, "' has the shape ",
                           formatShape(tensor.shape), ", which the model was not compiled for"));
  }

  /// A size that is only ever the first of several axes is taken for a batch.
  std::map<std::string, int64_t> chooseSizes(int64_t extent, int64_t batch) {
    std::map<std::string, int64_t> wanted, sizes;
    for (const modelc_tensor_info *input : inputs)
      for (uint32_t axis = 0; axis < input->rank; ++axis)
        if (const char *symbol = input->symbols[axis]) {
          bool isBatch = axis == 0 && !images.contains(input->name);
          wanted[symbol] = std::max(wanted[symbol], isBatch && input->rank > 1 ? batch : extent);
        }
    for (const modelc_tensor_info *input : inputs)
      for (uint32_t axis = 0; axis < input->rank; ++axis)
        if (input->symbols[axis] && find(givenInputs, input->name))
          wanted.erase(input->symbols[axis]);
    for (const modelc_symbol_info *symbol : symbols)
      if (wanted.contains(symbol->name))
        sizes[symbol->name] = std::clamp(wanted[symbol->name], symbol->min, symbol->max);
    return sizes;
  }

  std::vector<Tensor> completeInputs(int64_t extent, int64_t batch,
                                     const Pattern *pattern = nullptr) {
    std::vector<Tensor> feed = givenInputs;
    generateMissingInputs(*bundle, *modelc_bundle_get_entry(bundle.get(), 0), "the model",
                          chooseSizes(extent, batch), feed);
    std::minstd_rand noise;
    for (Tensor &tensor : std::span(feed).subspan(givenInputs.size()))
      if (pattern)
        paint(tensor, *pattern);
      else if (tensor.type == MODELC_TYPE_UINT8 || tensor.type == MODELC_TYPE_INT8)
        std::ranges::generate(tensor.data, [&] { return static_cast<std::byte>(noise() >> 8); });
    for (const auto &[name, image] : images)
      if (const Tensor *picture = find(feed, name))
        showWholePicture(*picture, image, feed);
    return feed;
  }

  /// Zeros choose the whole picture, and packed planes.
  void showWholePicture(const Tensor &picture, const ImageOptions &image,
                        std::vector<Tensor> &feed) {
    for (const std::string &name : getImageParameterNames(picture.name, image)) {
      if (find(givenInputs, name))
        continue;
      Tensor &parameters = *find(feed, name);
      std::ranges::fill(parameters.data, std::byte{0});
      // A square of this side has at most 1.5 bytes for each pixel.
      auto side = static_cast<int32_t>(std::sqrt(static_cast<double>(picture.data.size()) / 6)) * 2;
      if (parameters.type == MODELC_TYPE_INT32)
        std::memcpy(parameters.data.data(), std::array{side, side}.data(), 2 * sizeof(side));
    }
  }

  void compare(const modelc_tensor &given, const modelc_tensor &computed) const {
    std::string prefix = concat(request.path, ": the output '", given.name, "' has ");
    if (!std::ranges::equal(shapeOf(given), shapeOf(computed)))
      throw Refusal(concat(prefix, "the shape ", formatShape(shapeOf(given)),
                           ", but the model gives ", formatShape(shapeOf(computed))));
    double allowed = getAllowedError(given, request.tolerance);
    if (auto index = format::findMismatch(given.type, computed.data, given.data,
                                          countElements(given), allowed))
      throw Refusal(concat(prefix, getNumber(given, *index), " at element ", *index,
                           ", but the portable program gives ", getNumber(computed, *index),
                           " on this machine", "\n  note: ", kSelfCheckToleranceOption.name,
                           " allows more than ", request.tolerance, " of the largest value"));
  }

  /// `computed` is empty where there is no device.
  Attempt assemble(std::vector<Tensor> &feed, std::span<const modelc_tensor> computed) {
    SelfCheck test;
    std::vector<std::string> blank;
    for (const modelc_tensor_info *input : inputs)
      test.inputs.push_back(toTestTensor(find(feed, input->name)->view()));
    for (auto [index, output] : llvm::enumerate(outputs)) {
      const Tensor *given = find(expected, output->name);
      if (given && !computed.empty())
        compare(given->view(), computed[index]);
      modelc_tensor value = given ? given->view() : computed[index];
      test.outputs.push_back(toTestTensor(value, getAllowedError(value, request.tolerance)));
      if (isBlank(value, request.tolerance))
        blank.emplace_back(output->name);
    }
    return {test, blank};
  }

  const SelfCheckRequest &request;
  const Images &images;
  Owned<modelc_bundle> bundle;
  Infos inputs, outputs;
  std::vector<const modelc_symbol_info *> symbols;
  std::vector<Tensor> givenInputs, expected;
  std::string lastFailure;
};

} // namespace

std::optional<SelfCheckRequest> parseSelfCheck(const Arguments &arguments) {
  std::optional<std::string> path = arguments.value(kSelfCheckDataOption.name);
  std::optional<std::string> tolerance = arguments.value(kSelfCheckToleranceOption.name);
  if (!arguments.has(kSelfCheckOption.name) && !path && !tolerance)
    return std::nullopt;
  bool isExact = arguments.value("--precision").value_or("fp32") == "fp32";
  SelfCheckRequest request{.tolerance = isExact ? kDefaultTolerance : kLowPrecisionTolerance};
  if (tolerance && !(llvm::to_float(*tolerance, request.tolerance) && !tolerance->empty() &&
                     request.tolerance >= 0 && request.tolerance < 1))
    throw UsageError(concat(kSelfCheckToleranceOption.name,
                            " takes a number from 0 to below 1, not '", *tolerance, "'"));
  try {
    request.path = path.value_or("");
    request.given = path ? readNpz(*path) : std::vector<Tensor>();
  } catch (const modelc::Refusal &refusal) {
    throw Refusal(refusal.what());
  }
  return request;
}

SelfCheck createSelfCheck(const SelfCheckRequest &request, const Images &images,
                          const std::string &portablePath) {
  try {
    return Maker(request, images, portablePath).run();
  } catch (const Refusal &refusal) {
    throw Refusal(concat(kSelfCheckOption.name, ": ", refusal.what()));
  }
}

} // namespace modelc::host
