#include "catalog/catalog.h"

#include <map>

#include "catalog/aliasing.h"
#include "catalog/draft.h"
#include "catalog/tangles.h"
#include "support/hash.h"

namespace opcliff {
namespace catalog {
namespace {

constexpr int kAttempts = 64;
/// Of a giant case: how much larger its result may be than its operand, and how large that may be.
constexpr double kMostGrowth = 16;
constexpr int64_t kMostElements = two_to(33) + two_to(30);

Entry make_entry(std::string_view name, const Row& row, const Family& family) {
  Entry entry{name, &row, &family, row.traits | family.traits, row.ranks & family.ranks};
  entry.words = pieces(row.call, " |[,];");
  for (std::string_view& word : entry.words) word.remove_prefix(word.find('=') + 1);
  if (!entry.has(kSpatial)) return entry;
  entry.axes = entry.named("1d") ? 1 : entry.named("2d") ? 2 : entry.named("3d") ? 3 : 0;
  const int batched = entry.axes + 2;
  const Ranks ranks{entry.has(kUnbatched) ? batched - 1 : batched, batched};
  entry.ranks = entry.ranks & (entry.axes > 0 ? ranks : Ranks{3, 5});
  return entry;
}

std::vector<Entry> all_entries() {
  std::vector<Entry> entries;
  for (const auto families :
       {pointwise_families(), reduction_families(), movement_families(), indexing_families(),
        spatial_families(), network_families(), scripted_families(), fusion_families(),
        image_fusion_families(), simplification_families()}) {
    for (const Family& family : families) {
      for (const Row& row : family.rows) {
        for (const auto name : pieces(row.names)) entries.push_back(make_entry(name, row, family));
      }
    }
  }
  return entries;
}

Subject make_subject(const Plan& plan) {
  Subject subject{plan.name, Subject::Kind::op, std::string(plan.family)};
  if (plan.name.starts_with("torch.nn.")) subject.kind = Subject::Kind::layer;
  if (plan.name.starts_with("chain:")) subject.kind = Subject::Kind::chain;
  for (const Plan::Stage& stage : plan.stages) {
    for (const Entry* entry : stage.entries) {
      for (std::string& op : operators_of(*entry)) {
        if (std::ranges::count(subject.ops, op) == 0) subject.ops.push_back(std::move(op));
      }
    }
  }
  for (size_t edge = 0; edge < rules().size(); ++edge) {
    if (applies(rules()[edge], plan)) subject.edges.push_back(edge);
  }
  subject.place = plan.place;
  subject.is_pattern = (plan.traits & kPattern) != 0;
  return subject;
}

Case any_tangle(uint64_t seed);

struct Catalog {
  std::vector<Entry> entries = all_entries();
  Tangles tangles{entries};
  Plan::Stage common = operators_in("common", entries);
  /// By their base names.
  std::map<std::string, Plan::Stage, std::less<>> chainable;
  std::map<std::string, Plan> plans;
  std::vector<Subject> subjects;

  Catalog() {
    for (const Entry& entry : entries) {
      add({full_name(entry.name),
           entry.family->name,
           {{{&entry}}},
           entry.row->dtypes,
           entry.ranks,
           entry.traits,
           static_cast<size_t>(entry.row - entry.family->rows.data())});
    }
    for (const Plan& plan : chain_plans(entries)) add(plan);
    subjects.push_back(views_and_writes());
    Plan tangled{"chain:tangle", "tangle", {{tangles.entries()}}};
    subjects.push_back(make_subject(tangled));
    subjects.back().edges = {0};
    subjects.back().random_program = any_tangle;
    tangled.stages.push_back(operators_in("chainable", entries));
    for (const Plan::Stage& stage : tangled.stages) {
      for (const Entry* entry : stage.entries)
        chainable[std::string(base_name(full_name(entry->name)))].entries.push_back(entry);
    }
  }

