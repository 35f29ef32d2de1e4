#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "suite/plain.h"

namespace opcliff::suite {

class Document;
struct Entry;

/// One value of a Document, which must outlive it. An alias is the value that it stands for.
class Node {
 public:
  Kind kind() const;
  bool is(Kind wanted) const { return kind() == wanted; }
  bool is_scalar() const { return kind() < Kind::list; }

  /// A scalar as written, without its quotes; nothing for a list or mapping.
  std::string_view text() const;
  /// The items of a list; nothing for any other value.
  std::vector<Node> items() const;
  /// The entries of a mapping, with `<<` merged in; nothing for any other value. Of two entries
  /// with one key the later holds, and its key is added to `repeated`.
  std::vector<Entry> entries(std::vector<Node>* repeated = nullptr) const;
  std::optional<Node> find(std::string_view key) const;

  const std::string& file() const;
  /// "suite.yaml:14:42".
  std::string place() const;
  /// For messages: `a list`, `3.5` or `"text"`.
  std::string describe() const;
  /// Throws an Error that reads "<place>: <message>".
  [[noreturn]] void fail(const std::string& message) const;

  /// Differs between any two values that are written in different places.
  const void* identity() const;

 private:
  friend class Document;
  Node(const Document* document, uint32_t index);
  std::vector<Node> children() const;

  const Document* document_;
  uint32_t index_;
};

struct Entry {
  Node key;
  Node value;
};

/// Whether two values are equal, however they are written.
bool same_value(Node a, Node b);

/// `text` in double quotes, cut to fit a message.
std::string in_quotes(std::string_view text);

/// A parsed file. Values lie in reading order, in 8 bytes each, so that a huge suite stays small.
class Document {
 public:
  /// An empty document that knows where the lines of `text` start.
  Document(std::string file, std::string_view text);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  Node root() const { return {this, 0}; }
  std::string place(size_t offset) const;
  [[noreturn]] void fail(size_t offset, const std::string& message) const;

  /// The offset of the first comment, if the file is JSON and has one.
  std::optional<size_t> first_comment;

 private:
  friend class Node;
  friend class Builder;

  /// Tags of a cell, beyond those of Kind.
  static constexpr uint32_t kAlias = 14;
  static constexpr uint32_t kMergeKey = 15;

  struct Cell {
    uint32_t offset : 28;
    uint32_t tag : 4;
    /// A scalar's position in `texts_`, the cell after a container's last, or an alias's target.
    uint32_t link;
  };

  std::string_view text_at(uint32_t position) const;

  std::string file_;
  std::vector<uint32_t> line_starts_;
  std::deque<Cell> cells_;
  /// The scalars' texts, each after its length. Most texts that repeat are stored once.
  std::string texts_;
};

/// Fills a Document from a parser's events, and enforces the limits on nesting and aliases.
/// An `anchor` is a positive number, or 0 for none.
class Builder {
 public:
  /// Empties the document first.
  explicit Builder(Document& document);

  void scalar(size_t offset, Kind kind, std::string_view text, size_t anchor = 0);
  /// An unquoted `<<`.
  void merge_key(size_t offset);
  void open(size_t offset, Kind kind, size_t anchor = 0);
  void close();
  void alias(size_t offset, size_t anchor);

 private:
  /// A value, and how large it is with its aliases expanded.
  struct Extent {
    uint32_t cell = 0;
    size_t anchor = 0;
    int64_t values = 1;
    int64_t bytes = 0;
    int height = 0;
  };

  uint32_t add(size_t offset, uint32_t tag, uint32_t link);
  uint32_t store(std::string_view text);
  void finish(const Extent& value);
  void check_nesting(size_t offset, int height) const;

  Document& document_;
  std::vector<Extent> open_;
  std::vector<std::optional<Extent>> anchors_;
  /// Positions of stored texts, by hash.
  std::vector<uint32_t> recent_;
  int64_t aliased_ = 0, aliased_bytes_ = 0;
};

}  // namespace opcliff::suite
