#pragma once

#include <cstdio>

#include "finding/finding.h"
#include "support/files.h"

// What `opcliff check` prints of its results.
namespace opcliff {

/// One backend's verdict. `operators` is how many the model has, or 0 if that is not known.
std::string verdict_line(const Result& result, int64_t operators, std::FILE* stream);

/// A language model's logits, with a line for the prompt and one for each decode step.
std::string decode_steps_text(const Result& result);

/// Gathers what a check ends with.
class CheckSummary {
 public:
  void add(const Result& result);
  /// Of the result that was added last.
  void add(const Finding& finding, const fs::path& folder);

  /// Each backend's verdict, and the lines of the model that are at fault.
  std::string text(std::FILE* stream) const;
  /// What to run next, given the words of this command; or "" if every verdict is `pass`.
  std::string next_command(std::vector<std::string> words, bool searched) const;

 private:
  struct Entry {
    Result result;
    std::vector<Site> sites;
  };
  std::vector<Entry> entries_;
  std::string script_;
};

}  // namespace opcliff
