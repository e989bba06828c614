#include "host/Console/Report.h"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <numeric>
#include <utility>

namespace modelc::host {

std::string join(const std::vector<std::string> &parts, std::string_view separator) {
  std::string text;
  for (size_t index = 0; index < parts.size(); ++index)
    text.append(index == 0 ? "" : separator).append(parts[index]);
  return text;
}

static size_t countEdits(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at)
      diagonal = std::exchange(
          row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter != to[at - 1])}));
  }
  return row.back();
}

std::string suggest(std::string_view word, const std::vector<std::string_view> &choices) {
  auto measure = [&](std::string_view choice) {
    return word.size() > 3 && choice.starts_with(word) ? 1 : countEdits(word, choice);
  };
  auto best = std::ranges::min_element(choices, {}, measure);
  if (best == choices.end() || measure(*best) > std::min(word.size() - 1, 2 + word.size() / 8))
    return "";
  return concat("\n  note: did you mean '", *best, "'?");
}

std::optional<int64_t> parseCount(std::string_view text) {
  int64_t count = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0)
    return std::nullopt;
  return count;
}

std::string formatFixed(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string formatShape(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (int64_t size : shape)
    sizes.push_back(std::to_string(size));
  return concat("[", join(sizes), "]");
}

std::string formatBytes(uint64_t bytes) {
  return concat(formatFixed(static_cast<double>(bytes) / 1e6, 2), " MB (", bytes, " bytes)");
}

std::string formatMilliseconds(double seconds) { return formatFixed(seconds * 1e3, 3) + " ms"; }

void Table::print(std::ostream &out) const {
  std::vector<size_t> widths(alignments.size());
  for (const auto &row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  for (const auto &row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      std::string gap(widths[column] - row[column].size(), ' ');
      line += "  " + (alignments[column] == 'r' ? gap + row[column] : row[column] + gap);
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << "\n";
  }
}

} // namespace modelc::host
