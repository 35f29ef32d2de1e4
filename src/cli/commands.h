#pragma once

#include "cli/common_flags.h"
#include "cli/overwriting.h"

// Each adds its command's flags, and gives what to do once they are parsed.
namespace opcliff {

Action define_run(const Flags& flags);
Action define_explain(const Flags& flags);
Action define_hunt(const Flags& flags);
Action define_kernel(const Flags& flags);
Action define_check(const Flags& flags);
Action define_lint(const Flags& flags);
Action define_harvest(const Flags& flags);
Action define_report(const Flags& flags);
Action define_compare(const Flags& flags);
Action define_merge(const Flags& flags);
Action define_accept(const Flags& flags);
Action define_agent(const Flags& flags);
Action define_backends(const Flags& flags);
Action define_install(const Flags& flags);
Action define_selftest(const Flags& flags);
Action define_list_presets(const Flags& flags);
Action define_list_tests(const Flags& flags);
Action define_validate_yaml(const Flags& flags);

}  // namespace opcliff
