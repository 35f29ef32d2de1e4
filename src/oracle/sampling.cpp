#include "oracle/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "graph/edit.h"
#include "oracle/draw_statistics.h"
#include "oracle/novelty.h"
#include "oracle/promises.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// So many draws give each element's usual value; and so many more, each statistic's usual range.
constexpr size_t kBaseDraws = 16, kDraws = 48;
/// Of a larger output, the first and the last elements stand for the rest.
constexpr int64_t kMostElements = 1 << 16;
/// Drawing a larger output so many times takes minutes.
constexpr int64_t kMostDrawnElements = 1 << 24;
/// Fewer values say nothing about a distribution.
constexpr size_t kFewestElements = 16;

/// Something that no draw has shown is looked for in so many more, before it counts as impossible.
constexpr int kSearchedDraws = 2048;
/// So many show whether a statistic that is far out is only rarely so.
constexpr int kConfirmingDraws = 256;
/// Before a search, up to so many show which values are only rare for their element.
constexpr int kLearningDraws = 256;
constexpr int64_t kMostSearchedElements = int64_t{1} << 27U;

Draw draw_from(const Tensor& tensor) {
  const Tensor parts = tensor.parts();
  const int64_t size = std::min(parts.numel(), kMostElements);
  Draw values(static_cast<size_t>(size));
  parts.read(0, std::span(values).first(values.size() / 2));
  parts.read(parts.numel() - (size - size / 2), std::span(values).subspan(values.size() / 2));
  return values;
}

/// The first statistic that is far outside the range of the reference's draws, in words.
std::string first_unlike(const std::vector<Statistic>& observed,
                         const std::vector<std::vector<Statistic>>& draws) {
  for (size_t which = 0; which < observed.size(); ++which) {
    const auto [low, high] =
        std::ranges::minmax(draws, {}, [&](const auto& draw) { return draw[which].value; });
    const double least = low[which].value;
    const double most = high[which].value;
    // The range is about 4.5 standard deviations, so this is about 9 from the middle.
    const double margin = 1.5 * (most - least) + observed[which].slack;
    const double value = observed[which].value;
    if (value >= least - margin && value <= most + margin) continue;
    return fmt::format("{} is {:.3g}, where {} draws of eager PyTorch give {:.3g} to {:.3g}",
                       observed[which].name, value, draws.size(), least, most);
  }
  return {};
}

/// An earlier output of the same shape, which the same draw may have decided, as it does a mask.
std::optional<size_t> partner_of(const Dispute& dispute) {
  for (size_t other = dispute.output; other-- > 0;) {
    if (dispute.all_got[other].shape() == dispute.got.shape() &&
        dispute.eager.outputs[other].shape() == dispute.got.shape()) {
      return other;
    }
  }
  return std::nullopt;
}

std::optional<Draw> next_draw(const Dispute& dispute, const Case& variant) {
  const auto outputs = dispute.reference.eager(variant);
  if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) return std::nullopt;
  return draw_from(outputs->at(dispute.output));
}

/// Whether the reference too is that far out now and then, as when it seldom drops a whole channel.
bool is_only_rare(const Dispute& dispute, const Case& variant,
                  const DrawStatistics& draw_statistics, const std::vector<Statistic>& observed,
                  const std::vector<std::vector<Statistic>>& usual) {
  const std::optional<size_t> partner = partner_of(dispute);
  const auto elements = dispute.got.numel();
  for (int more = 0; more < kConfirmingDraws && more * elements < kMostDrawnElements; ++more) {
    const auto outputs = dispute.reference.eager(variant);
    if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) break;
    auto wider = usual;
    wider.push_back(draw_statistics.measure(draw_from(outputs->at(dispute.output)),
                                            partner ? draw_from(outputs->at(*partner)) : Draw()));
    if (!first_unlike(wider.back(), usual).empty() && first_unlike(observed, wider).empty())
      return true;
  }
  return false;
}

/// A few values can be impossible without moving any statistic. Or they may only be rare.
void look_for_the_impossible(const Dispute& dispute, const Case& variant, Novelty& novelty,
                             Novelty::Kind kind, const Draw& got, Likeness& likeness) {
  if (!likeness.fault.empty()) return;
  std::vector<double> strange = novelty.of(got, kind);
  // Other elements' rare values would hide a few impossible ones.
  const bool by_element =
      kind == Novelty::Kind::for_its_place || kind == Novelty::Kind::between_its_own;
  for (int more = 0; by_element && !strange.empty() && more < kLearningDraws &&
                     more * dispute.got.numel() < kMostSearchedElements;
       ++more) {
    const auto draw = next_draw(dispute, variant);
    if (!draw) break;
    novelty.learn(*draw);
    strange = novelty.of(got, kind);
  }
  if (strange.empty()) return;
  int draws = 0;
  for (; draws < kSearchedDraws && draws * dispute.got.numel() < kMostSearchedElements; ++draws) {
    const auto draw = next_draw(dispute, variant);
    if (!draw) break;
    if (2 * novelty.of(*draw, kind).size() >= strange.size()) return;
  }
  const std::string found =
      fmt::format("it has {} such as {:g}, unlike any in {} draws of eager PyTorch",
                  plural(std::ssize(strange), "value"), strange[0],
                  static_cast<size_t>(draws) + kBaseDraws + kDraws);
  if (draws == kSearchedDraws) {
    likeness.fault = found;
  } else {
    likeness.doubt = fmt::format("the result is random, and {}; make it smaller", found);
  }
}

