#include "host/Console/CommandLine.h"

#include "host/Console/ProgressBar.h"
#include "host/Console/Report.h"
#include "host/Console/Terminal.h"
#include "host/Errors.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <iostream>
#include <span>

namespace modelc::host {

namespace {

using Words = std::span<const std::string_view>;

bool isHelp(std::string_view word) { return word == "--help" || word == "-h"; }

std::string withValue(std::string_view name, const Option &option) {
  return option.value.empty() ? std::string(name) : concat(name, " ", option.value);
}

std::string shortestForm(const Option &option) {
  return withValue(option.shortName.empty() ? option.name : option.shortName, option);
}

std::string withExample(std::string_view command, std::string_view example) {
  return concat(command, example.empty() ? "" : " ", example);
}

template <typename Choice>
std::string suggestAmong(std::string_view word, const std::vector<Choice> &choices) {
  std::vector<std::string_view> names;
  for (const Choice &choice : choices)
    if (!choice.hidden)
      names.push_back(choice.name);
  return suggest(word, names);
}

void printProgramHelp(const Program &program, std::ostream &out) {
  out << program.summary << "\n\nusage: " << program.name << " COMMAND [OPTIONS]\n\ncommands:\n";
  Table table("ll");
  for (const Command &command : program.commands)
    if (!command.hidden)
      table.add({std::string(command.name), std::string(command.summary)});
  table.print(out);
  out << "\nexamples:\n";
  for (const Command &command : program.commands)
    if (!command.hidden && !command.examples.empty())
      out << "  " << program.name << " " << withExample(command.name, command.examples[0]) << "\n";
  out << "\n`" << program.name << " COMMAND --help` lists a command's options. `" << program.name
      << " --version` prints the version.\n";
}

void printCommandHelp(const Command &command, const Arguments &arguments) {
  std::cout << command.summary << "\n\nusage: " << arguments.command;
  if (!command.operand.empty())
    std::cout << " " << command.operand;
  Table table("ll");
  for (const Option &option : command.options) {
    if (option.required)
      std::cout << " " << shortestForm(option);
    if (!option.hidden)
      table.add({concat(option.shortName, option.shortName.empty() ? "" : ", ",
                        withValue(option.name, option)),
                 concat(option.help, option.repeats ? " (may be repeated)" : "")});
  }
  table.add({"-h, --help", "Print this help"});
  std::cout << " [OPTIONS]\n\noptions:\n";
  table.print(std::cout);
  std::cout << "\nexamples:\n";
  for (std::string_view example : command.examples)
    std::cout << "  " << withExample(arguments.command, example) << "\n";
}

/// Consumes the option at the front of `words`, with its value.
void parseOption(const Command &command, Words &words, Arguments &arguments) {
  std::string_view word = words.front();
  words = words.subspan(1);
  std::string_view name = word.substr(0, word.find('='));
  auto option = std::ranges::find_if(command.options, [&](const Option &candidate) {
    return name == candidate.name || name == candidate.shortName;
  });
  if (option == command.options.end())
    throw UsageError(concat("unknown option '", name, "'", suggestAmong(name, command.options)));
  if (!option->repeats && arguments.has(option->name))
    throw UsageError(concat(name, " is given more than once"));

  std::string_view value;
  if (name.size() < word.size()) {
    if (option->value.empty())
      throw UsageError(concat(name, " takes no value"));
    value = word.substr(name.size() + 1);
  } else if (!option->value.empty() && !words.empty() && !words.front().starts_with("--")) {
    value = words.front();
    words = words.subspan(1);
  }
  if (!option->value.empty() && value.empty())
    throw UsageError(concat(name, " needs a value: ", withValue(name, *option)));
  arguments.options[std::string(option->name)].emplace_back(value);
}

void parse(const Command &command, Words words, Arguments &arguments) {
  std::vector<std::string_view> operands;
  while (!words.empty()) {
    if (words.front() == "--") {
      operands.insert(operands.end(), words.begin() + 1, words.end());
      break;
    }
    if (words.front().size() > 1 && words.front().starts_with('-')) {
      parseOption(command, words, arguments);
    } else {
      operands.push_back(words.front());
      words = words.subspan(1);
    }
  }

  size_t expected = command.operand.empty() ? 0 : 1;
  if (operands.size() < expected)
    throw UsageError(concat(command.operand, " is missing"));
  if (operands.size() > expected && !command.operandRepeats)
    throw UsageError(concat("unexpected argument '", operands[expected], "'"));
  if (expected == 1)
    arguments.operand = operands.front();
  arguments.operands.assign(operands.begin(), operands.end());
  for (const Option &option : command.options)
    if (option.required && !arguments.has(option.name))
      throw UsageError(concat(shortestForm(option), " is missing"));
}

void protectSources(const Command &command, Arguments &arguments) {
  for (unsigned char letter : command.operand)
    arguments.operandName += static_cast<char>(std::tolower(letter));
  arguments.sources = arguments.operands;
  for (const Option &option : command.options) {
    if (option.writes || option.value.find("FILE") == std::string_view::npos)
      continue;
    for (const std::string &text : arguments.values(option.name))
      // In NAME=FILE, both may hold '='.
      for (size_t start = 0; start < text.size(); ++start)
        if (start == 0 || (text[start - 1] == '=' && !option.value.starts_with("FILE")))
          arguments.sources.push_back(text.substr(start));
  }
  for (const Option &option : command.options)
    if (option.writes && arguments.has(option.name))
      arguments.refuseOverwriting(*arguments.value(option.name));
}

int invoke(const Program &program, const char *self, const Command &command, Words words) {
  Arguments arguments{.command = concat(program.name, " ", command.name), .program = self};
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), isHelp)) {
    printCommandHelp(command, arguments);
    return kExitSuccess;
  }
  try {
    parse(command, words, arguments);
    protectSources(command, arguments);
    return command.run(arguments);
  } catch (const UsageError &error) {
    return reportUsageError(arguments, error.what());
  } catch (const Refusal &error) {
    return reportError(error.what());
  } catch (const std::bad_alloc &) {
    return reportError("out of memory");
  }
}

