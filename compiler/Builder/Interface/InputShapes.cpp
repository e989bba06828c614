#include "compiler/Builder/Interface/InputShapes.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Interface/SharedPorts.h"
#include "compiler/Support/Suggestion.h"

#include "ShellWord.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace modelc {
namespace {

/// A smaller range would serve hardly any input.
constexpr int64_t kLeastOtherAxesDefault = 64;

std::string toString(Interval range) { return llvm::formatv("{0}..{1}", range.min, range.max); }

/// The ranges that the user has fixed, with --dim or by giving a whole shape.
std::map<std::string, Interval> collectRanges(const std::vector<DeclaredInput> &inputs,
                                              const InputOverrides &overrides) {
  std::map<std::string, Interval> ranges = overrides.ranges;
  auto fix = [&](std::string_view flag, const std::string &name,
                 const std::vector<int64_t> &shape) {
    auto input = std::ranges::find(inputs, name, &DeclaredInput::name);
    if (input == inputs.end())
      refuse("{0} names '{1}', which is not an input\n  note: the inputs are {2}{3}", flag, name,
             listNames(getNames(inputs)), suggestName(name, getNames(inputs)));
    const std::optional<std::vector<DeclaredSize>> &declared = input->shape;
    if (!declared)
      return;
    if (declared->size() != shape.size())
      refuse("{0} gives '{1}' {2} axes, but the model gives it {3}", flag, name, shape.size(),
             declared->size());
    for (auto [axis, size] : llvm::enumerate(*declared))
      if (std::holds_alternative<std::string>(size))
        ranges.try_emplace(getSymbolName(*input, axis), Interval{shape[axis], shape[axis]});
  };
  for (const auto &[name, shape] : overrides.shapes)
    fix("--shape", name, shape);
  for (const auto &[name, value] : overrides.constants)
    fix("--const", name, value.shape);
  return ranges;
}

/// The declared shape, with the symbols that `ranges` bounds.
Shape resolveShape(const DeclaredInput &input, const std::map<std::string, Interval> &ranges) {
  if (!input.shape)
    refuse("input '{0}' has no shape\n  note: give one, such as --shape {1}=1x3x224x224",
           input.name, format::toShellWord(input.name));
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(*input.shape)) {
    const auto *declared = std::get_if<std::string>(&size);
    std::string name = declared ? getSymbolName(input, axis) : "";
    shape.push_back(declared ? Size::symbol(name, ranges.at(name).min, ranges.at(name).max)
                             : std::get<int64_t>(size));
  }
  return shape;
}

/// The most that a name such as "past + 2*seq - 1" stands for. Nothing unless its terms are known.
std::optional<int64_t> boundFormula(llvm::StringRef formula,
                                    const std::map<std::string, Interval> &ranges) {
  double sum = 0;
  for (llvm::StringRef term : llvm::split(formula, '+')) {
    double product = 1;
    for (llvm::StringRef factor : llvm::split(term.split(" - ").first, '*')) {
      auto known = ranges.find(factor.trim().str());
      int64_t most = known == ranges.end() ? 0 : known->second.max;
      if (known == ranges.end() && factor.trim().getAsInteger(10, most))
        return std::nullopt;
      product *= static_cast<double>(most);
    }
    sum += product;
  }
  return std::clamp<double>(sum, 0, INT32_MAX);
}

/// From a byte for each element to the form that a model's file has.
Bytes packBits(const Bytes &bytes, size_t width) {
  std::string packed((bytes.data.size() * width + 7) / 8, '\0');
  for (auto [i, byte] : llvm::enumerate(bytes.data)) {
    char &target = packed[i * width / 8];
    target = static_cast<char>(target | (byte & ((1 << width) - 1)) << (i * width % 8));
  }
  return Bytes::own(std::move(packed));
}

Tensor addConstant(Builder &builder, const DeclaredInput &input, const InputValue &value,
                   const std::map<std::string, Interval> &ranges) {
  Shape shape(value.shape.begin(), value.shape.end());
  Shape expected = input.shape ? resolveShape(input, ranges) : shape;
  // A .npy file does not tell the 8-bit floats and the narrower types apart.
  bool takesRawBytes = getBitWidth(input.type) < (isFloat(input.type) ? 16 : 8);
  bool isRaw = value.type == ElementType::Float8E4M3FN && takesRawBytes;
  if ((value.type != input.type && !isRaw) || shape != expected)
    refuse("--const gives '{0}' as {1}{2}, but the model takes {3}{4}", input.name,
           getName(value.type), modelc::toString(shape), getName(input.type),
           modelc::toString(expected));
  builder.setNode(input.name, "input");
  int width = getBitWidth(input.type);
  return builder.constant(input.type, shape,
                          width < 8 ? packBits(value.bytes, width) : value.bytes);
}

} // namespace

std::string getSymbolName(const DeclaredInput &input, size_t axis) {
  const std::string &declared = std::get<std::string>(input.shape.value()[axis]);
  return declared.empty() ? input.name + "." + std::to_string(axis) : declared;
}

std::string listNames(const std::vector<std::string> &names) {
  return names.empty() ? "none" : "'" + llvm::join(names, "', '") + "'";
}

std::vector<std::string> getNames(const std::vector<DeclaredInput> &inputs) {
  std::vector<std::string> names;
  for (const DeclaredInput &input : inputs)
    names.push_back(input.name);
  return names;
}

