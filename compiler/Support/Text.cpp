#include "compiler/Support/Text.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ConvertUTF.h"

namespace modelc {

std::string decodeText(std::string_view content) {
  llvm::StringRef text = content;
  llvm::ArrayRef<char> bytes(text.data(), text.size());
  std::string converted, lines;
  // PowerShell's ">" writes UTF-16.
  if (llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xEF\xBB\xBF");
  for (; !text.empty(); text = text.drop_front())
    if (!text.starts_with("\r\n"))
      lines += text[0] == '\r' ? '\n' : text[0];
  return lines;
}

std::string prefixProblems(const std::string &source, std::string_view problems) {
  llvm::SmallVector<std::string> lines;
  for (llvm::StringRef line : llvm::split(problems, '\n'))
    lines.push_back((line.starts_with("  ") || source.empty() ? "" : source + ": ") + line.str());
  return llvm::join(lines, "\n");
}

} // namespace modelc
