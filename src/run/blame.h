#pragma once

#include "run/prepared.h"

// Which of a pack's cases an error is about. Each function gives a flag for each case, or nothing
// if the error does not say.
namespace opcliff {

/// The cases that these outputs of the pack belong to.
std::vector<bool> owners_of(std::span<const Prepared* const> cases,
                            const std::vector<size_t>& outputs);

/// The cases that an error names, by a step or by an operator.
std::vector<bool> blamed(std::span<const Prepared* const> cases, const std::string& message);

/// Whether the message has the operator's name as a word, in any spelling.
bool names_operator(const std::string& message, const std::string& op);

}  // namespace opcliff