Dtype precision_of_draws(const Dispute& dispute) {
  const Dtype own = dispute.got.dtype();
  return coarser(dispute.lineage.precision, is_inexact(own) ? own : Dtype::float32);
}

/// How like the draws of `variant` the result is.
Likeness likeness_to(const Dispute& dispute, const Case& variant) {
  const std::optional<size_t> partner = partner_of(dispute);
  std::vector<Draw> draws;
  std::vector<Draw> partners;
  while (draws.size() < kBaseDraws + kDraws) {
    const auto outputs = dispute.reference.eager(variant);
    if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) {
      return {.doubt = "the result is random, and so is its shape; give it a fixed one"};
    }
    draws.push_back(draw_from(outputs->at(dispute.output)));
    partners.push_back(partner ? draw_from(outputs->at(*partner)) : Draw());
  }
  const Draw got = draw_from(dispute.got);
  const Draw beside = partner ? draw_from(dispute.all_got[*partner]) : Draw();
  const bool floats = is_inexact(dispute.got.dtype());
  const Dtype precision = precision_of_draws(dispute);
  const double rounding = floats ? kReach * epsilon(coarser(precision, Dtype::float32)) : 0;
  const DrawStatistics draw_statistics({draws.data(), kBaseDraws}, dispute.got.parts().shape(),
                                       rounding, is_16_bit(precision));
  std::vector<std::vector<Statistic>> usual;
  for (size_t i = kBaseDraws; i < draws.size(); ++i)
    usual.push_back(draw_statistics.measure(draws[i], partners[i]));

  Likeness likeness;
  const std::vector<Statistic> observed = draw_statistics.measure(got, beside);
  if (got.size() >= kFewestElements) likeness.fault = first_unlike(observed, usual);
  if (!likeness.fault.empty() && is_only_rare(dispute, variant, draw_statistics, observed, usual))
    likeness.fault.clear();
  if (got.size() < kFewestElements ||
      first_unlike(draw_statistics.measure(Draw(got.size()), beside), usual).empty()) {
    likeness.doubt =
        "the result is random, and has too few values to tell its distribution; make it larger";
  }
  // No float64 run measures a random result's noise, so a computed value may be off by half of its
  // bits; and after a 16-bit sum, by more.
  if (likeness.fault.empty() && !(is_16_bit(precision) && dispute.lineage.longest > 1)) {
    Novelty novelty(draws, std::sqrt(rounding / kReach));
    using enum Novelty::Kind;
    for (const auto kind : {beyond_all, between, for_its_place, between_its_own})
      look_for_the_impossible(dispute, variant, novelty, kind, got, likeness);
  }
  // Several elements change from any draw to the next.
  const auto are_alike = [](const Draw& a, const Draw& b) {
    const auto differ = [](double x, double y) { return x < y || x > y ? 1 : 0; };
    return std::inner_product(a.begin(), a.end(), b.begin(), 0, std::plus(), differ) < 8;
  };
  likeness.varies = std::ranges::adjacent_find(draws, are_alike) == draws.end();
  return likeness;
}

/// The case with float32 in place of each 16-bit float, and with the same outputs.
Case drawing_finely(const Dispute& dispute) {
  Case c = dispute.c;
  for (const std::string& written : dispute.eager.mutated) c.outputs.push_back({written});
  for (Step& step : c.steps) {
    walk(step, [](Arg& arg) {
      if (const auto* dtype = arg.get<Dtype>(); dtype && is_16_bit(*dtype)) arg = Dtype::float32;
    });
  }
  for (const Input& input : c.inputs) {
    if (!is_16_bit(input.spec.type.dtype)) continue;
    const Ref wide{unused_name(c, "wide")};
    redirect(c, {input.name}, wide);
    c.steps.insert(c.steps.begin(),
                   {wide.name, "aten::to.dtype", {Ref{input.name}, Dtype::float32}});
  }
  return c;
}

}  // namespace

Likeness check_random(const Dispute& dispute) {
  if (std::string broken = broken_promise(dispute); !broken.empty()) return {std::move(broken)};
  if (dispute.got.numel() > kMostDrawnElements) {
    return {.doubt = "the result is random, and too large to draw many times; make it smaller"};
  }
  Likeness own = likeness_to(dispute, dispute.c);
  // A copy would part inputs that share memory.
  const auto shares = [](const Input& input) { return !input.storage.empty(); };
  if (own.fault.empty() || !is_16_bit(precision_of_draws(dispute)) ||
      std::ranges::any_of(dispute.c.inputs, shares))
    return own;
  // On a CPU, eager PyTorch makes a 16-bit draw from so few random bits that it never reaches the
  // tails, and is often exactly 0. Other kernels rightly draw in float32, and round.
  const Case variant = drawing_finely(dispute);
  if (!next_draw(dispute, variant)) return own;
  Likeness finer = likeness_to(dispute, variant);
  return finer.fault.empty() ? finer : own;
}

}  // namespace opcliff
