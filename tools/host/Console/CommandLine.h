// Options, help and error reports for a program made of commands:
//
//   int main(int argc, char **argv) {
//     std::vector<Command> commands = runtimeCommands();
//     commands.push_back({.name = "greet", .operand = "NAME", .summary = "Say hello",
//                         .options = {{.name = "--loud", .help = "Shout"}}, .run = greet});
//     return runProgram({"hello", "Greets people.", commands}, argc, argv);
//   }

#ifndef MODELC_HOST_COMMANDLINE_H
#define MODELC_HOST_COMMANDLINE_H

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modelc::host {

inline constexpr int kExitSuccess = 0;
/// A model, file or device was refused.
inline constexpr int kExitRefused = 1;
inline constexpr int kExitUsage = 2;

struct Option {
  /// Such as "--output". A value follows as the next word, or after "=".
  std::string_view name;
  /// Such as "-o".
  std::string_view shortName;
  /// What help calls the value, such as "FILE". Empty for a switch.
  std::string_view value;
  std::string_view help;
  bool repeats = false;
  bool required = false;
  /// Left out of help.
  bool hidden = false;
  /// It names an output. Any other option with FILE in its `value` names a file that is read.
  bool writes = false;
};

/// A command line that fits its command's table. Options are found by their long names.
struct Arguments {
  /// Such as "modelc run".
  std::string command;
  /// What starts this program again.
  std::string program;
  std::string operand;
  /// That one, and any others of a command that takes several.
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>, std::less<>> options;
  /// The operand's name in help, and the paths that the command may read.
  std::string operandName;
  std::vector<std::string> sources;

  [[nodiscard]] bool has(std::string_view option) const;
  [[nodiscard]] std::optional<std::string> value(std::string_view option) const;
  /// In the order given.
  [[nodiscard]] std::vector<std::string> values(std::string_view option) const;
  /// Throws a Refusal if `output` is one of the sources, under any name. Options that `writes`
  /// marks have been checked before the command starts.
  void refuseOverwriting(const std::string &output) const;
};

struct Command {
  std::string_view name;
  /// What help calls the one required operand, such as "BUNDLE". Empty if it takes none.
  std::string_view operand;
  bool operandRepeats = false;
  std::string_view summary;
  std::vector<Option> options;
  /// Each is what follows the command's name.
  std::vector<std::string_view> examples;
  /// Left out of help.
  bool hidden = false;
  /// Returns the exit status. It may instead throw one of the errors in Errors.h.
  int (*run)(const Arguments &);
};

struct Program {
  std::string_view name;
  std::string_view summary;
  std::vector<Command> commands;
};

/// Runs the command that `argv` names, or serves --help and --version. Returns the exit status.
int runProgram(const Program &program, int argc, const char *const *argv);

/// These three write to standard error. The first two return the exit status to use.
int reportError(std::string_view message);
int reportUsageError(const Arguments &arguments, std::string_view message);
void reportNote(std::string_view message);

} // namespace modelc::host

#endif // MODELC_HOST_COMMANDLINE_H
