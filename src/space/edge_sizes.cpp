#include "space/edge_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"

namespace opcliff {
namespace {

/// The least size of a dimension at which a term has more than so many elements.
int64_t size_past(const KernelForm& form, const KernelForm::Term& term, Shape sizes,
                  size_t dimension, double elements) {
  const double growth = elements / form.elements_at(term, sizes);
  const double size =
      static_cast<double>(sizes[dimension]) * std::pow(growth, 1 / term.powers[dimension]);
  // Some whole blocks lie past the edge, and the count is still a multiple of any block.
  return (static_cast<int64_t>(size) / 256 + 2) * 256;
}

/// The giant with the gradients of those inputs that have its rows. The others' are sums over all
/// rows. It holds twice as much, so it takes 16-bit floats if the kernel does.
std::optional<Case> with_gradients_of_rows(const KernelSpace& space, Case c,
                                           const Dimension& rows) {
  const Case& base = space.forms[0].base;
  for (Input& input : c.inputs) {
    input.differentiated = base.backward && find_input(base, input.name)->differentiated &&
                           rows.has({input.name, -static_cast<int>(input.spec.type.shape.size())});
  }
  if (std::ranges::none_of(c.inputs, &Input::differentiated)) return std::nullopt;
  c.backward = {.upstream = Upstream::repeated, .chosen = true};
  c.id += " with gradients";
  const auto is_of_floats = [](const Facet& each) {
    return each.kind == Facet::Kind::dtype && each.find("bfloat16") < each.options.size();
  };
  const auto facet = std::ranges::find_if(space.facets, is_of_floats);
  if (facet == space.facets.end() || option_in(c, *facet) == "float16") return c;
  return with_option(std::move(c), facet->options[facet->find("bfloat16")]);
}

}  // namespace

std::optional<int64_t> nearest_admitted(const KernelSpace& space, const Dimension& dimension,
                                        int64_t size) {
  constexpr int64_t kReachOfASize = 4096;
  for (const int64_t step : {1, -1}) {
    for (int64_t near = size; near >= 0 && std::llabs(near - size) <= kReachOfASize; near += step) {
      if (space.admits(dimension, near)) return near;
    }
  }
  return std::nullopt;
}

std::map<int64_t, int> edge_sizes(const KernelSpace& space, const Dimension& dimension,
                                  int64_t usual) {
  std::map<int64_t, int> tiers;
  const auto add = [&](int tier, const Shape& sizes) {
    for (const int64_t size : sizes) {
      if (const auto near = nearest_admitted(space, dimension, size)) tiers.emplace(*near, tier);
    }
  };
  add(0, {1, 2, 3, usual - 1, usual + 1, 2 * usual, 100});
  // Past a block, past the widest block, and past a grid's second and third axes.
  add(1, {0, 7, 17, 33, 64, 129, 1025, 4097, 65'537, 65'536 + 4096});
  for (const Assumption& each : space.assumptions) {
    if (each.subject != Assumption::Subject::size || each.of != dimension.leader()) continue;
    for (const Arg& operand : each.operands) {
      if (operand.is<int64_t>()) add(1, {std::clamp<int64_t>(*operand.get<int64_t>(), 0, 1 << 30)});
    }
  }
  for (int64_t power = 4; power <= 1 << 21; power *= 2) {
    add(power <= 1 << 13 ? 2 : 3, {power + 1, power});
    if (power <= 1 << 16) add(power <= 256 ? 2 : 3, {power - 1, power + power / 2});
  }
  add(3, {10, 11, 13, 14, 20, 40, 72, 80, 112, 160, 200, 320, 1000, 5000, 11'008, 50'257, 128'256});
  return tiers;
}

std::vector<Case> giant_cases(const KernelSpace& space) {
  constexpr double kMostGiantElements = 0x1.1p32;
  const KernelForm& form = space.forms.at(0);
  const Input& largest = *std::ranges::max_element(
      space.example.inputs, {}, [](const Input& each) { return numel(each.spec.type.shape); });
  const Axis rows{largest.name, -static_cast<int>(largest.spec.type.shape.size())};
  const auto found =
      std::ranges::find_if(form.dimensions, [&](const Dimension& each) { return each.has(rows); });
  std::vector<Case> cases;
  if (found == form.dimensions.end()) return cases;
  const auto dimension = static_cast<size_t>(found - form.dimensions.begin());
  // Rows as wide as the example's; and as a model's, where it has narrow ones.
  std::vector<Shape> widths = {form.sizes_in(space.example)};
  if (Shape wide = widths[0]; dimension + 1 < wide.size() && wide.back() < 1024) {
    wide.back() = 2048;
    widths.push_back(std::move(wide));
  }
  std::set<Shape> seen;
  for (const double edge : {0x1p31, 0x1p32}) {
    for (const Shape& width : widths) {
      for (const KernelForm::Term& term : form.terms) {
        if (term.powers[dimension] < 0.5) continue;
        Shape sizes = width;
        sizes[dimension] = size_past(form, term, width, dimension, edge);
        if (form.elements_at(sizes) > kMostGiantElements || !seen.insert(sizes).second) continue;
        Case c = space.resized(form, without_backward(form.base), sizes);
        c.id = fmt::format("giant {}", shape_text(sizes));
        if (!is_giant(c)) continue;
        cases.push_back(c);
        if (auto backward = with_gradients_of_rows(space, std::move(c), form.dimensions[dimension]))
          cases.push_back(std::move(*backward));
      }
    }
  }
  return cases;
}

}  // namespace opcliff
