#include "report/repro_calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/calls.h"
#include "graph/forward_text.h"
#include "graph/kernel_step.h"
#include "graph/python_text.h"
#include "support/text.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

/// "x" for "x", and "x_call2" for "x@2".
std::string variable_in_call(const std::string& name) {
  return python_variable(replace_all(name, "@", "_call"));
}

std::string ints_text(const Shape& values) { return python_arg(int_list(values)); }

/// "[2, 3], [3, 1], 0".
std::string geometry_text(const Input& input) {
  const Strides strides = placement_of(input.spec);
  return fmt::format("{}, {}, {}", ints_text(strides.shape), ints_text(strides.steps),
                     strides.offset);
}

class ObserverWriter {
 public:
  ObserverWriter(const Finding& finding, const Case& c, const BackendSource& backend,
                 ValueWriter& values)
      : finding_(finding),
        case_(c),
        backend_(backend),
        values_(values),
        mismatch_(finding.result.mismatch.value_or(Mismatch{Mismatch::Kind::count})) {
    std::ranges::copy_if(c.inputs, std::back_inserter(arguments_),
                         [](const Input& input) { return !input.spec.constant; });
    count_ = arguments_.size();
    std::ranges::move(later_inputs(c), std::back_inserter(arguments_));
  }

  std::vector<std::string> lines() {
    lines_ = {"torch.manual_seed(0)",
              is_kernel_ ? "if isinstance(function, torch.nn.Module):\n        function.to(device)"
                         : "model = Model().eval().to(device)"};
    if (is_guarded()) lines_.emplace_back("guards = Guards()");
    for (const Input& input : arguments_) add_argument(input);
    // An input is compared once all the calls have written to it.
    const bool at_end = !mismatch_.where.written.empty() && !is_state(mismatch_.where.written);
    const int calls = at_end || mismatch_.where.call == 0 ? calls_of(case_) : mismatch_.where.call;
    if (!is_kernel_) lines_.push_back("run = load(model, " + call_text(0) + ")");
    if (is_guarded()) lines_.emplace_back("with guards:");
    const size_t first = lines_.size();
    for (int call = 0; call < calls; ++call) add_call(call);
    for (size_t i = first; is_guarded() && i < lines_.size(); ++i) lines_[i].insert(0, "    ");
    if (finding_.result.mismatch) {
      lines_.push_back("return " + target());
    } else if (is_kernel_ && finding_.backend.accelerator) {
      lines_.emplace_back("torch.accelerator.synchronize()");
    }
    return std::move(lines_);
  }

 private:
  bool is_guarded() const { return !backend_.guards.empty(); }

  std::string weight(const std::string& name) const {
    if (!is_kernel_) return weight_text("model", name);
    const std::vector<std::string> parts = split(name, '.');
    return std::accumulate(parts.begin() + 1, parts.end(), std::string("function"),
                           python_attribute);
  }

  std::string run_text(int call) const {
    if (!is_kernel_) return "run(" + call_text(call) + ")";
    const auto in_call = [call](const std::string& name) {
      return variable_in_call(name_in_call(name, call));
    };
    return "flat_results(function(" + kernel_arguments_text(case_, in_call) + "))";
  }

  /// Whether `observe` has the parameter `rows`, so that the reference runs on just one.
  bool takes_rows() const { return is_kernel_ && judged_row(finding_.result).has_value(); }

  std::string value_text(const Input& input) {
    const Shape& shape = input.spec.type.shape;
    if (takes_rows() && !shape.empty() && shape[0] == mismatch_.shape.at(0))
      return "(" + values_.expression(input) + ")[rows].to(device)";
    const std::string text = values_.expression(input, true);
    return is_guarded() && !input.number && !is_giant(case_)
               ? fmt::format("guards.around({}, {})", python_string(input.name), text)
               : text;
  }

  int wrong_call() const { return std::max(mismatch_.where.call - 1, 0); }

  std::string clobbered() const {
    return mismatch_.kind == Mismatch::Kind::clobbered ? text_of(mismatch_.got) : "";
  }

  /// The words for what a result shares memory with: "input x", "output 0 of call 1", "a weight".
  std::vector<std::string> shared() const {
    if (mismatch_.kind != Mismatch::Kind::aliasing) return {};
    return split(text_of(mismatch_.got) + text_of(mismatch_.expected), ' ');
  }

  std::optional<int> other_call() const {
    const std::vector<std::string> words = shared();
    return words.size() > 2 ? std::optional(std::stoi(words.back()) - 1) : std::nullopt;
  }

  bool is_state(const std::string& name) const {
    const Input* input = find_input(case_, name);
    return input == nullptr || input->spec.constant;
  }

  bool is_written(const Input& input) const {
    return finding_.eager && std::ranges::count(finding_.eager->mutated, input.name) > 0;
  }

