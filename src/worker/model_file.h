#pragma once

#include <memory>

#include "graph/site.h"
#include "oracle/evaluation.h"
#include "process/guardian.h"
#include "process/installation.h"
#include "support/json.h"

namespace opcliff {

class Worker;
struct Reply;

/// A user's model as a graph.
struct Model {
  Case graph;
  /// The steps' traces, from the shapes that the export recorded. Nothing has been run.
  Evaluation shapes;
  /// Where each step is in the user's source, by the step's name.
  std::map<std::string, Site> sites;
  /// The user's own name for each input, such as "the buffer layers.0.cache" or "the input x".
  std::map<std::string, std::string> labels;
  /// Properties of the model's inputs that the graph lost, each with advice for the user.
  std::vector<std::string> uncompared;
  /// The steps with those that `graph` leaves out, which no result or write depends on, such as
  /// assertions. Empty if it leaves none out.
  std::vector<Step> all_steps;
  /// For each weight: its name in the user's module.
  std::map<std::string, std::string> own_names;
};

/// How the user calls the model, and what another process needs to call it too.
struct Calling {
  /// The tensors and the changing numbers of the first call, and of each later one. Those that the
  /// graph has, have its names. Empty if an input has no values.
  std::vector<std::vector<Input>> calls;
  std::optional<Dtype> autocast;
  /// The user's module, saved, as a step's path; or else why it could not be saved. Both are empty
  /// if the user gave an exported program.
  std::string module, unsaved;
  /// The file that defines the module, if there is one.
  std::vector<std::string> imports;
  /// Its result holds Python numbers, which are constants of an exported graph.
  bool gives_numbers = false;
  /// The user has named dynamic axes, so other sizes than those of the calls are to be tried.
  bool has_dynamic_shapes = false;
  /// If not empty: why there is no graph of the model.
  std::string no_graph;
  /// That is because torch.export refuses it.
  bool cannot_export = false;
  std::vector<std::string> uncompared;
  /// The calls are a language model's prompt and its decode steps.
  bool decodes = false;
};

/// How a Hugging Face causal model is called.
struct Decoding {
  /// Empty for one of opcliff's own.
  std::string prompt;
  int64_t steps = 8;
  /// Where its keys and values are: "buffers", or "inputs" that are also its outputs.
  std::string cache = "buffers";
};

/// Whether a model's path is `hf:NAME`, or a folder that such a model was saved in.
bool is_language_model(const std::string& path);

/// What one call gave, in the process that holds the user's own objects.
struct RecordedCall {
  /// Which sample of the model's sweep gave the sizes of its inputs.
  int sample = 0;
  /// It came straight after another call with the same inputs.
  bool second = false;
  std::vector<Tensor> outputs;
  /// The inputs and weights that it changed, by their names in the graph.
  std::map<std::string, Tensor> written;
  /// If not empty: how its result differs from the export's in something other than a tensor.
  std::string difference;
};

struct Recording {
  std::vector<RecordedCall> calls;
  /// Where each output is in the result, such as "result[1].keys".
  std::vector<std::string> paths;
  /// Results and side effects of the calls that no graph can express, each with advice for the
  /// user.
  std::vector<std::string> uncompared;
  /// The same for state in plain attributes, which only calls of the module itself can show.
  std::vector<std::string> hidden_state;
};

/// A change to a model: steps in place of one, or after one of its outputs.
struct Patch {
  std::string step;
  std::optional<size_t> output;
  /// See Replacement in finding/rewrites.h.
  std::vector<Step> steps;
};

/// A `.pt2` file, a `file:` function or a language model, open in a worker of its own, since either
/// runs the user's code. Every failure is an Error that names the cause.
class ModelFile {
 public:
  enum class Form : uint8_t {
    as_is,        ///< An input with symbolic axes has a sweep.
    fixed_sizes,  ///< At the sizes of its inputs.
    decomposed,
  };
  struct View {
    Form form = Form::as_is;
    /// Whether to read the tensors' values. If not, inputs and weights get generated ones.
    bool values = true;
    /// Sets each symbolic axis to its upper bound, if it has one.
    bool largest = false;
    /// Whether control flow and autocast are regions. If not, a model that has them is an Error.
    bool regions = false;
  };

  /// What `check` needs beyond a graph.
  struct Checking {
    /// The file in which `opcliff.check` saved the user's module and its calls. If it is "", the
    /// worker makes those calls.
    std::string recording;
    /// The graph keeps the regions in which gradients are off.
    bool gradients = false;
    Decoding decoding;
    /// Given the bytes of the model's weights, before it is exported: why it cannot be checked, or
    /// "".
    std::function<std::string(int64_t)> objection;
  };

  /// `inputs` are files that hold values for the model's inputs. `imports` are imported first.
  ModelFile(const Guardian& guardian, const Installation& installation, std::string path,
            const std::vector<std::string>& inputs = {},
            const std::vector<std::string>& imports = {},
            const std::optional<Checking>& checking = std::nullopt);
  ~ModelFile();

  bool is_symbolic() const { return symbolic_; }
  /// Whether every input has values of its own.
  bool has_examples() const { return examples_; }
  Model read(const View& view);
  /// Only after it was opened for checking.
  Calling calling();
  /// A name for its results.
  std::string id() const;

  /// Calls of the user's own module. Nothing if there is only an exported program.
  std::optional<Recording> module_calls();
  /// The same calls of the exported program. Nothing if an input has no values.
  std::optional<Recording> program_calls();
  /// The patches name the steps of the decomposed form if `decompose`, and that form is kept.
  void apply(const std::vector<Patch>& patches, bool decompose);
  void save(const fs::path& path);

 private:
  Reply ask(const Json& request);

  std::string path_;
  bool decodes_;
  std::unique_ptr<Worker> worker_;
  bool symbolic_ = false, examples_ = false;
  std::string objection_;
};

}  // namespace opcliff
