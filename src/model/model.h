#pragma once

#include "explain/finding.h"
#include "known/rewrites.h"
#include "run/worker.h"

namespace opcliff {

/// A user's model as a graph.
struct Model {
  Case graph;
  /// From the shapes that the model has recorded, so nothing has been run.
  Evaluation shapes;
  /// For each step.
  std::map<std::string, Site> sites;
};

/// The same model for a backend that holds float32 tensors in `precision`. Export has written the
/// dtype, and its least value for masks, into the graph.
Case narrowed(Case model, Dtype precision);

/// A change to a model: steps in place of one, or after one of its outputs.
struct Patch {
  std::string step;
  std::optional<size_t> output;
  Replacement steps;
};

/// A `.pt2` file or a `file:` function, open in a worker of its own, since either runs the user's
/// code. Every failure is an Error that names the cause.
class ModelFile {
 public:
  enum class Form : uint8_t {
    as_is,        ///< An input with symbolic axes has a sweep.
    fixed_sizes,  ///< At the sizes of its inputs.
    decomposed,
  };
  struct View {
    Form form = Form::as_is;
    /// Without values, every input is a recipe, weights too.
    bool values = true;
    /// Each symbolic axis that has an upper bound is at it.
    bool largest = false;
  };

  /// `inputs` are files that hold values for the model's inputs.
  ModelFile(const Guardian& guardian, const Installation& installation, std::string path,
            const std::vector<std::string>& inputs = {});

  bool is_symbolic() const { return symbolic_; }
  Model read(const View& view);
  /// The patches name the steps of the decomposed form if `decompose`, and that form is kept.
  void apply(const std::vector<Patch>& patches, bool decompose);
  void save(const fs::path& path);

 private:
  Reply ask(const Json& request);

  std::string path_;
  std::unique_ptr<Worker> worker_;
  bool symbolic_ = false;
};

}  // namespace opcliff