  std::string call_text(int call) const {
    std::vector<std::string> names;
    for (const Input& input :
         std::span(arguments_).subspan(static_cast<size_t>(call) * count_, count_))
      names.push_back(variable_in_call(input.name));
    return "[" + join(names, ", ") + "]";
  }

  /// Makes the variable require a gradient, and gives the leaf that receives it.
  std::string track(const std::string& variable, bool written) {
    if (!written) {
      lines_.push_back(variable + ".requires_grad_()");
      return variable;
    }
    lines_.push_back(fmt::format("{0}_leaf = {0}.clone().requires_grad_()", variable));
    lines_.push_back(
        fmt::format("{0}.copy_({0}_leaf)  # A leaf could not be written to.", variable));
    return variable + "_leaf";
  }

  void add_argument(const Input& input) {
    const std::string variable = variable_in_call(input.name);
    if (input.storage.empty()) {
      lines_.push_back(variable + " = " + value_text(input));
      if (input.differentiated) leaves_[input.name] = track(variable, is_written(input));
      return;
    }
    std::vector<Input> members = arguments_;
    std::erase_if(members, [&](const Input& each) { return each.storage != input.storage; });
    if (members[0].name == input.name) add_storage(members);
  }

  /// If the first member fills the storage, the others are views of that tensor.
  void add_storage(const std::vector<Input>& members) {
    const std::string storage = members[0].storage + "_memory";
    int64_t size = 0;
    for (const Input& each : members) size = std::max(size, extent_of(placement_of(each.spec)));
    const Strides first = placement_of(members[0].spec);
    const bool fills = numel(first.shape) == size && first.steps == row_major_steps(first.shape);
    const Input blank{"",
                      {{members[0].spec.type.dtype, fills ? first.shape : Shape{size}}, Full{}}};
    lines_.push_back(storage + " = " + values_.expression(blank, true));
    for (Input each : members) {
      const Strides strides = placement_of(each.spec);
      each.spec.layout = Layout::contiguous;
      lines_.push_back(fmt::format("write_into({}, {}, {}, {})", storage, values_.expression(each),
                                   ints_text(strides.steps), strides.offset));
    }
    const bool tracked = std::ranges::any_of(members, &Input::differentiated);
    const std::string leaf = tracked ? track(storage, is_written(members[0])) : "";
    for (const Input& each : members) {
      const bool whole = fills && geometry_text(each) == geometry_text(members[0]);
      lines_.push_back(variable_in_call(each.name) + " = " + storage +
                       (whole ? "" : ".as_strided(" + geometry_text(each) + ")"));
      if (tracked) leaves_[each.name] = leaf;
    }
  }

  size_t results_of_a_call() const {
    size_t count = 0;
    for (size_t i = 0; finding_.eager && i < finding_.eager->outputs.size(); ++i) {
      const Place place = finding_.eager->place_of(i);
      count += place.role == Place::Role::result && place.call == 0 ? 1 : 0;
    }
    return count;
  }

  /// The expression for an input or a weight that the model returns after its results.
  std::string returned(const std::string& name) const {
    if (is_kernel_) return weight(name);
    const std::vector<std::string> names = returned_writes(finding_, case_, backend_);
    const auto place = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
    return fmt::format("results[{}]", results_of_a_call() + place);
  }

  std::string leaf_of_gradient() const {
    const std::string& name = mismatch_.where.gradient_of;
    if (is_state(name)) return weight(name);
    return leaves_.at(name_in_call(name, wrong_call()));
  }

  void add_call(int call) {
    if (case_.autocast) {
      lines_.push_back(
          fmt::format("with torch.autocast(device, dtype=torch.{}):", name(*case_.autocast)));
    }
    lines_.push_back(fmt::format("{}results = {}", case_.autocast ? "    " : "", run_text(call)));
    // A kernel's script gives all of its results, of which the case may have kept one.
    if (const int index = case_.outputs[0].index; is_kernel_ && index >= 0) {
      std::vector<std::string> kept;
      for (const Ref& each : case_.outputs) kept.push_back(fmt::format("results[{}]", each.index));
      lines_.push_back("results = [" + join(kept, ", ") + "]");
    }
    const std::vector<std::string> writes = returned_writes(finding_, case_, backend_);
    for (const std::string& name : writes) {
      if (is_state(name)) continue;
      lines_.push_back(
          fmt::format("{}.copy_({})", variable_in_call(name_in_call(name, call)), returned(name)));
    }
    if (other_call() == call) lines_.emplace_back("earlier = results");
    if (!case_.backward) return;
    if (call > 0 && call == wrong_call() && !mismatch_.where.gradient_of.empty())
      lines_.push_back(leaf_of_gradient() + ".grad = None");
    const std::string layout = mismatch_.where.upstream.empty()
                                   ? std::string(name(case_.backward->upstream))
                                   : mismatch_.where.upstream;
    lines_.push_back(fmt::format("{}backward(results{}, {}{})",
                                 clobbered() == kUpstreamGradient ? "sent = " : "",
                                 writes.empty() ? "" : fmt::format("[:{}]", results_of_a_call()),
                                 python_string(layout == "each" ? "contiguous" : layout),
                                 takes_rows() ? ", first_row=rows.start or 0" : ""));
  }

