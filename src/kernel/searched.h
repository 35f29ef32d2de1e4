#pragma once

#include "result/result.h"
#include "space/kernel_space.h"

namespace opcliff {

/// The part of a kernel's space in which cases have been compared, and what the kernel rejected.
class Searched {
 public:
  /// The space must outlive it.
  explicit Searched(const KernelSpace& space) : space_(space) {}

  void add(const Case& c, const Result& result);
  /// A few lines for each input, size and limit. Each is indented.
  std::string text() const;
  int64_t compared() const { return compared_; }

 private:
  /// The cases that raised one exception, or that were imprecise or inconclusive.
  struct Limit {
    int64_t cases = 0;
    std::string message;
    /// The first few that differ from the base in one way.
    std::vector<std::string> changes;

    void add(const Case& c, const std::string& text);
    std::string lines(std::string_view label) const;
  };

  /// "B", "2B" or "B+1"; or the length, if it is in no dimension.
  std::string axis_text(const Axis& axis) const;
  std::string input_lines(const Input& input) const;
  std::vector<std::string> options_of(Facet::Kind kind, const std::string& of) const;
  std::string limit_lines() const;

  const KernelSpace& space_;
  std::map<Axis, std::set<int64_t>> lengths_;
  std::map<std::string, std::set<size_t>> ranks_;
  /// As `choice_text` names them.
  std::set<std::string> choices_;
  std::set<std::string> gradients_, upstreams_;
  /// By the message without its numbers.
  std::map<std::string, Limit> limits_;
  Limit imprecise_, inconclusive_;
  int64_t compared_ = 0, most_elements_ = 0, several_calls_ = 0;
  /// Of an input of a case that was too large to compare.
  int64_t most_only_run_ = 0;
};

}  // namespace opcliff
