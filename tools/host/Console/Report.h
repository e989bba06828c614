// Text for people.

#ifndef MODELC_HOST_REPORT_H
#define MODELC_HOST_REPORT_H

#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace modelc::host {

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

std::string join(const std::vector<std::string> &parts, std::string_view separator = ", ");

/// A note on a line of its own with the choice that `word` may be a slip for, or else nothing.
std::string suggest(std::string_view word, const std::vector<std::string_view> &choices);

/// The number that the whole of `text` spells, if it is not negative.
std::optional<int64_t> parseCount(std::string_view text);

std::string formatFixed(double value, int decimals);
/// Such as "[1, 3, 224, 224]".
std::string formatShape(std::span<const int64_t> shape);
/// Such as "9.03 MB (9031680 bytes)".
std::string formatBytes(uint64_t bytes);
/// Such as "12.345 ms".
std::string formatMilliseconds(double seconds);

/// Indented rows with aligned columns.
class Table {
public:
  /// One letter for each column: 'l' aligns it left, and 'r' right.
  explicit Table(std::string_view alignments) : alignments(alignments) {}

  void add(std::vector<std::string> row) { rows.push_back(std::move(row)); }
  void print(std::ostream &out) const;

private:
  std::string alignments;
  std::vector<std::vector<std::string>> rows;
};

} // namespace modelc::host

#endif // MODELC_HOST_REPORT_H