void noteDefaultRange(Builder &builder, const std::string &name, Interval range) {
  builder.note(
      llvm::formatv("size '{0}' gets the default range {1}; change it with --dim {2}=MIN..MAX",
                    name, toString(range), format::toShellWord(name)));
}

bool InputOverrides::canShrinkDefaults(const GraphState &graph) const {
  return (!graph.firstDefaults.empty() && firstAxisDefault > 1) ||
         (!graph.otherDefaults.empty() && otherAxesDefault > kLeastOtherAxesDefault);
}

bool InputOverrides::shrinkDefaults() {
  if (firstAxisDefault == 1 && otherAxesDefault <= kLeastOtherAxesDefault)
    return false;
  (firstAxisDefault > 1 ? firstAxisDefault : otherAxesDefault) /= 2;
  return true;
}

std::string InputOverrides::toFlags() const {
  std::string flags;
  for (const auto &[name, range] : ranges)
    flags += " --dim " + name + "=" + toString(range);
  for (const auto &[name, shape] : shapes)
    flags +=
        llvm::formatv(" --shape {0}={1:$[x]}", name, llvm::make_range(shape.begin(), shape.end()));
  for (const auto &[name, value] : constants)
    flags +=
        " --const " + name + "=blake3:" +
        llvm::toHex(llvm::BLAKE3::hash<8>(llvm::arrayRefFromStringRef(value.bytes.data)), true);
  for (const std::string &pair : states)
    flags += " --state " + pair;
  for (const auto &[name, image] : images)
    flags += " --image " + name + "=" + image.text;
  return flags;
}

std::vector<Tensor> addInputs(Builder &builder, const std::vector<DeclaredInput> &inputs,
                              const InputOverrides &overrides, const std::set<std::string> &growing,
                              const InputFactory &create) {
  std::map<std::string, Interval> ranges = collectRanges(inputs, overrides), defaults;
  std::vector<std::string> symbols;
  for (const DeclaredInput &input : inputs)
    for (auto [axis, size] : llvm::enumerate(input.shape.value_or(std::vector<DeclaredSize>()))) {
      const auto *declared = std::get_if<std::string>(&size);
      if (!declared)
        continue;
      std::string name = getSymbolName(input, axis);
      if (!llvm::is_contained(symbols, name))
        symbols.push_back(name);
      // Any other size of a state is an input's, where its place says what it is.
      bool decides = input.isKept && (!input.isState || growing.contains(name));
      if (!decides || ranges.contains(name) || (axis == 0 && defaults.contains(name)))
        continue;
      bool isFirst = axis == 0 && !growing.contains(name);
      defaults[name] = {growing.contains(name) ? 0 : 1,
                        isFirst ? overrides.firstAxisDefault : overrides.otherAxesDefault};
      (isFirst ? builder.getGraph().firstDefaults : builder.getGraph().otherDefaults).insert(name);
    }
  // A state that runs only read may have sizes of its own.
  for (const DeclaredInput &input : inputs)
    for (auto [axis, size] : llvm::enumerate(input.shape.value_or(std::vector<DeclaredSize>())))
      if (input.isState && std::holds_alternative<std::string>(size) &&
          !ranges.contains(getSymbolName(input, axis)))
        defaults.try_emplace(
            getSymbolName(input, axis),
            Interval{1, axis == 0 ? overrides.firstAxisDefault : overrides.otherAxesDefault});
  for (auto &[name, range] : defaults)
    if (overrides.widerDefaults.contains(name))
      range.max = overrides.widerDefaults.at(name);
  // Such a size stays a symbol of its own, since exporters write "past + 1" for "past + seq" too.
  std::map<std::string, Interval> terms = ranges;
  terms.insert(defaults.begin(), defaults.end());
  for (auto &[name, range] : defaults)
    if (builder.getGraph().isGenerous)
      range.max = std::max(range.max, boundFormula(name, terms).value_or(0));
  for (const auto &[name, range] : overrides.ranges)
    // A computed size is called NODE:NAME, and is not known yet.
    if (!llvm::is_contained(symbols, name) && name.find(':') != std::string::npos)
      builder.getGraph().userRanges[name] = range;
    else if (!llvm::is_contained(symbols, name) && overrides.shared->isAlone)
      refuse("--dim names '{0}', which is not a symbolic size of an input\n"
             "  note: the symbolic sizes are {1}{2}",
             name, listNames(symbols), suggestName(name, symbols));
  builder.getGraph().boundedNames.insert(symbols.begin(), symbols.end());
  for (const std::string &name : symbols)
    if (auto found = defaults.find(name); found != defaults.end())
      noteDefaultRange(builder, name, found->second);
  ranges.merge(defaults);
  for (auto &[name, range] : ranges)
    if (growing.contains(name) && range.min < range.max)
      range.min = 0;

  std::vector<Tensor> tensors;
  for (const DeclaredInput &input : inputs) {
    auto value = overrides.constants.find(input.name);
    auto given = overrides.shapes.find(input.name);
    if (!input.isKept)
      tensors.emplace_back();
    else if (value != overrides.constants.end())
      tensors.push_back(addConstant(builder, input, value->second, ranges));
    else if (given != overrides.shapes.end())
      tensors.push_back(create(input, {given->second.begin(), given->second.end()}));
    else
      tensors.push_back(create(input, resolveShape(input, ranges)));
  }
  return tensors;
}

} // namespace modelc
