#include "session/model_pieces.h"

#include "model/harvest.h"

namespace opcliff {

ModelPieces cut_model(Session& session, const std::string& path,
                      const std::vector<std::string>& inputs, const std::vector<size_t>& lengths) {
  const Model model =
      ModelFile(session.guardian, session.installation, path, inputs, session.settings.imports)
          .read({ModelFile::Form::fixed_sizes});
  const ValueRanges ranges = measure_ranges(
      session.pool(), {model.graph, session.installation.python, Dtype::float32, kStartUp});
  return {harvest(model, ranges, lengths), std::ssize(model.graph.steps)};
}

}  // namespace opcliff
