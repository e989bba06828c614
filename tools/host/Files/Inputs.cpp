#include "host/Files/Inputs.h"

#include "bundle_generated.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"
#include "host/Files/Npz.h"
#include "host/Files/Pictures.h"
#include "host/Files/WholeFiles.h"
#include "host/Loading.h"

#include <algorithm>
#include <filesystem>

namespace modelc::host {

namespace {

const modelc_tensor_info &findInput(const modelc_entry_info &entry, const std::string &model,
                                    const std::string &name) {
  std::vector<std::string_view> names;
  std::vector<std::string> quoted;
  for (const modelc_tensor_info *input : std::span(entry.inputs, entry.input_count)) {
    names.emplace_back(input->name);
    quoted.push_back(concat("'", names.back(), "'"));
  }
  if (auto found = std::ranges::find(names, name); found != names.end())
    return *entry.inputs[found - names.begin()];
  if (const auto *only = findOnlyInput(entry); only && (name.empty() || name == kUnnamedArray))
    return *only;
  std::string listed = concat("\n  note: its inputs are ", names.empty() ? "none" : join(quoted));
  if (name.empty())
    throw UsageError(concat("--input takes NAME=FILE here", listed));
  if (name == kUnnamedArray)
    listed += "\n  note: name the arrays, as in numpy.savez(file, NAME=array)";
  throw Refusal(concat(model, " has no input '", name, "'", suggest(name, names), listed));
}

bool isBgra(const modelc_bundle &bundle, const modelc_tensor_info &input) {
  constexpr uint32_t kVulkanBgra8 = 44;
  const auto &all = *scheduleOf(bundle).inputs();
  return std::any_of(all.begin(), all.end(), [&](const schema::Tensor *tensor) {
    return tensor->name()->string_view() == input.name && tensor->image_format() == kVulkanBgra8;
  });
}

} // namespace

const modelc_tensor_info *findOnlyInput(const modelc_entry_info &entry) {
  if (entry.input_count == 0)
    return nullptr;
  const modelc_tensor_info *first = entry.inputs[0];
  for (const modelc_tensor_info *other : std::span(entry.inputs, entry.input_count).subspan(1))
    if (other->name != concat(first->name, ".region") &&
        other->name != concat(first->name, ".planes"))
      return nullptr;
  return first;
}

void matchInputs(std::vector<Tensor> &tensors, const modelc_entry_info &entry,
                 const std::string &model) {
  for (Tensor &tensor : tensors) {
    const modelc_tensor_info &input = findInput(entry, model, tensor.name);
    tensor.name = input.name;
    adoptRawType(tensor, input.type);
  }
}

InputFiles::InputFiles(const Arguments &arguments) : model(arguments.operand) {
  std::error_code ignored;
  for (const std::string &text : arguments.values(kInputOption.name)) {
    // A name may hold "=" as well as a path may, so the path is the longest one that exists.
    size_t start = 0;
    while (text.find('=', start) != std::string::npos &&
           !std::filesystem::exists(text.substr(start), ignored))
      start = text.find('=', start) + 1;
    bool isBare = start == 0 && text.find('.') == std::string::npos &&
                  !std::filesystem::exists(text, ignored);
    if (start == 1 || start == text.size() || isBare)
      throw UsageError(concat("--input takes NAME=FILE, not '", text, "'"));
    add(text.substr(0, start == 0 ? 0 : start - 1), text.substr(start));
  }
}

void InputFiles::add(const std::string &name, const std::string &path) {
  std::string contents = readFile(path);
  if (std::optional<ImageFile> format = identifyImage(contents)) {
    pictures.push_back({name, path, decodeImage(path, contents, *format)});
  } else if (contents.starts_with("PK")) {
    std::vector<Tensor> all = parseNpz(path, contents);
    if (!name.empty() && all.size() == 1)
      all[0].name = name;
    if (std::erase_if(all, [&](const Tensor &x) { return !name.empty() && x.name != name; });
        all.empty())
      throw Refusal(concat(path, ": the archive has no array '", name, "'"));
    std::ranges::move(all, std::back_inserter(tensors));
  } else {
    std::string_view unread = contents;
    tensors.push_back(hasEnding(path, ".pb") ? decodeTensorProto(path, contents)
                                             : takeNpy(path, unread));
    if (!name.empty())
      tensors.back().name = name;
  }
}

std::vector<Tensor> InputFiles::getTensors(const modelc_bundle &bundle,
                                           const modelc_entry_info &entry) const {
  std::vector<Tensor> all = tensors;
  matchInputs(all, entry, model);
  for (auto [name, path, image] : pictures) {
    const modelc_tensor_info &input = findInput(entry, model, name);
    for (size_t red = 0, end = isBgra(bundle, input) ? image.samples.size() : 0; red < end;
         red += 4)
      std::swap(image.samples[red], image.samples[red + 2]);
    all.push_back(fitImage(path, image, input));
  }
  return all;
}

} // namespace modelc::host
