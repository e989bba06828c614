#include "compiler/Support/Suggestion.h"

#include "llvm/ADT/StringRef.h"

#include <algorithm>

namespace modelc {

std::string suggestName(const std::string &word, const std::vector<std::string> &names) {
  auto measure = [&](llvm::StringRef name) { return name.edit_distance_insensitive(word); };
  auto best = std::ranges::min_element(names, {}, measure);
  if (best == names.end() || measure(*best) >= std::min(word.size(), 3 + word.size() / 8))
    return "";
  return "\n  note: did you mean '" + *best + "'?";
}

} // namespace modelc
