#include "cli/shelf.h"

#include "report/wording.h"

namespace opcliff {

void Shelf::put(size_t number, const Finding& finding) {
  Item item{title_of(finding),
            save_finding(session_, finding, root_, true, find(number).value_or(Item()).saved)};
  const std::scoped_lock lock(mutex_);
  items_[number] = std::move(item);
}

void Shelf::adopt(size_t number, const LoadedFinding& loaded) {
  const std::scoped_lock lock(mutex_);
  items_[number] = {loaded.title, {loaded.folder, true}};
}

void Shelf::remove(size_t number) {
  const std::scoped_lock lock(mutex_);
  if (const auto item = items_.extract(number)) remove_finding(item.mapped().saved.folder);
}

std::optional<Shelf::Item> Shelf::find(size_t number) const {
  const std::scoped_lock lock(mutex_);
  const auto found = items_.find(number);
  return found != items_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace opcliff
