// A document for programs.

#ifndef MODELC_HOST_JSON_H
#define MODELC_HOST_JSON_H

#include "host/Console/CommandLine.h"

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace modelc::host {

class Json {
public:
  using Items = std::vector<Json>;

  Json(bool truth) : written(truth ? "true" : "false") {}
  template <std::integral Number>
  Json(Number number) : written(std::to_string(number)) {}
  /// A number that is not finite becomes null.
  Json(double number);
  /// Bytes that are not UTF-8 become U+FFFD.
  Json(std::string_view text);
  Json(const std::string &text) : Json(std::string_view(text)) {}
  Json(const char *text) : Json(std::string_view(text)) {}
  template <typename Item>
  Json(const std::vector<Item> &items) : written("[") {
    for (const Item &item : items)
      written += (written.size() > 1 ? "," : "") + Json(item).written;
    written += "]";
  }

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> fields);
  /// Adds a field to an object.
  Json &add(std::string_view key, const Json &value);

  /// One line, with no '<' or '&', so that it is safe inside a web page too.
  [[nodiscard]] const std::string &str() const { return written; }

private:
  Json() = default;

  std::string written;
};

inline constexpr Option kJsonOption = {.name = "--json",
                                       .help = "Print one JSON document and nothing else"};

} // namespace modelc::host

#endif // MODELC_HOST_JSON_H
