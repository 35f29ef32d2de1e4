// The reduction passes, and at the end their table. None of them adds an output beside the existing
// ones, as that would undo a fusion.

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/kernel_step.h"
#include "graph/sweep.h"
#include "graph/values.h"
#include "reduce/calling.h"
#include "reduce/edge_search.h"
#include "reduce/reducer.h"
#include "reduce/sizing.h"
#include "reduce/variants.h"
#include "reduce/writes.h"
#include "space/kernel_space.h"
#include "support/chunk_search.h"

namespace opcliff {
namespace {

constexpr int64_t kMostLiterals = 64;
constexpr int64_t kSmallBytes = 1 << 12;

/// Most faults of a symbolic case need no symbolic axis, and the rest need only one other size.
void drop_sweep(Reducer& reducer) {
  const Case& c = reducer.best();
  if (!is_symbolic(c)) return;
  const int samples = samples_of(c);
  // A wrong result says which sample it came from, which saves a conversion for each of the others.
  if (const Result& target = reducer.prober().target();
      target.mismatch && target.sample < samples &&
      reducer.offer({with_values_of(c, reducer.prober().seed(), target.sample),
                     sweeping_only(c, std::max(target.sample, 1))}))
    return;
  std::vector<Case> candidates;
  for (int sample = 0; sample < samples; ++sample) {
    candidates.push_back(with_values_of(c, reducer.prober().seed(), sample));
  }
  for (int sample = 1; sample < samples; ++sample) candidates.push_back(sweeping_only(c, sample));
  reducer.offer(std::move(candidates));
}

void export_modules(Reducer& reducer) {
  const Case& c = reducer.best();
  if (std::ranges::none_of(c.steps, [](const Step& step) { return step.module.has_value(); }))
    return;
  auto graph = reducer.prober().export_graph(c, false);
  if (graph) reducer.offer({std::move(*graph)});
}

/// Drops unused steps; then keeps only the output that is wrong, or an input that is written to;
/// then drops chunks of outputs.
void drop_outputs(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Ref> outputs;
  for (const Ref& ref : c.outputs) {
    const bool several = is_several(reducer.shapes(), ref);
    const int count =
        several ? static_cast<int>(reducer.shapes().steps.at(ref.name).results.size()) : 0;
    for (int index = 0; index < count; ++index) outputs.push_back({ref.name, index});
    if (!several) outputs.push_back(ref);
  }
  std::vector<Case> candidates = {pruned(c)};
  const auto keep = [&](std::vector<Ref> some) {
    Case smaller = c;
    smaller.outputs = std::move(some);
    candidates.push_back(pruned(std::move(smaller)));
  };
  const auto& mismatch = reducer.prober().target().mismatch;
  const int wrong = mismatch ? mismatch->where.result.value_or(mismatch->output) : INT_MAX;
  if (outputs.size() > 1 && wrong < std::ssize(outputs))
    keep({outputs[static_cast<size_t>(wrong)]});
  for (const std::string& name : reducer.shapes().mutated) {
    if (find_input(c, name) != nullptr) keep({{name}});
  }
  for (ChunkSearch search(outputs, (outputs.size() + 1) / 2); search.next();)
    keep(search.candidate());
  reducer.offer(std::move(candidates));
}

/// 0 to count - 1, coarse to fine: the middle, the quarters, and so on.
std::vector<size_t> halving_order(size_t count) {
  std::vector<size_t> order;
  std::vector<bool> taken(count);
  for (size_t parts = 2; order.size() < count; parts *= 2) {
    for (size_t i = 0; i < parts; ++i) {
      const size_t at = (i + 1) % parts * count / parts;
      if (!taken[at]) order.push_back(at);
      taken[at] = true;
    }
  }
  return order;
}

/// Ends the case at an earlier step.
void cut_tail(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (const size_t last : halving_order(c.steps.size())) {
    Case shorter = c;
    shorter.steps.resize(last + 1);
    shorter.outputs = {{shorter.steps.back().name}};
    // The steps that go may have been what gave the gradients their layout.
    shorter = with_upstream(pruned(std::move(shorter)), Upstream::each);
    if (shorter.steps.size() < c.steps.size()) candidates.push_back(std::move(shorter));
  }
  reducer.offer(std::move(candidates), true);
}

/// Replaces steps by inputs that hold what they computed.
void cut_head(Reducer& reducer) {
  const Case c = reducer.best();
  // All steps before one, keeping the shortest tail first; then each step by itself.
  std::vector<std::set<std::string>> cuts;
  for (size_t kept = 1; kept < c.steps.size(); kept += std::max<size_t>(kept / 2, 1)) {
    auto& names = cuts.emplace_back();
    for (size_t i = 0; i < c.steps.size() - kept; ++i) names.insert(c.steps[i].name);
  }
  for (size_t i = c.steps.size(); i-- > 0;) cuts.push_back({c.steps[i].name});
  for (size_t next = 0; next < cuts.size();) {
    std::vector<Case> candidates;
    for (; next < cuts.size() && candidates.size() < reducer.prober().jobs(); ++next) {
      if (auto cut = with_recorded(reducer.prober(), c, cuts[next]))
        candidates.push_back(std::move(*cut));
    }
    if (reducer.offer(std::move(candidates))) return;
  }
}

/// Replaces a step by one of its operands.
void bypass_steps(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (const Step& step : c.steps) {
    if (c.steps.size() == 1 || is_several(reducer.shapes(), {step.name})) continue;
    for (const Ref& operand : refs_of(step)) {
      Case shorter = c;
      redirect(shorter, {step.name}, operand);
      std::erase_if(shorter.steps, [&](const Step& each) { return each.name == step.name; });
      shorter = with_upstream(std::move(shorter), Upstream::each);
      candidates.push_back(pruned(shorter));
      candidates.push_back(pruned_but_for_writes(reducer, std::move(shorter)));
    }
  }
  reducer.offer(std::move(candidates));
}

Case with_input(Case c, Input input) {
  Input* slot = find_input(c, input.name);
  *slot = std::move(input);
  return c;
}

/// Replaces given values by recipes, which work at any size, and drops special values.
void generalise_values(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates = {c};
  for (const Input& input : c.inputs) {
    if (input.number) continue;
    const std::vector<Input> plainer = generalisations(input);
    if (!plainer.empty()) candidates[0] = with_input(candidates[0], plainer[0]);
    for (const Input& each : plainer) candidates.push_back(with_input(c, each));
  }
  reducer.offer(std::move(candidates));
}

/// Makes an input contiguous, or makes a weight an ordinary input.
void plain_inputs(Reducer& reducer) {
  std::vector<Case> candidates;
  for (const Input& input : reducer.best().inputs) {
    Input plain = input;
    plain.spec.layout = Layout::contiguous;
    candidates.push_back(with_input(reducer.best(), plain));
    plain = input;
    plain.spec.constant = false;
    candidates.push_back(with_input(reducer.best(), plain));
  }
  reducer.offer(std::move(candidates));
}

/// Makes every float input float32, so that another dtype in a finding is one that the fault needs.
void plain_dtypes(Reducer& reducer) {
  Case plain = reducer.best();
  // A large case may fail in float32 too, by losing precision in its own way.
  if (input_bytes(plain) > kSmallBytes) return;
  for (const Input& input : reducer.best().inputs) {
    if (is_float(input.spec.type.dtype) && !input.number &&
        !retype(plain, input.name, Dtype::float32))
      return;
  }
  reducer.offer({plain});
}

/// Gives a facet of a kernel's inputs an option that comes earlier in its list.
void plain_options(Reducer& reducer) {
  const KernelSpace& space = *reducer.prober().backend().space;
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (const Facet& facet : space.facets) {
    // A giant in float32 may take twice the memory.
    if (facet.kind == Facet::Kind::dtype && is_giant(c)) continue;
    const std::string own = option_in(c, facet);
    // At so few elements, a layout may be in the recipe and make no difference yet.
    const bool lurks = facet.kind == Facet::Kind::layout && facet.find(own) == 0;
    for (size_t i = 0; !own.empty() && i < std::max<size_t>(facet.find(own), lurks ? 1 : 0); ++i) {
      candidates.push_back(space.choosing(c, facet.options[i]));
      // One layout or dtype is no plainer than the next.
      if (facet.kind != Facet::Kind::values && facet.of != kConfiguration) break;
    }
  }
  reducer.offer(std::move(candidates));
}

/// A kernel's author thinks in the ranks of the example, so none lower is plainer.
void usual_rank(Reducer& reducer) {
  const KernelSpace& space = *reducer.prober().backend().space;
  if (auto usual = space.in_form(space.forms[0], reducer.best()))
    reducer.offer({std::move(*usual)});
}

void reset_attributes(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const StepTrace& trace = reducer.shapes().steps.at(c.steps[i].name);
    for (size_t position = trace.parameters.size(); position-- > 0;) {
      if (auto step = with_default(c.steps[i], trace, position)) {
        Case plainer = c;
        plainer.steps[i] = std::move(*step);
        candidates.push_back(pruned(std::move(plainer)));
      }
    }
  }
  reducer.offer(std::move(candidates));
}

void lower_rank(Reducer& reducer) {
  if (is_symbolic(reducer.best())) return;
  std::vector<Case> candidates = with_lower_rank(reducer.prober(), reducer.best(), true);
  std::ranges::stable_sort(candidates, {}, input_bytes);
  reducer.offer(std::move(candidates));
}

/// Shortens one group of axes as far as the fault allows, and says whether it did.
bool shrink_group(Reducer& reducer, const Sizer& sizer, size_t group, bool from_end) {
  Shape sizes = sizer.sizes();
  const int64_t size = sizes[group];
  const Line line{[&](int64_t value) {
                    sizes[group] = value;
                    return sizer.at(sizes, from_end);
                  },
                  std::max<int64_t>(largest_tensor(sizer.base(), reducer.shapes()) / size, 1)};
  // If the error fades with size, a smaller case only shows the fault less clearly.
  if (reducer.is_smooth()) return false;
  // After an earlier round the size is likely at its edge, which one run confirms.
  if (size > 2 && reducer.has_shrunk()) {
    // A giant's edge is known only to within about a thousandth.
    const auto neighbour = line.at(size - 1 - (is_giant(sizer.base()) ? size / 1024 : 0));
    if (neighbour && reducer.prober().run(*neighbour).sign == Sign::passes) return false;
  }
  const Boundary boundary = find_boundary(reducer.prober(), line, size, 1);
  if (boundary.smooth) reducer.note_smooth();
  return boundary.fails < size && reducer.offer({*line.at(boundary.fails)});
}

void shrink_dimensions(Reducer& reducer) {
  if (is_symbolic(reducer.best())) return;
  const Sizer sizer(reducer.prober(), reducer.best());
  const Shape& sizes = sizer.sizes();
  // Most faults need no size at all.
  std::vector<Case> small;
  for (const int64_t most : {1, 2, 4}) {
    Shape capped = sizes;
    for (int64_t& size : capped) size = std::min(size, most);
    if (auto c = reducer.has_shrunk() ? std::nullopt : sizer.at(capped))
      small.push_back(std::move(*c));
  }
  if (reducer.offer(std::move(small))) return;

  // Short axes first: the longest is the one that can make up an exact count of elements.
  // But each run of a giant is costly, and once its longest is at an edge, so are the others.
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t group) { return sizes[group]; });
  if (is_giant(sizer.base())) std::ranges::reverse(order);
  const bool has_given = std::ranges::any_of(sizer.base().inputs, [](const Input& input) {
    return std::holds_alternative<Given>(input.spec.fill);
  });
  for (const size_t group : order) {
    if (sizes[group] <= 1) continue;
    if (shrink_group(reducer, sizer, group, false) ||
        (has_given && shrink_group(reducer, sizer, group, true))) {
      reducer.note_shrunk();
      return;
    }
  }
}

