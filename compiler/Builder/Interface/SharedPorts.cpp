#include "compiler/Builder/Interface/SharedPorts.h"

#include "compiler/Support/Suggestion.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc {

void SharedPorts::selectFlags(InputOverrides &overrides, const std::vector<std::string> &inputs,
                              const std::vector<std::string> &ownOutputs) {
  auto select = [&](const std::string &flag, auto &values, bool takesOutputs) {
    std::erase_if(values, [&](const auto &value) {
      bool isOwn = llvm::is_contained(inputs, value.first) ||
                   (takesOutputs && llvm::is_contained(ownOutputs, value.first));
      if (isOwn)
        usedFlags.insert(flag + " " + value.first);
      return !isOwn && !isAlone;
    });
  };
  select("--shape", overrides.shapes, false);
  select("--const", overrides.constants, false);
  select("--image", overrides.images, true);
}

void SharedPorts::refuseUnusedFlags(const InputOverrides &overrides,
                                    const std::set<std::string> &sizes) const {
  auto require = [&](const std::string &flag, const auto &names) {
    for (const std::string &name : names)
      if (!isAlone && !usedFlags.contains(flag + " " + name))
        refuse("{0} names '{1}', which no entry has", flag, name);
  };
  require("--shape", llvm::make_first_range(overrides.shapes));
  require("--const", llvm::make_first_range(overrides.constants));
  require("--image", llvm::make_first_range(overrides.images));
  require("--state", overrides.states);
  std::vector<std::string> known(sizes.begin(), sizes.end());
  for (const std::string &name : llvm::make_first_range(overrides.ranges))
    if (!sizes.contains(name))
      refuse("--dim names '{0}', which is not a size of this model\n  note: its sizes are {1}{2}",
             name, listNames(known), suggestName(name, known));
  for (const auto &[input, state] : states)
    if (!state.output.empty() && !state.isWritten)
      refuse("--state pairs '{0}' with '{1}', which is no entry's output", input, state.output);
}

} // namespace modelc
