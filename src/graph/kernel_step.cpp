#include "graph/kernel_step.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/python_text.h"
#include "support/text.h"

namespace opcliff {

bool tests_a_kernel(const Case& c) { return std::ranges::any_of(c.steps, &Step::kernel); }

const Arg* kernel_setting(const Case& c, std::string_view name) {
  const auto step = std::ranges::find_if(c.steps, &Step::kernel);
  return step == c.steps.end() ? nullptr : find_kwarg(step->module->kwargs, name);
}

bool setting_lists(const Case& c, std::string_view name, const Arg& item) {
  const Arg* setting = kernel_setting(c, name);
  const Args* items = setting != nullptr ? items_of(*setting) : nullptr;
  return items != nullptr && std::ranges::count(*items, item) > 0;
}

Case with_kernel_setting(Case c, const std::string& name, Arg value) {
  Kwargs& settings = c.steps.at(0).module->kwargs;
  std::erase_if(settings, [&](const NamedArg& each) { return each.name == name; });
  settings.push_back({name, std::move(value)});
  return c;
}

std::optional<size_t> place_of_parameter(const Case& c, const std::string& name) {
  const Arg* setting = kernel_setting(c, kParameters);
  const Args* names = setting != nullptr ? items_of(*setting) : nullptr;
  if (names == nullptr) return std::nullopt;
  const auto place = static_cast<size_t>(std::ranges::find(*names, Arg(name)) - names->begin());
  return place < std::min(names->size(), c.steps[0].args.size()) ? std::optional(place)
                                                                 : std::nullopt;
}

std::string kernel_arguments_text(const Case& c,
                                  const std::function<std::string(const std::string&)>& name_of) {
  std::vector<std::string> texts;
  for (const Arg& arg : c.steps.at(0).args) {
    const auto place = static_cast<int64_t>(texts.size());
    texts.push_back(setting_lists(c, kObjects, place) ? fmt::format("example[{}]", place)
                                                      : python_arg(arg, name_of));
  }
  return join(texts, ", ");
}

}  // namespace opcliff
