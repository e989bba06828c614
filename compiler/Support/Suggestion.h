#pragma once

#include <string>
#include <vector>

namespace modelc {

/// A note on a line of its own with the name that `word` may be a slip for, or else nothing.
std::string suggestName(const std::string &word, const std::vector<std::string> &names);

} // namespace modelc