/// Where a fault needs a count of elements, moves them onto the longest axis, which can then be
/// shortened one element at a time.
void gather_sizes(Reducer& reducer) {
  // Kernels can take minutes over billions of short rows.
  if (is_symbolic(reducer.best()) || is_giant(reducer.best())) return;
  const Sizer sizer(reducer.prober(), reducer.best());
  const Shape& sizes = sizer.sizes();
  if (sizes.empty() || numel(sizes) < 32 || reducer.is_smooth()) return;
  const auto longest = static_cast<size_t>(std::ranges::max_element(sizes) - sizes.begin());
  for (size_t group = 0; group < sizes.size(); ++group) {
    if (group == longest) continue;
    const Line line{[&](int64_t value) {
      Shape moved = sizes;
      moved[group] = value;
      moved[longest] = (sizes[longest] * sizes[group] + value - 1) / value;
      return sizer.at(moved);
    }};
    const int64_t least = find_boundary(reducer.prober(), line, sizes[group], 1).fails;
    if (least < sizes[group] && reducer.offer({*line.at(least)})) return;
  }
}

/// Keeps only the input elements that give the worst output element. A fault that needs a rare pair
/// of values would otherwise seem to need a tensor large enough to hold that pair.
void keep_worst_element(Reducer& reducer) {
  Case single = reducer.best();
  const auto& mismatch = reducer.prober().target().mismatch;
  if (!mismatch || numel(mismatch->shape) < 3 || is_symbolic(single) ||
      !single.later_calls.empty() || input_bytes(single) > kSmallBytes) {
    return;
  }
  for (Input& input : single.inputs) {
    Shape& shape = input.spec.type.shape;
    if (numel(shape) == 1) continue;
    if (shape != mismatch->shape) return;
    input.spec.fill = Full{input_values(input, reducer.prober().seed()).at(mismatch->worst)};
    input.spec.sprinkle.clear();
    std::ranges::fill(shape, 1);
  }
  reducer.offer({single});
}

