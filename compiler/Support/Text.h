#pragma once

#include <string>
#include <string_view>

namespace modelc {

/// UTF-8 with no byte-order mark and lines that end in "\n", however an editor or a shell saved it.
std::string decodeText(std::string_view content);

/// Starts each line that is not indented with "`source`: ", unless that is empty.
std::string prefixProblems(const std::string &source, std::string_view problems);

} // namespace modelc
