#include "compiler/Import/Caffe/Prototxt.h"

#include "compiler/Support/Error.h"
#include "compiler/Support/Text.h"

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "llvm/ADT/StringExtras.h"

namespace modelc::caffe {
namespace {

namespace io = google::protobuf::io;
using Tokenizer = io::Tokenizer;

constexpr int kMaxDepth = 32;
constexpr size_t kMaxBytes = 64 << 20;

class Parser : private io::ErrorCollector {
public:
  explicit Parser(const std::string &text)
      : stream(text.data(), static_cast<int>(text.size())), tokens(&stream, this) {
    tokens.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens.set_allow_f_after_float(true);
    advance();
  }

  Field parse() {
    Field root;
    root.isMessage = true;
    while (!is(Tokenizer::TYPE_END))
      parseField(root, 0);
    return root;
  }

private:
  void RecordError(int line, io::ColumnNumber, absl::string_view message) override {
    if (problem.empty())
      problem = llvm::formatv("line {0}: {1}", line + 1, std::string(message));
  }

  void advance() {
    tokens.Next();
    if (!problem.empty())
      throw Refusal(problem);
  }

  bool is(Tokenizer::TokenType type) const { return tokens.current().type == type; }

  bool accept(std::string_view symbol) {
    if (tokens.current().text != symbol)
      return false;
    advance();
    return true;
  }

  [[noreturn]] void expect(const std::string &what) const {
    if (is(Tokenizer::TYPE_END))
      refuse("the prototxt ends where {0} should follow: it is probably truncated", what);
    refuse("line {0}: expected {1}, but found '{2}'", tokens.current().line + 1, what,
           tokens.current().text.substr(0, 40));
  }

  void parseField(Field &parent, int depth) {
    if (!is(Tokenizer::TYPE_IDENTIFIER))
      expect(depth == 0 ? "a field's name"
                        : llvm::formatv("a field or the end of the '{0}' of line {1}", parent.name,
                                        parent.line)
                              .str());
    Field field;
    field.name = tokens.current().text;
    field.line = tokens.current().line + 1;
    advance();
    bool hasColon = accept(":");
    if (!accept("[")) {
      parseValue(parent.fields.emplace_back(field), hasColon, depth);
    } else if (!accept("]")) {
      do
        parseValue(parent.fields.emplace_back(field), hasColon, depth);
      while (accept(","));
      if (!accept("]"))
        expect("']'");
    }
    if (!accept(","))
      accept(";");
  }

  void parseValue(Field &field, bool hasColon, int depth) {
    if (const char *end = accept("{") ? "}" : accept("<") ? ">" : nullptr) {
      if (depth >= kMaxDepth)
        refuse("line {0}: messages are nested more than {1} deep", field.line, kMaxDepth);
      field.isMessage = true;
      while (!accept(end))
        parseField(field, depth + 1);
    } else if (!hasColon) {
      expect("':' or '{' after '" + field.name + "'");
    } else if (is(Tokenizer::TYPE_STRING)) {
      for (; is(Tokenizer::TYPE_STRING); advance())
        Tokenizer::ParseStringAppend(tokens.current().text, &field.value);
    } else {
      field.value = accept("-") ? "-" : "";
      if (is(Tokenizer::TYPE_SYMBOL) || is(Tokenizer::TYPE_END))
        expect("the value of '" + field.name + "'");
      field.value += tokens.current().text;
      advance();
    }
  }

