#include "host/Console/Json.h"

#include "host/Console/Report.h"

#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>

namespace modelc::host {

namespace {

/// The length of the UTF-8 sequence that `text` starts with, or zero if there is none.
size_t measureSequence(std::string_view text) {
  auto at = [&](size_t index) { return index < text.size() ? text[index] & 0xFF : 0; };
  int lead = at(0);
  if (lead < 0x80)
    return 1;
  // These bounds exclude overlong forms, surrogates, and all beyond U+10FFFF.
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  bool isWhole = lead >= 0xC2 && lead <= 0xF4 && at(1) >= low && at(1) <= high;
  for (size_t index = 2; index < length; ++index)
    isWhole = isWhole && (at(index) & 0xC0) == 0x80;
  return isWhole ? length : 0;
}

} // namespace

Json::Json(double number) : written("null") {
  std::array<char, 32> digits{};
  if (std::isfinite(number))
    written.assign(digits.data(),
                   std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

Json::Json(std::string_view text) : written("\"") {
  while (!text.empty()) {
    size_t length = measureSequence(text);
    int letter = length == 0 ? 0xFFFD : text[0] & 0xFF;
    if (letter == '"' || letter == '\\')
      written += concat('\\', text[0]);
    else if (length == 0 || letter < ' ' || letter == 0x7F || letter == '<' || letter == '&')
      written += concat("\\u", std::hex, std::setw(4), std::setfill('0'), letter);
    else
      written += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  written += '"';
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> fields) {
  Json result;
  result.written = "{}";
  for (const auto &[key, value] : fields)
    result.add(key, value);
  return result;
}

Json &Json::add(std::string_view key, const Json &value) {
  written.pop_back();
  written += (written.size() > 1 ? "," : "") + Json(key).written + ":" + value.written + "}";
  return *this;
}

} // namespace modelc::host