  void add(const Plan& plan) {
    subjects.push_back(make_subject(plan));
    plans.emplace(plan.name, plan);
  }
};

const Catalog& the_catalog() {
  static const Catalog catalog;
  return catalog;
}

Case any_tangle(uint64_t seed) { return the_catalog().tangles.any(seed); }

bool is_common_dtype(const Rule& rule) {
  return rule.aim == Aim::dtype &&
         (rule.dtypes & (kReal & ~only(Dtype::bfloat16) & ~only(Dtype::int16))) != 0;
}

/// The edge, and often more, since faults often need several conditions.
std::vector<const Rule*> draw_edges(const Subject& subject, const Rule& first, Random& random) {
  std::vector<const Rule*> drawn = {&first};
  const auto maybe_add = [&](double chance, const std::function<bool(const Rule&)>& wanted) {
    if (!random.chance(chance)) return;
    std::vector<const Rule*> candidates;
    for (const size_t edge : subject.edges) {
      const Rule& next = rules()[edge];
      const auto fits = [&](const Rule* rule) { return combines(*rule, next); };
      if (wanted(next) && std::ranges::all_of(drawn, fits)) candidates.push_back(&next);
    }
    if (!candidates.empty()) drawn.push_back(random.pick(candidates));
  };
  const bool costly = first.elements > two_to(15);
  maybe_add(costly ? 0 : 0.2, is_common_dtype);
  maybe_add(first.elements > two_to(20) ? 0.75 : 0.5, [&](const Rule& next) {
    return std::ranges::any_of(drawn, [&](const Rule* rule) { return are_partners(*rule, next); });
  });
  maybe_add(costly ? 0.2 : 0.35, [](const Rule&) { return true; });
  return drawn;
}

/// By how much to scale a giant operand so that the result is what passes the edge's limit, as an
/// index into the result may overflow where none into the operand does. Throws DeadEnd.
double scale_for_the_result(uint64_t seed, const Rule& rule, const Plan& plan) {
  Draft trial(seed, {&rule}, 1 / kMostGrowth);
  trial.make(plan);
  const double growth = trial.growth();
  const bool within_reach =
      growth * static_cast<double>(kMostElements) >= static_cast<double>(rule.amount);
  return within_reach ? 1 / std::min(growth, kMostGrowth) : 1;
}

}  // namespace
}  // namespace catalog

const std::vector<Edge>& edges() {
  static const std::vector<Edge> all = [] {
    std::vector<Edge> made;
    for (const catalog::Rule& rule : catalog::rules()) {
      made.push_back({std::string(rule.name), rule.elements});
    }
    return made;
  }();
  return all;
}

const std::vector<Subject>& subjects() { return catalog::the_catalog().subjects; }

bool is_common(std::string_view op) {
  return std::ranges::any_of(catalog::the_catalog().common.entries,
                             [&](const catalog::Entry* each) {
                               return base_name(catalog::full_name(each->name)) == base_name(op);
                             });
}

bool can_be_chained(std::string_view op) { return catalog::the_catalog().chainable.contains(op); }

std::optional<Case> tangle_of(std::span<const std::string> ops, uint64_t seed) {
  if (ops.empty() || !std::ranges::all_of(ops, can_be_chained)) return std::nullopt;
  std::vector<catalog::Plan::Stage> stages;
  for (const std::string& op : ops) stages.push_back(catalog::the_catalog().chainable.at(op));
  return catalog::the_catalog().tangles.like(std::move(stages), seed);
}

std::optional<Extension> extension_of(const Case& c, const Ref& value, const TensorType& type,
                                      uint64_t seed, std::string_view op) {
  const catalog::Catalog& all = catalog::the_catalog();
  const catalog::Plan::Stage& stage = op.empty() ? all.common : all.chainable.at(std::string(op));
  try {
    auto [longer, result] = catalog::Draft(seed, {catalog::rules().data()})
                                .extend(c, {value, type.dtype, type.shape, false}, stage);
    return Extension{{longer.inputs.begin() + std::ssize(c.inputs), longer.inputs.end()},
                     {longer.steps.begin() + std::ssize(c.steps), longer.steps.end()},
                     std::move(result)};
  } catch (const catalog::DeadEnd&) {
    return std::nullopt;
  }
}

std::optional<Case> make_case(const Subject& subject, size_t edge, uint64_t seed) {
  if (std::ranges::count(subject.edges, edge) == 0) return std::nullopt;
  const catalog::Rule& rule = catalog::rules()[edge];
  const std::string id = subject.name + "/" + std::string(rule.name) + "/" + std::to_string(seed);
  if (subject.random_program != nullptr) {
    Case made = subject.random_program(hash64(id));
    made.id = id;
    return made;
  }
  const catalog::Plan& plan = catalog::the_catalog().plans.at(subject.name);
  Random random(hash64(id));
  for (int attempt = 0; attempt < catalog::kAttempts; ++attempt) {
    const uint64_t draft_seed = random.bits();
    std::vector<const catalog::Rule*> drawn = catalog::draw_edges(subject, rule, random);
    try {
      const bool by_result = rule.aim == catalog::Aim::many_rows && draft_seed % 2 == 0;
      catalog::Draft draft(draft_seed, std::move(drawn),
                           by_result ? catalog::scale_for_the_result(draft_seed, rule, plan) : 1);
      Case made = draft.make(plan);
      made.id = id;
      return made;
    } catch (const catalog::DeadEnd&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace opcliff