  std::string problem;
  io::ArrayInputStream stream;
  Tokenizer tokens;
};

[[noreturn]] void refuseValue(const Field &field, const std::string &expected) {
  refuse("line {0}: {1} must be {2}, not '{3}'", field.line, field.name, expected,
         field.isMessage ? "{...}" : field.value);
}

/// No size or count in a network needs more than 32 bits, and so products of two cannot overflow.
int64_t toInteger(const Field &field) {
  int32_t integer = 0;
  if (llvm::StringRef(field.value).getAsInteger(0, integer))
    refuseValue(field, "a 32-bit integer");
  return integer;
}

double toNumber(const Field &field) {
  llvm::StringRef text = field.value;
  if (!text.ends_with_insensitive("inf"))
    text.consume_back_insensitive("f");
  float number = 0;
  if (text.empty() || !llvm::to_float(text, number))
    refuseValue(field, "a number");
  return number;
}

std::string toText(const Field &field) {
  if (field.isMessage)
    refuseValue(field, "a text");
  return field.value;
}

template <typename Convert>
auto convertAll(const std::vector<const Field *> &fields, Convert convert) {
  std::vector<decltype(convert(*fields[0]))> values;
  values.reserve(fields.size());
  for (const Field *field : fields)
    values.push_back(convert(*field));
  return values;
}

} // namespace

std::vector<const Field *> Field::getAll(std::string_view key) const {
  std::vector<const Field *> found;
  for (const Field &field : fields)
    if (field.name == key) {
      field.use = std::max(field.use, Use::Read);
      found.push_back(&field);
    }
  return found;
}

const Field *Field::getOnly(std::string_view key, bool isRequired) const {
  std::vector<const Field *> found = getAll(key);
  if (found.size() > 1)
    refuse("line {0}: {1} is given twice", found[1]->line, key);
  if (found.empty() && isRequired)
    refuse("{0} is missing", key);
  return found.empty() ? nullptr : found[0];
}

const Field &Field::getMessage(std::string_view key) const {
  static const Field kEmpty;
  const Field *field = getOnly(key, false);
  if (field && !field->isMessage)
    refuseValue(*field, "a message");
  return field ? *field : kEmpty;
}

int64_t Field::getInteger(std::string_view key, std::optional<int64_t> fallback) const {
  const Field *field = getOnly(key, !fallback);
  return field ? toInteger(*field) : fallback.value_or(0);
}

double Field::getNumber(std::string_view key, std::optional<double> fallback) const {
  const Field *field = getOnly(key, !fallback);
  return field ? toNumber(*field) : fallback.value_or(0);
}

bool Field::getBool(std::string_view key, bool fallback) const {
  const Field *field = getOnly(key, false);
  if (!field)
    return fallback;
  bool isTrue = llvm::is_contained({"true", "True", "t", "1"}, field->value);
  if (!isTrue && !llvm::is_contained({"false", "False", "f", "0"}, field->value))
    refuseValue(*field, "true or false");
  return isTrue;
}

std::string Field::getText(std::string_view key) const {
  const Field *field = getOnly(key, false);
  return field ? toText(*field) : "";
}

std::string Field::getChoice(std::string_view key, const std::vector<std::string> &choices,
                             const std::string &fallback, int firstNumber) const {
  const Field *field = getOnly(key, false);
  if (!field)
    return fallback;
  for (const std::string &choice : choices)
    if (field->value == choice || field->value == std::to_string(firstNumber++))
      return choice;
  refuseValue(*field, "one of " + llvm::join(choices, ", "));
}

std::vector<int64_t> Field::getIntegers(std::string_view key) const {
  return convertAll(getAll(key), toInteger);
}

std::vector<double> Field::getNumbers(std::string_view key) const {
  return convertAll(getAll(key), toNumber);
}

std::vector<std::string> Field::getTexts(std::string_view key) const {
  return convertAll(getAll(key), toText);
}

void Field::ignore(std::initializer_list<std::string_view> keys) const {
  for (const Field &field : fields)
    if (llvm::is_contained(keys, field.name))
      field.use = Use::Ignored;
}

void Field::refuseUnread() const {
  for (const Field &field : fields) {
    if (field.use == Use::None)
      refuse("line {0}: the field '{1}' is not supported", field.line, field.name);
    if (field.use == Use::Read)
      field.refuseUnread();
  }
}

Field parsePrototxt(std::string_view content) {
  if (content.size() > kMaxBytes)
    refuse("a prototxt cannot be larger than {0} MiB", kMaxBytes >> 20);
  std::string text = decodeText(content);
  return Parser(text).parse();
}

} // namespace modelc::caffe
