#include "process/backtrace.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <memory>

#include "process/system.h"
#include "support/json.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostFrames = 48;

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain ? plain.get() : symbol;
}

std::string frame_text(const std::string& symbol, const fs::path& module, uint64_t offset) {
  const std::string place =
      fmt::format("{}{}{:#x}", module.filename().string(), module.empty() ? "" : "+", offset);
  return symbol.empty() ? place : fmt::format("{} ({})", one_line(demangle(symbol), 300), place);
}

/// Drops the Python interpreter's frames after the fourth frame, as the Python backtrace describes
/// them better. Its module is `libpython`, the program itself, or in a macOS framework `Python`.
bool is_worth_keeping(const fs::path& module, size_t kept) {
  const std::string name = module.filename();
  const bool interpreter = std::ranges::any_of(
      std::array{"libpython3*", "python", "python3*", "Python", "Python3", "PythonT"},
      [&](const char* pattern) { return glob_match(pattern, name); });
  return kept < (interpreter ? 4 : kMostFrames);
}

std::string name_frame(std::vector<std::string> fields) {
  const uint64_t offset = std::strtoull(fields[0].c_str(), nullptr, 16);
  if (fields[2].empty()) fields[2] = private_symbol(fields[1], offset);
  return frame_text(fields[2], fields[1], offset);
}

}  // namespace

Backtrace parse_backtrace(const std::string& report) {
  Backtrace trace;
  bool other_thread = false;
  for (const std::string& line : split(report, '\n')) {
    if (line.starts_with("@signal ")) {
      // Keep only the last report. An earlier one is from a helper program whose death the worker
      // survived.
      trace = {static_cast<int>(std::strtol(line.c_str() + 8, nullptr, 10)), {}, {}};
    } else if (line.starts_with("@frame ")) {
      std::vector<std::string> fields = split(std::string_view(line).substr(7), '\t');
      fields.resize(3);
      if (is_worth_keeping(fields[1], trace.native.size()))
        trace.native.push_back(name_frame(std::move(fields)));
    } else if (line.starts_with("  File ")) {
      if (!other_thread && trace.python.size() < kMostFrames) trace.python.emplace_back(trim(line));
    } else if (line.starts_with("Current thread")) {
      trace.python.clear();
      other_thread = false;
    } else if (line.starts_with("Thread ")) {
      other_thread = !trace.python.empty();
    }
  }
  return trace;
}

std::vector<std::string> ips_frames(const std::string& report, pid_t process) {
  // An .ips file is one line of metadata, followed by the report as JSON.
  const Json body = Json::parse(report.substr(report.find('\n') + 1), nullptr, false);
  std::vector<std::string> frames;
  try {
    if (body.at("pid") != process) return {};
    const Json& thread = body.at("threads").at(body.at("faultingThread").get<size_t>());
    for (const Json& frame : thread.at("frames")) {
      const Json& image = body.at("usedImages").at(frame.at("imageIndex").get<size_t>());
      if (!is_worth_keeping(image.value("name", ""), frames.size())) continue;
      frames.push_back(frame_text(frame.value("symbol", ""), image.value("name", ""),
                                  frame.value("imageOffset", uint64_t{0})));
    }
  } catch (const Json::exception&) {
    return {};
  }
  return frames;
}

std::vector<std::string> telling_frames(const std::vector<std::string>& native) {
  const auto first = std::ranges::find_if(native, [](const std::string& frame) {
    return std::ranges::none_of(
        std::initializer_list<const char*>{"libc.so", "libpthread", "libstdc++", "libgcc_s",
                                           "libsystem_", "libc++abi", "libc++.", "libobjc.",
                                           "MTLReportFailure"},
        [&](const char* library) { return contains(frame, library); });
  });
  return {first == native.end() ? native.begin() : first, native.end()};
}

std::string faulting_function(const std::vector<std::string>& native) {
  if (native.empty()) return {};
  const std::string frame =
      replace_all(telling_frames(native).front(), "(anonymous namespace)::", "");
  const std::string_view head = std::string_view(frame).substr(0, frame.find_first_of("(<+"));
  return head.starts_with("0x") ? "" : std::string(trim(head));
}

std::string signal_name(int signal) {
  static const std::map<int, const char*> kNames = {
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"},
      {SIGPIPE, "SIGPIPE"}, {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"},
      {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  const auto found = kNames.find(signal);
  return found != kNames.end() ? found->second : fmt::format("signal {}", signal);
}

}  // namespace opcliff
