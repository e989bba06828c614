// A model's name for something, as a message must write it in a flag that is to be pasted.

#ifndef MODELC_SCHEMA_SHELLWORD_H
#define MODELC_SCHEMA_SHELLWORD_H

#include <algorithm>
#include <string>
#include <string_view>

namespace modelc::format {

/// Calls `put` with each piece. The result is that of Python's `shlex.quote`.
template <typename Put>
void putShellWord(std::string_view word, const Put &put) {
  bool isPlain = !word.empty() && std::ranges::all_of(word, [](char letter) {
    return ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || (letter >= '+' && letter <= ':') ||
           letter == '_' || letter == '@' || letter == '%' || letter == '=';
  });
  put(isPlain ? "" : "'");
  for (const char &letter : word)
    put(letter == '\'' ? std::string_view(R"('"'"')") : std::string_view(&letter, 1));
  put(isPlain ? "" : "'");
}

inline std::string toShellWord(std::string_view word) {
  std::string text;
  putShellWord(word, [&](std::string_view piece) { text += piece; });
  return text;
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_SHELLWORD_H