/// Writes "aten::add.Tensor" for "aten::add".
void name_overloads(Reducer& reducer) {
  Case named = reducer.best();
  for (Step& step : named.steps) {
    const std::string& overload = reducer.shapes().steps.at(step.name).overload;
    if (!overload.empty()) step.op = overload;
  }
  reducer.offer({named});
}

/// An input that was a step gets a name that reads as an input.
void plain_names(Reducer& reducer) {
  Case named = reducer.best();
  std::vector<std::string> free;
  for (const char* name : {"z", "y", "x"}) {
    if (unused_name(named, name) == name) free.emplace_back(name);
  }
  for (const Input& input : reducer.best().inputs) {
    if (input.spec.constant || free.empty() || !reducer.was_step(input.name)) continue;
    rename(named, input.name, free.back());
    free.pop_back();
  }
  reducer.offer({named});
}

void literal_values(Reducer& reducer) {
  const Case& c = reducer.best();
  // Counting numbers read best; then two decimals; then the values as they are.
  std::vector<Case> candidates(3, c);
  int64_t counter = 0;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const TensorType& type = c.inputs[i].spec.type;
    if (numel(type.shape) > kMostLiterals || !c.inputs[i].sweep.empty() || c.inputs[i].number)
      continue;
    const Tensor values = input_values(c.inputs[i], reducer.prober().seed());
    const Tensor counting(type.dtype, type.shape);
    const Tensor rounded(type.dtype, type.shape);
    for (int64_t at = 0; at < values.numel(); ++at) {
      const double value = to_double(values.at(at));
      const bool ordinary =
          is_float(type.dtype) && std::fabs(value) < 1e3 && std::fabs(value) > 1e-2;
      counting.set(at, ordinary ? Scalar(std::copysign(static_cast<double>(++counter), value))
                                : values.at(at));
      rounded.set(at, ordinary ? Scalar(std::round(value * 100) / 100) : values.at(at));
    }
    size_t place = 0;
    for (const Tensor& literals : {counting, rounded, values}) {
      Input& input = candidates[place++].inputs[i];
      input.spec.fill = Given{literals};
      input.spec.sprinkle.clear();
      input.stream.clear();
    }
  }
  reducer.offer(std::move(candidates));
}

