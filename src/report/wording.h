#pragma once

#include "finding/finding.h"

// How a finding is put into words, for its report and for the terminal alike.
namespace opcliff {

/// One line: what goes wrong, in which operators, on which backend, and when.
std::string title_of(const Finding& finding);

/// "conv2d in stem.conv (Conv2d), model.py:12".
std::string site_text(const Site& site);

/// The text with each absolute path cut down to its last parts, and without the user's name.
std::string without_private_paths(std::string text);

}  // namespace opcliff