int runWords(const Program &program, const char *self, Words words) {
  if (words.empty()) {
    printProgramHelp(program, std::cerr);
    return kExitUsage;
  }
  if (isHelp(words.front()) || words.front() == "help") {
    printProgramHelp(program, std::cout);
    return kExitSuccess;
  }
  if (words.front() == "--version") {
    std::cout << program.name << " " << modelc_version() << "\n";
    return kExitSuccess;
  }
  auto command = std::ranges::find(program.commands, words.front(), &Command::name);
  if (command == program.commands.end())
    return reportUsageError({.command = std::string(program.name)},
                            concat("unknown command '", words.front(), "'",
                                   suggestAmong(words.front(), program.commands)));
  return invoke(program, self, *command, words.subspan(1));
}

} // namespace

bool Arguments::has(std::string_view option) const { return options.contains(option); }

std::optional<std::string> Arguments::value(std::string_view option) const {
  auto found = options.find(option);
  return found == options.end() ? std::nullopt : std::optional(found->second.back());
}

std::vector<std::string> Arguments::values(std::string_view option) const {
  auto found = options.find(option);
  return found == options.end() ? std::vector<std::string>() : found->second;
}

void Arguments::refuseOverwriting(const std::string &output) const {
  std::error_code ignored;
  for (const std::string &source : sources)
    if (std::filesystem::is_regular_file(source, ignored) &&
        std::filesystem::equivalent(source, output, ignored))
      throw Refusal(concat("the output '", output, "' is the ", operandName,
                           " itself, or another file that the command reads: '", source, "'"));
}

int runProgram(const Program &program, int argc, const char *const *argv) {
  exitOnInterrupt();
  surviveFailedWrites();
  PlainStreams plain;
  std::vector<std::string_view> words(argv + std::min(argc, 1), argv + argc);
  int status = runWords(program, argc > 0 ? argv[0] : "", words);
  if (!std::cout.flush() && status == kExitSuccess)
    return reportError("cannot write to standard output");
  return status;
}

int reportError(std::string_view message) {
  ProgressBar::clear();
  std::cerr << "error: " << message << "\n";
  return kExitRefused;
}

int reportUsageError(const Arguments &arguments, std::string_view message) {
  reportError(concat(message, "\n  note: see `", arguments.command, " --help`"));
  return kExitUsage;
}

void reportNote(std::string_view message) {
  ProgressBar::clear();
  std::cerr << "note: " << message << "\n";
}

} // namespace modelc::host
