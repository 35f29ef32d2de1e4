#include "cli/flags.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "process/installation.h"
#include "report/terminal.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::vector<std::string> given_arguments;
std::vector<FlagValue> given_values;

CLI::Option* add(CLI::App& app, const std::string& group, const char* name, const char* kind,
                 const char* help, const std::function<void(const std::string&)>& take) {
  const auto each = [take, name, shown = std::string(kind)](const CLI::results_t& values) {
    for (const std::string& value : values) {
      given_values.push_back({name, shown, value});
      take(value);
    }
    return true;
  };
  return app.add_option(name, each, help)
      ->type_name(kind)
      ->group(group)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

/// Names the word that was not understood, and what it may have been meant for.
void refuse_leftovers(const CLI::App& app) {
  const std::vector<std::string> left = app.remaining();
  if (left.empty()) return;
  const std::string word = left[0].substr(0, left[0].find('='));
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  const char* noun = app.get_parent() == nullptr ? "command" : "argument";
  const std::string hint = did_you_mean(word, known);
  throw Error(std::string("unknown ") + (word.starts_with('-') ? "flag" : noun) + " \"" + word +
              "\"" + (hint.empty() ? "; see --help" : hint));
}

}  // namespace

void Flags::required(const char* name, std::string& target, const char* kind,
                     const char* help) const {
  add(app_, group_, name, kind, help, [&](const std::string& value) {
    target = value;
  })->required();
}

void Flags::text(const char* name, std::string& target, const char* kind, const char* help) const {
  add(app_, group_, name, kind, help, [&](const std::string& value) { target = value; });
}

void Flags::texts(const char* name, std::vector<std::string>& target, const char* kind,
                  const char* help) const {
  add(app_, group_, name, kind, help, [&](const std::string& value) { target.push_back(value); });
}

void Flags::words(const char* name, std::vector<std::string>& target, const char* kind,
                  const char* help) const {
  app_.add_option(name, target, help)->type_name(kind)->group(group_)->required();
}

void Flags::choice(const char* name, std::string& target, std::vector<std::string> choices,
                   const char* help) const {
  const std::string kind = join(choices, "|");
  add(app_, group_, name, kind.c_str(), help,
      [name, &target, words = std::move(choices)](const std::string& value) {
        if (std::ranges::count(words, value) == 0) {
          throw Error(std::string(name) + " takes " + join(words, ", ") + "; not \"" + value +
                      "\"" + did_you_mean(value, words));
        }
        target = value;
      });
}

void Flags::list(const char* name, std::vector<std::string>& target, const char* help,
                 bool required) const {
  add(app_, group_, name, "LIST", help, [&](const std::string& value) {
    for (std::string& item : split_list(value)) target.push_back(std::move(item));
  })->required(required);
}

void Flags::integer(const char* name, std::optional<int64_t>& target, int64_t least, int64_t most,
                    const char* help) const {
  add(app_, group_, name, "N", help, [=, &target](const std::string& value) {
    int64_t number = 0;
    const auto [end, failure] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (failure != std::errc() || *end != '\0' || number < least || number > most) {
      const std::string range =
          most == INT64_MAX ? "" : " from " + std::to_string(least) + " to " + with_commas(most);
      throw Error(std::string(name) + " takes a whole number" + range + ", not \"" + value + "\"");
    }
    target = number;
  });
}

void Flags::number(const char* name, std::optional<double>& target, const char* help) const {
  add(app_, group_, name, "X", help, [=, &target](const std::string& value) {
    char* end = nullptr;
    target = std::strtod(value.c_str(), &end);
    if (value.empty() || *end != '\0' || !std::isfinite(*target) || *target < 0) {
      throw Error(std::string(name) + " takes a number of at least 0, not \"" + value + "\"");
    }
  });
}

void Flags::toggle(const char* name, bool& target, const char* help) const {
  app_.add_flag(name, target, help)->group(group_);
}

const std::vector<std::string>& command_line() { return given_arguments; }
const std::vector<FlagValue>& flag_values() { return given_values; }

int dispatch(const std::vector<Command>& commands, const std::vector<std::string>& arguments) {
  given_arguments = arguments;
  CLI::App app("Finds where a backend stops agreeing with PyTorch, and proves it.", "opcliff");
  app.set_version_flag("--version", "opcliff " + std::string(version()));
  app.allow_extras()->require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  std::vector<std::pair<CLI::App*, Action>> actions;
  for (const Command& command : commands) {
    const bool listed = command.summary != nullptr;
    CLI::App* parser = app.add_subcommand(command.name, listed ? command.summary : "")
                           ->group(listed ? "Commands" : "");
    actions.emplace_back(parser, command.define({*parser, "Options"}));
    parser
        ->add_flag_callback(
            "--verbose", [] { set_verbose(true); },
            "Show workers, packs and reduction passes on standard error")
        ->group("Options");
  }
  const auto refuse_all_leftovers = [&] {
    refuse_leftovers(app);
    for (const auto& [parser, action] : actions) refuse_leftovers(*parser);
  };
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    const int status = app.exit(request, text);
    print(stdout, text.str());
    return status;
  } catch (const CLI::ParseError& error) {
    refuse_all_leftovers();
    throw Error(std::string(error.what()) + "; see --help");
  }
  refuse_all_leftovers();
  for (const auto& [parser, action] : actions) {
    if (parser->parsed()) return action();
  }
  std::cerr << app.help();
  return 2;
}

}  // namespace opcliff