/// Cheap and far-reaching first: each step dropped makes all later runs faster.
constexpr Pass kPasses[] = {
    {"drop_sweep", drop_sweep},
    {"drop_calls", drop_calls},
    {"drop_gradients", drop_gradients},
    {"plain_calls", plain_calls},
    // Arithmetic on symbolic sizes is exported as calls of Python functions, which count as
    // modules. So an export may not lower the cost, and a later round exports such a graph again.
    {"export_modules", export_modules, Pass::Phase::search, 8},
    {"drop_outputs", drop_outputs},
    {"inline_regions", inline_regions},
    {"cut_tail", cut_tail},
    {"write_numbers", write_numbers},
    {"cut_head", cut_head},
    {"bypass_steps", bypass_steps},
    {"shrink_bodies", shrink_bodies},
    {"generalise_values", generalise_values},
    {"plain_inputs", plain_inputs},
    {"plain_dtypes", plain_dtypes},
    {"reset_attributes", reset_attributes},
    {"lower_rank", lower_rank},
    {"shrink_dimensions", shrink_dimensions},
    {"gather_sizes", gather_sizes},
    {"keep_worst_element", keep_worst_element},
    {"name_overloads", name_overloads, Pass::Phase::naming, 1},
    {"plain_names", plain_names, Pass::Phase::naming, 1},
    {"literal_values", literal_values, Pass::Phase::tidying, 1},
};

/// A kernel is one step, and its inputs stay within its space.
constexpr Pass kKernelPasses[] = {
    {"drop_calls", drop_calls},
    {"drop_gradients", drop_gradients},
    {"plain_calls", plain_calls},
    {"drop_outputs", drop_outputs},
    // Each change moves one facet towards the front of its list.
    {"plain_options", plain_options, Pass::Phase::search, 64},
    {"usual_rank", usual_rank, Pass::Phase::search, 1},
    {"shrink_dimensions", shrink_dimensions},
    {"gather_sizes", gather_sizes},
    {"literal_values", literal_values, Pass::Phase::tidying, 1},
};

}  // namespace

std::span<const Pass> reduction_passes() { return kPasses; }

std::span<const Pass> kernel_passes() { return kKernelPasses; }

}  // namespace opcliff
