#include "hunt/schedule.h"

#include <algorithm>

#include "hunt/catalog_schedule.h"
#include "hunt/kernel_schedule.h"
#include "hunt/piece_schedule.h"

namespace opcliff {

void Coverage::add_shard(const Coverage& other) {
  if (subjects == 0) edges_left = other.edges_left;
  std::erase_if(edges_left, [&](const std::string& edge) {
    return std::ranges::count(other.edges_left, edge) == 0;
  });
  unsupported.insert(unsupported.end(), other.unsupported.begin(), other.unsupported.end());
  subjects += other.subjects;
  subjects_tried += other.subjects_tried;
  pairs += other.pairs;
  pairs_tried += other.pairs_tried;
  symbolic_cases += other.symbolic_cases;
  opinfo_cases += other.opinfo_cases;
  near_misses += other.near_misses;
  resized_cases += other.resized_cases;
  subjects_at_tails += other.subjects_at_tails;
  parameter_cases += other.parameter_cases;
}

bool is_quick(const Backend& backend) {
  return backend.custom || backend.runtime == "torch" || backend.runs_kernels;
}

size_t edge_for_a_near_miss(const Subject& subject, Random& random) {
  const double draw = random.unit();
  if (draw >= 0.6) return 0;
  const char* const name = draw < 0.4 ? "size/equal_axes" : "attributes/non_default";
  const auto edge =
      std::ranges::find(subject.edges, name, [](size_t each) { return edges()[each].name; });
  return edge != subject.edges.end() ? *edge : 0;
}

std::unique_ptr<Schedule> schedule_for(const Territory& territory, uint64_t seed,
                                       const Backend& backend) {
  if (backend.space != nullptr) return std::make_unique<KernelSchedule>(*backend.space, seed);
  territory.check();
  if (!territory.pieces.empty()) return std::make_unique<PieceSchedule>(territory, seed);
  return std::make_unique<CatalogSchedule>(territory, seed, backend);
}

}  // namespace opcliff