  std::string gradient() const {
    const std::string leaf = leaf_of_gradient();
    std::string text = fmt::format("gradient_of({})", leaf);
    const auto input = std::ranges::find(
        arguments_, name_in_call(mismatch_.where.gradient_of, wrong_call()), &Input::name);
    if (input == arguments_.end() || input->storage.empty()) return text;
    return text + ".as_strided(" + geometry_text(*input) + ")";
  }

  std::string target() const {
    if (mismatch_.kind == Mismatch::Kind::count) return "len(results)";
    if (mismatch_.kind == Mismatch::Kind::overrun) return "guards.overrun()";
    if (clobbered() == kUpstreamGradient) return "[g.cpu() for g in sent]";
    if (const std::string name = clobbered(); !name.empty()) {
      const bool is_weight = !contains(name, "@") && is_state(name);
      return (is_weight ? weight(name) : variable_in_call(name)) + ".detach().cpu()";
    }
    if (!mismatch_.where.gradient_of.empty()) return gradient() + ".cpu()";
    // Of a giant, there is only a trace.
    const Place place = (is_giant(case_) && is_one_call(case_)) || has_giant_gradients(case_)
                            ? Place{.index = mismatch_.output}
                            : finding_.eager->place_of(static_cast<size_t>(mismatch_.output));
    if (place.role == Place::Role::written) {
      return (is_state(place.of) ? returned(place.of)
                                 : variable_in_call(name_in_call(place.of, place.call))) +
             ".detach().cpu()";
    }
    const std::string result = fmt::format("results[{}]", place.index);
    if (mismatch_.kind == Mismatch::Kind::strides) return result + ".stride()";
    if (mismatch_.kind != Mismatch::Kind::aliasing) return result + ".detach().cpu()";
    const std::vector<std::string> other = shared();
    if (other.at(0) == "input")
      return fmt::format("share_memory({}, {})", result, variable_in_call(other.at(1)));
    if (other.at(0) == "output") {
      return fmt::format("share_memory({}, {}[{}])", result, other_call() ? "earlier" : "results",
                         other.at(1));
    }
    return fmt::format("any(share_memory({0}, w) for w in [*{1}.parameters(), *{1}.buffers()])",
                       result, is_kernel_ ? "function" : "model");
  }

  const Finding& finding_;
  const Case& case_;
  const BackendSource& backend_;
  ValueWriter& values_;
  const Mismatch mismatch_;
  const bool is_kernel_ = tests_a_kernel(case_);
  /// Of all the calls, of which each has `count_`.
  std::vector<Input> arguments_;
  size_t count_ = 0;
  /// For each differentiated argument, the variable whose `grad` it gets.
  std::map<std::string, std::string> leaves_;
  std::vector<std::string> lines_;
};

}  // namespace

int64_t row_width(const Mismatch& mismatch) {
  const Shape& shape = mismatch.shape;
  return shape.empty() ? 1 : numel({shape.begin() + 1, shape.end()});
}

std::optional<int64_t> judged_row(const Result& result) {
  if (!result.by_rows || !result.mismatch || result.mismatch->bad == 0) return std::nullopt;
  return result.mismatch->worst / row_width(*result.mismatch);
}

bool needs_observer(const Finding& finding, const Case& c) {
  const auto is_special = [](const Input& input) { return input.number || !input.storage.empty(); };
  const auto is_a_modules = [&](const std::string& name) { return find_input(c, name) == nullptr; };
  const auto& mismatch = finding.result.mismatch;
  const bool clobbers = mismatch && mismatch->kind == Mismatch::Kind::clobbered;
  const Input* clobbered = clobbers ? find_input(c, text_of(mismatch->got)) : nullptr;
  const bool clobbers_weight = clobbers && (clobbered == nullptr || clobbered->spec.constant);
  return !is_one_call(c) || c.autocast || std::ranges::any_of(c.inputs, is_special) ||
         (mismatch && mismatch->kind >= Mismatch::Kind::aliasing) || clobbers_weight ||
         (finding.eager && std::ranges::any_of(finding.eager->mutated, is_a_modules));
}

std::vector<std::string> returned_writes(const Finding& finding, const Case& c,
                                         const BackendSource& backend) {
  std::vector<std::string> names;
  for (const std::string& each :
       finding.eager ? finding.eager->mutated : std::vector<std::string>()) {
    const std::string name = place_of_written(c, each).of;
    const Input* input = find_input(c, name);
    const bool seen = backend.writes_inputs && input != nullptr && !input->spec.constant;
    if (!seen && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

std::vector<std::string> observer_lines(const Finding& finding, const Case& c,
                                        const BackendSource& backend, ValueWriter& values) {
  return ObserverWriter(finding, c, backend, values).lines();
}

}  // namespace opcliff
