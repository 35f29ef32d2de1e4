#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace opcliff {

/// A command's view of the argument parser, which is slow to compile and so is included once.
/// A name without dashes is a positional argument. Targets must outlive the parse.
class Flags {
 public:
  Flags(CLI::App& app, std::string group) : app_(app), group_(std::move(group)) {}

  /// The same command, with what is added next listed under another heading of the help.
  Flags under(std::string heading) const { return {app_, std::move(heading)}; }

  void required(const char* name, std::string& target, const char* kind, const char* help) const;
  void text(const char* name, std::string& target, const char* kind, const char* help) const;
  /// May be given several times.
  void texts(const char* name, std::vector<std::string>& target, const char* kind,
             const char* help) const;
  /// A positional argument of one word or more.
  void words(const char* name, std::vector<std::string>& target, const char* kind,
             const char* help) const;
  /// `target` holds the default.
  void choice(const char* name, std::string& target, std::vector<std::string> choices,
              const char* help) const;
  /// Split at `,` and `;`. May be given several times.
  void list(const char* name, std::vector<std::string>& target, const char* help,
            bool required = false) const;
  void integer(const char* name, std::optional<int64_t>& target, int64_t least, int64_t most,
               const char* help) const;
  /// At least 0.
  void number(const char* name, std::optional<double>& target, const char* help) const;
  /// `name` may read "--x,!--no-x".
  void toggle(const char* name, bool& target, const char* help) const;

 private:
  CLI::App& app_;
  std::string group_;
};

/// Runs a command whose flags have been parsed, and gives its exit status.
using Action = std::function<int()>;

struct Command {
  const char* name;
  /// Null for a command that only opcliff itself calls, which the help leaves out.
  const char* summary;
  Action (*define)(const Flags& flags);
};

/// Parses the command line, and runs the command that it names. Throws Error on bad usage.
int dispatch(const std::vector<Command>& commands, const std::vector<std::string>& arguments);

/// The arguments that the program was given.
const std::vector<std::string>& command_line();

struct FlagValue {
  /// `kind` is the word that the help shows for the value, such as "FILE".
  std::string flag, kind, text;
};

/// The value of each flag and positional argument that was given, but for those of `words`.
const std::vector<FlagValue>& flag_values();

}  // namespace opcliff
