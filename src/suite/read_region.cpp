// What each kind of region must have. graph/regions.h describes them.

#include <fmt/format.h>

#include <algorithm>

#include "graph/regions.h"
#include "suite/read.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

bool has_arguments_of_its_kind(const Step& step) {
  const Args& args = step.args;
  const auto is_filled_list = [](const Arg& arg) {
    return arg.is<Args>() && !arg.get<Args>()->empty();
  };
  if (step.op == kCond) return args.size() == 1;
  if (step.op == kScan) return args.size() == 2 && std::ranges::all_of(args, is_filled_list);
  if (step.op != kAutocast) return args.empty() == is_mode(step);
  return !args.empty() && (args[0].is<Dtype>() || args[0] == Arg(false)) &&
         (args.size() == 1 || (args.size() == 2 && args[1].is<std::string>()));
}

const char* arguments_wanted(const Step& step) {
  if (step.op == kCond) return "one argument, its predicate";
  if (step.op == kScan) return "two lists: the values to carry, and the tensors to go along";
  if (step.op == kWhileLoop) return "the values to carry";
  if (step.op == kMap) return "the tensors to go along";
  return step.op == kAutocast ? "a dtype, as in {dtype: bfloat16}, or false" : "no argument";
}

}  // namespace

void check_region(const Fields& fields, const Step& step) {
  if (!has_arguments_of_its_kind(step) || !step.kwargs.empty())
    fields.need("op").fail(
        fmt::format("{} takes {}, in \"args\"", step.op, arguments_wanted(step)));
  const Node bodies = fields.need("bodies");
  const size_t count = step.op == kCond || step.op == kWhileLoop ? 2 : 1;
  if (step.bodies.size() != count)
    bodies.fail(fmt::format("{} has {}", step.op, count == 2 ? "two bodies" : "one body"));
  size_t carried = step.op == kWhileLoop ? step.args.size() : 0;
  size_t parameters = step.op == kMap ? step.args.size() : carried;
  if (step.op == kScan) {
    carried = items_of(step.args[0])->size();
    parameters = carried + items_of(step.args[1])->size();
  }
  for (const Body& body : step.bodies) {
    if (body.parameters.size() == parameters) continue;
    bodies.fail(fmt::format("a body of this {} must name {} in its \"inputs\"", step.op,
                            plural(static_cast<int64_t>(parameters), "value")));
  }
  const size_t first = step.bodies.front().outputs.size();
  const size_t last = step.bodies.back().outputs.size();
  if (step.op == kCond && first != last) bodies.fail("both branches must have as many outputs");
  if (step.op == kWhileLoop && (first != 1 || last != carried))
    bodies.fail("a loop's first body gives one truth value, and its second each value it carries");
  if (last < carried) bodies.fail("a scan's body must first give each value that it carries");
}

}  // namespace opcliff::suite
