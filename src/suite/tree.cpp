#include "suite/tree.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "suite/limits.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

constexpr uint32_t kLastOffset = (1U << 28U) - 1;
static_assert(kMaxFileBytes - 1 <= kLastOffset);

/// Most mappings have at most this many entries.
constexpr size_t kFewEntries = 8;

/// Entries with distinct keys, in the order in which the keys first came.
class EntrySet {
 public:
  EntrySet() { entries_.reserve(kFewEntries); }

  /// Returns whether the key is new. If not, the value replaces the old one.
  bool put(const Entry& entry) {
    const size_t at = position(entry.key.text());
    if (at == entries_.size()) {
      entries_.push_back(entry);
      return true;
    }
    entries_[at] = entry;
    return false;
  }

  std::vector<Entry> take() { return std::move(entries_); }

 private:
  size_t position(std::string_view key) {
    const size_t searched = std::min(entries_.size(), kFewEntries);
    for (size_t i = 0; i < searched; ++i) {
      if (entries_[i].key.text() == key) return i;
    }
    if (searched < kFewEntries) return searched;
    return later_.emplace(key, entries_.size()).first->second;
  }

  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> later_;
};

/// Adds what follows a `<<`: one mapping, or a list in which earlier mappings win.
void merge_into(EntrySet& merged, Node value, std::vector<Node>* repeated) {
  const std::vector<Node> sources = value.is(Kind::list) ? value.items() : std::vector{value};
  for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
    if (!source->is(Kind::map)) {
      source->fail("\"<<\" merges mappings, not " + source->describe());
    }
    for (const Entry& entry : source->entries(repeated)) merged.put(entry);
  }
}

bool same_entries(Node a, Node b) {
  std::vector<Entry> left = a.entries();
  std::vector<Entry> right = b.entries();
  const auto by_key = [](const Entry& x, const Entry& y) { return x.key.text() < y.key.text(); };
  std::sort(left.begin(), left.end(), by_key);
  std::sort(right.begin(), right.end(), by_key);
  return std::ranges::equal(left, right, [](const Entry& x, const Entry& y) {
    return x.key.text() == y.key.text() && same_value(x.value, y.value);
  });
}

}  // namespace

Node::Node(const Document* document, uint32_t index) : document_(document), index_(index) {
  const Document::Cell& cell = document->cells_[index];
  if (cell.tag == Document::kAlias) index_ = cell.link;
}

Kind Node::kind() const {
  const uint32_t tag = document_->cells_[index_].tag;
  return tag == Document::kMergeKey ? Kind::text : static_cast<Kind>(tag);
}

std::string_view Node::text() const {
  return is_scalar() ? document_->text_at(document_->cells_[index_].link) : std::string_view();
}

std::vector<Node> Node::children() const {
  std::vector<Node> nodes;
  nodes.reserve(2 * kFewEntries);
  for (uint32_t at = index_ + 1, end = document_->cells_[index_].link; at < end;) {
    nodes.push_back({document_, at});
    const Document::Cell& cell = document_->cells_[at];
    const auto tag = static_cast<Kind>(cell.tag);
    at = tag == Kind::list || tag == Kind::map ? cell.link : at + 1;
  }
  return nodes;
}

std::vector<Node> Node::items() const { return is(Kind::list) ? children() : std::vector<Node>(); }

std::vector<Entry> Node::entries(std::vector<Node>* repeated) const {
  if (!is(Kind::map)) return {};
  const std::vector<Node> nodes = children();
  EntrySet own;
  std::optional<EntrySet> merged;
  for (size_t i = 0; i + 1 < nodes.size(); i += 2) {
    const Node key = nodes[i];
    if (!key.is_scalar() || key.is(Kind::null)) {
      key.fail("a key must be a name, not " + key.describe() + "; put it in quotes if it is one");
    }
    if (document_->cells_[key.index_].tag == Document::kMergeKey) {
      merge_into(merged ? *merged : merged.emplace(), nodes[i + 1], repeated);
    } else if (!own.put({key, nodes[i + 1]}) && repeated != nullptr) {
      repeated->push_back(key);
    }
  }
  if (!merged) return own.take();
  for (const Entry& entry : own.take()) merged->put(entry);
  return merged->take();
}

std::optional<Node> Node::find(std::string_view key) const {
  for (const Entry& entry : entries()) {
    if (entry.key.text() == key) return entry.value;
  }
  return std::nullopt;
}

const std::string& Node::file() const { return document_->file_; }
std::string Node::place() const { return document_->place(document_->cells_[index_].offset); }
void Node::fail(const std::string& message) const { throw Error(place() + ": " + message); }
const void* Node::identity() const { return &document_->cells_[index_]; }

std::string Node::describe() const {
  switch (kind()) {
    case Kind::null: return "null";
    case Kind::list: return "a list";
    case Kind::map: return "a mapping";
    case Kind::text: return in_quotes(text());
    default: return one_line(text(), 60);
  }
}

