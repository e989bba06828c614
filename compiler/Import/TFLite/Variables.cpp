#include "compiler/Import/TFLite/Variables.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {

int64_t Variables::identify(const VarHandleOptions &options) {
  std::string name = toText(options.name());
  auto [entry, isNew] = resources.try_emplace({toText(options.container()), name}, all.size());
  if (isNew)
    all.push_back({name});
  return entry->second;
}

int64_t Variables::identify(const TensorInfo &info) {
  auto [entry, isNew] = tensors.try_emplace(&info, all.size());
  if (isNew)
    all.push_back({toText(info.name())});
  return entry->second;
}

Variable &Variables::operator[](int64_t number) {
  if (number < 0 || number >= std::ssize(all))
    refuse("there is no variable {0}", number);
  return all[number];
}

std::vector<int64_t> Variables::listDefined() const {
  std::vector<int64_t> numbers;
  for (int64_t number : allAxes(all.size()))
    if (all[number].value)
      numbers.push_back(number);
  return numbers;
}

void Variables::append(const std::vector<int64_t> &numbers, std::vector<Tensor> &values) const {
  for (int64_t number : numbers)
    values.push_back(all[number].value);
}

void Variables::takeBack(const std::vector<int64_t> &numbers, std::vector<Tensor> &values) {
  for (Variable &variable : all)
    variable.value = {};
  for (int64_t number : llvm::reverse(numbers)) {
    all[number].value = values.back();
    values.pop_back();
  }
}

} // namespace modelc::tflite
