#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "suite/suite.h"
#include "suite/tree.h"

namespace opcliff::suite {

/// Values by name. The names are the text of keys, and live as long as their Document.
using Bindings = std::map<std::string_view, Node>;
using Words = std::initializer_list<std::string_view>;

/// What the tests of one suite share while it is read.
struct Context {
  fs::path path;
  uint64_t seed = 0;
  Bindings dims;
  Bindings presets;
  Suite suite;

  /// Tensors that are read once however often they are named: by path, and by Node::identity.
  std::map<std::string, Tensor> tensor_files;
  std::map<const void*, Tensor> tensor_literals;
  /// Tensors from files that were converted to another dtype, by the original's address and that
  /// dtype.
  std::map<std::pair<const void*, Dtype>, Tensor> converted_tensors;
  std::set<fs::path> code_files;
  std::set<std::string> warned;
  int64_t values = 0, bytes = 0;

  /// Counts the copy of a text or tensor that is about to be made against the limit on bytes.
  void count_bytes(Node where, size_t size);
  /// Adds a warning, unless the suite has it already.
  void warn(Node where, const std::string& message);
};

/// The two kinds of test differ in what they forgive: a key that is unknown, repeated or without
/// effect is an error in a graph test, and a warning elsewhere.
enum class Dialect : uint8_t { graph, opdiff };

/// Reads the values of one test, with its dims and template variables. Each function throws Error
/// at the place of a value that is not what it expects; `what` names that value in the message.
class Scope {
 public:
  Scope(Context& context, Dialect dialect, Bindings vars = {})
      : context_(context), dialect_(dialect), vars_(std::move(vars)) {}

  Context& context() const { return context_; }
  Dialect dialect() const { return dialect_; }

  /// Reports a doubtful key or value: as an error in a graph test, and as a warning in opdiff's
  /// language.
  void object(Node where, const std::string& message) const;
  /// Counts one value, which lies inside `depth` others, against the limits.
  void count(Node node, int depth);

  /// The value of `{var: x}`; any other node itself.
  Node resolve(Node node) const;
  /// Resolves the node, and then gives the preset that `{ref: x}` leads to.
  Node follow(Node node) const;

  std::vector<Entry> entries(Node node, std::string_view what) const;
  /// A number, which may be quoted or be the name of a dim or variable.
  Scalar number(Node node, std::string_view what) const;
  int64_t integer(Node node, std::string_view what) const;
  double real(Node node, std::string_view what) const;
  double probability(Node node, std::string_view what) const;

 private:
  const Node* lookup(std::string_view name) const;
  Node variable(Node name) const;

  Context& context_;
  Dialect dialect_;
  Bindings vars_;
  int64_t values_ = 0;
};

/// A mapping with known keys. A key whose value is null counts as absent.
class Fields {
 public:
  /// `what` reads like "a tensor".
  Fields(const Scope& scope, Node node, std::string_view what, Words keys);

  Node node() const { return node_; }
  /// The key's value, resolved.
  std::optional<Node> get(std::string_view key) const;
  Node need(std::string_view key) const;
  /// The key's value without resolving `{var: x}`. For a mapping whose keys the user chooses, where
  /// one may be called `var`.
  std::optional<Node> written(std::string_view key) const;
  /// The key's own node, for a message that points at the key.
  Node key(std::string_view key) const;

 private:
  const Entry* find(std::string_view key) const;

  const Scope& scope_;
  Node node_;
  std::string_view what_;
  std::vector<Entry> entries_;
};

/// A node's `type`, which is "ref" and "var" for those shorthands too; nothing if it has none.
std::string_view type_of(Node node);

/// The value of a scalar that is null, a bool or a number; any other scalar as text.
Arg scalar_arg(Node node);
std::vector<Node> read_list(Node node, std::string_view what);
/// Any scalar but null, as written.
std::string read_text(Node node, std::string_view what);
bool read_flag(Node node, std::string_view what);
std::string read_choice(Node node, std::string_view what, Words choices);
Dtype read_dtype(Node node);

/// Checks the form of an operator's name, and records its place in `test`.
std::string read_operator(Node node, Test& test);
/// A dotted name, or "file:PATH::Symbol" with PATH resolved and added to the suite's files.
std::string read_path(Node node, Context& context);
/// The file in the working directory, or else beside the suite; as it is, if it is in neither.
fs::path find_code_file(const fs::path& file, Node where, Context& context);

bool is_one_of(std::string_view word, Words words);
bool is_identifier(std::string_view text);
/// `; did you mean "x"?`, or else a list of all the choices.
std::string suggest(std::string_view word, Words choices);
std::vector<std::string> names_of(const Bindings& bindings);

}  // namespace opcliff::suite