bool same_value(Node a, Node b) {
  if (a.identity() == b.identity()) return true;
  const auto is_number = [](Node node) { return node.is(Kind::integer) || node.is(Kind::real); };
  if (is_number(a) && is_number(b)) {
    const bool whole = a.is(Kind::integer) && b.is(Kind::integer);
    if (whole && plain_integer(a.text()) != plain_integer(b.text())) return false;
    const double x = plain_real(a.text());
    const double y = plain_real(b.text());
    return x == y || (std::isnan(x) && std::isnan(y));
  }
  if (a.kind() != b.kind()) return false;
  switch (a.kind()) {
    case Kind::null: return true;
    case Kind::boolean: return plain_truth(a.text()) == plain_truth(b.text());
    case Kind::list: return std::ranges::equal(a.items(), b.items(), same_value);
    case Kind::map: return same_entries(a, b);
    default: return a.text() == b.text();
  }
}

std::string in_quotes(std::string_view text) {
  // Quote before `one_line` trims the text, so that spaces at either end show.
  const std::string line = one_line('"' + std::string(text) + '"', 120);
  return line.ends_with('"') ? line : line + '"';
}

Document::Document(std::string file, std::string_view text)
    : file_(std::move(file)), line_starts_{0} {
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    line_starts_.push_back(static_cast<uint32_t>(at + 1));
  }
}

std::string Document::place(size_t offset) const {
  const auto next = std::upper_bound(line_starts_.begin(), line_starts_.end(), offset);
  return file_ + ":" + std::to_string(next - line_starts_.begin()) + ":" +
         std::to_string(offset - next[-1] + 1);
}

void Document::fail(size_t offset, const std::string& message) const {
  throw Error(place(offset) + ": " + message);
}

std::string_view Document::text_at(uint32_t position) const {
  uint32_t size = 0;
  std::memcpy(&size, texts_.data() + position, sizeof size);
  return {texts_.data() + position + sizeof size, size};
}

Builder::Builder(Document& document) : document_(document), recent_(4096, 0) {
  document_.cells_.clear();
  // Position 0, which every slot of `recent_` names at first, is the empty text.
  document_.texts_.assign(sizeof(uint32_t), '\0');
}

uint32_t Builder::add(size_t offset, uint32_t tag, uint32_t link) {
  const auto start = static_cast<uint32_t>(std::min<size_t>(offset, kLastOffset));
  document_.cells_.push_back({start, tag, link});
  return static_cast<uint32_t>(document_.cells_.size() - 1);
}

uint32_t Builder::store(std::string_view text) {
  uint32_t& position = recent_[std::hash<std::string_view>()(text) % recent_.size()];
  if (document_.text_at(position) != text) {
    position = static_cast<uint32_t>(document_.texts_.size());
    const auto size = static_cast<uint32_t>(text.size());
    document_.texts_.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
  return position;
}

void Builder::finish(const Extent& value) {
  if (value.anchor != 0) {
    anchors_.resize(std::max(anchors_.size(), value.anchor + 1));
    anchors_[value.anchor] = value;
  }
  if (open_.empty()) return;
  open_.back().values += value.values;
  open_.back().bytes += value.bytes;
  open_.back().height = std::max(open_.back().height, value.height + 1);
}

void Builder::check_nesting(size_t offset, int height) const {
  if (std::ssize(open_) + height > kMaxNesting) {
    document_.fail(offset,
                   "lists and mappings nest deeper than the limit of " + with_commas(kMaxNesting));
  }
}

void Builder::scalar(size_t offset, Kind kind, std::string_view text, size_t anchor) {
  finish({.cell = add(offset, static_cast<uint32_t>(kind), store(text)),
          .anchor = anchor,
          .bytes = std::ssize(text)});
}

void Builder::merge_key(size_t offset) {
  finish({.cell = add(offset, Document::kMergeKey, store("<<"))});
}

void Builder::open(size_t offset, Kind kind, size_t anchor) {
  check_nesting(offset, 1);
  open_.push_back(
      {.cell = add(offset, static_cast<uint32_t>(kind), 0), .anchor = anchor, .height = 1});
}

void Builder::close() {
  const Extent value = open_.back();
  open_.pop_back();
  document_.cells_[value.cell].link = static_cast<uint32_t>(document_.cells_.size());
  finish(value);
}

void Builder::alias(size_t offset, size_t anchor) {
  if (anchor >= anchors_.size() || !anchors_[anchor]) {
    document_.fail(offset, "this alias is inside the value that it stands for");
  }
  const Extent target = *anchors_[anchor];
  check_nesting(offset, target.height);
  aliased_ += target.values;
  if (aliased_ > kMaxAliasedValues) {
    document_.fail(
        offset, "aliases expand to more than the limit of " + plural(kMaxAliasedValues, "value"));
  }
  aliased_bytes_ += target.bytes;
  if (aliased_bytes_ > kMaxAliasedBytes) {
    document_.fail(offset, "aliases expand to more than the limit of " +
                               bytes_text(kMaxAliasedBytes) + " of text");
  }
  add(offset, Document::kAlias, target.cell);
  finish({.values = target.values, .bytes = target.bytes, .height = target.height});
}

}  // namespace opcliff::suite
