#include "oracle/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "graph/edit.h"
#include "oracle/scan.h"

namespace opcliff {
namespace {

Ref add_given(Case& c, const Tensor& values) {
  const std::string name = unused_name(c, "_other");
  c.inputs.push_back({name, {.type = values.type(), .fill = Given{values}}});
  return {name};
}

bool reads(const Step& later, const Step& step, int index) {
  return std::ranges::any_of(refs_of(later), [&](const Ref& ref) {
    return ref.name == step.name && (ref.index < 0 || ref.index == index);
  });
}

/// Values far apart, so that whatever reads an element sees one of them as different.
std::vector<Scalar> probes_for(Dtype dtype) {
  if (is_inexact(dtype)) return {0.0, 1.0, -0.75, 3e4, -3e4, HUGE_VAL, std::nan("")};
  return {int64_t{0}, int64_t{1}, int64_t{2}, lowest_integer(dtype), highest_integer(dtype)};
}

}  // namespace

bool is_same(const Scalar& a, const Scalar& b, double rtol) {
  if (std::holds_alternative<int64_t>(a) && std::holds_alternative<int64_t>(b)) return a == b;
  const std::complex<double> left = to_complex(a);
  const std::complex<double> right = to_complex(b);
  return is_close(left.real(), right.real(), {rtol, 0}) &&
         is_close(left.imag(), right.imag(), {rtol, 0});
}

Tensor copy_of(const Tensor& tensor) {
  Tensor copy(tensor.dtype(), tensor.shape());
  std::ranges::copy(tensor.bytes(), copy.as<char>());
  return copy;
}

int64_t Choice::integer(size_t position, std::string_view keyword, int64_t otherwise) const {
  const Arg* arg = find_arg(step, position, keyword);
  if (arg != nullptr && arg->is<bool>()) return *arg->get<bool>() ? 1 : 0;
  return arg != nullptr && arg->is<int64_t>() ? *arg->get<int64_t>() : otherwise;
}

Ref Choice::result(int index) const {
  return {step.name, dispute.eager.steps.at(step.name).several ? index : -1};
}

bool Choice::is_output(int index) const {
  return direct && std::max(dispute.eager.sources[dispute.output].index, 0) == index;
}

bool Choice::uses(int index) const {
  if (direct) return is_output(index);
  return writes_in_place(step) ||
         std::ranges::any_of(dispute.lineage.steps,
                             [&](const Step* later) { return reads(*later, step, index); });
}

const Tensor* Choice::got_for(int index) const {
  for (size_t i = 0; i < dispute.all_got.size(); ++i) {
    if (dispute.eager.sources[i] == result(index) &&
        dispute.all_got[i].shape() == dispute.eager.outputs[i].shape()) {
      return &dispute.all_got[i];
    }
  }
  return nullptr;
}

bool Choice::is_read(int index) const {
  return std::ranges::any_of(dispute.c.steps, [&](const Step& later) {
    return !later.op.starts_with(kOwnNamespace) && reads(later, step, index);
  });
}

Case Choice::before(std::vector<Ref> wanted, std::vector<Step> extra) const {
  Case variant = dispute.c;
  variant.steps.resize(static_cast<size_t>(&step - dispute.c.steps.data()));
  std::ranges::move(extra, std::back_inserter(variant.steps));
  variant.outputs = std::move(wanted);
  return variant;
}

std::optional<std::vector<Tensor>> Choice::ask(std::vector<Ref> wanted,
                                               std::vector<Step> extra) const {
  return dispute.reference.eager(before(std::move(wanted), std::move(extra)));
}

std::optional<Tensor> Choice::broadcast(const Arg& operand, const Shape& shape) const {
  const auto whole =
      ask({{"_whole"}}, {{"_whole", "aten::expand.default", {operand, int_list(shape)}}});
  return whole ? std::optional(whole->at(0)) : std::nullopt;
}

std::optional<std::vector<Tensor>> Choice::results(const std::map<Ref, Tensor>& operands) const {
  Case variant = before({{step.name}}, {step});
  for (const auto& operand : operands) {
    const Ref given = add_given(variant, operand.second);
    walk(variant.steps.back(), [&](Arg& arg) {
      if (arg == Arg(operand.first)) arg = given;
    });
  }
  return dispute.reference.eager(variant);
}

std::string Choice::why(std::string_view because) const {
  return fmt::format("{} {}", call.op, because);
}

Nondeterminism Choice::all_open(std::string_view because) const {
  return {{}, std::vector<bool>(static_cast<size_t>(dispute.got.numel()), true), why(because)};
}

Nondeterminism Choice::follow(int index, const std::vector<Tensor>& others, bool are_right,
                              std::string_view because) const {
  std::vector<std::map<int, Tensor>> each;
  for (const Tensor& other : others) each.push_back({{index, other}});
  return follow(each, are_right, because);
}

Nondeterminism Choice::follow(const std::vector<std::map<int, Tensor>>& others, bool are_right,
                              std::string_view because) const {
  const auto size = static_cast<size_t>(dispute.got.numel());
  const double rtol = dispute.lineage.exact ? 0 : 2 * epsilon(dispute.lineage.precision);
  Nondeterminism nondeterminism{std::vector<bool>(size), std::vector<bool>(size), why(because)};
  for (const auto& results : others) {
    Case variant = dispute.c;
    for (const auto& [index, other] : results) {
      // A write in place, so that every view of the result changes with it.
      const Ref given = add_given(variant, other);
      variant.steps.insert(
          variant.steps.begin() + (&step - dispute.c.steps.data()) + 1,
          {unused_name(variant, "_written"), "aten::copy_.default", {result(index), given}});
    }
    const auto outputs = dispute.reference.eager(variant);
    if (!outputs || outputs->size() <= dispute.output ||
        outputs->at(dispute.output).shape() != dispute.got.shape()) {
      return all_open(because);
    }
    for (size_t i = 0; i < size; ++i) {
      const auto at = static_cast<int64_t>(i);
      const Scalar value = outputs->at(dispute.output).at(at);
      if (is_same(value, dispute.expected().at(at))) continue;
      nondeterminism.open[i] = true;
      if (are_right && is_same(dispute.got.at(at), value, rtol)) nondeterminism.right[i] = true;
    }
  }
  return nondeterminism;
}

Nondeterminism Choice::follow_anything(int index, const Tensor& value,
                                       const std::vector<bool>& free,
                                       std::string_view because) const {
  if (std::ranges::count(free, true) == 0) return {};
  std::vector<Tensor> others;
  // Filled alike, two free elements may cancel. So each probe also meets the one after it.
  const std::vector<Scalar> probes = probes_for(value.dtype());
  for (size_t probe = 0; probe < 2 * probes.size(); ++probe) {
    const Tensor& other = others.emplace_back(copy_of(value));
    for (size_t i = 0, turn = probe; i < free.size(); ++i) {
      if (!free[i]) continue;
      other.set(static_cast<int64_t>(i), probes[turn % probes.size()]);
      turn += probe / probes.size();
    }
  }
  return follow(index, others, false, because);
}

}  // namespace opcliff
